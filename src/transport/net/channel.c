#include "transport/net/channel.h"

#include <stdlib.h>

/* Messages that may be unacknowledged on one channel, and in the driver's hands in all. They bound memory under a
 * flood. */
enum { WINDOW = 128, BACKLOG_LIMIT = 512, SPARE_MESSAGES = 64 };

struct message {
  struct rs_channels *channels;
  rs_counter *tail_counter; /* counted down when the tail has been read; may be null */
  void *tail_copy;          /* made where the driver cannot read the GPU */
  struct rs_message message;
};

struct waiter {
  uint64_t sequence;
  rs_counter *counter;
};

void rs_channels_open(struct rs_channels *channels, struct rs_worker *worker) {
  *channels = (struct rs_channels){.lock = PTHREAD_MUTEX_INITIALIZER,
                                   .worker = worker,
                                   .of_pe = rs_allocate((size_t)rs_job.n_pes, sizeof(void *)),
                                   .listed = rs_allocate((size_t)rs_job.n_pes, sizeof(void *))};
}

static struct message *wrapper_of(void *message) {
  return (struct message *)((char *)message - offsetof(struct message, message));
}

void rs_channels_close(struct rs_channels *channels) {
  for (int pe = 0; pe < rs_job.n_pes; pe++) {
    struct rs_channel *channel = channels->of_pe[pe];
    if (!channel) continue;
    for (size_t i = 0; i < channel->early.count; i++) free(RS_QUEUE_AT(&channel->early, i, struct rs_span)->base);
    if (channel->batch) free(wrapper_of(channel->batch));
    free(channel->replies.items);
    free(channel->waiters.items);
    free(channel->early.items);
    free(channel);
  }
  for (size_t i = 0; i < channels->spare.count; i++) free(*RS_QUEUE_AT(&channels->spare, i, struct message *));
  free(channels->of_pe);
  free(channels->listed);
  free(channels->outbox.items);
  free(channels->spare.items);
  *channels = (struct rs_channels){.lock = PTHREAD_MUTEX_INITIALIZER};
}

struct rs_channel *rs_channel_of(struct rs_channels *channels, int pe) {
  if (RS_UNLIKELY(!channels->of_pe[pe])) {
    channels->of_pe[pe] = rs_allocate(1, sizeof(struct rs_channel));
    channels->of_pe[pe]->channels = channels;
    channels->of_pe[pe]->pe = pe;
    channels->are_used = true;
    if (channels->is_abandoned) rs_channel_lose(channels->of_pe[pe]);
  }
  return channels->of_pe[pe];
}

static void on_sent(struct rs_callback *callback) {
  struct message *sent = wrapper_of(callback);
  struct rs_channels *channels = sent->channels;
  rs_channels_settle(callback);
  rs_count_down(sent->tail_counter);
  free(sent->tail_copy);
  rs_channels_add_backlog(channels, -1);
  if (channels->spare.count == SPARE_MESSAGES)
    free(sent);
  else
    *RS_QUEUE_PUSH(&channels->spare, struct message *) = sent;
}

/* The newest spare is the likeliest to be in the cache. */
static struct rs_message *new_message(const struct rs_channel *channel) {
  struct rs_queue *spare = &channel->channels->spare;
  struct message *made = spare->count ? ((struct message **)spare->items)[--spare->count] : malloc(sizeof *made);
  if (!made) rs_fatal("out of host memory");
  memset(made, 0, offsetof(struct message, message.head));
  made->channels = channel->channels;
  made->message.sent.done = on_sent;
  made->message.pe = channel->pe;
  made->message.bytes = sizeof(struct rs_wire_header);
  return &made->message;
}

static struct rs_message *batch_of(struct rs_channel *channel) {
  if (RS_LIKELY(channel->batch)) return channel->batch;
  struct rs_channels *channels = channel->channels;
  channel->batch = new_message(channel);
  if (!channel->is_listed) channels->listed[channels->listed_count++] = channel;
  channel->is_listed = true;
  atomic_store_explicit(&channels->have_batches, true, memory_order_relaxed);
  return channel->batch;
}

