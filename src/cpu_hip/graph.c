/* Stream capture. A graph is the list of tasks that would have been queued, and a launch queues copies of them. */
#include <stdlib.h>

#include "queue.h"

struct hipGraphExec {
  struct cpu_task_list tasks;
};

static void free_tasks(struct cpu_task_list *list) {
  while (list->head) {
    struct cpu_task *task = list->head;
    list->head = task->next;
    cpu_task_free(task);
  }
}

static hipError_t clone_tasks(const struct cpu_task_list *list, struct cpu_task_list *clones) {
  *clones = (struct cpu_task_list){0};
  for (const struct cpu_task *task = list->head; task; task = task->next) {
    struct cpu_task *clone = cpu_task_clone(task);
    if (!clone) {
      free_tasks(clones);
      return hipErrorOutOfMemory;
    }
    cpu_task_append(clones, clone);
  }
  return hipSuccess;
}

static hipError_t begin_capture(hipStream_t handle, hipStreamCaptureMode mode) {
  static uint64_t last_capture_id;
  hipStream_t stream;
  CPU_TRY(cpu_stream_find(handle, &stream));
  CPU_REQUIRE(!stream->is_null, hipErrorStreamCaptureUnsupported);
  CPU_REQUIRE(!stream->capture, hipErrorIllegalState);
  stream->capture = malloc(sizeof *stream->capture);
  CPU_REQUIRE(stream->capture, hipErrorOutOfMemory);
  *stream->capture =
      (struct ihipGraph){.origin = stream, .capture_id = ++last_capture_id, .mode = mode, .thread = pthread_self()};
  return hipSuccess;
}

static hipError_t end_capture(hipStream_t handle, hipGraph_t *captured) {
  hipStream_t stream;
  CPU_TRY(cpu_stream_find(handle, &stream));
  hipGraph_t graph = stream->capture;
  CPU_REQUIRE(graph, hipErrorIllegalState);
  CPU_REQUIRE(graph->origin == stream, hipErrorStreamCaptureUnmatched);
  for (hipStream_t other = cpu_streams; other; other = other->next) {
    if (other->capture == graph) other->capture = NULL;
  }
  *captured = graph->invalidated ? NULL : graph;
  if (*captured) return hipSuccess;
  hipGraphDestroy(graph);
  return hipErrorStreamCaptureInvalidated;
}

static hipError_t capture_status(hipStream_t handle, hipStreamCaptureStatus *status) {
  hipStream_t stream;
  CPU_TRY(cpu_stream_find(handle, &stream));
  if (!stream->capture) {
    *status = hipStreamCaptureStatusNone;
  } else {
    *status = stream->capture->invalidated ? hipStreamCaptureStatusInvalidated : hipStreamCaptureStatusActive;
  }
  return hipSuccess;
}

static hipError_t launch(hipGraphExec_t executable, hipStream_t handle) {
  hipStream_t stream;
  struct cpu_task_list clones;
  CPU_TRY(cpu_stream_find(handle, &stream));
  CPU_TRY(cpu_refuse_capture(stream));
  CPU_TRY(clone_tasks(&executable->tasks, &clones));
  while (clones.head) {
    struct cpu_task *task = clones.head;
    clones.head = task->next;
    cpu_queue_add(stream, task);
  }
  return hipSuccess;
}

static _Thread_local hipStreamCaptureMode thread_mode = hipStreamCaptureModeGlobal;

hipError_t cpu_refuse_beside_captures(void) {
  hipError_t error = hipSuccess;
  for (hipStream_t stream = cpu_streams; stream && thread_mode != hipStreamCaptureModeRelaxed; stream = stream->next) {
    hipGraph_t capture = stream->capture;
    if (!capture || capture->mode == hipStreamCaptureModeRelaxed) continue;
    const bool are_global = capture->mode == hipStreamCaptureModeGlobal && thread_mode == hipStreamCaptureModeGlobal;
    if (are_global || pthread_equal(capture->thread, pthread_self())) error = cpu_refuse_capture(stream);
  }
  return error;
}

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode *mode) {
  CPU_REQUIRE(mode && (unsigned)*mode <= hipStreamCaptureModeRelaxed, hipErrorInvalidValue);
  const hipStreamCaptureMode previous = thread_mode;
  thread_mode = *mode;
  *mode = previous;
  return hipSuccess;
}

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode) {
  CPU_TRY(cpu_start());
  CPU_REQUIRE((unsigned)mode <= hipStreamCaptureModeRelaxed, hipErrorInvalidValue);
  cpu_lock();
  return cpu_unlock(begin_capture(stream, mode));
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t *graph) {
  CPU_TRY(cpu_start());
  CPU_REQUIRE(graph, hipErrorInvalidValue);
  cpu_lock();
  return cpu_unlock(end_capture(stream, graph));
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus *status) {
  CPU_TRY(cpu_start());
  CPU_REQUIRE(status, hipErrorInvalidValue);
  cpu_lock();
  return cpu_unlock(capture_status(stream, status));
}

