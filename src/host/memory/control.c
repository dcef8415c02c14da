#include "host/memory/control.h"

#include "host/topology/topology.h"
#include "transport/network.h"

/* A multiple of any page size, so that a team's scratch can be given back to the system. */
#define PART_ALIGNMENT (64 * RS_KIB)

/* Returns where so many more bytes start. */
static uint32_t append(size_t *end, size_t bytes) {
  const size_t offset = *end;
  *end += rs_round_up(bytes, 128);
  return (uint32_t)offset;
}

static void plan_device_scratch(struct rs_control *control, size_t pes) {
  size_t *end = &control->stage;
  append(end, sizeof(struct rs_team_scratch));
  control->device.scratch_lines = append(end, 2 * sizeof(uint64_t) * control->inboxes * RS_LINE_PACKETS);
  control->flag_room = rs_max(pes, RS_MAX_CHANNELS * rs_min(pes, 8));
  control->flags = append(end, RS_MESHES * control->flag_room * 2 * sizeof(uint64_t));
  control->device_inbox_bytes = 64 * RS_KIB;
  control->device.scratch_inboxes = append(end, control->device_inbox_bytes);
  control->device.scratch_counts = append(end, 3 * pes * sizeof(uint64_t));
  /* A node and the counterparts together are at most half of a team, and two more. */
  control->links = append(end, (pes + pes / 2 + 2) * sizeof(struct rs_link));
  control->message_lines = append(end, rs_max(pes, RS_LEAST_MESSAGE_LINES) * sizeof(struct rs_message_line));
  /* Each half holds three boxes of a cache line for every member. */
  control->least_stage_bytes = rs_max(128 * RS_KIB, pes * 2 * 3 * 128);
}

static void plan_team_table(struct rs_job *job, size_t pes) {
  struct rs_control *control = job->control;
  size_t end = 0;
  append(&end, sizeof(struct rs_device_team));
  control->device.team_members = append(&end, pes * sizeof(struct rs_member));
  control->device.team_by_node = append(&end, pes * sizeof(int32_t));
  control->device.team_bytes = (uint32_t)end;
  control->device.team_count = (uint32_t)control->first_set;
  control->segment_list = (size_t)control->first_set * end;
  control->device.column_count = (uint32_t)job->topology->most_locals;
  control->table_bytes = control->segment_list + sizeof(struct rs_segment_list) +
                         (size_t)RS_SYMMETRIC_SEGMENTS * control->device.column_count * sizeof(struct rs_segment_row);
  if (job->topology->wants_gpus || !rs_is_default(job)) return;
  control->spare_scratch = control->table_bytes;
  control->table_bytes = rs_offset_of(rs_spare_scratch_address(job, control->first_set));
}

void rs_control_plan(struct rs_job *job, int inboxes) {
  struct rs_control *control = RS_JOB_NEW(job, job->control);
  const size_t pes = (size_t)job->n_pes;
  control->first_set = RS_FIRST_USER_INDEX + (int)job->settings.max_teams - 1;
  control->count = control->first_set + RS_CACHED_SETS + RS_PASSING_SETS;

  /* Host scratch costs only address space until it is used, so it is sized for the worst: a node for every PE. A gather
   * needs room for a header and some data from each. */
  control->inboxes = (size_t)inboxes;
  control->inbox_bytes = rs_max(128 * RS_KIB, 64 * pes);
  control->directory = rs_round_up(sizeof(struct rs_control_header) + pes * sizeof(struct rs_peer_box), PART_ALIGNMENT);
  control->keys = control->directory + rs_round_up(RS_DIRECTORY_BYTES, PART_ALIGNMENT);
  control->key_bytes = sizeof(struct rs_region_keys) + (size_t)job->settings.proxy_threads * RS_KEY_BYTES;
  control->records = control->keys + rs_round_up(RS_OWN_SEGMENTS * control->key_bytes, PART_ALIGNMENT);
  control->pipes = control->records + rs_round_up(RS_RECORDS_BYTES + pes * RS_RECORDS_BYTES_PER_PE, PART_ALIGNMENT);
  control->pipe_bytes = pes <= 256 ? RS_MIB : 128 * RS_KIB;
  control->first_host_scratch =
      control->pipes + rs_round_up(pes * (sizeof(struct rs_pipe) + control->pipe_bytes), PART_ALIGNMENT);
  control->host_scratch_bytes = rs_round_up(
      sizeof(struct rs_host_scratch) + RS_SUBTEAMS * control->inboxes * 2 * control->inbox_bytes, PART_ALIGNMENT);
  control->control_bytes = rs_offset_of(
      rs_host_scratch_address(job, control->count, (size_t)job->settings.proxy_threads * RS_ADDRESS_BYTES));

  plan_device_scratch(control, pes);
  plan_team_table(job, pes);
}
