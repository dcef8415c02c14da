/* The devices, and what they say about themselves. */
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "runtime.h"

enum { CLOCK_KHZ = 1000000, WALL_CLOCK_KHZ = 100000 };

_Thread_local int cpu_current_device;

static hipError_t check_device(int device) {
  CPU_TRY(cpu_start());
  return device >= 0 && device < cpu_settings.devices ? hipSuccess : hipErrorInvalidDevice;
}

static hipError_t answer(int *output, int value) {
  CPU_REQUIRE(output, hipErrorInvalidValue);
  *output = value;
  return hipSuccess;
}

hipError_t hipInit(unsigned flags) {
  CPU_TRY(cpu_start());
  CPU_REQUIRE(flags == 0, hipErrorInvalidValue);
  return hipSuccess;
}

hipError_t hipRuntimeGetVersion(int *version) { return answer(version, HIP_VERSION); }

hipError_t hipDriverGetVersion(int *version) { return answer(version, HIP_VERSION); }

hipError_t hipGetDeviceCount(int *count) {
  CPU_TRY(answer(count, 0));
  CPU_TRY(cpu_start());
  return answer(count, cpu_settings.devices);
}

hipError_t hipSetDevice(int device) {
  CPU_TRY(check_device(device));
  cpu_current_device = device;
  return hipSuccess;
}

hipError_t hipGetDevice(int *device) {
  CPU_TRY(cpu_start());
  return answer(device, cpu_current_device);
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t *properties, int device) {
  CPU_TRY(check_device(device));
  CPU_REQUIRE(properties, hipErrorInvalidValue);
  unsigned *flush_register = cpu_settings.gpu == CPU_GPU_MI300X_VF ? NULL : &cpu_flush_register;
  *properties = (hipDeviceProp_t){
      .name = "roc_shmem cpu platform",
      .gcnArchName = "cpu",
      .totalGlobalMem = cpu_settings.memory_size,
      .totalConstMem = INT_MAX,
      .sharedMemPerBlock = CPU_SHARED_BYTES,
      .maxSharedMemoryPerMultiProcessor = CPU_SHARED_BYTES,
      .warpSize = hip_cpu_wave_size,
      /* Each multiprocessor holds one workgroup, of any size. */
      .multiProcessorCount = cpu_settings.resident_groups,
      .maxThreadsPerBlock = CPU_MAX_GROUP_SIZE,
      .maxThreadsPerMultiProcessor = CPU_MAX_GROUP_SIZE,
      .maxThreadsDim = {CPU_MAX_GROUP_SIZE, CPU_MAX_GROUP_SIZE, CPU_MAX_GROUP_SIZE},
      .maxGridSize = {INT_MAX, UINT16_MAX, UINT16_MAX},
      .clockRate = CLOCK_KHZ,
      /* A lone device is the process's own, as if each saw a different one. Several are the machine's. */
      .pciDomainID = cpu_settings.devices == 1 ? getpid() >> 8 : 0xffff,
      .pciBusID = cpu_settings.devices == 1 ? getpid() & 0xff : device,
      .integrated = cpu_settings.gpu == CPU_GPU_APU,
      .isLargeBar = cpu_settings.gpu != CPU_GPU_NO_LARGE_BAR,
      .canMapHostMemory = 1,
      .managedMemory = 1,
      .concurrentKernels = 1,
      .cooperativeLaunch = 1,
      .hdpMemFlushCntl = flush_register,
      .hdpRegFlushCntl = flush_register,
  };
  return hipSuccess;
}

hipError_t hipDeviceGetAttribute(int *value, hipDeviceAttribute_t attribute, int device) {
  hipDeviceProp_t p;
  CPU_TRY(hipGetDeviceProperties(&p, device));
  CPU_REQUIRE(value, hipErrorInvalidValue);
  switch (attribute) {
    case hipDeviceAttributeCanMapHostMemory: return answer(value, p.canMapHostMemory);
    case hipDeviceAttributeClockRate: return answer(value, p.clockRate);
    case hipDeviceAttributeConcurrentKernels: return answer(value, p.concurrentKernels);
    case hipDeviceAttributeCooperativeLaunch: return answer(value, p.cooperativeLaunch);
    case hipDeviceAttributeFineGrainSupport: return answer(value, 1);
    case hipDeviceAttributeHostNativeAtomicSupported:
    case hipDeviceAttributePageableMemoryAccess:
    case hipDeviceAttributeIntegrated: return answer(value, p.integrated);
    case hipDeviceAttributeIsLargeBar: return answer(value, p.isLargeBar);
    case hipDeviceAttributeManagedMemory: return answer(value, p.managedMemory);
    case hipDeviceAttributeMaxBlockDimX: return answer(value, p.maxThreadsDim[0]);
    case hipDeviceAttributeMaxBlockDimY: return answer(value, p.maxThreadsDim[1]);
    case hipDeviceAttributeMaxBlockDimZ: return answer(value, p.maxThreadsDim[2]);
    case hipDeviceAttributeMaxGridDimX: return answer(value, p.maxGridSize[0]);
    case hipDeviceAttributeMaxGridDimY: return answer(value, p.maxGridSize[1]);
    case hipDeviceAttributeMaxGridDimZ: return answer(value, p.maxGridSize[2]);
    case hipDeviceAttributeMaxSharedMemoryPerBlock: return answer(value, (int)p.sharedMemPerBlock);
    case hipDeviceAttributeMaxThreadsPerBlock: return answer(value, p.maxThreadsPerBlock);
    case hipDeviceAttributeMaxThreadsPerMultiProcessor: return answer(value, p.maxThreadsPerMultiProcessor);
    case hipDeviceAttributeMultiprocessorCount: return answer(value, p.multiProcessorCount);
    case hipDeviceAttributePciBusId: return answer(value, p.pciBusID);
    case hipDeviceAttributePciDeviceId: return answer(value, p.pciDeviceID);
    case hipDeviceAttributePciDomainID: return answer(value, p.pciDomainID);
    case hipDeviceAttributeWallClockRate: return answer(value, WALL_CLOCK_KHZ);
    case hipDeviceAttributeWarpSize: return answer(value, p.warpSize);
    case hipDeviceAttributeHdpMemFlushCntl:
    case hipDeviceAttributeHdpRegFlushCntl:
      /* HIP stores a whole pointer through the int pointer for these two. */
      memcpy(value, &p.hdpMemFlushCntl, sizeof p.hdpMemFlushCntl);
      return hipSuccess;
  }
  return hip_cpu_fail(hipErrorInvalidValue);
}

hipError_t hipDeviceGetPCIBusId(char *text, int length, int device) {
  hipDeviceProp_t p;
  CPU_TRY(hipGetDeviceProperties(&p, device));
  CPU_REQUIRE(text && length > 0, hipErrorInvalidValue);
  const int needed = snprintf(text, (size_t)length, "%04x:%02x:%02x.0", p.pciDomainID, p.pciBusID, p.pciDeviceID);
  CPU_REQUIRE(needed < length, hipErrorInvalidValue);
  return hipSuccess;
}

/* A device is not its own peer. */
hipError_t hipDeviceCanAccessPeer(int *can_access, int device, int peer) {
  CPU_TRY(check_device(device));
  CPU_TRY(check_device(peer));
  return answer(can_access, device != peer);
}

hipError_t hipDeviceEnablePeerAccess(int peer, unsigned flags) {
  CPU_TRY(check_device(peer));
  return hip_cpu_fail(flags ? hipErrorInvalidValue : peer == cpu_current_device ? hipErrorInvalidDevice : hipSuccess);
}
