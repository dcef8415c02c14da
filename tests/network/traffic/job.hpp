// A job in which PE 0 sends, and can stop PE 1.
#ifndef TESTS_NETWORK_JOB_HPP
#define TESTS_NETWORK_JOB_HPP

#include <linux/tcp.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include <fstream>
#include <roc_shmem/roc_shmem.hpp>
#include <string>

#include "support/check_hip.hpp"

using namespace rocshmem;

constexpr size_t large = 1 << 20, bulk = 70000, token = 7 << 10;

struct Arena {
  char source[large], dest[64 * bulk];
  uint64_t signal, counter;
  int pid;
};

struct Job {
  Job() : me(roc_shmem_my_pe()), arena(static_cast<Arena *>(roc_shmem_calloc(1, sizeof(Arena)))) {
    CHECK_HIP(hipMemset(arena->source, 1 + me, large));
    arena->pid = getpid();
    roc_shmem_barrier_all();
    victim = roc_shmem_int_g(&arena->pid, 1);
    roc_shmem_barrier_all();
  }
  ~Job() { roc_shmem_free(arena); }

  void stop_pe_1() const {
    CHECK(kill(victim, SIGSTOP) == 0);
    for (std::string skipped, state; state != "T"; usleep(1000))
      std::ifstream("/proc/" + std::to_string(victim) + "/stat") >> skipped >> skipped >> state;
  }
  void resume_pe_1() const { CHECK(kill(victim, SIGCONT) == 0); }

  int me, victim;
  Arena *arena;
};

// By the kernel's count, so headers and acknowledgements of ours and of the network library are in it.
inline uint64_t bytes_received() {
  uint64_t total = 0;
  for (int descriptor = 0; descriptor < 1024; descriptor++) {
    tcp_info info;
    socklen_t size = sizeof info;
    if (getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &size) == 0) total += info.tcpi_bytes_received;
  }
  return total;
}

// Each file adds its own.
void add_cases(std::initializer_list<test_case> cases);
#define CASES(...) [[maybe_unused]] static const bool has_added = (add_cases({__VA_ARGS__}), true)

#endif
