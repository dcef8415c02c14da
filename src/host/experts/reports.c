#include "host/experts/reports.h"

#include "device/kernels/experts.h"

static struct rs_text name_member(int member) {
  struct rs_text text = {0};
  if (member < 0)
    rs_text_add(&text, "a member of this node");
  else
    rs_text_add(&text, "member %d", member);
  return text;
}

void rs_describe_expert_wait(const struct rs_report *report, struct rs_text *text) {
  rs_text_add(text, "%s to send its part", name_member((int)report->operand).chars);
}

enum rs_status rs_describe_expert_fault(const struct rs_report *report) {
  static const char *const terms[RS_EXPERT_TERMS] = {
      NULL, "the mode", "the number of experts", "the hidden size", "top_k", "max_tokens", "the format", "the scaling"};
  const long long operand = (long long)report->operand, value = (long long)report->value;
  const struct rs_text member = name_member((int)report->type);
  switch (report->detail) {
    case RS_BAD_CHOICE:
      return RS_FAILURE("token %u chooses expert %lld; it must be from 0 to %lld, or -1 for none", report->type,
                        operand, value - 1);
    case RS_UNEQUAL_TERM:
      if (!report->address)
        return RS_FAILURE("%s is in a %s, unlike this one", member.chars, operand ? "combine" : "dispatch");
      return RS_FAILURE("the members disagree on %s: %s gives %lld, and this one %lld",
                        terms[report->address % RS_EXPERT_TERMS], member.chars, operand, value);
    case RS_FOREIGN_ROUTES:
      return RS_FAILURE("the routes are not those of a dispatch with this shape and these tokens");
    case RS_UNEQUAL_ANSWER:
      return RS_FAILURE(
          "%s answers with %lld rows, where %lld are expected; all must give the routes of the same dispatch",
          member.chars, operand, value);
    default: return RS_FAILURE("%lld rows belong to this member's experts, but its array has %lld", operand, value);
  }
}
