/* How the library loads UCX and libfabric, and what only the driver for libfabric has to get right. */
#include <dlfcn.h>
#include <hip/hip_runtime_api.h>
#include <shmem.h>
#include <signal.h>

#include "support/check.h"

#define UCX "libucp.so.0"
#define LIBFABRIC "libfabric.so.1"

#ifdef __HIP_PLATFORM_CPU__
#include <hip/hip_cpu.h>
#endif

static int is_loaded(const char *file) { return dlopen(file, RTLD_NOW | RTLD_NOLOAD) != NULL; }

static void loads_only_its_network(void) {
  CHECK(!is_loaded(UCX) && !is_loaded(LIBFABRIC));
  shmem_init();
  shmem_barrier_all();
  const int is_ofi = getenv("ROC_SHMEM_NETWORK") != NULL;
  CHECK_EQUAL(is_loaded(UCX), shmem_n_pes() > 1 && !is_ofi);
  CHECK_EQUAL(is_loaded(LIBFABRIC), shmem_n_pes() > 1 && is_ofi);
  shmem_finalize();
}

static void exit_by_signal(int signal) { _Exit(128 + signal); }

static sighandler_t handler_of(int signal) {
  struct sigaction action = {0};
  sigaction(signal, NULL, &action);
  return action.sa_handler;
}

/* Open MPI takes these four if they have no handler, so it is the program that has them here. */
static void handle_faults(void) {
  static const int faults[] = {SIGABRT, SIGBUS, SIGFPE, SIGSEGV};
  for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) signal(faults[i], exit_by_signal);
}

static void leaves_the_process_alone(void) {
  sighandler_t before[NSIG];
  stack_t stack;
  CHECK(handler_of(SIGHUP) == SIG_DFL || handler_of(SIGHUP) == SIG_IGN);
  handle_faults();
  for (int signal = 1; signal < NSIG; signal++) before[signal] = handler_of(signal);
  shmem_init();
  shmem_barrier_all();
  for (int signal = 1; signal < NSIG; signal++)
    CHECK_THAT(handler_of(signal) == before[signal], "%s", strsignal(signal));
  CHECK(!sigaltstack(NULL, &stack) && stack.ss_flags == SS_DISABLE);
  CHECK(!getenv("FI_OFI_RXM_EAGER_LIMIT") && !getenv("UCX_DEBUG_SIGNO"));
  shmem_finalize();
}

static void ucx_takes_the_signals_that_it_is_given(void) {
  handle_faults();
  CHECK(!setenv("UCX_DEBUG_SIGNO", "SIGUSR2", 1) && !setenv("UCX_ERROR_SIGNALS", "SIGFPE", 1));
  CHECK(!setenv("UCX_HANDLE_ERRORS", "bt", 1));
  shmem_init();
  CHECK(handler_of(SIGUSR2) != SIG_DFL && handler_of(SIGFPE) != exit_by_signal);
  CHECK(handler_of(SIGBUS) == exit_by_signal && getenv("UCX_DEBUG_SIGNO"));
  shmem_finalize();
}

static void shares_a_ucx_that_is_loaded(void) {
  void *ucx = dlopen(UCX, RTLD_NOW);
  const sighandler_t on_hang_up = handler_of(SIGHUP);
  CHECK(ucx && on_hang_up != SIG_DFL);
  shmem_init();
  CHECK(!dlclose(ucx) && handler_of(SIGHUP) == on_hang_up);
  shmem_barrier_all();
  shmem_finalize();
}

/* Loading a module that needs the library moves the library's destructor, which ends the job, behind others. */
static void exits_with_a_module(void) {
  shmem_init();
  CHECK_THAT(dlopen(PLUGIN, RTLD_NOW), "%s", dlerror());
}

static void meets_for_ever(void) {
  shmem_init();
  for (;;) shmem_barrier_all();
}

static void providers_differ(void) {
  const char *rank = getenv("OMPI_COMM_WORLD_RANK");
  CHECK(rank);
  if (atoi(rank) == 1) setenv("FI_PROVIDER", "udp", 1);
  meets_for_ever();
}

#ifdef __HIP_PLATFORM_CPU__
/* A global is out of RDMA's reach, so that data travels in messages. */
static void device_memory_is_read_by_the_adapter(void) {
  enum { BYTES = 600000 };
  static char global[BYTES], pattern[BYTES], copy[BYTES];
  shmem_init();
  const int me = shmem_my_pe();
  char *source = shmem_malloc(BYTES), *dest = shmem_malloc(BYTES);
  for (size_t i = 0; i < BYTES; i++) pattern[i] = (char)(i % 251);
  shmem_putmem(source, pattern, BYTES, me);
  shmem_barrier_all();
  const uint64_t before = hip_cpu_bus_count().bytes_read;
  shmem_putmem(global, source, BYTES, 1 - me);
  shmem_putmem(dest, source, BYTES, 1 - me);
  shmem_barrier_all();
  shmem_getmem(source, dest, BYTES, 1 - me);
  shmem_getmem(copy, dest, BYTES, 1 - me);
  shmem_barrier_all();
  const uint64_t read = hip_cpu_bus_count().bytes_read - before;
  CHECK_THAT(read < 1024, "the CPU read %llu bytes", (unsigned long long)read);
  CHECK(!memcmp(global, pattern, BYTES) && !memcmp(copy, pattern, BYTES));
  shmem_finalize();
}
#endif

int main(int argc, char **argv) {
  static const struct test_case cases[] = {
#ifdef __HIP_PLATFORM_CPU__
      TEST_CASE(device_memory_is_read_by_the_adapter),
#endif
      TEST_CASE(loads_only_its_network),
      TEST_CASE(ucx_takes_the_signals_that_it_is_given),
      TEST_CASE(shares_a_ucx_that_is_loaded),
      TEST_CASE(exits_with_a_module),
      TEST_CASE(leaves_the_process_alone),
      TEST_CASE(meets_for_ever),
      TEST_CASE(providers_differ)};
  RUN_CASES(cases, argc, argv);
  return 0;
}
