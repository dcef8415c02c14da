// Barriers and small collectives of a clique, in packets; see abi/team.h. A packet carries its own flag, so its data
// needs no fence, and a thread waits only for the words that it handles.
//
//   first hop    Each member sends every member, itself too, its source or that member's part of it
//   second hop   In a reduction or a broadcast that is divided, each member sends every member the result for its part
//
// The flag is the call's digest, so members that disagree take nothing from each other. A receiver clears what it has
// read, so no old packet can pass for a new one. Nobody finishes a call before everybody has started it, so an inbox is
// clear again by the time that the call after the next writes to it.
#ifndef ROC_SHMEM_DEVICE_PACKETS_HPP
#define ROC_SHMEM_DEVICE_PACKETS_HPP

#include <roc_shmem/device/collectives/turns.hpp>
#include <roc_shmem/device/collectives/words.hpp>

namespace rocshmem::detail::device {
namespace {

// One group's pieces of a call. Groups must have runs of pieces in the order of their numbers: then the first
// unfinished piece has a resident group on every member, however few of them are resident at once.
//
// A number of `members` makes it lean, with no loops: the group has one piece, and just one thread for each word of it.
// Where a thread handles a word for each member, those must be whole.
template <class Group, rs_collective_kind kind, class Math, class Cells, int members = 0>
struct Packets {
  const rs_packet_plan &plan;
  Cells cells;  // gives those of the plan, by member
  const Packing &packing;
  uint32_t first_piece, end_piece;
  Epoch epoch;
  uint32_t flag;

  RS_DEVICE void send() const {
    if (!is_lean && !packing.stride) return send_to_all();
    for_each_word([&](uint32_t place, uint32_t sent, int room) RS_INLINED {
      if (is_lean && !packing.stride) {
        const uint64_t word = read<false>(place, room);
        return post_to_all(cell_offset(epoch.parity(), 0, sent), word);
      }
      Words words = {size()};
      across(packing.stride, place, room,
             [&](int member, uint32_t at, int left) RS_INLINED { words.of[member] = read(at, left); });
      const uint32_t offset = cell_offset(epoch.parity(), 0, sent);
      words.for_each([&](int member) RS_INLINED { post(member, offset, words.of[member]); });
    });
  }

  // The group must have synchronized since it sent, because dest may overlap source.
  RS_DEVICE void receive(const Subject &subject, const Math &math, int root) const {
    const uint32_t number = arch::uniform(epoch.number());
    bool has_failed = false;
    RS_UNROLL(1)
    for (uint32_t hop = 0; hop <= (combines && packing.is_divided); hop++)
      for_each_word([&](uint32_t place, uint32_t sent, int room) RS_INLINED {
        // Or each piece would wait long before it found that out again.
        if (!is_lean && has_failed) return;
        const Words words = take(subject, number, cell_offset(number % 2, hop, sent), has_failed);
        if (kind == RS_SYNC) return;
        if (!combines || hop == 1) {
          return across(combines ? packing.piece : packing.bytes, place, room,
                        [&](int member, uint32_t at, int left) RS_INLINED { write(at, words.of[member], left); });
        }
        uint64_t result = 0;
        if constexpr (is_broadcast(kind))
          result = words.pick(root);
        else if constexpr (combines)
          math.with_combiner(false, [&](auto combiner) RS_INLINED {
            result = words.fold(combiner, math.divides() ? (float)size() : 1);
          });
        if (packing.is_divided)
          post_to_all(cell_offset(number % 2, 1, sent), result);
        else
          write<false>(place, result, room);
      });
  }

 private:
  static constexpr bool is_lean = members != 0, combines = kind >= RS_REDUCE || is_broadcast(kind);
  static constexpr unsigned second_packet = RS_WORDS_IN_CELL;

  // Afresh each time, or the compiler would keep every comparison with it in registers of its own.
  RS_DEVICE int size() const { return is_lean ? members : (int)arch::uniform(arch::fresh((uint32_t)plan.size)); }

  template <bool is_whole = is_lean>
  RS_DEVICE uint64_t read(uint32_t place, int room) const {
    if (kind == RS_SYNC || (is_broadcast(kind) && !packing.reads)) return 0;
    if (is_whole) return room > 0 ? arch::read<uint64_t>(packing.source + place) : 0;
    return read_word(packing.source + place, room);
  }
  template <bool is_whole = is_lean>
  RS_DEVICE void write(uint32_t place, uint64_t word, int room) const {
    if (is_broadcast(kind) && !packing.writes) return;
    if (!is_whole) return write_word(packing.dest + place, word, room);
    if (room > 0) arch::write(packing.dest + place, word);
  }
  // Calls `visit(member, place, room)` for each member's word, given the first's.
  template <class Visit>
  RS_DEVICE void across(uint32_t stride, uint32_t place, int room, Visit visit) const {
    // Afresh, or the compiler would keep every multiple of these in a register.
    const uint32_t step = arch::fresh(stride), shrink = combines && packing.is_divided ? step : 0;
    Words{size()}.for_each([&](int member)
                               RS_INLINED { visit(member, place + member * step, room - (int)(member * shrink)); });
  }

