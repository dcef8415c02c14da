// A device for PyTorch whose memory, streams and events are those of the cpu platform's HIP. Its few operators run as
// host functions, in the order of their stream.
#include <ATen/ATen.h>
#include <ATen/EmptyTensor.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/view_native.h>
#include <hip/hip_runtime_api.h>
#include <torch/library.h>

#include <atomic>

namespace {

using at::Tensor;
using c10::Device;
using c10::Stream;

const Device gpu(at::kPrivateUse1, 0);
thread_local hipStream_t current = nullptr;
std::atomic<int> events_recorded = 0;

void check(hipError_t error) { TORCH_CHECK(error == hipSuccess, hipGetErrorString(error)); }
hipStream_t handle_of(Stream stream) { return reinterpret_cast<hipStream_t>(stream.id()); }
Stream stream_of(hipStream_t handle) { return Stream(Stream::UNSAFE, gpu, reinterpret_cast<c10::StreamId>(handle)); }

bool is_capturing(hipStream_t stream) {
  hipStreamCaptureStatus status;
  check(hipStreamIsCapturing(stream, &status));
  return status != hipStreamCaptureStatusNone;
}

struct Guard final : c10::impl::DeviceGuardImplInterface {
  c10::DeviceType type() const override { return gpu.type(); }
  c10::DeviceIndex deviceCount() const noexcept override { return 1; }
  Device exchangeDevice(Device) const override { return gpu; }
  Device getDevice() const override { return gpu; }
  void setDevice(Device) const override {}
  void uncheckedSetDevice(Device) const noexcept override {}
  void synchronizeDevice(c10::DeviceIndex) const override { check(hipDeviceSynchronize()); }

  Stream getStream(Device) const override { return stream_of(current); }
  Stream exchangeStream(Stream stream) const override { return stream_of(std::exchange(current, handle_of(stream))); }
  Stream getStreamFromGlobalPool(Device, bool is_urgent) const override {
    hipStream_t stream;
    check(hipStreamCreateWithPriority(&stream, hipStreamNonBlocking, is_urgent ? -1 : 0));
    return stream_of(stream);
  }
  void *getStreamNativeHandle(Stream stream) const override { return handle_of(stream); }
  bool isStreamCapturing(const Stream &stream) const override { return is_capturing(handle_of(stream)); }
  void synchronizeStream(const Stream &stream) const override { check(hipStreamSynchronize(handle_of(stream))); }

