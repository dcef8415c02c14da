/* Where the PEs are: their hosts, nodes and GPUs. */
#ifndef RS_TOPOLOGY_H
#define RS_TOPOLOGY_H

#include "common/job.h"

struct rs_place {
  char host_name[64];
  char bus_id[16]; /* its GPU's PCI address; empty if it uses none */
  bool is_coherent, is_visible;
  int compute_units; /* zero if it uses no GPU */
};

struct rs_topology {
  struct rs_place *places; /* by PE */
  bool wants_gpus;         /* some PE came through the HIP API, has device code, or was told to use a device heap */
  int nodes, most_locals;  /* the job's nodes, and the PEs of the largest */
  int numa_node;           /* of this PE's GPU; negative if unknown */
};

/* Collective. Gives the job its key and its topology, and each peer its host and its intended node. It opens this PE's
 * GPU if the job wants them. `by_rank` is RS_INIT_GPU_BY_RANK. */
enum rs_status rs_topology_discover(struct rs_job *job, bool wants_gpu, bool by_rank);

/* Again, after a node has been split. */
void rs_count_nodes(struct rs_job *job);

/* How many PEs use this PE's GPU, itself included. */
int rs_gpu_sharers(struct rs_job *job);
/* Whether and, or and xor reach every heap that this PE's GPU has mapped. PCIe drops them without a word. */
bool rs_links_carry_bitwise_atomics(struct rs_job *job);

#endif