void rs_channel_send(struct rs_channel *channel, bool wants_acknowledgement) {
  struct rs_message *message = batch_of(channel);
  channel->sent++;
  const struct waiter *last = RS_QUEUE_AT(&channel->waiters, channel->waiters.count - 1, struct waiter);
  wants_acknowledgement |= last && last->sequence > channel->asked;
  if (channel->last_request == channel->sent) {
    /* Acknowledgements normally ride on the peer's own traffic. Without any, ask well before the window is full. */
    wants_acknowledgement |= channel->sent - rs_max(channel->asked, channel->acknowledged) >= WINDOW / 4;
    /* A quiet followed each of the last two puts. Asking now spares the next one a message of its own. */
    wants_acknowledgement |= (channel->late_waits & 3) == 3;
    channel->late_waits <<= 1;
  }
  if (wants_acknowledgement) channel->asked = channel->sent;
  *(struct rs_wire_header *)message->head = (struct rs_wire_header){rs_job.key,
                                                                    channel->sent,
                                                                    channel->executed,
                                                                    (uint32_t)rs_job.pe,
                                                                    (uint32_t)(message->bytes + message->tail_bytes),
                                                                    wants_acknowledgement};
  channel->batch = NULL;
  channel->batch_reply_bytes = 0;
  channel->is_urgent = false;
  struct rs_channels *channels = channel->channels;
  rs_channels_add_backlog(channels, 1);
  rs_channels_owe(channels, &message->sent);
  if (channels->is_receiving)
    *RS_QUEUE_PUSH(&channels->outbox, struct rs_message *) = message;
  else
    channels->worker->driver->send(channels->worker, message);
}

void rs_channel_probe(struct rs_channel *channel, bool wants_answer) {
  struct rs_worker *worker = channel->channels->worker;
  struct rs_message *message = new_message(channel);
  *(struct rs_wire_header *)message->head = (struct rs_wire_header){.key = rs_job.key,
                                                                    .sequence = RS_WIRE_PROBE,
                                                                    .source = (uint32_t)rs_job.pe,
                                                                    .bytes = (uint32_t)message->bytes,
                                                                    .wants_acknowledgement = wants_answer};
  rs_channels_add_backlog(channel->channels, 1);
  rs_channels_owe(channel->channels, &message->sent);
  worker->driver->send_afresh(worker, message);
}

struct rs_wire_record *rs_channel_reserve(struct rs_channel *channel, size_t bytes) {
  const size_t needed = sizeof(struct rs_wire_record) + rs_round_up(bytes, 8);
  if (channel->batch && channel->batch->bytes + needed > RS_BATCH_BYTES) rs_channel_send(channel, false);
  struct rs_message *batch = batch_of(channel);
  char *place = batch->head + batch->bytes;
  batch->bytes += needed;
  /* Padding must not carry an earlier message's bytes to another PE. */
  memset(place + needed - 8, 0, 8);
  return (struct rs_wire_record *)place;
}

void rs_channel_append_tail(struct rs_channel *channel, struct rs_wire_record record, const char *data, bool is_on_gpu,
                            rs_counter *counter) {
  if (channel->batch && channel->batch->bytes + sizeof record > RS_HEAD_BYTES_BEFORE_TAIL)
    rs_channel_send(channel, false);
  rs_channel_append(channel, record, 0);
  struct message *batch = wrapper_of(channel->batch);
  if (is_on_gpu && !channel->channels->worker->reads_gpu) {
    batch->tail_copy = rs_allocate(1, record.bytes);
    rs_move(batch->tail_copy, data, record.bytes);
  }
  batch->message.tail = batch->tail_copy ? batch->tail_copy : data;
  batch->message.tail_bytes = record.bytes;
  batch->message.is_tail_on_gpu = is_on_gpu && !batch->tail_copy;
  batch->tail_counter = counter;
  rs_count_up(counter);
  rs_channel_send(channel, false);
}

