#include "host/gpu/ways.h"

#include "host/memory/checks.h"
#include "host/memory/directory.h"
#include "transport/chaos.h"

/* Without RDMA the CPU would read or write a buffer of the program's through the BAR, which the GPU does far faster. */
bool rs_proxy_is_to_move(struct rs_job *job, bool is_put, const struct rs_transfer *data) {
  const struct rs_segment *segment = rs_local_segment(job, data);
  if (!segment || !segment->is_on_gpu) return segment;
  if (!segment->is_region && !segment->is_registered) return !job->gpu->hides_heap;
  return rs_net_uses_rdma(rs_host_net(job), is_put, data);
}

static struct rs_ways complete(struct rs_job *job, bool is_put, struct rs_way way, const struct rs_transfer *data,
                               const struct rs_ending *ending) {
  struct rs_ways ways = {.pe = data->pe, .moves_directly = rs_device_moves_directly(job, data->pe), .data = way};
  rs_address word;
  if (ending->signal && rs_find_address(job, ending->signal, sizeof *ending->signal, &word))
    ways.word = rs_device_way(job, data->pe, word, ending->op == RS_SIGNAL_ADD);
  ways.proxy_reaches_local = way.offset & RS_UNMAPPED && rs_proxy_is_to_move(job, is_put, data);
  return ways;
}

struct rs_ways rs_ways_for(struct rs_job *job, bool is_put, const struct rs_transfer *data,
                           const struct rs_ending *ending) {
  return complete(job, is_put, data->block ? rs_device_way(job, data->pe, data->remote, false) : (struct rs_way){0},
                  data, ending);
}

struct rs_ways rs_ways_to_attached(struct rs_job *job, bool is_put, const struct rs_attachment *attachment,
                                   bool is_mapped, const struct rs_transfer *data, const struct rs_ending *ending) {
  const bool is_direct = is_mapped && attachment->flags & RS_ATTACHED_DEVICE &&
                         (!rs_program_router(job)->holds_back || attachment->flags & RS_ATTACHED_HIDDEN);
  const struct rs_way way = {is_direct || !data->block ? 0 : RS_UNMAPPED, 0, RS_REQUEST_ATTACHED};
  struct rs_ways ways = complete(job, is_put, way, data, ending);
  if (is_direct) {
    ways.current = rs_directory_word_for_gpu(job, attachment->pe, attachment->address);
    ways.attached = attachment->address;
  }
  return ways;
}
