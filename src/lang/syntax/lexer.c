#include "lang/syntax/lexer.h"

#include <ctype.h>
#include <string.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/memory.h"

struct span lexer_span(const struct lexer *lexer, const char *start, const char *end)
{
    const char *text = lexer->source->text;
    if (lexer->resume)
        return lexer->invocation;
    return (struct span){lexer->source, start - text, end - text, NULL};
}

static void skip_comment(struct lexer *lexer)
{
    const char *start = lexer->cursor;
    const char *end = start[1] == '/' ? strchrnul(start, '\n') : strstr(start + 2, "*/");
    if (!end)
        diagnose_error(lexer->diagnostics, lexer_span(lexer, start, start + 2),
                       "syntax: this comment is never closed");
    lexer->cursor = start[1] == '/' ? end : end + 2;
}

char lexer_skip_space(struct lexer *lexer)
{
    if (lexer->has_ahead && !lexer->resume)
        lexer->cursor = lexer->source->text + lexer->ahead.span.start;
    lexer->has_ahead = false;
    for (;;) {
        const char *at = lexer->cursor;
        if (isspace((unsigned char)*at)) {
            lexer->cursor++;
        } else if (at[0] == '/' && (at[1] == '/' || at[1] == '*')) {
            skip_comment(lexer);
        } else if (!*at && lexer->resume) {
            lexer->cursor = lexer->resume;
            lexer->resume = NULL;
        } else {
            return *at;
        }
    }
}

size_t lexer_name_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return length;
}

static unsigned digit_value(char digit)
{
    if (!isxdigit((unsigned char)digit))
        return 16;
    return isdigit((unsigned char)digit) ? digit - '0' : tolower(digit) - 'a' + 10;
}

/* Returns whether the digits overflowed. */
static bool read_digits(const char **text, unsigned base, uint64_t *value)
{
    bool overflow = false;
    for (*value = 0; digit_value(**text) < base || **text == '_'; ++*text)
        if (**text != '_')
            overflow |= __builtin_mul_overflow(*value, base, value) |
                        __builtin_add_overflow(*value, digit_value(**text), value);
    return overflow;
}

/* The factor that a suffix stands for; 0 if it is none. C's suffixes mean nothing. */
static uint64_t suffix_factor(const char *suffix)
{
    static const struct {
        const char *name;
        uint64_t factor;
    } units[] = {{"ns", 1},
                 {"us", NS_PER_US},
                 {"ms", NS_PER_MS},
                 {"s", NS_PER_SECOND},
                 {"m", 60 * NS_PER_SECOND},
                 {"h", 3600 * NS_PER_SECOND},
                 {"d", 86400 * NS_PER_SECOND}};
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (string_equal(suffix, units[i].name))
            return units[i].factor;
    return strlen(suffix) <= 3 && strspn(suffix, "uUlL") == strlen(suffix);
}

const char *lexer_parse_integer(const char *text, uint64_t *value)
{
    unsigned base = 10;
    if (text[0] == '0' && tolower((unsigned char)text[1]) == 'x' && digit_value(text[2]) < 16)
        base = 16;
    else if (text[0] == '0' && isdigit((unsigned char)text[1]))
        base = 8;
    else if (!isdigit((unsigned char)text[0]))
        return "invalid integer";
    text += base == 16 ? 2 : 0;
    bool overflow = read_digits(&text, base, value);
    if (base == 10 && tolower((unsigned char)text[0]) == 'e' && isdigit((unsigned char)text[1])) {
        uint64_t exponent;
        text++;
        overflow |= read_digits(&text, 10, &exponent);
        for (; exponent && *value && !overflow; exponent--)
            overflow = __builtin_mul_overflow(*value, 10, value);
    }
    uint64_t factor = suffix_factor(text);
    if (!factor)
        return "invalid integer";
    return overflow || __builtin_mul_overflow(*value, factor, value)
               ? "integer does not fit in 64 bits"
               : NULL;
}

