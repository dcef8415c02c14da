/* The driver for UCX: endpoints that open on first use, active messages, and RDMA with the heap. */
#include <stdlib.h>

#include "common/failure.h"
#include "common/limits.h"
#include "common/queue.h"
#include "transport/net/drivers/ucx_context.h"

enum { MESSAGE_ID = 1 };

/* Followed by the worker's address, then the heap's key. */
struct address {
  uint32_t worker_bytes, key_bytes;
};

struct endpoint {
  struct ucx *ucx;
  int pe;
  ucp_ep_h handle;
  ucp_rkey_h heap_key;
};

struct ucx {
  struct rs_ucx_context context;
  ucp_worker_h worker;
  int event_fd;
  struct endpoint *endpoints;
  struct endpoint loopback; /* to this PE, through the adapter */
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

static const struct address *address_of(const struct ucx *ucx, int pe) {
  return (const struct address *)(rs_address_of(&ucx->context.base, pe) + 1);
}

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

static struct rs_worker *open_worker(const struct rs_worker_options *options) {
  struct ucx *ucx = rs_allocate(1, sizeof *ucx);
  ucx->context.base = (struct rs_worker){.driver = &rs_ucx_driver, .options = *options};
  rs_ucx_context_open(&ucx->context);
  const ucp_worker_params_t worker = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                      .thread_mode = UCS_THREAD_MODE_SERIALIZED};
  RS_UCX(ucp_worker_create(ucx->context.handle, &worker, &ucx->worker));
  ucp_worker_attr_t granted = {.field_mask = UCP_WORKER_ATTR_FIELD_THREAD_MODE};
  RS_UCX(ucp_worker_query(ucx->worker, &granted));
  if (granted.thread_mode == UCS_THREAD_MODE_SINGLE)
    rs_fatal("this UCX serves only one thread; build it with --enable-mt");
  RS_UCX(ucp_worker_get_efd(ucx->worker, &ucx->event_fd));
  const ucp_am_handler_param_t handler = {.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB |
                                                        UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                                                        UCP_AM_HANDLER_PARAM_FIELD_ARG,
                                          .id = MESSAGE_ID,
                                          .flags = UCP_AM_FLAG_WHOLE_MSG,
                                          .cb = on_message,
                                          .arg = &ucx->context.base.options};
  RS_UCX(ucp_worker_set_am_recv_handler(ucx->worker, &handler));
  ucx->endpoints = rs_allocate((size_t)rs_job.n_pes, sizeof *ucx->endpoints);
  for (int pe = 0; pe < rs_job.n_pes; pe++) ucx->endpoints[pe] = (struct endpoint){.ucx = ucx, .pe = pe};
  ucx->loopback = ucx->endpoints[rs_job.pe];
  return &ucx->context.base;
}

static struct rs_span make_address(struct rs_worker *worker) {
  const struct ucx *ucx = ucx_of(worker);
  ucp_address_t *packed;
  void *key = NULL;
  size_t worker_bytes, key_bytes = 0;
  RS_UCX(ucp_worker_get_address(ucx->worker, &packed, &worker_bytes));
  if (ucx->context.heap) RS_UCX(ucp_rkey_pack(ucx->context.handle, ucx->context.heap, &key, &key_bytes));
  const size_t bytes = sizeof(struct address) + worker_bytes + key_bytes;
  struct address *address = rs_allocate(1, bytes);
  *address = (struct address){(uint32_t)worker_bytes, (uint32_t)key_bytes};
  memcpy(address + 1, packed, worker_bytes);
  rs_ucx.ucp_worker_release_address(ucx->worker, packed);
  if (key) {
    memcpy((char *)(address + 1) + worker_bytes, key, key_bytes);
    rs_ucx.ucp_rkey_buffer_release(key);
  }
  return (struct rs_span){(char *)address, bytes};
}

static ucs_status_t connect_to(struct endpoint *endpoint, ucp_ep_h *handle) {
  /* UCX's shared memory cannot report a dead peer, and asking for that would rule it out. The launcher reports it. */
  static const char *const shared[] = {"sysv/", "posix/", "xpmem/", NULL};
  const struct ucx *ucx = endpoint->ucx;
  const bool may_share_memory =
      rs_peers[endpoint->pe].host == rs_peers[rs_job.pe].host && rs_ucx_has_transport(&ucx->context, shared);
  const ucp_ep_params_t parameters = {
      .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                    (may_share_memory ? 0 : UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER),
      .address = (const ucp_address_t *)(address_of(ucx, endpoint->pe) + 1),
      .err_mode = UCP_ERR_HANDLING_MODE_PEER,
      .err_handler = {on_error, endpoint}};
  return rs_ucx.ucp_ep_create(ucx->worker, &parameters, handle);
}

/* Null if the job has failed. The operation then stays owed. */
static struct endpoint *endpoint_of(struct rs_worker *worker, int pe) {
  struct endpoint *endpoint = &ucx_of(worker)->endpoints[pe];
  if (RS_LIKELY(endpoint->handle)) return endpoint;
  if (rs_has_failed()) return NULL;
  const ucs_status_t status = connect_to(endpoint, &endpoint->handle);
  if (status == UCS_OK) return endpoint;
  rs_fail(pe, "UCX cannot reach PE %d (%s) over %s; %s", pe, rs_ucx.ucs_status_string(status), worker->transports.chars,
          rs_advice("check UCX_TLS and UCX_NET_DEVICES"));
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
    parameters.memory_type =
        message->is_tail_on_gpu ? RS_UCX_GPU_MEMORY : rs_ucx_type_of(&endpoint->ucx->context, message->tail);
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
  if (connect_to(endpoint, &handle) == UCS_OK)
    send_on(endpoint, handle, message);
  else
    message->sent.done(&message->sent);
}

