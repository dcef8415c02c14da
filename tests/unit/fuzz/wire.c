/* Whatever the decoder accepts must lie wholly inside the message and inside a segment. */
#include "transport/net/wire.h"
#include "require.h"
#include "support/bare_job.h"

static _Alignas(8) char heap[4096], control[100], region[512];

static bool is_open(const char *block, size_t bytes) {
  return rs_span_holds((struct rs_span){heap, sizeof heap}, block, bytes) ||
         rs_span_holds((struct rs_span){control, sizeof control}, block, bytes) ||
         rs_span_holds((struct rs_span){region, sizeof region}, block, bytes);
}

static void check(const struct rs_wire_operation *operation, struct rs_span message) {
  const struct rs_wire_record *record = &operation->record;
  if (record->kind == RS_WIRE_PUT || record->kind == RS_WIRE_REPLY)
    REQUIRE(rs_span_holds(message, operation->data, record->bytes));
  if (record->kind == RS_WIRE_REPLY) return;
  const size_t block = operation->strides.block;
  REQUIRE(block && record->bytes % block == 0);
  const uintptr_t last =
      (uintptr_t)operation->memory + (record->bytes / block - 1) * (uintptr_t)operation->strides.stride;
  REQUIRE(is_open(operation->memory, block) && is_open((const char *)last, block));
  if (record->kind >= RS_WIRE_ATOMIC && record->kind != RS_WIRE_TOUCH)
    REQUIRE((block == 4 || block == 8) && (uintptr_t)operation->memory % block == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
  if (!job->n_pes) {
    open_bare_job(2);
    job->key = 7;
    open_own_segment(RS_HEAP, heap, sizeof heap);
    open_own_segment(RS_CONTROL, control, sizeof control);
    REQUIRE(rs_region_open(job, (struct rs_span){region, sizeof region}, false));
  }
  struct rs_wire_header header;
  if (!rs_wire_read_header(job, (struct rs_span){(char *)data, bytes}, 0, &header))
    REQUIRE(header.key == 7 && header.source < 2 && header.bytes == bytes);
  /* The same bytes again as records, so that the search need not find a header first. */
  struct rs_wire_operation operation;
  const size_t tail_bytes = bytes ? data[bytes - 1] % bytes : 0;
  char *const end = (char *)data + bytes - tail_bytes;
  for (struct rs_wire_reader reader = {(const char *)data, end, {end, tail_bytes}}; reader.cursor < end;) {
    const char *before = reader.cursor;
    if (rs_wire_read_record(job, &reader, &operation)) break;
    REQUIRE(reader.cursor > before && reader.cursor <= end);
    check(&operation, (struct rs_span){(char *)data, bytes});
  }
  return 0;
}
