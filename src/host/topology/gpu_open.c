#include "host/topology/gpu_open.h"

#include <pthread.h>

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

void rs_gpu_open(int device) {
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
