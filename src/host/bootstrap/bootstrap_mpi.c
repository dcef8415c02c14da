#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/limits.h"
#include "common/loader.h"
#include "host/bootstrap/bootstrap.h"
#include "host/bootstrap/init_watch.h"

/* A process has one MPI, and only its default job starts from that. */
static struct {
  MPI_Comm communicator, parent;
  /* It outlasts an init that timed out: a collective cannot be cancelled, and the late ranks will join this one. */
  MPI_Request duplication;
  bool is_duplicating, has_sent_roll_call;
  pid_t starter; /* the process in which the library started MPI, if it did */
  bool is_serialized;
} own;

#define MPI(call) check(call, #call)
static void check(int error, const char *what) {
  char reason[MPI_MAX_ERROR_STRING];
  int length;
  if (error == MPI_SUCCESS) return;
  MPI_Error_string(error, reason, &length);
  rs_fatal("%s failed: %s; %s", what, reason, rs_advice("see whether a plain MPI program runs"));
}

static bool has_ended(void) {
  int ended;
  MPI(MPI_Finalized(&ended));
  return ended;
}

static MPI_Comm communicator_at(const void *comm) { return comm ? *(const MPI_Comm *)comm : MPI_COMM_WORLD; }
bool rs_mpi_is_world(const void *comm) { return communicator_at(comm) == MPI_COMM_WORLD; }

const char *rs_mpi_objection(const void *comm) {
  if (has_ended()) return "MPI has been finalized, and the PEs need it to find each other; call MPI_Finalize later";
  return communicator_at(comm) == MPI_COMM_NULL ? "the communicator is MPI_COMM_NULL" : NULL;
}

static enum rs_status require_usable(const void *comm) {
  const char *objection = rs_mpi_objection(comm);
  return objection ? RS_FAILURE("%s", objection) : RS_OK;
}

static bool is_running(void) {
  int started;
  MPI(MPI_Initialized(&started));
  return started && !has_ended();
}

/* Under srun without PMIx, Open MPI aborts unless it has a component for PMI. Other MPIs all speak PMI. */
static bool speaks_pmi(void) {
#ifdef OPEN_MPI
  int provided, index;
  if (!getenv("SLURM_STEP_ID")) return false;
  const struct rs_loading loading = rs_loading_begin();
  const int result = MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
  rs_loading_end(&loading);
  if (result != MPI_SUCCESS) return false;
  const bool has_component = MPI_T_category_get_index("opal_pmix_s2", &index) == MPI_SUCCESS ||
                             MPI_T_category_get_index("opal_pmix_cray", &index) == MPI_SUCCESS;
  MPI_T_finalize();
  return has_component;
#else
  return true;
#endif
}

/* Programs may count on the library to start MPI, so it does wherever MPI can run. */
bool rs_mpi_may_serve(enum rs_bootstrap_choice way) {
  if (is_running() || way == RS_BOOTSTRAP_PMIX) return true;
  if (way == RS_BOOTSTRAP_NONE && !getenv("SLURM_STEP_NUM_TASKS")) return true;
  return way != RS_BOOTSTRAP_TORCHRUN && speaks_pmi();
}

bool rs_mpi_is_alone(void) {
  int rank, size = 0;
  if (is_running()) rs_mpi_world(&rank, &size);
  return size == 1;
}

struct rs_text rs_mpi_version(void) {
  char version[MPI_MAX_LIBRARY_VERSION_STRING];
  int length;
  struct rs_text text = {0};
  MPI(MPI_Get_library_version(version, &length));
  rs_text_add(&text, "%.*s", (int)strcspn(version, ",\n"), version);
  return text;
}

const char *rs_mpi_thread_level(bool *is_enough) {
  int level = MPI_THREAD_MULTIPLE;
  if (is_running()) MPI(MPI_Query_thread(&level));
  *is_enough = level >= MPI_THREAD_SERIALIZED;
  return !is_running() ? NULL : level == MPI_THREAD_MULTIPLE ? "MPI_THREAD_MULTIPLE" : "MPI_THREAD_SERIALIZED";
}

enum rs_status rs_mpi_start(struct rs_job *job, bool wants_thread_multiple) {
  /* Open MPI takes about so many, and its failure for want of one does not say so. */
  enum { MPI_DESCRIPTORS = 16 };
  int started, provided;
  RS_TRY(require_usable(NULL));
  MPI(MPI_Initialized(&started));
  if (started) return RS_OK;
  if (!rs_descriptors_are_free(MPI_DESCRIPTORS))
    rs_warn("MPI may not start with so few file descriptors free; %s", rs_advice("raise ulimit -n"));
  rs_init_watch_step(job, "starting MPI, which waits for every process of the launch");
  const struct rs_loading loading = rs_loading_begin();
  MPI(MPI_Init_thread(NULL, NULL, wants_thread_multiple ? MPI_THREAD_MULTIPLE : MPI_THREAD_SERIALIZED, &provided));
  rs_loading_end(&loading);
  own.starter = getpid();
  own.is_serialized = !wants_thread_multiple && provided < MPI_THREAD_MULTIPLE;
  return RS_OK;
}

void rs_mpi_warn_of_thread_level(struct rs_job *job) {
  if (own.is_serialized && job->pe == 0)
    rs_warn(
        "an earlier call started MPI with MPI_THREAD_SERIALIZED; that does not limit this library, but if threads call "
        "MPI itself at once, call init_thread or MPI_Init_thread first");
  own.is_serialized = false;
}

void rs_mpi_forsake(void) { own.starter = 0; }

void rs_mpi_end(void) {
  if (own.starter == getpid() && !has_ended()) MPI(MPI_Finalize());
}

