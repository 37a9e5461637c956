#include "io/report_rows.h"

#include <string.h>

#include "base/escape.h"

void io_row_begin(struct text *out, unsigned depth, const char *label, const char *count,
                  const char *bytes)
{
    text_repeat(out, ' ', 2 * depth);
    escape_terminal(out, label, strlen(label));
    line_cut(out, IO_COLUMN_COUNT - strlen(count) - 1);
    line_right(out, IO_COLUMN_COUNT, count);
    line_right(out, IO_COLUMN_BYTES, bytes);
}

void io_row_begin_amount(struct text *out, unsigned depth, const char *label,
                         struct io_amount amount)
{
    io_row_begin(out, depth, label, units_count(amount.count).text,
                 amount.bytes ? units_bytes(amount.bytes).text : "");
}

__attribute__((format(printf, 2, 0))) static void wrap_escaped(struct text *out, const char *format,
                                                               va_list arguments)
{
    AUTO_TEXT struct text raw = {0}, escaped = {0};
    text_vprintf(&raw, format, arguments);
    escape_terminal(&escaped, raw.bytes, raw.length);
    line_wrap(out, text_string(&escaped));
}

void io_row_note(struct text *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_append(out, "  ");
    wrap_escaped(out, format, arguments);
    va_end(arguments);
}

void io_heading(struct text *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_append_char(out, '\n');
    wrap_escaped(out, format, arguments);
    va_end(arguments);
}

void io_row_rate(struct text *out, uint64_t count, uint64_t base, const char *noun)
{
    if (!count || !base)
        line_end(out);
    else if (count > base / 2)
        io_row_note(out, "%s per %s", units_ratio((double)count / (double)base).text, noun);
    else
        io_row_note(out, "1 per %s %ss", units_ratio((double)base / (double)count).text, noun);
}

void io_row_rate_of_syncing(struct text *out, uint64_t count, uint64_t writes, uint64_t syncs)
{
    io_row_rate(out, count, syncs ? syncs : writes, syncs ? "sync call" : "write call");
}

void io_row_missing(struct text *out, const char *label, const char *why)
{
    io_row_begin(out, 1, label, "missing", "");
    io_row_note(out, "%s", why ? why : "this kernel does not show it");
}

const char *io_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

void io_append_names(struct text *out, const string_vector *names)
{
    vector_each (name, names)
        text_printf(out, "%s%s", name == names->items ? "" : ", ", *name);
}
