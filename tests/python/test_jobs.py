"""Several jobs in one process. Each of three PEs runs this file, and the default job hands out the ids."""

import ctypes
import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

import roc_shmem as shmem

me = 0
# The cpu platform's HIP is in the library.
hip = ctypes.CDLL(str(shmem.PREFIX / "lib/libroc_shmem.so.1"))


@pytest.fixture(scope="module", autouse=True)
def default_job():
    global me
    shmem.init(gpu=0)
    me = shmem.my_pe()
    yield
    shmem.finalize()


def new_id(maker):
    made = bytearray(shmem.get_unique_id() if me == maker else 128)
    shmem.broadcast(made, made, maker)
    return bytes(made)


def join(members=(0, 1, 2)):
    """Every PE calls this, and those that are left out get None."""
    unique_id = new_id(members[0])
    return shmem.Job(unique_id, members.index(me), len(members), gpu=0) if me in members else None


def alone(gpu=0, **options):
    return shmem.Job(shmem.get_unique_id(), 0, 1, gpu=gpu, **options)


def new_stream():
    made = ctypes.c_void_p()
    assert hip.hipStreamCreateWithFlags(ctypes.byref(made), 1) == 0
    return made.value


def finish(stream):
    assert hip.hipStreamSynchronize(ctypes.c_void_p(stream)) == hip.hipStreamDestroy(ctypes.c_void_p(stream)) == 0


def check_works(job, members=(0, 1, 2)):
    rank, size = job.my_pe(), job.n_pes()
    assert (members[rank], size) == (me, len(members))
    inbox, everyone = job.zeros(1, "int64"), np.empty(size, "int64")
    job.put(inbox, me, (rank + 1) % size)
    job.barrier()
    job.fcollect(everyone, np.array([me]))
    assert inbox.item() == members[rank - 1] and everyone.tolist() == list(members)
    job.free(inbox)


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 2, 0)])
def test_jobs_overlap_and_end_in_any_order(order):
    groups = [(0, 1), (2, 1), (2, 0, 1)]
    jobs = {members: job for members in groups if (job := join(members))}
    for ending in order:
        for members, job in jobs.items():
            check_works(job, members)
        if job := jobs.pop(groups[ending], None):
            job.close()
            assert job.closed and job.failure() is None


def test_each_thread_makes_uses_and_closes_a_job():
    def work(members, unique_id):
        with shmem.Job(unique_id, members.index(me), 3, gpu=0) as job:
            for _ in range(5):
                check_works(job, members)

    with ThreadPoolExecutor(3) as pool:
        results = [pool.submit(work, members, new_id(members[0])) for members in [(0, 1, 2), (1, 2, 0), (2, 1, 0)]]
        for result in results:
            result.result()


def test_what_belongs_elsewhere_is_refused_as_that():
    def uses(job, array, team):
        own = np.zeros(1, "int64")
        return [
            lambda: job.put(array, own, 0),
            lambda: job.get(own, array, 0, stream=0),
            lambda: job.put_signal(job.zeros(1, "int64"), own, array, 1, 0),
            lambda: job.signal_fetch(array),
            lambda: job.wait_until(array, "==", 0),
            lambda: job.wait_until(array, "==", 0, stream=0),
            lambda: job.atomic_fetch(array, 0),
            lambda: job.lock(array).__enter__(),
            lambda: job.peer(array, 0),
            lambda: job.free(array),
            lambda: job.barrier(team),
            lambda: job.reduce(own, own, team=team),
        ]

    with join() as job, join() as other:
        theirs = other.zeros(1, "int64"), other.create_team([me])
        for use in [
            *uses(job, *theirs),
            *uses(shmem, *theirs),
            *uses(job, shmem.zeros(1, "int64"), shmem.TEAM_WORLD),
            lambda: job.put(np.asarray(theirs[0]), 1, 0),
        ]:
            with pytest.raises(ValueError, match="belongs to another job"):
                use()
        with pytest.raises(ValueError, match="not symmetric"):
            job.wait_until(np.zeros(1), "==", 0, stream=0)
        with pytest.raises(TypeError, match="team is a NoneType"):
            job.barrier(None)
        check_works(other)
        other.close()
        for use in *uses(job, *theirs), *uses(shmem, *theirs), theirs[0].numpy, lambda: np.asarray(theirs[0]):
            with pytest.raises(RuntimeError, match="belongs to a job that has ended"):
                use()
        for use in *uses(other, *theirs), other.my_pe, other.quiet, other.fence, theirs[1].n_pes, theirs[1].destroy:
            with pytest.raises(RuntimeError, match="job (that )?has ended"):
                use()
        other.abort()
        assert other.failure() is None
        check_works(job), check_works(shmem)


def test_another_jobs_array_may_be_a_local_side_and_outlive_that_job():
    with join() as job:
        inbox, total, gate, stream = *(job.zeros(1, "int64") for _ in range(3)), new_stream()
        job.wait_until(gate, "==", 1, stream=stream)
        with alone() as other:
            source = other.empty(1, "int64")
            source[0] = me + 1
            job.reduce(total, source)
            job.put(inbox, source, job.my_pe(), stream=stream)
        gate[0] = 1
        finish(stream)
        assert (total.item(), inbox.item()) == (6, me + 1)


