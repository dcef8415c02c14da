"""Collectives. Their buffers may be any arrays, of which only the number of elements and the type must fit."""

import math
from typing import Any

from . import _native
from ._arguments import Buffer, Stream, address_of, choose
from ._refusals import collective
from ._teams import TEAM_WORLD, Team

# The values of <roc_shmem/operations.h>.
_BROADCAST, _COLLECT, _FCOLLECT, _ALLTOALL, _ALLTOALLV, _REDUCE, _REDUCE_SCATTER, _INSCAN, _EXSCAN = 2, *range(4, 12)
_OPERATORS = {"sum": 0, "max": 1, "min": 2, "prod": 3, "and": 4, "or": 5, "xor": 6, "avg": 8}


def _run(kind: int, team: Team, dest: Buffer, source: Buffer, detail: int, stream: Stream, *tables: Buffer) -> None:
    _native.collective(kind, _handle_of(team), dest, source, detail, address_of(stream), tables)


def _handle_of(team: Team) -> tuple[int, int]:
    if not isinstance(team, Team):
        raise TypeError(f"team is a {type(team).__name__}; it must be a roc_shmem.Team")
    return team._handle


def _size_of(array: Buffer) -> int:
    return math.prod(_native.describe(array)[0])


@collective
def barrier(team: Team = TEAM_WORLD, *, stream: Stream = None) -> None:
    """Completes this PE's earlier calls, and waits for every member."""
    _native.synchronize(_handle_of(team), True, address_of(stream))


@collective
def sync(team: Team = TEAM_WORLD, *, stream: Stream = None) -> None:
    """Only waits for every member."""
    _native.synchronize(_handle_of(team), False, address_of(stream))


def barrier_all(*, stream: Stream = None) -> None:
    barrier(stream=stream)


def sync_all(*, stream: Stream = None) -> None:
    sync(stream=stream)


@collective
def broadcast(dest: Buffer, source: Buffer, root: int, *, team: Team = TEAM_WORLD, stream: Stream = None) -> None:
    """Every member's `dest`, the root's too, gets the root's `source`."""
    _run(_BROADCAST, team, dest, source, root, stream)


@collective
def fcollect(dest: Buffer, source: Buffer, *, team: Team = TEAM_WORLD, stream: Stream = None) -> None:
    """All-gather of equal parts."""
    _run(_FCOLLECT, team, dest, source, 0, stream)


def _counts_and_rooms(dest: Buffer, source: Buffer, team: Team) -> Any:
    import numpy

    sizes = numpy.empty((_native.team_size(_handle_of(team)), 2), "int64")
    fcollect(sizes, numpy.array([_size_of(source), _size_of(dest)], "int64"), team=team)
    return sizes.T


@collective
def collect(dest: Buffer, source: Buffer, *, team: Team = TEAM_WORLD, stream: Stream = None) -> list[int]:
    """All-gather of parts of any size, which it returns. The hosts meet to learn those, even with a stream."""
    # The peers wait for this step on the host, whatever the stream.
    counts, rooms = collective(_counts_and_rooms, "collect")(dest, source, team)
    if rooms.min() < counts.sum():
        raise ValueError(f"member {rooms.argmin()} has room for {rooms.min()} of {counts.sum()} elements")
    _run(_COLLECT, team, dest, source, 0, stream)
    return [int(count) for count in counts]


@collective
def alltoall(dest: Buffer, source: Buffer, *, team: Team = TEAM_WORLD, stream: Stream = None) -> None:
    """Member i gets the i-th of equal parts of each member's `source`."""
    _run(_ALLTOALL, team, dest, source, 0, stream)


def _host_tables(role: str, buffer: Buffer, counts: Any, displs: Any) -> tuple[Buffer, Buffer]:
    import numpy

    counts = numpy.array(counts, "int64", ndmin=1)
    displs = counts.cumsum() - counts if displs is None else numpy.array(displs, "int64", ndmin=1)
    size = _size_of(buffer)
    if counts.shape != displs.shape or ((counts < 0) | (displs < 0) | (counts > size - displs)).any():
        raise ValueError(f"the counts {counts} and displacements {displs} do not fit the {size} elements of {role}")
    return counts, displs


@collective
def alltoallv(
    dest: Buffer,
    dest_counts: Any,
    source: Buffer,
    source_counts: Any,
    *,
    dest_displs: Any = None,
    source_displs: Any = None,
    team: Team = TEAM_WORLD,
    stream: Stream = None,
) -> None:
    """All-to-all of parts of any size, in elements. Without displacements the parts follow each other.

    On a stream all four tables are int64 arrays that the GPU reads when it gets there, so nothing here checks them.
    """
    tables = (dest_counts, dest_displs, source_counts, source_displs)
    if stream is None:
        tables = _host_tables("dest", dest, *tables[:2]) + _host_tables("source", source, *tables[2:])
    _run(_ALLTOALLV, team, dest, source, 0, stream, *tables)


@collective
def reduce(dest: Buffer, source: Buffer, op: str = "sum", *, team: Team = TEAM_WORLD, stream: Stream = None) -> None:
    """All-reduce by "sum", "avg", "prod", "min", "max", "and", "or" or "xor"."""
    _run(_REDUCE, team, dest, source, choose(_OPERATORS, op, "op"), stream)


@collective
def reduce_scatter(
    dest: Buffer, source: Buffer, op: str = "sum", *, team: Team = TEAM_WORLD, stream: Stream = None
) -> None:
    """Member i gets the i-th of equal parts of the reduction."""
    _run(_REDUCE_SCATTER, team, dest, source, choose(_OPERATORS, op, "op"), stream)


@collective
def inscan(dest: Buffer, source: Buffer, *, team: Team = TEAM_WORLD, stream: Stream = None) -> None:
    """The sum over the members up to this one."""
    _run(_INSCAN, team, dest, source, _OPERATORS["sum"], stream)


@collective
def exscan(dest: Buffer, source: Buffer, *, team: Team = TEAM_WORLD, stream: Stream = None) -> None:
    """The sum over the members before this one."""
    _run(_EXSCAN, team, dest, source, _OPERATORS["sum"], stream)
