/* Writes roc_shmem-info's findings, as text or as JSON: named values, and named tables whose rows are named values. */
#ifndef RS_TOOLS_REPORT_H
#define RS_TOOLS_REPORT_H

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

enum report_format { REPORT_NOTHING, REPORT_TEXT, REPORT_JSON };
void report_begin(enum report_format format);
void report_end(void);

void report_begin_table(const char *name);
void report_end_table(void);
void report_begin_row(void);
void report_end_row(void);

__attribute__((format(printf, 2, 3))) void report_text(const char *name, const char *format, ...);
void report_number(const char *name, long long value);
void report_flag(const char *name, bool value);
/* The integers from `first` to `last`. */
void report_range(const char *name, int first, int last);

#ifdef __cplusplus
}
#endif

#endif
