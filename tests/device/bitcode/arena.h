/* What the generated kernel and the program that loads it share. */
#ifndef TESTS_BITCODE_ARENA_H
#define TESTS_BITCODE_ARENA_H

constexpr int threads = 128;

struct Arena {
  int source[threads], signalled[threads], fenced[threads], seen[threads], got[threads], got_later[threads];
  int sums[threads], broadcast[threads], wrapped[threads];
  uint64_t signal;
  int flag, count;
};

constexpr int value_of(int pe, int thread) { return 1000 * (pe + 1) + thread; }

#endif
