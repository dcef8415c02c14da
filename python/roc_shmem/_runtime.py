"""Importing this, before the extension module, sees that the library and PyTorch will share one HIP runtime.

A ROCm wheel of PyTorch brings a runtime and always loads it. The library would load the system's, unless one of the
name that it asks for is there already.
"""

import ctypes
import mmap
import re
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path


def _versioned_name_in(library: Path) -> bytes | None:
    """The runtime that a library asks for, or for a runtime its own name."""
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as contents:
        found = re.search(rb"libamdhip64\.so\.\d+\0", contents)
        return found[0] if found else None


def _folders_of(package: str) -> list[str]:
    spec = PathFinder.find_spec(package)
    return list(spec and spec.submodule_search_locations or [])


def _load_pytorchs_runtime() -> None:
    folders = _folders_of("torch")
    # AMD's own wheels of PyTorch keep the runtime in a second package.
    folders += _folders_of("_rocm_sdk_core") if folders else []
    runtime = next((path for folder in folders for path in Path(folder, "lib").glob("libamdhip64.so*")), None)
    if runtime is None or "libamdhip64" in Path("/proc/self/maps").read_text(errors="replace"):
        return
    # One of another major version would not take the system's place, and so would only be a second runtime.
    wanted = _versioned_name_in(Path(__file__).parent / "lib/libroc_shmem.so.1")
    if wanted and wanted == _versioned_name_in(runtime):
        ctypes.CDLL(str(runtime))


# A program that never imports PyTorch must not suffer from a broken one, and init refuses a process with two runtimes.
with suppress(OSError):
    _load_pytorchs_runtime()
