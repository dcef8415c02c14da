"""Importing this registers the backend "roc_shmem" with torch.distributed."""

from collections.abc import Sequence

import torch
import torch.distributed as dist

import roc_shmem
from roc_shmem import free

from ._group import NAME, ProcessGroup, create_group

__all__ = ["ProcessGroup", "empty", "free", "zeros"]

dist.Backend.register_backend(NAME, create_group, extended_api=True, devices=["cpu", "cuda"])


def empty(*size: int | Sequence[int], dtype: torch.dtype | None = None) -> torch.Tensor:
    """Collective over the job. A tensor on the symmetric heap, and so on the heap's device, until `free`."""
    return torch.utils.dlpack.from_dlpack(roc_shmem.empty(_shape(size), dtype or torch.get_default_dtype()))


def zeros(*size: int | Sequence[int], dtype: torch.dtype | None = None) -> torch.Tensor:
    """The same, and zero on every PE before any returns."""
    return torch.utils.dlpack.from_dlpack(roc_shmem.zeros(_shape(size), dtype or torch.get_default_dtype()))


def _shape(size: Sequence[int | Sequence[int]]) -> list[int]:
    return [length for part in size for length in (part if isinstance(part, Sequence) else [part])]
