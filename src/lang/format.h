/* The format of printf and its relatives: parsed once, then applied to every event. */
#pragma once

#include "lang/diagnostic.h"

/* Besides C's letters. */
enum {
    CONVERT_BUFFER = 'r',
    CONVERT_BUFFER_ESCAPED = 'R',
    CONVERT_BUFFER_SPACED = 'H',
    CONVERT_GFP = 'g'
};

struct conversion {
    const char *before; /* the literal text that comes first */
    size_t before_length;
    char letter;  /* 0 after the last one, where there is only text */
    uint8_t size; /* of the integer, as the length modifier says */
    bool aligns_left, pads_with_zeros, is_alternate;
    char positive_sign;   /* '+', ' ' or 0 */
    int width, precision; /* the precision is -1 if there is none */
};

struct format {
    VECTOR(struct conversion) conversions;
};

const struct format *format_parse(struct diagnostics *diagnostics, struct span span,
                                  const char *text);
bool format_takes_integer(const struct conversion *conversion);
void format_write_integer(struct text *out, const struct conversion *conversion, uint64_t value);
/* Pads what was written from `start` on to the conversion's width. */
void format_pad(struct text *out, const struct conversion *conversion, size_t start);
