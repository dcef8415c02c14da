/* The memory that other PEs may reach, where each peer's is mapped, and how a place in it is named between PEs. */
#ifndef RS_SEGMENTS_H
#define RS_SEGMENTS_H

#include <roc_shmem/device/abi/segments.h>

#include "common/job.h"
#include "transport/local/ranges.h"

/* Every PE has these under the same numbers. So it has those that follow, up to RS_SYMMETRIC_SEGMENTS: the heap's
 * further segments, and registered buffers. Higher numbers are a PE's own choice: for a team's scratch, or for a
 * region, which is memory that one PE has opened on its own. */
enum rs_fixed_segment {
  RS_HEAP,       /* its first segment */
  RS_GLOBALS,    /* the executable's data */
  RS_CONTROL,    /* the library's host memory: notices, and the scratch of host collectives */
  RS_TEAM_TABLE, /* the teams as kernels see them; it is the same kind of memory as the heap */
  RS_FIXED_SEGMENTS
};

/* A segment's number, a generation that exposes a closed segment, and an offset. Only a region has generations. */
typedef uint64_t rs_address;
enum {
  RS_SEGMENT_BITS = 13,
  RS_MAX_SEGMENTS = 1 << RS_SEGMENT_BITS,
  RS_OWN_SEGMENTS = RS_MAX_SEGMENTS - RS_SYMMETRIC_SEGMENTS
};

static inline rs_address rs_address_in(unsigned segment, uint64_t offset) {
  return (rs_address)segment << RS_OFFSET_BITS | offset;
}
static inline unsigned rs_segment_of(rs_address address) { return address >> RS_OFFSET_BITS & (RS_MAX_SEGMENTS - 1); }
static inline uint64_t rs_offset_of(rs_address address) { return address & (((uint64_t)1 << RS_OFFSET_BITS) - 1); }

/* What one network needs for RDMA with a segment. Its driver owns the first two. */
struct rs_key {
  void *registration; /* of this PE's own segment */
  void *unpacked;     /* made at first use */
  char *packed;       /* from the owner; null if RDMA does not reach the segment */
};

/* A range of one PE's memory, as this PE sees it. */
struct rs_segment {
  _Atomic rs_address address; /* RS_CLOSED unless it is open */
  size_t bytes;
  char *base;    /* where this process has it, for HIP's calls; null on another node */
  char *for_cpu; /* the same, unless HIP has mapped it for the GPU alone */
  char *for_gpu; /* where kernels reach it; host memory is pinned for them on demand */
  uint64_t owners_base;
  bool is_on_gpu, is_region, is_registered;
  const char *word_problem; /* why a registered buffer takes no signal, wait or atomic; else null */
  struct rs_key *keys;      /* by network; null unless they have been exchanged */
};
#define RS_CLOSED UINT64_MAX
#define RS_WORD_ADVICE                                                                               \
  "keep signals, waits and atomics in the heap, or register memory from hipExtMallocWithFlags with " \
  "hipDeviceMallocFinegrained"

static inline struct rs_span rs_span_of(const struct rs_segment *segment) {
  return (struct rs_span){segment->base, segment->bytes};
}

struct rs_peer {
  int node;            /* the lowest PE of those that all map each other's segments */
  int host;            /* the lowest PE of its machine */
  int bar;             /* through which the CPU reaches its GPU's memory, if that is a discrete GPU's */
  bool is_gpu_reached; /* by this PE's CPU */
  bool has_discrete_gpu;
  const char *addresses; /* at which its networks listen; see network.c */
};

struct rs_segments {
  pthread_mutex_t lock;     /* for this PE's own choices of numbers, and for `enrolled` */
  pthread_mutex_t learning; /* for the entries of other PEs' regions */
  uint64_t openings;
  atomic_uint end_of_keys;            /* no segment with keys has this number or a higher one */
  struct rs_ranges symmetric;         /* this PE's heap and registered buffers */
  struct rs_ranges unreached;         /* other PEs' copies of those that HIP has mapped for the GPU alone */
  struct rs_ranges enrolled;          /* this PE's regions that adapters reach, but for those that overlap another */
  struct rs_segment unlisted;         /* stands for memory that was in one of those when a stream call was made */
  struct rs_segment *_Atomic table[]; /* by number, and then by PE */
};

/* The team table ends with spare bytes, which flushes write and read back. */
enum { RS_SPARE_BYTES = 128 };

