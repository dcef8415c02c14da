/* Each call waits for the last eager call and the last captured one, and then records its own end. In a capture these
 * are nodes of the graph, which take effect when it is launched, so graphs are ordered by their launches, among
 * themselves and with other calls. */
#include "host/gpu/order.h"

#include "transport/local/trail.h"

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

void rs_order_clear(struct rs_call_order *order) {
  for (int i = 0; i < RS_ORIGINS; i++)
    if (order->events[i]) RS_HIP(hipEventDestroy(order->events[i]));
  *order = (struct rs_call_order){0};
}

static hipEvent_t event_of(struct rs_job *job, struct rs_call_order *order, int origin) {
  if (!order->events[origin]) {
    RS_ON_GPU(job);
    RS_HIP(hipEventCreateWithFlags(&order->events[origin], hipEventDisableTiming));
  }
  return order->events[origin];
}

bool rs_order_is_idle(struct rs_call_order *order) {
  return rs_has_happened(order->events[RS_EAGER]) && rs_has_happened(order->events[RS_CAPTURED]);
}

/* HIP refuses to wait for an event while the stream that recorded it is being captured. */
static bool wait_on_stream(hipEvent_t event, hipStream_t stream) {
  const hipError_t error = event ? rs_hip_tried(hipStreamWaitEvent(stream, event, 0)) : hipSuccess;
  if (error == hipErrorStreamCaptureIsolation) return rs_has_happened(event);
  rs_hip_check(error, "hipStreamWaitEvent");
  return true;
}

static void wait_in_graph(struct rs_job *job, struct rs_call_order *order, hipStream_t stream,
                          const struct capture *capture) {
  if (!order->last_node || order->last_capture != capture->id) {
    hipGraphNode_t waits[RS_ORIGINS];
    for (int i = 0; i < RS_ORIGINS; i++)
      RS_HIP(hipGraphAddEventWaitNode(&waits[i], capture->graph, i ? &waits[i - 1] : capture->leaves,
                                      i ? 1 : capture->leaf_count, event_of(job, order, i)));
    RS_HIP(hipStreamUpdateCaptureDependencies(stream, &waits[RS_ORIGINS - 1], 1, hipStreamSetCaptureDependencies));
    return;
  }
  for (size_t i = 0; i < capture->leaf_count; i++)
    if (capture->leaves[i] == order->last_node) return;
  RS_HIP(hipStreamUpdateCaptureDependencies(stream, &order->last_node, 1, hipStreamAddCaptureDependencies));
}

bool rs_order_enter(struct rs_job *job, struct rs_call_order *order, hipStream_t stream) {
  if (!job->settings.stream_order) return true;
  pthread_mutex_lock(&order->lock);
  const struct capture capture = capture_of(stream);
  if (capture.status == hipStreamCaptureStatusActive) wait_in_graph(job, order, stream, &capture);
  if (capture.status != hipStreamCaptureStatusNone ||
      (wait_on_stream(order->events[RS_EAGER], stream) && wait_on_stream(order->events[RS_CAPTURED], stream)))
    return true;
  pthread_mutex_unlock(&order->lock);
  return false;
}

void rs_order_leave(struct rs_job *job, struct rs_call_order *order, hipStream_t stream) {
  if (!job->settings.stream_order) return;
  const struct capture capture = capture_of(stream);
  if (capture.status == hipStreamCaptureStatusNone) {
    RS_HIP(hipEventRecord(event_of(job, order, RS_EAGER), stream));
  } else if (capture.status == hipStreamCaptureStatusActive) {
    RS_HIP(hipGraphAddEventRecordNode(&order->last_node, capture.graph, capture.leaves, capture.leaf_count,
                                      event_of(job, order, RS_CAPTURED)));
    RS_HIP(hipStreamUpdateCaptureDependencies(stream, &order->last_node, 1, hipStreamSetCaptureDependencies));
    order->last_capture = capture.id;
  }
  pthread_mutex_unlock(&order->lock);
}
