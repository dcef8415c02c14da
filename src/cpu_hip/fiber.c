/* Fibers' stacks. */
#include "fiber.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#include "runtime.h"

#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102 /* Linux 6.13 */
#endif

enum {
  STACK_BYTES = 256 << 10,
  GUARD_PAGES = 15, /* odd, so that the stacks spread over the sets of the TLB */
  MAX_PROTECTED_GUARDS = 16384,
  CACHE_LINE = 64,
};

/* A guard made by mprotect costs two of the 65,530 mappings that a process may have by default, so at most half of
   those go to guards, and later stacks do without. The guards of newer kernels cost none. */
static void install_guard(void *start, size_t size) {
  static atomic_uint protected_guards;
  if (madvise(start, size, MADV_GUARD_INSTALL) == 0) return;
  if (protected_guards++ < MAX_PROTECTED_GUARDS) mprotect(start, size, PROT_NONE);
}

struct cpu_fiber *cpu_fiber_create(void (*entry)(struct cpu_transfer)) {
  static atomic_uint created;
  const size_t guard = GUARD_PAGES * cpu_settings.page_size;
  char *start = mmap(NULL, guard + STACK_BYTES, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (start == MAP_FAILED) {
    cpu_abort("no stack for a work-item: %s; lower ROC_SHMEM_CPU_RESIDENT_GROUPS", strerror(errno));
  }
  /* Neighbouring stacks merge into one mapping, where a huge page would commit several of them whole. */
  madvise(start, guard + STACK_BYTES, MADV_NOHUGEPAGE);
  install_guard(start, guard);

  /* The record sits at the top of its stack. Staggering the tops keeps them out of each other's cache sets. */
  char *stack = start + guard;
  struct cpu_fiber *fiber = (void *)(stack + STACK_BYTES - (1 + created++ * 7 % 48) * CACHE_LINE);
  _Static_assert(sizeof *fiber <= CACHE_LINE, "the record must fit above the highest top");
  *fiber = (struct cpu_fiber){.stack = stack, .stack_size = STACK_BYTES};
  if (__tsan_create_fiber) fiber->tsan_fiber = __tsan_create_fiber(0);
  fiber->context = make_fcontext(fiber, (size_t)((char *)fiber - stack), entry);
  return fiber;
}

void cpu_fiber_adopt_thread(struct cpu_fiber *fiber) {
  *fiber = (struct cpu_fiber){.tsan_fiber = __tsan_get_current_fiber ? __tsan_get_current_fiber() : NULL};
}
