/* Allocation, registration and IPC handles.
 *
 * All of a process's device memory is one sparse anonymous file, which other processes open through /proc. Each byte's
 * offset in the file is its address in the owner. That needs no allocator and one descriptor, and lets Linux merge
 * neighbouring allocations into one mapping. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "guard.h"
#include "queue.h"
#include "regions.h"
#include "sanitizers.h"

enum { RED_ZONE_BYTES = 256 };

struct ipc_handle {
  uint64_t address, size;
  uint64_t device, inode; /* tell the file from whatever else that process and descriptor number may lead to */
  int32_t pid, descriptor;
  uint32_t flags;
};
_Static_assert(sizeof(struct ipc_handle) <= sizeof(hipIpcMemHandle_t), "the handle must fit HIP's");

static int device_file = -1;
static struct stat device_file_status;

/* Mappings */

static size_t mapped_length(size_t size) {
  const size_t page = cpu_settings.page_size;
  return (size + (__asan_poison_memory_region ? RED_ZONE_BYTES : 0) + page - 1) / page * page;
}

/* Marks only the last bytes, since AddressSanitizer's record of a whole heap would itself be large. */
static void set_red_zone(struct cpu_region region, bool present) {
  const size_t length = mapped_length(region.size) - region.size;
  cpu_mark_valid(region.start + region.size, present ? 0 : length, length);
}

static void create_device_file(void) {
  const off_t size = (off_t)1 << 57; /* beyond any address */
  struct rlimit limit;
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < (rlim_t)size) {
    fprintf(stderr, "roc_shmem: the cpu platform keeps device memory in a sparse file; run `ulimit -f unlimited`\n");
    return;
  }
  const int file = memfd_create("roc_shmem-device", MFD_CLOEXEC);
  if (file >= 0 && ftruncate(file, size) == 0 && fstat(file, &device_file_status) == 0) {
    device_file = file;
    return;
  }
  perror("roc_shmem: cannot create the cpu platform's device memory");
  if (file >= 0) close(file);
}

static bool map_device_memory(char *start, size_t length, int file, uint64_t offset) {
  const int access = PROT_READ | PROT_WRITE, key = cpu_settings.protection_key;
  if (mmap(start, length, access, MAP_SHARED | MAP_FIXED, file, (off_t)offset) == MAP_FAILED) return false;
  /* A core dump would commit every untouched page. */
  madvise(start, length, MADV_DONTDUMP);
  if (hip_cpu_bus_is_strict) return file == device_file || cpu_guard_import(start, length);
  return key < 0 || pkey_mprotect(start, length, access, key) == 0;
}

/* Large regions start on a 2 MiB boundary, so that the alignments a device heap can offer do not depend on luck. */
static char *map_aligned(size_t length) {
  const size_t boundary = (size_t)2 << 20, slack = length >= boundary && length <= SIZE_MAX - boundary ? boundary : 0;
  char *room = mmap(NULL, length + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (room == MAP_FAILED || !slack) return room;
  const size_t before = -(uintptr_t)room % boundary;
  if (before) munmap(room, before);
  munmap(room + before + length, slack - before);
  return room + before;
}

/* Maps and records a new region. `file` and `offset` locate imported memory. */
static hipError_t map_region(struct cpu_region region, int file, uint64_t offset, void **pointer) {
  const size_t length = mapped_length(region.size);
  static _Atomic uint64_t mapped_regions;
  region.identity = ++mapped_regions;
  region.device = cpu_current_device;
  region.start = map_aligned(length);
  CPU_REQUIRE(region.start != MAP_FAILED, hipErrorOutOfMemory);
  if (region.kind == CPU_REGION_DEVICE) {
    file = device_file;
    offset = (uintptr_t)region.start;
  }
  if ((file >= 0 && !map_device_memory(region.start, length, file, offset)) || cpu_region_add(region) != hipSuccess) {
    cpu_guard_forget(region.start);
    munmap(region.start, length);
    return hip_cpu_fail(hipErrorOutOfMemory);
  }
  set_red_zone(region, true);
  *pointer = region.start;
  return hipSuccess;
}

static hipError_t allocate(void **pointer, size_t size, enum cpu_region_kind kind, unsigned flags, bool valid_flags) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (pointer) *pointer = NULL;
  CPU_TRY(cpu_start());
  CPU_REQUIRE(pointer && valid_flags, hipErrorInvalidValue);
  if (size == 0) return hipSuccess;
  cpu_lock();
  CPU_TRY(cpu_unlock(cpu_refuse_beside_captures()));
  CPU_REQUIRE(size <= cpu_settings.memory_size, hipErrorOutOfMemory);
  if (kind == CPU_REGION_DEVICE) {
    pthread_once(&once, create_device_file);
    CPU_REQUIRE(device_file >= 0 && size <= cpu_device_bytes_free(), hipErrorOutOfMemory);
  }
  return map_region((struct cpu_region){.size = size, .kind = kind, .flags = flags}, -1, 0, pointer);
}

