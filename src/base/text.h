/* A growable buffer of bytes, in which all output is built. Zero is an empty text. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct text {
    char *bytes;
    size_t length, capacity;
};

#define AUTO_TEXT __attribute__((cleanup(text_free)))

/* Returns room for `size` more bytes; the caller adds what it used to the length. */
__attribute__((returns_nonnull)) char *text_reserve(struct text *text, size_t size);
void text_append_bytes(struct text *text, const void *bytes, size_t size);
void text_append(struct text *text, const char *string);
void text_append_char(struct text *text, char character);
void text_repeat(struct text *text, char character, size_t count);
void text_append_unsigned(struct text *text, uint64_t value);
void text_append_signed(struct text *text, int64_t value);
__attribute__((format(printf, 2, 3))) void text_printf(struct text *text, const char *format, ...);
__attribute__((format(printf, 2, 0))) void text_vprintf(struct text *text, const char *format,
                                                        va_list arguments);
void text_remove_start(struct text *text, size_t size);
/* The contents with a terminator, valid until the next change. */
__attribute__((returns_nonnull)) char *text_string(struct text *text);
void text_free(struct text *text);

bool string_equal(const char *left, const char *right);
/* Returns what follows the prefix, or NULL if the string does not start with it. */
const char *string_after(const char *string, const char *prefix);
bool string_ends_with(const char *string, const char *suffix);
