#include "host/bootstrap/launch.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/failure.h"
#include "host/bootstrap/bootstrap.h"
#include "host/bootstrap/hub.h"
#include "host/bootstrap/init_watch.h"
#include "host/bootstrap/launchers/launcher.h"

/* A process has one launcher, from which only its default job starts. */
static struct {
  enum rs_bootstrap_choice way;       /* auto until it is chosen */
  const struct rs_launcher *launcher; /* once it is open */
  pid_t process;
  int rank, size;
  unsigned broadcasts;
  uint64_t starting_variables; /* their hash, while a job is starting from torchrun's */
  struct rs_torchrun_job last_job;
} launch;

static bool is_set(const char *variable) { return *rs_launcher_text(variable); }

/* Launchers nest. torchrun is usually the inner one, but scripts also set its variables from an outer one's. */
static enum rs_bootstrap_choice read_environment(void) {
  const bool has_ranks = is_set("RANK") && strtol(rs_launcher_text("WORLD_SIZE"), NULL, 10) > 1;
  const bool has_pmi = is_set("PMI_FD") || (is_set("PMI_PORT") && is_set("PMI_ID"));
  if (has_ranks && is_set("TORCHELASTIC_RUN_ID")) return RS_BOOTSTRAP_TORCHRUN;
  if (is_set("OMPI_COMM_WORLD_SIZE") || (is_set("PMIX_RANK") && !has_pmi)) return RS_BOOTSTRAP_PMIX;
  if (has_pmi) return RS_BOOTSTRAP_PMI;
  if (is_set("PMI_RANK") || is_set("PALS_RANKID")) return RS_BOOTSTRAP_LIBPMI2;
  return has_ranks ? RS_BOOTSTRAP_TORCHRUN : RS_BOOTSTRAP_NONE;
}

/* A batch script has SLURM_NTASKS too, but only the tasks of a step have this. */
static enum rs_status refuse_lone_task(void) {
  const int tasks = rs_launcher_number("SLURM_STEP_NUM_TASKS");
  if (tasks > 1)
    return RS_FAILURE(
        "srun started this process as one of %d tasks, but with no PMI by which to find the others; use srun "
        "--mpi=pmix or --mpi=pmi2, or for jobs of one PE set ROC_SHMEM_BOOTSTRAP=none",
        tasks);
  return rs_status();
}

static const struct rs_launcher *launcher_for(enum rs_bootstrap_choice way) {
  if (way != RS_BOOTSTRAP_PMIX) return way == RS_BOOTSTRAP_PMI ? &rs_pmi_launcher : &rs_pmi2_library_launcher;
#ifdef RS_HAS_PMIX
  return &rs_pmix_launcher;
#else
  RS_FAILURE("the launcher speaks PMIx, which this build lacks; install libpmix-dev and build it again, or use oshrun");
  return NULL;
#endif
}

static void close_launcher(void) {
  const struct rs_launcher *launcher = launch.launcher;
  launch.launcher = NULL;
  if (launcher && launch.process == getpid()) launcher->close();
}

static enum rs_status take_place(struct rs_job *job, enum rs_bootstrap_choice way, bool wants_thread_multiple) {
  launch.rank = 0, launch.size = 1;
  if (way == RS_BOOTSTRAP_MPI) {
    RS_TRY(rs_mpi_start(job, wants_thread_multiple));
    rs_mpi_world(&launch.rank, &launch.size);
  } else if (way == RS_BOOTSTRAP_TORCHRUN) {
    return rs_torchrun_place(&launch.rank, &launch.size);
  } else if (way != RS_BOOTSTRAP_NONE && !launch.launcher) {
    rs_init_watch_step(job, "reaching the launcher");
    RS_TRY(launcher_for(way) ? launcher_for(way)->open(&launch.rank, &launch.size) : RS_ERROR_FAILED);
    if (launch.size == 1 && way == RS_BOOTSTRAP_LIBPMI2 && rs_launcher_number("PMI_SIZE") > 1)
      return RS_FAILURE(
          "PMI_SIZE is above 1, but by libpmi2 this process came alone; is that the library of this launcher?");
    launch.launcher = launcher_for(way);
    launch.process = getpid();
    rs_before_clean_exit = close_launcher;
  }
  return RS_OK;
}

static enum rs_status choose(struct rs_job *job, bool wants_thread_multiple) {
  /* Variables can change between a process's jobs, but MPI and a launcher's connection last. */
  if (launch.launcher || launch.way == RS_BOOTSTRAP_MPI) return RS_OK;
  enum rs_bootstrap_choice way = (enum rs_bootstrap_choice)job->settings.bootstrap;
  const bool is_auto = way == RS_BOOTSTRAP_AUTO;
  if (is_auto) way = read_environment();
  if (is_auto && rs_mpi_may_serve(way)) {
    RS_TRY(take_place(job, RS_BOOTSTRAP_MPI, wants_thread_multiple));
    if (launch.size > 1 || rs_launcher_number("OMPI_COMM_WORLD_SIZE") == 1) way = RS_BOOTSTRAP_MPI;
  }
  if (is_auto && way == RS_BOOTSTRAP_NONE) RS_TRY(refuse_lone_task());
  RS_TRY(take_place(job, way, wants_thread_multiple));
  if (way != RS_BOOTSTRAP_MPI && launch.size > 1 && launch.rank == 0 && rs_mpi_is_alone())
    rs_warn("the job has %d PEs, but this launcher is not MPI's own, so each is alone in its MPI_COMM_WORLD",
            launch.size);
  launch.way = way;
  return RS_OK;
}

