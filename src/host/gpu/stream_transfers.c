/* Contiguous and strided puts and gets on streams. */
#include "host/call.h"
#include "host/gpu/streams.h"
#include "host/memory/checks.h"
#include "host/rma/debts.h"
#include "host/rma/rma.h"

static enum rs_status enqueue_contiguous(struct rs_job *job, bool is_put, const void *remote, const void *local,
                                         size_t count, size_t size, struct rs_ending ending, int pe,
                                         hipStream_t stream) {
  struct rs_stream_transfer transfer = {
      is_put, {(char *)remote, NULL, 1}, {(char *)local, NULL, 1}, 1, .ending = ending};
  struct rs_launch on;
  RS_TRY(rs_check_product(count, size, &transfer.block_bytes));
  const size_t bytes = transfer.block_bytes;
  RS_TRY(rs_check_signal_op(ending.op));
  if (ending.signal) RS_TRY(rs_check_stream_word(job, ending.signal, sizeof *ending.signal));
  RS_TRY(rs_require_stream(job, stream, &on));
  RS_TRY(rs_check_pe(pe, job->n_pes));
  RS_TRY(rs_check_in_segment(job, remote, bytes));
  RS_TRY(rs_check_for_gpu(job, local, bytes));
  const struct rs_transfer data = {
      .pe = pe, .remote = rs_address_or_zero(job, remote), .local = (char *)local, .block = bytes, .count = 1};
  transfer.ways = rs_ways_for(job, is_put, &data, &ending);
  rs_launch_blocks(job, &transfer,
                   (struct rs_check_event){.kind = is_put ? RS_CHECK_PUT : RS_CHECK_GET,
                                           .remote = data.remote,
                                           .bytes = bytes,
                                           .local = rs_symmetric_holding(job, local) ? (uintptr_t)local : 0},
                   on);
  return rs_status();
}

void roc_shmem_host_stream_put(const char *call, rs_job_handle handle, void *dest, const void *source, size_t count,
                               size_t size, uint64_t *signal, uint64_t value, int op, int pe,
                               enum rs_completion completion, void *stream) {
  const void *named = signal ? signal : dest;
  RS_ENTER(call, handle ? handle : rs_jobs_find_heap(named));
  if (!handle && rs_check_one_job(job, named)) return;
  if (enqueue_contiguous(job, true, dest, source, count, size, (struct rs_ending){completion, op, signal, value, 0}, pe,
                         stream) &&
      signal)
    rs_owe_signal(job, rs_handle_of(job), signal, pe);
}

void roc_shmem_host_stream_get(const char *call, rs_job_handle handle, void *dest, const void *source, size_t count,
                               size_t size, int pe, enum rs_completion completion, void *stream) {
  RS_ENTER(call, handle ? handle : rs_jobs_find_heap(source));
  if (handle || !rs_check_one_job(job, source))
    enqueue_contiguous(job, false, source, dest, count, size, (struct rs_ending){.completion = completion}, pe, stream);
}

static enum rs_status check_row(struct rs_job *job, const struct rs_transfer *data, const char *remote) {
  struct rs_span far, near;
  RS_TRY(rs_find_span(remote, data->block, data->count, data->remote_stride, &far));
  RS_TRY(rs_find_span(data->local, data->block, data->count, data->local_stride, &near));
  RS_TRY(rs_check_in_segment(job, far.base, far.bytes));
  return rs_check_for_gpu(job, near.base, near.bytes);
}

void roc_shmem_host_stream_strided(const char *call, bool is_put, void *dest, const void *source,
                                   const struct rs_strides *strides, int pe, void *stream) {
  char *remote = is_put ? dest : (char *)source;
  RS_ENTER(call, rs_jobs_find_heap(remote));
  struct rs_transfer data = {
      .pe = pe, .remote = rs_address_or_zero(job, remote), .local = is_put ? (char *)source : dest};
  struct rs_launch on;
  if (rs_check_one_job(job, remote) || rs_describe_strided(is_put, strides, &data) ||
      rs_require_stream(job, stream, &on) || rs_check_pe(pe, job->n_pes) || !data.block || !data.count ||
      check_row(job, &data, remote))
    return;
  struct rs_stream_transfer transfer = {is_put,     {remote, NULL, 0}, {data.local, NULL, 0},
                                        data.count, data.block,        .ending = {.completion = RS_BLOCKING}};
  transfer.ways = rs_ways_for(job, is_put, &data, &transfer.ending);
  const size_t bytes = data.block * data.count;
  const struct rs_check_event event = {
      .kind = is_put ? RS_CHECK_PUT : RS_CHECK_GET, .flags = RS_CHECK_SCATTERED, .remote = data.remote, .bytes = bytes};
  /* Each element takes a line of the cache. */
  const unsigned groups = transfer.ways.proxy_reaches_local ? 1 : rs_groups_for(job, 64 * data.count);
  if (!rs_announce_transfer(job, &transfer.ways, &transfer.ending, event, bytes, on))
    rs_follow_launch(job, rs_enqueue_strided(call, &transfer, data.remote_stride, data.local_stride, groups, on), on);
}

void roc_shmem_host_stream_put_value(const char *call, void *dest, const void *value, size_t size, int pe,
                                     void *stream) {
  RS_ENTER(call, rs_jobs_find_heap(dest));
  struct rs_launch on;
  if (rs_check_one_job(job, dest) || rs_check_in_segment(job, dest, size) || rs_check_alignment(dest, size) ||
      rs_require_stream(job, stream, &on) || rs_check_pe(pe, job->n_pes))
    return;
  const struct rs_transfer data = {.pe = pe, .remote = rs_address_or_zero(job, dest), .block = size, .count = 1};
  struct rs_ending ending = {.completion = RS_BLOCKING};
  memcpy(&ending.value, value, size);
  const struct rs_ways ways = {.pe = pe, .data = rs_device_way(job, pe, data.remote, false)};
  const struct rs_check_event event = {.kind = RS_CHECK_PUT, .remote = data.remote, .bytes = size};
  if (!rs_announce_transfer(job, &ways, &ending, event, size, on))
    rs_follow_launch(job, rs_enqueue_value(dest, size, &ways, &ending, on), on);
}

void roc_shmem_host_stream_get_value(const char *call, void *value, const void *source, size_t size, int pe,
                                     void *stream) {
  RS_ENTER(call, rs_jobs_find_heap(source));
  struct rs_launch on;
  hipStreamCaptureStatus capture;
  if (rs_check_one_job(job, source) || rs_require_stream(job, stream, &on) ||
      RS_HIP_STATUS(hipStreamIsCapturing(stream, &capture)))
    return;
  if (capture != hipStreamCaptureStatusNone)
    rs_set_error(RS_ERROR_STATE, "a call that returns a value cannot be captured; use get_on_stream");
  else if (!RS_HIP_STATUS(hipStreamSynchronize(stream)))
    roc_shmem_host_get(call, rs_default_context(job)->handle, value, source, 1, size, pe, RS_BLOCKING);
}
