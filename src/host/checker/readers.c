#include "host/checker/readers.h"

#include <stdlib.h>

#include "host/checker/records.h"

enum { WORD_BYTES = 4, KEPT_AWAITED = 1 << 20 };

static struct {
  struct watch {
    const struct rs_record *place;
    struct rs_record put, flag;
    char wait_name[RS_CALL_BYTES];
  } * watches;
  size_t count, capacity;
  bool *
      awaited; /* by a word's address: it has been waited for, so the reader has its own way to know that it is there */
} readers;

static struct rs_span span_of(const struct rs_record *put) {
  return (struct rs_span){rs_resolve_peer(job, job->pe, put->address), put->bytes};
}

static bool *is_awaited(const char *word) { return &readers.awaited[(uintptr_t)word / WORD_BYTES % KEPT_AWAITED]; }

static bool stands(const struct watch *watch) {
  return __atomic_load_n(&watch->place->digest, __ATOMIC_ACQUIRE) == watch->put.digest;
}

static void drop(size_t index) {
  rs_unwatch(span_of(&readers.watches[index].put), false);
  readers.watches[index] = readers.watches[--readers.count];
}

static bool is_for(const struct rs_record *flag, const struct rs_check_event *wait) {
  if (!flag->bytes || !wait->bytes) return flag->bytes == wait->bytes;
  return flag->address < wait->remote + wait->bytes && wait->remote < flag->address + flag->bytes;
}

/* The sender's latest that the wait may have seen. Its digest is zero if there is none. */
static struct rs_record flag_for(const struct rs_records_of_sender *sender, const struct rs_check_event *wait) {
  struct rs_record latest = {0};
  for (const struct rs_record *place = sender->flags; place < sender->flags + RS_KEPT_PUTS; place++) {
    if (!place->digest || place->serial <= latest.serial || !is_for(place, wait)) continue;
    const struct rs_record flag = *place;
    if (rs_record_is_whole(&flag) && is_for(&flag, wait)) latest = flag;
  }
  return latest;
}

static void watch_puts(struct rs_records_of_sender *sender, const struct rs_checked_call *wait) {
  struct watch watch = {.flag = flag_for(sender, &wait->event)};
  memcpy(watch.wait_name, wait->name, sizeof watch.wait_name);
  for (int i = 0; i < RS_KEPT_PUTS && watch.flag.digest; i++) {
    watch.place = &sender->puts[i];
    if (!watch.place->digest) continue;
    watch.put = *watch.place;
    if (watch.put.serial == sender->watched[i] || watch.put.serial > watch.flag.serial ||
        !rs_record_is_whole(&watch.put))
      continue;
    readers.watches = rs_grow(readers.watches, &readers.capacity, readers.count + 1, sizeof watch);
    readers.watches[readers.count++] = watch;
    rs_watch(span_of(&watch.put), false);
    __atomic_store_n(&sender->watched[i], watch.put.serial, __ATOMIC_RELEASE);
  }
}

void rs_readers_note_wait(const struct rs_checked_call *wait) {
  if (!readers.awaited) readers.awaited = rs_allocate(KEPT_AWAITED, sizeof *readers.awaited);
  const char *variables = wait->event.bytes ? rs_resolve_peer(job, job->pe, wait->event.remote) : NULL;
  for (size_t i = 0; variables && i < wait->event.bytes; i += WORD_BYTES) *is_awaited(variables + i) = true;
  for (size_t i = readers.count; i-- > 0;)
    if (!stands(&readers.watches[i])) drop(i);
  for (int pe = 0; pe < job->n_pes; pe++) watch_puts(&rs_own_records()->senders[pe], wait);
}

static void find_misled(const struct rs_access *load, const struct watch *watch) {
  struct rs_text text = rs_describe_access(load);
  rs_text_add(&text, " after %s, but it may be stale: PE %d sends it with %s, and ", watch->wait_name, watch->put.pe,
              watch->put.name);
  if (watch->flag.bytes)
    rs_text_add(&text, "%s can overtake that; %s", watch->flag.name,
                rs_ordering_advice(watch->put.context != watch->flag.context));
  else
    rs_text_add(&text, "%s does not complete that; call quiet on the put's context first", watch->flag.name);
  /* A copy of a whole buffer may take bytes that nobody will look at. */
  const enum rs_certainty certainty = load->code || load->call ? RS_SURE : RS_UNSURE;
  rs_find(watch->put.is_in_full_view ? certainty : RS_PARTLY_SEEN, RS_MISLED, watch->put.name, watch->flag.name, &text);
}

void rs_readers_note_load(const struct rs_access *load) {
  for (size_t i = readers.count; i-- > 0;) {
    const struct watch *watch = &readers.watches[i];
    const struct rs_span data = span_of(&watch->put);
    if (!rs_spans_overlap(data, load->span) || *is_awaited(data.base > load->span.base ? data.base : load->span.base))
      continue;
    if (stands(watch)) find_misled(load, watch);
    drop(i);
  }
}

void rs_readers_forget(void) {
  while (readers.count) drop(0);
  free(readers.watches);
  free(readers.awaited);
  memset(&readers, 0, sizeof readers);
}
