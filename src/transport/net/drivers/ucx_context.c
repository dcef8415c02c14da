#include "transport/net/drivers/ucx_context.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/failure.h"
#include "common/job.h"
#include "common/limits.h"
#include "transport/local/bar.h"

/* Some things UCX tells only as printed text. The caller frees it. */
static char *printed_by(void (*print)(void *object, FILE *stream), void *object) {
  char *printed = NULL;
  size_t bytes = 0;
  FILE *stream = open_memstream(&printed, &bytes);
  if (!stream) rs_fatal("out of host memory");
  print(object, stream);
  fclose(stream);
  return printed;
}

static void print_config(void *config, FILE *stream) {
  rs_ucx.ucp_config_print(config, stream, NULL, UCS_CONFIG_PRINT_CONFIG);
}
static void print_context(void *handle, FILE *stream) { rs_ucx.ucp_context_print_info(handle, stream); }

static unsigned ucx_version(void) {
  unsigned major, minor, release;
  rs_ucx.ucp_get_version(&major, &minor, &release);
  return 100 * major + minor;
}

/* Sets a default of ours, unless the user has set the variable. `part` is the prefix of a transport's own settings,
 * which UCX wants in the key only from 1.17. A job can do without any of these, so a refusal does not end it. */
static void suggest(ucp_config_t *config, const char *part, const char *name, const char *value) {
  struct rs_text variable = {0};
  rs_text_add(&variable, "UCX_%s%s", part, name);
  if (getenv(variable.chars)) return;
  const ucs_status_t status =
      rs_ucx.ucp_config_modify(config, ucx_version() < 117 ? name : variable.chars + strlen("UCX_"), value);
  rs_debug("suggesting %s=%s: %s", variable.chars, value, rs_ucx.ucs_status_string(status));
}

static void set_defaults(struct rs_job *job, ucp_config_t *config) {
  /* Our own heartbeat decides how long a peer may be silent. */
  suggest(config, "", "KEEPALIVE_INTERVAL", "inf");
  /* The posix transport fills a file in /dev/shm before it unlinks it, and a PE killed meanwhile leaves the file. The
   * sysv transport does the same work. */
  char *printed = printed_by(print_config, config);
  if (strstr(printed, "UCX_TLS=all\n")) suggest(config, "", "TLS", "^posix");
  /* The fence in a flush only has to make the next put a strictly ordered one. The strong kind would block. */
  if (strstr(printed, "UCX_FENCE_MODE=")) suggest(config, "", "FENCE_MODE", "weak");
  /* Across a dead link a blocking connect holds the worker for minutes, and so every call that has to return. */
  if (rs_failures_return(job)) suggest(config, "TCP_", "CONN_NB", "y");
  free(printed);
}

