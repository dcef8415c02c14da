"""What several calls make of their arguments."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from . import _native

#: Anything that speaks DLPack or the buffer protocol.
Buffer: TypeAlias = Any
#: A torch.cuda.Stream, an object with __cuda_stream__, or a hipStream_t as an int. None stands for the host.
Stream: TypeAlias = Any

PLAIN_VALUES = (int, float, complex, list, tuple)
#: How the names of the types that NumPy lacks begin.
NOT_IN_NUMPY = ("bfloat", "float8")


def address_of(stream: Stream) -> int | None:
    if stream is None or isinstance(stream, int):
        return stream
    if hasattr(stream, "cuda_stream"):
        return int(stream.cuda_stream)
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    raise TypeError(f"stream is a {type(stream).__name__}; it must be a stream, or a hipStream_t as an int")


def required_address_of(stream: Stream) -> int:
    address = address_of(stream)
    if address is None:
        raise ValueError("this call runs on the GPU, so it needs a stream; 0 is the default one")
    return address


def choose(choices: Mapping[str, int], word: str, role: str) -> int:
    if word not in choices:
        raise ValueError(f"{role} is {word!r}; it must be one of {', '.join(choices)}")
    return choices[word]


def numpy_type(name: str) -> str:
    if name.startswith(NOT_IN_NUMPY):
        raise TypeError(
            f"NumPy has no {name}, and numbers and lists pass through NumPy; use torch.from_dlpack or tensors"
        )
    return name


def as_source(job: _native.Job, value: Any, dest: Buffer, stream: Stream) -> Buffer:
    """Makes a number or a list into an array like dest. A number fills it."""
    import numpy

    if stream is not None:
        raise TypeError("on a stream, source must be an array that the GPU can reach")
    shape, type_name = job.describe(dest)
    try:
        array = numpy.asarray(value, dtype=numpy_type(type_name))
    except OverflowError as error:
        raise ValueError(str(error)) from None
    return numpy.full(shape, array) if array.ndim == 0 else array
