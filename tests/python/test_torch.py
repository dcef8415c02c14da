"""The backend against gloo. Every PE of a job runs this file."""

import copy
import random
import tempfile
from datetime import timedelta

import numpy as np
import pytest
import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

import roc_shmem
import roc_shmem.torch
from roc_shmem.torch import _group

INTEGERS = [torch.int8, torch.uint8, torch.int32, torch.int64]
TYPES = [*INTEGERS, torch.float16, torch.bfloat16, torch.float32, torch.float64]
OP = dist.ReduceOp


@pytest.fixture(scope="module", autouse=True)
def groups():
    """Triples of members, our group and gloo's."""
    roc_shmem.init()
    with tempfile.TemporaryDirectory() as folder:
        path = np.frombuffer(folder.encode().ljust(200), "uint8").copy()
        roc_shmem.broadcast(path, path, 0)
        store = dist.FileStore(path.tobytes().decode().strip() + "/store")
        dist.init_process_group("roc_shmem", store=store, rank=roc_shmem.my_pe(), world_size=roc_shmem.n_pes())
        everyone = list(range(dist.get_world_size()))
        made = [(everyone, None, dist.new_group(backend="gloo"))]
        made += [
            (ranks, dist.new_group(ranks), dist.new_group(ranks, backend="gloo")) for ranks in ([0, 1], [0, 2], [1])
        ]
        yield made
        dist.destroy_process_group()
        roc_shmem.barrier_all()
    roc_shmem.finalize()
    assert not roc_shmem.is_initialized()


class Case:
    """The ranks draw the same shapes and choices, and each its own values. All results are exact in every type."""

    def __init__(self, seed, members, group):
        self.random, self.members, self.size = random.Random(seed), members, len(members)
        self.rank = members.index(dist.get_rank())
        self.generator = torch.Generator().manual_seed(100 * seed + self.rank)
        self.dtype = self.random.choice(TYPES)
        self.shape = [self.random.choice([1, 2, 3, 17, 40]) for _ in range(self.random.randint(1, 3))]
        self.root = self.random.choice(members)
        ops = [OP.SUM, OP.PRODUCT, OP.MIN, OP.MAX] + [OP.BAND, OP.BOR, OP.BXOR] * (self.dtype in INTEGERS)
        self.op = self.random.choice(ops)
        self.options = {"group": group, "async_op": self.random.random() < 0.5}

    def tensor(self, rows=None):
        shape = self.shape if rows is None else [rows, *self.shape[1:]]
        return torch.randint(4, shape, generator=self.generator).to(self.dtype)

    def tensors(self):
        return [self.tensor() for _ in self.members]

    def whole(self):
        return self.tensor(self.size * self.shape[0])

    def run(self, call, *arguments, **options):
        work = call(*arguments, **options, **self.options)
        if work is not None:
            work.wait()
        return arguments[0]


def uneven_all_to_all(case):
    rows = torch.tensor([[case.random.randrange(4) for _ in case.members] for _ in case.members])
    sent, received = rows[case.rank].tolist(), rows[:, case.rank].tolist()
    return case.run(dist.all_to_all_single, case.tensor(sum(received)), case.tensor(sum(sent)), received, sent)


def reduce(case):
    result = case.run(dist.reduce, case.tensor(), case.root, case.op)
    return result if dist.get_rank() == case.root else []


def gather(case):
    parts = case.tensors() if dist.get_rank() == case.root else None
    case.run(dist.gather, case.tensor(), parts, case.root)
    return parts or []


def shift(case):
    got, sent = case.tensors(), case.tensors()
    others = [(rank, pe) for rank, pe in enumerate(case.members) if rank != case.rank]
    works = [dist.isend(sent[rank], pe, case.options["group"]) for rank, pe in others]
    works += [dist.irecv(got[rank], pe, case.options["group"]) for rank, pe in others]
    for work in works:
        work.wait()
    return got


CALLS = {
    "all_reduce": lambda case: case.run(dist.all_reduce, case.tensor(), case.op),
    "broadcast": lambda case: case.run(dist.broadcast, case.tensor(), case.root),
    "all_gather": lambda case: case.run(dist.all_gather, case.tensors(), case.tensor()),
    "all_gather_single": lambda case: case.run(dist.all_gather_single, case.whole(), case.tensor()),
    "reduce_scatter": lambda case: case.run(dist.reduce_scatter, case.tensor(), case.tensors(), case.op),
    "reduce_scatter_single": lambda case: case.run(dist.reduce_scatter_single, case.tensor(), case.whole(), case.op),
    "all_to_all": lambda case: case.run(dist.all_to_all, case.tensors(), case.tensors()),
    "all_to_all_single": lambda case: case.run(dist.all_to_all_single, case.whole(), case.whole()),
    "uneven_all_to_all": uneven_all_to_all,
    "reduce": reduce,
    "gather": gather,
    "scatter": lambda case: case.run(
        dist.scatter, case.tensor(), case.tensors() if dist.get_rank() == case.root else None, case.root
    ),
    "send_and_recv": shift,
}


@pytest.mark.parametrize("name", CALLS)
def test_a_call_gives_gloos_result(name, groups):
    for seed in range(24):
        members, ours, gloo = groups[seed % len(groups)]
        if dist.get_rank() in members:
            results = [CALLS[name](Case(seed, members, group)) for group in (ours, gloo)]
            torch.testing.assert_close(*results, rtol=0, atol=0, msg=f"seed {seed}")


@pytest.mark.parametrize(
    "name", ["all_reduce", "broadcast", "all_gather", "reduce_scatter", "all_to_all", "uneven_all_to_all"]
)
def test_the_stream_calls_give_it_too(name, groups, monkeypatch):
    """The cpu platform's kernels reach CPU tensors. PyTorch does not know its stream, so each call is waited for."""
    import ctypes

    hip, streams = ctypes.CDLL(str(roc_shmem.PREFIX / "lib/libroc_shmem.so.1")), []
    enqueue = roc_shmem._native.Job.collective

    def run(*arguments):
        streams.append(arguments[6])
        enqueue(*arguments)
        assert hip.hipDeviceSynchronize() == 0

    monkeypatch.setattr(_group, "stream_of", lambda tensor: 0)
    monkeypatch.setattr(roc_shmem._native.Job, "collective", run)
    members, ours, gloo = groups[0]
    for seed in range(3):
        torch.testing.assert_close(*(CALLS[name](Case(seed, members, group)) for group in (ours, gloo)), rtol=0, atol=0)
    assert streams == [0] * 3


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
        with pytest.raises(ValueError, match="200000 bytes were sent"):
            dist.recv(got[:5], 1, tag=3)
    else:
        for work in [dist.isend(got + tag, 0, tag=tag) for tag in ([1, 2, 3] if dist.get_rank() == 1 else [7])]:
            work.wait()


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
        (TypeError, lambda: dist.all_reduce(tensor.int(), OP.AVG, async_op=True).wait()),
        (IndexError, lambda: dist.broadcast(tensor, 99)),
        (IndexError, lambda: dist.send(tensor, 99)),
    ]:
        with pytest.raises(error):
            action()
    dist.all_reduce(tensor)
    assert tensor.tolist() == [dist.get_world_size()] * 4
