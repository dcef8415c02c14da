#include "host/diagnostics/ending.h"

#include <stdio.h>
#include <unistd.h>

#include "host/bootstrap/bootstrap.h"
#include "host/collectives/election.h"
#include "host/diagnostics/postmortem.h"
#include "host/memory/control.h"
#include "transport/route.h"

struct awaited_notice {
  struct rs_job *job;
  uint64_t kind;
};

static bool has_notice(void *subject) {
  const struct awaited_notice *awaited = subject;
  const struct rs_control_header *header = awaited->job->control->header;
  /* A notice publishes nothing else. */
  return __atomic_load_n(&header->notice, __ATOMIC_RELAXED) & awaited->kind;
}

static bool is_elected_to_send(struct rs_job *job, uint64_t kind) {
  enum rs_election_result result = RS_WINNER_IS_SILENT;
  for (int round = 0; round < RS_ELECTION_ROUNDS && result == RS_WINNER_IS_SILENT; round++) {
    const size_t ballot = offsetof(struct rs_host_scratch, notice_ballots[kind == RS_NOTICE_EXIT][round]);
    result =
        rs_elect(&(struct rs_election){rs_world(job), ballot, kind, has_notice, &(struct awaited_notice){job, kind}});
  }
  return result == RS_ELECTED;
}

void rs_notify_all(struct rs_job *job, uint64_t notice) {
  if (!is_elected_to_send(job, notice & (RS_NOTICE_EXIT | RS_NOTICE_TIMEOUT))) return;
  const rs_address address = rs_address_in(RS_CONTROL, offsetof(struct rs_control_header, notice));
  for (int pe = 0; pe < job->n_pes; pe++)
    if (pe != job->pe) rs_route_put(job->urgent_route, RS_CONTIGUOUS(pe, address, &notice, sizeof notice), NULL);
  rs_net_flush(rs_host_net(job));
}

void rs_end_job(struct rs_job *job, int status) {
  fflush(NULL);
  /* A peer that takes nothing in must not keep the job alive. */
  alarm(10);
  rs_postmortem_write(job);
  rs_notify_all(job, RS_NOTICE_EXIT | (uint8_t)status);
  if (job->n_pes > 1) rs_sleep(4 * RS_WATCHDOG_PERIOD);
  if (job->bootstrap->abort) job->bootstrap->abort(job, status);
  rs_exit_now(status);
}
