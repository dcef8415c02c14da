/* Events: named points in streams, with the time at which each was reached. */
#include <stdlib.h>

#include "queue.h"
#include "work.h"

static hipEvent_t free_events;

static hipError_t create(hipEvent_t *created, bool timed) {
  hipEvent_t event = free_events ? free_events : calloc(1, sizeof *event);
  CPU_REQUIRE(event, hipErrorOutOfMemory);
  free_events = event->next_free;
  *event = (struct ihipEvent_t){.live = true, .timed = timed, .device = cpu_current_device};
  *created = event;
  return hipSuccess;
}

static hipError_t destroy(hipEvent_t event) {
  CPU_REQUIRE(event && event->live, hipErrorInvalidHandle);
  *event = (struct ihipEvent_t){.next_free = free_events};
  free_events = event;
  return hipSuccess;
}

static hipError_t add_marker(hipStream_t stream, hipEvent_t event, struct cpu_point after) {
  struct cpu_task *task = cpu_task_create(CPU_TASK_MARKER, NULL, NULL, 0);
  CPU_REQUIRE(task, hipErrorOutOfMemory);
  task->event = event;
  task->after = after;
  cpu_queue_add(stream, task);
  return hipSuccess;
}

static hipError_t record(hipEvent_t event, hipStream_t handle) {
  hipStream_t stream;
  CPU_REQUIRE(event && event->live, hipErrorInvalidHandle);
  CPU_TRY(cpu_stream_find(handle, &stream));
  CPU_REQUIRE(stream->capture || stream->device == event->device, hipErrorInvalidHandle);
  event->stream_id = stream->id;
  event->capture_id = stream->capture ? stream->capture->capture_id : 0;
  return stream->capture ? hipSuccess : add_marker(stream, event, (struct cpu_point){0});
}

/* A graph is one list in the order of capture, which satisfies every dependency between the streams that feed it. */
static hipError_t join_capture(hipStream_t stream, uint64_t capture_id) {
  for (hipStream_t other = cpu_streams; other; other = other->next) {
    if (!other->capture || other->capture->capture_id != capture_id) continue;
    if (stream->is_null || (stream->capture && stream->capture != other->capture)) break;
    stream->capture = other->capture;
    return hipSuccess;
  }
  return hipErrorStreamCaptureIsolation;
}

/* Null if that stream has been destroyed, or there has been no hipEventRecord. */
static hipStream_t stream_of(hipEvent_t event) {
  hipStream_t stream = cpu_streams;
  while (stream && (stream->id != event->stream_id || !(stream->live || stream->tasks.head))) stream = stream->next;
  return stream;
}

static hipError_t hold_stream(hipStream_t handle, hipEvent_t event) {
  hipStream_t stream;
  CPU_REQUIRE(event && event->live, hipErrorInvalidHandle);
  CPU_TRY(cpu_stream_find(handle, &stream));
  if (event->capture_id) return join_capture(stream, event->capture_id);
  /* HIP judges an event by that stream, even if a graph has recorded the event since. */
  hipStream_t recorder = stream_of(event);
  if (event->stream_id && !recorder) return hipSuccess;
  CPU_REQUIRE(!recorder || !recorder->capture || recorder == stream, hipErrorStreamCaptureIsolation);
  if (cpu_queue_reached(event->point)) return hipSuccess;
  CPU_REQUIRE(!stream->capture, hipErrorStreamCaptureIsolation);
  return add_marker(stream, NULL, event->point);
}

static hipError_t query(hipEvent_t event) {
  CPU_REQUIRE(event && event->live, hipErrorInvalidHandle);
  CPU_REQUIRE(!event->capture_id, hipErrorCapturedEvent);
  CPU_TRY(cpu_refuse_beside_captures());
  return cpu_queue_reached(event->point) ? hipSuccess : hipErrorNotReady;
}

static hipError_t synchronize(hipEvent_t event) {
  const hipError_t state = query(event);
  return state == hipErrorNotReady ? cpu_queue_wait(event->point) : state;
}

static hipError_t measure(float *milliseconds, hipEvent_t start, hipEvent_t stop) {
  CPU_REQUIRE(milliseconds, hipErrorInvalidValue);
  CPU_TRY(query(start));
  CPU_TRY(query(stop));
  CPU_REQUIRE(start->timed && start->point.stream && stop->timed && stop->point.stream, hipErrorInvalidHandle);
  *milliseconds = (float)((double)(int64_t)(stop->nanoseconds - start->nanoseconds) / 1e6);
  return hipSuccess;
}

hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned flags) {
  CPU_TRY(cpu_start());
  CPU_REQUIRE(event && flags <= (hipEventBlockingSync | hipEventDisableTiming), hipErrorInvalidValue);
  cpu_lock();
  return cpu_unlock(create(event, !(flags & hipEventDisableTiming)));
}

hipError_t hipEventCreate(hipEvent_t *event) { return hipEventCreateWithFlags(event, hipEventDefault); }

hipError_t hipEventDestroy(hipEvent_t event) {
  CPU_TRY(cpu_start());
  cpu_lock();
  return cpu_unlock(destroy(event));
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  CPU_TRY(cpu_start());
  cpu_add_work(&cpu_work.event_calls, 1);
  cpu_lock();
  return cpu_unlock(record(event, stream));
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags) {
  CPU_TRY(cpu_start());
  CPU_REQUIRE(flags == 0, hipErrorInvalidValue);
  cpu_add_work(&cpu_work.event_calls, 1);
  cpu_lock();
  return cpu_unlock(hold_stream(stream, event));
}

hipError_t hipEventQuery(hipEvent_t event) {
  CPU_TRY(cpu_start());
  cpu_lock();
  return cpu_unlock(query(event));
}

hipError_t hipEventSynchronize(hipEvent_t event) {
  CPU_TRY(cpu_start());
  cpu_lock();
  return cpu_unlock(synchronize(event));
}

hipError_t hipEventElapsedTime(float *milliseconds, hipEvent_t start, hipEvent_t stop) {
  CPU_TRY(cpu_start());
  cpu_lock();
  return cpu_unlock(measure(milliseconds, start, stop));
}
