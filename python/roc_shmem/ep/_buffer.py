"""Making and ending a Buffer."""

import sys
import weakref
from contextlib import suppress
from typing import Any

import torch
import torch.distributed as dist

import roc_shmem

from ._events import EventHandle, EventOverlap
from ._low_latency import BOXES, LowLatency
from ._throughput import Throughput


def _close(job: roc_shmem.Job, may_shrink: bool) -> None:
    # After an uncaught exception, the other ranks may be waiting for this one's next call.
    if hasattr(sys, "last_value"):
        if may_shrink:
            return  # They mask this rank once its process has ended.
        job.abort("it raised an exception")
    with suppress(roc_shmem.JobFailed):
        job.close()


class Buffer(LowLatency, Throughput):
    """Making one is collective over `group`, which may be of any backend, or over the mpi4py communicator `comm`.

    num_rdma_bytes: with `low_latency_mode`, what `get_low_latency_rdma_size_hint` gives for the largest shape.
    enable_shrink: masks a rank that does not answer a call of low latency within `mask_timeout` seconds.
    timeout: the seconds after which any other wait fails the buffer. 0 is for ever.
    The other arguments have no effect.
    """

    num_sms = 20

    def __init__(
        self,
        group: dist.ProcessGroup | None,
        num_nvl_bytes: int = 0,
        num_rdma_bytes: int = 0,
        low_latency_mode: bool = False,
        num_qps_per_rank: int = 24,
        allow_nvlink_for_low_latency_mode: bool = True,
        allow_mnnvl: bool = False,
        explicitly_destroy: bool = False,
        enable_shrink: bool = False,
        comm: Any = None,
        *,
        use_fabric: bool = False,
        mask_timeout: float = 30,
        timeout: float = 600,
    ) -> None:
        if group is None and comm is None:
            raise ValueError("a buffer needs a group or a comm")
        if enable_shrink and not mask_timeout > 0:
            raise ValueError(f"mask_timeout is {mask_timeout}; it must be a positive number of seconds")
        self.group, self.low_latency_mode, self.enable_shrink = group, low_latency_mode, enable_shrink
        self.num_nvl_bytes, self.num_rdma_bytes = num_nvl_bytes, num_rdma_bytes
        self.rank, self.group_size = (
            (comm.Get_rank(), comm.Get_size()) if group is None else (group.rank(), group.size())
        )
        has_gpu = roc_shmem.PLATFORM != "cpu"
        self.device = torch.device("cuda", torch.cuda.current_device()) if has_gpu else torch.device("cpu")
        self._own_stream = torch.cuda.Stream(priority=-1) if has_gpu else None
        is_gfx942 = has_gpu and getattr(torch.cuda.get_device_properties(), "gcnArchName", "").startswith("gfx94")
        self.fp8_dtype = torch.float8_e4m3fnuz if is_gfx942 else torch.float8_e4m3fn

        ids = [roc_shmem.get_unique_id() if self.rank == 0 else b""]
        if group is None:
            ids = comm.bcast(ids)
        else:
            dist.broadcast_object_list(ids, group=group, group_src=0)
        self._job = roc_shmem.Job(ids[0], self.rank, self.group_size, timeout=timeout, gpu=self.device.index)
        self._close = weakref.finalize(self, _close, self._job, enable_shrink)
        self._combine_inputs = {}
        self._nodes = self._find_nodes()
        if low_latency_mode and num_rdma_bytes:
            room = num_rdma_bytes // (BOXES * self.group_size)
            self._low_latency_buffer = self._create(room, mask_timeout if enable_shrink else 0)

    def _find_nodes(self) -> list[int]:
        probe = self._job.empty(1, "uint8")
        first = next(rank for rank in range(self.group_size) if self._job.peer(probe, rank) is not None)
        return [int(node) for node in self._gather(first)[:, 0]]

    def destroy(self) -> None:
        """Collective over the ranks that are alive. Otherwise it is done when the buffer is collected, or at exit."""
        if self._close.alive and self.enable_shrink and self._low_latency_buffer is not None:
            # Once a rank has been lost, the first to close fails the job, which must not cut another's last step short.
            with suppress(RuntimeError):
                self._meet()
        if self._own_stream is not None:
            torch.cuda.synchronize(self.device)
        self._close()

    @staticmethod
    def capture() -> EventOverlap:
        """An event at the current stream's end, for a call's `previous_event`."""
        return EventOverlap(EventHandle())

    @staticmethod
    def set_num_sms(new_num_sms: int) -> None:
        Buffer.num_sms = new_num_sms

    @staticmethod
    def is_sm90_compiled() -> bool:
        """DeepEP's way of asking whether there are 8-bit floats."""
        return True
