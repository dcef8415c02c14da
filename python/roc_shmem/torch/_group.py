"""The process group. CPU tensors use the host calls, and GPU tensors the stream calls on the current stream."""

import hashlib
import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

import roc_shmem

from ._messages import Messages
from ._work import Work

NAME = "roc_shmem"
_OPERATORS = {
    "SUM": "sum",
    "AVG": "avg",
    "PRODUCT": "prod",
    "MIN": "min",
    "MAX": "max",
    "BAND": "and",
    "BOR": "or",
    "BXOR": "xor",
}
_BY_KIND = {getattr(dist.ReduceOp, name): word for name, word in _OPERATORS.items()}

# The default group's, which all share.
_messages: Messages | None = None


def stream_of(tensor: Tensor) -> int | None:
    return int(torch.cuda.current_stream(tensor.device).cuda_stream) if tensor.is_cuda else None


def _dense(tensor: Tensor) -> Tensor:
    if tensor.layout != torch.strided:
        raise TypeError(f"the backend {NAME} takes no tensor of layout {tensor.layout}")
    return (tensor.detach() if tensor.requires_grad else tensor).contiguous()


def _fill(tensor: Tensor, action: Callable[[Tensor], None]) -> None:
    """Has the action write the tensor, or a contiguous copy of it."""
    dense = _dense(tensor)
    action(dense)
    if not tensor.is_contiguous():
        tensor.detach().copy_(dense)


def _joined(tensors: Sequence[Tensor]) -> Tensor:
    if len({tensor.dtype for tensor in tensors}) > 1:
        raise TypeError("the tensors of a list must be of one type")
    return torch.cat([_dense(tensor).view(-1) for tensor in tensors])


def _spread(joined: Tensor, tensors: Sequence[Tensor]) -> None:
    for tensor, part in zip(tensors, joined.split([tensor.numel() for tensor in tensors]), strict=True):
        tensor.detach().copy_(part.view(tensor.shape))


def _only(items: list[Any]) -> Any:
    if len(items) != 1:
        raise ValueError(f"a process has one device, so a call takes one tensor or list, not {len(items)}")
    return items[0]


