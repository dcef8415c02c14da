// load_module FOLDER: loads the generated kernel for this GPU from the folder, runs it, and checks what it moved.
#include <unistd.h>

#include <rocshmem/rocshmem.hpp>
#include <string>

#include "arena.h"
#include "support/check_hip.hpp"

using namespace rocshmem;

static std::string architecture() {
  int device;
  hipDeviceProp_t properties;
  CHECK_HIP(hipGetDevice(&device));
  CHECK_HIP(hipGetDeviceProperties(&properties, device));
  return {properties.gcnArchName, strcspn(properties.gcnArchName, ":")};
}

// docs/bitcode.md shows this.
static bool load(hipModule_t *module, const char *path, hipStream_t stream) {
  if (hipModuleLoad(module, path) != hipSuccess) return false;
  // In stream order. With a null stream, the module has its state when the call returns.
  return rocshmem_hipmodule_init(*module, stream) == ROCSHMEM_SUCCESS;
}

static void run(hipModule_t module, const char *name, Arena *arena) {
  hipFunction_t kernel;
  void *arguments[] = {&arena};
  CHECK_HIP(hipModuleGetFunction(&kernel, module, name));
  CHECK_HIP(hipModuleLaunchKernel(kernel, 1, 1, 1, threads, 1, 1, 0, hipStreamPerThread, arguments, nullptr));
  CHECK_HIP(hipStreamSynchronize(hipStreamPerThread));
  CHECK_HIP(hipModuleUnload(module));
}

// As Triton-distributed does, with no hipmodule_init.
static hipModule_t load_wrapped(const std::string &path) {
  hipModule_t module;
  void *global, *context = rocshmem_get_device_ctx();
  size_t bytes;
  CHECK_HIP(hipModuleLoad(&module, path.c_str()));
  CHECK_HIP(hipModuleGetGlobal(&global, &bytes, module, "ROCSHMEM_CTX_DEFAULT"));
  copy_now(global, &context, sizeof context);
  return module;
}

int main(int argc, char **argv) {
  CHECK_EQUAL(argc, 2);
  rocshmem_init();
  const int me = rocshmem_my_pe(), n_pes = rocshmem_n_pes();
  Arena *arena = (Arena *)rocshmem_calloc(1, sizeof(Arena)), result;
  CHECK(rocshmem_hipmodule_init(hipModule_t(nullptr)) != ROCSHMEM_SUCCESS);
  hipModule_t module;
  CHECK(load(&module, (std::string(argv[1]) + "/generated_" + architecture() + ".co").c_str(), nullptr));
  printf("loaded %s code\n", architecture().c_str());

  run(module, "exchange", arena);
  const std::string wrapped = std::string(argv[1]) + "/wrapped_" + architecture() + ".co";
  const bool has_wrappers = access(wrapped.c_str(), F_OK) == 0;
  if (has_wrappers) run(load_wrapped(wrapped), "pass_left", arena);
  printf("%s the wrappers, which are built for the first of GPU_TARGETS\n", has_wrappers ? "ran" : "left out");
  rocshmem_getmem(&result, arena, sizeof result, me);
  for (int i = 0; i < threads; i++) {
    CHECK_EQUAL(result.seen[i], 2 * value_of((me + n_pes - 1) % n_pes, i));
    CHECK_EQUAL(result.got[i], value_of((me + 1) % n_pes, i));
    CHECK_EQUAL(result.got_later[i], result.got[i]);
    CHECK_EQUAL(result.wrapped[i], has_wrappers ? result.got[i] : 0);
    CHECK_EQUAL(result.sums[i], n_pes * (value_of(0, i) + value_of(n_pes - 1, i)) / 2);
    CHECK_EQUAL(result.broadcast[i], me ? value_of(0, i) : 0);
  }
  CHECK_EQUAL(result.count, me == 0 ? n_pes * threads : 0);
  rocshmem_finalize();
}
