"""Dispatch and combine for mixture-of-experts layers, with the interface of DeepEP V1."""

import torch

from ._buffer import Buffer
from ._events import EventHandle, EventOverlap
from ._throughput import Config

__all__ = ["Buffer", "Config", "EventHandle", "EventOverlap", "topk_idx_t"]

topk_idx_t = torch.int64
