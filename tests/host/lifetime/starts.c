/* Init and finalize in a process that has threads, children, limits and slow peers. Every case initializes for itself.
 */
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <roc_shmem/device/abi/state.h>
#include <roc_shmem/host.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/calls/common.h"

static struct {
  atomic_long counted;
  char ballast[32 * MIB]; /* so that copying the globals takes a while */
} globals;
static char **arguments;

/* Before init only the launcher knows. */
static int launcher_rank(void) {
  const char *rank = getenv("OMPI_COMM_WORLD_RANK");
  if (!rank) rank = getenv("PMI_RANK");
  CHECK(rank);
  return (int)strtol(rank, NULL, 10);
}

static void set_file_size_limit(rlim_t bytes) {
  struct rlimit limit;
  CHECK(!getrlimit(RLIMIT_FSIZE, &limit));
  limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
  CHECK(!setrlimit(RLIMIT_FSIZE, &limit));
}

static void check_globals_are_symmetric(void) {
  static long inbox, total;
  const long before = total;
  shmem_barrier_all();
  shmem_long_p(&inbox, my_pe() + 1, next_pe());
  shmem_long_atomic_add(&total, 5, next_pe());
  shmem_barrier_all();
  CHECK_EQUAL(inbox, previous_pe() + 1);
  CHECK_EQUAL(shmem_long_g(&inbox, next_pe()), my_pe() + 1);
  CHECK_EQUAL(total, before + 5);
  shmem_barrier_all();
}

static void in_a_child(void (*body)(void)) {
  const pid_t child = fork();
  CHECK(child >= 0);
  if (child == 0) {
    alarm(30);
    body();
    exit(0);
  }
  int status = -1;
  CHECK_EQUAL(waitpid(child, &status, 0), child);
  CHECK_EQUAL(status, 0);
}

static void overwrite_a_global(void) {
  CHECK_EQUAL(globals.ballast[20 * MIB], 'p');
  globals.ballast[20 * MIB] = 'c';
}

static void check_a_child_has_a_copy(void) {
  globals.ballast[20 * MIB] = 'p';
  in_a_child(overwrite_a_global);
  CHECK_EQUAL(globals.ballast[20 * MIB], 'p');
}

static void forks_before_init(void) { check_a_child_has_a_copy(); }

/* The file behind an address, or zero. An adapter that has registered the address goes on using that file's pages. */
static unsigned long inode_behind(const void *address) {
  FILE *maps = fopen("/proc/self/maps", "re");
  CHECK(maps);
  unsigned long start, end, inode = 0;
  for (char line[1024]; fgets(line, sizeof line, maps);)
    if (sscanf(line, "%lx-%lx %*s %*s %*s %lu", &start, &end, &inode) == 3 && (uintptr_t)address - start < end - start)
      break;
  fclose(maps);
  return inode;
}

static atomic_bool must_stop;

static void *count(void *made) {
  for (; !must_stop; ++*(long *)made) globals.counted++;
  return NULL;
}

static void init_beside_a_writer(void) {
  long made = 0;
  pthread_t thread;
  memset(globals.ballast, 1, sizeof globals.ballast);
  const unsigned long inode = inode_behind(&globals.ballast[MIB]);
  CHECK_EQUAL(pthread_create(&thread, NULL, count, &made), 0);
  shmem_init();
  must_stop = true;
  pthread_join(thread, NULL);
  CHECK_EQUAL(globals.counted, made);
  CHECK_EQUAL(inode_behind(&globals.ballast[MIB]), inode);
  CHECK(shmem_ptr(&globals, next_pe()));
  check_globals_are_symmetric();
  shmem_finalize();
}

static void check_mpi_thread_level(int expected) {
  int level;
  MPI_Query_thread(&level);
  CHECK_EQUAL(level, expected);
}

static void mpi_is_serialized(void) {
  shmem_init();
  check_mpi_thread_level(MPI_THREAD_SERIALIZED);
  shmem_finalize();
}

static struct {
  void *block;
  shmem_team_t team;
  shmem_ctx_t context;
} held;

static void acquire(void) {
  shmem_init();
  held.block = shmem_malloc(64);
  held.team = reversed_team();
  CHECK(!shmem_ctx_create(0, &held.context));
}

static void release(void) {
  shmem_ctx_destroy(held.context);
  shmem_team_destroy(held.team);
  shmem_free(held.block);
  shmem_finalize();
}

static void releases_after_finalize(void) {
  acquire();
  shmem_finalize();
  release();
}

static void a_child_releases(void) {
  acquire();
  if (my_pe() == 0) in_a_child(release);
  check_library_works();
  release();
}

static void *finalize(void *unused) {
  shmem_finalize();
  return unused;
}

static void finalizes_on_two_threads(void) {
  pthread_t thread;
  shmem_init();
  /* This holds PE 0's first thread inside finalize while its second comes. */
  if (my_pe() != 0) sleep_ms(100);
  CHECK_EQUAL(pthread_create(&thread, NULL, finalize, NULL), 0);
  finalize(NULL);
  pthread_join(thread, NULL);
  shmem_init();
  check_library_works();
  shmem_finalize();
}

static bool file_holds(const char *path, const char *words) {
  static char text[64 * KIB];
  const int fd = open(path, O_RDONLY);
  if (fd < 0) return false;
  const ssize_t length = read(fd, text, sizeof text - 1);
  close(fd);
  text[length > 0 ? length : 0] = '\0';
  return strstr(text, words);
}

