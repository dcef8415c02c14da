/* Attached memory is a region, which its owner's proxy serves. Each owner also lists its attachments in a directory in
 * its control segment, where the PEs of its node learn how to map one, and whether it is still attached. */
#include "host/memory/attach.h"

#include <pthread.h>
#include <stdlib.h>

#include "common/thread.h"
#include "host/call.h"
#include "host/memory/checks.h"
#include "host/memory/refusal.h"
#include "host/memory/slots.h"
#include "host/topology/gpu_open.h"
#include "transport/chaos.h"
#include "transport/ipc.h"
#include "transport/local/gpu.h"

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
  struct rs_ipc_handle allocation;
  char *base; /* null if it could not be mapped */
};

static struct {
  pthread_mutex_t lock;
  bool has_attached;
  const struct entry **directories_for_gpu; /* by PE */
  struct mapping *mappings;
  size_t count, capacity;
  bool has_closer, is_closing; /* there is a thread to join, and it still runs */
  pthread_t closer;
} attached = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* By segment. The PE must be on this node. */
static struct entry *directory_of(int pe) {
  return (struct entry *)rs_resolve_peer(pe, rs_address_in(RS_CONTROL, rs_slots.directory));
}

/* Pairs with the release in attach, after which the rest of the entry is whole. */
static bool holds(const struct entry *entry, uint64_t address) {
  return __atomic_load_n(&entry->address, __ATOMIC_ACQUIRE) == address;
}

static rs_address region_of(uint64_t address) { return address - rs_offset_of(address); }

/* Returns the attachment's flags. */
static uint16_t describe(char *buffer, size_t bytes, struct entry *entry) {
  entry->buffer = buffer;
  entry->is_symmetric = rs_find_address(buffer, bytes, &entry->place);
  const uint16_t in_heap = entry->is_symmetric && rs_segment_of(entry->place) == RS_HEAP ? RS_ATTACHED_IN_HEAP : 0;
  if (!rs_gpu_open_current() || rs_memory_kind_of(buffer) != RS_DEVICE_MEMORY) return in_heap;
  const struct rs_gpu_visit visit = rs_gpu_enter();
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
  rs_gpu_leave(visit);
  const bool is_coarse = !entry->is_symmetric && !(attributes.allocationFlags & hipDeviceMallocFinegrained);
  return in_heap | RS_ATTACHED_DEVICE | (is_coarse ? RS_ATTACHED_COARSE : 0) |
         (rs_gpu.is_visible ? 0 : RS_ATTACHED_HIDDEN);
}

int roc_shmem_host_attach(const char *call, void *buffer, size_t bytes, struct rs_attachment *attachment) {
  RS_ENTER(call);
  if (!buffer || !attachment) {
    rs_warn("the buffer, or the place for its handle, is null");
    return RS_REFUSED_ARGUMENT;
  }
  if (bytes >= ((uint64_t)1 << RS_OFFSET_BITS) - ALIGNMENT) {
    rs_warn("the size overflows: %zu bytes, where less than 4 TiB can be attached", bytes);
    return RS_REFUSED_OVERFLOW;
  }
  struct entry entry = {0};
  const uint16_t flags = describe(buffer, bytes, &entry);
  if (entry.allocation.bytes && bytes > entry.allocation.bytes - entry.place) {
    rs_warn("%zu bytes at %p run past the end of their device allocation", bytes, buffer);
    return RS_REFUSED_RANGE;
  }
  const size_t slack = (uintptr_t)buffer % ALIGNMENT;
  rs_address region;
  if (!rs_region_open((struct rs_span){(char *)buffer - slack, bytes + slack}, flags & RS_ATTACHED_DEVICE, &region)) {
    rs_warn("too many buffers are attached; a PE may have %d, so detach some", RS_MAX_SEGMENTS - RS_SEGMENTS);
    return RS_REFUSED_MEMORY;
  }
  if (!entry.identity) entry.identity = region;
  pthread_mutex_lock(&attached.lock);
  attached.has_attached = true;
  struct entry *listed = &directory_of(rs_job.pe)[rs_segment_of(region)];
  *listed = entry;
  __atomic_store_n(&listed->address, region + slack, __ATOMIC_RELEASE);
  pthread_mutex_unlock(&attached.lock);
  *attachment = (struct rs_attachment){.address = region + slack,
                                       .bytes = bytes,
                                       .pe = rs_job.pe,
                                       .flags = flags,
                                       .job = (uint16_t)rs_job.key,
                                       .heap_offset = entry.place,
                                       .mapper = -1};
  return RS_ACCEPTED;
}

