#include "host/memory/slots.h"

#include "common/settings.h"
#include "host/memory/memory.h"
#include "host/topology/topology.h"

struct rs_slots rs_slots;

/* A multiple of any page size, so that a slot can be given back to the system. */
#define SLOT_ALIGNMENT (64 * RS_KIB)

static uint32_t add_to_device_slot(size_t bytes) {
  const uint32_t offset = rs_slots.device.team_bytes;
  rs_slots.device.team_bytes += (uint32_t)rs_round_up(bytes, 128);
  return offset;
}

static size_t plan_device_slots(size_t pes) {
  const size_t long_lines = rs_min((size_t)rs_topology.most_locals, RS_RADIX) - 1;
  add_to_device_slot(sizeof(struct rs_device_team));
  rs_slots.device.team_lines = add_to_device_slot(
      2 * sizeof(uint64_t) * rs_max(rs_slots.inboxes * RS_SHORT_LINE_WORDS, long_lines * RS_LONG_LINE_WORDS));
  rs_slots.flag_room = rs_max(pes, RS_MAX_CHANNELS * rs_min(pes, 8));
  rs_slots.flags = add_to_device_slot(RS_MESHES * rs_slots.flag_room * 2 * sizeof(uint64_t));
  rs_slots.end_of_zeros = rs_slots.device.team_bytes;
  rs_slots.device_inbox_bytes = 64 * RS_KIB;
  rs_slots.device.team_inboxes = add_to_device_slot(rs_slots.device_inbox_bytes);
  rs_slots.device.team_counts = add_to_device_slot(3 * pes * sizeof(uint64_t));
  rs_slots.device.team_members = add_to_device_slot(pes * sizeof(struct rs_member));
  rs_slots.device.team_by_node = add_to_device_slot(pes * sizeof(int32_t));
  /* A node and the counterparts together are at most half of a team, and two more. */
  rs_slots.links = add_to_device_slot((pes + pes / 2 + 2) * sizeof(struct rs_link));
  /* Each half holds three boxes of a cache line for every member. */
  rs_slots.small_stage_bytes = rs_max(128 * RS_KIB, pes * 2 * 3 * 128);
  rs_slots.small_stage = add_to_device_slot(rs_slots.small_stage_bytes);

  const size_t wanted = rs_settings.stage_size < 0 ? rs_min(pes, 16) * 4 * RS_MIB : (size_t)rs_settings.stage_size;
  rs_slots.large_stage_bytes = rs_round_up(wanted, 256);
  if (rs_topology.wants_gpus && wanted > rs_slots.small_stage_bytes)
    rs_slots.large_stages = rs_min((size_t)rs_settings.staged_teams, (size_t)rs_slots.first_set - 1);
  return (size_t)rs_slots.first_set * rs_slots.device.team_bytes + rs_slots.large_stages * rs_slots.large_stage_bytes;
}

size_t rs_slots_plan(int inboxes) {
  const size_t pes = (size_t)rs_job.n_pes;
  rs_slots = (struct rs_slots){.first_set = RS_FIRST_USER_SLOT + (int)rs_settings.max_teams - 1};
  rs_slots.count = rs_slots.first_set + RS_CACHED_SETS + RS_PASSING_SETS;

  /* Host slots cost address space until they are used, so they are sized for the worst: a node for every PE. A gather
   * needs room for a header and some data from each. */
  rs_slots.inboxes = (size_t)inboxes;
  rs_slots.inbox_bytes = rs_max(128 * RS_KIB, 64 * pes);
  rs_slots.directory = rs_round_up(sizeof(struct rs_control_header) + pes * sizeof(struct rs_peer_box), SLOT_ALIGNMENT);
  rs_slots.records = rs_slots.directory + rs_round_up(RS_DIRECTORY_BYTES, SLOT_ALIGNMENT);
  rs_slots.first_host_slot =
      rs_slots.records + rs_round_up(RS_RECORDS_BYTES + pes * RS_RECORDS_BYTES_PER_PE, SLOT_ALIGNMENT);
  rs_slots.host_slot_bytes = rs_round_up(
      sizeof(struct rs_host_slot) + RS_SUBTEAMS * rs_slots.inboxes * 2 * rs_slots.inbox_bytes, SLOT_ALIGNMENT);
  rs_slots.control_bytes = rs_slots.first_host_slot + (size_t)rs_slots.count * rs_slots.host_slot_bytes;

  return plan_device_slots(pes);
}

rs_address rs_device_slot_address(int slot, size_t offset) {
  return rs_memory.heap.bytes + (size_t)slot * rs_slots.device.team_bytes + offset;
}

/* The team on which finalize meets needs none. */
static size_t stage_number(int slot) { return (size_t)(slot - (slot > RS_CLOSING_SLOT)); }

bool rs_has_large_stage(int slot) { return slot != RS_CLOSING_SLOT && stage_number(slot) < rs_slots.large_stages; }

rs_address rs_stage_address(int slot, bool is_large) {
  return is_large ? rs_device_slot_address(rs_slots.first_set, stage_number(slot) * rs_slots.large_stage_bytes)
                  : rs_device_slot_address(slot, rs_slots.small_stage);
}
