"""The backend against gloo. Every PE of a job runs this file."""

import copy
import os
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
import torch.distributed._symmetric_memory as symmetric_memory
from torch.nn.parallel import DistributedDataParallel
from torch_calls import CALLS, OP, compare_with_gloo, groups_of_both
from torch_features import *  # noqa: F403 (the tests that hold for every device)

import roc_shmem
import roc_shmem.torch


@pytest.fixture(scope="module", autouse=True)
def groups():
    with groups_of_both() as made:
        yield made


@pytest.fixture
def device():
    return "cpu"


@pytest.mark.parametrize("name", CALLS)
def test_a_call_gives_gloos_result(name, groups):
    compare_with_gloo(name, groups, "cpu", 24)


def test_training_reaches_gloos_weights(groups):
    torch.manual_seed(dist.get_rank())
    model = torch.nn.Sequential(
        torch.nn.Linear(6, 300), torch.nn.BatchNorm1d(300), torch.nn.Tanh(), torch.nn.Linear(300, 1)
    )
    batches, trained = torch.randn(8, 16, 6, dtype=torch.float64), []
    for group in groups[0][1:]:
        parallel = DistributedDataParallel(
            copy.deepcopy(model).double(), process_group=group, bucket_cap_mb=0.001, find_unused_parameters=True
        )
        optimizer = torch.optim.SGD(parallel.parameters(), lr=0.01)
        for batch in batches:
            optimizer.zero_grad()
            (parallel(batch) - batch.sum(1, keepdim=True)).square().mean().backward()
            optimizer.step()
        trained.append(parallel.module.state_dict())
    torch.testing.assert_close(*trained, rtol=0, atol=1e-12)
    assert not torch.allclose(trained[0]["0.weight"].float(), model[0].weight)


def test_odd_tensors():
    rank, size = dist.get_rank(), dist.get_world_size()
    whole = torch.ones(4, 6, requires_grad=True)
    flags, mean, waves = torch.tensor([rank == 1, False, True]), torch.tensor(float(rank)), torch.tensor([1j])
    for tensor, op in (
        (whole.detach()[:, ::2].T, OP.SUM),
        (whole, OP.SUM),
        (flags, OP.SUM),
        (mean, OP.AVG),
        (waves, OP.SUM),
        (torch.empty(0), OP.SUM),
    ):
        dist.all_reduce(tensor, op)
    assert whole[0, :2].tolist() == [size * size, size] and flags.tolist() == [True, False, True]
    assert (mean.item(), waves.item()) == ((size - 1) / 2, size * 1j)
    objects = [None] * size
    dist.all_gather_object(objects, "x" * rank)
    assert objects == ["x" * each for each in range(size)]


def test_an_async_call_does_not_wait():
    total, word = torch.ones(3), torch.zeros(1)
    if dist.get_rank() == 1:
        dist.recv(word, 0)
    work = dist.all_reduce(total, async_op=True)
    if dist.get_rank() == 0:
        assert not work.is_completed()
        with pytest.raises(RuntimeError, match="did not complete"):
            work.wait(timedelta(milliseconds=1))
        dist.send(word, 1)
    assert work.get_future().wait()[0].tolist() == [dist.get_world_size()] * 3
    dist.barrier(async_op=True).wait()


def test_messages_match_by_tag_and_source():
    got = torch.zeros(50000)
    if dist.get_rank() == 0:
        assert dist.recv(got, 1, tag=2) == 1 and got[-1] == 2
        assert dist.recv(got, tag=7) == 2 and got[-1] == 7
        assert dist.recv(got, 1, tag=1) == 1 and got[-1] == 1
    else:
        for work in [dist.isend(got + tag, 0, tag=tag) for tag in ([1, 2] if dist.get_rank() == 1 else [7])]:
            work.wait()


def test_a_large_send_goes_on_while_its_rank_is_in_a_collective():
    tensor = torch.full((3 << 20,), dist.get_rank(), dtype=torch.uint8)
    work = dist.isend(tensor, 1) if dist.get_rank() == 0 else None
    if dist.get_rank() == 1:
        dist.irecv(tensor, 0).get_future().wait()
    dist.barrier()
    assert (tensor == (2 if dist.get_rank() == 2 else 0)).all() and (work is None or work.wait())


def test_a_callback_may_wait_for_a_call_of_its_own():
    def again(future):
        return dist.all_reduce(future.value()[0], async_op=True).get_future().wait()[0]

    for _ in range(20):
        total = dist.all_reduce(torch.ones(2), async_op=True).get_future().then(again).wait()
        assert total.tolist() == [dist.get_world_size() ** 2] * 2


