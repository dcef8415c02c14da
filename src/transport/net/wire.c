#include "transport/net/wire.h"

const char *rs_wire_read_header(struct rs_job *job, struct rs_span head, size_t tail_bytes,
                                struct rs_wire_header *header) {
  const size_t bytes = head.bytes + tail_bytes;
  if (head.bytes < sizeof *header) return "it is shorter than a header";
  memcpy(header, head.base, sizeof *header);
  if (header->key != job->key) return "it is from another job";
  if (header->source >= (uint32_t)job->n_pes) return "its sender is no PE of this job";
  if (bytes > RS_WIRE_MAX_BYTES) return "it is oversized";
  if (bytes != header->bytes) return bytes < header->bytes ? "it is truncated" : "it is longer than it says";
  return NULL;
}

static inline bool take(struct rs_wire_reader *reader, void *field, size_t bytes) {
  if ((size_t)(reader->end - reader->cursor) < bytes) return false;
  memcpy(field, reader->cursor, bytes);
  reader->cursor += bytes;
  return true;
}

static inline bool take_data(struct rs_wire_reader *reader, size_t bytes, const char **data) {
  const size_t left = (size_t)(reader->end - reader->cursor);
  if (!left && reader->tail.bytes == bytes) {
    *data = reader->tail.base;
    reader->tail.bytes = 0;
    return true;
  }
  *data = reader->cursor;
  reader->cursor += rs_min(rs_round_up(bytes, 8), left);
  return bytes <= left;
}

static const char *locate(struct rs_job *job, struct rs_wire_operation *operation) {
  const struct rs_wire_record *record = &operation->record;
  ptrdiff_t low = 0;
  size_t extent = record->bytes;
  if (record->is_strided) {
    const struct rs_wire_strides strides = operation->strides;
    if (!strides.block || record->bytes % strides.block) return "its blocks do not add up";
    if (!rs_extent_of(strides.block, record->bytes / strides.block, strides.stride, &low, &extent) ||
        (uint64_t)-low > rs_offset_of(record->address))
      return "its strides leave the segment";
  }
  const char *problem = NULL;
  char *lowest = rs_resolve_own(job, record->address + (uint64_t)low, extent, &problem);
  if (lowest) operation->memory = lowest - low;
  return problem;
}

const char *rs_wire_read_record(struct rs_job *job, struct rs_wire_reader *reader,
                                struct rs_wire_operation *operation) {
  static const char *const truncated = "a record is truncated";
  struct rs_wire_record *record = &operation->record;
  if (!take(reader, record, sizeof *record)) return truncated;
  if (record->kind > RS_WIRE_REPLY || (record->is_strided && record->kind > RS_WIRE_GET))
    return "a record's kind is unknown";
  if (!record->bytes || record->bytes > RS_WIRE_MAX_BYTES) return "a record is empty or oversized";
  operation->strides = (struct rs_wire_strides){record->bytes, 0};
  operation->memory = NULL;
  if (record->is_strided && !take(reader, &operation->strides, sizeof operation->strides)) return truncated;

  if (record->kind == RS_WIRE_PUT || record->kind == RS_WIRE_REPLY) {
    if (!take_data(reader, record->bytes, &operation->data)) return truncated;
    return record->kind == RS_WIRE_PUT ? locate(job, operation) : NULL;
  }
  if (record->kind == RS_WIRE_GET || record->kind == RS_WIRE_TOUCH) return locate(job, operation);

  if (!take(reader, &operation->operands, sizeof operation->operands)) return truncated;
  if (record->op > RS_ATOMIC_ADD_REAL || (record->bytes != 4 && record->bytes != 8))
    return "an atomic is of no known kind";
  const char *problem = locate(job, operation);
  return problem || (uintptr_t)operation->memory % record->bytes == 0 ? problem : "an atomic is misaligned";
}
