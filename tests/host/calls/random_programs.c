/* Runs a random program and compares it with a serial model. Usage: host_random_programs [SEED [STEPS]]
 * Every PE draws the same numbers and keeps the whole model, so each knows what all the others do. */
#include <inttypes.h>

#include "common.h"

enum { MAX_PES = 16, BLOCKS = 6, TEAMS = 6, MAX_WORDS = 40000, MAX_OPERATIONS = 24 };

/* A symmetric array, and what it should hold on each PE. The first is a global. */
static struct block {
  uint64_t *real, *model[MAX_PES];
  size_t words;
} blocks[BLOCKS];

/* The first is the world. A size of zero marks an unused entry. */
static struct team {
  shmem_team_t handle;
  shmem_ctx_t ctx;
  int size, pes[MAX_PES];
} teams[TEAMS];

static uint64_t seed = 1, state;
static long step;

#define REQUIRE(condition) CHECK_THAT(condition, "seed %" PRIu64 ", step %ld, PE %d", seed, step, my_pe())

static size_t below(size_t limit) { return next_random(&state) % limit; }
static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }
/* From 1 to `limit`, with small and large equally likely. */
static size_t up_to(size_t limit) { return 1 + below(smaller(limit, (size_t)2 << below(18))); }

static struct block *some_block(void) {
  struct block *block = &blocks[below(BLOCKS)];
  return block->real ? block : &blocks[0];
}

static struct team *some_team(void) {
  struct team *team = &teams[below(TEAMS)];
  return team->size ? team : &teams[0];
}

static int my_rank(const struct team *team) {
  for (int rank = 0; rank < team->size; rank++) {
    if (team->pes[rank] == my_pe()) return rank;
  }
  return -1;
}

static void compare_memory(void) {
  for (struct block *b = blocks; b < blocks + BLOCKS; b++) {
    REQUIRE(!b->real || memcmp(b->real, b->model[my_pe()], b->words * sizeof(uint64_t)) == 0);
  }
}

static void resize_model(struct block *block, size_t words, bool zeroed) {
  const size_t kept = smaller(block->words, words);
  uint64_t key = next_random(&state);
  for (int pe = 0; pe < n_pes(); pe++) {
    block->model[pe] = realloc(block->model[pe], (words + 1) * sizeof(uint64_t));
    for (size_t i = kept; i < words; i++) block->model[pe][i] = zeroed ? 0 : next_random(&key);
  }
  block->words = words;
  if (!zeroed && words > kept) memcpy(block->real + kept, block->model[my_pe()] + kept, (words - kept) * 8);
}

static void change_allocation(void) {
  struct block *block = &blocks[1 + below(BLOCKS - 1)];
  const size_t choice = below(3), alignment = (size_t)8 << below(12), bytes = up_to(MAX_WORDS) * sizeof(uint64_t);
  const bool zeroed = !block->real && choice == 0;
  if (block->real && choice == 0) {
    shmem_free(block->real);
    block->real = NULL;
    resize_model(block, 0, false);
    return;
  }
  if (block->real) {
    block->real = shmem_realloc(block->real, bytes);
  } else {
    block->real = zeroed ? shmem_calloc(bytes, 1) : choice == 1 ? shmem_malloc(bytes) : shmem_align(alignment, bytes);
    REQUIRE(choice != 2 || (uintptr_t)block->real % alignment == 0);
  }
  REQUIRE(block->real != NULL);
  resize_model(block, bytes / sizeof(uint64_t), zeroed);
}

static void destroy_team(struct team *team) {
  if (my_rank(team) >= 0) shmem_team_destroy(team->handle);
  team->size = 0;
}

static void change_team(void) {
  struct team *team = &teams[1 + below(TEAMS - 1)];
  destroy_team(team);
  const struct team *parent = some_team();
  const int start = (int)below(parent->size), stride = (below(3) ? 1 : 2) * (start < parent->size / 2 ? 1 : -1);
  const int most = 1 + (stride > 0 ? parent->size - 1 - start : start) / abs(stride);
  team->size = below(2) ? most : 1 + (int)below(most);
  for (int rank = 0; rank < team->size; rank++) team->pes[rank] = parent->pes[start + rank * stride];
  if (my_rank(parent) < 0) return;
  const shmem_team_config_t config = {.num_contexts = 1};
  REQUIRE(!shmem_team_split_strided(parent->handle, start, stride, team->size, &config, SHMEM_TEAM_NUM_CONTEXTS,
                                    &team->handle));
  REQUIRE(shmem_team_my_pe(team->handle) == my_rank(team));
  if (my_rank(team) >= 0) REQUIRE(!shmem_team_create_ctx(team->handle, 0, &team->ctx));
}

