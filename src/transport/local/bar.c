#include "transport/local/bar.h"

#include <fcntl.h>
#include <pthread.h>
#include <strings.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/limits.h"

/* The kernel answers a bad address with an error, where the CPU would raise a signal. Unlike process_vm_readv, a pipe
 * goes through this process's own page tables, and so works on a BAR. The calls are raw for the sanitizers' sake. */
bool rs_cpu_can_reach(void *word) {
  int ends[2];
  if (RS_MONITOR_FORBIDS(word)) return false;
  if (pipe2(ends, O_CLOEXEC) != 0) return !RS_SYSTEM_FAILURE("pipe2");
  const bool is_reached = syscall(SYS_write, ends[1], word, 1) == 1 && syscall(SYS_read, ends[0], word, 1) == 1;
  close(ends[0]);
  close(ends[1]);
  return is_reached;
}

static volatile unsigned *flush_register_of(const char *bus_id) {
  for (int device = 0; device < rs_gpu_count(); device++) {
    char candidate[32];
    RS_HIP(hipDeviceGetPCIBusId(candidate, sizeof candidate, device));
    if (strcasecmp(candidate, bus_id) != 0) continue;
    /* This query stores a whole pointer through its int argument. */
    union {
      volatile unsigned *address;
      int value;
    } answer = {NULL};
    (void)rs_hip_tried(hipDeviceGetAttribute(&answer.value, hipDeviceAttributeHdpMemFlushCntl, device));
    return answer.address;
  }
  return NULL;
}

int rs_bar_open(struct rs_job *job, const char *bus_id, void *word) {
  if (job->gpu->bar_count == RS_MOST_BARS) return -1;
  job->gpu->bars[job->gpu->bar_count].flush_register = flush_register_of(bus_id);
  job->gpu->bars[job->gpu->bar_count].word = word;
  job->gpu->bars[job->gpu->bar_count].is_exposed = false;
  return job->gpu->bar_count++;
}

void rs_bar_expose(struct rs_job *job, int bar) { job->gpu->bars[bar].is_exposed = true; }
void rs_bar_rule_out(struct rs_job *job, struct rs_span span) { job->gpu->ruled_out = span; }

static struct rs_span own_stack(void) {
  static RS_THREAD_LOCAL struct rs_span stack;
  pthread_attr_t attributes;
  if (stack.base || pthread_getattr_np(pthread_self(), &attributes) != 0) return stack;
  pthread_attr_getstack(&attributes, (void **)&stack.base, &stack.bytes);
  pthread_attr_destroy(&attributes);
  /* The main thread's stack is only reserved as far as it has grown, and other mappings may come to lie below that. */
  char *const top = stack.base + stack.bytes;
  stack.bytes = rs_min(stack.bytes, 8 * RS_MIB);
  stack.base = top - stack.bytes;
  return stack;
}

bool rs_is_surely_on_host(struct rs_job *job, const void *local) {
  const struct rs_segment *symmetric = rs_symmetric_holding(job, local);
  if (symmetric) return !symmetric->is_on_gpu;
  for (unsigned number = RS_GLOBALS; number < RS_FIXED_SEGMENTS; number++) {
    const struct rs_segment *segment = rs_copy_on(job, job->pe, number);
    if (segment && (uintptr_t)local - (uintptr_t)segment->base < segment->bytes) return !segment->is_on_gpu;
  }
  return rs_span_holds(own_stack(), local, 1) || rs_span_holds(job->gpu->ruled_out, local, 1);
}

void rs_bar_note_write(struct rs_job *job, int bar) {
  if (rs_thread.unflushed_bars >> bar & 1) return;
  rs_thread.unflushed_bars |= (uint64_t)1 << bar;
  atomic_fetch_add_explicit(&job->gpu->bars[bar].writers, 1, memory_order_relaxed);
}

/* As in AMD's runtime: after a store fence, write the register, or failing that the memory, and read the same place
 * back. PCIe lets no read pass an earlier write, so the answer proves that those have arrived. */
static void flush(const struct rs_bar *bar) {
  volatile unsigned *place = bar->flush_register ? bar->flush_register : bar->word;
  RS_MONITOR(WRITE, place, sizeof *place);
  __atomic_store_n(place, 1, __ATOMIC_RELAXED);
#ifdef __x86_64__
  __builtin_ia32_mfence();
#else
  atomic_thread_fence(memory_order_seq_cst);
#endif
  RS_MONITOR(FENCE, NULL, 0);
  RS_MONITOR(READ, place, sizeof *place);
  (void)__atomic_load_n(place, __ATOMIC_ACQUIRE);
}

void rs_bars_flush(struct rs_job *job, bool covers_program) {
  const uint64_t noted = rs_thread.unflushed_bars;
  rs_order_writes(job);
  for (int i = 0, count = job->gpu->bar_count; i < count; i++) {
    const bool has_others =
        job->gpu->bars[i].is_exposed || atomic_load_explicit(&job->gpu->bars[i].writers, memory_order_relaxed);
    if (noted >> i & 1 || (covers_program && has_others)) flush(&job->gpu->bars[i]);
  }
  /* A bit may be left from an earlier job, whose count has gone with it. */
  for (uint64_t rest = noted; rest; rest &= rest - 1)
    if (job->gpu->bars[__builtin_ctzll(rest)].writers-- <= 0) job->gpu->bars[__builtin_ctzll(rest)].writers++;
  rs_thread.unflushed_bars = 0;
}

/* The owner's CPU is the only agent of such a word, so its threads need only exclude each other. */
static uint64_t update_without_bus_lock(struct rs_job *job, void *word, const struct rs_atomic *atomic) {
  uint64_t old = 0;
  pthread_mutex_lock(&job->gpu->updating);
  if (atomic->fetched || atomic->op != RS_ATOMIC_SWAP) rs_move(&old, word, atomic->width);
  uint64_t updated = old;
  rs_apply_atomic(&updated, atomic->op, atomic->width, atomic->operand, atomic->expected);
  if (updated != old || atomic->op == RS_ATOMIC_SWAP) {
    rs_move(word, &updated, atomic->width);
    rs_bar_note_write(job, RS_OWN_BAR);
    /* The next thread's read must not pass this write while it sits in this core's buffer. */
    rs_order_writes(job);
  }
  pthread_mutex_unlock(&job->gpu->updating);
  return old;
}

uint64_t rs_cpu_atomic(struct rs_job *job, void *word, const struct rs_atomic *atomic) {
  if (atomic->op != RS_ATOMIC_FETCH && rs_is_behind_bar(job, atomic->pe, atomic->remote))
    return update_without_bus_lock(job, word, atomic);
  return rs_apply_atomic(word, atomic->op, atomic->width, atomic->operand, atomic->expected);
}
