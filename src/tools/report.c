#include "tools/report.h"

#include <stdarg.h>
#include <stdio.h>

static struct {
  enum report_format format;
  bool is_in_row;
  bool is_first; /* in the object, table or row that is open */
} report;

/* Writes whichever of the two the format calls for. */
static void put(const char *text, const char *json) {
  if (report.format != REPORT_NOTHING) fputs(report.format == REPORT_JSON ? json : text, stdout);
}

static void put_both(const char *text) { put(text, text); }

static void open_part(const char *text, const char *json) {
  put(text, json);
  report.is_first = true;
}

/* What has been found must be out before the next step, which may end the job. */
static void close_part(const char *text, const char *json) {
  put(text, json);
  report.is_first = false;
  fflush(stdout);
}

static void put_name(const char *name) {
  if (!report.is_first) put(report.is_in_row ? ", " : "", report.is_in_row ? ", " : ",");
  put("", report.is_in_row ? "\"" : "\n  \"");
  put_both(name);
  put(":", "\":");
}

static void begin_value(const char *name) {
  put_name(name);
  put_both(" ");
}

static void end_value(void) { close_part(report.is_in_row ? "" : "\n", ""); }

static void put_number(long long value) {
  if (report.format != REPORT_NOTHING) printf("%lld", value);
}

void report_begin(enum report_format format) {
  report.format = format;
  open_part("", "{");
}

void report_end(void) { close_part("", "\n}\n"); }

void report_begin_table(const char *name) {
  put_name(name);
  open_part("\n", " [");
}

void report_end_table(void) { close_part(report.is_first ? "  none\n" : "", "\n  ]"); }

void report_begin_row(void) {
  open_part("  ", report.is_first ? "\n    {" : ",\n    {");
  report.is_in_row = true;
}

void report_end_row(void) {
  report.is_in_row = false;
  close_part("\n", "}");
}

void report_text(const char *name, const char *format, ...) {
  char text[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  begin_value(name);
  put(*text ? text : "-", "\"");
  for (const char *c = text; *c && report.format == REPORT_JSON; c++)
    printf(*c == '"' || *c == '\\' ? "\\%c" : (unsigned char)*c < ' ' ? "\\u%04x" : "%c", *c);
  put("", "\"");
  end_value();
}

void report_number(const char *name, long long value) {
  begin_value(name);
  put_number(value);
  end_value();
}

void report_flag(const char *name, bool value) {
  begin_value(name);
  put(value ? "yes" : "no", value ? "true" : "false");
  end_value();
}

void report_range(const char *name, int first, int last) {
  begin_value(name);
  put("", "[");
  put_number(first);
  for (int i = report.format == REPORT_JSON ? first + 1 : last; i > first && i <= last; i++) {
    put("-", ", ");
    put_number(i);
  }
  put("", "]");
  end_value();
}
