#include "host/topology/ports.h"

#include <ctype.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct candidate {
  struct rs_port port;
  struct rs_text folder;
  int users;
};

struct candidates {
  struct candidate *items;
  size_t count;
};

/* The file's first line; empty if there is none. */
static struct rs_text attribute(const char *folder, const char *name) {
  struct rs_text path = {0}, text = {0};
  char line[64];
  rs_text_add(&path, "%s/%s", folder, name);
  FILE *file = fopen(path.chars, "re");
  if (file && fgets(line, sizeof line, file)) rs_text_add(&text, "%.*s", (int)strcspn(line, "\n"), line);
  if (file) fclose(file);
  return text;
}

/* From "2.5 Gb/sec (1X SDR)". Not with strtod, whose decimal point is the program's locale's. */
static long megabits_in(const char *rate) {
  char *end;
  const long whole = strtol(rate, &end, 10);
  return 1000 * whole + (*end == '.' && isdigit((unsigned char)end[1]) ? 100 * (end[1] - '0') : 0);
}

static struct rs_port read_port(const char *folder, const char *adapter) {
  struct rs_port port = {.megabits = megabits_in(attribute(folder, "rate").chars)};
  const struct rs_text state = attribute(folder, "state"); /* such as "4: ACTIVE" */
  snprintf(port.name, sizeof port.name, "%.*s:%s", (int)strcspn(adapter, "/"), adapter, strrchr(folder, '/') + 1);
  snprintf(port.state, sizeof port.state, "%.31s", state.chars + strspn(state.chars, "0123456789: "));
  snprintf(port.link_layer, sizeof port.link_layer, "%.31s", attribute(folder, "link_layer").chars);
  port.is_active = !strcmp(port.state, "ACTIVE");
  return port;
}

/* Whatever the locale, so that a host's PEs all see one order. */
static int by_name(const void *a, const void *b) {
  return strverscmp(((const struct candidate *)a)->port.name, ((const struct candidate *)b)->port.name);
}

static struct candidates list_ports(const char *sysfs, bool is_slingshot) {
  struct rs_text pattern = {0};
  rs_text_add(&pattern, "%s/class/%s/", sysfs, is_slingshot ? "cxi" : "infiniband");
  const size_t adapter_at = pattern.length;
  rs_text_add(&pattern, is_slingshot ? "cxi*" : "*/ports/*");
  glob_t found;
  if (glob(pattern.chars, GLOB_NOSORT, NULL, &found) != 0) return (struct candidates){0};
  const struct candidates all = {rs_allocate(found.gl_pathc, sizeof *all.items), found.gl_pathc};
  for (size_t i = 0; i < all.count; i++) {
    const char *folder = found.gl_pathv[i];
    if (is_slingshot)
      snprintf(all.items[i].port.name, sizeof all.items->port.name, "%s", folder + adapter_at);
    else
      all.items[i].port = read_port(folder, folder + adapter_at);
    rs_text_add(&all.items[i].folder, "%s", folder);
  }
  globfree(&found);
  qsort(all.items, all.count, sizeof *all.items, by_name);
  return all;
}

static bool is_active_on(const struct rs_port *port, const char *link_layer) {
  return port->is_active && !strcmp(port->link_layer, link_layer);
}

/* Ports of different link layers cannot reach each other, and every host must settle on the same one unasked. */
static struct rs_text main_link_layer(struct candidates all) {
  struct rs_text best = {0};
  long most = -1;
  for (size_t i = 0; i < all.count; i++) {
    const struct rs_port *port = &all.items[i].port;
    if (!port->is_active) continue;
    long total = 0;
    for (size_t j = 0; j < all.count; j++)
      if (is_active_on(&all.items[j].port, port->link_layer)) total += all.items[j].port.megabits;
    if (total < most || (total == most && strcmp(port->link_layer, "InfiniBand") != 0)) continue;
    most = total;
    best = (struct rs_text){0};
    rs_text_add(&best, "%s", port->link_layer);
  }
  return best;
}

/* A much slower port of the same link layer is most likely on a network for storage and logins. */
static void keep_main_fabric(struct candidates *all) {
  const struct rs_text link_layer = main_link_layer(*all);
  long fastest = 0;
  for (size_t i = 0; i < all->count; i++) {
    const struct rs_port *port = &all->items[i].port;
    if (is_active_on(port, link_layer.chars) && port->megabits > fastest) fastest = port->megabits;
  }
  size_t kept = 0;
  for (size_t i = 0; i < all->count; i++) {
    const struct rs_port *port = &all->items[i].port;
    if (is_active_on(port, link_layer.chars) && (2 * port->megabits > fastest || !fastest))
      all->items[kept++] = all->items[i];
  }
  all->count = kept;
}

/* How many levels two devices share on their way from the root of the machine; among equals, sharing a NUMA node. */
static int nearness(const char *gpu, const char *port) {
  char path[PATH_MAX], other_path[PATH_MAX];
  if (!realpath(gpu, path) || !realpath(port, other_path)) return 0;
  int levels = 0;
  for (size_t i = 0; path[i] && path[i] == other_path[i]; i++) levels += path[i] == '/';
  return 2 * levels + !strcmp(attribute(gpu, "numa_node").chars, attribute(port, "../../device/numa_node").chars);
}

