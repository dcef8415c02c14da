#include "transport/net/drivers/driver.h"

#include "common/settings.h"
#include "transport/local/gpu.h"

bool rs_has_several_nodes(void) {
  for (int pe = 0; pe < rs_job.n_pes; pe++)
    if (!rs_is_mapped(pe)) return true;
  return false;
}

bool rs_spans_hosts(void) {
  for (int pe = 0; pe < rs_job.n_pes; pe++)
    if (rs_peers[pe].host != 0) return true;
  return false;
}

bool rs_wants_rdma(bool has_adapter) {
  return rs_settings.rdma == RS_AUTO ? has_adapter && rs_has_several_nodes() : rs_settings.rdma == RS_ON;
}

bool rs_is_heap_on_discrete_gpu(void) { return rs_gpu.holds_heap && !rs_gpu.is_coherent; }
