/* Loads the modules as Python does, each with its symbols to itself. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static void call(const char *path, const char *name) {
  void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  void (*function)(void) = module ? (void (*)(void))dlsym(module, name) : NULL;
  if (!function) {
    puts(dlerror());
    exit(2);
  }
  function();
}

int main(void) {
  call("./first.so", "start");
  call("./second.so", "pass_right");
  call("./first.so", "finish");
}
