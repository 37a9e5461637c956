/*
 * Errors and warnings about a script, with their place in it. An error leaves the compiler by
 * longjmp, which leaks nothing because all that the compiler allocates is in an arena.
 */
#pragma once

#include <setjmp.h>

#include "base/text.h"
#include "base/vector.h"

struct source {
    const char *name;
    const char *text; /* ends with a zero byte */
    size_t length;
};

struct span {
    const struct source *source; /* NULL for what has no place in a script */
    uint32_t start, end;
    const struct span *expanded_from; /* the call, for a place inside a macro */
};

enum severity { SEVERITY_WARNING, SEVERITY_ERROR };

struct diagnostic {
    enum severity severity;
    struct span span;
    const char *message;
    const char *hint; /* may be NULL */
};

struct diagnostics {
    struct arena *arena;
    jmp_buf *escape;
    struct diagnostic error;
    VECTOR(struct diagnostic) warnings;
};

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

PRINTF_LIKE(3)
_Noreturn void diagnose_error(struct diagnostics *diagnostics, struct span span, const char *format,
                              ...);
PRINTF_LIKE(4)
_Noreturn void diagnose_error_hint(struct diagnostics *diagnostics, struct span span,
                                   const char *hint, const char *format, ...);
PRINTF_LIKE(3)
void diagnose_warning(struct diagnostics *diagnostics, struct span span, const char *format, ...);

struct position {
    unsigned line, column; /* both from 1 */
};

struct position span_position(struct span span);
/* The message, the source line and a mark under the span, which starts with `pointer`. */
void diagnostic_write(struct text *out, const struct diagnostic *diagnostic, char pointer);
