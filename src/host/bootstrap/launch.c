#include "host/bootstrap/launch.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/failure.h"
#include "host/bootstrap/bootstrap.h"
#include "host/bootstrap/hub.h"
#include "host/bootstrap/init_watch.h"
#include "host/bootstrap/launchers/launcher.h"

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
static void refuse_lone_task(void) {
  const int tasks = rs_launcher_number("SLURM_STEP_NUM_TASKS");
  if (tasks > 1)
    rs_fatal(
        "srun started this process as one of %d tasks, but with no PMI by which to find the others; use srun "
        "--mpi=pmix or --mpi=pmi2, or for jobs of one PE set ROC_SHMEM_BOOTSTRAP=none",
        tasks);
}

static const struct rs_launcher *launcher_for(enum rs_bootstrap_choice way) {
  if (way != RS_BOOTSTRAP_PMIX) return way == RS_BOOTSTRAP_PMI ? &rs_pmi_launcher : &rs_pmi2_library_launcher;
#ifdef RS_HAS_PMIX
  return &rs_pmix_launcher;
#else
  rs_fatal("the launcher speaks PMIx, which this build lacks; install libpmix-dev and build it again, or use oshrun");
#endif
}

static void close_launcher(void) {
  const struct rs_launcher *launcher = launch.launcher;
  launch.launcher = NULL;
  if (launcher && launch.process == getpid()) launcher->close();
}

static void take_place(enum rs_bootstrap_choice way, bool wants_thread_multiple) {
  launch.rank = 0, launch.size = 1;
  if (way == RS_BOOTSTRAP_MPI) {
    rs_mpi_start(wants_thread_multiple);
    rs_mpi_world(&launch.rank, &launch.size);
  } else if (way == RS_BOOTSTRAP_TORCHRUN) {
    rs_torchrun_place(&launch.rank, &launch.size);
  } else if (way != RS_BOOTSTRAP_NONE && !launch.launcher) {
    rs_init_watch_step("reaching the launcher");
    launcher_for(way)->open(&launch.rank, &launch.size);
    if (launch.size == 1 && way == RS_BOOTSTRAP_LIBPMI2 && rs_launcher_number("PMI_SIZE") > 1)
      rs_fatal("PMI_SIZE is above 1, but by libpmi2 this process came alone; is that the library of this launcher?");
    launch.launcher = launcher_for(way);
    launch.process = getpid();
    rs_before_clean_exit = close_launcher;
  }
}

static void choose(bool wants_thread_multiple) {
  /* Variables can change between a process's jobs, but MPI and a launcher's connection last. */
  if (launch.launcher || launch.way == RS_BOOTSTRAP_MPI) return;
  enum rs_bootstrap_choice way = (enum rs_bootstrap_choice)rs_settings.bootstrap;
  const bool is_auto = way == RS_BOOTSTRAP_AUTO;
  if (is_auto) way = read_environment();
  if (is_auto && rs_mpi_may_serve(way)) {
    take_place(RS_BOOTSTRAP_MPI, wants_thread_multiple);
    if (launch.size > 1 || rs_launcher_number("OMPI_COMM_WORLD_SIZE") == 1) way = RS_BOOTSTRAP_MPI;
  }
  if (is_auto && way == RS_BOOTSTRAP_NONE) refuse_lone_task();
  take_place(way, wants_thread_multiple);
  if (way != RS_BOOTSTRAP_MPI && launch.size > 1 && launch.rank == 0 && rs_mpi_is_alone())
    rs_warn("the job has %d PEs, but this launcher is not MPI's own, so each is alone in its MPI_COMM_WORLD",
            launch.size);
  launch.way = way;
}

void rs_launch_place(bool wants_thread_multiple, int *rank, int *size) {
  choose(wants_thread_multiple);
  *rank = launch.rank, *size = launch.size;
}

