// Which threads are inside this module, so that nothing ends under them. The GIL guards all of it.
#ifndef RS_PYTHON_VISIT_HPP
#define RS_PYTHON_VISIT_HPP

#include <nanobind/nanobind.h>
#include <shmemx.h>

#include <thread>

// Lasts as long as one function of the module. It cannot begin while the job is being finalized, nor on another thread
// once Python is exiting.
struct Visit {
  Visit();
  Visit(const Visit &) = delete;
  ~Visit();
  // This thread's innermost. A signal handler can begin one inside another.
  static Visit &current();

  // Raises if the team is being destroyed.
  void use(rs_team_handle used);
  [[noreturn]] void raise_for_eviction() const;

  const std::thread::id thread = std::this_thread::get_id();
  Visit *outer;
  rs_team_handle team = nullptr;
  bool destroys_team = false;
  bool runs_handler = false;
  bool ends_job = false;
  // Why its waits are to be interrupted, or null.
  const char *eviction = nullptr;
};
inline constexpr nanobind::call_guard<Visit> guarded;

// Interrupts the other visits, or those that use the team, and waits until they have ended. One that lies under a
// signal handler cannot be awaited, as the handler may be waiting for this thread; it is returned instead.
Visit *evict_others(const char *reason, rs_team_handle team = nullptr);

// Calls `end` once no other visit is left: before returning if it can, and otherwise as the one under a handler ends.
void finalize_when_alone(void (*end)());
bool is_finalizing();
// Fails the job, if it is a finalize that waits.
void interrupt_finalize();

void define_visits(nanobind::module_ &module);

#endif
