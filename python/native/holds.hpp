// Keeps the buffers of calls that go on after they have returned.
#ifndef RS_PYTHON_HOLDS_HPP
#define RS_PYTHON_HOLDS_HPP

#include "view.hpp"

// Keeps them until the stream has done what it holds now, or until the graph that it is capturing has been destroyed.
// With no stream, it keeps them until the job's next quiet.
void hold(const Job &job, std::vector<View> views, Stream stream);

// Makes a call that leaves work behind, for which the views must last.
template <class Body>
void call_and_hold(const Job &job, Body body, std::vector<View> &views, Stream stream) {
  try {
    call(body);
  } catch (const nb::python_error &) {
    // A call in a failed job raises too, and unlike a refused one it may have left its work behind.
    if (job.failure()) hold(job, std::move(views), stream);
    throw;
  }
  hold(job, std::move(views), stream);
}

// Lets go of what streams and graphs are done with.
void release_finished();
// The same, and completes the job's host calls and lets go of their buffers. `name` is the caller's, for messages.
void complete_pending(const Job &job, const char *name, bool minds_failure = false);
// Waits until no stream has a call of the job's to make on that memory. It raises if a graph has one.
void await_streams(const Job &job, const View &memory);
// For a job that this module has just left.
void release_all(const Job &job);

#endif
