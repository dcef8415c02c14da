"""The API, on the default job and then on a Job. Every PE of a launch runs this file."""

import array
import ctypes
import gc
import os
import pickle
import threading
import weakref

import numpy as np
import pytest

import roc_shmem as shmem

TYPES = ["int8", "uint16", "int32", "uint64", "float16", "float32", "float64", "complex64", "bool"]
IS_DISCRETE = "ROC_SHMEM_CPU_GPU" in os.environ
me = pes = right = left = 0
# The cpu platform's HIP is in the library.
hip = ctypes.CDLL(str(shmem.PREFIX / "lib/libroc_shmem.so.1"))


class Stream(ctypes.c_void_p):
    @property
    def cuda_stream(self):
        return self.value

    def synchronize(self):
        assert hip.hipStreamSynchronize(self) == 0


@pytest.fixture(scope="module", autouse=True, params=["default", "object"])
def job(request):
    global me, pes, right, left
    shmem.init()
    me, pes = shmem.my_pe(), shmem.n_pes()
    right, left = (me + 1) % pes, (me - 1) % pes
    if request.param == "default":
        yield
        shmem.finalize()
        return
    unique_id, neighbours = bytearray(shmem.get_unique_id() if me == 0 else 128), shmem.TEAM_SHARED.pes()
    shmem.broadcast(unique_id, unique_id, 0)
    shmem.finalize()
    # The job's methods take the place of the package's functions.
    with shmem.Job(bytes(unique_id), me, pes) as made, pytest.MonkeyPatch.context() as patch:
        for name in set(shmem.__all__) & set(dir(made)):
            patch.setattr(shmem, name, getattr(made, name))
        patch.setattr(shmem, "TEAM_WORLD", made.team)
        patch.setattr(shmem, "TEAM_SHARED", made.create_team(neighbours))
        yield
    assert made.failure() is None


@pytest.fixture(autouse=True)
def in_step(job):
    shmem.barrier_all()


@pytest.fixture
def stream():
    made = Stream()
    assert hip.hipStreamCreate(ctypes.byref(made)) == 0
    yield made
    assert hip.hipStreamDestroy(made) == 0


@pytest.fixture
def gate(stream):
    """Stops the stream until it is called."""
    word = shmem.zeros(1, "uint64")
    shmem.wait_until(word, "==", 1, stream=stream)

    def run_stream():
        shmem.signal_set(word, 1, me)
        stream.synchronize()

    yield run_stream
    run_stream()


def values(pe, shape, dtype="int64"):
    return np.random.default_rng(pe).integers(4, size=shape).astype(dtype)


def filled(shape, dtype="int64"):
    made = shmem.empty(shape, dtype)
    made[...] = values(me, shape, dtype)
    shmem.barrier_all()
    return made


@pytest.mark.parametrize("dtype", TYPES)
def test_put_and_get(dtype):
    heap, got = shmem.zeros((3, 5), dtype), np.empty((3, 5), dtype)
    assert (heap.shape, heap.dtype, heap.nbytes) == (got.shape, got.dtype, got.nbytes)
    shmem.put(heap, values(me, (3, 5), dtype), right)
    shmem.barrier_all()
    shmem.get(got, heap, right)
    assert (heap == values(left, (3, 5), dtype)).all() and (got == values(me, (3, 5), dtype)).all()
    shmem.free(heap)


def test_any_object_is_a_local_side():
    heap = shmem.zeros((4, 2), "uint8")
    for row, source in zip(heap, [b"ab", array.array("B", b"cd"), [101, 102], 103], strict=True):
        shmem.put(row, source, right)
    shmem.barrier_all()
    got = bytearray(2)
    shmem.get(got, heap[1], right)
    assert heap.numpy().tobytes() == b"abcdefgg" and got == b"cd"


def test_ctypes_objects_are_buffers():
    for kind, dtype in (ctypes.c_int32, "int32"), (ctypes.c_double, "float64"), (ctypes.c_bool, "bool"):
        heap, got = shmem.zeros((2, 2), dtype), (kind * 2 * 2)()
        shmem.put(heap, (kind * 2 * 2)((1, 0), (1, 1)), me)
        shmem.put(heap[1, 0], kind(0), me)
        shmem.get(got, heap, me)
        assert [list(row) for row in got] == [[1, 0], [0, 1]]
    text, total = ctypes.create_string_buffer(b"ab" if me == 0 else b"--"), ctypes.c_long(1)
    shmem.broadcast(text, text, 0)
    shmem.reduce(total, total)
    assert (text.value, total.value) == (b"ab", pes)


