/* The rules of an MI300X's bus, checked against what the library says that its CPU code and its kernels do. */
#include <dlfcn.h>
#include <stdatomic.h>

#include "regions.h"

enum { STACK_BYTES = 256 << 10 };

bool hip_cpu_bus_is_strict;
unsigned cpu_flush_register;

static _Atomic uint64_t bytes_read, flushes;
static void (*_Atomic kernel_watcher)(const void *address, size_t bytes);

/* A core buffers its own writes, so each thread has to flush for itself. */
static _Thread_local struct {
  const char *first;  /* of the writes to device memory since its last flush; null if there is none */
  const char *latest; /* what reading back would prove to have arrived, and all before it */
  bool is_fenced;
} unflushed;

static void note_write(const char *address, bool is_register) {
  /* The register flushes only what has left the core. */
  if (is_register && !unflushed.is_fenced) return;
  if (!is_register && !unflushed.first) unflushed.first = address;
  unflushed.latest = address;
  unflushed.is_fenced &= is_register;
}

static void note_read(const char *address) {
  if (address != unflushed.latest || !unflushed.is_fenced) return;
  unflushed.first = unflushed.latest = NULL;
  flushes++;
}

void hip_cpu_bus_event(hip_cpu_event event, const void *address, size_t bytes) {
  if (event == HIP_CPU_FENCE) unflushed.is_fenced = true;
  if (event == HIP_CPU_SIGNAL && unflushed.first)
    cpu_abort(
        "%s follows a CPU write to device memory at %p with no completed flush between, so a kernel could miss it",
        (const char *)address, (const void *)unflushed.first);
  if (event == HIP_CPU_FENCE || event == HIP_CPU_SIGNAL || !bytes) return;

  const bool is_register = address == &cpu_flush_register;
  const enum cpu_region_kind kind = cpu_region_at(address).kind;
  if (kind == CPU_REGION_IMPORTED)
    cpu_abort("the CPU touched a peer's IPC-imported memory at %p, which on an MI300X only kernels and HIP copies can",
              address);
  if (kind != CPU_REGION_DEVICE && !is_register) return;
  if (event == HIP_CPU_LOCK)
    cpu_abort("a locked CPU instruction on device memory at %p, which on an MI300X locks the bus", address);
  if (event == HIP_CPU_WRITE) {
    note_write(address, is_register);
  } else {
    if (!is_register) bytes_read += bytes;
    note_read(address);
  }
}

bool hip_cpu_bus_pretends_to_forbid(const void *address) {
  return hip_cpu_bus_is_strict && cpu_settings.protection_key < 0 && cpu_region_at(address).kind == CPU_REGION_IMPORTED;
}

hip_cpu_bus_counts hip_cpu_bus_count(void) { return (hip_cpu_bus_counts){bytes_read, flushes}; }

/* A device variable is an ordinary global here. Finding that out is slow, so the last answer is kept. */
static bool is_known(const void *address) {
  static _Thread_local const void *last_global;
  Dl_info image;
  if (address == last_global || cpu_recent_region_at(address).size) return true;
  if (dladdr(address, &image)) last_global = address;
  return address == last_global;
}

void hip_cpu_bus_watch(void (*watcher)(const void *address, size_t bytes)) { kernel_watcher = watcher; }

void hip_cpu_bus_kernel_access(const void *address, size_t bytes) {
  void (*const watcher)(const void *, size_t) = kernel_watcher;
  if (watcher) watcher(address, bytes);
  const uintptr_t above_frame = (uintptr_t)address - (uintptr_t)__builtin_frame_address(0);
  if (above_frame >= STACK_BYTES && !is_known(address))
    cpu_abort("a kernel touched pageable host memory at %p, which an MI300X cannot reach", address);
}
