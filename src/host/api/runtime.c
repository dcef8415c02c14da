/* <shmem.h>: lifetime, queries, the heap, teams, contexts, ordering and locks. */
#include <stdatomic.h>
#include <string.h>

#include "host/api/define.h"
#include "host/rma/rma.h"

static atomic_bool has_concurrent_threads;

const long *rs_distinguishing_sync(const long *sync) { return has_concurrent_threads ? sync : NULL; }

DEFINE(void, shmem_init, void) { roc_shmem_host_init(CALL, &(struct rs_init_options){0}); }

DEFINE(int, shmem_init_thread, int requested, int *provided) {
  if (requested >= SHMEM_THREAD_MULTIPLE) has_concurrent_threads = true;
  if (provided) *provided = SHMEM_THREAD_MULTIPLE;
  return roc_shmem_host_init(
      CALL, &(struct rs_init_options){.flags = RS_INIT_HAS_STATUS |
                                               (requested >= SHMEM_THREAD_MULTIPLE ? RS_INIT_THREAD_MULTIPLE : 0)});
}

DEFINE(void, start_pes, int npes) {
  (void)npes;
  if (!roc_shmem_host_initialized()) roc_shmem_host_init(CALL, &(struct rs_init_options){0});
}

DEFINE(void, shmem_finalize, void) { roc_shmem_host_finalize(CALL); }
DEFINE(__attribute__((noreturn)) void, shmem_global_exit, int status) { roc_shmem_host_global_exit(CALL, status); }
DEFINE(void, shmem_query_initialized, int *initialized) { *initialized = roc_shmem_host_initialized(); }
DEFINE(void, shmem_query_thread, int *provided) { *provided = SHMEM_THREAD_MULTIPLE; }
DEFINE(int, shmem_my_pe, void) { return roc_shmem_host_my_pe(CALL); }
DEFINE(int, _my_pe, void) { return roc_shmem_host_my_pe(CALL); }
DEFINE(int, shmem_n_pes, void) { return roc_shmem_host_n_pes(CALL); }
DEFINE(int, _num_pes, void) { return roc_shmem_host_n_pes(CALL); }
DEFINE(int, shmem_pe_accessible, int pe) { return roc_shmem_host_pe_accessible(CALL, pe); }
DEFINE(int, shmem_addr_accessible, const void *addr, int pe) {
  return roc_shmem_host_address_accessible(CALL, addr, pe);
}
DEFINE(void *, shmem_ptr, const void *dest, int pe) { return rs_pointer_for_cpu(CALL, SHMEM_TEAM_WORLD, dest, pe); }
DEFINE(void *, shmem_team_ptr, shmem_team_t team, const void *dest, int pe) {
  return rs_pointer_for_cpu(CALL, team, dest, pe);
}
DEFINE(void, shmem_info_get_name, char *name) { memcpy(name, SHMEM_VENDOR_STRING, sizeof SHMEM_VENDOR_STRING); }
DEFINE(void, shmem_info_get_version, int *major, int *minor) {
  *major = SHMEM_MAJOR_VERSION;
  *minor = SHMEM_MINOR_VERSION;
}
/* It exists for a profiling tool to replace. */
DEFINE(void, shmem_pcontrol, int level, ...) { (void)level; }

/* The standard leaves powers of two below a pointer's size undefined, but programs pass them. */
static size_t widened(size_t alignment) {
  return alignment && sizeof(void *) % alignment == 0 ? sizeof(void *) : alignment;
}

#define DEFINE_HEAP(allocate, align, reallocate, release)                                     \
  DEFINE(void *, allocate, size_t size) {                                                     \
    return roc_shmem_host_allocate(CALL, RS_JOB_DEFAULT, 1, size, sizeof(void *), false);     \
  }                                                                                           \
  DEFINE(void *, align, size_t alignment, size_t size) {                                      \
    return roc_shmem_host_allocate(CALL, RS_JOB_DEFAULT, 1, size, widened(alignment), false); \
  }                                                                                           \
  DEFINE(void *, reallocate, void *ptr, size_t size) {                                        \
    return roc_shmem_host_reallocate(CALL, RS_JOB_DEFAULT, ptr, size);                        \
  }                                                                                           \
  DEFINE(void, release, void *ptr) { roc_shmem_host_free(CALL, RS_JOB_DEFAULT, ptr); }
DEFINE_HEAP(shmem_malloc, shmem_align, shmem_realloc, shmem_free)
DEFINE_HEAP(shmalloc, shmemalign, shrealloc, shfree)
DEFINE(void *, shmem_calloc, size_t count, size_t size) {
  return roc_shmem_host_allocate(CALL, RS_JOB_DEFAULT, count, size, sizeof(void *), true);
}
/* All of the heap serves atomics and signals equally well. */
DEFINE(void *, shmem_malloc_with_hints, size_t size, long hints) {
  (void)hints;
  return roc_shmem_host_allocate(CALL, RS_JOB_DEFAULT, 1, size, sizeof(void *), false);
}

