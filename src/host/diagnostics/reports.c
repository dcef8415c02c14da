#include "host/diagnostics/reports.h"

#include <roc_shmem/device/abi/check_event.h>
#include <stdlib.h>

#include "common/stall.h"
#include "host/call.h"
#include "host/collectives/collective.h"
#include "host/diagnostics/dissent.h"
#include "host/diagnostics/ending.h"
#include "host/diagnostics/quarantine.h"
#include "host/experts/reports.h"
#include "host/gpu/device.h"
#include "host/layout/layout.h"
#include "host/memory/checks.h"
#include "host/memory/heap/heap.h"
#include "host/rma/debts.h"
#include "host/rma/values.h"

/* Workgroups beyond these are usually waiting for the same thing. */
enum { MOST_PRINTED = 8 };
/* Of RS_REPORT_TICKS: a workgroup that has reported within so many is still waiting. */
enum { RECENT_PERIODS = 3 };

struct rs_reports {
  uint32_t versions[RS_WAIT_REPORTS + 1];
  uint64_t reported_until[RS_WAIT_REPORTS]; /* waits that began before this tick have been reported */
  /* The GPU's clock runs at a rate of its own, which is learnt from the reports themselves. */
  uint64_t first_tick, first_time;
  uint64_t last_printed_at;
  int printed;
  bool has_warned_of_crowd, has_explained_residency, has_explained_queues;
};

/* Whether there is a new, whole report in that place. */
static bool read_report(struct rs_job *job, const struct rs_mailbox *mailbox, int place, struct rs_report *report) {
  const struct rs_report *shared = &mailbox->reports[place];
  const uint32_t version = __atomic_load_n(&shared->version, __ATOMIC_ACQUIRE);
  if (version % 2 || version == job->reports->versions[place]) return false;
  memcpy(report, shared, sizeof *report);
  atomic_thread_fence(memory_order_acquire);
  if (__atomic_load_n(&shared->version, __ATOMIC_RELAXED) != version) return false;
  job->reports->versions[place] = version;
  report->spelled_name[sizeof report->spelled_name - 1] = '\0';
  return true;
}

static const char *name_in(const struct rs_report *report) {
  return report->name & RS_HOST_NAME_TAG ? (const char *)(report->name & ~RS_HOST_NAME_TAG) : report->spelled_name;
}

static const struct rs_team *team_of(struct rs_job *job, const struct rs_report *report) {
  const bool names_team = report->kind == RS_REPORT_TEAM_WAIT && report->operand < (uint64_t)job->control->count;
  return names_team ? rs_team_at(job, (int)report->operand) : NULL;
}

static void describe_wait(struct rs_job *job, const struct rs_report *report, struct rs_text *text) {
  const void *address = (const void *)report->address;
  if (report->kind == RS_REPORT_WAIT)
    rs_describe_condition(job, address, (enum rs_type)report->type, (int)report->detail, report->operand, report->value,
                          text);
  else if (report->kind == RS_REPORT_LOCK_WAIT)
    rs_describe_lock(job, address, (uint32_t)report->operand, (uint32_t)report->value, text);
  else if (report->kind == RS_REPORT_MESSAGE_WAIT)
    rs_text_add(text, "member %u to %s %llu bytes", report->detail, report->type ? "receive" : "send",
                (unsigned long long)report->operand);
  else if (report->kind == RS_REPORT_EXPERT_WAIT)
    rs_describe_expert_wait(report, text);
  else if (report->kind == RS_REPORT_GRID_WAIT)
    rs_text_add(text,
                "the rest of its grid: %u of %u workgroups have arrived; all must make the call, and be resident, as "
                "collective_launch ensures",
                (unsigned)report->value, (unsigned)report->operand);
  else if (team_of(job, report))
    rs_describe_absentees(team_of(job, report), true, (uint32_t)report->value, text);
  else
    rs_text_add(text, "a team that has been destroyed");
}

