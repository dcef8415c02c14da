"""The calls for training and prefill. On a GPU they run on the buffer's own stream."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import torch
from torch import Tensor

from .. import _native
from . import _core
from ._core import Combine, Core, Dispatch, Shape
from ._events import EventHandle, EventOverlap

_Rows: TypeAlias = Tensor | tuple[Tensor, Tensor]


@dataclass
class Config:
    """DeepEP's tuning, which has no effect here. A buffer takes the memory that its calls turn out to need."""

    num_sms: int = 20
    num_max_nvl_chunked_send_tokens: int = 6
    num_max_nvl_chunked_recv_tokens: int = 256
    num_max_rdma_chunked_send_tokens: int = 6
    num_max_rdma_chunked_recv_tokens: int = 256

    def get_nvl_buffer_size_hint(self, hidden_bytes: int, num_ranks: int) -> int:
        return 0

    def get_rdma_buffer_size_hint(self, hidden_bytes: int, num_ranks: int) -> int:
        return 0


class Handle(NamedTuple):
    #: Where each source's rows end.
    source_ends: Tensor
    routes: Tensor
    choices: Tensor
    shape: Shape
    rows: int


class Throughput(Core):
    """A part of Buffer."""

    #: The lowest rank of each rank's node.
    _nodes: list[int]
    _own_stream: torch.cuda.Stream | None
    _growing_buffer: int | None = None
    _room = 0
    _is_in_graph = False

    @staticmethod
    def get_dispatch_config(num_ranks: int) -> Config:
        return Config()

    get_combine_config = get_dispatch_config

    def get_comm_stream(self) -> torch.cuda.Stream | None:
        return self._own_stream

    @contextmanager
    def _on_own_stream(
        self, previous: EventOverlap | None, is_async: bool
    ) -> Iterator[tuple[list[object], EventOverlap]]:
        """The block adds its inputs and outputs to the list, which keeps them from the allocator for both streams."""
        used: list[object] = []
        end = EventOverlap()
        if self._own_stream is None:
            yield used, end
            return
        caller = torch.cuda.current_stream(self.device)
        start = previous if previous and previous.event else EventHandle(self.device)
        with torch.cuda.stream(self._own_stream):
            start.current_stream_wait()
            yield used, end
            end.event = EventHandle(self.device)
        for tensor in used:
            if isinstance(tensor, Tensor):
                tensor.record_stream(caller)
                tensor.record_stream(self._own_stream)
        if not is_async:
            end.current_stream_wait()

    def _buffer_for(self, shape: Shape) -> int:
        """Collective, if it must grow. A buffer that any rank's graph may hold is not given back."""
        room = _native.experts_room(shape, self.group_size)
        if self._growing_buffer is None or room > self._room:
            if self._growing_buffer is not None and not self._gather(self._is_in_graph).any():
                self._job._core.destroy_experts(self._growing_buffer)
            self._growing_buffer, self._is_in_graph = None, False
            self._growing_buffer, self._room = self._create(room + room // 4), room + room // 4
        self._is_in_graph |= self._own_stream is not None and torch.cuda.is_current_stream_capturing()
        return self._growing_buffer

    def _agree(self, tokens: int, experts: int, hidden: int, top_k: int) -> Shape:
        """The hosts meet, and wait for no GPU."""
        given = self._gather(tokens, experts, hidden, top_k)
        for name, column in zip(("the number of experts", "the hidden size", "top_k"), given.T[1:], strict=True):
            if len(set(column)) > 1:
                raise ValueError(f"the ranks disagree on {name}: they give {column.tolist()}")
        return Shape(_core.THROUGHPUT, experts, hidden, top_k, max(int(given[:, 0].max()), 1))

    def get_dispatch_layout(
        self,
        topk_idx: Tensor,
        num_experts: int,
        previous_event: EventOverlap | None = None,
        async_finish: bool = False,
        allocate_on_comm_stream: bool = False,
    ) -> tuple[Tensor, Tensor | None, Tensor, Tensor, EventOverlap]:
        """Counts this rank's tokens for each rank, for each node if there are several, and for each expert. It also
        returns which ranks need which token, and an event. The dispatch reports an expert out of range."""
        if num_experts < 1 or num_experts % self.group_size:
            raise ValueError(
                f"there are {num_experts} experts; there must be a multiple of the {self.group_size} ranks"
            )
        with self._on_own_stream(previous_event, async_finish) as (used, end):
            choices = self._choices(topk_idx, None)
            # All that is no expert lands in a further column.
            experts = choices.where((choices >= 0) & (choices < num_experts), num_experts)
            ones = torch.ones_like(experts, dtype=torch.int32)
            by_expert = ones.new_zeros(num_experts + 1).index_add_(0, experts.flatten(), ones.flatten())[:-1]
            ranks = experts // (num_experts // self.group_size)
            in_rank = ones.new_zeros(len(ones), self.group_size + 1).scatter_(1, ranks, ones)[:, :-1].bool()
            by_rank, by_node = in_rank.sum(0, dtype=torch.int32), None
            if len(firsts := sorted(set(self._nodes))) > 1:
                columns = [
                    [in_rank[:, rank] for rank, node in enumerate(self._nodes) if node == first] for first in firsts
                ]
                by_node = torch.stack([torch.stack(each).any(0).sum(dtype=torch.int32) for each in columns])
            used += topk_idx, by_rank, by_node, by_expert, in_rank
        return by_rank, by_node, by_expert, in_rank, end

    def _rows_and_scales(self, x: _Rows) -> tuple[Tensor, Tensor | None, int]:
        if isinstance(x, Tensor):
            return self._input("x", x, torch.bfloat16, None, None), None, _core.ANY_SCALES
        rows, scales = x
        self._check("x", rows, [torch.float8_e4m3fnuz, torch.float8_e4m3fn], None, None)
        scaling = _core.EXPONENTS if scales.dtype == torch.int32 else _core.ANY_SCALES
        words = _core.scale_words(rows.shape[1], scaling)
        scales = self._input("the scales", scales, torch.int32 if scaling else torch.float32, len(rows), words)
        if scaling:
            exponents = (
                scales.flatten()
                .view(torch.uint8)
                .view(len(rows), 4 * words)[:, : rows.shape[1] // _core.SCALED_ELEMENTS]
            )
            scales = (exponents.int() << 23).contiguous()
        return rows.contiguous(), scales, scaling

    def _ranks_as_choices(self, is_token_in_rank: Tensor, tokens: int) -> Tensor:
        """For a dispatch with no experts, in which each rank stands for one."""
        in_rank = self._input("is_token_in_rank", is_token_in_rank, torch.bool, tokens, self.group_size)
        if self.group_size > _core.MOST_CHOICES and (in_rank.sum(1) > _core.MOST_CHOICES).any():
            raise ValueError(f"is_token_in_rank sends a token to more than {_core.MOST_CHOICES} ranks")
        is_chosen, ranks = in_rank.int().sort(dim=1, descending=True, stable=True)
        return ranks.where(is_chosen.bool(), -1)[:, : _core.MOST_CHOICES].contiguous()

    def dispatch(
        self,
        x: _Rows,
        handle: Handle | None = None,
        num_tokens_per_rank: Tensor | None = None,
        num_tokens_per_rdma_rank: Tensor | None = None,
        is_token_in_rank: Tensor | None = None,
        num_tokens_per_expert: Tensor | None = None,
        topk_idx: Tensor | None = None,
        topk_weights: Tensor | None = None,
        expert_alignment: int = 1,
        num_worst_tokens: int = 0,
        config: Config | None = None,
        previous_event: EventOverlap | None = None,
        async_finish: bool = False,
        allocate_on_comm_stream: bool = False,
    ) -> tuple[_Rows, Tensor | None, Tensor | None, list[int] | None, Handle | None, EventOverlap]:
        """Returns the rows by source; their local experts and weights; each expert's count; a handle; and an event.

        The host waits for the counts, unless it is given `num_worst_tokens` rows, or an earlier dispatch's `handle`.
        """
        with self._on_own_stream(previous_event, async_finish) as (used, end):
            with self._checking(is_on_stream=handle is not None):
                rows, scales, scaling = self._rows_and_scales(x)
                tokens, hidden = rows.shape
                if handle is not None:
                    if topk_idx is not None or topk_weights is not None or tokens != len(handle.choices):
                        raise ValueError(
                            f"with a handle, x must have {len(handle.choices)} tokens, and no top-k be given"
                        )
                    choices, experts = handle.choices, handle.shape.experts
                elif num_tokens_per_expert is None or (topk_idx is None and is_token_in_rank is None):
                    raise ValueError("a dispatch needs a handle, or the results of get_dispatch_layout")
                elif topk_idx is not None:
                    choices, experts = self._choices(topk_idx, tokens), len(num_tokens_per_expert)
                elif is_token_in_rank is not None:
                    choices, experts = self._ranks_as_choices(is_token_in_rank, tokens), self.group_size
                weights = self._optional("topk_weights", topk_weights, torch.float32, *choices.shape)
                if expert_alignment < 1 or num_worst_tokens < 0:
                    raise ValueError("expert_alignment must be positive, and num_worst_tokens not negative")
            shape = (
                handle.shape._replace(hidden=hidden)
                if handle
                else self._agree(tokens, experts, hidden, choices.shape[1])
            )
            buffer = self._buffer_for(shape)
            arrays = Dispatch(rows, scales, choices, weights, self._routes(buffer, shape))
            arrays.expert_counts = self._empty(torch.int32, experts // self.group_size)
            arrays.source_counts = self._empty(torch.int32, self.group_size)

            count, halves, by_expert = handle.rows if handle else num_worst_tokens, _core.WHOLE, []
            if not handle and not num_worst_tokens:
                self._dispatch(buffer, shape, rows.dtype, scaling, arrays, _core.SEND | _core.COUNT, self._stream())
                counts = torch.cat([arrays.source_counts, arrays.expert_counts]).tolist()
                count, halves, by_expert = sum(counts[: self.group_size]), _core.RECEIVE, counts[self.group_size :]
                if topk_idx is None and num_tokens_per_expert is not None:
                    mine = torch.empty(len(num_tokens_per_expert) // self.group_size, dtype=torch.int64, device="cpu")
                    self._job.reduce_scatter(mine, num_tokens_per_expert.cpu().long())
                    by_expert = mine.tolist()

            arrays.output = output = self._empty(rows.dtype, count, hidden)
            if scales is not None:
                words = _core.scale_words(hidden, scaling)
                arrays.output_scales = self._empty(torch.int32 if scaling else torch.float32, count, words)
            if topk_idx is not None:
                arrays.output_choices = self._empty(torch.int64, count, shape.top_k)
            if weights is not None:
                arrays.output_weights = self._empty(torch.float32, count, shape.top_k)
            self._dispatch(buffer, shape, rows.dtype, scaling, arrays, halves, self._stream())

            # The program may go on to change its topk_idx.
            made = (
                None if handle else Handle(arrays.source_counts.cumsum(0), arrays.routes, choices.clone(), shape, count)
            )
            used += *vars(arrays).values(), *(x if isinstance(x, tuple) else [x]), topk_idx, topk_weights, *(made or ())
            used += is_token_in_rank, num_tokens_per_expert
        aligned = None if handle else [-(-each // expert_alignment) * expert_alignment for each in by_expert]
        result = output if arrays.output_scales is None else (output, arrays.output_scales)
        return result, arrays.output_choices, arrays.output_weights, aligned, made, end

    def combine(
        self,
        x: Tensor,
        handle: Handle,
        topk_weights: Tensor | None = None,
        bias: Tensor | tuple[Tensor, Tensor] | None = None,
        config: Config | None = None,
        previous_event: EventOverlap | None = None,
        async_finish: bool = False,
        allocate_on_comm_stream: bool = False,
    ) -> tuple[Tensor, Tensor | None, EventOverlap]:
        """Returns each token's plain sum of its rows and biases; the same of `topk_weights`; and an event."""
        tokens, top_k = handle.choices.shape
        biases = bias if isinstance(bias, tuple) else (bias, None)
        with self._on_own_stream(previous_event, async_finish) as (used, end):
            with self._checking():
                rows = self._input("x", x, torch.bfloat16, handle.rows, None)
                shape = handle.shape._replace(hidden=rows.shape[1])
                arrays = Combine(handle.routes, rows, self._empty(torch.bfloat16, tokens, shape.hidden))
                arrays.first_bias, arrays.second_bias = (
                    self._optional("bias", each, torch.bfloat16, tokens, shape.hidden) for each in biases
                )
                arrays.input_weights = self._optional("topk_weights", topk_weights, torch.float32, handle.rows, top_k)
            if topk_weights is not None:
                arrays.output_weights = self._empty(torch.float32, tokens, top_k)
            self._combine(self._buffer_for(shape), shape, arrays, _core.WHOLE, self._stream())
            used += *vars(arrays).values(), x, topk_weights, *biases
        return arrays.output, arrays.output_weights, end