DEFINE(int, shmem_team_my_pe, shmem_team_t team) { return roc_shmem_host_team_my_pe(CALL, team); }
DEFINE(int, shmem_team_n_pes, shmem_team_t team) { return roc_shmem_host_team_n_pes(CALL, team); }
DEFINE(void, shmem_team_destroy, shmem_team_t team) { roc_shmem_host_team_destroy(CALL, team); }

DEFINE(int, shmem_team_get_config, shmem_team_t team, long config_mask, shmem_team_config_t *config) {
  const int contexts = roc_shmem_host_team_contexts(CALL, team);
  if (contexts < 0 || (config_mask && !config)) return -1;
  if (config_mask & SHMEM_TEAM_NUM_CONTEXTS) config->num_contexts = contexts;
  return 0;
}

DEFINE(int, shmem_team_translate_pe, shmem_team_t src_team, int src_pe, shmem_team_t dest_team) {
  return roc_shmem_host_team_translate(CALL, src_team, src_pe, dest_team);
}

DEFINE(int, shmem_team_split_strided, shmem_team_t parent_team, int start, int stride, int size,
       const shmem_team_config_t *config, long config_mask, shmem_team_t *new_team) {
  return roc_shmem_host_team_split(CALL, parent_team, start, stride, size, RS_CONTEXTS_OF(config, config_mask),
                                   new_team);
}

DEFINE(int, shmem_team_split_2d, shmem_team_t parent_team, int xrange, const shmem_team_config_t *xaxis_config,
       long xaxis_mask, shmem_team_t *xaxis_team, const shmem_team_config_t *yaxis_config, long yaxis_mask,
       shmem_team_t *yaxis_team) {
  return roc_shmem_host_team_split_2d(CALL, parent_team, xrange, RS_CONTEXTS_OF(xaxis_config, xaxis_mask),
                                      RS_CONTEXTS_OF(yaxis_config, yaxis_mask), xaxis_team, yaxis_team);
}

/* Every context is thread-safe and batches its traffic, so options and sessions, which are hints, change nothing. */
DEFINE(int, shmem_ctx_create, long options, shmem_ctx_t *ctx) {
  (void)options;
  return roc_shmem_host_context_create(CALL, SHMEM_TEAM_WORLD, ctx);
}

DEFINE(int, shmem_team_create_ctx, shmem_team_t team, long options, shmem_ctx_t *ctx) {
  (void)options;
  return roc_shmem_host_context_create(CALL, team, ctx);
}

DEFINE(void, shmem_ctx_session_start, shmem_ctx_t ctx, long options, const shmem_ctx_session_config_t *config,
       long config_mask) {
  (void)options, (void)config, (void)config_mask;
  roc_shmem_host_context_team(CALL, ctx);
}

DEFINE(void, shmem_ctx_session_stop, shmem_ctx_t ctx) { roc_shmem_host_context_team(CALL, ctx); }
DEFINE(void, shmem_ctx_destroy, shmem_ctx_t ctx) { roc_shmem_host_context_destroy(CALL, ctx); }

DEFINE(int, shmem_ctx_get_team, shmem_ctx_t ctx, shmem_team_t *team) {
  *team = roc_shmem_host_context_team(CALL, ctx);
  return *team ? 0 : -1;
}

DEFINE(void, shmem_fence, void) { roc_shmem_host_fence(CALL, SHMEM_CTX_DEFAULT); }
DEFINE(void, shmem_ctx_fence, shmem_ctx_t ctx) { roc_shmem_host_fence(CALL, ctx); }
DEFINE(void, shmem_quiet, void) { roc_shmem_host_quiet(CALL, SHMEM_CTX_DEFAULT); }
DEFINE(void, shmem_ctx_quiet, shmem_ctx_t ctx) { roc_shmem_host_quiet(CALL, ctx); }
DEFINE_PAIR(void, pe_quiet, (const int *target_pes, size_t npes), roc_shmem_host_quiet_pes(CALL, ctx, target_pes, npes))

DEFINE(void, shmem_set_lock, volatile long *lock) { roc_shmem_host_set_lock(CALL, lock); }
DEFINE(int, shmem_test_lock, volatile long *lock) { return roc_shmem_host_test_lock(CALL, lock); }
DEFINE(void, shmem_clear_lock, volatile long *lock) { roc_shmem_host_clear_lock(CALL, lock); }

DEFINE(void, shmem_clear_cache_inv, void) {}
DEFINE(void, shmem_set_cache_inv, void) {}
DEFINE(void, shmem_udcflush, void) {}
DEFINE(void, shmem_clear_cache_line_inv, void *dest) { (void)dest; }
DEFINE(void, shmem_set_cache_line_inv, void *dest) { (void)dest; }
DEFINE(void, shmem_udcflush_line, void *dest) { (void)dest; }
