#include "host/diagnostics/inspection.h"

#include <limits.h>
#include <stdlib.h>

#include "common/job.h"
#include "host/bootstrap/bootstrap.h"
#include "host/call.h"
#include "host/collectives/collective.h"
#include "host/diagnostics/postmortem.h"
#include "host/diagnostics/stats.h"
#include "host/diagnostics/trace.h"

struct plan {
  uint64_t origin; /* of the trace's time, on this host's clock */
  uint64_t event_room;
  bool has_stats;
};

struct rs_inspection {
  struct plan plan;
  struct rs_trace trace; /* on PE 0 */
};

static enum rs_status start_trace(struct rs_job *job) {
  struct whereabouts {
    uint64_t id;
    char path[PATH_MAX];
  } mine = {0};
  if (job->pe == 0) {
    rs_bootstrap_secret(&mine.id, sizeof mine.id);
    if (!(job->inspection->trace = rs_trace_create(job->settings.trace, mine.id)).file) return rs_status();
    /* A pipe takes only the whole job's trace. */
    if (ftello(job->inspection->trace.file) < 0 || !realpath(job->settings.trace, mine.path)) mine.path[0] = '\0';
  }
  /* Hosts' clocks are unrelated, but all PEs leave a gather at about the same moment. */
  RS_GATHER(rs_bootstrap_group(job), struct whereabouts, all, &mine);
  RS_GATHER(rs_bootstrap_group(job), uint64_t, now, &(uint64_t){rs_now()});
  job->inspection->plan.origin = now[job->peers[job->pe].host];
  RS_TRY(rs_observer_start(job, job->inspection->plan.event_room));
  if (*all->path) rs_postmortem_start(all->path, all->id, job->inspection->plan.origin);
  return RS_OK;
}

enum rs_status rs_inspection_start(struct rs_job *job) {
  RS_JOB_NEW(job, job->inspection);
  /* The setting names one file, which is the default job's. */
  job->inspection->plan.event_room =
      *job->settings.trace && rs_is_default(job) ? (uint64_t)job->settings.trace_events : 0;
  job->inspection->plan.has_stats = job->settings.stats;
  RS_GATHER(rs_bootstrap_group(job), struct plan, plans, &job->inspection->plan);
  job->inspection->plan = plans[0];
  return job->inspection->plan.event_room  ? start_trace(job)
         : job->inspection->plan.has_stats ? rs_observer_start(job, 0)
                                           : RS_OK;
}

/* Collective. Returns the array of PE `from` on PE 0, and an empty one elsewhere. */
static void *bring(struct rs_job *job, int from, const void *mine, size_t bytes) {
  size_t *sizes = rs_allocate((size_t)job->n_pes, sizeof *sizes);
  char *array = rs_allocate(1, job->pe == 0 ? bytes : 0);
  sizes[from] = bytes;
  if (bytes) rs_gather(rs_team_at(job, RS_CLOSING_INDEX), job->pe == 0 ? array : NULL, mine, sizes);
  free(sizes);
  return array;
}

void rs_inspection_finish(struct rs_job *job) {
  if (!rs_is_observed(job) || rs_has_failed(job)) return;
  rs_postmortem_stop(job);
  rs_observer_stop(job);
  const struct rs_observations seen = rs_observer_read(job);
  struct rs_timeline mine = {.origin = job->inspection->plan.origin};
  struct rs_event *events = rs_observer_close(job, &mine.count, &mine.dropped);
  struct rs_team *team = rs_team_at(job, RS_CLOSING_INDEX);
  struct rs_timeline *timelines = rs_team_allgather(team, &mine, sizeof mine);
  size_t *tally_counts = rs_team_allgather(team, &seen.tally_count, sizeof seen.tally_count);

  /* One PE at a time, so that PE 0 never holds more than one other's events. */
  struct rs_stats stats = {0};
  if (job->inspection->trace.file) rs_trace_rewind(&job->inspection->trace);
  for (int pe = 0; pe < job->n_pes && !rs_has_failed(job); pe++) {
    const struct rs_observations theirs = {bring(job, pe, seen.tallies, tally_counts[pe] * sizeof *seen.tallies),
                                           tally_counts[pe],
                                           bring(job, pe, seen.traffic, (size_t)job->n_pes * sizeof *seen.traffic)};
    struct rs_event *their_events = bring(job, pe, events, timelines[pe].count * sizeof *events);
    const bool is_wanted = job->pe == 0 && !rs_has_failed(job);
    if (is_wanted && job->inspection->plan.has_stats) rs_stats_add(job, &stats, pe, &theirs);
    if (is_wanted && job->inspection->plan.event_room)
      rs_trace_add(job, &job->inspection->trace, pe, &timelines[pe], their_events, theirs.tallies);
    free(their_events);
    rs_observations_free(&theirs);
  }
  if (job->pe == 0 && job->inspection->plan.has_stats) rs_stats_finish(job, &stats, "all PEs");
  if (job->inspection->trace.file) rs_trace_close(&job->inspection->trace);
  job->inspection->trace.file = NULL;
  free(tally_counts);
  free(timelines);
  free(events);
  rs_observations_free(&seen);
}

void rs_inspection_abandon(struct rs_job *job) {
  if (rs_is_observed(job)) {
    rs_postmortem_write(job);
    rs_postmortem_stop(job);
    rs_observer_stop(job);
    free(rs_observer_close(job, &(size_t){0}, &(uint64_t){0}));
  }
  if (job->inspection && job->inspection->trace.file) fclose(job->inspection->trace.file);
}

void roc_shmem_host_dump_stats(const char *call) {
  RS_ENTER(call, RS_JOB_DEFAULT);
  if (!rs_is_observed(job)) {
    rs_warn("nothing has been counted; set ROC_SHMEM_STATS=1");
    return;
  }
  const struct rs_observations seen = rs_observer_read(job);
  struct rs_stats stats = {0};
  struct rs_text whose = {0};
  rs_text_add(&whose, "PE %d", job->pe);
  rs_stats_add(job, &stats, job->pe, &seen);
  rs_stats_finish(job, &stats, whose.chars);
  rs_observations_free(&seen);
}

void roc_shmem_host_reset_stats(const char *call) {
  RS_ENTER(call, RS_JOB_DEFAULT);
  if (rs_is_observed(job)) rs_observer_reset(job);
}
