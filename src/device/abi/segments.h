/* Symmetric memory is a list of segments. This is how kernels find the one that an address lies in. C11 and C++. */
#ifndef ROC_SHMEM_DEVICE_ABI_SEGMENTS_H
#define ROC_SHMEM_DEVICE_ABI_SEGMENTS_H

#include <stdint.h>

/* An address on the network is a segment's number above an offset. A symmetric segment has the same number on every
 * PE, and the heap's first has the number zero. */
enum { RS_OFFSET_BITS = 42, RS_SYMMETRIC_SEGMENTS = 1024 };
/* An address that a kernel has found in no segment goes to the proxy with this bit set, to be reported. */
#define RS_STRAY ((uint64_t)1 << 63)

/* Each word of the list has an address above a tag. */
enum { RS_TAG_BITS = 16, RS_TAG_MASK = (1 << RS_TAG_BITS) - 1 };
enum {
  RS_ROW_IS_REGISTERED = 1,
  RS_ROW_IS_COARSE = 2, /* it takes data, but no signal, wait or atomic */
  RS_ROW_SERIAL = 4     /* the rest of the tag counts the rows that the host has written */
};

/* One segment, and where one PE's copy of it is mapped. The host writes rows while kernels run, so a row counts only if
 * its three tags are equal. A segment that is gone has zeros. */
struct rs_segment_row {
  uint64_t start, end, mapped;
  uint64_t padding; /* keeps a row within one cache line */
};

/* The rows follow: by segment, and then by column. Each PE of the node has a column, and other PEs use this PE's. */
struct __attribute__((aligned(128))) rs_segment_list {
  uint32_t end;        /* no row has this number or a higher one */
  uint32_t first_step; /* of a binary search of the keys */
  /* The segments' starts in rising order, with their numbers as tags, and then all ones. They are only a hint. */
  uint64_t keys[RS_SYMMETRIC_SEGMENTS];
};

#endif
