"""Importing this registers the backend "roc_shmem" with torch.distributed."""

import atexit
from collections.abc import Sequence

import torch
import torch.distributed as dist

import roc_shmem
from roc_shmem import free

from . import _build  # noqa: F401 (it loads the extension module that the others import)
from ._backend import close_all
from ._communicator import Communicator
from ._groups import GroupFailed, create_backend, is_unwinding
from ._operators import offer_symmetric_memory

__all__ = ["Communicator", "GroupFailed", "empty", "free", "zeros"]

dist.Backend.register_backend("roc_shmem", create_backend, extended_api=True, devices=["cpu", "cuda"])
offer_symmetric_memory(torch.device("cuda" if torch.backends.cuda.is_built() else "cpu"))
atexit.register(lambda: close_all(is_unwinding()))


def empty(*size: int | Sequence[int], dtype: torch.dtype | None = None) -> torch.Tensor:
    """Collective over the job. A tensor on the symmetric heap, and so on the heap's device, until `free`."""
    return torch.utils.dlpack.from_dlpack(roc_shmem.empty(_shape(size), dtype or torch.get_default_dtype()))


def zeros(*size: int | Sequence[int], dtype: torch.dtype | None = None) -> torch.Tensor:
    """The same, and zero on every PE before any returns."""
    return torch.utils.dlpack.from_dlpack(roc_shmem.zeros(_shape(size), dtype or torch.get_default_dtype()))


def _shape(size: Sequence[int | Sequence[int]]) -> list[int]:
    return [length for part in size for length in (part if isinstance(part, Sequence) else [part])]
