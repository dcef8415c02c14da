// Clients bind the API's names to references, and call those on the host and in kernels.
#include <roc_shmem/roc_shmem.hpp>
#include <rocshmem/rocshmem.hpp>

#include "support/check_hip.hpp"

int next_pe_by_host_compiler();

// As in DeepEP, no function is in scope but through its reference.
namespace bound {
#define BIND(name) [[maybe_unused]] static inline const auto &name = rocshmem::rocshmem_##name;
#define BIND_PAIR(name) BIND(name) BIND(ctx_##name)
BIND(get_uniqueid)
BIND(set_attr_uniqueid_args)
BIND(init_attr)
BIND(finalize)
BIND(my_pe)
BIND(n_pes)
BIND(ptr)
BIND(calloc)
BIND(free)
BIND(team_split_strided)
BIND(team_translate_pe)
BIND(team_destroy)
BIND(fence)
BIND(signal_wait_until)
BIND(putmem_signal_on_stream)
BIND(ulonglong_wait_until)
BIND(set_lock)
BIND_PAIR(quiet)
BIND_PAIR(barrier_all)
BIND_PAIR(int_put_nbi)
BIND_PAIR(schar_put_nbi)
BIND_PAIR(long_p)
BIND_PAIR(long_g)
BIND_PAIR(long_atomic_add)
BIND_PAIR(ulong_atomic_add)
BIND_PAIR(uint64_atomic_add)
BIND(wg_ctx_create)
BIND(wg_ctx_destroy)
BIND_PAIR(int_put_nbi_wave)
BIND_PAIR(schar_put_nbi_wave)
BIND_PAIR(getmem_wg)
}  // namespace bound

struct Inbox {
  long value, sum;
  int words[2];
};

// nvcc lets no kernel read a reference at namespace scope, whatever it is bound to.
#ifdef __CUDACC__
#define BOUND(name) rocshmem::rocshmem_##name
#else
#define BOUND(name) bound::name
#endif

__global__ void send(Inbox *inbox, int pe, rocshmem::rocshmem_ctx_t given) {
  __shared__ rocshmem::rocshmem_ctx_t first, second, third;
  BOUND(wg_ctx_create)(0, &first);
  BOUND(wg_ctx_create)(0, &second);
  BOUND(wg_ctx_create)(0, &third);
  BOUND(ctx_int_put_nbi_wave)(first, &inbox->words[1], &inbox->words[0], 1, pe);
  BOUND(long_p)(&inbox->value, short{7}, pe);
  BOUND(fence)();
  BOUND(fence)(pe);
  rocshmem::roc_shmem_fence();
  BOUND(ctx_long_atomic_add)(second, &inbox->sum, 1, pe);
  BOUND(ctx_long_atomic_add)(rocshmem::rocshmem_ctx_array[threadIdx.x], &inbox->sum, 1, pe);
  BOUND(ctx_long_atomic_add)(given, &inbox->sum, 1, pe);
  BOUND(ctx_quiet)(given);
  BOUND(wg_ctx_destroy)(&first);
  BOUND(wg_ctx_destroy)(second);
  // Found by its argument's namespace.
  roc_shmem_wg_ctx_destroy(third);
}

int main(int argc, char **) {
  if (argc > 1) bound::fence();
  rocshmem::rocshmem_init();
  const int me = bound::my_pe(), next = next_pe_by_host_compiler(), threads = 4;
  Inbox *inbox = (Inbox *)bound::calloc(1, sizeof(Inbox)), seen = {0, 0, {100 + me, 0}};
  copy_now(inbox, &seen, sizeof seen);
  bound::barrier_all();

  // Clients read the default context from this address, or take the address for its handle.
  rocshmem::rocshmem_ctx_t read, given = {rocshmem::rocshmem_get_device_ctx(), rocshmem::ROCSHMEM_TEAM_WORLD};
  copy_now(&read, given.ctx_opaque, sizeof read);
  CHECK(read == rocshmem::ROCSHMEM_CTX_DEFAULT);

  send<<<1, threads>>>(inbox, next, given);
  CHECK_HIP(hipDeviceSynchronize());
  bound::long_atomic_add(&inbox->sum, 4, next);
  bound::ctx_long_atomic_add(given, &inbox->sum, 6, next);
  bound::barrier_all();

  copy_now(&seen, inbox, sizeof seen);
  CHECK_EQUAL(seen.value, 7);
  CHECK_EQUAL(seen.sum, 3 * threads + 10);
  CHECK_EQUAL(seen.words[1], 100 + (me + bound::n_pes() - 1) % bound::n_pes());
  bound::free(inbox);
  bound::finalize();
}
