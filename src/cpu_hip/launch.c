/* Kernel launches, and how many workgroups can be resident. */
#include <stdio.h>

#include "queue.h"
#include "work.h"

static uint64_t volume(dim3 size) { return (uint64_t)size.x * size.y * size.z; }

static bool valid_grid(dim3 grid) {
  return grid.x <= INT32_MAX && grid.y <= UINT16_MAX && grid.z <= UINT16_MAX && volume(grid) > 0;
}

static bool valid_block(dim3 block) {
  if (block.x > CPU_MAX_GROUP_SIZE || block.y > CPU_MAX_GROUP_SIZE || block.z > CPU_MAX_GROUP_SIZE) return false;
  return volume(block) > 0 && volume(block) <= CPU_MAX_GROUP_SIZE;
}

hipError_t hip_cpu_launch(void (*body)(void *), const void *argument, size_t size, dim3 grid, dim3 block, size_t shared,
                          hipStream_t stream, hipEvent_t end) {
  CPU_TRY(cpu_start());
  CPU_REQUIRE(!end || end->live, hipErrorInvalidHandle);
  CPU_REQUIRE(body, hipErrorInvalidDeviceFunction);
  CPU_REQUIRE(valid_grid(grid) && valid_block(block), hipErrorInvalidConfiguration);
  /* An AMD GPU counts the work-items along each dimension in 32 bits. */
  CPU_REQUIRE((uint64_t)grid.x * block.x <= UINT32_MAX, hipErrorInvalidConfiguration);
  CPU_REQUIRE(shared <= CPU_SHARED_BYTES && (argument || size == 0), hipErrorInvalidValue);
  struct cpu_task *task = cpu_task_create(CPU_TASK_KERNEL, body, argument, size);
  CPU_REQUIRE(task, hipErrorOutOfMemory);
  task->shape = (struct cpu_shape){grid, block, shared};
  task->parts = volume(grid);
  task->event = end;
  cpu_add_work(&cpu_work.launches, 1);
  return cpu_submit(stream, task, CPU_WAIT_NEVER);
}

hipError_t hip_cpu_check_cooperative(dim3 grid) {
  CPU_TRY(cpu_start());
  CPU_REQUIRE(valid_grid(grid), hipErrorInvalidConfiguration);
  CPU_REQUIRE(volume(grid) <= (uint64_t)cpu_settings.resident_groups, hipErrorCooperativeLaunchTooLarge);
  return hipSuccess;
}

static hipError_t refuse_untyped_launch(const char *call) {
  CPU_TRY(cpu_start());
  fprintf(stderr,
          "roc_shmem: %s: the cpu platform cannot call a kernel through a void pointer; pass the kernel itself, "
          "without a cast\n",
          call);
  return hip_cpu_fail(hipErrorInvalidDeviceFunction);
}

hipError_t hipLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared,
                           hipStream_t stream) {
  (void)kernel, (void)grid, (void)block, (void)arguments, (void)shared, (void)stream;
  return refuse_untyped_launch(__func__);
}

hipError_t hipLaunchCooperativeKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, unsigned shared,
                                      hipStream_t stream) {
  (void)kernel, (void)grid, (void)block, (void)arguments, (void)shared, (void)stream;
  return refuse_untyped_launch(__func__);
}

hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *kernel, int block_size,
                                                        size_t shared) {
  CPU_TRY(cpu_start());
  CPU_REQUIRE(kernel, hipErrorInvalidDeviceFunction);
  CPU_REQUIRE(blocks && block_size > 0, hipErrorInvalidValue);
  *blocks = block_size <= CPU_MAX_GROUP_SIZE && shared <= CPU_SHARED_BYTES;
  return hipSuccess;
}
