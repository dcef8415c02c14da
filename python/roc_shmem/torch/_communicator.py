"""The all-reduce of an inference engine."""

import itertools
from contextlib import AbstractContextManager, nullcontext
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import Tensor
from torch._C._distributed_c10d import _register_process_group, _unregister_process_group

import roc_shmem

from ._backend import Backend
from ._groups import own_timeout

_TYPES = (torch.float32, torch.float16, torch.bfloat16)
_numbers = itertools.count()


class Communicator:
    """What vLLM and SGLang call a custom all-reduce. Making one is collective over `group`, of any backend.

    Its calls run on the current stream and return new tensors, or None for an input that it does not take.

    max_size: the most bytes of an input that it takes. The default is no limit.
    """

    disabled = False
    # The library reaches every rank, whatever links the GPUs have.
    fully_connected = True
    supports_dynamic_hidden_dim = True
    supports_per_group_quant = False

    def __init__(
        self,
        group: dist.ProcessGroup,
        device: torch.device | str | int,
        max_size: int | None = None,
        *,
        timeout: timedelta = timedelta(minutes=10),
    ) -> None:
        self.rank, self.world_size = group.rank(), group.size()
        self.device = torch.empty(0, device=device).device
        self.max_size = 2**63 - 1 if max_size is None else max_size
        ids = [roc_shmem.get_unique_id() if self.rank == 0 else b""]
        dist.broadcast_object_list(ids, group=group, group_src=0)
        backend = Backend(ids[0], self.rank, self.world_size, own_timeout(timeout), False)
        self._group = dist.ProcessGroup(dist.HashStore(), self.rank, self.world_size)  # type: ignore[attr-defined]
        self._group._register_backend(self.device, dist.ProcessGroup.BackendType.CUSTOM, backend)
        #: For the operators in torch.ops.roc_shmem.
        self.group_name = dist.distributed_c10d.GroupName(f"roc_shmem/communicator/{next(_numbers)}")
        _register_process_group(self.group_name, self._group)
        if self.device.type != "cpu":
            backend.eager_connect_single_device(self.device)

    def effective_max_size(self) -> int:
        return self.max_size

    def should_custom_ar(self, input: Tensor) -> bool:
        takes = not self.disabled and input.device == self.device and input.dtype in _TYPES
        return takes and input.numel() * input.element_size() <= self.max_size

    def capture(self) -> AbstractContextManager[None]:
        """A graph's buffers need no registering, so this does nothing."""
        return nullcontext()

    def custom_all_reduce(self, input: Tensor) -> Tensor | None:
        if not self.should_custom_ar(input):
            return None
        total: Tensor = torch.ops.roc_shmem.all_reduce.default(input, "sum", self.group_name)
        return total

    def custom_fused_ar_rms(
        self, input: Tensor, residual: Tensor, weight: Tensor, eps: float, use_1stage: bool = False
    ) -> tuple[Tensor, Tensor] | None:
        """The RMSNorm of the ranks' sum plus `residual`, and that sum. The library chooses the stages by the size."""
        is_of_one_type = input.dtype == residual.dtype == weight.dtype
        if not self.should_custom_ar(input) or not is_of_one_type or weight.numel() * weight.element_size() % 16:
            return None
        normed, total = torch.ops.roc_shmem.all_reduce_rmsnorm.default(input, residual, weight, eps, self.group_name)
        return normed, total

    fused_allreduce_rmsnorm = custom_fused_ar_rms

    def close(self) -> None:
        """Collective. Graphs that hold its calls must not be replayed afterwards."""
        self.disabled = True
        _unregister_process_group(self.group_name)
        self._group.shutdown()
