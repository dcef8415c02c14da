// Arrays on the symmetric heap. The PEs' heaps must stay alike, so a freed block is given back only when no PE has a
// call, a tensor or a buffer that uses it.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <map>
#include <string_view>
#include <utility>

#include "holds.hpp"
#include "relaxed.hpp"

namespace {

constexpr bool is_emulated = std::string_view(PLATFORM) == "cpu";

std::map<const char *, std::shared_ptr<Block>> blocks;
std::vector<std::shared_ptr<Block>> freed;  // in the same order on every PE

// The heaps that a job maps. The tensors and buffers that point into them share this, and may outlive the job.
struct Heaps {
  ~Heaps();
  rs_held_heaps *held = nullptr;  // once the job has ended
  bool is_on_gpu = false;
};
std::shared_ptr<Heaps> heaps = std::make_shared<Heaps>();
// Freeing device memory waits for every kernel, and a live job's may be waiting for this thread. These wait for its
// end.
std::vector<rs_held_heaps *> unviewed_on_gpu;

Heaps::~Heaps() {
  if (!held) return;
  if (!is_on_gpu) {
    roc_shmem_host_release_heaps(held);
    return;
  }
  unviewed_on_gpu.push_back(held);
  release_unviewed_heaps();
}

Block *block_at(const char *address) {
  auto after = blocks.upper_bound(address);
  if (after == blocks.begin()) return nullptr;
  Block &block = *(--after)->second;
  return address < block.base + block.bytes ? &block : nullptr;
}

// Collective.
void give_back_unviewed() {
  if (freed.empty()) return;
  release_finished();
  std::vector<uint8_t> is_viewed;
  for (const auto &block : freed) is_viewed.push_back(block->lease.use_count() > 1);
  call([&] { return shmem_uint8_max_reduce(SHMEM_TEAM_WORLD, is_viewed.data(), is_viewed.data(), is_viewed.size()); },
       false);
  if (shmemx_failure()) return;
  for (size_t i = freed.size(); i--;) {
    if (is_viewed[i]) continue;
    char *base = freed[i]->base;
    blocks.erase(base);
    freed.erase(freed.begin() + (ptrdiff_t)i);
    call([&] { roc_shmem_host_free("free", base); }, false);
  }
}

void allocate(Array *self, const std::vector<size_t> &shape, const std::string &type, bool is_zeroed) {
  require_job();
  const nb::dlpack::dtype dtype = heap_types.at(type);
  std::vector<int64_t> strides(shape.size());
  size_t bytes = dtype.bits / 8;
  for (size_t axis = shape.size(); axis--;) {
    strides[axis] = (int64_t)(bytes / (dtype.bits / 8));
    if (__builtin_mul_overflow(bytes, shape[axis], &bytes)) fail(PyExc_ValueError, "the array's size overflows");
  }
  give_back_unviewed();
  // An allocation of nothing would not be collective.
  bytes = std::max<size_t>(bytes, 1);
  char *base = nullptr;
  call([&] { base = (char *)roc_shmem_host_allocate(is_zeroed ? "zeros" : "empty", 1, bytes, 256, is_zeroed); });
  if (!base) fail(PyExc_MemoryError, "%zu bytes do not fit the symmetric heap; raise ROC_SHMEM_HEAP_SIZE", bytes);
  // The cpu platform's GPU is no device to other libraries, so its memory counts as the host's if the CPU can reach it.
  const bool is_on_gpu = roc_shmem_host_heap_device("empty") >= 0 && !(is_emulated && shmem_ptr(base, shmem_my_pe()));
  const auto block = blocks[base] = std::make_shared<Block>(Block{base, bytes, job_number});
  new (self) Array{{base, dtype, shape, strides, is_on_gpu}, block};
}

void free_block(nb::handle object) {
  char *data = nullptr;
  {
    const View view = view_of(object, "the array", reading);
    Block *block = block_at(data = view.data);
    if (!block || block->base != data || std::max<size_t>(view.bytes(), 1) != block->bytes)
      fail(PyExc_ValueError, "that is not a whole array from the symmetric heap");
    block->is_freed = true;
  }
  freed.push_back(blocks[data]);
  complete_pending(shmem_quiet);
  give_back_unviewed();
}

void *cpu_address(const Array &array) {
  void *base = nullptr;
  call([&] { base = shmem_ptr(array.block->base, array.pe < 0 ? shmem_my_pe() : array.pe); }, false);
  return base;
}

// An object that speaks DLPack and, if it is on the CPU, the buffer protocol. The block stays while it does.
nb::object exported(const Array &array, bool is_for_cpu) {
  array.check_alive();
  const bool is_on_gpu = array.is_on_gpu && !is_for_cpu && !is_emulated;
  if (!is_on_gpu && !cpu_address(array))
    fail(PyExc_BufferError, "the CPU cannot reach that GPU memory; copy it with roc_shmem.get");
  const int gpu = std::string_view(PLATFORM) == "amd" ? nb::device::rocm::value : nb::device::cuda::value;
  using Leases = std::pair<std::shared_ptr<bool>, std::shared_ptr<Heaps>>;
  const nb::capsule owner(new Leases(array.block->lease, heaps),
                          [](void *leases) noexcept { delete static_cast<Leases *>(leases); });
  return nb::cast(nb::ndarray<nb::array_api>(
      array.data, array.shape.size(), array.shape.data(), owner, array.strides.data(), array.dtype,
      is_on_gpu ? gpu : nb::device::cpu::value, is_on_gpu ? roc_shmem_host_heap_device("__dlpack__") : 0));
}

int get_buffer(PyObject *self, Py_buffer *buffer, int flags) {
  buffer->obj = nullptr;
  try {
    const Visit visit;
    const Array &array = nb::cast<const Array &>(nb::handle(self));
    if ((flags & PyBUF_STRIDES) != PyBUF_STRIDES && !array.is_contiguous())
      fail(PyExc_BufferError, "the array is not contiguous");
    return PyObject_GetBuffer(exported(array, true).ptr(), buffer, flags);
  } catch (nb::python_error &error) {
    error.restore();
  } catch (const nb::cast_error &) {
    PyErr_SetString(PyExc_BufferError, "the array was never made");
  }
  return -1;
}

void narrow(Array *self, const Array &whole, int64_t offset, std::vector<size_t> shape, std::vector<int64_t> strides) {
  whole.check_alive();
  new (self) Array(whole);
  self->data += offset * (int64_t)whole.item();
  self->shape = std::move(shape);
  self->strides = std::move(strides);
}

bool move_to_peer(Array &array, int pe) {
  array.check_alive();
  if (pe < 0 || pe >= shmem_n_pes())
    fail(PyExc_IndexError, "PE %d is out of range; it must be from 0 to %d", pe, shmem_n_pes() - 1);
  char *base = nullptr;
  call([&] { base = (char *)roc_shmem_host_pointer("peer", SHMEM_TEAM_WORLD, array.block->base, pe); });
  if (!base) return false;
  array.data = base + (array.data - (array.pe < 0 ? array.block->base : array.peer_base));
  array.peer_base = base;
  array.pe = pe;
  return true;
}

}  // namespace

