/* The part of HIP's runtime API that the library and its tests use, as CUDA's. C11 and C++. */
#ifndef CUDA_HIP_RUNTIME_API_H
#define CUDA_HIP_RUNTIME_API_H

#include <cuda_runtime_api.h>
#include <stdint.h>

#include "hip_version.h"

typedef enum cudaMemoryType hipMemoryType;
typedef enum cudaMemcpyKind hipMemcpyKind;
typedef enum cudaStreamCaptureMode hipStreamCaptureMode;
typedef enum cudaStreamCaptureStatus hipStreamCaptureStatus;
typedef void *hipDeviceptr_t;
typedef struct cudaDeviceProp hipDeviceProp_t;

#define hipError_t cudaError_t
#define hipStream_t cudaStream_t
#define hipEvent_t cudaEvent_t
#define hipGraph_t cudaGraph_t
#define hipGraphExec_t cudaGraphExec_t
#define hipIpcMemHandle_t cudaIpcMemHandle_t
#define hipSuccess cudaSuccess
#define hipErrorInvalidValue cudaErrorInvalidValue
#define hipErrorInvalidSymbol cudaErrorInvalidSymbol
#define hipErrorNotReady cudaErrorNotReady
#define hipErrorStreamCaptureIsolation cudaErrorStreamCaptureIsolation
#define hipErrorStreamCaptureInvalidated cudaErrorStreamCaptureInvalidated
#define hipErrorNoDevice cudaErrorNoDevice
#define hipErrorNotSupported cudaErrorNotSupported
#define hipGetErrorString cudaGetErrorString
#define hipGetErrorName cudaGetErrorName
#define hipGetLastError cudaGetLastError
#define hipPeekAtLastError cudaPeekAtLastError
#define hipGetDeviceCount cudaGetDeviceCount
#define hipGetDevice cudaGetDevice
#define hipSetDevice cudaSetDevice
#define hipGetDeviceProperties cudaGetDeviceProperties
#define hipDeviceGetPCIBusId cudaDeviceGetPCIBusId
#define hipDeviceSynchronize cudaDeviceSynchronize
#define hipDeviceGetStreamPriorityRange cudaDeviceGetStreamPriorityRange
#define hipRuntimeGetVersion cudaRuntimeGetVersion
#define hipMemGetInfo cudaMemGetInfo
#define hipMalloc cudaMalloc
#define hipFree cudaFree
#define hipHostRegister cudaHostRegister
#define hipHostUnregister cudaHostUnregister
#define hipHostRegisterDefault cudaHostRegisterDefault
#define hipHostRegisterMapped cudaHostRegisterMapped
#define hipHostRegisterPortable cudaHostRegisterPortable
#define hipHostGetDevicePointer cudaHostGetDevicePointer
#define hipMemcpy cudaMemcpy
#define hipMemcpyAsync cudaMemcpyAsync
#define hipMemcpyToSymbol cudaMemcpyToSymbol
#define hipMemcpyToSymbolAsync cudaMemcpyToSymbolAsync
#define hipMemcpyFromSymbol cudaMemcpyFromSymbol
#define hipMemset cudaMemset
#define hipMemsetAsync cudaMemsetAsync
#define hipMemcpyDefault cudaMemcpyDefault
#define hipMemcpyHostToDevice cudaMemcpyHostToDevice
#define hipMemcpyDeviceToHost cudaMemcpyDeviceToHost
#define hipMemcpyDeviceToDevice cudaMemcpyDeviceToDevice
#define hipMemoryTypeUnregistered cudaMemoryTypeUnregistered
#define hipMemoryTypeHost cudaMemoryTypeHost
#define hipMemoryTypeDevice cudaMemoryTypeDevice
#define hipMemoryTypeManaged cudaMemoryTypeManaged
#define hipIpcGetMemHandle cudaIpcGetMemHandle
#define hipIpcOpenMemHandle cudaIpcOpenMemHandle
#define hipIpcCloseMemHandle cudaIpcCloseMemHandle
#define hipIpcMemLazyEnablePeerAccess cudaIpcMemLazyEnablePeerAccess
#define hipStreamCreate cudaStreamCreate
#define hipStreamCreateWithFlags cudaStreamCreateWithFlags
#define hipStreamCreateWithPriority cudaStreamCreateWithPriority
#define hipStreamDestroy cudaStreamDestroy
#define hipStreamSynchronize cudaStreamSynchronize
#define hipStreamQuery cudaStreamQuery
#define hipStreamAddCallback cudaStreamAddCallback
#define hipStreamWaitEvent cudaStreamWaitEvent
#define hipStreamNonBlocking cudaStreamNonBlocking
#define hipStreamPerThread cudaStreamPerThread
#define hipStreamBeginCapture cudaStreamBeginCapture
#define hipStreamEndCapture cudaStreamEndCapture
#define hipStreamIsCapturing cudaStreamIsCapturing
#define hipStreamCaptureModeGlobal cudaStreamCaptureModeGlobal
#define hipStreamCaptureModeThreadLocal cudaStreamCaptureModeThreadLocal
#define hipStreamCaptureModeRelaxed cudaStreamCaptureModeRelaxed
#define hipThreadExchangeStreamCaptureMode cudaThreadExchangeStreamCaptureMode
#define hipGraphNode_t cudaGraphNode_t
#define hipGraphAddEventRecordNode cudaGraphAddEventRecordNode
#define hipGraphAddEventWaitNode cudaGraphAddEventWaitNode
#define hipStreamCaptureStatusNone cudaStreamCaptureStatusNone
#define hipStreamCaptureStatusActive cudaStreamCaptureStatusActive
#define hipStreamAddCaptureDependencies cudaStreamAddCaptureDependencies
#define hipStreamSetCaptureDependencies cudaStreamSetCaptureDependencies
#define hipEventCreateWithFlags cudaEventCreateWithFlags
#define hipEventDisableTiming cudaEventDisableTiming
#define hipUserObject_t cudaUserObject_t
#define hipUserObjectCreate cudaUserObjectCreate
#define hipUserObjectNoDestructorSync cudaUserObjectNoDestructorSync
#define hipGraphRetainUserObject cudaGraphRetainUserObject
#define hipGraphUserObjectMove cudaGraphUserObjectMove
#define hipGraphLaunch cudaGraphLaunch
#define hipGraphDestroy cudaGraphDestroy
#define hipGraphExecDestroy cudaGraphExecDestroy
#define hipEventCreate cudaEventCreate
#define hipEventDestroy cudaEventDestroy
#define hipEventRecord cudaEventRecord
#define hipEventQuery cudaEventQuery
#define hipEventSynchronize cudaEventSynchronize
#define hipEventElapsedTime cudaEventElapsedTime
#define hipLaunchKernel cudaLaunchKernel
#define hipLaunchCooperativeKernel cudaLaunchCooperativeKernel
#define hipLaunchHostFunc cudaLaunchHostFunc
#define hipOccupancyMaxActiveBlocksPerMultiprocessor cudaOccupancyMaxActiveBlocksPerMultiprocessor
#define hipHostFree cudaFreeHost
#define HIP_SYMBOL(symbol) symbol

