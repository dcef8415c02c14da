"""Starting process groups, and their ties to the default job. The backend calls the last four functions."""

import os
import secrets
import sys
import time
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import numpy
import torch
import torch.distributed as dist
from torch._C._distributed_c10d import Store

import roc_shmem

from ._backend import Backend

# Whether the default group has joined a default job that was already live. Its store may then reach no other rank.
_has_joined_live_job = False


class GroupFailed(roc_shmem.JobFailed, dist.DistBackendError):
    """A rank was lost, a wait timed out, the ranks disagreed on a call, or the group has ended."""


def _ids_through_store(store: Store, rank: int, size: int, timeout: timedelta, count: int) -> bytes:
    """A store outlives groups and restarts. So each rank asks with a fresh token, and rank 0 answers whichever token it
    finds, until that rank confirms an answer of this attempt."""
    own = secrets.token_hex(8)
    if rank:
        store.set(f"roc_shmem/token/{rank}", own)
        store.wait([f"roc_shmem/answer/{own}"], timeout)
        answer = store.get(f"roc_shmem/answer/{own}")
        store.set(f"roc_shmem/confirmed/{answer[: len(own)].decode()}/{rank}", "")
        return answer[len(own) :]
    ids = b"".join(roc_shmem.get_unique_id() for _ in range(count))
    missing, answered, began = list(range(1, size)), set(), time.monotonic()
    while missing := [other for other in missing if not store.check([f"roc_shmem/confirmed/{own}/{other}"])]:
        for key in (f"roc_shmem/token/{other}" for other in missing):
            if store.check([key]) and (token := store.get(key).decode()) not in answered:
                store.set(f"roc_shmem/answer/{token}", own.encode() + ids)  # type: ignore[arg-type]
                answered.add(token)
        waited = time.monotonic() - began
        if waited > timeout.total_seconds():
            raise GroupFailed(f"the ranks {missing} did not join the process group within {timeout}")
        time.sleep(min(waited / 10, 0.1))
    return ids


def _id_through_default_job(ranks: Sequence[int]) -> bytes:
    team = roc_shmem.create_team(ranks)
    unique_id = numpy.zeros(roc_shmem._native.UNIQUE_ID_BYTES, "uint8")
    if roc_shmem.my_pe() == ranks[0]:
        unique_id[:] = list(roc_shmem.get_unique_id())
    roc_shmem.broadcast(unique_id, unique_id, 0, team=team)
    team.destroy()
    return unique_id.tobytes()


def own_timeout(timeout: timedelta) -> timedelta:
    """PyTorch passes a timeout even if the program chose none, and that must not hide a setting of the user's."""
    return timedelta(0) if "ROC_SHMEM_TIMEOUT" in os.environ or "ROCSHMEM_TIMEOUT" in os.environ else timeout


def _start_default_job(options: Any) -> bytes:
    """Returns the id for the default group."""
    global _has_joined_live_job
    rank, size = options.group_rank, options.group_size
    if roc_shmem.is_initialized():
        if (roc_shmem.my_pe(), roc_shmem.n_pes()) != (rank, size):
            raise ValueError(
                f"this is rank {rank} of {size}, but PE {roc_shmem.my_pe()} of {roc_shmem.n_pes()} in the live job"
            )
        unique_id = _id_through_default_job(range(size))
        roc_shmem.init()
        _has_joined_live_job = True
        return unique_id
    ids = _ids_through_store(options.store, rank, size, options.timeout, 2)
    roc_shmem.init(ids[len(ids) // 2 :], rank, size, timeout=own_timeout(options.timeout).total_seconds() or None)
    return ids[: len(ids) // 2]


def create_backend(options: Any, _: object) -> Backend:
    rank, size, members = options.group_rank, options.group_size, options.global_ranks_in_group
    # A framework may make a further group of all ranks, with a store of its own and other processes.
    is_default = not members and not dist.is_initialized()
    if is_default:
        unique_id = _start_default_job(options)
    elif members and _has_joined_live_job:
        unique_id = _id_through_default_job(members)
    else:
        unique_id = _ids_through_store(options.store, rank, size, options.timeout, 1)
    try:
        return Backend(unique_id, rank, size, own_timeout(options.timeout), is_default)
    except BaseException:
        if is_default:
            leave_default_job(True)
        raise


def leave_default_job(is_aborted: bool) -> None:
    global _has_joined_live_job
    if is_aborted and not _has_joined_live_job and roc_shmem.is_initialized():
        roc_shmem.fail("its process group was aborted")
    _has_joined_live_job = False
    roc_shmem.finalize()


def before_barrier() -> None:
    """A barrier also completes this rank's puts in the default job."""
    if torch.cuda.is_initialized():
        torch.cuda.current_stream().synchronize()
    if roc_shmem.is_initialized() and not roc_shmem.failure():
        roc_shmem.quiet()


def is_unwinding() -> bool:
    """Whether an exception is on its way up, or has ended the program."""
    return sys.exc_info()[0] is not None or hasattr(sys, "last_value")


def global_rank() -> int:
    return dist.get_rank()