enum rs_status rs_launch_place(struct rs_job *job) {
  RS_TRY(choose(job, false));
  job->pe = launch.rank, job->n_pes = launch.size;
  return RS_OK;
}

const char *rs_launch_name(void) {
  static const char *const names[] = {"auto", "mpi", "pmix", "pmi", "libpmi2", "torchrun", "none"};
  return names[launch.way];
}

void rs_launch_end(void) {
  close_launcher();
  rs_mpi_end();
}

static enum rs_status gather_alone(struct rs_job *job, const void *mine, void *all, size_t bytes) {
  (void)job;
  memcpy(all, mine, bytes);
  return RS_OK;
}

static enum rs_status make_id(struct rs_job *job, struct rs_job_id *id) {
  return job->pe == 0 ? rs_hub_start(job->settings.bootstrap_interface, id) : RS_OK;
}

static enum rs_status bootstrap_through_launcher(struct rs_job *job) {
  struct rs_job_id id = {0};
  RS_TRY(make_id(job, &id));
  unsigned char *bytes = (unsigned char *)&id;
  struct rs_text key = {0}, text = {0};
  rs_text_add(&key, "roc_shmem-id-%u", ++launch.broadcasts);
  for (size_t i = 0; launch.rank == 0 && i < sizeof id; i++) rs_text_add(&text, "%02x", bytes[i]);
  rs_init_watch_step(job, "meeting the other processes of the launch");
  RS_TRY(launch.launcher->broadcast(key.chars, launch.rank, &text));
  for (size_t i = 0; i < sizeof id; i++)
    bytes[i] = (unsigned char)strtol((const char[]){text.chars[2 * i], text.chars[2 * i + 1], '\0'}, NULL, 16);
  if (memcmp(id.mark, RS_JOB_ID_MARK, sizeof id.mark) != 0)
    return RS_FAILURE("rank 0 has another version of this library");
  return rs_bootstrap_with_id(job, &id, launch.rank, launch.size);
}

/* MPI cannot tell of a lost process, so a job that is to outlive one goes over to a hub. Rank 0's setting decides. */
static enum rs_status bootstrap_through_mpi(struct rs_job *job, const void *comm) {
  RS_TRY(rs_bootstrap_with_mpi(job, comm));
  rs_init_watch_step(job, "finding the PEs' hosts and GPUs");
  RS_GATHER(rs_bootstrap_group(job), bool, need_hub, &(bool){rs_failures_return(job)});
  if (!need_hub[0] || job->n_pes == 1) return RS_OK;
  struct rs_job_id id = {0};
  RS_TRY(make_id(job, &id));
  RS_GATHER(rs_bootstrap_group(job), struct rs_job_id, ids, &id);
  RS_TRY(job->bootstrap->end_of_init(job));
  return rs_bootstrap_with_id(job, &ids[0], job->pe, job->n_pes);
}

enum rs_status rs_bootstrap_from_launch(struct rs_job *job, const void *comm, bool wants_thread_multiple,
                                        bool *uses_mpi) {
  launch.starting_variables = 0;
  if (comm) RS_TRY(rs_mpi_start(job, wants_thread_multiple));
  if (!comm || (rs_mpi_is_world(comm) && rs_mpi_is_alone())) RS_TRY(choose(job, wants_thread_multiple));
  if (comm && rs_mpi_is_world(comm) && rs_mpi_is_alone() && launch.size > 1)
    return RS_FAILURE(
        "the launcher (%s) started %d processes, but each is alone in its MPI_COMM_WORLD; use MPI's own launcher, "
        "or name no communicator",
        rs_launch_name(), launch.size);
  if ((*uses_mpi = comm || launch.way == RS_BOOTSTRAP_MPI)) return bootstrap_through_mpi(job, comm);
  job->pe = launch.rank, job->n_pes = launch.size;
  if (launch.size > 1)
    return launch.launcher ? bootstrap_through_launcher(job)
                           : rs_bootstrap_with_torchrun(job, launch.last_job, &launch.starting_variables);
  rs_bootstrap_use(job, 0, 1, (struct rs_bootstrap){.allgather = gather_alone});
  return RS_OK;
}

void rs_launch_note_start(struct rs_job *job) {
  launch.last_job = (struct rs_torchrun_job){launch.starting_variables, job->key};
}
