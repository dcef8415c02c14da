#include "host/gpu/plan.h"

#include "common/job.h"
#include "host/collectives/teams/scratch.h"
#include "host/collectives/teams/team.h"
#include "host/topology/topology.h"

/* A step costs its latency, and the bytes of its busiest link over the bandwidth. A node has a link for each pair, and
 * a PE one adapter. The figures are an MI300X's, in nanoseconds and in bytes for each; see docs/performance.md. */
#define LINK_LATENCY 2500.0
#define LINK_BANDWIDTH 45.0
/* What a step with flags after its data costs beyond one in packets: a drain, a release, an acquire and a dependent
 * load. */
#define FENCED_STEP 3000.0
#define NETWORK_LATENCY 5000.0
#define NETWORK_BANDWIDTH 50.0

/* What a wavefront copies with one wait, and what is worth a request to the proxy. */
#define LINK_PIECE (4 * RS_KIB)
#define NETWORK_PIECE (32 * RS_KIB)
/* Smaller boxes would spend more time on a long call's flags than more channels would save. */
#define LEAST_BOX (16 * RS_KIB)
/* A lone workgroup takes its channels one after another, and one shot has a team's size times as many. */
enum { MOST_ONE_SHOT_PIECES = 8 };

static size_t setting_or(int64_t setting, size_t fallback) { return setting < 0 ? fallback : (size_t)setting; }

/* Where one shot, with its fewer steps and more bytes, takes as long as a reduce-scatter and an all-gather. */
static double one_shot_crossover(const struct rs_team_shape *shape, bool has_levels) {
  const double size = shape->size, nodes = shape->nodes;
  if (shape->nodes == 1) return LINK_LATENCY * LINK_BANDWIDTH / (1 - 2 / size);
  if (!has_levels) return NETWORK_LATENCY * NETWORK_BANDWIDTH / ((size - 1) * (1 - 2 / size));
  const double saved = (2 * nodes - 1) * LINK_LATENCY + NETWORK_LATENCY;
  return saved / ((1 - 2 * nodes / size) / LINK_BANDWIDTH + (nodes - 1) * (1 - 2 / size) / NETWORK_BANDWIDTH);
}

static size_t one_shot_bytes(const struct rs_team_shape *shape, bool has_levels, size_t least_piece) {
  /* Two members send the same bytes either way. */
  if (shape->size <= 2) return INT64_MAX;
  return rs_min((size_t)one_shot_crossover(shape, has_levels), MOST_ONE_SHOT_PIECES * least_piece);
}

static size_t boxes_of(const struct rs_mesh *mesh, bool is_mapped) {
  return 2 * (size_t)mesh->size + (is_mapped ? 1 : (size_t)mesh->size);
}

/* A stream call takes at most a quarter of a GPU, and channels beyond its workgroups would only add steps. */
static size_t most_channels(const struct rs_job *job) {
  size_t channels = RS_MAX_CHANNELS;
  for (const struct rs_place *place = job->topology->places; place < job->topology->places + job->n_pes; place++)
    if (place->compute_units) channels = rs_min(channels, rs_max((size_t)place->compute_units / 4, 1));
  return setting_or(job->settings.channels, channels);
}

/* Meshes that a call uses together have the same channels and boxes. Only the last may leave the node. */
static void divide_room(struct rs_job *job, struct rs_mesh *meshes, int count, bool leaves_node, size_t start,
                        size_t room) {
  const size_t least = setting_or(job->settings.piece_size, leaves_node ? NETWORK_PIECE : LINK_PIECE);
  size_t boxes = 0, channels = most_channels(job);
  for (int i = 0; i < count; i++) {
    boxes += boxes_of(&meshes[i], !leaves_node || i < count - 1);
    channels = rs_min(channels, job->control->flag_room / (size_t)meshes[i].size);
  }
  channels = rs_max(rs_min(channels, room / boxes / setting_or(job->settings.piece_size, rs_max(least, LEAST_BOX))), 1);
  const size_t box_bytes = room / boxes / channels / 128 * 128;
  for (int i = 0; i < count; i++) {
    meshes[i].channels = (uint32_t)channels;
    meshes[i].channel_bytes = (uint32_t)(boxes_of(&meshes[i], !leaves_node || i < count - 1) * box_bytes);
    meshes[i].box_bytes = (uint32_t)box_bytes;
    meshes[i].least_piece = (uint32_t)rs_min(least / 128 * 128, box_bytes);
    meshes[i].boxes = (uint32_t)start;
    start += channels * meshes[i].channel_bytes;
  }
}

