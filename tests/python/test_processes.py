"""What takes a process of its own: importing, the life of a job, Ctrl-C, a lost peer, and extensions."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import roc_shmem

PRELUDE = """
import contextlib, ctypes, os, signal, sys, threading, time, pytest, roc_shmem as shmem

hip = ctypes.CDLL(str(shmem.PREFIX / "lib/libroc_shmem.so.1"))
DEFAULT_JOB = ctypes.c_void_p(1)


def start_waiting(call, *arguments, daemon=False):
    "Returns, once a new thread is inside the call, that thread and a list for what it raises."
    raised = []

    def body():
        try:
            call(*arguments)
        except RuntimeError as error:
            raised.append(str(error))

    # This thread then runs again only when the other gives up the GIL, which it does inside the library.
    sys.setswitchinterval(100)
    thread = threading.Thread(target=body, daemon=daemon)
    thread.start()
    time.sleep(0.1)
    return thread, raised


def barrier_before_a_failure():
    "The other PE may fail the job before this one has left the barrier."
    with contextlib.suppress(shmem.JobFailed):
        shmem.barrier_all()


def soon(condition):
    "Waits for what another thread is about to bring about."
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()
"""


def run(program, pes=0, status=0, **settings):
    launcher = [sys.executable, "-m", "roc_shmem", "run", "-np", str(pes)] if pes else []
    text = PRELUDE + textwrap.dedent(program)
    environment = os.environ | settings | ({"ROC_SHMEM_ON_FAILURE": "return"} if status else {})
    job = subprocess.run(
        [*launcher, sys.executable, "-c", text], capture_output=True, text=True, timeout=100, env=environment
    )
    assert job.returncode == status and "Traceback" not in job.stderr, job.stderr
    return job.stdout


def test_importing_starts_nothing():
    run("""
        assert not {"torch", "triton", "numpy"} & set(sys.modules) and len(os.listdir("/proc/self/task")) == 1
        assert "libmpi" not in open("/proc/self/maps").read() and not shmem.is_initialized()
        assert not any(hasattr(ctypes.CDLL(None), name) for name in ("shmem_init", "hipMalloc", "rocshmem_my_pe"))
        for call in shmem.my_pe, shmem.barrier_all, shmem.quiet, shmem.fence, lambda: shmem.zeros(1):
            with pytest.raises(RuntimeError, match="init"):
                call()
    """)


def test_init_raises():
    run("""
        with pytest.raises(ValueError, match="has 3 bytes"):
            shmem.init(b"abc", 0, 1)
        with pytest.raises(ValueError, match="rank 2 is out of range"):
            shmem.init(shmem.get_unique_id(), 2, 1)
        os.environ["ROC_SHMEM_HEAP_SIZE"] = "lots"
        with pytest.raises(RuntimeError, match="lots"):
            shmem.init()
        del os.environ["ROC_SHMEM_HEAP_SIZE"]
        shmem.init(shmem.get_unique_id(), 0, 1)
        assert shmem.n_pes() == 1
    """)


def test_the_options_of_init():
    run(
        """
        import numpy
        sys.addaudithook(lambda event, _: event == "os.putenv" and pytest.fail("the environment was changed"))
        shmem.init(timeout=0.2, gpu=1, heap="host", heap_size=1 << 20)
        shmem.init(timeout=100)
        flag = shmem.zeros(1, "int64")
        assert hip.roc_shmem_host_device(b"test", DEFAULT_JOB) == 1
        assert hip.roc_shmem_host_heap_device(b"test", DEFAULT_JOB) == -1
        with pytest.raises(MemoryError):
            shmem.empty(1 << 21, "uint8")
        with pytest.raises(shmem.JobFailed, match="0.2 s"):
            shmem.wait_until(flag, "==", 1)
        shmem.finalize(), shmem.finalize()
        shmem.init(gpu="none")
        assert shmem.zeros(1).tolist() == [0] and hip.roc_shmem_host_device(b"test", DEFAULT_JOB) == -1
    """,
        ROC_SHMEM_CPU_DEVICES="2",
        ROC_SHMEM_TIMEOUT="50",
    )


def test_what_outlives_its_job():
    run(
        """
        import numpy
        shmem.init()
        array, team = shmem.zeros(3), shmem.create_team([0, 1])
        own, other = numpy.asarray(array), numpy.asarray(shmem.peer(array, 1 - shmem.my_pe()))
        own[:] = 5
        shmem.finalize()
        shmem.init()
        shmem.zeros(3), shmem.create_team([0, 1])
        for use in array.numpy, lambda: shmem.free(array), lambda: shmem.barrier(team):
            with pytest.raises(RuntimeError, match="belongs to a job that has ended"):
                use()
        assert own.tolist() == other.tolist() == [5] * 3
        with pytest.raises(ValueError, match="not symmetric"):
            shmem.put(own, own, 0)
    """,
        pes=2,
    )


@pytest.mark.parametrize("heap", ["host", "device"])
def test_a_heap_goes_with_its_last_view(heap):
    run(
        """
        import numpy

        def is_mapped(address):
            ranges = (line.split()[0].split("-") for line in open("/proc/self/maps") if "memfd" in line)
            return any(int(low, 16) <= address < int(high, 16) for low, high in ranges)

        with shmem.Job(shmem.get_unique_id(), 0, 1) as job:
            view = numpy.asarray(job.zeros(3))
        address = view.ctypes.data
        assert is_mapped(address) and view.tolist() == [0] * 3
        del view
        assert soon(lambda: not is_mapped(address))

        for starts_another in False, True:
            shmem.init()
            array = shmem.zeros(3)
            views = [numpy.asarray(shmem.peer(array, pe)) for pe in range(2)]
            addresses = [view.ctypes.data for view in views]
            shmem.finalize()
            if starts_another:
                shmem.init()
                gate = shmem.zeros(1, "uint64")
                shmem.wait_until(gate, "==", 1, stream=0)
            del views[0]
            assert all(map(is_mapped, addresses)) and views[0].tolist() == [0] * 3
            del views[0]
            if starts_another:
                gate[0] = 1
                shmem.finalize()
            assert soon(lambda: not any(map(is_mapped, addresses)))
    """,
        pes=2,
        ROC_SHMEM_HEAP=heap,
    )


def test_finalize_lets_go_of_what_streams_and_graphs_had():
    run("""
        import numpy, weakref
        shmem.init()
        inbox, stream, graph = shmem.zeros(2), ctypes.c_void_p(), ctypes.c_void_p()
        sources = [numpy.ones(2), numpy.ones(2)]
        references = [weakref.ref(each) for each in sources]
        shmem.wait_until(inbox[0], "==", 1, stream=0)
        shmem.put(inbox, sources.pop(), 0, stream=0)
        assert hip.hipStreamCreateWithFlags(ctypes.byref(stream), 1) == hip.hipStreamBeginCapture(stream, 2) == 0
        shmem.put(inbox, sources.pop(), 0, stream=stream.value)
        assert hip.hipStreamEndCapture(stream, ctypes.byref(graph)) == 0
        assert all(each() is not None for each in references)
        inbox[0] = 1
        shmem.finalize()
        assert all(each() is None for each in references) and hip.hipGraphDestroy(graph) == 0
    """)


def test_finalize_and_destroy_send_other_threads_out():
    run(
        """
        for ending in "finalize", "fail", "destroy":
            shmem.init()
            flag, team = shmem.zeros(1, "int64"), shmem.create_team([0, 1])
            waits = [start_waiting(shmem.wait_until, flag, "==", 1)]
            barrier_before_a_failure()
            if shmem.my_pe() == 0:
                waits.append(start_waiting(shmem.barrier, team))
                {"finalize": shmem.finalize, "fail": lambda: shmem.fail("abort"), "destroy": team.destroy}[ending]()
            else:
                waits[0][0].join()
            shmem.finalize()
            for thread, raised in waits:
                thread.join()
                assert len(raised) == 1
        shmem.init()
        thread, raised = start_waiting(shmem.wait_until, shmem.zeros(1, "int64"), "==", 1)
        shmem.finalize()
        thread.join()
        assert raised == ["the job was finalized during this call"] and shmem.failure() is None
        shmem.init()
        flag = shmem.zeros(1, "int64")
        barrier_before_a_failure()
        if shmem.my_pe() == 0:
            thread, raised = start_waiting(shmem.finalize)
            shmem.fail("the others never came")
            thread.join()
        else:
            with pytest.raises(shmem.JobFailed):
                shmem.wait_until(flag, "==", 1)
    """,
        pes=2,
    )


def test_a_signal_handler_may_finalize():
    run("""
        def by_another_thread():
            thread = threading.Thread(target=shmem.finalize)
            thread.start(), thread.join()

        for finalize in shmem.finalize, by_another_thread:
            shmem.init()
            flag = shmem.zeros(1, "int64")
            thread, raised = start_waiting(shmem.wait_until, flag, "==", 1)
            signal.signal(signal.SIGALRM, lambda *_: finalize())
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            with pytest.raises(RuntimeError, match="finalized"):
                shmem.wait_until(flag, "==", 1)
            thread.join()
            assert raised and not hip.roc_shmem_host_initialized() & 1
    """)


def test_ending_a_job_disturbs_only_its_own_calls():
    run("""
        def new_job():
            job = shmem.Job(shmem.get_unique_id(), 0, 1)
            return job, job.zeros(1, "int64")

        def waiting(job, flag):
            return start_waiting(job.wait_until, flag, "==", 1, daemon=True)

        bystander, its_flag = new_job()
        thread, raised = waiting(bystander, its_flag)

        shmem.init()
        (closed, flag), (aborted, other_flag) = new_job(), new_job()
        waits = [waiting(closed, flag), waiting(aborted, other_flag), waiting(shmem, shmem.zeros(1, "int64"))]
        ends = [closed.close, lambda: aborted.abort("it is late"), shmem.finalize]
        for end, words in zip(ends, ["was closed during", "PE 0 gave up: it is late", "was finalized during"]):
            assert all(each.is_alive() for each, _ in waits)
            end()
            waits[0][0].join()
            assert words in waits.pop(0)[1][0]
        aborted.close()

        # This close waits for a stream, which waits for ever.
        job, flag = new_job()
        job.wait_until(flag, "==", 1, stream=0)
        handle = ctypes.c_void_p(job.team._handle)
        closer, _ = start_waiting(job.close)
        ask = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: hip.roc_shmem_host_job_team(b"test", handle))
        assert soon(lambda: hip.roc_shmem_host_try(ask, None, None, None))
        with pytest.raises(RuntimeError, match="being closed"):
            job.my_pe()
        assert closer.is_alive() and job.failure() is None
        job.abort()
        closer.join()
        assert "while it was being closed" in job.failure()

        # A handler may close the job of the call that it interrupts, or any other.
        (job, flag), (other, _) = new_job(), new_job()
        signal.signal(signal.SIGALRM, lambda *_: (other.close(), job.close()))
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        with pytest.raises(RuntimeError, match="was closed during"):
            job.wait_until(flag, "==", 1)
        assert job.closed and other.closed and job.failure() is None

        its_flag[0] = 1
        thread.join()
        assert not raised and bystander.failure() is None
        # Python exits while the job is live, and a thread is in one of its calls.
        start_waiting(bystander.wait_until, its_flag, "==", 2, daemon=True)
    """)


DOOMED_MEMBER = """
import sys, roc_shmem
job = roc_shmem.Job(bytes.fromhex(sys.argv[1]), 1, 2)
words = job.zeros(3, "int64")
job.atomic_set(words[0], 7, 0)
job.wait_until(words[2], "==", 1)
"""


@pytest.mark.parametrize("per_node", [2, 1])
def test_one_job_loses_a_member_and_the_other_goes_on(per_node):
    run(
        f"""
        import subprocess

        def lose_a_member(stream):
            unique_id = shmem.get_unique_id()
            member = subprocess.Popen([sys.executable, "-c", {DOOMED_MEMBER!r}, unique_id.hex()])
            with shmem.Job(unique_id, 0, 2) as doomed:
                words = doomed.zeros(3, "int64")
                doomed.wait_until(words[0], "==", 7)
                doomed.reduce(words[1], words[1], stream=stream.value)
                member.kill(), member.wait()
                with pytest.raises(shmem.JobFailed, match="PE 1"):
                    doomed.wait_until(words[2], "==", 1)
                assert hip.hipStreamSynchronize(stream) == 0
            assert doomed.failed_pe() == 1 and "PE 1" in doomed.failure()

        shmem.init()
        me, unique_id = shmem.my_pe(), bytearray(shmem.get_unique_id())
        shmem.broadcast(unique_id, unique_id, 0)
        shmem.finalize()
        streams = [ctypes.c_void_p(), ctypes.c_void_p()]
        assert all(hip.hipStreamCreateWithFlags(ctypes.byref(each), 1) == 0 for each in streams)
        with shmem.Job(bytes(unique_id), me, 2) as lasting:
            total = lasting.zeros(1, "int64")
            for turn in range(2):
                total[0] = turn + me
                # PE 0's reduction is in flight all the while, since PE 1 starts its own only after the barrier.
                if me == 0:
                    lasting.reduce(total, total, stream=streams[0].value)
                    lose_a_member(streams[1])
                lasting.barrier()
                if me == 1:
                    lasting.reduce(total, total, stream=streams[0].value)
                assert hip.hipStreamSynchronize(streams[0]) == 0 and total.item() == 2 * turn + 1
        assert lasting.failure() is None
    """,
        pes=2,
        ROC_SHMEM_PES_PER_NODE=str(per_node),
    )


def test_a_program_may_exit_or_fork_while_threads_are_in_calls():
    output = run(
        """
        class Lingering:
            "Keeps the interpreter shutting down for longer than a wait takes to ask for the GIL."

            def __del__(self, sleep=time.sleep, barrier=shmem.barrier_all, write=os.write):
                sleep(0.2), barrier(), write(1, b"late\\n")

        def put_for_ever():
            while True:
                shmem.atomic_add(words[1], 1, 1 - shmem.my_pe())

        shmem.init()
        words = shmem.zeros(2, "int64")
        start_waiting(shmem.wait_until, words[0], "==", 1, daemon=True)
        if not (child := os.fork()):
            shmem.finalize()
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
        start_waiting(put_for_ever, daemon=True)
        lingering = Lingering()
    """,
        pes=2,
    )
    assert output == "late\n" * 2


@pytest.mark.parametrize(
    ("gpu", "per_node", "device"),
    [("discrete", 1, 0), ("no-large-bar", 2, 0), ("no-large-bar", 1, -1), ("none", 2, -1)],
)
def test_the_heap_is_on_the_gpu_if_it_can_be(gpu, per_node, device):
    run(
        f"""
        shmem.init()
        array = shmem.zeros(2)
        shmem.put(array, 5, 1 - shmem.my_pe())
        shmem.barrier_all()
        assert array.tolist() == [5, 5] and hip.roc_shmem_host_heap_device(b"test", DEFAULT_JOB) == {device}
    """,
        pes=2,
        ROC_SHMEM_CPU_GPU=gpu,
        ROC_SHMEM_PES_PER_NODE=str(per_node),
    )


def test_the_gpu_is_that_of_the_local_rank_and_a_stream_takes_no_others_tensor():
    run(
        """
        import numpy

        class Tensor:
            "Host memory that says that it is on a ROCm device."

            def __init__(self, device):
                self.device = device

            def __dlpack__(self, **options):
                capsule, open_capsule = numpy.ones(2).__dlpack__(), ctypes.pythonapi.PyCapsule_GetPointer
                open_capsule.restype = ctypes.c_void_p
                place = open_capsule(ctypes.py_object(capsule), b"dltensor") + ctypes.sizeof(ctypes.c_void_p)
                (ctypes.c_int32 * 2).from_address(place)[:] = 10, self.device
                return capsule

        shmem.init()
        own = 2 + shmem.my_pe()
        shmem.finalize()
        assert hip.hipSetDevice(0) == 0
        os.environ["LOCAL_RANK"] = str(own)
        shmem.init()
        array = shmem.zeros(2)
        assert hip.roc_shmem_host_heap_device(b"test", DEFAULT_JOB) == own
        with pytest.raises(ValueError, match=f"source is on GPU 1, but PE {shmem.my_pe()} uses GPU {own}"):
            shmem.put(array, Tensor(1), 0, stream=0)
        with pytest.raises(ValueError, match="dest is on GPU 1"):
            shmem.reduce(Tensor(1), array, stream=0)
        shmem.put(array, Tensor(1), shmem.my_pe())
        shmem.reduce(array, Tensor(own), stream=0)
        assert hip.hipStreamSynchronize(None) == 0 and array.tolist() == [2, 2]
    """,
        pes=2,
        ROC_SHMEM_CPU_DEVICES="4",
    )


def test_a_module_gets_its_state_beside_a_waiting_kernel():
    run("""
        shmem.init()
        gate, state = shmem.zeros(1, "uint64"), shmem.zeros(64, "uint8")
        shmem.wait_until(gate, "==", 1, stream=0)
        place = ctypes.c_void_p(state.data_ptr()), ctypes.c_size_t(state.nbytes)
        assert hip.roc_shmem_host_attach_module(b"test", 0, *place, None) == 0
        is_filled = state.numpy().any()
        gate[0] = 1
        assert is_filled
    """)


def test_a_module_that_triton_has_unloaded_is_left_alone():
    run("""
        from unittest.mock import MagicMock
        for name in "triton", "triton.language", "triton.runtime", "triton.runtime.jit":
            sys.modules[name] = MagicMock(JITFunction=object)
        import triton, roc_shmem.triton
        attached = []
        shmem._native.attach_module = lambda module: not attached.append(module)
        for hook, module in ("kernel_load_end_hook", 1), ("kernel_load_end_hook", 2), ("kernel_unload_hook", 1):
            for added in getattr(triton.knobs.runtime, hook).add.call_args_list:
                added.args[0](module, "function", "name", {}, "hash")
        shmem.init()
        assert attached == [1, 2, 2]
    """)


def build_library(path, *options):
    path.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cc", "-shared", "-o", path, "-Wl,--no-as-needed", *options, "-xc", "/dev/null"], check=True)
    return path


@pytest.mark.parametrize(("holder", "version"), [("torch", 6), ("_rocm_sdk_core", 6), ("torch", 7)])
def test_the_library_takes_pytorchs_hip_runtime(holder, version, tmp_path):
    """Empty libraries stand for the runtimes, and for a library of the amd platform."""
    system = build_library(tmp_path / "rocm/libamdhip64.so.6", "-Wl,-soname,libamdhip64.so.6")
    wheel = build_library(tmp_path / holder / "lib/libamdhip64.so", f"-Wl,-soname,libamdhip64.so.{version}")
    (tmp_path / "torch").mkdir(exist_ok=True)
    (tmp_path / "torch/__init__.py").write_text("raise AssertionError('it was imported')")
    library = build_library(tmp_path / "roc_shmem/lib/libroc_shmem.so.1", system, f"-Wl,-rpath,{system.parent}")
    for source in roc_shmem.PREFIX.glob("*.py"):
        shutil.copy(source, tmp_path / "roc_shmem")
    (tmp_path / "roc_shmem/_native.py").write_text(
        f"import ctypes, sys\nctypes.CDLL('{library}')\nprint(open('/proc/self/maps').read())\nsys.exit()"
    )
    maps = subprocess.check_output([sys.executable, "-c", "import roc_shmem"], cwd=tmp_path, text=True)
    assert {word for word in maps.split() if "libamdhip64" in word} == {str(wheel if version == 6 else system)}


def test_init_refuses_two_hip_runtimes(tmp_path):
    first, second = (build_library(tmp_path / name) for name in ("libamdhip64.so", "libamdhip64.so.7"))
    run(f"""
        ctypes.CDLL("{first}")
        shmem.init()
        shmem.finalize()
        ctypes.CDLL("{second}")
        with pytest.raises(RuntimeError, match="two HIP runtimes, {first} and {second}"):
            shmem.init()
    """)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("reduce", "shmem.reduce(words, words, 'sum' if me else 'mean')"),
        ("put_signal", "shmem.wait_until(flag, '==', 1) if me else shmem.put_signal(words, b'', flag, 1, 1)"),
    ],
)
def test_a_peer_that_waits_for_a_refused_call_is_told(name, call):
    run(
        f"""
        shmem.init()
        me, words, flag = shmem.my_pe(), shmem.zeros(2, "int64"), shmem.zeros(1, "uint64")
        if me == 0:
            with pytest.raises((TypeError, ValueError)):
                {call}
        with pytest.raises(shmem.JobFailed, match="PE 0 was refused, {name}"):
            ({call}) if me else shmem.wait_until(words, "==", 9)
    """,
        pes=2,
    )


def test_waits_answer_ctrl_c():
    run(
        """
        def interrupted(call):
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
            with pytest.raises(KeyboardInterrupt):
                call()

        signal.signal(signal.SIGINT, signal.default_int_handler)
        shmem.init()
        flag = shmem.zeros(1, "int64")
        interrupted(lambda: shmem.wait_until(flag, "==", 1))
        barrier_before_a_failure()
        if shmem.my_pe() == 0:
            interrupted(shmem.barrier_all)
        with pytest.raises(shmem.JobFailed, match="PE 0 was interrupted"):
            shmem.wait_until(flag, "==", 1)
        shmem.finalize()
    """,
        pes=2,
    )


def test_a_lost_peer_raises_on_the_survivors():
    output = run(
        """
        import torch, torch.distributed as dist, roc_shmem.torch
        shmem.init()
        dist.init_process_group("roc_shmem", store=dist.HashStore(), rank=shmem.my_pe(), world_size=2)
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 2))
        loss = model(torch.ones(2)).sum()
        dist.barrier()
        if shmem.my_pe() == 1:
            signal.alarm(1), signal.pause()
        message = dist.irecv(torch.ones(1), 1)
        for call in loss.backward, message.wait, dist.barrier, shmem.barrier_all:
            with pytest.raises(RuntimeError, match="PE 1 died"):
                call()
        dist.destroy_process_group()
        shmem.finalize()
        print("lost", shmem.failed_pe())
    """,
        pes=2,
        status=128 + 14,
    )
    assert output == "lost 1\n"


def test_an_extension_shares_the_job(tmp_path):
    Path(tmp_path, "part.c").write_text(
        "#include <shmem.h>\nvoid fill(long *word) { shmem_long_p(word, 42, 0); shmem_quiet(); }\n"
    )
    Path(tmp_path, "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nproject(part C)\nfind_package(roc_shmem REQUIRED)\n"
        "add_library(part MODULE part.c)\ntarget_link_libraries(part roc_shmem::roc_shmem)\n"
    )
    subprocess.run(["cmake", ".", f"-DCMAKE_PREFIX_PATH={roc_shmem.PREFIX}"], cwd=tmp_path, check=True)
    subprocess.run(["cmake", "--build", "."], cwd=tmp_path, check=True)
    run(f"""
        shmem.init()
        word = shmem.zeros(1, "int64")
        ctypes.CDLL("{tmp_path}/libpart.so").fill(ctypes.c_void_p(word.data_ptr()))
        assert word.item() == 42
    """)
