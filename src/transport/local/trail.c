#include "transport/local/trail.h"

bool rs_has_happened(hipEvent_t event) {
  if (!event) return true;
  RS_ON_DEVICE(-1);
  const hipError_t state = rs_hip_tried(hipEventQuery(event));
  if (state != hipErrorNotReady) rs_hip_check(state, "a stream call");
  return state == hipSuccess;
}

/* HIP destroys a stream only once its work is done. CUDA does not wait, and may give its handle to a new stream at
 * once. */
uint64_t rs_stream_identity(hipStream_t stream) {
#ifdef CUDART_VERSION
  unsigned long long identity;
  RS_HIP(cudaStreamGetId(stream, &identity));
  return identity;
#else
  return stream == hipStreamPerThread ? 0 : ~(uint64_t)(uintptr_t)stream;
#endif
}

/* The stream's own end, or one that is no longer needed, or a new one. */
static struct rs_trail_end *end_for(struct rs_trail *trail, hipStream_t stream) {
  const int device = hipGetStreamDeviceId(stream);
  struct rs_trail_end *const last = trail->ends + trail->count;
  for (struct rs_trail_end *end = trail->ends; end < last; end++)
    if (end->device == device && end->stream && end->stream == rs_stream_identity(stream)) return end;
  for (struct rs_trail_end *end = trail->ends; end < last; end++)
    if (end->device == device && rs_has_happened(end->event)) return end;
  RS_ON_DEVICE(device);
  trail->ends = rs_grow(trail->ends, &trail->capacity, trail->count + 1, sizeof *trail->ends);
  trail->ends[trail->count].device = device;
  RS_HIP(hipEventCreateWithFlags(&trail->ends[trail->count].event, hipEventDisableTiming));
  return &trail->ends[trail->count++];
}

bool rs_trail_extend(struct rs_trail *trail, hipStream_t stream) {
  hipStreamCaptureStatus capture;
  RS_HIP(hipStreamIsCapturing(stream, &capture));
  if (capture != hipStreamCaptureStatusNone) return false;
  pthread_mutex_lock(&trail->lock);
  struct rs_trail_end *end = end_for(trail, stream);
  end->stream = rs_stream_identity(stream);
  RS_HIP(hipEventRecord(end->event, stream));
  pthread_mutex_unlock(&trail->lock);
  return true;
}

bool rs_trail_has_ended(struct rs_trail *trail) {
  bool has_ended = true;
  pthread_mutex_lock(&trail->lock);
  for (size_t i = 0; i < trail->count && has_ended; i++) has_ended = rs_has_happened(trail->ends[i].event);
  pthread_mutex_unlock(&trail->lock);
  return has_ended;
}

void rs_trail_clear(struct rs_trail *trail) {
  for (size_t i = 0; i < trail->count; i++) RS_HIP(hipEventDestroy(trail->ends[i].event));
  free(trail->ends);
  *trail = (struct rs_trail){0};
}
