/* The driver for UCX: endpoints that open on first use, active messages, and RDMA with segments. */
#include <stdlib.h>

#include "common/failure.h"
#include "common/limits.h"
#include "common/queue.h"
#include "transport/net/drivers/ucx_context.h"

enum { MESSAGE_ID = 1 };

struct endpoint {
  struct ucx *ucx;
  int pe;
  ucp_ep_h handle;
};

struct ucx {
  struct rs_ucx_context context;
  ucp_worker_h worker;
  int event_fd;
  struct endpoint *endpoints;
  struct endpoint loopback; /* to this PE, through the adapter */
  uint32_t anything;        /* what flushes write */
  struct rs_queue flushes;  /* of those that are ready for their second half */
};

struct request {
  const struct endpoint *endpoint;
};
_Static_assert(sizeof(struct request) <= RS_UCX_REQUEST_BYTES, "UCX leaves us that much");

struct flush {
  struct rs_callback step;
  struct endpoint *endpoint;
  unsigned gpus;
  int reads;     /* that are under way */
  uint32_t word; /* where they land */
  struct rs_callback *done;
};

static struct ucx *ucx_of(struct rs_worker *worker) { return (struct ucx *)worker; }

static ucs_status_t on_message(void *argument, const void *header, size_t header_bytes, void *data, size_t bytes,
                               const ucp_am_recv_param_t *parameters) {
  const struct rs_worker_options *options = argument;
  /* We only send eagerly. Anything else has no data here, and is passed on as the short message that it is. */
  const struct rs_span payload = {data, parameters->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV ? 0 : bytes};
  if (header_bytes)
    options->receive(options->owner, (struct rs_span){(char *)header, header_bytes}, payload);
  else
    options->receive(options->owner, payload, (struct rs_span){0});
  return UCS_OK;
}

static void lose(const struct endpoint *endpoint, ucs_status_t status) {
  const struct rs_worker_options *options = &endpoint->ucx->context.base.options;
  options->lose(options->owner, endpoint->pe, rs_ucx.ucs_status_string(status));
}

static void on_error(void *endpoint, ucp_ep_h handle, ucs_status_t status) {
  (void)handle;
  lose(endpoint, status);
}

static enum rs_status create_worker(struct ucx *ucx) {
  const struct rs_worker *base = &ucx->context.base;
  const ucp_worker_params_t worker = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                      .thread_mode = UCS_THREAD_MODE_SERIALIZED};
  RS_TRY(RS_UCX(base, ucp_worker_create(ucx->context.handle, &worker, &ucx->worker)));
  ucp_worker_attr_t granted = {.field_mask = UCP_WORKER_ATTR_FIELD_THREAD_MODE};
  RS_TRY(RS_UCX(base, ucp_worker_query(ucx->worker, &granted)));
  if (granted.thread_mode == UCS_THREAD_MODE_SINGLE)
    return RS_FAILURE("this UCX serves only one thread; build it with --enable-mt");
  RS_TRY(RS_UCX(base, ucp_worker_get_efd(ucx->worker, &ucx->event_fd)));
  const ucp_am_handler_param_t handler = {.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB |
                                                        UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                                                        UCP_AM_HANDLER_PARAM_FIELD_ARG,
                                          .id = MESSAGE_ID,
                                          .flags = UCP_AM_FLAG_WHOLE_MSG,
                                          .cb = on_message,
                                          .arg = &ucx->context.base.options};
  return RS_UCX(base, ucp_worker_set_am_recv_handler(ucx->worker, &handler));
}

static void close_worker(struct rs_worker *worker) {
  struct ucx *ucx = ucx_of(worker);
  rs_worker_forget_keys(worker);
  /* The endpoints go with the worker, since closing them in turn would need peers that may have exited. */
  if (ucx->worker) rs_ucx.ucp_worker_destroy(ucx->worker);
  if (ucx->context.handle) rs_ucx.ucp_cleanup(ucx->context.handle);
  free(ucx->endpoints);
  for (size_t i = 0; i < ucx->flushes.count; i++) free(*RS_QUEUE_AT(&ucx->flushes, i, struct flush *));
  free(ucx->flushes.items);
  free(ucx);
}

