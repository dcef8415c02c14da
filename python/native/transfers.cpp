// Puts, gets, signals, atomics, waits and locks.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "holds.hpp"

namespace {

// The view keeps the layout, so that a stream has it for as long as it has the memory.
rs_items items_of(View &view) {
  auto handle = (rs_layout_handle)view.item();
  for (size_t axis = view.shape.size(); axis--;) {
    const rs_layout_handle item = handle;
    call(
        [&] {
          return shmemx_layout_hvector(view.shape[axis], 1, view.strides[axis] * (ptrdiff_t)view.item(), item, &handle);
        },
        false);
    view.layout.reset(handle, shmemx_layout_destroy);
  }
  return {1, handle};
}

View signal_in(nb::handle object, Stream stream = {}) {
  View view = words_of(object, "the signal", symmetric, false, stream);
  if (view.type() != RS_UINT64 && view.type() != RS_INT64)
    fail(PyExc_TypeError, "the signal is of %s; it must be uint64 or int64", view.type_name().c_str());
  return view;
}

nb::str shape_of(const View &view) { return nb::repr(view.shape_tuple()); }

struct Transfer {
  const Job &job;
  bool is_put;
  rs_completion completion;
  int pe;
  Stream stream;
  uint64_t value;
  int op;
  uint64_t *signal = nullptr;
  const rs_attachment *attachment = nullptr;
  // Dest and source come first.
  std::vector<View> views = {};

  const char *name() const { return is_put ? "put" : "get"; }
  View &remote() { return views[!is_put]; }
  View &local() { return views[is_put]; }

  void add_side(nb::handle object, bool is_dest) {
    const char *role = is_dest ? "dest" : "source";
    if (is_dest != is_put || !nb::isinstance<Attachment>(object)) {
      const int access = (is_dest ? writing : reading) | (is_dest == is_put ? symmetric : reading);
      return views.push_back(view_of(object, role, (Access)access, stream));
    }
    const Attachment &attached = nb::cast<const Attachment &>(object);
    if (attached.handle.pe != pe)
      fail(PyExc_ValueError, "%s is an attachment of PE %d, but pe is %d", role, attached.handle.pe, pe);
    if (is_dest && attached.is_read_only) fail(PyExc_ValueError, "dest is read-only");
    attachment = &attached.handle;
    views.push_back(attached);
  }

  void add_arrays(nb::handle dest, nb::handle source, nb::handle word) {
    views.reserve(3);
    add_side(dest, true), add_side(source, false);
    check_same_type(views[0], views[1]);
    if (!word.is_none()) signal = (uint64_t *)views.emplace_back(signal_in(word, stream)).data;
  }

  void contiguous(void *dest, const void *source, size_t bytes) const {
    if (stream && is_put)
      roc_shmem_host_stream_put(name(), job.handle, dest, source, bytes, 1, signal, value, op, pe, completion,
                                (void *)*stream);
    else if (stream)
      roc_shmem_host_stream_get(name(), job.handle, dest, source, bytes, 1, pe, completion, (void *)*stream);
    else if (signal)
      roc_shmem_host_put_signal(name(), job.context, dest, source, bytes, 1, signal, value, op, pe, completion);
    else
      (is_put ? roc_shmem_host_put : roc_shmem_host_get)(name(), job.context, dest, source, bytes, 1, pe, completion);
  }

  rs_layout_transfer described(rs_items remote_items, rs_items local_items) {
    if (pe < 0 || pe >= job.n_pes())
      fail(PyExc_IndexError, "%s: PE %d is out of range; it must be from 0 to %d", name(), pe, job.n_pes() - 1);
    return {is_put,
            attachment != nullptr,
            completion,
            (uintptr_t)remote().data,
            remote_items,
            local().data,
            local_items,
            pe,
            attachment,
            signal != nullptr,
            signal,
            value,
            op};
  }

  template <class Body>
  void make(Body body) {
    if (stream || completion == RS_NONBLOCKING) return call_and_hold(job, body, views, stream);
    call(body);
  }

