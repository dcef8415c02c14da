// The other names of the HIP API: the forms of AMD's earlier releases, and its current prefix.
// These also show that checked kernels accept correct calls.
#define ROC_SHMEM_CHECK
#include <roc_shmem.hpp>
#include <rocshmem/rocshmem.hpp>

#include "device/calls/harness/script.hpp"

namespace {

// The even PEs, as an active set.
struct ActiveSet {
  int size;
  long *sync;
  int *work;
};

enum Form { active_set, to_all, wg_prefix, current_prefix };

struct OldCollectives {
  Form form;
  ActiveSet set;
  Steps script;

  template <Scope S>
  ANYWHERE void operator()(Caller<S> self) const {
    const roc_shmem_ctx_t context = ROC_SHMEM_CTX_DEFAULT;
    const roc_shmem_team_t team = script.team;
    for (int i = 0; i < script.count; i++) {
      const Step s = script.steps[i];
      int *dest = reinterpret_cast<int *>(s.dest), *source = reinterpret_cast<int *>(s.source);
      const int count = int(s.count);
      // Consecutive calls on an active set may not share their work arrays.
      long *sync = set.sync + i * ROC_SHMEM_REDUCE_SYNC_SIZE;
      int *work = set.work + i * ROC_SHMEM_REDUCE_MIN_WRKDATA_SIZE;
      if constexpr (S == on_host) {
        if (form == active_set && s.kind == Kind::broadcast) {
          roc_shmem_ctx_int_broadcast(context, dest, source, count, s.detail, 0, 1, set.size, sync);
        } else if (form == active_set) {
          roc_shmem_ctx_int_sum_to_all(context, dest, source, count, 0, 1, set.size, work, sync);
        } else if (form == to_all) {
          EXPECT(roc_shmem_ctx_int_sum_to_all(context, team, dest, source, count), 0);
        } else {
          EXPECT(rocshmem_ctx_int_sum_reduce(ROCSHMEM_CTX_DEFAULT, team, dest, source, count), ROCSHMEM_SUCCESS);
        }
      } else {
        if (form == active_set && s.kind == Kind::broadcast) {
          roc_shmem_ctx_int_wg_broadcast(context, dest, source, count, s.detail, 0, 1, set.size, sync);
        } else if (form == active_set) {
          roc_shmem_ctx_int_sum_wg_to_all(context, dest, source, count, 0, 1, set.size, work, sync);
        } else if (form == to_all) {
          EXPECT(roc_shmem_ctx_int_sum_wg_to_all(context, team, dest, source, count), 0);
        } else if (form == current_prefix) {
          EXPECT(rocshmem_ctx_int_sum_reduce_wg(ROCSHMEM_CTX_DEFAULT, team, dest, source, count), ROCSHMEM_SUCCESS);
        } else if (s.kind == Kind::broadcast) {
          EXPECT(roc_shmem_ctx_int_wg_broadcast(context, team, dest, source, count, s.detail), 0);
        } else if (s.kind == Kind::fcollect) {
          EXPECT(roc_shmem_ctx_int_wg_fcollect(context, team, dest, source, count), 0);
        } else if (s.kind == Kind::alltoall) {
          EXPECT(roc_shmem_ctx_int_wg_alltoall(context, team, dest, source, count), 0);
        } else {
          EXPECT(roc_shmem_ctx_int_sum_wg_reduce(context, team, dest, source, count), 0);
        }
      }
    }
  }
};

template <Scope S>
void check_form(Form form) {
  note("form %d at %s scope", form, name_of(S));
  const int size = (job.pes + 1) / 2, most_steps = 10;
  const Team evens(0, 2, size);
  Script script(form == active_set ? evens : ROC_SHMEM_TEAM_WORLD, element_of<int>());
  for (size_t count : {3, 500}) {
    script.add(Kind::reduce, count, ROC_SHMEM_SUM).add(Kind::reduce, count, ROC_SHMEM_SUM, true);
    if (form == active_set || form == wg_prefix) script.add(Kind::broadcast, count, int(count));
    if (form == wg_prefix) script.add(Kind::fcollect, count).add(Kind::alltoall, count);
  }
  const std::vector<long> at_rest(most_steps * ROC_SHMEM_REDUCE_SYNC_SIZE, ROC_SHMEM_SYNC_VALUE);
  const Array<long> sync(at_rest);
  const Array<int> work(most_steps * ROC_SHMEM_REDUCE_MIN_WRKDATA_SIZE);
  run<S>(OldCollectives{form, {size, sync, work}, script.load()}, {dim3(1), dim3(70)});
  script.check(false);
  sync.expect(at_rest);
}

// A kernel as AMD's earlier programs write one. Each stage passes `count` numbers on to the next PE.
struct OldKernel {
  static constexpr int count = 50, stages = 5;
  Job job;
  int *rows;

