// Starting, failing and ending jobs.
#include <hip/hip_runtime_api.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "holds.hpp"

// It is never destroyed, since that would take the interpreter.
Job &default_job = *[] {
  Job *job = new Job;
  job->handle = RS_JOB_DEFAULT, job->team = RS_TEAM_WORLD, job->context = RS_CONTEXT_DEFAULT;
  return job;
}();

std::optional<std::string> Job::failure() const {
  if (has_copied_failure) return cause;
  const char *text = roc_shmem_host_failure(handle);
  return text ? std::optional<std::string>(text) : std::nullopt;
}

namespace {

int failed_pe(const Job &job) { return job.has_copied_failure ? job.lost_pe : roc_shmem_host_failed_pe(job.handle); }

void init(Job &job, const rs_init_options &options) {
  const bool was_live = job.is_live();
  bool has_joined = false;
  call(
      [&] {
        const int status = options.unique_id ? roc_shmem_host_init_by("init", RS_INIT_WITH_UNIQUEID, &options)
                                             : roc_shmem_host_init("init", &options);
        job.inits += has_joined = !status;
        return status;
      },
      !was_live);
  if (!has_joined) fail(PyExc_RuntimeError, "could not join the live job");
}

void create(Job &job, const rs_init_options &options) {
  call([&] { return roc_shmem_host_job_create("Job", &options, &job.handle); });
  // A job that fails this early must still reach the program, which closes it.
  call(
      [&] {
        job.team = roc_shmem_host_job_team("Job", job.handle);
        job.context = roc_shmem_host_job_context("Job", job.handle);
        job.device = roc_shmem_host_device("Job", job.handle);
      },
      false);
  job.rank = options.rank, job.size = options.size;
  job.self = nb::find(job);
  job.inits = 1;
}

void start(Job &job, const std::optional<nb::bytes> &id, int rank, int size, double timeout, int gpu, int heap,
           size_t heap_size) {
  const Visit visit(&job, false);
  if (id && id->size() != ROC_SHMEM_UNIQUE_ID_BYTES)
    fail(PyExc_ValueError, "the unique id has %zu bytes; it must have %d", id->size(), ROC_SHMEM_UNIQUE_ID_BYTES);
  const rs_job_options chosen = {timeout, gpu, heap, heap_size};
  rs_init_options options = {
      RS_INIT_FOR_BINDING | RS_INIT_HAS_STATUS, nullptr, id ? id->data() : nullptr, rank, size, &chosen};
  int gpus = 0;
  if (gpu != RS_NO_GPU && hipGetDeviceCount(&gpus) == hipSuccess && gpus) options.flags |= RS_INIT_USES_HIP;
  (job.is_default() ? init : create)(job, options);
}

void undo_one_init() {
  call([] { roc_shmem_host_finalize("finalize"); }, false);
}

void destroy(Job &job) {
  job.cause = job.failure(), job.lost_pe = failed_pe(job), job.has_copied_failure = true;
  int status = 0;
  const Finally notes([&] {
    if (status == RS_ERROR_FAILED) job.cause = "the job failed while it was being closed";
  });
  call([&] { return status = roc_shmem_host_job_destroy("close", job.handle); }, false);
}

void leave(Job &job) {
  if (!job.inits) return;
  const Visit visit(&job, false);
  if (--job.inits) return undo_one_init();
  end_when_alone(job);
}

// The library lets any job but the default one be failed while it is ending, and after that.
void fail_job(Job &job, const char *cause) {
  if (job.is_default() && job.is_ending) return interrupt_visits(job, "the job was failed");
  const Visit visit(job.is_default() ? &job : nullptr);
  call([&] { roc_shmem_host_fail("fail", job.handle, cause); }, false);
}

}  // namespace

void end_job(Job &job) {
  forget_heap(job);
  const Finally releases([&] { release_all(job), job.self.reset(); });
  if (job.is_default()) return undo_one_init();
  destroy(job);
}

JobClass define_job(nb::module_ &module) {
  const auto any = nb::arg().none();
  JobClass job(module, "Job");
  job.def(nb::init<>())
      .def("start", start, any, any, any, any, any, any, any)
      .def("leave", leave)
      .def("is_live", &Job::is_live)
      .def("my_pe", [](Job &self) { return Visit(&self), self.my_pe(); })
      .def("n_pes", [](Job &self) { return Visit(&self), self.n_pes(); })
      .def("failure", &Job::failure)
      .def("failed_pe", failed_pe)
      .def("fail", fail_job)
      .def_prop_ro("team", [](const Job &self) { return (uintptr_t)self.team; });
  module.attr("DEFAULT_JOB") = nb::cast(&default_job, nb::rv_policy::reference);
  return job;
}
