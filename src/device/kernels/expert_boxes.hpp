// How the messages of a dispatch or a combine are sent and awaited; see experts.h.
#ifndef RS_KERNELS_EXPERT_BOXES_HPP
#define RS_KERNELS_EXPERT_BOXES_HPP

#include <roc_shmem/device/core/copy.hpp>
#include <roc_shmem/device/core/proxy.hpp>

#include "experts.h"
#include "launch.hpp"

namespace rs_kernels {

using namespace rocshmem::detail;
using namespace rocshmem::detail::device;

// A workgroup has a thread for every 16 elements of a row, within these limits.
constexpr unsigned most_expert_threads = 512, most_expert_waves = most_expert_threads / 32;
inline unsigned threads_for(const rs_expert_plan &plan) {
  return lesser((plan.terms.hidden / 16u + 63) / 64 * 64, most_expert_threads);
}

// Enough for any of the kernels: a word for each expert, some for each member, and some for each choice of a wavefront.
inline size_t shared_bytes_for(const rs_expert_plan &plan) {
  return 4 * (size_t)plan.terms.experts + 32 * (size_t)plan.members + most_expert_waves * (RS_MOST_CHOICES + 2) * 16 +
         256;
}

// For a kernel whose wavefronts each take a row, or a part of one.
inline unsigned groups_for_rows(const rs_expert_plan &plan, size_t rows, unsigned most) {
  const size_t parts = rows * ((plan.terms.hidden + 511u) / 512), waves = threads_for(plan) / 64;
  return (unsigned)lesser<size_t>(parts / waves + 1, most);
}

namespace {

// Every thread of a workgroup takes the same arrays, in the same order.
class SharedArrays {
 public:
  RS_DEVICE SharedArrays() {
    extern __shared__ uint64_t shared_words[];
    next_ = (char *)shared_words;
  }
  template <class T>
  RS_DEVICE T *take(unsigned count) {
    T *array = (T *)next_;
    next_ += (count * (unsigned)sizeof(T) + 15) / 16 * 16;
    return array;
  }

 private:
  char *next_;
};

template <class Action>
RS_DEVICE void for_each_index(int count, Action action) {
  RS_UNROLL(1)
  for (int i = (int)threadIdx.x; i < count; i += (int)blockDim.x) action(i);
}

struct Box {
  char *base;  // null for none

  // Each holds the number of a call: one whose message has come, and one that its sender is late for with good reason.
  RS_DEVICE uint64_t *flag() const { return (uint64_t *)arch::global(base); }
  RS_DEVICE uint64_t *excuse() const { return flag() + 1; }
  RS_DEVICE char *message() const { return arch::global(base) + RS_BOX_LINE; }
  RS_DEVICE rs_expert_header *header() const { return (rs_expert_header *)message(); }
  RS_DEVICE int32_t *counts() const { return (int32_t *)(message() + RS_BOX_LINE); }
  RS_DEVICE char *row(const rs_expert_plan &plan, int number) const {
    return message() + plan.first_row + (uint64_t)(uint32_t)number * plan.row_bytes;
  }
};

struct Routes {
  const rs_expert_plan &plan;
  rs_expert_routes *header;

  RS_DEVICE rs_expert_tally &tally(int member) const { return ((rs_expert_tally *)(header + 1))[member]; }
  // List zero is of this member's tokens.
  RS_DEVICE rs_expert_route &route(int list, int token, int choice) const {
    const uint64_t index = ((uint64_t)list * plan.terms.max_tokens + token) * plan.terms.top_k + choice;
    return ((rs_expert_route *)&tally(plan.members))[index];
  }
};

struct Exchange {
  const rs_expert_plan &plan;
  uint64_t number;

  // A send is of the buffer's next call, and anything else of its last.
  RS_DEVICE Exchange(const rs_expert_plan &chosen, bool is_send)
      : plan(chosen), number(uniform_wide(arch::load<arch::device>(&chosen.control->calls)) + is_send) {}

