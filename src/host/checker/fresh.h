/* An allocation's barrier comes before the owner fills the block. So a put that follows the allocation at once races
 * with those stores, and may be overwritten by them. */
#ifndef RS_FRESH_H
#define RS_FRESH_H

#include "host/checker/findings.h"

/* Fills the block with a pattern, unless it is too large. Returns whether it has. */
bool rs_fresh_mark(struct rs_span block);
/* The first write of this PE's host to another's copy is held back, to see whether the pattern changes meanwhile. */
void rs_fresh_note_write(const struct rs_checked_call *write);
/* For a collective or a wait, after which the owner may have said that it is ready. */
void rs_fresh_forget(void);

#endif
