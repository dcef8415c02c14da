#include "host/memory/attach.h"

#include "host/call.h"
#include "host/hooks.h"
#include "host/memory/control.h"
#include "host/memory/directory.h"
#include "host/memory/refusal.h"
#include "host/topology/gpu_open.h"
#include "transport/chaos.h"
#include "transport/local/gpu.h"
#include "transport/net/wait.h"
#include "transport/network.h"
#include "transport/route.h"

/* A region starts on this boundary, so that an address in it shows whether the memory is aligned for an atomic. */
enum { ALIGNMENT = 8 };

/* An adapter would not move less host memory than this, so pinning it would only cost time. */
#define LEAST_ENROLLED_HOST_BYTES (64 * RS_KIB)

static rs_address region_of(const struct rs_attachment *attachment) {
  return attachment->address - rs_offset_of(attachment->address);
}

/* Leaves the region's keys in this PE's control segment, where a peer fetches them before its first RDMA. */
static bool enroll(struct rs_job *job, struct rs_segment *region, uint32_t flags) {
  const bool is_worthwhile = region->is_on_gpu
                                 ? job->gpu->holds_heap && !(flags & (RS_ATTACHED_HIDDEN | RS_ATTACHED_ELSEWHERE))
                                 : region->bytes >= LEAST_ENROLLED_HOST_BYTES;
  struct rs_region_keys *keys =
      (struct rs_region_keys *)rs_resolve_peer(job, job->pe, rs_keys_address(job, region->address));
  if (!is_worthwhile || !region->bytes || !rs_network_enroll_alone(job, region, keys->packed)) return false;
  keys->base = (uintptr_t)region->base;
  __atomic_store_n(&keys->region, region->address, __ATOMIC_RELEASE);
  pthread_mutex_lock(&job->segments->lock);
  rs_ranges_add(&job->segments->enrolled, rs_span_of(region), region);
  pthread_mutex_unlock(&job->segments->lock);
  return true;
}

int roc_shmem_host_job_attach(const char *call, rs_job_handle handle, void *buffer, size_t bytes,
                              struct rs_attachment *attachment) {
  RS_ENTER_JOB(call, handle, rs_status());
  if (!buffer || !attachment) {
    rs_warn("the buffer, or the place for its handle, is null");
    return RS_ERROR_ARGUMENT;
  }
  if (bytes >= ((uint64_t)1 << RS_OFFSET_BITS) - ALIGNMENT) {
    rs_warn("the size overflows: %zu bytes, where less than 4 TiB can be attached", bytes);
    return RS_ERROR_OVERFLOW;
  }
  struct rs_listing listing;
  uint32_t flags;
  RS_TRY(rs_describe_buffer(job, buffer, bytes, &listing, &flags));
  RS_TRY(rs_network_open(job));
  const size_t slack = (uintptr_t)buffer % ALIGNMENT;
  struct rs_segment *region =
      rs_region_open(job, (struct rs_span){(char *)buffer - slack, bytes + slack}, flags & RS_ATTACHED_DEVICE);
  if (!region) {
    rs_warn("a PE may have %d attached buffers and teams between them; detach or destroy some", RS_OWN_SEGMENTS);
    return RS_ERROR_MEMORY;
  }
  if (enroll(job, region, flags)) flags |= RS_ATTACHED_HAS_KEYS;
  rs_directory_add(job, listing, region->address + slack);
  *attachment = (struct rs_attachment){.address = region->address + slack,
                                       .bytes = bytes,
                                       .pe = job->pe,
                                       .flags = flags,
                                       .job = (uint32_t)job->key,
                                       .heap_address = listing.place,
                                       .mapper = -1};
  return RS_OK;
}

int roc_shmem_host_attach(const char *call, void *buffer, size_t bytes, struct rs_attachment *attachment) {
  return roc_shmem_host_job_attach(call, RS_JOB_DEFAULT, buffer, bytes, attachment);
}

static bool has_made(struct rs_job *job, const void *attachment) {
  return job->phase == RS_RUNNING && ((const struct rs_attachment *)attachment)->job == (uint32_t)job->key;
}

static bool is_attachment(const struct rs_attachment *attachment) {
  return attachment && rs_segment_of(attachment->address) >= RS_SYMMETRIC_SEGMENTS;
}

const void *rs_attachment_job(const struct rs_attachment *attachment) {
  if (!is_attachment(attachment) || has_made(&rs_default_job, attachment)) return RS_JOB_DEFAULT;
  const void *handle = rs_jobs_find(has_made, attachment);
  return handle == RS_JOB_DEFAULT ? NULL : handle;
}

int rs_refuse_ended_attachment(const char *call) {
  RS_BEGIN(call);
  return rs_refuse(rs_verdict_of(RS_CAUSE_OTHER_JOB, true, 0));
}

static struct rs_verdict stale(const struct rs_attachment *attachment) {
  return rs_verdict_of(RS_CAUSE_STALE, (uint64_t)attachment->pe, 0);
}

struct rs_verdict rs_attachment_check(struct rs_job *job, const struct rs_attachment *attachment) {
  if (is_attachment(attachment) && attachment->job != (uint32_t)job->key)
    return rs_verdict_of(RS_CAUSE_OTHER_JOB, !rs_attachment_job(attachment), 0);
  if (!is_attachment(attachment) || (unsigned)attachment->pe >= (unsigned)job->n_pes)
    return rs_verdict_of(RS_CAUSE_NO_ATTACHMENT, 0, 0);
  const bool is_stale =
      rs_is_mapped(job, attachment->pe) && !rs_directory_lists(job, attachment->pe, attachment->address);
  return is_stale ? stale(attachment) : (struct rs_verdict){0};
}

