#include "host/checker/senders.h"

#include <stdlib.h>

#include "host/checker/records.h"

enum { KEPT_UNORDERED = 512, HOLDS = 2 };
/* Somebody is sure to wait for a signal or a collective. Any other flag may be plain data. */
#define PATIENCE RS_SECOND
#define PATIENCE_FOR_WORDS (250 * RS_MILLISECOND)
#define READING_TIME (100 * RS_MILLISECOND)

static struct {
  struct put {
    struct rs_checked_call call;
    int place; /* among its target's records, or negative */
    uint64_t patience;
    char flag_name[RS_CALL_BYTES];
  } puts[KEPT_UNORDERED];
  size_t count;
  struct {
    unsigned puts, flags;
  } * recorded; /* by target */
} senders;

static struct rs_records_of_sender *own_part(void) { return &rs_own_records()->senders[job->pe]; }

static void drop(size_t index) {
  struct put *put = &senders.puts[index];
  if (put->place >= 0) {
    rs_record_erase(put->call.event.pe, &own_part()->puts[put->place]);
    rs_records_complete(put->call.event.pe);
  }
  *put = senders.puts[--senders.count];
}

void rs_senders_note_put(const struct rs_checked_call *put) {
  if (senders.count == KEPT_UNORDERED) drop(put->serial % KEPT_UNORDERED);
  senders.puts[senders.count++] = (struct put){.call = *put, .place = -1};
}

static bool share_a_thread(const struct rs_check_caller *a, const struct rs_check_caller *b) {
  return a->side == b->side && a->workgroup == b->workgroup && a->first < b->first + b->threads &&
         b->first < a->first + a->threads;
}

static void warn_of_signal(const struct rs_checked_call *put, const struct rs_checked_call *signal) {
  struct rs_text text = rs_describe_caller(signal);
  rs_text_add(&text, ": this signal can reach PE %d before the %llu bytes of %s; if it announces them, %s",
              put->event.pe, (unsigned long long)put->event.bytes, put->name,
              rs_ordering_advice(put->event.context != signal->event.context));
  rs_find(rs_is_in_full_view(put) ? RS_UNSURE : RS_PARTLY_SEEN, RS_MAY_OVERTAKE, signal->name, "", &text);
}

static void record_put(struct put *put) {
  const struct rs_check_event *event = &put->call.event;
  put->place = (int)(senders.recorded[event->pe].puts++ % RS_KEPT_PUTS);
  rs_record_write(event->pe, &own_part()->puts[put->place], rs_record_of(&put->call, event->remote, event->bytes));
}

static void record_flag(int pe, struct rs_record flag) {
  rs_record_write(pe, &own_part()->flags[senders.recorded[pe].flags++ % RS_KEPT_PUTS], flag);
  rs_records_complete(pe);
}

/* Returns whether the flag may overtake any. */
static bool overtake(int pe, const struct rs_checked_call *flag, bool tells_reader) {
  const bool is_signal = flag->event.flags & RS_CHECK_SIGNALS;
  /* One with data of its own is likelier to be right, and so is left to its reader. */
  const bool is_suspect = is_signal && !flag->event.bytes;
  bool overtakes = false;
  for (struct put *put = senders.puts; put < senders.puts + senders.count; put++) {
    const struct rs_check_event *event = &put->call.event;
    if (event->pe != pe) continue;
    overtakes = true;
    /* A single word may be a flag itself. */
    if (is_suspect && event->bytes > sizeof(uint64_t) && share_a_thread(&event->caller, &flag->event.caller))
      warn_of_signal(&put->call, flag);
    if (!tells_reader) continue;
    if (put->place < 0) record_put(put);
    put->patience = rs_max(put->patience, is_signal || flag->event.pe < 0 ? PATIENCE : PATIENCE_FOR_WORDS);
    memcpy(put->flag_name, flag->name, sizeof put->flag_name);
  }
  return overtakes;
}

void rs_senders_note_flag(const struct rs_checked_call *flag, rs_address address, size_t bytes, bool tells_readers) {
  if (!senders.count || !(tells_readers || flag->event.flags & RS_CHECK_SIGNALS)) return;
  if (!senders.recorded) senders.recorded = rs_allocate((size_t)job->n_pes, sizeof *senders.recorded);
  const int first = bytes ? flag->event.pe : 0, end = bytes ? first + 1 : job->n_pes;
  for (int pe = first; pe < end; pe++)
    if (overtake(pe, flag, tells_readers) && tells_readers) record_flag(pe, rs_record_of(flag, address, bytes));
}

struct rs_awaited_reader rs_senders_choose_reader(const struct rs_checked_call *fence) {
  const struct put *chosen = NULL;
  for (const struct put *put = senders.puts; put < senders.puts + senders.count; put++) {
    if (put->place < 0 || !rs_call_covers(fence, &put->call) || (chosen && chosen->patience >= put->patience)) continue;
    if (rs_count_finding(RS_HELD, put->call.name, put->flag_name) < HOLDS) chosen = put;
  }
  if (!chosen) return (struct rs_awaited_reader){0};
  return (struct rs_awaited_reader){chosen->call.event.pe, &own_part()->watched[chosen->place], chosen->call.serial,
                                    chosen->patience};
}

void rs_senders_await_reader(struct rs_awaited_reader reader) {
  for (const uint64_t start = rs_now(); rs_now() - start < reader.patience; rs_sleep(RS_MILLISECOND)) {
    uint64_t watched = 0;
    rs_records_read(reader.pe, reader.place, &watched, sizeof watched);
    if (watched < reader.serial) continue;
    rs_sleep(READING_TIME);
    return;
  }
}

void rs_senders_note_fence(const struct rs_checked_call *fence) {
  for (size_t i = senders.count; i-- > 0;)
    if (rs_call_covers(fence, &senders.puts[i].call)) drop(i);
}

void rs_senders_forget(void) {
  free(senders.recorded);
  senders.recorded = NULL;
  senders.count = 0;
}
