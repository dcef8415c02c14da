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
  bool is_library, is_filled;
};

static struct {
  pthread_mutex_t lock;
  struct unit *items;
  size_t count, capacity;
  bool handles_abort;
  struct sigaction displaced;
} units = {.lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP};

/* A kernel with no state has no way to speak, so it traps, and the HIP runtime aborts. */
static void explain_abort(int signal) {
  static const char before[] =
      "roc_shmem: if a kernel trapped: it called the library before init or after finalize; call roc_shmem_init "
      "first\n";
  static const char after[] =
      "roc_shmem: if a kernel trapped: its code was loaded after init; call roc_shmem_attach_units() before launching "
      "it\n";
  const bool is_running = rs_phase == RS_RUNNING;
  if (write(STDERR_FILENO, is_running ? after : before, (is_running ? sizeof after : sizeof before) - 1) < 0) _exit(1);
  sigaction(signal, &units.displaced, NULL);
  raise(signal);
}

static void note_change(void) {
  bool are_waiting = false, library_is_waiting = false;
  for (size_t i = 0; i < units.count; i++)
    *(units.items[i].is_library ? &library_is_waiting : &are_waiting) |= !units.items[i].is_filled;
  /* A static library's constructors come after the program's, one of which may have called init. */
  rs_call_needs(RS_ATTACH_UNITS, are_waiting || (library_is_waiting && rs_device_is_started()));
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
static void add_unit(const void *symbol, unsigned layout_version, bool is_library) {
  pthread_mutex_lock(&units.lock);
  units.items = rs_grow(units.items, &units.capacity, units.count + 1, sizeof *units.items);
  units.items[units.count++] = (struct unit){symbol, layout_version, is_library, false};
  note_change();
  pthread_mutex_unlock(&units.lock);
}

void roc_shmem_host_register_unit(const void *symbol, unsigned layout_version, bool is_library) {
  add_unit(symbol, layout_version, is_library);
  rs_checker_note_code((struct rs_checked_code){.has_unchecked = !is_library});
}

void roc_shmem_host_register_checked_unit(const void *symbol, unsigned layout_version, bool is_watched) {
  add_unit(symbol, layout_version, false);
  rs_checker_note_code((struct rs_checked_code){.has_checked = true, .is_watched = is_watched});
}

void roc_shmem_host_unregister_unit(const void *symbol) {
  pthread_mutex_lock(&units.lock);
  for (size_t i = 0; i < units.count; i++)
    if (units.items[i].symbol == symbol) units.items[i] = units.items[--units.count];
  note_change();
  pthread_mutex_unlock(&units.lock);
}

bool rs_units_exist(void) {
  bool exist = false;
  pthread_mutex_lock(&units.lock);
  for (size_t i = 0; i < units.count; i++) exist |= !units.items[i].is_library;
  pthread_mutex_unlock(&units.lock);
  return exist;
}

static hipError_t fill(const struct unit *unit, const struct rs_device_state *state) {
  if (unit->version != RS_LAYOUT_VERSION)
    rs_fatal(
        "some device code was compiled for layout %u of the device state, and this library has layout %d; rebuild it",
        unit->version, RS_LAYOUT_VERSION);
  const struct rs_gpu_visit visit = rs_gpu_enter();
  const hipError_t error =
      rs_hip_tried(hipMemcpyToSymbolAsync(unit->symbol, state, sizeof *state, 0, hipMemcpyHostToDevice, rs_gpu.stream));
  RS_HIP(hipStreamSynchronize(rs_gpu.stream));
  rs_gpu_leave(visit);
  return error;
}

static _Noreturn void refuse(const struct unit *unit, hipError_t error) {
  const char *whose = unit->is_library ? "library's" : "program's";
#ifdef HIP_NAMES_ARCHITECTURES
  hipDeviceProp_t properties;
  if (hipGetDeviceProperties(&properties, rs_gpu.device) == hipSuccess) {
    char *name = properties.gcnArchName;
    name[strcspn(name, ":")] = 0;
    rs_fatal("cannot load the %s device code: %s; was it built for this GPU, a %s? Rebuild it with GPU_TARGETS=%s",
             whose, hipGetErrorString(error), name, name);
  }
#endif
  rs_fatal("cannot load the %s device code: %s; was it built for this GPU? See GPU_TARGETS", whose,
           hipGetErrorString(error));
}

enum tolerance { NO_ERROR, UNKNOWN_SYMBOL, ANY_ERROR };

static void attach(enum tolerance tolerance) {
  pthread_mutex_lock(&units.lock);
  const struct rs_device_state *state = rs_device_start();
  size_t library_units = 0;
  for (struct unit *unit = units.items; unit < units.items + units.count; unit++) {
    library_units += unit->is_library;
    if (unit->is_filled) continue;
    /* With no GPU no kernel can run, so there is nothing to wait for. */
    const hipError_t error = state ? fill(unit, state) : hipSuccess;
    unit->is_filled = error == hipSuccess;
    const bool may_wait = tolerance == ANY_ERROR || (tolerance == UNKNOWN_SYMBOL && error == hipErrorInvalidSymbol);
    if (!unit->is_filled && (!may_wait || unit->is_library)) refuse(unit, error);
  }
  if (state && library_units) rs_device_warm_up();
  note_change();
  pthread_mutex_unlock(&units.lock);
}

void rs_units_attach(bool insist) { attach(insist ? NO_ERROR : ANY_ERROR); }
void rs_units_attach_at_init(void) { attach(UNKNOWN_SYMBOL); }

void rs_units_detach(void) {
  /* After an init that failed in `attach` this thread holds it already, which this kind of mutex allows for. */
  pthread_mutex_lock(&units.lock);
  for (struct unit *unit = units.items; unit < units.items + units.count; unit++) {
    const hipError_t error =
        unit->is_filled && rs_device_is_started() ? fill(unit, &(struct rs_device_state){0}) : hipSuccess;
    /* HIP forgets a unit's symbols before the unit's static destructors run, one of which may be finalizing. */
    if (error != hipErrorInvalidSymbol) rs_hip_check(error, "hipMemcpyToSymbolAsync");
    unit->is_filled = false;
  }
  note_change();
  pthread_mutex_unlock(&units.lock);
}

void roc_shmem_host_attach_units(const char *call) {
  RS_ENTER(call);
  rs_units_attach(true);
}
