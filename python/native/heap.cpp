// Arrays on the symmetric heap. The PEs' heaps must stay alike, so a freed block is given back only when no PE has a
// call, a tensor or a buffer that uses it.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <map>
#include <string_view>
#include <utility>

#include "holds.hpp"

namespace {

constexpr bool is_emulated = std::string_view(PLATFORM) == "cpu";

// Those of all live jobs. They are never destroyed, so that exiting releases no heap.
auto &blocks = *new std::map<const char *, std::shared_ptr<Block>>;

// Arrays keep the block's description, but not its memory.
auto forget(decltype(blocks.begin()) entry) {
  entry->second->job = nullptr;
  entry->second->lease.reset();
  return blocks.erase(entry);
}

// Collective.
void give_back_unviewed(Job &job) {
  if (job.freed.empty()) return;
  release_finished();
  std::vector<uint8_t> is_viewed;
  is_viewed.reserve(job.freed.size());
  for (const auto &block : job.freed) is_viewed.push_back(block->lease.use_count() > 1);
  const rs_collective on_any_pe = {
      RS_REDUCE, RS_UINT8, job.team, is_viewed.data(), is_viewed.data(), is_viewed.size(), 1, RS_OP_MAX, 1, 1, {}};
  call([&] { return roc_shmem_host_collective("free", &on_any_pe); }, false);
  if (job.failure()) return;
  for (size_t i = is_viewed.size(); i--;) {
    if (is_viewed[i]) continue;
    char *base = job.freed[i]->base;
    forget(blocks.find(base));
    job.freed.erase(job.freed.begin() + (ptrdiff_t)i);
    call([&] { roc_shmem_host_free("free", job.handle, base); }, false);
  }
}

void allocate(Array *self, Job &job, const std::vector<size_t> &shape, const std::string &type, bool is_zeroed) {
  const Visit visit(&job);
  const nb::dlpack::dtype dtype = heap_types.at(type);
  std::vector<int64_t> strides(shape.size());
  size_t bytes = dtype.bits / 8;
  for (size_t axis = shape.size(); axis--;) {
    strides[axis] = (int64_t)(bytes / (dtype.bits / 8));
    if (__builtin_mul_overflow(bytes, shape[axis], &bytes)) fail(PyExc_ValueError, "the array's size overflows");
  }
  give_back_unviewed(job);
  // An allocation of nothing would not be collective.
  const auto block = std::make_shared<Block>(Block{nullptr, std::max<size_t>(bytes, 1), &job, -1, nullptr});
  const char *name = is_zeroed ? "zeros" : "empty";
  bool is_on_gpu = false;
  call([&] {
    block->base = (char *)roc_shmem_host_allocate(name, job.handle, 1, block->bytes, 256, is_zeroed);
    if (!block->base) return;
    if (rs_sharing *held = roc_shmem_host_hold_segment(name, job.handle, block->base))
      block->lease.reset(held, roc_shmem_host_release_segment);
    block->device = roc_shmem_host_heap_device(name, job.handle);
    // The cpu platform's GPU is no device to other libraries, so its memory counts as the host's if the CPU can reach
    // it.
    is_on_gpu = block->device >= 0 && !(is_emulated && shmem_ptr(block->base, job.my_pe()));
  });
  if (!block->base)
    fail(PyExc_MemoryError,
         "the symmetric heap has no room for %zu bytes, and cannot grow: memory is short, or heap_size or "
         "ROC_SHMEM_HEAP_SIZE fixes its size",
         bytes);
  blocks[block->base] = block;
  new (self) Array{{block->base, dtype, shape, strides, is_on_gpu}, block};
}

void free_block(Job &job, nb::handle object) {
  const Visit visit(&job);
  {
    const View view = view_of(object, "the array", symmetric);
    const auto entry = blocks.find(view.data);
    if (entry == blocks.end() || std::max<size_t>(view.bytes(), 1) != entry->second->bytes)
      fail(PyExc_ValueError, "that is not a whole array from the symmetric heap");
    entry->second->is_freed = true;
    job.freed.push_back(entry->second);
  }
  complete_pending(job, "free");
  give_back_unviewed(job);
}

void *cpu_address(const Job &job, const Array &array) {
  void *base = nullptr;
  call([&] { base = shmem_ptr(array.block->base, array.pe < 0 ? job.my_pe() : array.pe); }, false);
  return base;
}

// An object that speaks DLPack and, if it is on the CPU, the buffer protocol. The block stays while it does.
nb::object exported(const Array &array, bool is_for_cpu) {
  const Visit visit(&array.live_job());
  using Lease = decltype(Block::lease);
  const nb::capsule owner(new Lease(array.block->lease),
                          [](void *lease) noexcept { delete static_cast<Lease *>(lease); });
  const bool is_on_gpu = array.is_on_gpu && !is_for_cpu && !is_emulated;
  if (!is_on_gpu && !cpu_address(*visit.job, array))
    fail(PyExc_BufferError, "the CPU cannot reach that GPU memory; copy it with get");
  const int gpu = std::string_view(PLATFORM) == "amd" ? nb::device::rocm::value : nb::device::cuda::value;
  return nb::cast(nb::ndarray<nb::array_api>(
      array.data, array.shape.size(), array.shape.data(), owner, array.strides.data(), array.dtype,
      is_on_gpu ? gpu : nb::device::cpu::value, is_on_gpu ? array.block->device : 0));
}

int get_buffer(PyObject *self, Py_buffer *buffer, int flags) {
  buffer->obj = nullptr;
  try {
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
  whole.live_job();
  new (self) Array(whole);
  self->narrow(offset, std::move(shape), std::move(strides));
}

bool move_to_peer(Job &job, Array &array, int pe) {
  const Visit visit(&job);
  check_same_job(&array.live_job(), "the array");
  if (pe < 0 || pe >= job.n_pes())
    fail(PyExc_IndexError, "PE %d is out of range; it must be from 0 to %d", pe, job.n_pes() - 1);
  char *base = nullptr;
  call([&] { base = (char *)roc_shmem_host_pointer("peer", job.team, array.block->base, pe); });
  if (!base) return false;
  array.data = base + (array.data - (array.pe < 0 ? array.block->base : array.peer_base));
  array.peer_base = base;
  array.pe = pe;
  return true;
}

auto describe(Job &job, nb::handle object) {
  const Visit visit(&job);
  const View view =
      nb::isinstance<Attachment>(object) ? nb::cast<const View &>(object) : view_of(object, "the array", reading);
  return std::make_pair(view.shape, view.type_name());
}

}  // namespace

Block *block_at(const char *address) {
  auto after = blocks.upper_bound(address);
  if (after == blocks.begin()) return nullptr;
  Block &block = *(--after)->second;
  return address < block.base + block.bytes ? &block : nullptr;
}

void forget_heap(Job &job) {
  release_finished();
  for (auto entry = blocks.begin(); entry != blocks.end();)
    entry = entry->second->job == &job ? forget(entry) : std::next(entry);
  job.freed.clear();
}

void define_heap(nb::module_ &module, JobClass &job) {
  static const PyType_Slot slots[] = {{Py_bf_getbuffer, (void *)get_buffer}, {0, nullptr}};
  nb::class_<Array, View>(module, "Array", nb::type_slots(slots))
      .def("__init__", narrow)
      .def("__init__", allocate)
      .def("_export", exported)
      .def("_my_pe", [](const Array &array) { return array.live_job().my_pe(); })
      .def("data_ptr", [](const Array &array) { return array.live_job(), (uintptr_t)array.data; });
  job.def("free", free_block).def("move_to_peer", move_to_peer).def("describe", describe);
  nb::list names;
  for (const auto &entry : heap_types) names.append(entry.first);
  module.attr("TYPES") = names;
}
