// Jobs beside the default one. Their handles are for host calls and stream calls.

using RS_API(job_t) = rs_job_handle;
using RS_API(job_options_t) = rs_job_options;
RS_HANDLE rs_job_handle RS_CONSTANT(JOB_DEFAULT) = RS_JOB_DEFAULT;
constexpr rs_job_options RS_CONSTANT(JOB_OPTIONS_INITIALIZER) = RS_JOB_OPTIONS_INITIALIZER;
constexpr int RS_CONSTANT(CURRENT_GPU) = RS_CURRENT_GPU;
constexpr int RS_CONSTANT(NO_GPU) = RS_NO_GPU;
constexpr int RS_CONSTANT(HEAP_AUTO) = RS_HEAP_AUTO;
constexpr int RS_CONSTANT(HEAP_DEVICE) = RS_HEAP_DEVICE;
constexpr int RS_CONSTANT(HEAP_HOST) = RS_HEAP_HOST;

static inline int RS_API(job_create)(const detail::UniqueId *id, int rank, int size, const rs_job_options *options,
                                     rs_job_handle *job) {
  const rs_init_options all = {RS_INIT_USES_HIP, nullptr, id, rank, size, options};
  return roc_shmem_host_job_create(__func__, &all, job);
}
static inline int RS_API(job_destroy)(rs_job_handle job) { return roc_shmem_host_job_destroy(__func__, job); }
static inline rs_team_handle RS_API(job_team)(rs_job_handle job) { return roc_shmem_host_job_team(__func__, job); }
static inline detail::Context RS_API(job_ctx)(rs_job_handle job) {
  rs_context_handle context = roc_shmem_host_job_context(__func__, job);
  return {context, context};
}
static inline void *RS_API(job_malloc)(rs_job_handle job, size_t size) {
  return roc_shmem_host_allocate(__func__, job, 1, size, sizeof(void *), false);
}
static inline void *RS_API(job_calloc)(rs_job_handle job, size_t count, size_t size) {
  return roc_shmem_host_allocate(__func__, job, count, size, sizeof(void *), true);
}
static inline void RS_API(job_free)(rs_job_handle job, void *ptr) { roc_shmem_host_free(__func__, job, ptr); }
static inline void *RS_API(job_register)(rs_job_handle job, void *addr, size_t length) {
  return roc_shmem_host_register(__func__, job, addr, length) ? nullptr : addr;
}
static inline int RS_API(job_unregister)(rs_job_handle job, void *addr) {
  return roc_shmem_host_unregister(__func__, job, addr);
}
static inline int RS_API(job_attach)(rs_job_handle job, void *buffer, size_t bytes, rs_attachment *attachment) {
  return roc_shmem_host_job_attach(__func__, job, buffer, bytes, attachment);
}
static inline const char *RS_API(job_failure)(rs_job_handle job) { return roc_shmem_host_failure(job); }
static inline int RS_API(job_failed_pe)(rs_job_handle job) { return roc_shmem_host_failed_pe(job); }
static inline void RS_API(job_abort)(rs_job_handle job) {
  roc_shmem_host_fail(__func__, job, "it has aborted the job");
}
