"""Trains a model in four parallel ways, under torchrun, and compares each with the serial weights.

torch_training.py FOLDER: halfway, every model is saved there and the last rank dies. The restart goes on from there.
"""

import copy
import os
import sys
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as checkpoint
from torch import nn
from torch.distributed.checkpoint.state_dict import StateDictOptions, get_state_dict, set_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.pipelining import PipelineStage, Schedule1F1B
from torch.distributed.tensor import DTensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn.functional import mse_loss

import roc_shmem.torch  # noqa: F401

BY_PARAMETER = StateDictOptions(flatten_optimizer_state_dict=True)

dist.init_process_group("roc_shmem")
rank, size, folder = dist.get_rank(), dist.get_world_size(), Path(sys.argv[1])
mesh = init_device_mesh("cpu", (size,))
torch.manual_seed(0)
torch.set_default_dtype(torch.float64)
untrained = nn.Sequential(*(nn.Sequential(nn.Linear(5, 12), nn.Tanh(), nn.Linear(12, 5)) for _ in range(size)))
batches = torch.randn(6, 2, 12, 5)


def whole_batch(model):
    return lambda inputs, targets: mse_loss(model(inputs), targets).backward()


def own_rows(model):
    return lambda inputs, targets: whole_batch(model)(inputs.chunk(size)[rank], targets.chunk(size)[rank])


def serial(model):
    return model, whole_batch(model)


def data_parallel(model):
    return model, own_rows(nn.parallel.DistributedDataParallel(model, bucket_cap_mb=0.0005))


def sharded(model):
    for part in [*model, model]:
        fully_shard(part, mesh=mesh)
    return model, own_rows(model)


def tensor_parallel(model):
    for block in model:
        parallelize_module(block, mesh, {"0": ColwiseParallel(), "2": RowwiseParallel()})
    return serial(model)


def pipeline(model):
    own = nn.ModuleDict({str(rank): model[rank]})
    schedule = Schedule1F1B(PipelineStage(model[rank], rank, size, torch.device("cpu")), 4, mse_loss)
    return own, lambda inputs, targets: schedule.step(*[inputs][: rank == 0], target=targets)


def state_of(model, optimizer):
    """A pipeline's ranks have other parameters each, so the optimizer's settings must be listed by parameter."""
    return dict(zip(("model", "optimizer"), get_state_dict(model, optimizer, options=BY_PARAMETER), strict=True))


def train(way, steps, saved=None, resumes=False):
    model, backward = way(copy.deepcopy(untrained))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    if resumes:
        state = state_of(model, optimizer)
        checkpoint.load(state, checkpoint_id=saved)
        set_state_dict(
            model, optimizer, model_state_dict=state["model"], optim_state_dict=state["optimizer"], options=BY_PARAMETER
        )
    for inputs, targets in steps:
        optimizer.zero_grad()
        backward(inputs, targets)
        optimizer.step()
    if saved and not resumes:
        checkpoint.save(state_of(model, optimizer), checkpoint_id=saved)
    return {name: each.full_tensor() if isinstance(each, DTensor) else each for name, each in model.named_parameters()}


ways = data_parallel, sharded, tensor_parallel, pipeline
if not (folder / "halfway").exists():
    for way in ways:
        train(way, batches[:3], folder / way.__name__)
    if rank == size - 1:
        (folder / "halfway").touch()
        os._exit(3)
    dist.barrier()
    sys.exit("the barrier has returned without the last rank")

expected = train(serial, batches)
assert not torch.allclose(expected["0.0.weight"], untrained[0][0].weight, atol=1e-3)
for way in ways:
    weights = train(way, batches[3:], folder / way.__name__, resumes=True)
    torch.testing.assert_close(weights, {name: expected[name] for name in weights}, rtol=0, atol=1e-12)
    print(f"{way.__name__} has the serial weights")
dist.destroy_process_group()
