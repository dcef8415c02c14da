// Which threads are inside this module, so that nothing ends under them. The GIL guards all of it.
#ifndef RS_PYTHON_VISIT_HPP
#define RS_PYTHON_VISIT_HPP

#include <thread>

#include "job.hpp"

// Lasts as long as one function of the module. It cannot begin while its job is ending, nor on another thread once
// Python is exiting.
struct Visit {
  // The job is null for a function that needs none.
  explicit Visit(Job *used, bool must_be_live = true);
  Visit(const Visit &) = delete;
  ~Visit();
  // This thread's innermost. A signal handler can begin one inside another.
  static Visit &current();

  // Raises if the team is being destroyed.
  void use(rs_team_handle used);
  [[noreturn]] void raise_for_eviction() const;

  const std::thread::id thread = std::this_thread::get_id();
  Visit *outer;
  Job *job;
  rs_team_handle team = nullptr;
  bool destroys_team = false;
  bool runs_handler = false;
  bool ends_job = false;
  // Why its waits are to be interrupted, or null.
  const char *eviction = nullptr;
};

// Interrupts the other visits that use the job and the team, where null stands for any, and waits until they have
// ended. One that lies under a signal handler cannot be awaited, as the handler may be waiting for this thread; it is
// returned instead.
Visit *evict_others(const char *reason, const Job *job, rs_team_handle team = nullptr);
// Interrupts every visit that uses the job, and waits for none.
void interrupt_visits(const Job &job, const char *reason);

// Ends the job once no other visit uses it: before returning if it can, and otherwise as the one under a handler ends.
void end_when_alone(Job &job);

void define_visits(nb::module_ &module);

#endif
