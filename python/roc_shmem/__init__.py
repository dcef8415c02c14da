"""OpenSHMEM for AMD GPUs. `roc_shmem.torch` and `roc_shmem.triton` are imported on their own."""

from pathlib import Path

from . import _runtime  # noqa: F401 (it must come before the extension module)
from ._array import Array
from ._buffers import Attachment
from ._job import Job, fail, finalize, get_unique_id, init, is_initialized
from ._job import default as _default
from ._native import PLATFORM, JobFailed
from ._native import TEAM_SHARED as _SHARED
from ._native import VERSION as _VERSION
from ._teams import Team

__version__ = _VERSION
#: The installation in this package: bin, include, lib and lib/cmake, for extensions to build against.
PREFIX = Path(__file__).parent

TEAM_WORLD = _default.team
#: The default job's PEs on this node.
TEAM_SHARED = Team(_default._core, _SHARED)

my_pe = _default.my_pe
n_pes = _default.n_pes
failure = _default.failure
failed_pe = _default.failed_pe
zeros = _default.zeros
empty = _default.empty
free = _default.free
peer = _default.peer
register = _default.register
unregister = _default.unregister
attach = _default.attach
attach_all = _default.attach_all
detach = _default.detach
put = _default.put
get = _default.get
put_signal = _default.put_signal
put_blocks = _default.put_blocks
put_blocks_signal = _default.put_blocks_signal
get_blocks = _default.get_blocks
fence = _default.fence
quiet = _default.quiet
signal_set = _default.signal_set
signal_add = _default.signal_add
signal_fetch = _default.signal_fetch
signal_consume = _default.signal_consume
wait_until = _default.wait_until
wait_until_any = _default.wait_until_any
wait_until_some = _default.wait_until_some
test = _default.test
atomic_fetch = _default.atomic_fetch
atomic_set = _default.atomic_set
atomic_swap = _default.atomic_swap
atomic_compare_swap = _default.atomic_compare_swap
atomic_add = _default.atomic_add
atomic_fetch_add = _default.atomic_fetch_add
atomic_op = _default.atomic_op
atomic_fetch_op = _default.atomic_fetch_op
lock = _default.lock
create_team = _default.create_team
barrier = _default.barrier
barrier_all = _default.barrier_all
sync = _default.sync
sync_all = _default.sync_all
broadcast = _default.broadcast
collect = _default.collect
fcollect = _default.fcollect
alltoall = _default.alltoall
alltoallv = _default.alltoallv
reduce = _default.reduce
reduce_rmsnorm = _default.reduce_rmsnorm
reduce_scatter = _default.reduce_scatter
inscan = _default.inscan
exscan = _default.exscan

__all__ = [
    "Array",
    "Attachment",
    "Job",
    "JobFailed",
    "PLATFORM",
    "PREFIX",
    "TEAM_SHARED",
    "TEAM_WORLD",
    "Team",
    "alltoall",
    "alltoallv",
    "atomic_add",
    "atomic_compare_swap",
    "atomic_fetch",
    "atomic_fetch_add",
    "atomic_fetch_op",
    "atomic_op",
    "atomic_set",
    "atomic_swap",
    "attach",
    "attach_all",
    "barrier",
    "barrier_all",
    "broadcast",
    "collect",
    "create_team",
    "detach",
    "empty",
    "exscan",
    "fail",
    "failed_pe",
    "failure",
    "fcollect",
    "fence",
    "finalize",
    "free",
    "get",
    "get_blocks",
    "get_unique_id",
    "init",
    "inscan",
    "is_initialized",
    "lock",
    "my_pe",
    "n_pes",
    "peer",
    "put",
    "put_blocks",
    "put_blocks_signal",
    "put_signal",
    "quiet",
    "reduce",
    "reduce_rmsnorm",
    "reduce_scatter",
    "register",
    "signal_add",
    "signal_consume",
    "signal_fetch",
    "signal_set",
    "sync",
    "sync_all",
    "test",
    "unregister",
    "wait_until",
    "wait_until_any",
    "wait_until_some",
    "zeros",
]
