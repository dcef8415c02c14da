/* The choice of an RDMA port, on made-up sysfs trees. */
#include "host/topology/ports.h"

#include <ftw.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/check.h"

#define ACTIVE "4: ACTIVE"
#define DOWN "1: DOWN"

static char root[64];

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *position) {
  (void)status, (void)kind, (void)position;
  return remove(path);
}

static void remove_tree(void) { CHECK(!*root || !nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS)); }

static void new_tree(void) {
  remove_tree();
  snprintf(root, sizeof root, "/tmp/roc_shmem-sysfs-XXXXXX");
  CHECK(mkdtemp(root));
}

/* A path in the tree, whose folders it makes. */
RS_PRINTF(1) static struct rs_text path(const char *format, ...) {
  char inside[256];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(inside, sizeof inside, format, arguments);
  va_end(arguments);
  struct rs_text whole = {0};
  rs_text_add(&whole, "%s/%s", root, inside);
  for (char *slash = whole.chars + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
    *slash = '\0';
    mkdir(whole.chars, 0700);
  }
  return whole;
}

static void write_line(struct rs_text where, const char *line) {
  FILE *file = fopen(where.chars, "w");
  CHECK(file && fprintf(file, "%s\n", line) > 0 && !fclose(file));
}

/* Devices with one `bridge` share a PCIe switch. The first four bridges are on NUMA node 0. */
static struct rs_text add_device(int bridge, const char *name) {
  struct rs_text folder = {0};
  rs_text_add(&folder, "devices/pci0000:%02x/0000:%02x:01.0/%s", bridge, bridge, name);
  write_line(path("%s/numa_node", folder.chars), bridge < 4 ? "0" : "1");
  return folder;
}

static void add_gpu(int bridge, const char *bus_id) {
  CHECK(!symlink(path("%s", add_device(bridge, bus_id).chars).chars, path("bus/pci/devices/%s", bus_id).chars));
}

static void add_port(int bridge, const char *adapter, int port, const char *state, const char *layer,
                     const char *rate) {
  const struct rs_text device = add_device(bridge, adapter);
  struct rs_text folder = {0};
  rs_text_add(&folder, "%s/infiniband/%s", device.chars, adapter);
  write_line(path("%s/ports/%d/state", folder.chars, port), state);
  write_line(path("%s/ports/%d/link_layer", folder.chars, port), layer);
  write_line(path("%s/ports/%d/rate", folder.chars, port), rate);
  if (port > 1) return;
  CHECK(!symlink(path("%s", device.chars).chars, path("%s/device", folder.chars).chars));
  CHECK(!symlink(path("%s", folder.chars).chars, path("class/infiniband/%s", adapter).chars));
}

/* The ports of a host's PEs in order, each followed by a space. */
static void check_choices(const char *const *gpus, int count, const char *expected) {
  struct rs_text chosen = {0};
  struct rs_port port;
  for (int pe = 0; pe < count; pe++)
    rs_text_add(&chosen, "%s ", rs_port_choose(root, gpus, pe + 1, &port) ? port.name : "none");
  CHECK_THAT(!strcmp(chosen.chars, expected), "they are %s", chosen.chars);
}

static const char *const gpus[] = {"g0", "g1", "g2", "g3", "g4", "g5", "g6", "g7"};

/* The front-end ports come first by name, and are as near to GPUs 0 and 4 as those GPUs' own. */
static void make_eight_gpu_node(const char *back_layer, const char *front_rate, int down) {
  static const char *const back[] = {"b0", "b1", "b2", "b3", "b4", "b5", "b6", "b7"};
  new_tree();
  for (int i = 0; i < 8; i++) {
    add_gpu(i, gpus[i]);
    add_port(i, back[i], 1, down >> i & 1 ? DOWN : ACTIVE, back_layer, "400 Gb/sec (4X NDR)");
  }
  add_port(0, "a0", 1, ACTIVE, "Ethernet", front_rate);
  add_port(4, "a1", 1, ACTIVE, "Ethernet", front_rate);
}

static void each_gpu_takes_its_back_end_port(void) {
  const char *own = "b0:1 b1:1 b2:1 b3:1 b4:1 b5:1 b6:1 b7:1 ";
  make_eight_gpu_node("InfiniBand", "400 Gb/sec (4X NDR)", 0);
  check_choices(gpus, 8, own);
  make_eight_gpu_node("Ethernet", "200 Gb/sec (4X HDR)", 0);
  check_choices(gpus, 8, own);
}

/* Not by the front-end port beside it. */
static void a_down_port_is_replaced_from_its_numa_node(void) {
  make_eight_gpu_node("Ethernet", "200 Gb/sec (4X HDR)", 1 << 4);
  check_choices(gpus + 4, 1, "b5:1 ");
  make_eight_gpu_node("InfiniBand", "400 Gb/sec (4X NDR)", 1 << 6 | 1 << 4);
  check_choices(gpus + 4, 4, "b5:1 b5:1 b7:1 b7:1 ");
}

