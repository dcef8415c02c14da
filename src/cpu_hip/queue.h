/* The work that streams hold, and the order in which it may run.
 *
 * Every task takes a ticket from one counter when it is queued, and stays at the head of its stream until it has
 * finished. So each ordering rule is a comparison of tickets. One lock guards all streams, events and captures. */
#ifndef CPU_HIP_QUEUE_H
#define CPU_HIP_QUEUE_H

#include <pthread.h>

#include "workgroup.h"

enum { CPU_PRIORITY_HIGH = -1, CPU_PRIORITY_LOW = 1 };

/* Reached once `stream` has finished every task up to `ticket`, or at once if `stream` is null. */
struct cpu_point {
  hipStream_t stream;
  uint64_t ticket;
};

enum cpu_task_kind {
  CPU_TASK_KERNEL, /* runs `body` as each work-item of a grid */
  CPU_TASK_COPY,   /* runs `body` once, with access to device memory */
  CPU_TASK_HOST,   /* runs `body` once, as host code */
  CPU_TASK_MARKER, /* runs nothing: it records `event`, or holds the stream until `after` */
};

struct cpu_task {
  struct cpu_task *next;
  enum cpu_task_kind kind;
  uint64_t ticket;
  uint64_t parts, started, finished; /* a kernel has a part for each workgroup; other tasks have one */
  struct cpu_shape shape;
  struct cpu_point after;
  hipEvent_t event;
  hipEvent_t awaited;   /* a graph's node takes `after` from this when it is queued */
  hipUserObject_t kept; /* lives as long as any copy of this task */
  void (*body)(void *);
  size_t size;
  _Alignas(HIP_CPU_ARGUMENT_ALIGNMENT) char argument[];
};

struct hipUserObject {
  _Atomic unsigned references;
  hipHostFn_t destroy;
  void *data;
};

struct cpu_task_list {
  struct cpu_task *head, *tail;
};

/* Streams and events are reused but never freed, so a point or a marker may outlive them. */
struct ihipStream_t {
  hipStream_t next;
  struct cpu_task_list tasks;
  bool live, blocking, is_null;
  int device, priority;
  int queue;          /* the hardware queue, among those of its device and priority */
  uint64_t id;        /* unlike its address, this is never used again */
  hipGraph_t capture; /* takes the stream's tasks, if not null */
};

struct ihipEvent_t {
  hipEvent_t next_free;
  bool live, timed;
  int device;
  uint64_t stream_id; /* of its last hipEventRecord; a graph's node leaves this alone, as in HIP */
  struct cpu_point point;
  uint64_t nanoseconds;
  uint64_t capture_id; /* not 0 if last recorded during a capture */
};

struct ihipGraph {
  struct cpu_task_list tasks;
  hipGraphNode_t leaf; /* the last task, as hipStreamGetCaptureInfo_v2 gave it out */
  hipStream_t origin;
  uint64_t capture_id;
  hipStreamCaptureMode mode;
  pthread_t thread;
  bool invalidated;
};

/* The list of all streams, of all devices. */
extern hipStream_t cpu_streams;

/* Returns null when memory has run out. */
struct cpu_task *cpu_task_create(enum cpu_task_kind kind, void (*body)(void *), const void *argument, size_t size);
struct cpu_task *cpu_task_clone(const struct cpu_task *task);
void cpu_task_free(struct cpu_task *task);
void cpu_task_append(struct cpu_task_list *list, struct cpu_task *task);

enum cpu_wait {
  CPU_WAIT_NEVER,
  CPU_WAIT_UNLESS_CAPTURED,
  CPU_WAIT_ALWAYS,
};

/* Takes over `task`, which may be null, and gives it to the stream that the user calls `handle`. Takes the lock. */
hipError_t cpu_submit(hipStream_t handle, struct cpu_task *task, enum cpu_wait wait);

void cpu_lock(void);
/* Returns `result`, recorded for hipGetLastError. */
hipError_t cpu_unlock(hipError_t result);

/* The rest needs the lock. */

hipError_t cpu_stream_find(hipStream_t handle, hipStream_t *stream);
/* Spoils the stream's capture, if it has one, for the sake of a call that cannot be captured. */
hipError_t cpu_refuse_capture(hipStream_t stream);
/* For a call that may wait or allocate: spoils every capture whose mode forbids this thread to make one. */
hipError_t cpu_refuse_beside_captures(void);

/* Both take over `task`. The second runs it on the calling thread when its turn comes. */
void cpu_queue_add(hipStream_t stream, struct cpu_task *task);
hipError_t cpu_queue_run(hipStream_t stream, struct cpu_task *task);

/* The point after all that `stream` holds now. */
struct cpu_point cpu_queue_end(hipStream_t stream);
bool cpu_queue_reached(struct cpu_point point);
hipError_t cpu_queue_wait(struct cpu_point point);

#endif
