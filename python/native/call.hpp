// Calls the library without the GIL, and turns its errors into exceptions.
#ifndef RS_PYTHON_CALL_HPP
#define RS_PYTHON_CALL_HPP

#include <optional>
#include <type_traits>

#include "visit.hpp"

[[noreturn]] __attribute__((format(printf, 2, 3))) void fail(PyObject *type, const char *format, ...);

template <class Action>
class Finally {
 public:
  explicit Finally(Action action) : action_(action) {}
  Finally(const Finally &) = delete;
  ~Finally() { action_(); }

 private:
  Action action_;
};

struct Attempt {
  Visit &visit = Visit::current();
  int status = 0;
  std::optional<nb::python_error> interruption;
  shmemx_error_t error;

  void run(void (*body)(void *));
  void check();
};

// It needs a Visit, and the body may return a status. The body goes on after a call that is refused, which returns
// null or -1, and the library then ignores its later calls. A body that uses no job is told of the default job's
// failure, and so should not mind that.
template <class Body>
void call(Body body, bool minds_failure = true) {
  struct Work : Attempt {
    Body *body;
  } work;
  work.body = &body;
  work.run([](void *attempt) {
    Work &work = *static_cast<Work *>(static_cast<Attempt *>(attempt));
    if constexpr (std::is_void_v<decltype((*work.body)())>)
      (*work.body)();
    else
      work.status = (*work.body)();
  });
  if (minds_failure || work.interruption || work.status != SHMEMX_ERROR_FAILED) work.check();
}

// The library wants names of calls that outlive the job.
const char *lasting(const char *name);

// A stream is an address, with zero for the default one. None stands for the host.
using Stream = std::optional<uintptr_t>;

void define_errors(nb::module_ &module);

#endif