static void plan_meshes(const struct rs_team *team, struct rs_team_plan *plan) {
  struct rs_job *job = team->job;
  const struct rs_team_shape *shape = &team->shape;
  struct rs_mesh *mesh = plan->mesh;
  mesh[RS_TEAM_MESH] = (struct rs_mesh){.size = shape->size, .position = shape->rank};
  if (plan->has_levels) {
    mesh[RS_NODE_MESH] = (struct rs_mesh){.size = shape->locals, .position = shape->local_rank};
    mesh[RS_COUNTERPART_MESH] = (struct rs_mesh){.size = shape->nodes, .position = shape->node};
  }
  for (size_t i = 0, links = job->control->links; i < RS_MESHES;
       links += (size_t)mesh[i++].size * sizeof(struct rs_link)) {
    mesh[i].links = (uint32_t)links;
    mesh[i].flags = (uint32_t)(job->control->flags + i * job->control->flag_room * 2 * sizeof(uint64_t));
  }
  const size_t packets = rs_packet_room(team), stage = job->control->stage + packets,
               room = (team->stage_bytes - packets) >> plan->has_levels;
  divide_room(job, &mesh[RS_TEAM_MESH], 1, shape->nodes > 1, stage, room);
  if (plan->has_levels) divide_room(job, &mesh[RS_NODE_MESH], 2, true, stage + room, room);
}

/* Packets double the bytes on a link, and serve until that costs more than the fences that they save. */
static struct rs_packet_plan plan_packets(const struct rs_team *team, const struct rs_team_plan *plan) {
  const size_t inbox_bytes = rs_packet_room(team) / 4, row_bytes = (size_t)team->shape.size * RS_CELL_BYTES;
  const size_t fits = inbox_bytes / row_bytes * RS_WORDS_IN_CELL * sizeof(uint64_t);
  const size_t most = rs_min(setting_or(team->job->settings.packet_size, (size_t)(FENCED_STEP * LINK_BANDWIDTH)), fits);
  return (struct rs_packet_plan){
      .size = team->shape.size,
      .rank = team->shape.rank,
      .inbox_bytes = (uint32_t)(inbox_bytes / 128 * 128),
      .most_bytes = (uint32_t)(most > plan->single_piece ? most - most % plan->single_piece : most),
      .piece_bytes = plan->single_piece,
      .one_hop_bytes = (uint32_t)rs_min(plan->one_shot_bytes, UINT32_MAX)};
}

struct rs_team_plan rs_plan_for(const struct rs_team *team) {
  struct rs_job *job = team->job;
  const struct rs_team_shape *shape = &team->shape;
  struct rs_team_plan plan = {.has_levels = shape->nodes > 1 && shape->most_locals > 1 &&
                                            shape->fewest_locals == shape->most_locals};
  plan.is_by_node = plan.has_levels;
  for (int i = 0; i < shape->size; i++) plan.is_by_node &= team->by_node[i] == i;

  const size_t inboxes = rs_max((size_t)shape->schedule[RS_WHOLE_TEAM].inboxes, 1);
  plan.inbox_bytes = (uint32_t)(job->control->device_inbox_bytes / (2 * inboxes) / 128 * 128);
  /* In a node an element must have the same bits in a call of any size, and a schedule may fold in an order of its own.
   */
  const size_t fits = shape->nodes == 1 ? 0 : rs_min(plan.inbox_bytes, RS_WORK_BYTES);
  plan.exchange_bytes = (uint32_t)rs_min(setting_or(job->settings.exchange_size, fits), fits);

  plan_meshes(team, &plan);
  const size_t least_piece = plan.mesh[plan.has_levels ? RS_COUNTERPART_MESH : RS_TEAM_MESH].least_piece;
  plan.single_piece = (uint32_t)rs_min(least_piece, plan.mesh[RS_TEAM_MESH].least_piece);
  plan.one_shot_bytes = setting_or(job->settings.one_shot_size, one_shot_bytes(shape, plan.has_levels, least_piece));
  if (rs_is_clique(team)) plan.packets = plan_packets(team, &plan);
  return plan;
}

static int rank_in(const struct rs_team *team, enum rs_mesh_kind kind, int member) {
  if (kind == RS_TEAM_MESH) return member;
  return kind == RS_NODE_MESH ? rs_rank_on_node(team, member)
                              : team->by_node[team->node_starts[member] + team->shape.local_rank];
}

struct rs_link *rs_plan_links(const struct rs_team *team, const struct rs_team_plan *plan,
                              const struct rs_member *members, size_t *count) {
  *count = 0;
  for (int kind = 0; kind < RS_MESHES; kind++) *count += (size_t)plan->mesh[kind].size;
  struct rs_link *links = rs_allocate(*count, sizeof *links), *link = links;
  for (int kind = 0; kind < RS_MESHES; kind++) {
    const struct rs_mesh *mesh = &plan->mesh[kind];
    const int64_t box = mesh->box_bytes, set = mesh->size * box;
    for (int i = 0; i < mesh->size; i++) {
      const int rank = rank_in(team, (enum rs_mesh_kind)kind, i);
      const int64_t inbox = members[rank].offset + mesh->boxes + mesh->position * box,
                    outbox = mesh->boxes + 2 * set + i * box;
      const bool is_mapped = members[rank].offset != RS_UNMAPPED;
      *link++ = (struct rs_link){{is_mapped ? inbox : outbox, is_mapped ? inbox + set : outbox}, members[rank], rank};
    }
  }
  return links;
}
