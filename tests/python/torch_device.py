"""Makes torch_device.cpp a device of PyTorch's, and of the backend's. As a program, it compiles that file."""

import ctypes
import os
import subprocess
import types
from contextlib import contextmanager
from pathlib import Path

import torch
import torch.distributed as dist

import roc_shmem.torch
from roc_shmem.torch import _build

DEVICE = "privateuseone:0"
_LIBRARY = Path(os.environ["TORCH_EXTENSIONS_DIR"], "torch_device.so")

if __name__ == "__main__":
    flags = subprocess.check_output([roc_shmem.PREFIX / "bin/roc_shmem-cc", "--showme:compile"], text=True)
    os.environ["CXXFLAGS"] = f"-O0 {flags}"
    _build.compile_against_pytorch(Path(__file__).with_suffix(".cpp"), _LIBRARY)
    raise SystemExit

native = ctypes.CDLL(str(_LIBRARY))
native.register_device()
torch._register_device_module(
    "privateuseone", types.SimpleNamespace(is_available=lambda: True, current_device=lambda: 0, device_count=lambda: 1)
)
dist.Backend.backend_capability["roc_shmem"].append("privateuseone")
roc_shmem.torch.offer_symmetric_memory(torch.device(DEVICE))
_hip = ctypes.CDLL(str(roc_shmem.PREFIX / "lib/libroc_shmem.so.1"))


def hip(name, *arguments):
    assert getattr(_hip, f"hip{name}")(*arguments) == 0


def new_stream():
    stream = ctypes.c_void_p()
    hip("StreamCreateWithFlags", ctypes.byref(stream), 1)
    return stream


@contextmanager
def on(stream):
    native.set_current_stream(stream)
    try:
        yield stream
    finally:
        native.set_current_stream(None)


def captured(action):
    """Returns a function that replays what the action enqueues."""
    graph, executable = ctypes.c_void_p(), ctypes.c_void_p()
    with on(new_stream()) as stream:
        hip("StreamBeginCapture", stream, 0)
        action(stream)
        hip("StreamEndCapture", stream, ctypes.byref(graph))
    hip("GraphInstantiate", ctypes.byref(executable), graph, None, None, ctypes.c_size_t(0))
    return lambda: hip("GraphLaunch", executable, None)
