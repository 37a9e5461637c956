/* Picks out of a guest's console what explains its end. Both functions tidy the text in place. */
#pragma once

#include "base/text.h"

/* The kernel's panic in one line, with the oops that led to it; NULL if none. The caller frees. */
char *console_panic(struct text *console);
/* The last lines that fit, without the frames that the kernel marks as guesses. */
const char *console_excerpt(struct text *console, size_t limit);
