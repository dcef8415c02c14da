"""Collectives. Their buffers may be any arrays, of which only the number of elements and the type must fit."""

import math
from collections.abc import Iterable
from typing import Any

from . import _native
from ._arguments import Buffer, Stream, address_of, choose, required_address_of
from ._refusals import collective
from ._teams import ALL_MEMBERS, Team

# The values of <roc_shmem/operations.h>.
_BROADCAST, _COLLECT, _FCOLLECT, _ALLTOALL, _ALLTOALLV, _REDUCE, _REDUCE_SCATTER, _INSCAN, _EXSCAN = 2, *range(4, 12)
_OPERATORS = {"sum": 0, "max": 1, "min": 2, "prod": 3, "and": 4, "or": 5, "xor": 6, "avg": 8}


class Collectives:
    """A part of every job."""

    _core: _native.Job

    @property
    def team(self) -> Team:
        """The team of all the job's members."""
        return Team(self._core, self._core.team)

    def _run(
        self, kind: int, team: Team, dest: Buffer, source: Buffer, detail: int, stream: Stream, *tables: Buffer
    ) -> None:
        self._core.collective(kind, self._handle_of(team), dest, source, detail, address_of(stream), tables)

    def _handle_of(self, team: Team) -> int:
        if team is ALL_MEMBERS:
            return self._core.team
        if not isinstance(team, Team):
            raise TypeError(f"team is a {type(team).__name__}; it must be a roc_shmem.Team")
        if team._core is self._core:
            return team._handle
        if team._core is _native.DEFAULT_JOB or team._core.is_live():
            raise ValueError("the team belongs to another job; make the call on the job that made it")
        raise RuntimeError("the team belongs to a job that has ended")

    def _size_of(self, array: Buffer) -> int:
        return math.prod(self._core.describe(array)[0])

    def create_team(self, pes: Iterable[int]) -> Team:
        """The team of those PEs, in that order. They all make the call, and no others."""
        return Team(self._core, self._core.create_team(list(pes)))

    @collective
    def barrier(self, team: Team = ALL_MEMBERS, *, stream: Stream = None) -> None:
        """Completes this PE's earlier calls, and waits for every member."""
        self._core.synchronize(self._handle_of(team), True, address_of(stream))

    @collective
    def sync(self, team: Team = ALL_MEMBERS, *, stream: Stream = None) -> None:
        """Only waits for every member."""
        self._core.synchronize(self._handle_of(team), False, address_of(stream))

    def barrier_all(self, *, stream: Stream = None) -> None:
        self.barrier(stream=stream)

    def sync_all(self, *, stream: Stream = None) -> None:
        self.sync(stream=stream)

    @collective
    def broadcast(
        self, dest: Buffer, source: Buffer, root: int, *, team: Team = ALL_MEMBERS, stream: Stream = None
    ) -> None:
        """Every member's `dest`, the root's too, gets the root's `source`."""
        self._run(_BROADCAST, team, dest, source, root, stream)

    @collective
    def fcollect(self, dest: Buffer, source: Buffer, *, team: Team = ALL_MEMBERS, stream: Stream = None) -> None:
        """All-gather of equal parts."""
        self._run(_FCOLLECT, team, dest, source, 0, stream)

    def _counts_and_rooms(self, dest: Buffer, source: Buffer, team: Team) -> Any:
        import numpy

        sizes = numpy.empty((self._core.team_size(self._handle_of(team)), 2), "int64")
        self.fcollect(sizes, numpy.array([self._size_of(source), self._size_of(dest)], "int64"), team=team)
        return sizes.T

    @collective
    def collect(self, dest: Buffer, source: Buffer, *, team: Team = ALL_MEMBERS, stream: Stream = None) -> list[int]:
        """All-gather of parts of any size, which it returns. The hosts meet to learn those, even with a stream."""
        # The peers wait for this step on the host, whatever the stream.
        counts, rooms = collective(Collectives._counts_and_rooms, "collect")(self, dest, source, team)
        if rooms.min() < counts.sum():
            raise ValueError(f"member {rooms.argmin()} has room for {rooms.min()} of {counts.sum()} elements")
        self._run(_COLLECT, team, dest, source, 0, stream)
        return [int(count) for count in counts]

    @collective
    def alltoall(self, dest: Buffer, source: Buffer, *, team: Team = ALL_MEMBERS, stream: Stream = None) -> None:
        """Member i gets the i-th of equal parts of each member's `source`."""
        self._run(_ALLTOALL, team, dest, source, 0, stream)

    def _host_tables(self, role: str, buffer: Buffer, counts: Any, displs: Any) -> tuple[Buffer, Buffer]:
        import numpy

        counts = numpy.array(counts, "int64", ndmin=1)
        displs = counts.cumsum() - counts if displs is None else numpy.array(displs, "int64", ndmin=1)
        size = self._size_of(buffer)
        if counts.shape != displs.shape or ((counts < 0) | (displs < 0) | (counts > size - displs)).any():
            raise ValueError(f"the counts {counts} and displacements {displs} do not fit the {size} elements of {role}")
        return counts, displs

    @collective
    def alltoallv(
        self,
        dest: Buffer,
        dest_counts: Any,
        source: Buffer,
        source_counts: Any,
        *,
        dest_displs: Any = None,
        source_displs: Any = None,
        team: Team = ALL_MEMBERS,
        stream: Stream = None,
    ) -> None:
        """All-to-all of parts of any size, in elements. Without displacements the parts follow each other.

        On a stream all four tables are int64 arrays that the GPU reads when it gets there, so nothing here checks them.
        """
        tables = (dest_counts, dest_displs, source_counts, source_displs)
        if stream is None:
            tables = self._host_tables("dest", dest, *tables[:2]) + self._host_tables("source", source, *tables[2:])
        self._run(_ALLTOALLV, team, dest, source, 0, stream, *tables)

    @collective
    def reduce(
        self, dest: Buffer, source: Buffer, op: str = "sum", *, team: Team = ALL_MEMBERS, stream: Stream = None
    ) -> None:
        """All-reduce by "sum", "avg", "prod", "min", "max", "and", "or" or "xor"."""
        self._run(_REDUCE, team, dest, source, choose(_OPERATORS, op, "op"), stream)

    @collective
    def reduce_scatter(
        self, dest: Buffer, source: Buffer, op: str = "sum", *, team: Team = ALL_MEMBERS, stream: Stream = None
    ) -> None:
        """Member i gets the i-th of equal parts of the reduction."""
        self._run(_REDUCE_SCATTER, team, dest, source, choose(_OPERATORS, op, "op"), stream)

    @collective
    def reduce_rmsnorm(
        self,
        dest: Buffer,
        residual_dest: Buffer,
        source: Buffer,
        residual: Buffer,
        weight: Buffer,
        epsilon: float,
        *,
        team: Team = ALL_MEMBERS,
        stream: Stream,
    ) -> None:
        """Stores the members' sum plus `residual` in `residual_dest`, and the RMSNorm of its rows in `dest`."""
        arrays = (dest, residual_dest, source, residual, weight)
        self._core.reduce_rmsnorm(self._handle_of(team), arrays, epsilon, required_address_of(stream))

    @collective
    def inscan(self, dest: Buffer, source: Buffer, *, team: Team = ALL_MEMBERS, stream: Stream = None) -> None:
        """The sum over the members up to this one."""
        self._run(_INSCAN, team, dest, source, _OPERATORS["sum"], stream)

    @collective
    def exscan(self, dest: Buffer, source: Buffer, *, team: Team = ALL_MEMBERS, stream: Stream = None) -> None:
        """The sum over the members before this one."""
        self._run(_EXSCAN, team, dest, source, _OPERATORS["sum"], stream)
