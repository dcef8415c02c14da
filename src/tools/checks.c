/* roc_shmem-info --check. Each check is a job of its own, so one that crashes or hangs leaves the others their turn. */
#include "tools/checks.h"

#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/bootstrap/bootstrap.h"
#include "tools/isolation.h"
#include "tools/report.h"

/* For checks that do not need the adapter in the heap, and so should not fail with it. */
#define NO_RDMA "ROC_SHMEM_RDMA=off"

#define PEER_ADVICE                                                                                     \
  "peer access is broken: boot with iommu=pt, turn PCIe ACS off, and try HSA_FORCE_FINE_GRAIN_PCIE=1; " \
  "ROC_SHMEM_HEAP=host avoids GPU memory"
#define RDMA_ADVICE \
  "try ROC_SHMEM_RDMA=off, which keeps the adapter out of the heap, and then UCX_TLS=tcp to rule out the fabric"
#define ORDER_ADVICE                                                                                            \
  "a cache or the bus let a flag overtake its data: try ROC_SHMEM_HEAP_ALLOCATOR_TYPE=uncached, and turn PCIe " \
  "relaxed ordering off; ROC_SHMEM_HEAP=host avoids GPU memory"
#define RDMA_ORDER_ADVICE \
  "try UCX_IB_PCI_RELAXED_ORDERING=off, then ROC_SHMEM_RDMA=off, then ROC_SHMEM_HEAP_ALLOCATOR_TYPE=uncached"
#define LINK_ADVICE                                                                                               \
  "the link may not carry atomics: look for AtomicOpsCap in lspci -vv; ROC_SHMEM_PES_PER_NODE=1 has each word's " \
  "owner perform them"
#define OWNER_ADVICE                                                                                  \
  "the owner's CPU performs these through the BAR: try ROC_SHMEM_HEAP_ALLOCATOR_TYPE=uncached, then " \
  "ROC_SHMEM_HEAP=host"
#define NETWORK_ADVICE "try UCX_TLS=tcp to rule out the fabric, and then ROC_SHMEM_HEAP=host to rule out GPU memory"
#define HOST_ADVICE "host memory is not shared as it should be: try ROC_SHMEM_PES_PER_NODE=1"

enum { HOST = 1, KERNEL = 2 };

static const struct check {
  const char *name;
  pair_test *test;     /* may be null */
  inspection *inspect; /* likewise */
  int sides;
  const char *setting, *advice_when_mapped, *advice_for_network;
} checks[] = {{"data", data_arrives, NULL, HOST | KERNEL, NULL, PEER_ADVICE, RDMA_ADVICE},
              {"ordering", order_holds, NULL, HOST | KERNEL, NO_RDMA, ORDER_ADVICE, ORDER_ADVICE},
              {"atomics", atomics_count, NULL, HOST | KERNEL, NO_RDMA, LINK_ADVICE, OWNER_ADVICE},
              /* The rest are of the hardware. */
              {"peer_access", peers_are_reached, inspect_peer_access, HOST, NO_RDMA, PEER_ADVICE, NETWORK_ADVICE},
              {"gpu_messages", data_arrives, NULL, KERNEL, NO_RDMA, PEER_ADVICE, NETWORK_ADVICE},
              {"bar_ordering", bar_writes_are_ordered, NULL, KERNEL, NO_RDMA, ORDER_ADVICE, ORDER_ADVICE},
              {"rdma_ordering", rdma_is_ordered, NULL, KERNEL, NULL, ORDER_ADVICE, RDMA_ORDER_ADVICE},
              {"registration", NULL, inspect_registration, HOST, NULL, NULL, RDMA_ADVICE},
              {"adapter", NULL, inspect_adapter, HOST, NO_RDMA, NULL, "name a working port in ROC_SHMEM_NIC"},
              {"shared_memory", NULL, inspect_sharing, HOST, NO_RDMA, NULL, HOST_ADVICE},
              {"globals", globals_are_reached, inspect_globals, HOST, NO_RDMA, HOST_ADVICE, NETWORK_ADVICE}};
enum { FIRST_HARDWARE_CHECK = 3 };

/* What one PE has seen. */
struct outcome {
  bool lacks_gpu;
  struct {
    int pairs, failures, failed_origin;
    char name[8]; /* only a PE that has started knows its network */
  } routes[ROUTES];
  struct finding finding;
};

static void test_all_pairs(const struct check *check, bool in_kernel, struct outcome *outcome) {
  const int me = shmem_my_pe(), n_pes = shmem_n_pes();
  struct arena *arena = new_arena();
  for (int shift = 0; shift < n_pes; shift++) {
    const struct pe_round round = {arena, me, (me + shift) % n_pes, (me + n_pes - shift) % n_pes, in_kernel};
    const enum route route = route_between(round.origin, me);
    outcome->routes[route].pairs++;
    snprintf(outcome->routes[route].name, sizeof outcome->routes[route].name, "%s", name_of_route(route));
    if (check->test(&round)) continue;
    outcome->routes[route].failures++;
    outcome->routes[route].failed_origin = round.origin;
  }
}

