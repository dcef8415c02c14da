// Puts, gets, signals, atomics, waits and locks.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <cstring>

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

struct Transfer {
  const Job &job;
  bool is_put;
  rs_completion completion;
  int pe;
  Stream stream;
  uint64_t *signal;
  uint64_t value;
  int op;

  const char *name() const { return is_put ? "put" : "get"; }

  void contiguous(void *dest, const void *source, size_t bytes) const {
    if (stream && is_put)
      roc_shmem_host_stream_put(name(), dest, source, bytes, 1, signal, value, op, pe, completion, (void *)*stream);
    else if (stream)
      roc_shmem_host_stream_get(name(), dest, source, bytes, 1, pe, completion, (void *)*stream);
    else if (signal)
      roc_shmem_host_put_signal(name(), job.context, dest, source, bytes, 1, signal, value, op, pe, completion);
    else
      (is_put ? roc_shmem_host_put : roc_shmem_host_get)(name(), job.context, dest, source, bytes, 1, pe, completion);
  }

  rs_layout_transfer strided(View &remote, View &local) const {
    if (pe < 0 || pe >= job.n_pes())
      fail(PyExc_IndexError, "%s: PE %d is out of range; it must be from 0 to %d", name(), pe, job.n_pes() - 1);
    return {is_put,
            false,
            completion,
            (uintptr_t)remote.data,
            items_of(remote),
            local.data,
            items_of(local),
            pe,
            nullptr,
            signal != nullptr,
            signal,
            value,
            op};
  }

  template <class Body>
  void make(Body body, std::vector<View> &views) const {
    if (stream || completion == RS_NONBLOCKING) return call_and_hold(job, body, views, stream);
    call(body);
  }

  // The views are dest, source, and the signal if there is one.
  void move(std::vector<View> &views) const {
    View &dest = views[0], &source = views[1];
    if (dest.is_contiguous() && source.is_contiguous())
      return make([&] { contiguous(dest.data, source.data, dest.bytes()); }, views);
    const rs_layout_transfer transfer = is_put ? strided(dest, source) : strided(source, dest);
    make(
        [&] {
          return stream ? roc_shmem_host_stream_layout_transfer(name(), &transfer, (void *)*stream)
                        : roc_shmem_host_layout_transfer(name(), job.context, &transfer);
        },
        views);
  }
};

nb::str shape_of(const View &view) { return nb::repr(nb::tuple(nb::cast(view.shape))); }

void transfer(Job &job, bool is_put, nb::handle dest_object, nb::handle source_object, int pe, bool blocks,
              Stream stream, nb::handle signal, uint64_t value, int op) {
  const Visit visit(&job);
  std::vector<View> views;
  views.reserve(3);
  const View &dest = views.emplace_back(view_of(dest_object, "dest", is_put ? writing_symmetric : writing, stream));
  const View &source = views.emplace_back(view_of(source_object, "source", is_put ? reading : symmetric, stream));
  check_same_type(dest, source);
  if (dest.shape != source.shape && (dest.size() != 1 || source.size() != 1))
    fail(PyExc_ValueError, "dest has the shape %s, but source %s", shape_of(dest).c_str(), shape_of(source).c_str());
  uint64_t *word = signal.is_none() ? nullptr : (uint64_t *)views.emplace_back(signal_in(signal, stream)).data;
  // An empty tensor may have no address by which a stream call could find its job, and there is nothing to enqueue.
  if (!dest.size() && !word) stream.reset(), blocks = true;
  const Transfer how = {job, is_put, blocks ? RS_BLOCKING : RS_NONBLOCKING, pe, stream, word, value, op};
  how.move(views);
}

void update_signal(Job &job, nb::handle signal, uint64_t value, int op, int pe, Stream stream) {
  const Visit visit(&job);
  std::vector<View> views = {signal_in(signal, stream)};
  const Transfer how = {job, true, RS_BLOCKING, pe, stream, (uint64_t *)views[0].data, value, op};
  how.make([&] { how.contiguous(nullptr, nullptr, 0); }, views);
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
    roc_shmem_host_stream_wait("wait_until", variables.data, set.type, variables.item(), comparison, &bits,
                               (void *)*stream);
  };
  // This is the answer for no variables, whose address may lead to no job.
  size_t result = mode == RS_WAIT_ANY ? SIZE_MAX : mode == RS_WAIT_ALL;
  if (stream)
    call_and_hold(job, enqueue, views, stream);
  else if (variables.size())
    call([&] { result = roc_shmem_host_wait(blocks ? "wait_until" : "test", &set); });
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

rs_attachment attachment_in(const nb::bytes &handle) {
  rs_attachment attachment;
  if (handle.size() != sizeof attachment) fail(PyExc_ValueError, "that is no attachment");
  memcpy(&attachment, handle.data(), sizeof attachment);
  return attachment;
}

// Only the PyTorch backend attaches memory, and it runs on the default job.
void define_attachments(nb::module_ &module) {
  module.attr("ATTACHMENT_BYTES") = sizeof(rs_attachment);
  module.def("attach", [](nb::handle object) {
    const Visit visit(&default_job);
    const View view = view_of(object, "the buffer", reading);
    rs_attachment attachment;
    call([&] { return shmemx_attach(view.data, view.bytes(), &attachment); });
    return nb::bytes(&attachment, sizeof attachment);
  });
  module.def("attached_get", [](nb::handle object, const nb::bytes &handle) {
    const Visit visit(&default_job);
    const View dest = view_of(object, "dest", writing);
    const rs_attachment attachment = attachment_in(handle);
    call([&] {
      return shmemx_attached_get(dest.data, &attachment, 0, std::min<size_t>(dest.bytes(), attachment.bytes));
    });
  });
  module.def("detach", [](const nb::bytes &handle) {
    const Visit visit(&default_job, false);
    const rs_attachment attachment = attachment_in(handle);
    call([&] { return shmemx_detach(&attachment); }, false);
  });
}

}  // namespace

void define_transfers(nb::module_ &module, JobClass &job) {
  const auto any = nb::arg().none();
  job.def("transfer", transfer, any, any, any, any, any, any, any, any, any)
      .def("update_signal", update_signal, any, any, any, any, any)
      .def("owe_signal", owe_signal)
      .def("signal_fetch", signal_fetch)
      .def("atomic", atomic, any, any, any, any, any, any)
      .def("watch", watch, any, any, any, any, any, any)
      .def("fence", fence)
      .def("quiet", quiet, any)
      .def("lock", lock);
  define_attachments(module);
}
