// Passes a token round a ring of PEs from inside a kernel: ring [laps]
//
// The smallest complete program. Memory from the symmetric heap has the same address in a call whichever PE it names,
// so a PE writes to its neighbour's mailbox by naming its own.
#include "common.hpp"

using namespace rocshmem;

struct Mailbox {
  long token;
  int lap;  // the lap that `token` belongs to
};

__device__ long receive(Mailbox *mailbox, int lap) {
  roc_shmem_int_wait_until(&mailbox->lap, ROC_SHMEM_CMP_EQ, lap);
  return mailbox->token;
}

__device__ void send(Mailbox *mailbox, long token, int lap, int pe) {
  roc_shmem_long_p(&mailbox->token, token, pe);
  // Puts may arrive in any order. The fence keeps the flag from overtaking the token.
  roc_shmem_fence();
  roc_shmem_int_p(&mailbox->lap, lap, pe);
}

// Each PE adds its number, plus one, to the token as it passes.
__global__ void pass_token(Mailbox *mailbox, int laps) {
  const int me = roc_shmem_my_pe(), next = (me + 1) % roc_shmem_n_pes();
  long token = 0;
  for (int done = 0; done < laps; done++) {
    if (me != 0) token = receive(mailbox, done + 1);
    send(mailbox, token + me + 1, done + 1, next);
    if (me == 0) token = receive(mailbox, done + 1);
  }
}

int main(int argc, char **argv) {
  roc_shmem_init();
  const int laps = argument(argc, argv, 1, 100, "usage: ring [laps]");
  Mailbox *mailbox = symmetric<Mailbox>(1);

  pass_token<<<1, 1>>>(mailbox, laps);
  finish_kernels();

  bool correct = true;
  if (roc_shmem_my_pe() == 0) {
    const long pes = roc_shmem_n_pes(), token = download(mailbox, 1)[0].token;
    correct = token == laps * pes * (pes + 1) / 2;
    printf("ring: the token is %ld after %d laps of %ld PEs: %s\n", token, laps, pes, correct ? "correct" : "WRONG");
  }
  roc_shmem_free(mailbox);
  roc_shmem_finalize();
  return !correct;
}
