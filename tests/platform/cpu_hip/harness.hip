// cpu_hip_platform [CASE]: runs every case of the cpu platform's HIP, or the one named.
#include "harness.hpp"

#include <spawn.h>
#include <sys/resource.h>

#include <vector>

static int failures;
const char *role_argument;

// A function, so that it exists before the first entry of any file.
static std::vector<Entry> &entries() {
  static std::vector<Entry> all;
  return all;
}

Entry::Entry(bool is_role, const char *name, void (*run)()) : is_role(is_role), name(name), run(run) {
  entries().push_back(*this);
}

void check(bool passed, const char *text, hip_cpu_site site) {
  if (!passed && atomicAdd(&failures, 1) < 20) fprintf(stderr, "%s:%d: failed: %s\n", site.file, site.line, text);
}

Outcome run_role(const char *role, const char *setting, const std::string &argument) {
  const char *arguments[] = {"cpu_hip_platform", role, argument.c_str(), nullptr};
  std::vector<const char *> environment;
  if (*setting) environment.push_back(setting);
  for (char **entry = environ; *entry; entry++) environment.push_back(*entry);
  environment.push_back(nullptr);

  int ends[2];
  CHECK(pipe(ends) == 0);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
  pid_t child;
  CHECK(posix_spawn(&child, "/proc/self/exe", &actions, nullptr, const_cast<char **>(arguments),
                    const_cast<char **>(environment.data())) == 0);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);

  Outcome outcome{-1, ""};
  char buffer[256];
  for (ssize_t length; (length = read(ends[0], buffer, sizeof buffer)) > 0;) outcome.output.append(buffer, length);
  close(ends[0]);
  CHECK(waitpid(child, &outcome.status, 0) == child);
  return outcome;
}

int main(int argc, char **argv) {
  // Most faults in a scheduler show as a hang, and some roles crash on purpose.
  alarm(120);
  const rlimit no_core = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core);

  for (const Entry &role : entries()) {
    if (!role.is_role || argc != 3 || strcmp(argv[1], role.name) != 0) continue;
    role_argument = argv[2];
    role.run();
    hipDeviceSynchronize();
    return failures != 0;
  }

  bool found = false;
  for (const Entry &entry : entries()) {
    if (entry.is_role || (argc > 1 && strcmp(argv[1], entry.name) != 0)) continue;
    found = true;
    const int earlier_failures = failures;
    entry.run();
    OK(hipDeviceSynchronize());
    OK(hipGetLastError());
    printf("%s: %s\n", entry.name, failures == earlier_failures ? "passed" : "FAILED");
    fflush(stdout);
  }
  if (!found) fprintf(stderr, "cpu_hip_platform: there is no case named '%s'\n", argv[1]);
  return !found || failures != 0;
}
