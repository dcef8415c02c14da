"""The shapes of the operators' results, for torch.compile, and the all-reduces of PyTorch's symmetric memory."""

from collections.abc import Callable

import torch
import torch.distributed._symmetric_memory as symmetric_memory
from torch import Tensor
from torch._library.effects import EffectType
from torch.distributed.distributed_c10d import GroupName, _get_group_size_by_name

from . import _backend


def _blank(input: Tensor, *_: object) -> Tensor:
    return input.new_empty(input.shape)


def _gathered(input: Tensor, group: GroupName) -> Tensor:
    return input.new_empty(input.shape[0] * _get_group_size_by_name(group), *input.shape[1:])


def _scattered(input: Tensor, op: str, group: GroupName) -> Tensor:
    return input.new_empty(input.shape[0] // _get_group_size_by_name(group), *input.shape[1:])


_SHAPES: dict[str, Callable[..., object]] = {
    "all_reduce": _blank,
    "broadcast": _blank,
    "all_to_all": _blank,
    "all_gather": _gathered,
    "reduce_scatter": _scattered,
    "all_reduce_rmsnorm": lambda input, *_: (_blank(input), _blank(input)),
}
for _name, _shape in _SHAPES.items():
    torch.library.register_fake(f"roc_shmem::{_name}", _shape)
    # The compiler must neither drop a call whose result only other ranks use, nor reorder two.
    torch.library._register_effectful_op(f"roc_shmem::{_name}", EffectType.ORDERED)

# The library chooses between one shot and two by the size.
_all_reduce = torch.ops.roc_shmem.all_reduce
_SHOTS: dict[str, Callable[..., Tensor]] = {
    "one_shot_all_reduce": _all_reduce,
    "one_shot_all_reduce_out": lambda input, op, group, out: out.copy_(_all_reduce(input, op, group)),
    "one_shot_all_reduce_copy": lambda buffer, input, op, group: _all_reduce(input, op, group),
    "one_shot_all_reduce_copy_out": lambda buffer, input, op, group, out: out.copy_(_all_reduce(input, op, group)),
    "two_shot_all_reduce_": lambda input, op, group: input.copy_(_all_reduce(input, op, group)),
    "two_shot_all_reduce_out": lambda input, op, group, out: out.copy_(_all_reduce(input, op, group)),
}


def offer_symmetric_memory(device: torch.device) -> None:
    """PyTorch lets a backend of symmetric memory serve one type of device."""
    _backend.offer_symmetric_memory(device)
    # For "cuda" PyTorch has kernels of its own, which work on any backend's buffers and signal pads.
    for name, kernel in _SHOTS.items() if device.type != "cuda" else ():
        torch.library.register_kernel(f"symm_mem::{name}", device.type, kernel)


_uses_pool = symmetric_memory._should_use_implicit_mempool
# The pool would cut tensors out of larger blocks, at offsets that differ between the ranks.
symmetric_memory._should_use_implicit_mempool = lambda: (
    symmetric_memory.get_backend(torch.device("cuda")) != "ROC_SHMEM" and _uses_pool()
)
