// device_tests SUITE_OR_CASE...: runs cases of the HIP API in one job. A suite is named after its file.
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdarg>
#include <random>
#include <string>

#include "harness.hpp"

Job job;
char case_label[256];

namespace {

struct Case {
  std::string suite, name;
  void (*run)();
};

std::vector<Case> &cases() {
  static std::vector<Case> all;
  return all;
}

constexpr int most_verdicts = 8;
Verdict *verdicts;
Scope scopes[most_verdicts];
int pending_verdicts;
const char *case_name = "";

// Tells this job's files from those of others. Should the library hand out a wrong one, a gather only hangs.
uint64_t job_key;

std::string gather_path(unsigned round, int from, int to) {
  char path[80];
  snprintf(path, sizeof path, "gather-%llx-%u-%d-%d", (unsigned long long)job_key, round, from, to);
  return path;
}

// The file gets its name only when it is whole.
void send_file(const std::string &path, const void *contents, size_t bytes) {
  const std::string draft = path + ".draft";
  FILE *file = fopen(draft.c_str(), "wb");
  CHECK_THAT(file, "cannot write %s in the working directory: %s", draft.c_str(), strerror(errno));
  CHECK(fwrite(contents, 1, bytes, file) == bytes && fclose(file) == 0 && rename(draft.c_str(), path.c_str()) == 0);
}

void receive_file(const std::string &path, void *contents, size_t bytes) {
  FILE *file;
  for (unsigned tries = 1; !(file = fopen(path.c_str(), "rb")); tries++, usleep(1000)) {
    CHECK_THAT(errno == ENOENT, "cannot read %s: %s", path.c_str(), strerror(errno));
    if (tries == 30000)
      fprintf(stderr, "%s: still no %s; the PEs must share a working directory\n", case_label, path.c_str());
  }
  CHECK_THAT(fread(contents, 1, bytes, file) == bytes && fgetc(file) == EOF, "%s is not of %zu bytes", path.c_str(),
             bytes);
  CHECK(fclose(file) == 0 && remove(path.c_str()) == 0);
}

}  // namespace

bool register_case(const char *file, const char *name, void (*run)()) {
  const std::string path = file, base = path.substr(path.rfind('/') + 1);
  cases().push_back({base.substr(0, base.find('.')), name, run});
  return true;
}

void note(const char *format, ...) {
  const int used = snprintf(case_label, sizeof case_label, "%s on PE %d, ", case_name, job.me);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(case_label + used, sizeof case_label - used, format, arguments);
  va_end(arguments);
}

Verdict *new_verdict(const char *file, Scope scope) {
  CHECK(pending_verdicts < most_verdicts);
  scopes[pending_verdicts] = scope;
  verdicts[pending_verdicts] = {file, 0, 0, 0, 0};
  return &verdicts[pending_verdicts++];
}

void finish_bodies() {
  CHECK_HIP(hipDeviceSynchronize());
  for (int i = 0; i < pending_verdicts; i++) {
    const Verdict &verdict = verdicts[i];
    CHECK_THAT(!verdict.line, "%s:%d: %s %d got %lld, not %lld", verdict.file, verdict.line, name_of(scopes[i]),
               verdict.caller, verdict.actual, verdict.expected);
  }
  pending_verdicts = 0;
}

void gather_bytes(void *all, const void *mine, size_t bytes) {
  static unsigned round;
  round++;
  for (int pe = 0; pe < job.pes; pe++) send_file(gather_path(round, job.me, pe), mine, bytes);
  for (int pe = 0; pe < job.pes; pe++) receive_file(gather_path(round, pe, job.me), (char *)all + pe * bytes, bytes);
}

Bytes random_bytes(uint64_t seed, size_t count) {
  Bytes bytes(count);
  uint64_t state = next_random(&seed);
  for (size_t i = 0; i < count; i += sizeof state) {
    const uint64_t word = next_random(&state);
    memcpy(&bytes[i], &word, std::min(sizeof word, count - i));
  }
  return bytes;
}

