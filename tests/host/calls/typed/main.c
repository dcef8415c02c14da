/* Every typed call of <shmem.h>, under each of its spellings. */
#include "../common.h"
#include "checker.h"

int main(int argc, char **argv) {
  static const struct test_case cases[] = {
      {"names", run_names}, {"generics", run_generics}, {"overloads", run_overloads}};
  shmem_init();
  open_checker();
  RUN_CASES(cases, argc, argv);
  close_checker();
  shmem_finalize();
  return 0;
}
