#include "lang/diagnostic.h"

#include <string.h>

#include "base/escape.h"

/* A generated script may be one enormous line; only this much of it is shown around the span. */
enum { SHOWN_BEFORE = 200, SHOWN_AFTER = 400 };

__attribute__((format(printf, 2, 0))) static const char *
format_message(struct diagnostics *diagnostics, const char *format, va_list arguments)
{
    AUTO_TEXT struct text message = {0};
    text_vprintf(&message, format, arguments);
    return arena_string(diagnostics->arena, text_string(&message));
}

void diagnose_error_hint(struct diagnostics *diagnostics, struct span span, const char *hint,
                         const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *message = format_message(diagnostics, format, arguments);
    va_end(arguments);
    diagnostics->error = (struct diagnostic){SEVERITY_ERROR, span, message, hint};
    longjmp(*diagnostics->escape, 1);
}

void diagnose_error(struct diagnostics *diagnostics, struct span span, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *message = format_message(diagnostics, format, arguments);
    va_end(arguments);
    diagnose_error_hint(diagnostics, span, NULL, "%s", message);
}

void diagnose_warning(struct diagnostics *diagnostics, struct span span, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *message = format_message(diagnostics, format, arguments);
    va_end(arguments);
    arena_push(diagnostics->arena, &diagnostics->warnings, {SEVERITY_WARNING, span, message, NULL});
}

static size_t line_start(struct span span)
{
    const char *newline = memrchr(span.source->text, '\n', span.start);
    return newline ? (size_t)(newline - span.source->text) + 1 : 0;
}

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

static unsigned count_characters(const char *text, size_t start, size_t end)
{
    unsigned count = 0;
    for (size_t at = start; at < end; at++)
        count += !continues_character(text[at]);
    return count;
}

struct position span_position(struct span span)
{
    const char *text = span.source->text;
    struct position position = {1, count_characters(text, line_start(span), span.start) + 1};
    for (size_t at = 0; at < span.start; at++)
        position.line += text[at] == '\n';
    return position;
}

static size_t line_end(struct span span)
{
    return span.start + strcspn(span.source->text + span.start, "\r\n");
}

static void write_excerpt(struct text *out, struct span span, char pointer)
{
    const char *text = span.source->text;
    size_t first = line_start(span), last = line_end(span);
    if (span.start - first > SHOWN_BEFORE)
        first = span.start - SHOWN_BEFORE;
    if (last - span.start > SHOWN_AFTER)
        last = span.start + SHOWN_AFTER;
    escape_lines(out, text + first, last - first);
    text_append_char(out, '\n');
    for (size_t at = first; at < span.start; at++)
        if (!continues_character(text[at]))
            text_append_char(out, text[at] == '\t' ? '\t' : ' ');
    unsigned width = count_characters(text, span.start, span.end < last ? span.end : last);
    text_append_char(out, pointer);
    text_repeat(out, '~', width ? width - 1 : 0);
    text_append_char(out, '\n');
}

static void write_located(struct text *out, struct span span, enum severity severity,
                          const char *message, char pointer)
{
    if (span.source) {
        struct position position = span_position(span);
        size_t end = span.end < line_end(span) ? span.end : line_end(span);
        escape_terminal(out, span.source->name, strlen(span.source->name));
        text_printf(out, ":%u:%u-%u: ", position.line, position.column,
                    position.column + count_characters(span.source->text, span.start, end));
    }
    text_append(out, severity == SEVERITY_ERROR ? "ERROR: " : "WARNING: ");
    escape_lines(out, message, strlen(message));
    if (!string_ends_with(message, "\n"))
        text_append_char(out, '\n');
    if (span.source)
        write_excerpt(out, span, pointer);
}

void diagnostic_write(struct text *out, const struct diagnostic *diagnostic, char pointer)
{
    enum { MOST_CALLS_SHOWN = 8 };
    write_located(out, diagnostic->span, diagnostic->severity, diagnostic->message, pointer);
    const struct span *call = diagnostic->span.expanded_from;
    for (unsigned shown = 0; call && shown < MOST_CALLS_SHOWN; call = call->expanded_from, shown++)
        write_located(out, *call, diagnostic->severity, "expanded from", pointer);
    if (!diagnostic->hint)
        return;
    text_append(out, "HINT: ");
    escape_lines(out, diagnostic->hint, strlen(diagnostic->hint));
    text_append_char(out, '\n');
}