  void move() {
    const View &dest = views[0], &source = views[1];
    const bool is_contiguous = dest.is_contiguous() && source.is_contiguous();
    if (is_contiguous && !attachment) return make([&] { contiguous(dest.data, source.data, dest.bytes()); });
    const rs_items bytes = {dest.bytes(), RS_LAYOUT_OF(char)};
    const rs_layout_transfer transfer =
        is_contiguous ? described(bytes, bytes) : described(items_of(remote()), items_of(local()));
    make([&] {
      return stream ? roc_shmem_host_stream_layout_transfer(name(), job.handle, &transfer, (void *)*stream)
                    : roc_shmem_host_layout_transfer(name(), job.context, &transfer);
    });
  }
};

void transfer(Job &job, bool is_put, nb::handle dest_object, nb::handle source_object, int pe, bool blocks,
              Stream stream, nb::handle signal, uint64_t value, int op) {
  const Visit visit(&job);
  // The buffers are let go once the stream has run the call, so nothing may use them after that.
  Transfer how = {job, is_put, blocks || stream ? RS_BLOCKING : RS_NONBLOCKING, pe, stream, value, op};
  how.add_arrays(dest_object, source_object, signal);
  const View &dest = how.views[0], &source = how.views[1];
  if (dest.shape != source.shape && (dest.size() != 1 || source.size() != 1))
    fail(PyExc_ValueError, "dest has the shape %s, but source %s", shape_of(dest).c_str(), shape_of(source).c_str());
  how.move();
}

// Returns the number of entries, or that of the side's blocks if it has no table.
size_t add_table(Transfer &how, nb::handle object, const char *role, size_t blocks, const int32_t **table) {
  if (object.is_none()) return blocks;
  const View &view = how.views.emplace_back(words_of(object, role, reading, true, how.stream));
  if (view.type() != RS_INT32) fail(PyExc_TypeError, "%s is of %s; it must be int32", role, view.type_name().c_str());
  *table = (const int32_t *)view.data;
  return view.size();
}

void transfer_blocks(Job &job, bool is_put, const nb::tuple &arrays, int pe, uintptr_t stream, nb::handle signal,
                     uint64_t value, int op) {
  const Visit visit(&job);
  Transfer how = {job, is_put, RS_BLOCKING, pe, stream, value, op};
  how.add_arrays(arrays[0], arrays[2], signal);
  const View &dest = how.views[0], &source = how.views[1];
  if (dest.shape.empty() || source.shape.empty() ||
      !std::equal(dest.shape.begin() + 1, dest.shape.end(), source.shape.begin() + 1, source.shape.end()))
    fail(PyExc_ValueError,
         "dest has the shape %s, but source %s; they may differ only in their first axis, which counts blocks",
         shape_of(dest).c_str(), shape_of(source).c_str());
  if (!dest.is_contiguous() || !source.is_contiguous()) fail(PyExc_ValueError, "dest and source must be contiguous");
  rs_block_transfer blocks = {{}, nullptr, nullptr, 0, dest.shape[0], source.shape[0]};
  const size_t block_bytes = dest.size() ? dest.bytes() / blocks.dest_blocks : 0;
  const size_t dests = add_table(how, arrays[1], "dest_table", blocks.dest_blocks, &blocks.dest_table);
  blocks.count = add_table(how, arrays[3], "source_table", blocks.source_blocks, &blocks.source_table);
  if (dests != blocks.count)
    fail(PyExc_ValueError, "the call names %zu blocks of dest, but %zu of source", dests, blocks.count);
  if (blocks.count && (!blocks.dest_blocks || !blocks.source_blocks))
    fail(PyExc_ValueError, "the call names %zu blocks, but dest or source has none", blocks.count);
  const rs_items block = {blocks.count ? block_bytes : 0, RS_LAYOUT_OF(char)};
  blocks.first = how.described(block, block);
  how.make([&] {
    return roc_shmem_host_stream_blocks(is_put ? "put_blocks" : "get_blocks", job.handle, &blocks, (void *)stream);
  });
}

void consume_signal(Job &job, nb::handle signal, uint64_t count, uintptr_t stream) {
  const Visit visit(&job);
  std::vector<View> views = {signal_in(signal, stream)};
  call_and_hold(
      job,
      [&] {
        roc_shmem_host_stream_consume("signal_consume", job.handle, (uint64_t *)views[0].data, count, (void *)stream);
      },
      views, stream);
}

void update_signal(Job &job, nb::handle signal, uint64_t value, int op, int pe, Stream stream) {
  const Visit visit(&job);
  Transfer how = {job, true, RS_BLOCKING, pe, stream, value, op};
  how.signal = (uint64_t *)how.views.emplace_back(signal_in(signal, stream)).data;
  how.make([&] { how.contiguous(nullptr, nullptr, 0); });
}

void owe_signal(Job &job, const char *name, nb::handle object, int pe) {
  const Visit visit(&job);
  const View signal = view_of(object, "the signal", symmetric);
  name = lasting(name);
  call([&] { roc_shmem_host_owe_signal(name, (const uint64_t *)signal.data, pe); }, false);
}

uint64_t signal_fetch(Job &job, nb::handle object) {
  const Visit visit(&job);
  const View signal = signal_in(object);
  uint64_t value = 0;
  call([&] { value = roc_shmem_host_signal_fetch("signal_fetch", (const uint64_t *)signal.data); });
  return value;
}

nb::object atomic(Job &job, int code, nb::handle dest_object, nb::handle value, nb::handle expected, int pe,
                  bool fetches) {
  const Visit visit(&job);
  const View dest = words_of(dest_object, "dest", symmetric);
  const bool is_real = dest.type() >= RS_FLOAT;
  if (dest.item() < 4 || (is_real && code != RS_ATOMIC_FETCH && code != RS_ATOMIC_SWAP && code != RS_ATOMIC_ADD))
    fail(PyExc_TypeError, "this atomic does not take %s", dest.type_name().c_str());
  const rs_atomic_op op = is_real && code == RS_ATOMIC_ADD ? RS_ATOMIC_ADD_REAL : (rs_atomic_op)code;
  const uint64_t operand = bits_of(value, dest), condition = bits_of(expected, dest);
  uint64_t old = 0;
  call([&] {
    roc_shmem_host_atomic("atomic", job.context, op, dest.data, dest.item(), operand, condition,
                          fetches ? &old : nullptr, pe, RS_BLOCKING);
  });
  return fetches ? value_of(old, dest) : nb::none();
}

// Returns the indices that hold; for all of them, one index or none.
std::vector<size_t> watch(Job &job, nb::handle object, int comparison, nb::handle value, int mode, bool blocks,
                          Stream stream) {
  const Visit visit(&job);
  std::vector<View> views = {words_of(object, "the variable", symmetric, !stream, stream)};
  const View &variables = views[0];
  const uint64_t bits = bits_of(value, variables);
  std::vector<size_t> found(mode == RS_WAIT_SOME ? variables.size() : 1);
  const rs_wait_set set = {variables.data, variables.size(), found.data(), nullptr,          &bits,
                           false,          blocks,           comparison,   variables.type(), (rs_wait_mode)mode};
  const auto enqueue = [&] {
    roc_shmem_host_stream_wait("wait_until", job.handle, variables.data, set.type, variables.item(), comparison, &bits,
                               (void *)*stream);
  };
  // This is the answer for no variables, whose address may lead to no job.
  size_t result = mode == RS_WAIT_ANY ? SIZE_MAX : mode == RS_WAIT_ALL;
  if (stream)
    call_and_hold(job, enqueue, views, stream);
  else if (variables.size())
    call([&] { result = roc_shmem_host_job_wait(blocks ? "wait_until" : "test", job.handle, &set); });
  if (mode == RS_WAIT_ANY) found[0] = result;
  found.resize(mode == RS_WAIT_ANY ? result != SIZE_MAX : result);
  return found;
}

void fence(Job &job) {
  const Visit visit(&job);
  call([&] { roc_shmem_host_fence("fence", job.context); });
}

void quiet(Job &job, Stream stream) {
  const Visit visit(&job);
  if (!stream) return complete_pending(job, "quiet", true);
  // Any other job's transfers are complete by the time their stream goes on.
  if (job.is_default()) call([&] { roc_shmem_host_stream_quiet("quiet", (void *)*stream); });
}

void lock(Job &job, nb::handle object, bool takes) {
  const Visit visit(&job);
  const View word = signal_in(object);
  call([&] { (takes ? roc_shmem_host_set_lock : roc_shmem_host_clear_lock)("lock", (const long *)word.data); });
}

}  // namespace

void define_transfers(JobClass &job) {
  const auto any = nb::arg().none();
  job.def("transfer", transfer, any, any, any, any, any, any, any, any, any)
      .def("transfer_blocks", transfer_blocks, any, any, any, any, any, any, any)
      .def("consume_signal", consume_signal)
      .def("update_signal", update_signal, any, any, any, any, any)
      .def("owe_signal", owe_signal)
      .def("signal_fetch", signal_fetch)
      .def("atomic", atomic, any, any, any, any, any, any)
      .def("watch", watch, any, any, any, any, any, any)
      .def("fence", fence)
      .def("quiet", quiet, any)
      .def("lock", lock);
}
