// Under ROC_SHMEM_ON_FAILURE=return: a PE is killed in each kind of call, and the others go on without it.
// The survivors are the MPI ranks, and MPI only carries ids between them. Each round's victim is a new process.
#include <dirent.h>
#include <malloc.h>
#include <shmemx.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <roc_shmem/roc_shmem.hpp>
#include <thread>
#include <vector>

#include "support/check_hip.hpp"

using namespace rocshmem;

namespace {

constexpr size_t large = 40000;
struct Heap {
  long source[8 * large], dest[8 * large], counter, never, lock, kernel_lock;
  uint64_t signal;
};
Heap *heap;
int me, pes;
struct Pinned {
  long values[large];
  size_t counts[8], starts[8];
  int status;
} * pinned;
hipStream_t stream;

// A result that came with a status of zero must be right.
int judge_sums(int status, const long *sums, size_t count) {
  for (size_t i = 0; i < count && !status; i += 997) CHECK_EQUAL(sums[i], pes * (pes + 1) / 2);
  return status;
}

int host_sum(size_t count) {
  std::vector<long> mine(count, me + 1), sums(count);
  return judge_sums(shmem_long_sum_reduce(SHMEM_TEAM_WORLD, sums.data(), mine.data(), count), sums.data(), count);
}

int finish_kernels() {
  CHECK_HIP(hipStreamSynchronize(stream));
  return pinned->status;
}

int stream_sum(size_t count) {
  std::fill_n(pinned->values, count, me + 1);
  const int status =
      roc_shmem_long_sum_reduce_on_stream(ROC_SHMEM_TEAM_WORLD, pinned->values, pinned->values, count, stream);
  CHECK_HIP(hipStreamSynchronize(stream));
  return judge_sums(status || shmemx_failure(), pinned->values, count);
}

int for_each_peer(void (*call)(int pe)) {
  for (int pe = 0; pe < pes; pe++) call(pe);
  shmem_quiet();
  return shmemx_failure() != nullptr;
}

}  // namespace

__global__ void spin(Heap *heap) { roc_shmem_long_wait_until_wg(&heap->never, ROC_SHMEM_CMP_NE, 0); }

__global__ void fill_the_gpu(unsigned *arrived) {
  atomicAdd(arrived, 1);
  while (atomicAdd(arrived, 0) < gridDim.x) __builtin_amdgcn_s_sleep(1);
}

__global__ void traffic(Heap *heap, int *status) {
  for (int pe = 0; pe < roc_shmem_n_pes(); pe++) {
    roc_shmem_long_put_signal_nbi_wg(heap->dest, heap->source, 2000, &heap->signal, 1, ROC_SHMEM_SIGNAL_ADD, pe);
    roc_shmem_long_get_wg(heap->dest + large, heap->source, 2000, pe);
    roc_shmem_long_atomic_fetch_add(&heap->counter, 1, pe);
  }
  roc_shmem_quiet_wg();
  *status = roc_shmem_has_failed();
}

__global__ void reduce(long *values, size_t count, int *status) {
  const int result = roc_shmem_long_sum_reduce_wg(ROC_SHMEM_TEAM_WORLD, values, values, count);
  if (threadIdx.x == 0) *status = result;
}

__global__ void take_lock(Heap *heap, int *status) {
  roc_shmem_set_lock_wg(&heap->kernel_lock);
  roc_shmem_barrier_all_wg();
  *status = roc_shmem_has_failed();
}

