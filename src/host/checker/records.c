#include "host/checker/records.h"

#include "transport/net/wait.h"
#include "transport/route.h"

static uint64_t digest_of(const struct rs_record *record) {
  return rs_digest(&record->serial, sizeof *record - sizeof record->digest);
}

struct rs_record rs_record_of(const struct rs_checked_call *call, rs_address address, size_t bytes) {
  struct rs_record record = {0, call->serial, address, bytes, job->pe, call->event.context, rs_is_in_full_view(call),
                             ""};
  _Static_assert(offsetof(struct rs_record, name) + sizeof record.name == sizeof record, "a digest covers no padding");
  memcpy(record.name, call->name, sizeof record.name);
  return record;
}

bool rs_record_is_whole(const struct rs_record *record) { return record->digest == digest_of(record); }

static rs_address address_of(const void *place) {
  return rs_address_in(RS_CONTROL, (uint64_t)((const char *)place - (char *)job->control->header));
}

void rs_record_write(int pe, const struct rs_record *place, struct rs_record record) {
  record.digest = digest_of(&record);
  rs_route_put(job->library_route, RS_CONTIGUOUS(pe, address_of(place), &record, sizeof record), NULL);
}

void rs_record_erase(int pe, const struct rs_record *place) {
  rs_route_put(job->library_route, RS_CONTIGUOUS(pe, address_of(place), &(uint64_t){0}, sizeof place->digest), NULL);
}

static void describe(const void *pe, struct rs_text *text) {
  rs_text_add(text, "PE %d to answer the checker", *(const int *)pe);
}

void rs_records_complete(int pe) {
  rs_counter counter = 0;
  rs_route_quiet(job->library_route, pe, &counter);
  rs_wait_for_counter(job, &counter, describe, &pe);
  /* Of two PEs that each write and then read, one must see the other's. */
  atomic_thread_fence(memory_order_seq_cst);
}

void rs_records_read(int pe, const void *place, void *copy, size_t bytes) {
  rs_checker_fetch(pe, address_of(place), copy, bytes);
}

void rs_checker_fetch(int pe, rs_address address, void *copy, size_t bytes) {
  rs_counter counter = 0;
  rs_route_get(job->library_route, RS_CONTIGUOUS(pe, address, copy, bytes), &counter);
  rs_wait_for_counter(job, &counter, describe, &pe);
}