static struct rs_worker *open_worker(struct rs_job *job, const struct rs_worker_options *options) {
  struct ucx *ucx = rs_allocate(1, sizeof *ucx);
  ucx->context.base = (struct rs_worker){.job = job, .driver = &rs_ucx_driver, .options = *options};
  ucx->endpoints = rs_allocate((size_t)job->n_pes, sizeof *ucx->endpoints);
  for (int pe = 0; pe < job->n_pes; pe++) ucx->endpoints[pe] = (struct endpoint){.ucx = ucx, .pe = pe};
  ucx->loopback = ucx->endpoints[job->pe];
  if (!rs_ucx_context_open(&ucx->context) && !create_worker(ucx)) return &ucx->context.base;
  close_worker(&ucx->context.base);
  return NULL;
}

static enum rs_status make_address(struct rs_worker *worker, struct rs_span *room) {
  ucp_address_t *packed;
  size_t bytes;
  RS_TRY(RS_UCX(worker, ucp_worker_get_address(ucx_of(worker)->worker, &packed, &bytes)));
  const enum rs_status status = rs_worker_fill(worker, room, packed, bytes);
  rs_ucx.ucp_worker_release_address(ucx_of(worker)->worker, packed);
  return status;
}

static ucs_status_t connect_to(struct rs_job *job, struct endpoint *endpoint, ucp_ep_h *handle) {
  /* UCX's shared memory cannot report a dead peer, and asking for that would rule it out. The launcher reports it. */
  static const char *const shared[] = {"sysv/", "posix/", "xpmem/", NULL};
  const struct ucx *ucx = endpoint->ucx;
  const bool may_share_memory =
      job->peers[endpoint->pe].host == job->peers[job->pe].host && rs_ucx_has_transport(&ucx->context, shared);
  const ucp_ep_params_t parameters = {
      .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                    (may_share_memory ? 0 : UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER),
      .address = (const ucp_address_t *)rs_address_of(&ucx->context.base, endpoint->pe),
      .err_mode = UCP_ERR_HANDLING_MODE_PEER,
      .err_handler = {on_error, endpoint}};
  return rs_ucx.ucp_ep_create(ucx->worker, &parameters, handle);
}

/* Null if the job has failed. The operation then stays owed. */
static struct endpoint *endpoint_of(struct rs_worker *worker, int pe) {
  struct rs_job *job = worker->job;
  struct endpoint *endpoint = &ucx_of(worker)->endpoints[pe];
  if (RS_LIKELY(endpoint->handle)) return endpoint;
  if (rs_has_failed(job)) return NULL;
  const ucs_status_t status = connect_to(job, endpoint, &endpoint->handle);
  if (status == UCS_OK) return endpoint;
  rs_fail(job, pe, "UCX cannot reach PE %d (%s) over %s; %s", pe, rs_ucx.ucs_status_string(status),
          worker->transports.chars, rs_advice("check UCX_TLS and UCX_NET_DEVICES"));
  endpoint->handle = NULL;
  return NULL;
}

static void finish(const struct endpoint *endpoint, ucs_status_t status, struct rs_callback *callback) {
  if (status != UCS_OK) lose(endpoint, status);
  if (callback) callback->done(callback);
}

static void on_done(void *request, ucs_status_t status, void *callback) {
  const struct endpoint *endpoint = ((struct request *)request)->endpoint;
  rs_ucx.ucp_request_free(request);
  finish(endpoint, status, callback);
}

static ucp_request_param_t calling(struct rs_callback *callback, ucs_memory_type_t type) {
  return (ucp_request_param_t){
      .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA | UCP_OP_ATTR_FIELD_MEMORY_TYPE,
      .cb.send = on_done,
      .user_data = callback,
      .memory_type = type};
}

