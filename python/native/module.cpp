// The extension module. python/roc_shmem/_native.pyi describes it.
#include <hip/hip_runtime_api.h>
#include <roc_shmem/device/abi/state.h>

#include "call.hpp"

namespace {

nb::bytes get_unique_id() {
  const Visit visit(nullptr);
  shmemx_uniqueid_t id;
  call([&] { return shmemx_get_uniqueid(&id) ? SHMEMX_ERROR_STATE : 0; }, false);
  return nb::bytes(&id, sizeof id);
}

// Returns false if the hipModule_t was not linked with our bitcode.
bool attach_module([[maybe_unused]] uintptr_t module) {
#ifdef __HIP_PLATFORM_AMD__
  const Visit visit(&default_job, false);
  hipDeviceptr_t state;
  size_t bytes;
  if (hipModuleGetGlobal(&state, &bytes, (hipModule_t)module, RS_MODULE_STATE) != hipSuccess) {
    (void)hipGetLastError();
    return false;
  }
  if (!default_job.is_live()) return true;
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
  module.attr("UNIQUE_ID_BYTES") = ROC_SHMEM_UNIQUE_ID_BYTES;
  module.attr("PLATFORM") = PLATFORM;
  define_errors(module);
  define_visits(module);
  JobClass job = define_job(module);
  define_view(module);
  define_heap(module, job);
  define_buffers(module, job);
  define_transfers(job);
  define_collectives(module, job);
  define_experts(module, job);
  module.def("get_unique_id", get_unique_id);
  module.def("attach_module", attach_module);
}
