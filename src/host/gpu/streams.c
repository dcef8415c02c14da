#include "host/gpu/streams.h"

#include "host/call.h"
#include "host/checker/checker.h"
#include "host/gpu/teams.h"
#include "host/memory/checks.h"
#include "host/rma/debts.h"
#include "transport/net/wait.h"

unsigned rs_groups_for(struct rs_job *job, size_t bytes) {
  const size_t wanted = bytes / (64 * RS_KIB);
  return wanted < 2 ? 1 : (unsigned)rs_min(wanted, (size_t)job->gpu->compute_units);
}

enum rs_status rs_follow_launch(struct rs_job *job, hipError_t launch, struct rs_launch on) {
  if (!rs_was_launched(launch)) return RS_ERROR_STATE;
  if (!rs_is_default(job)) rs_trail_extend(&job->device->transfers, on.stream);
  return RS_OK;
}

void rs_await_stream_calls(struct rs_job *job) {
  if (!job->device) return;
  for (struct rs_wait wait = {.job = job, .subject = "this job's stream calls to finish"};
       !rs_trail_has_ended(&job->device->transfers);)
    rs_wait_pause(&wait);
  for (int index = 0; index < job->control->first_set; index++)
    if (rs_team_at(job, index)) rs_device_is_done_with_team(rs_team_at(job, index), true);
}

rs_address rs_address_or_zero(struct rs_job *job, const void *pointer) {
  rs_address address = 0;
  rs_find_address(job, pointer, 1, &address);
  return address;
}

enum rs_status rs_check_stream_word(struct rs_job *job, const void *word, size_t width) {
  RS_TRY(rs_check_in_segment(job, word, width));
  return rs_check_word(job, word, width, &(rs_address){0});
}

enum rs_status rs_announce_transfer(struct rs_job *job, const struct rs_ways *ways, struct rs_ending *ending,
                                    struct rs_check_event data, size_t bytes, struct rs_launch on) {
  const bool uses_proxy = (ways->data.offset | ways->word.offset) & RS_UNMAPPED;
  if (uses_proxy) RS_TRY(rs_device_open_rings(job));
  /* Only the default job has a quiet on a stream, and that skips the proxy when every heap is mapped. */
  if (!rs_is_default(job) || (uses_proxy && !on.job_state->uses_proxy)) ending->completion = RS_BLOCKING;
  if (ending->signal) {
    ending->tag = atomic_fetch_add_explicit(&job->device->launches, 2, memory_order_relaxed) | 1;
    rs_settle_signal(job, ending->signal, ways->pe);
  }
  /* The proxy counts what passes through it. */
  if (!(ways->data.offset & RS_UNMAPPED)) rs_observe_bytes(job, ways->pe, bytes);
  if (!rs_checker_is_on(job) || (!data.bytes && !ending->signal)) return RS_OK;
  data.pe = ways->pe;
  if (ending->completion == RS_NONBLOCKING && data.local) data.flags |= RS_CHECK_NONBLOCKING;
  if (ending->signal) data.flags |= ending->op == RS_SIGNAL_ADD ? RS_CHECK_ADDS_SIGNAL : RS_CHECK_SETS_SIGNAL;
  data.signal = rs_address_or_zero(job, ending->signal);
  rs_tell_checker_on(job, on, data);
  return RS_OK;
}

enum rs_status rs_launch_blocks(struct rs_job *job, struct rs_stream_transfer *transfer, struct rs_check_event data,
                                struct rs_launch on) {
  const struct rs_ways *ways = &transfer->ways;
  const size_t bytes = transfer->count * transfer->block_bytes;
  RS_TRY(rs_announce_transfer(job, ways, &transfer->ending, data, bytes, on));
  /* One workgroup can post every request, and only one can order its reads before its writes. */
  const bool is_alone =
      ways->data.offset & RS_UNMAPPED
          ? ways->proxy_reaches_local
          : transfer->count == 1 &&
                rs_ranges_overlap((char *)((uintptr_t)transfer->remote.base + (uint64_t)ways->data.offset), bytes,
                                  transfer->local.base, bytes);
  return rs_follow_launch(
      job, rs_enqueue_transfer(rs_thread.call, transfer, is_alone ? 1 : rs_groups_for(job, bytes), on), on);
}
