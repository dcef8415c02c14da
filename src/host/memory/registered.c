#include "host/memory/registered.h"

#include <roc_shmem/layouts.h>

#include "host/jobs.h"
#include "host/memory/checks.h"
#include "host/memory/directory.h"
#include "host/memory/symmetric.h"
#include "host/topology/topology.h"
#include "transport/chaos.h"
#include "transport/local/gpu.h"
#include "transport/network.h"

/* Kernels copy in vectors of this size, and reach a peer's copy by adding the same even offset to every address. */
enum { ALIGNMENT = 16 };

struct offer {
  enum rs_status status;
  uint32_t flags; /* as for an attachment */
  uint64_t base, bytes;
  bool is_attached;
};

static bool heap_overlaps(struct rs_job *job, const void *subject) {
  const struct rs_span *buffer = subject;
  const struct rs_segment *segment =
      job->heap.base ? rs_ranges_find(&job->segments->symmetric, buffer->base, buffer->bytes) : NULL;
  return segment && !segment->is_registered;
}

static enum rs_status check_own(struct rs_job *job, struct rs_span buffer, struct rs_listing *listing,
                                uint32_t *flags) {
  if (!buffer.base || !buffer.bytes || buffer.bytes >= (uint64_t)1 << RS_OFFSET_BITS) {
    rs_warn("the buffer is %zu bytes at %p; it must not be null, and have from 1 byte to less than 4 TiB", buffer.bytes,
            (void *)buffer.base);
    return RS_ERROR_ARGUMENT;
  }
  const struct rs_segment *other = rs_ranges_find(&job->segments->symmetric, buffer.base, buffer.bytes);
  if (other && other->is_registered) {
    rs_warn("%zu bytes at %p overlap the %zu that are registered at %p", buffer.bytes, (void *)buffer.base,
            other->bytes, (void *)other->base);
    return RS_ERROR_OVERLAP;
  }
  if (heap_overlaps(&rs_default_job, &buffer) || rs_jobs_find(heap_overlaps, &buffer) != RS_JOB_DEFAULT ||
      rs_ranges_overlap(buffer.base, buffer.bytes, job->globals.base, job->globals.bytes)) {
    rs_warn("%zu bytes at %p overlap a job's heap or the program's globals, which are symmetric already", buffer.bytes,
            (void *)buffer.base);
    return RS_ERROR_OVERLAP;
  }
  RS_TRY(rs_describe_buffer(job, buffer.base, buffer.bytes, listing, flags));
  if (*flags & RS_ATTACHED_ELSEWHERE) {
    rs_warn("%p is not on GPU %d, which this PE uses", (void *)buffer.base, job->gpu->device);
    return RS_ERROR_ARGUMENT;
  }
  if (*flags & RS_ATTACHED_HIDDEN && (job->topology->nodes > 1 || rs_program_router(job)->holds_back)) {
    rs_warn(
        "this GPU has no large BAR, which its memory needs between nodes and under ROC_SHMEM_CHAOS; enable it in the "
        "firmware");
    return RS_ERROR_MEMORY;
  }
  return RS_OK;
}

/* Every PE comes to the same result. One says why, unless the program is to be handed the text. */
static enum rs_status compare(struct rs_job *job, const struct offer *offers) {
  struct rs_text text = {0};
  for (int pe = 0; pe < job->n_pes; pe++) {
    if (!offers[pe].status) continue;
    if (!offers[job->pe].status && rs_thread.attempt)
      rs_warn("the buffer of PE %d was refused, and that PE has said why", pe);
    return offers[pe].status;
  }
  for (int pe = 1; pe < job->n_pes && !text.length; pe++) {
    const struct offer *first = offers, *other = &offers[pe];
    if (other->bytes != first->bytes)
      rs_text_add(&text, "the buffers differ in length: PE 0 has %llu bytes, and PE %d has %llu",
                  (unsigned long long)first->bytes, pe, (unsigned long long)other->bytes);
    else if ((other->flags ^ first->flags) & RS_ATTACHED_DEVICE)
      rs_text_add(&text, "the buffers differ in kind: of those of PE 0 and PE %d, only one is on a GPU", pe);
    else if ((other->base - first->base) % ALIGNMENT)
      rs_text_add(&text, "the buffers differ in alignment: PE 0 has %p, and PE %d has %p; they must be equal modulo %d",
                  (void *)first->base, pe, (void *)other->base, ALIGNMENT);
  }
  if (text.length && (job->pe == 0 || rs_thread.attempt)) rs_warn("%s", text.chars);
  return text.length ? RS_ERROR_UNEQUAL : RS_OK;
}

