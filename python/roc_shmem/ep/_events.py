"""Events. A call on CPU tensors has finished when it returns, so theirs hold nothing."""

import torch


class EventHandle:
    """The point that the current stream of a device, or of the current one, has been given work up to."""

    def __init__(self, device: torch.device | None = None) -> None:
        has_gpu = torch.cuda.is_initialized() if device is None else device.type != "cpu"
        self._stream = torch.cuda.current_stream(device) if has_gpu else None
        self._event = None if self._stream is None else self._stream.record_event()

    def current_stream_wait(self) -> None:
        if self._stream is None or self._event is None:
            return
        current = torch.cuda.current_stream(self._stream.device)
        # In a capture, a stream that waits for its own event crashes HIP.
        if current != self._stream:
            current.wait_event(self._event)


class EventOverlap:
    """The end of a call. As a context, it has the current stream wait for that after the block."""

    def __init__(self, event: EventHandle | None = None, extra_tensors: object = None) -> None:
        self.event, self.extra_tensors = event, extra_tensors

    def current_stream_wait(self) -> None:
        if self.event is not None:
            self.event.current_stream_wait()

    def __enter__(self) -> "EventOverlap":
        return self

    def __exit__(self, *_: object) -> None:
        self.current_stream_wait()
