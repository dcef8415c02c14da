/* A thread that waits drives the network itself, and the proxy stands by. Waking to see whether the thread is still at
 * it would take that thread's core, so the proxy sleeps on a timer which the thread keeps putting off. */
#ifndef RS_STANDBY_H
#define RS_STANDBY_H

#include "common/job.h"

/* The longest that the network is left untended after a thread's last poll. */
#define RS_STANDBY_TIME RS_MILLISECOND

enum rs_status rs_standby_open(struct rs_job *job);
void rs_standby_close(struct rs_job *job);

/* A waiting thread calls this each time that it drives the network. */
void rs_standby_note_poll(struct rs_job *job);
/* Changes with each of those. */
unsigned rs_standby_polls(struct rs_job *job);

/* For the proxy: a descriptor that becomes readable when the polls have stopped. */
int rs_standby_begin(struct rs_job *job);
void rs_standby_end(struct rs_job *job);

#endif
