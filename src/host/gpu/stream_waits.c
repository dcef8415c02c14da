/* Waits and the quiet on streams. */
#include "host/call.h"
#include "host/gpu/streams.h"
#include "host/memory/checks.h"

static enum rs_status prepare_wait(struct rs_job *job, rs_job_handle handle, const void *variable, size_t size,
                                   hipStream_t stream, struct rs_launch *on) {
  if (!handle) RS_TRY(rs_check_one_job(job, variable));
  RS_TRY(rs_require_stream(job, stream, on));
  RS_TRY(rs_check_stream_word(job, variable, size));
  return rs_check_for_gpu(job, variable, size);
}

static void tell_of_wait(struct rs_job *job, const void *variable, size_t size, struct rs_launch on) {
  rs_tell_checker_on(
      job, on,
      (struct rs_check_event){.kind = RS_CHECK_WAIT, .remote = rs_address_or_zero(job, variable), .bytes = size});
}

static void wait_for_all(const char *call, rs_job_handle handle, const struct rs_wait_set *set, size_t size,
                         void *stream) {
  RS_ENTER(call, handle ? handle : rs_jobs_find_heap(set->ivars));
  struct rs_launch on;
  size_t bytes;
  if (rs_check_comparison(set->comparison) || rs_check_product(set->count, size, &bytes) || !bytes ||
      prepare_wait(job, handle, set->ivars, size, stream, &on) || rs_check_in_segment(job, set->ivars, bytes) ||
      (set->status && rs_check_for_gpu(job, set->status, set->count * sizeof *set->status)) ||
      (set->is_vector && rs_check_for_gpu(job, set->values, bytes)))
    return;
  uint64_t bits = 0;
  if (!set->is_vector) memcpy(&bits, set->values, size);
  rs_follow_launch(job, rs_enqueue_wait(call, set, bits, on), on);
  tell_of_wait(job, set->ivars, bytes, on);
}

void roc_shmem_host_stream_wait_all(const char *call, const struct rs_wait_set *set, size_t size, void *stream) {
  wait_for_all(call, NULL, set, size, stream);
}

void roc_shmem_host_stream_wait(const char *call, rs_job_handle handle, const void *variable, enum rs_type type,
                                size_t size, int comparison, const void *value, void *stream) {
  const struct rs_wait_set set = {variable, 1, .values = value, .comparison = comparison, .type = type};
  wait_for_all(call, handle, &set, size, stream);
}

void roc_shmem_host_stream_consume(const char *call, rs_job_handle handle, uint64_t *signal, uint64_t count,
                                   void *stream) {
  RS_ENTER(call, handle ? handle : rs_jobs_find_heap(signal));
  struct rs_launch on;
  if (prepare_wait(job, handle, signal, sizeof *signal, stream, &on)) return;
  const struct rs_ways ways = rs_ways_for(job, true, &(struct rs_transfer){.pe = job->pe},
                                          &(struct rs_ending){.op = RS_SIGNAL_ADD, .signal = signal});
  if (ways.word.offset & RS_UNMAPPED && rs_device_open_rings(job)) return;
  rs_follow_launch(job, rs_enqueue_consume(call, signal, count, &ways, on), on);
  tell_of_wait(job, signal, sizeof *signal, on);
}

void roc_shmem_host_stream_quiet(const char *call, void *stream) {
  /* Other jobs' transfers are complete when their stream goes on. */
  if (rs_default_job.phase != RS_RUNNING && rs_jobs_find(NULL, NULL) != RS_JOB_DEFAULT) return;
  RS_ENTER(call, RS_JOB_DEFAULT);
  struct rs_launch on;
  if (rs_require_stream(job, stream, &on)) return;
  rs_tell_checker_on(job, on, RS_QUIET_EVENT);
  rs_was_launched(rs_enqueue_quiet(on));
}
