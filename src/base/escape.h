/* Keeps text that we did not write, such as a process name, from acting on a terminal. */
#pragma once

#include "base/text.h"

/* The length of the well-formed UTF-8 character at `bytes`, or 0 if there is none. */
size_t escape_character_length(const char *bytes, size_t size);
/* Appends the bytes, with control characters and malformed UTF-8 written as \xNN. */
void escape_terminal(struct text *out, const char *bytes, size_t size);
/* The same, but newlines and tabs pass. */
void escape_lines(struct text *out, const char *bytes, size_t size);
