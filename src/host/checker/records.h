/* What checkers leave for each other, in the control segment. Nothing locks a record, so each starts with a digest of
 * the rest, which is zero while it is empty. */
#ifndef RS_RECORDS_H
#define RS_RECORDS_H

#include "host/checker/findings.h"
#include "host/memory/control.h"

struct rs_record {
  uint64_t digest;
  uint64_t serial; /* of the sender's calls; for an atomic, its epoch */
  rs_address address;
  uint64_t bytes;
  int32_t pe;
  uint32_t context, is_in_full_view;
  char name[RS_CALL_BYTES];
};

enum { RS_KEPT_WORDS = 256, RS_KEPT_PUTS = 32 };

struct rs_records {
  struct rs_record updates[2][RS_KEPT_WORDS]; /* by domain */
  struct rs_records_of_sender {
    struct rs_record puts[RS_KEPT_PUTS], flags[RS_KEPT_PUTS];
    uint64_t watched[RS_KEPT_PUTS]; /* the serial of each put that this PE has begun to watch */
  } senders[];
};
_Static_assert(sizeof(struct rs_records) <= RS_RECORDS_BYTES &&
                   sizeof(struct rs_records_of_sender) <= RS_RECORDS_BYTES_PER_PE,
               "the control segment has room for them");

static inline struct rs_records *rs_own_records(void) {
  return (struct rs_records *)((char *)job->control->header + job->control->records);
}

struct rs_record rs_record_of(const struct rs_checked_call *call, rs_address address, size_t bytes);
bool rs_record_is_whole(const struct rs_record *record);

/* `place` is in rs_own_records, and stands for the same place on that PE. Writes are complete after the third. */
void rs_record_write(int pe, const struct rs_record *place, struct rs_record record);
void rs_record_erase(int pe, const struct rs_record *place);
void rs_records_complete(int pe);
void rs_records_read(int pe, const void *place, void *copy, size_t bytes);
/* Reads any of a PE's shared memory. */
void rs_checker_fetch(int pe, rs_address address, void *copy, size_t bytes);

#endif
