/* The allocations in the symmetric heap. */
#ifndef RS_HEAP_H
#define RS_HEAP_H

#include <roc_shmem/device/abi/state.h>

#include "common/job.h"
#include "host/memory/heap/block_tree.h"

void rs_heap_open(struct rs_job *job);
void rs_heap_close(struct rs_job *job);

/* These change this PE's heap alone, and take a block by its address on the network. The first returns null if no
 * segment has room, and says so unless the heap may grow. */
char *rs_heap_take(struct rs_job *job, size_t bytes, size_t alignment);
/* Returns whether that has left a further segment unused. */
bool rs_heap_give_back(struct rs_job *job, size_t address);
/* Returns whether the block could stay where it is. */
bool rs_heap_resize(struct rs_job *job, size_t address, size_t bytes);

void rs_heap_add_segment(struct rs_job *job, unsigned number);
/* Takes a block at the start of a segment that is unused. */
char *rs_heap_take_first(struct rs_job *job, unsigned number, size_t bytes);
/* Removes the segment if it is unused, and says whether it was. */
bool rs_heap_remove_segment(struct rs_job *job, unsigned number);

/* Fails unless an allocation starts there. */
enum rs_status rs_heap_find_allocation(struct rs_job *job, const void *pointer, struct rs_block *block);

/* Keeps a list of the live allocations there from now on; or, given null, nowhere. */
void rs_heap_keep_index(struct rs_job *job, struct rs_block_index *place);

/* Fails unless the bytes lie within one live allocation. */
enum rs_status rs_heap_check_access(struct rs_job *job, const void *pointer, size_t bytes);

/* Such as "allocation 3 + 16". */
struct rs_text rs_describe_address(struct rs_job *job, const void *pointer);

#endif
