/* The sweep, the timing and the table. It calls the untyped core, which takes the type and operator as values. */
#include "perf.h"

#include <shmem.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char program[] = "roc_shmem-perf";
static struct options options;
static int rank, size;
static hipStream_t stream;

/* The runner's two buffers, and one through which they are filled and checked. */
static struct { char *source, *dest, *mirror; } buffers;

void fail(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fprintf(stderr, "%s: PE %d: ", program, rank);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  roc_shmem_host_global_exit(program, 1);
}

static bool offers_all(const struct rs_collective *call) { return call != NULL; }
static void enqueue(const struct rs_collective *call, hipStream_t on) {
  roc_shmem_host_stream_collective(program, call, on);
}
static const struct runner ours = {"roc_shmem", false, true, offers_all, enqueue, NULL};

static char *allocate(const struct runner *runner) {
  void *buffer = NULL;
  if (!runner || runner->uses_host_memory)
    buffer = malloc(options.most_bytes);
  else if (options.uses_heap)
    buffer = shmem_malloc(options.most_bytes);
  else
    HIP(hipMalloc(&buffer, options.most_bytes));
  if (!buffer) fail("there is no memory for a buffer of %zu bytes", options.most_bytes);
  return buffer;
}

static void release(const struct runner *runner, char *buffer) {
  if (runner->uses_host_memory)
    free(buffer);
  else if (options.uses_heap)
    shmem_free(buffer);
  else
    HIP(hipFree(buffer));
}

static bool has_source_blocks(void) { return options.kind == RS_REDUCE_SCATTER || options.kind == RS_ALLTOALL; }
static bool has_dest_blocks(void) { return options.kind == RS_FCOLLECT || options.kind == RS_ALLTOALL; }

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

struct run {
  const struct runner *runner;
  const struct rs_collective *call;
};

static void run_once(const void *subject, hipStream_t on) {
  const struct run *run = subject;
  run->runner->run(run->call, on);
}

static double wrong_elements(const struct runner *runner, const struct rs_collective *call) {
  const size_t sent = call->count * (has_source_blocks() ? (size_t)size : 1),
               received = call->count * (has_dest_blocks() ? (size_t)size : 1);
  memset(buffers.mirror, 0xff, received * call->size);
  HIP(hipMemcpy(call->dest, buffers.mirror, received * call->size, hipMemcpyDefault));
  fill_source(call, buffers.mirror, sent, rank, size);
  HIP(hipMemcpy((void *)call->source, buffers.mirror, sent * call->size, hipMemcpyDefault));
  HIP(hipDeviceSynchronize());
  runner->run(call, stream);
  HIP(hipStreamSynchronize(stream));
  HIP(hipMemcpy(buffers.mirror, call->dest, received * call->size, hipMemcpyDefault));
  return (double)count_wrong(call, buffers.mirror, received, rank, size);
}

static void repeat(enqueuer *call, const void *subject, size_t times) {
  for (size_t i = 0; i < times; i++) call(subject, stream);
}

double seconds_for_a_call(enqueuer *call, const void *subject, bool may_be_captured) {
  const size_t launches = may_be_captured ? options.graph_launches : 0;
  hipGraph_t graph = NULL;
  hipGraphExec_t executable = NULL;
  repeat(call, subject, options.warmups);
  if (launches) {
    HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeThreadLocal));
    repeat(call, subject, options.iterations);
    HIP(hipStreamEndCapture(stream, &graph));
    HIP(hipGraphInstantiate(&executable, graph, NULL, NULL, 0));
  }
  HIP(hipStreamSynchronize(stream));
  shmem_sync_all();
  const double start = seconds();
  if (!launches) repeat(call, subject, options.iterations);
  for (size_t i = 0; i < launches; i++) HIP(hipGraphLaunch(executable, stream));
  HIP(hipStreamSynchronize(stream));
  const double elapsed = seconds() - start;
  if (launches) {
    HIP(hipGraphExecDestroy(executable));
    HIP(hipGraphDestroy(graph));
  }
  return elapsed / (double)options.iterations / (double)(launches ? launches : 1);
}

/* The share of the bytes that the best algorithm sends from each PE. */
static double bus_factor(void) {
  const double others = (size - 1.0) / size;
  return options.kind == RS_REDUCE ? 2 * others : has_source_blocks() || has_dest_blocks() ? others : 1;
}

struct totals {
  double wrong, bus_bandwidth, runs;
};

