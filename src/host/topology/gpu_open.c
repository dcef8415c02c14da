#include "host/topology/gpu_open.h"

#include <link.h>
#include <pthread.h>
#include <string.h>

#include "transport/local/bar.h"

static void *spare_word;

/* The attribute says that the BAR is large enough, not that the driver maps it into this process. */
static bool open_bar(int device) {
  if (!rs_gpu_has_attribute(hipDeviceAttributeIsLargeBar, device)) return false;
  char bus_id[32];
  const struct rs_gpu_visit visit = rs_gpu_enter();
  RS_HIP(hipDeviceGetPCIBusId(bus_id, sizeof bus_id, device));
  if (rs_hip_tried(hipExtMallocWithFlags(&spare_word, sizeof(unsigned), hipDeviceMallocFinegrained)) != hipSuccess ||
      !spare_word)
    RS_HIP(hipMalloc(&spare_word, sizeof(unsigned)));
  rs_gpu_leave(visit);
  return rs_cpu_can_reach(spare_word) && rs_bar_open(bus_id, spare_word) == RS_OWN_BAR;
}

/* Given each loaded library, and a list of two paths to fill. It stops the search when the list is full. */
static int note_runtime(struct dl_phdr_info *library, size_t bytes, void *list) {
  (void)bytes;
  const char **paths = list, *name = strrchr(library->dlpi_name, '/');
  if (name && strstr(name, "/libamdhip64")) paths[paths[0] != NULL] = library->dlpi_name;
  return paths[1] != NULL;
}

static void refuse_two_runtimes(void) {
  const char *paths[2] = {0};
  if (dl_iterate_phdr(note_runtime, paths))
    rs_fatal(
        "this process has two HIP runtimes, %s and %s, and the streams and memory of one mean nothing to the other; "
        "build roc_shmem with the major version of ROCm that the program or its PyTorch has, and load that one first",
        paths[0], paths[1]);
}

void rs_gpu_open(int device) {
  refuse_two_runtimes();
  RS_HIP(hipSetDevice(device));
  rs_gpu.device = device;
  rs_gpu.is_coherent = rs_gpu_has_attribute(hipDeviceAttributeIntegrated, device);
  rs_gpu.reads_pageable = rs_gpu_has_attribute(hipDeviceAttributePageableMemoryAccess, device);
  rs_gpu.is_visible = rs_gpu.is_coherent || open_bar(device);
  rs_gpu.stream = rs_gpu_new_stream();
  rs_gpu.has_bar = rs_gpu.is_visible && !rs_gpu.is_coherent;
  rs_gpu.is_open = true;
}

bool rs_gpu_open_current(void) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  if (rs_gpu.is_open || !rs_gpu_count()) return rs_gpu.is_open;
  pthread_mutex_lock(&lock);
  int device;
  RS_HIP(hipGetDevice(&device));
  if (!rs_gpu.is_open) rs_gpu_open(device);
  pthread_mutex_unlock(&lock);
  return true;
}

void rs_gpu_close(void) {
  rs_bars_close();
  if (rs_gpu.is_open) RS_HIP(hipStreamDestroy(rs_gpu.stream));
  if (spare_word) RS_HIP(hipFree(spare_word));
  spare_word = NULL;
  rs_gpu = (struct rs_gpu){0};
}
