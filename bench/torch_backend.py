"""The backend beside gloo, and a small put from Python, for two ranks. The argument names a new file."""

import os
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
import torch.distributed as dist

import roc_shmem
import roc_shmem.torch

Group = dist.ProcessGroup | None


def report(name: str, size: int, library: str, action: Callable[[], object], calls: int) -> None:
    """The median of five rounds."""
    rounds = []
    for count in [1 + calls // 10] + [calls] * 5:
        dist.barrier()
        began = time.perf_counter_ns()
        for _ in range(count):
            action()
        rounds.append((time.perf_counter_ns() - began) / count)
    if dist.get_rank() == 0:
        print(f"{name},{size},{library},{np.median(rounds[1:]):.0f}", flush=True)


def round_trip(tensor: torch.Tensor, group: Group) -> None:
    for call in (dist.recv, dist.send) if dist.get_rank() else (dist.send, dist.recv):
        call(tensor, other, group)


def batch(calls: list[dist.P2POp]) -> None:
    for work in dist.batch_isend_irecv(calls):
        work.wait()


def time_calls(size: int, library: str, group: Group) -> None:
    """`size` is that of a call's largest tensor, which has at least an element for each rank where it is shared."""
    single, whole, swapped = torch.zeros(size // 4), torch.zeros(max(size // 4, 2)), torch.zeros(max(size // 4, 2))
    part = torch.zeros(len(whole) // 2)
    actions: dict[str, Callable[[], object]] = {
        "all_reduce": partial(dist.all_reduce, single, group=group),
        "all_gather": partial(dist.all_gather_single, whole, part, group),
        "reduce_scatter": partial(dist.reduce_scatter_single, part, whole, group=group),
        "all_to_all": partial(dist.all_to_all_single, swapped, whole, group=group),
        "round_trip": partial(round_trip, single, group),
    }
    for name, action in actions.items():
        report(f"torch_{name}", size, library, action, max(min(200, (32 << 20) // size), 2))
    dist.all_reduce(single.fill_(1), group=group)
    assert (single == 2).all()


torch.set_num_threads(1)
roc_shmem.init()
other = 1 - roc_shmem.my_pe()
dist.init_process_group("roc_shmem", f"file://{sys.argv[1]}", rank=roc_shmem.my_pe(), world_size=roc_shmem.n_pes())
groups = {"roc_shmem": None, "gloo": dist.new_group(backend="gloo")}
for size in 4, 1 << 10, 64 << 10, 1 << 20, 8 << 20, 64 << 20:
    for library, group in groups.items():
        time_calls(size, library, group)
for count in 500, 5000:
    messages = [dist.P2POp(call, torch.zeros(16), other) for call in (dist.isend, dist.irecv) for _ in range(count)]
    report("torch_batch", count, "roc_shmem", partial(batch, messages), 3)

# A core each, as in the C benchmark. Gloo's threads would have suffered from that.
cores = sorted(os.sched_getaffinity(0))
os.sched_setaffinity(0, {cores[roc_shmem.my_pe() % len(cores)]})
dest = roc_shmem.zeros(1, "int64")
report("python_put", 8, "roc_shmem", partial(roc_shmem.put, dest, np.array([7]), other), 20000)
roc_shmem.barrier_all()
assert dest.item() == 7
dist.destroy_process_group()
roc_shmem.finalize()
