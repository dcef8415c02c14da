// Checks of a call's arguments, in code that is built with ROC_SHMEM_CHECK. Elsewhere they compile to nothing.
#ifndef ROC_SHMEM_DEVICE_CHECKS_HPP
#define ROC_SHMEM_DEVICE_CHECKS_HPP

#include <roc_shmem/device/core/segments.hpp>
#include <roc_shmem/device/core/spin.hpp>

namespace rocshmem::detail::device {
namespace {

#ifdef ROC_SHMEM_CHECK
constexpr bool is_checked = true;
#else
constexpr bool is_checked = false;
#endif

RS_DEVICE bool checks_calls() { return is_checked || (RS_IS_LIBRARY_UNIT && state.checks); }

RS_DEVICE void check_pe(const char *call, int pe, int n_pes) {
  if (is_checked && (unsigned)pe >= (unsigned)n_pes)
    fault({call, RS_REPORT_BAD_PE, nullptr, (uint64_t)pe}, (uint64_t)n_pes);
}

// The range gets the benefit of the doubt if its node is not in the index, or the host is changing that.
RS_DEVICE bool may_be_allocated(uint64_t offset, size_t bytes) {
  const rs_block_index *block_index = state.block_index;
  const uint32_t version = arch::load(&block_index->version);
  arch::drain();
  if (version % 2) return true;
  uint32_t number = arch::load(&block_index->root);
  // Links that are read during a change may form a cycle.
  RS_UNROLL(1)
  for (unsigned depth = 0; number && depth < RS_INDEX_HEIGHT; depth++) {
    if (number > RS_INDEXED_BLOCKS) return true;
    const rs_block_index_node *node = &block_index->nodes[number - 1];
    const bool is_higher = arch::load(&node->start) <= offset;
    if (is_higher && offset + bytes <= arch::load(&node->end)) return true;
    number = arch::load(&node->child[is_higher]);
  }
  arch::drain();
  return arch::load(&block_index->version) != version;
}

RS_RARE bool is_valid_range(const volatile void *address, size_t bytes) {
  const Segment segment = segment_of(address, bytes);
  return segment.is_found() &&
         (segment.is_registered() || may_be_allocated((uintptr_t)address - segment.origin, bytes));
}

RS_DEVICE void check_range(const char *call, const volatile void *address, size_t bytes, bool checks = is_checked) {
  if (checks && bytes && !is_valid_range(address, bytes)) fault({call, RS_REPORT_BAD_RANGE, address, bytes});
}

// For a buffer that need not be symmetric.
RS_DEVICE void check_local(const char *call, const volatile void *address, size_t bytes, bool checks = is_checked) {
  if (!checks) return;
  const Segment segment = segment_of<false>(address, 1);
  if (segment.is_found() && !segment.is_registered()) check_range(call, address, bytes, checks);
}

// Unchecked code leaves that to the proxy, or to the host if a wait becomes long.
RS_DEVICE void check_grain(const char *call, const volatile void *address, size_t width) {
  if (is_checked && segment_of<false>(address, 1).is_coarse()) fault({call, RS_REPORT_BAD_WORD, address, width});
}

RS_DEVICE void check_word(const char *call, const volatile void *address, size_t width) {
  check_range(call, address, width);
  check_grain(call, address, width);
  if (is_checked && (uintptr_t)address % width) fault({call, RS_REPORT_BAD_WORD, address, width});
}

RS_DEVICE void check_operator(const char *call, int op, int last) {
  if (is_checked && (unsigned)op > (unsigned)last) fault({call, RS_REPORT_BAD_OPERATOR, nullptr, (uint64_t)op});
}

// The invalid team passes, since calls answer it with an error. Another job's would be taken for one of the default
// job's, so even unchecked code refuses that.
RS_DEVICE void check_team(const char *call, rs_team_handle team) {
  if (is_checked ? team && (RS_HANDLE_INDEX(team) >= state.team_count ||
                            arch::load(&team_entry(RS_HANDLE_INDEX(team))->handle) != (uintptr_t)team)
                 : !RS_IS_LIBRARY_UNIT && (intptr_t)team < 0)
    fault({call, RS_REPORT_BAD_TEAM, team, 0});
}

RS_DEVICE void check_context(const char *call, Context context) {
  if (!is_checked) return;
  const uint32_t handle = (uint32_t)(uintptr_t)context.ctx_opaque, index = RS_HANDLE_INDEX(context.ctx_opaque);
  const bool is_stale =
      handle & RS_HANDLE_MADE_IN_KERNEL && (index - state.first_context >= state.max_contexts ||
                                            arch::load<arch::device>(&state.contexts[index].handle) != handle);
  if (!handle || is_stale) fault({call, RS_REPORT_BAD_CONTEXT, nullptr, 0});
  check_team(call, context.team());
}

}  // namespace
}  // namespace rocshmem::detail::device

#endif