Region::Region(size_t bytes, Memory memory, size_t skew) : size_(bytes), skew_(skew), memory_(memory) {
  void *block = nullptr;
  const Bytes filling(bytes + skew + 2 * guard, guard_byte);
  if (memory == Memory::heap) block = roc_shmem_align(guard, filling.size());
  if (memory == Memory::device) CHECK_HIP(hipMalloc(&block, filling.size()));
  if (memory == Memory::pinned) CHECK_HIP(hipHostMalloc(&block, filling.size(), hipHostMallocCoherent));
  CHECK(block);
  block_ = static_cast<unsigned char *>(block);
  CHECK_HIP(hipMemcpy(block_, filling.data(), filling.size(), hipMemcpyDefault));
  CHECK_HIP(hipStreamSynchronize(nullptr));
}

Region::~Region() {
  read();
  if (memory_ == Memory::heap) roc_shmem_free(block_);
  if (memory_ == Memory::device) CHECK_HIP(hipFree(block_));
  if (memory_ == Memory::pinned) CHECK_HIP(hipHostFree(block_));
}

void Region::write(const void *contents) {
  if (size_) CHECK_HIP(hipMemcpy(bytes(), contents, size_, hipMemcpyDefault));
  // A copy from pageable memory may return while it is still on its way.
  CHECK_HIP(hipStreamSynchronize(nullptr));
}

Bytes Region::read() const {
  Bytes all(size_ + 2 * guard);
  CHECK_HIP(hipMemcpy(all.data(), block_ + skew_, all.size(), hipMemcpyDefault));
  for (size_t i = 0; i < guard; i++) {
    CHECK_THAT(all[i] == guard_byte, "a write landed %zu bytes before a buffer", guard - i);
    CHECK_THAT(all[guard + size_ + i] == guard_byte, "a write landed %zu bytes after a buffer", i);
  }
  return Bytes(all.begin() + guard, all.end() - guard);
}

void Region::expect(const void *contents) const {
  const Bytes actual = read();
  const auto *expected = static_cast<const unsigned char *>(contents);
  const size_t i = std::mismatch(actual.begin(), actual.end(), expected).first - actual.begin();
  CHECK_THAT(i == size_, "byte %zu of %zu is %#x, not %#x", i, size_, actual[i], expected[i]);
}

int main(int argc, char **argv) {
  CHECK_THAT(argc > 1, "usage: %s SUITE_OR_CASE...", argv[0]);
  roc_shmem_init();
  const char *small = getenv("TEST_SMALL");
  job = {roc_shmem_my_pe(), roc_shmem_n_pes(), small && strcmp(small, "1") == 0};
  std::random_device entropy;
  const uint64_t key = (uint64_t)entropy() << 32 | entropy();
  CHECK_EQUAL(roc_shmem_uint64_sum_reduce(ROC_SHMEM_TEAM_WORLD, &job_key, &key, 1), 0);
  CHECK_HIP(
      hipHostMalloc(reinterpret_cast<void **>(&verdicts), most_verdicts * sizeof(Verdict), hipHostMallocCoherent));

  for (int a = 1; a < argc; a++) {
    bool known = false;
    for (const Case &each : cases()) {
      if (each.suite != argv[a] && each.name != argv[a]) continue;
      known = true;
      case_name = each.name.c_str();
      note("%s", each.suite.c_str());
      const auto start = std::chrono::steady_clock::now();
      each.run();
      roc_shmem_barrier_all();
      const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
      if (job.me == 0) printf("passed %s.%s in %.2f s\n", each.suite.c_str(), case_name, elapsed.count());
      fflush(stdout);
    }
    CHECK_THAT(known, "no suite or case is named %s", argv[a]);
  }

  CHECK_HIP(hipHostFree(verdicts));
  roc_shmem_finalize();
  return 0;
}
