/* Init and finalize: who may call them, and when they take effect. */
#include "host/runtime/runtime.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/bootstrap/bootstrap.h"
#include "host/bootstrap/init_watch.h"
#include "host/bootstrap/launch.h"
#include "host/call.h"
#include "host/diagnostics/ending.h"
#include "host/gpu/units.h"
#include "host/runtime/exit.h"
#include "host/runtime/nesting.h"
#include "host/runtime/stages.h"

/* Recursive, since MPI, HIP or a signal handler may call exit from inside init. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static int depth;

/* A program that returns without finalizing must still serve the others until they are done. After a failure the
 * launcher ends the others, so nothing is awaited. */
static void end_with_process(bool has_failed) {
  rs_call = "exit";
  if (has_failed) {
    if (rs_phase == RS_RUNNING) rs_job_stop_for_good(false);
    return;
  }
  pthread_mutex_lock(&lock);
  if (rs_phase == RS_RUNNING) rs_job_stop_for_good(true);
  rs_launch_end();
  pthread_mutex_unlock(&lock);
}

static bool is_told_to_return(void) {
  int64_t choice = RS_FAILURE_EXIT;
  for (const struct rs_setting *setting = rs_setting_table; setting < rs_setting_table + rs_setting_count; setting++)
    if (setting->offset == offsetof(struct rs_settings, on_failure))
      rs_setting_read(setting, &choice, &(struct rs_text){0});
  return choice == RS_FAILURE_RETURN;
}

/* Runs a part of init, and returns its error in `problem` if the caller has a way to take one. */
static enum rs_refusal attempt(void (*part)(void *), void *argument, bool has_status, struct rs_text *problem) {
  if (!rs_attempt && !(has_status && is_told_to_return())) return part(argument), RS_ACCEPTED;
  struct rs_error error = {""};
  struct rs_attempt inner = {.catches = RS_CATCH_ALL, .error = &error};
  if (rs_attempt) inner.is_interrupted = rs_attempt->is_interrupted, inner.argument = rs_attempt->argument;
  const char *call = rs_call;
  const enum rs_refusal outcome = rs_attempt_run(&inner, part, argument);
  rs_call = call;
  /* The message starts with the call's name, which its new owner will add again. */
  const size_t named = call && !strncmp(error.message, call, strlen(call)) ? strlen(call) + 2 : 0;
  if (outcome) rs_text_add(problem, "%s", error.message + named);
  return outcome;
}

static void start(void *request) { rs_job_start(request); }

static enum rs_refusal init(const char *call, const struct rs_init_request *request, bool has_status,
                            struct rs_text *problem) {
  if (rs_phase == RS_RUNNING && rs_is_forked_child()) {
    if (request->names_job)
      rs_text_add(problem, "this is a forked child of PE %d, and can join no job; fork before init, or exec",
                  rs_job.pe);
    return request->names_job ? RS_REFUSED_ARGUMENT : RS_ACCEPTED;
  }
  pthread_mutex_lock(&lock);
  const char *outer_call = rs_call;
  rs_call = call;
  enum rs_refusal outcome = RS_REFUSED_ARGUMENT;
  if (rs_phase == RS_EXITED) {
    rs_text_add(problem,
                "the job has ended with the process; call init before HIP's and this library's exit handlers run");
  } else if (depth) {
    if (rs_nesting_accepts(request, problem)) outcome = RS_ACCEPTED;
    /* The caller may be a module that was loaded into the live job, and is about to launch its kernels. */
    if (!outcome && rs_units_exist()) rs_units_attach_at_init();
  } else {
    rs_job_process = getpid();
    outcome = attempt(start, (void *)request, has_status, problem);
    if (outcome) rs_job_undo_start(problem->chars);
    rs_exit_watch(end_with_process);
  }
  if (!outcome && request->wants_thread_multiple) rs_mpi_warn_of_thread_level();
  depth += !outcome;
  rs_call = outer_call;
  pthread_mutex_unlock(&lock);
  return outcome;
}

void roc_shmem_host_init(const char *call, const struct rs_init_options *options) {
  /* Binaries built with the headers of 0.1.0 come here from the HIP API's init_thread. They pass no thread level, and
   * MPI_COMM_WORLD whether or not the program named it. */
  const bool is_init_thread = call && strstr(call, "init_thread");
  const bool names_communicator = options->mpi_comm && !(is_init_thread && rs_mpi_is_world(options->mpi_comm));
  const struct rs_init_request request = {*options, options->unique_id || names_communicator, is_init_thread};
  struct rs_text problem = {0};
  const enum rs_refusal outcome = init(call, &request, false, &problem);
  if (!outcome) return;
  rs_call = call;
  rs_misuse(outcome, "%s", problem.chars);
}

int rs_runtime_init(const char *call, const struct rs_init_request *request) {
  struct rs_text problem = {0};
  const enum rs_refusal outcome = init(call, request, true, &problem);
  if (!outcome) return 0;
  const char *outer_call = rs_call;
  rs_call = call;
  if (rs_attempt) rs_misuse(outcome, "%s", problem.chars);
  rs_warn("%s", problem.chars);
  rs_call = outer_call;
  return (int)outcome;
}

int roc_shmem_host_init_thread(const char *call, const struct rs_init_options *options, bool is_multiple) {
  return rs_runtime_init(call,
                         &(struct rs_init_request){*options, options->unique_id || options->mpi_comm, is_multiple});
}

void roc_shmem_host_finalize(const char *call) {
  if (rs_is_forked_child()) return;
  if (rs_phase == RS_UNSTARTED) rs_enter(call); /* which refuses it, and must not find the lock held */
  pthread_mutex_lock(&lock);
  if (rs_phase == RS_RUNNING) {
    RS_ENTER(call);
    if (--depth == 0)
      rs_job_stop();
    else if (!rs_failing_status)
      roc_shmem_host_collective(call, &(struct rs_collective){.kind = RS_BARRIER, .team = RS_TEAM_WORLD});
  }
  pthread_mutex_unlock(&lock);
}

bool roc_shmem_host_initialized(void) { return rs_phase == RS_RUNNING; }

void roc_shmem_host_global_exit(const char *call, int status) {
  rs_call = call;
  if (rs_phase == RS_RUNNING) rs_end_job(status);
  exit(status);
}

static void ask_launcher(void *unused) {
  (void)unused;
  rs_job_prepare();
  rs_launch_place(false, &rs_job.pe, &rs_job.n_pes);
}

/* Programs ask before init in order to choose a GPU. */
static void learn_place(const char *call) {
  struct rs_text problem = {0};
  enum rs_refusal outcome = RS_ACCEPTED;
  pthread_mutex_lock(&lock);
  rs_call = call;
  if (!rs_job.n_pes) {
    outcome = attempt(ask_launcher, NULL, false, &problem);
    rs_init_watch_stop();
    rs_exit_watch(end_with_process);
  }
  pthread_mutex_unlock(&lock);
  if (outcome) rs_misuse(outcome, "%s", problem.chars);
  rs_call = NULL;
}

int roc_shmem_host_my_pe(const char *call) {
  if (rs_phase == RS_UNSTARTED) learn_place(call);
  return rs_job.pe;
}

int roc_shmem_host_n_pes(const char *call) {
  if (rs_phase == RS_UNSTARTED) learn_place(call);
  return rs_job.n_pes;
}