static char read_escape(struct lexer *lexer)
{
    static const char letters[] = "ntrabfve\\\"'", meanings[] = "\n\t\r\a\b\f\v\033\\\"'";
    const char *start = lexer->cursor, *at = start + 1;
    const char *letter = *at ? strchr(letters, *at) : NULL;
    if (letter) {
        lexer->cursor += 2;
        return meanings[letter - letters];
    }
    unsigned base = *at == 'x' ? 16 : 8, value = 0;
    const char *digits = at += base == 16;
    for (; at < start + 4 && digit_value(*at) < base; at++)
        value = value * base + digit_value(*at);
    if (at == digits || value > 0xff)
        diagnose_error(lexer->diagnostics, lexer_span(lexer, start, start + 1 + (start[1] != 0)),
                       "syntax: invalid escape in a string; write a backslash as \\\\");
    lexer->cursor = at;
    return (char)value;
}

void lexer_read_quoted(struct lexer *lexer, struct text *bytes)
{
    const char *start = lexer->cursor++;
    while (*lexer->cursor != *start) {
        if (!*lexer->cursor || *lexer->cursor == '\n')
            diagnose_error(lexer->diagnostics, lexer_span(lexer, start, lexer->cursor),
                           "syntax: this string is not closed on its line");
        /* The text is in the arena, as an error here would leak anything else. */
        if (bytes->length + 1 >= bytes->capacity)
            bytes->bytes =
                vector_grow(lexer->diagnostics->arena, bytes->bytes, &bytes->capacity, 1);
        bytes->bytes[bytes->length++] =
            *lexer->cursor == '\\' ? read_escape(lexer) : *lexer->cursor++;
    }
    lexer->cursor++;
}

struct token lexer_read_regex(struct lexer *lexer)
{
    const char *start = lexer->cursor, *at = start + 1;
    for (; *at != '/'; at += at[0] == '\\' && at[1] ? 2 : 1)
        if (!*at || *at == '\n')
            diagnose_error(lexer->diagnostics, lexer_span(lexer, start, at),
                           "syntax: this regular expression is not closed on its line");
    size_t length = at - start - 1;
    struct token token = {TOKEN_STRING, lexer_span(lexer, start, at + 1),
                          arena_copy(lexer->diagnostics->arena, start + 1, length), length};
    lexer->cursor = at + 1;
    lexer->previous_end = token.span.end;
    return token;
}

static _Noreturn void refuse_character(struct lexer *lexer)
{
    const char *at = lexer->cursor;
    size_t length = escape_character_length(at, strnlen(at, 4));
    struct span span = lexer_span(lexer, at, at + (length ? length : 1));
    if (length < 2)
        diagnose_error(lexer->diagnostics, span, "syntax: unexpected character '%c'", *at);
    uint32_t code = (unsigned char)*at & (0x7fU >> length);
    for (size_t i = 1; i < length; i++)
        code = code << 6 | (at[i] & 0x3f);
    const char *hint = code >= 0x2018 && code <= 0x201f   ? "This is a typographic quote. Write \"."
                       : code >= 0x2010 && code <= 0x2015 ? "This is a dash. Write -."
                       : code == 0xa0 ? "This is a no-break space. Write a plain one."
                                      : NULL;
    diagnose_error_hint(lexer->diagnostics, span, hint,
                        "syntax: unexpected character '%.*s' (U+%04X)", (int)length, at, code);
}

static const char *read_punctuation(struct lexer *lexer)
{
    static const char *const marks[] = {
        ";",   "(",  ")",  ",",  "[",  "]",  "{",  "}",  "==",  "=~", "=",  "++",
        "+=",  "+",  "--", "-=", "->", "-",  "..", ".",  "<<=", "<<", "<=", "<",
        ">>=", ">>", ">=", ">",  "&&", "&=", "&",  "||", "|=",  "|",  "!=", "!~",
        "!",   "*=", "*",  "/=", "/",  "%=", "%",  "^=", "^",   "~",  "?",  ":"};
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        const char *after =
            *lexer->cursor == *marks[i] ? string_after(lexer->cursor, marks[i]) : NULL;
        if (after) {
            lexer->cursor = after;
            return marks[i];
        }
    }
    refuse_character(lexer);
}

