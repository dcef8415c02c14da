#include "host/memory/refusal.h"

#include "common/message.h"

int rs_refuse(struct rs_verdict verdict) {
  const unsigned long long a = verdict.a, b = verdict.b;
  switch (verdict.cause) {
    case RS_CAUSE_NONE: break;
    case RS_CAUSE_NULL_LAYOUT: rs_warn("a layout is null"); break;
    case RS_CAUSE_NULL_BUFFER: rs_warn("a buffer of %llu bytes is null", a); break;
    case RS_CAUSE_OVERFLOW: rs_warn("the size overflows: %llu items, of a layout that allows %llu", a, b); break;
    case RS_CAUSE_UNEQUAL: rs_warn("the layouts are of unequal size: dest has %llu bytes and source %llu", a, b); break;
    case RS_CAUSE_OVERLAP:
      rs_warn("the layout of dest overlaps itself with a count of %llu; it is known not to up to a count of %llu", a,
              b);
      break;
    case RS_CAUSE_PE: rs_warn("PE %d is out of range", (int)a); break;
    case RS_CAUSE_SIGNAL:
      rs_warn(
          "the signal at %p must be an aligned symmetric word that is not coarse-grained, and its operator, %d, "
          "SIGNAL_SET or SIGNAL_ADD",
          (void *)verdict.a, (int)b);
      break;
    case RS_CAUSE_NOT_SYMMETRIC:
      rs_warn("the layout spans %llu bytes at %p, which are not all symmetric", b, (void *)verdict.a);
      break;
    case RS_CAUSE_NO_ATTACHMENT: rs_warn("the handle is null, or did not come from an attach"); break;
    case RS_CAUSE_OUTSIDE: rs_warn("%llu bytes at offset %lld are outside the attached range", b, (long long)a); break;
    case RS_CAUSE_STALE: rs_warn("the handle is stale: PE %d has detached that memory", (int)a); break;
    case RS_CAUSE_OTHER_JOB: rs_warn("the attachment belongs to %s", a ? "a job that has ended" : "another job"); break;
    case RS_CAUSE_TILE: rs_warn("a tile's strides must be positive, and its boundary not before its start"); break;
    case RS_CAUSE_BOTH_SIDES:
      rs_warn("dest and source overlap, which only a host call's layouts may; copy the source first");
      break;
    case RS_CAUSE_HIDDEN:
      rs_warn(
          "the owner's CPU cannot reach that device memory (no large BAR), so it takes only puts and gets from its own "
          "node; for a kernel, call attachment_map first; after hundreds of allocations, let the running kernels end");
      break;
    case RS_CAUSE_COARSE:
      rs_warn(
          "atomics are refused on coarse-grained device memory, which is current only at kernel boundaries, and on a "
          "registered buffer's attachment; attach "
          "host or fine-grained memory");
      break;
    case RS_CAUSE_MISALIGNED: rs_warn("offset %llu is misaligned for an atomic of %llu bytes", a, b); break;
  }
  return rs_status_for(verdict.cause);
}