/* One name for all PEs of this job, in the working directory. */
static const char *scratch_file(void) {
  static char path[64];
  snprintf(path, sizeof path, "scratch-%d", getppid());
  return path;
}

static void trace_outgrows_the_limit(void) {
  CHECK(!setenv("ROC_SHMEM_TRACE", scratch_file(), 1));
  shmem_init();
  for (int i = 0; i < 1000; i++) shmem_quiet();
  set_file_size_limit(16 * KIB);
  shmem_finalize();
  set_file_size_limit(RLIM_INFINITY);
  if (my_pe() == 0) CHECK(file_holds(scratch_file(), "}}\n]}\n") && !unlink(scratch_file()));
  CHECK(!unsetenv("ROC_SHMEM_TRACE"));
}

/* Only on PE 1, so that the PEs differ. Its descriptors then name another file, which must stay as it is. */
static void closes_its_descriptors(void) {
  enum { DESCRIPTORS = 200 };
  FILE *other = NULL;
  if (launcher_rank() == 1) {
    for (int fd = 3; fd < DESCRIPTORS; fd++) close(fd);
    CHECK((other = tmpfile()));
    for (int fd = fileno(other) + 1; fd < DESCRIPTORS; fd++) CHECK_EQUAL(dup2(fileno(other), fd), fd);
  }
  check_a_child_has_a_copy();
  shmem_init();
  check_globals_are_symmetric();
  check_a_child_has_a_copy();
  shmem_finalize();
  struct stat status;
  CHECK(!other || (!fstat(fileno(other), &status) && status.st_size == 0));
}

static void restart_under_a_file_size_limit(void) {
  if (getenv("HAS_RESTARTED")) return;
  set_file_size_limit(MIB);
  CHECK(!setenv("HAS_RESTARTED", "1", 1) && !execv("/proc/self/exe", arguments));
}

static void loads_under_a_file_size_limit(void) {
  int provided;
  restart_under_a_file_size_limit();
  set_file_size_limit(RLIM_INFINITY);
  CHECK(!shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided));
  check_mpi_thread_level(MPI_THREAD_MULTIPLE);
  CHECK(shmem_ptr(&globals, next_pe()));
  check_globals_are_symmetric();
  shmem_finalize();
}

static void init_under_a_file_size_limit(void) {
  restart_under_a_file_size_limit();
  shmem_init();
}

static bool is_late;

static void wait_for_report(const char *words) {
  for (int tries = 0; !file_holds(scratch_file(), words); tries++) {
    CHECK_THAT(tries < 2000, "PE 0 never said \"%s\"", words);
    sleep_ms(10);
  }
}

int MPI_Comm_dup(MPI_Comm comm, MPI_Comm *copy) {
  const int error = PMPI_Comm_dup(comm, copy);
  if (is_late) wait_for_report("in init, while finding the PEs' hosts and GPUs; not arrived: PE 1\n");
  return error;
}

/* PE 1 holds back, in the middle of init, until it reads PE 0's complaint. */
static void one_is_late(void) {
  const int errors = dup(STDERR_FILENO);
  if (launcher_rank() == 0) dup2(open(scratch_file(), O_WRONLY | O_CREAT | O_TRUNC, 0600), STDERR_FILENO);
  is_late = launcher_rank() == 1;
  shmem_init();
  dup2(errors, STDERR_FILENO);
  if (my_pe() == 0) CHECK(!unlink(scratch_file()));
  check_library_works();
  shmem_finalize();
}

static void one_is_stopped(void) {
  if (launcher_rank() == 1) raise(SIGSTOP);
  shmem_init();
}

/* The cpu platform's HIP knows only the symbols of loaded objects. */
static void init_before_hip_knows_a_unit(void) {
  struct rs_device_state *state = calloc(1, sizeof *state);
  roc_shmem_host_register_unit(state, RS_LAYOUT_VERSION, RS_UNCHECKED_UNIT);
  shmem_init();
  check_library_works();
  roc_shmem_host_unregister_unit(state);
  free(state);
  shmem_finalize();
}

/* As a module does that is loaded into a live job, calls init and then launches its kernel. */
static void a_nested_init_attaches_a_unit(void) {
  static struct rs_device_state state;
  shmem_init();
  roc_shmem_host_register_unit(&state, RS_LAYOUT_VERSION, RS_UNCHECKED_UNIT);
  shmem_init();
  CHECK_EQUAL(state.n_pes, 1);
  shmem_finalize();
  shmem_finalize();
  roc_shmem_host_unregister_unit(&state);
}

int main(int argc, char **argv) {
  static const struct test_case cases[] = {
      TEST_CASE(forks_before_init), TEST_CASE(init_beside_a_writer), TEST_CASE(mpi_is_serialized),
      TEST_CASE(releases_after_finalize), TEST_CASE(a_child_releases), TEST_CASE(finalizes_on_two_threads),
      TEST_CASE(trace_outgrows_the_limit), TEST_CASE(a_nested_init_attaches_a_unit),
      /* Each of these needs a process of its own. */
      TEST_CASE(closes_its_descriptors), TEST_CASE(loads_under_a_file_size_limit),
      TEST_CASE(init_under_a_file_size_limit), TEST_CASE(one_is_late), TEST_CASE(one_is_stopped),
      TEST_CASE(init_before_hip_knows_a_unit)};
  CHECK_THAT(argc > 1, "%s", "name the cases to run");
  arguments = argv;
  RUN_CASES(cases, argc, argv);
  return 0;
}
