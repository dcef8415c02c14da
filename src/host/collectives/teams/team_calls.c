/* The calls that make, query and destroy teams. */
#include <pthread.h>
#include <stdlib.h>

#include "common/settings.h"
#include "host/call.h"
#include "host/collectives/collective.h"
#include "host/collectives/teams/offers.h"
#include "host/hooks.h"
#include "host/memory/checks.h"
#include "host/rma/context.h"

int roc_shmem_host_team_my_pe(const char *call, rs_team_handle handle) {
  RS_ENTER(call);
  return handle ? rs_team_of(handle)->shape.rank : -1;
}

int roc_shmem_host_team_n_pes(const char *call, rs_team_handle handle) {
  RS_ENTER(call);
  return handle ? rs_team_of(handle)->shape.size : -1;
}

int roc_shmem_host_team_contexts(const char *call, rs_team_handle handle) {
  RS_ENTER(call);
  return handle ? rs_team_of(handle)->contexts : -1;
}

int roc_shmem_host_team_translate(const char *call, rs_team_handle from_handle, int pe, rs_team_handle to_handle) {
  RS_ENTER(call);
  const struct rs_team *from = rs_team_of(from_handle), *to = rs_team_of(to_handle);
  if (!from || !to || pe < 0 || pe >= from->shape.size) return -1;
  if (to == rs_world()) return from->members[pe].pe;
  for (int rank = 0; rank < to->shape.size; rank++)
    if (to->members[rank].pe == from->members[pe].pe) return rank;
  return -1;
}

/* Frees the teams that the program has destroyed, as far as their stream calls have finished. */
static void free_destroyed_teams(bool waits) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&lock);
  for (int slot = RS_FIRST_USER_SLOT; slot < rs_slots.first_set; slot++) {
    struct rs_team *team = rs_team_in_slot(slot);
    if (team && team->is_destroyed && rs_hooks.is_done_with_team(team, waits)) rs_team_destroy(team);
  }
  pthread_mutex_unlock(&lock);
}

/* It does not wait, since the team's queued calls may be waiting for what this thread does next. */
static void destroy(struct rs_team *team) {
  team->is_destroyed = true;
  free_destroyed_teams(false);
}

static int reserve_slot(void) {
  free_destroyed_teams(false);
  const int slot = rs_slot_reserve(RS_FIRST_USER_SLOT, rs_slots.first_set);
  if (slot >= 0) return slot;
  free_destroyed_teams(true);
  return rs_slot_reserve(RS_FIRST_USER_SLOT, rs_slots.first_set);
}

static void warn_of_full_table(void) {
  rs_warn("this PE already has %d teams; destroy some, or raise ROC_SHMEM_MAX_NUM_TEAMS", (int)rs_settings.max_teams);
}

static void check_members(const int *pes, int size) {
  bool is_member = false;
  if (size > 0) rs_check_buffer(pes, (size_t)size * sizeof *pes);
  for (int i = 0; i < size; i++) {
    rs_check_pe(pes[i], rs_job.n_pes);
    is_member |= pes[i] == rs_job.pe;
    for (int j = 0; j < i; j++)
      if (pes[j] == pes[i]) rs_misuse(RS_REFUSED_ARGUMENT, "PE %d is listed twice", pes[i]);
  }
  if (!is_member) rs_misuse(RS_REFUSED_ARGUMENT, "this PE is not listed; only a team's members make it");
}

int roc_shmem_host_team_create(const char *call, const int *pes, int size, rs_team_handle *team) {
  RS_ENTER(call);
  check_members(pes, size);
  *team = NULL;
  const int slot = reserve_slot();
  if (slot < 0) warn_of_full_table();
  struct rs_member *members = rs_allocate((size_t)size, sizeof *members);
  for (int i = 0; i < size; i++) members[i].pe = pes[i];
  /* No active set has this purpose, which is an address plus one. */
  bool is_whole = rs_exchange_slots(members, size, UINT64_MAX, slot) && !rs_has_failed();
  for (int i = 0; i < size; i++) is_whole &= members[i].slot >= 0;
  if (is_whole) {
    *team = rs_team_create(members, size, false)->handle;
    return 0;
  }
  if (slot >= 0) rs_slot_release(slot);
  free(members);
  return rs_has_failed() ? RS_REFUSED_FAILED : -1;
}

