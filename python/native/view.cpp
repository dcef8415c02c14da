#include "view.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstring>
#include <string_view>

using Code = nb::dlpack::dtype_code;

size_t View::size() const {
  size_t size = 1;
  for (const size_t length : shape) size *= length;
  return size;
}

bool View::is_contiguous() const {
  int64_t expected = 1;
  for (size_t axis = shape.size(); axis--; expected *= (int64_t)shape[axis])
    if (shape[axis] > 1 && strides[axis] != expected) return !size();
  return true;
}

Span View::span() const {
  Span span = {data, data + item()};
  for (size_t axis = 0; axis < shape.size(); axis++)
    (strides[axis] < 0 ? span.start : span.end) += (int64_t)((shape[axis] - 1) * item()) * strides[axis];
  return span;
}

bool View::may_overlap(const View &other) const {
  return size() && other.size() && span().start < other.span().end && other.span().start < span().end;
}

void View::narrow(int64_t offset, std::vector<size_t> new_shape, std::vector<int64_t> new_strides) {
  shape = std::move(new_shape);
  strides = std::move(new_strides);
  // The offset of a view with no elements may lie outside the memory, and the address must still lead to the job.
  if (size()) data = (char *)((uintptr_t)data + (uintptr_t)(offset * (int64_t)item()));
}

rs_type View::type() const {
  const int width = __builtin_ctz(dtype.bits) - 3;
  switch ((Code)dtype.code) {
    case Code::Int: return (rs_type)(RS_INT8 + 2 * width);
    case Code::UInt: return (rs_type)(RS_UINT8 + 2 * width);
    case Code::Float:
      return dtype.bits == 16 ? RS_HALF : dtype.bits == 32 ? RS_FLOAT : dtype.bits == 64 ? RS_DOUBLE : RS_BYTES;
    case Code::Bfloat: return RS_BFLOAT16;
    case Code::Complex: return dtype.bits == 64 ? RS_COMPLEX_FLOAT : dtype.bits == 128 ? RS_COMPLEX_DOUBLE : RS_BYTES;
    default: return RS_BYTES;
  }
}

static nb::dlpack::dtype dtype_of(Code code, size_t bits) { return {(uint8_t)code, (uint8_t)bits, 1}; }

const std::map<std::string, nb::dlpack::dtype> heap_types = [] {
  std::map<std::string, nb::dlpack::dtype> types = {{"bool", dtype_of(Code::Bool, 8)},
                                                    {"bfloat16", dtype_of(Code::Bfloat, 16)}};
  for (size_t bits = 8; bits <= 64; bits *= 2) {
    types["int" + std::to_string(bits)] = dtype_of(Code::Int, bits);
    types["uint" + std::to_string(bits)] = dtype_of(Code::UInt, bits);
    if (bits >= 16) types["float" + std::to_string(bits)] = dtype_of(Code::Float, bits);
    if (bits >= 32) types["complex" + std::to_string(2 * bits)] = dtype_of(Code::Complex, 2 * bits);
  }
  // DLPack numbers these in this order, after Bool.
  int code = (int)Code::Bool;
  for (const char *form : {"e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu"})
    types[std::string("float8_") + form] = dtype_of((Code)++code, 8);
  return types;
}();

std::string View::type_name() const {
  for (const auto &[name, type] : heap_types)
    if (type == dtype) return name;
  return "DLPack's type " + std::to_string(dtype.code) + " of " + std::to_string(dtype.bits) + " bits";
}

Job &Array::live_job() const {
  if (block->is_freed) fail(PyExc_RuntimeError, "the array has been freed");
  if (!block->job) fail(PyExc_RuntimeError, "the array belongs to a job that has ended");
  return *block->job;
}

// The kind of number that a format of the buffer protocol names, if it is in this machine's byte order.
static std::optional<Code> code_of(std::string_view format) {
  if (format.size() > 1 && strchr(PY_LITTLE_ENDIAN ? "@=<" : "@=>!", format[0])) format.remove_prefix(1);
  if (format == "Zf" || format == "Zd") return Code::Complex;
  if (format.size() != 1) return {};
  if (strchr("bhilqn", format[0])) return Code::Int;
  if (strchr("cBHILQN", format[0])) return Code::UInt;
  if (strchr("efd", format[0])) return Code::Float;
  return format == "?" ? std::optional(Code::Bool) : std::nullopt;
}

