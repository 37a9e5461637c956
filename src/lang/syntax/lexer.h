/*
 * Tokens on demand. Probe names and regular expressions are not made of tokens, so the lexer never
 * reads ahead of what the parser has asked to see. A copy of it is a point to return to.
 */
#pragma once

#include "lang/c/definitions.h"

enum token_kind {
    TOKEN_END,
    TOKEN_NAME,
    TOKEN_VARIABLE,
    TOKEN_MAP,
    TOKEN_PARAMETER,
    TOKEN_PARAMETER_COUNT,
    TOKEN_INTEGER,
    TOKEN_STRING,
    TOKEN_PUNCTUATION,
};

struct token {
    enum token_kind kind;
    struct span span;
    const char *text; /* a string's bytes, with escapes undone */
    uint64_t value;   /* a string's length */
};

struct lexer {
    struct diagnostics *diagnostics;
    struct c_definitions *definitions; /* for #define; may be NULL */
    const struct source *source;
    const char *cursor;
    /* While a #define is being read: where the script goes on, and the place of the name. */
    const char *resume;
    struct span invocation;
    struct token ahead;
    bool has_ahead;
    uint32_t previous_end;
};

struct token lexer_peek(struct lexer *lexer);
struct token lexer_next(struct lexer *lexer);
/* These match a name or punctuation. */
bool lexer_at(struct lexer *lexer, const char *text);
bool lexer_accept(struct lexer *lexer, const char *text);
/* Takes an `=`, also the one in `=~x`, where a complement follows it. */
bool lexer_accept_assignment(struct lexer *lexer);
void lexer_expect(struct lexer *lexer, const char *text);
_Noreturn void lexer_unexpected(struct lexer *lexer, const char *wanted);

/* Passes spaces and comments and returns the next character, for reading without tokens. */
char lexer_skip_space(struct lexer *lexer);
struct span lexer_span(const struct lexer *lexer, const char *start, const char *end);
/* At a double quote: appends the string's bytes and passes it. */
void lexer_read_quoted(struct lexer *lexer, struct text *bytes);
/* At a slash: the text up to the next one that is not escaped, as a string token. */
struct token lexer_read_regex(struct lexer *lexer);

/* An integer as the language writes it. Returns NULL, or what is wrong with it. */
const char *lexer_parse_integer(const char *text, uint64_t *value);
size_t lexer_name_length(const char *text);
