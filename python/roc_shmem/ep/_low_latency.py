"""The calls for decoding. They run on the current stream, and the host waits for nothing."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import torch
from torch import Tensor

from .. import _native
from . import _core
from ._core import Combine, Core, Dispatch, Shape
from ._events import EventHandle, EventOverlap

_Hook: TypeAlias = Callable[[], None] | None
#: A buffer has up to this many boxes for each rank: two sets, coming in and going out.
BOXES = 4


class LowLatencyHandle(NamedTuple):
    source_tokens: Tensor
    source_ranges: Tensor
    routes: Tensor
    shape: Shape
    tokens: int


def _refuse(name: str, value: object) -> None:
    if value is not None:
        raise ValueError(f"{name} is not supported; pass None")


class LowLatency(Core):
    """A part of Buffer."""

    #: What `use_fp8` gives: the GPU's own format, unless another is assigned.
    fp8_dtype: torch.dtype
    _low_latency_buffer: int | None = None
    _combine_inputs: dict[tuple[int, int, int], Tensor]

    @staticmethod
    def get_low_latency_rdma_size_hint(
        num_max_dispatch_tokens_per_rank: int, hidden: int, num_ranks: int, num_experts: int
    ) -> int:
        """The `num_rdma_bytes` that serves that shape with any top-k."""
        shape = Shape(_core.LATE_WEIGHTS, num_experts, hidden, _core.MOST_CHOICES, num_max_dispatch_tokens_per_rank)
        return BOXES * num_ranks * _native.experts_room(shape, num_ranks)

    @property
    def _fixed(self) -> int:
        if self._low_latency_buffer is None:
            raise RuntimeError("the buffer was made without low_latency_mode=True and num_rdma_bytes")
        return self._low_latency_buffer

    def _run(
        self, call: Callable[[int, int | None], None], async_finish: bool, has_hook: bool
    ) -> tuple[EventOverlap, _Hook]:
        """The hook keeps the call's stream, whichever is current when it runs."""
        stream = self._stream()
        call(_core.SEND if has_hook else _core.WHOLE, stream)
        hook = partial(call, _core.RECEIVE, stream) if has_hook else None
        return EventOverlap(EventHandle(self.device) if async_finish else None), hook

    def _rows_of(self, shape: Shape) -> tuple[int, int]:
        return shape.experts // self.group_size, self.group_size * shape.max_tokens

    def low_latency_dispatch(
        self,
        x: Tensor,
        topk_idx: Tensor,
        num_max_dispatch_tokens_per_rank: int,
        num_experts: int,
        cumulative_local_expert_recv_stats: Tensor | None = None,
        dispatch_wait_recv_cost_stats: None = None,
        use_fp8: bool = True,
        round_scale: bool = False,
        use_ue8m0: bool = False,
        async_finish: bool = False,
        return_recv_hook: bool = False,
        *,
        topk_weights: Tensor | None = None,
    ) -> tuple[Tensor | tuple[Tensor, Tensor], Tensor, LowLatencyHandle, EventOverlap, _Hook]:
        """Returns the rows by expert, with their scales for `use_fp8`; each expert's count; a handle; an event; a hook.

        Given `topk_weights` here, the combine uses those, and moves one row for each rank in place of each expert.
        """
        with self._checking():
            _refuse("dispatch_wait_recv_cost_stats", dispatch_wait_recv_cost_stats)
            x = self._input("x", x, torch.bfloat16, None, None)
            choices = self._choices(topk_idx, len(x))
            mode = _core.LATE_WEIGHTS if topk_weights is None else _core.LOW_LATENCY
            shape = Shape(mode, num_experts, x.shape[1], choices.shape[1], num_max_dispatch_tokens_per_rank)
            weights = self._optional("topk_weights", topk_weights, torch.float32, *choices.shape)
            arrays = Dispatch(x, None, choices, weights, self._routes(self._fixed, shape))
            experts, rows = self._rows_of(shape)
            if (totals := cumulative_local_expert_recv_stats) is not None:
                arrays.running_counts = self._output("cumulative_local_expert_recv_stats", totals, torch.int32, experts)
        dtype = self.fp8_dtype if use_fp8 else torch.bfloat16
        scaling = _core.EXPONENTS if use_ue8m0 else _core.ROUND_SCALES if round_scale else _core.ANY_SCALES
        arrays.output = output = self._empty(dtype, experts, rows, shape.hidden)
        arrays.expert_counts = counts = self._empty(torch.int32, experts)
        arrays.source_tokens = self._empty(torch.int32, experts, rows)
        arrays.source_ranges = self._empty(torch.int64, experts, self.group_size)
        if use_fp8:
            words = _core.scale_words(shape.hidden, scaling)
            scales = self._empty(torch.int32 if use_ue8m0 else torch.float32, experts, words, rows)
            # Transposed, a last axis of length one would keep a stride that `contiguous` does not mend.
            arrays.output_scales = scales.mT if words > 1 else scales.view(experts, rows, 1)
        handle = LowLatencyHandle(arrays.source_tokens, arrays.source_ranges, arrays.routes, shape, len(x))
        ending = self._run(
            partial(self._dispatch, self._fixed, shape, dtype, scaling, arrays), async_finish, return_recv_hook
        )
        return output if arrays.output_scales is None else (output, arrays.output_scales), counts, handle, *ending

    def get_next_low_latency_combine_buffer(self, handle: LowLatencyHandle) -> Tensor:
        """The tensor that a combine of that shape reads with `zero_copy`. Any other input is read in place too."""
        wanted = *self._rows_of(handle.shape), handle.shape.hidden
        if wanted not in self._combine_inputs:
            self._combine_inputs[wanted] = self._empty(torch.bfloat16, *wanted)
        return self._combine_inputs[wanted]

    def low_latency_combine(
        self,
        x: Tensor,
        topk_idx: Tensor,
        topk_weights: Tensor,
        handle: LowLatencyHandle,
        use_logfmt: bool = False,
        zero_copy: bool = False,
        async_finish: bool = False,
        return_recv_hook: bool = False,
        out: Tensor | None = None,
        combine_wait_recv_cost_stats: None = None,
    ) -> tuple[Tensor, EventOverlap, _Hook]:
        """Returns each token's weighted sum of its experts' rows; an event; a hook. Rows travel as bfloat16."""
        shape, tokens = handle.shape, handle.tokens
        with self._checking():
            _refuse("combine_wait_recv_cost_stats", combine_wait_recv_cost_stats)
            x = self.get_next_low_latency_combine_buffer(handle) if zero_copy else x
            x = self._input("x", x, torch.bfloat16, *self._rows_of(shape), shape.hidden)
            out = self._empty(torch.bfloat16, tokens, shape.hidden) if out is None else out
            arrays = Combine(handle.routes, x, self._output("out", out, torch.bfloat16, tokens, shape.hidden))
            if shape.mode == _core.LATE_WEIGHTS:
                arrays.choices = self._choices(topk_idx, tokens, shape.top_k)
                arrays.weights = self._input("topk_weights", topk_weights, torch.float32, tokens, shape.top_k)
        return out, *self._run(partial(self._combine, self._fixed, shape, arrays), async_finish, return_recv_hook)

    def _meet(self) -> None:
        """A dispatch of nothing."""
        nothing = self._empty(torch.bfloat16, 0, _core.SCALED_ELEMENTS), self._empty(torch.int64, 0, 1)
        self.low_latency_dispatch(*nothing, 1, self.group_size, use_fp8=False)

    def clean_low_latency_buffer(self, num_max_dispatch_tokens_per_rank: int, hidden: int, num_experts: int) -> None:
        """Nothing needs cleaning, so this only has the stream wait for the other ranks."""
        self._meet()

    def low_latency_update_mask_buffer(self, rank_to_mask: int, mask: bool = False) -> None:
        """Has this rank neither send to that one nor wait for it, or do both again."""
        if rank_to_mask < 0:
            raise IndexError(f"rank {rank_to_mask} is out of range for a group of {self.group_size}")
        self._job._core.mask(self._fixed, rank_to_mask, mask, self._stream())

    def low_latency_query_mask_buffer(self, mask_status: Tensor) -> None:
        """Fills the tensor with one for each rank that is masked, and zero for the others."""
        masks = self._output("mask_status", mask_status, torch.int32, self.group_size)
        self._job._core.read_masks(self._fixed, masks.data_ptr(), self._stream())

    def low_latency_clean_mask_buffer(self) -> None:
        self._job._core.mask(self._fixed, -1, False, self._stream())