static const char *word_problem_of(struct rs_job *job, const struct offer *offers) {
  if (offers->base % sizeof(uint64_t)) return "does not start on a boundary of 8 bytes";
  for (int pe = 0; pe < job->n_pes && offers->flags & RS_ATTACHED_DEVICE; pe++) {
    if (offers[pe].flags & RS_ATTACHED_COARSE) return "is coarse-grained, and so is current only at kernel boundaries";
    if (!job->gpu->holds_heap) return "is on a GPU, while the job's heap is not";
    if (offers[pe].is_attached) return "was attached before it was registered";
  }
  return NULL;
}

static void close_copies(struct rs_job *job, unsigned number) {
  rs_directory_remove(job, rs_address_in(number, 0));
  for (int pe = 0; pe < job->n_pes; pe++) {
    struct rs_segment *copy = rs_copy_on(job, pe, number);
    if (copy) rs_network_close_segment(job, copy);
  }
}

/* Device memory is mapped across the node. Host memory cannot be, so its owner's proxy serves it. */
static bool open_copies(struct rs_job *job, unsigned number, const struct offer *offers, struct rs_segment **copies) {
  const rs_address address = rs_address_in(number, 0);
  const bool is_on_gpu = offers->flags & RS_ATTACHED_DEVICE;
  const char *word_problem = word_problem_of(job, offers);
  for (int pe = 0; pe < job->n_pes; pe++) {
    struct rs_text problem = {0};
    const bool is_mapped = pe == job->pe || (is_on_gpu && rs_is_mapped(job, pe));
    char *base = is_mapped ? rs_directory_map(job, pe, address, &problem) : NULL;
    if (is_mapped && !base) {
      rs_warn("cannot map the buffer of PE %d (%s); HIP shares memory from hipMalloc, but not from hipMemCreate", pe,
              problem.length ? problem.chars : "it lies in no allocation");
      return false;
    }
    copies[pe] =
        rs_segment_open(job, pe,
                        (struct rs_segment){.address = address,
                                            .bytes = offers->bytes,
                                            .base = base,
                                            .for_cpu = pe == job->pe || job->peers[pe].is_gpu_reached ? base : NULL,
                                            .for_gpu = is_on_gpu ? base : NULL,
                                            .owners_base = offers[pe].base,
                                            .is_on_gpu = is_on_gpu,
                                            .is_registered = true,
                                            .word_problem = word_problem});
  }
  return true;
}

static enum rs_status share(const struct rs_group *group, unsigned number, const struct offer *own) {
  struct rs_job *job = group->job;
  RS_GATHER(group, struct offer, offers, own);
  RS_TRY(compare(job, offers));
  const bool is_on_gpu = own->flags & RS_ATTACHED_DEVICE;
  if (!is_on_gpu || (!job->gpu->holds_heap && rs_program_router(job)->holds_back)) RS_TRY(rs_network_open(job));
  RS_AUTO_FREE struct rs_segment **copies = rs_allocate((size_t)job->n_pes, sizeof(void *));
  RS_GATHER(group, bool, are_open, &(bool){open_copies(job, number, offers, copies)});
  if (memchr(are_open, false, (size_t)job->n_pes)) return RS_ERROR_MEMORY;
  /* RDMA is completed through the team table, which must be on the same GPU. */
  if (!is_on_gpu || job->gpu->holds_heap) RS_TRY(rs_network_enroll(group, copies));
  return rs_symmetric_publish(group, number) ? RS_OK : RS_ERROR_MEMORY;
}

enum rs_status rs_register(const struct rs_group *group, struct rs_span buffer) {
  struct rs_job *job = group->job;
  const int number = rs_symmetric_next_number(job);
  if (number < 0) return RS_ERROR_MEMORY;
  struct rs_listing listing;
  struct offer own;
  /* The padding travels too. */
  memset(&own, 0, sizeof own);
  own.base = (uintptr_t)buffer.base, own.bytes = buffer.bytes;
  own.status = check_own(job, buffer, &listing, &own.flags);
  own.is_attached = !own.status && own.flags & RS_ATTACHED_DEVICE && rs_regions_overlap(job, buffer);
  if (!own.status) rs_directory_add(job, listing, rs_address_in((unsigned)number, 0));
  const enum rs_status status = share(group, (unsigned)number, &own);
  if (status) close_copies(job, (unsigned)number);
  return status;
}

unsigned rs_registered_number(struct rs_job *job, const void *address) {
  const struct rs_segment *segment = rs_symmetric_holding(job, address);
  if (segment && segment->is_registered && segment->base == address) return rs_segment_of(segment->address);
  rs_warn("%p is not the start of a buffer that is registered with this job", address);
  return 0;
}

void rs_unregister(struct rs_job *job, unsigned number) {
  rs_symmetric_withdraw(job, number);
  close_copies(job, number);
}

void rs_registered_close(struct rs_job *job) {
  for (unsigned number = RS_FIXED_SEGMENTS; number < RS_SYMMETRIC_SEGMENTS; number++) {
    const struct rs_segment *own = rs_copy_on(job, job->pe, number);
    if (own && own->is_registered) close_copies(job, number);
  }
}
