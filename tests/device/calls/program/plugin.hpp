// Loads plugin.hip, whose path the build gives as PLUGIN.
#ifndef TESTS_DEVICE_PLUGIN_HPP
#define TESTS_DEVICE_PLUGIN_HPP

#include <dlfcn.h>

#include "device/calls/harness/harness.hpp"

class Plugin {
 public:
  Plugin() : library_(dlopen(PLUGIN, RTLD_NOW | RTLD_LOCAL)) { CHECK_THAT(library_, "%s", dlerror()); }
  Plugin(const Plugin &) = delete;
  ~Plugin() { CHECK_EQUAL(dlclose(library_), 0); }

  void greet_next_pe(int *word) const {
    void *function = dlsym(library_, "greet_next_pe");
    CHECK_THAT(function, "%s", dlerror());
    CHECK_HIP(reinterpret_cast<hipError_t (*)(int *)>(function)(word));
  }

 private:
  void *library_;
};

#endif