/* Workgroups that wait are resident. If they are enough to fill the GPU, the rest may be unable to start. */
static void explain_residency(struct rs_job *job, const struct rs_report *report) {
  const uint32_t *waiters = job->device->mailbox->waiters;
  const uint32_t own = __atomic_load_n(&waiters[report->workgroup % RS_COUNTED_WAITERS], __ATOMIC_RELAXED);
  const unsigned grid = own % RS_REPORT_TICKS;
  unsigned resident = 0;
  for (size_t i = 0; i < rs_min(grid, RS_COUNTED_WAITERS); i++) {
    const uint32_t other = __atomic_load_n(&waiters[i], __ATOMIC_RELAXED);
    resident += other % RS_REPORT_TICKS == grid && abs((int32_t)(own - other) / RS_REPORT_TICKS) <= RECENT_PERIODS;
  }
  job->reports->has_explained_residency = resident < grid && resident >= (unsigned)job->gpu->compute_units;
  if (job->reports->has_explained_residency)
    rs_warn(
        "%u of this kernel's %u workgroups are resident and waiting, and any that have not started may be waiting for "
        "their places; workgroups that wait for each other need roc_shmem_collective_launch, which refuses such a grid",
        resident, grid);
}

static void heed_debts(struct rs_job *job, const struct rs_report *report, uint64_t waited) {
  if (team_of(job, report)) rs_heed_owed_collective(team_of(job, report), RS_ON_STREAM, waited);
  if (report->kind == RS_REPORT_EXPERT_WAIT) rs_heed_owed_collective(rs_world(job), RS_ON_STREAM, waited);
  if (report->kind == RS_REPORT_WAIT) rs_heed_owed_signal(job, (const void *)report->address, sizeof(uint64_t), waited);
}

static void judge_wait(struct rs_job *job, const struct rs_report *report, uint64_t *reported_until) {
  if (team_of(job, report)) rs_look_for_dissent(team_of(job, report), (uint32_t)report->value);
  const uint64_t now = rs_now();
  if (!job->reports->first_time) job->reports->first_tick = report->now, job->reports->first_time = now;
  const int64_t ticks_seen = (int64_t)(report->now - job->reports->first_tick);
  const double tick =
      ticks_seen >= RS_REPORT_TICKS ? (double)(now - job->reports->first_time) / (double)ticks_seen : 10;
  const double waited = (double)(report->now - report->since) * tick;
  rs_failure_heed_loss(job);
  heed_debts(job, report, (uint64_t)waited);
  bool is_reported = report->since < *reported_until;
  if (!rs_stall_is_due(job, (uint64_t)waited, &is_reported)) return;
  *reported_until = report->now;
  if (now - job->reports->last_printed_at > 10 * RS_SECOND)
    job->reports->printed = 0, job->reports->has_explained_residency = false;
  job->reports->last_printed_at = now;
  if (!job->reports->has_explained_residency) explain_residency(job, report);
  if (++job->reports->printed > MOST_PRINTED) {
    if (job->reports->printed == MOST_PRINTED + 1) rs_warn("more workgroups are waiting too");
    return;
  }
  struct rs_text text = {0};
  describe_wait(job, report, &text);
  rs_warn("workgroup %u waiting %.0f s for %s", report->workgroup, waited / (double)RS_SECOND, text.chars);
  if (report->name & RS_HOST_NAME_TAG && !job->reports->has_explained_queues) {
    job->reports->has_explained_queues = true;
    rs_warn(
        "if this waits for work that was issued after it, on another stream: HIP runs streams in turn where they share "
        "one of "
        "its GPU_MAX_HW_QUEUES hardware queues, so issue calls in an order that would work on one stream");
  }
}

static void warn_of_crowd(struct rs_job *job) {
  if (job->reports->has_warned_of_crowd) return;
  job->reports->has_warned_of_crowd = true;
  rs_warn(
      "several workgroups or wavefronts of this PE make this call at once; they take turns, and meet those of other "
      "PEs in any order; call it from one, or give each a team of its own");
}

static struct rs_text describe_team(struct rs_job *job, int index) {
  struct rs_text text = {0};
  const struct rs_team *team = rs_team_at(job, index);
  if (index <= RS_SHARED_INDEX)
    rs_text_add(&text, index == RS_WORLD_INDEX ? "TEAM_WORLD" : "TEAM_SHARED");
  else if (team)
    rs_text_add(&text, "team %p (%d PEs, from PE %d to PE %d)", (void *)team->handle, team->shape.size,
                team->members[0].pe, team->members[team->shape.size - 1].pe);
  else
    rs_text_add(&text, "a team that has been destroyed");
  return text;
}

