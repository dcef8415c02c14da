"""Random calls of torch.distributed, to be made on a group of ours and on one of gloo's."""

import random
import tempfile
from contextlib import contextmanager, nullcontext

import numpy as np
import torch
import torch.distributed as dist

import roc_shmem
import roc_shmem.torch

INTEGERS = [torch.int8, torch.uint8, torch.int32, torch.int64]
TYPES = [*INTEGERS, torch.float16, torch.bfloat16, torch.float32, torch.float64]
OP = dist.ReduceOp


@contextmanager
def groups_of_both():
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

    def __init__(self, seed, members, group, device):
        self.device, self.is_gloo = device, dist.get_backend(group) == "gloo"
        self.random, self.members, self.size = random.Random(seed), members, len(members)
        self.rank = members.index(dist.get_rank())
        self.generator = torch.Generator().manual_seed(100 * seed + self.rank)
        self.gaps = random.Random(100 * seed + self.rank)
        self.dtype = self.random.choice(TYPES)
        self.shape = [self.random.choice([1, 2, 3, 17, 40]) for _ in range(self.random.randint(1, 3))]
        self.root = self.random.choice(members)
        ops = [OP.SUM, OP.PRODUCT, OP.MIN, OP.MAX] + [OP.BAND, OP.BOR, OP.BXOR] * (self.dtype in INTEGERS)
        self.op = self.random.choice(ops)
        self.options = {"group": group, "async_op": self.random.random() < 0.5}

    def tensor(self, rows=None):
        shape = self.shape if rows is None else [rows, *self.shape[1:]]
        values = torch.randint(4, shape, generator=self.generator).to(self.dtype)
        has_gaps = self.gaps.random() < 0.2 and not self.is_gloo
        memory = torch.empty([*shape, 1 + has_gaps], dtype=self.dtype, device=self.device)
        return memory[..., 0].copy_(values)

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
    calls = [dist.P2POp(dist.isend, sent[rank], pe, case.options["group"]) for rank, pe in others]
    calls += [dist.P2POp(dist.irecv, got[rank], pe, case.options["group"]) for rank, pe in others]
    for work in dist.batch_isend_irecv(calls) if calls else []:
        work.wait()
    return got


def relay(case):
    tensor = case.tensor()
    if case.rank:
        dist.recv(tensor, case.members[case.rank - 1], case.options["group"])
    if case.rank + 1 < case.size:
        dist.send(tensor, case.members[case.rank + 1], case.options["group"])
    return tensor


def uneven_all_gather(case):
    parts = [case.tensor(case.random.randrange(4)) for _ in case.members]
    own = case.tensor(len(parts[case.rank]))
    if not case.is_gloo:
        return case.run(dist.all_gather, parts, own)
    parts[case.rank] = own
    return [case.run(dist.broadcast, part, pe) for part, pe in zip(parts, case.members, strict=True)]


def uneven_reduce_scatter(case):
    parts = [case.tensor(case.random.randrange(4)) for _ in case.members]
    if not case.is_gloo:
        return case.run(dist.reduce_scatter, case.tensor(len(parts[case.rank])), parts, case.op)
    return [case.run(dist.all_reduce, part, case.op) for part in parts][case.rank]


def coalesced(case):
    """PyTorch gathers calls of three kinds itself, and leaves any other to the backend."""
    group, pairs = case.options["group"], [(case.whole(), case.tensor()) for _ in range(2)]
    call = case.random.choice(
        [
            lambda whole, part: dist.all_reduce(part, case.op, group),
            lambda whole, part: dist.all_gather_single(whole, part, group),
            lambda whole, part: dist.reduce_scatter_single(part, whole, case.op, group),
            lambda whole, part: dist.broadcast(part, case.root, group),
        ]
    )
    with nullcontext() if case.is_gloo else dist._coalescing_manager(group, torch.device(case.device)):
        for pair in pairs:
            call(*pair)
    return [tensor for pair in pairs for tensor in pair]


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
    "batch_isend_irecv": shift,
    "send_and_recv": relay,
    "uneven_all_gather": uneven_all_gather,
    "uneven_reduce_scatter": uneven_reduce_scatter,
    "coalesced": coalesced,
}


def compare_with_gloo(name, groups, device, seeds):
    for seed in range(seeds):
        members, ours, gloo = groups[seed % len(groups)]
        if dist.get_rank() in members:
            got, expected = (
                CALLS[name](Case(seed, members, ours, device)),
                CALLS[name](Case(seed, members, gloo, "cpu")),
            )
            got = [each.cpu() for each in got] if isinstance(got, list) else got.cpu()
            torch.testing.assert_close(got, expected, rtol=0, atol=0, msg=f"seed {seed}")
