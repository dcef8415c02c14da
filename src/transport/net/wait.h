/* How a host thread waits: it drives the network, spins, then yields, then sleeps, and reports a wait that lasts. */
#ifndef RS_WAIT_H
#define RS_WAIT_H

#include "transport/local/access.h"

/* Completes "waiting for ...". */
typedef void rs_describer(const void *subject, struct rs_text *text);

struct rs_wait {
  struct rs_job *job;
  rs_describer *describe; /* null if the subject is itself the text */
  const void *subject;
  bool may_be_left; /* the call has changed nothing, so an interruption need not fail the job */
  unsigned spins;
  uint64_t began, idle_since;
  bool is_reported, has_served;
};

/* Call between looks at whatever is awaited. Returns false if the job has failed, so that it may never come, or if a
 * wait that may be left has been interrupted. */
bool rs_wait_pause(struct rs_wait *wait);
/* The network holds the counter, so this never gives up. After a failure the network counts it down itself. */
void rs_wait_for_counter(struct rs_job *job, const rs_counter *counter, rs_describer *describe, const void *subject);

/* One step of the same, for calls that do not wait but on which users spin. */
void rs_wait_poll(struct rs_job *job);

#endif
