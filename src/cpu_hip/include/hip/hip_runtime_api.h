/* The HIP runtime API of the cpu platform. C11 and C++. */
#ifndef HIP_CPU_RUNTIME_API_H
#define HIP_CPU_RUNTIME_API_H

#include "hip_cpu.h"
#include "hip_cpu_types.h"
#include "hip_version.h"

#define __host__
#define __device__
#define __global__
#define __constant__
#define __managed__

#ifdef __cplusplus
#define HIP_SYMBOL(name) name
#define HIP_CPU_DEFAULT(value) = value
extern "C" {
#else
#define HIP_SYMBOL(name) (&(name))
#define HIP_CPU_DEFAULT(value)
#endif
#pragma GCC visibility push(default)

const char *hipGetErrorName(hipError_t error);
const char *hipGetErrorString(hipError_t error);
hipError_t hipGetLastError(void);
hipError_t hipPeekAtLastError(void);

hipError_t hipInit(unsigned flags);
hipError_t hipRuntimeGetVersion(int *version);
hipError_t hipDriverGetVersion(int *version);
hipError_t hipGetDeviceCount(int *count);
hipError_t hipSetDevice(int device);
hipError_t hipGetDevice(int *device);
hipError_t hipGetDeviceProperties(hipDeviceProp_t *properties, int device);
hipError_t hipDeviceGetAttribute(int *value, hipDeviceAttribute_t attribute, int device);
hipError_t hipDeviceGetPCIBusId(char *text, int length, int device);
hipError_t hipDeviceCanAccessPeer(int *can_access, int device, int peer);
hipError_t hipDeviceEnablePeerAccess(int peer, unsigned flags);
hipError_t hipDeviceSynchronize(void);

hipError_t hipMalloc(void **pointer, size_t size);
hipError_t hipExtMallocWithFlags(void **pointer, size_t size, unsigned flags);
hipError_t hipMallocManaged(void **pointer, size_t size, unsigned flags HIP_CPU_DEFAULT(hipMemAttachGlobal));
hipError_t hipFree(void *pointer);
hipError_t hipHostMalloc(void **pointer, size_t size, unsigned flags HIP_CPU_DEFAULT(hipHostMallocDefault));
hipError_t hipHostFree(void *pointer);
hipError_t hipHostRegister(void *pointer, size_t size, unsigned flags);
hipError_t hipHostUnregister(void *pointer);
hipError_t hipHostGetDevicePointer(void **device_pointer, void *host_pointer, unsigned flags);
hipError_t hipPointerGetAttributes(hipPointerAttribute_t *attributes, const void *pointer);
hipError_t hipPointerGetAttribute(void *data, hipPointer_attribute attribute, hipDeviceptr_t pointer);
hipError_t hipMemGetAddressRange(hipDeviceptr_t *base, size_t *size, hipDeviceptr_t pointer);
hipError_t hipMemGetInfo(size_t *available, size_t *total);

hipError_t hipIpcGetMemHandle(hipIpcMemHandle_t *handle, void *pointer);
hipError_t hipIpcOpenMemHandle(void **pointer, hipIpcMemHandle_t handle, unsigned flags);
hipError_t hipIpcCloseMemHandle(void *pointer);

hipError_t hipMemcpy(void *dest, const void *source, size_t size, hipMemcpyKind kind);
hipError_t hipMemcpyWithStream(void *dest, const void *source, size_t size, hipMemcpyKind kind, hipStream_t stream);
hipError_t hipMemcpyAsync(void *dest, const void *source, size_t size, hipMemcpyKind kind,
                          hipStream_t stream HIP_CPU_DEFAULT(nullptr));
hipError_t hipMemset(void *dest, int value, size_t size);
hipError_t hipMemsetAsync(void *dest, int value, size_t size, hipStream_t stream HIP_CPU_DEFAULT(nullptr));

hipError_t hipGetSymbolAddress(void **pointer, const void *symbol);
hipError_t hipMemcpyToSymbol(const void *symbol, const void *source, size_t size, size_t offset HIP_CPU_DEFAULT(0),
                             hipMemcpyKind kind HIP_CPU_DEFAULT(hipMemcpyHostToDevice));
hipError_t hipMemcpyToSymbolAsync(const void *symbol, const void *source, size_t size, size_t offset,
                                  hipMemcpyKind kind, hipStream_t stream HIP_CPU_DEFAULT(nullptr));
hipError_t hipMemcpyFromSymbol(void *dest, const void *symbol, size_t size, size_t offset HIP_CPU_DEFAULT(0),
                               hipMemcpyKind kind HIP_CPU_DEFAULT(hipMemcpyDeviceToHost));
hipError_t hipMemcpyFromSymbolAsync(void *dest, const void *symbol, size_t size, size_t offset, hipMemcpyKind kind,
                                    hipStream_t stream HIP_CPU_DEFAULT(nullptr));

hipError_t hipDeviceGetStreamPriorityRange(int *least, int *greatest);
hipError_t hipStreamCreate(hipStream_t *stream);
hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned flags);
hipError_t hipStreamCreateWithPriority(hipStream_t *stream, unsigned flags, int priority);
hipError_t hipStreamDestroy(hipStream_t stream);
int hipGetStreamDeviceId(hipStream_t stream);
hipError_t hipStreamQuery(hipStream_t stream);
hipError_t hipStreamSynchronize(hipStream_t stream);
hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags HIP_CPU_DEFAULT(0));
hipError_t hipStreamAddCallback(hipStream_t stream, hipStreamCallback_t callback, void *data, unsigned flags);
hipError_t hipLaunchHostFunc(hipStream_t stream, hipHostFn_t function, void *data);

