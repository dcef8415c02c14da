// A job as this module sees it. The GIL guards it.
#ifndef RS_PYTHON_JOB_HPP
#define RS_PYTHON_JOB_HPP

#include <nanobind/nanobind.h>
#include <shmemx.h>

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace nb = nanobind;

struct Block;

// One of these stands for every default job that the process starts. Any other is started once.
struct Job {
  rs_job_handle handle = nullptr;
  rs_team_handle team = nullptr;
  rs_context_handle context = nullptr;
  // This module's own. Those of C code in the same process may keep the default job alive after the last.
  std::atomic<int> inits = 0;
  bool is_ending = false;
  std::vector<std::shared_ptr<Block>> freed;  // but not yet given back, in the same order on every PE

  // The rest is not for the default job, of which the library is asked each time.
  int rank = 0, size = 0, device = -1;
  nb::object self;  // keeps this alive until the job ends, for the blocks and holds that point to it
  // The library forgets the failure with the job, so it is copied here before that.
  bool has_copied_failure = false;
  std::optional<std::string> cause;
  int lost_pe = -1;

  bool is_default() const { return handle == RS_JOB_DEFAULT; }
  bool is_live() const { return !is_ending && (is_default() ? roc_shmem_host_initialized() : inits > 0); }
  int my_pe() const { return is_default() ? shmem_my_pe() : rank; }
  int n_pes() const { return is_default() ? shmem_n_pes() : size; }
  int gpu() const { return is_default() ? roc_shmem_host_device("gpu", handle) : device; }
  std::optional<std::string> failure() const;
};

extern Job &default_job;

// For when no call but the current one is using the job.
void end_job(Job &job);

using JobClass = nb::class_<Job>;
JobClass define_job(nb::module_ &module);
void define_view(nb::module_ &module);
void define_heap(nb::module_ &module, JobClass &job);
void define_buffers(nb::module_ &module, JobClass &job);
void define_transfers(JobClass &job);
void define_collectives(nb::module_ &module, JobClass &job);
void define_experts(nb::module_ &module, JobClass &job);

#endif
