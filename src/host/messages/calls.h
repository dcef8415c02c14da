/* What sends and receives on the host and on streams share. */
#ifndef RS_MESSAGE_CALLS_H
#define RS_MESSAGE_CALLS_H

#include <roc_shmem/messages.h>

#include "host/rma/team_table.h"

/* Checks the PEs, and that no receive's buffer overlaps that of another message. */
enum rs_status rs_check_messages(const struct rs_team *team, const struct rs_team_message *messages, size_t count);

/* On the host. Returns when the messages, which have been checked, have been delivered or the job has failed. */
enum rs_status rs_send_recv(const struct rs_team *team, struct rs_posting *postings, size_t count);

#endif
