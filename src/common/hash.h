/* The library's one hash function. It is not for secrets. */
#ifndef RS_HASH_H
#define RS_HASH_H

#include <stddef.h>
#include <stdint.h>

/* FNV-1a, and then a fold so that the low bits depend on all of the data. A hash may be the seed of the next. */
static inline uint64_t rs_hash(uint64_t seed, const void *data, size_t bytes) {
  uint64_t hash = seed ^ 0xcbf29ce484222325u;
  /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): it takes a word's later bytes for unset. */
  for (size_t i = 0; i < bytes; i++) hash = (hash ^ ((const unsigned char *)data)[i]) * 0x100000001b3u;
  return hash ^ hash >> 32;
}

#endif
