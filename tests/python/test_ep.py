"""roc_shmem.ep against plain PyTorch. STEPS sets how many steps each layout of ranks takes."""

import os
import signal
import subprocess
import sys

import pytest
import torch
import torch.distributed as dist
from torch_ranks import start

import roc_shmem
from roc_shmem.ep import Buffer

STEPS, MOST, HIDDEN = int(os.environ.get("STEPS", 6)), 6, 256
TWO_NODES = {"ROC_SHMEM_PES_PER_NODE": "2", "UCX_TLS": "tcp"}
OVER_OFI = {"ROC_SHMEM_PES_PER_NODE": "2", "ROC_SHMEM_NETWORK": "ofi", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo"}


def new_buffer(rank, size, **options):
    start(rank, size, "gloo")
    room = Buffer.get_low_latency_rdma_size_hint(MOST, HIDDEN, size, 4 * size)
    return Buffer(dist.group.WORLD, 0, room, low_latency_mode=True, **options)


def draw(step, rank, experts):
    """A rank's tokens, choices and weights. Every third step favours the first experts."""
    generator = torch.Generator().manual_seed(100 * step + rank)
    tokens, top_k = int(torch.randint(MOST + 1, (), generator=generator)), min(1 + step % 5, experts)
    scores = torch.rand(tokens, experts, generator=generator) - torch.arange(experts) * (step % 3 == 0)
    choices = scores.topk(top_k).indices.where(torch.rand(tokens, top_k, generator=generator) < 0.9, -1)
    return (
        torch.randn(tokens, HIDDEN, generator=generator).bfloat16(),
        choices,
        torch.rand(tokens, top_k, generator=generator),
    )


def expert(number, x):
    return (x.float() * (number % 3 + 1) + number / 8).bfloat16()


def quantized(x, dtype):
    groups = x.float().view(len(x), HIDDEN // 128, 128)
    most, largest = groups.abs().amax(2, keepdim=True).clamp(1e-4), torch.tensor(torch.finfo(dtype).max)
    return (groups * (largest / most)).to(dtype).view(x.shape), (most / largest)[..., 0]


def restored(codes, scales):
    return (codes.float() * scales.repeat_interleave(128, -1)).bfloat16()


def assert_mixed(got, x, choices, weights):
    """Some rows are rounded on their way, to a part in 256 of a sum that may then cancel."""
    terms = expert(choices[..., None], x[:, None]).float() * (weights * (choices >= 0))[..., None]
    assert got.shape == x.shape and ((got - terms.sum(1)).abs() <= terms.abs().sum(1) / 64).all()


def decode_step(buffer, step, lost=None):
    rank, experts = buffer.rank, 4 * buffer.group_size
    batches = [draw(step, source, experts) for source in range(buffer.group_size) if source != lost]
    x, choices, weights = draw(step, rank, experts)
    use_fp8, has_hook = step % 2 == 1, step % 4 > 1
    buffer.fp8_dtype = torch.float8_e4m3fnuz if step % 4 == 1 else torch.float8_e4m3fn
    as_sent = (lambda rows: restored(*quantized(rows, buffer.fp8_dtype))) if use_fp8 else (lambda rows: rows)
    rows, counts, handle, _, hook = buffer.low_latency_dispatch(
        x,
        choices,
        MOST,
        experts,
        use_fp8=use_fp8,
        return_recv_hook=has_hook,
        topk_weights=weights if step % 3 else None,
    )
    hook and hook()
    rows = restored(*rows) if use_fp8 else rows
    for local, number in enumerate(range(4 * rank, 4 * rank + 4)):
        expected = torch.cat([tokens[(chosen == number).any(1)] for tokens, chosen, _ in batches])
        assert torch.equal(rows[local, : counts[local]], as_sent(expected))
        rows[local] = expert(number, rows[local])
    mixed, _, hook = buffer.low_latency_combine(rows, choices, weights, handle, return_recv_hook=has_hook)
    hook and hook()
    assert_mixed(mixed, as_sent(x), choices, weights * (choices // 4 != lost))


def training_step(buffer, step):
    rank, experts = buffer.rank, 4 * buffer.group_size
    batches = [draw(step, source, experts) for source in range(buffer.group_size)]
    x, choices, weights = batches[rank]
    all_x, all_choices, all_weights = map(torch.cat, zip(*batches, strict=True))
    is_own = all_choices // 4 == rank
    by_rank, _, by_expert, in_rank, _ = buffer.get_dispatch_layout(choices, experts)
    layout = {"num_tokens_per_rank": by_rank, "num_tokens_per_expert": by_expert, "is_token_in_rank": in_rank}
    rows, local, gates, counts, handle, _ = buffer.dispatch(x, topk_idx=choices, topk_weights=weights, **layout)
    assert torch.equal(rows, all_x[is_own.any(1)])
    assert torch.equal(local, (all_choices % 4).where(is_own, -1)[is_own.any(1)])
    assert torch.equal(gates, (all_weights * is_own)[is_own.any(1)])
    assert counts == [int((all_choices == 4 * rank + each).sum()) for each in range(4)]
    answers = (expert(4 * rank + local[..., None], rows[:, None]) * gates[..., None]).sum(1).bfloat16()
    mixed, returned, _ = buffer.combine(answers, handle, gates)
    assert_mixed(mixed, x, choices, weights)
    assert torch.equal(returned, weights * (choices >= 0))

    # The other ways to name the same routes.
    codes = quantized(x, torch.float8_e4m3fn)
    again, _, _, also_counts, _, _ = buffer.dispatch(codes, **({"handle": handle} if step % 2 else layout))
    assert torch.equal(restored(*again), restored(*quantized(rows, torch.float8_e4m3fn)))
    assert also_counts == (None if step % 2 else counts)


@pytest.mark.parametrize(
    ("size", "settings"),
    [
        (1, {}),
        (2, {"ROC_SHMEM_CHAOS": "1"}),
        (3, OVER_OFI),
        (8, TWO_NODES | {"ROC_SHMEM_PES_PER_NODE": "4", "ROC_SHMEM_CHECK": "1"}),
    ],
)
def test_steps_give_pytorchs_results(fork_ranks, size, settings):
    def body(rank):
        os.environ.update(settings)
        buffer = new_buffer(rank, size)
        for step in range(STEPS):
            decode_step(buffer, step)
            training_step(buffer, step)
        buffer.destroy()

    fork_ranks(body, size, seconds=60 + STEPS)


@pytest.mark.parametrize(("lost", "settings"), [(0, {}), (2, TWO_NODES), (1, OVER_OFI)])
def test_the_others_go_on_when_a_rank_dies(fork_ranks, lost, settings):
    def body(rank):
        os.environ.update(settings)
        buffer, masks = new_buffer(rank, 3, enable_shrink=True, mask_timeout=2), torch.ones(3, dtype=torch.int32)
        decode_step(buffer, 1)
        buffer.low_latency_query_mask_buffer(masks)
        assert not masks.any()
        dist.barrier()
        if rank == lost:
            signal.raise_signal(signal.SIGKILL)
        for step in range(2, 8):
            decode_step(buffer, step, lost)
        buffer.low_latency_query_mask_buffer(masks)
        assert masks.tolist() == [each == lost for each in range(3)]
        buffer.destroy()

    fork_ranks(body, 3, [-signal.SIGKILL * (rank == lost) for rank in range(3)])


def test_the_others_go_on_when_a_rank_raises(tmp_path):
    program = """if True:
        import sys, torch, torch.distributed as dist, test_ep
        rank = int(sys.argv[1])
        buffer = test_ep.new_buffer(rank, 2, enable_shrink=True, mask_timeout=2)
        dist.barrier()
        assert rank == 0, "this rank fails"
        for step in range(2, 5):
            test_ep.decode_step(buffer, step, 1)
        buffer.destroy()
    """
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    ranks = [subprocess.Popen([sys.executable, "-c", program, rank], cwd=tmp_path, env=environment) for rank in "01"]
    assert [rank.wait(100) for rank in ranks] == [0, 1]


def test_each_shape_keeps_its_tensor_for_zero_copy(fork_ranks):
    def body(rank):
        buffer, choices = new_buffer(rank, 1), torch.tensor([[0]])
        handles = [
            buffer.low_latency_dispatch(torch.ones(1, HIDDEN).bfloat16(), choices, most, 4)[2] for most in (1, 2)
        ]
        for value, handle in enumerate(handles, 5):
            buffer.get_next_low_latency_combine_buffer(handle).fill_(value)
        for value, handle in enumerate(handles, 5):
            assert (
                buffer.low_latency_combine(None, choices, torch.ones(1, 1), handle, zero_copy=True)[0] == value
            ).all()

    fork_ranks(body, 1)


def test_bad_input(fork_ranks):
    def body(rank):
        buffer = new_buffer(rank, 2)
        x, choices, counts = torch.ones(2, HIDDEN).bfloat16(), torch.tensor([[0], [7]]), torch.zeros(8 + 2 * rank)
        for error, words, action in [
            (TypeError, "x is of torch.float32", lambda: buffer.low_latency_dispatch(x.float(), choices, MOST, 8)),
            (ValueError, "topk_idx has the shape", lambda: buffer.low_latency_dispatch(x, choices[:1], MOST, 8)),
            (ValueError, "2 tokens, but max_tokens is 1", lambda: buffer.low_latency_dispatch(x, choices, 1, 8)),
            (ValueError, "need a room of", lambda: buffer.low_latency_dispatch(x, choices, 100 * MOST, 8)),
            (
                ValueError,
                "disagree on the number of experts",
                lambda: buffer.dispatch(x, None, None, None, None, counts, choices),
            ),
        ]:
            with pytest.raises(error, match=words):
                action()
        decode_step(buffer, 1)
        dist.barrier()
        with pytest.raises(roc_shmem.JobFailed, match="token 1 chooses expert 8"):
            buffer.low_latency_dispatch(x, choices + rank, MOST, 8)
            buffer.clean_low_latency_buffer(MOST, HIDDEN, 8)

    fork_ranks(body)


def test_a_refusal_on_one_rank_reaches_the_other(fork_ranks):
    def body(rank):
        buffer = new_buffer(rank, 2)
        with pytest.raises(TypeError if rank else roc_shmem.JobFailed, match="float32" if rank else "PE 1 was refused"):
            buffer.low_latency_dispatch(
                torch.ones(1, 128).to(torch.float32 if rank else torch.bfloat16), torch.tensor([[0]]), 1, 2
            )
        dist.barrier()

    fork_ranks(body)


def test_it_is_deep_ep_for_those_who_ask():
    folder = subprocess.check_output([sys.executable, "-m", "roc_shmem", "aliases"], text=True).strip()
    with pytest.raises(ImportError):
        import deep_ep
    sys.path.append(folder)
    import deep_ep.utils

    assert deep_ep.Buffer is Buffer and deep_ep.utils.EventOverlap is deep_ep.EventOverlap
