"""Teams of PEs."""

from typing import Any

from . import _native


class Team:
    """Some of a job's PEs, numbered from zero. `create_team` makes one."""

    def __init__(self, core: _native.Job, handle: int) -> None:
        self._core, self._handle = core, handle

    def my_pe(self) -> int:
        return self._core.translate(self._core.team, self._core.my_pe(), self._handle)

    def n_pes(self) -> int:
        return self._core.team_size(self._handle)

    def pes(self) -> list[int]:
        """The members' numbers in the job, which puts and gets take."""
        return [self._core.translate(self._handle, pe, self._core.team) for pe in range(self.n_pes())]

    def split(self, start: int, stride: int, size: int) -> "Team | None":
        """The team of `size` members from `start`, in steps of `stride`. It is None for the others."""
        pes = self.pes()
        ranks = [start + i * stride for i in range(min(size, len(pes) + 1))]
        if not ranks or len(set(ranks)) < size or not all(0 <= rank < len(pes) for rank in ranks):
            raise ValueError(f"start {start}, stride {stride} and size {size} do not fit a team of {len(pes)} PEs")
        if self.my_pe() not in ranks:
            return None
        return Team(self._core, self._core.create_team([pes[rank] for rank in ranks]))

    def destroy(self) -> None:
        self._core.destroy_team(self._handle)


#: Stands for the whole of whichever job a call is made on. None cannot, as `split` gives that to those it leaves out.
ALL_MEMBERS: Any = "all members"
