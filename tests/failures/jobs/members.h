/* What the suites share: three processes, which main.c starts, and jobs of some of them. */
#ifndef TESTS_MEMBERS_H
#define TESTS_MEMBERS_H

#include <hip/hip_runtime_api.h>
#include <pthread.h>
#include <shmemx.h>
#include <stdbool.h>
#include <unistd.h>

#include "support/check.h"

#define CHECK_HIP(call) CHECK_EQUAL(call, hipSuccess)
/* For what another thread or process is about to bring about. */
#define AWAIT(condition) \
  for (int tries_ = 0; !(condition); usleep(1000)) CHECK_THAT(++tries_ < 30000, "%s never came", #condition)

enum { PROCESSES = 3, THREADS = 3, WORDS = 64 };

/* This process's number. */
extern int self;

/* Pipes between the processes, which do not depend on the library. Threads of the same `thread_number` talk. */
extern _Thread_local int thread_number;
void tell(int process, const void *data, size_t bytes);
void hear(int process, void *data, size_t bytes);
/* A barrier of all the processes. */
void meet(void);

/* `processes` has a digit for each rank, such as "20". The first makes the id, and all of them get it. */
shmemx_uniqueid_t share_id(const char *processes);

/* This process's part in a job. All of it is zero in a process that has none. */
struct member {
  shmemx_job_t job;
  shmem_team_t team;
  shmem_ctx_t ctx;
  int rank, size, next, previous;
  long *words; /* WORDS zeros */
  uint64_t *signal;
};

shmemx_job_options_t usual_options(void);
struct member join_with(const char *processes, shmemx_job_options_t options);
static inline struct member join(const char *processes) { return join_with(processes, usual_options()); }
void leave(struct member member);
/* Collective over all the processes. */
void start_default_job(void);

hipStream_t new_stream(void);
/* These are collective, and use the last two words. */
void check_sum(struct member member);
void check_sum_on(struct member member, hipStream_t stream);

/* Waits until the job has failed, and checks why. */
void expect_failure(struct member member, const char *cause);
/* Checks that the library has said so since the last call of this. */
void expect_message(const char *text);
int message_count(void);

/* The files that this process has mapped whose names have that part. */
struct mappings {
  long count, bytes;
};
struct mappings mappings_of(const char *name);

void run_calls(int argc, char **argv);
void run_lifetimes(int argc, char **argv);
void run_recovery(int argc, char **argv);
void run_refusals(int argc, char **argv);

#endif
