"""Events. A call on CPU tensors has finished when it returns, so theirs hold nothing."""

import torch


class EventHandle:
    """The point that the current stream has been given work up to."""

    def __init__(self) -> None:
        self._event = torch.cuda.current_stream().record_event() if torch.cuda.is_initialized() else None
        self._stream = self._event and torch.cuda.current_stream()

    def current_stream_wait(self) -> None:
        # In a capture, a stream that waits for its own event crashes HIP.
        if self._event and self._stream != torch.cuda.current_stream():
            torch.cuda.current_stream().wait_event(self._event)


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
