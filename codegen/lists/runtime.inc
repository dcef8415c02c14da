// Start-up, queries, memory, teams, contexts and ordering.

static inline void RS_API(init)() { detail::init(__func__, nullptr); }
static inline void RS_API(init)(MPI_Comm comm) { detail::init(__func__, &comm); }
static inline int RS_API(init_thread)(int requested, int *provided) {
  if (provided) *provided = RS_CONSTANT(THREAD_MULTIPLE);
  return detail::init_thread(__func__, nullptr, requested >= RS_CONSTANT(THREAD_MULTIPLE));
}
static inline int RS_API(init_thread)(int requested, int *provided, MPI_Comm comm) {
  if (provided) *provided = RS_CONSTANT(THREAD_MULTIPLE);
  return detail::init_thread(__func__, &comm, requested >= RS_CONSTANT(THREAD_MULTIPLE));
}
static inline void RS_API(finalize)() { roc_shmem_host_finalize(__func__); }
static inline void RS_API(query_initialized)(int *initialized) { *initialized = roc_shmem_host_initialized(); }
// Gives the library's state to device code that was loaded after init. The next host call that communicates
// does so too.
static inline void RS_API(attach_units)() { roc_shmem_host_attach_units(__func__); }
static inline void RS_API(dump_stats)() { roc_shmem_host_dump_stats(__func__); }
static inline void RS_API(reset_stats)() { roc_shmem_host_reset_stats(__func__); }

static inline void RS_API(info_get_version)(int *major, int *minor) {
  *major = ROC_SHMEM_MAJOR_VERSION;
  *minor = ROC_SHMEM_MINOR_VERSION;
}
static inline void RS_API(info_get_name)(char *name) {
  __builtin_memcpy(name, ROC_SHMEM_VENDOR_STRING, sizeof ROC_SHMEM_VENDOR_STRING);
}
static inline void RS_API(vendor_get_version_info)(int *major, int *minor, int *patch) {
  *major = ROC_SHMEM_VENDOR_MAJOR_VERSION;
  *minor = ROC_SHMEM_VENDOR_MINOR_VERSION;
  *patch = ROC_SHMEM_VENDOR_PATCH_VERSION;
}
static inline int RS_API(pe_accessible)(int pe) { return roc_shmem_host_pe_accessible(__func__, pe); }
static inline int RS_API(addr_accessible)(const void *addr, int pe) {
  return roc_shmem_host_address_accessible(__func__, addr, pe);
}
static RS_BOTH void RS_API(query_thread)(int *provided) { *provided = RS_CONSTANT(THREAD_MULTIPLE); }
static RS_BOTH void RS_API(global_exit)(int status) { RS_ON_EITHER(global_exit, __func__, status); }
static RS_BOTH int RS_API(my_pe)() { return RS_ON_EITHER(my_pe, __func__); }
static RS_BOTH int RS_API(n_pes)() { return RS_ON_EITHER(n_pes, __func__); }
static RS_BOTH void *RS_API(ptr)(const void *dest, int pe) {
  return RS_ON_EITHER(pointer, __func__, RS_TEAM_WORLD, dest, pe);
}
static RS_BOTH void *RS_API(team_ptr)(rs_team_handle team, const void *dest, int pe) {
  return RS_ON_EITHER(pointer, __func__, team, dest, pe);
}

static inline void *RS_API(malloc)(size_t size) {
  return roc_shmem_host_allocate(__func__, RS_JOB_DEFAULT, 1, size, sizeof(void *), false);
}
static inline void *RS_API(malloc_with_hints)(size_t size, long hints) {
  (void)hints;
  return roc_shmem_host_allocate(__func__, RS_JOB_DEFAULT, 1, size, sizeof(void *), false);
}
static inline void *RS_API(calloc)(size_t count, size_t size) {
  return roc_shmem_host_allocate(__func__, RS_JOB_DEFAULT, count, size, sizeof(void *), true);
}
static inline void *RS_API(align)(size_t alignment, size_t size) {
  return roc_shmem_host_allocate(__func__, RS_JOB_DEFAULT, 1, size, alignment, false);
}
static inline void *RS_API(realloc)(void *ptr, size_t size) {
  return roc_shmem_host_reallocate(__func__, RS_JOB_DEFAULT, ptr, size);
}
static inline void RS_API(free)(void *ptr) { roc_shmem_host_free(__func__, RS_JOB_DEFAULT, ptr); }

static RS_BOTH int RS_API(team_my_pe)(rs_team_handle team) { return RS_ON_EITHER(team_my_pe, __func__, team); }
static RS_BOTH int RS_API(team_n_pes)(rs_team_handle team) { return RS_ON_EITHER(team_n_pes, __func__, team); }
static RS_BOTH int RS_API(team_translate_pe)(rs_team_handle src_team, int src_pe, rs_team_handle dest_team) {
  return RS_ON_EITHER(team_translate, __func__, src_team, src_pe, dest_team);
}
static inline int RS_API(team_split_strided)(rs_team_handle parent, int start, int stride, int size,
                                             const detail::TeamConfig *config, long config_mask,
                                             rs_team_handle *new_team) {
  return roc_shmem_host_team_split(__func__, parent, start, stride, size, RS_CONTEXTS_OF(config, config_mask),
                                   new_team);
}
static inline int RS_API(team_split_2d)(rs_team_handle parent, int xrange, const detail::TeamConfig *xaxis_config,
                                        long xaxis_mask, rs_team_handle *xaxis_team,
                                        const detail::TeamConfig *yaxis_config, long yaxis_mask,
                                        rs_team_handle *yaxis_team) {
  return roc_shmem_host_team_split_2d(__func__, parent, xrange, RS_CONTEXTS_OF(xaxis_config, xaxis_mask),
                                      RS_CONTEXTS_OF(yaxis_config, yaxis_mask), xaxis_team, yaxis_team);
}
static inline int RS_API(team_create)(const int *pes, int npes, rs_team_handle *new_team) {
  return roc_shmem_host_team_create(__func__, RS_JOB_DEFAULT, pes, npes, new_team);
}
static inline int RS_API(team_get_config)(rs_team_handle team, long config_mask, detail::TeamConfig *config) {
  const int contexts = roc_shmem_host_team_contexts(__func__, team);
  if (contexts < 0 || (config_mask && !config)) return -1;
  if (config_mask & RS_CONSTANT(TEAM_NUM_CONTEXTS)) config->num_contexts = contexts;
  return 0;
}
static inline void RS_API(team_destroy)(rs_team_handle team) { roc_shmem_host_team_destroy(__func__, team); }

