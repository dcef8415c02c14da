#include "transport/net/drivers/ofi_operation.h"

#include <rdma/fi_rma.h>
#include <stdlib.h>

#include "transport/net/wire.h"

/* A sender that stops in the middle of a message holds on to one receive, so there is also one for each PE. What
 * arrives while none is posted the provider keeps or holds back, and the senders' windows bound that. */
enum { FREE_RECEIVES = 32 };
/* Each peer may post so many whatever the others hold. */
enum { OWN_OPERATIONS = 4 };
enum { SPARE_BUFFERS = 64, COMPLETIONS_AT_ONCE = 16 };

#define PUSH(queue, pointer) (*RS_QUEUE_PUSH(queue, void *) = (pointer))
#define AT(queue, index) (*RS_QUEUE_AT(queue, index, void *))

struct rs_ofi_peer *rs_ofi_peer(struct rs_ofi *ofi, int pe) {
  if (RS_UNLIKELY(!ofi->peers[pe])) {
    ofi->peers[pe] = rs_allocate(1, sizeof(struct rs_ofi_peer));
    *ofi->peers[pe] =
        (struct rs_ofi_peer){.pe = pe, .handle = ofi->endpoint.handle, .target = rs_ofi_target_of(&ofi->endpoint, pe)};
  }
  return ofi->peers[pe];
}

struct rs_ofi_peer *rs_ofi_second_peer(struct rs_ofi *ofi, int pe) {
  struct rs_ofi_peer *first = rs_ofi_peer(ofi, pe);
  rs_ofi_enable_second_handle(&ofi->endpoint);
  if (!first->second) {
    first->second = rs_allocate(1, sizeof *first);
    *first->second = (struct rs_ofi_peer){.pe = pe, .handle = ofi->endpoint.second_handle, .target = first->target};
  }
  return first->second;
}

static void free_peer(struct rs_ofi_peer *peer) {
  if (peer) free(peer->waiting.items);
  free(peer);
}

struct rs_ofi_operation *rs_ofi_new(struct rs_ofi *ofi) {
  if (RS_LIKELY(ofi->spare.count)) return ((void **)ofi->spare.items)[--ofi->spare.count];
  return PUSH(&ofi->all, rs_allocate(1, sizeof(struct rs_ofi_operation)));
}

static struct rs_ofi_buffer new_buffer(struct rs_ofi *ofi, size_t bytes) {
  char *base = rs_allocate(1, bytes);
  return (struct rs_ofi_buffer){base,
                                rs_ofi_register(&ofi->endpoint, base, bytes, FI_SEND | FI_RECV | FI_READ | FI_WRITE)};
}

static void unregister(struct fid_mr **region) {
  rs_ofi_forget(NULL, &(struct rs_key){.registration = *region});
  *region = NULL;
}

/* The newest spare is the likeliest to be in the cache. */
void rs_ofi_give_buffer(struct rs_ofi *ofi, struct rs_ofi_operation *operation, size_t bytes) {
  struct rs_queue *spare = &ofi->spare_buffers;
  operation->buffer =
      spare->count ? ((struct rs_ofi_buffer *)spare->items)[--spare->count] : new_buffer(ofi, RS_WIRE_MAX_BYTES);
  operation->pieces[0] = (struct iovec){operation->buffer.base, bytes};
  operation->descriptor = rs_ofi_descriptor(operation->buffer.region);
}

void rs_ofi_release(struct rs_ofi *ofi, struct rs_ofi_operation *operation) {
  unregister(&operation->region);
  if (operation->buffer.base && ofi->spare_buffers.count < SPARE_BUFFERS) {
    *RS_QUEUE_PUSH(&ofi->spare_buffers, struct rs_ofi_buffer) = operation->buffer;
  } else if (operation->buffer.base) {
    unregister(&operation->buffer.region);
    free(operation->buffer.base);
  }
  *operation = (struct rs_ofi_operation){0};
  PUSH(&ofi->spare, operation);
}

static void lose(const struct rs_ofi *ofi, const struct rs_ofi_peer *peer, int error) {
  const struct rs_worker_options *options = &ofi->endpoint.base.options;
  options->lose(options->owner, peer->pe, rs_ofi_library.strerror(error));
}

static ssize_t post_send(const struct rs_ofi_endpoint *endpoint, struct rs_ofi_operation *send, bool is_small) {
  const struct fi_msg message = {.msg_iov = send->pieces,
                                 .desc = (void *[]){send->descriptor, NULL},
                                 .iov_count = send->pieces[1].iov_len ? 2 : 1,
                                 .addr = send->peer->target,
                                 .context = send};
  /* What an adapter has not yet sent is lost when the endpoint closes. What a socket has taken is not. */
  const uint64_t level = endpoint->base.has_adapter ? FI_TRANSMIT_COMPLETE : FI_INJECT_COMPLETE;
  return fi_sendmsg(send->peer->handle, &message, FI_COMPLETION | level | (is_small ? FI_INJECT : 0));
}

