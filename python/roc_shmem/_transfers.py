"""Calls between two PEs. With `stream` a call is enqueued there, and keeps its buffers until it has run."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from . import _native
from ._arguments import PLAIN_VALUES, Buffer, Stream, address_of, as_source, choose
from ._refusals import signalling

# The values of <roc_shmem/operations.h>.
_SIGNAL_OPS = {"set": 0, "add": 1}
_COMPARISONS = {"==": 0, "!=": 1, ">": 2, ">=": 3, "<": 4, "<=": 5}
_ALL, _ANY, _SOME = range(3)
_FETCH, _SWAP, _COMPARE_SWAP = range(3)
_UPDATES = {"set": _SWAP, "add": 3, "and": 4, "or": 5, "xor": 6}


def put(dest: Buffer, source: Buffer, pe: int, *, blocking: bool = True, stream: Stream = None) -> None:
    """Copies `source` to that PE's `dest`. Unless it is `blocking`, leave the source alone until the next quiet."""
    if isinstance(source, PLAIN_VALUES):
        source = as_source(source, dest, stream)
    _native.transfer(True, dest, source, pe, blocking, None if stream is None else address_of(stream), None, 0, 0)


def get(dest: Buffer, source: Buffer, pe: int, *, blocking: bool = True, stream: Stream = None) -> None:
    """Copies that PE's `source` to `dest`. Unless it is `blocking`, the data is there after the next quiet."""
    _native.transfer(False, dest, source, pe, blocking, None if stream is None else address_of(stream), None, 0, 0)


@signalling
def put_signal(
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
        source = as_source(source, dest, stream)
    _native.transfer(True, dest, source, pe, blocking, address_of(stream), signal, value, choose(_SIGNAL_OPS, op, "op"))


@signalling
def signal_set(signal: Buffer, value: int, pe: int, *, stream: Stream = None) -> None:
    _native.update_signal(signal, value, _SIGNAL_OPS["set"], pe, address_of(stream))


@signalling
def signal_add(signal: Buffer, value: int, pe: int, *, stream: Stream = None) -> None:
    _native.update_signal(signal, value, _SIGNAL_OPS["add"], pe, address_of(stream))


def signal_fetch(signal: Buffer) -> int:
    return _native.signal_fetch(signal)


def _watch(variables: Buffer, cmp: str, value: float, mode: int, blocks: bool, stream: Stream = None) -> list[int]:
    return _native.watch(variables, choose(_COMPARISONS, cmp, "cmp"), value, mode, blocks, address_of(stream))


def wait_until(variables: Buffer, cmp: str, value: float, *, stream: Stream = None) -> None:
    """Waits until every element compares so with `value`, as in `wait_until(flag, ">=", 3)`. A stream takes one."""
    _watch(variables, cmp, value, _ALL, True, stream)


def wait_until_any(variables: Buffer, cmp: str, value: float) -> int | None:
    """Returns the flat index of an element that does, or None if there are no elements."""
    return next(iter(_watch(variables, cmp, value, _ANY, True)), None)


def wait_until_some(variables: Buffer, cmp: str, value: float) -> list[int]:
    """Returns the flat indices of those that do, once there is one."""
    return sorted(_watch(variables, cmp, value, _SOME, True))


def test(variables: Buffer, cmp: str, value: float) -> bool:
    """Whether every element compares so with `value` now."""
    return bool(_watch(variables, cmp, value, _ALL, False))


def atomic_fetch(source: Buffer, pe: int) -> Any:
    return _native.atomic(_FETCH, source, 0, 0, pe, True)


def atomic_op(dest: Buffer, op: str, value: float, pe: int) -> None:
    """Updates one element of 4 or 8 bytes by "set", "add", "and", "or" or "xor". Floats take the first two."""
    _native.atomic(choose(_UPDATES, op, "op"), dest, value, 0, pe, False)


def atomic_fetch_op(dest: Buffer, op: str, value: float, pe: int) -> Any:
    """The same, and returns the old value."""
    return _native.atomic(choose(_UPDATES, op, "op"), dest, value, 0, pe, True)


def atomic_set(dest: Buffer, value: float, pe: int) -> None:
    atomic_op(dest, "set", value, pe)


def atomic_add(dest: Buffer, value: float, pe: int) -> None:
    atomic_op(dest, "add", value, pe)


def atomic_swap(dest: Buffer, value: float, pe: int) -> Any:
    return atomic_fetch_op(dest, "set", value, pe)


def atomic_fetch_add(dest: Buffer, value: float, pe: int) -> Any:
    return atomic_fetch_op(dest, "add", value, pe)


def atomic_compare_swap(dest: Buffer, expected: int, value: int, pe: int) -> Any:
    return _native.atomic(_COMPARE_SWAP, dest, value, expected, pe, True)


def fence() -> None:
    """Earlier puts, signals and atomics reach each PE before later ones."""
    _native.fence()


def quiet(*, stream: Stream = None) -> None:
    """Completes every earlier call."""
    _native.quiet(address_of(stream))


@contextmanager
def lock(word: Buffer) -> Iterator[None]:
    """Holds a lock of the whole job. It is one int64 of the heap, which starts as zero."""
    _native.lock(word, True)
    try:
        yield
    finally:
        _native.lock(word, False)
