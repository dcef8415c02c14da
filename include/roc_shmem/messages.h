/* The untyped host core of sends and receives. */
#ifndef ROC_SHMEM_MESSAGES_H
#define ROC_SHMEM_MESSAGES_H

#include <roc_shmem/host.h>

struct rs_team_message {
  void *buffer;
  size_t bytes;
  int pe; /* in the team */
  int is_send;
};

/* For a binding: a message on the host that goes on after its call has returned. A receive takes the oldest message of
 * its team and tag, from any member if its `pe` is RS_ANY_SENDER, and then has the sender there. */
enum { RS_ANY_SENDER = -1 };
enum rs_posting_state { RS_UNDER_WAY, RS_DELIVERED, RS_DROPPED };
struct rs_posting {
  struct rs_team_message message;
  int64_t tag; /* INT64_MIN is the library's */
  /* The rest is the library's, which holds the posting for as long as it is RS_UNDER_WAY. Load `state` with acquire. */
  int state, rank;
  uint64_t team, serial;
  size_t moved;
  struct rs_posting *next;
};

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* These return nonzero for the invalid team. */
int roc_shmem_host_send_recv(const char *call, rs_team_handle team, const struct rs_team_message *messages,
                             size_t count);
int roc_shmem_host_stream_send_recv(const char *call, rs_team_handle team, const struct rs_team_message *messages,
                                    size_t count, void *stream);

/* Posts all, or none. A message that has arrived whole is delivered even if the job has failed since. */
int roc_shmem_host_post(const char *call, rs_team_handle team, struct rs_posting *postings, size_t count);
/* Postings move only inside these calls. The first may be interrupted, and the second returns whether any has moved. */
int roc_shmem_host_await_postings(const char *call, rs_job_handle job, const struct rs_posting *postings, size_t count);
rs_bool roc_shmem_host_move_postings(const char *call, rs_job_handle job);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