/* UCX makes no call for what it completes at once. */
static void follow(const struct endpoint *endpoint, void *request, struct rs_callback *callback) {
  if (UCS_PTR_IS_PTR(request))
    ((struct request *)request)->endpoint = endpoint;
  else
    finish(endpoint, UCS_PTR_STATUS(request), callback);
}

/* UCX takes all of an iov for the type of its first piece, so the head and the tail go as header and payload. */
static void send_on(const struct endpoint *endpoint, ucp_ep_h handle, struct rs_message *message) {
  ucp_request_param_t parameters = calling(&message->sent, UCS_MEMORY_TYPE_HOST);
  parameters.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
  parameters.flags = UCP_AM_SEND_FLAG_EAGER;
  if (message->tail)
    parameters.memory_type = message->is_tail_on_gpu
                                 ? RS_UCX_GPU_MEMORY
                                 : rs_ucx_type_of(&endpoint->ucx->context.base, message->tail_segment, message->tail);
  follow(endpoint,
         message->tail
             ? rs_ucx.ucp_am_send_nbx(handle, MESSAGE_ID, message->head, message->bytes, message->tail,
                                      message->tail_bytes, &parameters)
             : rs_ucx.ucp_am_send_nbx(handle, MESSAGE_ID, NULL, 0, message->head, message->bytes, &parameters),
         &message->sent);
}

static void send_message(struct rs_worker *worker, struct rs_message *message) {
  const struct endpoint *endpoint = endpoint_of(worker, message->pe);
  if (endpoint) send_on(endpoint, endpoint->handle, message);
}

/* The connection lasts as long as the worker. */
static void send_afresh(struct rs_worker *worker, struct rs_message *message) {
  struct endpoint *endpoint = &ucx_of(worker)->endpoints[message->pe];
  ucp_ep_h handle;
  if (connect_to(worker->job, endpoint, &handle) == UCS_OK)
    send_on(endpoint, handle, message);
  else
    message->sent.done(&message->sent);
}

static void start_rdma(struct rs_job *job, struct endpoint *endpoint, const struct rs_rdma *rdma,
                       ucs_memory_type_t type, struct rs_callback *done) {
  if (!endpoint) return;
  const struct rs_worker *worker = &endpoint->ucx->context.base;
  struct rs_key *key = rs_key_of(worker, rdma->remote);
  if (!key->unpacked && (rs_has_failed(job) || RS_UCX(worker, ucp_ep_rkey_unpack(endpoint->handle, key->packed,
                                                                                 (ucp_rkey_h *)&key->unpacked))))
    return;
  const struct rs_span local = rdma->local;
  ucp_request_param_t parameters = calling(done, type);
  if (rdma->own) {
    parameters.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMH;
    parameters.memh = rs_key_of(worker, rdma->own)->registration;
  }
  const uint64_t remote = rdma->remote->owners_base + rdma->offset;
  follow(endpoint,
         rdma->is_put
             ? rs_ucx.ucp_put_nbx(endpoint->handle, local.base, local.bytes, remote, key->unpacked, &parameters)
             : rs_ucx.ucp_get_nbx(endpoint->handle, local.base, local.bytes, remote, key->unpacked, &parameters),
         done);
}

static void post_rdma(struct rs_worker *worker, const struct rs_rdma *rdma, struct rs_callback *done) {
  struct rs_job *job = worker->job;
  start_rdma(job, endpoint_of(worker, rdma->pe), rdma, rs_ucx_type_of(worker, rdma->own, rdma->local.base), done);
}

/* Returns false if there is no network device, and so none that writes to the GPU by itself. */
static bool open_loopback(struct ucx *ucx) {
  if (ucx->loopback.handle) return true;
  if (!ucx->context.base.has_adapter && !strstr(ucx->context.base.transports.chars, "tcp/")) return false;
  ucp_worker_attr_t worker = {.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS | UCP_WORKER_ATTR_FIELD_ADDRESS_FLAGS,
                              .address_flags = UCP_WORKER_ADDRESS_FLAG_NET_ONLY};
  if (RS_UCX(&ucx->context.base, ucp_worker_query(ucx->worker, &worker))) return false;
  const ucp_ep_params_t parameters = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = worker.address};
  const bool is_open = !RS_UCX(&ucx->context.base, ucp_ep_create(ucx->worker, &parameters, &ucx->loopback.handle));
  rs_ucx.ucp_worker_release_address(ucx->worker, worker.address);
  return is_open;
}