void rs_channel_await(struct rs_channel *channel, uint64_t sequence, rs_counter *counter) {
  if (channel->acknowledged >= sequence || channel->is_lost) return;
  channel->late_waits |= sequence == channel->last_request && sequence <= channel->sent;
  rs_count_up(counter);
  /* Waiters are released in order, so one for an earlier message waits with the one before it. */
  const struct waiter *last = RS_QUEUE_AT(&channel->waiters, channel->waiters.count - 1, struct waiter);
  const struct waiter waiter = {last ? rs_max(sequence, last->sequence) : sequence, counter};
  *RS_QUEUE_PUSH(&channel->waiters, struct waiter) = waiter;
  /* The request goes with the next flush, so that the fetches of many lanes share a message. */
  if (channel->asked < waiter.sequence) batch_of(channel);
}

void rs_channel_acknowledged(struct rs_channel *channel, uint64_t sequence) {
  channel->acknowledged = rs_max(channel->acknowledged, sequence);
  for (const struct waiter *waiter; (waiter = RS_QUEUE_AT(&channel->waiters, 0, struct waiter));) {
    if (waiter->sequence > sequence) break;
    rs_count_down(waiter->counter);
    rs_queue_pop(&channel->waiters);
  }
}

void rs_channel_lose(struct rs_channel *channel) {
  channel->is_lost = true;
  rs_channel_acknowledged(channel, UINT64_MAX);
}

void rs_channels_abandon(struct rs_channels *channels, struct rs_worker *substitute) {
  channels->is_failing = false;
  channels->is_abandoned = true;
  channels->worker->driver->close(channels->worker);
  channels->worker = substitute;
  while (channels->owed) channels->owed->done(channels->owed);
  for (int pe = 0; pe < rs_job.n_pes; pe++)
    if (channels->of_pe[pe]) rs_channel_lose(channels->of_pe[pe]);
}

void rs_channel_hurry(struct rs_channel *channel) {
  batch_of(channel);
  channel->is_urgent = channel->channels->has_urgent = true;
}

bool rs_channel_has_shared_room(struct rs_channel *channel, bool is_bulk) {
  const uint64_t unacknowledged = channel->sent - channel->acknowledged;
  if (channel->is_lost) return true;
  if (unacknowledged < (is_bulk ? WINDOW / 2 : WINDOW) && rs_channels_backlog(channel->channels) < BACKLOG_LIMIT)
    return true;
  if (channel->asked <= channel->acknowledged) rs_channel_send(channel, true);
  return false;
}

static void flush(struct rs_channels *channels, bool only_urgent) {
  size_t kept = 0;
  for (size_t i = 0; i < channels->listed_count; i++) {
    struct rs_channel *channel = channels->listed[i];
    if (channel->batch && (channel->is_urgent || !only_urgent)) rs_channel_send(channel, false);
    channel->is_listed = channel->batch != NULL;
    if (channel->is_listed) channels->listed[kept++] = channel;
  }
  channels->listed_count = kept;
  channels->has_urgent = false;
  atomic_store_explicit(&channels->have_batches, kept > 0, memory_order_relaxed);
}

void rs_channels_flush(struct rs_channels *channels) { flush(channels, false); }

bool rs_channels_progress(struct rs_channels *channels) {
  struct rs_worker *worker = channels->worker;
  channels->is_receiving = true;
  const bool progressed = worker->driver->progress(worker);
  channels->is_receiving = false;
  for (; channels->outbox.count; rs_queue_pop(&channels->outbox))
    worker->driver->send(worker, *RS_QUEUE_AT(&channels->outbox, 0, struct rs_message *));
  if (channels->has_urgent) flush(channels, true);
  return progressed;
}
