/* The user's terminal, while it is lent to a command in the guest. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <termios.h>

struct terminal {
    int descriptor;
    struct termios saved;
    int resized;      /* a signal descriptor, readable when the window has changed size */
    unsigned escapes; /* how many of the last keys were the escape key */
};

/* Whether it is a terminal, and this process is not one of its background jobs. */
bool terminal_is_ours(int descriptor);
/* Makes every key reach the guest, whose own terminal echoes, edits and raises signals. */
bool terminal_lend(struct terminal *terminal, int descriptor);
/* Follows what is typed. True once Ctrl-] has been pressed three times in a row. */
bool terminal_wants_out(struct terminal *terminal, const char *keys, size_t count);
void terminal_restore(struct terminal *terminal);
