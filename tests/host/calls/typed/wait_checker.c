/* Checks waits and tests: rounds of random variables, masks and comparisons, and for a call that blocks, a last round
 * that only another PE can end. */
#include "../common.h"
#include "checker.h"

enum { VARIABLES = 4, ROUNDS = 24, LOW = 0, HIGH = 2 };

struct wait waiting;

static uint64_t variables[VARIABLES], values[VARIABLES], random_state;
static size_t indices[VARIABLES];
static int status[VARIABLES];
static unsigned included, satisfied; /* a bit per variable */
static struct {
  enum wait_scope scope;
  unsigned flags;
  const char *text;
  int round;
} test;

/* Three rising values, which a comparison of the wrong signedness or width would misorder. */
static uint64_t level(int which) {
  const uint64_t top = (uint64_t)1 << (8 * element.size - 1);
  const uint64_t is_signed[] = {top + 5, 5, top / 2 + 5}, is_unsigned[] = {5, top / 2 + 5, top + 5};
  return (element.kind == SIGNED ? is_signed : is_unsigned)[which];
}

static void set_level(void *array, size_t index, int which) {
  const uint64_t bits = level(which);
  memcpy((char *)array + index * element.size, &bits, element.size);
}

static bool holds(int a, int comparison, int b) {
  switch (comparison) {
    case SHMEM_CMP_EQ: return a == b;
    case SHMEM_CMP_NE: return a != b;
    case SHMEM_CMP_GT: return a > b;
    case SHMEM_CMP_GE: return a >= b;
    case SHMEM_CMP_LT: return a < b;
    default: return a <= b;
  }
}

static void draw_round(void) {
  static const int comparisons[] = {SHMEM_CMP_EQ, SHMEM_CMP_NE, SHMEM_CMP_GT, SHMEM_CMP_GE, SHMEM_CMP_LT, SHMEM_CMP_LE};
  waiting.comparison = test.flags & UNTIL_CHANGED ? SHMEM_CMP_NE : comparisons[test.round % 6];
  waiting.status = test.scope != ONE && next_random(&random_state) % 2 ? status : NULL;
  included = satisfied = 0;
  int value = 0;
  for (size_t i = 0; i < waiting.count; i++) {
    const int variable = (int)(next_random(&random_state) % 3);
    if (i == 0 || test.flags & VECTOR) value = (int)(next_random(&random_state) % 3);
    set_level(variables, i, variable);
    set_level(values, i, value);
    status[i] = next_random(&random_state) % 2 ? 0 : -2;
    if (waiting.status && status[i]) continue;
    included |= 1u << i;
    satisfied |= (unsigned)holds(variable, waiting.comparison, value) << i;
  }
}

static bool would_block(void) { return test.scope <= ALL ? satisfied != included : included && !satisfied; }

static void begin_remote_round(void) {
  waiting.comparison = SHMEM_CMP_NE;
  waiting.status = NULL;
  included = (1u << waiting.count) - 1;
  for (size_t i = 0; i < waiting.count; i++) {
    set_level(variables, i, LOW);
    set_level(values, i, LOW);
  }
  shmem_sync_all();
  for (size_t i = 0; i < waiting.count; i++) {
    if (element.size == 2) shmem_uint16_p((uint16_t *)variables + i, (uint16_t)level(HIGH), next_pe());
    if (element.size == 4) shmem_uint32_atomic_set((uint32_t *)variables + i, (uint32_t)level(HIGH), next_pe());
    if (element.size == 8) shmem_uint64_atomic_set(variables + i, level(HIGH), next_pe());
  }
}

static unsigned changed_variables(void) {
  unsigned changed = 0;
  for (size_t i = 0; i < waiting.count; i++) {
    const uint64_t bits = element.size == 2   ? __atomic_load_n((uint16_t *)variables + i, __ATOMIC_RELAXED)
                          : element.size == 4 ? __atomic_load_n((uint32_t *)variables + i, __ATOMIC_RELAXED)
                                              : __atomic_load_n(variables + i, __ATOMIC_RELAXED);
    changed |= (unsigned)(bits == level(HIGH)) << i;
  }
  return changed;
}

static bool is_satisfied(size_t index) { return index < VARIABLES && satisfied >> index & 1; }

static bool result_is_right(void) {
  if (test.flags & BLOCKS && would_block()) return false;
  if (test.scope <= ALL) return test.flags & BLOCKS || waiting.result == (satisfied == included);
  if (test.scope == ANY) return satisfied ? is_satisfied(waiting.result) : waiting.result == SIZE_MAX;
  if (waiting.result > VARIABLES || !waiting.result != !satisfied) return false;
  unsigned reported = 0;
  for (size_t i = 0; i < waiting.result; i++) {
    if (!is_satisfied(indices[i]) || reported >> indices[i] & 1) return false;
    reported |= 1u << indices[i];
  }
  /* Every variable is tested at least once, so only one that changed during the call can be missing. */
  return test.round == ROUNDS || reported == satisfied;
}

void begin_waits(enum wait_scope scope, unsigned flags, const char *text) {
  test.scope = scope;
  test.flags = flags;
  test.text = text;
  test.round = -1;
  waiting = (struct wait){variables, values, .count = scope == ONE ? 1 : VARIABLES, .indices = indices};
}

bool next_wait(void) {
  if (test.round == ROUNDS) satisfied = changed_variables();
  CHECK_THAT(test.round < 0 || result_is_right(), "%s, round %d: gave %zu with %#x included and %#x satisfied",
             test.text, test.round, waiting.result, included, satisfied);
  test.round++;
  if (test.round < ROUNDS) {
    do draw_round();
    while (test.flags & BLOCKS && would_block());
    return true;
  }
  if (!(test.flags & BLOCKS)) return false;
  if (test.round == ROUNDS) {
    begin_remote_round();
    return true;
  }
  shmem_barrier_all();
  return false;
}
