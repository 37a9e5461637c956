#include "output/line.h"

#include <string.h>

static bool starts_character(char byte)
{
    return (byte & 0xc0) != 0x80;
}

size_t line_column(const struct text *out)
{
    size_t column = 0;
    for (size_t at = out->length; at > 0 && out->bytes[at - 1] != '\n'; at--)
        column += starts_character(out->bytes[at - 1]);
    return column;
}

void line_pad(struct text *out, size_t column)
{
    size_t now = line_column(out);
    text_repeat(out, ' ', now < column ? column - now : 0);
}

void line_right(struct text *out, size_t column, const char *string)
{
    size_t length = strlen(string);
    text_append_char(out, ' ');
    line_pad(out, length < column ? column - length : 0);
    text_append(out, string);
}

void line_cut(struct text *out, size_t column)
{
    static const char mark[] = "...";
    size_t now = line_column(out);
    if (now <= column)
        return;
    while (now > 0 && now + strlen(mark) > column)
        now -= starts_character(out->bytes[--out->length]);
    text_append(out, mark);
}

void line_end(struct text *out)
{
    while (out->length && out->bytes[out->length - 1] == ' ')
        out->length--;
    text_append_char(out, '\n');
}

void line_wrap(struct text *out, const char *words)
{
    size_t margin = line_column(out);
    while (*words) {
        size_t length = strcspn(words, " "), column = line_column(out);
        if (column > margin && column + length > LINE_WIDTH) {
            line_end(out);
            line_pad(out, margin);
        }
        text_append_bytes(out, words, length);
        line_cut(out, LINE_WIDTH);
        text_append_char(out, ' ');
        words += length + (words[length] == ' ');
    }
    line_end(out);
}
