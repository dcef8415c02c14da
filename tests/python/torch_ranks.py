"""Starts the process group of a forked rank."""

from datetime import timedelta

import torch.distributed as dist


def start(rank, size=2, backend="roc_shmem", store="store"):
    dist.init_process_group(backend, store=dist.FileStore(store), rank=rank, world_size=size, timeout=timedelta(0, 200))
