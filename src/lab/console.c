#include "lab/console.h"

#include <string.h>

#include "base/memory.h"
#include "lab/tool.h"
#include "system/architecture_machine.h"

#define LONGEST_QUOTE 150

static int quoted_length(const char *line)
{
    size_t length = strcspn(line, "\n");
    return length < LONGEST_QUOTE ? (int)length : LONGEST_QUOTE;
}

/* The start of the message around `position`, past its timestamp. */
static const char *message_start(const char *all, const char *position)
{
    const char *newline = memrchr(all, '\n', (size_t)(position - all));
    const char *line = newline ? newline + 1 : all;
    const char *stamp_end = memchr(line, ']', (size_t)(position - line));
    return *line == '[' && stamp_end ? stamp_end + 1 + strspn(stamp_end + 1, " ") : line;
}

char *console_panic(struct text *console)
{
    const char *all = tool_last_lines(console, SIZE_MAX);
    const char *panic = strstr(all, "Kernel panic - "), *first_oops = strstr(all, " [#1] ");
    if (!panic)
        return NULL;
    if (!first_oops)
        return memory_format("%.*s", quoted_length(panic), panic);
    /* The registers and the stack that follow an oops are long enough to push it out of sight. */
    const char *oops = message_start(all, first_oops);
    const char *place = strstr(first_oops, MACHINE_OOPS_PLACE) ?: "";
    return memory_format("%.*s, after %.*s%s%.*s", quoted_length(panic), panic, quoted_length(oops),
                         oops, *place ? ", " : "", quoted_length(place), place);
}

const char *console_excerpt(struct text *console, size_t limit)
{
    static const char guess[] = "]  ? ";
    char *all = text_string(console);
    size_t kept = 0;
    for (size_t start = 0, length; start < console->length; start += length) {
        const char *newline = memchr(all + start, '\n', console->length - start);
        length = newline ? (size_t)(newline - all) + 1 - start : console->length - start;
        if (memmem(all + start, length, guess, strlen(guess)))
            continue;
        memmove(all + kept, all + start, length);
        kept += length;
    }
    console->length = kept;
    return tool_last_lines(console, limit);
}
