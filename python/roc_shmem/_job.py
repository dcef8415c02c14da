"""Starting and ending jobs."""

import atexit
import operator
from collections.abc import Callable
from typing import Literal, TypeAlias

from . import _native
from ._arguments import choose
from ._array import Heap
from ._buffers import Buffers

_Gpu: TypeAlias = int | Literal["none"] | None
_HeapKind: TypeAlias = Literal["device", "host"] | None
# The values of <roc_shmem/host.h>.
_CURRENT_GPU, _NO_GPU = -1, -2
_HEAPS = {"device": 1, "host": 2}

#: Called after each init.
after_init: list[Callable[[], None]] = []

atexit.register(_native.prepare_exit)


class _AnyJob(Heap, Buffers):
    """The calls that the default job and a Job have in common."""

    def __init__(self, core: _native.Job) -> None:
        self._core = core

    def _start(
        self,
        unique_id: bytes | None,
        rank: int,
        size: int,
        timeout: float | None,
        gpu: _Gpu,
        heap: _HeapKind,
        heap_size: int | None,
    ) -> None:
        if not isinstance(unique_id, bytes | None):
            raise TypeError(f"unique_id is a {type(unique_id).__name__}; it must be the bytes that get_unique_id gave")
        if timeout is not None and not timeout >= 0:
            raise ValueError(f"timeout is {timeout}; it must be a number of seconds, or 0 for ever")
        if gpu is not None and gpu != "none" and (isinstance(gpu, str | bool) or not 0 <= operator.index(gpu) < 2**31):
            raise ValueError(f'gpu is {gpu!r}; it must be the number of a HIP device, or "none"')
        if heap_size is not None and not 0 < operator.index(heap_size) < 2**63:
            raise ValueError(f"heap_size is {heap_size}; it must be a positive number of bytes")
        # For the library, zero leaves a choice to the settings, and a negative time is for ever.
        seconds = 0 if timeout is None else timeout if 0 < timeout < 1e9 else -1
        device = _CURRENT_GPU if gpu is None else _NO_GPU if gpu == "none" else gpu
        kind = 0 if heap is None else choose(_HEAPS, heap, "heap")
        self._core.start(unique_id, operator.index(rank), operator.index(size), seconds, device, kind, heap_size or 0)

    def my_pe(self) -> int:
        return self._core.my_pe()

    def n_pes(self) -> int:
        return self._core.n_pes()

    def failure(self) -> str | None:
        """Why the job has failed, or None. That stands after the job's end; the default job's, until the next init."""
        return self._core.failure()

    def failed_pe(self) -> int | None:
        """The PE that was lost, if that is why the job has failed."""
        pe = self._core.failed_pe()
        return None if pe < 0 else pe


class Job(_AnyJob):
    """A job with its own members, heap, timeout and failure. It needs no `init`, and a process may be in several.

    Making one is collective over the `size` processes that have `unique_id`. An option that is None is left to the
    settings.

    timeout: the seconds that any wait may last, that for the other members here included. 0 is for ever.
    gpu: a HIP device, or "none" for a job of host calls alone.
    heap: "device" or "host", the memory that holds the job's arrays.
    heap_size: fixes that memory's size in bytes. Otherwise it grows as needed. The first allocation makes it.
    """

    def __init__(
        self,
        unique_id: bytes,
        rank: int,
        size: int,
        *,
        timeout: float | None = None,
        gpu: _Gpu = None,
        heap: _HeapKind = None,
        heap_size: int | None = None,
    ) -> None:
        super().__init__(_native.Job())
        self._start(unique_id, rank, size, timeout, gpu, heap, heap_size)

    @property
    def closed(self) -> bool:
        return not self._core.is_live()

    def abort(self, cause: str = "it has aborted the job") -> None:
        """Fails the job on every member. Any thread may call this at any time. The job must still be closed."""
        self._core.fail(cause)

    def close(self) -> None:
        """Collective, unless the job has failed. Waits for its stream calls, and ends it with its arrays and teams.

        Its calls that wait in other threads raise first. In a signal handler, it ends as the interrupted call raises.
        """
        self._core.leave()

    def __enter__(self) -> "Job":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # The other members may be waiting for what the block had yet to do, and closing would wait for them.
        if kind is not None:
            self.abort(f"it raised {kind.__name__}")
        self.close()


#: The package's functions are the methods of this.
default = _AnyJob(_native.DEFAULT_JOB)


def init(
    unique_id: bytes | None = None,
    rank: int | None = None,
    size: int | None = None,
    *,
    timeout: float | None = None,
    gpu: _Gpu = None,
    heap: _HeapKind = None,
    heap_size: int | None = None,
) -> None:
    """Starts the default job: that of whatever launched this process, or that of a unique id.

    Inits are counted, and the options, which are those of `Job`, are taken from the first.
    """
    if (unique_id is None) != (rank is None) or (rank is None) != (size is None):
        raise TypeError("unique_id, rank and size go together")
    default._start(unique_id, rank or 0, size or 0, timeout, gpu, heap, heap_size)
    for hook in after_init:
        hook()


def finalize() -> None:
    """Collective, unless the job has failed. The last one ends the default job, and its arrays and teams with it.

    Calls that wait in other threads raise first. In a signal handler, the job ends as the interrupted call raises.
    """
    default._core.leave()


def is_initialized() -> bool:
    return default._core.is_live()


def get_unique_id() -> bytes:
    """Makes the id of one job. This process must live until that job has ended on all of its ranks."""
    return _native.get_unique_id()


def fail(cause: str) -> None:
    """Fails the default job on every PE."""
    default._core.fail(cause)
