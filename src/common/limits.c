#include "common/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "common/base.h"

/* UCX and HIP hide errno, and give back what they took before they fail. So being this near a limit counts too. */
enum { DESCRIPTOR_MARGIN = 16 };
#define ADDRESS_MARGIN (64 * RS_MIB)

static size_t limit_of(int resource) {
  struct rlimit limit;
  return getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY ? SIZE_MAX : limit.rlim_cur;
}

size_t rs_file_size_limit(void) { return limit_of(RLIMIT_FSIZE); }
bool rs_file_size_is_allowed(size_t bytes) { return bytes <= rs_file_size_limit(); }

bool rs_descriptors_are_free(int count) {
  for (int fd = (int)rs_min(limit_of(RLIMIT_NOFILE), INT_MAX) - 1; fd >= 0 && count > 0; fd--)
    count -= fcntl(fd, F_GETFD) < 0;
  return count <= 0;
}

static bool address_space_is_free(size_t bytes) {
  void *room = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (room != MAP_FAILED) munmap(room, bytes);
  return room != MAP_FAILED;
}

const char *rs_advice(const char *usual) {
  static RS_THREAD_LOCAL char advice[56];
  const int error = errno;
  const size_t address_space = limit_of(RLIMIT_AS);
  const char *chosen = advice;
  if (error != EMFILE && address_space != SIZE_MAX && (error == ENOMEM || !address_space_is_free(ADDRESS_MARGIN)))
    snprintf(advice, sizeof advice, "raise ulimit -v, which is %zu KiB", address_space / RS_KIB);
  else if (error == EMFILE || !rs_descriptors_are_free(DESCRIPTOR_MARGIN))
    snprintf(advice, sizeof advice, "raise ulimit -n, which is %zu", limit_of(RLIMIT_NOFILE));
  else
    chosen = usual;
  errno = error;
  return chosen;
}
