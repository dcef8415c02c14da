/* Moves posted messages through the pipes, and matches each that arrives with a receive. Any thread may call these. */
#ifndef RS_MATCHING_H
#define RS_MATCHING_H

#include <roc_shmem/messages.h>

#include "host/rma/team_table.h"

void rs_matching_open(struct rs_job *job);
void rs_matching_close(struct rs_job *job);

/* The postings have been checked. */
void rs_matching_post(const struct rs_team *team, struct rs_posting *postings, size_t count);
/* Returns whether anything has moved. In a job that has failed, it then drops every posting that is left. */
bool rs_matching_move(struct rs_job *job);

#endif
