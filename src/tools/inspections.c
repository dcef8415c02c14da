/* What roc_shmem-info --check finds out about a PE's machine by starting a job on it. */
#include <stdarg.h>

#include "common/job.h"
#include "host/bootstrap/bootstrap.h"
#include "host/memory/globals.h"
#include "host/memory/memory.h"
#include "host/topology/adapter.h"
#include "host/topology/topology.h"
#include "tools/checks.h"
#include "transport/local/gpu.h"
#include "transport/net/net.h"

static struct rs_job *const job = &rs_default_job;

RS_PRINTF(2) static struct finding found(enum verdict verdict, const char *format, ...) {
  struct finding finding = {.verdict = verdict};
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(finding.text, sizeof finding.text, format, arguments);
  va_end(arguments);
  return finding;
}

struct finding inspect_peer_access(void) {
  int neighbours = 0, reached = 0;
  for (int pe = 0; pe < job->n_pes; pe++) {
    neighbours += pe != job->pe && rs_is_mapped(job, pe);
    reached += pe != job->pe && rs_resolve_peer(job, pe, RS_HEAP);
  }
  return found(FINE, "the CPU reaches %d of its node's %d other heaps%s", reached, neighbours,
               reached < neighbours ? "; host calls use HIP copies and the owners' proxies for the rest" : "");
}

struct finding inspect_registration(void) {
  if (job->topology->nodes == 1) return found(FINE, "a job of one node needs none");
  const struct rs_worker *worker = rs_net_worker(rs_host_net(job));
  if (worker->heap_problem.length) return found(SLOW, "%s", worker->heap_problem.chars);
  if (worker->has_rdma) return found(FINE, "the %s heap is registered", job->gpu->holds_heap ? "device" : "host");
  return found(FINE, "%s", job->settings.rdma == RS_OFF ? "ROC_SHMEM_RDMA is off" : "the network uses no RDMA adapter");
}

struct finding inspect_adapter(void) {
  const struct rs_text problem = rs_adapter_problem(job);
  return problem.length ? found(BROKEN, "%s", problem.chars) : found(FINE, "%s", rs_adapter_describe(job).chars);
}

struct finding inspect_sharing(void) {
  return job->memory->problem.length ? found(SLOW, "%s", job->memory->problem.chars)
                                     : found(FINE, "no node has been split");
}

struct finding inspect_globals(void) {
  return rs_globals_are_shared()
             ? found(FINE, "they were shared before any other thread ran, so no registration of them is stale")
             : found(SLOW, "a library started a thread as it was loaded, so peers reach them through the proxy");
}

struct finding inspect_mpi(void) {
  bool is_enough;
  const char *level = rs_mpi_thread_level(&is_enough);
  if (!is_enough) return found(SLOW, "MPI serves one thread only; init and exit must be on the main thread");
  return level ? found(FINE, "MPI runs at %s", level) : found(FINE, "this job does not use MPI");
}
