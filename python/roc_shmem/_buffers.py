"""The program's own arrays as the targets of other PEs' calls."""

import pickle
from typing import Any

from . import _native
from ._arguments import Buffer
from ._collectives import Collectives
from ._refusals import collective
from ._views import dtype_of, select


class Attachment(_native.Attachment):
    """Names an array of one PE's, or a part of it, as the far side of a put or a get. It can be pickled."""

    dtype = property(dtype_of)

    def __getitem__(self, key: Any) -> "Attachment":
        """Takes integers, slices and an ellipsis."""
        return Attachment(self, *select(self, key))

    def __reduce__(self) -> tuple[Any, ...]:
        return Attachment, self._state()


class Buffers(Collectives):
    """A part of every job."""

    @collective
    def register(self, array: Buffer) -> Buffer:
        """Collective. Makes an array symmetric where it lies, keeps it alive until `unregister`, and returns it."""
        self._core.register(array)
        return array

    @collective
    def unregister(self, array: Buffer) -> None:
        """Collective. It first waits for this PE's stream calls on the array, and raises if a graph still has one.

        Before ROCm 6.3 it cannot tell when a graph is gone, so it does not check for those.
        """
        self._core.unregister(array)

    def attach(self, array: Buffer) -> Attachment:
        """Lets other PEs reach an array of this PE's, and keeps it alive until `detach`."""
        return Attachment(self._core, array)

    @collective
    def attach_all(self, array: Buffer) -> list[Attachment]:
        """Collective. Attaches an array on every PE, of any shape and type, and returns their attachments by PE."""
        import numpy

        own = self.attach(array)
        try:
            sent = numpy.frombuffer(pickle.dumps(own), "uint8")
            total = numpy.array([len(sent)])
            self.reduce(total, total)
            received = numpy.empty(total[0], "uint8")
            ends = numpy.cumsum(self.collect(received, sent))
        except BaseException:
            self.detach(own)
            raise
        return [pickle.loads(part.tobytes()) for part in numpy.split(received, ends[:-1])]

    def detach(self, attachment: Attachment) -> None:
        """The owner calls this once every access is complete."""
        if not isinstance(attachment, Attachment):
            raise TypeError(f"attachment is a {type(attachment).__name__}; it must be a roc_shmem.Attachment")
        self._core.detach(attachment)
