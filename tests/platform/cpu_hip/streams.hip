// The order of streams, events and graphs.
#include <thread>
#include <vector>

#include "harness.hpp"

namespace {

CASE(streams) {
  Pinned<> gate, order, side;
  Stream blocking(hipStreamDefault), other(hipStreamDefault), apart;
  hold<<<1, 1, 0, blocking>>>(gate.data);
  append_digit<<<1, 1, 0, blocking>>>(order.data, 1);
  append_digit<<<1, 1>>>(order.data, 2);
  append_digit<<<1, 1, 0, other>>>(order.data, 3);
  OK(hipLaunchHostFunc(
      other, [](void *number) { append_digit(static_cast<int *>(number), hip_cpu_in_kernel() ? 0 : 4); }, order.data));
  OK(hipStreamAddCallback(
      nullptr,
      [](hipStream_t, hipError_t status, void *number) { append_digit(static_cast<int *>(number), 5 + status); },
      order.data, 0));
  append_digit<<<1, 1, 0, hipStreamPerThread>>>(order.data, 6);
  OK(hipMemsetAsync(side.data, 1, sizeof(int), apart));
  OK(hipStreamSynchronize(apart));
  settle();
  CHECK(*side.data == 0x01010101 && load(order.data) == 0);
  CHECK(hipStreamQuery(other) == hipErrorNotReady && hipStreamQuery(apart) == hipSuccess);
  store(gate.data, 1);
  OK(hipStreamSynchronize(hipStreamPerThread));
  CHECK(*order.data == 123456);

  // A stream's work outlives it, and each thread's hipStreamPerThread is its own.
  *gate.data = 0;
  OK(hipLaunchHostFunc(
      hipStreamPerThread, [](void *word) { await(static_cast<int *>(word), 1); }, gate.data));
  std::thread([&] { set<<<1, 1, 0, hipStreamPerThread>>>(gate.data, 1); }).join();
  OK(hipStreamSynchronize(hipStreamPerThread));
}

CASE(many_threads) {
  std::vector<std::thread> threads;
  for (int i = 0; i < 4; i++) {
    threads.emplace_back([i] {
      Pinned<> sum;
      Stream own(i % 2 ? hipStreamDefault : hipStreamNonBlocking);
      const hipStream_t stream = i ? own.handle : nullptr;
      for (int round = 1; round <= 200; round++) {
        int seen = 0;
        add<<<1, 3, 0, stream>>>(sum.data, 1);
        OK(hipMemcpyWithStream(&seen, sum.data, sizeof seen, hipMemcpyDefault, stream));
        CHECK(seen == 3 * round);
      }
    });
  }
  for (std::thread &thread : threads) thread.join();
}

CASE(events) {
  Pinned<> gate, order;
  Stream producer, consumer;
  hipEvent_t start, stop, untimed;
  float milliseconds = 0;
  OK(hipEventCreate(&start));
  OK(hipEventCreate(&stop));
  OK(hipEventCreateWithFlags(&untimed, hipEventDisableTiming));
  OK(hipEventQuery(start));
  FAILS(hipErrorInvalidHandle, hipEventElapsedTime(&milliseconds, start, stop));

  hold<<<1, 1, 0, producer>>>(gate.data);
  OK(hipEventRecord(start, producer));
  take_ticks<<<1, 1, 0, producer>>>(10LL * attribute(hipDeviceAttributeWallClockRate));
  append_digit<<<1, 1, 0, producer>>>(order.data, 1);
  OK(hipEventRecord(untimed, producer));
  OK(hipStreamWaitEvent(consumer, untimed, 0));
  OK(hipEventDestroy(untimed));
  append_digit<<<1, 1, 0, consumer>>>(order.data, 2);
  OK(hipEventRecord(stop, consumer));
  CHECK(hipEventQuery(stop) == hipErrorNotReady && hipEventElapsedTime(&milliseconds, start, stop) == hipErrorNotReady);
  const long long opened = clock64();
  store(gate.data, 1);
  OK(hipEventSynchronize(stop));
  OK(hipEventElapsedTime(&milliseconds, start, stop));
  CHECK(*order.data == 12 && milliseconds >= 9.99 && milliseconds <= (clock64() - opened) * 1.001e-6);
  OK(hipEventDestroy(start));
  OK(hipEventDestroy(stop));
  FAILS(hipErrorInvalidHandle, hipEventRecord(stop));
}

CASE(graphs) {
  Pinned<> order, copy;
  Stream stream, branch;
  hipEvent_t event;
  hipGraph_t graph;
  hipGraphExec_t executable;
  hipStreamCaptureStatus status;
  OK(hipEventCreate(&event));
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  append_digit<<<1, 1, 0, stream>>>(order.data, 1);
  OK(hipEventRecord(event, stream));
  OK(hipStreamWaitEvent(branch, event));
  append_digit<<<1, 1, 0, branch>>>(order.data, 2);
  OK(hipEventRecord(event, branch));
  OK(hipStreamWaitEvent(stream, event));
  OK(hipMemcpyAsync(copy.data, order.data, sizeof(int), hipMemcpyDefault, stream));
  CHECK(hipStreamIsCapturing(branch, &status) == hipSuccess && status == hipStreamCaptureStatusActive);
  OK(hipStreamEndCapture(stream, &graph));
  CHECK(hipStreamIsCapturing(branch, &status) == hipSuccess && status == hipStreamCaptureStatusNone);
  OK(hipDeviceSynchronize());
  CHECK(*order.data == 0);

  OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  OK(hipGraphDestroy(graph));
  for (int i = 0; i < 3; i++) OK(hipGraphLaunch(executable, stream));
  OK(hipGraphExecDestroy(executable));
  OK(hipStreamSynchronize(stream));
  CHECK(*copy.data == 121212);

  FAILS(hipErrorStreamCaptureUnsupported, hipStreamBeginCapture(nullptr, hipStreamCaptureModeGlobal));
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed));
  FAILS(hipErrorStreamCaptureUnsupported, hipStreamSynchronize(stream));
  FAILS(hipErrorStreamCaptureInvalidated, hipStreamEndCapture(stream, &graph));
  OK(hipEventDestroy(event));
}