class ProcessGroup(dist.ProcessGroup):
    """`team` is its roc_shmem.Team."""

    def __init__(self, rank: int, pes: list[int], name: str, is_default: bool) -> None:
        super().__init__(rank, len(pes))  # type: ignore[call-arg, arg-type]
        self.team = roc_shmem.TEAM_WORLD if is_default else roc_shmem.create_team(pes)
        self._pes, self._is_default, self._is_open = pes, is_default, True
        self._name, self._description = name, ""
        self._key = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], "little")
        self._worker = ThreadPoolExecutor(1, "roc_shmem")
        self._last: Future[None] | None = None

    # PyTorch keeps these in a backend object, which a group written in Python does not have.
    def getBackendName(self) -> str:
        return NAME

    def getGroupName(self) -> str:
        return self._name

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupDesc(self) -> str:
        return self._description

    def setGroupDesc(self, description: str) -> None:
        self._description = description

    def shutdown(self) -> None:
        global _messages
        if not self._is_open:
            return
        self._is_open = False
        self._worker.shutdown()
        if not self._is_default:
            self.team.destroy()
            return
        if _messages is not None:
            _messages.close()
        _messages = None
        roc_shmem.finalize()

    def abort(self) -> None:
        if self._is_open:
            roc_shmem.fail("its process group was aborted")
        self.shutdown()

    def _run(self, outputs: list[Tensor], options: Any, action: Callable[[], None]) -> Work:
        """A team takes one host collective at a time, so those that do not block their caller queue for one thread."""
        if outputs and outputs[0].is_cuda:
            action()
            return Work(outputs, event=torch.cuda.current_stream(outputs[0].device).record_event())
        if getattr(options, "asyncOp", True):
            self._last = self._worker.submit(action)
            return Work(outputs, self._last)
        if self._last is not None:
            wait([self._last])
            self._last = None
        action()
        return Work(outputs)

    def _reduce(self, call: Callable[..., None], dest: Tensor, source: Tensor, options: Any) -> None:
        kind = options.reduceOp.op
        if kind not in _BY_KIND:
            raise ValueError(f"the backend {NAME} has no {kind}")
        op = _BY_KIND[kind]
        if dest.dtype == torch.bool:
            dest, source = dest.view(torch.uint8), source.view(torch.uint8)
            op = {"sum": "max", "prod": "min"}.get(op, op)
        call(dest, source, op, team=self.team, stream=stream_of(dest))

    def _all_reduce(self, tensor: Tensor, options: Any) -> None:
        _fill(tensor, lambda dense: self._reduce(roc_shmem.reduce, dense, dense, options))

    def _all_gather(self, output: Tensor, input: Tensor) -> None:
        _fill(output, lambda dense: roc_shmem.fcollect(dense, _dense(input), team=self.team, stream=stream_of(dense)))

    def _reduce_scatter(self, output: Tensor, input: Tensor, options: Any) -> None:
        _fill(output, lambda dense: self._reduce(roc_shmem.reduce_scatter, dense, _dense(input), options))

    def _exchange(self, dest: Tensor, dest_counts: list[int], source: Tensor, source_counts: list[int]) -> None:
        stream = stream_of(dest)
        if stream is None:
            roc_shmem.alltoallv(dest, dest_counts, source, source_counts, team=self.team)
            return
        counts = torch.tensor([dest_counts, source_counts]).to(dest.device, non_blocking=True)
        starts = counts.cumsum(1) - counts
        roc_shmem.alltoallv(
            dest,
            counts[0],
            source,
            counts[1],
            dest_displs=starts[0],
            source_displs=starts[1],
            team=self.team,
            stream=stream,
        )

    def _exchange_lists(self, outputs: Sequence[Tensor], inputs: Sequence[Tensor]) -> None:
        self._check_list(outputs)
        self._check_list(inputs)
        dest = _joined(outputs)
        self._exchange(dest, [each.numel() for each in outputs], _joined(inputs), [each.numel() for each in inputs])
        _spread(dest, outputs)

    def _check_list(self, tensors: Sequence[Tensor]) -> None:
        if len(tensors) != len(self._pes):
            raise ValueError(f"a list has {len(tensors)} tensors for {len(self._pes)} ranks")

    def _only_at(self, root: int, tensor: Tensor) -> list[Tensor]:
        return [tensor if rank == root else tensor.new_empty(0) for rank in range(len(self._pes))]

    def _counts(self, tensor: Tensor, splits: list[int]) -> list[int]:
        rows, size = len(tensor), len(self._pes)
        splits = splits or [rows // size] * size
        if len(splits) != size or sum(splits) != rows or min(splits) < 0:
            raise ValueError(f"{rows} rows do not split as {splits} among {size} ranks")
        return [split * math.prod(tensor.shape[1:]) for split in splits]

    # PyTorch's own signatures are overloaded, and these take the place of the first of each.

    def allreduce(self, tensors: list[Tensor], opts: Any = None) -> Work:  # type: ignore[override]
        tensor, options = _only(tensors), opts or dist.AllreduceOptions()
        return self._run(tensors, options, lambda: self._all_reduce(tensor, options))

    def allreduce_coalesced(self, tensors: list[Tensor], opts: Any) -> Work:  # type: ignore[override]
        def action() -> None:
            for tensor in tensors:
                self._all_reduce(tensor, opts)

        return self._run(tensors, opts, action)

    def reduce(self, tensors: list[Tensor], opts: Any) -> Work:  # type: ignore[override]
        tensor = _only(tensors)
        return self._run(
            tensors,
            opts,
            lambda: self._all_reduce(tensor if opts.rootRank == self.rank() else tensor.detach().clone(), opts),
        )

    def broadcast(self, tensors: list[Tensor], opts: Any) -> Work:  # type: ignore[override]
        def action(dense: Tensor) -> None:
            roc_shmem.broadcast(dense, dense, opts.rootRank, team=self.team, stream=stream_of(dense))

        tensor = _only(tensors)
        return self._run(tensors, opts, lambda: _fill(tensor, action))

    def allgather(self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any = None) -> Work:  # type: ignore[override]
        def action() -> None:
            if any(part.numel() != input.numel() for part in parts):
                self._exchange_lists(parts, [input] * len(parts))
                return
            joined = parts[0].new_empty(len(parts) * input.numel())
            self._all_gather(joined, input)
            _spread(joined, parts)

        parts, input = _only(outputs), _only(inputs)
        self._check_list(parts)
        return self._run(parts, opts, action)

    def all_gather_single(self, output: Tensor, input: Tensor, opts: Any = None) -> Work:
        return self._run([output], opts, lambda: self._all_gather(output, input))

    def all_gather_single_coalesced(self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None) -> Work:
        def action() -> None:
            for output, input in zip(outputs, inputs, strict=True):
                self._all_gather(output, input)

        return self._run(outputs, opts, action)

    def reduce_scatter(self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Any) -> Work:  # type: ignore[override]
        output, parts = _only(outputs), _only(inputs)
        self._check_list(parts)
        if any(part.numel() != output.numel() for part in parts):
            raise ValueError("the inputs of reduce_scatter must all be of the output's size")
        return self._run(outputs, opts, lambda: self._reduce_scatter(output, _joined(parts), opts))

    def reduce_scatter_single(self, output: Tensor, input: Tensor, opts: Any) -> Work:
        return self._run([output], opts, lambda: self._reduce_scatter(output, input, opts))

    def reduce_scatter_single_coalesced(self, outputs: list[Tensor], inputs: list[Tensor], opts: Any) -> Work:  # type: ignore[override]
        def action() -> None:
            for output, input in zip(outputs, inputs, strict=True):
                self._reduce_scatter(output, input, opts)

        return self._run(outputs, opts, action)

    def alltoall(self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None) -> Work:
        return self._run(outputs, opts, lambda: self._exchange_lists(outputs, inputs))

    def all_to_all_single(
        self, output: Tensor, input: Tensor, output_splits: list[int], input_splits: list[int], opts: Any = None
    ) -> Work:
        def action(dense: Tensor) -> None:
            if output_splits or input_splits:
                self._exchange(dense, dest_counts, _dense(input), source_counts)
            else:
                roc_shmem.alltoall(dense, _dense(input), team=self.team, stream=stream_of(dense))

        dest_counts, source_counts = self._counts(output, output_splits), self._counts(input, input_splits)
        return self._run([output], opts, lambda: _fill(output, action))

    def gather(self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any) -> Work:  # type: ignore[override]
        input = _only(inputs)
        parts = outputs[0] if outputs else self._only_at(-1, input)
        return self._run(parts, opts, lambda: self._exchange_lists(parts, self._only_at(opts.rootRank, input)))

    def scatter(self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Any) -> Work:  # type: ignore[override]
        output = _only(outputs)
        parts = inputs[0] if inputs else self._only_at(-1, output)
        return self._run(outputs, opts, lambda: self._exchange_lists(self._only_at(opts.rootRank, output), parts))

    def barrier(self, opts: Any = None) -> Work:
        if torch.cuda.is_initialized():
            torch.cuda.current_stream().synchronize()
        return self._run([], opts, lambda: roc_shmem.barrier(self.team))

    def _message(self, tensors: list[Tensor], rank: int | None, tag: int, is_send: bool) -> Work:
        tensor = _only(tensors)
        if rank is not None and not 0 <= rank < len(self._pes):
            raise IndexError(f"rank {rank} is out of range for a group of {len(self._pes)}")
        if not is_send and not tensor.is_contiguous():
            raise ValueError("a tensor that receives must be contiguous")
        if _messages is None:
            raise RuntimeError("the process group has been destroyed")
        dense = _dense(tensor)
        if dense.is_cuda:
            torch.cuda.current_stream(dense.device).synchronize()
        pe = None if rank is None else self._pes[rank]
        return Work(tensors, _messages.start(dense, self._pes, pe, self._key, tag, is_send))

    def send(self, tensors: list[Tensor], dstRank: int, tag: int) -> Work:
        return self._message(tensors, dstRank, tag, True)

    def recv(self, tensors: list[Tensor], srcRank: int, tag: int) -> Work:
        return self._message(tensors, srcRank, tag, False)

    def recv_anysource(self, tensors: list[Tensor], tag: int) -> Work:
        return self._message(tensors, None, tag, False)


def _start_job(options: Any) -> None:
    """The id passes through PyTorch's store, which outlives a group, so each job has a key of its own."""
    rank, size, store = options.group_rank, options.group_size, options.store
    if roc_shmem.is_initialized():
        if (roc_shmem.my_pe(), roc_shmem.n_pes()) != (rank, size):
            raise ValueError(
                f"this is rank {rank} of {size}, but PE {roc_shmem.my_pe()} of {roc_shmem.n_pes()} in the live job"
            )
        roc_shmem.init()
        return
    key = f"roc_shmem/{store.add(f'roc_shmem/jobs/{rank}', 1)}"
    if rank == 0:
        store.set(key, roc_shmem.get_unique_id())
    # PyTorch passes a timeout even if the program chose none, and that must not hide a setting of the user's.
    has_setting = "ROC_SHMEM_TIMEOUT" in os.environ or "ROCSHMEM_TIMEOUT" in os.environ
    roc_shmem.init(store.get(key), rank, size, timeout=None if has_setting else options.timeout.total_seconds())


def create_group(options: Any, backend_options: Any) -> ProcessGroup:
    global _messages
    members = list(options.global_ranks_in_group)
    if not members:
        _start_job(options)
        _messages = Messages()
    elif _messages is None:
        raise RuntimeError(f'a group of the backend {NAME} needs init_process_group("{NAME}") first')
    return ProcessGroup(options.group_rank, members or list(range(options.group_size)), options.group_id, not members)