// Asking NumPy for DLPack takes as long as all the rest of a small put. A memoryview also supplies the strides that an
// exporter such as ctypes leaves out, and that nanobind would read.
static std::optional<View> plain_buffer_of(nb::handle object, const char *role) {
  if (!PyObject_CheckBuffer(object.ptr())) return {};
  View view = {};
  view.buffer = nb::steal(PyMemoryView_FromObject(object.ptr()));
  if (!view.buffer) return PyErr_Clear(), std::nullopt;
  const Py_buffer &buffer = *PyMemoryView_GET_BUFFER(view.buffer.ptr());
  const std::optional<Code> code = code_of(buffer.format);
  if (!code || buffer.suboffsets)
    fail(PyExc_TypeError,
         "%s is a buffer of the format \"%s\"; it must hold plain numbers in this machine's byte order", role,
         buffer.format);
  view.is_read_only = buffer.readonly;
  view.data = static_cast<char *>(buffer.buf);
  view.dtype = dtype_of(*code, 8 * (size_t)buffer.itemsize);
  view.shape.assign(buffer.shape, buffer.shape + buffer.ndim);
  view.strides.assign(buffer.strides, buffer.strides + buffer.ndim);
  for (int64_t &stride : view.strides) {
    if (stride % buffer.itemsize) fail(PyExc_TypeError, "the strides of %s are not whole elements", role);
    stride /= buffer.itemsize;
  }
  return view;
}

// A kernel of this PE's GPU would fault on another GPU's memory. Host calls have HIP copy it.
static void check_device(const nb::ndarray<nb::ro> &tensor, const char *role) {
  if (tensor.device_type() != nb::device::rocm::value && tensor.device_type() != nb::device::cuda::value) return;
  const Job &job = *Visit::current().job;
  const int device = job.gpu();
  if (device >= 0 && tensor.device_id() != device)
    fail(PyExc_ValueError, "%s is on GPU %d, but PE %d uses GPU %d; move it, or start the job on that GPU", role,
         tensor.device_id(), job.my_pe(), device);
}

// PyTorch may conjugate or negate a tensor by a flag alone, and DLPack then shows other values than the tensor does.
static void check_resolved(nb::handle object, const char *role) {
  static const nb::handle questions[] = {PyUnicode_InternFromString("is_conj"), PyUnicode_InternFromString("is_neg")};
  for (const nb::handle question : questions)
    if (nb::hasattr(object, question) && object.attr(question)().is(Py_True))
      fail(PyExc_ValueError, "%s is a conjugated or negated view; pass its resolve_conj().resolve_neg()", role);
}

static View memory_of(nb::handle object, const char *role, Stream stream) {
  if (nb::isinstance<Array>(object)) {
    const Array &array = nb::cast<const Array &>(object);
    array.live_job();
    View view = static_cast<const View &>(array);
    view.lease = array.block->lease;
    return view;
  }
  if (nb::isinstance<Attachment>(object))
    fail(PyExc_TypeError, "%s is an attachment, which can only be the far side of a put or a get", role);
  if (std::optional<View> view = plain_buffer_of(object, role)) return std::move(*view);
  check_resolved(object, role);
  nb::ndarray<> writable;
  nb::ndarray<nb::ro> found;
  if (nb::try_cast(object, writable, false))
    found = nb::ndarray<nb::ro>(writable);
  else if (!nb::try_cast(object, found, false))
    fail(PyExc_TypeError, "%s is a %s, which gives neither DLPack nor a buffer", role, nb::inst_name(object).c_str());
  if (found.dtype().lanes != 1 || found.dtype().bits % 8)
    fail(PyExc_TypeError, "the elements of %s are not whole bytes", role);
  if (stream) check_device(found, role);
  return {static_cast<char *>(const_cast<void *>(found.data())),
          found.dtype(),
          {found.shape_ptr(), found.shape_ptr() + found.ndim()},
          {found.stride_ptr(), found.stride_ptr() + found.ndim()},
          found.device_type() != nb::device::cpu::value,
          nullptr,
          {},
          found,
          nullptr,
          !writable.is_valid()};
}