static ssize_t post_rdma(const struct rs_ofi_endpoint *endpoint, struct rs_ofi_operation *rdma) {
  const struct fi_msg_rma message = {
      .msg_iov = rdma->pieces,
      .desc = &rdma->descriptor,
      .iov_count = 1,
      .addr = rdma->peer->target,
      .rma_iov = &(struct fi_rma_iov){rdma->remote.start, rdma->pieces[0].iov_len, rdma->remote.key},
      .rma_iov_count = 1,
      .context = rdma};
  return rdma->kind == RS_OFI_WRITE ? fi_writemsg(endpoint->handle, &message, FI_COMPLETION | FI_DELIVERY_COMPLETE)
                                    : fi_readmsg(endpoint->handle, &message, FI_COMPLETION);
}

enum outcome { MUST_WAIT, POSTED, OVER };

static enum outcome post(struct rs_ofi *ofi, struct rs_ofi_operation *operation) {
  const struct rs_ofi_endpoint *endpoint = &ofi->endpoint;
  const struct fi_tx_attr *limits = endpoint->info->tx_attr;
  struct rs_ofi_peer *peer = operation->peer;
  if (peer->target == FI_ADDR_NOTAVAIL) return MUST_WAIT;
  /* All peers share the provider's queue. Half of it is kept back, so that stopped ones cannot fill it. */
  if (ofi->posted >= (peer->posted < OWN_OPERATIONS ? limits->size : limits->size / 2)) return MUST_WAIT;
  const struct iovec *first = operation->pieces;
  const bool is_send = operation->kind == RS_OFI_SEND;
  const bool is_small = is_send && !first[1].iov_len && first->iov_len <= limits->inject_size;
  const bool is_injected = is_small && !endpoint->base.has_adapter;
  const ssize_t result = is_injected ? fi_inject(peer->handle, first->iov_base, first->iov_len, peer->target)
                         : is_send   ? post_send(endpoint, operation, is_small)
                                     : post_rdma(endpoint, operation);
  if (result == -FI_EAGAIN) return MUST_WAIT;
  if (result != 0) lose(ofi, peer, (int)-result);
  if (result != 0 || is_injected) return OVER;
  peer->posted++;
  ofi->posted++;
  return POSTED;
}

void rs_ofi_start(struct rs_ofi *ofi, struct rs_ofi_operation *operation) {
  struct rs_ofi_peer *peer = operation->peer;
  const enum outcome outcome = peer->waiting.count ? MUST_WAIT : post(ofi, operation);
  if (outcome == OVER) operation->then(ofi, operation);
  if (outcome != MUST_WAIT) return;
  if (!peer->waiting.count) PUSH(&ofi->held_up, peer);
  PUSH(&peer->waiting, operation);
}

/* Each peer gets a try, whatever became of the one before. */
static bool post_waiting(struct rs_ofi *ofi) {
  bool has_posted = false;
  for (size_t peers = ofi->held_up.count; peers--;) {
    struct rs_ofi_peer *peer = AT(&ofi->held_up, 0);
    rs_queue_pop(&ofi->held_up);
    for (; peer->waiting.count; rs_queue_pop(&peer->waiting)) {
      struct rs_ofi_operation *operation = AT(&peer->waiting, 0);
      const enum outcome outcome = post(ofi, operation);
      if (outcome == MUST_WAIT) break;
      /* The queue is not yet empty, so whatever this starts joins it. */
      if (outcome == OVER) operation->then(ofi, operation);
      has_posted = true;
    }
    if (peer->waiting.count) PUSH(&ofi->held_up, peer);
  }
  return has_posted;
}

static void post_receives(struct rs_ofi *ofi) {
  for (; ofi->unposted.count; rs_queue_pop(&ofi->unposted)) {
    struct rs_ofi_operation *receive = AT(&ofi->unposted, 0);
    const ssize_t result = fi_recv(ofi->endpoint.handle, receive->buffer.base, RS_WIRE_MAX_BYTES, receive->descriptor,
                                   FI_ADDR_UNSPEC, receive);
    if (result == -FI_EAGAIN) return;
    rs_ofi_check(&ofi->endpoint.base, result, "fi_recv");
  }
}