static void read_word(struct lexer *lexer, struct token *token)
{
    const char *start = lexer->cursor;
    bool has_sigil = *start == '$' || *start == '@';
    lexer->cursor += has_sigil + lexer_name_length(start + has_sigil);
    token->text = arena_copy(lexer->diagnostics->arena, start, lexer->cursor - start);
    token->kind = *start == '@' ? TOKEN_MAP : *start == '$' ? TOKEN_VARIABLE : TOKEN_NAME;
    const char *problem = string_equal(token->text, "$") ? "a variable needs a name" : NULL;
    if (*start != '@' && isdigit((unsigned char)start[has_sigil])) {
        token->kind = has_sigil ? TOKEN_PARAMETER : TOKEN_INTEGER;
        problem = lexer_parse_integer(token->text + has_sigil, &token->value);
    }
    if (problem)
        diagnose_error(lexer->diagnostics, lexer_span(lexer, start, lexer->cursor),
                       "syntax: %s: %s", problem, token->text);
}

static void read_string(struct lexer *lexer, struct token *token)
{
    const char *start = lexer->cursor;
    struct text bytes = {0};
    lexer_read_quoted(lexer, &bytes);
    *token =
        (struct token){TOKEN_STRING, .text = bytes.bytes ? bytes.bytes : "", .value = bytes.length};
    if (*start == '"')
        return;
    if (bytes.length != 1)
        diagnose_error(lexer->diagnostics, lexer_span(lexer, start, lexer->cursor),
                       "syntax: a string takes double quotes");
    token->kind = TOKEN_INTEGER;
    token->value = (unsigned char)token->text[0];
}

static bool begin_expansion(struct lexer *lexer, struct token name)
{
    size_t end;
    const char *expansion = name.kind == TOKEN_NAME && lexer->definitions && !lexer->resume
                                ? c_expand_macro(lexer->definitions, name.span, &end)
                                : NULL;
    if (!expansion)
        return false;
    lexer->invocation = (struct span){lexer->source, name.span.start, end, NULL};
    lexer->resume = lexer->source->text + end;
    lexer->cursor = expansion;
    return true;
}

static struct token read_token(struct lexer *lexer)
{
    struct token token;
    do {
        char first = lexer_skip_space(lexer);
        const char *start = lexer->cursor;
        token = (struct token){TOKEN_END, .text = ""};
        if (first == '$' && start[1] == '#') {
            token.kind = TOKEN_PARAMETER_COUNT;
            lexer->cursor += 2;
        } else if (first == '$' || first == '@' || lexer_name_length(start)) {
            read_word(lexer, &token);
        } else if (first == '"' || first == '\'') {
            read_string(lexer, &token);
        } else if (first) {
            token = (struct token){TOKEN_PUNCTUATION, .text = read_punctuation(lexer)};
        }
        token.span = lexer_span(lexer, start, lexer->cursor);
    } while (begin_expansion(lexer, token));
    return token;
}

struct token lexer_peek(struct lexer *lexer)
{
    if (!lexer->has_ahead)
        lexer->ahead = read_token(lexer);
    lexer->has_ahead = true;
    return lexer->ahead;
}

struct token lexer_next(struct lexer *lexer)
{
    struct token token = lexer_peek(lexer);
    lexer->has_ahead = false;
    lexer->previous_end = token.span.end;
    return token;
}

bool lexer_at(struct lexer *lexer, const char *text)
{
    if (!lexer->has_ahead)
        lexer_peek(lexer);
    const struct token *token = &lexer->ahead;
    return (token->kind == TOKEN_NAME || token->kind == TOKEN_PUNCTUATION) &&
           *token->text == *text && string_equal(token->text, text);
}

bool lexer_accept(struct lexer *lexer, const char *text)
{
    bool found = lexer_at(lexer, text);
    if (found)
        lexer_next(lexer);
    return found;
}

void lexer_unexpected(struct lexer *lexer, const char *wanted)
{
    struct token token = lexer_peek(lexer);
    if (token.kind != TOKEN_END)
        diagnose_error(lexer->diagnostics, token.span, "syntax: expected %s", wanted);
    struct span end = {lexer->source, lexer->previous_end, lexer->previous_end, NULL};
    diagnose_error(lexer->diagnostics, end, "syntax: expected %s, but the script ends", wanted);
}

bool lexer_accept_assignment(struct lexer *lexer)
{
    if (!lexer_accept(lexer, "=~"))
        return lexer_accept(lexer, "=");
    lexer->cursor--;
    return true;
}

void lexer_expect(struct lexer *lexer, const char *text)
{
    if (!lexer_accept(lexer, text))
        lexer_unexpected(lexer, arena_format(lexer->diagnostics->arena, "'%s'", text));
}
