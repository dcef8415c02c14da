#include "host/memory/directory.h"

#include <roc_shmem/layouts.h>

#include "host/memory/checks.h"
#include "host/memory/control.h"
#include "host/topology/gpu_open.h"
#include "transport/local/releases.h"

_Static_assert(RS_MAX_SEGMENTS * sizeof(struct rs_listing) <= RS_DIRECTORY_BYTES, "the directory has room for each");

/* So many mappings may be waiting to be closed. Until some are, no more are made. */
enum { MOST_UNUSED = 256 };

/* Of a peer's device allocation, for all the buffers in it. */
struct mapping {
  int pe;
  uint64_t identity;
  unsigned user; /* the segment that was last seen to use it */
  char *base;    /* null if it could not be mapped */
};

struct rs_directory {
  pthread_mutex_t lock;
  const struct rs_listing **for_gpu; /* by PE */
  struct mapping *mappings;
  size_t count, capacity;
};

void rs_directory_open(struct rs_job *job) {
  RS_JOB_NEW(job, job->directory)->for_gpu = rs_job_allocate(job, (size_t)job->n_pes, sizeof(void *));
}

/* By segment. */
static struct rs_listing *listings_of(struct rs_job *job, int pe) {
  return (struct rs_listing *)rs_resolve_peer(job, pe, rs_address_in(RS_CONTROL, job->control->directory));
}

/* Pairs with the release in rs_directory_add, after which the rest of the listing is whole. */
bool rs_directory_lists(struct rs_job *job, int pe, rs_address address) {
  return __atomic_load_n(&listings_of(job, pe)[rs_segment_of(address)].address, __ATOMIC_ACQUIRE) == address;
}

enum rs_status rs_describe_buffer(struct rs_job *job, char *buffer, size_t bytes, struct rs_listing *listing,
                                  uint32_t *flags) {
  *listing = (struct rs_listing){.buffer = buffer};
  const bool is_found = rs_find_address(job, buffer, bytes, &listing->place);
  const bool is_like_heap = is_found && rs_is_like_heap(job, listing->place);
  listing->is_symmetric = is_found && !rs_segment_at(job, job->pe, listing->place)->is_registered;
  *flags = listing->is_symmetric && is_like_heap ? RS_ATTACHED_IN_HEAP : 0;
  if (!rs_gpu_open_current(job) || rs_memory_kind_of(buffer) != RS_DEVICE_MEMORY) return rs_status();
  *flags |= RS_ATTACHED_DEVICE | (job->gpu->is_visible ? 0 : RS_ATTACHED_HIDDEN);
  if (listing->is_symmetric) return RS_OK;
  RS_ON_GPU(job);
  hipPointerAttribute_t attributes;
  RS_HIP(hipPointerGetAttributes(&attributes, buffer));
  /* The words of a registered buffer have the heap's agent, which its owner's proxy may not be. */
  if (rs_ranges_find(&job->segments->symmetric, buffer, bytes) ||
      !(attributes.allocationFlags & hipDeviceMallocFinegrained))
    *flags |= RS_ATTACHED_COARSE;
  if (attributes.device != job->gpu->device) *flags |= RS_ATTACHED_ELSEWHERE;
  hipDeviceptr_t base;
  size_t size;
  if (rs_hip_tried(hipMemGetAddressRange(&base, &size, (hipDeviceptr_t)buffer)) != hipSuccess) return RS_OK;
  listing->allocation = rs_ipc_export_device((struct rs_span){(char *)base, size});
  listing->place = (uint64_t)(buffer - (char *)base);
  /* An IPC handle will not do, since a later allocation at the same address may have the same. */
  (void)rs_hip_tried(hipPointerGetAttribute(&listing->identity, HIP_POINTER_ATTRIBUTE_BUFFER_ID, base));
  if (bytes <= size - listing->place) return RS_OK;
  rs_warn("%zu bytes at %p run past the end of their device allocation", bytes, (void *)buffer);
  return RS_ERROR_RANGE;
}

void rs_directory_add(struct rs_job *job, struct rs_listing listing, rs_address address) {
  struct rs_listing *listed = &listings_of(job, job->pe)[rs_segment_of(address)];
  if (!listing.identity) listing.identity = address;
  pthread_mutex_lock(&job->directory->lock);
  *listed = listing;
  __atomic_store_n(&listed->address, address, __ATOMIC_RELEASE);
  pthread_mutex_unlock(&job->directory->lock);
}

