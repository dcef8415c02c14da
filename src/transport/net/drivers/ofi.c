/* The driver for libfabric: messages, RDMA with segments and flushes, each as a chain of operations. */
#include <stdlib.h>

#include "transport/net/drivers/ofi_operation.h"

static struct rs_ofi *ofi_of(struct rs_worker *worker) { return (struct rs_ofi *)worker; }

static void close_worker(struct rs_worker *worker) {
  rs_ofi_close(ofi_of(worker));
  free(worker);
}

static struct rs_worker *open_worker(struct rs_job *job, const struct rs_worker_options *options) {
  struct rs_ofi *ofi = rs_allocate(1, sizeof *ofi);
  /* A tail on the GPU is brought to the host here, by the adapter if that can. */
  ofi->endpoint.base = (struct rs_worker){.job = job, .driver = &rs_ofi_driver, .options = *options, .reads_gpu = true};
  if (!rs_ofi_open(ofi)) return &ofi->endpoint.base;
  close_worker(&ofi->endpoint.base);
  return NULL;
}

static struct rs_ofi_key key_at(const struct rs_ofi *ofi, const struct rs_segment *segment, uint64_t offset) {
  const struct rs_ofi_key *key = (const struct rs_ofi_key *)rs_key_of(&ofi->endpoint.base, segment)->packed;
  return (struct rs_ofi_key){key->start + offset, key->key};
}

static void finish(struct rs_ofi *ofi, struct rs_ofi_operation *operation) {
  struct rs_callback *done = operation->done;
  rs_ofi_release(ofi, operation);
  done->done(done);
}

static void start_send(struct rs_ofi *ofi, struct rs_ofi_operation *send) {
  send->kind = RS_OFI_SEND;
  send->peer = rs_ofi_peer(ofi, send->message->pe);
  send->then = finish;
  rs_ofi_start(ofi, send);
}

static void send_buffer(struct rs_ofi *ofi, struct rs_ofi_operation *send) {
  send->pieces[0] = (struct iovec){send->buffer.base, send->message->bytes + send->message->tail_bytes};
  start_send(ofi, send);
}

/* One send takes one kind of memory. So the adapter reads the tail from this PE's own segment into the buffer, which is
 * far quicker than the CPU would. */
static void fetch_tail(struct rs_ofi *ofi, struct rs_ofi_operation *send) {
  struct rs_job *job = ofi->endpoint.base.job;
  const struct rs_message *message = send->message;
  send->kind = RS_OFI_READ;
  send->peer = rs_ofi_peer(ofi, job->pe);
  send->pieces[0] = (struct iovec){send->buffer.base + message->bytes, message->tail_bytes};
  send->remote =
      key_at(ofi, message->tail_segment, (uint64_t)((const char *)message->tail - message->tail_segment->base));
  send->then = send_buffer;
  rs_ofi_start(ofi, send);
}

static bool can_go_from_where_it_lies(const struct fi_info *info, const struct rs_message *message) {
  const bool needs_registration = info->domain_attr->mr_mode & FI_MR_LOCAL;
  if (!message->tail) return !needs_registration || message->bytes <= info->tx_attr->inject_size;
  return !needs_registration && !message->is_tail_on_gpu && info->tx_attr->iov_limit > 1;
}

static void send_message(struct rs_worker *worker, struct rs_message *message) {
  struct rs_ofi *ofi = ofi_of(worker);
  struct rs_ofi_operation *send = rs_ofi_new(ofi);
  send->message = message;
  send->done = &message->sent;
  if (can_go_from_where_it_lies(ofi->endpoint.info, message)) {
    send->pieces[0] = (struct iovec){message->head, message->bytes};
    send->pieces[1] = (struct iovec){(void *)message->tail, message->tail_bytes};
    start_send(ofi, send);
    return;
  }
  rs_ofi_give_buffer(ofi, send, 0);
  memcpy(send->buffer.base, message->head, message->bytes);
  const struct rs_segment *segment = message->is_tail_on_gpu ? message->tail_segment : NULL;
  if (segment && segment->keys && rs_key_of(worker, segment)->packed && rs_is_heap_on_discrete_gpu(worker->job)) {
    fetch_tail(ofi, send);
    return;
  }
  if (message->tail) rs_move(send->buffer.base + message->bytes, message->tail, message->tail_bytes);
  send_buffer(ofi, send);
}

/* The second connection carries nothing else, so it has no retries to wait for. Only TCP's grow far apart. */
static void send_afresh(struct rs_worker *worker, struct rs_message *message) {
  struct rs_ofi *ofi = ofi_of(worker);
  if (!ofi->endpoint.second_handle) {
    send_message(worker, message);
    return;
  }
  struct rs_ofi_peer *peer = rs_ofi_second_peer(ofi, message->pe);
  struct rs_ofi_operation *send = rs_ofi_new(ofi);
  *send = (struct rs_ofi_operation){.kind = RS_OFI_SEND,
                                    .peer = peer,
                                    .pieces = {{message->head, message->bytes}},
                                    .then = finish,
                                    .done = &message->sent};
  rs_ofi_start(ofi, send);
}

