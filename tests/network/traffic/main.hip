// The path between nodes, by what can be counted. The command line names the cases.
#include <vector>

#include "job.hpp"

static std::vector<test_case> &all_cases() {
  static std::vector<test_case> cases;
  return cases;
}

void add_cases(std::initializer_list<test_case> cases) { all_cases().insert(all_cases().end(), cases); }

int main(int argc, char **argv) {
  CHECK_THAT(argc > 1, "%s", "name the cases to run");
  roc_shmem_init();
  run_cases(all_cases().data(), all_cases().size(), argc, argv);
  roc_shmem_finalize();
}
