// Barriers, and the collectives that move data.
#include "device/calls/harness/script.hpp"

namespace {

#define MOVE(CALL, prefix, suffix, T)                                                                           \
  T *dest = reinterpret_cast<T *>(s.dest);                                                                      \
  const T *source = reinterpret_cast<const T *>(s.source);                                                      \
  switch (s.kind) {                                                                                             \
    case Kind::broadcast: return CALL(prefix##broadcast##suffix, team, dest, source, s.count, s.detail);        \
    case Kind::collect: return CALL(prefix##collect##suffix, team, dest, source, s.count);                      \
    case Kind::fcollect: return CALL(prefix##fcollect##suffix, team, dest, source, s.count);                    \
    case Kind::alltoall: return CALL(prefix##alltoall##suffix, team, dest, source, s.count);                    \
    case Kind::alltoalls:                                                                                       \
      return CALL(prefix##alltoalls##suffix, team, dest, source, dest_stride, source_stride, s.count);          \
    default:                                                                                                    \
      return CALL(prefix##alltoallv##suffix, team, dest, s.dest_counts, s.dest_starts, source, s.source_counts, \
                  s.source_starts);                                                                             \
  }
#define PLAIN(function, ...) function(__VA_ARGS__)

// A different width at each scope. The wavefront's is a byte, so its buffers have every alignment.
template <Scope S>
using Moved = std::conditional_t<S == per_wave, unsigned char, std::conditional_t<S == per_thread, double, int>>;

struct Move {
  template <Scope S>
  ANYWHERE int operator()(Caller<S>, roc_shmem_team_t team, const Step &s) const {
    MOVE(SCOPED, roc_shmem_, , Moved<S>)
  }
};

void add_moves(Script &script, size_t count, int root) {
  script.add(Kind::broadcast, count, root);
  for (Kind kind : {Kind::collect, Kind::fcollect, Kind::alltoall, Kind::alltoallv}) script.add(kind, count);
  script.add(Kind::alltoall, count, 0, true);
  script.add(Kind::alltoalls, count > 1000 ? 1000 : count);
}

enum Meeting { barrier_all, sync_all, team_barrier, team_sync, meetings };

// In each round every member tells every other the round's number, and finds that all have told it. Two sets of slots
// alternate, since a member may be a round ahead.
struct Meetings {
  roc_shmem_team_t team;
  Meeting meeting;
  int *slots;
  int rounds;

  template <Scope S>
  ANYWHERE void operator()(Caller<S> self) const {
    const int member = roc_shmem_team_my_pe(team), members = roc_shmem_team_n_pes(team);
    if (self.index != self.count - 1 || member < 0) return;
    for (int round = 1; round <= rounds; round++) {
      int *set = slots + round % 2 * members;
      // From the last lanes, so that a barrier must complete more than its first lane's puts.
      for (int other = self.lanes - 1 - self.lane; other < members; other += self.lanes) {
        roc_shmem_int_p(&set[member], round, roc_shmem_team_translate_pe(team, other, ROC_SHMEM_TEAM_WORLD));
      }
      if (meeting == sync_all || meeting == team_sync) roc_shmem_quiet();
      switch (meeting) {
        case barrier_all: SCOPED(roc_shmem_barrier_all, ); break;
        case sync_all: SCOPED(roc_shmem_sync_all, ); break;
        case team_barrier: SCOPED(roc_shmem_barrier, team); break;
        default: SCOPED(roc_shmem_team_sync, team); break;
      }
      for (int other = self.lane; other < members; other += self.lanes) EXPECT(self.load(&set[other]), round);
    }
  }
};

// Every group makes the same calls. None finishes until PE 0 has seen two of its own begin, so some must overlap.
struct Crowd {
  int *begun, *dest, *source;
  bool moves;

  template <Scope S>
  __device__ void operator()(Caller<S> self) const {
    if (self.lane == 0 && roc_shmem_my_pe() == 0) roc_shmem_int_atomic_inc(begun, roc_shmem_n_pes() - 1);
    if (roc_shmem_my_pe() == roc_shmem_n_pes() - 1) SCOPED(roc_shmem_int_wait_until, begun, ROC_SHMEM_CMP_GE, 2);
    for (int round = 0; round < 5; round++) {
      if (moves)
        SCOPED(roc_shmem_int_fcollect, ROC_SHMEM_TEAM_WORLD, dest, source, 1);
      else
        SCOPED(roc_shmem_barrier_all, );
    }
  }
};

struct InvalidTeam {
  int *buffer;

  template <Scope S>
  ANYWHERE void operator()(Caller<S> self) const {
    const Step step = {Kind::fcollect,
                       0,
                       1,
                       reinterpret_cast<unsigned char *>(buffer),
                       reinterpret_cast<unsigned char *>(buffer),
                       0,
                       0,
                       nullptr,
                       nullptr,
                       nullptr,
                       nullptr,
                       nullptr};
    EXPECT(Move()(self, ROC_SHMEM_TEAM_INVALID, step) != 0, true);
  }
};

}  // namespace

CASE_AT_EACH_SCOPE(barriers) {
  const SubTeams teams;
  const auto check = [&](Meeting meeting, int team) {
    note("meeting %d of team %d at %s scope", meeting, team, name_of(S));
    const Array<int> slots(2 * job.pes);
    run<S>(Meetings{teams.all[team], meeting, slots, job.small ? 3 : 7});
  };
  check(barrier_all, 0);
  check(sync_all, 0);
  for (int team = 0; team < 5; team++) check(team % 2 == S % 2 ? team_barrier : team_sync, team);
}

CASE_AT_EACH_SCOPE(moves_of_every_size) {
  note("%s scope", name_of(S));
  const Counts counts = counts_for(sizeof(Moved<S>));
  Script script(ROC_SHMEM_TEAM_WORLD, element_of<Moved<S>>());
  int root = 0;
  for (size_t count : {counts.small, counts.medium, size_t(0), size_t(1)}) add_moves(script, count, root++);
  if (S != per_thread || !job.small) add_moves(script, counts.large, root++);
  add_moves(script, counts.small, root);
  play<S, Move>(script);
}

// A root never has to wait, so it can run far ahead of whatever scratch space holds its broadcasts.
CASE_AT_EACH_SCOPE(broadcasts_back_to_back) {
  note("%s scope", name_of(S));
  Script script(ROC_SHMEM_TEAM_WORLD, element_of<Moved<S>>());
  for (int i = 0; i < (job.small ? 8 : 40); i++) script.add(Kind::broadcast, i % 5 == 4 ? 100 : 1 + i % 3, i / 16);
  play<S, Move>(script);
}

CASE_AT_EACH_SCOPE(moves_on_several_teams) {
  note("%s scope", name_of(S));
  const Counts counts = counts_for(sizeof(Moved<S>));
  play_on_every_team<S, Move>(element_of<Moved<S>>(), [&](Script &script) {
    add_moves(script, counts.small, 1);
    if (!job.small) add_moves(script, counts.medium, 2);
  });
}

CASE(moves_of_every_type) {
  const auto check = [](const char *name, Element element, HostCall call) {
    note("%s", name);
    Script script(ROC_SHMEM_TEAM_WORLD, element);
    add_moves(script, 5, 1);
    perform_and_check(script, call);
  };
#define CHECK_TYPE(name, T, ...) \
  check(#name, element_of<T>(),  \
        [](roc_shmem_team_t team, const Step &s, hipStream_t) { MOVE(PLAIN, roc_shmem_##name##_, , T) });
  ORDERED_TYPES(CHECK_TYPE, )
  check("mem", element_of<unsigned char>(),
        [](roc_shmem_team_t team, const Step &s, hipStream_t) { MOVE(PLAIN, roc_shmem_, mem, void) });
}

CASE(groups_in_one_collective_take_turns) {
  const Array<int> begun(2), dest(job.pes), source(std::vector<int>{job.me + 1});
  run<per_workgroup>(Crowd{begun, dest, source, false}, {dim3(4), dim3(70)});
  run<per_wave>(Crowd{begun + 1, dest, source, true});
  dest.expect(gather(source.values()));
}

CASE(the_invalid_team_is_an_error) {
  const Array<int> buffer(job.pes);
  run<on_host>(InvalidTeam{buffer});
  run<per_workgroup>(InvalidTeam{buffer});
}
