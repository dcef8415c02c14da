#include "host/checker/watches.h"

#include <dlfcn.h>
#include <hip/hip_runtime_api.h>

#include "host/memory/heap/heap.h"

struct rs_text rs_describe_access(const struct rs_access *access) {
  struct rs_text text = {0};
  Dl_info module;
  if (access->call)
    text = rs_describe_caller(access->call), rs_text_add(&text, ": this call");
  else if (access->is_in_kernel)
    rs_text_add(&text, "thread %u of workgroup %u", access->thread, access->workgroup);
  else
    rs_text_add(&text, access->code ? "the host" : "a HIP copy");
  /* One byte back from the return address is inside the instruction that announced the access. */
  if (access->code && dladdr(access->code, &module))
    rs_text_add(&text, " (at %s+%#tx)", basename(module.dli_fname),
                (const char *)access->code - 1 - (const char *)module.dli_fbase);
  rs_text_add(&text, " %s %s", access->is_store ? "writes" : "reads",
              rs_describe_address(job, access->span.base).chars);
  return text;
}

#ifdef RS_HAS_MONITOR
static void (*reporter)(const struct rs_access *access);

static void pass_on(const hip_cpu_access *seen) {
  reporter(&(struct rs_access){{(char *)seen->address, seen->bytes},
                               seen->is_store,
                               NULL,
                               seen->is_in_kernel,
                               seen->workgroup,
                               seen->thread,
                               seen->code});
}

void rs_watches_start(void (*report)(const struct rs_access *access)) {
  reporter = report;
  hip_cpu_set_watcher(pass_on);
}

void rs_watch(struct rs_span span, bool for_stores) { hip_cpu_watch(span.base, span.bytes, for_stores, 1); }
void rs_unwatch(struct rs_span span, bool for_stores) { hip_cpu_watch(span.base, span.bytes, for_stores, -1); }
#else
void rs_watches_start(void (*report)(const struct rs_access *access)) { (void)report; }
void rs_watch(struct rs_span span, bool for_stores) { (void)span, (void)for_stores; }
void rs_unwatch(struct rs_span span, bool for_stores) { (void)span, (void)for_stores; }
#endif
