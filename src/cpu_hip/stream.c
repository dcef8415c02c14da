/* Streams, and the host functions that run in them. */
#include <limits.h>
#include <stdlib.h>

#include "queue.h"

static pthread_key_t per_thread_keys[CPU_MAX_DEVICES];

static bool is_in_use(hipStream_t stream) { return stream->live || stream->tasks.head; }

/* As in HIP, a stream joins the least used hardware queue of its priority. */
static int choose_queue(int priority) {
  int best = 0, fewest = INT_MAX;
  for (int queue = 0; queue < cpu_settings.hardware_queues && fewest; queue++) {
    int users = 0;
    for (hipStream_t other = cpu_streams; other; other = other->next)
      users += is_in_use(other) && other->device == cpu_current_device && other->priority == priority &&
               other->queue == queue;
    if (users < fewest) best = queue, fewest = users;
  }
  return best;
}

static hipError_t create_stream(bool blocking, int priority, hipStream_t *created) {
  static uint64_t last_id;
  hipStream_t *link = &cpu_streams;
  while (*link && is_in_use(*link)) link = &(*link)->next;
  if (!*link) *link = calloc(1, sizeof **link);
  CPU_REQUIRE(*link, hipErrorOutOfMemory);
  **link = (struct ihipStream_t){.next = (*link)->next,
                                 .live = true,
                                 .blocking = blocking,
                                 .device = cpu_current_device,
                                 .priority = priority,
                                 .queue = choose_queue(priority),
                                 .id = ++last_id};
  *created = *link;
  return hipSuccess;
}

static hipError_t find_null_stream(hipStream_t *stream) {
  static hipStream_t null_streams[CPU_MAX_DEVICES];
  hipStream_t *own = &null_streams[cpu_current_device];
  if (!*own) CPU_TRY(create_stream(true, 0, own));
  (*own)->is_null = true;
  *stream = *own;
  return hipSuccess;
}

static void destroy_per_thread_stream(void *stream) { hipStreamDestroy(stream); }

static void create_per_thread_keys(void) {
  for (int i = 0; i < cpu_settings.devices; i++) pthread_key_create(&per_thread_keys[i], destroy_per_thread_stream);
}

static hipError_t find_per_thread_stream(hipStream_t *stream) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, create_per_thread_keys);
  *stream = pthread_getspecific(per_thread_keys[cpu_current_device]);
  if (*stream) return hipSuccess;
  CPU_TRY(create_stream(true, 0, stream));
  pthread_setspecific(per_thread_keys[cpu_current_device], *stream);
  return hipSuccess;
}

hipError_t cpu_stream_find(hipStream_t handle, hipStream_t *stream) {
  if (handle == hipStreamPerThread) return find_per_thread_stream(stream);
  if (!handle || handle == hipStreamLegacy) return find_null_stream(stream);
  for (hipStream_t known = cpu_streams; known; known = known->next) {
    if (known != handle || !known->live) continue;
    *stream = known;
    return hipSuccess;
  }
  return hipErrorInvalidHandle;
}

int hipGetStreamDeviceId(hipStream_t handle) {
  if (cpu_start() != hipSuccess) return -1;
  hipStream_t stream;
  cpu_lock();
  const int device = cpu_stream_find(handle, &stream) == hipSuccess ? stream->device : -1;
  cpu_unlock(hipSuccess);
  return device;
}

hipError_t cpu_refuse_capture(hipStream_t stream) {
  if (!stream->capture) return hipSuccess;
  stream->capture->invalidated = true;
  return hipErrorStreamCaptureUnsupported;
}

hipError_t cpu_submit(hipStream_t handle, struct cpu_task *task, enum cpu_wait wait) {
  CPU_REQUIRE(task, hipErrorOutOfMemory);
  cpu_lock();
  hipStream_t stream;
  hipError_t error = cpu_stream_find(handle, &stream);
  if (error == hipSuccess && wait == CPU_WAIT_ALWAYS) error = cpu_refuse_capture(stream);
  if (error == hipSuccess && stream->capture && stream->capture->invalidated) error = hipErrorStreamCaptureInvalidated;
  if (error != hipSuccess) {
    free(task);
  } else if (stream->capture) {
    cpu_task_append(&stream->capture->tasks, task);
  } else if (wait == CPU_WAIT_NEVER) {
    cpu_queue_add(stream, task);
  } else {
    error = cpu_queue_run(stream, task);
  }
  return cpu_unlock(error);
}