static enum rs_status describe_range(struct rs_job *job, const void *address, size_t bytes) {
  RS_TRY(rs_check_in_segment(job, address, bytes));
  const struct rs_segment *segment = rs_symmetric_holding(job, address);
  if (segment && segment->is_registered && !segment->is_on_gpu)
    return RS_FAILURE("%p is in registered host memory, which only host calls and stream calls reach", address);
  rs_heap_check_access(job, address, bytes);
  return RS_FAILURE("%zu bytes at %p were in no live allocation at the time of the call", bytes, address);
}

static enum rs_status describe_absent_threads(struct rs_job *job, const struct rs_report *report) {
  const unsigned first = (uint32_t)report->operand, last = (unsigned)(report->operand >> 32);
  const char *thread = report->type ? "lane" : "thread", *other_call = job->device->mailbox->other_call;
  return RS_FAILURE(
      "%u of the %s's %u %ss, from %s %u to %s %u, do not make this call%s%.*s; all must, or use the form for %s",
      (unsigned)report->value, report->type ? "wavefront" : "workgroup", report->detail, thread, thread, first, thread,
      last, *other_call ? ", and some are in " : "", RS_CALL_BYTES, other_call,
      report->type ? "one thread" : "a wavefront or one thread");
}

static struct rs_text describe_argument(struct rs_job *job, uint32_t argument, uint64_t value) {
  if (argument <= RS_ARGUMENT_LAST_ADDRESS) return rs_describe_address(job, (const void *)value);
  struct rs_text text = {0};
  rs_text_add(&text, "%lld", (long long)value);
  return text;
}

static enum rs_status describe_unequal_arguments(struct rs_job *job, const struct rs_report *report) {
  static const char *const names[] = {[RS_ARGUMENT_CONTEXT] = "the context",
                                      [RS_ARGUMENT_TEAM] = "the team",
                                      [RS_ARGUMENT_DEST] = "dest",
                                      [RS_ARGUMENT_SOURCE] = "source",
                                      [RS_ARGUMENT_SIGNAL] = "the signal",
                                      [RS_ARGUMENT_VARIABLE] = "the variable",
                                      [RS_ARGUMENT_BYTES] = "the bytes",
                                      [RS_ARGUMENT_COUNT] = "the count",
                                      [RS_ARGUMENT_PE] = "the PE",
                                      [RS_ARGUMENT_VALUE] = "the value",
                                      [RS_ARGUMENT_COMPARISON] = "the comparison"};
  return RS_FAILURE(
      "the threads disagree on %s: thread %u passes %s, and another %s; a group's call takes equal arguments",
      names[report->detail % RS_LENGTH(names)], report->type,
      describe_argument(job, report->detail, report->operand).chars,
      describe_argument(job, report->detail, report->value).chars);
}

static enum rs_status describe_fault(struct rs_job *job, const struct rs_report *report) {
  const void *address = (const void *)report->address;
  const unsigned long long operand = report->operand, value = report->value;
  switch (report->kind) {
    case RS_REPORT_BAD_PE:
      return RS_FAILURE("PE %d is out of range; it must be from 0 to %d", (int)operand, (int)value - 1);
    case RS_REPORT_BAD_RANGE: return describe_range(job, address, operand);
    case RS_REPORT_WAIT: return rs_check_grain(job, address);
    case RS_REPORT_BAD_WORD:
      RS_TRY(rs_check_grain(job, address));
      return RS_FAILURE("%p is misaligned for an atomic of %llu bytes", address, operand);
    case RS_REPORT_BAD_BLOCK:
      return RS_FAILURE("entry %u of the table of %s is %llu, but that memory ends after %llu blocks", report->detail,
                        report->type ? "source" : "dest", operand, value);
    case RS_REPORT_REFUSAL: return RS_FAILURE("the handle is stale: PE %d has detached that memory", (int)operand);
    case RS_REPORT_BAD_OPERATOR: return RS_FAILURE("%d is not a comparison or signal operator", (int)operand);
    case RS_REPORT_BAD_CONTEXT: return RS_FAILURE("the context is invalid, or has been destroyed");
    case RS_REPORT_BAD_TEAM:
      if (rs_names_default_job(address)) return rs_refuse_handle(job, "team", address);
      return RS_FAILURE("the team handle %p belongs to another job; a program's kernels know only the default one",
                        address);
    case RS_REPORT_LOCK_SHARED:
      return RS_FAILURE(
          "two lanes of one wavefront ask for the lock at %s, and its holder could not advance while the other waits; "
          "use roc_shmem_with_lock, or the _wave or _wg form",
          rs_describe_address(job, address).chars);
    case RS_REPORT_OVERFLOW:
      return RS_FAILURE("a member sends %llu elements, but dest has room for %llu from it", operand, value);
    case RS_REPORT_UNEQUAL_LENGTHS:
      return RS_FAILURE("member %u sends %llu bytes, but this one receives %llu; the lengths must be equal",
                        report->detail, operand, value);
    case RS_REPORT_EXPERT_FAULT: return rs_describe_expert_fault(report);
    case RS_REPORT_OVERLAP:
      return RS_FAILURE("dest and source overlap at %p, but not as this call does in place", address);
    case RS_REPORT_RIVAL_GROUP:
      return RS_FAILURE(
          "another workgroup or wavefront of this PE is in a different collective of the same team, %s; give each a "
          "team of its own, or order their kernels",
          describe_team(job, (int)operand).chars);
    case RS_REPORT_RIVAL_LANES:
      return RS_FAILURE(
          "several lanes of one wavefront each call this collective; call it from one, or use the _wave or _wg form");
    case RS_REPORT_TOO_LONG:
      return RS_FAILURE(
          "the size overflows: %llu elements of %llu bytes (as a signed number, %lld) are more than any GPU has",
          operand, value, (long long)operand);
    case RS_REPORT_ABSENT_THREADS: return describe_absent_threads(job, report);
    case RS_REPORT_UNEQUAL_ARGUMENTS: return describe_unequal_arguments(job, report);
    default: return RS_FAILURE("a fault of unknown kind %u", report->kind);
  }
}

