#include "transport/net/drivers/driver.h"

#include "common/failure.h"
#include "transport/local/gpu.h"

enum rs_status rs_worker_error(const struct rs_worker *worker, const char *format, ...) {
  char text[sizeof(struct rs_error)];
  RS_FORMAT(text, sizeof text, format);
  if (!worker->is_running) return RS_FAILURE("%s", text);
  rs_fail(worker->job, RS_NO_PE, "%s", text);
  return RS_ERROR_FAILED;
}

enum rs_status rs_worker_fill(const struct rs_worker *worker, struct rs_span *room, const void *data, size_t bytes) {
  if (bytes > room->bytes)
    return rs_worker_error(worker, "the network's address or key has %zu bytes; name fewer devices in ROC_SHMEM_NIC",
                           bytes);
  memcpy(room->base, data, room->bytes = bytes);
  return RS_OK;
}

void rs_worker_forget_keys(struct rs_worker *worker) {
  struct rs_job *job = worker->job;
  for (size_t i = 0; i < job->segments->end_of_keys * (size_t)job->n_pes; i++) {
    const struct rs_segment *segment = job->segments->table[i];
    if (segment && segment->keys) worker->driver->forget(worker, rs_key_of(worker, segment));
  }
}

struct rs_rdma rs_flush_word_of(const struct rs_worker *worker, int pe, bool is_put, void *local) {
  const struct rs_segment *table = rs_segment_at(worker->job, pe, rs_address_in(RS_TEAM_TABLE, 0));
  const size_t offset = table->bytes - (size_t)(worker->options.number + 1) * sizeof(uint32_t);
  return (struct rs_rdma){is_put, pe, table, offset, {local, sizeof(uint32_t)}, NULL};
}

bool rs_wants_rdma(struct rs_job *job, bool has_adapter) {
  return job->settings.rdma == RS_AUTO ? has_adapter && rs_has_several_nodes(job) : job->settings.rdma == RS_ON;
}

bool rs_is_heap_on_discrete_gpu(struct rs_job *job) { return job->gpu->holds_heap && !job->gpu->is_coherent; }

bool rs_is_on_discrete_gpu(struct rs_job *job, const struct rs_segment *own) {
  return own && own->is_on_gpu && !job->gpu->is_coherent;
}
