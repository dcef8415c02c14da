// A program that goes on using the library while it exits. ENDING, in the environment, is one of:
//   returns        it never finalizes
//   starts_early   the same, and it calls init from a static constructor
//   finalizes      a static object that is older than init finalizes
//   outlives_hip   the same, when HIP has stopped answering
//   fails          PE 1 exits with 7, and a static object that is younger than init finalizes
#include <hip/hip_runtime_api.h>
#include <shmem.h>
#include <unistd.h>

#include "support/check.h"

namespace {

long *word;

bool ending_is(const char *name) {
  const char *ending = getenv("ENDING");
  return ending && !strcmp(ending, name);
}

void pass_on(long *symmetric) {
  static long round;
  shmem_long_p(symmetric, ++round, 1 - shmem_my_pe());
  shmem_barrier_all();
  CHECK_EQUAL(*symmetric, round);
  shmem_barrier_all();
}

void communicate(const char *who) {
  pass_on(word);
  if (shmem_my_pe() == 0) printf("%s communicated\n", who);
}

struct Older {
  Older() noexcept {
    if (ending_is("starts_early")) shmem_init();
  }
  ~Older() {
    if (ending_is("fails")) return;
    communicate("the static destructor");
    if (!ending_is("finalizes") && !ending_is("outlives_hip")) return;
    shmem_finalize();
    shmem_free(word);
    if (!ending_is("finalizes")) return;
    shmem_init();
    shmem_barrier_all();
    shmem_finalize();
  }
} older;

struct Younger {
  ~Younger() {
    shmem_free(word);
    shmem_finalize();
  }
};

__attribute__((destructor)) void last_of_all() {
  if (ending_is("returns") || ending_is("starts_early")) communicate("the ELF destructor");
}

}  // namespace

// `global` is one of the executable's.
extern "C" void run_job(long *global) {
  if (!ending_is("fails")) CHECK_EQUAL(atexit([] { communicate("the exit handler"); }), 0);
  if (!ending_is("starts_early")) shmem_init();
  word = (long *)shmem_calloc(1, sizeof *word);
  pass_on(global);
  // During exit, the cpu platform's HIP fails a call that would wait for this.
  if (ending_is("outlives_hip") && shmem_my_pe() == 1) {
    hipStream_t stream;
    CHECK_EQUAL(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking), hipSuccess);
    CHECK_EQUAL(hipLaunchHostFunc(
                    stream, [](void *) { sleep(1000); }, nullptr),
                hipSuccess);
  }
  if (!ending_is("fails")) return;
  static const Younger younger;
  if (shmem_my_pe() == 1) exit(7);
  shmem_long_wait_until(word, SHMEM_CMP_EQ, -1);
}
