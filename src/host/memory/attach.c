/* Attached memory is a region, which its owner's proxy serves. Each owner also lists its attachments in a directory in
 * its control segment, where the PEs of its node learn how to map one, and whether it is still attached. */
#include "host/memory/attach.h"

#include <pthread.h>
#include <stdlib.h>

#include "host/call.h"
#include "host/memory/checks.h"
#include "host/memory/control.h"
#include "host/memory/refusal.h"
#include "host/topology/gpu_open.h"
#include "transport/chaos.h"
#include "transport/ipc.h"
#include "transport/local/releases.h"
#include "transport/network.h"

/* A region starts on this boundary, so that an address in it shows whether the memory is aligned for an atomic. */
enum { ALIGNMENT = 8 };

struct entry {
  uint64_t address; /* zero unless attached; written last */
  char *buffer;
  bool is_symmetric;
  uint64_t place; /* its symmetric address, or its offset in the device allocation */
  struct rs_ipc_handle allocation;
  uint64_t identity; /* of the device allocation, among all that its PE ever makes */
};
_Static_assert(RS_MAX_SEGMENTS * sizeof(struct entry) <= RS_DIRECTORY_BYTES, "the directory has an entry for each");

/* So many mappings of detached memory may be waiting to be closed. Until some are, owners serve new attachments. */
enum { MOST_UNUSED = 256 };

/* Of a peer's device allocation, for all the attachments in it. */
struct mapping {
  int pe;
  uint64_t identity;
  uint64_t address; /* of the attachment that was last seen to use it */
  char *base;       /* null if it could not be mapped */
};

struct rs_attachments {
  pthread_mutex_t lock;
  const struct entry **directories_for_gpu; /* by PE */
  struct mapping *mappings;
  size_t count, capacity;
};

void rs_attachments_open(struct rs_job *job) { RS_JOB_NEW(job, job->attachments); }

/* By segment. The PE must be on this node. */
static struct entry *directory_of(struct rs_job *job, int pe) {
  return (struct entry *)rs_resolve_peer(job, pe, rs_address_in(RS_CONTROL, job->control->directory));
}

/* Pairs with the release in attach, after which the rest of the entry is whole. */
static bool holds(const struct entry *entry, uint64_t address) {
  return __atomic_load_n(&entry->address, __ATOMIC_ACQUIRE) == address;
}