/* `kinds` has a bit for each kind of region that the calling function may release. */
static hipError_t release(void *pointer, unsigned kinds) {
  CPU_TRY(cpu_start());
  if (!pointer) return hipSuccess;
  const struct cpu_region region = cpu_region_at(pointer);
  CPU_REQUIRE(region.start == pointer && kinds >> region.kind & 1, hipErrorInvalidValue);
  CPU_TRY(hipDeviceSynchronize());
  CPU_REQUIRE(cpu_region_remove(pointer, region.kind), hipErrorInvalidValue);
  const size_t length = mapped_length(region.size);
  if (region.kind == CPU_REGION_DEVICE) {
    fallocate(device_file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)(uintptr_t)pointer, (off_t)length);
  }
  set_red_zone(region, false);
  cpu_guard_forget(pointer);
  munmap(pointer, length);
  return hipSuccess;
}

/* Allocation */

hipError_t hipExtMallocWithFlags(void **pointer, size_t size, unsigned flags) {
  const bool valid = flags <= hipDeviceMallocFinegrained || flags == hipDeviceMallocUncached;
  return allocate(pointer, size, CPU_REGION_DEVICE, flags, valid);
}

hipError_t hipMalloc(void **pointer, size_t size) {
  return hipExtMallocWithFlags(pointer, size, hipDeviceMallocDefault);
}

hipError_t hipMallocManaged(void **pointer, size_t size, unsigned flags) {
  return allocate(pointer, size, CPU_REGION_MANAGED, flags, flags == hipMemAttachGlobal || flags == hipMemAttachHost);
}

hipError_t hipHostMalloc(void **pointer, size_t size, unsigned flags) {
  const unsigned contradiction = hipHostMallocCoherent | hipHostMallocNonCoherent;
  return allocate(pointer, size, CPU_REGION_PINNED, flags, (flags & contradiction) != contradiction);
}

hipError_t hipFree(void *pointer) {
  return release(pointer, 1 << CPU_REGION_DEVICE | 1 << CPU_REGION_MANAGED | 1 << CPU_REGION_PINNED);
}

hipError_t hipHostFree(void *pointer) { return release(pointer, 1 << CPU_REGION_PINNED); }

hipError_t hipHostRegister(void *pointer, size_t size, unsigned flags) {
  CPU_TRY(cpu_start());
  CPU_REQUIRE(pointer && size && size <= UINTPTR_MAX - (uintptr_t)pointer, hipErrorInvalidValue);
  return hip_cpu_fail(
      cpu_region_add((struct cpu_region){pointer, size, CPU_REGION_REGISTERED, flags, cpu_current_device, 0}));
}

hipError_t hipHostUnregister(void *pointer) {
  CPU_TRY(cpu_start());
  CPU_REQUIRE(cpu_region_remove(pointer, CPU_REGION_REGISTERED), hipErrorHostMemoryNotRegistered);
  return hipSuccess;
}

/* Queries */

hipError_t hipPointerGetAttributes(hipPointerAttribute_t *attributes, const void *pointer) {
  static const hipMemoryType types[] = {
      [CPU_REGION_NONE] = hipMemoryTypeUnregistered, [CPU_REGION_DEVICE] = hipMemoryTypeDevice,
      [CPU_REGION_IMPORTED] = hipMemoryTypeDevice,   [CPU_REGION_MANAGED] = hipMemoryTypeManaged,
      [CPU_REGION_PINNED] = hipMemoryTypeHost,       [CPU_REGION_REGISTERED] = hipMemoryTypeHost,
  };
  CPU_TRY(cpu_start());
  CPU_REQUIRE(attributes && pointer, hipErrorInvalidValue);
  const struct cpu_region region = cpu_region_at(pointer);
  const hipMemoryType type = types[region.kind];
  *attributes = (hipPointerAttribute_t){
      .type = type,
      .device = type == hipMemoryTypeUnregistered ? -2 : region.device,
      .devicePointer = type == hipMemoryTypeUnregistered ? NULL : (void *)pointer,
      .hostPointer = type == hipMemoryTypeHost || type == hipMemoryTypeManaged ? (void *)pointer : NULL,
      .isManaged = type == hipMemoryTypeManaged,
      .allocationFlags = region.flags,
  };
  return hipSuccess;
}