  RS_DEVICE rs_expert_peer &peer(int member) const { return ((rs_expert_peer *)(plan.control + 1))[member]; }
  RS_DEVICE bool is_masked(int member) const {
    return plan.timeout && arch::load<arch::device>(&peer(member).is_masked);
  }
  RS_DEVICE int member_of(int expert) const { return (int)((uint32_t)expert * plan.per_expert >> 32); }
  // Where this member's tokens for that one go, and whence their answers come; -1 for nowhere.
  RS_DEVICE int destination_of(int member) const {
    return plan.relays ? peer(member).destination : is_masked(member) ? -1 : member;
  }
  RS_DEVICE Way way_to(int member) const { return {member, RS_DEFAULT_CONTEXT, peer(member).offset, plan.origin}; }

  RS_DEVICE Box box(char *boxes, int member, uint64_t call) const {
    return {boxes + ((uint32_t)call % 2 * (uint32_t)plan.members + (uint32_t)member) * plan.box_bytes};
  }
  RS_DEVICE Box inbox(int source) const { return box(plan.inboxes, source, number); }
  RS_DEVICE Box outbox(int member) const { return box(plan.outboxes, member, number); }
  RS_DEVICE Box sum_box(int list) const {
    return {plan.sums + (2 * (uint32_t)list + (uint32_t)number % 2) * plan.box_bytes};
  }
  // Where a message for that member is written.
  RS_DEVICE Box box_for(int member) const {
    const Way way = way_to(member);
    return way.is_mapped() ? Box{way.mapped(inbox(plan.rank).base)} : outbox(member);
  }

  RS_DEVICE void fault(rs_expert_fault detail, int type = 0, int64_t operand = 0, int64_t value = 0,
                       size_t term = 0) const {
    device::fault(
        {plan.name, RS_REPORT_EXPERT_FAULT, (void *)term, (uint64_t)operand, (uint32_t)type, (uint32_t)detail},
        (uint64_t)value);
  }

  RS_DEVICE void write_header(Box to, int rows) const {
    arch::write(&to.header()->terms, plan.terms);
    arch::store(&to.header()->rows, (uint32_t)rows);
  }

  // Between nodes, one request carries the message and the flag.
  RS_DEVICE void announce(int member, Box written) const {
    const Way way = way_to(member);
    const Box theirs = inbox(plan.rank);
    if (way.is_mapped()) return arch::store(way.mapped(theirs.flag()), number);
    const uint64_t bytes = (uint64_t)(written.row(plan, (int)arch::load(&written.header()->rows)) - written.message());
    proxy::delegate(way, outward, theirs.message(), (uintptr_t)written.message(), bytes, false,
                    {theirs.flag(), number, RS_SIGNAL_SET}, way.address(theirs.flag()));
  }

  // Every workgroup calls this when it has written its rows. It returns true in the last, which may then announce them.
  RS_DEVICE bool finishes_last() const {
    // Pairs with the acquire in `await_boxes`.
    release_for<Workgroup>();
    uint32_t *finished = &plan.control->finished;
    if (!Workgroup::share(threadIdx.x == 0 && arch::fetch_add<arch::device>(finished, 1u) + 1 == gridDim.x))
      return false;
    if (threadIdx.x == 0)
      arch::store<arch::device>(finished, 0u), arch::store<arch::device>(&plan.control->calls, number);
    return true;
  }

  // Waits for `count` boxes, and sets those that are not to be read to null. With no relays, box i is that of member i.
  RS_DEVICE void await_boxes(Box *boxes, int count) const {
    if (plan.timeout)
      await_or_mask(boxes);
    else
      for_each_index(count, [&](int i) RS_INLINED {
        const Subject subject = {plan.name, RS_REPORT_EXPERT_WAIT, boxes[i].base,
                                 (uint64_t)(count == plan.members ? i : -1)};
        if (boxes[i].base && !await(subject, [&](uint64_t &) { return arch::load(boxes[i].flag()) == number; }))
          boxes[i].base = nullptr;
      });
    __syncthreads();
    acquire_for<Workgroup>();
    for_each_index(count, [&](int i) RS_INLINED {
      if (boxes[i].base && !agrees(boxes[i], count == plan.members ? i : -1)) boxes[i].base = nullptr;
    });
  }

