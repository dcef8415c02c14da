/* The untyped host core, which every spelling of the API calls. Programs use the typed calls, not these.
 * `call` is the name of the function that the user called, for messages; it must outlive the job. */
#ifndef ROC_SHMEM_HOST_H
#define ROC_SHMEM_HOST_H

#include <roc_shmem/operations.h>
#include <roc_shmem/version.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

enum rs_heap_choice { RS_HEAP_AUTO, RS_HEAP_DEVICE, RS_HEAP_HOST };
enum { RS_CURRENT_GPU = -1, RS_NO_GPU = -2 };

/* What a job does not take from the environment's settings. Start from the initializer, which changes nothing. */
struct rs_job_options {
  double timeout;   /* seconds that any wait may last, the making of the job included; negative for ever */
  int gpu;          /* a HIP device, or one of the two values above */
  int heap;         /* an rs_heap_choice */
  size_t heap_size; /* bytes of a heap that is one segment and never grows */
};
#define RS_JOB_OPTIONS_INITIALIZER \
  { 0, RS_CURRENT_GPU, RS_HEAP_AUTO, 0 }

enum rs_init_flag {
  RS_INIT_USES_HIP = 1,        /* the program came through the HIP API */
  RS_INIT_HAS_STATUS = 2,      /* the caller can be handed an error */
  RS_INIT_THREAD_MULTIPLE = 4, /* it has asked for THREAD_MULTIPLE */
  RS_INIT_NAMES_JOB = 8,       /* a null `mpi_comm` means the whole launch, and not just whichever job is live */
  /* For a language binding. Failures return unless the settings say otherwise, the executable's globals are not
   * symmetric, and within one node the heap is on the GPU even if the CPU cannot address it. */
  RS_INIT_FOR_BINDING = 16,
  RS_INIT_IS_QUIET = 32, /* the job's failure is not logged, since the binding raises it */
  /* For a program that would use a stream's results without asking whether the job has failed. If stream calls are
   * under way in a failed job, the process ends before they can; unless it has itself failed the job, or is destroying
   * it. */
  RS_INIT_GUARDS_STREAMS = 64,
  RS_INIT_GPU_BY_RANK = 128 /* a program that has chosen no GPU is going to choose by its rank in the node */
};

struct rs_init_options {
  unsigned flags;
  const void *mpi_comm;  /* the address of an MPI_Comm, or null for the whole launch */
  const void *unique_id; /* if not null, the job starts without MPI, from this id and the next two fields */
  int rank, size;
  const struct rs_job_options *job; /* may be null */
};

/* Inside a live job, an init that names a communicator or an id must name that job's PEs. */
int roc_shmem_host_init(const char *call, const struct rs_init_options *options);
void roc_shmem_host_finalize(const char *call);
rs_bool roc_shmem_host_initialized(void);
__attribute__((noreturn)) void roc_shmem_host_global_exit(const char *call, int status);
/* Before init these describe the launch, and may start MPI for that. */
int roc_shmem_host_my_pe(const char *call);
int roc_shmem_host_n_pes(const char *call);
void roc_shmem_host_dump_stats(const char *call);
void roc_shmem_host_reset_stats(const char *call);

/* A job beside the default one. It starts from a unique id. */
int roc_shmem_host_job_create(const char *call, const struct rs_init_options *options, rs_job_handle *job);
int roc_shmem_host_job_destroy(const char *call, rs_job_handle job);
rs_team_handle roc_shmem_host_job_team(const char *call, rs_job_handle job);
rs_context_handle roc_shmem_host_job_context(const char *call, rs_job_handle job);
/* Any thread may call these three at any time. */
const char *roc_shmem_host_failure(rs_job_handle job);
int roc_shmem_host_failed_pe(rs_job_handle job);
void roc_shmem_host_fail(const char *call, rs_job_handle job, const char *cause);

void *roc_shmem_host_allocate(const char *call, rs_job_handle job, size_t count, size_t size, size_t alignment,
                              rs_bool zeroed);