OVERLAPS = [
    (np.s_[:], np.s_[::-1]),
    (np.s_[1:], np.s_[:-1]),
    (np.s_[:-1], np.s_[1:]),
    (np.s_[2::2], np.s_[:-2:2]),
    (np.s_[::2], np.s_[1::2]),
    (np.s_[::2], np.s_[::2]),
    (np.s_[:], np.s_[:]),
]


@pytest.mark.parametrize("count", [8, 40000])
def test_an_overlapping_transfer_reads_before_it_writes(count):
    heap, signal = shmem.empty(count, "int32"), shmem.zeros(1, "uint64")
    neighbour = shmem.TEAM_SHARED.pes()[shmem.TEAM_SHARED.my_pe() - 1]
    theirs = shmem.peer(heap, neighbour)
    for pe, move in [
        (me, lambda to, of: heap.__setitem__(to, heap[of])),
        (me, lambda to, of: shmem.put_signal(heap[to], np.asarray(heap)[of], signal, 1, me, op="add", blocking=False)),
        (me, lambda to, of: shmem.get(heap[to], heap[of], me)),
        (neighbour, lambda to, of: theirs.__setitem__(to, theirs[of])),
        (neighbour, lambda to, of: shmem.get(theirs[to], heap[of], neighbour)),
    ]:
        for to, of in OVERLAPS:
            model = np.arange(count, dtype="int32")
            shmem.put(heap, model, pe)
            shmem.quiet()
            move(to, of)
            shmem.barrier_all()
            model[to] = model[of].copy()
            assert (heap == model).all(), (to, of)
            shmem.barrier_all()
    assert signal.item() == len(OVERLAPS)


def test_a_collective_reads_before_it_writes():
    heap, total = shmem.empty(8, "int64"), sum(values(pe, 8) for pe in range(pes))
    for to, of in OVERLAPS:
        heap[:] = values(me, 8)
        shmem.reduce(heap[to], heap[of])
        assert (heap[to] == total[of]).all(), (to, of)


def test_random_views_match_numpy():
    random, shape = np.random.default_rng(7), (5, 6, 4)
    heap = shmem.empty(shape, "int32")

    def index(length):
        if random.random() < 0.25:
            return int(random.integers(-length, length))
        start, stop = (int(each) if random.random() < 0.5 else None for each in random.integers(-7, 7, 2))
        return slice(start, stop, int(random.choice([1, 1, 2, -1, -3])))

    for _ in range(60):
        key = tuple(index(length) for length in shape[: random.integers(4)]) + (...,)
        model = np.zeros(shape, "int32")
        assert heap[key].shape == model[key].shape
        heap[...] = 0
        shmem.barrier_all()
        source, model[key] = (values(pe, (*model[key].shape[::-1], 2), "int32")[..., 1].T + 1 for pe in (me, left))
        shmem.put(heap[key], np.asarray(source), right)
        shmem.barrier_all()
        got = np.zeros(shape, "int32")
        shmem.get(got[key], heap[key], right)
        assert (heap == model).all() and (got[key] == source).all() and got.sum() == source.sum()
        shmem.barrier_all()


def test_arrays_with_no_elements(stream):
    nothing = shmem.zeros((0, 500), "int64")[:, 499]
    for empty in nothing, np.empty(0, "int64"):
        shmem.put(empty, nothing, right, stream=stream)
        shmem.get(nothing, empty, right)
        assert shmem.test(empty, "==", 1) and shmem.wait_until_any(empty, "==", 1) is None
        assert shmem.wait_until_some(empty, "==", 1) == []
        with pytest.raises(IndexError, match="PE 99"):
            shmem.put(empty, nothing, 99, stream=stream)


def test_a_non_blocking_put_keeps_its_source():
    heap = shmem.zeros(1 << 18, "int64")
    shmem.put(heap, values(me, 1 << 18), right, blocking=False)
    gc.collect()
    np.full(1 << 18, -1)
    shmem.barrier_all()
    assert (heap == values(left, 1 << 18)).all()