static void complete(struct rs_ofi *ofi, struct rs_ofi_operation *operation) {
  if (operation->kind == RS_OFI_RECEIVE) {
    PUSH(&ofi->unposted, operation);
    return;
  }
  operation->peer->posted--;
  ofi->posted--;
  operation->then(ofi, operation);
}

/* A receive that fails names no sender. That one hears of it, or else the heartbeat finds it gone. */
static void take_failure(struct rs_ofi *ofi) {
  struct fi_cq_err_entry failure = {0};
  const ssize_t result = fi_cq_readerr(ofi->endpoint.completions, &failure, 0);
  if (result == -FI_EAGAIN || rs_ofi_check(&ofi->endpoint.base, result, "fi_cq_readerr")) return;
  struct rs_ofi_operation *operation = failure.op_context;
  if (operation && operation->kind != RS_OFI_RECEIVE)
    lose(ofi, operation->peer, abs(failure.err));
  else
    rs_debug("libfabric dropped a message: %s", rs_ofi_library.strerror(abs(failure.err)));
  if (operation) complete(ofi, operation);
}

bool rs_ofi_progress(struct rs_worker *worker) {
  struct rs_ofi *ofi = (struct rs_ofi *)worker;
  struct fi_cq_msg_entry entries[COMPLETIONS_AT_ONCE];
  const ssize_t count = fi_cq_read(ofi->endpoint.completions, entries, RS_LENGTH(entries));
  if (count == -FI_EAVAIL)
    take_failure(ofi);
  else if (count != -FI_EAGAIN)
    rs_ofi_check(worker, count, "fi_cq_read");
  for (ssize_t i = 0; i < count; i++) {
    struct rs_ofi_operation *operation = entries[i].op_context;
    if (operation->kind == RS_OFI_RECEIVE)
      worker->options.receive(worker->options.owner, (struct rs_span){operation->buffer.base, entries[i].len},
                              (struct rs_span){0});
    complete(ofi, operation);
  }
  post_receives(ofi);
  const bool has_progressed = post_waiting(ofi) || count > 0 || count == -FI_EAVAIL;
  if (has_progressed) ofi->endpoint.idle_since = 0;
  return has_progressed;
}

enum rs_status rs_ofi_open(struct rs_ofi *ofi) {
  struct rs_job *job = ofi->endpoint.base.job;
  ofi->peers = rs_allocate((size_t)job->n_pes, sizeof(struct rs_ofi_peer *));
  RS_TRY(rs_ofi_endpoint_open(&ofi->endpoint));
  ofi->spare_word = new_buffer(ofi, sizeof(uint32_t));
  const size_t most = rs_min(RS_OFI_MOST_RECEIVES, ofi->endpoint.info->rx_attr->size);
  while (ofi->unposted.count < rs_min(FREE_RECEIVES + (size_t)job->n_pes, most))
    rs_ofi_give_buffer(ofi, PUSH(&ofi->unposted, rs_ofi_new(ofi)), RS_WIRE_MAX_BYTES);
  post_receives(ofi);
  return rs_status();
}

static void unregister_all(struct rs_ofi_endpoint *endpoint) {
  struct rs_ofi *ofi = (struct rs_ofi *)endpoint;
  for (size_t i = 0; i < ofi->all.count; i++) {
    struct rs_ofi_operation *operation = AT(&ofi->all, i);
    unregister(&operation->region);
    unregister(&operation->buffer.region);
  }
  for (size_t i = 0; i < ofi->spare_buffers.count; i++)
    unregister(&RS_QUEUE_AT(&ofi->spare_buffers, i, struct rs_ofi_buffer)->region);
  unregister(&ofi->spare_word.region);
}

void rs_ofi_close(struct rs_ofi *ofi) {
  struct rs_job *job = ofi->endpoint.base.job;
  rs_ofi_endpoint_close(&ofi->endpoint, unregister_all);
  for (size_t i = 0; i < ofi->all.count; i++) {
    struct rs_ofi_operation *operation = AT(&ofi->all, i);
    free(operation->buffer.base);
    free(operation);
  }
  for (size_t i = 0; i < ofi->spare_buffers.count; i++)
    free(RS_QUEUE_AT(&ofi->spare_buffers, i, struct rs_ofi_buffer)->base);
  for (int pe = 0; pe < job->n_pes; pe++) {
    if (ofi->peers[pe]) free_peer(ofi->peers[pe]->second);
    free_peer(ofi->peers[pe]);
  }
  free(ofi->peers);
  free(ofi->spare_word.base);
  free(ofi->held_up.items);
  free(ofi->unposted.items);
  free(ofi->all.items);
  free(ofi->spare.items);
  free(ofi->spare_buffers.items);
}
