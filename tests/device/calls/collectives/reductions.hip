// Reductions and scans.
#include <cmath>

#include "device/calls/harness/script.hpp"

namespace {

// A different type at each scope.
template <Scope S>
using Summed = std::conditional_t<S == per_wave, short, std::conditional_t<S == per_thread, long, float>>;

struct Sum {
  template <Scope S>
  ANYWHERE int operator()(Caller<S>, roc_shmem_team_t team, const Step &s) const {
    auto *dest = reinterpret_cast<Summed<S> *>(s.dest), *source = reinterpret_cast<Summed<S> *>(s.source);
    const roc_shmem_ctx_t context = ROC_SHMEM_CTX_DEFAULT;
    switch (s.kind) {
      case Kind::reduce: return SCOPED(roc_shmem_sum_reduce, team, dest, source, s.count);
      case Kind::inscan: return SCOPED(roc_shmem_sum_inscan, team, dest, source, s.count);
      case Kind::exscan: return SCOPED(roc_shmem_sum_exscan, team, dest, source, s.count);
      default: return SCOPED(roc_shmem_ctx_sum_reduce_scatter, context, team, dest, source, s.count);
    }
  }
};

void add_sums(Script &script, size_t count) {
  for (bool in_place : {false, true}) {
    for (Kind kind : {Kind::reduce, Kind::inscan, Kind::exscan}) script.add(kind, count, ROC_SHMEM_SUM, in_place);
  }
  script.add(Kind::reduce_scatter, count, ROC_SHMEM_SUM);
}

template <class T, int op>
struct Reduce {
  __device__ int operator()(Caller<per_workgroup>, roc_shmem_team_t team, const Step &s) const {
    T *dest = reinterpret_cast<T *>(s.dest), *source = reinterpret_cast<T *>(s.source);
    if constexpr (op == ROC_SHMEM_SUM) return roc_shmem_sum_reduce_wg(team, dest, source, s.count);
    if constexpr (op == ROC_SHMEM_PROD) return roc_shmem_prod_reduce_wg(team, dest, source, s.count);
    if constexpr (op == ROC_SHMEM_MIN) return roc_shmem_min_reduce_wg(team, dest, source, s.count);
    if constexpr (op == ROC_SHMEM_MAX) return roc_shmem_max_reduce_wg(team, dest, source, s.count);
    if constexpr (op == ROC_SHMEM_AND) return roc_shmem_and_reduce_wg(team, dest, source, s.count);
    if constexpr (op == ROC_SHMEM_OR) return roc_shmem_or_reduce_wg(team, dest, source, s.count);
    if constexpr (op == ROC_SHMEM_XOR) return roc_shmem_xor_reduce_wg(team, dest, source, s.count);
  }
};

template <class T, int op>
void reduce_in_kernel() {
  note("operator %d on %zu bytes", op, sizeof(T));
  Script script(ROC_SHMEM_TEAM_WORLD, element_of<T>());
  script.add(Kind::reduce, 3, op).add(Kind::reduce, 301, op, true);
  play<per_workgroup, Reduce<T, op>>(script);
}

struct Rounded {
  float *values;
  size_t count;

  template <Scope S>
  ANYWHERE void operator()(Caller<S> self) const {
    if (self.index == 0) EXPECT(SCOPED(roc_shmem_float_sum_reduce, ROC_SHMEM_TEAM_WORLD, values, values, count), 0);
  }
};

template <Scope S>
void check_rounding() {
  const Counts counts = counts_for(sizeof(float));
  for (size_t count : {counts.small, counts.medium, counts.large}) {
    note("%zu elements at %s scope", count, name_of(S));
    std::vector<float> terms(count);
    uint64_t random = job.me;
    for (float &term : terms) term = float(1 + next_random(&random) % 1000003) / float(1 + next_random(&random) % 997);
    const Array<float> values(terms);
    run<S>(Rounded{values, count});

    const std::vector<float> all_terms = gather(terms), sums = gather(values.values());
    for (size_t i = 0; i < count; i++) {
      double exact = 0;
      for (int pe = 0; pe < job.pes; pe++) {
        exact += all_terms[pe * count + i];
        CHECK_THAT(sums[pe * count + i] == sums[i], "element %zu differs between PEs 0 and %d", i, pe);
      }
      CHECK_THAT(std::fabs(sums[i] - exact) <= 1e-6 * exact, "element %zu is %.9g, not %.9g", i, sums[i], exact);
    }
  }
}

void check_name(const char *name, Element element, int op, const std::vector<Kind> &kinds, HostCall call) {
  static int seen;
  if (job.small && seen++ % 11) return;
  note("%s", name);
  Script script(ROC_SHMEM_TEAM_WORLD, element);
  for (Kind kind : kinds) script.add(kind, 19, op);
  perform_and_check(script, call);
}

}  // namespace

