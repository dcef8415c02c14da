#include "common/loader.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/base.h"

static pthread_mutex_t environment_lock;

const char *rs_getenv(const char *variable) {
  pthread_mutex_lock(&environment_lock);
  const char *value = getenv(variable);
  pthread_mutex_unlock(&environment_lock);
  return value;
}

void rs_loading_suggest(struct rs_loading *loading, const char *variable, const char *value) {
  if (loading->count == RS_LENGTH(loading->variables)) rs_fatal("struct rs_loading has no room for %s", variable);
  pthread_mutex_lock(&environment_lock);
  if (!getenv(variable) && setenv(variable, value, false) == 0) loading->variables[loading->count++] = variable;
  pthread_mutex_unlock(&environment_lock);
}

struct rs_loading rs_loading_begin(void) {
  struct rs_loading loading = {0};
  /* UCX would swallow SIGHUP, and replace the handlers and the stack for SIGSEGV, SIGBUS, SIGILL and SIGFPE. */
  rs_loading_suggest(&loading, "UCX_DEBUG_SIGNO", "0");
  if (!rs_getenv("UCX_ERROR_SIGNALS")) rs_loading_suggest(&loading, "UCX_HANDLE_ERRORS", "none");
  /* Debian's libfabric loads libinfinipath, which would take over SIGSEGV, SIGTERM and four more. */
  rs_loading_suggest(&loading, "IPATH_NO_BACKTRACE", "1");
  return loading;
}

void rs_loading_end(const struct rs_loading *loading) {
  pthread_mutex_lock(&environment_lock);
  for (size_t i = 0; i < loading->count; i++) unsetenv(loading->variables[i]);
  pthread_mutex_unlock(&environment_lock);
}

static bool is_on_library_path(const char *file) {
  for (const char *rest = rs_getenv("LD_LIBRARY_PATH"); rest && *rest; rest += strspn(rest, ":")) {
    const size_t length = strcspn(rest, ":");
    struct rs_text path = {0};
    rs_text_add(&path, "%.*s/%s", (int)length, rest, file);
    if (access(path.chars, R_OK) == 0) return true;
    rest += length;
  }
  return false;
}

struct rs_text rs_load(const char *file, const char *folder, const struct rs_import *functions, size_t count) {
  struct rs_text path = {0}, problem = {0};
  rs_text_add(&path, "%s/%s", folder, file);
  const bool is_in_folder = *folder && !is_on_library_path(file) && access(path.chars, R_OK) == 0;
  void *library = dlopen(file, RTLD_NOW | RTLD_NOLOAD);
  if (!library) {
    const struct rs_loading loading = rs_loading_begin();
    library = dlopen(is_in_folder ? path.chars : file, RTLD_NOW);
    rs_loading_end(&loading);
  }
  size_t found = 0;
  for (void *function; library && found < count && (function = dlsym(library, functions[found].name)); found++)
    memcpy(functions[found].pointer, &function, sizeof function);
  if (found < count) rs_text_add(&problem, "%s", dlerror());
  return problem;
}

/* The smallest shared object: it has no code, and needs one library. */
struct dependent {
  ElfW(Ehdr) header;
  ElfW(Phdr) segments[3];
  ElfW(Dyn) dynamic[4];
  ElfW(Sym) no_symbol;
  char needed[32];
};
extern const ElfW(Ehdr) __ehdr_start; /* the linker's name for this library's own header */

static void load_dependent_of(const char *file) {
  const size_t dynamic = offsetof(struct dependent, dynamic);
  struct dependent object = {.header = {.e_type = ET_DYN,
                                        .e_machine = __ehdr_start.e_machine,
                                        .e_version = EV_CURRENT,
                                        .e_flags = __ehdr_start.e_flags,
                                        .e_phoff = sizeof object.header,
                                        .e_phentsize = sizeof *object.segments,
                                        .e_phnum = RS_LENGTH(object.segments)},
                             .segments = {{.p_type = PT_LOAD,
                                           .p_flags = PF_R | PF_W,
                                           .p_filesz = sizeof object,
                                           .p_memsz = sizeof object,
                                           .p_align = (size_t)getpagesize()},
                                          {.p_type = PT_DYNAMIC,
                                           .p_flags = PF_R | PF_W,
                                           .p_vaddr = dynamic,
                                           .p_filesz = sizeof object.dynamic,
                                           .p_memsz = sizeof object.dynamic},
                                          {.p_type = PT_GNU_STACK, .p_flags = PF_R | PF_W}},
                             .dynamic = {{DT_NEEDED, {0}},
                                         {DT_STRTAB, {offsetof(struct dependent, needed)}},
                                         {DT_SYMTAB, {offsetof(struct dependent, no_symbol)}}}};
  memcpy(object.header.e_ident, __ehdr_start.e_ident, EI_NIDENT);
  snprintf(object.needed, sizeof object.needed, "%s", file);
  /* The descriptor stays open, since dlopen would take a later file of the same number for this one. */
  const int fd = memfd_create("roc_shmem-order", MFD_CLOEXEC);
  struct rs_text path = {0};
  rs_text_add(&path, "/proc/self/fd/%d", fd);
  if (write(fd, &object, sizeof object) != sizeof object || !dlopen(path.chars, RTLD_NOW))
    rs_warn("cannot keep %s working until the end of exit; if the exit hangs, call finalize before it", file);
}

/* The dynamic linker runs destructors in the order of loading, but puts each library after all objects that need it.
 * So a module that needs us, and was loaded after UCX, would put us after UCX. A last object that needs UCX undoes
 * that. */
void rs_destroy_networks_last(void) {
  if (dlopen(RS_UCX_FILE, RTLD_LAZY | RTLD_NOLOAD)) load_dependent_of(RS_UCX_FILE);
  if (dlopen(RS_OFI_FILE, RTLD_LAZY | RTLD_NOLOAD)) load_dependent_of(RS_OFI_FILE);
}
