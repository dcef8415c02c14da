#include "transport/ucx.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucp/api/ucp.h>

#include "common/settings.h"
#include "transport/gpu.h"

enum { MESSAGE_ID = 1, SPARE_MESSAGES = 64 };

/* Followed by the worker's address, then the heap's key. */
struct card {
  uint64_t heap;
  uint32_t address_bytes, key_bytes;
};

struct endpoint {
  ucp_ep_h handle;
  ucp_rkey_h heap_key;
};

static struct {
  struct rs_ucx_options options;
  ucp_context_h context;
  ucp_worker_h worker;
  ucp_mem_h heap;
  int event_fd;
  char *cards;
  size_t card_stride;
  struct endpoint *endpoints;
  struct rs_message *spare;
  size_t spare_count;
  atomic_size_t backlog;
  struct rs_text transports;
} ucx;

#define UCX(call) check(call, #call)
static void check(ucs_status_t status, const char *what) {
  if (status != UCS_OK) rs_fatal("%.*s failed: %s", (int)strcspn(what, "("), what, ucs_status_string(status));
}

static const struct card *card_of(int pe) { return (const struct card *)(ucx.cards + (size_t)pe * ucx.card_stride); }

static ucs_status_t on_message(void *unused, const void *header, size_t header_bytes, void *data, size_t bytes,
                               const ucp_am_recv_param_t *parameters) {
  (void)unused, (void)header, (void)header_bytes;
  /* We only send eagerly. Anything else has no data here, and is passed on as the empty message that it is. */
  ucx.options.receive(data, parameters->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV ? 0 : bytes);
  return UCS_OK;
}

static void on_error(void *pe, ucp_ep_h endpoint, ucs_status_t status) {
  (void)endpoint;
  ucx.options.lose((int)(intptr_t)pe, ucs_status_string(status));
}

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
  ucp_config_print(config, stream, NULL, UCS_CONFIG_PRINT_CONFIG);
}
static void print_context(void *context, FILE *stream) { ucp_context_print_info(context, stream); }

/* A choice of the user's or the site's stands. */
static void set_defaults(ucp_config_t *config) {
  /* Our own heartbeat decides how long a peer may be silent. */
  if (!getenv("UCX_KEEPALIVE_INTERVAL")) UCX(ucp_config_modify(config, "KEEPALIVE_INTERVAL", "inf"));
  /* The posix transport fills a file in /dev/shm before it unlinks it, and a PE killed meanwhile leaves the file. The
   * sysv transport does the same work. */
  char *printed = printed_by(print_config, config);
  if (!getenv("UCX_TLS") && strstr(printed, "UCX_TLS=all\n")) UCX(ucp_config_modify(config, "TLS", "^posix"));
  free(printed);
}

