/* Making teams, and asking about them. */
#include "suites.h"

/* Checks that a team is the world's PEs start, start + stride and so on, by asking and by using it. */
static void check_members(shmem_team_t team, int start, int stride, int size) {
  static int mine, sum;
  int rank = -1;
  for (int i = 0; i < size; i++) {
    if (start + i * stride == my_pe()) rank = i;
  }
  CHECK_EQUAL(shmem_team_my_pe(team), rank);
  if (rank < 0) {
    CHECK(team == SHMEM_TEAM_INVALID);
    return;
  }
  CHECK_EQUAL(shmem_team_n_pes(team), size);
  for (int pe = 0, members = 0; pe < n_pes(); pe++) {
    const int theirs = shmem_team_translate_pe(SHMEM_TEAM_WORLD, pe, team);
    if (theirs != -1) CHECK(theirs >= 0 && ++members <= size && start + theirs * stride == pe);
  }
  for (int i = 0; i < size; i++) CHECK_EQUAL(shmem_team_translate_pe(team, i, SHMEM_TEAM_WORLD), start + i * stride);
  CHECK_EQUAL(shmem_team_translate_pe(team, size, SHMEM_TEAM_WORLD), -1);
  CHECK_EQUAL(shmem_team_translate_pe(team, -1, SHMEM_TEAM_WORLD), -1);
  mine = my_pe();
  CHECK(!shmem_team_sync(team));
  CHECK(!shmem_int_sum_reduce(team, &sum, &mine, 1));
  CHECK_EQUAL(sum, size * start + stride * size * (size - 1) / 2);
}

static void split_takes_any_stride(void) {
  const int pes = n_pes();
  for (int start = -1; start <= pes; start++) {
    for (int stride = -3; stride <= 3; stride++) {
      for (int size = 0; size <= pes + 1; size++) {
        const int end = start + (size - 1) * stride;
        const bool valid = size > 0 && start >= 0 && start < pes && end >= 0 && end < pes && (stride || size == 1);
        shmem_team_t team = SHMEM_TEAM_WORLD;
        const int status = shmem_team_split_strided(SHMEM_TEAM_WORLD, start, stride, size, NULL, 0, &team);
        CHECK_THAT(!status == valid, "start %d, stride %d, size %d gave %d", start, stride, size, status);
        check_members(team, start, stride, valid ? size : 0);
        shmem_team_destroy(team);
      }
    }
  }
}

static void split_2d_clamps_and_has_a_short_row(void) {
  const int pes = n_pes(), me = my_pe();
  for (int range = 1; range <= pes + 2; range++) {
    const int width = range < pes ? range : pes, x = me % width, row_start = me - x;
    shmem_team_t row, column;
    CHECK(!shmem_team_split_2d(SHMEM_TEAM_WORLD, range, NULL, 0, &row, NULL, 0, &column));
    check_members(row, row_start, 1, pes - row_start < width ? pes - row_start : width);
    check_members(column, x, width, (pes - x + width - 1) / width);
    shmem_team_destroy(row);
    shmem_team_destroy(column);
  }
}

static void children_compose_strides_and_outlive_parents(void) {
  const int half = (n_pes() + 1) / 2;
  shmem_team_t parent = reversed_team(), child, grandchild = SHMEM_TEAM_INVALID;
  CHECK(!shmem_team_split_strided(parent, 0, 2, half, NULL, 0, &child));
  check_members(parent, last_pe(), -1, n_pes());
  if (child != SHMEM_TEAM_INVALID) CHECK(!shmem_team_split_strided(child, half - 1, -1, half, NULL, 0, &grandchild));
  shmem_team_destroy(parent);
  check_members(child, last_pe(), -2, half);
  check_members(grandchild, last_pe() - 2 * (half - 1), 2, half);
  if (child != SHMEM_TEAM_INVALID) CHECK_EQUAL(shmem_team_translate_pe(child, 0, grandchild), half - 1);
  shmem_team_destroy(child);
  shmem_team_destroy(grandchild);
}

static void invalid_handles_are_harmless(void) {
  static int word;
  shmem_team_destroy(SHMEM_TEAM_INVALID);
  shmem_ctx_destroy(SHMEM_CTX_INVALID);
  shmem_ctx_fence(SHMEM_CTX_INVALID);
  shmem_ctx_quiet(SHMEM_CTX_INVALID);
  shmem_ctx_pe_quiet(SHMEM_CTX_INVALID, &word, 1);
  CHECK_EQUAL(shmem_team_my_pe(SHMEM_TEAM_INVALID), -1);
  CHECK_EQUAL(shmem_team_n_pes(SHMEM_TEAM_INVALID), -1);
  CHECK_EQUAL(shmem_team_translate_pe(SHMEM_TEAM_INVALID, 0, SHMEM_TEAM_WORLD), -1);
  CHECK_EQUAL(shmem_team_translate_pe(SHMEM_TEAM_WORLD, 0, SHMEM_TEAM_INVALID), -1);
  CHECK(shmem_team_ptr(SHMEM_TEAM_INVALID, &word, 0) == NULL);

  shmem_team_t a = SHMEM_TEAM_WORLD, b = SHMEM_TEAM_WORLD, c = SHMEM_TEAM_WORLD, d = SHMEM_TEAM_WORLD;
  shmem_team_config_t config;
  shmem_ctx_t ctx = SHMEM_CTX_DEFAULT;
  CHECK(shmem_team_split_strided(SHMEM_TEAM_INVALID, 0, 1, 1, NULL, 0, &a) && a == SHMEM_TEAM_INVALID);
  CHECK(shmem_team_split_2d(SHMEM_TEAM_INVALID, 1, NULL, 0, &b, NULL, 0, &c));
  CHECK(b == SHMEM_TEAM_INVALID && c == SHMEM_TEAM_INVALID);
  CHECK(shmem_team_get_config(SHMEM_TEAM_INVALID, SHMEM_TEAM_NUM_CONTEXTS, &config));
  CHECK(shmem_team_create_ctx(SHMEM_TEAM_INVALID, 0, &ctx) && ctx == SHMEM_CTX_INVALID);
  CHECK(shmem_ctx_get_team(SHMEM_CTX_INVALID, &d) && d == SHMEM_TEAM_INVALID);
}

