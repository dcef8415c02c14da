/* Start-up, the settings, and what happens at fork and exit. */
#include "runtime.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { MAX_RESIDENT_GROUPS = 1024 };

struct cpu_settings cpu_settings = {.gpu = CPU_GPU_APU, .resident_groups = 16, .protection_key = -1};
int hip_cpu_wave_size = 64;

static hipError_t status;
static atomic_bool bad_setting;
static _Thread_local bool exiting;

/* How glibc runs the destructors of thread_local objects. exit() runs the caller's before any other handler. */
extern int __cxa_thread_atexit_impl(void (*function)(void *), void *argument, void *owner) __attribute__((weak));

static void refuse(const char *name, const char *value, const char *choices) {
  fprintf(stderr, "roc_shmem: %s: '%s' is not valid; use %s\n", name, value, choices);
  bad_setting = true;
}

static void read_gpu(const char *name) {
  static const char *const kinds[] = {"apu", "discrete", "no-large-bar", "none"};
  const char *value = getenv(name);
  if (!value || !*value) return;
  for (int kind = CPU_GPU_APU; kind <= CPU_GPU_NONE; kind++) {
    if (strcmp(value, kinds[kind]) != 0) continue;
    cpu_settings.gpu = (enum cpu_gpu)kind;
    return;
  }
  refuse(name, value, "apu, discrete, no-large-bar or none");
}

static void read_wave_size(const char *name) {
  const char *value = getenv(name);
  if (!value || !*value) return;
  if (strcmp(value, "32") == 0 || strcmp(value, "64") == 0) {
    hip_cpu_wave_size = atoi(value);
  } else {
    refuse(name, value, "32 or 64");
  }
}

static void read_resident_groups(const char *name) {
  const char *value = getenv(name);
  if (!value || !*value) return;
  char *end;
  const long count = strtol(value, &end, 10);
  if (!*end && count >= 1 && count <= MAX_RESIDENT_GROUPS) {
    cpu_settings.resident_groups = (int)count;
  } else {
    refuse(name, value, "a number from 1 to 1024");
  }
}

/* The child has none of the threads, and it shares the parent's device memory, which a hipFree would wipe. */
static void disable_in_child(void) { status = hipErrorNotInitialized; }

static void note_exit(void) {
  exiting = true;
  /* Exit handlers are host code, even when a work-item called exit(). */
  hip_cpu_kernel_running = false;
}

static void note_thread_exit(void *unused) {
  (void)unused;
  note_exit();
}

void cpu_watch_for_exit(void) {
  if (__cxa_thread_atexit_impl) __cxa_thread_atexit_impl(note_thread_exit, NULL, &status);
}

bool cpu_exiting(void) { return exiting; }

static void start_once(void) {
  read_gpu("ROC_SHMEM_CPU_GPU");
  read_wave_size("ROC_SHMEM_CPU_WAVE_SIZE");
  read_resident_groups("ROC_SHMEM_CPU_RESIDENT_GROUPS");
  if (bad_setting || cpu_settings.gpu == CPU_GPU_NONE) {
    status = hipErrorNoDevice;
    return;
  }
  cpu_settings.page_size = (size_t)sysconf(_SC_PAGESIZE);
  cpu_settings.memory_size = (size_t)sysconf(_SC_PHYS_PAGES) * cpu_settings.page_size;
  /* Linux starts every thread with access to key 0 alone, so the threads that already exist are shut out too. */
  if (cpu_settings.gpu == CPU_GPU_NO_LARGE_BAR) cpu_settings.protection_key = pkey_alloc(0, PKEY_DISABLE_ACCESS);
  pthread_atfork(NULL, NULL, disable_in_child);
  atexit(note_exit);
  if (gettid() == getpid()) cpu_watch_for_exit();
}

hipError_t cpu_start(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start_once);
  /* Only once, and outside pthread_once, because exit handlers may call HIP. */
  if (status != hipSuccess && atomic_exchange(&bad_setting, false)) exit(1);
  return status;
}

void cpu_allow_device_access(bool allowed) {
  if (cpu_settings.protection_key >= 0) pkey_set(cpu_settings.protection_key, allowed ? 0 : PKEY_DISABLE_ACCESS);
}

void cpu_abort(const char *format, ...) {
  char message[256];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  /* A kernel's printf usually explains the trap that follows it. */
  fflush(stdout);
  fprintf(stderr, "roc_shmem: %s\n", message);
  abort();
}

uint64_t hip_cpu_nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}
