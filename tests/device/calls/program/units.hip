// Device code loaded after init. Each suite is a translation unit of its own, so the others cover those linked in.
#include "plugin.hpp"

CASE(a_unit_loaded_after_init) {
  for (bool explicitly : {true, false}) {
    note("%s", explicitly ? "attach_units" : "another host call");
    const Array<int> word(1);
    roc_shmem_sync_all();
    const Plugin plugin;
    if (explicitly) roc_shmem_attach_units();
    if (!explicitly) roc_shmem_barrier_all();
    plugin.greet_next_pe(word);
    roc_shmem_sync_all();
    CHECK_EQUAL(word.values()[0], job.behind(1) + 1);
  }
}
