#include "host/bootstrap/bootstrap.h"

#include <errno.h>
#include <string.h>
#include <sys/random.h>

#include "host/bootstrap/init_watch.h"

static void *gather(const struct rs_group *group, const void *mine, size_t bytes) {
  struct rs_job *job = group->job;
  void *all = rs_allocate((size_t)group->size, bytes);
  rs_init_watch_progress(job);
  const enum rs_status status = rs_status() ? rs_status() : job->bootstrap->allgather(job, mine, all, bytes);
  rs_init_watch_progress(job);
  if (!status) return all;
  free(all);
  return NULL;
}

void rs_bootstrap_use(struct rs_job *job, int rank, int size, struct rs_bootstrap bootstrap) {
  job->pe = rank, job->n_pes = size;
  bootstrap.group = (struct rs_group){.job = job, .size = size, .rank = rank, .gather = gather};
  *RS_JOB_NEW(job, job->bootstrap) = bootstrap;
}

void rs_bootstrap_secret(void *secret, size_t bytes) {
  if (getrandom(secret, bytes, 0) != (ssize_t)bytes) rs_fatal("getrandom failed: %s", strerror(errno));
}
