// The program's own arrays as targets: registered by every PE, or attached by one. The job keeps them alive meanwhile.
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cstring>

#include "holds.hpp"

namespace {

// Two jobs give out the same addresses.
auto key_of(const rs_attachment &handle) { return std::make_pair(handle.job, handle.address); }

struct Kept {
  std::map<const char *, View> registered;  // by their first byte
  std::map<std::pair<uint32_t, uint64_t>, View> attached;
};

// It is never destroyed, since that would take the interpreter.
auto &kept = *new std::map<const Job *, Kept>;

View target_in(nb::handle object) {
  View view = view_of(object, "the array", writing);
  if (!view.size()) fail(PyExc_ValueError, "the array has no elements");
  return view;
}

void register_array(Job &job, nb::handle object) {
  const Visit visit(&job);
  View view = target_in(object);
  const Span span = view.span();
  int status = SHMEMX_ERROR_STATE;
  // In a job that fails meanwhile, peers may already be using the memory.
  const Finally keeps([&] {
    if (!status || status == SHMEMX_ERROR_FAILED) kept[&job].registered.emplace(span.start, std::move(view));
  });
  call([&] { return status = roc_shmem_host_register("register", job.handle, span.start, span.bytes()); });
}

void unregister_array(Job &job, nb::handle object) {
  const Visit visit(&job);
  const View view = target_in(object);
  const Span span = view.span();
  auto &registered = kept[&job].registered;
  const auto entry = registered.find(span.start);
  if (entry == registered.end() || entry->second.span().end != span.end)
    fail(PyExc_ValueError, "that is not a whole array that is registered with this job");
  await_streams(job, view);
  call([&] { return roc_shmem_host_unregister("unregister", job.handle, span.start); });
  const auto released = registered.extract(span.start);
}

void attach(Attachment *self, Job &job, nb::handle object) {
  const Visit visit(&job);
  View view = view_of(object, "the array", reading);
  if (!view.size()) fail(PyExc_ValueError, "the array has no elements");
  const Span span = view.span();
  rs_attachment handle;
  call([&] { return roc_shmem_host_job_attach("attach", job.handle, span.start, span.bytes(), &handle); });
  new (self) Attachment{{(char *)(view.data - span.start), view.dtype, view.shape, view.strides}, handle};
  self->is_read_only = view.is_read_only;
  kept[&job].attached.emplace(key_of(handle), std::move(view));
}

void detach(Job &job, const Attachment &attachment) {
  const Visit visit(&job, false);
  if (attachment.handle.pe == job.my_pe() && !kept[&job].attached.count(key_of(attachment.handle)))
    fail(PyExc_ValueError, "that array is not attached to this job");
  call([&] { return shmemx_detach(&attachment.handle); }, false);
  const auto released = kept[&job].attached.extract(key_of(attachment.handle));
}

using Shape = std::vector<size_t>;
using Strides = std::vector<int64_t>;

void narrow(Attachment *self, const Attachment &whole, int64_t offset, Shape shape, Strides strides) {
  new (self) Attachment(whole);
  self->narrow(offset, std::move(shape), std::move(strides));
}

auto state_of(const Attachment &self) {
  return std::make_tuple(nb::bytes(&self.handle, sizeof self.handle), self.type_name(), (uintptr_t)self.data,
                         self.shape, self.strides, self.is_read_only);
}

void restore(Attachment *self, const nb::bytes &bytes, const std::string &type, uintptr_t offset, Shape shape,
             Strides strides, bool is_read_only) {
  rs_attachment handle;
  if (bytes.size() != sizeof handle || !heap_types.count(type) || shape.size() != strides.size())
    fail(PyExc_ValueError, "that is no attachment");
  memcpy(&handle, bytes.data(), sizeof handle);
  new (self) Attachment{{(char *)offset, heap_types.at(type), std::move(shape), std::move(strides)}, handle};
  self->is_read_only = is_read_only;
}

}  // namespace

bool is_registered(const Job &job, const char *address) {
  const auto &registered = kept[&job].registered;
  const auto after = registered.upper_bound(address);
  return after != registered.begin() && address < std::prev(after)->second.span().end;
}

void release_buffers(const Job &job) { const auto released = kept.extract(&job); }

void define_buffers(nb::module_ &module, JobClass &job) {
  nb::class_<Attachment, View>(module, "Attachment")
      .def("__init__", narrow)
      .def("__init__", attach)
      .def("__init__", restore)
      .def("_state", state_of)
      .def_prop_ro("pe", [](const Attachment &self) { return self.handle.pe; });
  job.def("register", register_array).def("unregister", unregister_array).def("detach", detach);
}