/* A kernel of the program's cannot go on. One of the library's can, once its job has failed. */
static void end_for(struct rs_job *job, const struct rs_report *report) {
  if (report->kind == RS_REPORT_EXIT) rs_end_job(job, (int)report->operand);
  RS_CATCH(fault);
  describe_fault(job, report);
  if (!(report->name & RS_HOST_NAME_TAG) || !rs_failures_return(job) || job->guards_streams)
    rs_fatal("workgroup %u: %s", report->workgroup, fault.text);
  rs_fail(job, RS_NO_PE, "%s on PE %d: %s", rs_thread.call, job->pe, fault.text);
}

/* A change to coarse-grained memory may never reach a kernel that is running. */
static bool is_futile(struct rs_job *job, const struct rs_report *report) {
  const struct rs_segment *segment =
      report->kind == RS_REPORT_WAIT ? rs_symmetric_holding(job, (void *)report->address) : NULL;
  return segment && segment->word_problem;
}

static void pass_on_refusal(struct rs_job *job, const struct rs_report *report) {
  rs_refuse((struct rs_verdict){(enum rs_cause)report->detail, report->operand, report->value});
  if (report->address) rs_owe_signal(job, rs_handle_of(job), (const uint64_t *)report->address, (int)report->type);
}

void rs_reports_read(struct rs_job *job) {
  if (!job->device) return;
  if (!job->reports) RS_JOB_NEW(job, job->reports);
  const struct rs_mailbox *mailbox = job->device->mailbox;
  /* A report may outlast its wait, so its team must be kept from being freed. The thread that has this lock may be
   * waiting for the watchdog, and then only a fault is read this time. */
  const bool holds_teams = pthread_mutex_trylock(rs_team_table_freeing(job)) == 0;
  for (int place = holds_teams ? 0 : RS_WAIT_REPORTS; place <= RS_WAIT_REPORTS; place++) {
    struct rs_report report;
    if (!read_report(job, mailbox, place, &report)) continue;
    rs_thread.call = name_in(&report);
    if (place == RS_WAIT_REPORTS || is_futile(job, &report))
      end_for(job, &report);
    else if (report.kind == RS_REPORT_REFUSAL)
      pass_on_refusal(job, &report);
    else if (report.kind == RS_REPORT_CROWD)
      warn_of_crowd(job);
    else if (!rs_has_failed(job))
      judge_wait(job, &report, &job->reports->reported_until[place]);
    else if (report.kind == RS_REPORT_EXPERT_WAIT)
      rs_guard_streams(job);
    rs_thread.call = NULL;
  }
  if (holds_teams) pthread_mutex_unlock(rs_team_table_freeing(job));
}
