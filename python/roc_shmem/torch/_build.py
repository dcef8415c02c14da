"""Compiles the backend for the running PyTorch, whose C++ interfaces have no stable ABI, and loads it."""

import fcntl
import hashlib
import importlib.util
import os
import shlex
import subprocess
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

import torch

from .. import PREFIX

_SOURCES = Path(__file__).parent / "native"
_MODULE = "roc_shmem.torch._backend"


def _place() -> Path:
    """Its name stands for all that the module depends on."""
    digest = hashlib.sha256(f"{torch.version.git_version} {Path(torch.__file__).resolve()}".encode())
    digest.update(os.environ.get("CXXFLAGS", "").encode())
    for path in sorted([*_SOURCES.iterdir(), *(PREFIX / "include/roc_shmem").glob("*.h")]):
        digest.update(path.read_bytes())
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "torch_extensions")
    name = f"{torch.__version__}-{digest.hexdigest()[:16]}{sysconfig.get_config_var('EXT_SUFFIX')}"
    return Path(os.environ.get("TORCH_EXTENSIONS_DIR") or cache, "roc_shmem", name)


def compile_against_pytorch(source: Path, output: Path) -> None:
    from torch.utils import cpp_extension

    headers = [*cpp_extension.include_paths(), sysconfig.get_path("include"), PREFIX / "include"]
    command = [*shlex.split(os.environ.get("CXX") or "c++"), "-std=c++20", "-O2", "-shared", "-fPIC"]
    command += ["-fvisibility=hidden", f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}"]
    command += [*shlex.split(os.environ.get("CXXFLAGS", "")), *(f"-isystem{folder}" for folder in headers)]
    # Every one of these libraries has been loaded, so the module needs no path to them.
    command += [str(source), "-o", str(output), *(f"-L{folder}" for folder in cpp_extension.library_paths())]
    command += ["-lc10", "-ltorch_cpu", "-ltorch_python", str(PREFIX / "lib/libroc_shmem.so.1")]
    try:
        subprocess.run(command, check=True, stderr=subprocess.PIPE, text=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise ImportError(
            f"could not compile {source.name} for PyTorch {torch.__version__}. That takes PyTorch 2.13 or later, "
            f"Python's headers, and a C++20 compiler, which CXX names.\n{getattr(error, 'stderr', error)}"
        ) from None


def _build(place: Path) -> None:
    """One process compiles, and the others wait for it. The module appears whole, or not at all."""
    place.parent.mkdir(parents=True, exist_ok=True)
    with place.with_suffix(".lock").open("w") as lock:
        # On a file system without locks, each process compiles.
        with suppress(OSError):
            fcntl.lockf(lock, fcntl.LOCK_EX)
        if place.exists():
            return
        print(f"roc_shmem: compiling the backend for PyTorch {torch.__version__}, once, as {place}", file=sys.stderr)
        unfinished = place.with_suffix(f".{os.urandom(4).hex()}")
        compile_against_pytorch(_SOURCES / "module.cpp", unfinished)
        unfinished.replace(place)


def _load() -> None:
    place = _place()
    if not place.exists():
        _build(place)
    spec = importlib.util.spec_from_file_location(_MODULE, place)
    assert spec and spec.loader
    sys.modules[_MODULE] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)


_load()
