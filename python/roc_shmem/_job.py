"""Starting and ending a job."""

import atexit
import os
from collections.abc import Callable

from . import _native

#: Called after each init.
after_init: list[Callable[[], None]] = []
# The settings that the live job began with. A nested init that saw others would warn.
_defaults: dict[str, str] = {}

atexit.register(_native.prepare_exit)


def init(
    unique_id: bytes | None = None, rank: int | None = None, size: int | None = None, *, timeout: float | None = None
) -> None:
    """Joins the job of whatever launched this process, or the job of a unique id. Inits are counted.

    A wait of `timeout` seconds fails the job, unless ROC_SHMEM_TIMEOUT says otherwise.
    """
    if (unique_id is None) != (rank is None) or (rank is None) != (size is None):
        raise TypeError("unique_id, rank and size go together")
    if not _native.is_initialized():
        _defaults.update(ON_FAILURE="return", TIMEOUT=f"{timeout or 0:f}")
    added = {
        f"ROC_SHMEM_{name}": value
        for name, value in _defaults.items()
        if f"ROC_SHMEM_{name}" not in os.environ and f"ROCSHMEM_{name}" not in os.environ
    }
    os.environ.update(added)
    try:
        _native.init(unique_id, rank or 0, size or 0)
    finally:
        for name in added:
            del os.environ[name]
    for hook in after_init:
        hook()


def finalize() -> None:
    """Collective, unless the job has failed. The last one ends the job, and every array and team with it.

    Calls that wait in other threads raise first. In a signal handler, the job ends as the interrupted call raises.
    """
    _native.finalize()
    if not _native.is_initialized():
        _defaults.clear()


def is_initialized() -> bool:
    return _native.is_initialized()


def get_unique_id() -> bytes:
    """Makes the id of one job. This process must live until all of its ranks have finalized."""
    return _native.get_unique_id()


def my_pe() -> int:
    return _native.my_pe()


def n_pes() -> int:
    return _native.n_pes()


def failure() -> str | None:
    """Why the job has failed, or None. It stands until the next init."""
    return _native.failure()


def failed_pe() -> int | None:
    """The PE that was lost, if that is why the job has failed."""
    pe = _native.failed_pe()
    return None if pe < 0 else pe


def fail(cause: str) -> None:
    """Fails the job on every PE."""
    _native.fail(cause)
