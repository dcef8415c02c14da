/* The PMI-2 interface of the system's own library. Cray's launchers have a wire protocol that only theirs speaks. */
#include <dlfcn.h>
#include <string.h>

#include "host/bootstrap/launchers/launcher.h"

static void *library;

#define FUNCTION(name, parameters) ((int(*) parameters)rs_launcher_symbol(library, #name))
#define PMI2(name, parameters, ...) RS_TRY(check(FUNCTION(name, parameters)(__VA_ARGS__), #name))

static enum rs_status check(int error, const char *name) {
  return error ? RS_FAILURE("%s failed with error %d; is it the library of this launcher? See LD_LIBRARY_PATH", name,
                            error)
               : RS_OK;
}

static enum rs_status open_library(int *rank, int *size) {
  static const char *const names[] = {"/opt/cray/pe/lib64/libpmi2.so.0", "libpmi2.so.0"};
  for (size_t i = 0; i < RS_LENGTH(names) && !library; i++) library = dlopen(names[i], RTLD_NOW);
  if (!library)
    return RS_FAILURE("the launcher has set PMI_RANK but not PMI_FD, as Cray's do, and %s; load the module cray-pmi",
                      dlerror());
  int is_spawned, application;
  PMI2(PMI2_Init, (int *, int *, int *, int *), &is_spawned, size, rank, &application);
  return RS_OK;
}

static enum rs_status broadcast(const char *key, int rank, struct rs_text *text) {
  if (rank == 0) PMI2(PMI2_KVS_Put, (const char *, const char *), key, text->chars);
  PMI2(PMI2_KVS_Fence, (void), );
  if (rank == 0) return RS_OK;
  int length;
  PMI2(PMI2_KVS_Get, (const char *, int, const char *, char *, int, int *), NULL, 0, key, text->chars,
       sizeof text->chars - 1, &length);
  text->length = strlen(text->chars);
  return RS_OK;
}

static void close_library(void) { FUNCTION(PMI2_Finalize, (void))(); }

const struct rs_launcher rs_pmi2_library_launcher = {open_library, broadcast, close_library};
