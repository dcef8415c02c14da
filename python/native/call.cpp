#include "call.hpp"

#include <cstdarg>
#include <set>
#include <string>

static PyObject *job_failed;

void define_errors(nb::module_ &module) {
  job_failed =
      PyErr_NewExceptionWithDoc("roc_shmem.JobFailed", "A peer was lost, a wait timed out, or a job could not start.",
                                PyExc_RuntimeError, nullptr);
  module.attr("JobFailed") = nb::handle(job_failed);
}

void fail(PyObject *type, const char *format, ...) {
  char message[sizeof(shmemx_error_t)];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  PyErr_SetString(type, message);
  throw nb::python_error();
}

static void raise_for(int status, const char *message) {
  switch (status) {
    case 0: return;
    case SHMEMX_ERROR_ARGUMENT:
    case SHMEMX_ERROR_UNEQUAL:
    case SHMEMX_ERROR_OVERLAP:
    case SHMEMX_ERROR_OVERFLOW:
    case SHMEMX_ERROR_RANGE: fail(PyExc_ValueError, "%s", message);
    case SHMEMX_ERROR_PE: fail(PyExc_IndexError, "%s", message);
    case SHMEMX_ERROR_MEMORY: fail(PyExc_MemoryError, "%s", message);
    case SHMEMX_ERROR_FAILED: fail(job_failed, "%s", message);
    default: fail(PyExc_RuntimeError, "%s", *message ? message : "another PE refused the call, and has said why");
  }
}

static int is_interrupted(void *argument) {
  Attempt &attempt = *static_cast<Attempt *>(argument);
  const nb::gil_scoped_acquire locked;
  if (attempt.interruption) return false;
  attempt.visit.runs_handler = true;
  if (PyErr_CheckSignals() != 0) attempt.interruption.emplace();
  attempt.visit.runs_handler = false;
  return attempt.interruption || attempt.visit.eviction;
}

void Attempt::run(void (*body)(void *)) {
  const nb::gil_scoped_release unlocked;
  const int outcome = shmemx_try(body, is_interrupted, this, &error);
  if (outcome) status = outcome;
}

void Attempt::check() {
  if (interruption) throw std::move(*interruption);
  if (status && visit.eviction) visit.raise_for_eviction();
  try {
    raise_for(status, error.message);
  } catch (const nb::python_error &refusal) {
    // The library has told the PEs that wait for this call; see _refusals.py.
    nb::setattr(refusal.value(), "_peers_know", nb::bool_(true));
    throw;
  }
}

const char *lasting(const char *name) {
  static auto &names = *new std::set<std::string>;
  return names.insert(name).first->c_str();
}
