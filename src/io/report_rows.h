/* The columns and phrases that the sections of the text report share. */
#pragma once

#include "io/report.h"
#include "output/line.h"
#include "output/units.h"

/* Where each column ends. */
enum { IO_COLUMN_COUNT = 30, IO_COLUMN_BYTES = 40 };

/* Starts a row. The label may be traced text, and either figure may be empty. */
void io_row_begin(struct text *out, unsigned depth, const char *label, const char *count,
                  const char *bytes);
/* A count with its bytes, which are left out if there are none. */
void io_row_begin_amount(struct text *out, unsigned depth, const char *label,
                         struct io_amount amount);
/* Ends a row with a remark, which may be traced text. */
__attribute__((format(printf, 2, 3))) void io_row_note(struct text *out, const char *format, ...);
/* Ends a row with "2.5 per bio" or "1 per 40 bios", or with nothing if either count is zero. */
void io_row_rate(struct text *out, uint64_t count, uint64_t base, const char *noun);
/* The same, per sync call if there were any, and otherwise per write call. */
void io_row_rate_of_syncing(struct text *out, uint64_t count, uint64_t writes, uint64_t syncs);
void io_row_missing(struct text *out, const char *label, const char *why);

/* A heading after an empty line. It may hold traced text. */
__attribute__((format(printf, 2, 3))) void io_heading(struct text *out, const char *format, ...);
/* "s", unless the count is one. */
const char *io_plural(uint64_t count);
/* Joins names with commas. */
void io_append_names(struct text *out, const string_vector *names);

/* The section of the text report that covers the block layer. */
void io_report_write_devices(struct text *out, const struct io_report *report);