void check_not_freed(const char *address) {
  const Block *block = freed.empty() ? nullptr : block_at(address);
  if (block && block->is_freed) fail(PyExc_RuntimeError, "that memory of the symmetric heap has been freed");
}

void release_unviewed_heaps() {
  if (roc_shmem_host_initialized()) return;
  for (rs_held_heaps *held : std::exchange(unviewed_on_gpu, {})) {
    const RelaxedCapture relaxed;
    roc_shmem_host_release_heaps(held);
  }
}

void forget_heap() {
  release_finished();
  if (heaps.use_count() > 1 && roc_shmem_host_initialized()) {
    heaps->is_on_gpu = roc_shmem_host_heap_device("finalize") >= 0;
    heaps->held = roc_shmem_host_hold_heaps("finalize");
  }
  heaps = std::make_shared<Heaps>();
  blocks.clear();
  freed.clear();
}

void define_heap(nb::module_ &module) {
  static const PyType_Slot slots[] = {{Py_bf_getbuffer, (void *)get_buffer}, {0, nullptr}};
  nb::class_<Array>(module, "Array", nb::type_slots(slots))
      // In the other order, an array would be tried as a shape, by indexing it.
      .def("__init__", narrow)
      .def("__init__", allocate, guarded)
      .def("_export", exported, guarded)
      .def("_move_to_peer", move_to_peer, guarded)
      .def_ro("_shape", &Array::shape)
      .def_ro("_strides", &Array::strides)
      .def_prop_ro("_type_name", &Array::type_name)
      .def_prop_ro("itemsize", &Array::item)
      .def_prop_ro("size", &Array::size)
      .def("data_ptr", [](const Array &array) { return array.check_alive(), (uintptr_t)array.data; });
  module.def("free", free_block, guarded);
  module.def(
      "describe",
      [](nb::handle object) {
        const View view = view_of(object, "the array", reading);
        return std::make_pair(view.shape, view.type_name());
      },
      guarded);
  nb::list names;
  for (const auto &entry : heap_types) names.append(entry.first);
  module.attr("TYPES") = names;
}
