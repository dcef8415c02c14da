#include "host/memory/checks.h"

#include "host/jobs.h"
#include "host/memory/heap/heap.h"
#include "host/memory/symmetric.h"

bool rs_find_address(const struct rs_job *job, const void *pointer, size_t bytes, rs_address *address) {
  const bool is_in_first = job->heap.base && rs_span_holds(job->heap, pointer, bytes);
  if (is_in_first || (job->globals.bytes && rs_span_holds(job->globals, pointer, bytes))) {
    *address = rs_address_in(is_in_first ? RS_HEAP : RS_GLOBALS,
                             (uint64_t)((const char *)pointer - (is_in_first ? job->heap : job->globals).base));
    return true;
  }
  const struct rs_segment *segment = rs_symmetric_holding(job, pointer);
  /* The heap's first segment may have been rounded up. */
  if (!segment || segment->address == RS_HEAP || !rs_span_holds(rs_span_of(segment), pointer, bytes)) return false;
  *address = rs_address_of_pointer(segment, pointer);
  return true;
}

static enum rs_status refuse_overrun(const void *pointer, size_t bytes, const struct rs_segment *segment) {
  return rs_set_error(RS_ERROR_RANGE, "%zu bytes at %p run past the end of the %s", bytes, pointer,
                      !segment                 ? "program's globals"
                      : segment->is_registered ? "registered buffer"
                                               : "symmetric heap");
}

enum rs_status rs_check_buffer(struct rs_job *job, const void *pointer, size_t bytes) {
  if (!bytes) return RS_OK;
  if (!pointer) return rs_set_error(RS_ERROR_ARGUMENT, "a buffer of %zu bytes is null", bytes);
  const struct rs_segment *segment = rs_symmetric_holding(job, pointer);
  if (!segment || segment->is_registered) return RS_OK;
  if (!rs_span_holds(segment->address == RS_HEAP ? job->heap : rs_span_of(segment), pointer, bytes))
    return refuse_overrun(pointer, bytes, segment);
  return job->settings.check ? rs_heap_check_access(job, pointer, bytes) : RS_OK;
}

static int peer_holding(struct rs_job *job, const void *pointer) {
  for (unsigned number = 0; number < RS_SYMMETRIC_SEGMENTS; number++) {
    if (!rs_copy_on(job, job->pe, number) || !rs_is_like_heap(job, rs_address_in(number, 0))) continue;
    for (int pe = 0; pe < job->n_pes; pe++) {
      const struct rs_segment *copy = rs_copy_on(job, pe, number);
      if (pe != job->pe && copy && copy->base && rs_span_holds(rs_span_of(copy), pointer, 1)) return pe;
    }
  }
  return RS_NO_PE;
}

/* `advice` follows the pointer, unless that is in some other heap. */
static enum rs_status refuse_stray(struct rs_job *job, const void *pointer, const char *advice) {
  const int pe = peer_holding(job, pointer);
  if (pe != RS_NO_PE)
    return rs_set_error(RS_ERROR_ARGUMENT,
                        "%p is not symmetric: it points into the heap of PE %d; pass this PE's own address", pointer,
                        pe);
  RS_TRY(rs_refuse_foreign_address(pointer, "use a context of that job"));
  return rs_set_error(RS_ERROR_ARGUMENT, "%p %s", pointer, advice);
}

enum rs_status rs_check_address(struct rs_job *job, const void *pointer, size_t bytes, rs_address *address) {
  if (RS_LIKELY(rs_find_address(job, pointer, bytes, address))) {
    rs_fast_path_learn(job, pointer, *address);
    return RS_UNLIKELY(job->settings.check) ? rs_check_buffer(job, pointer, bytes) : RS_OK;
  }
  const struct rs_segment *segment = rs_symmetric_holding(job, pointer);
  if (segment || rs_find_address(job, pointer, 1, address)) return refuse_overrun(pointer, bytes, segment);
  return refuse_stray(job, pointer,
                      job->globals.bytes
                          ? "is not symmetric; it must come from the symmetric heap, be registered, or be a global or "
                            "static of the executable"
                          : "is not symmetric; it must come from the job's symmetric heap, or be registered");
}

enum rs_status rs_check_in_segment(struct rs_job *job, const void *pointer, size_t bytes) {
  if (!bytes) return RS_OK;
  if (rs_symmetric_holding(job, pointer)) return rs_check_address(job, pointer, bytes, &(rs_address){0});
  return refuse_stray(
      job, pointer,
      rs_span_holds(job->globals, pointer, 1)
          ? "is a global or static, which kernels cannot reach; take it from the symmetric heap"
          : "is not symmetric; in a kernel or on a stream it must come from the symmetric heap, or be registered");
}

enum rs_status rs_check_grain(struct rs_job *job, const void *pointer) {
  const struct rs_segment *segment = rs_symmetric_holding(job, pointer);
  if (!segment || !segment->word_problem) return RS_OK;
  return rs_set_error(RS_ERROR_ARGUMENT, "%p is in a registered buffer that %s; " RS_WORD_ADVICE, pointer,
                      segment->word_problem);
}

enum rs_status rs_check_word(struct rs_job *job, const void *pointer, size_t width, rs_address *address) {
  RS_TRY(rs_check_address(job, pointer, width, address));
  if (rs_segment_of(*address) >= RS_FIXED_SEGMENTS) RS_TRY(rs_check_grain(job, pointer));
  return rs_check_alignment(pointer, width);
}

enum rs_status rs_check_alignment(const void *pointer, size_t width) {
  return (uintptr_t)pointer % width
             ? rs_set_error(RS_ERROR_ARGUMENT, "%p is misaligned for a word of %zu bytes", pointer, width)
             : RS_OK;
}

enum rs_status rs_check_pe(int pe, int n_pes) {
  return pe >= 0 && pe < n_pes
             ? RS_OK
             : rs_set_error(RS_ERROR_PE, "PE %d is out of range; it must be from 0 to %d", pe, n_pes - 1);
}

enum rs_status rs_check_comparison(int comparison) {
  if (comparison >= RS_CMP_EQ && comparison <= RS_CMP_LE) return RS_OK;
  return rs_set_error(RS_ERROR_ARGUMENT, "%d is not a comparison; use a CMP_ constant", comparison);
}

enum rs_status rs_check_signal_op(int op) {
  if (op == RS_SIGNAL_SET || op == RS_SIGNAL_ADD) return RS_OK;
  return rs_set_error(RS_ERROR_ARGUMENT, "%d is not a signal operator; use SIGNAL_SET or SIGNAL_ADD", op);
}