def test_exports_share_memory():
    heap = shmem.zeros((4, 3), "float32")
    np.asarray(heap)[1] = 1
    np.from_dlpack(heap[::-1, 2])[0] = 2
    assert heap.tolist() == [[0, 0, 0], [1, 1, 1], [0, 0, 0], [0, 0, 2]]
    assert memoryview(heap).shape == (4, 3) and np.asarray(heap).ctypes.data == heap.data_ptr()
    shmem.barrier_all()
    shmem.put(np.asarray(heap)[0], [me] * 3, right)
    shmem.barrier_all()
    assert heap[0].tolist() == [left] * 3


def test_a_peers_view():
    heap = filled(6)
    for pe in range(pes):
        view = shmem.peer(heap[1:], pe)
        assert (view is not None) == (pe in shmem.TEAM_SHARED.pes())
        if view is None:
            continue
        assert (view[::2] == values(pe, 6)[1::2]).all()
        if IS_DISCRETE and pe != me:
            with pytest.raises(BufferError):
                np.asarray(view)
        else:
            assert (np.asarray(view) == values(pe, 6)[1:]).all()


def test_a_block_is_not_reused_while_any_pe_views_it():
    first = shmem.zeros(1 << 20, "uint8")
    address, view = first.data_ptr(), np.asarray(first) if me == 1 else None
    shmem.free(first)
    for use in first.numpy, first.data_ptr, lambda: np.asarray(first), lambda: first[0], lambda: shmem.free(first):
        with pytest.raises(RuntimeError, match="freed"):
            use()
    if me == 1:
        with pytest.raises(RuntimeError, match="freed"):
            shmem.put(view[:1], b"x", 0)
    assert shmem.zeros(1 << 20, "uint8").data_ptr() != address
    del view
    assert shmem.zeros(1 << 20, "uint8").data_ptr() == address


def test_the_collector_frees_nothing():
    address = shmem.zeros(10).data_ptr()
    gc.collect()
    assert shmem.zeros(10).data_ptr() != address


def test_signals_and_waits():
    heap, signals = shmem.zeros(4, "int16"), shmem.zeros(3, "uint64")
    assert not shmem.test(signals, "!=", 0)
    shmem.barrier_all()
    shmem.put_signal(heap[::2], [me, me], signals[2], 5, right)
    assert shmem.wait_until_any(signals[1:], ">=", 5) == 1 and heap.tolist() == [left, 0, left, 0]
    shmem.signal_add(signals[0], 2, right)
    shmem.wait_until(signals[0], "==", 2)
    assert shmem.wait_until_some(signals, ">", 0) == [0, 2] and shmem.signal_fetch(signals[2]) == 5


def test_a_wait_releases_the_gil():
    flag = shmem.zeros(1, "int32")
    timer = threading.Timer(0.05, shmem.put, (flag, -1, me))
    timer.start()
    shmem.wait_until(flag, "<", 0)
    timer.join()
    assert flag.item() == -1


def test_atomics_and_locks():
    counter, real, lock, guarded = (shmem.zeros((), dtype) for dtype in ("int32", "float64", "int64", "int64"))
    tickets = np.empty(pes, "int64")
    shmem.fcollect(tickets, np.array([shmem.atomic_fetch_add(counter, -1, 0)]))
    shmem.atomic_add(real, 0.5, 1)
    seen = np.empty((), "int64")
    with shmem.lock(lock):
        shmem.get(seen, guarded, 0)
        shmem.put(guarded, int(seen) + 1, 0)
    shmem.barrier_all()
    assert sorted(-tickets) == list(range(pes))
    assert (shmem.atomic_fetch(real, 1), shmem.atomic_fetch(guarded, 0)) == (pes / 2, pes)
    shmem.barrier_all()
    if me == 0:
        assert shmem.atomic_compare_swap(counter, 0, 12, 2) == 0 and shmem.atomic_fetch_op(counter, "xor", 5, 2) == 12
        assert shmem.atomic_swap(counter, 1, 2) == 9