static void teams_remember_configuration_and_contexts(void) {
  shmem_team_config_t config = {.num_contexts = 7};
  shmem_team_t team = reversed_team(), unconfigured, found;
  CHECK(!shmem_team_split_strided(team, 0, 1, n_pes(), &config, 0, &unconfigured));
  CHECK(!shmem_team_get_config(team, 0, &config) && config.num_contexts == 7);
  CHECK(!shmem_team_get_config(team, SHMEM_TEAM_NUM_CONTEXTS, &config) && config.num_contexts == 2);
  CHECK(!shmem_team_get_config(unconfigured, SHMEM_TEAM_NUM_CONTEXTS, &config) && config.num_contexts == 0);

  shmem_ctx_t on_team, on_world;
  CHECK(!shmem_team_create_ctx(team, SHMEM_CTX_SERIALIZED, &on_team) && !shmem_ctx_create(0, &on_world));
  CHECK(!shmem_ctx_get_team(on_team, &found) && found == team);
  CHECK(!shmem_ctx_get_team(on_world, &found) && found == SHMEM_TEAM_WORLD);
  CHECK(!shmem_ctx_get_team(SHMEM_CTX_DEFAULT, &found) && found == SHMEM_TEAM_WORLD);
  shmem_ctx_destroy(on_world);
  shmem_team_destroy(unconfigured);
  shmem_team_destroy(team);
}

static void shared_team_is_what_ptr_reaches(void) {
  int *owner = allocate(sizeof(int), 0), reached = 0;
  *owner = my_pe();
  shmem_sync_all();
  for (int pe = 0; pe < n_pes(); pe++) {
    const int *theirs = shmem_ptr(owner, pe);
    const int rank = shmem_team_translate_pe(SHMEM_TEAM_WORLD, pe, SHMEM_TEAM_SHARED);
    reached += rank >= 0;
    /* A device heap may be mapped for the node's GPUs alone. */
    if (!getenv("ROC_SHMEM_HEAP") || rank < 0 || pe == my_pe()) CHECK_EQUAL(theirs != NULL, rank >= 0);
    if (!theirs) continue;
    CHECK_EQUAL(*theirs, pe);
    CHECK(shmem_team_ptr(SHMEM_TEAM_SHARED, owner, rank) == theirs);
  }
  CHECK_EQUAL(shmem_team_n_pes(SHMEM_TEAM_SHARED), reached);
  const char *setting = getenv("ROC_SHMEM_PES_PER_NODE");
  if (setting) {
    const int node = atoi(setting), start = my_pe() / node * node;
    check_members(SHMEM_TEAM_SHARED, start, 1, n_pes() - start < node ? n_pes() - start : node);
  }
  shmem_free(owner);
}

static void hundreds_of_teams_are_alive_at_once(void) {
  enum { TEAMS = 256 };
  shmem_team_t teams[TEAMS];
  for (int i = 0; i < TEAMS; i++) {
    /* PE 0 is in them all and the last PE in few, so that the PEs' tables differ. */
    CHECK(!shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, n_pes() - i % n_pes(), NULL, 0, &teams[i]));
  }
  for (int i = 0; i < TEAMS; i++) check_members(teams[i], 0, 1, n_pes() - i % n_pes());
  for (int i = 0; i < TEAMS; i++) shmem_team_destroy(teams[i * 7 % TEAMS]);
}

/* Each team takes over what the last one used, after a different number of collectives among different PEs. */
static void hundreds_of_teams_come_and_go(void) {
  uint64_t random = 1;
  for (int i = 0; i < 300; i++) {
    const int start = (int)(next_random(&random) % n_pes()), size = 1 + (int)(next_random(&random) % (n_pes() - start));
    shmem_team_t team;
    CHECK(!shmem_team_split_strided(SHMEM_TEAM_WORLD, start, 1, size, NULL, 0, &team));
    for (int use = 0; use < i % 3; use++) check_members(team, start, 1, size);
    shmem_team_destroy(team);
  }
}

DEFINE_SUITE(teams, TEST_CASE(split_takes_any_stride), TEST_CASE(split_2d_clamps_and_has_a_short_row),
             TEST_CASE(children_compose_strides_and_outlive_parents), TEST_CASE(invalid_handles_are_harmless),
             TEST_CASE(teams_remember_configuration_and_contexts), TEST_CASE(shared_team_is_what_ptr_reaches),
             TEST_CASE(hundreds_of_teams_are_alive_at_once), TEST_CASE(hundreds_of_teams_come_and_go))
