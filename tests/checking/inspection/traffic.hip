// Makes known traffic for the statistics and the trace: each PE sends to the next.
#include <unistd.h>
#include <roc_shmem/roc_shmem.hpp>

#include "support/check.h"

using namespace rocshmem;

static char *buffer;
static int next_pe() { return (roc_shmem_my_pe() + 1) % roc_shmem_n_pes(); }

static void host() {
  for (int i = 0; i < 10; i++) roc_shmem_putmem(buffer, buffer + 1000, 100, next_pe());
  roc_shmem_long_atomic_add((long *)(buffer + 2000), 1, next_pe());
  if (roc_shmem_my_pe() == 0) usleep(300000);
  roc_shmem_barrier_all();
}

static void dump() {
  roc_shmem_getmem(buffer + 1000, buffer, 11, next_pe());
  roc_shmem_reset_stats();
  roc_shmem_getmem(buffer + 1000, buffer, 7, next_pe());
  roc_shmem_dump_stats();
}

static __global__ void send(char *data, int pe) {
  for (int i = 0; i < 3; i++) roc_shmem_putmem(data, data + 1000, 200, pe);
  roc_shmem_quiet();
}

static void kernel() {
  send<<<1, 1>>>(buffer, next_pe());
  CHECK_EQUAL(hipDeviceSynchronize(), hipSuccess);
}

static void exits() { exit(0); }

static void hangs() {
  if (roc_shmem_my_pe() == 0) roc_shmem_long_wait_until((long *)(buffer + 3000), ROC_SHMEM_CMP_EQ, 1);
  roc_shmem_barrier_all();
}

static void fails() {
  if (roc_shmem_my_pe() == 1) roc_shmem_char_p(buffer, 0, 99);
  roc_shmem_barrier_all();
}

static void pauses() {
  if (roc_shmem_my_pe() == 1) usleep(700000);
  roc_shmem_barrier_all();
}

int main(int argc, char **argv) {
  const test_case cases[] = {TEST_CASE(host),   TEST_CASE(dump),  TEST_CASE(kernel), TEST_CASE(exits),
                             TEST_CASE(pauses), TEST_CASE(hangs), TEST_CASE(fails)};
  roc_shmem_init();
  buffer = (char *)roc_shmem_calloc(1, 4096);
  RUN_CASES(cases, argc, argv);
  roc_shmem_finalize();
}
