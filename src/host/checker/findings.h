/* A call as the checker keeps it, and how the checker speaks. All of the folder's functions need the checker's lock. */
#ifndef RS_FINDINGS_H
#define RS_FINDINGS_H

#include <roc_shmem/device/abi/check_event.h>
#include <stdatomic.h>
#include <string.h>

#include "common/hash.h"
#include "transport/local/segments.h"

/* The one that the checker follows. */
static struct rs_job *const job = &rs_default_job;

struct rs_checked_call {
  struct rs_check_event event;
  uint64_t serial;
  char name[RS_CALL_BYTES];
};

/* Whether a fence or quiet applies to an earlier call. The checker cannot see which threads have synchronized, so it
 * takes any thread's for everyone's. */
bool rs_call_covers(const struct rs_checked_call *fence, const struct rs_checked_call *call);
/* Whether the checker is sure to hear of a fence or quiet that covers the call. */
bool rs_is_in_full_view(const struct rs_checked_call *call);
extern atomic_bool rs_has_unchecked_code;

/* Such as "roc_shmem_long_p at ring.hip:12: workgroup 3". */
struct rs_text rs_describe_caller(const struct rs_checked_call *call);
/* Of an address as the network names it. */
struct rs_text rs_describe_remote(rs_address address);

/* What puts a flag after a put. */
const char *rs_ordering_advice(bool have_different_contexts);

/* Counts a meeting of two calls, by their names and `kind`, and returns how many came before. */
enum rs_finding {
  RS_MAY_OVERTAKE,
  RS_MISLED,
  RS_SOURCE_CHANGED,
  RS_READ_EARLY,
  RS_TWO_DOMAINS,
  RS_FILLED_LATE,
  RS_HELD
};
unsigned rs_count_finding(enum rs_finding kind, const char *first, const char *second);
void rs_findings_forget(void);

enum rs_certainty { RS_SURE, RS_UNSURE, RS_PARTLY_SEEN };
/* Ends the job if the checker is sure, and else warns, once for each kind and pair of calls. */
void rs_find(enum rs_certainty certainty, enum rs_finding kind, const char *first, const char *second,
             const struct rs_text *text);

/* It is never zero. */
static inline uint64_t rs_digest(const void *data, size_t bytes) { return rs_hash(0, data, bytes) | (uint64_t)1 << 63; }

#endif