  // Calls `visit(place, sent, room)` for this thread's words: where the first member's is in the buffer, how many bytes
  // go to a member before it, and how many are left of the span from there.
  template <class Visit>
  RS_DEVICE void for_each_word(Visit visit) const {
    const auto visit_at = [&](uint32_t number, uint32_t offset) RS_INLINED {
      visit(number * packing.span + offset, number * packing.piece + offset, (int)(packing.left_of(number) - offset));
    };
    if constexpr (is_lean) {
      visit_at(first_piece, Group::rank() * word_bytes);
    } else {
      RS_UNROLL(1)
      for (uint32_t number = first_piece; number < end_piece; number++) {
        RS_UNROLL(1)
        for (uint32_t offset = Group::rank() * word_bytes; offset < packing.bytes_in(number);
             offset += Group::size() * word_bytes)
          visit_at(number, offset);
      }
    }
  }

  // Each thread has several loads in flight, since a load that follows a store to a peer also waits for that store.
  RS_DEVICE void send_to_all() const {
    constexpr unsigned depth = kind == RS_SYNC ? 1 : 4;
    const uint32_t row = Group::size() * word_bytes, bytes = lesser(end_piece * packing.piece, packing.bytes),
                   end = bytes ? bytes : 1;
    RS_UNROLL(1)
    for (uint32_t start = first_piece * packing.piece + Group::rank() * word_bytes; start < end; start += depth * row) {
      uint64_t words[depth];
      RS_UNROLL(4)
      for (unsigned i = 0; i < depth; i++) words[i] = read(start + i * row, (int)(bytes - (start + i * row)));
      RS_UNROLL(1)
      for (uint32_t sent = start; sent < lesser(end, start + depth * row); sent += row) {
        post_to_all(cell_offset(epoch.parity(), 0, sent), words[0]);
        RS_UNROLL(4)
        for (unsigned i = 1; i < depth; i++) words[i - 1] = words[i];
      }
    }
  }

  // From a sender's first cell to the first packet of a word.
  RS_DEVICE uint32_t cell_offset(uint32_t parity, uint32_t hop, uint32_t sent) const {
    const uint32_t word = sent / word_bytes;
    return (parity * 2 + hop) * plan.inbox_bytes + word / RS_WORDS_IN_CELL * (size() * RS_CELL_BYTES) +
           word % RS_WORDS_IN_CELL * word_bytes;
  }

  RS_DEVICE void post(int member, uint32_t offset, uint64_t word) const {
    uint64_t *packets = (uint64_t *)(cells(member) + offset);
    arch::store(packets, (uint64_t)flag << 32 | (uint32_t)word);
    arch::store(packets + second_packet, (uint64_t)flag << 32 | word >> 32);
  }
  RS_DEVICE void post_to_all(uint32_t offset, uint64_t word) const {
    Words{size()}.for_each([&](int member) RS_INLINED { post(member, offset, word); });
  }

  RS_DEVICE Words take(const Subject &subject, uint32_t number, uint32_t offset, bool &has_failed) const {
    constexpr int most = is_lean ? members : RS_MOST_IN_CLIQUE;
    const auto packets = [&](int member) RS_INLINED {
      return (uint64_t *)(plan.inboxes + (uint32_t)(member * RS_CELL_BYTES) + offset);
    };
    Words words = {size()};
    has_failed = !await<true>(subject, [&](uint64_t &seen) RS_INLINED {
      // Looking at the last member's packets again costs less than a branch for each member.
      const int last = size() - 1;
      uint32_t difference = 0;
      RS_UNROLL(8)
      for (int member = 0; member < most; member++) {
        const uint64_t *cell = packets(lesser(member, last)), first = arch::load(cell),
                       second = arch::load(cell + second_packet);
        difference |= ((uint32_t)(first >> 32) ^ flag) | ((uint32_t)(second >> 32) ^ flag);
        words.of[member] = second << 32 | (uint32_t)first;
      }
      seen = number;
      return !difference;
    });
    // This frees the flags' registers.
    RS_UNROLL(8)
    for (int member = 0; member < most && !is_lean; member++) words.of[member] = settled(words.of[member]);
    words.for_each([&](int member) RS_INLINED {
      arch::store(packets(member), uint64_t{0});
      arch::store(packets(member) + second_packet, uint64_t{0});
    });
    return words;
  }
};

// Makes a kernel's call in packets if it can go so, and says whether it could. The first group has the team's turn.
template <class Group, rs_collective_kind kind, class Math>
RS_DEVICE bool try_packets(const char *name, const rs_collective &call, const Math &math, Share share,
                           uint32_t digest) {
  const Team team(call.team);
  const rs_packet_plan *stored = &team.plan()->packets;
  const rs_packet_plan plan = {arch::constant(&stored->size),
                               arch::constant(&stored->rank),
                               arch::constant(&stored->inbox_bytes),
                               arch::constant(&stored->most_bytes),
                               arch::constant(&stored->piece_bytes),
                               arch::constant(&stored->one_hop_bytes),
                               {},
                               arch::constant_pointer(&stored->inboxes)};
  const auto cells = [=](int member) RS_INLINED { return arch::constant_pointer(&stored->cells[member]); };
  const Packing packing = pack(plan, kind, call);
  if (!packing.pieces) return false;
  const uint32_t each = arch::uniform(divide_up(packing.pieces, share.count)), first = share.index * each;
  if constexpr (kind == RS_SYNC)
    release_for<Group>();
  else
    Group::sync();
  const Packets<Group, kind, Math, decltype(cells)> packets = {
      plan, cells, packing, first, lesser(first + each, packing.pieces), Epoch(turn_of(team)), digest | 1};
  packets.send();
  Group::sync();
  if (Group::rank() == 0) packets.epoch.count(turn_of(team), &team.entry()->last, digest, share);
  packets.receive({name, RS_REPORT_TEAM_WAIT, nullptr, team.index()}, math, call.detail);
  return true;
}

}  // namespace
}  // namespace rocshmem::detail::device

#endif
