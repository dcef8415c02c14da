#include "host/topology/gpu_open.h"

#include <link.h>
#include <pthread.h>
#include <string.h>

#include "transport/local/bar.h"
#include "transport/local/releases.h"

/* The attribute says that the BAR is large enough, not that the driver maps it into this process. */
static bool open_bar(struct rs_job *job, int device) {
  if (!rs_gpu_has_attribute(hipDeviceAttributeIsLargeBar, device)) return false;
  char bus_id[32];
  void **spare_word = &job->gpu->spare_word;
  RS_HIP(hipDeviceGetPCIBusId(bus_id, sizeof bus_id, device));
  if (rs_hip_tried(hipExtMallocWithFlags(spare_word, sizeof(unsigned), hipDeviceMallocFinegrained)) != hipSuccess ||
      !*spare_word)
    RS_HIP_STATUS(hipMalloc(spare_word, sizeof(unsigned)));
  return *spare_word && rs_cpu_can_reach(*spare_word) && rs_bar_open(job, bus_id, *spare_word) == RS_OWN_BAR;
}

/* Given each loaded library, and a list of two paths to fill. It stops the search when the list is full. */
static int note_runtime(struct dl_phdr_info *library, size_t bytes, void *list) {
  (void)bytes;
  const char **paths = list, *name = strrchr(library->dlpi_name, '/');
  if (name && strstr(name, "/libamdhip64")) paths[paths[0] != NULL] = library->dlpi_name;
  return paths[1] != NULL;
}

static enum rs_status refuse_two_runtimes(void) {
  const char *paths[2] = {0};
  if (dl_iterate_phdr(note_runtime, paths))
    return RS_FAILURE(
        "this process has two HIP runtimes, %s and %s, and the streams and memory of one mean nothing to the other; "
        "build roc_shmem with the major version of ROCm that the program or its PyTorch has, and load that one first",
        paths[0], paths[1]);
  return RS_OK;
}

enum rs_status rs_gpu_open(struct rs_job *job, int device) {
  struct rs_gpu *gpu = job->gpu;
  RS_TRY(refuse_two_runtimes());
  if (rs_is_default(job)) RS_TRY(RS_HIP_STATUS(hipSetDevice(device)));
  RS_ON_DEVICE(device);
  gpu->device = device;
  RS_HIP(hipDeviceGetAttribute(&gpu->compute_units, hipDeviceAttributeMultiprocessorCount, device));
  gpu->is_coherent = rs_gpu_has_attribute(hipDeviceAttributeIntegrated, device);
  gpu->reads_pageable = rs_gpu_has_attribute(hipDeviceAttributePageableMemoryAccess, device);
  gpu->is_visible = gpu->is_coherent || open_bar(job, device);
  RS_TRY(rs_status() ? rs_status() : rs_gpu_new_stream(&gpu->stream));
  gpu->has_bar = gpu->is_visible && !gpu->is_coherent;
  gpu->is_open = true;
  return RS_OK;
}

bool rs_gpu_open_current(struct rs_job *job) {
  if (job->gpu->is_open || job->settings.gpu == RS_NO_GPU || !rs_gpu_count()) return job->gpu->is_open;
  pthread_mutex_lock(&job->gpu->opening);
  int device;
  RS_HIP(hipGetDevice(&device));
  if (!job->gpu->is_open) rs_gpu_open(job, device);
  pthread_mutex_unlock(&job->gpu->opening);
  return job->gpu->is_open;
}

void rs_gpu_close(struct rs_job *job) {
  rs_flush_noted_writes(job);
  rs_release_stream(job->gpu->device, job->gpu->stream);
  rs_release_memory(job->gpu->device, job->gpu->spare_word);
}