/* Returns the attachment's flags. */
static uint16_t describe(struct rs_job *job, char *buffer, size_t bytes, struct entry *entry) {
  entry->buffer = buffer;
  entry->is_symmetric = rs_find_address(job, buffer, bytes, &entry->place);
  const uint16_t in_heap = entry->is_symmetric && rs_segment_of(entry->place) == RS_HEAP ? RS_ATTACHED_IN_HEAP : 0;
  if (!rs_gpu_open_current(job) || rs_memory_kind_of(buffer) != RS_DEVICE_MEMORY) return in_heap;
  RS_ON_GPU(job);
  hipPointerAttribute_t attributes;
  RS_HIP(hipPointerGetAttributes(&attributes, buffer));
  hipDeviceptr_t base;
  size_t size;
  if (!entry->is_symmetric && rs_hip_tried(hipMemGetAddressRange(&base, &size, (hipDeviceptr_t)buffer)) == hipSuccess) {
    entry->allocation = rs_ipc_export_device((struct rs_span){(char *)base, size});
    entry->place = (uint64_t)(buffer - (char *)base);
    /* An IPC handle will not do, since a later allocation at the same address may have the same. */
    (void)rs_hip_tried(hipPointerGetAttribute(&entry->identity, HIP_POINTER_ATTRIBUTE_BUFFER_ID, base));
  }
  const bool is_coarse = !entry->is_symmetric && !(attributes.allocationFlags & hipDeviceMallocFinegrained);
  return in_heap | RS_ATTACHED_DEVICE | (is_coarse ? RS_ATTACHED_COARSE : 0) |
         (job->gpu->is_visible ? 0 : RS_ATTACHED_HIDDEN);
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
  struct entry entry = {0};
  const uint16_t flags = describe(job, buffer, bytes, &entry);
  if (entry.allocation.bytes && bytes > entry.allocation.bytes - entry.place) {
    rs_warn("%zu bytes at %p run past the end of their device allocation", bytes, buffer);
    return RS_ERROR_RANGE;
  }
  const size_t slack = (uintptr_t)buffer % ALIGNMENT;
  RS_TRY(rs_status() ? rs_status() : rs_network_open(job));
  const struct rs_segment *segment =
      rs_region_open(job, (struct rs_span){(char *)buffer - slack, bytes + slack}, flags & RS_ATTACHED_DEVICE);
  if (!segment) {
    rs_warn("a PE may have %d attached buffers and teams between them; detach or destroy some",
            RS_MAX_SEGMENTS - RS_FIXED_SEGMENTS);
    return RS_ERROR_MEMORY;
  }
  const rs_address region = segment->address;
  if (!entry.identity) entry.identity = region;
  pthread_mutex_lock(&job->attachments->lock);
  struct entry *listed = &directory_of(job, job->pe)[rs_segment_of(region)];
  *listed = entry;
  __atomic_store_n(&listed->address, region + slack, __ATOMIC_RELEASE);
  pthread_mutex_unlock(&job->attachments->lock);
  *attachment = (struct rs_attachment){.address = region + slack,
                                       .bytes = bytes,
                                       .pe = job->pe,
                                       .flags = flags,
                                       .job = (uint32_t)job->key,
                                       .heap_offset = entry.place,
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
  return attachment && rs_segment_of(attachment->address) >= RS_FIXED_SEGMENTS;
}

/* The handle of the attachment's job; null if that has ended. What is no attachment is the default job's to refuse. */
static const void *job_of(const struct rs_attachment *attachment) {
  if (!is_attachment(attachment) || has_made(&rs_default_job, attachment)) return RS_JOB_DEFAULT;
  const void *handle = rs_jobs_find(has_made, attachment);
  return handle == RS_JOB_DEFAULT ? NULL : handle;
}

static int refuse_ended(const char *call) {
  RS_BEGIN(call);
  return rs_refuse(rs_verdict_of(RS_CAUSE_OTHER_JOB, true, 0));
}

/* Sets `entry` to null if the owner is on another node. The caller holds the lock. */
static struct rs_verdict find_entry(struct rs_job *job, const struct rs_attachment *attachment, struct entry **entry) {
  *entry = NULL;
  if (is_attachment(attachment) && attachment->job != (uint32_t)job->key)
    return rs_verdict_of(RS_CAUSE_OTHER_JOB, !job_of(attachment), 0);
  if (!is_attachment(attachment) || (unsigned)attachment->pe >= (unsigned)job->n_pes)
    return rs_verdict_of(RS_CAUSE_NO_ATTACHMENT, 0, 0);
  const struct rs_verdict stale = {RS_CAUSE_STALE, (uint64_t)attachment->pe, 0}, good = {0};
  if (!rs_is_mapped(job, attachment->pe)) return good;
  *entry = &directory_of(job, attachment->pe)[rs_segment_of(attachment->address)];
  return holds(*entry, attachment->address) ? good : stale;
}

static bool is_in_use(struct rs_job *job, struct mapping *mapping) {
  const struct entry *directory = directory_of(job, mapping->pe);
  if (mapping->address && holds(&directory[rs_segment_of(mapping->address)], mapping->address)) return true;
  /* Until `map` finds it again, no attachment that this PE uses can be in it. */
  if (!mapping->address) return false;
  mapping->address = 0;
  for (size_t i = RS_FIXED_SEGMENTS; i < RS_MAX_SEGMENTS && !mapping->address; i++)
    if (__atomic_load_n(&directory[i].identity, __ATOMIC_RELAXED) == mapping->identity)
      mapping->address = __atomic_load_n(&directory[i].address, __ATOMIC_RELAXED);
  return mapping->address;
}

static void close_handle(void *base) { RS_HIP(hipIpcCloseMemHandle(base)); }
static void unpin(void *directory) { RS_HIP(hipHostUnregister(directory)); }

/* A mapping keeps its memory from being reused, so those of detached memory go whenever another is made. */
static void unmap(struct rs_job *job, bool only_unused) {
  for (size_t i = job->attachments->count; i--;) {
    if (only_unused && is_in_use(job, &job->attachments->mappings[i])) continue;
    if (job->attachments->mappings[i].base)
      rs_release_later(job->gpu->device, close_handle, job->attachments->mappings[i].base);
    job->attachments->mappings[i] = job->attachments->mappings[--job->attachments->count];
  }
}

static struct mapping *find_mapping(struct rs_job *job, int pe, const struct entry *entry) {
  for (size_t i = 0; i < job->attachments->count; i++)
    if (job->attachments->mappings[i].pe == pe && job->attachments->mappings[i].identity == entry->identity)
      return &job->attachments->mappings[i];
  unmap(job, true);
  if (rs_releases_pending() >= MOST_UNUSED) {
    rs_debug("PE %d serves its attached memory, since %d mappings cannot be closed while kernels run", pe, MOST_UNUSED);
    return NULL;
  }
  struct rs_text problem = {0};
  RS_ON_GPU(job);
  char *base = rs_ipc_map(&entry->allocation, &problem);
  if (!base) rs_debug("PE %d serves its attached memory, which cannot be mapped: %s", pe, problem.chars);
  job->attachments->mappings = rs_grow(job->attachments->mappings, &job->attachments->capacity,
                                       job->attachments->count + 1, sizeof(struct mapping));
  job->attachments->mappings[job->attachments->count] = (struct mapping){pe, entry->identity, 0, base};
  return &job->attachments->mappings[job->attachments->count++];
}

static char *map(struct rs_job *job, const struct rs_attachment *attachment, const struct entry *entry) {
  if (attachment->pe == job->pe) return entry->buffer;
  if (entry->is_symmetric) return rs_resolve_for_hip(job, attachment->pe, entry->place);
  if (!entry->allocation.is_exported || !rs_gpu_open_current(job)) return NULL;
  struct mapping *mapping = find_mapping(job, attachment->pe, entry);
  if (!mapping) return NULL;
  mapping->address = attachment->address;
  return mapping->base ? mapping->base + entry->place : NULL;
}

struct rs_verdict rs_attachment_locate(struct rs_job *job, const struct rs_attachment *attachment, char **mapped) {
  struct entry *entry;
  pthread_mutex_lock(&job->attachments->lock);
  struct rs_verdict verdict = find_entry(job, attachment, &entry);
  *mapped = !verdict.cause && entry ? map(job, attachment, entry) : NULL;
  pthread_mutex_unlock(&job->attachments->lock);
  if (!verdict.cause && !*mapped && attachment->flags & RS_ATTACHED_HIDDEN) verdict.cause = RS_CAUSE_HIDDEN;
  return verdict;
}

int roc_shmem_host_attachment_map(const char *call, struct rs_attachment *attachment) {
  const void *handle = job_of(attachment);
  if (!handle) return refuse_ended(call);
  RS_ENTER(call, handle, rs_status());
  char *mapped;
  const struct rs_verdict verdict = rs_attachment_locate(job, attachment, &mapped);
  if (verdict.cause || !rs_is_default(job) || !rs_is_mapped(job, attachment->pe) || !rs_gpu_open_current(job))
    return rs_refuse(verdict);
  pthread_mutex_lock(&job->attachments->lock);
  if (!job->attachments->directories_for_gpu)
    job->attachments->directories_for_gpu = rs_job_allocate(job, (size_t)job->n_pes, sizeof(void *));
  const struct entry **directory = &job->attachments->directories_for_gpu[attachment->pe];
  if (!*directory) {
    RS_ON_GPU(job);
    RS_HIP(hipHostRegister(directory_of(job, attachment->pe), RS_DIRECTORY_BYTES,
                           hipHostRegisterMapped | hipHostRegisterPortable));
    RS_HIP(hipHostGetDevicePointer((void **)directory, directory_of(job, attachment->pe), 0));
  }
  pthread_mutex_unlock(&job->attachments->lock);
  if (rs_program_router(job)->holds_back) rs_program_router(job)->expect_stores(job);
  attachment->mapper = job->pe;
  attachment->mapped = attachment->flags & RS_ATTACHED_DEVICE ? mapped : NULL;
  attachment->current = &(*directory)[rs_segment_of(attachment->address)].address;
  return RS_OK;
}

static void withdraw(struct rs_job *job, struct entry *entry) {
  rs_segment_close(job, rs_segment_at(job, job->pe, entry->address));
  __atomic_store_n(&entry->address, 0, __ATOMIC_RELEASE);
}

int roc_shmem_host_detach(const char *call, const struct rs_attachment *attachment) {
  const void *handle = job_of(attachment);
  if (rs_has_exited(handle)) return RS_OK;
  if (!handle) return refuse_ended(call);
  RS_ENTER(call, handle, rs_status());
  struct entry *entry;
  pthread_mutex_lock(&job->attachments->lock);
  const struct rs_verdict verdict = find_entry(job, attachment, &entry);
  if (!verdict.cause && entry && attachment->pe == job->pe) withdraw(job, entry);
  pthread_mutex_unlock(&job->attachments->lock);
  if (verdict.cause || attachment->pe == job->pe) return rs_refuse(verdict);
  rs_warn("PE %d attached that memory, and only it can detach it", attachment->pe);
  return RS_ERROR_ARGUMENT;
}

struct rs_verdict rs_attachment_check(struct rs_job *job, const struct rs_attachment *attachment) {
  struct entry *entry;
  pthread_mutex_lock(&job->attachments->lock);
  const struct rs_verdict verdict = find_entry(job, attachment, &entry);
  pthread_mutex_unlock(&job->attachments->lock);
  return verdict;
}

void rs_attachments_close(struct rs_job *job) {
  unmap(job, false);
  free(job->attachments->mappings);
  for (int pe = 0; job->attachments->directories_for_gpu && pe < job->n_pes; pe++)
    if (job->attachments->directories_for_gpu[pe]) rs_release_later(job->gpu->device, unpin, directory_of(job, pe));
}
