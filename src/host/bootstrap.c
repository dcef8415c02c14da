#include "host/bootstrap.h"

#include "common/message.h"

struct rs_bootstrap rs_bootstrap;

void *rs_bootstrap_gather(const void *mine, size_t bytes) {
  void *all = rs_allocate((size_t)rs_bootstrap.size, bytes);
  rs_bootstrap.allgather(mine, all, bytes);
  return all;
}