static struct candidate *best_for(const char *sysfs, const char *bus_id, struct candidates all) {
  struct rs_text gpu = {0};
  rs_text_add(&gpu, "%s/bus/pci/devices/%s", sysfs, bus_id);
  /* HIP gives a GPU's partitions the function numbers 1 to 7, which sysfs does not have. */
  if (access(gpu.chars, F_OK) != 0 && strchr(bus_id, '.')) gpu.chars[gpu.length - 1] = '0';
  struct candidate *best = all.items;
  int nearest = nearness(gpu.chars, best->folder.chars);
  for (struct candidate *other = all.items + 1; other < all.items + all.count; other++) {
    const int near = nearness(gpu.chars, other->folder.chars);
    const bool is_better = near != nearest                               ? near > nearest
                           : other->port.megabits != best->port.megabits ? other->port.megabits > best->port.megabits
                                                                         : other->users < best->users;
    if (is_better) best = other, nearest = near;
  }
  return best;
}

static bool deal(const char *sysfs, const char *const *gpus, int count, struct candidates all, struct rs_port *port) {
  for (int i = 0; i < count && all.count; i++) {
    struct candidate *best = best_for(sysfs, gpus[i], all);
    best->users++;
    *port = best->port;
  }
  free(all.items);
  return all.count;
}

bool rs_port_choose(const char *sysfs, const char *const *gpus, int count, struct rs_port *port) {
  struct candidates all = list_ports(sysfs, false);
  keep_main_fabric(&all);
  return deal(sysfs, gpus, count, all, port);
}

bool rs_port_choose_slingshot(const char *sysfs, const char *const *gpus, int count, struct rs_port *port) {
  return deal(sysfs, gpus, count, list_ports(sysfs, true), port);
}

bool rs_port_find(const char *sysfs, const char *name, struct rs_port *port) {
  const struct candidates all = list_ports(sysfs, false);
  const size_t length = strlen(name);
  bool is_found = false;
  for (size_t i = 0; i < all.count; i++) {
    const struct rs_port *other = &all.items[i].port;
    if (strncmp(other->name, name, length) != 0 || (other->name[length] && other->name[length] != ':')) continue;
    if (!is_found || (other->is_active && !port->is_active)) *port = *other;
    is_found = true;
  }
  free(all.items);
  return is_found;
}

struct rs_text rs_text_of_port(const struct rs_port *port) {
  struct rs_text text = {0};
  rs_text_add(&text, "%s (%s, %s, %g Gb/s)", port->name, port->state, port->link_layer, (double)port->megabits / 1000);
  return text;
}

/* Takes the next item off a list with commas. */
static struct rs_text next_item(const char **list) {
  struct rs_text item = {0};
  const size_t length = strcspn(*list, ",");
  rs_text_add(&item, "%.*s", (int)length, *list);
  *list += length + ((*list)[length] == ',');
  return item;
}

struct rs_text rs_ports_not_active(const char *sysfs, const char *devices) {
  struct rs_text text = {0};
  if (*devices == '^' || !strcmp(devices, "all")) return text;
  while (*devices) {
    const struct rs_text name = next_item(&devices);
    const char *separator = text.length ? ", " : "";
    struct rs_text interface = {0}, slingshot = {0};
    rs_text_add(&slingshot, "%s/class/cxi/%s", sysfs, name.chars);
    if (access(slingshot.chars, F_OK) == 0) continue;
    rs_text_add(&interface, "%s/class/net/%s", sysfs, name.chars);
    struct rs_port port;
    if (rs_port_find(sysfs, name.chars, &port)) {
      if (!port.is_active) rs_text_add(&text, "%s%s is %s", separator, port.name, port.state);
    } else if (access(interface.chars, F_OK) != 0) {
      rs_text_add(&text, "%s%s is not in %s", separator, name.chars, sysfs);
    } else if (strstr(attribute(interface.chars, "operstate").chars, "down")) {
      rs_text_add(&text, "%s%s is DOWN", separator, name.chars);
    }
  }
  return text;
}

/* Whether the list has "rc", say, or one of its variants, such as "rc_x". A backslash only turns aliases off. */
static bool lists(const char *transports, const char *family) {
  const size_t length = strlen(family);
  while (*transports) {
    const struct rs_text item = next_item(&transports);
    const char *name = item.chars + (*item.chars == '\\');
    if (!strncmp(name, family, length) && (!name[length] || name[length] == '_') && !strstr(name, ":aux")) return true;
  }
  return false;
}

bool rs_transports_allow_rdma(const char *transports) {
  if (!transports || !*transports) return true;
  const char *list = transports + (*transports == '^');
  const bool has_all = lists(list, "all") || lists(list, "ib"), has_rc = lists(list, "rc"), has_ud = lists(list, "ud");
  if (*transports == '^') return !has_all && !(has_rc && has_ud);
  return has_all || has_rc || has_ud || lists(list, "dc") || lists(list, "srd");
}