/* Pinned memory is always coherent. */
#define hipHostMallocDefault cudaHostAllocDefault
#define hipHostMallocCoherent cudaHostAllocDefault
#define hipHostMallocMapped cudaHostAllocMapped
#define hipHostMallocPortable cudaHostAllocPortable
#define hipHostMalloc(...) CUDA_HIP_HOST_MALLOC(__VA_ARGS__, cudaHostAllocDefault, )
#define CUDA_HIP_HOST_MALLOC(pointer, bytes, flags, ...) cudaHostAlloc((void **)(pointer), bytes, flags)

/* System-scope accesses are coherent on all device memory, so there is only one kind. */
#define hipDeviceMallocFinegrained 1u
#define hipExtMallocWithFlags(pointer, bytes, flags) ((void)(flags), cudaMalloc(pointer, bytes))

typedef struct {
  hipMemoryType type;
  int device;
  unsigned allocationFlags;
} hipPointerAttribute_t;

static inline cudaError_t hipPointerGetAttributes(hipPointerAttribute_t *attributes, const void *pointer) {
  struct cudaPointerAttributes found;
  const cudaError_t error = cudaPointerGetAttributes(&found, pointer);
  attributes->type = error == cudaSuccess ? found.type : cudaMemoryTypeUnregistered;
  attributes->device = error == cudaSuccess ? found.device : -1;
  attributes->allocationFlags = attributes->type == cudaMemoryTypeDevice ? hipDeviceMallocFinegrained : 0;
  return error;
}