namespace {

int kernel_sum(size_t count) {
  std::fill_n(pinned->values, count, me + 1);
  reduce<<<1, 8, 0, stream>>>(pinned->values, count, &pinned->status);
  return judge_sums(finish_kernels(), pinned->values, count);
}

// Each returns nonzero once the job has failed.
const struct Kind {
  const char *name;
  int (*call)();
} kinds[] = {
    {"sync", [] { return shmem_team_sync(SHMEM_TEAM_WORLD); }},
    {"small sum", [] { return host_sum(3); }},
    {"large sum", [] { return host_sum(large); }},
    {"scans",
     [] {
       return shmem_long_sum_exscan(SHMEM_TEAM_WORLD, heap->dest, heap->source, large) |
              shmemx_long_sum_reduce_scatter(SHMEM_TEAM_WORLD, heap->dest, heap->source, large);
     }},
    {"gathers",
     [] {
       return shmem_long_broadcast(SHMEM_TEAM_WORLD, heap->dest, heap->source, large, 1) |
              shmem_long_collect(SHMEM_TEAM_WORLD, heap->dest, heap->source, 1000 * (size_t)me);
     }},
    {"alltoall", [] { return shmem_long_alltoall(SHMEM_TEAM_WORLD, heap->dest, heap->dest, large / 4); }},
    {"heap calls",
     [] {
       void *block = shmem_calloc(100, 8), *grown = block ? shmem_realloc(block, 9000) : nullptr;
       shmem_free(grown ? grown : block);
       return int{!grown};
     }},
    {"teams",
     [] {
       shmem_team_t team;
       const int status = shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, pes, nullptr, 0, &team);
       CHECK_EQUAL(!status, team != SHMEM_TEAM_INVALID);
       shmem_team_destroy(team);
       return status;
     }},
    {"active sets",
     [] {
       static size_t calls;
       shmem_sync(0, 0, pes, heap->dest + (shmemx_failure() ? calls = 0 : calls++));
       return shmemx_failure() ? (calls = 0, 1) : 0;
     }},
    {"lock", [] { return shmem_set_lock(&heap->lock), shmem_barrier_all(), int{shmemx_failure() != nullptr}; }},
    {"wait", [] { return shmem_long_wait_until(&heap->never, SHMEM_CMP_NE, 0), 1; }},
    {"puts", [] { return for_each_peer([](int pe) { shmem_long_put_nbi(heap->dest, heap->source, 8 * large, pe); }); }},
    {"gets",
     [] {
       return for_each_peer([](int pe) { shmem_long_get(std::vector<long>(large).data(), heap->source, large, pe); });
     }},
    {"atomics and signals",
     [] {
       return for_each_peer([](int pe) {
         shmem_long_atomic_fetch_inc(&heap->counter, pe);
         shmem_long_put_signal(heap->dest, heap->source, 2000, &heap->signal, 1, SHMEM_SIGNAL_ADD, pe);
       });
     }},
    {"kernel traffic",
     [] {
       traffic<<<2, 8, 0, stream>>>(heap, &pinned->status);
       return finish_kernels();
     }},
    {"kernel sums", [] { return kernel_sum(3) | kernel_sum(large); }},
    {"kernel lock",
     [] {
       take_lock<<<1, 8, 0, stream>>>(heap, &pinned->status);
       return finish_kernels();
     }},
    {"stream sums", [] { return stream_sum(3) | stream_sum(large); }},
    {"stream alltoallv",
     [] {
       for (int pe = 0; pe < pes; pe++) pinned->counts[pe] = 3000, pinned->starts[pe] = (size_t)pe * large;
       const int status =
           roc_shmem_long_alltoallv_on_stream(ROC_SHMEM_TEAM_WORLD, heap->dest, pinned->counts, pinned->starts,
                                              heap->source, pinned->counts, pinned->starts, stream);
       CHECK_HIP(hipStreamSynchronize(stream));
       return status;
     }},
    {"finalize", nullptr}};
constexpr int rounds = sizeof kinds / sizeof *kinds;

void start(const shmemx_uniqueid_t &id, int rank, int size) {
  shmemx_init_attr_t attributes;
  CHECK(!shmemx_set_attr_uniqueid_args(rank, size, &id, &attributes));
  CHECK(!shmemx_init_attr(SHMEMX_INIT_WITH_UNIQUEID, &attributes));
  CHECK(!shmemx_failure() && shmemx_failed_pe() == -1);
  me = rank, pes = size;
  CHECK((heap = (Heap *)shmem_calloc(1, sizeof *heap)));
}

void open_gpu() {
  CHECK_HIP(hipHostMalloc((void **)&pinned, sizeof *pinned, 0));
  CHECK_HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
}

// Its standard input is a socket to the survivor that started it.
[[noreturn]] void be_victim(int round, int rank, int size, bool makes_id) {
  shmemx_uniqueid_t id;
  if (makes_id)
    CHECK(!shmemx_get_uniqueid(&id) && write(STDIN_FILENO, &id, sizeof id) == sizeof id);
  else
    CHECK(read(STDIN_FILENO, &id, sizeof id) == sizeof id);
  open_gpu();
  start(id, rank, size);
  shmem_barrier_all();
  std::thread([round] {
    CHECK(read(STDIN_FILENO, std::vector<char>(1).data(), 1) == 1);
    usleep(20000 + 1777 * (unsigned)round);
    raise(SIGKILL);
  }).detach();
  for (;;) kinds[round].call ? kinds[round].call() : pause();
}

struct Victim {
  pid_t process = 0;
  int socket = -1;
};