/* One operation between two barriers. No two of them touch the same word, unless both read or both add. */
enum action { PUT, PUT_BYTES, PUT_STRIDED, OVERWRITE, GET, GET_STRIDED, ADD, SWAP, COMPARE_SWAP, FETCH_XOR, ACTIONS };
struct operation {
  enum action action;
  bool is_mine, nonblocking;
  const struct team *team;
  const struct block *block;
  int rank, pe;
  size_t first, count, stride;
  uint64_t *local, *expected; /* the origin's private buffer, and what it should hold in the end */
};

static bool is_get(const struct operation *o) { return o->action == GET || o->action == GET_STRIDED; }

static bool conflict(const struct operation *a, const struct operation *b) {
  if (a->block != b->block || a->pe != b->pe || (is_get(a) && is_get(b))) return false;
  if (a->action == ADD && b->action == ADD) return false;
  return a->first < b->first + b->count * b->stride && b->first < a->first + a->count * a->stride;
}

static struct operation draw_operation(void) {
  struct operation o = {.action = (enum action)below(ACTIONS)};
  o.nonblocking = below(2);
  o.team = some_team();
  o.block = some_block();
  o.is_mine = o.team->pes[below(o.team->size)] == my_pe();
  o.rank = (int)below(o.team->size);
  o.pe = o.team->pes[o.rank];
  o.first = o.action == ADD ? 0 : below(o.block->words);
  o.stride = o.action == PUT_STRIDED || o.action == GET_STRIDED ? 1 + below(5) : 1;
  o.count = o.action >= ADD ? 1 : up_to(1 + (o.block->words - 1 - o.first) / o.stride);
  return o;
}

static void issue(const struct operation *o, uint64_t condition, size_t skipped) {
  const shmem_ctx_t ctx = o->team->ctx;
  uint64_t *remote = o->block->real + o->first, *local = o->local;
  switch (o->action) {
    case PUT:
      (o->nonblocking ? shmem_ctx_uint64_put_nbi : shmem_ctx_uint64_put)(ctx, remote, local, o->count, o->rank);
      break;
    case PUT_BYTES: shmem_ctx_putmem(ctx, (char *)remote + skipped, local, o->count * 8 - 7, o->rank); break;
    case PUT_STRIDED: shmem_ctx_uint64_iput(ctx, remote, local, o->stride, 1, o->count, o->rank); break;
    case OVERWRITE:
      shmem_ctx_uint64_put_nbi(ctx, remote, local, o->count, o->rank);
      shmem_ctx_fence(ctx);
      shmem_ctx_uint64_p(ctx, &remote[o->count - 1], condition, o->rank);
      break;
    case GET:
      (o->nonblocking ? shmem_ctx_uint64_get_nbi : shmem_ctx_uint64_get)(ctx, local, remote, o->count, o->rank);
      break;
    case GET_STRIDED: shmem_ctx_uint64_iget(ctx, local, remote, 1, o->stride, o->count, o->rank); break;
    case ADD: shmem_ctx_uint64_atomic_add(ctx, remote, *local, o->rank); break;
    case SWAP: *local = shmem_ctx_uint64_atomic_swap(ctx, remote, *local, o->rank); break;
    case COMPARE_SWAP: *local = shmem_ctx_uint64_atomic_compare_swap(ctx, remote, condition, *local, o->rank); break;
    default: shmem_ctx_uint64_atomic_fetch_xor_nbi(ctx, local, remote, *local, o->rank);
  }
}

static void perform(struct operation *o) {
  uint64_t *model = o->block->model[o->pe] + o->first, key = next_random(&state);
  const uint64_t condition = *model + below(2);
  const size_t skipped = below(8);
  uint64_t *local = o->local = malloc(o->count * 8), *expected = o->expected = malloc(o->count * 8);
  for (size_t i = 0; i < o->count; i++) {
    local[i] = next_random(&key);
    expected[i] = is_get(o) || o->action > ADD ? model[i * o->stride] : local[i];
    if (o->action == PUT || o->action == PUT_STRIDED || o->action == OVERWRITE) model[i * o->stride] = local[i];
  }
  if (o->action == PUT_BYTES) memcpy((char *)model + skipped, local, o->count * 8 - 7);
  if (o->action == OVERWRITE) model[o->count - 1] = condition;
  if (o->action == ADD) *model += *local;
  if (o->action == SWAP || (o->action == COMPARE_SWAP && *model == condition)) *model = *local;
  if (o->action == FETCH_XOR) *model ^= *local;
  if (o->is_mine) issue(o, condition, skipped);
}

