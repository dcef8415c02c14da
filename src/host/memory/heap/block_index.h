/* Keeps a copy of the allocator's tree where kernels can read it; see rs_block_index. The caller serializes these. */
#ifndef RS_BLOCK_INDEX_H
#define RS_BLOCK_INDEX_H

#include <roc_shmem/device/abi/state.h>

#include "host/memory/heap/block_tree.h"

/* Copies the tree there, and follows it from now on; or, given null, stops. */
void rs_block_index_keep(struct rs_block_index *place, struct rs_block_tree *tree);

/* Every change to the tree lies between these. */
void rs_block_index_begin_change(const struct rs_block_tree *tree);
void rs_block_index_end_change(const struct rs_block_tree *tree);

#endif