const char *rs_launch_name(void) {
  static const char *const names[] = {"auto", "mpi", "pmix", "pmi", "libpmi2", "torchrun", "none"};
  return names[launch.way];
}

void rs_launch_end(void) {
  close_launcher();
  rs_mpi_end();
}

static void gather_alone(const void *mine, void *all, size_t bytes) { memcpy(all, mine, bytes); }
static void do_nothing(void) {}

static struct rs_job_id make_id(int rank) {
  struct rs_job_id id = {0};
  if (rank == 0 && !rs_hub_start(&id)) rs_fatal("the other PEs have no way to reach this one");
  return id;
}

static void bootstrap_through_launcher(void) {
  struct rs_job_id id = make_id(launch.rank);
  unsigned char *bytes = (unsigned char *)&id;
  struct rs_text key = {0}, text = {0};
  rs_text_add(&key, "roc_shmem-id-%u", ++launch.broadcasts);
  for (size_t i = 0; launch.rank == 0 && i < sizeof id; i++) rs_text_add(&text, "%02x", bytes[i]);
  rs_init_watch_step("meeting the other processes of the launch");
  launch.launcher->broadcast(key.chars, launch.rank, &text);
  for (size_t i = 0; i < sizeof id; i++)
    bytes[i] = (unsigned char)strtol((const char[]){text.chars[2 * i], text.chars[2 * i + 1], '\0'}, NULL, 16);
  if (memcmp(id.mark, RS_JOB_ID_MARK, sizeof id.mark) != 0) rs_fatal("rank 0 has another version of this library");
  rs_bootstrap_with_id(&id, launch.rank, launch.size);
}

/* MPI cannot tell of a lost process, so a job that is to outlive one goes over to a hub. Rank 0's setting decides. */
static void bootstrap_through_mpi(const void *comm) {
  rs_bootstrap_with_mpi(comm);
  rs_init_watch_step("finding the PEs' hosts and GPUs");
  bool *need_hub = rs_bootstrap_gather(&(bool){rs_failures_return()}, sizeof(bool));
  const bool needs_hub = need_hub[0] && rs_bootstrap.size > 1;
  free(need_hub);
  if (!needs_hub) return;
  struct rs_job_id id = make_id(rs_bootstrap.rank), *ids = rs_bootstrap_gather(&id, sizeof id);
  id = ids[0];
  free(ids);
  rs_bootstrap.end_of_init();
  rs_bootstrap_with_id(&id, rs_bootstrap.rank, rs_bootstrap.size);
}

bool rs_bootstrap_from_launch(const void *comm, bool wants_thread_multiple) {
  launch.starting_variables = 0;
  if (comm) rs_mpi_start(wants_thread_multiple);
  if (!comm || (rs_mpi_is_world(comm) && rs_mpi_is_alone())) choose(wants_thread_multiple);
  if (comm && rs_mpi_is_world(comm) && rs_mpi_is_alone() && launch.size > 1)
    rs_fatal(
        "the launcher (%s) started %d processes, but each is alone in its MPI_COMM_WORLD; use MPI's own launcher, "
        "or name no communicator",
        rs_launch_name(), launch.size);
  const bool uses_mpi = comm || launch.way == RS_BOOTSTRAP_MPI;
  if (uses_mpi) {
    bootstrap_through_mpi(comm);
    return true;
  }
  rs_job.pe = launch.rank, rs_job.n_pes = launch.size;
  if (launch.size == 1)
    rs_bootstrap =
        (struct rs_bootstrap){.size = 1, .allgather = gather_alone, .end_of_init = do_nothing, .abort = rs_exit_now};
  else if (launch.launcher)
    bootstrap_through_launcher();
  else
    launch.starting_variables = rs_bootstrap_with_torchrun(launch.last_job);
  return false;
}

void rs_launch_note_start(void) { launch.last_job = (struct rs_torchrun_job){launch.starting_variables, rs_job.key}; }
