#include "host/gpu/segment_list.h"

#include "host/memory/control.h"
#include "host/memory/memory.h"
#include "transport/copy.h"

void rs_segment_list_columns(const struct rs_job *job, uint32_t *columns) {
  uint32_t next = 0;
  for (int pe = 0; pe < job->n_pes; pe++)
    if (rs_is_mapped(job, pe)) columns[pe] = next++;
  for (int pe = 0; pe < job->n_pes; pe++)
    if (!rs_is_mapped(job, pe)) columns[pe] = columns[job->pe];
}

/* Kernels may be reading, so each word is written whole. */
static void write_words(struct rs_job *job, size_t offset, const void *words, size_t bytes) {
  char *dest = rs_resolve_peer(job, job->pe, rs_address_in(RS_TEAM_TABLE, job->control->segment_list + offset));
  if (rs_needs_hip(job, dest, sizeof(uint64_t))) {
    rs_copy_with_hip(job, dest, words, bytes);
    return;
  }
  rs_move_blocks(dest, sizeof(uint64_t), words, sizeof(uint64_t), sizeof(uint64_t), bytes / sizeof(uint64_t));
  rs_note_local_write(job, dest);
  rs_flush_noted_writes(job);
}

static void write_rows(struct rs_job *job, unsigned number, const struct rs_segment_row *rows) {
  const size_t bytes = job->control->device.column_count * sizeof *rows;
  write_words(job, sizeof(struct rs_segment_list) + number * bytes, rows, bytes);
}

void rs_segment_list_write_keys(struct rs_job *job) {
  const struct rs_ranges *ranges = &job->segments->symmetric;
  struct rs_segment_list list = {0};
  size_t count = 0;
  for (const struct rs_range *range = ranges->sorted; range < ranges->sorted + ranges->count; range++) {
    if (!rs_is_like_heap(job, range->segment->address)) continue;
    const unsigned number = rs_segment_of(range->segment->address);
    if (!number || number != job->memory->unconfirmed) list.keys[count++] = range->start << RS_TAG_BITS | number;
    list.end = (uint32_t)rs_max(list.end, number + 1);
  }
  size_t length = 1;
  while (length < count) length *= 2;
  while (count < length) list.keys[count++] = UINT64_MAX;
  list.first_step = (uint32_t)length / 2;
  write_words(job, 0, &list, offsetof(struct rs_segment_list, keys) + length * sizeof *list.keys);
}

enum rs_status rs_segment_list_add(struct rs_job *job, unsigned number) {
  if (!rs_is_like_heap(job, rs_address_in(number, 0))) return RS_OK;
  const struct rs_segment *own = rs_copy_on(job, job->pe, number);
  if (!own->is_registered) RS_TRY(rs_sharing_pin_in_place(job, job->memory->sharings[number]));
  const uint64_t tag = ((++job->memory->rows_written * RS_ROW_SERIAL) & RS_TAG_MASK) |
                       (own->is_registered ? RS_ROW_IS_REGISTERED : 0) | (own->word_problem ? RS_ROW_IS_COARSE : 0);
  const uintptr_t start = (uintptr_t)own->base;
  RS_AUTO_FREE struct rs_segment_row *rows = rs_allocate(job->control->device.column_count, sizeof *rows);
  for (int pe = 0, column = 0; pe < job->n_pes; pe++)
    if (rs_is_mapped(job, pe))
      rows[column++] = (struct rs_segment_row){start << RS_TAG_BITS | tag, (start + own->bytes) << RS_TAG_BITS | tag,
                                               (uintptr_t)rs_copy_on(job, pe, number)->for_gpu << RS_TAG_BITS | tag, 0};
  write_rows(job, number, rows);
  rs_segment_list_write_keys(job);
  return RS_OK;
}

void rs_segment_list_remove(struct rs_job *job, unsigned number) {
  RS_AUTO_FREE struct rs_segment_row *zeros = rs_allocate(job->control->device.column_count, sizeof *zeros);
  write_rows(job, number, zeros);
  rs_segment_list_write_keys(job);
}
