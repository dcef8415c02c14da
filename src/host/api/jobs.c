/* <shmemx.h>: jobs beside the default one. */
#include <shmemx.h>

int shmemx_job_create(const shmemx_uniqueid_t *id, int rank, int size, const shmemx_job_options_t *options,
                      shmemx_job_t *job) {
  return roc_shmem_host_job_create(__func__, &(struct rs_init_options){0, NULL, id, rank, size, options}, job);
}

int shmemx_job_destroy(shmemx_job_t job) { return roc_shmem_host_job_destroy(__func__, job); }
shmem_team_t shmemx_job_team(shmemx_job_t job) { return roc_shmem_host_job_team(__func__, job); }
shmem_ctx_t shmemx_job_ctx(shmemx_job_t job) { return roc_shmem_host_job_context(__func__, job); }
void *shmemx_job_malloc(shmemx_job_t job, size_t size) {
  return roc_shmem_host_allocate(__func__, job, 1, size, sizeof(void *), 0);
}
void *shmemx_job_calloc(shmemx_job_t job, size_t count, size_t size) {
  return roc_shmem_host_allocate(__func__, job, count, size, sizeof(void *), 1);
}
void shmemx_job_free(shmemx_job_t job, void *ptr) { roc_shmem_host_free(__func__, job, ptr); }
void *shmemx_job_register(shmemx_job_t job, void *addr, size_t length) {
  return roc_shmem_host_register(__func__, job, addr, length) ? NULL : addr;
}
int shmemx_job_unregister(shmemx_job_t job, void *addr) { return roc_shmem_host_unregister(__func__, job, addr); }
const char *shmemx_job_failure(shmemx_job_t job) { return roc_shmem_host_failure(job); }
int shmemx_job_failed_pe(shmemx_job_t job) { return roc_shmem_host_failed_pe(job); }
void shmemx_job_abort(shmemx_job_t job) { roc_shmem_host_fail(__func__, job, "it has aborted the job"); }

int shmemx_job_attach(shmemx_job_t job, void *buffer, size_t bytes, shmemx_attachment_t *attachment) {
  return roc_shmem_host_job_attach(__func__, job, buffer, bytes, attachment);
}