CASE_AT_EACH_SCOPE(sums_of_every_size) {
  note("%s scope", name_of(S));
  const Counts counts = counts_for(sizeof(Summed<S>));
  Script script(ROC_SHMEM_TEAM_WORLD, element_of<Summed<S>>());
  for (size_t count : {counts.small, counts.medium, size_t(0), size_t(1)}) add_sums(script, count);
  if (S != per_thread || !job.small) {
    for (bool in_place : {false, true}) script.add(Kind::reduce, counts.large, ROC_SHMEM_SUM, in_place);
    const Kind chunked[] = {Kind::inscan, Kind::reduce_scatter, Kind::inscan, Kind::exscan};
    script.add(chunked[S], counts.large, ROC_SHMEM_SUM, S >= per_wave);
  }
  for (int i = 0; i < (job.small ? 4 : 20); i++) script.add(Kind::reduce, 1 + i % 3, ROC_SHMEM_SUM, i % 2);
  play<S, Sum>(script);
}

CASE_AT_EACH_SCOPE(sums_on_several_teams) {
  note("%s scope", name_of(S));
  const Counts counts = counts_for(sizeof(Summed<S>));
  play_on_every_team<S, Sum>(element_of<Summed<S>>(), [&](Script &script) {
    add_sums(script, counts.small);
    if (!job.small) script.add(Kind::reduce, counts.medium, ROC_SHMEM_SUM, true);
    if (!job.small && S == per_workgroup) script.add(Kind::reduce, counts.large, ROC_SHMEM_SUM);
  });
}

CASE(every_operator_in_kernels) {
  reduce_in_kernel<signed char, ROC_SHMEM_MIN>();
  reduce_in_kernel<unsigned, ROC_SHMEM_MAX>();
  reduce_in_kernel<double, ROC_SHMEM_PROD>();
  reduce_in_kernel<unsigned char, ROC_SHMEM_AND>();
  reduce_in_kernel<int, ROC_SHMEM_OR>();
  reduce_in_kernel<uint64_t, ROC_SHMEM_XOR>();
  reduce_in_kernel<__half, ROC_SHMEM_SUM>();
  reduce_in_kernel<hip_bfloat16, ROC_SHMEM_MAX>();
}

CASE(every_pe_gets_the_same_bits) {
  check_rounding<on_host>();
  check_rounding<per_workgroup>();
}

CASE(every_reduction_on_the_host) {
#define CHECK_REDUCTION(name, T, suffix, op, ...)                                                                 \
  check_name(#name #suffix, element_of<T>(), op, {Kind::reduce, Kind::reduce_scatter},                            \
             [](roc_shmem_team_t team, const Step &s, hipStream_t) {                                              \
               T *dest = reinterpret_cast<T *>(s.dest), *source = reinterpret_cast<T *>(s.source);                \
               if (s.kind == Kind::reduce) return roc_shmem_##name##suffix##_reduce(team, dest, source, s.count); \
               return roc_shmem_ctx_##name##suffix##_reduce_scatter(ROC_SHMEM_CTX_DEFAULT, team, dest, source,    \
                                                                    s.count);                                     \
             });
#define CHECK_SCANS(name, T, ...)                                                                             \
  check_name(#name " scans", element_of<T>(), ROC_SHMEM_SUM, {Kind::inscan, Kind::exscan},                    \
             [](roc_shmem_team_t team, const Step &s, hipStream_t) {                                          \
               T *dest = reinterpret_cast<T *>(s.dest), *source = reinterpret_cast<T *>(s.source);            \
               if (s.kind == Kind::inscan) return roc_shmem_##name##_sum_inscan(team, dest, source, s.count); \
               return roc_shmem_##name##_sum_exscan(team, dest, source, s.count);                             \
             });
  RS_REDUCTIONS_OF(RS_INTEGER_TYPES, ORDERED_TYPES, ARITHMETIC_TYPES, CHECK_REDUCTION, )
  ARITHMETIC_TYPES(CHECK_SCANS, )
}