/* From lines such as "#  resource 1  :  md 1  dev 1  flags -- tcp/lo". */
static void list_transports(void) {
  char *printed = printed_by(print_context, ucx.context), *rest = NULL;
  for (char *line = strtok_r(printed, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
    if (strstr(line, " resource ")) rs_text_add(&ucx.transports, "%s", strrchr(line, ' ') + !ucx.transports.length);
  free(printed);
}

static bool has_any_transport(const char *const *names) {
  while (*names && !strstr(ucx.transports.chars, *names)) names++;
  return *names;
}

static bool wants_rdma(void) {
  static const char *const adapters[] = {"rc_verbs/", "rc_mlx5/", "dc_mlx5/", "ugni_rdma/", "srd/", NULL};
  if (rs_settings.rdma != RS_AUTO) return rs_settings.rdma == RS_ON;
  bool has_remote_peer = false;
  for (int pe = 0; pe < rs_job.n_pes; pe++) has_remote_peer |= !rs_is_mapped(pe);
  return has_any_transport(adapters) && has_remote_peer;
}

static bool knows_gpu_memory(void) {
  ucp_context_attr_t attributes = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
  UCX(ucp_context_query(ucx.context, &attributes));
  return attributes.memory_types & (UCS_BIT(UCS_MEMORY_TYPE_ROCM) | UCS_BIT(UCS_MEMORY_TYPE_CUDA));
}

static void register_heap(void) {
  const bool cpu_reads_gpu = rs_gpu.holds_heap && !rs_gpu.is_coherent && !knows_gpu_memory();
  if (cpu_reads_gpu && rs_job.pe == 0 && rs_peers[rs_job.n_pes - 1].host != 0)
    rs_warn(
        "this UCX has no ROCm support, so between nodes the CPU reads the device heap, slowly; use a UCX built "
        "with ROCm, and list rocm in UCX_TLS if you set that");
  if (!wants_rdma() || (cpu_reads_gpu && rs_settings.rdma == RS_AUTO)) return;
  const ucp_mem_map_params_t parameters = {
      .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH,
      .address = rs_segments[RS_HEAP].base,
      .length = rs_segments[RS_HEAP].bytes};
  const ucs_status_t status = ucp_mem_map(ucx.context, &parameters, &ucx.heap);
  if (status == UCS_OK) return;
  ucx.heap = NULL;
  rs_warn("UCX cannot register the heap (%s); bulk data will travel in messages", ucs_status_string(status));
}

static struct rs_span make_card(void) {
  ucp_address_t *address;
  void *key = NULL;
  size_t address_bytes, key_bytes = 0;
  UCX(ucp_worker_get_address(ucx.worker, &address, &address_bytes));
  if (ucx.heap) UCX(ucp_rkey_pack(ucx.context, ucx.heap, &key, &key_bytes));
  const size_t bytes = rs_round_up(sizeof(struct card) + address_bytes + key_bytes, 8);
  struct card *card = rs_allocate(1, bytes);
  *card = (struct card){(uintptr_t)rs_segments[RS_HEAP].base, (uint32_t)address_bytes, (uint32_t)key_bytes};
  memcpy(card + 1, address, address_bytes);
  ucp_worker_release_address(ucx.worker, address);
  if (key) {
    memcpy((char *)(card + 1) + address_bytes, key, key_bytes);
    ucp_rkey_buffer_release(key);
  }
  return (struct rs_span){(char *)card, bytes};
}

struct rs_span rs_ucx_open(const struct rs_ucx_options *options) {
  ucx.options = *options;
  ucp_config_t *config;
  UCX(ucp_config_read(NULL, NULL, &config));
  if (options->devices) UCX(ucp_config_modify(config, "NET_DEVICES", options->devices));
  set_defaults(config);
  const ucp_params_t parameters = {.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS,
                                   .features = UCP_FEATURE_AM | UCP_FEATURE_RMA | UCP_FEATURE_WAKEUP,
                                   .estimated_num_eps = (size_t)rs_job.n_pes};
  UCX(ucp_init(&parameters, config, &ucx.context));
  ucp_config_release(config);
  list_transports();

  const ucp_worker_params_t worker = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                      .thread_mode = UCS_THREAD_MODE_SERIALIZED};
  UCX(ucp_worker_create(ucx.context, &worker, &ucx.worker));
  ucp_worker_attr_t granted = {.field_mask = UCP_WORKER_ATTR_FIELD_THREAD_MODE};
  UCX(ucp_worker_query(ucx.worker, &granted));
  if (granted.thread_mode == UCS_THREAD_MODE_SINGLE)
    rs_fatal("this UCX serves only one thread; build it with --enable-mt");
  UCX(ucp_worker_get_efd(ucx.worker, &ucx.event_fd));
  const ucp_am_handler_param_t handler = {
      .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_FLAGS,
      .id = MESSAGE_ID,
      .flags = UCP_AM_FLAG_WHOLE_MSG,
      .cb = on_message};
  UCX(ucp_worker_set_am_recv_handler(ucx.worker, &handler));
  register_heap();
  ucx.endpoints = rs_allocate((size_t)rs_job.n_pes, sizeof *ucx.endpoints);
  return make_card();
}

void rs_ucx_meet(char *cards, size_t stride) {
  ucx.cards = cards;
  ucx.card_stride = stride;
}

static ucs_status_t connect_to(int pe, ucp_ep_h *handle) {
  /* UCX's shared memory cannot report a dead peer, and asking for that would rule it out. The launcher reports it. */
  static const char *const shared[] = {"sysv/", "posix/", "xpmem/", NULL};
  const bool may_share_memory = rs_peers[pe].host == rs_peers[rs_job.pe].host && has_any_transport(shared);
  const ucp_ep_params_t parameters = {
      .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                    (may_share_memory ? 0 : UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER),
      .address = (const ucp_address_t *)(card_of(pe) + 1),
      .err_mode = UCP_ERR_HANDLING_MODE_PEER,
      .err_handler = {on_error, (void *)(intptr_t)pe}};
  return ucp_ep_create(ucx.worker, &parameters, handle);
}

static struct endpoint *endpoint_of(int pe) {
  struct endpoint *endpoint = &ucx.endpoints[pe];
  if (RS_LIKELY(endpoint->handle)) return endpoint;
  const ucs_status_t status = connect_to(pe, &endpoint->handle);
  if (status != UCS_OK)
    rs_fatal("UCX cannot reach PE %d (%s) over %s; check UCX_TLS and UCX_NET_DEVICES", pe, ucs_status_string(status),
             ucx.transports.chars);
  return endpoint;
}

struct rs_message *rs_ucx_new_message(int pe) {
  struct rs_message *message = ucx.spare;
  if (message) {
    ucx.spare = message->next;
    ucx.spare_count--;
  } else if (!(message = malloc(sizeof *message))) {
    rs_fatal("out of host memory");
  }
  memset(message, 0, offsetof(struct rs_message, head));
  message->pe = pe;
  return message;
}

size_t rs_ucx_backlog(void) { return atomic_load_explicit(&ucx.backlog, memory_order_relaxed); }
static void set_backlog(size_t messages) { atomic_store_explicit(&ucx.backlog, messages, memory_order_relaxed); }

static void count_down(rs_latch *latch) {
  if (latch) atomic_fetch_sub_explicit(latch, 1, memory_order_release);
}

static void on_sent(void *request, ucs_status_t status, void *sent) {
  struct rs_message *message = sent;
  if (request) ucp_request_free(request);
  if (status != UCS_OK) ucx.options.lose(message->pe, ucs_status_string(status));
  count_down(message->tail_latch);
  set_backlog(rs_ucx_backlog() - 1);
  if (ucx.spare_count == SPARE_MESSAGES) {
    free(message);
    return;
  }
  message->next = ucx.spare;
  ucx.spare = message;
  ucx.spare_count++;
}

static void send_on(ucp_ep_h handle, struct rs_message *message) {
  static_assert(sizeof message->pieces == 2 * sizeof(ucp_dt_iov_t), "two pieces fit");
  ucp_request_param_t parameters = {
      .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA | UCP_OP_ATTR_FIELD_FLAGS,
      .flags = UCP_AM_SEND_FLAG_EAGER,
      .cb.send = on_sent,
      .user_data = message};
  const void *buffer = message->head;
  size_t count = message->bytes;
  if (message->tail) {
    const ucp_dt_iov_t pieces[] = {{message->head, message->bytes}, {(void *)message->tail, message->tail_bytes}};
    buffer = memcpy(message->pieces, pieces, sizeof pieces);
    count = RS_LENGTH(pieces);
    parameters.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE;
    parameters.datatype = ucp_dt_make_iov();
  }
  set_backlog(rs_ucx_backlog() + 1);
  void *request = ucp_am_send_nbx(handle, MESSAGE_ID, NULL, 0, buffer, count, &parameters);
  if (!UCS_PTR_IS_PTR(request)) on_sent(NULL, UCS_PTR_STATUS(request), message);
}

void rs_ucx_send(struct rs_message *message) { send_on(endpoint_of(message->pe)->handle, message); }

void rs_ucx_send_afresh(struct rs_message *message) {
  ucp_ep_h handle;
  if (connect_to(message->pe, &handle) == UCS_OK)
    send_on(handle, message);
  else
    free(message);
}

bool rs_ucx_has_rdma(int pe) { return ucx.heap && card_of(pe)->key_bytes; }

static void on_done(void *request, ucs_status_t status, void *latch) {
  if (request) ucp_request_free(request);
  if (status != UCS_OK) rs_fatal("a bulk transfer between nodes failed: %s", ucs_status_string(status));
  count_down(latch);
}

static ucp_request_param_t counted_by(rs_latch *latch) {
  if (latch) atomic_fetch_add_explicit(latch, 1, memory_order_relaxed);
  return (ucp_request_param_t){
      .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA, .cb.send = on_done, .user_data = latch};
}

void rs_ucx_rdma(bool is_put, const struct rs_transfer *transfer, rs_latch *latch) {
  struct endpoint *endpoint = endpoint_of(transfer->pe);
  const struct card *card = card_of(transfer->pe);
  if (!endpoint->heap_key)
    UCX(ucp_ep_rkey_unpack(endpoint->handle, (const char *)(card + 1) + card->address_bytes, &endpoint->heap_key));
  const ucp_request_param_t parameters = counted_by(latch);
  const uint64_t remote = card->heap + transfer->remote;
  void *request =
      is_put ? ucp_put_nbx(endpoint->handle, transfer->local, transfer->block, remote, endpoint->heap_key, &parameters)
             : ucp_get_nbx(endpoint->handle, transfer->local, transfer->block, remote, endpoint->heap_key, &parameters);
  if (!UCS_PTR_IS_PTR(request)) on_done(NULL, UCS_PTR_STATUS(request), latch);
}

void rs_ucx_flush(int pe, rs_latch *latch) {
  const ucp_request_param_t parameters = counted_by(latch);
  void *request = ucp_ep_flush_nbx(endpoint_of(pe)->handle, &parameters);
  if (!UCS_PTR_IS_PTR(request)) on_done(NULL, UCS_PTR_STATUS(request), latch);
}

bool rs_ucx_progress(void) { return ucp_worker_progress(ucx.worker) != 0; }

int rs_ucx_arm(void) {
  const ucs_status_t status = ucp_worker_arm(ucx.worker);
  if (status == UCS_ERR_BUSY) return -1;
  check(status, "ucp_worker_arm");
  return ucx.event_fd;
}

const char *rs_ucx_transports(void) { return ucx.transports.chars; }

void rs_ucx_close(void) {
  for (int pe = 0; ucx.endpoints && pe < rs_job.n_pes; pe++)
    if (ucx.endpoints[pe].heap_key) ucp_rkey_destroy(ucx.endpoints[pe].heap_key);
  /* All traffic has been acknowledged, so the endpoints can go with the worker; closing them in turn would need
   * peers that may have exited. */
  ucp_worker_destroy(ucx.worker);
  if (ucx.heap) UCX(ucp_mem_unmap(ucx.context, ucx.heap));
  ucp_cleanup(ucx.context);
  for (struct rs_message *next; ucx.spare; ucx.spare = next) {
    next = ucx.spare->next;
    free(ucx.spare);
  }
  free(ucx.endpoints);
  free(ucx.cards);
  memset(&ucx, 0, sizeof ucx);
}