void *roc_shmem_host_reallocate(const char *call, rs_job_handle job, void *block, size_t bytes);
void roc_shmem_host_free(const char *call, rs_job_handle job, void *block);
int roc_shmem_host_register(const char *call, rs_job_handle job, void *buffer, size_t bytes);
int roc_shmem_host_unregister(const char *call, rs_job_handle job, void *buffer);
void *roc_shmem_host_pointer(const char *call, rs_team_handle team, const void *address, int pe);
/* The HIP device that holds the heap, or -1 for the host. */
int roc_shmem_host_heap_device(const char *call, rs_job_handle job);
rs_bool roc_shmem_host_pe_accessible(const char *call, int pe);
rs_bool roc_shmem_host_address_accessible(const char *call, const void *address, int pe);

int roc_shmem_host_team_my_pe(const char *call, rs_team_handle team);
int roc_shmem_host_team_n_pes(const char *call, rs_team_handle team);
int roc_shmem_host_team_translate(const char *call, rs_team_handle from, int pe, rs_team_handle to);
/* The number of contexts that the team was configured for, or -1 for the invalid team. */
int roc_shmem_host_team_contexts(const char *call, rs_team_handle team);
/* The `contexts` that either API's team configuration asks for. In both, 1 is the mask's TEAM_NUM_CONTEXTS. */
#define RS_CONTEXTS_OF(config, mask) ((config) && (mask)&1 && (config)->num_contexts > 0 ? (config)->num_contexts : 0)
int roc_shmem_host_team_split(const char *call, rs_team_handle parent, int start, int stride, int size, int contexts,
                              rs_team_handle *team);
int roc_shmem_host_team_split_2d(const char *call, rs_team_handle parent, int width, int row_contexts,
                                 int column_contexts, rs_team_handle *row, rs_team_handle *column);
/* Collective over those PEs of the job alone. */
int roc_shmem_host_team_create(const char *call, rs_job_handle job, const int *pes, int size, rs_team_handle *team);
void roc_shmem_host_team_destroy(const char *call, rs_team_handle team);
/* A team of an active set's PEs, good for the one collective that follows. Calls that pass different symmetric
 * addresses as `sync` get different teams, and so may run at once; it may be null. */
rs_team_handle roc_shmem_host_active_set(const char *call, int start, int log_stride, int size, const long *sync);

int roc_shmem_host_context_create(const char *call, rs_team_handle team, rs_context_handle *context);
void roc_shmem_host_context_destroy(const char *call, rs_context_handle context);
rs_team_handle roc_shmem_host_context_team(const char *call, rs_context_handle context);

void roc_shmem_host_put(const char *call, rs_context_handle context, void *dest, const void *source, size_t count,
                        size_t size, int pe, enum rs_completion completion);
void roc_shmem_host_get(const char *call, rs_context_handle context, void *dest, const void *source, size_t count,
                        size_t size, int pe, enum rs_completion completion);
void roc_shmem_host_put_strided(const char *call, rs_context_handle context, void *dest, const void *source,
                                const struct rs_strides *strides, int pe);
void roc_shmem_host_get_strided(const char *call, rs_context_handle context, void *dest, const void *source,
                                const struct rs_strides *strides, int pe);
/* With a count of zero this only updates the signal. */
void roc_shmem_host_put_signal(const char *call, rs_context_handle context, void *dest, const void *source,
                               size_t count, size_t size, uint64_t *signal, uint64_t value, int op, int pe,
                               enum rs_completion completion);
/* `width` is 4 or 8. The old value goes to `fetched` unless that is null. */
void roc_shmem_host_atomic(const char *call, rs_context_handle context, enum rs_atomic_op op, const void *dest,
                           size_t width, uint64_t operand, uint64_t expected, void *fetched, int pe,
                           enum rs_completion completion);
void roc_shmem_host_fence(const char *call, rs_context_handle context);
void roc_shmem_host_quiet(const char *call, rs_context_handle context);
void roc_shmem_host_quiet_pes(const char *call, rs_context_handle context, const int *pes, size_t count);

