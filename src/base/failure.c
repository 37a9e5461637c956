#include "base/failure.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/escape.h"

void failure_set(struct failure *failure, const char *format, ...)
{
    int saved = errno;
    /* A copy, so that a caller can wrap the message that is already there. */
    struct failure fresh;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    *failure = fresh;
    errno = saved;
}

void failure_print(const struct failure *failure)
{
    AUTO_TEXT struct text line = {0};
    escape_lines(&line, failure->message, strlen(failure->message));
    fprintf(stderr, "sonde: %s\n", text_string(&line));
}
