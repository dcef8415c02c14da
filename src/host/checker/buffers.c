#include "host/checker/buffers.h"

#include <sys/uio.h>
#include <unistd.h>

#include "host/memory/heap/heap.h"
#include "transport/local/access.h"
#include "transport/local/gpu.h"

/* The CPU reads a GPU's memory slowly, so of a long source only some pieces are compared. */
enum { KEPT_BUFFERS = 512, PIECES = 16, PIECE_BYTES = 64 };

static struct {
  struct buffer {
    struct rs_checked_call call;
    uint64_t digest; /* of a source; zero if the CPU cannot read it */
    uint64_t waits;
  } items[KEPT_BUFFERS];
  size_t count;
  uint64_t waits;
} buffers;

static bool is_source(const struct buffer *buffer) { return buffer->call.event.kind == RS_CHECK_PUT; }
static struct rs_span span_of(const struct buffer *buffer) {
  return (struct rs_span){(char *)buffer->call.event.local, buffer->call.event.bytes};
}

/* Memory outside the heap may be a GPU's, or may have been freed, so Linux reads it for us. */
static uint64_t digest_of(struct rs_span source) {
  char sample[PIECES * PIECE_BYTES];
  struct iovec pieces[PIECES] = {{source.base, source.bytes}};
  const size_t count = source.bytes > sizeof sample ? PIECES : 1, bytes = rs_min(source.bytes, sizeof sample);
  for (size_t i = 0; count > 1 && i < count; i++)
    pieces[i] = (struct iovec){source.base + (source.bytes - PIECE_BYTES) * i / (PIECES - 1), PIECE_BYTES};
  const struct rs_segment *segment = rs_symmetric_holding(job, source.base);
  if (!segment || segment->is_registered || !rs_span_holds(rs_span_of(segment), source.base, source.bytes))
    return process_vm_readv(getpid(), &(struct iovec){sample, bytes}, 1, pieces, count, 0) == (ssize_t)bytes
               ? rs_digest(sample, bytes)
               : 0;
  if (job->gpu->hides_heap) return 0;
  for (size_t i = 0; i < count; i++) rs_move(sample + i * PIECE_BYTES, pieces[i].iov_base, pieces[i].iov_len);
  return rs_digest(sample, bytes);
}

static void drop(size_t index) {
  struct buffer *buffer = &buffers.items[index];
  rs_unwatch(span_of(buffer), is_source(buffer));
  *buffer = buffers.items[--buffers.count];
}

void rs_buffers_add(const struct rs_checked_call *call) {
  if (buffers.count == KEPT_BUFFERS) drop(call->serial % KEPT_BUFFERS);
  struct buffer *buffer = &buffers.items[buffers.count++];
  *buffer = (struct buffer){*call, 0, buffers.waits};
  if (is_source(buffer)) buffer->digest = digest_of(span_of(buffer));
  rs_watch(span_of(buffer), is_source(buffer));
}

void rs_buffers_note_wait(void) { buffers.waits++; }

/* `text` says who did what. */
static void find_misuse(const struct buffer *buffer, struct rs_text text) {
  const struct rs_checked_call *call = &buffer->call;
  const bool may_have_heard = is_source(buffer) && buffer->waits != buffers.waits;
  rs_text_add(&text,
              is_source(buffer) ? ", before a quiet; the put may send the new data%s; call quiet first"
                                : ", before a quiet; the data may not be there yet%s; call quiet first",
              may_have_heard ? ", unless a wait since has shown that it arrived" : "");
  rs_find(!rs_is_in_full_view(call) ? RS_PARTLY_SEEN
          : may_have_heard          ? RS_UNSURE
                                    : RS_SURE,
          is_source(buffer) ? RS_SOURCE_CHANGED : RS_READ_EARLY, call->name, "", &text);
}

void rs_buffers_note_access(const struct rs_access *access) {
  for (size_t i = buffers.count; i-- > 0;) {
    const struct buffer *buffer = &buffers.items[i];
    if (is_source(buffer) != access->is_store || !rs_spans_overlap(span_of(buffer), access->span)) continue;
    struct rs_text text = rs_describe_access(access);
    rs_text_add(&text, ", in the %s of %s", is_source(buffer) ? "source" : "dest", buffer->call.name);
    find_misuse(buffer, text);
    drop(i);
  }
}

void rs_buffers_note_quiet(const struct rs_checked_call *quiet) {
  for (size_t i = buffers.count; i-- > 0;) {
    const struct buffer *buffer = &buffers.items[i];
    const bool is_left = quiet->event.kind == RS_CHECK_FENCE && buffer->call.event.caller.side == RS_CHECK_HOST;
    if (is_left || !rs_call_covers(quiet, &buffer->call)) continue;
    if (buffer->digest && buffer->digest != digest_of(span_of(buffer))) {
      struct rs_text text = rs_describe_caller(&buffer->call);
      rs_text_add(&text, ": its source, %s, was changed or freed",
                  rs_describe_address(job, span_of(buffer).base).chars);
      find_misuse(buffer, text);
    }
    drop(i);
  }
}

void rs_buffers_forget(void) {
  while (buffers.count) drop(0);
}
