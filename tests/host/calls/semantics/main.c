/* Usage: host_semantics [SUITE | SUITE:CASE]... With no argument it runs everything. */
#include "suites.h"

#define LIST_SUITE(name) {#name, run_##name},
static const struct {
  const char *name;
  void (*run)(int argc, char **argv);
} suites[] = {SUITES(LIST_SUITE)};

static void run_argument(char *argument) {
  char *colon = strchr(argument, ':');
  if (colon) *colon = '\0';
  size_t i = 0;
  while (i < LENGTH(suites) && strcmp(suites[i].name, argument) != 0) i++;
  CHECK_THAT(i < LENGTH(suites), "no suite is called %s", argument);
  suites[i].run(colon ? 2 : 1, (char *[]){argument, colon ? colon + 1 : NULL});
}

int main(int argc, char **argv) {
  /* Active sets work differently with threads, so both levels are worth running. */
  int wanted = argc < 2 ? SHMEM_THREAD_MULTIPLE : SHMEM_THREAD_SINGLE, provided = -1;
  for (int a = 1; a < argc; a++) {
    if (strstr(argv[a], "threads")) wanted = SHMEM_THREAD_MULTIPLE;
  }
  CHECK(!shmem_init_thread(wanted, &provided) && provided >= wanted);
  for (size_t i = 0; argc < 2 && i < LENGTH(suites); i++) suites[i].run(1, argv);
  for (int a = 1; a < argc; a++) run_argument(argv[a]);
  shmem_finalize();
  return 0;
}
