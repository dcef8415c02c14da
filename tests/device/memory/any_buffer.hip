// Host collectives on private buffers: device memory on odd PEs, host memory on even ones, on several teams.
#include <shmem.h>

#include <vector>

#include "support/check_hip.hpp"

using Values = std::vector<int>;

class Buffer {
 public:
  explicit Buffer(const Values &values) : values_(values), data_(values_.data()) {
    if (shmem_my_pe() % 2 == 0) return;
    CHECK_HIP(hipMalloc((void **)&data_, bytes()));
    copy_now(data_, values.data(), bytes());
  }
  ~Buffer() {
    if (data_ != values_.data()) CHECK_HIP(hipFree(data_));
  }
  operator int *() const { return data_; }
  const Values &values() {
    if (data_ != values_.data()) copy_now(values_.data(), data_, bytes());
    return values_;
  }

 private:
  size_t bytes() const { return values_.size() * sizeof(int); }
  Values values_;
  int *data_;
};

// `count` values and a guard.
template <class Value>
static Values make(size_t count, Value value) {
  Values values(count + 1, -7);
  for (size_t i = 0; i < count; i++) values[i] = (int)value(i);
  return values;
}

static size_t datum(size_t rank, size_t i) { return (rank + 1) * (i % 1009) + i; }

static void all_reduce(shmem_team_t team, size_t count) {
  const size_t rank = shmem_team_my_pe(team), size = shmem_team_n_pes(team);
  const Values own = make(count, [&](size_t i) { return datum(rank, i); });
  Buffer in_place(own), source(own), dest(Values(count + 1, -7));
  CHECK_EQUAL(shmem_int_sum_reduce(team, in_place, in_place, count), 0);
  CHECK_THAT(in_place.values() == make(count, [&](size_t i) { return size * (size + 1) / 2 * (i % 1009) + size * i; }),
             "%zu elements on %zu PEs", count, size);
  CHECK_EQUAL(shmem_int_max_reduce(team, dest, source, count), 0);
  CHECK(dest.values() == make(count, [&](size_t i) { return datum(size - 1, i); }) && source.values() == own);
}

static void move_in_place(shmem_team_t team, size_t count) {
  const size_t rank = shmem_team_my_pe(team), size = shmem_team_n_pes(team), all = count * size;
  const Values own = make(all, [&](size_t i) { return datum(rank, i); });
  Buffer broadcast(own), gathered(own), exchanged(own);
  CHECK_EQUAL(shmem_int_broadcast(team, broadcast, broadcast, all, (int)size - 1), 0);
  CHECK(broadcast.values() == make(all, [&](size_t i) { return datum(size - 1, i); }));
  CHECK_EQUAL(shmem_int_fcollect(team, gathered, gathered + rank * count, count), 0);
  CHECK(gathered.values() == make(all, [&](size_t i) { return datum(i / count, i); }));
  CHECK_EQUAL(shmem_int_alltoall(team, exchanged, exchanged, count), 0);
  CHECK(exchanged.values() == make(all, [&](size_t i) { return datum(i / count, rank * count + i % count); }));
}

int main() {
  shmem_init();
  const int pes = shmem_n_pes();
  shmem_team_t teams[] = {SHMEM_TEAM_WORLD, SHMEM_TEAM_SHARED, nullptr, nullptr};
  CHECK_EQUAL(shmem_team_split_strided(SHMEM_TEAM_WORLD, pes - 1, -1, pes - 1, nullptr, 0, &teams[2]), 0);
  CHECK_EQUAL(shmem_team_split_strided(SHMEM_TEAM_WORLD, 1, 2, pes / 2, nullptr, 0, &teams[3]), 0);
  for (shmem_team_t team : teams) {
    if (team == SHMEM_TEAM_INVALID) continue;
    for (size_t count : {1, 2, 7, 100, 1023, 4097, 65537, 1000000}) all_reduce(team, count);
    for (size_t count : {1, 300, 50001}) move_in_place(team, count);
  }
  shmem_finalize();
}