hipError_t hipPointerGetAttribute(void *data, hipPointer_attribute attribute, hipDeviceptr_t pointer) {
  CPU_TRY(cpu_start());
  const struct cpu_region region = cpu_region_at(pointer);
  CPU_REQUIRE(data && attribute == HIP_POINTER_ATTRIBUTE_BUFFER_ID && region.identity, hipErrorInvalidValue);
  memcpy(data, &region.identity, sizeof region.identity);
  return hipSuccess;
}

hipError_t hipHostGetDevicePointer(void **device_pointer, void *host_pointer, unsigned flags) {
  hipPointerAttribute_t attributes;
  CPU_TRY(hipPointerGetAttributes(&attributes, host_pointer));
  CPU_REQUIRE(device_pointer && flags == 0 && attributes.hostPointer, hipErrorInvalidValue);
  *device_pointer = attributes.devicePointer;
  return hipSuccess;
}

hipError_t hipMemGetAddressRange(hipDeviceptr_t *base, size_t *size, hipDeviceptr_t pointer) {
  CPU_TRY(cpu_start());
  const struct cpu_region region = cpu_region_at(pointer);
  CPU_REQUIRE(region.kind != CPU_REGION_NONE, hipErrorNotFound);
  if (base) *base = region.start;
  if (size) *size = region.size;
  return hipSuccess;
}

hipError_t hipMemGetInfo(size_t *available, size_t *total) {
  CPU_TRY(cpu_start());
  if (available) *available = cpu_device_bytes_free();
  if (total) *total = cpu_settings.memory_size;
  return hipSuccess;
}

/* IPC */

hipError_t hipIpcGetMemHandle(hipIpcMemHandle_t *handle, void *pointer) {
  CPU_TRY(cpu_start());
  const struct cpu_region region = cpu_region_at(pointer);
  CPU_REQUIRE(handle && region.kind == CPU_REGION_DEVICE && region.start == pointer, hipErrorInvalidValue);
  const struct ipc_handle contents = {
      .address = (uintptr_t)pointer,
      .size = region.size,
      .device = device_file_status.st_dev,
      .inode = device_file_status.st_ino,
      .pid = getpid(),
      .descriptor = device_file,
      .flags = region.flags,
  };
  memset(handle, 0, sizeof *handle);
  memcpy(handle, &contents, offsetof(struct ipc_handle, flags) + sizeof contents.flags);
  return hipSuccess;
}

static bool names_file(const struct ipc_handle *handle, const struct stat *status) {
  return handle->device == status->st_dev && handle->inode == status->st_ino;
}

hipError_t hipIpcOpenMemHandle(void **pointer, hipIpcMemHandle_t handle, unsigned flags) {
  CPU_TRY(cpu_start());
  struct ipc_handle contents;
  memcpy(&contents, &handle, sizeof contents);
  CPU_REQUIRE(pointer && flags == hipIpcMemLazyEnablePeerAccess, hipErrorInvalidValue);
  CPU_REQUIRE(contents.pid > 0 && contents.size && contents.size <= cpu_settings.memory_size, hipErrorInvalidValue);

  char path[64];
  struct stat status;
  snprintf(path, sizeof path, "/proc/%d/fd/%d", contents.pid, contents.descriptor);
  CPU_REQUIRE(stat(path, &status) == 0 && names_file(&contents, &status), hipErrorMapFailed);
  CPU_REQUIRE(contents.pid != getpid(), hipErrorInvalidContext);
  const int file = open(path, O_RDWR | O_CLOEXEC);
  CPU_REQUIRE(file >= 0, hipErrorMapFailed);
  const struct cpu_region region = {.size = contents.size, .kind = CPU_REGION_IMPORTED, .flags = contents.flags};
  const hipError_t error = map_region(region, file, contents.address, pointer);
  close(file);
  return error;
}

hipError_t hipIpcCloseMemHandle(void *pointer) {
  CPU_REQUIRE(pointer, hipErrorInvalidValue);
  return release(pointer, 1 << CPU_REGION_IMPORTED);
}
