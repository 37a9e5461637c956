#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

char *text_reserve(struct text *text, size_t size)
{
    if (!text->bytes || text->capacity - text->length <= size) {
        text->capacity = (text->length + size) * 2 + 64;
        text->bytes = memory_resize(text->bytes, text->capacity, 1);
    }
    return text->bytes + text->length;
}

void text_append_bytes(struct text *text, const void *bytes, size_t size)
{
    if (size)
        memcpy(text_reserve(text, size), bytes, size);
    text->length += size;
}

void text_append(struct text *text, const char *string)
{
    text_append_bytes(text, string, strlen(string));
}

void text_append_char(struct text *text, char character)
{
    *text_reserve(text, 1) = character;
    text->length++;
}

void text_repeat(struct text *text, char character, size_t count)
{
    memset(text_reserve(text, count), character, count);
    text->length += count;
}

/* Not printf: this runs for every number of every event, and printf costs ten times as much. */
void text_append_unsigned(struct text *text, uint64_t value)
{
    char digits[20];
    size_t first = sizeof digits;
    do {
        digits[--first] = (char)('0' + value % 10);
        value /= 10;
    } while (value);
    text_append_bytes(text, digits + first, sizeof digits - first);
}

void text_append_signed(struct text *text, int64_t value)
{
    if (value < 0)
        text_append_char(text, '-');
    text_append_unsigned(text, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void text_vprintf(struct text *text, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    char *end = text_reserve(text, 64);
    size_t room = text->capacity - text->length;
    int length = vsnprintf(end, room, format, arguments);
    if (length > 0 && (size_t)length >= room)
        vsnprintf(text_reserve(text, (size_t)length), (size_t)length + 1, format, again);
    if (length > 0)
        text->length += (size_t)length;
    va_end(again);
}

void text_printf(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(text, format, arguments);
    va_end(arguments);
}

void text_remove_start(struct text *text, size_t size)
{
    text->length -= size;
    if (size)
        memmove(text->bytes, text->bytes + size, text->length);
}

char *text_string(struct text *text)
{
    *text_reserve(text, 0) = '\0';
    return text->bytes;
}

void text_free(struct text *text)
{
    free(text->bytes);
    *text = (struct text){0};
}

bool string_equal(const char *left, const char *right)
{
    return strcmp(left, right) == 0;
}

const char *string_after(const char *string, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(string, prefix, length) == 0 ? string + length : NULL;
}

bool string_ends_with(const char *string, const char *suffix)
{
    size_t length = strlen(string), suffix_length = strlen(suffix);
    return length >= suffix_length && string_equal(string + length - suffix_length, suffix);
}
