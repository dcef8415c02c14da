#include "host/gpu/context_address.h"

#include "host/gpu/device.h"
#include "host/rma/context.h"
#include "transport/copy.h"

void *rs_context_address(struct rs_job *job) {
  struct rs_device *device = job->device;
  RS_ON_GPU(job);
  pthread_mutex_lock(&device->linking);
  if (!device->link &&
      !RS_HIP_STATUS(hipMalloc((void **)&device->link_memory, RS_HANDLE_GENERATION + sizeof(struct rs_module_link)))) {
    const struct rs_module_link link = {.layout_version = RS_LAYOUT_VERSION, .state = *device->state};
    const void *const context[] = {RS_CONTEXT_DEFAULT, RS_TEAM_WORLD};
    char *const aligned = (char *)rs_round_up((uintptr_t)device->link_memory, RS_HANDLE_GENERATION);
    device->link = aligned + (uintptr_t)RS_CONTEXT_DEFAULT;
    rs_copy_with_hip(job, aligned, &link, sizeof link);
    rs_copy_with_hip(job, device->link, context, sizeof context);
    rs_default_context_alias(job, (rs_context_handle)device->link);
  }
  pthread_mutex_unlock(&device->linking);
  return device->link;
}
