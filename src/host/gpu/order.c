/* Each call waits for the last eager call and the last captured one, and then records its own end. In a capture these
 * are nodes of the graph, which take effect when it is launched, so graphs are ordered by their launches, among
 * themselves and with other calls. */
#include "host/gpu/order.h"

#include <pthread.h>
#include <stdlib.h>

#include "common/settings.h"
#include "transport/local/gpu.h"

enum origin { EAGER, CAPTURED, ORIGINS };

struct rs_call_order {
  pthread_mutex_t lock;
  /* Each is null until its first use. One event would not do: HIP takes an event for complete once the stream of its
   * last eager record has been destroyed, even if a graph has recorded it since. */
  hipEvent_t events[ORIGINS];
  /* The end of the last call that was captured. Within one graph, an edge from it takes the place of the wait. */
  hipGraphNode_t last_node;
  unsigned long long last_capture;
};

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

struct rs_call_order *rs_order_create(void) {
  struct rs_call_order *order = rs_allocate(1, sizeof *order);
  pthread_mutex_init(&order->lock, NULL);
  return order;
}

void rs_order_destroy(struct rs_call_order *order) {
  for (int i = 0; i < ORIGINS; i++)
    if (order->events[i]) RS_HIP(hipEventDestroy(order->events[i]));
  pthread_mutex_destroy(&order->lock);
  free(order);
}

static hipEvent_t event_of(struct rs_call_order *order, int origin) {
  if (!order->events[origin]) {
    const struct rs_gpu_visit visit = rs_gpu_enter();
    RS_HIP(hipEventCreateWithFlags(&order->events[origin], hipEventDisableTiming));
    rs_gpu_leave(visit);
  }
  return order->events[origin];
}

static bool has_happened(hipEvent_t event, bool waits) {
  if (!event) return true;
  const struct rs_gpu_visit visit = rs_gpu_enter();
  const hipError_t state = rs_hip_tried(waits ? hipEventSynchronize(event) : hipEventQuery(event));
  rs_gpu_leave(visit);
  if (state != hipErrorNotReady) rs_hip_check(state, "a stream call");
  return state == hipSuccess;
}

bool rs_order_is_idle(struct rs_call_order *order, bool waits) {
  return has_happened(order->events[EAGER], waits) && has_happened(order->events[CAPTURED], waits);
}

/* HIP refuses to wait for an event while the stream that recorded it is being captured. */
static bool wait_on_stream(hipEvent_t event, hipStream_t stream) {
  const hipError_t error = event ? rs_hip_tried(hipStreamWaitEvent(stream, event, 0)) : hipSuccess;
  if (error == hipErrorStreamCaptureIsolation) return has_happened(event, false);
  rs_hip_check(error, "hipStreamWaitEvent");
  return true;
}

static void wait_in_graph(struct rs_call_order *order, hipStream_t stream, const struct capture *capture) {
  if (!order->last_node || order->last_capture != capture->id) {
    hipGraphNode_t waits[ORIGINS];
    for (int i = 0; i < ORIGINS; i++)
      RS_HIP(hipGraphAddEventWaitNode(&waits[i], capture->graph, i ? &waits[i - 1] : capture->leaves,
                                      i ? 1 : capture->leaf_count, event_of(order, i)));
    RS_HIP(hipStreamUpdateCaptureDependencies(stream, &waits[ORIGINS - 1], 1, hipStreamSetCaptureDependencies));
    return;
  }
  for (size_t i = 0; i < capture->leaf_count; i++)
    if (capture->leaves[i] == order->last_node) return;
  RS_HIP(hipStreamUpdateCaptureDependencies(stream, &order->last_node, 1, hipStreamAddCaptureDependencies));
}

bool rs_order_enter(struct rs_call_order *order, hipStream_t stream) {
  if (!rs_settings.stream_order) return true;
  pthread_mutex_lock(&order->lock);
  const struct capture capture = capture_of(stream);
  if (capture.status == hipStreamCaptureStatusActive) wait_in_graph(order, stream, &capture);
  if (capture.status != hipStreamCaptureStatusNone ||
      (wait_on_stream(order->events[EAGER], stream) && wait_on_stream(order->events[CAPTURED], stream)))
    return true;
  pthread_mutex_unlock(&order->lock);
  return false;
}

void rs_order_leave(struct rs_call_order *order, hipStream_t stream) {
  if (!rs_settings.stream_order) return;
  const struct capture capture = capture_of(stream);
  if (capture.status == hipStreamCaptureStatusNone) {
    RS_HIP(hipEventRecord(event_of(order, EAGER), stream));
  } else if (capture.status == hipStreamCaptureStatusActive) {
    RS_HIP(hipGraphAddEventRecordNode(&order->last_node, capture.graph, capture.leaves, capture.leaf_count,
                                      event_of(order, CAPTURED)));
    RS_HIP(hipStreamUpdateCaptureDependencies(stream, &order->last_node, 1, hipStreamSetCaptureDependencies));
    order->last_capture = capture.id;
  }
  pthread_mutex_unlock(&order->lock);
}