def test_each_job_keeps_its_own_calls_buffers():
    with alone() as job, alone() as other:
        inbox, gate, stream = job.zeros(1, "int64"), job.zeros(1, "int64"), new_stream()
        sources = [np.asarray(job.zeros(1, "int64")) for _ in range(2)]
        references = [weakref.ref(each) for each in sources]
        job.wait_until(gate, "==", 1, stream=stream)
        job.put(inbox, sources.pop(), 0, stream=stream)
        job.put(inbox, sources.pop(), 0, blocking=False)
        shmem.quiet(), other.quiet(), other.close()
        assert all(each() is not None for each in references)
        job.signal_set(gate, 1, 0)
    assert all(each() is None for each in references)
    finish(stream)


def test_the_collector_closes_no_job():
    job = alone()
    view, handle = np.asarray(job.zeros(2)), ctypes.c_void_p(job.team._handle)
    del job
    gc.collect()
    assert not hip.roc_shmem_host_failure(handle)
    with pytest.raises(ValueError, match="belongs to another job"):
        shmem.put(view, 1, 0)


def test_a_timeout_or_an_abort_fails_one_job():
    with join() as healthy, join() as aborted, alone(timeout=1) as hasty:
        flag = aborted.zeros(1, "int64")
        with pytest.raises(shmem.JobFailed, match="1 s"):
            hasty.wait_until(hasty.zeros(1, "int64"), "==", 1)
        healthy.barrier()
        if me == 1:
            aborted.abort("no more work")
        for use in lambda: aborted.wait_until(flag, "==", 1), aborted.barrier, aborted.quiet, lambda: aborted.zeros(1):
            with pytest.raises(shmem.JobFailed, match="PE 1 gave up: no more work"):
                use()
        check_works(healthy), check_works(shmem)
    assert "no more work" in aborted.failure() and aborted.failed_pe() is None and healthy.failure() is None


def test_an_exception_that_leaves_the_block_frees_the_other_members():
    with suppress(KeyError), join() as job:
        flag = job.zeros(1, "int64")
        shmem.barrier()
        if me == 2:
            raise KeyError
        with pytest.raises(shmem.JobFailed, match="PE 2 gave up: it raised KeyError"):
            job.wait_until(flag, "==", 1)
    assert job.closed


def test_an_attachment_is_detached_only_by_its_job():
    with alone() as first, alone() as second:
        handles = [job.attach(np.zeros(4)) for job in (first, second)]
        with pytest.raises(ValueError, match="not attached to this job"):
            first.detach(handles[1])
        first.detach(handles[0]), second.detach(handles[1])


def test_a_stream_waits_in_the_job_that_is_named():
    memory = ctypes.c_void_p()
    assert hip.hipExtMallocWithFlags(ctypes.byref(memory), ctypes.c_size_t(8), 1) == 0
    signal = np.frombuffer((ctypes.c_char * 8).from_address(memory.value), "uint64")
    with alone() as first, alone() as second:
        first.register(signal), second.register(signal)
        for job in second, first:
            # Only the failure of its own job ends this wait.
            job.signal_consume(signal, 1 << 60, stream=(stream := new_stream()))
            job.abort()
            finish(stream)
    assert hip.hipFree(memory) == 0


def test_options():
    def device_of(job):
        return hip.roc_shmem_host_heap_device(b"test", ctypes.c_void_p(job.team._handle))

    with alone(gpu=1, heap_size=1 << 20) as small, alone(heap="host") as on_host, alone(gpu="none") as without:
        assert [device_of(job) for job in (small, on_host, without)] == [1, -1, -1]
        small.empty(1 << 19, "uint8")
        with pytest.raises(MemoryError, match="heap_size"):
            small.empty(1 << 20, "uint8")
        with pytest.raises(ValueError, match="uses GPU 1"):
            small.barrier(stream=0)
        with pytest.raises(RuntimeError, match="GPU"):
            without.barrier(stream=0)
        check_works(without, [me])


def test_a_job_that_cannot_start():
    unique_id = shmem.get_unique_id()
    for error, cause, change in [
        (TypeError, "unique_id is a str", {"unique_id": "text"}),
        (ValueError, "is null", {"unique_id": None}),
        (ValueError, "has 3 bytes", {"unique_id": b"abc"}),
        (ValueError, "not made by", {"unique_id": bytes(128)}),
        (ValueError, "rank 1 is out of range", {"rank": 1}),
        (ValueError, "timeout is -1", {"timeout": -1}),
        (ValueError, "timeout is nan", {"timeout": float("nan")}),
        (ValueError, "gpu is -1", {"gpu": -1}),
        (ValueError, "gpu is 'cuda'", {"gpu": "cuda"}),
        (ValueError, "GPU 7, but HIP finds 2", {"gpu": 7}),
        (ValueError, "one of device, host", {"heap": "disk"}),
        (ValueError, "heap_size is 0", {"heap_size": 0}),
        (shmem.JobFailed, "0.2 s|is stopped or slower", {"size": 2, "timeout": 0.2}),
    ]:
        with pytest.raises(error, match=cause):
            shmem.Job(**{"unique_id": unique_id, "rank": 0, "size": 1} | change)
    assert shmem.failure() is None


def test_a_job_outlasts_the_default_jobs_failure():
    with join() as job:
        array = job.zeros((2, 2), "int64")
        job.barrier()
        shmem.fail("it is over")
        job.put(array[:, 0], np.array([me, me]), (me + 1) % 3)
        job.quiet(stream=0), job.quiet(), job.barrier()
        assert array[:, 0].tolist() == [(me - 1) % 3] * 2
        shmem.finalize()
        check_works(job)
        unique_id = bytearray(shmem.get_unique_id() if me == 0 else 128)
        job.broadcast(unique_id, unique_id, 0)
    shmem.init(bytes(unique_id), me, 3, gpu=0)
    check_works(shmem)
