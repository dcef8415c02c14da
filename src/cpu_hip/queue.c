/* Decides which task runs next, and runs it on a pool of threads that grows on demand. */
#include "queue.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "guard.h"

enum { EXIT_PATIENCE_S = 2 };

struct worker {
  struct worker *next;
  pthread_cond_t wake;
  bool called;
};

hipStream_t cpu_streams;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t task_finished = PTHREAD_COND_INITIALIZER;
static uint64_t last_ticket;
static int resident_groups[CPU_MAX_DEVICES];
static struct worker *idle_workers; /* a stack, so that the threads whose fibers exist already are used again */
static bool worker_on_its_way;

void cpu_lock(void) { pthread_mutex_lock(&lock); }

hipError_t cpu_unlock(hipError_t result) {
  pthread_mutex_unlock(&lock);
  return hip_cpu_fail(result);
}

/* Tasks */

struct cpu_task *cpu_task_create(enum cpu_task_kind kind, void (*body)(void *), const void *argument, size_t size) {
  void *memory;
  if (size > SIZE_MAX / 2 || posix_memalign(&memory, _Alignof(struct cpu_task), sizeof(struct cpu_task) + size)) {
    return NULL;
  }
  struct cpu_task *task = memory;
  *task = (struct cpu_task){.kind = kind, .parts = 1, .body = body, .size = size};
  if (size) memcpy(task->argument, argument, size);
  return task;
}

struct cpu_task *cpu_task_clone(const struct cpu_task *task) {
  struct cpu_task *clone = cpu_task_create(task->kind, task->body, task->argument, task->size);
  if (clone) *clone = *task;
  if (clone && task->kept) task->kept->references++;
  return clone;
}

void cpu_task_free(struct cpu_task *task) {
  if (task->kept && --task->kept->references == 0) {
    task->kept->destroy(task->kept->data);
    free(task->kept);
  }
  free(task);
}

void cpu_task_append(struct cpu_task_list *list, struct cpu_task *task) {
  task->next = NULL;
  *(list->head ? &list->tail->next : &list->head) = task;
  list->tail = task;
}

/* Order */

static bool finished_through(hipStream_t stream, uint64_t ticket) {
  return !stream->tasks.head || stream->tasks.head->ticket > ticket;
}

/* A null stream stands for all blocking streams of its device. */
bool cpu_queue_reached(struct cpu_point point) {
  if (!point.stream || !point.stream->is_null) return !point.stream || finished_through(point.stream, point.ticket);
  for (hipStream_t stream = cpu_streams; stream; stream = stream->next) {
    if (stream->blocking && stream->device == point.stream->device && !finished_through(stream, point.ticket))
      return false;
  }
  return true;
}

struct cpu_point cpu_queue_end(hipStream_t stream) {
  return (struct cpu_point){stream, last_ticket};
}

/* Whether the tasks of two streams run in the order in which they were queued. */
static bool take_turns(hipStream_t a, hipStream_t b) {
  if (a->device != b->device) return false;
  return (a->priority == b->priority && a->queue == b->queue) ||
         (a->blocking && b->blocking && (a->is_null || b->is_null));
}

static bool may_run(hipStream_t stream, const struct cpu_task *task) {
  for (hipStream_t other = cpu_streams; other; other = other->next) {
    if (!finished_through(other, task->ticket - 1) && take_turns(stream, other)) return false;
  }
  return cpu_queue_reached(task->after);
}

/* A grid that has begun goes before one that has not: two grids that each need all their workgroups resident would
   otherwise share the slots and hang. */
static bool goes_before(hipStream_t a, hipStream_t b) {
  const struct cpu_task *first = a->tasks.head, *second = b->tasks.head;
  if (a->priority != b->priority) return a->priority < b->priority;
  if (!first->started != !second->started) return first->started;
  return first->ticket < second->ticket;
}

/* Returns the stream whose head a worker should take a part of, if any. */
static hipStream_t choose_stream(void) {
  hipStream_t best = NULL;
  for (hipStream_t stream = cpu_streams; stream; stream = stream->next) {
    const struct cpu_task *task = stream->tasks.head;
    if (!task || task->kind == CPU_TASK_MARKER || task->started == task->parts) continue;
    if (task->kind == CPU_TASK_KERNEL && resident_groups[stream->device] == cpu_settings.resident_groups) continue;
    if (may_run(stream, task) && (!best || goes_before(stream, best))) best = stream;
  }
  return best;
}

static void retire_head(hipStream_t stream) {
  struct cpu_task *task = stream->tasks.head;
  if (task->event && task->event->point.ticket == task->ticket) task->event->nanoseconds = hip_cpu_nanoseconds();
  stream->tasks.head = task->next;
  cpu_task_free(task);
  pthread_cond_broadcast(&task_finished);
}