@pytest.mark.parametrize("count", [0, 2, 30000])
@pytest.mark.parametrize("on_stream", [False, True])
def test_collectives(count, on_stream, stream):
    shape = (pes, count)
    everyone = np.array([values(pe, shape) for pe in range(pes)])
    source = filled(shape) if on_stream else np.asfortranarray(everyone[me])

    def check(expected, call, *arguments, source=source):
        dest = shmem.zeros(expected.shape, "int64") if on_stream else np.zeros((*expected.shape, 2), "int64")[..., 0]
        call(dest, source, *arguments, stream=stream if on_stream else None)
        stream.synchronize()
        assert (dest == expected).all()

    check(everyone[1], shmem.broadcast, 1)
    check(everyone, shmem.fcollect)
    check(np.concatenate([everyone[pe, :pe] for pe in range(pes)]), shmem.collect, source=source[:me])
    check(everyone[:, me], shmem.alltoall)
    check(everyone.max(0), shmem.reduce, "max")
    check(everyone.sum(0)[me], shmem.reduce_scatter)
    check(everyone[: me + 1].sum(0), shmem.inscan)
    check(everyone[:me].sum(0), shmem.exscan)


def test_reduce_rmsnorm(stream):
    terms = [np.arange(48, dtype="float32").reshape(2, 3, 8) * (pe + 1) / 16 for pe in range(pes)]
    hidden, residual, weight = (shmem.empty(shape, "float16") for shape in ((2, 3, 8), (2, 3, 8), 8))
    hidden[...], residual[...], weight[...] = terms[me].astype("float16"), -2, np.arange(8, dtype="float16")
    shmem.reduce_rmsnorm(hidden, residual, hidden, residual, weight, 0.5, stream=stream)
    stream.synchronize()
    added = sum(terms) - 2
    assert (residual == added.astype("float16")).all()
    normed = added / np.sqrt((added**2).mean(-1, keepdims=True) + 0.5) * np.arange(8)
    assert np.allclose(np.asarray(hidden), normed, rtol=2**-10, atol=0)
    for error, text, arguments, where in (
        (ValueError, "as many as a row", (hidden, residual, hidden, residual, weight[:4]), stream),
        (ValueError, "residual has 24 elements", (hidden, residual, hidden, residual[0], weight), stream),
        (TypeError, "must be float32", (filled(8),) * 5, stream),
        (ValueError, "needs a stream", (hidden, residual, hidden, residual, weight), None),
    ):
        with pytest.raises(error, match=text):
            shmem.reduce_rmsnorm(*arguments, 0.5, stream=where)
    # Making the calls after all takes back the notices that their refusals left.
    shmem.sync(stream=stream)
    shmem.sync()
    stream.synchronize()


def test_alltoallv():
    dest = np.zeros(me * pes, "int32")
    shmem.alltoallv(dest, [me] * pes, np.repeat(10 * np.arange(pes, dtype="int32") + me, range(pes)), range(pes))
    assert dest.tolist() == [10 * me + pe for pe in range(pes) for _ in range(me)]


def test_transfers_on_a_stream(stream):
    source, inbox, got, signal = (
        filled((4, 4)),
        shmem.zeros((4, 4), "int64"),
        shmem.zeros(4, "int64"),
        shmem.zeros(1, "uint64"),
    )
    shmem.put_signal(inbox[:, 1], source[2], signal, 1, right, stream=stream)
    shmem.wait_until(signal, "==", 1, stream=stream.value)
    shmem.get(got, source[0], left, blocking=False, stream=stream)
    shmem.quiet(stream=stream)
    shmem.barrier_all(stream=stream)
    stream.synchronize()
    assert (inbox[:, 1] == values(left, (4, 4))[2]).all() and (got == values(left, (4, 4))[0]).all()


def temporary(contents, references):
    """An array that a kernel can reach, and that spoils its memory as it goes."""
    memory = shmem.empty(np.shape(contents), "int64")
    memory[...] = np.array(contents, "int64")
    made = np.asarray(memory)
    references.append(weakref.finalize(made, memory.__setitem__, ..., -1))
    references[-1].atexit = False
    return made


def test_a_stream_keeps_every_buffer_until_it_is_done(stream, gate):
    inbox, total, parts, made = shmem.zeros((2, 4), "int64"), shmem.zeros(4, "int64"), shmem.zeros(pes, "int64"), []
    shmem.put(inbox[0], temporary([7] * 4, made), right, stream=stream)
    shmem.put_signal(inbox[1, ::-1], temporary(range(8), made)[::2], temporary([0], made), 1, right, stream=stream)
    shmem.get(temporary([0] * 4, made), total, left, blocking=False, stream=stream)
    shmem.signal_set(temporary([0], made), 1, me, stream=stream)
    shmem.wait_until(temporary([3], made), "==", 3, stream=stream)
    shmem.barrier_all(stream=stream)
    shmem.reduce(total, temporary([1] * 4, made), stream=stream)
    shmem.inscan(temporary([0] * 4, made), total, stream=stream)
    shmem.alltoallv(
        parts,
        temporary([1] * pes, made),
        temporary([me] * pes, made),
        temporary([1] * pes, made),
        dest_displs=temporary(range(pes), made),
        source_displs=temporary(range(pes), made),
        stream=stream,
    )
    shmem.quiet()
    assert all(each.alive for each in made)
    gate()
    assert inbox.tolist() == [[7] * 4, [6, 4, 2, 0]] and (total == pes).all() and parts.tolist() == list(range(pes))
    shmem.barrier_all()
    assert not any(each.alive for each in made)


