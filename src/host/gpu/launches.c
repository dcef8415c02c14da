#include "host/gpu/launches.h"

#include "host/checker/checker.h"
#include "host/gpu/units.h"
#include "host/memory/checks.h"
#include "transport/local/bar.h"

enum rs_status rs_require_gpu(struct rs_job *job) {
  if (!job->device && rs_is_default(job)) RS_TRY(rs_units_attach(RS_NO_ERROR));
  if (!job->device)
    return rs_set_error(RS_ERROR_STATE, "this call needs a GPU, and %s",
                        job->settings.gpu == RS_NO_GPU ? "the job's options ask for none" : "HIP finds none");
  /* The kernel must see what this thread has stored in the heap. */
  rs_flush_writes(job);
  return RS_OK;
}

enum rs_status rs_require_stream(struct rs_job *job, hipStream_t stream, struct rs_launch *on) {
  RS_TRY(rs_require_gpu(job));
  const int device = hipGetStreamDeviceId(stream);
  if (device < 0) return rs_set_error(RS_ERROR_ARGUMENT, "%p is not a stream, or has been destroyed", (void *)stream);
  if (device != job->gpu->device)
    return rs_set_error(RS_ERROR_ARGUMENT, "the stream is on GPU %d, but this PE uses GPU %d; %s", device,
                        job->gpu->device,
                        rs_is_default(job) ? "call hipSetDevice before init, or set ROC_SHMEM_GPU"
                                           : "name the GPU in the job's options");
  *on = (struct rs_launch){job->device->state, stream, NULL};
  return RS_OK;
}

static enum rs_status check_byte(struct rs_job *job, const char *byte) {
  const struct rs_segment *segment = rs_symmetric_holding(job, byte);
  if (job->gpu->reads_pageable || (segment && segment->for_gpu) || rs_memory_kind_of(byte) != RS_PAGEABLE_MEMORY)
    return RS_OK;
  return rs_set_error(
      RS_ERROR_ARGUMENT,
      "%p is pageable host memory, which the GPU cannot reach; use hipMalloc, hipHostMalloc or the symmetric heap",
      (const void *)byte);
}

enum rs_status rs_check_for_gpu(struct rs_job *job, const void *buffer, size_t bytes) {
  if (!bytes) return RS_OK;
  if (bytes > RS_MOST_GPU_BYTES)
    return rs_set_error(RS_ERROR_OVERFLOW, "the size is %s, more than any GPU has", rs_text_of_size(bytes).chars);
  RS_TRY(rs_check_buffer(job, buffer, bytes));
  RS_TRY(check_byte(job, buffer));
  return check_byte(job, (const char *)buffer + bytes - 1);
}

bool rs_was_launched(hipError_t error) {
  if (rs_hip_tried(error) != hipErrorStreamCaptureInvalidated) rs_hip_status(error, "the launch");
  return error == hipSuccess;
}

void rs_tell_checker_on(struct rs_job *job, struct rs_launch on, struct rs_check_event event) {
  event.caller = (struct rs_check_caller){RS_CHECK_STREAM, (uint32_t)((uintptr_t)on.stream >> 4), 0, 1};
  if (rs_checker_is_on(job)) rs_was_launched(rs_enqueue_event(rs_thread.call, &event, on));
}
