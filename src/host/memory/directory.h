/* Each PE lists the buffers that it has attached or registered in a directory in its control segment. There the PEs of
 * its node learn how to map one, and whether it is still listed. */
#ifndef RS_DIRECTORY_H
#define RS_DIRECTORY_H

#include "transport/ipc.h"

struct rs_listing {
  uint64_t address; /* on the network; zero unless it is listed */
  char *buffer;
  bool is_symmetric; /* it lies in the heap or the globals */
  uint64_t place;    /* its address there, or else its offset in the device allocation */
  struct rs_ipc_handle allocation;
  uint64_t identity; /* of the device allocation, among all that its PE ever makes */
};

void rs_directory_open(struct rs_job *job);
/* Unmaps other PEs' memory. */
void rs_directory_close(struct rs_job *job);

/* Fills all but the listing's address, and the RS_ATTACHED_ flags that describe the memory. It warns if it fails. */
enum rs_status rs_describe_buffer(struct rs_job *job, char *buffer, size_t bytes, struct rs_listing *listing,
                                  uint32_t *flags);
void rs_directory_add(struct rs_job *job, struct rs_listing listing, rs_address address);
/* False if it was not listed. */
bool rs_directory_remove(struct rs_job *job, rs_address address);

/* The rest is for a PE of this node. */
bool rs_directory_lists(struct rs_job *job, int pe, rs_address address);
/* Where HIP reaches a listed buffer; or null, with the reason in `problem` if it is device memory. */
char *rs_directory_map(struct rs_job *job, int pe, rs_address address, struct rs_text *problem);
/* Where kernels read a word that holds `address` for as long as that is listed. The GPU must be open. */
const uint64_t *rs_directory_word_for_gpu(struct rs_job *job, int pe, rs_address address);
/* A mapping keeps its memory from being reused. This closes those in which nothing is listed any more. */
void rs_directory_sweep(struct rs_job *job);

#endif