hipError_t hipDeviceGetStreamPriorityRange(int *least, int *greatest) {
  CPU_TRY(cpu_start());
  if (least) *least = CPU_PRIORITY_LOW;
  if (greatest) *greatest = CPU_PRIORITY_HIGH;
  return hipSuccess;
}

hipError_t hipStreamCreateWithPriority(hipStream_t *stream, unsigned flags, int priority) {
  CPU_TRY(cpu_start());
  CPU_REQUIRE(stream && flags <= hipStreamNonBlocking, hipErrorInvalidValue);
  if (priority < CPU_PRIORITY_HIGH) priority = CPU_PRIORITY_HIGH;
  if (priority > CPU_PRIORITY_LOW) priority = CPU_PRIORITY_LOW;
  cpu_lock();
  return cpu_unlock(create_stream(flags == hipStreamDefault, priority, stream));
}

hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned flags) {
  return hipStreamCreateWithPriority(stream, flags, 0);
}

hipError_t hipStreamCreate(hipStream_t *stream) { return hipStreamCreateWithFlags(stream, hipStreamDefault); }

/* Applies `action`, under the lock, to a stream that is not being captured. */
static hipError_t with_stream(hipStream_t handle, hipError_t (*action)(hipStream_t)) {
  CPU_TRY(cpu_start());
  cpu_lock();
  hipStream_t stream;
  hipError_t error = cpu_stream_find(handle, &stream);
  if (error == hipSuccess) error = cpu_refuse_capture(stream);
  return cpu_unlock(error == hipSuccess ? action(stream) : error);
}

/* The work that it holds still runs. */
static hipError_t destroy(hipStream_t stream) {
  CPU_REQUIRE(!stream->is_null, hipErrorInvalidHandle);
  stream->live = false;
  return hipSuccess;
}

static hipError_t query(hipStream_t stream) {
  CPU_TRY(cpu_refuse_beside_captures());
  return cpu_queue_reached(cpu_queue_end(stream)) ? hipSuccess : hipErrorNotReady;
}

static hipError_t synchronize(hipStream_t stream) {
  CPU_TRY(cpu_refuse_beside_captures());
  return cpu_queue_wait(cpu_queue_end(stream));
}

static hipError_t synchronize_device(hipStream_t null_stream) {
  CPU_TRY(cpu_refuse_beside_captures());
  for (struct cpu_point point = cpu_queue_end(cpu_streams); point.stream; point.stream = point.stream->next) {
    if (point.stream->device == null_stream->device) CPU_TRY(cpu_queue_wait(point));
  }
  return hipSuccess;
}

hipError_t hipStreamDestroy(hipStream_t stream) {
  CPU_REQUIRE(stream != hipStreamPerThread, hipErrorInvalidHandle);
  return with_stream(stream, destroy);
}

hipError_t hipStreamQuery(hipStream_t stream) { return with_stream(stream, query); }

hipError_t hipStreamSynchronize(hipStream_t stream) { return with_stream(stream, synchronize); }

hipError_t hipDeviceSynchronize(void) { return with_stream(NULL, synchronize_device); }

struct host_call {
  hipHostFn_t function;
  hipStreamCallback_t callback;
  hipStream_t stream;
  void *data;
};

static void run_host_call(void *argument) {
  const struct host_call *call = argument;
  if (call->function) {
    call->function(call->data);
  } else {
    call->callback(call->stream, hipSuccess, call->data);
  }
}

static hipError_t submit_host_call(struct host_call call) {
  CPU_TRY(cpu_start());
  CPU_REQUIRE(call.function || call.callback, hipErrorInvalidValue);
  return cpu_submit(call.stream, cpu_task_create(CPU_TASK_HOST, run_host_call, &call, sizeof call), CPU_WAIT_NEVER);
}

hipError_t hipLaunchHostFunc(hipStream_t stream, hipHostFn_t function, void *data) {
  return submit_host_call((struct host_call){.function = function, .stream = stream, .data = data});
}

hipError_t hipStreamAddCallback(hipStream_t stream, hipStreamCallback_t callback, void *data, unsigned flags) {
  CPU_REQUIRE(flags == 0, hipErrorInvalidValue);
  return submit_host_call((struct host_call){.callback = callback, .stream = stream, .data = data});
}
