// The extension module. PyTorch's headers are slow to compile, so the backend is this one translation unit.
#include <pybind11/chrono.h>
#include <torch/csrc/utils/pybind.h>

#include "symmetric_memory.hpp"

using namespace roc_shmem_torch;

TORCH_LIBRARY(roc_shmem, library) { define_operators(library); }

static c10::intrusive_ptr<Backend> make_backend(const std::string &id, int rank, int size, Timeout timeout,
                                                bool is_default) {
  UniqueId bytes;
  TORCH_CHECK_VALUE(id.size() == bytes.size(), "the unique id has ", id.size(), " bytes; it must have ", bytes.size());
  std::ranges::copy(id, bytes.begin());
  const py::gil_scoped_release unlocked;
  return c10::make_intrusive<Backend>(bytes, rank, size, timeout, is_default);
}

// The signature is pybind11's.
static void translate(std::exception_ptr thrown) {  // NOLINT(performance-unnecessary-value-param)
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const JobFailed &error) {
    py::set_error(py::module_::import("roc_shmem.torch._groups").attr("GroupFailed"), error.what_without_backtrace());
  }
}

PYBIND11_MODULE(_backend, module) {
  py::register_exception_translator(translate);
  py::class_<Backend::Options, c10d::Backend::Options, c10::intrusive_ptr<Backend::Options>>(module, "Options")
      .def("__deepcopy__",
           [](const Backend::Options &self, const py::dict &) { return c10::make_intrusive<Backend::Options>(self); });
  py::class_<Backend, c10d::Backend, c10::intrusive_ptr<Backend>>(module, "Backend")
      .def(py::init(&make_backend))
      .def_property_readonly("options", &Backend::getBackendOptions)
      .def("_set_default_timeout", &Backend::setTimeout)
      // PyTorch calls this on the ranks that a new group leaves out, which have nothing to do.
      .def("perform_nocolor_split", [](const Backend &, const py::object &) {});
  module.def("close_all", &Group::close_all);
  module.def("offer_symmetric_memory", [](c10::Device device) {
    const auto allocator = c10::make_intrusive<Allocator>(device.type());
    // It is never destroyed, since tensors may outlive the module.
    c10::raw::intrusive_ptr::incref(allocator.get());
    symm_mem::register_availability(allocator->name(), allocator);
  });
}
