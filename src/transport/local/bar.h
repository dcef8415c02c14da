/* The CPU's way into a discrete GPU's memory: through the PCIe BAR. Writes there are combined and posted, so a kernel
 * may miss them until a flush has come back; a read takes a microsecond; and a locked instruction locks the bus. */
#ifndef RS_BAR_H
#define RS_BAR_H

#include "transport/local/access.h"
#include "transport/local/gpu.h"

/* Whether the CPU can read and write the word, which this may overwrite. It does not crash if not. */
bool rs_cpu_can_reach(void *word);

/* Readies the flushes of a GPU, named by PCI address, of which `word` is a spare word. The first must be this PE's own.
 * Returns the BAR's number, or -1 if there are too many. */
int rs_bar_open(struct rs_job *job, const char *bus_id, void *word);
/* The program has a pointer into that BAR, so any flush of its writes has to cover it. */
void rs_bar_expose(struct rs_job *job, int bar);

/* Host memory that holds local buffers and is none of this PE's segments. */
void rs_bar_rule_out(struct rs_job *job, struct rs_span span);
bool rs_is_surely_on_host(struct rs_job *job, const void *local);
/* For a buffer of the calling thread's. Asking HIP would cost as much as a needless flush, and the proxy may not. */
static inline bool rs_may_be_behind_bar(struct rs_job *job, const void *local) {
  return job->gpu->has_bar && !rs_is_surely_on_host(job, local);
}

/* Whether an address that the CPU reaches is in a discrete GPU. */
static inline bool rs_is_behind_bar(struct rs_job *job, int pe, rs_address address) {
  return job->gpu->has_bar && rs_is_on_gpu(job, pe, address);
}

/* Each thread has a bit for each BAR that it has written through since its last flush. */
enum { RS_OWN_BAR };
void rs_bar_note_write(struct rs_job *job, int bar);

/* One of these follows each write of the library's that may have gone through a BAR. */
static inline void rs_note_write(struct rs_job *job, int pe, rs_address address) {
  if (rs_is_behind_bar(job, pe, address)) rs_bar_note_write(job, job->peers[pe].bar);
}
static inline void rs_note_local_write(struct rs_job *job, const void *local) {
  if (rs_may_be_behind_bar(job, local)) rs_bar_note_write(job, RS_OWN_BAR);
}

/* Performs an atomic on memory that the CPU reaches, and returns the old value. */
uint64_t rs_cpu_atomic(struct rs_job *job, void *word, const struct rs_atomic *atomic);

/* Sends this thread's writes on their way ahead of its later ones. */
static inline void rs_order_writes(struct rs_job *job) {
#ifdef __x86_64__
  if (job->gpu->has_bar || job->gpu->holds_heap) __builtin_ia32_sfence();
#endif
  atomic_thread_fence(memory_order_release);
  RS_MONITOR(FENCE, NULL, 0);
}

void rs_bars_flush(struct rs_job *job, bool covers_program);

/* Returns when running kernels can see what the library has written on this thread. */
static inline void rs_flush_noted_writes(struct rs_job *job) {
  if (RS_UNLIKELY(rs_thread.unflushed_bars)) rs_bars_flush(job, false);
  atomic_thread_fence(memory_order_release);
}

/* The same for other threads' writes, and for the program's own stores to a heap. */
static inline void rs_flush_writes(struct rs_job *job) {
  rs_order_writes(job);
  if (job->gpu->has_bar) rs_bars_flush(job, true);
}

#endif
