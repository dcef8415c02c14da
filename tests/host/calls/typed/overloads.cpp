// Calls every C++ overload with every type, typedefs included.
#include "calls.h"
#include "support/check.h"

void run_overloads() {
  GENERIC_CALLS
  settle();
  CHECK(shmem_sync(call.team) == 0);
  CHECK(shmem_sync(SHMEM_TEAM_INVALID) != 0);
}
