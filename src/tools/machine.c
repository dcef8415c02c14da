/* The library as it was built, and the machine as PE 0 sees it. */
#include <roc_shmem/version.h>
#include <string.h>
#include <sys/utsname.h>

#include "common/job.h"
#include "host/bootstrap/bootstrap.h"
#include "host/bootstrap/launch.h"
#include "host/topology/smi.h"
#include "tools/info.h"
#include "tools/report.h"
#include "transport/local/gpu.h"
#include "transport/net/drivers/ucx_library.h"

void describe_build(void) {
  int hip = 0;
  struct utsname system;
  (void)rs_hip_tried(hipRuntimeGetVersion(&hip));
  uname(&system);
  report_text("version", ROC_SHMEM_VERSION);
  report_text("openshmem", "%d.%d", ROC_SHMEM_MAJOR_VERSION, ROC_SHMEM_MINOR_VERSION);
  report_text("platform", PLATFORM);
  report_text("gpu_targets", "%s", GPU_TARGETS);
  report_number("hip_runtime", hip);
  report_text("mpi", "%s", rs_mpi_version().length ? rs_mpi_version().chars : "none");
  report_text("bootstrap", "%s", rs_launch_name());
  report_text("ucx", "%s", rs_ucx_load().length ? "none" : rs_ucx.ucp_get_version_string());
  report_text("system", "%s %s %s", system.sysname, system.release, system.machine);
}

const char *link_between(const char *bus_id, const char *other_bus_id) {
  static const char *const names[] = {
      [RS_LINK_UNKNOWN] = "unknown", [RS_LINK_PCIE] = "PCIe", [RS_LINK_XGMI] = "XGMI", [RS_LINK_SAME_GPU] = "same GPU"};
  return names[rs_smi_link(bus_id, other_bus_id)];
}

static struct rs_text bus_id_of(int device) {
  struct rs_text bus_id = {0};
  RS_HIP(hipDeviceGetPCIBusId(bus_id.chars, sizeof bus_id.chars, device));
  return bus_id;
}

static void describe_gpu(int device) {
  hipDeviceProp_t properties;
  RS_HIP(hipGetDeviceProperties(&properties, device));
  const struct rs_text bus_id = bus_id_of(device);
  report_begin_row();
  report_number("gpu", device);
  report_text("name", "%s", properties.name);
#ifdef HIP_NAMES_ARCHITECTURES
  report_text("architecture", "%s", properties.gcnArchName);
#endif
  report_text("pci", "%s", bus_id.chars);
  report_number("memory_mib", (long long)(properties.totalGlobalMem / RS_MIB));
  report_number("compute_units", properties.multiProcessorCount);
  report_number("wave_size", properties.warpSize);
  report_flag("apu", rs_gpu_has_attribute(hipDeviceAttributeIntegrated, device));
  report_flag("large_bar", rs_gpu_has_attribute(hipDeviceAttributeIsLargeBar, device));
  if (rs_smi_numa_node(bus_id.chars) >= 0) report_number("numa_node", rs_smi_numa_node(bus_id.chars));
  report_end_row();
}

void describe_gpus(void) {
  report_begin_table("gpus");
  for (int device = 0; device < rs_gpu_count(); device++) describe_gpu(device);
  report_end_table();
  report_begin_table("links");
  for (int from = 0; from < rs_gpu_count(); from++) {
    for (int to = from + 1; to < rs_gpu_count(); to++) {
      report_begin_row();
      report_number("gpu", from);
      report_number("to", to);
      report_text("link", "%s", link_between(bus_id_of(from).chars, bus_id_of(to).chars));
      report_end_row();
    }
  }
  report_end_table();
}

void describe_settings(void) {
  report_begin_table("settings");
  for (const struct rs_setting *setting = rs_setting_table; setting < rs_setting_table + rs_setting_count; setting++) {
    report_begin_row();
    report_text("name", "ROC_SHMEM_%s", setting->name);
    report_text("value", "%s", rs_setting_text(setting));
    if (strcmp(rs_setting_text(setting), setting->fallback) != 0) report_text("default", "%s", setting->fallback);
    report_end_row();
  }
  report_end_table();
}
