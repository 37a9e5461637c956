#include "trace/probes/number.h"

#include <ctype.h>
#include <stddef.h>

static const char *parse_digits(const char *string, unsigned base, uint64_t *number)
{
    const char *at = string;
    for (*number = 0; isxdigit((unsigned char)*at) || (*at == '_' && at > string); at++) {
        if (*at == '_')
            continue;
        unsigned digit = isdigit((unsigned char)*at) ? *at - '0' : tolower(*at) - 'a' + 10;
        if (digit >= base)
            break;
        if (__builtin_mul_overflow(*number, base, number) ||
            __builtin_add_overflow(*number, digit, number))
            return NULL;
    }
    return at > string ? at : NULL;
}

const char *number_parse_start(const char *string, uint64_t *number)
{
    if (string[0] == '0' && (string[1] == 'x' || string[1] == 'X'))
        return parse_digits(string + 2, 16, number);
    const char *rest = parse_digits(string, 10, number);
    if (!rest || (*rest != 'e' && *rest != 'E'))
        return rest;
    uint64_t exponent;
    rest = parse_digits(rest + 1, 10, &exponent);
    for (; rest && *number && exponent; exponent--)
        if (__builtin_mul_overflow(*number, 10, number))
            return NULL;
    return rest;
}

bool number_parse(const char *string, uint64_t *number)
{
    const char *rest = number_parse_start(string, number);
    return rest && !*rest;
}