void check_same_job(const Job *owner, const char *role) {
  if (owner != Visit::current().job)
    fail(PyExc_ValueError, "%s belongs to another job; make the call on the job that allocated it", role);
}

View view_of(nb::handle object, const char *role, Access access, Stream stream) {
  View view = memory_of(object, role, stream);
  if (access & writing && view.is_read_only) fail(PyExc_ValueError, "%s is read-only", role);
  const Block *block = block_at(view.data);
  if (block && block->is_freed) fail(PyExc_RuntimeError, "that memory of the symmetric heap has been freed");
  if (!(access & symmetric)) return view;
  // The library finds many a call's job by this address, and gives one that it does not know to the default job. Only
  // that job can have blocks which this module did not allocate.
  if (block)
    check_same_job(block->job, role);
  else if (const Job &job = *Visit::current().job; !job.is_default() && view.size() && !is_registered(job, view.data))
    fail(PyExc_ValueError, "%s is not symmetric; it must lie in an array that this job has allocated or registered",
         role);
  return view;
}

View words_of(nb::handle object, const char *role, Access access, bool is_many, Stream stream) {
  View view = view_of(object, role, access, stream);
  if (view.type() > RS_DOUBLE)
    fail(PyExc_TypeError, "%s is of %s; it must hold integers, float32 or float64", role, view.type_name().c_str());
  if (!is_many && view.size() != 1) fail(PyExc_ValueError, "%s has %zu elements; it must have one", role, view.size());
  if (!view.is_contiguous()) fail(PyExc_ValueError, "%s is not contiguous", role);
  return view;
}

void check_same_type(const View &dest, const View &source) {
  if (dest.dtype != source.dtype)
    fail(PyExc_TypeError, "dest is of %s, but source of %s", dest.type_name().c_str(), source.type_name().c_str());
}

template <class Action>
static auto with_type(const View &view, Action action) {
  switch (view.type()) {
    case RS_INT8: return action(int8_t());
    case RS_UINT8: return action(uint8_t());
    case RS_INT16: return action(int16_t());
    case RS_UINT16: return action(uint16_t());
    case RS_INT32: return action(int32_t());
    case RS_UINT32: return action(uint32_t());
    case RS_INT64: return action(int64_t());
    case RS_UINT64: return action(uint64_t());
    case RS_FLOAT: return action(float());
    default: return action(double());
  }
}

uint64_t bits_of(nb::handle value, const View &like) {
  return with_type(like, [&](auto number) {
    const bool is_of_kind =
        std::is_integral_v<decltype(number)> ? PyIndex_Check(value.ptr()) : PyNumber_Check(value.ptr());
    if (!is_of_kind || !nb::try_cast(value, number))
      fail(is_of_kind ? PyExc_ValueError : PyExc_TypeError, "%s is no %s", nb::repr(value).c_str(),
           like.type_name().c_str());
    uint64_t bits = 0;
    memcpy(&bits, &number, sizeof number);
    return bits;
  });
}

nb::object value_of(uint64_t bits, const View &like) {
  return with_type(like, [&](auto number) {
    memcpy(&number, &bits, sizeof number);
    return nb::cast(number);
  });
}

nb::tuple View::shape_tuple() const { return nb::tuple(nb::cast(shape)); }

void define_view(nb::module_ &module) {
  nb::class_<View>(module, "View")
      .def_ro("_strides", &View::strides)
      .def_prop_ro("_type_name", &View::type_name)
      .def_prop_ro("shape", &View::shape_tuple)
      .def_prop_ro("ndim", [](const View &view) { return view.shape.size(); })
      .def_prop_ro("itemsize", &View::item)
      .def_prop_ro("size", &View::size)
      .def_prop_ro("nbytes", &View::bytes)
      .def("__len__",
           [](const View &view) {
             if (view.shape.empty()) fail(PyExc_TypeError, "the array has no dimension");
             return view.shape[0];
           })
      .def("__repr__", [](nb::handle self) {
        const View &view = nb::cast<const View &>(self);
        return nb::str("roc_shmem.{}(shape={}, dtype={})")
            .format(self.type().attr("__name__"), view.shape_tuple(), view.type_name());
      });
}