static void communicate(void) {
  struct operation operations[MAX_OPERATIONS];
  size_t count = 0;
  for (size_t attempts = 1 + below(MAX_OPERATIONS); attempts > 0; attempts--) {
    operations[count] = draw_operation();
    size_t i = 0;
    while (i < count && !conflict(&operations[i], &operations[count])) i++;
    if (i == count) perform(&operations[count++]);
  }
  for (struct operation *o = operations; o < operations + count; o++) {
    if (o->is_mine) shmem_ctx_quiet(o->team->ctx);
    REQUIRE(!o->is_mine || memcmp(o->local, o->expected, o->count * 8) == 0);
    free(o->local);
    free(o->expected);
  }
  shmem_sync_all();
}

enum collective { SUM, MAX, INSCAN, EXSCAN, BROADCAST, COLLECT, ALLTOALL, COLLECTIVES };

static size_t collect_count(size_t count, int rank) { return count / (1 + (count + rank) % 3); }

static void model_collective(enum collective kind, const struct team *team, int rank, uint64_t *result,
                             const struct block *from, size_t offset, size_t count, int root) {
  if (kind <= EXSCAN) memset(result, 0, count * 8);
  const int terms = kind == INSCAN ? rank + 1 : kind == EXSCAN ? rank : team->size;
  for (int other = 0; other < terms; other++) {
    const uint64_t *source = from->model[team->pes[other]] + offset;
    for (size_t i = 0; kind <= EXSCAN && i < count; i++) {
      result[i] = kind != MAX ? result[i] + source[i] : result[i] > source[i] ? result[i] : source[i];
    }
    if (kind == BROADCAST && other == root) memcpy(result, source, count * 8);
    if (kind == ALLTOALL) memcpy(result + other * count, source + rank * count, count * 8);
    if (kind == COLLECT) {
      memcpy(result, source, collect_count(count, other) * 8);
      result += collect_count(count, other);
    }
  }
}

static int run_collective(enum collective kind, const struct team *team, uint64_t *dest, const uint64_t *source,
                          size_t count, int root) {
  switch (kind) {
    case SUM: return shmem_sum_reduce(team->handle, dest, source, count);
    case MAX: return shmem_max_reduce(team->handle, dest, source, count);
    case INSCAN: return shmem_sum_inscan(team->handle, dest, source, count);
    case EXSCAN: return shmem_sum_exscan(team->handle, dest, source, count);
    case BROADCAST: return shmem_broadcast(team->handle, dest, source, count, root);
    case COLLECT: return shmem_collect(team->handle, dest, source, collect_count(count, my_rank(team)));
    default: return shmem_alltoall(team->handle, dest, source, count);
  }
}

static void collective(void) {
  const struct team *team = some_team();
  const struct block *to = some_block(), *from = some_block();
  /* Only reductions and scans may work in place. */
  const enum collective kind = (enum collective)below(to == from ? BROADCAST : COLLECTIVES);
  const size_t shares = kind >= COLLECT ? team->size : 1, room = smaller(to->words, from->words);
  const size_t count = up_to(room) / shares, span = count * shares;
  const size_t dest = below(to->words - span + 1), source = to == from ? dest : below(from->words - span + 1);
  const int root = (int)below(team->size);

  uint64_t *results = malloc((team->size * span + 1) * 8);
  for (int rank = 0; rank < team->size; rank++) {
    memcpy(results + rank * span, to->model[team->pes[rank]] + dest, span * 8);
    model_collective(kind, team, rank, results + rank * span, from, source, count, root);
  }
  for (int rank = 0; rank < team->size; rank++) {
    memcpy(to->model[team->pes[rank]] + dest, results + rank * span, span * 8);
  }
  free(results);
  if (my_rank(team) >= 0) REQUIRE(!run_collective(kind, team, to->real + dest, from->real + source, count, root));
}

int main(int argc, char **argv) {
  static uint64_t global[MAX_WORDS / 2];
  static const struct test_case moves[] = {TEST_CASE(change_allocation), TEST_CASE(change_team), TEST_CASE(communicate),
                                           TEST_CASE(communicate),       TEST_CASE(collective),  TEST_CASE(collective)};
  if (argc > 1) seed = strtoull(argv[1], NULL, 0);
  const long steps = argc > 2 ? atol(argv[2]) : 500;
  state = seed;

  shmem_init();
  CHECK(n_pes() <= MAX_PES);
  teams[0] = (struct team){.handle = SHMEM_TEAM_WORLD, .ctx = SHMEM_CTX_DEFAULT, .size = n_pes()};
  for (int pe = 0; pe < n_pes(); pe++) teams[0].pes[pe] = pe;
  blocks[0].real = global;
  resize_model(&blocks[0], LENGTH(global), false);

  for (step = 0; step < steps; step++) {
    const struct test_case *move = &moves[below(LENGTH(moves))];
    current_case = move->name;
    shmem_sync_all();
    move->run();
    compare_memory();
  }
  shmem_finalize();
  return 0;
}
