// Large collectives of a clique whose buffers are symmetric. Members read and write each other's, so each byte
// crosses a link once and is never copied.
//
// Buffers may differ in kind and offset among members. So in a channel's first step, a member that can take part offers
// the network's addresses of its buffers, and any other sends its first staged pieces. If all have offered, they do the
// channel's share of the call here. If none has, the staged call has lost nothing. Otherwise all take that step again,
// staged.
#ifndef ROC_SHMEM_DEVICE_DIRECT_HPP
#define ROC_SHMEM_DEVICE_DIRECT_HPP

#include <roc_shmem/device/collectives/channel.hpp>
#include <roc_shmem/device/collectives/fold.hpp>
#include <roc_shmem/device/collectives/turns.hpp>

namespace rocshmem::detail::device {
namespace {

// A fold reads whole vectors, and so perhaps beyond its input. Coarse-grained memory is current only when a kernel
// starts, so it serves only a kernel that does nothing but this call.
RS_DEVICE bool can_offer(const void *buffer, size_t bytes, bool is_whole_vectors, bool is_whole_kernel) {
  if (!bytes) return true;
  const Segment segment = segment_of<false>(buffer, bytes + (is_whole_vectors ? 0 : sizeof(Vector) - 1));
  return segment.is_found() && (is_whole_kernel || !segment.is_coarse());
}

// The two protocols give a channel different bytes, so all of a call's channels must take the same. Its wavefronts may
// find different lists of segments, which the host changes meanwhile. So the first workgroup to ask decides for all.
RS_DEVICE bool decide(Team team, unsigned groups, bool can) {
  if (groups > 1 && Workgroup::rank() == 0) {
    const uint64_t earlier = arch::compare_swap<arch::device>(&turn_of(team)->order, uint64_t{0}, uint64_t{2} | can);
    if (earlier) can = earlier & 1;
  }
  return arch::uniform(Workgroup::share(can));
}

// What this member says in each channel's first step. Only a workgroup has memory of its own for the peers' addresses.
template <class Group, rs_collective_kind kind>
RS_DEVICE Answers answer_to(const rs_collective &call, unsigned groups) {
  const Team team(call.team);
  if (!is_regular(kind) || !arch::constant(&team.plan()->packets.size)) return no_answers;
  const Footprint bytes = footprint_of(kind, call, team.size(), team.rank());
  // In place, nobody may write to what another member reads.
  const size_t own_block = kind == RS_REDUCE_SCATTER ? (size_t)team.rank() * bytes.dest : 0;
  const bool is_safe = kind == RS_FCOLLECT || !overlap(call.dest, bytes.dest, call.source, bytes.source) ||
                       (kind != RS_ALLTOALL && call.dest == (const char *)call.source + own_block);
  const bool is_whole_vectors = call.count * call.size % sizeof(Vector) == 0;
  const bool can =
      std::is_same<Group, Workgroup>::value && is_safe && !is_strided(kind, call) &&
      (kind == RS_ALLTOALL || can_offer(call.source, bytes.source, is_whole_vectors, RS_IS_LIBRARY_UNIT)) &&
      (kind == RS_REDUCE_SCATTER || can_offer(call.dest, bytes.dest, true, RS_IS_LIBRARY_UNIT && call.kind != RS_NORM));
  return std::is_same<Group, Workgroup>::value && decide(team, groups, can) ? offers : declines;
}

// The sender of an offer may have given up on a failed job since, and put a later step's data in its place. That would
// not match the seal.
struct Offer {
  uint64_t source, dest, seal;

  RS_DEVICE uint64_t seal_for(uint64_t flag) const { return (source * 0x9e3779b97f4a7c15 + dest) ^ flag; }
};

// It names only the buffers that other members use, since the rest may be in no segment.
template <rs_collective_kind kind, class Group>
RS_DEVICE void send_offers(const rs_collective &call, const Channel<Group> &channel) {
  const bool is_root = is_broadcast(kind) && Team(call.team).rank() == call.detail;
  Offer offer = {is_root || kind >= RS_REDUCE ? network_address(call.source) : 0,
                 !is_root && kind != RS_REDUCE_SCATTER ? network_address(call.dest) : 0, 0};
  offer.seal = offer.seal_for(channel.flag_value(Level::outer, 1));
  RS_UNROLL(1)
  for (int member = (int)Group::rank(); member < channel.size(Level::outer); member += (int)Group::size()) {
    uint64_t *words = (uint64_t *)channel.outboxes(Level::outer)(member);
    arch::write(words, offer.source), arch::write(words + 1, offer.dest), arch::write(words + 2, offer.seal);
  }
}

// The members' buffers, as offsets from the team's scratch. They are kept in LDS, since a load from memory would wait
// for the stores to peers that come before it.
class Buffers {
 public:
  RS_DEVICE Buffers(Team team, const Channel<Workgroup> &channel) : base_(team.scratch_at(0)) {
    bool is_broken = false;
    RS_UNROLL(1)
    for (int member = (int)Workgroup::rank(); member < team.size(); member += (int)Workgroup::size()) {
      const uint64_t *words = (const uint64_t *)channel.inboxes(Level::outer)(member);
      const Offer offer = {arch::read<uint64_t>(words), arch::read<uint64_t>(words + 1),
                           arch::read<uint64_t>(words + 2)};
      const char *source = mapped_at(team.pe_of(member), offer.source),
                 *dest = mapped_at(team.pe_of(member), offer.dest);
      offsets(member)[0] = (uintptr_t)source - (uintptr_t)base_,
      offsets(member)[1] = (uintptr_t)dest - (uintptr_t)base_;
      is_broken |= !source || !dest || offer.seal != offer.seal_for(channel.flag_value(Level::outer));
    }
    are_whole_ = !arch::uniform(Workgroup::share(Workgroup::is_among_first(1) && Wave::any(is_broken)));
  }

