"""The backend's paths for GPU tensors, on the cpu platform's streams. Every PE of a job runs this file."""

import ctypes
import weakref
from contextlib import contextmanager
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from torch_calls import CALLS, compare_with_gloo, groups_of_both
from torch_device import DEVICE, captured, hip, native, new_stream, on
from torch_features import *  # noqa: F403 (the tests that hold for every device)


@pytest.fixture(scope="module", autouse=True)
def groups():
    with groups_of_both() as made:
        dist.all_reduce(filled(0))
        yield made


@pytest.fixture
def device():
    return DEVICE


def filled(value, count=4):
    return torch.full((count,), float(value)).to(DEVICE)


def value_of(tensor):
    (value,) = set(tensor.cpu().tolist())
    return value


@contextmanager
def while_rank_1_is_late():
    """Rank 1 starts the block only when the others have finished it, so no collective in there can end before that."""
    rank, word = dist.get_rank(), torch.zeros(1)
    for other in range(dist.get_world_size()):
        if rank == 1 and other != 1:
            dist.recv(word, other)
    yield rank != 1
    if rank != 1:
        dist.send(word, 1)


@pytest.mark.parametrize("name", CALLS)
def test_a_call_gives_gloos_result(name, groups):
    compare_with_gloo(name, groups, DEVICE, 8)


def test_a_call_follows_the_callers_stream_and_a_wait_holds_only_that_stream():
    size = dist.get_world_size()
    first, second, result, source = filled(1), filled(0), filled(0), filled(5)
    with while_rank_1_is_late():
        dist.all_reduce(first)
        second.copy_(first)
        work = dist.all_reduce(second, async_op=True)
        work.wait()
        result.copy_(second)
    assert (value_of(result), value_of(source)) == (size * size, 5) and work.is_completed()


def test_the_callers_stream_goes_on_beside_an_asynchronous_call():
    total, other = filled(1), filled(7)
    with while_rank_1_is_late() as is_early:
        work = dist.all_reduce(total, async_op=True)
        assert value_of(other) == 7
        if is_early:
            assert not work.is_completed()
            with pytest.raises(dist.DistBackendError, match="did not complete"), on(new_stream()):
                work.wait(timedelta(milliseconds=1))
    work.wait()
    assert value_of(total) == dist.get_world_size()


def test_a_future_orders_its_callback_and_its_waiter():
    total, copy = filled(1), filled(0)
    with while_rank_1_is_late():
        future = dist.all_reduce(total, async_op=True).get_future().then(lambda done: copy.copy_(done.value()[0]))
        future.wait()
    assert value_of(copy) == dist.get_world_size()


def test_a_source_outlives_its_last_reference():
    size = dist.get_world_size()
    got = filled(0, 4 * size)
    with while_rank_1_is_late():
        earlier = dist.all_reduce(filled(0), async_op=True)
        source = filled(3)
        dist.all_gather_single(got, source, async_op=True)
        memory = weakref.ref(source.untyped_storage())
        del source, earlier
        hip("StreamSynchronize", None)
    dist.barrier()
    assert value_of(got) == 3 and memory() is None


def test_a_factor_outlives_its_last_reference():
    total, factor = filled(2), filled(0.5, 1)
    memory = weakref.ref(factor.untyped_storage())
    work = dist.all_reduce(total, dist._make_nccl_premul_sum(factor), async_op=True)
    del factor
    assert memory() is not None
    work.wait()
    assert value_of(total) == dist.get_world_size()


def test_a_barrier_does_not_wait_for_a_pairs_message():
    rank, got = dist.get_rank(), filled(0)
    if rank < 2:
        dist.send(filled(1), 0) if rank else dist.recv(got, 1)
    work = dist.irecv(got, 1) if rank == 0 else None
    dist.barrier()
    if rank == 1:
        dist.send(filled(2), 0)
    assert not work or (work.wait() and value_of(got) == 2)


def test_a_wait_gives_the_memory_back_at_once():
    tensor = filled(1)
    memory = weakref.ref(tensor.untyped_storage())
    with while_rank_1_is_late():
        dist.all_reduce(tensor, async_op=True).wait()
        del tensor
        assert memory() is None


def test_a_synchronous_call_records_no_event():
    tensor, before = filled(1), native.count_events()
    dist.all_reduce(tensor)
    assert native.count_events() == before
    dist.all_reduce(tensor, async_op=True).wait()
    assert native.count_events() == before + 2


@pytest.mark.parametrize("is_async", [False, True])
def test_a_graph_replays_collectives_and_messages(is_async):
    rank, size = dist.get_rank(), dist.get_world_size()
    total, rows, shifted = filled(0, 1 + 2 + 3), filled(0, size * (rank + 1)), filled(0, 6)

    def step(origin):
        # On a stream that has forked from the capture's.
        side, event = new_stream(), ctypes.c_void_p()
        hip("EventCreate", ctypes.byref(event))
        hip("EventRecord", event, origin), hip("StreamWaitEvent", side, event, 0)
        with on(side):
            works = [dist.all_reduce(total, async_op=is_async)]
            works += [dist.all_to_all_single(rows, total, [rank + 1] * size, [1, 2, 3], async_op=is_async)]
            works += dist.batch_isend_irecv(
                [dist.P2POp(dist.isend, total, (rank + 1) % size), dist.P2POp(dist.irecv, shifted, (rank - 1) % size)]
            )
            for work in filter(None, works):
                work.wait()
        hip("EventRecord", event, side), hip("StreamWaitEvent", origin, event, 0)

    replay = captured(step)
    assert value_of(rows) == 0
    for value in 1, 2:
        total.copy_(torch.full((6,), value))
        replay()
        assert value_of(total) == value_of(rows) == value_of(shifted) == value * size
        dist.all_reduce(total, async_op=True).wait()
        assert value_of(total) == value * size * size


def test_a_group_with_a_device_id_is_connected_and_can_be_split():
    rank, size = dist.get_rank(), dist.get_world_size()
    group = dist.new_group(device_id=torch.device(DEVICE))
    # Unconnected, each rank would wait in its first call for a peer that is waiting for another.
    got = filled(-1)
    works = [dist.isend(filled(rank), (rank + 1) % size, group), dist.irecv(got, (rank - 1) % size, group)]
    for work in works:
        work.wait()
    assert value_of(got) == (rank - 1) % size
    part = group.split_group([0, 2], group_name="split")
    if rank != 1:
        part.allreduce([total := filled(rank)]).wait()
        assert value_of(total) == 2
        part.shutdown()
    dist.destroy_process_group(group)


def test_bad_input_raises_and_the_group_goes_on():
    tensor = filled(1)
    for error, action in [
        (ValueError, lambda: dist.all_gather_single(torch.ones(12), tensor)),
        (ValueError, lambda: dist.all_gather_single(tensor, tensor, async_op=True)),
        (TypeError, lambda: dist.all_reduce(tensor, dist.ReduceOp.BAND)),
        (ValueError, lambda: dist.recv(tensor)),
    ]:
        with pytest.raises(error):
            action()
    dist.all_reduce(tensor)
    assert value_of(tensor) == dist.get_world_size()