/* From lines such as "#  resource 1  :  md 1  dev 1  flags -- tcp/lo". */
static void list_transports(struct rs_ucx_context *context) {
  char *printed = printed_by(print_context, context->handle), *rest = NULL;
  for (char *line = strtok_r(printed, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
    if (strstr(line, " resource "))
      rs_text_add(&context->base.transports, "%s", strrchr(line, ' ') + !context->base.transports.length);
  free(printed);
}

bool rs_ucx_has_transport(const struct rs_ucx_context *context, const char *const *names) {
  while (*names && !strstr(context->base.transports.chars, *names)) names++;
  return *names;
}

static bool has_adapter(const struct rs_ucx_context *context) {
  return rs_ucx_has_transport(context,
                              (const char *const[]){"rc_verbs/", "rc_mlx5/", "dc_mlx5/", "ugni_rdma/", "srd/", NULL});
}

/* A stock kernel lets an adapter into GPU memory only through dma-buf, which UCX leaves off for ROCm. */
static bool lacks_dmabuf(const struct rs_worker *worker) {
  return RS_UCX_GPU_MEMORY == UCS_MEMORY_TYPE_ROCM && ucx_version() >= 115 && worker->job->gpu->holds_heap &&
         worker->has_adapter && worker->reads_gpu;
}

/* Before 1.16, UCX has the CPU copy a put below 16 KiB, even from a GPU. */
static bool copies_gpu_memory(const struct rs_worker *worker) {
  struct rs_job *job = worker->job;
  return ucx_version() < 116 && rs_is_heap_on_discrete_gpu(job) && worker->reads_gpu &&
         rs_wants_rdma(job, worker->has_adapter);
}

static enum rs_status open_context(struct rs_ucx_context *context) {
  struct rs_job *job = context->base.job;
  ucp_config_t *config;
  RS_TRY(RS_UCX(&context->base, ucp_config_read(NULL, NULL, &config)));
  enum rs_status status = RS_OK;
  if (context->base.options.devices)
    status = RS_UCX(&context->base, ucp_config_modify(config, "NET_DEVICES", context->base.options.devices));
  if (lacks_dmabuf(&context->base)) suggest(config, "ROCM_COPY_", "DMABUF", "try");
  /* The threshold is for messages too, so the shortest stay below it. */
  if (copies_gpu_memory(&context->base)) suggest(config, "", "ZCOPY_THRESH", "128");
  set_defaults(job, config);
  const ucp_params_t parameters = {
      .field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS | UCP_PARAM_FIELD_REQUEST_SIZE,
      .features = UCP_FEATURE_AM | UCP_FEATURE_RMA | UCP_FEATURE_WAKEUP,
      .request_size = RS_UCX_REQUEST_BYTES,
      .estimated_num_eps = (size_t)job->n_pes};
  if (!status)
    status = rs_ucx_check(&context->base,
                          rs_ucx.ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &parameters, config, &context->handle),
                          "ucp_init");
  rs_ucx.ucp_config_release(config);
  RS_TRY(status);
  ucp_context_attr_t attributes = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
  RS_TRY(RS_UCX(&context->base, ucp_context_query(context->handle, &attributes)));
  context->base.reads_gpu = attributes.memory_types & UCS_BIT(RS_UCX_GPU_MEMORY);
  return RS_OK;
}

static void choose_rdma(struct rs_ucx_context *context) {
  struct rs_job *job = context->base.job;
  const bool is_unknown = rs_is_heap_on_discrete_gpu(job) && !context->base.reads_gpu;
  if (is_unknown && rs_has_several_nodes(job))
    rs_text_add(
        &context->base.heap_problem,
        "this UCX has no ROCm support, so between nodes the CPU reads the device heap, a hundred times more "
        "slowly than an adapter would; install a UCX built with ROCm, and list rocm in UCX_TLS if you set that");
  if (!rs_wants_rdma(job, context->base.has_adapter) || (is_unknown && job->settings.rdma == RS_AUTO)) return;
  if (!context->base.has_adapter && rs_failures_return(job)) {
    rs_text_add(&context->base.heap_problem,
                "UCX aborts if a peer dies during RDMA that it emulates, so under "
                "ROC_SHMEM_ON_FAILURE=return all data goes in messages; unset ROC_SHMEM_RDMA");
    return;
  }
  context->base.has_rdma = true;
}

bool rs_ucx_enroll(struct rs_worker *worker, struct rs_segment *own, struct rs_span *room) {
  struct rs_ucx_context *context = (struct rs_ucx_context *)worker;
  const ucp_mem_map_params_t parameters = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                                                         UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                                         UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE,
                                           .address = own->base,
                                           .length = own->bytes,
                                           .memory_type = rs_ucx_type_of(worker, own, own->base)};
  ucp_mem_h registration;
  const ucs_status_t status = rs_ucx.ucp_mem_map(context->handle, &parameters, &registration);
  if (status == UCS_OK) {
    void *key;
    size_t bytes;
    rs_key_of(worker, own)->registration = registration;
    if (RS_UCX(worker, ucp_rkey_pack(context->handle, registration, &key, &bytes))) return false;
    const bool fits = !rs_worker_fill(worker, room, key, bytes);
    rs_ucx.ucp_rkey_buffer_release(key);
    return fits;
  }
  /* A send from device memory would try the same registration. */
  worker->reads_gpu = false;
  if (worker->heap_problem.length) return false;
  rs_text_add(
      &context->base.heap_problem, "UCX cannot register the heap (%s), so between nodes the CPU copies all data%s",
      rs_ucx.ucs_status_string(status),
      rs_is_heap_on_discrete_gpu(worker->job)
          ? ", a hundred times more slowly than an adapter would; install UCX 1.16, rdma-core 34 and Linux 5.12 "
            "or later, with CONFIG_PCI_P2PDMA and CONFIG_DMABUF_MOVE_NOTIFY in " RS_KERNEL_CONFIGURATION
            "; or else a peer-memory driver"
          : "; raise ulimit -l");
  return false;
}

void rs_ucx_forget(struct rs_worker *worker, struct rs_key *key) {
  if (key->unpacked) rs_ucx.ucp_rkey_destroy(key->unpacked);
  if (key->registration) RS_UCX(worker, ucp_mem_unmap(((struct rs_ucx_context *)worker)->handle, key->registration));
  key->unpacked = key->registration = NULL;
}

/* What is in none of this PE's segments UCX has to look up for itself. */
ucs_memory_type_t rs_ucx_type_of(const struct rs_worker *worker, const struct rs_segment *segment, const void *local) {
  if (segment) return segment->is_on_gpu && worker->reads_gpu ? RS_UCX_GPU_MEMORY : UCS_MEMORY_TYPE_HOST;
  return rs_is_surely_on_host(worker->job, local) ? UCS_MEMORY_TYPE_HOST : UCS_MEMORY_TYPE_UNKNOWN;
}

enum rs_status rs_ucx_context_open(struct rs_ucx_context *context) {
  struct rs_job *job = context->base.job;
  const struct rs_text problem = rs_ucx_load();
  if (problem.length)
    return RS_FAILURE(
        "cannot load UCX (%s); %s", problem.chars,
        rs_advice("install it (libucx0 on Debian), add its folder to LD_LIBRARY_PATH, or set ROC_SHMEM_NETWORK=ofi"));
  rs_debug("using UCX %s", rs_ucx.ucp_get_version_string());
  RS_TRY(open_context(context));
  list_transports(context);
  context->base.has_adapter = has_adapter(context);
  /* Until then an assertion fails if a peer asks to connect, and is dead before the answer can be sent. */
  context->base.must_connect_early = rs_failures_return(job) && ucx_version() < 114;
  /* These depend on what the first context found. UCX complains of a setting that no part of it takes. */
  if (lacks_dmabuf(&context->base) || copies_gpu_memory(&context->base)) {
    rs_ucx.ucp_cleanup(context->handle);
    context->handle = NULL;
    RS_TRY(open_context(context));
  }
  choose_rdma(context);
  return RS_OK;
}
