/* Work that the GPU does for a host call, which waits for it. None of it needs room on a GPU that waiting kernels fill;
 * see rs_errand. */
#ifndef RS_ERRANDS_H
#define RS_ERRANDS_H

#include "device/kernels/kernels.h"
#include "transport/local/access.h"

/* The value with which the counters' `errand_claim` starts. */
#define RS_FIRST_ERRAND RS_FIRST_COUNT

struct rs_errands {
  pthread_mutex_t lock;
  struct rs_errand *errand; /* the mailbox's, at the host's address */
  uint64_t *spare_word;     /* any word, at the GPU's */
  uint32_t number;          /* of the next errand */
  /* A helper kernel that has found no room stays here, so no copy may share this stream. It is null until first used.
   */
  hipStream_t stream;
};
void rs_errands_open(struct rs_errands *errands, struct rs_errand *errand, uint64_t *spare_word);

/* Performs an atomic on a word that the GPU has mapped at that address, and returns the old value. */
uint64_t rs_errand_atomic(struct rs_job *job, char *word, const struct rs_atomic *atomic);

/* Launches a helper kernel that claims the errand of that number. */
typedef hipError_t rs_helper_launcher(uint32_t errand, const void *argument, struct rs_launch on);
/* Runs that kernel to its end. False if waiting kernels leave no room for it: it will then never do its work. */
bool rs_errand_try(struct rs_job *job, rs_helper_launcher *launch, const void *argument);

#endif
