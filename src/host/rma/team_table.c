#include "host/rma/team_table.h"

#include <pthread.h>
#include <stdlib.h>

static struct entry {
  _Atomic(struct rs_team *) team;
  bool is_reserved;
  uintptr_t generation;
} * table;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

struct rs_team *rs_team_in_slot(int slot) {
  return atomic_load_explicit(&table[slot].team, memory_order_acquire);
}

struct rs_team *rs_team_of(rs_team_handle handle) {
  if (!handle) return NULL;
  const uint32_t slot = RS_HANDLE_INDEX(handle);
  struct rs_team *team = slot < (uint32_t)rs_slots.count ? rs_team_in_slot((int)slot) : NULL;
  if (!team || team->handle != handle || team->is_destroyed)
    rs_misuse(RS_REFUSED_STALE, "the team handle %p is stale or was never valid", (void *)handle);
  return team;
}

void rs_team_table_open(void) { table = rs_allocate((size_t)rs_slots.count, sizeof *table); }
void rs_team_table_close(void) { free(table); }

int rs_team_table_reserve(int first, int end) {
  pthread_mutex_lock(&lock);
  int slot = first;
  while (slot < end && table[slot].is_reserved) slot++;
  if (slot < end) table[slot].is_reserved = true;
  pthread_mutex_unlock(&lock);
  return slot < end ? slot : -1;
}

void rs_slot_release(int slot) {
  pthread_mutex_lock(&lock);
  table[slot].is_reserved = false;
  table[slot].generation += RS_HANDLE_GENERATION;
  pthread_mutex_unlock(&lock);
}

void rs_team_table_add(struct rs_team *team, bool is_shared_domain) {
  team->handle = (rs_team_handle)(table[team->slot].generation + (is_shared_domain ? RS_HANDLE_SHARED_DOMAIN : 0) +
                                  (uintptr_t)team->slot + 1);
  atomic_store_explicit(&table[team->slot].team, team, memory_order_release);
}

void rs_team_table_remove(const struct rs_team *team) { table[team->slot].team = NULL; }
