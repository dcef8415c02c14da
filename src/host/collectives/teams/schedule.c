#include "host/collectives/teams/schedule.h"

#include "common/message.h"

/* Inboxes between nodes come first, so that they are the same on nodes of different sizes. Each round of doubling has
 * one, and then each level of the tree has RS_RADIX - 1. */
enum { RESULT_INBOX, SURPLUS_INBOX, FIRST_ROUND_INBOX };

static int floor_log2(int value) { return 31 - __builtin_clz((unsigned)value); }

static int first_tree_inbox(int nodes, int most_locals) {
  if (nodes > 1) return FIRST_ROUND_INBOX + floor_log2(nodes);
  return most_locals > RS_RADIX ? RESULT_INBOX + 1 : 0;
}

int rs_schedule_inboxes(int nodes, int most_locals) {
  int inboxes = first_tree_inbox(nodes, most_locals), count = most_locals;
  for (; count > RS_RADIX; count = (count + RS_RADIX - 1) / RS_RADIX) inboxes += RS_RADIX - 1;
  return inboxes + count - 1;
}

struct plan {
  const struct rs_subteam_view *view;
  struct rs_schedule *schedule;
  int targets;
  int32_t followers[RS_MAX_INBOXES]; /* members that handed their values to this one, and wait for the result */
  int follower_count;
};

static void add_step(struct plan *plan, int first_inbox, int inputs, int own) {
  plan->schedule->step[plan->schedule->steps++] = (struct rs_step){plan->targets, 0, first_inbox, inputs, own};
}

static void add_target(struct plan *plan, int member, int inbox) {
  const struct rs_member *target = &plan->view->members[member];
  plan->schedule->target[plan->targets++] = (struct rs_target){target->pe, target->index, member, inbox};
  plan->schedule->step[plan->schedule->steps - 1].targets++;
}

static void hand_over(struct plan *plan, int member, int inbox) {
  add_step(plan, RESULT_INBOX, 1, -1);
  add_target(plan, member, inbox);
}

/* Returns whether this member holds its node's value afterwards. */
static bool plan_tree(struct plan *plan) {
  const struct rs_subteam_view *view = plan->view;
  int inbox = first_tree_inbox(view->nodes, view->most_locals);
  for (int stride = 1; stride < view->local_count; stride *= RS_RADIX, inbox += RS_RADIX - 1) {
    const int count = (view->local_count + stride - 1) / stride, position = view->local / stride;
    if (view->nodes == 1 && count <= RS_RADIX) {
      add_step(plan, inbox, count - 1, position);
      for (int i = 1; i < count; i++) {
        const int other = (position + i) % count;
        add_target(plan, view->locals[(size_t)other * (size_t)stride], inbox + position - (position > other));
      }
      break;
    }
    const int within = position % RS_RADIX;
    if (within) {
      hand_over(plan, view->locals[view->local - within * stride], inbox + within - 1);
      return false;
    }
    const int followers = (int)rs_min(RS_RADIX, (size_t)(count - position)) - 1;
    if (followers) add_step(plan, inbox, followers, 0);
    for (int i = 1; i <= followers; i++)
      plan->followers[plan->follower_count++] = view->locals[view->local + i * stride];
  }
  return true;
}

/* Nodes beyond the largest power of two hand their values to a node within it. */
static void plan_doubling(struct plan *plan) {
  const struct rs_subteam_view *view = plan->view;
  const int rounds = floor_log2(view->nodes), core = 1 << rounds;
  if (view->node >= core) {
    hand_over(plan, view->leaders[view->node - core], SURPLUS_INBOX);
    return;
  }
  if (view->node + core < view->nodes) {
    add_step(plan, SURPLUS_INBOX, 1, 0);
    plan->followers[plan->follower_count++] = view->leaders[view->node + core];
  }
  for (int round = 0; round < rounds; round++) {
    add_step(plan, FIRST_ROUND_INBOX + round, 1, view->node >> round & 1);
    add_target(plan, view->leaders[view->node ^ 1 << round], FIRST_ROUND_INBOX + round);
  }
}

void rs_schedule_plan(const struct rs_subteam_view *view, struct rs_schedule *schedule) {
  *schedule = (struct rs_schedule){.inboxes = rs_schedule_inboxes(view->nodes, view->most_locals)};
  if (schedule->inboxes > RS_MAX_INBOXES || floor_log2(view->nodes) + 6 > RS_MAX_STEPS)
    rs_fatal("a team of %d nodes with up to %d PEs each is too large", view->nodes, view->most_locals);
  struct plan plan = {.view = view, .schedule = schedule};
  if (plan_tree(&plan)) plan_doubling(&plan);
  if (plan.follower_count) add_step(&plan, 0, 0, 0);
  /* The farthest first. */
  while (plan.follower_count) add_target(&plan, plan.followers[--plan.follower_count], RESULT_INBOX);
}