static void on_read_back(struct rs_callback *step) {
  struct flush *flush = (struct flush *)step;
  if (--flush->reads) return;
  flush->done->done(flush->done);
  free(flush);
}

/* As RCCL does, the same adapter writes a spare word of that GPU in strict order, which pushes the other writes ahead,
 * and reads it back. */
static void write_and_read_back(struct rs_job *job, struct endpoint *endpoint, struct flush *flush) {
  const struct rs_worker *worker = &endpoint->ucx->context.base;
  const struct rs_rdma write = rs_flush_word_of(worker, endpoint->pe, true, &endpoint->ucx->anything),
                       read = rs_flush_word_of(worker, endpoint->pe, false, &flush->word);
  flush->reads++;
  RS_UCX(worker, ucp_worker_fence(endpoint->ucx->worker));
  start_rdma(job, endpoint, &write, UCS_MEMORY_TYPE_HOST, NULL);
  start_rdma(job, endpoint, &read, UCS_MEMORY_TYPE_HOST, &flush->step);
}

static void finish_flushes(struct ucx *ucx) {
  struct rs_job *job = ucx->context.base.job;
  for (; ucx->flushes.count; rs_queue_pop(&ucx->flushes)) {
    struct flush *flush = *RS_QUEUE_AT(&ucx->flushes, 0, struct flush *);
    flush->step.done = on_read_back;
    if (flush->gpus & RS_FLUSH_PEER_GPU) write_and_read_back(job, flush->endpoint, flush);
    if (flush->gpus & RS_FLUSH_OWN_GPU && open_loopback(ucx)) write_and_read_back(job, &ucx->loopback, flush);
    on_read_back(&flush->step);
  }
}

static void on_flushed(struct rs_callback *step) {
  struct flush *flush = (struct flush *)step;
  *RS_QUEUE_PUSH(&flush->endpoint->ucx->flushes, struct flush *) = flush;
}

static void start_flush(struct rs_worker *worker, int pe, unsigned gpus, struct rs_callback *done) {
  struct endpoint *endpoint = endpoint_of(worker, pe);
  if (!endpoint) return;
  struct flush *flush = rs_allocate(1, sizeof *flush);
  *flush = (struct flush){{.done = on_flushed}, endpoint, gpus, 1, 0, done};
  const ucp_request_param_t parameters = calling(&flush->step, UCS_MEMORY_TYPE_HOST);
  follow(flush->endpoint, rs_ucx.ucp_ep_flush_nbx(flush->endpoint->handle, &parameters), &flush->step);
  finish_flushes(ucx_of(worker));
}

static bool progress(struct rs_worker *worker) {
  const bool has_progressed = rs_ucx.ucp_worker_progress(ucx_of(worker)->worker);
  finish_flushes(ucx_of(worker));
  return has_progressed;
}

static int arm(struct rs_worker *worker) {
  const ucs_status_t status = rs_ucx.ucp_worker_arm(ucx_of(worker)->worker);
  if (status == UCS_ERR_BUSY) return -1;
  rs_ucx_check(worker, status, "ucp_worker_arm");
  return ucx_of(worker)->event_fd;
}

const struct rs_driver rs_ucx_driver = {.name = "ucx",
                                        .open = open_worker,
                                        .address = make_address,
                                        .send = send_message,
                                        .send_afresh = send_afresh,
                                        .enroll = rs_ucx_enroll,
                                        .forget = rs_ucx_forget,
                                        .rdma = post_rdma,
                                        .flush = start_flush,
                                        .progress = progress,
                                        .arm = arm,
                                        .close = close_worker};
