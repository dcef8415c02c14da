/* The gathers of a job that starts from a unique id. The hub is in this process, and its sockets hold all that it sends
 * until the ranks read it, so what is counted is the bytes that each process sends. */
#include <errno.h>
#include <stdatomic.h>

#include "host/bootstrap/bootstrap.h"
#include "host/bootstrap/hub.h"
#include "host/bootstrap/init_watch.h"
#include "host/scale/ranks.h"
#include "support/bare_job.h"

enum { CONTRIBUTION = 768, GATHERS = 2 };

static struct rs_job_id id;
static int size, me = -1;
static bool has_joined;
static atomic_size_t sent;
static enum { NOTHING, FIREWALL, STOPPED_PARENT, WRONG_PASSWORD } trouble;

/* NOLINTBEGIN(bugprone-reserved-identifier) */
ssize_t __real_send(int socket, const void *data, size_t bytes, int flags);
int __real_connect(int socket, const struct sockaddr *address, socklen_t length);
ssize_t __wrap_send(int socket, const void *data, size_t bytes, int flags);
int __wrap_connect(int socket, const struct sockaddr *address, socklen_t length);

ssize_t __wrap_send(int socket, const void *data, size_t bytes, int flags) {
  static const char zeros[16 * CONTRIBUTION];
  static bool is_spoiling;
  if (trouble == WRONG_PASSWORD && has_joined) {
    const bool is_header = bytes > sizeof id.password && !memcmp(data, id.password, sizeof id.password);
    if (is_header || (is_spoiling && bytes == sizeof zeros)) {
      char spoilt[sizeof zeros] = "";
      if (is_header) memcpy(spoilt, data, bytes);
      spoilt[0] ^= 1;
      is_spoiling = is_header;
      return __real_send(socket, spoilt, bytes, flags);
    }
  }
  const ssize_t done = __real_send(socket, data, bytes, flags);
  if (done > 0) sent += (size_t)done;
  return done;
}

int __wrap_connect(int socket, const struct sockaddr *address, socklen_t length) {
  if (has_joined && trouble == STOPPED_PARENT && me == 0) finish_rank();
  if (!has_joined || trouble != FIREWALL) return __real_connect(socket, address, length);
  errno = ECONNREFUSED;
  return -1;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static char byte_of(int gather, size_t index) { return (char)(index % 251 + index / CONTRIBUTION + (size_t)gather); }

/* Room for eight copies of each result: four for a parent's children, and as many for ranks that tire of waiting. */
static void check_sent(void) {
  const size_t most = (size_t)GATHERS * 8 * (size_t)size * CONTRIBUTION;
  CHECK_THAT(trouble != NOTHING || sent <= most, "%zu bytes for %d ranks", (size_t)sent, size);
}

static void take_part(int rank) {
  me = rank;
  sent = 0;
  CHECK(!rs_init_watch_start(job, false) && !rs_bootstrap_with_id(job, &id, rank, size));
  has_joined = true;
  /* No gather follows one in which a rank stops. */
  for (int gather = 0; gather < (trouble == STOPPED_PARENT ? 1 : GATHERS); gather++) {
    char mine[CONTRIBUTION];
    for (size_t i = 0; i < CONTRIBUTION; i++) mine[i] = byte_of(gather, (size_t)rank * CONTRIBUTION + i);
    char *all = rs_bootstrap_group(job)->gather(rs_bootstrap_group(job), mine, sizeof mine);
    for (size_t i = 0; i < (size_t)size * CONTRIBUTION; i++) CHECK_EQUAL(all[i], byte_of(gather, i));
    free(all);
  }
  check_sent();
}

static void run_job(int ranks) {
  size = ranks;
  sent = 0;
  CHECK(!rs_hub_start(job->settings.bootstrap_interface, &id));
  run_ranks(size, take_part);
}

static void bytes_are_linear(void) {
  trouble = NOTHING;
  for (int ranks = 256; ranks >= 16; ranks /= 4) {
    run_job(ranks);
    printf("%d ranks: the hub sent %zu bytes for each gather\n", size, sent / GATHERS);
    check_sent();
  }
}

static void ranks_cannot_reach_each_other(void) {
  trouble = FIREWALL;
  run_job(16);
}

static void a_parent_stops(void) {
  trouble = STOPPED_PARENT;
  run_job(32);
}

static void a_parent_lacks_the_password(void) {
  trouble = WRONG_PASSWORD;
  run_job(16);
}

int main(int argc, char **argv) {
  static const struct test_case cases[] = {TEST_CASE(bytes_are_linear), TEST_CASE(ranks_cannot_reach_each_other),
                                           TEST_CASE(a_parent_stops), TEST_CASE(a_parent_lacks_the_password)};
  CHECK(!rs_settings_read(&job->settings, RS_FAILURE_EXIT));
  RUN_CASES(cases, argc, argv);
}
