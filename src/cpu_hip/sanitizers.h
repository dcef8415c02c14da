/* The sanitizers' entry points. They are weak, and null in an ordinary program, so that one build of the library serves
   programs built with and without a sanitizer. */
#ifndef CPU_HIP_SANITIZERS_H
#define CPU_HIP_SANITIZERS_H

#include <stddef.h>

#define CPU_OPTIONAL __attribute__((weak, visibility("default")))

CPU_OPTIONAL void __sanitizer_start_switch_fiber(void **fake_stack, const void *stack, size_t size);
CPU_OPTIONAL void __sanitizer_finish_switch_fiber(void *fake_stack, const void **old_stack, size_t *old_size);
CPU_OPTIONAL void __asan_poison_memory_region(const volatile void *start, size_t size);
CPU_OPTIONAL void __asan_unpoison_memory_region(const volatile void *start, size_t size);
CPU_OPTIONAL void *__tsan_get_current_fiber(void);
CPU_OPTIONAL void *__tsan_create_fiber(unsigned flags);
CPU_OPTIONAL void __tsan_switch_to_fiber(void *fiber, unsigned flags);

/* Makes AddressSanitizer report any access to the `length` bytes at `start` beyond the first `valid`. */
static inline void cpu_mark_valid(char *start, size_t valid, size_t length) {
  if (!__asan_poison_memory_region) return;
  __asan_unpoison_memory_region(start, length);
  __asan_poison_memory_region(start + valid, length - valid);
}

#endif
