/* Random calls on the allocator, against a model that records the owner of every unit; and what calls cost. */
#include "host/memory/heap/allocator.h"
#include "host/memory/heap/block_index.h"
#include "support/check.h"

enum { UNIT = RS_BLOCK_ALIGNMENT, UNITS = 256, HANDLES = 40, STEPS = 30000 };

static struct rs_allocator allocator;
static struct rs_block blocks[HANDLES]; /* the number is zero for a free handle */
static const struct rs_block *owners[UNITS];
static uint64_t allocations;
static struct rs_block_index block_index;
static int refusals, resizes;

static size_t units_of(size_t bytes) { return bytes / UNIT + (bytes % UNIT > 0); }

static void mark(const struct rs_block *block, const struct rs_block *owner) {
  for (size_t i = 0; i < units_of(block->bytes); i++) owners[block->offset / UNIT + i] = owner;
}

static bool fits(size_t offset, size_t bytes) {
  size_t end = offset / UNIT;
  while (end < UNITS && !owners[end]) end++;
  return units_of(bytes) <= end - offset / UNIT;
}

static void open_allocator(size_t bytes) { rs_allocator_add(&allocator, 0, bytes); }

static bool take_first_fit(size_t bytes, size_t alignment, size_t *offset) {
  const bool fits = rs_allocator_find_room(&allocator, bytes, alignment, offset);
  if (fits) rs_allocator_take(&allocator, *offset, bytes);
  return fits;
}

static void take(struct rs_block *block, size_t bytes, size_t alignment) {
  size_t first_fit = 0, offset;
  while (first_fit < UNITS * UNIT && !fits(first_fit, bytes)) first_fit += rs_max(alignment, UNIT);
  const bool is_taken = take_first_fit(bytes, alignment, &offset);
  CHECK_EQUAL(is_taken, first_fit < UNITS * UNIT);
  refusals += !is_taken;
  if (!is_taken) return;
  CHECK_EQUAL(offset, first_fit);
  *block = (struct rs_block){offset, bytes, ++allocations};
  mark(block, block);
}

static void resize(struct rs_block *block, size_t bytes) {
  mark(block, NULL);
  const bool stays = fits(block->offset, bytes);
  CHECK_EQUAL(rs_allocator_resize(&allocator, block->offset, bytes), stays);
  resizes += stays;
  if (stays) block->bytes = bytes;
  mark(block, block);
}

static void give_back(struct rs_block *block) {
  rs_allocator_give_back(&allocator, block->offset);
  mark(block, NULL);
  block->number = 0;
}

/* As a kernel looks it up. */
static const struct rs_block_index_node *listed_at(size_t offset) {
  for (uint32_t number = block_index.root; number;) {
    CHECK(number <= RS_INDEXED_BLOCKS);
    const struct rs_block_index_node *node = &block_index.nodes[number - 1];
    if (offset >= node->start && offset < node->end) return node;
    number = node->child[offset >= node->start];
  }
  return NULL;
}

static void compare_index(void) {
  for (size_t offset = 0; offset < UNITS * UNIT; offset += UNIT) {
    const struct rs_block_index_node *node = listed_at(offset);
    const struct rs_block *owner = owners[offset / UNIT];
    CHECK(owner ? node && node->start == owner->offset && node->end - node->start == owner->bytes : !node);
  }
}

static void compare(size_t offset) {
  const struct rs_block *found = rs_allocator_find(&allocator, offset), *owner = owners[offset / UNIT];
  CHECK(owner ? found && !memcmp(found, owner, sizeof *owner) : !found);
  size_t in_all, in_one_piece, unused = 0, run = 0, longest = 0;
  for (size_t i = 0; i < UNITS; i++) {
    run = owners[i] ? 0 : run + 1;
    unused += !owners[i];
    longest = rs_max(longest, run);
  }
  rs_allocator_room(&allocator, &in_all, &in_one_piece);
  CHECK_EQUAL(in_all, unused * UNIT);
  CHECK_EQUAL(in_one_piece, longest * UNIT);
}

