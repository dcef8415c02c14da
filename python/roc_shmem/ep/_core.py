"""What both modes of a Buffer share: its job, and the calls of <roc_shmem/experts.h> on tensors."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy
import torch
from numpy.typing import NDArray
from torch import Tensor

import roc_shmem

# The values of that header.
LOW_LATENCY, LATE_WEIGHTS, THROUGHPUT = range(3)
ANY_SCALES, ROUND_SCALES, EXPONENTS = range(3)
SEND, RECEIVE, WHOLE, COUNT = 1, 2, 3, 4
MOST_CHOICES, SCALED_ELEMENTS = 16, 128
FORMATS = {torch.bfloat16: 0, torch.float8_e4m3fnuz: 1, torch.float8_e4m3fn: 2}


class Shape(NamedTuple):
    mode: int
    experts: int
    hidden: int
    top_k: int
    max_tokens: int


@dataclass
class Dispatch:
    """The arrays of a roc_shmem_dispatch_t, in its order."""

    input: Tensor
    input_scales: Tensor | None
    choices: Tensor
    weights: Tensor | None
    routes: Tensor
    output: Tensor | None = None
    output_scales: Tensor | None = None
    expert_counts: Tensor | None = None
    source_tokens: Tensor | None = None
    source_ranges: Tensor | None = None
    running_counts: Tensor | None = None
    source_counts: Tensor | None = None
    output_choices: Tensor | None = None
    output_weights: Tensor | None = None


@dataclass
class Combine:
    """The same of a roc_shmem_combine_t."""

    routes: Tensor
    input: Tensor
    output: Tensor
    first_bias: Tensor | None = None
    second_bias: Tensor | None = None
    weights: Tensor | None = None
    choices: Tensor | None = None
    input_weights: Tensor | None = None
    output_weights: Tensor | None = None


def _addresses(arrays: Dispatch | Combine) -> list[int]:
    return [0 if (tensor := getattr(arrays, field.name)) is None else tensor.data_ptr() for field in fields(arrays)]


def scale_words(hidden: int, scaling: int) -> int:
    return -(-hidden // (SCALED_ELEMENTS * (4 if scaling == EXPONENTS else 1)))


class Core:
    """A part of Buffer."""

    rank: int
    group_size: int
    device: torch.device
    _job: roc_shmem.Job

    def _stream(self) -> int | None:
        return None if self.device.type == "cpu" else int(torch.cuda.current_stream(self.device).cuda_stream)

    def _gather(self, *numbers: int) -> NDArray[numpy.int64]:
        """Collective. It has a row for each rank."""
        rows = numpy.empty((self.group_size, len(numbers)), "int64")
        self._job.fcollect(rows, numpy.array(numbers, "int64"))
        return rows

    def _empty(self, dtype: torch.dtype, *shape: int) -> Tensor:
        return torch.empty(shape, dtype=dtype, device=self.device)

    def _check(self, name: str, tensor: Tensor, dtypes: Sequence[torch.dtype], *shape: int | None) -> None:
        """None stands for any length."""
        if not isinstance(tensor, Tensor) or tensor.dtype not in dtypes:
            found = tensor.dtype if isinstance(tensor, Tensor) else type(tensor).__name__
            raise TypeError(f"{name} is of {found}; it must be a tensor of {' or '.join(map(str, dtypes))}")
        if tensor.device != self.device:
            raise ValueError(f"{name} is on {tensor.device}, but the buffer on {self.device}")
        if tensor.dim() != len(shape) or any(
            want not in (None, got) for got, want in zip(tensor.shape, shape, strict=True)
        ):
            raise ValueError(
                f"{name} has the shape {tuple(tensor.shape)}; it must have {str(shape).replace('None', 'any')}"
            )

    def _input(self, name: str, tensor: Tensor, dtype: torch.dtype, *shape: int | None) -> Tensor:
        self._check(name, tensor, [dtype], *shape)
        return tensor.resolve_neg().contiguous()

    def _optional(self, name: str, tensor: Tensor | None, dtype: torch.dtype, *shape: int | None) -> Tensor | None:
        return None if tensor is None else self._input(name, tensor, dtype, *shape)

    def _output(self, name: str, tensor: Tensor, dtype: torch.dtype, *shape: int) -> Tensor:
        self._check(name, tensor, [dtype], *shape)
        if not tensor.is_contiguous():
            raise ValueError(f"{name} is not contiguous")
        return tensor

    def _choices(self, topk_idx: Tensor, tokens: int | None, top_k: int | None = None) -> Tensor:
        self._check("topk_idx", topk_idx, [torch.int64, torch.int32], tokens, top_k)
        return topk_idx.long().contiguous()

    @contextmanager
    def _checking(self, is_on_stream: bool = True) -> Iterator[None]:
        """A rank that refuses a call may go on, so the others must not be left to wait for that call."""
        try:
            yield
        except (TypeError, ValueError):
            self._job._core.owe_collective("a call of Buffer", self._job._core.team, is_on_stream)
            raise

    def _create(self, room: int, timeout: float = 0) -> int:
        return self._job._core.create_experts(room, timeout, self.device.type != "cpu")

    def _routes(self, buffer: int, shape: Shape) -> Tensor:
        return self._empty(torch.uint8, self._job._core.routes_size(buffer, shape))

    def _dispatch(
        self,
        buffer: int,
        shape: Shape,
        dtype: torch.dtype,
        scaling: int,
        arrays: Dispatch,
        halves: int,
        stream: int | None,
    ) -> None:
        rows = 0 if arrays.output is None else len(arrays.output)
        self._job._core.dispatch(
            buffer, shape, len(arrays.input), FORMATS[dtype], scaling, rows, _addresses(arrays), halves, stream
        )

    def _combine(self, buffer: int, shape: Shape, arrays: Combine, halves: int, stream: int | None) -> None:
        self._job._core.combine(
            buffer, shape, len(arrays.output), len(arrays.input), _addresses(arrays), halves, stream
        )
