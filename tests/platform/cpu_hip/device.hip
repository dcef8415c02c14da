// What the device says of itself under each setting, and the errors that it returns.
#include <signal.h>
#include <sys/mman.h>

#include "harness.hpp"

namespace {

ROLE(untyped_launch) {
  FAILS(hipErrorInvalidDeviceFunction, hipLaunchKernel(reinterpret_cast<const void *>(nothing), 1, 1, nullptr));
}

CASE(errors) {
  FAILS(hipErrorInvalidConfiguration, nothing<<<0, 1>>>());
  FAILS(hipErrorInvalidConfiguration, nothing<<<1, 1025>>>());
  FAILS(hipErrorInvalidConfiguration, nothing<<<1, dim3(32, 32, 2)>>>());
  FAILS(hipErrorInvalidConfiguration, nothing<<<1 << 30, 1024>>>());
  FAILS(hipErrorInvalidValue, nothing<<<1, 1, 1 << 20>>>());
  const hipStream_t destroyed = Stream().handle;
  FAILS(hipErrorInvalidHandle, nothing<<<1, 1, 0, destroyed>>>());
  FAILS(hipErrorInvalidHandle, hipStreamDestroy(nullptr));

  CHECK(hipSetDevice(1) == hipErrorInvalidDevice && hipSetDevice(0) == hipSuccess);
  CHECK(hipPeekAtLastError() == hipErrorInvalidDevice && hipGetLastError() == hipErrorInvalidDevice);
  OK(hipGetLastError());
  CHECK(strcmp(hipGetErrorName(hipErrorNoDevice), "hipErrorNoDevice") == 0);
  CHECK(strcmp(hipGetErrorString(hipErrorOutOfMemory), "out of memory") == 0);
  const Outcome untyped = run_role("untyped_launch");
  CHECK(untyped.exited(0) && untyped.said("without a cast"));
}

ROLE(describe) {
  int count = -1;
  void *pointer = &count;
  if (hipGetDeviceCount(&count) == hipErrorNoDevice) {
    CHECK(count == 0 && hipMalloc(&pointer, 1) == hipErrorNoDevice && hipDeviceSynchronize() == hipErrorNoDevice);
    FAILS(hipErrorNoDevice, nothing<<<1, 1>>>());
    puts("no device");
    return;
  }
  hipDeviceProp_t device;
  char address[16];
  OK(hipGetDeviceProperties(&device, 0));
  CHECK(count == 1 && device.warpSize == attribute(hipDeviceAttributeWarpSize) && device.warpSize == warpSize);
  CHECK(hipDeviceGetPCIBusId(address, sizeof address, 0) == hipSuccess && strlen(address) == 12);
  OK(hipDeviceGetAttribute(reinterpret_cast<int *>(&pointer), hipDeviceAttributeHdpMemFlushCntl, 0));
  CHECK(pointer && pointer == device.hdpMemFlushCntl);
  *device.hdpMemFlushCntl = 1;
  printf("integrated=%d bar=%d wave=%d groups=%d.\n", attribute(hipDeviceAttributeIntegrated),
         attribute(hipDeviceAttributeIsLargeBar), device.warpSize, device.multiProcessorCount);
}

CASE(settings) {
  const struct {
    const char *setting, *output;
    int status;
  } table[] = {
      {"ROC_SHMEM_CPU_GPU=", "integrated=1 bar=1", 0},
      {"ROC_SHMEM_CPU_GPU=apu", "integrated=1 bar=1", 0},
      {"ROC_SHMEM_CPU_GPU=discrete", "integrated=0 bar=1", 0},
      {"ROC_SHMEM_CPU_GPU=Discrete \r", "integrated=0 bar=1", 0},
      {"ROC_SHMEM_CPU_GPU=MI300X", "integrated=0 bar=1", 0},
      {"ROC_SHMEM_CPU_WAVE_SIZE= 32\r", "wave=32", 0},
      {"ROC_SHMEM_CPU_GPU=no-large-bar", "integrated=0 bar=0", 0},
      {"ROC_SHMEM_CPU_GPU=none", "no device", 0},
      {"ROC_SHMEM_CPU_WAVE_SIZE=", "wave=64", 0},
      {"ROC_SHMEM_CPU_WAVE_SIZE=32", "wave=32", 0},
      {"ROC_SHMEM_CPU_RESIDENT_GROUPS=", "groups=16.", 0},
      {"ROC_SHMEM_CPU_RESIDENT_GROUPS=3", "groups=3.", 0},
      {"ROC_SHMEM_CPU_GPU=big", "roc_shmem: ROC_SHMEM_CPU_GPU is \"big\"; it must be one of apu|discrete", 1},
      {"ROC_SHMEM_CPU_WAVE_SIZE=16", "roc_shmem: ROC_SHMEM_CPU_WAVE_SIZE is \"16\"", 1},
      {"ROC_SHMEM_CPU_RESIDENT_GROUPS=0", "roc_shmem: ROC_SHMEM_CPU_RESIDENT_GROUPS is \"0\"", 1},
      {"ROC_SHMEM_CPU_RESIDENT_GROUPS=4x", "roc_shmem: ROC_SHMEM_CPU_RESIDENT_GROUPS is \"4x\"", 1},
  };
  for (const auto &row : table) {
    const Outcome outcome = run_role("describe", row.setting);
    check(outcome.exited(row.status) && outcome.said(row.output), row.setting);
  }
}

ROLE(touch_device_memory) {
  int *word, value = 0;
  OK(hipMalloc(&word, sizeof *word));
  set<<<1, 1>>>(word, 5);
  OK(hipMemcpy(&value, word, sizeof value, hipMemcpyDeviceToHost));
  printf("copied %d\n", value);
  fflush(stdout);
  signal(SIGSEGV, SIG_DFL);
  printf("read %d\n", load(word));
}

CASE(no_large_bar) {
  const int key = pkey_alloc(0, 0);
  if (key >= 0) pkey_free(key);
  const Outcome outcome = run_role("touch_device_memory", "ROC_SHMEM_CPU_GPU=no-large-bar");
  CHECK(outcome.said("copied 5") && (key >= 0 ? outcome.killed(SIGSEGV) : outcome.said("read 5")));
}

}  // namespace
