#include "host/diagnostics/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/limits.h"
#include "host/topology/topology.h"

static const char ending[] = "\n]}\n";

static struct rs_text opening_of(const struct rs_trace *trace) {
  struct rs_text text = {0};
  rs_text_add(&text, "{\"otherData\":{\"job\":\"%016" PRIx64 "\"},\"traceEvents\":[", trace->id);
  return text;
}

/* A pipe has had nothing yet. */
void rs_trace_rewind(struct rs_trace *trace) {
  flock(fileno(trace->file), LOCK_EX);
  if (ftruncate(fileno(trace->file), 0) == 0) rewind(trace->file);
  fputs(opening_of(trace).chars, trace->file);
}

struct rs_trace rs_trace_create(const char *path, uint64_t id) {
  struct rs_trace trace = {fopen(path, "we"), id, false, false};
  if (!trace.file)
    RS_FAILURE("cannot write \"%s\", which ROC_SHMEM_TRACE names: %s; %s", path, strerror(errno),
               rs_advice("name another file"));
  if (!trace.file || ftello(trace.file) < 0) return trace;
  fprintf(trace.file, "%s%s", opening_of(&trace).chars, ending);
  fflush(trace.file);
  return trace;
}

struct rs_trace rs_trace_reopen(const char *path, uint64_t id) {
  const int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  struct rs_trace trace = {fd < 0 ? NULL : fdopen(fd, "r+"), id, false, false};
  if (!trace.file) {
    rs_warn("cannot write \"%s\", which ROC_SHMEM_TRACE names: %s", path, strerror(errno));
    return trace;
  }
  flock(fd, LOCK_EX);
  const struct rs_text opening = opening_of(&trace);
  char found[sizeof opening.chars];
  if (pread(fd, found, opening.length, 0) == (ssize_t)opening.length && !memcmp(found, opening.chars, opening.length) &&
      !fseeko(trace.file, -(off_t)strlen(ending), SEEK_END))
    trace.has_events = ftello(trace.file) > (off_t)opening.length;
  else
    rs_trace_rewind(&trace);
  return trace;
}

/* Returns false unless there is room for it and the ending, so that what fits is still a trace that opens. */
static bool begin_record(struct rs_trace *trace, const char *phase, int pe, int thread) {
  const off_t written = ftello(trace->file);
  trace->is_full |= written >= 0 && !rs_file_size_is_allowed((size_t)written + 2 * RS_KIB);
  if (trace->is_full) return false;
  fprintf(trace->file, "%s\n{\"ph\":\"%s\",\"pid\":%d,\"tid\":%d", trace->has_events ? "," : "", phase, pe, thread);
  return trace->has_events = true;
}

static void write_name(FILE *file, const char *name) {
  fputs("\"name\":\"", file);
  for (; *name; name++) fputc(*name == '"' || *name == '\\' || *name < ' ' ? '?' : *name, file);
  fputc('"', file);
}

/* Not with %f, whose decimal point is the program's locale's. */
static void write_microseconds(FILE *file, const char *key, uint64_t time) {
  fprintf(file, ",\"%s\":%" PRIu64 ".%03" PRIu64, key, time / RS_MICROSECOND, time % RS_MICROSECOND);
}

static void write_event(FILE *file, const struct rs_event *event, const char *name, uint64_t origin) {
  fprintf(file, ",\"cat\":\"%s\",", event->is_proxy ? "proxy" : "host");
  write_name(file, name);
  write_microseconds(file, "ts", event->began > origin ? event->began - origin : 0);
  write_microseconds(file, "dur", event->time);
  fprintf(file, ",\"args\":{\"bytes\":%" PRIu64, event->bytes);
  if (event->pe >= 0) fprintf(file, ",\"target\":%d", event->pe);
  if (event->waited) write_microseconds(file, "waited_us", event->waited);
  fputs("}}", file);
}

static void write_title(struct rs_trace *trace, const char *kind, int pe, int thread, const char *title) {
  if (!begin_record(trace, "M", pe, thread)) return;
  fprintf(trace->file, ",\"name\":\"%s_name\",\"args\":{", kind);
  write_name(trace->file, title);
  fputs("}}", trace->file);
}

void rs_trace_add(struct rs_job *job, struct rs_trace *trace, int pe, const struct rs_timeline *timeline,
                  const struct rs_event *events, const struct rs_tally *tallies) {
  struct rs_text title = {0};
  rs_text_add(&title, "PE %d on %s", pe, job->topology->places[pe].host_name);
  write_title(trace, "process", pe, 0, title.chars);
  int proxy = 0;
  for (size_t i = 0; i < timeline->count && begin_record(trace, "X", pe, events[i].thread); i++) {
    write_event(trace->file, &events[i], tallies[events[i].tally].name, timeline->origin);
    if (events[i].is_proxy) proxy = events[i].thread;
  }
  if (proxy) write_title(trace, "thread", pe, proxy, "proxy");
  if (timeline->dropped)
    rs_warn("the trace lacks the first %" PRIu64 " events of PE %d; raise ROC_SHMEM_TRACE_EVENTS", timeline->dropped,
            pe);
}

void rs_trace_mark(struct rs_job *job, struct rs_trace *trace, uint64_t time, const char *text) {
  if (!begin_record(trace, "i", job->pe, 0)) return;
  fputs(",\"s\":\"p\",", trace->file);
  write_name(trace->file, text);
  write_microseconds(trace->file, "ts", time);
  fputc('}', trace->file);
}

void rs_trace_close(struct rs_trace *trace) {
  fputs(ending, trace->file);
  if (trace->is_full)
    rs_warn("the trace is cut short at %s; raise ulimit -f, or lower ROC_SHMEM_TRACE_EVENTS",
            rs_text_of_size(rs_file_size_limit()).chars);
  const bool has_failed = ferror(trace->file);
  if (fclose(trace->file) != 0 || has_failed) rs_warn("the trace is incomplete: %s", strerror(errno));
}