/* Only the driver has this, and programs do not link the driver. */
static inline cudaError_t hipMemGetAddressRange(hipDeviceptr_t *base, size_t *size, hipDeviceptr_t pointer) {
  void *function = NULL;
  const cudaError_t error =
      cudaGetDriverEntryPointByVersion("cuMemGetAddressRange", &function, 12000, cudaEnableDefault, NULL);
  if (error != cudaSuccess) return error;
  return function && !((int (*)(void **, size_t *, void *))function)(base, size, pointer) ? cudaSuccess
                                                                                          : cudaErrorInvalidValue;
}

/* The same goes for this. The attribute has the driver's number. */
#define HIP_POINTER_ATTRIBUTE_BUFFER_ID 7
static inline cudaError_t hipPointerGetAttribute(void *data, int attribute, hipDeviceptr_t pointer) {
  void *function = NULL;
  const cudaError_t error =
      cudaGetDriverEntryPointByVersion("cuPointerGetAttribute", &function, 12000, cudaEnableDefault, NULL);
  if (error != cudaSuccess) return error;
  return function && !((int (*)(void *, int, void *))function)(data, attribute, pointer) ? cudaSuccess
                                                                                         : cudaErrorInvalidValue;
}

#define hipGraphInstantiate(executable, graph, failed_node, log, log_bytes) \
  cudaGraphInstantiateWithFlags(executable, graph, 0)

/* CUDA 13 gave these the data of edges. */
#if CUDART_VERSION >= 13000
#define hipStreamGetCaptureInfo_v2(stream, status, id, graph, leaves, count) \
  cudaStreamGetCaptureInfo(stream, status, id, graph, leaves, NULL, count)
#define hipStreamUpdateCaptureDependencies(stream, nodes, count, flags) \
  cudaStreamUpdateCaptureDependencies(stream, nodes, NULL, count, flags)
#define hipGraphAddDependencies(graph, from, to, count) cudaGraphAddDependencies(graph, from, to, NULL, count)
#define hipGraphRemoveDependencies(graph, from, to, count) cudaGraphRemoveDependencies(graph, from, to, NULL, count)
#define hipGraphNodeGetDependentNodes(node, nodes, count) cudaGraphNodeGetDependentNodes(node, nodes, NULL, count)
#else
#define hipGraphNodeGetDependentNodes cudaGraphNodeGetDependentNodes
#define hipGraphAddDependencies cudaGraphAddDependencies
#define hipGraphRemoveDependencies cudaGraphRemoveDependencies
#define hipStreamGetCaptureInfo_v2 cudaStreamGetCaptureInfo_v2
#define hipStreamUpdateCaptureDependencies cudaStreamUpdateCaptureDependencies
#endif

/* CUDA refuses a launch on a stream of any device but the current one. */
static inline int hipGetStreamDeviceId(cudaStream_t stream) {
  int device = -1;
  (void)stream, (void)cudaGetDevice(&device);
  return device;
}

typedef int hipDeviceAttribute_t;
enum {
  hipDeviceAttributeIsLargeBar = -1,
  hipDeviceAttributeHdpMemFlushCntl = -2,
  hipDeviceAttributeIntegrated = cudaDevAttrIntegrated,
  hipDeviceAttributeMultiprocessorCount = cudaDevAttrMultiProcessorCount,
  hipDeviceAttributePageableMemoryAccess = cudaDevAttrPageableMemoryAccess,
  hipDeviceAttributeWarpSize = cudaDevAttrWarpSize
};

/* The CPU cannot address device memory, so AMD's attributes for that are zero. */
static inline cudaError_t hipDeviceGetAttribute(int *value, hipDeviceAttribute_t attribute, int device) {
  if (attribute >= 0) return cudaDeviceGetAttribute(value, (enum cudaDeviceAttr)attribute, device);
  *value = 0;
  return cudaSuccess;
}

#endif