/* Sets `entry` to null if the owner is on another node. The caller holds the lock. */
static struct rs_verdict find_entry(const struct rs_attachment *attachment, struct entry **entry) {
  *entry = NULL;
  if (!attachment || rs_segment_of(attachment->address) < RS_SEGMENTS ||
      (unsigned)attachment->pe >= (unsigned)rs_job.n_pes)
    return rs_verdict_of(RS_CAUSE_NO_ATTACHMENT, 0, 0);
  const struct rs_verdict stale = {RS_CAUSE_STALE, (uint64_t)attachment->pe, 0}, good = {0};
  if (attachment->job != (uint16_t)rs_job.key) return stale;
  if (!rs_is_mapped(attachment->pe)) return good;
  *entry = &directory_of(attachment->pe)[rs_segment_of(attachment->address)];
  return holds(*entry, attachment->address) ? good : stale;
}

static bool is_in_use(struct mapping *mapping) {
  const struct entry *directory = directory_of(mapping->pe);
  if (mapping->address && holds(&directory[rs_segment_of(mapping->address)], mapping->address)) return true;
  /* Until `map` finds it again, no attachment that this PE uses can be in it. */
  if (!mapping->address) return false;
  mapping->address = 0;
  for (size_t i = RS_SEGMENTS; i < RS_MAX_SEGMENTS && !mapping->address; i++)
    if (__atomic_load_n(&directory[i].identity, __ATOMIC_RELAXED) == mapping->identity)
      mapping->address = __atomic_load_n(&directory[i].address, __ATOMIC_RELAXED);
  return mapping->address;
}

static void unmap(const struct mapping *mapping) {
  if (!mapping->base) return;
  const struct rs_gpu_visit visit = rs_gpu_enter();
  rs_ipc_unmap(&mapping->allocation, mapping->base);
  rs_gpu_leave(visit);
}

/* HIP closes a mapping only when the whole device is idle, and a kernel may be waiting for the program's thread. So
 * this runs on a thread of its own, and without the lock. */
static void close_unused(void *unused) {
  (void)unused;
  pthread_mutex_lock(&attached.lock);
  for (size_t i = 0; i < attached.count;) {
    if (is_in_use(&attached.mappings[i++])) continue;
    const struct mapping mapping = attached.mappings[i - 1];
    attached.mappings[i - 1] = attached.mappings[--attached.count];
    pthread_mutex_unlock(&attached.lock);
    unmap(&mapping);
    pthread_mutex_lock(&attached.lock);
    i = 0;
  }
  attached.is_closing = false;
  pthread_mutex_unlock(&attached.lock);
}

/* A mapping keeps its memory from being reused, so those of detached memory go whenever another is made. Returns how
 * many are still to go. */
static size_t start_closing(void) {
  size_t unused = 0;
  for (size_t i = 0; i < attached.count; i++) unused += !is_in_use(&attached.mappings[i]);
  if (!unused || attached.is_closing) return unused;
  if (attached.has_closer) pthread_join(attached.closer, NULL);
  attached.has_closer = attached.is_closing = true;
  attached.closer = rs_thread_start("roc_shmem-unmap", -1, close_unused, NULL);
  return unused;
}

static struct mapping *find_mapping(int pe, const struct entry *entry) {
  for (size_t i = 0; i < attached.count; i++)
    if (attached.mappings[i].pe == pe && attached.mappings[i].identity == entry->identity) return &attached.mappings[i];
  if (start_closing() >= MOST_UNUSED) {
    rs_debug("PE %d serves its attached memory, since %d mappings cannot be closed while kernels run", pe, MOST_UNUSED);
    return NULL;
  }
  struct rs_text problem = {0};
  const struct rs_gpu_visit visit = rs_gpu_enter();
  char *base = rs_ipc_map(&entry->allocation, &problem);
  rs_gpu_leave(visit);
  if (!base) rs_debug("PE %d serves its attached memory, which cannot be mapped: %s", pe, problem.chars);
  attached.mappings = rs_grow(attached.mappings, &attached.capacity, attached.count + 1, sizeof(struct mapping));
  attached.mappings[attached.count] = (struct mapping){pe, entry->identity, 0, entry->allocation, base};
  return &attached.mappings[attached.count++];
}

