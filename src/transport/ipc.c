#include "transport/ipc.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/limits.h"
#include "transport/local/gpu.h"
#include "transport/local/releases.h"

static_assert(sizeof(hipIpcMemHandle_t) == sizeof((struct rs_ipc_handle){0}.device_handle), "HIP's handle fits");

/* An aligned allocation must be aligned on every PE, so the heap starts on the largest boundary worth asking for. */
static char *map_aligned(int fd, size_t bytes) {
  size_t alignment = 2 * RS_MIB;
  while (alignment < bytes && alignment < 1024 * RS_MIB) alignment *= 2;
  char *room = mmap(NULL, bytes + alignment, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (room == MAP_FAILED) return NULL;
  const size_t before = rs_round_up((uintptr_t)room, alignment) - (uintptr_t)room;
  if (before) munmap(room, before);
  munmap(room + before + bytes, alignment - before);
  char *base = mmap(room + before, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0);
  if (base == MAP_FAILED) return NULL;
  /* A core dump would fill in every untouched page. */
  madvise(base, bytes, MADV_DONTDUMP);
  return base;
}

uint64_t rs_namespace_of(const char *kind) {
  struct rs_text path = {0};
  struct stat status;
  rs_text_add(&path, "/proc/self/ns/%s", kind);
  return stat(path.chars, &status) == 0 ? status.st_ino : 0;
}

static uint64_t inode_of(int fd) {
  struct stat status;
  return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? status.st_ino : 0;
}

struct rs_ipc_handle rs_ipc_export_file(int fd, size_t bytes) {
  return (struct rs_ipc_handle){bytes, getpid(), fd, true, {0}, rs_namespace_of("pid"), inode_of(fd)};
}

enum rs_status rs_ipc_create_host(const char *name, size_t bytes, const char *advice, struct rs_shared *shared) {
  bytes = rs_round_up(bytes, (size_t)getpagesize());
  if (!rs_file_size_is_allowed(bytes))
    return RS_FAILURE("cannot make %s of shared memory (%s), which counts as a file; run `ulimit -f unlimited`",
                      rs_text_of_size(bytes).chars, name);
  const int fd = memfd_create(name, MFD_CLOEXEC);
  char *base = fd >= 0 && ftruncate(fd, (off_t)bytes) == 0 ? map_aligned(fd, bytes) : NULL;
  if (base) {
    *shared = (struct rs_shared){{base, bytes}, rs_ipc_export_file(fd, bytes)};
    return RS_OK;
  }
  RS_FAILURE("cannot make %s of shared memory (%s): %s; %s", rs_text_of_size(bytes).chars, name, strerror(errno),
             rs_advice(advice));
  if (fd >= 0) close(fd);
  return RS_ERROR_FAILED;
}

struct rs_ipc_handle rs_ipc_export_device(struct rs_span span) {
  struct rs_ipc_handle handle = {.bytes = span.bytes, .pid = getpid(), .fd = -1, .pid_space = rs_namespace_of("pid")};
  hipIpcMemHandle_t exported;
  handle.is_exported = rs_hip_tried(hipIpcGetMemHandle(&exported, span.base)) == hipSuccess;
  if (handle.is_exported) memcpy(handle.device_handle, &exported, sizeof exported);
  return handle;
}

enum rs_status rs_ipc_create_device(bool is_uncached, size_t bytes, const char *advice, struct rs_shared *shared) {
  /* HIP takes smaller allocations out of shared blocks, which it cannot export one by one. */
  bytes = rs_round_up(bytes, 2 * RS_MIB);
  void *base = NULL;
#ifdef hipDeviceMallocUncached
  if (is_uncached) (void)rs_hip_tried(hipExtMallocWithFlags(&base, bytes, hipDeviceMallocUncached));
#else
  (void)is_uncached;
#endif
  hipError_t error = hipSuccess;
  /* What has been given back may be about to make room. */
  for (int tries = 0; !base && (!tries || (tries == 1 && rs_releases_await(2 * RS_SECOND))); tries++)
    error = rs_hip_tried(hipExtMallocWithFlags(&base, bytes, hipDeviceMallocFinegrained));
  if (!base)
    return RS_FAILURE(
        "the GPU cannot supply %s of fine-grained memory (%s); %s, or on a Radeon or PCIe card set "
        "HSA_FORCE_FINE_GRAIN_PCIE=1",
        rs_text_of_size(bytes).chars, hipGetErrorString(error), advice);
  shared->span = (struct rs_span){base, bytes};
  shared->handle = rs_ipc_export_device(shared->span);
  return RS_OK;
}

static char *map_device(const struct rs_ipc_handle *handle, struct rs_text *problem) {
  hipIpcMemHandle_t exported;
  memcpy(&exported, handle->device_handle, sizeof exported);
  hipError_t error = hipSuccess;
  /* An open is known to fail now and then for no lasting reason. */
  for (int tries = 0; tries < 3; tries++) {
    void *base;
    error = rs_hip_tried(hipIpcOpenMemHandle(&base, exported, hipIpcMemLazyEnablePeerAccess));
    if (error == hipSuccess) return base;
    rs_sleep(10 * RS_MILLISECOND);
  }
  rs_text_add(problem, "hipIpcOpenMemHandle: %s", hipGetErrorString(error));
  return NULL;
}

char *rs_ipc_map(const struct rs_ipc_handle *handle, struct rs_text *problem) {
  if (!handle->is_exported) {
    rs_text_add(problem, "its hipIpcGetMemHandle failed; HSA_ENABLE_IPC_MODE_LEGACY may need another value");
    return NULL;
  }
  /* HIP too finds the owner by its PID, and might find another process. */
  if (handle->pid_space != rs_namespace_of("pid")) {
    rs_text_add(problem, "it is in another PID namespace");
    return NULL;
  }
  if (handle->fd < 0) return map_device(handle, problem);
  struct rs_text path = {0};
  rs_text_add(&path, "/proc/%d/fd/%d", handle->pid, handle->fd);
  const int fd = open(path.chars, O_RDWR | O_CLOEXEC);
  const bool is_another = fd >= 0 && !rs_ipc_names_file(handle, fd);
  char *base = fd >= 0 && !is_another ? rs_ipc_map_file(handle, fd) : NULL;
  if (!base) rs_text_add(problem, "%s: %s", path.chars, is_another ? "it is another file" : strerror(errno));
  if (fd >= 0) close(fd);
  return base;
}

bool rs_ipc_names_file(const struct rs_ipc_handle *handle, int fd) {
  /* Only memory files have seals, and their inodes are numbered together. */
  return fcntl(fd, F_GET_SEALS) >= 0 && inode_of(fd) == handle->file;
}

char *rs_ipc_map_file(const struct rs_ipc_handle *handle, int fd) { return map_aligned(fd, handle->bytes); }