static void flush_next_gpu(struct rs_ofi *ofi, struct rs_ofi_operation *flush);

static void read_back(struct rs_ofi *ofi, struct rs_ofi_operation *flush) {
  flush->kind = RS_OFI_READ;
  flush->then = flush_next_gpu;
  rs_ofi_start(ofi, flush);
}

/* The same adapter writes a spare word of that GPU, which pushes the other writes ahead, and reads it back. Few
 * providers have FI_FENCE, so each step waits for the one before. */
static void flush_next_gpu(struct rs_ofi *ofi, struct rs_ofi_operation *flush) {
  struct rs_job *job = ofi->endpoint.base.job;
  if (!flush->gpus) {
    finish(ofi, flush);
    return;
  }
  const unsigned gpu = flush->gpus & RS_FLUSH_PEER_GPU ? RS_FLUSH_PEER_GPU : RS_FLUSH_OWN_GPU;
  flush->gpus &= ~gpu;
  if (gpu == RS_FLUSH_OWN_GPU) flush->peer = rs_ofi_peer(ofi, job->pe);
  flush->kind = RS_OFI_WRITE;
  flush->pieces[0] = (struct iovec){ofi->spare_word.base, sizeof(uint32_t)};
  flush->descriptor = rs_ofi_descriptor(ofi->spare_word.region);
  const struct rs_rdma word = rs_flush_word_of(&ofi->endpoint.base, flush->peer->pe, true, NULL);
  flush->remote = key_at(ofi, word.remote, word.offset);
  flush->then = read_back;
  rs_ofi_start(ofi, flush);
}

/* Every write completes on delivery, so a flush only has to outwait those before it. */
static void start_flush(struct rs_worker *worker, int pe, unsigned gpus, struct rs_callback *done) {
  struct rs_ofi *ofi = ofi_of(worker);
  struct rs_ofi_peer *peer = rs_ofi_peer(ofi, pe);
  struct rs_ofi_operation *flush = rs_ofi_new(ofi);
  *flush = (struct rs_ofi_operation){.peer = peer,
                                     .done = done,
                                     .number = peer->rdma_started,
                                     .awaited = peer->rdma_unfinished,
                                     .gpus = gpus,
                                     .next = peer->flushes};
  if (flush->awaited)
    peer->flushes = flush;
  else
    flush_next_gpu(ofi, flush);
}

static void finish_rdma(struct rs_ofi *ofi, struct rs_ofi_operation *rdma) {
  struct rs_ofi_peer *peer = rdma->peer;
  const uint64_t number = rdma->number;
  peer->rdma_unfinished--;
  finish(ofi, rdma);
  for (struct rs_ofi_operation **link = &peer->flushes, *flush; (flush = *link);) {
    if (number >= flush->number || --flush->awaited) {
      link = &flush->next;
      continue;
    }
    *link = flush->next;
    flush_next_gpu(ofi, flush);
  }
}

static void start_rdma(struct rs_worker *worker, const struct rs_rdma *request, struct rs_callback *done) {
  struct rs_ofi *ofi = ofi_of(worker);
  struct rs_ofi_peer *peer = rs_ofi_peer(ofi, request->pe);
  const struct rs_span local = request->local;
  struct fid_mr *region =
      request->own ? NULL
                   : rs_ofi_register(&ofi->endpoint, local.base, local.bytes, request->is_put ? FI_WRITE : FI_READ);
  struct rs_ofi_operation *rdma = rs_ofi_new(ofi);
  *rdma = (struct rs_ofi_operation){
      .kind = request->is_put ? RS_OFI_WRITE : RS_OFI_READ,
      .peer = peer,
      .pieces = {{local.base, local.bytes}},
      .descriptor = rs_ofi_descriptor(request->own ? rs_key_of(worker, request->own)->registration : region),
      .remote = key_at(ofi, request->remote, request->offset),
      .then = finish_rdma,
      .region = region,
      .done = done,
      .number = peer->rdma_started++};
  peer->rdma_unfinished++;
  rs_ofi_start(ofi, rdma);
}

const struct rs_driver rs_ofi_driver = {.name = "ofi",
                                        .open = open_worker,
                                        .address = rs_ofi_address,
                                        .send = send_message,
                                        .send_afresh = send_afresh,
                                        .enroll = rs_ofi_enroll,
                                        .forget = rs_ofi_forget,
                                        .rdma = start_rdma,
                                        .flush = start_flush,
                                        .progress = rs_ofi_progress,
                                        .arm = rs_ofi_arm,
                                        .close = close_worker};