static hipError_t capture_info(hipStream_t handle, hipStreamCaptureStatus *status, unsigned long long *id,
                               hipGraph_t *graph, const hipGraphNode_t **leaves, size_t *count) {
  hipStream_t stream;
  CPU_TRY(capture_status(handle, status));
  CPU_TRY(cpu_stream_find(handle, &stream));
  hipGraph_t capture = stream->capture;
  if (!capture) return hipSuccess;
  capture->leaf = (hipGraphNode_t)capture->tasks.tail;
  if (id) *id = capture->capture_id;
  if (graph) *graph = capture;
  if (leaves) *leaves = &capture->leaf;
  if (count) *count = capture->leaf != NULL;
  return hipSuccess;
}

hipError_t hipStreamGetCaptureInfo_v2(hipStream_t stream, hipStreamCaptureStatus *status, unsigned long long *id,
                                      hipGraph_t *graph, const hipGraphNode_t **leaves, size_t *count) {
  CPU_TRY(cpu_start());
  CPU_REQUIRE(status, hipErrorInvalidValue);
  cpu_lock();
  return cpu_unlock(capture_info(stream, status, id, graph, leaves, count));
}

static hipError_t check_nodes(hipGraph_t graph, const hipGraphNode_t *nodes, size_t count) {
  for (size_t i = 0; i < count; i++) {
    const struct cpu_task *task =
        graph->tasks.tail == (struct cpu_task *)nodes[i] ? graph->tasks.tail : graph->tasks.head;
    while (task && task != (struct cpu_task *)nodes[i]) task = task->next;
    CPU_REQUIRE(task, hipErrorInvalidValue);
  }
  return hipSuccess;
}

/* The order of the list satisfies any dependency on a node that is in it. */
hipError_t hipStreamUpdateCaptureDependencies(hipStream_t handle, hipGraphNode_t *nodes, size_t count, unsigned flags) {
  CPU_TRY(cpu_start());
  CPU_REQUIRE(flags <= hipStreamSetCaptureDependencies, hipErrorInvalidValue);
  hipStream_t stream;
  cpu_lock();
  const hipError_t error = cpu_stream_find(handle, &stream);
  if (error != hipSuccess) return cpu_unlock(error);
  return cpu_unlock(stream->capture ? check_nodes(stream->capture, nodes, count) : hipErrorIllegalState);
}

static hipError_t add_event_node(hipGraphNode_t *node, hipGraph_t graph, const hipGraphNode_t *dependencies,
                                 size_t count, hipEvent_t event, bool records) {
  CPU_REQUIRE(node && graph && event && event->live, hipErrorInvalidValue);
  CPU_TRY(check_nodes(graph, dependencies, count));
  struct cpu_task *task = cpu_task_create(CPU_TASK_MARKER, NULL, NULL, 0);
  CPU_REQUIRE(task, hipErrorOutOfMemory);
  *(records ? &task->event : &task->awaited) = event;
  cpu_task_append(&graph->tasks, task);
  *node = (hipGraphNode_t)task;
  return hipSuccess;
}

hipError_t hipGraphAddEventRecordNode(hipGraphNode_t *node, hipGraph_t graph, const hipGraphNode_t *dependencies,
                                      size_t count, hipEvent_t event) {
  cpu_lock();
  return cpu_unlock(add_event_node(node, graph, dependencies, count, event, true));
}

hipError_t hipGraphAddEventWaitNode(hipGraphNode_t *node, hipGraph_t graph, const hipGraphNode_t *dependencies,
                                    size_t count, hipEvent_t event) {
  cpu_lock();
  return cpu_unlock(add_event_node(node, graph, dependencies, count, event, false));
}

