/* Random calls on the allocator, against a model that records the owner of every unit. */
#include "host/allocator.h"
#include "support/check.h"

enum { UNIT = RS_BLOCK_ALIGNMENT, UNITS = 256, HANDLES = 40, STEPS = 30000 };

static struct rs_allocator allocator;
static struct rs_block blocks[HANDLES]; /* the number is zero for a free handle */
static const struct rs_block *owners[UNITS];
static uint64_t allocations;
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

static void take(struct rs_block *block, size_t bytes, size_t alignment) {
  size_t first_fit = 0, offset;
  while (first_fit < UNITS * UNIT && !fits(first_fit, bytes)) first_fit += rs_max(alignment, UNIT);
  const bool is_taken = rs_allocator_take(&allocator, bytes, alignment, &offset);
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

int main(void) {
  uint64_t random = 1;
  rs_allocator_open(&allocator, UNITS * UNIT + 5);
  for (int step = 0; step < STEPS; step++) {
    struct rs_block *block = &blocks[next_random(&random) % HANDLES];
    const uint64_t choice = next_random(&random);
    const size_t bytes = choice % 97 ? 1 + next_random(&random) % (20 * UNIT) : SIZE_MAX - (choice >> 56);
    if (!block->number)
      take(block, bytes, (size_t)8 << (choice >> 8) % 10);
    else if (choice % 3)
      give_back(block);
    else
      resize(block, bytes);
    compare(next_random(&random) % (UNITS * UNIT));
  }
  CHECK(refusals > 500 && resizes > 500 && allocations > 5000);
  rs_allocator_close(&allocator);
}