CASE(spoiled_captures) {
  Stream stream, other;
  hipGraph_t graph;
  for (const hipStreamCaptureMode mode : {hipStreamCaptureModeGlobal, hipStreamCaptureModeThreadLocal}) {
    OK(hipStreamBeginCapture(stream, mode));
    hipStreamCaptureMode relaxed = hipStreamCaptureModeRelaxed;
    OK(hipThreadExchangeStreamCaptureMode(&relaxed));
    OK(hipStreamSynchronize(other));
    OK(hipThreadExchangeStreamCaptureMode(&relaxed));
    std::thread([&] { CHECK((hipStreamQuery(other) == hipSuccess) == (mode != hipStreamCaptureModeGlobal)); }).join();
    FAILS(hipErrorStreamCaptureUnsupported, hipStreamSynchronize(other));
    FAILS(hipErrorStreamCaptureInvalidated, nothing<<<1, 1, 0, stream>>>());
    FAILS(hipErrorStreamCaptureInvalidated, hipStreamEndCapture(stream, &graph));
  }
}

// Prints how many of six new streams stand behind a kernel that waits on the null stream.
ROLE(hardware_queues) {
  Pinned<> gate;
  hold<<<1, 1>>>(gate.data);
  Stream streams[6];
  int held = 0;
  for (const Stream &stream : streams) {
    hipEvent_t marker;
    OK(hipEventCreate(&marker));
    OK(hipEventRecord(marker, stream));
    held += hipEventQuery(marker) == hipErrorNotReady;
    OK(hipEventDestroy(marker));
  }
  store(gate.data, 1);
  printf("%d held\n", held);
}

CASE(streams_share_hardware_queues) {
  CHECK(run_role("hardware_queues").said("1 held"));
  CHECK(run_role("hardware_queues", "GPU_MAX_HW_QUEUES=2").said("3 held"));
  CHECK(run_role("hardware_queues", "GPU_MAX_HW_QUEUES=8").said("0 held"));
}

ROLE(two_devices) {
  Pinned<> gate, word;
  Stream first;
  hipEvent_t event;
  OK(hipEventCreate(&event));
  hold<<<1, 1>>>(gate.data);
  OK(hipSetDevice(1));
  {
    Stream second;
    CHECK(hipGetStreamDeviceId(first) == 0 && hipGetStreamDeviceId(second) == 1 && hipGetStreamDeviceId(nullptr) == 1);
    FAILS(hipErrorInvalidHandle, hipEventRecord(event, second));
  }
  set<<<1, 1>>>(word.data, 7);
  OK(hipDeviceSynchronize());
  CHECK(*word.data == 7);
  std::thread([] { CHECK(hipGetStreamDeviceId(nullptr) == 0); }).join();
  FAILS(hipErrorInvalidDevice, hipSetDevice(2));
  store(gate.data, 1);
  OK(hipSetDevice(0));
}

CASE(streams_belong_to_a_device) { CHECK(run_role("two_devices", "ROC_SHMEM_CPU_DEVICES=2").exited(0)); }

}  // namespace
