#include "host/adapter.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/settings.h"
#include "host/topology.h"
#include "transport/gpu.h"

/* How many levels two devices share on their way from the root of the machine. */
static int shared_levels(const char *device, const char *other) {
  char path[PATH_MAX], other_path[PATH_MAX];
  if (!realpath(device, path) || !realpath(other, other_path)) return 0;
  int levels = 0;
  for (size_t i = 0; path[i] && path[i] == other_path[i]; i++) levels += path[i] == '/';
  return levels;
}

static bool is_active(const char *port) {
  struct rs_text path = {0};
  char state[32] = "";
  rs_text_add(&path, "%s/state", port);
  FILE *file = fopen(path.chars, "re");
  const bool active = file && fgets(state, sizeof state, file) && strstr(state, "ACTIVE");
  if (file) fclose(file);
  return active;
}

static struct rs_text nearest_adapter(void) {
  static const char folder[] = "/sys/class/infiniband/";
  /* Every device shares "/sys/devices/" with every other; that says nothing. */
  int most = 3;
  struct rs_text gpu = {0}, nearest = {0};
  rs_text_add(&gpu, "/sys/bus/pci/devices/%s", rs_topology.places[rs_job.pe].bus_id);
  glob_t ports;
  if (glob("/sys/class/infiniband/*/ports/*", 0, NULL, &ports) != 0) return nearest;
  for (size_t i = 0; i < ports.gl_pathc; i++) {
    const char *port = ports.gl_pathv[i], *name = port + strlen(folder);
    const int levels = shared_levels(gpu.chars, port);
    if (levels <= most || !is_active(port)) continue;
    most = levels;
    nearest = (struct rs_text){0};
    rs_text_add(&nearest, "%.*s:%s", (int)strcspn(name, "/"), name, strrchr(port, '/') + 1);
  }
  globfree(&ports);
  return nearest;
}

struct rs_text rs_network_devices(void) {
  struct rs_text devices = {0};
  if (*rs_settings.nic) {
    struct rs_text adapter = {0};
    rs_text_add(&adapter, "/sys/class/infiniband/%s", rs_settings.nic);
    /* AMD's variable names an adapter without its port. */
    rs_text_add(&devices, "%s%s", rs_settings.nic, access(adapter.chars, F_OK) == 0 ? ":1" : "");
  } else if (getenv("UCX_NET_DEVICES")) {
    return devices;
  } else if (!rs_has_several_hosts()) {
    rs_text_add(&devices, "lo");
  } else if (rs_gpu.is_open) {
    devices = nearest_adapter();
  }
  return devices;
}
