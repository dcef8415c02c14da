/* Who updates a word of the heap atomically. GPU, CPU and adapter atomics do not exclude each other on a discrete GPU's
 * memory, so each word has one agent. */
#ifndef RS_ATOMICS_H
#define RS_ATOMICS_H

#include "transport/local/segments.h"

/* For a caller on the word's node. For any other it is the owner. */
enum rs_agent {
  RS_AGENT_CALLER, /* whoever has it mapped */
  RS_AGENT_GPU,    /* the caller's GPU; for the host, through a helper kernel */
  RS_AGENT_OWNER   /* the CPU of the PE that it belongs to */
};

/* Who may be updating the word at the same time. */
enum rs_domain {
  RS_DOMAIN_JOB,     /* any PE: the library's locks */
  RS_DOMAIN_PROGRAM, /* the same, unless the program promises otherwise with ROC_SHMEM_ATOMICS */
  RS_DOMAIN_NODE,    /* only the PEs of its node: contexts of the shared team */
  RS_DOMAINS
};

/* At init. `is_held_back` says that operations must pass through the CPU's router. */
void rs_atomics_choose(struct rs_job *job, bool has_discrete_gpus, bool all_have_gpus, int nodes, bool is_held_back);
enum rs_agent rs_agent_for(struct rs_job *job, enum rs_domain domain);
/* Whether this PE's kernels may update mapped words themselves. The GPU must be open. */
bool rs_kernels_may_update(struct rs_job *job, enum rs_domain domain);
/* The rule in words, to follow "atomics by". */
const char *rs_atomics_agent(struct rs_job *job);

#endif
