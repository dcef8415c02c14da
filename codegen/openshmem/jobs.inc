/* The calls of <shmemx.h> for jobs beside the default one. */

int shmemx_job_create(const shmemx_uniqueid_t *id, int rank, int size, const shmemx_job_options_t *options,
                      shmemx_job_t *job);
int shmemx_job_destroy(shmemx_job_t job);
shmem_team_t shmemx_job_team(shmemx_job_t job);
shmem_ctx_t shmemx_job_ctx(shmemx_job_t job);
void *shmemx_job_malloc(shmemx_job_t job, size_t size);
void *shmemx_job_calloc(shmemx_job_t job, size_t count, size_t size);
void shmemx_job_free(shmemx_job_t job, void *ptr);
void *shmemx_job_register(shmemx_job_t job, void *addr, size_t length);
int shmemx_job_unregister(shmemx_job_t job, void *addr);
int shmemx_job_attach(shmemx_job_t job, void *buffer, size_t bytes, shmemx_attachment_t *attachment);
const char *shmemx_job_failure(shmemx_job_t job);
int shmemx_job_failed_pe(shmemx_job_t job);
void shmemx_job_abort(shmemx_job_t job);
