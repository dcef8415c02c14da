"""What heap arrays and attachments have in common."""

import operator
from typing import Any

from . import _native
from ._arguments import NOT_IN_NUMPY


def dtype_of(view: _native.View) -> Any:
    """NumPy's, or the name of a type that NumPy lacks."""
    import numpy

    return view._type_name if view._type_name.startswith(NOT_IN_NUMPY) else numpy.dtype(view._type_name)


def select(view: _native.View, key: Any) -> tuple[int, list[int], list[int]]:
    """The offset, shape and strides, in elements, of `view[key]`."""
    keys = list(key) if isinstance(key, tuple) else [key]
    gap = next((i for i, each in enumerate(keys) if each is Ellipsis), len(keys))
    del keys[gap : gap + 1]
    if len(keys) > view.ndim:
        raise IndexError(f"{len(keys)} indices for {view.ndim} dimensions")
    keys[gap:gap] = [slice(None)] * (view.ndim - len(keys))
    offset, shape, strides = 0, [], []
    for each, length, stride in zip(keys, view.shape, view._strides, strict=True):
        if isinstance(each, slice):
            chosen = range(length)[each]
            offset += chosen.start * stride
            shape.append(len(chosen))
            strides.append(chosen.step * stride)
        elif -length <= operator.index(each) < length:
            offset += operator.index(each) % length * stride
        else:
            raise IndexError(f"index {each} is out of range for a length of {length}")
    return offset, shape, strides