  __device__ void operator()(Caller<per_workgroup> self) const {
    __shared__ roc_shmem_ctx_t context;
    int provided = -1;
    roc_shmem_wg_init_thread(ROC_SHMEM_THREAD_MULTIPLE, &provided);
    EXPECT(provided, ROC_SHMEM_THREAD_MULTIPLE);
    roc_shmem_wg_ctx_create(ROC_SHMEM_CTX_WG_PRIVATE, &context);
    const int next = job.ahead(1), previous = job.behind(1);
    const bool first_wave = self.lane < warpSize;

    roc_shmemx_ctx_int_put_nbi_wg(context, rows + count, rows, count, next);
    roc_shmem_ctx_wg_barrier_all(context);
    if (first_wave) roc_shmemx_putmem_wave(rows + 2 * count, rows + count, count * sizeof(int), next);
    roc_shmem_wg_barrier_all();
    roc_shmemx_int_get_wg(rows + 3 * count, rows + 2 * count, count, previous);
    roc_shmem_ctx_threadfence_system(context);
    roc_shmem_ctx_wg_team_sync(context, ROC_SHMEM_TEAM_WORLD);
    if (first_wave)
      rocshmem_ctx_getmem_wave(context, rows + 4 * count, rows + 3 * count, count * sizeof(int), previous);
    roc_shmem_wg_sync_all();

    roc_shmem_wg_ctx_destroy(context);
    roc_shmem_wg_finalize();
  }
};

}  // namespace

CASE(earlier_collectives) {
  for (Form form : {active_set, to_all, current_prefix}) check_form<on_host>(form);
  for (Form form : {active_set, to_all, wg_prefix, current_prefix}) check_form<per_workgroup>(form);
}

CASE(earlier_transfers_and_barriers) {
  std::vector<int> numbers(OldKernel::count * OldKernel::stages);
  for (int i = 0; i < OldKernel::count; i++) numbers[i] = job.me * 1000 + i;
  const Array<int> rows(numbers);
  run<per_workgroup>(OldKernel{job, rows}, {dim3(1), dim3(100)});
  for (size_t i = 0; i < numbers.size(); i++) {
    numbers[i] = job.behind(int(i / OldKernel::count)) * 1000 + int(i % OldKernel::count);
  }
  rows.expect(numbers);
}

CASE(both_prefixes_name_one_library) {
  CHECK_EQUAL(rocshmem_my_pe(), job.me);
  long *word = static_cast<long *>(rocshmem_calloc(1, sizeof(long)));
  rocshmem_team_t team;
  CHECK_EQUAL(rocshmem_team_split_strided(ROCSHMEM_TEAM_WORLD, 0, 1, job.pes, nullptr, 0, &team), 0);
  rocshmem_long_atomic_add(word, 2, 0);
  roc_shmem_long_atomic_add(word, 3, 0);
  roc_shmem_barrier(team);
  CHECK_EQUAL(rocshmem_long_g(word, 0), 5 * job.pes);
  roc_shmem_team_destroy(team);
  roc_shmem_free(word);
}