static void start_rdma(struct endpoint *endpoint, bool is_put, uint64_t offset, void *local, ucs_memory_type_t type,
                       size_t bytes, struct rs_callback *done) {
  if (!endpoint) return;
  const struct ucx *ucx = endpoint->ucx;
  if (!endpoint->heap_key) {
    if (rs_has_failed()) return;
    const struct address *address = address_of(ucx, endpoint->pe);
    RS_UCX(
        ucp_ep_rkey_unpack(endpoint->handle, (const char *)(address + 1) + address->worker_bytes, &endpoint->heap_key));
  }
  ucp_request_param_t parameters = calling(done, type);
  if (rs_span_holds(rs_segments[RS_HEAP], local, bytes)) {
    parameters.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMH;
    parameters.memh = ucx->context.heap;
  }
  const uint64_t remote = rs_address_of(&ucx->context.base, endpoint->pe)->heap + offset;
  follow(endpoint,
         is_put ? rs_ucx.ucp_put_nbx(endpoint->handle, local, bytes, remote, endpoint->heap_key, &parameters)
                : rs_ucx.ucp_get_nbx(endpoint->handle, local, bytes, remote, endpoint->heap_key, &parameters),
         done);
}

static void put(struct rs_worker *worker, int pe, uint64_t offset, void *local, size_t bytes,
                struct rs_callback *done) {
  start_rdma(endpoint_of(worker, pe), true, offset, local, rs_ucx_type_of(&ucx_of(worker)->context, local), bytes,
             done);
}

static void get(struct rs_worker *worker, int pe, uint64_t offset, void *local, size_t bytes,
                struct rs_callback *done) {
  start_rdma(endpoint_of(worker, pe), false, offset, local, rs_ucx_type_of(&ucx_of(worker)->context, local), bytes,
             done);
}

/* Returns false if there is no network device, and so none that writes to the GPU by itself. */
static bool open_loopback(struct ucx *ucx) {
  if (ucx->loopback.handle) return true;
  if (!ucx->context.base.has_adapter && !strstr(ucx->context.base.transports.chars, "tcp/")) return false;
  ucp_worker_attr_t worker = {.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS | UCP_WORKER_ATTR_FIELD_ADDRESS_FLAGS,
                              .address_flags = UCP_WORKER_ADDRESS_FLAG_NET_ONLY};
  RS_UCX(ucp_worker_query(ucx->worker, &worker));
  const ucp_ep_params_t parameters = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = worker.address};
  RS_UCX(ucp_ep_create(ucx->worker, &parameters, &ucx->loopback.handle));
  rs_ucx.ucp_worker_release_address(ucx->worker, worker.address);
  return true;
}

static void on_read_back(struct rs_callback *step) {
  struct flush *flush = (struct flush *)step;
  if (--flush->reads) return;
  flush->done->done(flush->done);
  free(flush);
}

/* As RCCL does, the same adapter writes a spare word of that GPU in strict order, which pushes the other writes ahead,
 * and reads it back. */
static void write_and_read_back(struct endpoint *endpoint, struct flush *flush) {
  static uint32_t anything;
  const uint64_t spare = rs_flush_word_of(&endpoint->ucx->context.base.options);
  flush->reads++;
  RS_UCX(ucp_worker_fence(endpoint->ucx->worker));
  start_rdma(endpoint, true, spare, &anything, UCS_MEMORY_TYPE_HOST, sizeof anything, NULL);
  start_rdma(endpoint, false, spare, &flush->word, UCS_MEMORY_TYPE_HOST, sizeof anything, &flush->step);
}

static void finish_flushes(struct ucx *ucx) {
  for (; ucx->flushes.count; rs_queue_pop(&ucx->flushes)) {
    struct flush *flush = *RS_QUEUE_AT(&ucx->flushes, 0, struct flush *);
    flush->step.done = on_read_back;
    if (flush->gpus & RS_FLUSH_PEER_GPU) write_and_read_back(flush->endpoint, flush);
    if (flush->gpus & RS_FLUSH_OWN_GPU && open_loopback(ucx)) write_and_read_back(&ucx->loopback, flush);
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
  rs_ucx_check(status, "ucp_worker_arm");
  return ucx_of(worker)->event_fd;
}

static void close_worker(struct rs_worker *worker) {
  struct ucx *ucx = ucx_of(worker);
  for (int pe = 0; pe < rs_job.n_pes; pe++)
    if (ucx->endpoints[pe].heap_key) rs_ucx.ucp_rkey_destroy(ucx->endpoints[pe].heap_key);
  if (ucx->loopback.heap_key) rs_ucx.ucp_rkey_destroy(ucx->loopback.heap_key);
  /* The endpoints go with the worker, since closing them in turn would need peers that may have exited. */
  rs_ucx.ucp_worker_destroy(ucx->worker);
  rs_ucx_context_close(&ucx->context);
  free(ucx->endpoints);
  for (size_t i = 0; i < ucx->flushes.count; i++) free(*RS_QUEUE_AT(&ucx->flushes, i, struct flush *));
  free(ucx->flushes.items);
  free(ucx);
}

const struct rs_driver rs_ucx_driver = {.name = "ucx",
                                        .open = open_worker,
                                        .address = make_address,
                                        .send = send_message,
                                        .send_afresh = send_afresh,
                                        .put = put,
                                        .get = get,
                                        .flush = start_flush,
                                        .progress = progress,
                                        .arm = arm,
                                        .close = close_worker};
