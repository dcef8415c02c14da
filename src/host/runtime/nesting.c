#include "host/runtime/nesting.h"

#include <stdlib.h>
#include <string.h>

#include "common/job.h"
#include "host/bootstrap/bootstrap.h"
#include "host/bootstrap/hub.h"
#include "host/bootstrap/init_watch.h"

static struct {
  const char *call;
  const char *origin;
  struct rs_text *settings; /* by position in the table */
  int *world_ranks;         /* by PE, if the job started on a communicator */
  bool is_world;
  struct rs_job_id *ids; /* that are known to name this job; a hub admits its ranks only once */
  size_t id_count, id_room;
} live;

/* What a process shows, to prove which PE of which job it is. */
struct identity {
  uint64_t key;
  int64_t pe;
};

void rs_nesting_begin(void) {
  live.call = rs_thread.call;
  live.settings = rs_allocate(rs_setting_count, sizeof *live.settings);
  for (size_t i = 0; i < rs_setting_count; i++)
    rs_text_add(&live.settings[i], "%s", rs_setting_text(&rs_setting_table[i]));
}

static const char *name_of_communicator(const void *comm) {
  return rs_mpi_is_world(comm) ? "MPI_COMM_WORLD" : "a communicator";
}

void rs_nesting_note_communicator(const void *comm) {
  live.world_ranks = rs_mpi_members(comm, &(int){0});
  live.is_world = rs_mpi_is_world(comm);
  live.origin = name_of_communicator(comm);
}

void rs_nesting_note_launch(void) {
  live.is_world = true;
  live.origin = "its launcher";
}

void rs_nesting_note_id(const void *unique_id) {
  live.ids = rs_grow(live.ids, &live.id_room, live.id_count + 1, sizeof *live.ids);
  memcpy(&live.ids[live.id_count++], unique_id, sizeof *live.ids);
  if (!live.origin) live.origin = "a unique id";
}

void rs_nesting_end(void) {
  free(live.settings);
  free(live.world_ranks);
  free(live.ids);
  memset(&live, 0, sizeof live);
}

static void warn_of_settings(struct rs_job *job) {
  for (size_t i = 0; i < rs_setting_count; i++) {
    const struct rs_setting *setting = &rs_setting_table[i];
    const char *then = live.settings[i].chars, *now = rs_setting_text(setting);
    if (setting->scope != RS_SCOPE_JOB || !strcmp(then, now)) continue;
    int64_t value;
    if (rs_setting_parse(setting, now, &value, &(struct rs_text){0}) &&
        !memcmp(&value, (const char *)&job->settings + setting->offset, sizeof value))
      continue;
    rs_warn("ROC_SHMEM_%s is \"%s\", but the live job keeps the \"%s\" that %s found; set it before the first init",
            setting->name, now, then, live.call);
  }
}

/* Frees `all`. */
static bool are_our_pes(struct rs_job *job, struct identity *all, int size) {
  bool are_ours = all && size == job->n_pes;
  for (int pe = 0; pe < size && are_ours; pe++) are_ours = all[pe].key == job->key && all[pe].pe == pe;
  free(all);
  return are_ours;
}

static bool is_known_id(const void *unique_id) {
  struct rs_job_id id;
  memcpy(&id, unique_id, sizeof id);
  for (size_t i = 0; i < live.id_count; i++)
    if (!memcmp(live.ids[i].password, id.password, sizeof id.password)) return true;
  return false;
}

static void describe_size(struct rs_job *job, int size, struct rs_text *asked) {
  rs_text_add(asked, size == job->n_pes ? "%d ranks, which are other processes or in another order" : "%d ranks", size);
}

static bool accepts_id(struct rs_job *job, const struct rs_init_options *options, struct rs_text *asked) {
  rs_text_add(asked, "rank %d under a unique id of ", options->rank);
  if (is_known_id(options->unique_id)) {
    rs_text_add(asked, "%d ranks", options->size);
    return options->rank == job->pe && options->size == job->n_pes;
  }
  /* Even a PE that can see the mismatch goes, since the others may not, and would wait for it. */
  RS_CATCH(failure);
  rs_init_watch_start(job, true);
  rs_init_watch_step(job, "meeting the ranks of a nested init's id");
  struct identity *all = rs_gather_at_id(job, options->unique_id, options->rank, options->size,
                                         &(struct identity){job->key, job->pe}, sizeof *all);
  rs_init_watch_stop(job);
  if (failure.status)
    rs_text_add(asked, "%d ranks, which did not meet (%.200s)", options->size, failure.text);
  else
    describe_size(job, options->size, asked);
  if (!are_our_pes(job, all, options->size)) return false;
  rs_nesting_note_id(options->unique_id);
  return true;
}

static bool accepts_communicator(struct rs_job *job, const struct rs_init_options *options, struct rs_text *asked) {
  const void *comm = options->mpi_comm;
  if (live.is_world && rs_mpi_is_world(comm)) return true;
  const char *objection = rs_mpi_objection(comm);
  if (objection) {
    rs_text_add(asked, "%s that cannot be used (%s)", name_of_communicator(comm), objection);
    return false;
  }
  int size;
  bool is_same;
  if (live.world_ranks) {
    int *members = rs_mpi_members(comm, &size);
    is_same = size == job->n_pes && !memcmp(members, live.world_ranks, (size_t)size * sizeof *members);
    free(members);
  } else {
    rs_init_watch_start(job, false);
    rs_mpi_start(job, options->flags & RS_INIT_THREAD_MULTIPLE);
    rs_init_watch_step(job, "meeting the ranks of a nested init's communicator");
    struct identity *all = rs_gather_on_communicator(comm, &(struct identity){job->key, job->pe}, sizeof *all, &size);
    rs_init_watch_stop(job);
    is_same = are_our_pes(job, all, size);
  }
  rs_text_add(asked, "%s of ", name_of_communicator(comm));
  describe_size(job, size, asked);
  return is_same;
}

enum rs_status rs_nesting_check(struct rs_job *job, const struct rs_init_options *options) {
  struct rs_text asked = {0};
  if (!rs_init_names_job(options) ||
      (options->unique_id ? accepts_id(job, options, &asked) : accepts_communicator(job, options, &asked))) {
    warn_of_settings(job);
    return rs_status();
  }
  return rs_set_error(
      RS_ERROR_ARGUMENT,
      "a job of %d PEs is live, which %s started from %s, but this call asks for %s; name the same PEs in the "
      "same order, or finalize first",
      job->n_pes, live.call, live.origin ? live.origin : "a bootstrap of its own", asked.chars);
}
