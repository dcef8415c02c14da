#include "host/rma/context.h"

#include <pthread.h>

#include "common/job.h"
#include "host/call.h"
#include "host/checker/checker.h"
#include "host/memory/checks.h"
#include "transport/chaos.h"
#include "transport/local/bar.h"
#include "transport/net/wait.h"
#include "transport/proxy/proxy.h"

struct rs_contexts {
  pthread_mutex_t lock;
  _Atomic rs_context_handle alias;
  size_t count;
  struct rs_context table[]; /* indexed as in kernels, so that a context made here works there too */
};

void rs_contexts_open(struct rs_job *job) {
  const size_t count = RS_FIRST_USER_CONTEXT + (size_t)job->settings.max_host_contexts;
  job->contexts = rs_job_allocate(job, 1, sizeof *job->contexts + count * sizeof(struct rs_context));
  job->contexts->count = count;
  for (size_t i = 0; i < count; i++)
    job->contexts->table[i] = (struct rs_context){
        .handle = i == RS_DEFAULT_CONTEXT ? rs_handle_of(job) : (rs_context_handle)(job->name + i + 1),
        .route = {.job = job, .router = rs_program_router(job), .outstanding.net = rs_host_net(job), .may_wait = true}};
  rs_default_context(job)->team = rs_world(job);
}

void rs_contexts_close(struct rs_job *job) {
  for (size_t i = 0; i < job->contexts->count; i++) rs_outstanding_destroy(&job->contexts->table[i].route.outstanding);
}

void rs_default_context_alias(struct rs_job *job, rs_context_handle alias) { job->contexts->alias = alias; }

struct rs_context *rs_default_context(struct rs_job *job) {
  return &job->contexts->table[RS_DEFAULT_CONTEXT];
}

struct rs_context *rs_context_of(struct rs_job *job, rs_context_handle handle) {
  struct rs_contexts *contexts = job->contexts;
  const uint32_t index = RS_HANDLE_INDEX(handle);
  if (RS_LIKELY(index < contexts->count && contexts->table[index].handle == handle && contexts->table[index].team) ||
      (handle && handle == contexts->alias))
    return &contexts->table[index];
  if (handle)
    rs_refuse_handle(job, "context", handle);
  else
    rs_set_error(RS_ERROR_STALE, "the context is the invalid one");
  return NULL;
}

static uint32_t index_of(const struct rs_context *context) {
  struct rs_job *job = context->route.job;
  return (uint32_t)(context - job->contexts->table);
}

static void describe_target(const void *pe, struct rs_text *text) {
  if (*(const int *)pe < 0)
    rs_text_add(text, "other PEs to acknowledge what was sent to them");
  else
    rs_text_add(text, "an answer from PE %d", *(const int *)pe);
}

void rs_await(struct rs_job *job, const rs_counter *counter, int pe) {
  if (atomic_load_explicit(counter, memory_order_acquire)) rs_wait_for_counter(job, counter, describe_target, &pe);
}

/* Kernels that have ended may have left operations under way. Programs expect a host barrier to complete them all, so
 * the default context stands for every context. */
static void quiet_kernels(const struct rs_context *context, int targets) {
  struct rs_job *job = context->route.job;
  if (rs_proxy_rings(job))
    rs_rings_quiet(rs_proxy_rings(job), index_of(context) == RS_DEFAULT_CONTEXT ? RS_ALL_CONTEXTS : index_of(context),
                   targets);
}

static void quiet(struct rs_context *context) {
  struct rs_job *job = context->route.job;
  RS_CHECK(.kind = RS_CHECK_QUIET, .context = index_of(context), .pe = RS_ALL_PES);
  rs_counter counter = 0;
  rs_route_quiet(&context->route, RS_ALL_PES, &counter);
  rs_flush_writes(job);
  rs_await(job, &counter, RS_ALL_PES);
  quiet_kernels(context, RS_ALL_PES);
  RS_MONITOR(SIGNAL, "the end of a quiet", 0);
}

void rs_quiet_default_context(struct rs_job *job) { quiet(rs_default_context(job)); }

void rs_quiet_all_contexts(struct rs_job *job) {
  for (size_t i = 0; i < job->contexts->count; i++)
    if (job->contexts->table[i].team) quiet(&job->contexts->table[i]);
}

void roc_shmem_host_fence(const char *call, rs_context_handle handle) {
  if (!handle) return;
  RS_ENTER(call, handle);
  struct rs_context *context = rs_context_of(job, handle);
  if (!context) return;
  RS_CHECK(.kind = RS_CHECK_FENCE, .context = index_of(context), .pe = RS_ALL_PES);
  rs_counter counter = 0;
  rs_route_fence(&context->route, &counter);
  /* A host fence must also order later puts of kernels, which use another flow and perhaps another proxy's network. */
  if (rs_proxy_rings(job) && !rs_outstanding_is_empty(&context->route.outstanding))
    rs_net_quiet(&context->route.outstanding, job->settings.proxy_threads > 1 ? RS_ALL_PES : RS_DELAYED_PES, &counter);
  rs_flush_writes(job);
  rs_await(job, &counter, RS_ALL_PES);
  /* This thread's next put would overtake what is still in a ring. */
  quiet_kernels(context, RS_ALL_PES);
  RS_MONITOR(SIGNAL, "the end of a fence", 0);
}

