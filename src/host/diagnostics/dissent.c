/* A member compares its call with those of the two ranks beside it. If any members disagree, then two neighbours do,
 * and the later of them finds the earlier still waiting. */
#include "host/diagnostics/dissent.h"

#include "common/failure.h"
#include "host/collectives/collective.h"
#include "host/rma/transfer.h"
#include "transport/route.h"

/* As in rs_device_team. A member that has finished may have put another team in its slot. */
struct last_call {
  uint32_t epoch, digest;
  uint64_t identity;
};

/* One team is asked about at a time. The replies may come at any time until the network closes. */
static struct {
  rs_team_handle team;
  uint32_t epoch;
  bool is_open;
  struct last_call calls[3]; /* by rank, from the one before this member's */
  rs_counter pending;
} inquiry;

void rs_dissent_forget(void) { memset(&inquiry, 0, sizeof inquiry); }

static int rank_beside(const struct rs_team *team, int i) {
  return (team->shape.rank + team->shape.size + i - 1) % team->shape.size;
}

static void ask(const struct rs_team *team, uint32_t epoch) {
  inquiry.team = team->handle, inquiry.epoch = epoch, inquiry.is_open = true;
  for (int i = 0; i < 3; i++) {
    const struct rs_member *member = &team->members[rank_beside(team, i)];
    const rs_address address = rs_device_slot_address(member->slot, offsetof(struct rs_device_team, epoch));
    rs_transfer_get(&rs_urgent_route, RS_CONTIGUOUS(member->pe, address, &inquiry.calls[i], sizeof *inquiry.calls),
                    &inquiry.pending);
  }
}

static void judge(void) {
  if (!inquiry.is_open || inquiry.pending) return;
  const struct rs_team *team = rs_team_in_slot((int)RS_HANDLE_INDEX(inquiry.team));
  const struct last_call *own = &inquiry.calls[1];
  for (int i = 0; team && team->handle == inquiry.team && i < 3; i += 2)
    if (inquiry.calls[i].identity == own->identity && inquiry.calls[i].epoch == own->epoch &&
        inquiry.calls[i].digest != own->digest && !rs_has_failed())
      rs_end_for_disagreement(team, rank_beside(team, i));
  inquiry.is_open = false;
}

void rs_look_for_dissent(const struct rs_team *team, uint32_t epoch) {
  judge();
  if (!inquiry.is_open && (inquiry.team != team->handle || inquiry.epoch != epoch)) ask(team, epoch);
  judge();
}
