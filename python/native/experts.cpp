// Dispatch and combine. roc_shmem.ep has checked the tensors, and passes their addresses.
#include <hip/hip_runtime_api.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <roc_shmem/experts.h>

#include <chrono>
#include <thread>

#include "call.hpp"

namespace {

using Shape = std::array<int, 5>;

roc_shmem_experts_shape_t shape_of(const Shape &shape) { return {shape[0], shape[1], shape[2], shape[3], shape[4]}; }

struct Address {
  template <class T>
  operator T *() const {
    return (T *)value;
  }
  uintptr_t value;
};

// CPU tensors have no stream. On the cpu platform their kernels run on the null stream, and have ended when this
// returns.
template <class Enqueue>
void run(Job &job, Stream stream, Enqueue enqueue) {
  const Visit visit(&job);
  call([&] { return enqueue((void *)stream.value_or(0)); });
  if (stream) return;
  std::optional<nb::python_error> interruption;
  while (hipStreamQuery(nullptr) == hipErrorNotReady) {
    // The kernels use the tensors until they have ended, which the job's failure makes them do.
    if (!interruption && PyErr_CheckSignals() != 0) {
      interruption.emplace();
      roc_shmem_host_fail("ep", job.handle, "it was interrupted");
    }
    const nb::gil_scoped_release unlocked;
    std::this_thread::sleep_for(std::chrono::microseconds(20));
  }
  if (interruption) throw std::move(*interruption);
  if (const auto cause = job.failure())
    fail(nb::module_::import_("roc_shmem").attr("JobFailed").ptr(), "the job has failed: %s", cause->c_str());
}

size_t room(const Shape &given, int members) {
  const Visit visit(nullptr);
  const roc_shmem_experts_shape_t shape = shape_of(given);
  size_t bytes = 0;
  call([&] { bytes = roc_shmem_host_experts_room("Buffer", &shape, members); }, false);
  return bytes;
}

uintptr_t create(Job &job, size_t room, double timeout, bool guards) {
  const Visit visit(&job);
  roc_shmem_experts_t buffer = nullptr;
  call([&] { return roc_shmem_host_experts_create("Buffer", job.handle, room, timeout, guards, &buffer); });
  return (uintptr_t)buffer;
}

void destroy(Job &job, uintptr_t buffer) {
  const Visit visit(&job);
  call([&] { return roc_shmem_host_experts_destroy("Buffer", Address{buffer}); });
}

size_t routes_size(Job &job, uintptr_t buffer, const Shape &given) {
  const Visit visit(&job);
  const roc_shmem_experts_shape_t shape = shape_of(given);
  size_t bytes = 0;
  call([&] { bytes = roc_shmem_host_experts_routes_size("dispatch", Address{buffer}, &shape); });
  return bytes;
}

// `arrays` are in the order of the structure's pointers.
void dispatch(Job &job, uintptr_t buffer, const Shape &shape, int tokens, int format, int scaling, size_t rows,
              const std::array<uintptr_t, 14> &arrays, int halves, Stream stream) {
  const auto at = [&](size_t i) { return Address{arrays[i]}; };
  const roc_shmem_dispatch_t described = {shape_of(shape), tokens, format, scaling, at(0), at(1), at(2),
                                          at(3),           at(4),  at(5),  at(6),   at(7), at(8), at(9),
                                          at(10),          rows,   at(11), at(12),  at(13)};
  run(job, stream,
      [&](void *on) { return roc_shmem_host_experts_dispatch("dispatch", Address{buffer}, &described, halves, on); });
}

void combine(Job &job, uintptr_t buffer, const Shape &shape, int tokens, size_t rows,
             const std::array<uintptr_t, 9> &arrays, int halves, Stream stream) {
  const auto at = [&](size_t i) { return Address{arrays[i]}; };
  const roc_shmem_combine_t described = {shape_of(shape), tokens, at(0), at(1), at(2), {at(3), at(4)},
                                         at(5),           at(6),  rows,  at(7), at(8)};
  run(job, stream,
      [&](void *on) { return roc_shmem_host_experts_combine("combine", Address{buffer}, &described, halves, on); });
}

void mask(Job &job, uintptr_t buffer, int member, bool is_masked, Stream stream) {
  run(job, stream,
      [&](void *on) { return roc_shmem_host_experts_mask("mask", Address{buffer}, member, is_masked, on); });
}

void read_masks(Job &job, uintptr_t buffer, uintptr_t masks, Stream stream) {
  run(job, stream,
      [&](void *on) { return roc_shmem_host_experts_read_masks("mask", Address{buffer}, Address{masks}, on); });
}

}  // namespace

void define_experts(nb::module_ &module, JobClass &job) {
  const auto any = nb::arg().none();
  module.def("experts_room", room);
  job.def("create_experts", create)
      .def("destroy_experts", destroy)
      .def("routes_size", routes_size)
      .def("dispatch", dispatch, any, any, any, any, any, any, any, any, any)
      .def("combine", combine, any, any, any, any, any, any, any)
      .def("mask", mask, any, any, any, any)
      .def("read_masks", read_masks, any, any, any);
}