static void measure(const struct runner *runner, const struct rs_collective *call, size_t bytes,
                    struct totals *totals) {
  double sums[2] = {0};
  if (options.checks) sums[0] = wrong_elements(runner, call);
  sums[1] = seconds_for_a_call(run_once, &(struct run){runner, call}, !runner->uses_host_memory);
  shmem_double_sum_reduce(SHMEM_TEAM_WORLD, sums, sums, 2);
  const double time = sums[1] / size, bandwidth = (double)bytes / time * 1e-9;
  *totals =
      (struct totals){totals->wrong + sums[0], totals->bus_bandwidth + bandwidth * bus_factor(), totals->runs + 1};
  if (rank) return;
  printf(" %10.2f %7.2f %7.2f", time * 1e6, bandwidth, bandwidth * bus_factor());
  if (options.checks)
    printf(" %6.0f", sums[0]);
  else
    printf(" %6s", "N/A");
}

static void measure_size(const struct runner *runner, size_t wanted, struct totals *totals) {
  const struct element *element = options.element;
  const size_t blocks = has_source_blocks() || has_dest_blocks() ? (size_t)size : 1;
  const size_t count = wanted / element->size / blocks, bytes = count * element->size * blocks;
  const bool has_root = options.kind == RS_BROADCAST_TO_OTHERS, has_operator = options.kind >= RS_REDUCE;
  struct rs_collective call = {options.kind,
                               element->type,
                               RS_TEAM_WORLD,
                               buffers.dest,
                               buffers.source,
                               count,
                               element->size,
                               has_root       ? (int)options.root
                               : has_operator ? (int)options.op
                                              : 0,
                               1,
                               1,
                               {0}};
  if (!count || !runner->offers(&call)) return;
  if (!rank)
    printf("%12zu %13zu %9s %7s %7d", bytes, count, element->name, has_operator ? options.op_name : "none",
           has_root ? call.detail : -1);
  measure(runner, &call, bytes, totals);
  call.source = buffers.dest + (options.kind == RS_FCOLLECT ? (size_t)rank * count * element->size : 0);
  if (has_source_blocks() && !runner->has_blocks_in_place) {
    if (!rank) printf(" %10s %7s %7s %6s", "N/A", "N/A", "N/A", "N/A");
  } else {
    measure(runner, &call, bytes, totals);
  }
  if (!rank) putchar('\n');
  fflush(stdout);
}

static bool sweep(const struct runner *runner) {
  if (!rank)
    printf(
        "#\n# %s: %s on %d PEs, %zu calls after %zu\n#%72s%34s\n"
        "#       size         count      type   redop    root       time   algbw   busbw #wrong       time   algbw   "
        "busbw #wrong\n"
        "#        (B)    (elements)                                 (us)  (GB/s)  (GB/s)              (us)  (GB/s)  "
        "(GB/s)\n",
        runner->name, options.collective, size, options.iterations, options.warmups, "out-of-place", "in-place");
  buffers.source = allocate(runner);
  buffers.dest = allocate(runner);
  struct totals totals = {0};
  for (size_t bytes = options.least_bytes; bytes <= options.most_bytes;) {
    measure_size(runner, bytes, &totals);
    if (options.step_bytes)
      bytes += options.step_bytes;
    else if (__builtin_mul_overflow(bytes, options.step_factor, &bytes))
      break;
  }
  release(runner, buffers.dest);
  release(runner, buffers.source);
  if (runner->close) runner->close();
  if (!rank && !totals.runs) printf("# It has no such call, or no size holds an element for each PE\n");
  if (!rank && totals.runs)
    printf("# Out of bounds values : %.0f %s\n# Avg bus bandwidth    : %.4g\n", totals.wrong,
           totals.wrong ? "FAILED" : "OK", totals.bus_bandwidth / totals.runs);
  return !totals.wrong;
}

int main(int argc, char **argv) {
  roc_shmem_host_init(program, &(struct rs_init_options){.flags = RS_INIT_USES_HIP});
  rank = shmem_my_pe(), size = shmem_n_pes();
  options = read_options(argc, argv, rank == 0);
  if (options.root >= (size_t)size) fail("the root, %zu, is not one of the %d PEs", options.root, size);
  const struct runner *rival = options.is_experts ? NULL : open_rival(options.rival);
  HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  buffers.mirror = allocate(NULL);
  bool is_right = options.is_experts ? time_experts(&options) : sweep(&ours);
  if (rival) is_right &= sweep(rival);
  free(buffers.mirror);
  HIP(hipStreamDestroy(stream));
  shmem_finalize();
  return !is_right;
}
