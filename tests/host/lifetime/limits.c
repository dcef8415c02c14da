/* Which limit is blamed for a failure. */
#include "common/limits.h"

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

#include "support/check.h"

/* Returns the limit that was in force. */
static rlim_t set_limit(int resource, rlim_t value) {
  struct rlimit limit;
  CHECK(!getrlimit(resource, &limit));
  CHECK(!setrlimit(resource, &(struct rlimit){value, limit.rlim_max}));
  return limit.rlim_cur;
}

static void check_advice(int error, const char *expected) {
  errno = error;
  const char *advice = rs_advice("the usual");
  CHECK_EQUAL(errno, error);
  CHECK_THAT(!strcmp(advice, expected), "it is \"%s\"", advice);
}

static void descriptors(void) {
  const rlim_t before = set_limit(RLIMIT_NOFILE, 64);
  check_advice(EIO, "the usual");
  check_advice(EMFILE, "raise ulimit -n, which is 64");
  /* As after a call that ran out, closed what it had opened, and gave a vague error. */
  for (int fd = 10; fd < 64; fd++) CHECK_EQUAL(dup2(STDERR_FILENO, fd), fd);
  check_advice(EIO, "raise ulimit -n, which is 64");
  for (int fd = 10; fd < 64; fd++) close(fd);
  set_limit(RLIMIT_NOFILE, before);
}

static void address_space(void) {
  const rlim_t before = set_limit(RLIMIT_AS, (rlim_t)1 << 46);
  check_advice(EIO, "the usual");
  check_advice(ENOMEM, "raise ulimit -v, which is 68719476736 KiB");
  set_limit(RLIMIT_AS, before);
  if (before == RLIM_INFINITY) check_advice(ENOMEM, "the usual");
}

static void file_size(void) {
  const rlim_t before = set_limit(RLIMIT_FSIZE, 4096);
  const bool allows_it = rs_file_size_is_allowed(4096), allows_more = rs_file_size_is_allowed(4097);
  set_limit(RLIMIT_FSIZE, before);
  CHECK(allows_it && !allows_more);
}

int main(int argc, char **argv) {
  static const struct test_case cases[] = {TEST_CASE(descriptors), TEST_CASE(address_space), TEST_CASE(file_size)};
  RUN_CASES(cases, argc, argv);
  return 0;
}