static void random_calls(void) {
  uint64_t random = 1;
  open_allocator(UNITS * UNIT);
  for (int step = 0; step < STEPS; step++) {
    struct rs_block *block = &blocks[next_random(&random) % HANDLES];
    const uint64_t choice = next_random(&random);
    const size_t bytes = choice % 97 ? 1 + next_random(&random) % (20 * UNIT) : SIZE_MAX - (choice >> 56);
    if (step == 100) rs_block_index_keep(&block_index, &allocator.blocks);
    rs_block_index_begin_change(&allocator.blocks);
    if (!block->number)
      take(block, bytes, (size_t)8 << (choice >> 8) % 10);
    else if (choice % 3)
      give_back(block);
    else
      resize(block, bytes);
    rs_block_index_end_change(&allocator.blocks);
    if (step >= 100) compare_index();
    compare(next_random(&random) % (UNITS * UNIT));
  }
  CHECK(refusals > 500 && resizes > 500 && allocations > 5000);
  rs_allocator_close(&allocator);
}

enum { LOG_MANY = 16, MANY = 1 << LOG_MANY };
static uint64_t entries_written;

static void count_entry(void *copy, uint32_t index, const struct rs_block_node *node) {
  (void)copy, (void)index, (void)node;
  entries_written++;
}

/* Since the last time. A call makes up to three passes over a path, which is at most 1.45 times the logarithm long. */
static void check_cost(void) {
  CHECK_THAT(allocator.blocks.visits <= 5 * LOG_MANY && entries_written <= 5 * LOG_MANY, "%llu visits, %llu entries",
             (unsigned long long)allocator.blocks.visits, (unsigned long long)entries_written);
  allocator.blocks.visits = entries_written = 0;
}

static void take_cheaply(size_t bytes, size_t alignment, size_t expected) {
  size_t offset;
  CHECK(take_first_fit(bytes, alignment, &offset));
  CHECK_EQUAL(offset, expected);
  CHECK(allocator.blocks.visits > 0 && entries_written > 0);
  check_cost();
}

static void give_back_cheaply(size_t offset) {
  rs_allocator_give_back(&allocator, offset);
  check_cost();
}

/* Aligned blocks leave gaps that are large enough for the next, but of no use to it. */
static void every_call_is_logarithmic(void) {
  const size_t step = 4 * UNIT;
  open_allocator(MANY * step);
  allocator.blocks.observer = count_entry;
  for (size_t i = 0; i < MANY; i++) take_cheaply(UNIT, step, i * step);
  for (size_t i = 1; i < MANY; i += 2) give_back_cheaply(i * step);
  for (size_t i = 1; i < MANY; i += 2) take_cheaply(UNIT, step, i * step);
  for (size_t i = 0; i < MANY; i++) {
    CHECK(rs_allocator_resize(&allocator, i * step, 2 * UNIT));
    check_cost();
  }
  for (size_t i = 0; i < MANY; i++) give_back_cheaply(i * step);
  rs_allocator_close(&allocator);
}

static void the_block_index_recovers_from_overflow(void) {
  /* The segment's end takes a node too. */
  enum { LISTED = RS_INDEXED_BLOCKS - 1 };
  size_t offset;
  open_allocator(MANY * UNIT);
  rs_block_index_keep(&block_index, &allocator.blocks);
  rs_block_index_begin_change(&allocator.blocks);
  for (size_t i = 0; i < MANY; i++) CHECK(take_first_fit(UNIT, UNIT, &offset));
  for (size_t i = 0; i < MANY - LISTED; i++) rs_allocator_give_back(&allocator, i * UNIT);
  rs_block_index_end_change(&allocator.blocks);
  for (size_t i = 0; i < MANY; i++) CHECK_EQUAL(listed_at(i * UNIT) != NULL, i >= MANY - LISTED);
  rs_allocator_close(&allocator);
}

int main(int argc, char **argv) {
  static const struct test_case cases[] = {TEST_CASE(random_calls), TEST_CASE(every_call_is_logarithmic),
                                           TEST_CASE(the_block_index_recovers_from_overflow)};
  RUN_CASES(cases, argc, argv);
}