/* Costs a round trip the first time. The keys stay until the owner uses the region's number again. */
static struct rs_verdict fetch_keys(struct rs_job *job, const struct rs_attachment *attachment) {
  const int pe = attachment->pe;
  const rs_address address = region_of(attachment);
  if (rs_segment_at(job, pe, address)) return (struct rs_verdict){0};
  RS_AUTO_FREE struct rs_region_keys *keys = rs_allocate(1, job->control->key_bytes);
  rs_counter counter = 0;
  rs_route_get(job->library_route, RS_CONTIGUOUS(pe, rs_keys_address(job, address), keys, job->control->key_bytes),
               &counter);
  rs_wait_for_counter(job, &counter, NULL, "the keys of attached memory");
  if (keys->region != address) return rs_has_failed(job) ? (struct rs_verdict){0} : stale(attachment);
  pthread_mutex_lock(&job->segments->learning);
  rs_network_forget_region(job, pe, address);
  if (!rs_segment_at(job, pe, address))
    rs_segment_open(job, pe,
                    (struct rs_segment){.address = address,
                                        .bytes = rs_offset_of(attachment->address) + attachment->bytes,
                                        .owners_base = keys->base,
                                        .is_on_gpu = attachment->flags & RS_ATTACHED_DEVICE,
                                        .is_region = true,
                                        .keys = rs_network_copy_keys(job, keys->packed)});
  pthread_mutex_unlock(&job->segments->learning);
  return (struct rs_verdict){0};
}

struct rs_verdict rs_attachment_locate(struct rs_job *job, const struct rs_attachment *attachment, char **mapped) {
  const struct rs_verdict verdict = rs_attachment_check(job, attachment);
  struct rs_text problem = {0};
  const bool is_near = !verdict.cause && rs_is_mapped(job, attachment->pe);
  *mapped = is_near ? rs_directory_map(job, attachment->pe, attachment->address, &problem) : NULL;
  if (verdict.cause || *mapped) return verdict;
  if (problem.length)
    rs_debug("PE %d serves its attached memory, which cannot be mapped: %s", attachment->pe, problem.chars);
  if (attachment->flags & RS_ATTACHED_HIDDEN) return rs_verdict_of(RS_CAUSE_HIDDEN, 0, 0);
  return attachment->flags & RS_ATTACHED_HAS_KEYS ? fetch_keys(job, attachment) : verdict;
}

int roc_shmem_host_attachment_map(const char *call, struct rs_attachment *attachment) {
  const void *handle = rs_attachment_job(attachment);
  if (!handle) return rs_refuse_ended_attachment(call);
  RS_ENTER(call, handle, rs_status());
  char *mapped;
  const struct rs_verdict verdict = rs_attachment_locate(job, attachment, &mapped);
  if (verdict.cause || !rs_is_mapped(job, attachment->pe) || !rs_gpu_open_current(job)) return rs_refuse(verdict);
  attachment->current = rs_directory_word_for_gpu(job, attachment->pe, attachment->address);
  if (!rs_is_default(job)) return RS_OK;
  if (rs_program_router(job)->holds_back) rs_program_router(job)->expect_stores(job);
  attachment->mapper = job->pe;
  attachment->mapped = attachment->flags & RS_ATTACHED_DEVICE ? mapped : NULL;
  return RS_OK;
}

/* This PE's own transfers from the buffer may be using its keys. */
static void stop_enrolment(struct rs_job *job, struct rs_segment *region) {
  struct rs_region_keys *keys =
      (struct rs_region_keys *)rs_resolve_peer(job, job->pe, rs_keys_address(job, region->address));
  __atomic_store_n(&keys->region, 0, __ATOMIC_RELEASE);
  pthread_mutex_lock(&job->segments->lock);
  rs_ranges_remove(&job->segments->enrolled, region);
  pthread_mutex_unlock(&job->segments->lock);
  job->hooks->complete_transfers(job);
}

int roc_shmem_host_detach(const char *call, const struct rs_attachment *attachment) {
  const void *handle = rs_attachment_job(attachment);
  if (rs_has_exited(handle)) return RS_OK;
  if (!handle) return rs_refuse_ended_attachment(call);
  RS_ENTER(call, handle, rs_status());
  RS_TRY((enum rs_status)rs_refuse(rs_attachment_check(job, attachment)));
  if (attachment->pe != job->pe) {
    rs_warn("PE %d attached that memory, and only it can detach it", attachment->pe);
    return RS_ERROR_ARGUMENT;
  }
  if (!rs_directory_remove(job, attachment->address)) return rs_refuse(stale(attachment));
  struct rs_segment *region = rs_segment_at(job, job->pe, attachment->address);
  if (region->keys) stop_enrolment(job, region);
  rs_network_close_segment(job, region);
  return RS_OK;
}

void rs_attachments_close(struct rs_job *job) {
  for (unsigned number = RS_SYMMETRIC_SEGMENTS; number < job->segments->end_of_keys; number++)
    for (int pe = 0; pe < job->n_pes; pe++) {
      struct rs_segment *segment = rs_segment_numbered(job, pe, number);
      if (segment && segment->is_region) rs_network_close_segment(job, segment);
    }
}
