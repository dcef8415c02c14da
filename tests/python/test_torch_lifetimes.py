"""How the backend's groups start, fail and end."""

import gc
import os
import signal
import subprocess
import sys
import threading
import time
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from torch.distributed import distributed_c10d as c10d
from torch_device import DEVICE
from torch_ranks import start

import roc_shmem.torch
from roc_shmem.torch import GroupFailed


def check_sum(group=None, device="cpu"):
    total = torch.ones(5).to(device)
    dist.all_reduce(total, group=group)
    assert total.cpu().tolist() == [dist.get_world_size(group)] * 5


def test_a_group_beside_gloos(fork_ranks):
    def body(rank):
        start(rank, 3, "gloo")
        group = dist.new_group([0, 2], backend="roc_shmem")
        if rank != 1:
            check_sum(group)
        assert not roc_shmem.is_initialized()
        dist.destroy_process_group()
        start(rank, 3, "cpu:gloo,privateuseone:roc_shmem", "second")
        dist.all_reduce(torch.eye(2).to_sparse())
        check_sum(device=DEVICE)
        dist.destroy_process_group()

    fork_ranks(body, 3)


def test_a_group_joins_two_worlds(fork_ranks):
    def body(rank):
        start(max(rank - 1, 0), 2 if rank else 1, store=f"world{rank > 0}")
        store, weights = dist.FileStore("both"), torch.full((4,), float(rank == 0))
        both, _ = c10d._new_process_group_helper(3, rank, [], "roc_shmem", store, "both", timeout=timedelta(0, 60))
        both.broadcast(weights, 0).wait()
        assert weights.tolist() == [1] * 4
        check_sum()
        dist.destroy_process_group()

    fork_ranks(body, 3)


def test_a_store_serves_one_group_after_another(fork_ranks):
    def body(rank):
        for attempt in range(6):
            time.sleep(0.05 * (attempt % 2 == rank))
            start(rank)
            for work in dist.batch_isend_irecv(
                [dist.P2POp(call, torch.ones(4), 1 - rank) for call in (dist.isend, dist.irecv)]
            ):
                work.wait()
            dist.destroy_process_group()
            assert not roc_shmem.is_initialized()

    fork_ranks(body)


@pytest.mark.parametrize(
    "wait",
    [
        lambda group: dist.recv(torch.ones(1), 1, group),
        lambda group: dist.irecv(torch.ones(1), 1, group).get_future().wait(),
        lambda group: dist.send(torch.ones(1 << 20), 1, group),
        lambda group: dist.all_reduce(torch.ones(1), group=group, async_op=True).get_future().wait(),
    ],
)
def test_a_timeout_fails_only_its_group(fork_ranks, wait):
    def body(rank):
        start(rank)
        group = dist.new_group()
        group._get_backend(torch.device("cpu"))._set_default_timeout(timedelta(seconds=0.2))
        if rank == 0:
            with pytest.raises(RuntimeError, match="timed out|outlasted"):
                wait(group)
        check_sum()
        dist.destroy_process_group()

    fork_ranks(body)


def test_a_calls_own_timeout_spares_an_older_receive(fork_ranks):
    def body(rank):
        start(rank)
        hasty, got = dist.AllreduceOptions(), torch.zeros(1)
        hasty.timeout = timedelta(seconds=3)
        future = None if rank else dist.irecv(got, 1).get_future()
        time.sleep(3.1)
        dist.barrier()
        time.sleep(0.1 * rank)
        dist.group.WORLD.allreduce([torch.ones(1)], hasty).wait()
        dist.send(torch.ones(1), 0) if rank else future.wait()
        assert rank or got == 1
        if rank == 0:
            hasty.timeout = timedelta(seconds=0.25)
            with pytest.raises(GroupFailed, match="timeout of 0.25 s"):
                dist.group.WORLD.allreduce([torch.ones(1)], hasty).wait()
        else:
            with pytest.raises(GroupFailed):
                dist.recv(got, 0)
        dist.destroy_process_group()

    fork_ranks(body)


@pytest.mark.parametrize(
    "disagree",
    [
        lambda rank: dist.all_reduce(torch.ones(4 + rank)),
        lambda rank: dist.all_reduce(torch.ones(4), dist.ReduceOp.BAND if rank else dist.ReduceOp.SUM),
        lambda rank: dist.all_to_all_single(torch.ones(4), torch.ones(4 - rank), [2, 2], [2 - rank, 2]),
        lambda rank: dist.recv(torch.ones(5), 0) if rank else dist.send(torch.ones(4), 1),
    ],
)
def test_ranks_that_disagree_all_raise(fork_ranks, disagree):
    def body(rank):
        start(rank)
        with pytest.raises((GroupFailed, TypeError, ValueError)):
            disagree(rank)
            dist.recv(torch.ones(1), 1 - rank)
        with pytest.raises(GroupFailed):
            dist.recv(torch.ones(1), 1 - rank)
        dist.destroy_process_group()

    fork_ranks(body)


def test_aborting_a_group_frees_its_callers_and_spares_the_others(fork_ranks):
    def body(rank):
        start(rank)
        for _ in range(5):
            c10d._abort_process_group(dist.new_group())
        group = dist.new_group()
        if rank == 0:
            message = dist.irecv(torch.ones(1), 1, group)
            threading.Timer(0.1, c10d._abort_process_group, [group]).start()
            for call in lambda: group.allreduce(torch.ones(100000)).wait(), message.wait:
                with pytest.raises(GroupFailed, match="aborted"):
                    call()
        check_sum()
        dist.destroy_process_group()

    fork_ranks(body)


