/* Splits text into C's tokens. It accepts any text, since a conditional may skip a script's own. */
#pragma once

#include <string.h>

#include "lang/diagnostic.h"

enum c_token_kind {
    C_END,
    C_NEWLINE,
    C_WORD, /* may hold $ and @, so that a script's variables are not taken for macros */
    C_NUMBER,
    C_STRING,
    C_CHARACTER,
    C_SYMBOL,
};

struct c_token {
    const char *text; /* not terminated */
    uint32_t length;
    uint8_t kind;
    uint8_t parameter; /* in a macro's body: which one this names, from 1 */
    bool follows_space;
    bool is_final; /* met inside the macro that it names, so never expanded */
};

typedef VECTOR(struct c_token) c_token_vector;

struct c_scanner {
    const struct source *source;
    size_t at;
    size_t start; /* of the last token */
};

struct c_token c_scan(struct diagnostics *diagnostics, struct c_scanner *scanner);
/* As c_scan, but passes over the ends of lines. */
struct c_token c_scan_lines(struct diagnostics *diagnostics, struct c_scanner *scanner);
/* A scanner over a string, which must outlive its tokens. */
struct c_scanner c_scanner_of(struct arena *arena, const char *name, const char *text);
/* The value of a C_CHARACTER. False unless it is one plain character or one escape. */
bool c_character_value(struct c_token token, int *value);

static inline bool c_token_is(struct c_token token, const char *text)
{
    return token.length == strlen(text) && !memcmp(token.text, text, token.length);
}

/* Whether the token is among these, each of which is followed by a space. */
bool c_token_among(struct c_token token, const char *list);

/* The arguments for "%.*s". */
#define C_SPELLING(token) (int)((token).length < 80 ? (token).length : 80), (token).text
