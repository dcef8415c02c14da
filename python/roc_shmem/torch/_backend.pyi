from datetime import timedelta

import torch
from torch._C import _distributed_c10d

class Backend(_distributed_c10d.Backend):
    def __init__(self, unique_id: bytes, rank: int, size: int, timeout: timedelta, is_default: bool, /) -> None: ...

def close_all(is_impatient: bool, /) -> None: ...
def offer_symmetric_memory(device: torch.device, /) -> None: ...
