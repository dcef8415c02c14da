#include "host/gpu/units.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "host/call.h"
#include "host/checker/checker.h"
#include "host/gpu/device.h"
#include "transport/local/gpu.h"

struct unit {
  const void *symbol;
  unsigned version;
  bool is_filled;
};

static struct {
  pthread_mutex_t lock;
  struct unit *items;
  size_t count, capacity;
  bool handles_abort;
  struct sigaction displaced;
} units = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* A kernel with no state has no way to speak, so it traps, and the HIP runtime aborts. */
static void explain_abort(int signal) {
  static const char before[] =
      "roc_shmem: if a kernel trapped: it called the library before init or after finalize; call roc_shmem_init "
      "first\n";
  static const char after[] =
      "roc_shmem: if a kernel trapped: its code was loaded after init; call roc_shmem_attach_units() before launching "
      "it\n";
  const bool is_running = rs_default_job.phase == RS_RUNNING;
  if (write(STDERR_FILENO, is_running ? after : before, (is_running ? sizeof after : sizeof before) - 1) < 0) _exit(1);
  sigaction(signal, &units.displaced, NULL);
  raise(signal);
}

static void note_change(void) {
  bool are_waiting = false;
  for (size_t i = 0; i < units.count; i++) are_waiting |= !units.items[i].is_filled;
  rs_call_must_attach_units(are_waiting);
  if (are_waiting == units.handles_abort) return;
  struct sigaction current;
  sigaction(SIGABRT, NULL, &current);
  if (are_waiting && current.sa_handler != explain_abort)
    sigaction(SIGABRT, &(struct sigaction){.sa_handler = explain_abort}, &units.displaced);
  else if (!are_waiting && current.sa_handler == explain_abort)
    sigaction(SIGABRT, &units.displaced, NULL);
  units.handles_abort = are_waiting;
}

/* This runs before HIP knows the unit's symbols, so the unit can only be queued. */
void roc_shmem_host_register_unit(const void *symbol, unsigned layout_version, enum rs_unit_kind kind) {
  pthread_mutex_lock(&units.lock);
  units.items = rs_grow(units.items, &units.capacity, units.count + 1, sizeof *units.items);
  units.items[units.count++] = (struct unit){symbol, layout_version, false};
  note_change();
  pthread_mutex_unlock(&units.lock);
  rs_checker_note_code(kind);
}

void roc_shmem_host_unregister_unit(const void *symbol) {
  pthread_mutex_lock(&units.lock);
  for (size_t i = 0; i < units.count; i++)
    if (units.items[i].symbol == symbol) units.items[i] = units.items[--units.count];
  note_change();
  pthread_mutex_unlock(&units.lock);
}

bool rs_units_exist(void) {
  pthread_mutex_lock(&units.lock);
  const bool exist = units.count;
  pthread_mutex_unlock(&units.lock);
  return exist;
}

static hipError_t fill(const struct unit *unit, const struct rs_device_state *state) {
  const struct rs_gpu *gpu = rs_default_job.gpu;
  RS_ON_DEVICE(gpu->device);
  const hipError_t error =
      rs_hip_tried(hipMemcpyToSymbolAsync(unit->symbol, state, sizeof *state, 0, hipMemcpyHostToDevice, gpu->stream));
  RS_HIP(hipStreamSynchronize(gpu->stream));
  return error;
}

static enum rs_status attach(struct unit *unit, enum rs_tolerance tolerance) {
  struct rs_job *job = &rs_default_job;
  if (unit->version != RS_LAYOUT_VERSION)
    return RS_FAILURE(
        "some device code was compiled for layout %u of the device state, and this library has layout %d; rebuild it",
        unit->version, RS_LAYOUT_VERSION);
  /* With no GPU no kernel can run, so there is nothing to wait for. */
  const hipError_t error = job->device ? fill(unit, job->device->state) : hipSuccess;
  unit->is_filled = error == hipSuccess;
  const bool may_wait = tolerance == RS_ANY_ERROR || (tolerance == RS_UNKNOWN_SYMBOL && error == hipErrorInvalidSymbol);
  return may_wait ? RS_OK : rs_check_device_code(job->gpu->device, "program's", error);
}

enum rs_status rs_units_attach(enum rs_tolerance tolerance) {
  pthread_mutex_lock(&units.lock);
  enum rs_status status = rs_device_start(&rs_default_job);
  for (struct unit *unit = units.items; unit < units.items + units.count && !status; unit++)
    if (!unit->is_filled) status = attach(unit, tolerance);
  note_change();
  pthread_mutex_unlock(&units.lock);
  return status;
}

void rs_units_detach(void) {
  pthread_mutex_lock(&units.lock);
  for (struct unit *unit = units.items; unit < units.items + units.count; unit++) {
    const hipError_t error =
        unit->is_filled && rs_default_job.device ? fill(unit, &(struct rs_device_state){0}) : hipSuccess;
    /* HIP forgets a unit's symbols before the unit's static destructors run, one of which may be finalizing. */
    if (error != hipErrorInvalidSymbol) rs_hip_check(error, "hipMemcpyToSymbolAsync");
    unit->is_filled = false;
  }
  note_change();
  pthread_mutex_unlock(&units.lock);
}

void roc_shmem_host_attach_units(const char *call) {
  RS_ENTER(call, RS_JOB_DEFAULT);
  rs_units_attach(RS_NO_ERROR);
}