hipError_t hipEventCreate(hipEvent_t *event);
hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned flags);
hipError_t hipEventDestroy(hipEvent_t event);
hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream HIP_CPU_DEFAULT(nullptr));
hipError_t hipEventQuery(hipEvent_t event);
hipError_t hipEventSynchronize(hipEvent_t event);
hipError_t hipEventElapsedTime(float *milliseconds, hipEvent_t start, hipEvent_t stop);

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode *mode);
hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode);
hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t *graph);
hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus *status);
hipError_t hipStreamGetCaptureInfo_v2(hipStream_t stream, hipStreamCaptureStatus *status, unsigned long long *id,
                                      hipGraph_t *graph, const hipGraphNode_t **leaves, size_t *count);
hipError_t hipStreamUpdateCaptureDependencies(hipStream_t stream, hipGraphNode_t *nodes, size_t count, unsigned flags);
hipError_t hipGraphAddEventRecordNode(hipGraphNode_t *node, hipGraph_t graph, const hipGraphNode_t *dependencies,
                                      size_t count, hipEvent_t event);
hipError_t hipGraphAddEventWaitNode(hipGraphNode_t *node, hipGraph_t graph, const hipGraphNode_t *dependencies,
                                    size_t count, hipEvent_t event);
/* A graph is one list, so a node has at most one dependent, and a new edge moves its target unless that follows
 * already. */
hipError_t hipGraphAddDependencies(hipGraph_t graph, const hipGraphNode_t *from, const hipGraphNode_t *to,
                                   size_t count);
hipError_t hipGraphRemoveDependencies(hipGraph_t graph, const hipGraphNode_t *from, const hipGraphNode_t *to,
                                      size_t count);
hipError_t hipGraphNodeGetDependentNodes(hipGraphNode_t node, hipGraphNode_t *dependents, size_t *count);
hipError_t hipGraphGetNodes(hipGraph_t graph, hipGraphNode_t *nodes, size_t *count);
hipError_t hipGraphInstantiate(hipGraphExec_t *executable, hipGraph_t graph, hipGraphNode_t *error_node, char *log,
                               size_t log_size);
