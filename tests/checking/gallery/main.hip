// gallery CASE: makes that mistake.   gallery corrected [CASE...]: runs those corrections, or all, which must be right.
#include <algorithm>
#include <string>
#include <vector>

#include "gallery.hpp"

namespace {

struct Case {
  std::string name;
  void (*run)(Scene);
};

std::vector<Case> &cases() {
  static std::vector<Case> all;
  return all;
}

}  // namespace

bool add_case(const char *name, void (*run)(Scene)) {
  cases().push_back({name, run});
  return true;
}

int main(int argc, char **argv) {
  CHECK(argc > 1);
  const bool is_corrected = strcmp(argv[1], "corrected") == 0;
  const std::vector<std::string> names(argv + 1 + is_corrected, argv + argc);
  roc_shmem_init();
  CHECK_EQUAL(roc_shmem_n_pes(), 2);
  size_t ran = 0;
  for (const Case &each : cases()) {
    if (!names.empty() && !std::count(names.begin(), names.end(), each.name)) continue;
    Heap *heap = (Heap *)roc_shmem_calloc(1, sizeof(Heap));
    each.run({heap, is_corrected, roc_shmem_my_pe(), 1});
    CHECK_HIP(hipDeviceSynchronize());
    int wrong = 0;
    copy_now(&wrong, &heap->wrong, sizeof wrong);
    CHECK_THAT(!is_corrected || !wrong, "%s got %d words wrong", each.name.c_str(), wrong);
    roc_shmem_free(heap);
    ran++;
  }
  CHECK(ran && (names.empty() || ran == names.size()));
  roc_shmem_finalize();
}