/* Returns whether all held, the index of one that held or SIZE_MAX, or how many held, as the mode asks. */
size_t roc_shmem_host_wait(const char *call, const struct rs_wait_set *set);
uint64_t roc_shmem_host_signal_wait(const char *call, const uint64_t *signal, int comparison, uint64_t value);
uint64_t roc_shmem_host_signal_fetch(const char *call, const uint64_t *signal);

void roc_shmem_host_set_lock(const char *call, const volatile long *lock);
int roc_shmem_host_test_lock(const char *call, const volatile long *lock);
void roc_shmem_host_clear_lock(const char *call, const volatile long *lock);

/* Returns nonzero for the invalid team. */
int roc_shmem_host_collective(const char *call, const struct rs_collective *collective);
/* For a binding that refuses a collective, or a put with a signal, without calling it: the PEs that wait are told. */
void roc_shmem_host_owe_collective(const char *call, rs_team_handle team, rs_bool is_on_stream);
void roc_shmem_host_owe_signal(const char *call, const uint64_t *signal, int pe);

/* Stream-ordered forms. `stream` is a hipStream_t. A wait, or a transfer with a null `job`, belongs to the job
 * in which its signal, or else its remote address, is symmetric. A put with a null `signal` updates none. */
void roc_shmem_host_stream_put(const char *call, rs_job_handle job, void *dest, const void *source, size_t count,
                               size_t size, uint64_t *signal, uint64_t value, int op, int pe,
                               enum rs_completion completion, void *stream);
void roc_shmem_host_stream_get(const char *call, rs_job_handle job, void *dest, const void *source, size_t count,
                               size_t size, int pe, enum rs_completion completion, void *stream);
void roc_shmem_host_stream_strided(const char *call, rs_bool is_put, void *dest, const void *source,
                                   const struct rs_strides *strides, int pe, void *stream);
/* One value of 1, 2, 4 or 8 bytes, which the put reads before it returns. The get waits for the stream. */
void roc_shmem_host_stream_put_value(const char *call, void *dest, const void *value, size_t size, int pe,
                                     void *stream);
void roc_shmem_host_stream_get_value(const char *call, void *value, const void *source, size_t size, int pe,
                                     void *stream);
/* Waits for all of a set. The GPU reads its `status`, and its `values` if they are a vector. */
void roc_shmem_host_stream_wait_all(const char *call, const struct rs_wait_set *set, size_t size, void *stream);
void roc_shmem_host_stream_wait(const char *call, rs_job_handle job, const void *variable, enum rs_type type,
                                size_t size, int comparison, const void *value, void *stream);
void roc_shmem_host_stream_consume(const char *call, rs_job_handle job, uint64_t *signal, uint64_t count, void *stream);
void roc_shmem_host_stream_quiet(const char *call, void *stream);
int roc_shmem_host_stream_collective(const char *call, const struct rs_collective *collective, void *stream);
int roc_shmem_host_stream_norm(const char *call, const struct rs_norm *norm, void *stream);

/* The most workgroups of `kernel` that can be resident at once beside the library's own work. */
int roc_shmem_host_resident_groups(const char *call, const void *kernel, size_t threads, size_t shared_bytes);
/* Collective. Whether every PE's grid is within its limit; a PE whose grid is not says so. */
rs_bool roc_shmem_host_grids_fit(const char *call, size_t groups, int limit);
/* Ends the job unless `error`, a hipError_t, is success: the other PEs have launched, and would wait for ever. */
void roc_shmem_host_check_launch(const char *call, int error);

/* Whose a translation unit is, and how it was built. The platform sees the loads and stores of a watched one. */
enum rs_unit_kind { RS_UNCHECKED_UNIT, RS_CHECKED_UNIT, RS_WATCHED_UNIT };
/* A translation unit's copy of the default job's device state: `symbol` is its host-side address. */
void roc_shmem_host_register_unit(const void *symbol, unsigned layout_version, enum rs_unit_kind kind);
void roc_shmem_host_unregister_unit(const void *symbol);
void roc_shmem_host_attach_units(const char *call);
/* For kernels that run on the CPU. */
struct rs_check_event;
void roc_shmem_host_check_event(const char *call, const struct rs_check_event *event);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