/* The one form that there is here: an object with one reference, which is moved to a graph. */
hipError_t hipUserObjectCreate(hipUserObject_t *object, void *data, hipHostFn_t destroy, unsigned count,
                               unsigned flags);
hipError_t hipGraphRetainUserObject(hipGraph_t graph, hipUserObject_t object, unsigned count, unsigned flags);
hipError_t hipGraphLaunch(hipGraphExec_t executable, hipStream_t stream);
hipError_t hipGraphDestroy(hipGraph_t graph);
hipError_t hipGraphExecDestroy(hipGraphExec_t executable);

/* These two always fail: an untyped pointer does not say how to call the kernel. hip_runtime.h has typed overloads. */
hipError_t hipLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                           size_t shared HIP_CPU_DEFAULT(0), hipStream_t stream HIP_CPU_DEFAULT(nullptr));
hipError_t hipLaunchCooperativeKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, unsigned shared,
                                      hipStream_t stream);
hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *kernel, int block_size, size_t shared);

#pragma GCC visibility pop
#undef HIP_CPU_DEFAULT
#ifdef __cplusplus
}

/* C headers that include this one are often inside extern "C" themselves. */
extern "C++" {

template <class T>
hipError_t hipMalloc(T **pointer, size_t size) {
  return hipMalloc((void **)pointer, size);
}

template <class T>
hipError_t hipMallocManaged(T **pointer, size_t size, unsigned flags = hipMemAttachGlobal) {
  return hipMallocManaged((void **)pointer, size, flags);
}

template <class T>
hipError_t hipHostMalloc(T **pointer, size_t size, unsigned flags = hipHostMallocDefault) {
  return hipHostMalloc((void **)pointer, size, flags);
}

template <class T>
hipError_t hipGetSymbolAddress(void **pointer, const T &symbol) {
  return hipGetSymbolAddress(pointer, (const void *)&symbol);
}

template <class T>
hipError_t hipMemcpyToSymbol(const T &symbol, const void *source, size_t size, size_t offset = 0,
                             hipMemcpyKind kind = hipMemcpyHostToDevice) {
  if (offset > sizeof(T) || size > sizeof(T) - offset) return hip_cpu_fail(hipErrorInvalidValue);
  return hipMemcpyToSymbol((const void *)&symbol, source, size, offset, kind);
}

template <class T>
hipError_t hipMemcpyToSymbolAsync(const T &symbol, const void *source, size_t size, size_t offset, hipMemcpyKind kind,
                                  hipStream_t stream = nullptr) {
  if (offset > sizeof(T) || size > sizeof(T) - offset) return hip_cpu_fail(hipErrorInvalidValue);
  return hipMemcpyToSymbolAsync((const void *)&symbol, source, size, offset, kind, stream);
}

template <class T>
hipError_t hipMemcpyFromSymbol(void *dest, const T &symbol, size_t size, size_t offset = 0,
                               hipMemcpyKind kind = hipMemcpyDeviceToHost) {
  if (offset > sizeof(T) || size > sizeof(T) - offset) return hip_cpu_fail(hipErrorInvalidValue);
  return hipMemcpyFromSymbol(dest, (const void *)&symbol, size, offset, kind);
}

template <class T>
hipError_t hipMemcpyFromSymbolAsync(void *dest, const T &symbol, size_t size, size_t offset, hipMemcpyKind kind,
                                    hipStream_t stream = nullptr) {
  if (offset > sizeof(T) || size > sizeof(T) - offset) return hip_cpu_fail(hipErrorInvalidValue);
  return hipMemcpyFromSymbolAsync(dest, (const void *)&symbol, size, offset, kind, stream);
}

template <class... Parameters>
hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, void (*kernel)(Parameters...), int block_size,
                                                        size_t shared) {
  return hipOccupancyMaxActiveBlocksPerMultiprocessor(blocks, (const void *)kernel, block_size, shared);
}
}
#endif

#endif
