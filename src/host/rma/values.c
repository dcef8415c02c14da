#include "host/rma/values.h"

#include "host/memory/heap/heap.h"

static void describe_value(enum rs_type type, uint64_t bits, struct rs_text *text) {
  if (type >= RS_FLOAT)
    rs_text_add(text, "%g", rs_as_real(type, bits));
  else if (type % 2)
    rs_text_add(text, "%llu", (unsigned long long)bits);
  else
    rs_text_add(text, "%lld", (long long)rs_as_signed(type, bits));
}

void rs_describe_condition(struct rs_job *job, const void *variable, enum rs_type type, int comparison,
                           uint64_t operand, uint64_t value, struct rs_text *text) {
  static const char *const signs[] = {"==", "!=", ">", ">=", "<", "<="};
  rs_text_add(text, "%s %s ", rs_describe_address(job, variable).chars,
              (unsigned)comparison < RS_LENGTH(signs) ? signs[comparison] : "?");
  describe_value(type, operand, text);
  rs_text_add(text, "; it is ");
  describe_value(type, value, text);
}

void rs_describe_lock(struct rs_job *job, const void *lock, uint32_t ticket, uint32_t serving, struct rs_text *text) {
  rs_text_add(text, "the lock at %s, behind its holder and %u more", rs_describe_address(job, lock).chars,
              ticket - serving - 1);
}
