/* Lays out the last line of a text in columns, for a terminal that is 80 wide. */
#pragma once

#include "base/text.h"

enum { LINE_WIDTH = 80 };

/* The number of characters on the last line. */
size_t line_column(const struct text *out);
/* Adds spaces up to a column. */
void line_pad(struct text *out, size_t column);
/* Adds a string so that it ends at a column, after at least one space. */
void line_right(struct text *out, size_t column, const char *string);
/* If the line passes the column, cuts it there and ends it in "...". */
void line_cut(struct text *out, size_t column);
/* Drops the trailing spaces, and starts a new line. */
void line_end(struct text *out);
/* Adds words and ends the line, going on at the present column wherever they do not fit. */
void line_wrap(struct text *out, const char *words);
