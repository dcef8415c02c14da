#include "visit.hpp"

#include <pthread.h>

#include <algorithm>
#include <vector>

#include "call.hpp"

namespace {

std::vector<Visit *> visits;
thread_local Visit *innermost;
std::optional<std::thread::id> exiting_thread;

// Python kills a daemon thread that wants the GIL during shutdown, which C++ code does not survive. So other threads
// are sent out before that, with the exception that ends a thread quietly.
void send_out_if_exiting() {
  if (exiting_thread && exiting_thread != std::this_thread::get_id()) fail(PyExc_SystemExit, "Python is exiting");
}

void forget_other_threads() {
  visits.clear();
  for (Visit *visit = innermost; visit; visit = visit->outer) visits.push_back(visit);
}

}  // namespace

Visit::Visit(Job *used, bool must_be_live) : outer(innermost), job(used) {
  send_out_if_exiting();
  if (job && job->is_ending)
    fail(PyExc_RuntimeError, "the job is being %s", job->is_default() ? "finalized" : "closed");
  if (job && must_be_live && !job->is_live())
    fail(PyExc_RuntimeError, job->is_default() ? "there is no job; call roc_shmem.init() first" : "the job has ended");
  visits.push_back(innermost = this);
}

Visit::~Visit() {
  if (ends_job) {
    eviction = nullptr;
    try {
      end_when_alone(*job);
    } catch (nb::python_error &error) {
      error.discard_as_unraisable("ending a job of roc_shmem");
    }
  }
  innermost = outer;
  visits.erase(std::find(visits.begin(), visits.end(), this));
}

Visit &Visit::current() { return *innermost; }

void Visit::use(rs_team_handle used) {
  for (const Visit *visit : visits)
    if (visit->destroys_team && visit->team == used) fail(PyExc_RuntimeError, "the team is being destroyed");
  team = used;
}

void Visit::raise_for_eviction() const {
  send_out_if_exiting();
  fail(PyExc_RuntimeError, "%s during this call", eviction);
}

Visit *evict_others(const char *reason, const Job *job, rs_team_handle team) {
  for (;;) {
    bool is_any_left = false;
    Visit *suspended = nullptr;
    for (Visit *visit : visits) {
      if (visit == innermost || (job && visit->job != job) || (team && visit->team != team)) continue;
      visit->eviction = reason;
      is_any_left = true;
      if (visit->runs_handler || visit->thread == std::this_thread::get_id()) suspended = visit;
    }
    if (!is_any_left || suspended) return suspended;
    const nb::gil_scoped_release unlocked;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void interrupt_visits(const Job &job, const char *reason) {
  for (Visit *visit : visits)
    if (visit->job == &job) visit->eviction = reason;
}

void end_when_alone(Job &job) {
  job.is_ending = true;
  if (Visit *suspended = evict_others(job.is_default() ? "the job was finalized" : "the job was closed", &job)) {
    suspended->ends_job = true;
    return;
  }
  const Finally reopens([&] { job.is_ending = false; });
  end_job(job);
}

void define_visits(nb::module_ &module) {
  pthread_atfork(nullptr, nullptr, forget_other_threads);
  module.def("prepare_exit", [] {
    exiting_thread = std::this_thread::get_id();
    evict_others("Python began to exit", nullptr);
  });
}
