#include "host/diagnostics/quarantine.h"

#include "common/failure.h"
#include "host/gpu/device.h"
#include "host/gpu/teams.h"
#include "host/memory/control.h"
#include "transport/network.h"

/* For a neighbour that is stopped, or dead but not the one that the cause names. */
#define PATIENCE RS_SECOND

static _Atomic uint32_t *health_of(struct rs_job *job, int pe) {
  return &((struct rs_control_header *)rs_resolve_peer(job, pe, rs_address_in(RS_CONTROL, 0)))->health;
}

void rs_quarantine_prepare(struct rs_job *job) {
  if (rs_failures_return(job)) rs_failure_share(job, health_of(job, job->pe));
}

void rs_quarantine_forget(struct rs_job *job) { rs_failure_share(job, NULL); }

void rs_guard_streams(struct rs_job *job) {
  if (job->guards_streams)
    rs_fatal("ending the process, since stream calls are under way and the job has failed: %s", rs_failure_cause(job));
}

static void cut_off_node(struct rs_job *job) {
  for (int pe = 0; pe < job->n_pes; pe++)
    if (rs_is_mapped(job, pe)) atomic_compare_exchange_strong(health_of(job, pe), &(uint32_t){RS_HEALTHY}, RS_FAILED);
  if (!job->guards_streams) rs_device_tell_kernels(job, RS_JOB_HAS_FAILED);
  rs_network_freeze(job);
  *health_of(job, job->pe) = RS_CUT_OFF;
  const uint64_t start = rs_now();
  for (int pe = 0; pe < job->n_pes; pe++)
    while (rs_is_mapped(job, pe) && *health_of(job, pe) != RS_CUT_OFF && pe != job->failure.lost_pe &&
           rs_now() - start < PATIENCE)
      rs_sleep(RS_MILLISECOND);
  rs_network_abandon(job);
  if (!job->is_quiet) rs_warn("the job has failed: %s", rs_failure_cause(job));
}

void rs_quarantine(struct rs_job *job) {
  if (job->guards_streams && !rs_device_is_done_with_team(rs_world(job), false)) rs_guard_streams(job);
  if (!rs_waits_are_void(job)) cut_off_node(job);
  job->failure.voids_waits = true;
  /* Each time, since the device state may be made at any time. */
  if (!job->guards_streams) rs_device_tell_kernels(job, RS_WAITS_ARE_VOID);
}