def test_calls_leave_autograd_and_inference_mode_alone():
    size = dist.get_world_size()
    with torch.inference_mode(), torch.autocast("cpu"):
        made_inside, parts = torch.ones(2, 2).T, [torch.zeros(4) for _ in range(size)]
        dist.all_reduce(made_inside, async_op=True).wait()
        dist.all_gather(parts, torch.ones(4), async_op=True).wait()
    dist.all_reduce(made_inside)
    leaves = [torch.zeros(4, requires_grad=True) for _ in range(size)]
    dist.all_gather(leaves, parts[-1])
    assert (made_inside == size * size).all() and all(leaf.is_leaf and leaf.sum() == 4 for leaf in leaves)


def test_the_profiler_records_each_call():
    with torch.profiler.profile(record_shapes=True) as profile:
        dist.all_reduce(torch.ones(3))
        dist.broadcast(torch.ones(5), 0, async_op=True).wait()
    records = [(event.name, event.input_shapes) for event in profile.events() if event.name.startswith("roc_shmem:")]
    assert records == [("roc_shmem:all_reduce", [[3]]), ("roc_shmem:broadcast", [[5]])]


def test_a_split_has_the_ranks_in_their_order():
    part = dist.group.WORLD.split_group([0, 2], group_name="split")
    if dist.get_rank() == 1:
        assert part is None
        return
    ranks = torch.zeros(2)
    part.all_gather_single(ranks, torch.tensor([float(dist.get_rank())])).wait()
    assert ranks.tolist() == [0, 2]
    part.shutdown()


def test_symmetric_memory_that_all_have_freed_is_released():
    counts = []
    for _ in range(4):
        symmetric_memory.rendezvous(symmetric_memory.empty(1000), dist.group.WORLD)
        counts.append(sum("roc_shmem-tensor" in os.path.realpath(each) for each in os.scandir("/proc/self/fd")))
    assert counts == [1] * 4


def test_heap_tensors():
    rank, size = dist.get_rank(), dist.get_world_size()
    array = roc_shmem.zeros((2, 3), torch.bfloat16)
    assert torch.from_dlpack(array).data_ptr() == array.data_ptr()
    tensor = roc_shmem.torch.zeros(2, 3, dtype=torch.bfloat16)
    roc_shmem.put(tensor[:, 1], torch.full((2, 2), rank + 1.0, dtype=torch.bfloat16)[:, 0], (rank + 1) % size)
    dist.barrier()
    dist.all_reduce(tensor)
    assert tensor.tolist() == [[0, size * (size + 1) / 2, 0]] * 2
    roc_shmem.torch.free(tensor)
    assert roc_shmem.torch.empty(2, 3, dtype=torch.bfloat16).data_ptr() != tensor.data_ptr()


@pytest.mark.parametrize("name", ["e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu"])
def test_heap_tensors_of_8_bit_floats(name):
    dtype, rank, size = getattr(torch, f"float8_{name}"), dist.get_rank(), dist.get_world_size()
    array = roc_shmem.zeros(3, dtype)
    roc_shmem.put(array, torch.full((3,), 2.0**rank).to(dtype), (rank + 1) % size)
    roc_shmem.barrier_all()
    tensor = torch.from_dlpack(array)
    assert (array.dtype, tensor.dtype) == (f"float8_{name}", dtype)
    assert tensor.float().tolist() == [2.0 ** ((rank - 1) % size)] * 3


def test_bad_input_raises_and_the_job_goes_on():
    tensor = torch.ones(4)
    for error, action in [
        (ValueError, lambda: dist.all_gather([tensor], tensor)),
        (ValueError, lambda: dist.all_gather_single(tensor, tensor)),
        (ValueError, lambda: dist.all_to_all_single(tensor, tensor)),
        (TypeError, lambda: dist.all_reduce(tensor, OP.BAND)),
        (TypeError, lambda: dist.all_reduce(tensor.to_sparse())),
        (TypeError, lambda: dist.all_reduce(tensor.bool(), OP.AVG, async_op=True).wait()),
        (TypeError, lambda: dist.all_reduce(torch.empty(2, dtype=torch.float4_e2m1fn_x2))),
        (ValueError, lambda: torch.ops.roc_shmem.all_reduce(tensor, "median", dist.group.WORLD.group_name)),
        (ValueError, lambda: roc_shmem.put(roc_shmem.zeros(1, "float32"), torch.tensor([1j]).conj().imag, 0)),
        (IndexError, lambda: dist.broadcast(tensor, 99)),
        (IndexError, lambda: dist.send(tensor, 99)),
    ]:
        with pytest.raises(error):
            action()
    dist.all_reduce(tensor)
    assert tensor.tolist() == [dist.get_world_size()] * 4
