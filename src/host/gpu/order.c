/* One event marks the end of the team's last call. A launch carries it, so a call on the same stream as the last needs
 * nothing else. A graph has a node that waits for the event before its first call, and one that records it after its
 * last. These take effect when it is launched, so graphs are ordered by their launches, among themselves and with other
 * calls.
 *
 * The event is never given to hipEventRecord. HIP would tie it to that stream, and take it for complete once the stream
 * has been destroyed. */
#include "host/gpu/order.h"

#include "transport/local/trail.h"

/* Without this, a launch that carries the event flushes and invalidates every cache of the GPU. */
#ifndef hipEventDisableSystemFence
#define hipEventDisableSystemFence 0
#endif

struct capture {
  hipStreamCaptureStatus status;
  unsigned long long id;
  hipGraph_t graph;
  const hipGraphNode_t *leaves;
  size_t leaf_count;
};

static struct capture capture_of(hipStream_t stream) {
  struct capture capture = {0};
  RS_HIP(hipStreamGetCaptureInfo_v2(stream, &capture.status, &capture.id, &capture.graph, &capture.leaves,
                                    &capture.leaf_count));
  return capture;
}

uint64_t rs_capture_identity(hipStream_t stream) {
  const struct capture capture = capture_of(stream);
  return capture.status == hipStreamCaptureStatusActive ? capture.id + 1 : 0;
}

void rs_order_clear(struct rs_call_order *order) {
  if (order->end) RS_HIP(hipEventDestroy(order->end));
  *order = (struct rs_call_order){0};
}

bool rs_order_is_idle(struct rs_call_order *order) { return rs_has_happened(order->end); }

static struct rs_captured_calls *wait_in_graph(struct rs_call_order *order, hipStream_t stream,
                                               const struct capture *capture) {
  for (struct rs_captured_calls *calls = order->captures; calls < order->captures + RS_KEPT_CAPTURES; calls++) {
    if (!calls->record || calls->capture != capture->id) continue;
    bool follows = calls->stream == stream && stream != hipStreamPerThread;
    for (size_t i = 0; i < capture->leaf_count; i++) follows |= capture->leaves[i] == calls->record;
    if (!follows)
      RS_HIP(hipStreamUpdateCaptureDependencies(stream, &calls->record, 1, hipStreamAddCaptureDependencies));
    return calls;
  }
  hipGraphNode_t wait;
  RS_HIP(hipGraphAddEventWaitNode(&wait, capture->graph, capture->leaves, capture->leaf_count, order->end));
  RS_HIP(hipStreamUpdateCaptureDependencies(stream, &wait, 1, hipStreamSetCaptureDependencies));
  struct rs_captured_calls *calls = &order->captures[order->capture_count++ % RS_KEPT_CAPTURES];
  *calls = (struct rs_captured_calls){.capture = capture->id};
  return calls;
}

hipEvent_t rs_order_enter(struct rs_job *job, struct rs_call_order *order, hipStream_t stream) {
  pthread_mutex_lock(&order->lock);
  if (!order->end) {
    RS_ON_GPU(job);
    RS_HIP(hipEventCreateWithFlags(&order->end, hipEventDisableTiming | hipEventDisableSystemFence));
  }
  const struct capture capture = capture_of(stream);
  const bool orders = job->settings.stream_order;
  order->current =
      orders && capture.status == hipStreamCaptureStatusActive ? wait_in_graph(order, stream, &capture) : NULL;
  if (capture.status != hipStreamCaptureStatusNone) return NULL;
  /* The library does not see a graph being launched, so once there is one, any call may have to follow it. */
  const uint64_t identity = rs_stream_identity(stream);
  if (orders && (!identity || identity != order->stream || order->capture_count))
    RS_HIP(hipStreamWaitEvent(stream, order->end, 0));
  order->stream = identity;
  return order->end;
}

/* Takes the record node out of the graph's edges. What followed it follows the call that it followed. */
static void unlink_record(hipGraph_t graph, struct rs_captured_calls *calls) {
  size_t count;
  RS_HIP(hipGraphNodeGetDependentNodes(calls->record, NULL, &count));
  RS_AUTO_FREE hipGraphNode_t *followers = rs_allocate(count, sizeof(hipGraphNode_t));
  RS_HIP(hipGraphNodeGetDependentNodes(calls->record, followers, &count));
  for (size_t i = 0; i < count; i++) {
    RS_HIP(hipGraphRemoveDependencies(graph, &calls->record, &followers[i], 1));
    RS_HIP(hipGraphAddDependencies(graph, &calls->last, &followers[i], 1));
  }
  RS_HIP(hipGraphRemoveDependencies(graph, &calls->last, &calls->record, 1));
}

/* The record node moves on with each call. It stays in the stream's chain of nodes, since HIP launches a graph that is
 * one chain far faster than one that forks. */
static void record_in_graph(struct rs_call_order *order, hipStream_t stream) {
  const struct capture capture = capture_of(stream);
  if (capture.status != hipStreamCaptureStatusActive) return;
  struct rs_captured_calls *calls = order->current;
  hipGraphNode_t call = capture.leaves[0];
  if (calls->record) {
    unlink_record(capture.graph, calls);
    RS_HIP(hipGraphAddDependencies(capture.graph, &call, &calls->record, 1));
  } else {
    RS_HIP(hipGraphAddEventRecordNode(&calls->record, capture.graph, &call, 1, order->end));
  }
  RS_HIP(hipStreamUpdateCaptureDependencies(stream, &calls->record, 1, hipStreamSetCaptureDependencies));
  calls->last = call;
  calls->stream = stream;
}

void rs_order_leave(struct rs_call_order *order, hipStream_t stream, bool is_launched) {
  if (order->current && is_launched) record_in_graph(order, stream);
  pthread_mutex_unlock(&order->lock);
}
