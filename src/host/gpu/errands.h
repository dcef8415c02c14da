/* Work that the GPU does for a host call, which waits for it. None of it needs room on a GPU that waiting kernels fill;
 * see rs_errand. */
#ifndef RS_ERRANDS_H
#define RS_ERRANDS_H

#include <hip/hip_runtime_api.h>
#include <roc_shmem/device/abi/state.h>

#include "transport/local/access.h"

/* The value with which the counters' `errand_claim` starts. */
#define RS_FIRST_ERRAND RS_FIRST_COUNT

/* `errand` is the host's address of the mailbox's, and `spare_word` the GPU's address of any word. */
void rs_errands_open(struct rs_errand *errand, uint64_t *spare_word);
void rs_errands_close(void);

/* Performs an atomic on a word that the GPU has mapped at that address, and returns the old value. */
uint64_t rs_errand_atomic(char *word, const struct rs_atomic *atomic);

/* Launches a helper kernel that claims the errand of that number. */
typedef hipError_t rs_helper_launcher(uint32_t errand, const void *argument, hipStream_t stream);
/* Runs that kernel to its end. False if waiting kernels leave no room for it: it will then never do its work. */
bool rs_errand_try(rs_helper_launcher *launch, const void *argument);

#endif
