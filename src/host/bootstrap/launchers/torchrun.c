/* torchrun's variables. MASTER_PORT is PyTorch's own, and the next ports are often other jobs'. So the hub takes the
 * first free one of a few that follow from the job's identity, and the other ranks try them in turn. */
#include <errno.h>
#include <string.h>

#include "common/hash.h"
#include "host/bootstrap/bootstrap.h"
#include "host/bootstrap/hub.h"
#include "host/bootstrap/init_watch.h"
#include "host/bootstrap/launchers/launcher.h"

/* Below PyTorch's usual ports, and below those that Linux gives to outgoing connections. */
enum { LOWEST_PORT = 20000, PORTS = 9000, CHOICES = 4 };

enum rs_status rs_torchrun_place(int *rank, int *size) {
  *rank = rs_launcher_number("RANK");
  *size = rs_launcher_number("WORLD_SIZE");
  if (*rank < 0 || *rank >= *size)
    RS_FAILURE("RANK and WORLD_SIZE must both be set, the first below the second; they are %d and %d", *rank, *size);
  return rs_status();
}

static bool is_all_here(int size) { return rs_launcher_number("LOCAL_WORLD_SIZE") == size; }

/* Ranks may spell MASTER_ADDR differently, so it takes no part. Nor does the count of restarts in a job on
 * several nodes: torchrun counts a restart only on the node whose worker failed. */
static uint64_t derive(uint64_t last_key, int purpose) {
  const int size = rs_launcher_number("WORLD_SIZE");
  struct rs_text identity = {0};
  rs_text_add(&identity, RS_JOB_ID_MARK " %d %llu %d %d %s %s", purpose, (unsigned long long)last_key,
              rs_launcher_number("MASTER_PORT"), size,
              is_all_here(size) ? rs_launcher_text("TORCHELASTIC_RESTART_COUNT") : "",
              rs_launcher_text("TORCHELASTIC_RUN_ID"));
  return rs_hash(0, identity.chars, identity.length);
}

static uint16_t port_of(struct rs_job *job, const struct rs_job_id *id, int choice) {
  const int taken = rs_launcher_number("MASTER_PORT");
  if (job->settings.bootstrap_port > 0) return (uint16_t)job->settings.bootstrap_port;
  const int port = LOWEST_PORT + (int)(((id->banner >> 32) + (uint64_t)choice * 1009) % PORTS);
  return (uint16_t)(port + (port == taken));
}

static enum rs_status find_master(struct rs_job *job, int size, union rs_socket_address *address) {
  const char *host = is_all_here(size) ? "127.0.0.1" : rs_launcher_text("MASTER_ADDR");
  if (!*host || rs_launcher_number("MASTER_PORT") < 0)
    return RS_FAILURE(
        "RANK and WORLD_SIZE say that this is one of %d processes, but MASTER_ADDR or MASTER_PORT is unset; set "
        "both, or for a job of one PE set ROC_SHMEM_BOOTSTRAP=none",
        size);
  if (job->settings.bootstrap_port == rs_launcher_number("MASTER_PORT"))
    return RS_FAILURE("ROC_SHMEM_BOOTSTRAP_PORT is %d, as is MASTER_PORT; choose another",
                      (int)job->settings.bootstrap_port);
  const char *problem = rs_socket_resolve(host, address);
  return problem ? RS_FAILURE("MASTER_ADDR is \"%s\": %s", host, problem) : rs_status();
}

static bool is_hub_at(struct rs_job *job, struct rs_job_id *id, int choice) {
  rs_socket_set_port(&id->hub, port_of(job, id, choice));
  return rs_hub_is_there(id);
}

/* If another job has this one's id, its ranks may be at either hub. So its hub is joined, which fails both jobs. */
static enum rs_status start_hub(struct rs_job *job, struct rs_job_id *id, int size) {
  for (int choice = 0; choice < CHOICES; choice++)
    if (is_hub_at(job, id, choice)) return RS_OK;
  const char *name = rs_launcher_text("MASTER_ADDR");
  const bool is_private =
      is_all_here(size) || !strcmp(name, "localhost") || !strncmp(name, "127.", 4) || !strcmp(name, "::1");
  struct rs_job_id own = *id;
  /* A host may know its own name by a loopback address, while the others know it by a real one. */
  if (!is_private) own.hub = (union rs_socket_address){.v6.sin6_family = id->hub.any.sa_family};
  int error = 0;
  for (int choice = 0; choice < CHOICES; choice++) {
    rs_socket_set_port(&own.hub, port_of(job, id, choice));
    rs_socket_set_port(&id->hub, port_of(job, id, choice));
    const bool has_started = rs_hub_start_at(&own);
    error = errno;
    id->maker = own.maker;
    if (has_started || rs_hub_is_there(id)) return RS_OK;
  }
  return RS_FAILURE("cannot listen at %s: %s; name a free port in ROC_SHMEM_BOOTSTRAP_PORT",
                    rs_text_of_socket_address(&own.hub).chars, strerror(error));
}

static enum rs_status find_hub(struct rs_job *job, struct rs_job_id *id) {
  const uint64_t start = rs_now(), timeout = (uint64_t)job->settings.bootstrap_timeout;
  rs_init_watch_step(job, "looking for rank 0 at MASTER_ADDR");
  for (int tries = 0; !timeout || rs_now() - start < timeout; tries++) {
    if (is_hub_at(job, id, tries % CHOICES)) return RS_OK;
    RS_TRY(rs_init_watch_check(job));
    if (tries % CHOICES == CHOICES - 1) rs_sleep(rs_min(RS_MILLISECOND + (rs_now() - start) / 8, RS_SECOND / 4));
  }
  rs_socket_set_port(&id->hub, port_of(job, id, 0));
  return RS_FAILURE(
      "rank 0 did not answer at %s within ROC_SHMEM_BOOTSTRAP_TIMEOUT, %g s; all ranks need the same MASTER_PORT, "
      "WORLD_SIZE and "
      "TORCHELASTIC_RUN_ID; behind a firewall set ROC_SHMEM_BOOTSTRAP_PORT, and for a job of one PE "
      "ROC_SHMEM_BOOTSTRAP=none",
      rs_text_of_socket_address(&id->hub).chars, (double)timeout / (double)RS_SECOND);
}

enum rs_status rs_bootstrap_with_torchrun(struct rs_job *job, struct rs_torchrun_job last, uint64_t *variables) {
  int rank, size;
  RS_TRY(rs_torchrun_place(&rank, &size));
  *variables = derive(0, 0);
  /* Only the ranks of the last job know its random key, so no other process can come into the next. */
  const uint64_t key = last.variables == *variables ? last.key : 0;
  struct rs_job_id id = {.mark = RS_JOB_ID_MARK,
                         .password = {derive(key, 0), derive(key, 1)},
                         .countersign = {derive(key, 2), derive(key, 3)},
                         .banner = derive(key, 4) | 1};
  if (!key)
    id.restarts =
        *rs_launcher_text("TORCHELASTIC_RUN_ID") ? rs_launcher_number("TORCHELASTIC_RESTART_COUNT") + 1 : RS_NAMELESS;
  RS_TRY(find_master(job, size, &id.hub));
  RS_TRY(rank == 0 ? start_hub(job, &id, size) : find_hub(job, &id));
  return rs_bootstrap_with_id(job, &id, rank, size);
}
