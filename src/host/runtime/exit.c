/* exit runs the calling thread's thread-local destructors, then the exit handlers and static destructors, newest first,
 * then the ELF destructors, each object's before those of the libraries that it needs. The job ends in the last of
 * these. Only an on_exit handler learns the status, so the first registers one afresh, which puts it before the rest.
 */
#include "host/runtime/exit.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/loader.h"
#include "common/stall.h"
#include "transport/local/releases.h"

/* How glibc registers the destructor of a thread_local object. It keeps the object that holds `owner` loaded. */
extern int __cxa_thread_atexit_impl(void (*function)(void *), void *argument, void *owner) __attribute__((weak));

static struct {
  void (*_Atomic end)(bool has_failed);
  _Atomic pid_t id; /* of the process that has asked */
  atomic_bool knows_status, has_reached_destructor;
} process;

bool rs_is_exiting(void) { return process.knows_status; }
bool rs_exit_is_watched(void) { return process.id == getpid(); }

/* A handler that was registered before main, by a shared library's constructor, runs after the ELF destructors. */
static void end_when_ready(void) {
  if (process.knows_status && process.has_reached_destructor && rs_exit_is_watched()) process.end(rs_failing_status);
}

static void note_status(int status, void *unused) {
  (void)unused;
  if ((uint8_t)status) rs_stall_note_failure((uint8_t)status);
  if (!process.knows_status && !process.has_reached_destructor && rs_exit_is_watched()) rs_destroy_networks_last();
  if (rs_exit_is_watched()) rs_releases_stop();
  process.knows_status = true;
  end_when_ready();
}

static void ask_for_status(void *unused) { on_exit(note_status, unused); }

static void watch_this_thread(void) {
  static RS_THREAD_LOCAL bool is_watched;
  if (!is_watched && __cxa_thread_atexit_impl) __cxa_thread_atexit_impl(ask_for_status, NULL, &process);
  is_watched = true;
}

/* The main thread is the one that usually exits, whichever calls init. */
__attribute__((constructor(101))) static void watch_main_thread(void) {
  if (syscall(SYS_gettid) == getpid()) watch_this_thread();
}

/* The priority puts it after the program's own when the library is linked statically. */
__attribute__((destructor(101))) static void reach_destructor(void) {
  process.has_reached_destructor = true;
  end_when_ready();
}

void rs_exit_watch(void (*end)(bool has_failed)) {
  process.end = end;
  process.id = getpid();
  watch_this_thread();
  /* For an exit by any other thread. */
  ask_for_status(NULL);
}
