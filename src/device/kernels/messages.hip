// The kernel of sends and receives. A message is cut into pieces, which take the channels in turn. On each channel a
// sender has two slots in the receiver's scratch.
//
// A workgroup never waits for one message: it moves whichever pieces can move. It starts on one channel, and takes over
// those that nobody has claimed whenever it is stuck. So no order of messages can deadlock, and one workgroup can
// finish the call alone.
#define RS_IS_LIBRARY_UNIT true
#include <roc_shmem/device/collectives/links.hpp>
#include <roc_shmem/device/collectives/turns.hpp>
#include <roc_shmem/device/core/copy.hpp>

#include "launch.hpp"

using namespace rocshmem::detail;
using namespace rocshmem::detail::device;

namespace rs_kernels {
namespace {

// A slot's flag is the number of its piece above the length of that piece's message.
constexpr unsigned length_bits = 40;
static_assert(RS_MOST_GPU_BYTES >> length_bits == 0);

// How far a queue has come on one channel.
struct Cursor {
  int32_t message;  // -1 at the queue's end
  uint32_t piece;
};

// A step looks at so many queues, with a thread for each.
constexpr unsigned step_queues = 64;

// The cursors follow it, by channel and then by queue.
struct Progress {
  uint32_t ready_count, ready[step_queues];  // the queues that move in this step
  uint32_t sequences[step_queues];           // of their pieces, among all of their channel's
  uint32_t unfinished;                       // one of the messages

  RS_DEVICE Cursor *cursors() { return reinterpret_cast<Cursor *>(this + 1); }
};
static_assert(sizeof(Progress) + RS_MOST_MESSAGE_QUEUES * sizeof(Cursor) <= 48 << 10, "every GPU has that much");

// A kernel that chose between the two at run time would copy its arguments to scratch.
template <bool has_list>
RS_DEVICE const rs_stream_message &message_at(const rs_message_launch &call, uint32_t index) {
  if constexpr (has_list)
    return call.list[index];
  else
    return call.messages[index];
}

// That piece or, if its message is too short, the queue's next piece on the channel.
template <bool has_list>
RS_DEVICE Cursor seek(const rs_message_launch &call, unsigned channel, int32_t message, uint32_t piece) {
  for (; message >= 0 && piece >= message_at<has_list>(call, (uint32_t)message).pieces; piece = channel)
    message = message_at<has_list>(call, (uint32_t)message).next;
  return {message, piece};
}

// One queue on one channel.
template <bool has_list>
struct Strand {
  const rs_message_launch &call;
  Progress &progress;
  Team team;
  unsigned channel, queue;

  RS_DEVICE Cursor &cursor() const { return progress.cursors()[channel * call.queues + queue]; }
  RS_DEVICE uint32_t &sequence() const { return progress.sequences[queue % step_queues]; }
  RS_DEVICE const rs_stream_message &message() const { return message_at<has_list>(call, (uint32_t)cursor().message); }
  RS_DEVICE uint64_t start() const { return (uint64_t)cursor().piece * call.slot_bytes; }
  RS_DEVICE uint32_t length() const { return (uint32_t)lesser<uint64_t>(message().bytes - start(), call.slot_bytes); }

  // What concerns that member, in this PE's scratch or, by a Way, in the peer's.
  RS_DEVICE uint32_t place(int rank) const { return (uint32_t)rank * call.channels + channel; }
  RS_DEVICE rs_message_line *line(int rank) const {
    return (rs_message_line *)((char *)team.scratch() + call.lines) + place(rank);
  }
  RS_DEVICE char *slot(int rank, uint32_t number) const {
    return (char *)team.scratch() + call.boxes + (uint64_t)(place(rank) * call.slots + number) * call.slot_bytes;
  }
  RS_DEVICE char *outbox() const { return slot(message().rank, 2); }

