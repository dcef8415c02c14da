/* roc_shmem-perf: times stream collectives, with the flags and columns of rccl-tests. */
#ifndef RS_PERF_H
#define RS_PERF_H

#include <hip/hip_runtime_api.h>
#include <roc_shmem/host.h>
#include <stdbool.h>

#define HIP(call)                                                             \
  do {                                                                        \
    const hipError_t error = call;                                            \
    if (error != hipSuccess) fail("%s: %s", #call, hipGetErrorString(error)); \
  } while (0)

struct element {
  const char *name;
  enum rs_type type;
  size_t size;
};

struct options {
  enum rs_collective_kind kind;
  const char *collective, *op_name, *rival;
  const struct element *element;
  enum rs_operator op;
  size_t least_bytes, most_bytes, step_bytes, step_factor;
  bool is_experts;
  size_t tokens, hidden, top_k, experts; /* no tokens stands for each mode's default */
  size_t iterations, warmups, graph_launches, root, checks, uses_heap;
};

/* Ends the program on a mistake, or after --help. Only a process that `speaks` says why. */
struct options read_options(int argc, char **argv, bool speaks);

/* Operands are small whole numbers, so that every type holds them and their sums. Both take host memory. */
void fill_source(const struct rs_collective *call, void *source, size_t count, int rank, int size);
size_t count_wrong(const struct rs_collective *call, const void *dest, size_t count, int rank, int size);

/* Who makes the calls: this library, or the one that it is compared with. */
struct runner {
  const char *name;
  bool uses_host_memory;
  bool has_blocks_in_place; /* dest may be the source of a reduce-scatter or an all-to-all */
  bool (*offers)(const struct rs_collective *call);
  void (*run)(const struct rs_collective *call, hipStream_t stream);
  void (*close)(void);
};

/* Collective. Null for none. */
const struct runner *open_rival(const char *choice);
/* Null unless MPI has the same job. */
const struct runner *open_mpi(void);

/* Times dispatch and combine in each mode. Returns whether the results are right. */
bool time_experts(const struct options *options);

/* Collective. Times the call as the options ask. */
typedef void enqueuer(const void *subject, hipStream_t stream);
double seconds_for_a_call(enqueuer *call, const void *subject, bool may_be_captured);

__attribute__((noreturn, format(printf, 1, 2))) void fail(const char *format, ...);

#endif
