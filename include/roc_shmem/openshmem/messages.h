/* Sends and receives. Part of <shmemx.h>; docs/messages.md has the rules. */
#ifndef ROC_SHMEM_OPENSHMEM_MESSAGES_H
#define ROC_SHMEM_OPENSHMEM_MESSAGES_H

#include <roc_shmem/messages.h>
#include <shmem.h>

typedef struct rs_team_message shmemx_message_t;

/* The build writes this file from codegen/openshmem/messages.inc. */
#include <roc_shmem/openshmem/flat_messages.h>

#endif
