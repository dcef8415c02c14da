from roc_shmem.ep import EventHandle, EventOverlap

__all__ = ["EventHandle", "EventOverlap"]