static void the_link_layer_with_most_bandwidth_wins(void) {
  new_tree();
  add_gpu(0, "g0");
  check_choices(gpus, 1, "none ");
  add_port(0, "a", 1, "5: ACTIVE_DEFER", "InfiniBand", "800 Gb/sec (4X XDR)");
  check_choices(gpus, 1, "none ");
  add_port(0, "e0", 1, ACTIVE, "Ethernet", "100 Gb/sec (4X EDR)");
  add_port(0, "e1", 1, ACTIVE, "Ethernet", "100 Gb/sec (4X EDR)");
  add_port(5, "i", 1, ACTIVE, "InfiniBand", "200 Gb/sec (4X HDR)");
  check_choices(gpus, 1, "i:1 ");
  add_port(5, "z", 1, ACTIVE, "Ethernet", "2.5 Gb/sec (1X SDR)");
  check_choices(gpus, 1, "e0:1 ");
}

static void nearest_then_fastest_then_least_used(void) {
  new_tree();
  for (int i = 0; i < 4; i++) add_gpu(i / 3, gpus[i]);
  add_port(0, "a", 1, ACTIVE, "InfiniBand", "150 Gb/sec");
  add_port(0, "b", 1, ACTIVE, "InfiniBand", "200 Gb/sec");
  add_port(0, "b", 2, ACTIVE, "InfiniBand", "200 Gb/sec");
  add_port(1, "c", 1, ACTIVE, "InfiniBand", "150 Gb/sec");
  check_choices(gpus, 4, "b:1 b:2 b:1 c:1 ");
}

static void a_partition_is_where_its_gpu_is(void) {
  static const char *const partitions[] = {"0000:85:00.0", "0000:85:00.1", "0000:85:00.7", "0000:05:00.3",
                                           "0000:85:00.2"};
  new_tree();
  add_gpu(0, "0000:05:00.0");
  add_gpu(4, "0000:85:00.0");
  add_gpu(0, "0000:85:00.2");
  add_port(0, "a", 1, ACTIVE, "InfiniBand", "200 Gb/sec");
  add_port(4, "b", 1, ACTIVE, "InfiniBand", "200 Gb/sec");
  check_choices(partitions, 5, "b:1 b:1 b:1 a:1 a:1 ");
}

static void named_ports_are_looked_up(void) {
  new_tree();
  add_port(0, "mlx5_1", 1, DOWN, "InfiniBand", "10 Gb/sec (4X SDR)");
  add_port(0, "mlx5_1", 2, ACTIVE, "InfiniBand", "2.5 Gb/sec (1X SDR)");
  write_line(path("class/net/eth0/operstate"), "down");
  write_line(path("class/net/lo/operstate"), "unknown");
  struct rs_port port;
  CHECK(!rs_port_find(root, "mlx5", &port) && rs_port_find(root, "mlx5_1", &port));
  CHECK(!strcmp(rs_text_of_port(&port).chars, "mlx5_1:2 (ACTIVE, InfiniBand, 2.5 Gb/s)"));
  CHECK(!rs_ports_not_active(root, "lo,mlx5_1,mlx5_1:2").length && !rs_ports_not_active(root, "all").length);
  CHECK(strstr(rs_ports_not_active(root, "mlx5_1:1,lo,eth0,mlx5_9").chars,
               "mlx5_1:1 is DOWN, eth0 is DOWN, mlx5_9 is not in"));
}

static void each_gpu_takes_the_nearest_slingshot_adapter(void) {
  static const char *const adapters[] = {"cxi2", "cxi0", "cxi1"};
  struct rs_port port;
  new_tree();
  CHECK(!rs_port_choose_slingshot(root, gpus, 1, &port));
  for (int i = 0; i < 3; i++) {
    add_gpu(i, gpus[i]);
    CHECK(!symlink(path("%s", add_device(i, adapters[i]).chars).chars, path("class/cxi/%s", adapters[i]).chars));
  }
  for (int pe = 0; pe < 3; pe++)
    CHECK(rs_port_choose_slingshot(root, gpus, pe + 1, &port) && !strcmp(port.name, adapters[pe]));
  CHECK(!rs_ports_not_active(root, "cxi1").length && rs_ports_not_active(root, "cxi3").length);
}

static void ucx_tls_may_rule_rdma_out(void) {
  static const char *const with[] = {NULL, "all", "rc,sm", "sm,dc_x", "\\rc_verbs", "ib", "^posix", "^dc", "^tcp,ud"};
  static const char *const without[] = {"tcp", "tcp,sm,rocm_copy", "^ib", "^rc,ud,dc", "tcp,ud:aux"};
  for (size_t i = 0; i < RS_LENGTH(with); i++) CHECK_THAT(rs_transports_allow_rdma(with[i]), "value %zu", i);
  for (size_t i = 0; i < RS_LENGTH(without); i++) CHECK_THAT(!rs_transports_allow_rdma(without[i]), "%s", without[i]);
}

int main(int argc, char **argv) {
  static const struct test_case cases[] = {TEST_CASE(each_gpu_takes_its_back_end_port),
                                           TEST_CASE(a_down_port_is_replaced_from_its_numa_node),
                                           TEST_CASE(the_link_layer_with_most_bandwidth_wins),
                                           TEST_CASE(nearest_then_fastest_then_least_used),
                                           TEST_CASE(a_partition_is_where_its_gpu_is),
                                           TEST_CASE(named_ports_are_looked_up),
                                           TEST_CASE(each_gpu_takes_the_nearest_slingshot_adapter),
                                           TEST_CASE(ucx_tls_may_rule_rdma_out)};
  RUN_CASES(cases, argc, argv);
  remove_tree();
  return 0;
}