Victim start_victim(int round, int rank, int size, bool makes_id, shmemx_uniqueid_t *id) {
  int ends[2];
  CHECK(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  char name[] = "victim", orders[64];
  snprintf(orders, sizeof orders, "%d %d %d %d", round, rank, size, makes_id);
  Victim victim = {0, ends[0]};
  CHECK(!posix_spawn(&victim.process, "/proc/self/exe", &actions, nullptr,
                     std::vector<char *>{name, orders, nullptr}.data(), environ));
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (makes_id)
    CHECK(read(victim.socket, id, sizeof *id) == sizeof *id);
  else
    CHECK(!shmemx_get_uniqueid(id) && write(victim.socket, id, sizeof *id) == sizeof *id);
  return victim;
}

void lose_a_pe(int round, int rank, int survivors) {
  const int lost = round % (survivors + 1);
  const bool is_parent = rank == round % survivors;
  shmemx_uniqueid_t id;
  const Victim victim = is_parent ? start_victim(round, lost, survivors + 1, round % 3 == 0, &id) : Victim();
  MPI_Bcast(&id, sizeof id, MPI_BYTE, round % survivors, MPI_COMM_WORLD);
  start(id, rank + (rank >= lost), survivors + 1);
  hipStream_t beside;
  CHECK_HIP(hipStreamCreateWithFlags(&beside, hipStreamNonBlocking));
  spin<<<2, 8, 0, beside>>>(heap);
  shmem_barrier_all();
  MPI_Barrier(MPI_COMM_WORLD);
  if (is_parent) CHECK(write(victim.socket, "", 1) == 1);
  if (kinds[round].call) {
    while (!kinds[round].call()) continue;
    CHECK(shmemx_failure() && kinds[round].call());
    CHECK_HIP(hipStreamSynchronize(beside));
    CHECK(!shmem_malloc(8) && shmem_team_sync(SHMEM_TEAM_WORLD) == SHMEMX_ERROR_FAILED);
  } else {
    shmem_long_p(&heap->never, 1, me);
  }
  shmem_finalize();
  CHECK_HIP(hipStreamDestroy(beside));
  CHECK_EQUAL(shmemx_failed_pe(), lost);
  CHECK_THAT(strstr(shmemx_failure(), ("PE " + std::to_string(lost)).c_str()), "%s", shmemx_failure());
  if (!is_parent) return;
  int status;
  CHECK(waitpid(victim.process, &status, 0) == victim.process && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
  close(victim.socket);
}

void go_on_without_it(int rank, int survivors) {
  shmemx_uniqueid_t id;
  if (rank == 0) CHECK(!shmemx_get_uniqueid(&id));
  MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
  start(id, rank, survivors);
  CHECK(!host_sum(large) && !kernel_sum(3) && !stream_sum(5000));
  shmem_finalize();
  CHECK(!shmemx_failure());
}

long entries_in(const char *path) {
  DIR *folder = opendir(path);
  long count = 0;
  while (folder && readdir(folder)) count++;
  CHECK(folder && !closedir(folder));
  return count;
}

long shared_mappings() {
  long count = 0;
  char line[512];
  FILE *file = fopen("/proc/self/maps", "r");
  while (file && fgets(line, sizeof line, file)) count += strstr(line, "/memfd:") || strstr(line, "/SYSV");
  CHECK(file && !fclose(file));
  return count;
}

struct Usage {
  long descriptors = entries_in("/proc/self/fd"), threads = entries_in("/proc/self/task"), mappings = shared_mappings();
#if __GLIBC_PREREQ(2, 33)
  long bytes = (long)(mallinfo2().uordblks + mallinfo2().hblkhd);
#else
  long bytes = mallinfo().uordblks + mallinfo().hblkhd;
#endif
};

Usage settled_usage() {
  MPI_Barrier(MPI_COMM_WORLD);
  // A hub's thread ends just after its last rank has left.
  usleep(200000);
  return {};
}

}  // namespace

int main(int argc, char **argv) {
  int round, rank, size, makes_id;
  // NOLINTNEXTLINE(cert-err34-c): the survivor wrote these.
  if (argc == 2 && sscanf(argv[1], "%d %d %d %d", &round, &rank, &size, &makes_id) == 4)
    be_victim(round, rank, size, makes_id);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  open_gpu();
  // The cpu platform keeps a thread for each resident workgroup, and MPI connects its ranks on first use.
  pinned->status = 0;
  fill_the_gpu<<<16, 1, 0, stream>>>((unsigned *)&pinned->status);
  finish_kernels();
  std::vector<int> all(2 * (size_t)size);
  MPI_Alltoall(all.data(), 1, MPI_INT, all.data() + size, 1, MPI_INT, MPI_COMM_WORLD);
  lose_a_pe(1, rank, size);
  go_on_without_it(rank, size);
  const Usage before = settled_usage();
  int failures = 0;
  for (round = 0; round < rounds; round++) {
    current_case = kinds[round].name;
    if (getenv("TEST_SMALL") && !strstr("puts, gets, kernel traffic", current_case)) continue;
    failures++;
    lose_a_pe(round, rank, size);
    go_on_without_it(rank, size);
  }
  Usage after = settled_usage();
  // On a busy machine, the library's threads may take longer to release what the last job held.
  for (int tries = 0; tries < 50 && (after.descriptors > before.descriptors || after.threads > before.threads); tries++)
    usleep(100000), after = {};
  printf("rank %d after %d failures: %+ld descriptors, %+ld threads, %+ld shared mappings, %+ld bytes\n", rank,
         failures, after.descriptors - before.descriptors, after.threads - before.threads,
         after.mappings - before.mappings, after.bytes - before.bytes);
  current_case = "growth";
  if (after.descriptors > before.descriptors)
    for (const auto &entry : std::filesystem::directory_iterator("/proc/self/fd"))
      printf("rank %d has %s open\n", rank, std::filesystem::read_symlink(entry).c_str());
  CHECK(after.descriptors <= before.descriptors && after.threads <= before.threads &&
        after.mappings <= before.mappings);
  // The allocator counts what its threads have cached as in use.
  CHECK(after.bytes - before.bytes < 128 << 10);
  MPI_Finalize();
}
