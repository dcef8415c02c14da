#include "script.hpp"

namespace {

// What one member sends another in alltoallv; some pairs exchange nothing.
size_t uneven_count(size_t count, int from, int to) { return count * ((from * 2 + to) % 4) / 3; }

// Blocks lie in reverse order in the source, and with a gap between them in the dest.
size_t source_start(size_t count, int to, int members) { return (members - 1 - to) * count; }
size_t dest_start(size_t count, int from) { return from * (count + 1); }

bool is_reduction(Kind kind) { return kind >= Kind::reduce; }

}  // namespace

Script::Script(roc_shmem_team_t team, Element element)
    : team_(team), element_(element), member_(roc_shmem_team_my_pe(team)), members_(roc_shmem_team_n_pes(team)) {}

Script &Script::add(Kind kind, size_t count, int detail, bool in_place) {
  if (member_ < 0) return *this;
  const bool one_block = kind == Kind::broadcast || (is_reduction(kind) && kind != Kind::reduce_scatter);
  const size_t elements = (one_block ? 1 : members_) * (count + 1) * (kind == Kind::alltoalls ? dest_stride : 1);
  // The odd element leaves every other call's buffers aligned to their type and no more.
  const size_t capacity = (elements + 1) * element_.size;
  if (kind == Kind::broadcast) detail %= members_;
  calls_.push_back({kind, count, detail, bytes_, bytes_ + (in_place ? 0 : capacity), capacity});
  bytes_ += (in_place ? 1 : 2) * capacity;
  return *this;
}

Script &Script::place(Memory memory, size_t skew) {
  place_ = memory, skew_ = skew;
  return *this;
}

size_t Script::source_count(const Call &call, int member) const {
  switch (call.kind) {
    case Kind::collect: return call.count * ((member + 2) % 3) / 2;
    case Kind::alltoalls: return call.count * members_ * source_stride;
    case Kind::alltoall:
    case Kind::alltoallv:
    case Kind::reduce_scatter: return call.count * members_;
    default: return call.count;
  }
}

Bytes Script::source_of(const Call &call, int member, uint64_t seed) const {
  const size_t bytes = source_count(call, member) * element_.size;
  uint64_t random = seed << 48 ^ call.dest << 8 ^ member;
  if (!is_reduction(call.kind)) return random_bytes(random, bytes);
  Bytes source(bytes);
  random = next_random(&random);
  for (size_t at = 0; at < source.size(); at += element_.size) {
    element_.make(&source[at], next_random(&random), call.detail);
  }
  return source;
}

// Returns how far into `dest` the result reaches.
size_t Script::model(const Call &call, uint64_t seed, unsigned char *dest) const {
  const size_t size = element_.size, count = call.count, block = count * size;
  size_t end = 0;
  const auto place = [&](size_t at, const unsigned char *from, size_t bytes) {
    if (bytes) memcpy(dest + at, from, bytes);
    end = at + bytes;
  };
  if (call.kind == Kind::exscan && member_ == 0) place(0, Bytes(block).data(), block);
  for (int from = 0; from < members_; from++) {
    const Bytes source = source_of(call, from, seed);
    const unsigned char *data = source.data();
    switch (call.kind) {
      case Kind::broadcast:
        if (from == call.detail && from != member_) place(0, data, block);
        break;
      case Kind::collect:
      case Kind::fcollect: place(end, data, source.size()); break;
      case Kind::alltoall: place(end, data + member_ * block, block); break;
      case Kind::alltoalls:
        for (size_t i = 0; i < count; i++) {
          place((from * count + i) * dest_stride * size, data + (member_ * count + i) * source_stride * size, size);
        }
        break;
      case Kind::alltoallv:
        place(dest_start(count, from) * size, data + source_start(count, member_, members_) * size,
              uneven_count(count, from, member_) * size);
        break;
      default:
        if ((call.kind == Kind::inscan && from > member_) || (call.kind == Kind::exscan && from >= member_)) break;
        if (call.kind == Kind::reduce_scatter) data += member_ * block;
        if (from == 0) place(0, data, block);
        for (size_t at = 0; from > 0 && at < block; at += size) element_.combine(dest + at, data + at, call.detail);
    }
  }
  return end;
}

