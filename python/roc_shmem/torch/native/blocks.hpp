// The memory behind PyTorch's symmetric tensors. A rank allocates and frees it alone, so it cannot come from a heap.
#pragma once

#include <c10/util/error.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "job.hpp"

namespace roc_shmem_torch {

inline std::shared_ptr<void> map_file(int file, size_t bytes) {
  void *memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  TORCH_CHECK_WITH(OutOfMemoryError, memory != MAP_FAILED, "could not map ", bytes,
                   " bytes of symmetric memory: ", c10::utils::str_error(errno));
  return {memory, [bytes](void *mapped) { munmap(mapped, bytes); }};
}

// Another process's block of host memory, by its descriptor there.
inline std::shared_ptr<void> map_peer(int64_t process, int64_t descriptor, size_t bytes) {
  const std::string path = c10::str("/proc/", process, "/fd/", descriptor);
  const int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
  TORCH_CHECK(file >= 0, "could not open a peer's symmetric memory at ", path, ": ", c10::utils::str_error(errno));
  const auto closes = c10::make_scope_exit([&] { close(file); });
  return map_file(file, bytes);
}

struct Block {
  Block(size_t bytes, c10::Device device) : bytes(bytes), room(std::max<size_t>(bytes, 16)), device(device) {
    if (device.is_cpu()) {
      file = memfd_create("roc_shmem-tensor", MFD_CLOEXEC);
      auto closes = c10::make_scope_exit([&] { close(file); });
      TORCH_CHECK_WITH(OutOfMemoryError, file >= 0 && ftruncate(file, off_t(room)) == 0, "could not make ", bytes,
                       " bytes of symmetric memory: ", c10::utils::str_error(errno));
      memory = map_file(file, room);
      closes.release();
      return;
    }
    void *made = nullptr;
    const Attempt attempt([&] { made = roc_shmem_host_allocate_on_gpu("empty", device.index(), room); });
    if (!made) attempt.check();
    memory = {made, [gpu = device.index()](void *own) { roc_shmem_host_free_on_gpu(gpu, own); }};
  }
  Block(const Block &) = delete;
  ~Block() {
    if (file >= 0) close(file);
  }

  const size_t bytes, room;
  const c10::Device device;
  int file = -1;
  std::shared_ptr<void> memory;
};

}  // namespace roc_shmem_torch