void rs_mpi_world(int *rank, int *size) {
  MPI(MPI_Comm_rank(MPI_COMM_WORLD, rank));
  MPI(MPI_Comm_size(MPI_COMM_WORLD, size));
}

int *rs_mpi_members(const void *comm, int *size) {
  MPI_Group group, world;
  MPI(MPI_Comm_group(communicator_at(comm), &group));
  MPI(MPI_Comm_group(MPI_COMM_WORLD, &world));
  MPI(MPI_Group_size(group, size));
  int *ranks = rs_allocate((size_t)*size, sizeof *ranks), *members = rs_allocate((size_t)*size, sizeof *members);
  for (int rank = 0; rank < *size; rank++) ranks[rank] = rank;
  MPI(MPI_Group_translate_ranks(group, *size, ranks, world, members));
  MPI(MPI_Group_free(&group));
  MPI(MPI_Group_free(&world));
  free(ranks);
  return members;
}

void *rs_gather_on_communicator(const void *comm, const void *mine, size_t bytes, int *size) {
  MPI(MPI_Comm_size(communicator_at(comm), size));
  void *all = rs_allocate((size_t)*size, bytes);
  MPI(MPI_Allgather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, communicator_at(comm)));
  return all;
}

enum { TAG_QUESTION, TAG_ANSWER };

static void signal_to(int rank, int tag) {
  MPI_Request request;
  MPI(MPI_Isend(NULL, 0, MPI_BYTE, rank, tag, own.communicator, &request));
  MPI(MPI_Request_free(&request));
  own.has_sent_roll_call = true;
}

/* Only a few ranks ask, since every rank's asking every other would swamp a large job that is merely slow. */
static void take_part_in_roll_call(struct rs_job *job, bool *is_present) {
  enum { ASKING_RANKS = 4 };
  if (job->pe < ASKING_RANKS && rs_init_watch_wants_roll_call(job)) {
    for (int rank = 0; rank < job->n_pes; rank++)
      if (!(is_present[rank] = rank == job->pe)) signal_to(rank, TAG_QUESTION);
    rs_init_watch_note_roll_call(job, is_present, job->n_pes);
  }
  for (;;) {
    int has_message;
    MPI_Status status;
    MPI(MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, own.communicator, &has_message, &status));
    if (!has_message) return;
    MPI(MPI_Recv(NULL, 0, MPI_BYTE, status.MPI_SOURCE, status.MPI_TAG, own.communicator, MPI_STATUS_IGNORE));
    if (status.MPI_TAG == TAG_QUESTION) {
      signal_to(status.MPI_SOURCE, TAG_ANSWER);
    } else if (is_present[job->pe]) {
      is_present[status.MPI_SOURCE] = true;
      rs_init_watch_note_roll_call(job, is_present, job->n_pes);
    }
  }
}

/* A blocking collective can neither be left nor tell who is missing. With no `is_present` there is no roll call. */
static enum rs_status await(struct rs_job *job, MPI_Request *request, bool *is_present) {
  const uint64_t began = rs_now();
  for (int is_over = 0; !is_over;) {
    MPI(MPI_Test(request, &is_over, MPI_STATUS_IGNORE));
    if (is_over || rs_now() - began < 100 * RS_MILLISECOND) continue;
    if (is_present) take_part_in_roll_call(job, is_present);
    RS_TRY(rs_init_watch_check(job));
    rs_sleep(200 * RS_MICROSECOND);
  }
  return RS_OK;
}

static enum rs_status allgather(struct rs_job *job, const void *mine, void *all, size_t bytes) {
  MPI_Request barrier;
  RS_AUTO_FREE bool *is_present = rs_allocate((size_t)job->n_pes, sizeof *is_present);
  MPI(MPI_Ibarrier(own.communicator, &barrier));
  RS_TRY(await(job, &barrier, is_present));
  MPI(MPI_Allgather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, own.communicator));
  return RS_OK;
}

/* Freed now, so that finalize needs no MPI, and may come after MPI_Finalize. After a roll call it is kept: a message
 * that nobody received could turn up on a later communicator of the program's. */
static enum rs_status end_of_init(struct rs_job *job) {
  (void)job;
  int has_strays = own.has_sent_roll_call;
  MPI(MPI_Allreduce(MPI_IN_PLACE, &has_strays, 1, MPI_INT, MPI_LOR, own.communicator));
  if (!has_strays) MPI(MPI_Comm_free(&own.communicator));
  return RS_OK;
}

static void abort_job(struct rs_job *job, int status) {
  (void)job;
  /* A launcher passes a failure on by itself, but takes a silent exit with status zero for a fault. */
  if (status == 0 && !has_ended()) MPI_Abort(MPI_COMM_WORLD, status);
  rs_exit_now(status);
}

enum rs_status rs_bootstrap_with_mpi(struct rs_job *job, const void *comm) {
  RS_TRY(require_usable(comm));
  rs_init_watch_step(job, "duplicating the communicator, which waits for all of its ranks to call init");
  if (!own.is_duplicating || own.parent != communicator_at(comm))
    MPI(MPI_Comm_idup(own.parent = communicator_at(comm), &own.communicator, &own.duplication));
  own.is_duplicating = true;
  RS_TRY(await(job, &own.duplication, NULL));
  own.is_duplicating = own.has_sent_roll_call = false;
  int rank, size;
  MPI(MPI_Comm_rank(own.communicator, &rank));
  MPI(MPI_Comm_size(own.communicator, &size));
  rs_bootstrap_use(job, rank, size,
                   (struct rs_bootstrap){.allgather = allgather, .end_of_init = end_of_init, .abort = abort_job});
  return RS_OK;
}