@pytest.mark.parametrize("by", ["thread", "handler", "interrupt"])
def test_a_group_may_end_while_a_call_waits(fork_ranks, by):
    def body(rank):
        start(rank)
        group = dist.new_group()
        if rank == 0:
            synchronous = dist.AllreduceOptions()
            synchronous.asyncOp = False
            end = signal.default_int_handler if by == "interrupt" else lambda *_: dist.destroy_process_group(group)
            signal.signal(signal.SIGUSR1, end)
            threading.Timer(0.2, end if by == "thread" else lambda: os.kill(os.getpid(), signal.SIGUSR1)).start()
            with pytest.raises(KeyboardInterrupt if by == "interrupt" else GroupFailed):
                group.allreduce([torch.ones(1)], synchronous)
            while threading.active_count() > 1:
                time.sleep(0.01)
        check_sum()
        dist.destroy_process_group()

    fork_ranks(body)


def test_a_rank_that_fails_frees_its_peer_and_keeps_its_status(fork_ranks):
    def body(rank):
        start(rank)
        if rank == 0:
            with pytest.raises(GroupFailed):
                dist.recv(torch.ones(1), 1)
            return dist.destroy_process_group()
        try:
            dist.all_reduce(torch.ones(1), async_op=True)
            raise SystemExit(7)
        finally:
            dist.destroy_process_group()

    fork_ranks(body, statuses=[0, 7])


def test_a_message_outlasts_its_senders_group(fork_ranks):
    def body(rank):
        start(rank)
        group, tensor = dist.new_group(), torch.full((3,), rank)
        if rank:
            dist.send(tensor, 0, group)
            dist.destroy_process_group(group)
        dist.barrier()
        if not rank:
            dist.recv(tensor, 1, group)
        assert tensor.tolist() == [1] * 3
        dist.destroy_process_group()

    fork_ranks(body)


def test_groups_leave_no_threads_or_descriptors(fork_ranks):
    def count():
        return [len(os.listdir(f"/proc/self/{part}")) for part in ("task", "fd")]

    def body(rank):
        start(rank)
        first = None
        for _ in range(4):
            group = dist.new_group()
            dist.all_reduce(torch.ones(1), group=group, async_op=True).wait()
            message = dist.irecv(torch.ones(1), 1 - rank, group)
            dist.destroy_process_group(group)
            with pytest.raises(GroupFailed, match="destroyed"):
                message.wait()
            del group, message
            gc.collect(0)
            first = first or time.sleep(0.2) or count()
        # Detached threads end a little after their group.
        deadline = time.monotonic() + 30
        while any(now > then for now, then in zip(count(), first, strict=True)):
            assert time.monotonic() < deadline, (first, count())
            time.sleep(0.01)
        dist.destroy_process_group()

    fork_ranks(body)


@pytest.mark.parametrize("blocks", [False, True])
def test_a_lost_peer_gives_no_gpu_tensor_that_looks_right(fork_ranks, monkeypatch, capfd, blocks):
    def body(rank):
        start(rank)
        check_sum(device=DEVICE)
        dist.barrier()
        if rank:
            signal.alarm(2), signal.pause()
        with pytest.raises(GroupFailed, match="PE 1 died"):
            check_sum(device=DEVICE)
        dist.destroy_process_group()

    monkeypatch.setenv("TORCH_NCCL_BLOCKING_WAIT", str(int(blocks)))
    fork_ranks(body, statuses=[0 if blocks else 1, -signal.SIGALRM])
    assert blocks or "ending the process, since stream calls are under way" in capfd.readouterr().err


def python(program, **settings):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "env": os.environ | settings}
    return subprocess.Popen([sys.executable, "-c", program], **options)


def test_a_program_may_exit_with_calls_under_way(tmp_path):
    program = f"""if True:
        import os, threading, time, torch, torch.distributed as dist, roc_shmem.torch
        rank = int(os.environ["RANK"])
        dist.init_process_group("gloo", "file://{tmp_path}/store", rank=rank, world_size=2)
        group = dist.new_group(backend="roc_shmem")
        def wait():
            try:
                dist.recv(torch.ones(1), 1 - rank, group)
            except roc_shmem.JobFailed:
                pass
        threading.Thread(target=wait, daemon=True).start()
        dist.irecv(torch.ones(1), 1 - rank, group).get_future().then(lambda _: None)
        dist.all_reduce(torch.ones(1 << 20), group=group, async_op=True).get_future().then(lambda _: print("summed"))
    """
    for rank in [python(program, RANK=str(rank)) for rank in range(2)]:
        assert (rank.communicate(timeout=60)[0], rank.returncode) == ("summed\n", 0)


def test_the_first_import_compiles_once_for_all_ranks(tmp_path):
    compiler = tmp_path / "compiler"
    built = sys.modules["roc_shmem.torch._backend"].__file__
    compiler.write_text(f'#!/bin/sh\nuntil [ "$1" = -o ]; do shift; done\nsleep 1 && cp "{built}" "$2"\n')
    compiler.chmod(0o755)
    broken = python("import roc_shmem.torch", TORCH_EXTENSIONS_DIR=str(tmp_path), CXX="no-compiler")
    assert "ImportError: could not compile" in broken.communicate()[0]
    ranks = [python("import roc_shmem.torch", TORCH_EXTENSIONS_DIR=str(tmp_path), CXX=str(compiler)) for _ in range(3)]
    assert "".join(rank.communicate()[0] for rank in ranks).count("compiling the backend") == 1
    assert [rank.returncode for rank in ranks] == [0] * 3