  void record(void **event, const Stream &stream, c10::DeviceIndex, c10::EventFlag) const override {
    if (!*event) check(hipEventCreateWithFlags(reinterpret_cast<hipEvent_t *>(event), hipEventDisableTiming));
    check(hipEventRecord(static_cast<hipEvent_t>(*event), handle_of(stream)));
    events_recorded++;
  }
  void block(void *event, const Stream &stream) const override {
    check(hipStreamWaitEvent(handle_of(stream), static_cast<hipEvent_t>(event), 0));
  }
  bool queryEvent(void *event) const override {
    const hipError_t state = hipEventQuery(static_cast<hipEvent_t>(event));
    if (state != hipErrorNotReady) check(state);
    return state == hipSuccess;
  }
  void destroyEvent(void *event, c10::DeviceIndex) const noexcept override {
    (void)hipEventDestroy(static_cast<hipEvent_t>(event));
  }
};
C10_REGISTER_GUARD_IMPL(PrivateUse1, Guard);

// As with PyTorch's caching allocator, freed memory is at once for the stream that allocated it to use again. Here that
// stream overwrites it.
struct Allocator final : c10::Allocator {
  struct Block {
    void *memory;
    size_t bytes;
    hipStream_t stream;
  };
  static void release(void *context) {
    const std::unique_ptr<Block> block(static_cast<Block *>(context));
    (void)hipMemsetAsync(block->memory, 0x55, block->bytes, block->stream);
  }
  c10::DataPtr allocate(size_t bytes) override {
    void *memory = nullptr;
    hipStreamCaptureMode mode = hipStreamCaptureModeRelaxed;
    check(hipThreadExchangeStreamCaptureMode(&mode));
    check(hipMalloc(&memory, bytes));
    check(hipThreadExchangeStreamCaptureMode(&mode));
    return {memory, new Block{memory, bytes, current}, release, gpu};
  }
  void copy_data(void *dest, const void *source, size_t bytes) const override {
    check(hipMemcpyAsync(dest, source, bytes, hipMemcpyDefault, current));
  }
} allocator;

// The same memory, which this does not keep alive.
Tensor on_cpu(const Tensor &tensor) {
  if (tensor.is_cpu()) return tensor;
  return at::from_blob(tensor.data_ptr(), tensor.sizes(), tensor.strides(), tensor.options().device(at::kCPU));
}

// A graph may run the action any number of times, so it is never freed.
void enqueue(std::function<void()> action) {
  const auto run = [](void *argument) { (*static_cast<std::function<void()> *>(argument))(); };
  check(hipLaunchHostFunc(current, run, new std::function<void()>(std::move(action))));
}

Tensor empty(at::IntArrayRef sizes, std::optional<at::ScalarType> type, std::optional<at::Layout>,
             std::optional<Device>, std::optional<bool>, std::optional<at::MemoryFormat> format) {
  return at::detail::empty_generic(sizes, &allocator, c10::DispatchKeySet(c10::DispatchKey::PrivateUse1),
                                   c10::dtype_or_default(type), format);
}

Tensor empty_strided(at::IntArrayRef sizes, at::IntArrayRef strides, std::optional<at::ScalarType> type,
                     std::optional<at::Layout>, std::optional<Device>, std::optional<bool>) {
  return at::detail::empty_strided_generic(
      sizes, strides, &allocator, c10::DispatchKeySet(c10::DispatchKey::PrivateUse1), c10::dtype_or_default(type));
}

Tensor &copy(Tensor &dest, const Tensor &source, bool) {
  enqueue(
      [to = on_cpu(dest), from = source.is_neg() ? on_cpu(source)._neg_view() : on_cpu(source)] { to.copy_(from); });
  if (source.is_cpu() || dest.is_cpu()) check(hipStreamSynchronize(current));
  return dest;
}

Tensor multiply(const Tensor &first, const Tensor &second) {
  Tensor product = at::empty(first.sizes(), first.options());
  enqueue([to = on_cpu(product), a = on_cpu(first), b = on_cpu(second)] { to.copy_(a * b); });
  return product;
}

Tensor &divide(Tensor &first, const Tensor &second, std::optional<std::string_view> rounding) {
  enqueue([a = on_cpu(first), b = on_cpu(second), how = std::string(rounding.value_or(""))] { a.div_(b, how); });
  return first;
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("empty.memory_format", empty);
  library.impl("empty_strided", empty_strided);
  library.impl("as_strided", at::native::as_strided_tensorimpl);
  library.impl("view", at::native::view);
  library.impl("_reshape_alias", at::native::_reshape_alias);
  library.impl("copy_", copy);
  library.impl("mul.Tensor", multiply);
  library.impl("div_.Tensor_mode", divide);
}

struct Hooks final : at::PrivateUse1HooksInterface {
  bool hasPrimaryContext(c10::DeviceIndex) const override { return true; }
  Device getDeviceFromPtr(void *) const override { return gpu; }
};

}  // namespace

#pragma GCC visibility push(default)
extern "C" void register_device() {
  c10::SetAllocator(gpu.type(), &allocator);
  static Hooks hooks;
  at::RegisterPrivateUse1HooksInterface(&hooks);
}
extern "C" void set_current_stream(hipStream_t stream) { current = stream; }
extern "C" int count_events() { return events_recorded; }
#pragma GCC visibility pop
