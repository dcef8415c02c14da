// Keeps the buffers of calls that go on after they have returned.
#ifndef RS_PYTHON_HOLDS_HPP
#define RS_PYTHON_HOLDS_HPP

#include "view.hpp"

// Keeps them until the stream has done what it holds now, or until the graph that it is capturing has been destroyed.
// With no stream, it keeps them until the next quiet.
void hold(std::vector<View> views, Stream stream);

// Makes a call that leaves work behind, for which the views must last.
template <class Body>
void call_and_hold(Body body, std::vector<View> &views, Stream stream) {
  try {
    call(body);
  } catch (const nb::python_error &) {
    // A call in a failed job raises too, and unlike a refused one it may have left its work behind.
    if (shmemx_failure()) hold(std::move(views), stream);
    throw;
  }
  hold(std::move(views), stream);
}

// Lets go of what streams and graphs are done with.
void release_finished();
// The same, and of what waits for a quiet. `complete` must complete the calls that have been made so far.
void complete_pending(void (*complete)());
// After the last finalize.
void release_all();

#endif
