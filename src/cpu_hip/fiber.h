/* Fibers over Boost.Context. A fiber never ends, and stays on the thread that made it, so the addresses of thread-local
   variables hold across a switch. */
#ifndef CPU_HIP_FIBER_H
#define CPU_HIP_FIBER_H

#include "sanitizers.h"

struct cpu_fiber {
  void *context;
  struct cpu_fiber *next_idle;
  const void *stack;
  size_t stack_size;
  void *asan_fake_stack, *tsan_fiber;
};

/* Boost declares these with C linkage, but only in a C++ header. */
struct cpu_transfer {
  void *context;
  void *data;
};
void *make_fcontext(void *stack_top, size_t size, void (*entry)(struct cpu_transfer));
struct cpu_transfer jump_fcontext(void *context, void *data);

/* The first switch to the new fiber calls `entry`, which must begin with cpu_fiber_arrive and never return. */
struct cpu_fiber *cpu_fiber_create(void (*entry)(struct cpu_transfer));

/* Makes `fiber` stand for the calling thread's own stack. */
void cpu_fiber_adopt_thread(struct cpu_fiber *fiber);

static inline void cpu_fiber_arrive(struct cpu_fiber *self, struct cpu_transfer transfer) {
  struct cpu_fiber *previous = transfer.data;
  previous->context = transfer.context;
  if (__sanitizer_finish_switch_fiber) {
    __sanitizer_finish_switch_fiber(self->asan_fake_stack, &previous->stack, &previous->stack_size);
  }
}

static inline void cpu_fiber_switch(struct cpu_fiber *self, struct cpu_fiber *next) {
  if (__sanitizer_start_switch_fiber) {
    __sanitizer_start_switch_fiber(&self->asan_fake_stack, next->stack, next->stack_size);
  }
  if (__tsan_switch_to_fiber) __tsan_switch_to_fiber(next->tsan_fiber, 0);
  cpu_fiber_arrive(self, jump_fcontext(next->context, self));
}

#endif