/* Ranks of the parent. */
struct selection {
  int start, stride, size;
};

static bool selects(struct selection selection, int rank) {
  if (!selection.stride) return rank == selection.start;
  const int distance = rank - selection.start;
  return distance % selection.stride == 0 && distance / selection.stride >= 0 &&
         distance / selection.stride < selection.size;
}

/* Collective over the parent. PEs may pass different selections, so long as those of one team pass the same. */
static int split(struct rs_team *parent, struct selection selection, int contexts, rs_team_handle *handle) {
  enum { NOT_A_MEMBER = -2 };
  rs_check_agreement(parent, RS_JOINT_SPLIT, 0, 0, RS_BYTES, 0);
  const int32_t slot = selects(selection, parent->shape.rank) ? reserve_slot() : NOT_A_MEMBER;
  int32_t *slots = rs_team_allgather(parent, &slot, sizeof slot);
  if (rs_has_failed()) {
    if (slot >= 0) rs_slot_release(slot);
    free(slots);
    return RS_REFUSED_FAILED;
  }
  int first_without = -1;
  for (int rank = parent->shape.size - 1; rank >= 0; rank--)
    if (slots[rank] == -1) first_without = rank;
  if (first_without == parent->shape.rank) warn_of_full_table();

  if (slot >= 0 && first_without >= 0) {
    rs_slot_release(slot);
  } else if (slot >= 0) {
    struct rs_member *members = rs_allocate((size_t)selection.size, sizeof *members);
    for (int i = 0, rank = selection.start; i < selection.size; i++, rank += selection.stride) {
      if (slots[rank] < 0) rs_fatal("PE %d passes another start, stride or size", parent->members[rank].pe);
      members[i] = (struct rs_member){.pe = parent->members[rank].pe, .slot = slots[rank]};
    }
    struct rs_team *team = rs_team_create(members, selection.size, (uintptr_t)parent->handle & RS_HANDLE_SHARED_DOMAIN);
    team->contexts = contexts;
    *handle = team->handle;
  }
  free(slots);
  return first_without >= 0 ? -1 : 0;
}

int roc_shmem_host_team_split(const char *call, rs_team_handle parent_handle, int start, int stride, int size,
                              int contexts, rs_team_handle *team) {
  RS_ENTER(call);
  *team = NULL;
  struct rs_team *parent = rs_team_of(parent_handle);
  if (!parent) return -1;
  const int64_t last = start + (int64_t)stride * ((int64_t)size - 1);
  if (size < 1 || (!stride && size > 1) || start < 0 || start >= parent->shape.size || last < 0 ||
      last >= parent->shape.size) {
    if (parent->shape.rank == 0)
      rs_warn("start %d, stride %d and size %d do not fit a team of %d PEs", start, stride, size, parent->shape.size);
    return -1;
  }
  return split(parent, (struct selection){start, size > 1 ? stride : 0, size}, contexts, team);
}

int roc_shmem_host_team_split_2d(const char *call, rs_team_handle parent_handle, int width, int row_contexts,
                                 int column_contexts, rs_team_handle *row, rs_team_handle *column) {
  RS_ENTER(call);
  *row = *column = NULL;
  struct rs_team *parent = rs_team_of(parent_handle);
  if (!parent) return -1;
  const int size = parent->shape.size, rank = parent->shape.rank;
  if (width < 1) {
    if (rank == 0) rs_warn("xrange is %d; it must be positive", width);
    return -1;
  }
  if (width > size) width = size;
  const int x = rank % width, row_start = rank - x;
  const struct selection in_row = {row_start, 1, size - row_start < width ? size - row_start : width};
  const struct selection in_column = {x, width, (size - x + width - 1) / width};
  if (split(parent, in_row, row_contexts, row) != 0) return -1;
  if (split(parent, in_column, column_contexts, column) == 0) return 0;
  destroy(rs_team_of(*row));
  *row = NULL;
  return -1;
}

void roc_shmem_host_team_destroy(const char *call, rs_team_handle handle) {
  if (rs_has_exited()) return;
  RS_ENTER(call);
  struct rs_team *team = rs_team_of(handle);
  if (!team || team->slot < RS_FIRST_USER_SLOT) return;
  rs_contexts_destroy_of(team);
  destroy(team);
}
