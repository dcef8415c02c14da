/* A job: some processes that have found each other, and all that they share. A process may be in several. */
#ifndef RS_JOB_H
#define RS_JOB_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

#include "common/settings.h"

enum rs_phase { RS_UNSTARTED, RS_RUNNING, RS_FINALIZED, RS_EXITED };
enum { RS_NO_PE = -1 };

/* What a put, a get or an atomic needs in order to be a load or a store; see host/rma/rma.h. Only the default job has a
 * fast path. While `n_pes` is zero every call takes the slow one, where all the checks and messages are. */
struct rs_fast_path {
  _Atomic unsigned n_pes;
  size_t byte_limit;
  struct rs_fast_segment **segments; /* by number */
};

struct rs_fast_segment {
  _Atomic uintptr_t base;
  atomic_size_t bytes;
  atomic_bool has_atomics;
  char *_Atomic peers[]; /* null where the CPU cannot reach the copy */
};

/* See failure.h. */
struct rs_failure {
  /* An rs_health. While a job that may return is live, it lies where the node's other PEs can mark it. */
  _Atomic uint32_t *_Atomic health, own_health;
  atomic_bool voids_waits, is_known;
  atomic_bool outlives_members, has_deferred_loss; /* see rs_failure_heed_loss */
  atomic_int lost_pe;
  /* Asks the bootstrap to tell every PE, this one included. It passes on only the first cause that it hears. */
  void (*_Atomic announce)(struct rs_job *job, int lost_pe, const char *cause);
  pthread_mutex_t lock;
  struct rs_text cause;
};

struct rs_job {
  struct rs_fast_path fast_path;
  struct rs_span heap;    /* its first segment; empty until the job has one */
  struct rs_span globals; /* as much of them as every PE has; empty unless they are symmetric */
  int pe, n_pes;          /* n_pes is zero until a bootstrap has run */
  uint64_t key;           /* random; every message carries it */
  uint64_t name;          /* the upper half of its handles */
  int cores, host_pes;    /* this host's PEs, and the cores that they may use between them */
  pid_t process;          /* that started it */
  _Atomic enum rs_phase phase;
  atomic_bool is_observed, is_followed_by_checker;
  atomic_bool guards_streams; /* see RS_INIT_GUARDS_STREAMS */
  bool is_quiet;              /* see RS_INIT_IS_QUIET */
  struct rs_failure failure;
  struct {
    _Atomic int64_t outlasted;    /* the timeout that a wait of this PE has outlasted, or zero */
    atomic_bool report_all_waits; /* the job is about to end for a timeout somewhere */
    atomic_bool has_stalled;      /* a wait has been reported */
  } stall;
  struct rs_settings settings;
  /* The segment in which the fast path looks for an address, by the address's page of 2 MiB. */
  struct rs_fast_segment *_Atomic fast_guesses[4096];

  /* The state of each layer, from the lowest up. All of it is the job's own memory, and so lasts until its very end. */
  struct rs_observer *observer;
  struct rs_peer *peers;
  struct rs_segments *segments;
  struct rs_gpu *gpu;
  struct rs_net *nets;
  struct rs_standby *standby;
  struct rs_proxies *proxies;
  struct rs_network *network;
  struct rs_route *library_route, *urgent_route; /* see transport/route.h */
  struct rs_chaos *chaos;
  struct rs_agents *agents;
  struct rs_init_watch *init_watch;
  struct rs_bootstrap *bootstrap;
  struct rs_topology *topology;
  struct rs_control *control;
  struct rs_memory *memory;
  struct rs_allocations *allocations;
  struct rs_directory *directory;
  struct rs_teams *teams;
  struct rs_contexts *contexts;
  struct rs_matching *matching;
  struct rs_offers *offers;
  struct rs_active_sets *active_sets;
  struct rs_zero_size_calls *zero_sizes;
  struct rs_device *_Atomic device; /* null until kernels can use the job */
  struct rs_expert_buffer *_Atomic expert_buffers;
  struct rs_inspection *inspection;
  struct rs_inquiry *inquiry;
  struct rs_reports *reports;
  struct rs_sleeper *watchdog;
  const struct rs_hooks *hooks;

  struct rs_job_block *_Atomic blocks;
  int open_parts; /* see host/runtime/lifetime.c */
};

static inline struct rs_fast_segment *_Atomic *rs_fast_guess(struct rs_job *job, const void *pointer) {
  return &job->fast_guesses[((uintptr_t)pointer >> 21) % RS_LENGTH(job->fast_guesses)];
}

/* The one that shmem_init starts. */
extern struct rs_job rs_default_job;
static inline bool rs_is_default(const struct rs_job *job) { return job == &rs_default_job; }

/* Zeroed memory, aligned to two cache lines, that lasts until rs_job_free_memory. A zeroed mutex is an unlocked one. */
void *rs_job_allocate(struct rs_job *job, size_t count, size_t size);
#define RS_JOB_NEW(job, pointer) ((pointer) = rs_job_allocate(job, 1, sizeof *(pointer)))
void rs_job_free_memory(struct rs_job *job);

#endif
