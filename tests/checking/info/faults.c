/* Linked into roc_shmem-info with --wrap, this spoils PE 0's host calls to PE 1, so that --check has something to find.
 */
#include <roc_shmem/host.h>
#include <roc_shmem/layouts.h>
#include <signal.h>
#include <stdbool.h>

__typeof__(roc_shmem_host_put) __real_roc_shmem_host_put, __wrap_roc_shmem_host_put;
__typeof__(roc_shmem_host_put_signal) __real_roc_shmem_host_put_signal, __wrap_roc_shmem_host_put_signal;
__typeof__(roc_shmem_host_atomic) __real_roc_shmem_host_atomic, __wrap_roc_shmem_host_atomic;
__typeof__(roc_shmem_host_attach) __real_roc_shmem_host_attach, __wrap_roc_shmem_host_attach;

static bool is_spoiled(const char *call, int pe) { return roc_shmem_host_my_pe(call) == 0 && pe == 1; }

void __wrap_roc_shmem_host_put(const char *call, rs_context_handle context, void *dest, const void *source,
                               size_t count, size_t size, int pe, enum rs_completion completion) {
  __real_roc_shmem_host_put(call, context, dest, source, is_spoiled(call, pe) ? count / 2 : count, size, pe,
                            completion);
}

/* Only the first step's data is short. Later steps cover that, unless the sender waits for its reader. */
void __wrap_roc_shmem_host_put_signal(const char *call, rs_context_handle context, void *dest, const void *source,
                                      size_t count, size_t size, uint64_t *signal, uint64_t value, int op, int pe,
                                      enum rs_completion completion) {
  __real_roc_shmem_host_put_signal(call, context, dest, source, is_spoiled(call, pe) && value == 1 ? count / 2 : count,
                                   size, signal, value, op, pe, completion);
}

void __wrap_roc_shmem_host_atomic(const char *call, rs_context_handle context, enum rs_atomic_op op, const void *dest,
                                  size_t width, uint64_t operand, uint64_t expected, void *fetched, int pe,
                                  enum rs_completion completion) {
  if (op != RS_ATOMIC_XOR || !is_spoiled(call, pe))
    __real_roc_shmem_host_atomic(call, context, op, dest, width, operand, expected, fetched, pe, completion);
}

/* The one check that attaches memory dies, which must not end the others. */
int __wrap_roc_shmem_host_attach(const char *call, void *buffer, size_t bytes, struct rs_attachment *attachment) {
  if (roc_shmem_host_my_pe(call) == 1) raise(SIGKILL);
  return __real_roc_shmem_host_attach(call, buffer, bytes, attachment);
}