static void retire_markers(void) {
  for (hipStream_t stream = cpu_streams; stream;) {
    const struct cpu_task *task = stream->tasks.head;
    if (task && task->kind == CPU_TASK_MARKER && may_run(stream, task)) {
      retire_head(stream);
      stream = cpu_streams; /* it may have held up a stream already passed */
    } else {
      stream = stream->next;
    }
  }
}

/* Execution */

/* Drops the lock while the part runs. */
static void run_part(hipStream_t stream, uint64_t part) {
  struct cpu_task *task = stream->tasks.head;
  pthread_mutex_unlock(&lock);
  if (task->kind != CPU_TASK_HOST) cpu_guard_admit(true);
  if (task->kind == CPU_TASK_KERNEL) {
    cpu_workgroup_run(&task->shape, part, task->body, task->argument);
  } else {
    task->body(task->argument);
  }
  if (task->kind != CPU_TASK_HOST) cpu_guard_admit(false);
  pthread_mutex_lock(&lock);
  if (task->kind == CPU_TASK_KERNEL) resident_groups[stream->device]--;
  if (++task->finished < task->parts) return;
  retire_head(stream);
  retire_markers();
}

static void *work(void *unused);

/* Calls one worker if there is work to take. That worker calls the next, so a grid of short workgroups wakes few. */
static void call_worker(void) {
  if (worker_on_its_way || !choose_stream()) return;
  worker_on_its_way = true;
  if (idle_workers) {
    idle_workers->called = true;
    pthread_cond_signal(&idle_workers->wake);
    idle_workers = idle_workers->next;
    return;
  }
  pthread_t thread;
  const int error = pthread_create(&thread, NULL, work, NULL);
  if (error) cpu_abort("no thread for a workgroup: %s; lower ROC_SHMEM_CPU_RESIDENT_GROUPS", strerror(error));
  pthread_detach(thread);
}

/* mpirun may have bound the process to one core. Linux trims this request to the cpuset. */
static void widen_affinity(void) {
  cpu_set_t all;
  memset(&all, 0xff, sizeof all);
  sched_setaffinity(0, sizeof all, &all);
}

static void *work(void *unused) {
  struct worker self = {.wake = PTHREAD_COND_INITIALIZER};
  pthread_setname_np(pthread_self(), "hip-cpu");
  widen_affinity();
  cpu_watch_for_exit();
  pthread_mutex_lock(&lock);
  for (;;) {
    worker_on_its_way = false;
    for (hipStream_t stream; (stream = choose_stream());) {
      const uint64_t part = stream->tasks.head->started++;
      if (stream->tasks.head->kind == CPU_TASK_KERNEL) resident_groups[stream->device]++;
      call_worker();
      run_part(stream, part);
    }
    self.called = false;
    self.next = idle_workers;
    idle_workers = &self;
    while (!self.called) pthread_cond_wait(&self.wake, &lock);
  }
  return unused;
}

static void dispatch(void) {
  retire_markers();
  call_worker();
}

/* An exit handler may be waiting for a kernel that will never end, even the one that called exit(), so it gives up. */
static hipError_t await_any_task(void) {
  static struct timespec deadline;
  if (!cpu_exiting()) {
    pthread_cond_wait(&task_finished, &lock);
    return hipSuccess;
  }
  if (!deadline.tv_sec) {
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += EXIT_PATIENCE_S;
  }
  if (pthread_cond_timedwait(&task_finished, &lock, &deadline) == ETIMEDOUT) return hipErrorDeinitialized;
  deadline.tv_sec = 0;
  return hipSuccess;
}

hipError_t cpu_queue_wait(struct cpu_point point) {
  while (!cpu_queue_reached(point)) CPU_TRY(await_any_task());
  return hipSuccess;
}

void cpu_queue_add(hipStream_t stream, struct cpu_task *task) {
  task->ticket = ++last_ticket;
  if (task->awaited) task->after = task->awaited->point;
  if (task->event) task->event->point = cpu_queue_end(stream);
  cpu_task_append(&stream->tasks, task);
  dispatch();
}

hipError_t cpu_queue_run(hipStream_t stream, struct cpu_task *task) {
  task->started = 1; /* keeps the workers off it */
  cpu_queue_add(stream, task);
  hipError_t error = hipSuccess;
  while (error == hipSuccess && !may_run(stream, task)) error = await_any_task();
  if (error == hipSuccess) {
    run_part(stream, 0);
  } else {
    task->kind = CPU_TASK_MARKER;
  }
  dispatch();
  return error;
}