def test_a_block_is_not_reused_while_a_stream_needs_it(stream, gate):
    inbox, source = shmem.zeros(1 << 17, "int64"), filled(1 << 17)
    address = source.data_ptr()
    shmem.put(inbox, source, me, stream=stream)
    shmem.free(source)
    assert shmem.zeros(1 << 17, "int64").data_ptr() != address
    gate()
    assert (inbox == values(me, 1 << 17)).all() and shmem.zeros(1 << 17, "int64").data_ptr() == address


def test_a_graph_keeps_its_buffers_until_it_is_destroyed(stream):
    inbox, total, made = shmem.zeros(4, "int64"), shmem.zeros(4, "int64"), []
    sources = [temporary(range(8), made), temporary([1] * 4, made)]
    graph, executable = ctypes.c_void_p(), ctypes.c_void_p()
    assert hip.hipStreamBeginCapture(stream, 0) == 0
    shmem.put(inbox, sources.pop(0)[::2], me, stream=stream)
    shmem.reduce(total, sources.pop(), stream=stream)
    assert hip.hipStreamEndCapture(stream, ctypes.byref(graph)) == 0
    assert hip.hipGraphInstantiate(ctypes.byref(executable), graph, None, None, 0) == 0
    assert hip.hipGraphDestroy(graph) == 0
    for _ in range(2):
        inbox[:] = total[:] = 0
        assert hip.hipGraphLaunch(executable, stream) == 0
        stream.synchronize()
        assert inbox.tolist() == [0, 2, 4, 6] and (total == pes).all()
    assert hip.hipGraphExecDestroy(executable) == 0
    shmem.quiet()
    assert not any(each.alive for each in made)


def device_array(shape, dtype="int64"):
    """Memory that is not symmetric, and that the GPU reaches. The cpu platform's is open to NumPy too."""
    size, address = int(np.prod(shape)) * np.dtype(dtype).itemsize, ctypes.c_void_p()
    assert hip.hipMalloc(ctypes.byref(address), ctypes.c_size_t(size)) == 0
    return np.frombuffer((ctypes.c_char * size).from_address(address.value), dtype).reshape(shape)


def test_the_heap_grows():
    large = shmem.empty(100 << 20, "uint8")
    shmem.put(large[-3:], me, right)
    shmem.barrier_all()
    assert large[-3:].tolist() == [left] * 3
    shmem.free(large)


@pytest.mark.parametrize("make", [np.empty, device_array])
def test_a_registered_array_is_symmetric_and_kept_alive(make):
    array = make((6, 8), "int64")
    is_alive = weakref.ref(array)
    assert shmem.register(array) is array
    del array
    shmem.put(is_alive()[1::2, 2:6], values(me, (3, 4)), right)
    shmem.barrier_all()
    assert (is_alive()[1::2, 2:6] == values(left, (3, 4))).all()
    with pytest.raises(ValueError, match="overlap"):
        shmem.register(is_alive()[2:])
    with pytest.raises(ValueError, match="not a whole array"):
        shmem.unregister(is_alive()[:2])
    shmem.unregister(is_alive())
    assert is_alive() is None
    with pytest.raises(ValueError, match="differ in length"):
        shmem.register(make(1 + me, "int64"))


def test_unregister_waits_for_streams(stream):
    array, source, word = shmem.register(device_array(4)), filled(4), shmem.zeros(1, "uint64")
    shmem.wait_until(word, "==", 1, stream=stream)
    shmem.put(array, source, right, stream=stream)
    shmem.quiet(stream=stream)
    threading.Timer(0.05, shmem.signal_set, (word, 1, me)).start()
    shmem.unregister(array)
    stream.synchronize()
    shmem.barrier_all()
    assert (array == values(left, 4)).all()