static struct rs_text work_of(const struct check *check, int side) {
  struct rs_text work = {0};
  rs_text_add(&work, "%s/%s", check->name, side == KERNEL ? "kernel" : "host");
  return work;
}

bool run_one_check(const char *work) {
  for (const struct check *check = checks; check < checks + RS_LENGTH(checks); check++) {
    for (int side = HOST; side <= KERNEL; side++) {
      if (strcmp(work, work_of(check, side).chars) != 0) continue;
      join_isolated_job();
      shmem_init();
      struct outcome outcome = {.lacks_gpu = !every_pe_has_gpu()};
      if (check->test && (side == HOST || !outcome.lacks_gpu)) test_all_pairs(check, side == KERNEL, &outcome);
      if (check->inspect) outcome.finding = check->inspect();
      hand_back(&outcome, sizeof outcome);
      shmem_finalize();
      return true;
    }
  }
  return false;
}

static void begin_row(const struct check *check, int side) {
  report_begin_row();
  report_text("check", "%s", check->name);
  if (check->test) report_text("from", side == KERNEL ? "kernel" : "host");
}

static bool report_route(const struct check *check, int side, enum route route, const struct outcome *all) {
  int pairs = 0, failures = 0, last = 0;
  const char *name = NULL;
  for (int pe = 0; pe < rs_default_job.n_pes; pe++) {
    pairs += all[pe].routes[route].pairs;
    failures += all[pe].routes[route].failures;
    if (all[pe].routes[route].pairs) name = all[pe].routes[route].name;
    if (all[pe].routes[route].failures) last = pe;
  }
  if (!pairs) return true;
  begin_row(check, side);
  report_text("route", "%s", name);
  report_number("pairs", pairs);
  report_text("result", failures ? "FAILED" : "ok");
  if (failures) {
    report_number("failures", failures);
    report_text("such_as", "PE %d to PE %d", all[last].routes[route].failed_origin, last);
    report_text("advice", "%s", route == ROUTE_NETWORK ? check->advice_for_network : check->advice_when_mapped);
  }
  report_end_row();
  return !failures;
}

/* Collective. The first PE with the worst finding speaks for all. */
static bool report_finding(const char *name, struct finding own) {
  struct finding *all =
      rs_bootstrap_group(&rs_default_job)->gather(rs_bootstrap_group(&rs_default_job), &own, sizeof own);
  int worst = 0;
  for (int pe = 0; pe < rs_default_job.n_pes; pe++)
    if (all[pe].verdict > all[worst].verdict) worst = pe;
  const enum verdict verdict = all[worst].verdict;
  report_begin_row();
  report_text("check", "%s", name);
  report_text("result", "%s", (const char *const[]){"ok", "slow", "FAILED"}[verdict]);
  report_text("found", "PE %d: %s", worst, all[worst].text);
  report_end_row();
  free(all);
  return verdict != BROKEN;
}

static bool run_check(const struct check *check, int side, bool *has_run_kernels) {
  struct outcome own = {0};
  const char *failure = run_isolated(work_of(check, side).chars, check->setting, &own, sizeof own);
  if (failure) {
    begin_row(check, side);
    report_text("result", "FAILED");
    report_text("found", "%s", failure);
    report_text("advice", "%s", check->advice_when_mapped ? check->advice_when_mapped : check->advice_for_network);
    if (check->advice_when_mapped) report_text("advice_between_nodes", "%s", check->advice_for_network);
    report_end_row();
    return false;
  }
  *has_run_kernels |= side == KERNEL && !own.lacks_gpu;
  struct outcome *all =
      rs_bootstrap_group(&rs_default_job)->gather(rs_bootstrap_group(&rs_default_job), &own, sizeof own);
  bool has_passed = true;
  for (int route = 0; route < ROUTES; route++) has_passed &= report_route(check, side, (enum route)route, all);
  free(all);
  return (!check->inspect || report_finding(check->name, own.finding)) && has_passed;
}

static bool run_range(size_t first, size_t end, bool *has_run_kernels) {
  bool has_passed = true;
  for (int side = HOST; side <= KERNEL; side++)
    for (const struct check *check = checks + first; check < checks + end; check++)
      if (check->sides & side) has_passed &= run_check(check, side, has_run_kernels);
  return has_passed;
}

bool run_checks(void) {
  bool has_run_kernels = false;
  isolation_begin();
  report_begin_table("checks");
  bool has_passed = run_range(0, FIRST_HARDWARE_CHECK, &has_run_kernels);
  report_end_table();
  report_begin_table("hardware_checks");
  has_passed &= run_range(FIRST_HARDWARE_CHECK, RS_LENGTH(checks), &has_run_kernels);
  has_passed &= report_finding("mpi_threads", inspect_mpi());
  report_end_table();
  isolation_end();
  report_flag("kernels_checked", has_run_kernels);
  report_flag("passed", has_passed);
  return has_passed;
}
