#include "common/job.h"

enum { ALIGNMENT = 128 };

struct rs_job_block {
  struct rs_job_block *next;
};

void *rs_job_allocate(struct rs_job *job, size_t count, size_t size) {
  struct rs_job_block *block = rs_allocate(1, ALIGNMENT + count * size);
  block->next = job->blocks;
  while (!atomic_compare_exchange_weak(&job->blocks, &block->next, block)) continue;
  return (void *)rs_round_up((uintptr_t)(block + 1), ALIGNMENT);
}

void rs_job_free_memory(struct rs_job *job) {
  for (struct rs_job_block *block; (block = job->blocks); free(block)) job->blocks = block->next;
}
