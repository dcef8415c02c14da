/* All that a layer needs of one above it. runtime.c fills these in at init. */
#ifndef RS_HOOKS_H
#define RS_HOOKS_H

#include <roc_shmem/host.h>
#include <stdbool.h>

struct rs_atomic;
struct rs_layout_plan;
struct rs_layout_transfer;
struct rs_team;

struct rs_hooks {
  void (*attach_units)(bool insist);
  void (*end_grace)(void);
  /* See gpu/device.h and gpu/streams.h. */
  void (*publish_team)(const struct rs_team *team);
  bool (*is_done_with_team)(const struct rs_team *team, bool waits);
  void (*withdraw_team)(const struct rs_team *team);
  uint64_t (*atomic_by_gpu)(const struct rs_atomic *atomic);
  bool (*layout_by_gpu)(const struct rs_layout_transfer *transfer, const struct rs_layout_plan *plan);
  /* Explaining a failed exchange takes another exchange; see collectives/mismatch.h. */
  void (*end_for_mismatch)(struct rs_team *team, uint64_t terms, const char *arguments);
};
extern struct rs_hooks rs_hooks;

#endif
