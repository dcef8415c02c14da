/* A host that already has a thread, which writes a global, when it loads the library. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "support/check.h"

static struct {
  atomic_long counted;
  char ballast[32 << 20]; /* so that copying the globals would take a while */
} globals;
static atomic_bool must_stop;

static void *count(void *made) {
  for (; !must_stop; ++*(long *)made) globals.counted++;
  return NULL;
}

int main(void) {
  static long global;
  long made = 0;
  pthread_t thread;
  memset(globals.ballast, 1, sizeof globals.ballast);
  CHECK_EQUAL(pthread_create(&thread, NULL, count, &made), 0);
  void *plugin = dlopen(PLUGIN, RTLD_NOW | RTLD_GLOBAL);
  CHECK_THAT(plugin, "%s", dlerror());
  ((void (*)(long *))dlsym(plugin, "run_job"))(&global);
  must_stop = true;
  pthread_join(thread, NULL);
  CHECK_EQUAL(globals.counted, made);
  return 0;
}