  RS_DEVICE bool can_move(const char *name) const {
    uint32_t &sequence = this->sequence();
    const rs_message_line *own = line(message().rank);
    if (message().is_send) return (sequence = arch::load(&own->sent)) - (uint32_t)arch::load(&own->freed) < 2;
    sequence = arch::load(&own->received);
    const uint64_t flag = arch::load(&own->full[sequence % 2]), length = flag % ((uint64_t)1 << length_bits);
    if (flag - length != (uint64_t)(sequence + 1) << length_bits) return false;
    if (length != message().bytes)
      fault({name, RS_REPORT_UNEQUAL_LENGTHS, nullptr, length, 0, (uint32_t)message().rank}, message().bytes);
    return length == message().bytes;
  }

  RS_DEVICE void copy_piece(Share share) const {
    const Way way = team.way_to(message().rank);
    const uint32_t number = sequence() % 2, bytes = length(), offset = share.start(bytes);
    char *const own = (char *)message().buffer + start() + offset;
    char *const box = offset + (!message().is_send ? slot(message().rank, number)
                                : way.is_mapped()  ? way.mapped(slot(team.rank(), number))
                                                   : outbox());
    copy<Wave>(arch::global(message().is_send ? box : own), arch::global(message().is_send ? own : box),
               share.length(bytes));
  }

