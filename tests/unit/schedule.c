/* Plays every member's schedule, for teams of many shapes. */
#include "host/collectives/teams/schedule.h"
#include "common/message.h"
#include "support/check.h"

/* The sum counts each member once, and `order` tells different sequences of folding apart. */
struct value {
  uint64_t sum, order;
};

struct player {
  struct rs_schedule schedule;
  int step;
  bool has_sent;
  struct value value, inbox[RS_MAX_INBOXES]; /* an empty inbox has no sum */
};

static struct value fold_step(struct player *player, const struct rs_step *step) {
  struct value folded = {0};
  for (int position = 0, input = step->first_inbox; position < step->inputs + (step->own >= 0); position++) {
    const struct value operand = position == step->own ? player->value : player->inbox[input++];
    folded = (struct value){folded.sum + operand.sum, next_random(&folded.order) ^ operand.order};
    if (position == 0) folded.order = operand.order;
  }
  return folded;
}

/* Returns whether anything happened. */
static bool advance(struct player *players, struct player *player) {
  if (player->step == player->schedule.steps) return false;
  const struct rs_step *step = &player->schedule.step[player->step];
  if (!player->has_sent) {
    CHECK(step->first_target + step->targets <= RS_MAX_INBOXES);
    for (int i = 0; i < step->targets; i++) {
      const struct rs_target *target = &player->schedule.target[step->first_target + i];
      CHECK_EQUAL(target->index, target->pe + 7);
      CHECK(target->inbox >= 0 && target->inbox < player->schedule.inboxes);
      CHECK(!players[target->pe].inbox[target->inbox].sum);
      players[target->pe].inbox[target->inbox] = player->value;
    }
    return player->has_sent = true;
  }
  CHECK(step->inputs < RS_RADIX && step->own <= step->inputs);
  for (int i = 0; i < step->inputs; i++)
    if (!player->inbox[step->first_inbox + i].sum) return false;
  if (step->inputs) player->value = fold_step(player, step);
  player->step++;
  player->has_sent = false;
  return true;
}

/* With a seed, the nodes after the first have random sizes up to `most_locals`. */
static void play(int nodes, int most_locals, uint64_t seed) {
  static char name[64];
  snprintf(name, sizeof name, "%d nodes of %d, seed %d", nodes, most_locals, (int)seed);
  current_case = name;
  const size_t most = (size_t)nodes * (size_t)most_locals;
  struct rs_member *members = rs_allocate(most, sizeof *members);
  int32_t *ranks = rs_allocate(most, sizeof *ranks), *leaders = rs_allocate((size_t)nodes + 1, sizeof *leaders);
  for (int node = 0; node < nodes; node++) {
    const int locals = seed && node ? 1 + (int)(next_random(&seed) % (uint64_t)most_locals) : most_locals;
    leaders[node + 1] = leaders[node] + locals;
    for (int rank = leaders[node]; rank < leaders[node + 1]; rank++)
      members[ranks[rank] = rank] =
          (struct rs_member){.pe = rank, .index = rank + 7, .node = node, .local_rank = rank - leaders[node]};
  }

  const int size = leaders[nodes];
  struct player *players = rs_allocate((size_t)size, sizeof *players);
  uint64_t random = 1, sum = 0;
  for (int rank = 0; rank < size; rank++) {
    const int node = members[rank].node;
    rs_schedule_plan(&(struct rs_subteam_view){members, ranks + leaders[node], leaders[node + 1] - leaders[node],
                                               members[rank].local_rank, most_locals, leaders, nodes, node},
                     &players[rank].schedule);
    CHECK(players[rank].schedule.steps <= RS_MAX_STEPS);
    CHECK_EQUAL(players[rank].schedule.inboxes, rs_schedule_inboxes(nodes, most_locals));
    players[rank].value = (struct value){next_random(&random), (uint64_t)rank};
    sum += players[rank].value.sum;
  }
  for (bool moved = true; moved;) {
    moved = false;
    for (int rank = 0; rank < size; rank++) moved |= advance(players, &players[rank]);
  }
  for (int rank = 0; rank < size; rank++) {
    CHECK_EQUAL(players[rank].step, players[rank].schedule.steps);
    CHECK_EQUAL(players[rank].value.sum, sum);
    CHECK_EQUAL(players[rank].value.order, players[0].value.order);
  }
  free(players);
  free(leaders);
  free(ranks);
  free(members);
}

int main(void) {
  static const int sizes[] = {1, 2, 3, 8, 15, 16, 17, 31, 33};
  for (int locals = 1; locals <= 300; locals++) play(1, locals, 0);
  for (int nodes = 2; nodes <= 35; nodes++)
    for (size_t i = 0; i < RS_LENGTH(sizes); i++)
      for (uint64_t seed = 0; seed < 2; seed++) play(nodes, sizes[i], seed);
  play(3, 257, 1);
  play(1000, 8, 0);
  /* Scratch is sized for the world, and must do for every smaller team. */
  for (int nodes = 1; nodes < 300; nodes++)
    for (int locals = 1; locals < 300; locals++)
      CHECK_THAT(rs_schedule_inboxes(nodes + 1, locals) >= rs_schedule_inboxes(nodes, locals) &&
                     rs_schedule_inboxes(nodes, locals + 1) >= rs_schedule_inboxes(nodes, locals),
                 "%d nodes of %d", nodes, locals);
}
