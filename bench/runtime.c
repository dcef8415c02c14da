/* What the library itself costs: init, a further job, the idle and the flooded proxy, and messages for a collective. It
 * is linked with the library's internals, so as to count messages and to stand in for a kernel at the rings. */
#include <mpi.h>
#include <sched.h>
#include <shmemx.h>
#include <unistd.h>

#include "host/memory/memory.h"
#include "measure.h"
#include "transport/net/net.h"
#include "transport/proxy/proxy.h"
#include "transport/proxy/rings.h"

static struct rs_job *const job = &rs_default_job;

enum { RING_SLOTS = 512, WORDS = 512 };

static int me;

static void report(const char *name, double value) {
  if (me == 0) print_result(name, 0, "roc_shmem", value);
}

static double resident_bytes(void) {
  char line[128];
  FILE *file = fopen("/proc/self/statm", "re");
  require(file && fgets(line, sizeof line, file), "statm");
  fclose(file);
  return strtod(strchr(line, ' '), NULL) * getpagesize();
}

static double cpu_time(void) {
  struct timespec used;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  return (double)used.tv_sec * 1e9 + (double)used.tv_nsec;
}

/* The most that any PE sends. */
static void count_messages(const char *name, bool reduces) {
  enum { ROUNDS = 20 };
  static long value, sent;
  const uint64_t before = rs_net_messages_sent(rs_host_net(job));
  for (int i = 0; i < ROUNDS; i++) {
    value = 1;
    if (reduces)
      require(shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &value, &value, 1) == 0 && value == shmem_n_pes(), name);
    else
      shmem_barrier_all();
  }
  sent = (long)(rs_net_messages_sent(rs_host_net(job)) - before);
  shmem_long_max_reduce(SHMEM_TEAM_WORLD, &sent, &sent, 1);
  report(name, (double)sent / ROUNDS);
}

static shmemx_job_t make_job(void) {
  shmemx_uniqueid_t id;
  shmemx_job_t made;
  require(me != 0 || !shmemx_get_uniqueid(&id), "get_uniqueid");
  shmem_broadcastmem(SHMEM_TEAM_WORLD, &id, &id, sizeof id, 0);
  require(!shmemx_job_create(&id, me, shmem_n_pes(), NULL, &made), "job_create");
  require(!shmem_team_sync(shmemx_job_team(made)), "a job's sync");
  return made;
}

static void make_and_destroy_jobs(size_t bytes, long count) {
  (void)bytes;
  for (long i = 0; i < count; i++) require(!shmemx_job_destroy(make_job()), "job_destroy");
}

static double share(double value) {
  shmem_double_broadcast(SHMEM_TEAM_WORLD, &value, &value, 1, 0);
  shmem_barrier_all();
  return value;
}

/* The jobs have a GPU and no heap. The first comes before any has ended, whose freed memory it could reuse. */
static void measure_jobs(void) {
  const double resident = resident_bytes();
  const shmemx_job_t idle = make_job();
  report("idle_job_resident_bytes", resident_bytes() - resident);
  require(!shmemx_job_destroy(idle), "job_destroy");
  report("make_and_destroy_job", measure((struct subject){make_and_destroy_jobs, share}, 0));
}

/* Posts as a kernel's `p` does. */
static void flood(const struct rs_ring_memory *memory, long *words, long count) {
  uint32_t ticket = RS_FIRST_TICKET, tail = ticket;
  for (long i = 0; i < count; i++, ticket++) {
    while (ticket - tail >= RING_SLOTS)
      if (ticket - (tail = __atomic_load_n(&memory->mailbox->tail[0].ticket, __ATOMIC_ACQUIRE)) >= RING_SLOTS)
        sched_yield();
    struct rs_request *slot = &memory->slots[ticket % RING_SLOTS];
    slot->pe = shmem_n_pes() - 1;
    slot->code = RS_REQUEST_PUT | RS_REQUEST_BOUNCED;
    slot->context = RS_DEFAULT_CONTEXT;
    slot->remote = (uint64_t)((char *)&words[i % WORDS] - job->heap.base);
    slot->bytes = sizeof(long);
    slot->payload[0] = (uint64_t)i;
    __atomic_store_n(&slot->sequence, RS_SEQUENCE(ticket, RS_POSTED), __ATOMIC_RELEASE);
  }
  shmem_quiet();
}

static void measure_proxy(void) {
  static struct rs_mailbox mailbox;
  static struct rs_request slots[RS_RINGS * RING_SLOTS];
  static char bounce[RS_RINGS * RING_SLOTS * RS_BOUNCE_BYTES];
  const struct rs_ring_memory memory = {&mailbox, slots, bounce, RING_SLOTS, RS_FIRST_USER_CONTEXT};
  const long count = 10000L * WORDS;
  long *words = shmem_calloc(WORDS, sizeof(long));
  rs_proxy_open_rings(job, &memory, false);
  const double start = now_ns();
  if (me == 0) flood(&memory, words, count);
  report("proxy_put", (now_ns() - start) / (double)count);
  shmem_barrier_all();
  for (long i = 0; i < WORDS && me == shmem_n_pes() - 1; i++) require(words[i] == count - WORDS + i, "proxy_put");

  usleep(200000);
  const double used = cpu_time();
  usleep(1000000);
  report("idle_cpu_per_second", cpu_time() - used);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = now_ns(), resident = resident_bytes();
  shmem_init();
  me = shmem_my_pe();
  if (is_wanted("init", argc, argv)) {
    report("init_beyond_mpi", now_ns() - start);
    report("init_resident_bytes", resident_bytes() - resident);
  }
  if (is_wanted("messages", argc, argv)) {
    count_messages("barrier_messages", false);
    count_messages("sum_messages", true);
  }
  if (is_wanted("job", argc, argv)) measure_jobs();
  if (is_wanted("proxy", argc, argv)) measure_proxy();
  shmem_finalize();
  MPI_Finalize();
  return 0;
}
