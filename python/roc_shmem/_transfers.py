"""Calls between two PEs. With `stream` a call is enqueued there, and keeps its buffers until it has run."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from . import _native
from ._arguments import PLAIN_VALUES, Buffer, Stream, address_of, as_source, choose, required_address_of
from ._refusals import signalling

# The values of <roc_shmem/operations.h>.
_SIGNAL_OPS = {"set": 0, "add": 1}
_COMPARISONS = {"==": 0, "!=": 1, ">": 2, ">=": 3, "<": 4, "<=": 5}
_ALL, _ANY, _SOME = range(3)
_FETCH, _SWAP, _COMPARE_SWAP = range(3)
_UPDATES = {"set": _SWAP, "add": 3, "and": 4, "or": 5, "xor": 6}


class Transfers:
    """A part of every job."""

    _core: _native.Job

    def put(self, dest: Buffer, source: Buffer, pe: int, *, blocking: bool = True, stream: Stream = None) -> None:
        """Copies `source` to that PE's `dest`. Unless it is `blocking`, leave the source alone until the next quiet."""
        if isinstance(source, PLAIN_VALUES):
            source = as_source(self._core, source, dest, stream)
        self._core.transfer(
            True, dest, source, pe, blocking, None if stream is None else address_of(stream), None, 0, 0
        )

    def get(self, dest: Buffer, source: Buffer, pe: int, *, blocking: bool = True, stream: Stream = None) -> None:
        """Copies that PE's `source` to `dest`. Unless it is `blocking`, the data is there after the next quiet."""
        self._core.transfer(
            False, dest, source, pe, blocking, None if stream is None else address_of(stream), None, 0, 0
        )

    @signalling
    def put_signal(
        self,
        dest: Buffer,
        source: Buffer,
        signal: Buffer,
        value: int,
        pe: int,
        *,
        op: str = "set",
        blocking: bool = True,
        stream: Stream = None,
    ) -> None:
        """A put, after whose data that PE's `signal` is set to `value`, or has it added."""
        if signal is None:
            raise TypeError("signal is None")
        if isinstance(source, PLAIN_VALUES):
            source = as_source(self._core, source, dest, stream)
        self._core.transfer(
            True, dest, source, pe, blocking, address_of(stream), signal, value, choose(_SIGNAL_OPS, op, "op")
        )

    def put_blocks(
        self, dest: Buffer, dest_table: Buffer, source: Buffer, source_table: Buffer, pe: int, *, stream: Stream
    ) -> None:
        """Does `dest[dest_table] = source[source_table]` with that PE's `dest`, in one launch.

        The tables are int32 arrays, which the GPU reads when the stream reaches the call. None stands for all blocks in
        their order, and a negative entry skips its pair.
        """
        arrays = dest, dest_table, source, source_table
        self._core.transfer_blocks(True, arrays, pe, required_address_of(stream), None, 0, 0)

    def get_blocks(
        self, dest: Buffer, dest_table: Buffer, source: Buffer, source_table: Buffer, pe: int, *, stream: Stream
    ) -> None:
        """The same with that PE's `source`."""
        arrays = dest, dest_table, source, source_table
        self._core.transfer_blocks(False, arrays, pe, required_address_of(stream), None, 0, 0)

    @signalling
    def put_blocks_signal(
        self,
        dest: Buffer,
        dest_table: Buffer,
        source: Buffer,
        source_table: Buffer,
        signal: Buffer,
        value: int,
        pe: int,
        *,
        op: str = "set",
        stream: Stream,
    ) -> None:
        """A `put_blocks`, after all of whose data that PE's `signal` is set to `value`, or has it added."""
        if signal is None:
            raise TypeError("signal is None")
        arrays, code = (dest, dest_table, source, source_table), choose(_SIGNAL_OPS, op, "op")
        self._core.transfer_blocks(True, arrays, pe, required_address_of(stream), signal, value, code)

    def signal_consume(self, signal: Buffer, count: int = 1, *, stream: Stream) -> None:
        """Waits until `signal` is at least `count`, and takes that from it. So each replay of a graph waits anew."""
        self._core.consume_signal(signal, count, required_address_of(stream))

    @signalling
    def signal_set(self, signal: Buffer, value: int, pe: int, *, stream: Stream = None) -> None:
        self._core.update_signal(signal, value, _SIGNAL_OPS["set"], pe, address_of(stream))

    @signalling
    def signal_add(self, signal: Buffer, value: int, pe: int, *, stream: Stream = None) -> None:
        self._core.update_signal(signal, value, _SIGNAL_OPS["add"], pe, address_of(stream))

    def signal_fetch(self, signal: Buffer) -> int:
        return self._core.signal_fetch(signal)

    def _watch(
        self, variables: Buffer, cmp: str, value: float, mode: int, blocks: bool, stream: Stream = None
    ) -> list[int]:
        return self._core.watch(variables, choose(_COMPARISONS, cmp, "cmp"), value, mode, blocks, address_of(stream))

    def wait_until(self, variables: Buffer, cmp: str, value: float, *, stream: Stream = None) -> None:
        """Waits until every element compares so with `value`, as in `wait_until(flag, ">=", 3)`. A stream takes one."""
        self._watch(variables, cmp, value, _ALL, True, stream)

    def wait_until_any(self, variables: Buffer, cmp: str, value: float) -> int | None:
        """Returns the flat index of an element that does, or None if there are no elements."""
        return next(iter(self._watch(variables, cmp, value, _ANY, True)), None)

    def wait_until_some(self, variables: Buffer, cmp: str, value: float) -> list[int]:
        """Returns the flat indices of those that do, once there is one."""
        return sorted(self._watch(variables, cmp, value, _SOME, True))

    def test(self, variables: Buffer, cmp: str, value: float) -> bool:
        """Whether every element compares so with `value` now."""
        return bool(self._watch(variables, cmp, value, _ALL, False))

    def atomic_fetch(self, source: Buffer, pe: int) -> Any:
        return self._core.atomic(_FETCH, source, 0, 0, pe, True)

    def atomic_op(self, dest: Buffer, op: str, value: float, pe: int) -> None:
        """Updates one element of 4 or 8 bytes by "set", "add", "and", "or" or "xor". Floats take the first two."""
        self._core.atomic(choose(_UPDATES, op, "op"), dest, value, 0, pe, False)

    def atomic_fetch_op(self, dest: Buffer, op: str, value: float, pe: int) -> Any:
        """The same, and returns the old value."""
        return self._core.atomic(choose(_UPDATES, op, "op"), dest, value, 0, pe, True)

    def atomic_set(self, dest: Buffer, value: float, pe: int) -> None:
        self.atomic_op(dest, "set", value, pe)

    def atomic_add(self, dest: Buffer, value: float, pe: int) -> None:
        self.atomic_op(dest, "add", value, pe)

    def atomic_swap(self, dest: Buffer, value: float, pe: int) -> Any:
        return self.atomic_fetch_op(dest, "set", value, pe)

    def atomic_fetch_add(self, dest: Buffer, value: float, pe: int) -> Any:
        return self.atomic_fetch_op(dest, "add", value, pe)

    def atomic_compare_swap(self, dest: Buffer, expected: int, value: int, pe: int) -> Any:
        return self._core.atomic(_COMPARE_SWAP, dest, value, expected, pe, True)

    def fence(self) -> None:
        """Earlier puts, signals and atomics reach each PE before later ones."""
        self._core.fence()

    def quiet(self, *, stream: Stream = None) -> None:
        """Completes every earlier call."""
        self._core.quiet(address_of(stream))

    @contextmanager
    def lock(self, word: Buffer) -> Iterator[None]:
        """Holds a lock of the whole job. It is one int64 of the heap, which starts as zero."""
        self._core.lock(word, True)
        try:
            yield
        finally:
            self._core.lock(word, False)
