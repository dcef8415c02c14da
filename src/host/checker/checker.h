/* The checker of the memory model. It hears of each call, keeps what is incomplete, and names what the model forbids.
 */
#ifndef RS_CHECKER_H
#define RS_CHECKER_H

#include <roc_shmem/device/abi/check_event.h>
#include <stdatomic.h>

#include "common/job.h"

/* It follows only the default job. Either checked code or ROC_SHMEM_CHECK turns it on. */
void rs_checker_open(void);
void rs_checker_close(void);
static inline bool rs_checker_is_on(const struct rs_job *job) {
  return RS_UNLIKELY(atomic_load_explicit(&job->is_followed_by_checker, memory_order_relaxed));
}

/* The program has device code of this kind. */
void rs_checker_note_code(enum rs_unit_kind kind);
bool rs_checker_misses_kernels(void);

/* For a block that has just been allocated. If this returns true, all PEs must meet before any goes on. */
bool rs_checker_mark_fresh(struct rs_span block);

/* For the call that this thread is in. The event needs no caller. */
void rs_check_on_host(struct rs_check_event event);
#define RS_CHECK(...) (rs_checker_is_on(job) ? rs_check_on_host((struct rs_check_event){__VA_ARGS__}) : (void)0)
/* For the proxy. */
void rs_check_posted(const struct rs_posted_event *posted);

#endif
