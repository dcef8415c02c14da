/* All that a layer needs of one above it. runtime/lifetime.c gives each job these. */
#ifndef RS_HOOKS_H
#define RS_HOOKS_H

#include "common/job.h"

struct rs_atomic;
struct rs_layout_plan;
struct rs_layout_transfer;
struct rs_team;

struct rs_hooks {
  /* See gpu/units.h, gpu/device.h, gpu/teams.h and gpu/streams.h. */
  void (*attach_units)(void);
  enum rs_status (*publish_segment)(struct rs_job *job, unsigned number);
  void (*confirm_segment)(struct rs_job *job);
  void (*withdraw_segment)(struct rs_job *job, unsigned number);
  enum rs_status (*publish_team)(struct rs_team *team);
  bool (*may_free_team)(const struct rs_team *team, bool waits);
  void (*withdraw_team)(const struct rs_team *team);
  uint64_t (*atomic_by_gpu)(struct rs_job *job, const struct rs_atomic *atomic);
  bool (*layout_by_gpu)(struct rs_job *job, const struct rs_layout_transfer *transfer,
                        const struct rs_layout_plan *plan);
  /* Quiets every context; see rma/context.h. */
  void (*complete_transfers)(struct rs_job *job);
  /* Explaining a failed exchange takes another exchange; see collectives/mismatch.h. */
  void (*end_for_mismatch)(struct rs_team *team, uint64_t terms, const char *arguments);
};

#endif