static inline int RS_API(ctx_create)(int64_t options, detail::Context *ctx) {
  (void)options;
  return detail::create_host_context(__func__, RS_TEAM_WORLD, ctx);
}
static inline int RS_API(team_create_ctx)(rs_team_handle team, long options, detail::Context *ctx) {
  (void)options;
  return detail::create_host_context(__func__, team, ctx);
}
static inline void RS_API(ctx_destroy)(detail::Context ctx) { roc_shmem_host_context_destroy(__func__, ctx.handle()); }
static inline void *RS_API(get_device_ctx)() { return roc_shmem_host_context_address(__func__); }
static RS_BOTH int RS_API(ctx_get_team)(detail::Context ctx, rs_team_handle *team) {
  *team = ctx.team();
  return *team ? 0 : -1;
}
static RS_BOTH int RS_API(ctx_my_pe)(detail::Context ctx) { return RS_ON_EITHER(team_my_pe, __func__, ctx.team()); }
static RS_BOTH int RS_API(ctx_n_pes)(detail::Context ctx) { return RS_ON_EITHER(team_n_pes, __func__, ctx.team()); }

// Any buffer may be the local side of a transfer, so registering one has nothing to do.
static inline int RS_API(buffer_register)(void *addr, size_t length) { return addr && length ? 0 : RS_CONSTANT(ERROR); }
static inline int RS_API(buffer_unregister)(void *addr) { return addr ? 0 : RS_CONSTANT(ERROR); }
static inline void RS_API(buffer_unregister_all)() {}

static inline void *RS_API(buffer_register_symmetric)(void *addr, size_t length) {
  return roc_shmem_host_register(__func__, RS_JOB_DEFAULT, addr, length) ? nullptr : addr;
}
static inline int RS_API(buffer_unregister_symmetric)(void *addr) {
  return roc_shmem_host_unregister(__func__, RS_JOB_DEFAULT, addr);
}

#define RS_API_ORDERING(S, Group, SIDE, name)                                                  \
  RS_FORM(RS_PLAIN, SIDE, void, name##S, (), (name<detail::Group>), detail::default_context()) \
  RS_FORM(RS_PLAIN, SIDE, void, ctx_##name##S, (detail::Context ctx), (name<detail::Group>), ctx)
RS_SCOPES(RS_API_ORDERING, quiet)
RS_GROUP_SCOPES(RS_API_ORDERING, fence)
RS_HANDLE detail::Fence<RS_IS_AMD_SPELLING> RS_API(fence) = {};
RS_FORM(RS_PLAIN, RS_BOTH, void, ctx_fence, (detail::Context ctx), (fence<detail::Thread>), ctx)
static RS_BOTH void RS_API(ctx_fence)(detail::Context ctx, int pe) {
  (void)pe;
  detail::fence<detail::Thread>(__func__, ctx);
}
RS_FORM_PAIR(RS_PLAIN, RS_BOTH, void, pe_quiet, (const int *target_pes, size_t npes), (quiet_pes), target_pes, npes)

// A workgroup needs no setting up; these keep the barrier that callers may count on.
static RS_DEVICE void RS_API(wg_init)() { __syncthreads(); }
static RS_DEVICE void RS_API(wg_finalize)() { __syncthreads(); }
static RS_DEVICE void RS_API(wg_init_thread)(int requested, int *provided) {
  (void)requested;
  RS_API(query_thread)(provided);
  __syncthreads();
}

// The whole workgroup calls these. `ctx` may be __shared__ or each thread's own.
static RS_DEVICE int RS_API(wg_ctx_create)(int64_t options, detail::Context *ctx) {
  (void)options;
  return detail::device::create_context(__func__, RS_TEAM_WORLD, ctx);
}
static RS_DEVICE int RS_API(wg_team_create_ctx)(rs_team_handle team, long options, detail::Context *ctx) {
  (void)options;
  return detail::device::create_context(__func__, team, ctx);
}
static RS_DEVICE void RS_API(wg_ctx_destroy)(detail::ContextOrAddress ctx) {
  detail::device::destroy_context(__func__, ctx.context);
}

static RS_DEVICE void RS_API(threadfence_system)() { __threadfence_system(); }
static RS_DEVICE void RS_API(ctx_threadfence_system)(detail::Context ctx) {
  (void)ctx;
  __threadfence_system();
}
static RS_DEVICE uint64_t RS_API(timer)() { return detail::arch::clock(); }
