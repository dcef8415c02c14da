#include "transport/local/releases.h"

#include "common/queue.h"
#include "common/thread.h"

struct release {
  int device;
  void (*function)(void *argument);
  void *argument;
};

static struct {
  pthread_mutex_t lock;
  struct rs_queue queue;
  atomic_size_t pending; /* the thread runs for as long as there are any */
  bool has_stopped;
} releases;

static void perform(struct release release) {
  if (release.device < 0) {
    release.function(release.argument);
    return;
  }
  RS_ON_DEVICE(release.device);
  release.function(release.argument);
}

static void run(void *unused) {
  (void)unused;
  pthread_mutex_lock(&releases.lock);
  for (; releases.queue.count && !releases.has_stopped; releases.pending--) {
    const struct release next = *RS_QUEUE_AT(&releases.queue, 0, struct release);
    rs_queue_pop(&releases.queue);
    pthread_mutex_unlock(&releases.lock);
    perform(next);
    pthread_mutex_lock(&releases.lock);
  }
  releases.pending = 0;
  pthread_mutex_unlock(&releases.lock);
}

void rs_release_later(int device, void (*release)(void *argument), void *argument) {
  const struct release request = {device, release, argument};
  RS_CATCH(outcome);
  pthread_mutex_lock(&releases.lock);
  const bool is_queued =
      !releases.has_stopped &&
      (releases.pending || (device >= 0 && !rs_thread_start(NULL, "roc_shmem-free", -1, run, NULL, NULL)));
  if (is_queued) *RS_QUEUE_PUSH(&releases.queue, struct release) = request;
  releases.pending += is_queued;
  pthread_mutex_unlock(&releases.lock);
  if (!is_queued) perform(request);
}

static void free_memory(void *memory) { RS_HIP(hipFree(memory)); }
static void destroy_stream(void *stream) { RS_HIP(hipStreamDestroy(stream)); }

void rs_release_memory(int device, void *memory) {
  if (memory) rs_release_later(device, free_memory, memory);
}

void rs_release_stream(int device, hipStream_t stream) {
  if (stream) rs_release_later(device, destroy_stream, stream);
}

size_t rs_releases_pending(void) { return releases.pending; }

bool rs_releases_await(uint64_t patience) {
  const bool were_pending = releases.pending;
  for (const uint64_t start = rs_now(); releases.pending && rs_now() - start < patience;)
    rs_sleep(100 * RS_MICROSECOND);
  return were_pending;
}

void rs_releases_stop(void) {
  rs_releases_await(RS_SECOND);
  pthread_mutex_lock(&releases.lock);
  releases.has_stopped = true;
  pthread_mutex_unlock(&releases.lock);
}
