/* The types and constants of the HIP runtime API. C11 and C++. */
#ifndef HIP_CPU_TYPES_H
#define HIP_CPU_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifndef __HIP_PLATFORM_CPU__
#define __HIP_PLATFORM_CPU__ 1
#endif

#define HIP_CPU_ERRORS(X)                                                                 \
  X(hipSuccess, 0, "no error")                                                            \
  X(hipErrorInvalidValue, 1, "invalid argument")                                          \
  X(hipErrorOutOfMemory, 2, "out of memory")                                              \
  X(hipErrorNotInitialized, 3, "the runtime is not usable in this process")               \
  X(hipErrorDeinitialized, 4, "the process is exiting")                                   \
  X(hipErrorInvalidConfiguration, 9, "invalid launch shape")                              \
  X(hipErrorInvalidSymbol, 13, "not a device variable")                                   \
  X(hipErrorInvalidDevicePointer, 17, "not a device pointer")                             \
  X(hipErrorInvalidMemcpyDirection, 21, "invalid direction for a copy")                   \
  X(hipErrorInvalidDeviceFunction, 98, "not a kernel that can be launched")               \
  X(hipErrorNoDevice, 100, "no device found")                                             \
  X(hipErrorInvalidDevice, 101, "no device has that number")                              \
  X(hipErrorInvalidContext, 201, "invalid device context")                                \
  X(hipErrorMapFailed, 205, "the memory could not be mapped")                             \
  X(hipErrorInvalidHandle, 400, "invalid handle")                                         \
  X(hipErrorIllegalState, 401, "not allowed in the present state")                        \
  X(hipErrorNotFound, 500, "not found")                                                   \
  X(hipErrorNotReady, 600, "the work has not finished")                                   \
  X(hipErrorPeerAccessAlreadyEnabled, 704, "peer access is already enabled")              \
  X(hipErrorHostMemoryAlreadyRegistered, 712, "the memory is already registered")         \
  X(hipErrorHostMemoryNotRegistered, 713, "the memory is not registered")                 \
  X(hipErrorLaunchFailure, 719, "the launch failed")                                      \
  X(hipErrorCooperativeLaunchTooLarge, 720, "the grid cannot be resident all at once")    \
  X(hipErrorNotSupported, 801, "not supported")                                           \
  X(hipErrorStreamCaptureUnsupported, 900, "not allowed during stream capture")           \
  X(hipErrorStreamCaptureInvalidated, 901, "an earlier error spoiled the stream capture") \
  X(hipErrorStreamCaptureUnmatched, 903, "the capture began on another stream")           \
  X(hipErrorStreamCaptureIsolation, 905, "the dependency would cross out of a capture")   \
  X(hipErrorCapturedEvent, 907, "the event was recorded during stream capture")           \
  X(hipErrorUnknown, 999, "unknown error")

#define HIP_CPU_ENUMERATOR(name, value, text) name = value,
typedef enum hipError_t { HIP_CPU_ERRORS(HIP_CPU_ENUMERATOR) } hipError_t;
#undef HIP_CPU_ENUMERATOR
#define hipErrorMemoryAllocation hipErrorOutOfMemory
#define hipErrorInvalidResourceHandle hipErrorInvalidHandle

typedef struct dim3 {
  uint32_t x, y, z;
#ifdef __cplusplus
  constexpr dim3(uint32_t width = 1, uint32_t height = 1, uint32_t depth = 1) : x(width), y(height), z(depth) {}
#endif
} dim3;

typedef struct ihipStream_t *hipStream_t;
typedef struct ihipEvent_t *hipEvent_t;
typedef struct ihipGraph *hipGraph_t;
typedef struct hipGraphExec *hipGraphExec_t;
typedef struct hipUserObject *hipUserObject_t;
typedef struct hipGraphNode *hipGraphNode_t;
typedef struct ihipModule_t *hipModule_t;
typedef void *hipDeviceptr_t;
typedef void (*hipHostFn_t)(void *data);
typedef void (*hipStreamCallback_t)(hipStream_t stream, hipError_t status, void *data);

typedef struct hipDeviceProp_t {
  char name[256];
  char gcnArchName[256];
  size_t totalGlobalMem, totalConstMem, sharedMemPerBlock, maxSharedMemoryPerMultiProcessor;
  int warpSize, multiProcessorCount, maxThreadsPerBlock, maxThreadsPerMultiProcessor;
  int maxThreadsDim[3], maxGridSize[3];
  int clockRate; /* kHz */
  int major, minor;
  int pciDomainID, pciBusID, pciDeviceID;
  int integrated, isLargeBar, canMapHostMemory, managedMemory, concurrentKernels, cooperativeLaunch;
  unsigned int *hdpMemFlushCntl, *hdpRegFlushCntl;
} hipDeviceProp_t;