 private:
  RS_DEVICE bool agrees(Box box, int member) const {
    const rs_expert_terms terms = arch::read<rs_expert_terms>(&box.header()->terms);
    const int32_t *theirs = &terms.is_combine, *ours = &plan.terms.is_combine;
    int term = -1, their_value = 0, our_value = 0;
    RS_UNROLL(8)
    for (int i = RS_EXPERT_TERMS - 1; i >= 0; i--)
      if (theirs[i] != ours[i]) term = i, their_value = theirs[i], our_value = ours[i];
    if (term >= 0) fault(RS_UNEQUAL_TERM, member, their_value, our_value, (size_t)term);
    return term < 0;
  }

  // A member may die when only some of its flags have gone out. Those that miss one then come late to the next call, by
  // a whole timeout. So a member that has waited for half of it tells the others, who will wait longer for it next
  // time.
  RS_DEVICE void await_or_mask(Box *boxes) const {
    const uint64_t began = arch::clock();
    const auto has_come = [&](int member, uint64_t ticks) RS_INLINED {
      const Box box = boxes[member];
      bool is_here = false;
      until_all([&]() RS_INLINED {
        is_here = arch::load(box.flag()) == number;
        const uint64_t waited = arch::clock() - began;
        return is_here ||
               (waited > ticks && (waited > 3 * ticks || ticks < plan.timeout || arch::load(box.excuse()) != number));
      });
      return is_here;
    };
    bool is_late = false;
    for_each_index(plan.members, [&](int member) RS_INLINED {
      if (is_masked(member)) boxes[member].base = nullptr;
      is_late |= boxes[member].base && !has_come(member, plan.timeout / 2);
    });
    if (__syncthreads_or(is_late) && blockIdx.x == 0)
      for_each_index(plan.members, [&](int member) RS_INLINED {
        const Way way = way_to(member);
        uint64_t *excuse = box(plan.inboxes, plan.rank, number + 1).excuse();
        if (way.is_mapped()) return arch::store(way.mapped(excuse), number + 1);
        if (boxes[member].base) proxy::signal(way, {excuse, number + 1, RS_SIGNAL_SET}, 0, 0);
      });
    for_each_index(plan.members, [&](int member) RS_INLINED {
      if (!boxes[member].base) return;
      // The first workgroup to decide does so for all.
      uint64_t *word = &peer(member).verdict;
      const uint64_t own = 2 * number + !has_come(member, plan.timeout), before = arch::load<arch::device>(word);
      const uint64_t found = before / 2 == number ? before : arch::compare_swap<arch::device>(word, before, own);
      if ((found / 2 == number ? found : own) % 2 == 0) return;
      boxes[member].base = nullptr;
      arch::store<arch::device>(&peer(member).is_masked, 1u);
    });
  }
};

// Deals the rows of some lists out to the grid's wavefronts: `action(list, row, share)`. The lists take turns, so that
// all links are busy from the start, and rows are shared where they are few.
template <class Action>
RS_DEVICE void for_each_row(const rs_expert_plan &plan, const int32_t *lengths, unsigned lists, Action action) {
  unsigned longest = 0;
  RS_UNROLL(1)
  for (unsigned list = 0; list < lists; list++) longest = (unsigned)lengths[list] > longest ? lengths[list] : longest;
  const unsigned rows = arch::uniform(longest) * lists, waves = gridDim.x * Workgroup::subgroups();
  const unsigned shares = rows && rows < waves ? lesser(waves / rows, (plan.terms.hidden + 511u) / 512) : 1;
  RS_UNROLL(1)
  for (unsigned item = Workgroup::subgroup() * gridDim.x + blockIdx.x; item < rows * shares; item += waves) {
    const unsigned list = (item + plan.rank + 1) % lists, turn = item / lists;
    if (turn / shares >= arch::uniform((unsigned)lengths[list])) continue;
    action((int)list, (int)(turn / shares), Share{turn % shares, shares});
    Wave::sync();
  }
}

}  // namespace
}  // namespace rs_kernels

#endif
