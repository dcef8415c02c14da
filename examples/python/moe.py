"""The decode loop of a mixture-of-experts layer: torchrun --nproc-per-node 4 moe.py

Each rank holds four experts, which here only scale a token. On a GPU the step is captured in a graph.
"""

from collections.abc import Callable

import torch
import torch.distributed as dist

from roc_shmem.ep import Buffer

MOST_TOKENS, HIDDEN, TOP_K, LOCAL_EXPERTS = 16, 256, 2, 4

dist.init_process_group("gloo")
rank, size = dist.get_rank(), dist.get_world_size()
if torch.cuda.is_available():
    torch.cuda.set_device(dist.get_node_local_rank())
experts = size * LOCAL_EXPERTS
room = Buffer.get_low_latency_rdma_size_hint(MOST_TOKENS, HIDDEN, size, experts)
buffer = Buffer(dist.group.WORLD, num_rdma_bytes=room, low_latency_mode=True)

torch.set_default_device(buffer.device)
torch.manual_seed(rank)
factors = 1 + torch.arange(experts, dtype=torch.bfloat16) % 4
x = torch.zeros(MOST_TOKENS // (rank % 4 + 1), HIDDEN, dtype=torch.bfloat16)
error = torch.zeros(())


def step() -> None:
    weights, choices = torch.rand(len(x), experts).topk(TOP_K)
    rows, _, handle, _, _ = buffer.low_latency_dispatch(x.uniform_(), choices, MOST_TOKENS, experts, use_fp8=False)
    assert isinstance(rows, torch.Tensor)
    rows *= factors.view(size, LOCAL_EXPERTS, 1, 1)[rank]
    mixed, _, _ = buffer.low_latency_combine(rows, choices, weights, handle)
    error.clamp_(min=(mixed - x * (weights * factors[choices]).sum(1, keepdim=True)).abs().max())


replay: Callable[[], None] = step
if buffer.device.type == "cuda":
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    replay = graph.replay
for _ in range(10):
    replay()

worst = error.cpu()
dist.all_reduce(worst, dist.ReduceOp.MAX)
if rank == 0:
    print(f"moe: {size} ranks: {'correct' if worst < 0.05 else 'WRONG'}")
buffer.destroy()
dist.destroy_process_group()
