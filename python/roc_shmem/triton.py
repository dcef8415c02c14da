"""The library's device calls as Triton functions, for kernels under this module's `jit`.

Each is a call of the whole program instance, with scalar arguments. Counts are in elements.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import triton
import triton.language as tl
from triton.language import core
from triton.runtime.jit import JITFunction

from . import PREFIX, _job, _native

CMP_EQ, CMP_NE, CMP_GT, CMP_GE, CMP_LT, CMP_LE = (tl.constexpr(code) for code in range(6))
SIGNAL_SET, SIGNAL_ADD = tl.constexpr(0), tl.constexpr(1)


def extern_libs(architecture: str) -> dict[str, str]:
    """The option that `triton.compile` needs for these functions. ROC_SHMEM_LIB_DIR names another folder of bitcode."""
    folder = os.environ.get("ROC_SHMEM_LIB_DIR") or PREFIX / "lib"
    library = Path(folder) / f"librocshmem_device_{architecture}.bc"
    if not library.exists():
        raise RuntimeError(f"there is no {library}; install roc_shmem with -Ccmake.define.GPU_TARGETS={architecture}")
    return {"rocshmem": str(library)}


class _Kernel(JITFunction):
    _libraries: dict[str, str] | None = None

    def run(self, *arguments: Any, **options: Any) -> Any:
        if not options.get("warmup") and not _job.is_initialized():
            raise RuntimeError("there is no job; call roc_shmem.init() first")
        if self._libraries is None:
            self._libraries = extern_libs(triton.runtime.driver.active.get_current_target().arch)
        options["extern_libs"] = tuple({**dict(options.get("extern_libs") or {}), **self._libraries}.items())
        return super().run(*arguments, **options)


def jit(function: Callable[..., None] | None = None, **options: Any) -> Any:
    """As `triton.jit`, and links the kernel with the library."""
    return _Kernel(function, **options) if function else lambda function: _Kernel(function, **options)


# Each of these gets the state of every later default job too, for as long as it is loaded.
_modules: set[int] = set()


def _on_load(module: int, *_: object) -> None:
    if _native.attach_module(module):
        _modules.add(module)


def _on_unload(module: int, *_: object) -> None:
    _modules.discard(module)


def _on_init() -> None:
    # The garbage collector may unload one at any time.
    for module in list(_modules):
        if module in _modules:
            _native.attach_module(module)


triton.knobs.runtime.kernel_load_end_hook.add(_on_load)
# A Triton without this hook never unloads a module.
if hasattr(triton.knobs.runtime, "kernel_unload_hook"):
    triton.knobs.runtime.kernel_unload_hook.add(_on_unload)
_job.after_init.append(_on_init)


def _call(name: str, result: Any, semantic: Any, *arguments: tuple[Any, Any]) -> Any:
    """Each argument comes with the type that the bitcode takes it as."""
    values = [semantic.cast(semantic.to_tensor(value), kind) for value, kind in arguments]
    if any(value.type.is_block() for value in values):
        raise TypeError(f"the arguments of {name} must be scalars, which are the same in all threads")
    signature = {tuple(kind for _, kind in arguments): (f"rocshmem_{name}", result)}
    return core.extern_elementwise("", "", values, signature, is_pure=False, _semantic=semantic)


def _buffers(dest: Any, source: Any, count: Any, semantic: Any) -> list[tuple[Any, Any]]:
    if not dest.type.is_ptr() or dest.type != source.type:
        raise TypeError(f"dest and source must be pointers to one type, not {dest.type} and {source.type}")
    size = semantic.mul(semantic.cast(semantic.to_tensor(count), tl.int64), dest.type.element_ty.itemsize, False)
    return [(dest, tl.int64), (source, tl.int64), (size, tl.int64)]


def _signal(signal: Any) -> tuple[Any, Any]:
    if not signal.type.is_ptr() or signal.type.element_ty not in (tl.int64, tl.uint64):
        raise TypeError(f"a signal must be a pointer to int64 or uint64, not {signal.type}")
    return signal, tl.int64


def _form(name: str, blocking: Any) -> str:
    return f"{name}_wg" if blocking else f"{name}_nbi_wg"


@core.extern
def my_pe(_semantic: Any = None) -> Any:
    return _call("my_pe", tl.int32, _semantic)


@core.extern
def n_pes(_semantic: Any = None) -> Any:
    return _call("n_pes", tl.int32, _semantic)


@core.extern
def has_failed(_semantic: Any = None) -> Any:
    return _call("has_failed", tl.int32, _semantic)


@core.extern
def put(dest: Any, source: Any, count: Any, pe: Any, blocking: Any = True, _semantic: Any = None) -> None:
    _call(_form("putmem", blocking), tl.int32, _semantic, *_buffers(dest, source, count, _semantic), (pe, tl.int32))


@core.extern
def get(dest: Any, source: Any, count: Any, pe: Any, blocking: Any = True, _semantic: Any = None) -> None:
    _call(_form("getmem", blocking), tl.int32, _semantic, *_buffers(dest, source, count, _semantic), (pe, tl.int32))


@core.extern
def put_signal(
    dest: Any,
    source: Any,
    count: Any,
    signal: Any,
    value: Any,
    pe: Any,
    op: Any = SIGNAL_SET,
    blocking: Any = True,
    _semantic: Any = None,
) -> None:
    rest = _signal(signal), (value, tl.int64), (op, tl.int32), (pe, tl.int32)
    _call(_form("putmem_signal", blocking), tl.int32, _semantic, *_buffers(dest, source, count, _semantic), *rest)


@core.extern
def signal_set(signal: Any, value: Any, pe: Any, _semantic: Any = None) -> None:
    _call("signal_set_wg", tl.int32, _semantic, _signal(signal), (value, tl.int64), (pe, tl.int32))


@core.extern
def signal_add(signal: Any, value: Any, pe: Any, _semantic: Any = None) -> None:
    _call("signal_add_wg", tl.int32, _semantic, _signal(signal), (value, tl.int64), (pe, tl.int32))


@core.extern
def wait_until(signal: Any, cmp: Any, value: Any, _semantic: Any = None) -> Any:
    """Returns the value that met the condition."""
    return _call("signal_wait_until_wg", tl.int64, _semantic, _signal(signal), (cmp, tl.int32), (value, tl.int64))


@core.extern
def fence(_semantic: Any = None) -> None:
    _call("fence_wg", tl.int32, _semantic)


@core.extern
def quiet(_semantic: Any = None) -> None:
    _call("quiet_wg", tl.int32, _semantic)


@core.extern
def barrier_all(_semantic: Any = None) -> None:
    """For one program instance on each PE."""
    _call("barrier_all_wg", tl.int32, _semantic)
