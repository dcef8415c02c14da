// The extension module, and the life of a job. python/roc_shmem/_native.pyi describes it.
#include <hip/hip_runtime_api.h>
#include <nanobind/stl/optional.h>
#include <roc_shmem/device/abi/state.h>

#include <atomic>

#include "holds.hpp"

namespace {

// This module's own inits. Others, of C code in the same process, may keep the job alive after the last.
std::atomic<int> depth;

void init(const std::optional<nb::bytes> &id, int rank, int size) {
  if (id && id->size() != ROC_SHMEM_UNIQUE_ID_BYTES)
    fail(PyExc_ValueError, "the unique id has %zu bytes; it must have %d", id->size(), ROC_SHMEM_UNIQUE_ID_BYTES);
  int gpus = 0;
  const bool uses_gpu = hipGetDeviceCount(&gpus) == hipSuccess && gpus;
  const rs_init_options options = {uses_gpu, nullptr, id ? id->data() : nullptr, rank, size};
  const bool was_live = roc_shmem_host_initialized();
  if (!was_live) roc_shmem_host_prefer_device_heap();
  bool has_joined = false;
  call(
      [&] {
        const int status = options.unique_id ? roc_shmem_host_init_by("init", RS_INIT_WITH_UNIQUEID, &options)
                                             : roc_shmem_host_init_thread("init", &options, false);
        depth += has_joined = !status;
        return status;
      },
      !was_live);
  if (!has_joined) fail(PyExc_RuntimeError, "could not join the live job");
}

void undo_one_init() {
  call([] { roc_shmem_host_finalize("finalize"); }, false);
}

void end_job() {
  job_number++;
  forget_heap();
  const Finally releases([] { release_all(), release_unviewed_heaps(); });
  undo_one_init();
}

void finalize() {
  if (!depth) return;
  const Visit visit;
  if (--depth) return undo_one_init();
  finalize_when_alone(end_job);
}

void fail_job(const char *cause) {
  if (is_finalizing()) return interrupt_finalize();
  const Visit visit;
  call([&] { shmemx_fail(cause); }, false);
}

// Returns false if the hipModule_t was not linked with our bitcode.
bool attach_module([[maybe_unused]] uintptr_t module) {
#ifdef __HIP_PLATFORM_AMD__
  hipDeviceptr_t state;
  size_t bytes;
  if (hipModuleGetGlobal(&state, &bytes, (hipModule_t)module, RS_MODULE_STATE) != hipSuccess) {
    (void)hipGetLastError();
    return false;
  }
  if (!roc_shmem_host_initialized()) return true;
  call([&] { return roc_shmem_host_attach_module("triton", hipSuccess, state, bytes, nullptr); });
  return true;
#else
  return false;
#endif
}

}  // namespace

NB_MODULE(_native, module) {
  // Arrays in globals outlive the module, and that is no leak.
  nb::set_leak_warnings(false);
  module.attr("VERSION") = ROC_SHMEM_VERSION;
  module.attr("PLATFORM") = PLATFORM;
  define_errors(module);
  define_visits(module);
  define_heap(module);
  define_transfers(module);
  define_collectives(module);
  module.def("init", init, nb::arg().none(), nb::arg(), nb::arg(), guarded);
  module.def("finalize", finalize);
  module.def("is_initialized", [] { return roc_shmem_host_initialized() && !is_finalizing(); });
  module.def(
      "get_unique_id",
      [] {
        shmemx_uniqueid_t id;
        call([&] { return shmemx_get_uniqueid(&id) ? SHMEMX_ERROR_STATE : 0; }, false);
        return nb::bytes(&id, sizeof id);
      },
      guarded);
  module.def(
      "my_pe", [] { return require_job(), shmem_my_pe(); }, guarded);
  module.def(
      "n_pes", [] { return require_job(), shmem_n_pes(); }, guarded);
  module.def("failure", shmemx_failure);
  module.def("failed_pe", shmemx_failed_pe);
  module.def("fail", fail_job);
  module.def("attach_module", attach_module, guarded);
}