  RS_DEVICE bool are_whole() const { return are_whole_; }
  RS_DEVICE const char *source(int member) const { return displaced(base_, (int64_t)uniform_wide(offsets(member)[0])); }
  RS_DEVICE char *dest(int member) const { return displaced(base_, (int64_t)uniform_wide(offsets(member)[1])); }

 private:
  static RS_DEVICE uint64_t *offsets(int member) {
    __shared__ uint64_t table[RS_MOST_IN_CLIQUE][2];
    return table[member];
  }

  char *base_;
  bool are_whole_;
};

// Calls `visit(start, bytes)` for the channel's share of a part of so many bytes, in stretches whose length fits 32
// bits.
template <class Visit>
RS_DEVICE void for_share_of(size_t bytes, Share part, Share share, Visit visit) {
  size_t start = uniform_wide(part.start(bytes) + share.start(part.length(bytes)));
  RS_UNROLL(1)
  for (size_t left = uniform_wide(share.length(part.length(bytes))); left;) {
    const unsigned length = arch::uniform((unsigned)lesser(left, size_t{1} << 30));
    visit(start, length);
    start += length, left -= length;
  }
}

template <class Output>
RS_DEVICE void copy_to_each(int outputs, Output output, const char *input, unsigned bytes) {
  RS_UNROLL(1)
  for (unsigned offset = Workgroup::rank() * sizeof(Vector); offset < bytes;
       offset += Workgroup::size() * sizeof(Vector)) {
    const Vector data = arch::read<Vector>(input + offset);
    RS_UNROLL(1)
    for (int i = 0; i < outputs; i++) write_within(output(i) + offset, data, bytes - offset);
  }
}

// All members have offered. The caller takes one more step, after which their buffers are their own again.
template <rs_collective_kind kind, class Math>
RS_DEVICE void run_direct(const rs_collective &call, const Math &math, const Channel<Workgroup> &channel,
                          unsigned channels) {
  const Team team(call.team);
  const Buffers buffers(team, channel);
  if (!buffers.are_whole()) return;
  const Share share = {channel.number(), channels};
  const size_t bytes = call.count * call.size, own_block = (size_t)team.rank() * bytes;
  if constexpr (kind == RS_ALLTOALL) {
    channel.for_each_member(Level::outer, [&](int member, Share of_wave) RS_INLINED {
      const size_t start = share.start(bytes) + of_wave.start(share.length(bytes));
      copy<Wave>(buffers.dest(member) + own_block + start, (const char *)call.source + (size_t)member * bytes + start,
                 of_wave.length(share.length(bytes)));
    });
  } else if constexpr (kind == RS_FCOLLECT) {
    for_share_of(bytes, {}, share, [&](size_t start, unsigned length) RS_INLINED {
      copy_to_each(
          team.size(), [&](int i) RS_INLINED { return buffers.dest(i) + own_block + start; },
          (const char *)call.source + start, length);
    });
  } else if constexpr (is_broadcast(kind)) {
    // Each of the others fetches a part and passes it on, so that the root's links carry no more than theirs.
    const int root = call.detail, others = team.size() - 1;
    const Share part = {(unsigned)(team.rank() - (team.rank() > root)), (unsigned)others};
    if (team.rank() != root)
      for_share_of(bytes, part, share, [&](size_t start, unsigned length) RS_INLINED {
        copy_to_each(
            others, [&](int i) RS_INLINED { return buffers.dest(i + (i >= root)) + start; },
            buffers.source(root) + start, length);
      });
    else if (kind == RS_BROADCAST && call.dest != call.source)
      copy<Workgroup>((char *)call.dest + share.start(bytes), (const char *)call.source + share.start(bytes),
                      share.length(bytes));
  } else {
    constexpr bool scatters = kind == RS_REDUCE_SCATTER;
    const Share part = scatters ? Share() : Share{(unsigned)team.rank(), (unsigned)team.size()};
    for_share_of(bytes, part, share, [&](size_t start, unsigned length) RS_INLINED {
      const auto output = [&](int i) RS_INLINED { return (scatters ? (char *)call.dest : buffers.dest(i)) + start; };
      const auto input = [&](int i) RS_INLINED { return buffers.source(i) + (scatters ? own_block : 0) + start; };
      math.with_combiner(false, [&](auto combiner) RS_INLINED {
        fold<Workgroup>(combiner, scatters ? 1 : team.size(), output, team.size(), input, length,
                        math.divides() ? (float)team.size() : 1);
      });
    });
  }
}

}  // namespace
}  // namespace rocshmem::detail::device

#endif
