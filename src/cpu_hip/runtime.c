/* Start-up, the settings, and what happens at fork and exit. */
#include "runtime.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "common/settings.h"

enum { MAX_RESIDENT_GROUPS = 1024, DEFAULT_HARDWARE_QUEUES = 4 };

struct cpu_settings cpu_settings = {.gpu = CPU_GPU_APU, .resident_groups = 16, .protection_key = -1};
int hip_cpu_wave_size = 64;

static hipError_t status;
static atomic_bool bad_setting;
static _Thread_local bool exiting;

/* How glibc runs the destructors of thread_local objects. exit() runs the caller's before any other handler. */
extern int __cxa_thread_atexit_impl(void (*function)(void *), void *argument, void *owner) __attribute__((weak));

static int64_t read_setting(struct rs_setting setting) {
  int64_t value = 0;
  struct rs_text problem = {0};
  if (rs_setting_read(&setting, &value, &problem)) return value;
  fprintf(stderr, "roc_shmem: %s\n", problem.chars);
  bad_setting = true;
  return 0;
}

static int64_t read_choice(const char *name, const char *fallback, const char *choices) {
  return read_setting(
      (struct rs_setting){.name = name, .fallback = fallback, .choices = choices, .form = RS_FORM_CHOICE});
}

static void read_settings(void) {
  cpu_settings.gpu = (enum cpu_gpu)read_choice("CPU_GPU", "apu", "apu|discrete|mi300x|mi300x-vf|no-large-bar|none");
  hip_cpu_wave_size = 32 << read_choice("CPU_WAVE_SIZE", "64", "32|64");
  cpu_settings.resident_groups = (int)read_setting((struct rs_setting){
      .name = "CPU_RESIDENT_GROUPS", .fallback = "16", .form = RS_FORM_COUNT, .least = 1, .most = MAX_RESIDENT_GROUPS});
  cpu_settings.devices = (int)read_setting((struct rs_setting){
      .name = "CPU_DEVICES", .fallback = "1", .form = RS_FORM_COUNT, .least = 1, .most = CPU_MAX_DEVICES});
  /* This variable is HIP's own. */
  const char *queues = getenv("GPU_MAX_HW_QUEUES");
  const long wanted = queues ? strtol(queues, NULL, 10) : 0;
  cpu_settings.hardware_queues = wanted > 0 && wanted <= INT32_MAX ? (int)wanted : DEFAULT_HARDWARE_QUEUES;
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
  read_settings();
  if (bad_setting || cpu_settings.gpu == CPU_GPU_NONE) {
    status = hipErrorNoDevice;
    return;
  }
  cpu_settings.page_size = (size_t)sysconf(_SC_PAGESIZE);
  cpu_settings.memory_size = (size_t)sysconf(_SC_PHYS_PAGES) * cpu_settings.page_size;
  /* A job may meet its first GPU buffer while its proxy is running, and reading this. */
  __atomic_store_n(&hip_cpu_bus_is_strict, cpu_settings.gpu == CPU_GPU_MI300X || cpu_settings.gpu == CPU_GPU_MI300X_VF,
                   __ATOMIC_RELAXED);
  /* Linux starts every thread with access to key 0 alone, so the threads that already exist are shut out too. */
  if (cpu_settings.gpu == CPU_GPU_NO_LARGE_BAR || hip_cpu_bus_is_strict)
    cpu_settings.protection_key = pkey_alloc(0, PKEY_DISABLE_ACCESS);
  pthread_atfork(NULL, NULL, disable_in_child);
  atexit(note_exit);
  if (syscall(SYS_gettid) == getpid()) cpu_watch_for_exit();
}

hipError_t cpu_start(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start_once);
  /* Only once, and outside pthread_once, because exit handlers may call HIP. */
  if (status != hipSuccess && atomic_exchange(&bad_setting, false)) exit(1);
  return status;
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