static char *map(const struct rs_attachment *attachment, const struct entry *entry) {
  if (attachment->pe == rs_job.pe) return entry->buffer;
  if (entry->is_symmetric) return rs_resolve_for_hip(attachment->pe, entry->place);
  if (!entry->allocation.is_exported || !rs_gpu_open_current()) return NULL;
  struct mapping *mapping = find_mapping(attachment->pe, entry);
  if (!mapping) return NULL;
  mapping->address = attachment->address;
  return mapping->base ? mapping->base + entry->place : NULL;
}

struct rs_verdict rs_attachment_locate(const struct rs_attachment *attachment, char **mapped) {
  struct entry *entry;
  pthread_mutex_lock(&attached.lock);
  struct rs_verdict verdict = find_entry(attachment, &entry);
  *mapped = !verdict.cause && entry ? map(attachment, entry) : NULL;
  pthread_mutex_unlock(&attached.lock);
  if (!verdict.cause && !*mapped && attachment->flags & RS_ATTACHED_HIDDEN) verdict.cause = RS_CAUSE_HIDDEN;
  return verdict;
}

int roc_shmem_host_attachment_map(const char *call, struct rs_attachment *attachment) {
  RS_ENTER(call);
  char *mapped;
  const struct rs_verdict verdict = rs_attachment_locate(attachment, &mapped);
  if (verdict.cause || !rs_is_mapped(attachment->pe) || !rs_gpu_open_current()) return rs_refuse(verdict);
  pthread_mutex_lock(&attached.lock);
  if (!attached.directories_for_gpu) attached.directories_for_gpu = rs_allocate((size_t)rs_job.n_pes, sizeof(void *));
  const struct entry **directory = &attached.directories_for_gpu[attachment->pe];
  if (!*directory) {
    const struct rs_gpu_visit visit = rs_gpu_enter();
    RS_HIP(hipHostRegister(directory_of(attachment->pe), RS_DIRECTORY_BYTES,
                           hipHostRegisterMapped | hipHostRegisterPortable));
    RS_HIP(hipHostGetDevicePointer((void **)directory, directory_of(attachment->pe), 0));
    rs_gpu_leave(visit);
  }
  pthread_mutex_unlock(&attached.lock);
  if (rs_program_router()->holds_back) rs_program_router()->expect_stores();
  attachment->mapper = rs_job.pe;
  attachment->mapped = attachment->flags & RS_ATTACHED_DEVICE ? mapped : NULL;
  attachment->current = &(*directory)[rs_segment_of(attachment->address)].address;
  return RS_ACCEPTED;
}

static void withdraw(struct entry *entry) {
  rs_region_close(region_of(entry->address));
  __atomic_store_n(&entry->address, 0, __ATOMIC_RELEASE);
}

int roc_shmem_host_detach(const char *call, const struct rs_attachment *attachment) {
  if (rs_has_exited()) return RS_ACCEPTED;
  RS_ENTER(call);
  struct entry *entry;
  pthread_mutex_lock(&attached.lock);
  const struct rs_verdict verdict = find_entry(attachment, &entry);
  if (!verdict.cause && entry && attachment->pe == rs_job.pe) withdraw(entry);
  pthread_mutex_unlock(&attached.lock);
  if (verdict.cause || attachment->pe == rs_job.pe) return rs_refuse(verdict);
  rs_warn("PE %d attached that memory, and only it can detach it", attachment->pe);
  return RS_REFUSED_ARGUMENT;
}

struct rs_verdict rs_attachment_check(const struct rs_attachment *attachment) {
  struct entry *entry;
  pthread_mutex_lock(&attached.lock);
  const struct rs_verdict verdict = find_entry(attachment, &entry);
  pthread_mutex_unlock(&attached.lock);
  return verdict;
}

void rs_attachments_close(void) {
  if (attached.has_closer) pthread_join(attached.closer, NULL);
  attached.has_closer = false;
  for (; attached.count; attached.count--) unmap(&attached.mappings[attached.count - 1]);
  for (int pe = 0; attached.directories_for_gpu && pe < rs_job.n_pes; pe++)
    if (attached.directories_for_gpu[pe]) RS_HIP(hipHostUnregister(directory_of(pe)));
  struct entry *own = directory_of(rs_job.pe);
  for (size_t i = 0; attached.has_attached && i < RS_MAX_SEGMENTS; i++)
    if (own[i].address) withdraw(&own[i]);
  free(attached.directories_for_gpu);
  attached.directories_for_gpu = NULL;
  attached.has_attached = false;
}