typedef enum hipDeviceAttribute_t {
  hipDeviceAttributeCanMapHostMemory,
  hipDeviceAttributeClockRate,
  hipDeviceAttributeConcurrentKernels,
  hipDeviceAttributeCooperativeLaunch,
  hipDeviceAttributeFineGrainSupport,
  hipDeviceAttributeHdpMemFlushCntl,
  hipDeviceAttributeHdpRegFlushCntl,
  hipDeviceAttributeHostNativeAtomicSupported,
  hipDeviceAttributeIntegrated,
  hipDeviceAttributeIsLargeBar,
  hipDeviceAttributeManagedMemory,
  hipDeviceAttributeMaxBlockDimX,
  hipDeviceAttributeMaxBlockDimY,
  hipDeviceAttributeMaxBlockDimZ,
  hipDeviceAttributeMaxGridDimX,
  hipDeviceAttributeMaxGridDimY,
  hipDeviceAttributeMaxGridDimZ,
  hipDeviceAttributeMaxSharedMemoryPerBlock,
  hipDeviceAttributeMaxThreadsPerBlock,
  hipDeviceAttributeMaxThreadsPerMultiProcessor,
  hipDeviceAttributeMultiprocessorCount,
  hipDeviceAttributePciBusId,
  hipDeviceAttributePciDeviceId,
  hipDeviceAttributePciDomainID,
  hipDeviceAttributeWallClockRate,
  hipDeviceAttributeWarpSize,
  hipDeviceAttributePageableMemoryAccess
} hipDeviceAttribute_t;

typedef enum hipMemcpyKind {
  hipMemcpyHostToHost,
  hipMemcpyHostToDevice,
  hipMemcpyDeviceToHost,
  hipMemcpyDeviceToDevice,
  hipMemcpyDefault
} hipMemcpyKind;

typedef enum hipMemoryType {
  hipMemoryTypeUnregistered,
  hipMemoryTypeHost,
  hipMemoryTypeDevice,
  hipMemoryTypeManaged
} hipMemoryType;

typedef struct hipPointerAttribute_t {
  hipMemoryType type;
  int device;
  void *devicePointer;
  void *hostPointer;
  int isManaged;
  unsigned allocationFlags;
} hipPointerAttribute_t;

typedef enum hipPointer_attribute { HIP_POINTER_ATTRIBUTE_BUFFER_ID = 7 } hipPointer_attribute;

#define HIP_IPC_HANDLE_SIZE 64
typedef struct hipIpcMemHandle_st {
  char reserved[HIP_IPC_HANDLE_SIZE];
} hipIpcMemHandle_t;

typedef enum hipStreamCaptureMode {
  hipStreamCaptureModeGlobal,
  hipStreamCaptureModeThreadLocal,
  hipStreamCaptureModeRelaxed
} hipStreamCaptureMode;

typedef enum hipStreamCaptureStatus {
  hipStreamCaptureStatusNone,
  hipStreamCaptureStatusActive,
  hipStreamCaptureStatusInvalidated
} hipStreamCaptureStatus;

enum { hipStreamAddCaptureDependencies, hipStreamSetCaptureDependencies };
enum { hipUserObjectNoDestructorSync = 1, hipGraphUserObjectMove = 1 };

#define hipDeviceMallocDefault 0x0
#define hipDeviceMallocFinegrained 0x1
#define hipDeviceMallocUncached 0x3

#define hipMemAttachGlobal 0x1
#define hipMemAttachHost 0x2

#define hipHostMallocDefault 0x0
#define hipHostMallocPortable 0x1
#define hipHostMallocMapped 0x2
#define hipHostMallocWriteCombined 0x4
#define hipHostMallocNumaUser 0x20000000
#define hipHostMallocCoherent 0x40000000
#define hipHostMallocNonCoherent 0x80000000

#define hipHostRegisterDefault 0x0
#define hipHostRegisterPortable 0x1
#define hipHostRegisterMapped 0x2

#define hipIpcMemLazyEnablePeerAccess 0x1

#define hipStreamDefault 0x0
#define hipStreamNonBlocking 0x1
#define hipStreamLegacy ((hipStream_t)1)
#define hipStreamPerThread ((hipStream_t)2)

#define hipEventDefault 0x0
#define hipEventBlockingSync 0x1
#define hipEventDisableTiming 0x2

#endif
