"""roc_shmem.ep, for a program that has this folder's parent on its path and imports DeepEP."""

from roc_shmem.ep import Buffer, Config, EventHandle, EventOverlap, topk_idx_t

__all__ = ["Buffer", "Config", "EventHandle", "EventOverlap", "topk_idx_t"]
