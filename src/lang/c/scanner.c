#include "lang/c/scanner.h"

#include <ctype.h>

/* A backslash at the end of a line joins it to the next, even in the middle of a token. */
static size_t skip_joins(const char *text, size_t at)
{
    while (text[at] == '\\') {
        size_t end = at + 1 + strspn(text + at + 1, " \t\r");
        if (text[end] != '\n')
            break;
        at = end + 1;
    }
    return at;
}

static char current(const struct c_scanner *scanner)
{
    return scanner->source->text[skip_joins(scanner->source->text, scanner->at)];
}

static bool is_over(const struct c_scanner *scanner)
{
    return skip_joins(scanner->source->text, scanner->at) >= scanner->source->length;
}

static char take(struct c_scanner *scanner)
{
    scanner->at = skip_joins(scanner->source->text, scanner->at);
    return scanner->source->text[scanner->at++];
}

static bool take_if(struct c_scanner *scanner, char wanted)
{
    return current(scanner) == wanted && take(scanner);
}

static bool is_line_over(const struct c_scanner *scanner)
{
    return is_over(scanner) || current(scanner) == '\n';
}

static bool skip_comment(struct diagnostics *diagnostics, struct c_scanner *scanner)
{
    struct c_scanner ahead = *scanner;
    if (!take_if(&ahead, '/'))
        return false;
    if (take_if(&ahead, '/')) {
        while (!is_line_over(&ahead))
            take(&ahead);
    } else if (take_if(&ahead, '*')) {
        struct span opening = {scanner->source, scanner->at, ahead.at, NULL};
        do {
            const char *text = ahead.source->text;
            const char *star = memchr(text + ahead.at, '*', ahead.source->length - ahead.at);
            if (!star)
                diagnose_error(diagnostics, opening, "This comment never ends");
            ahead.at = (size_t)(star - text) + 1;
        } while (!take_if(&ahead, '/'));
    } else {
        return false;
    }
    *scanner = ahead;
    return true;
}

static bool skip_space(struct diagnostics *diagnostics, struct c_scanner *scanner)
{
    for (bool skipped = false;; skipped = true) {
        char next = current(scanner);
        if (next != '\n' && isspace((unsigned char)next))
            take(scanner);
        else if (!skip_comment(diagnostics, scanner))
            return skipped;
    }
}

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character == '$' ||
           character == '@' || (character & 0x80);
}

static enum c_token_kind scan_quoted(struct c_scanner *scanner, char quote)
{
    while (!is_line_over(scanner)) {
        char next = take(scanner);
        if (next == quote)
            return quote == '"' ? C_STRING : C_CHARACTER;
        if (next == '\\' && !is_line_over(scanner))
            take(scanner);
    }
    return C_SYMBOL;
}

static void scan_number(struct c_scanner *scanner)
{
    while (is_word_character(current(scanner)) || current(scanner) == '.')
        if (strchr("eEpP", take(scanner)) && !take_if(scanner, '+'))
            take_if(scanner, '-');
}

static void scan_symbol(struct c_scanner *scanner, char first)
{
    struct c_scanner ahead = *scanner;
    if (first == '.' && take_if(&ahead, '.') && take_if(&ahead, '.'))
        *scanner = ahead;
    if (!first || (first == '-' && take_if(scanner, '>')))
        return;
    if (strchr("+-&|#", first) && take_if(scanner, first))
        return;
    if (strchr("<>", first))
        take_if(scanner, first);
    if (strchr("+-*/%&|^<>=!", first))
        take_if(scanner, '=');
}

static enum c_token_kind scan_token(struct c_scanner *scanner)
{
    if (is_over(scanner))
        return C_END;
    char first = take(scanner);
    if (first == '\n')
        return C_NEWLINE;
    if (first == '"' || first == '\'')
        return scan_quoted(scanner, first);
    if (isdigit((unsigned char)first)) {
        scan_number(scanner);
        return C_NUMBER;
    }
    if (!is_word_character(first)) {
        scan_symbol(scanner, first);
        return C_SYMBOL;
    }
    while (is_word_character(current(scanner)))
        take(scanner);
    return C_WORD;
}

static void remove_joins(struct arena *arena, const struct c_scanner *scanner,
                         struct c_token *token)
{
    char *joined = arena_allocate(arena, token->length);
    token->text = joined;
    token->length = 0;
    for (struct c_scanner again = {scanner->source, scanner->start, 0}; again.at < scanner->at;)
        joined[token->length++] = take(&again);
}

struct c_token c_scan(struct diagnostics *diagnostics, struct c_scanner *scanner)
{
    struct c_token token = {.follows_space = skip_space(diagnostics, scanner)};
    scanner->start = scanner->at = skip_joins(scanner->source->text, scanner->at);
    token.kind = scan_token(scanner);
    token.text = scanner->source->text + scanner->start;
    token.length = scanner->at - scanner->start;
    if (token.length > 1 && memchr(token.text, '\n', token.length))
        remove_joins(diagnostics->arena, scanner, &token);
    return token;
}

struct c_token c_scan_lines(struct diagnostics *diagnostics, struct c_scanner *scanner)
{
    struct c_token token = c_scan(diagnostics, scanner);
    while (token.kind == C_NEWLINE) {
        token = c_scan(diagnostics, scanner);
        token.follows_space = true;
    }
    return token;
}

struct c_scanner c_scanner_of(struct arena *arena, const char *name, const char *text)
{
    struct source *source = arena_new(arena, struct source);
    *source = (struct source){name, text, strlen(text)};
    return (struct c_scanner){.source = source};
}

bool c_character_value(struct c_token token, int *value)
{
    static const char names[] = "abefnrtv\\'\"?", meanings[] = "\a\b\033\f\n\r\t\v\\'\"?";
    const char *inside = token.text + 1, *quote = token.text + token.length - 1;
    const char *end = inside + 1;
    long code = (unsigned char)inside[0];
    if (inside[0] == '\\') {
        const char *name = memchr(names, inside[1], sizeof names - 1);
        bool is_hexadecimal = inside[1] == 'x';
        char *digits_end = NULL;
        code = name ? meanings[name - names]
                    : strtol(inside + 1 + is_hexadecimal, &digits_end, is_hexadecimal ? 16 : 8);
        end = name ? inside + 2 : digits_end;
    }
    *value = (int)(code > INT8_MAX ? code % 256 - 256 : code); /* char is signed */
    return end == quote && code >= 0 && code <= UINT8_MAX;
}

bool c_token_among(struct c_token token, const char *list)
{
    for (const char *end; (end = strchr(list, ' ')); list = end + 1)
        if (end - list == token.length && !memcmp(list, token.text, token.length))
            return true;
    return false;
}