static hipError_t change_edges(hipGraph_t graph, const hipGraphNode_t *from, const hipGraphNode_t *to, size_t count,
                               bool adds) {
  CPU_REQUIRE(graph && from && to, hipErrorInvalidValue);
  CPU_TRY(check_nodes(graph, from, count));
  CPU_TRY(check_nodes(graph, to, count));
  for (size_t i = 0; i < count && adds; i++) {
    struct cpu_task *source = (struct cpu_task *)from[i], *target = (struct cpu_task *)to[i],
                    **link = &graph->tasks.head;
    CPU_REQUIRE(source != target, hipErrorInvalidValue);
    while (*link != source && *link != target) link = &(*link)->next;
    if (*link == source) continue;
    *link = target->next;
    target->next = source->next;
    source->next = target;
    if (graph->tasks.tail == source) graph->tasks.tail = target;
  }
  return hipSuccess;
}

hipError_t hipGraphAddDependencies(hipGraph_t graph, const hipGraphNode_t *from, const hipGraphNode_t *to,
                                   size_t count) {
  cpu_lock();
  return cpu_unlock(change_edges(graph, from, to, count, true));
}

hipError_t hipGraphRemoveDependencies(hipGraph_t graph, const hipGraphNode_t *from, const hipGraphNode_t *to,
                                      size_t count) {
  cpu_lock();
  return cpu_unlock(change_edges(graph, from, to, count, false));
}

hipError_t hipGraphNodeGetDependentNodes(hipGraphNode_t node, hipGraphNode_t *dependents, size_t *count) {
  CPU_REQUIRE(node && count, hipErrorInvalidValue);
  struct cpu_task *next = ((struct cpu_task *)node)->next;
  *count = next && (!dependents || *count);
  if (dependents && *count) dependents[0] = (hipGraphNode_t)next;
  return hipSuccess;
}

hipError_t hipGraphGetNodes(hipGraph_t graph, hipGraphNode_t *nodes, size_t *count) {
  CPU_REQUIRE(graph && count, hipErrorInvalidValue);
  size_t found = 0;
  for (struct cpu_task *task = graph->tasks.head; task && (!nodes || found < *count); task = task->next, found++)
    if (nodes) nodes[found] = (hipGraphNode_t)task;
  *count = found;
  return hipSuccess;
}

hipError_t hipUserObjectCreate(hipUserObject_t *object, void *data, hipHostFn_t destroy, unsigned count,
                               unsigned flags) {
  CPU_REQUIRE(object && destroy && count == 1 && flags == hipUserObjectNoDestructorSync, hipErrorInvalidValue);
  *object = malloc(sizeof **object);
  CPU_REQUIRE(*object, hipErrorOutOfMemory);
  **object = (struct hipUserObject){1, destroy, data};
  return hipSuccess;
}

/* A marker carries the reference, so each executable and each launch under way has one too. */
hipError_t hipGraphRetainUserObject(hipGraph_t graph, hipUserObject_t object, unsigned count, unsigned flags) {
  CPU_REQUIRE(graph && object && count == 1 && flags == hipGraphUserObjectMove, hipErrorInvalidValue);
  struct cpu_task *task = cpu_task_create(CPU_TASK_MARKER, NULL, NULL, 0);
  CPU_REQUIRE(task, hipErrorOutOfMemory);
  task->kept = object;
  cpu_lock();
  cpu_task_append(&graph->tasks, task);
  return cpu_unlock(hipSuccess);
}

hipError_t hipGraphInstantiate(hipGraphExec_t *executable, hipGraph_t graph, hipGraphNode_t *error_node, char *log,
                               size_t log_size) {
  CPU_TRY(cpu_start());
  CPU_REQUIRE(executable && graph, hipErrorInvalidValue);
  if (error_node) *error_node = NULL;
  if (log && log_size) *log = '\0';
  hipGraphExec_t created = malloc(sizeof *created);
  if (!created || clone_tasks(&graph->tasks, &created->tasks) != hipSuccess) {
    free(created);
    return hip_cpu_fail(hipErrorOutOfMemory);
  }
  *executable = created;
  return hipSuccess;
}

hipError_t hipGraphLaunch(hipGraphExec_t executable, hipStream_t stream) {
  CPU_TRY(cpu_start());
  CPU_REQUIRE(executable, hipErrorInvalidValue);
  cpu_lock();
  return cpu_unlock(launch(executable, stream));
}

hipError_t hipGraphDestroy(hipGraph_t graph) {
  CPU_REQUIRE(graph, hipErrorInvalidValue);
  free_tasks(&graph->tasks);
  free(graph);
  return hipSuccess;
}

hipError_t hipGraphExecDestroy(hipGraphExec_t executable) {
  CPU_REQUIRE(executable, hipErrorInvalidValue);
  free_tasks(&executable->tasks);
  free(executable);
  return hipSuccess;
}
