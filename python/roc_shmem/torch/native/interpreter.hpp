// What the backend asks of Python. PyTorch calls the backend without the interpreter's lock.
#pragma once

#include <pybind11/pybind11.h>
#include <unistd.h>

#include <optional>

namespace roc_shmem_torch {

namespace py = pybind11;

template <class Answer = void, class... Arguments>
Answer ask_python(const char *function, Arguments... arguments) {
  const py::gil_scoped_acquire locked;
  return py::module_::import("roc_shmem.torch._groups").attr(function)(arguments...).template cast<Answer>();
}

// Runs Python's signal handlers, and throws what they raise.
inline void heed_signals() {
  if (gettid() != getpid() || !Py_IsInitialized()) return;
  const py::gil_scoped_acquire locked;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

// For a wait that may start with the lock held, as a destructor's does. The backend's threads take it to free tensors.
class WithoutInterpreter {
 public:
  WithoutInterpreter() {
    if (Py_IsInitialized() && PyGILState_Check()) released_.emplace();
  }

 private:
  std::optional<py::gil_scoped_release> released_;
};

}  // namespace roc_shmem_torch
