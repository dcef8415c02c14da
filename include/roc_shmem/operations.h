/* How the typed calls describe an operation to the untyped cores, on the host and in kernels. */
#ifndef ROC_SHMEM_OPERATIONS_H
#define ROC_SHMEM_OPERATIONS_H

#include <stddef.h>
#include <stdint.h>

/* A C program may have its own bool, true and false, so the public headers do without <stdbool.h>. */
#ifdef __cplusplus
typedef bool rs_bool;
#else
__extension__ typedef _Bool rs_bool;
#endif

/* A handle is a small number, not an address, so that it means the same on the host and in kernels: a table index
 * plus one in its low bits, then a bit for teams that descend from the shared team and for contexts that a kernel made,
 * then a generation that exposes a stale handle. The upper half names the job, and is negative unless that is the
 * default job. Zero is the invalid handle. */
typedef struct rs_job_tag *rs_job_handle;
typedef uint64_t *rs_team_handle;
typedef struct rs_context_tag *rs_context_handle;
#define RS_HANDLE_SHARED_DOMAIN 0x10000u
#define RS_HANDLE_MADE_IN_KERNEL 0x10000u
#define RS_HANDLE_GENERATION 0x20000u
#define RS_HANDLE_INDEX(handle) (((uint32_t)(uintptr_t)(handle) & (RS_HANDLE_SHARED_DOMAIN - 1)) - 1)
#define RS_JOB_DEFAULT ((rs_job_handle)1)
#define RS_TEAM_WORLD ((rs_team_handle)1)
#define RS_TEAM_SHARED ((rs_team_handle)0x10002)
#define RS_CONTEXT_DEFAULT ((rs_context_handle)1)

/* Integers come first, signed before unsigned at each width. */
enum rs_type {
  RS_INT8,
  RS_UINT8,
  RS_INT16,
  RS_UINT16,
  RS_INT32,
  RS_UINT32,
  RS_INT64,
  RS_UINT64,
  RS_FLOAT,
  RS_DOUBLE,
  RS_LONG_DOUBLE,
  RS_COMPLEX_FLOAT,
  RS_COMPLEX_DOUBLE,
  RS_HALF,
  RS_BFLOAT16,
  RS_BYTES /* moved, never interpreted */
};
#define RS_INTEGER_TYPE(T) \
  ((enum rs_type)((sizeof(T) == 1 ? 0 : sizeof(T) == 2 ? 2 : sizeof(T) == 4 ? 4 : 6) + ((T)-1 > (T)0)))

/* The HIP API's REPLACE, which no call takes, has the value before RS_OP_AVG. */
enum rs_operator { RS_OP_SUM, RS_OP_MAX, RS_OP_MIN, RS_OP_PROD, RS_OP_AND, RS_OP_OR, RS_OP_XOR, RS_OP_AVG = 8 };
enum rs_comparison { RS_CMP_EQ, RS_CMP_NE, RS_CMP_GT, RS_CMP_GE, RS_CMP_LT, RS_CMP_LE };
enum rs_signal_op { RS_SIGNAL_SET, RS_SIGNAL_ADD };

enum rs_atomic_op {
  RS_ATOMIC_FETCH,
  RS_ATOMIC_SWAP,
  RS_ATOMIC_COMPARE_SWAP,
  RS_ATOMIC_ADD,
  RS_ATOMIC_AND,
  RS_ATOMIC_OR,
  RS_ATOMIC_XOR,
  RS_ATOMIC_ADD_REAL /* of a float or a double, by its width */
};

/* Whether a call returns with its local buffer done with, or leaves that to the next quiet. */
enum rs_completion { RS_BLOCKING, RS_NONBLOCKING };

/* `count` blocks of `block` elements of `size` bytes. Strides are in elements, from one block's start to the next's. */
struct rs_strides {
  ptrdiff_t dest, source;
  size_t block, count, size;
};

enum rs_wait_mode { RS_WAIT_ALL, RS_WAIT_ANY, RS_WAIT_SOME };

/* The operands of a wait or a test. */
struct rs_wait_set {
  const void *ivars;
  size_t count;
  size_t *indices;    /* filled by RS_WAIT_SOME */
  const int *status;  /* a nonzero entry excludes its variable; may be null */
  const void *values; /* what to compare with: one value, or one for each variable */
  rs_bool is_vector, blocks;
  int comparison;
  enum rs_type type;
  enum rs_wait_mode mode;
};

enum rs_collective_kind {
  RS_SYNC,
  RS_BARRIER,
  RS_BROADCAST,
  RS_BROADCAST_TO_OTHERS, /* leaves the root's dest alone */
  RS_COLLECT,
  RS_FCOLLECT,
  RS_ALLTOALL,
  RS_ALLTOALLV,
  RS_REDUCE,
  RS_REDUCE_SCATTER,
  RS_INSCAN,
  RS_EXSCAN,
  RS_NORM /* the sum of an rs_norm, whose row length is the detail */
};

/* The counts and displacements of RS_ALLTOALLV, in elements, one for each member. A part may be shorter than its room,
 * unless a call on the host has this as its detail. */
enum { RS_EXACT_COUNTS = 1 };
struct rs_displacements {
  const size_t *dest_counts, *dest_starts, *source_counts, *source_starts;
};

struct rs_collective {
  enum rs_collective_kind kind;
  enum rs_type type;
  rs_team_handle team;
  void *dest;
  const void *source;
  size_t count, size;
  int detail;                           /* the root of a broadcast, or the operator of a reduction */
  ptrdiff_t dest_stride, source_stride; /* RS_ALLTOALL */
  struct rs_displacements displacements;
};

/* A sum over the team, followed by a residual add and an RMSNorm of each row. */
struct rs_norm {
  enum rs_type type;
  rs_team_handle team;
  void *dest, *residual_dest;
  const void *source, *residual, *weight;
  size_t rows, row_length;
  float epsilon;
};

#endif