/* Whether all that the default job's default context has done was plain stores to host memory. */
static bool has_only_stored(struct rs_job *job) {
  return atomic_load_explicit(&job->fast_path.n_pes, memory_order_acquire) && !job->gpu->is_open &&
         !rs_proxy_rings(job) && rs_outstanding_is_empty(&rs_default_context(job)->route.outstanding);
}

void roc_shmem_host_quiet(const char *call, rs_context_handle handle) {
  if (handle && !(handle == RS_CONTEXT_DEFAULT && has_only_stored(&rs_default_job))) {
    RS_ENTER(call, handle);
    struct rs_context *context = rs_context_of(job, handle);
    if (context) quiet(context);
  }
  /* A quiet orders this PE's stores before its later loads too. */
  atomic_thread_fence(memory_order_seq_cst);
}

void roc_shmem_host_quiet_pes(const char *call, rs_context_handle handle, const int *pes, size_t count) {
  if (!handle) return;
  RS_ENTER(call, handle);
  struct rs_context *context = rs_context_of(job, handle);
  if (!context || rs_check_buffer(job, pes, count)) return;
  const struct rs_member *members = context->team->members;
  for (size_t i = 0; i < count; i++)
    if (rs_check_pe(pes[i], context->team->shape.size)) return;
  rs_counter counter = 0;
  for (size_t i = 0; i < count; i++) {
    const int pe = members[pes[i]].pe;
    RS_CHECK(.kind = RS_CHECK_QUIET, .context = index_of(context), .pe = pe);
    rs_route_quiet(&context->route, pe, &counter);
  }
  rs_flush_writes(job);
  rs_await(job, &counter, RS_ALL_PES);
  for (size_t i = 0; i < count; i++) quiet_kernels(context, members[pes[i]].pe);
  RS_MONITOR(SIGNAL, "the end of a quiet", 0);
  atomic_thread_fence(memory_order_seq_cst);
}

int roc_shmem_host_context_create(const char *call, rs_team_handle team_handle, rs_context_handle *handle) {
  *handle = NULL;
  if (!team_handle) return -1;
  RS_ENTER(call, team_handle, rs_status());
  struct rs_team *team = rs_team_of(job, team_handle);
  if (!team) return rs_status();
  if (rs_has_failed(job)) return RS_ERROR_FAILED;
  pthread_mutex_lock(&job->contexts->lock);
  for (size_t i = RS_FIRST_USER_CONTEXT; i < job->contexts->count && !*handle; i++) {
    if (job->contexts->table[i].team) continue;
    job->contexts->table[i].team = team;
    *handle = job->contexts->table[i].handle;
  }
  pthread_mutex_unlock(&job->contexts->lock);
  if (*handle) return 0;
  rs_warn("this PE already has %d contexts; destroy some, or raise ROC_SHMEM_MAX_NUM_HOST_CONTEXTS",
          (int)job->settings.max_host_contexts);
  return -1;
}

static void destroy(struct rs_context *context) {
  struct rs_job *job = context->route.job;
  quiet(context);
  pthread_mutex_lock(&job->contexts->lock);
  context->team = NULL;
  context->handle = (rs_context_handle)(job->name + (uint32_t)((uintptr_t)context->handle + RS_HANDLE_GENERATION));
  pthread_mutex_unlock(&job->contexts->lock);
}

void roc_shmem_host_context_destroy(const char *call, rs_context_handle handle) {
  if (!handle || rs_has_exited(handle)) return;
  RS_ENTER(call, handle);
  struct rs_context *context = rs_context_of(job, handle);
  if (context == rs_default_context(job))
    rs_set_error(RS_ERROR_ARGUMENT, "the default context cannot be destroyed");
  else if (context)
    destroy(context);
}

void rs_contexts_destroy_of(const struct rs_team *team) {
  struct rs_job *job = team->job;
  for (size_t i = RS_FIRST_USER_CONTEXT; i < job->contexts->count; i++) {
    pthread_mutex_lock(&job->contexts->lock);
    const bool is_the_teams = job->contexts->table[i].team == team;
    pthread_mutex_unlock(&job->contexts->lock);
    if (is_the_teams) destroy(&job->contexts->table[i]);
  }
}

rs_team_handle roc_shmem_host_context_team(const char *call, rs_context_handle handle) {
  if (!handle) return NULL;
  RS_ENTER(call, handle, NULL);
  const struct rs_context *context = rs_context_of(job, handle);
  return context ? context->team->handle : NULL;
}
