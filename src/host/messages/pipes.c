#include "host/messages/pipes.h"

#include "host/rma/context.h"
#include "host/rma/transfer.h"
#include "transport/copy.h"

/* The two ends copy at the same time, a piece each. */
enum { PIECES = 8 };

static rs_address address_for(const struct rs_job *job, int peer, size_t offset) {
  return rs_address_in(
      RS_CONTROL, job->control->pipes + (size_t)peer * (sizeof(struct rs_pipe) + job->control->pipe_bytes) + offset);
}

static struct rs_pipe *pipe_from(struct rs_job *job, int pe) {
  return (struct rs_pipe *)((char *)job->control->header + rs_offset_of(address_for(job, pe, 0)));
}

/* Its release pairs with the acquire of that count at the other end. */
static void tell(struct rs_job *job, int pe, size_t offset, uint64_t count) {
  rs_route_signal(job->library_route,
                  &(struct rs_signal){.pe = pe, .address = address_for(job, job->pe, offset), .value = count});
  if (!rs_is_mapped(job, pe)) rs_net_flush(rs_host_net(job));
}

static size_t piece_at(const struct rs_job *job, uint64_t position, size_t available, size_t wanted) {
  const size_t ring = job->control->pipe_bytes;
  return rs_min(rs_min(wanted, available), rs_min(ring / PIECES, ring - position % ring));
}

void rs_pipe_flush(struct rs_job *job, int pe, struct rs_pipe_ends *ends) {
  if (ends->announced != ends->written)
    tell(job, pe, offsetof(struct rs_pipe, written), ends->announced = ends->written);
}

size_t rs_pipe_write(struct rs_job *job, int pe, struct rs_pipe_ends *ends, const void *source, size_t bytes) {
  const size_t ring = job->control->pipe_bytes;
  const uint64_t end = __atomic_load_n(&pipe_from(job, pe)->read, __ATOMIC_ACQUIRE) + ring;
  rs_counter counter = 0;
  size_t done = 0;
  for (size_t piece; (piece = piece_at(job, ends->written, end - ends->written, bytes - done)); done += piece) {
    const rs_address dest = address_for(job, job->pe, sizeof(struct rs_pipe) + ends->written % ring);
    rs_transfer_put(job->library_route, RS_CONTIGUOUS(pe, dest, (const char *)source + done, piece), &counter);
    ends->written += rs_round_up(piece, RS_PIPE_GRAIN);
    if (ends->written - ends->announced >= ring / PIECES) rs_pipe_flush(job, pe, ends);
  }
  rs_await(job, &counter, pe);
  return done;
}

size_t rs_pipe_read(struct rs_job *job, int pe, struct rs_pipe_ends *ends, void *dest, size_t bytes) {
  const size_t ring = job->control->pipe_bytes;
  const struct rs_pipe *pipe = pipe_from(job, pe);
  const uint64_t end = __atomic_load_n(&pipe->written, __ATOMIC_ACQUIRE);
  size_t done = 0;
  for (size_t piece; (piece = piece_at(job, ends->read, end - ends->read, bytes - done)); done += piece) {
    rs_copy(job, (char *)dest + done, pipe->ring + ends->read % ring, piece);
    ends->read += rs_round_up(piece, RS_PIPE_GRAIN);
    if (ends->read - ends->acknowledged >= ring / PIECES)
      tell(job, pe, offsetof(struct rs_pipe, read), ends->acknowledged = ends->read);
  }
  return done;
}