def test_attachments_are_indexed_and_pickled():
    array = np.zeros((3 + me, 4), "float32")[::-1]
    is_alive, signal = weakref.ref(array), shmem.zeros(1, "uint64")
    everyone = shmem.attach_all(array)
    del array
    assert [(each.pe, each.shape, each.dtype) for each in everyone] == [(pe, (3 + pe, 4), "f4") for pe in range(pes)]
    column = pickle.loads(pickle.dumps(everyone[right][:3, 1]))
    shmem.put_signal(column, [me, 7, 8], signal, 1, right)
    shmem.wait_until(signal, "==", 1)
    assert is_alive()[:3].tolist() == [[0, value, 0, 0] for value in (left, 7, 8)]
    row = np.empty(4, "float32")
    shmem.get(row, everyone[right][0], right)
    assert row.tolist() == [0, me, 0, 0]
    for error, cause, action in [
        (ValueError, "attachment of PE", lambda: shmem.get(row, everyone[right][0], left)),
        (TypeError, "far side", lambda: shmem.put(everyone[right][0], everyone[me][0], right)),
        (ValueError, "only it can detach", lambda: shmem.detach(everyone[right])),
    ]:
        with pytest.raises(error, match=cause):
            action()
    shmem.barrier_all()
    shmem.detach(everyone[me])
    assert is_alive() is None
    fixed = shmem.attach(b"text")
    with pytest.raises(ValueError, match="read-only"):
        shmem.put(fixed, bytearray(4), me)
    shmem.detach(fixed)


@pytest.mark.parametrize("is_attached", [False, True])
def test_blocks_move_by_tables(stream, is_attached):
    cache, fresh, arrived = device_array((7, 2, 5)), filled((3, 2, 5)), shmem.zeros(1, "uint64")
    table = device_array(3, "int32")
    cache[:], table[:] = 0, [5, -1, 2]
    far = shmem.attach_all(cache) if is_attached else [shmem.register(cache)] * pes
    shmem.put_blocks_signal(far[right], table, fresh, None, arrived, 1, right, op="add", stream=stream)
    shmem.signal_consume(arrived, stream=stream)
    back = shmem.zeros((3, 2, 5), "int64")
    shmem.get_blocks(back, None, far[right], table, right, stream=stream)
    stream.synchronize()
    expected = np.zeros_like(cache)
    expected[[5, 2]] = values(left, (3, 2, 5))[::2]
    assert (cache == expected).all() and shmem.signal_fetch(arrived) == 0
    assert (back.numpy()[::2] == values(me, (3, 2, 5))[::2]).all() and not back[1].numpy().any()
    for error, cause, arguments in [
        (ValueError, "7 blocks of dest, but 3", (far[right], None, fresh, None)),
        (ValueError, "first axis", (far[right], table, fresh[:, 0], None)),
        (TypeError, "must be int32", (far[right], filled(3), fresh, None)),
    ]:
        with pytest.raises(error, match=cause):
            shmem.put_blocks(*arguments, right, stream=stream)
    shmem.barrier_all()
    shmem.detach(far[me]) if is_attached else shmem.unregister(cache)


def test_a_block_is_not_reused_while_a_thread_waits_on_it():
    flag, has_begun = shmem.zeros(1 << 17, "int64"), threading.Event()
    address = flag.data_ptr()

    class Value:
        """The wait converts its value once it has looked at its variable."""

        def __index__(self):
            has_begun.set()
            return 1

    waiter = threading.Thread(target=shmem.wait_until, args=(flag[0], "==", Value()), daemon=True)
    waiter.start()
    has_begun.wait()
    shmem.free(flag)
    assert shmem.zeros(1 << 17, "int64").data_ptr() != address
    ctypes.c_long.from_address(address).value = 1
    waiter.join()


def test_teams():
    ends = shmem.TEAM_WORLD.split(pes - 1, 1 - pes, 2)
    assert (ends is None) == (0 < me < pes - 1)
    if ends is not None:
        got = np.empty(2, "int64")
        shmem.fcollect(got, np.array([me]), team=ends)
        assert got.tolist() == ends.pes() == [pes - 1, 0] and ends.my_pe() == (me == 0)
        ends.destroy()
        with pytest.raises(RuntimeError, match="stale"):
            shmem.barrier(ends)
    for team in [shmem.create_team(reversed(range(pes))) for _ in range(5)]:
        mean = np.array([me], "float16")
        shmem.reduce(mean, mean, "avg", team=team)
        assert mean[0] == (pes - 1) / 2