bool rs_directory_remove(struct rs_job *job, rs_address address) {
  uint64_t *listed = &listings_of(job, job->pe)[rs_segment_of(address)].address;
  return __atomic_compare_exchange_n(listed, &address, 0, false, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
}

static bool uses(const struct rs_listing *listing, const struct mapping *mapping) {
  return __atomic_load_n(&listing->address, __ATOMIC_ACQUIRE) &&
         __atomic_load_n(&listing->identity, __ATOMIC_RELAXED) == mapping->identity;
}

static bool is_in_use(struct rs_job *job, struct mapping *mapping) {
  const struct rs_listing *listings = listings_of(job, mapping->pe);
  if (uses(&listings[mapping->user], mapping)) return true;
  for (mapping->user = RS_FIXED_SEGMENTS; mapping->user < RS_MAX_SEGMENTS; mapping->user++)
    if (uses(&listings[mapping->user], mapping)) return true;
  return false;
}

static void close_handle(void *base) { RS_HIP(hipIpcCloseMemHandle(base)); }
static void unpin(void *listings) { RS_HIP(hipHostUnregister(listings)); }

static void unmap(struct rs_job *job, bool only_unused) {
  struct rs_directory *directory = job->directory;
  for (size_t i = directory->count; i--;) {
    if (only_unused && is_in_use(job, &directory->mappings[i])) continue;
    if (directory->mappings[i].base) rs_release_later(job->gpu->device, close_handle, directory->mappings[i].base);
    directory->mappings[i] = directory->mappings[--directory->count];
  }
}

void rs_directory_sweep(struct rs_job *job) {
  pthread_mutex_lock(&job->directory->lock);
  unmap(job, true);
  pthread_mutex_unlock(&job->directory->lock);
}

static char *map_allocation(struct rs_job *job, int pe, const struct rs_listing *listing, struct rs_text *problem) {
  struct rs_directory *directory = job->directory;
  for (const struct mapping *mapping = directory->mappings; mapping < directory->mappings + directory->count;
       mapping++) {
    if (mapping->pe != pe || mapping->identity != listing->identity) continue;
    if (!mapping->base) rs_text_add(problem, "an earlier try has failed");
    return mapping->base;
  }
  unmap(job, true);
  if (rs_releases_pending() >= MOST_UNUSED) {
    rs_text_add(problem, "%d earlier mappings cannot be closed while kernels run", MOST_UNUSED);
    return NULL;
  }
  RS_ON_GPU(job);
  char *base = rs_ipc_map(&listing->allocation, problem);
  directory->mappings =
      rs_grow(directory->mappings, &directory->capacity, directory->count + 1, sizeof(struct mapping));
  directory->mappings[directory->count++] =
      (struct mapping){pe, listing->identity, rs_segment_of(listing->address), base};
  return base;
}

char *rs_directory_map(struct rs_job *job, int pe, rs_address address, struct rs_text *problem) {
  const struct rs_listing *listing = &listings_of(job, pe)[rs_segment_of(address)];
  if (pe == job->pe) return listing->buffer;
  if (listing->is_symmetric) return rs_resolve_for_hip(job, pe, listing->place);
  if (!listing->allocation.bytes || !rs_gpu_open_current(job)) return NULL;
  pthread_mutex_lock(&job->directory->lock);
  char *base = map_allocation(job, pe, listing, problem);
  pthread_mutex_unlock(&job->directory->lock);
  return base ? base + listing->place : NULL;
}

const uint64_t *rs_directory_word_for_gpu(struct rs_job *job, int pe, rs_address address) {
  pthread_mutex_lock(&job->directory->lock);
  const struct rs_listing **listings = &job->directory->for_gpu[pe];
  if (!*listings) {
    RS_ON_GPU(job);
    RS_HIP(hipHostRegister(listings_of(job, pe), RS_DIRECTORY_BYTES, hipHostRegisterMapped | hipHostRegisterPortable));
    RS_HIP(hipHostGetDevicePointer((void **)listings, listings_of(job, pe), 0));
  }
  pthread_mutex_unlock(&job->directory->lock);
  return &(*listings)[rs_segment_of(address)].address;
}

void rs_directory_close(struct rs_job *job) {
  unmap(job, false);
  free(job->directory->mappings);
  for (int pe = 0; pe < job->n_pes; pe++)
    if (job->directory->for_gpu[pe]) rs_release_later(job->gpu->device, unpin, listings_of(job, pe));
}