  RS_DEVICE void tell_peer() const {
    const bool is_send = message().is_send;
    const uint32_t sequence = this->sequence();
    rs_message_line *const own = line(message().rank), *const theirs = line(team.rank());
    arch::store(is_send ? &own->sent : &own->received, sequence + 1);
    send_piece(team.way_to(message().rank), slot(team.rank(), sequence % 2), team.way_to(team.rank()).address(outbox()),
               is_send ? length() : 0, is_send ? &theirs->full[sequence % 2] : &theirs->freed,
               is_send ? (uint64_t)(sequence + 1) << length_bits | message().bytes : sequence + 1);
    cursor() = seek<has_list>(call, channel, cursor().message, cursor().piece + call.channels);
  }
};

enum class Step { finished, stuck, moved };

// Moves one piece of each queue that can move on the channel, with one acquire and one release for all.
template <bool has_list>
RS_DEVICE Step take_step(const char *name, const rs_message_launch &call, unsigned channel, unsigned first_queue,
                         Progress &progress) {
  const Team team(call.team);
  const Strand<has_list> own = {call, progress, team, channel, first_queue + Workgroup::rank()};
  const bool is_unfinished = Workgroup::rank() < step_queues && own.queue < call.queues && own.cursor().message >= 0;
  if (Workgroup::rank() == 0) progress.ready_count = 0;
  if (!__syncthreads_or(is_unfinished)) return Step::finished;
  if (is_unfinished) progress.unfinished = (uint32_t)own.cursor().message;
  const bool is_ready = is_unfinished && own.can_move(name);
  if (is_ready) progress.ready[atomicAdd(&progress.ready_count, 1u)] = own.queue;
  // Pairs with the sender's release below.
  if (is_ready && !own.message().is_send) arch::acquire();
  if (!__syncthreads_or(is_ready)) return Step::stuck;

  const unsigned count = arch::uniform(progress.ready_count);
  const unsigned shares = Workgroup::subgroups() > count ? arch::uniform(Workgroup::subgroups() / count) : 1;
  RS_UNROLL(1)
  for (unsigned item = Workgroup::subgroup(); item < count * shares; item += Workgroup::subgroups())
    Strand<has_list>{call, progress, team, channel, arch::uniform(progress.ready[item % count])}.copy_piece(
        {arch::uniform(item / count), shares});
  Workgroup::meet();
  if (is_ready && own.message().is_send) arch::release();
  if (is_ready) own.tell_peer();
  Workgroup::meet();
  return Step::moved;
}

// Returns the bit of a channel that no workgroup had, or zero.
RS_DEVICE uint32_t claim_channel(const rs_message_launch &call) {
  uint32_t *dealt = &turn_of(Team(call.team))->message_channels;
  const uint32_t channel =
      1 + arch::uniform(Workgroup::share(Workgroup::rank() == 0 ? arch::fetch_add<arch::device>(dealt, 1u) : 0));
  return channel < call.used_channels ? 1u << channel : 0;
}

// The last workgroup to leave readies the counts for the team's next call.
RS_DEVICE void leave(const rs_message_launch &call) {
  rs_turn *turn = turn_of(Team(call.team));
  if (Workgroup::rank() != 0 || arch::fetch_add<arch::device>(&turn->message_groups, 1u) + 1 < gridDim.x) return;
  arch::store<arch::device>(&turn->message_channels, 0u);
  arch::store<arch::device>(&turn->message_groups, 0u);
}

}  // namespace

__global__ void list_kernel(rs_message_launch part, rs_device_state job_state) {
  arch::keep_last_argument(job_state);
  if (threadIdx.x < part.count) part.list[threadIdx.x] = part.messages[threadIdx.x];
}

template <bool has_list>
__global__ void __launch_bounds__(collective_threads)
    messages_kernel(const char *name, rs_message_launch call, rs_device_state job_state) {
  arch::keep_last_argument(job_state);

  // On the cpu platform a static one would be thread-local, and too large for a library that is loaded late.
  extern __shared__ uint32_t shared_words[];
  Progress &progress = *reinterpret_cast<Progress *>(shared_words);
  RS_UNROLL(1)
  for (unsigned channel = 0; channel < call.used_channels && Workgroup::rank() < step_queues; channel++)
    for (unsigned queue = Workgroup::rank(); queue < call.queues; queue += step_queues)
      progress.cursors()[channel * call.queues + queue] = seek<has_list>(call, channel, (int32_t)queue, channel);
  const bool has_several = call.used_channels > 1;
  uint32_t owned = blockIdx.x == 0 ? 1 : claim_channel(call), idle = 0;
  bool may_claim = has_several;
  LongWait long_wait;
  while (owned) {
    RS_UNROLL(1)
    for (uint32_t rest = owned; rest; rest &= rest - 1) {
      const unsigned channel = (unsigned)__ffs((int)rest) - 1;
      Step step = Step::finished;
      RS_UNROLL(1)
      for (unsigned first = 0; first < call.queues; first += step_queues)
        if (const Step taken = take_step<has_list>(name, call, channel, first, progress); taken > step) step = taken;
      if (step == Step::finished) owned &= ~(1u << channel);
      if (step != Step::stuck) idle = 0, long_wait = {};
    }
    if (may_claim && (!owned || idle > 16)) {
      const uint32_t further = claim_channel(call);
      owned |= further, may_claim = further;
    }
    if (idle++) arch::pause();
    if (idle % 128) continue;
    const rs_stream_message &awaited = message_at<has_list>(call, progress.unfinished);
    const Subject subject = {name,          RS_REPORT_MESSAGE_WAIT, nullptr,
                             awaited.bytes, awaited.is_send,        (uint32_t)awaited.rank};
    if (Workgroup::share(Workgroup::rank() == 0 && long_wait.attend(subject, 0, idle % 1024 == 0))) break;
  }
  arch::resume();
  if (has_several) leave(call);
}

}  // namespace rs_kernels
using namespace rs_kernels;

hipError_t rs_load_messages() { return load(list_kernel); }

hipError_t rs_enqueue_messages(const char *call, rs_message_launch *whole, const rs_stream_message *messages,
                               unsigned groups, rs_launch on) {
  rs_launch before = on;
  before.end = nullptr;
  size_t bytes = 0;
  for (uint32_t i = 0; i < whole->count; i++) {
    const uint32_t place = i % RS_MESSAGES_IN_LAUNCH;
    bytes += (whole->messages[place] = messages[i]).bytes;
    if (!whole->list || (place + 1 < RS_MESSAGES_IN_LAUNCH && i + 1 < whole->count)) continue;
    rs_message_launch part = *whole;
    part.list += i - place, part.count = place + 1;
    if (const hipError_t error = launch(list_kernel, 1, RS_MESSAGES_IN_LAUNCH, before, part)) return error;
  }
  return launch_sharing(sizeof(Progress) + sizeof(Cursor) * whole->used_channels * whole->queues,
                        whole->list ? messages_kernel<true> : messages_kernel<false>, groups,
                        bytes > 4096 ? collective_threads : step_queues, on, host_name(call), *whole);
}