Steps Script::load(uint64_t seed) {
  if (!memory_) {
    // Other PEs may be allocating from the heap.
    if (place_ != Memory::heap) unused_heap_ = std::make_unique<Region>(0, Memory::heap);
    memory_ = std::make_unique<Region>(bytes_, place_, skew_);
    expected_ = std::make_unique<Region>(bytes_, Memory::pinned);
    steps_ = std::make_unique<Array<Step>>(calls_.size(), Memory::pinned);
    tables_ = std::make_unique<Array<size_t>>(calls_.size() * 4 * job.pes, Memory::pinned);
  }
  Bytes initial(bytes_, guard_byte);
  unsigned char *base = memory_->bytes(), *expected = expected_->bytes();
  for (size_t i = 0; i < calls_.size(); i++) {
    const Call &call = calls_[i];
    const Bytes source = source_of(call, member_, seed);
    if (!source.empty()) memcpy(&initial[call.source], source.data(), source.size());
    memcpy(expected + call.dest, &initial[call.dest], call.source + call.capacity - call.dest);

    size_t *dest_counts = tables_->data() + i * 4 * job.pes, *dest_starts = dest_counts + job.pes;
    size_t *source_counts = dest_starts + job.pes, *source_starts = source_counts + job.pes;
    for (int other = 0; other < members_; other++) {
      dest_counts[other] = uneven_count(call.count, other, member_);
      dest_starts[other] = dest_start(call.count, other);
      source_counts[other] = uneven_count(call.count, member_, other);
      source_starts[other] = source_start(call.count, other, members_);
    }
    steps_->data()[i] = {call.kind,        call.detail,          source_count(call, member_),
                         base + call.dest, base + call.source,   model(call, seed, expected + call.dest),
                         source.size(),    expected + call.dest, dest_counts,
                         dest_starts,      source_counts,        source_starts};
    if (call.kind != Kind::collect) steps_->data()[i].count = call.count;
  }
  memory_->write(initial.data());
  return {team_, steps_->data(), int(calls_.size())};
}

void Script::check(bool spoiled) const {
  const Bytes actual = memory_->read();
  Bytes expected(expected_->bytes(), expected_->bytes() + bytes_);
  for (size_t i = 0; i < calls_.size(); i++) {
    const Call &call = calls_[i];
    const size_t source_bytes = steps_->data()[i].source_bytes;
    if (spoiled && call.source != call.dest && source_bytes) {
      expected[call.source] = expected[call.source + source_bytes - 1] = guard_byte;
    }
    if (memcmp(&actual[call.dest], &expected[call.dest], call.source + call.capacity - call.dest) == 0) continue;
    for (size_t at = call.dest; at < call.source + call.capacity; at++) {
      CHECK_THAT(actual[at] == expected[at] || at % element_.size >= element_.significant,
                 "member %d of %d, step %zu (kind %d, count %zu, detail %d): byte %zu of %s is %#x, not %#x", member_,
                 members_, i, int(call.kind), call.count, call.detail, (at - call.dest) % call.capacity,
                 at < call.dest + call.capacity ? "dest" : "source", actual[at], expected[at]);
    }
  }
}

void perform(Steps script, HostCall call, hipStream_t stream) {
  for (int i = 0; i < script.count; i++) CHECK_EQUAL(call(script.team, script.steps[i], stream), 0);
}

void perform_and_check(Script &script, HostCall call) {
  const Steps steps = script.load();
  roc_shmem_sync_all();
  perform(steps, call);
  CHECK_HIP(hipDeviceSynchronize());
  script.check(false);
}