def test_bad_input_raises_and_the_job_goes_on():
    heap, own = shmem.zeros(4, "int32"), np.zeros(4, "int32")
    frozen = np.broadcast_to(own, 4)
    wide, eighths = shmem.zeros(pes, "int64"), shmem.zeros(4, "float8_e5m2")
    displs = {"dest_displs": wide, "source_displs": wide}
    for error, cause, action in [
        (IndexError, "PE 99", lambda: shmem.put(heap, own, 99)),
        (IndexError, "PE -1", lambda: shmem.get(own[::2], heap[::2], -1)),
        (IndexError, "PE 99", lambda: shmem.broadcast(own, own, 99)),
        (IndexError, "PE 99", lambda: shmem.peer(heap, 99)),
        (IndexError, "PE 99", lambda: shmem.create_team([me, 99])),
        (IndexError, "index 4", lambda: heap[4]),
        (ValueError, r"\(4,\), but source \(3,\)", lambda: shmem.put(heap, own[:3], 0)),
        (ValueError, "not symmetric", lambda: shmem.put(own, heap, 0)),
        (ValueError, "not (all )?symmetric", lambda: shmem.put(own[::2], heap[::2], 0)),
        (ValueError, "not symmetric", lambda: shmem.wait_until(own, "==", 0)),
        (ValueError, "read-only", lambda: shmem.get(frozen, heap, 0)),
        (ValueError, "read-only", lambda: shmem.get(b"four", heap[0], 0)),
        (ValueError, "overlaps itself", lambda: shmem.reduce(np.lib.stride_tricks.as_strided(own, [4], [0]), heap)),
        (ValueError, "table overlaps", lambda: shmem.alltoallv(*[wide] * 4, **displs, stream=0)),
        (TypeError, "plain numbers", lambda: shmem.put(heap, (ctypes.c_void_p * 4)(), 0)),
        (TypeError, "NumPy has no float8_e5m2", eighths.numpy),
        (TypeError, "does not take float8_e5m2", lambda: shmem.reduce(eighths, eighths)),
        (ValueError, "must have one", lambda: shmem.atomic_add(heap, 1, 0)),
        (ValueError, "is no int32", lambda: shmem.atomic_add(heap[0], 2**40, 0)),
        (ValueError, "one of ==", lambda: shmem.wait_until(heap, "=", 0)),
        (ValueError, "must have 12", lambda: shmem.fcollect(own, own)),
        (ValueError, "share equally", lambda: shmem.alltoall(own, own)),
        (ValueError, "has room for 4", lambda: shmem.collect(own, own)),
        (ValueError, "do not fit", lambda: shmem.alltoallv(own, [2] * pes, own, [1] * pes)),
        (ValueError, "not a whole array", lambda: shmem.free(heap[:2])),
        (ValueError, "negative", lambda: shmem.zeros(-1)),
        (ValueError, "overflows", lambda: shmem.zeros((2**40, 2**40))),
        (ValueError, "twice", lambda: shmem.create_team([me, me])),
        (ValueError, "not listed", lambda: shmem.create_team([right])),
        (TypeError, "int32, but source of float64", lambda: shmem.put(heap, np.zeros(4), 0)),
        (TypeError, "is a str", lambda: shmem.put(heap, "text", 0)),
        (TypeError, "byte order", lambda: shmem.put(heap, own.astype(">i4"), 0)),
        (TypeError, "is no int32", lambda: shmem.atomic_add(heap[0], 0.5, 0)),
        (TypeError, "uint64 or int64", lambda: shmem.signal_set(heap[0], 1, 0)),
        (TypeError, "does not take int32", lambda: shmem.reduce(own, own, "avg")),
        (TypeError, "dtype is object", lambda: shmem.zeros(1, object)),
        (TypeError, "must be a stream", lambda: shmem.quiet(stream="default")),
        (MemoryError, "ROC_SHMEM_HEAP_SIZE", lambda: shmem.empty(2**40)),
    ]:
        with pytest.raises(error, match=cause):
            action()
    shmem.reduce(heap, own + 1)
    assert heap.tolist() == [pes] * 4
