"""Arrays on the symmetric heap."""

import operator
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from . import _native
from ._arguments import Buffer, numpy_type
from ._refusals import collective
from ._transfers import Transfers
from ._views import dtype_of, select

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Array(_native.Array):
    """An array that every PE has a copy of. Indexing gives views; NumPy and PyTorch take it without a copy."""

    _job: Transfers
    _pe: int | None = None

    dtype = property(dtype_of)

    def __iter__(self) -> Iterator["Array"]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key: Any) -> "Array":
        """Takes integers, slices and an ellipsis. One element is an array of no dimension."""
        view = Array(self, *select(self, key))
        view._job, view._pe = self._job, self._pe
        return view

    def _home(self) -> tuple["Array", int]:
        """The symmetric array and the PE of which this shows the copy."""
        if self._pe is None:
            return self, self._my_pe()
        own = self[...]
        self._job._core.move_to_peer(own, self._my_pe())
        return own, self._pe

    def __setitem__(self, key: Any, value: Any) -> None:
        dest, pe = self[key]._home()
        self._job.put(dest, value, pe)
        self._job.quiet()

    def numpy(self) -> "NDArray[Any]":
        """A copy in host memory."""
        import numpy

        copy = numpy.empty(self.shape, numpy_type(self._type_name))
        self._job.get(copy, *self._home())
        return copy

    def tolist(self) -> Any:
        return self.numpy().tolist()

    def item(self) -> Any:
        return self.numpy().item()

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __bool__(self) -> bool:
        return bool(self.item())

    def __eq__(self, other: object) -> Any:
        return self.numpy() == other

    def __ne__(self, other: object) -> Any:
        return self.numpy() != other

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> "NDArray[Any]":
        # NumPy comes here only when it got no buffer, and would otherwise hide the reason.
        import numpy

        if copy:
            return numpy.asarray(self.numpy(), dtype)
        return numpy.asarray(memoryview(self), dtype)

    def __dlpack__(self, **options: Any) -> Any:
        # The library knows of no kernel that writes the array, so the consumer's stream has nothing to await.
        options.pop("stream", None)
        return self._export(False).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        kind, number = self._export(False).__dlpack_device__()
        return kind, number


class Heap(Transfers):
    """A part of every job."""

    def _allocate(self, shape: int | Sequence[int], dtype: Any, is_zeroed: bool) -> Array:
        import numpy

        lengths = [operator.index(each) for each in (shape if isinstance(shape, Sequence) else [shape])]
        if any(not 0 <= length < 2**63 for length in lengths):
            raise ValueError(f"the shape is {tuple(lengths)}; a length must not be negative, or that large")
        name = str(dtype).removeprefix("torch.")
        if name not in _native.TYPES:
            name = str(numpy.dtype(dtype))
        if name not in _native.TYPES:
            raise TypeError(f"dtype is {name}; it must be one of {', '.join(_native.TYPES)}")
        array = Array(self._core, lengths, name, is_zeroed)
        array._job = self
        return array

    @collective
    def empty(self, shape: int | Sequence[int], dtype: Any = "float64") -> Array:
        """Collective. `dtype` is NumPy's, PyTorch's or a name."""
        return self._allocate(shape, dtype, False)

    @collective
    def zeros(self, shape: int | Sequence[int], dtype: Any = "float64") -> Array:
        """Collective. Every PE's copy is zero before any PE returns."""
        return self._allocate(shape, dtype, True)

    @collective
    def free(self, array: Buffer) -> None:
        """Collective. The memory is used again only once no PE has a call, a tensor or a buffer that uses it."""
        self._core.free(array)

    def peer(self, array: Array, pe: int) -> Array | None:
        """A view of that PE's copy, or None if it is on another node."""
        if not isinstance(array, Array):
            raise TypeError(f"array is a {type(array).__name__}; it must be a roc_shmem.Array")
        view = array[...]
        view._pe = pe
        return view if self._core.move_to_peer(view, pe) else None
