"""Tests of the backend that hold for CPU tensors and for GPU tensors. A module that imports them has a `device`."""

import pytest
import torch
import torch.distributed as dist
import torch.distributed._symmetric_memory as symmetric_memory
from torch_calls import OP

import roc_shmem.torch

OPERATORS = torch.ops.roc_shmem


def reduced(tensor, op, device):
    tensor = tensor.to(device)
    dist.all_reduce(tensor, op)
    return tensor.cpu()


def normalized(total, residual, weight, epsilon):
    exact = total.float() + residual.float()
    return torch.rms_norm(exact, weight.shape, weight.float(), epsilon).to(total.dtype), exact.to(total.dtype)


def test_reductions_that_gloo_lacks(device):
    rank, size = dist.get_rank(), dist.get_world_size()
    assert reduced(torch.tensor([2 * rank, -rank - 1, 7]), OP.AVG, device).tolist() == [size - 1, -((size + 1) // 2), 7]
    for factor in 0.25, torch.tensor([0.25]).to(device):
        for term in torch.tensor([4.0 * rank]), torch.tensor(4.0 * rank), torch.tensor(4.0 * rank).half():
            assert reduced(term, dist._make_nccl_premul_sum(factor), device) == sum(range(size))
    for dtype in torch.float8_e4m3fn, torch.float8_e4m3fnuz, torch.float8_e5m2, torch.float8_e5m2fnuz:
        terms = torch.tensor([[16, 0.5]] + [[1, -0.25]] * (size - 1))
        assert reduced(terms[rank].to(dtype), OP.SUM, device).tolist() == terms.sum(0).to(dtype).tolist()


def test_packed_4_bit_floats_are_moved(device):
    own = torch.full((3, 2), dist.get_rank(), dtype=torch.uint8).to(device)
    parts = [torch.empty(3, dtype=torch.uint8, device=device) for _ in range(dist.get_world_size())]
    dist.all_gather([part.view(torch.float4_e2m1fn_x2) for part in parts], own.view(torch.float4_e2m1fn_x2)[:, 1])
    assert [part.cpu().tolist() for part in parts] == [[rank] * 3 for rank in range(len(parts))]


def test_a_negated_view_arrives_as_it_shows(device):
    got = torch.empty(dist.get_world_size(), device=device)
    dist.all_gather_single(got, torch.tensor([2.0]).to(device)._neg_view())
    assert got.cpu().tolist() == [-2] * len(got)


def test_only_some_ranks_give_splits(device):
    rank, sends = dist.get_rank(), [[2, 2, 2], [2, 1, 5], [2, 0, 1]]
    gets = [row[rank] for row in sends]
    source = torch.cat([torch.full((count,), 10 * rank + to) for to, count in enumerate(sends[rank])]).to(device)
    got = torch.empty(sum(gets), dtype=source.dtype, device=device)
    dist.all_to_all_single(got, source, *((gets, sends[rank]) if rank else ()))
    assert got.cpu().tolist() == [10 * each + rank for each in range(3) for _ in range(gets[each])]


def test_calls_in_place(device):
    rank, size = dist.get_rank(), dist.get_world_size()
    table = (10 * rank + torch.arange(size)).to(device)
    dist.all_to_all_single(table, table)
    assert table.cpu().tolist() == [10 * each + rank for each in range(size)]
    dist.all_gather_single(table, table[rank : rank + 1])
    assert table.cpu().tolist() == [11 * each for each in range(size)]
    dist.reduce_scatter_single(table[rank : rank + 1], table)
    assert table.cpu()[rank] == 11 * rank * size


def test_the_operators(device):
    def step(x, residual, weight):
        gathered = OPERATORS.all_gather(x, name)
        swapped = OPERATORS.all_to_all(gathered, name)
        return (
            OPERATORS.all_reduce(x.T, "max", name),
            OPERATORS.broadcast(x, 1, name),
            swapped,
            OPERATORS.reduce_scatter(gathered, "sum", name),
            *OPERATORS.all_reduce_rmsnorm(x, residual, weight, 1e-5, name),
        )

    rank, size, name = dist.get_rank(), dist.get_world_size(), dist.group.WORLD.group_name
    torch.default_generator.manual_seed(0)
    inputs, residual, weight = torch.randint(9, (size, 2, 16)).float(), torch.randn(2, 16), torch.randn(16)
    expected = [inputs.amax(0).T, inputs[1], inputs[rank].repeat(size, 1), inputs[rank] * size]
    expected += normalized(inputs.sum(0), residual, weight, 1e-5)
    for function in [step] + [torch.compile(step, fullgraph=True, backend="aot_eager")] * (device == "cpu"):
        got = function(*(each.to(device) for each in (inputs[rank], residual, weight)))
        torch.testing.assert_close([each.cpu() for each in got], expected)


def test_a_compiled_call_is_made_though_only_one_rank_uses_it():
    def step(x):
        total = OPERATORS.all_reduce(x, "sum", name)
        return total if is_first else x

    is_first, name = dist.get_rank() == 0, dist.group.WORLD.group_name
    got = torch.compile(step, fullgraph=True, backend="aot_eager")(torch.ones(1))
    after = reduced(torch.full((1,), 10.0), OP.SUM, "cpu")
    assert (got, after) == (dist.get_world_size() if is_first else 1, 10 * dist.get_world_size())


def test_a_communicator_over_gloo(device, groups):
    communicator = roc_shmem.torch.Communicator(groups[0][2], device, max_size=4096)
    torch.default_generator.manual_seed(0)
    inputs = torch.randint(9, (dist.get_world_size() + 2, 4, 64)).bfloat16()
    total, (residual, weights) = inputs[:-2].sum(0), inputs[-2:]
    own = inputs[dist.get_rank()].to(device)
    with communicator.capture():
        assert torch.equal(communicator.custom_all_reduce(own).cpu(), total)
    got = communicator.custom_fused_ar_rms(own, residual.to(device), weights[0].to(device), 1e-6, True)
    torch.testing.assert_close(tuple(each.cpu() for each in got), normalized(total, residual, weights[0], 1e-6))
    assert torch.equal(own.cpu(), inputs[dist.get_rank()])
    assert communicator.custom_all_reduce(torch.empty(1025, device=device)) is None
    assert communicator.custom_fused_ar_rms(own, own, weights[0].float().to(device), 1e-6) is None
    assert communicator.custom_fused_ar_rms(own[:, :7], own[:, :7], own[0, :7], 1e-6) is None
    assert not communicator.should_custom_ar(torch.empty(1, dtype=torch.int32, device=device))
    communicator.close()
    assert communicator.custom_all_reduce(own) is None


def test_symmetric_memory(device):
    symmetric_memory.set_backend("ROC_SHMEM")
    rank, size, name = dist.get_rank(), dist.get_world_size(), dist.group.WORLD.group_name
    # Allocating is local.
    extra = [symmetric_memory.empty(7, device=device) for _ in range(rank)]
    tensor = symmetric_memory.empty(2, 8, device=device).copy_(torch.full((2, 8), rank + 1.0))
    handle = symmetric_memory.rendezvous(tensor, dist.group.WORLD)
    assert (handle.rank, handle.world_size, handle.buffer_size) == (rank, size, 64)
    assert symmetric_memory.rendezvous(tensor[1], name).signal_pad_ptrs == handle.signal_pad_ptrs
    handle.barrier()
    near = [peer for peer in range(size) if handle.buffer_ptrs[peer]]
    assert len(near) == roc_shmem.TEAM_SHARED.n_pes()
    for peer in near:
        assert (handle.get_buffer(peer, (16,), torch.float32).cpu() == peer + 1).all()
        assert not handle.get_signal_pad(peer).cpu().view(torch.int32).any()
    total = sum(range(size + 1))
    assert (torch.ops.symm_mem.one_shot_all_reduce(tensor[1], "sum", name).cpu() == total).all()
    assert (torch.ops.symm_mem.two_shot_all_reduce_(tensor, "sum", name).cpu() == total).all()
    for step in range(3):
        handle.barrier(1)
        if (rank + 1) % size in near:
            handle.get_buffer((rank + 1) % size, (1,), torch.float32, 5).copy_(torch.tensor([step]))
        handle.put_signal((rank + 1) % size, channel=2)
        handle.wait_signal((rank - 1) % size, channel=2)
        assert tensor.cpu()[0, 5] == (step if (rank - 1) % size in near else total)
    with pytest.raises(ValueError, match="channel is -1"):
        handle.barrier(-1)
    with pytest.raises(ValueError, match="but another's"):
        symmetric_memory.rendezvous(symmetric_memory.empty(rank + 1, device=device), name)
    # A handle keeps its signal pad, though its tensor has gone.
    del tensor, extra
    other = symmetric_memory.rendezvous(symmetric_memory.empty(2, 8, device=device), name)
    assert other.signal_pad_ptrs[rank] != handle.signal_pad_ptrs[rank]
    handle.barrier()