static inline bool rs_is_mapped(const struct rs_job *job, int pe) {
  return job->peers[pe].node == job->peers[job->pe].node;
}
bool rs_has_several_nodes(const struct rs_job *job);
bool rs_spans_hosts(const struct rs_job *job);

/* Null unless this PE knows of the segment that the address lies in. */
static inline struct rs_segment *rs_segment_at(const struct rs_job *job, int pe, rs_address address) {
  struct rs_segment *segment = atomic_load_explicit(
      &job->segments->table[rs_segment_of(address) * (size_t)job->n_pes + (size_t)pe], memory_order_acquire);
  return segment && atomic_load_explicit(&segment->address, memory_order_acquire) == address - rs_offset_of(address)
             ? segment
             : NULL;
}

/* A PE's copy of a segment that has the same number on every PE, or null. */
static inline struct rs_segment *rs_copy_on(const struct rs_job *job, int pe, unsigned number) {
  return rs_segment_at(job, pe, rs_address_in(number, 0));
}

/* The open segment of that number, whatever its generation; or null. */
struct rs_segment *rs_segment_numbered(const struct rs_job *job, int pe, unsigned number);

/* This PE's segment of the heap, or registered buffer, that holds the pointer. Any thread may ask at any time. */
static inline struct rs_segment *rs_symmetric_holding(const struct rs_job *job, const void *pointer) {
  return rs_ranges_find(&job->segments->symmetric, pointer, 1);
}

static inline rs_address rs_address_of_pointer(const struct rs_segment *own, const void *pointer) {
  return own->address + ((uintptr_t)pointer - (uintptr_t)own->base);
}

/* Whether the address is in the heap or in registered device memory. Kernels reach those, and their words have the
 * agents of atomics.h. */
static inline bool rs_is_like_heap(const struct rs_job *job, rs_address address) {
  const unsigned number = rs_segment_of(address);
  if (number < RS_FIXED_SEGMENTS || number >= RS_SYMMETRIC_SEGMENTS) return number == RS_HEAP;
  const struct rs_segment *own = rs_segment_at(job, job->pe, address);
  return own && (!own->is_registered || own->is_on_gpu);
}

/* Where the CPU reaches a valid address in a shared segment, or null. */
static inline char *rs_resolve_peer(const struct rs_job *job, int pe, rs_address address) {
  const struct rs_segment *segment = rs_segment_at(job, pe, address);
  return segment && segment->for_cpu ? segment->for_cpu + rs_offset_of(address) : NULL;
}

/* The same for HIP's copies. */
static inline char *rs_resolve_for_hip(const struct rs_job *job, int pe, rs_address address) {
  const struct rs_segment *segment = rs_segment_at(job, pe, address);
  return segment && segment->base && !segment->is_region ? segment->base + rs_offset_of(address) : NULL;
}

/* Where `bytes` at `address` lie in this PE's memory; or null, with the reason in `problem`. */
char *rs_resolve_own(struct rs_job *job, rs_address address, size_t bytes, const char **problem);
/* Whether a valid address, of this PE's or in a shared segment, is in a GPU's memory. */
static inline bool rs_is_on_gpu(const struct rs_job *job, int pe, rs_address address) {
  const struct rs_segment *segment = rs_segment_at(job, pe, address);
  return segment && segment->is_on_gpu;
}

void rs_segments_open(struct rs_job *job);
/* Enters a segment in the table. One of this PE's own whose address is RS_CLOSED is given a new one, or is refused with
 * null if too many are open. */
struct rs_segment *rs_segment_open(struct rs_job *job, int pe, struct rs_segment segment);
static inline struct rs_segment *rs_region_open(struct rs_job *job, struct rs_span span, bool is_on_gpu) {
  return rs_segment_open(
      job, job->pe,
      (struct rs_segment){
          .address = RS_CLOSED, .bytes = span.bytes, .base = span.base, .is_on_gpu = is_on_gpu, .is_region = true});
}
void rs_segment_close(struct rs_job *job, struct rs_segment *segment);
bool rs_regions_hold(struct rs_job *job, const void *pointer, size_t bytes);
bool rs_regions_overlap(struct rs_job *job, struct rs_span span);
/* Notes that the segment is about to get keys. */
void rs_segment_note_keys(struct rs_job *job, rs_address address);

#endif
