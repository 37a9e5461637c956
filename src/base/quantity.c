#include "base/quantity.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

#define DIGITS "0123456789"

/* Returns what follows the number, or NULL. strtold alone would take signs, "inf" and "0x1". */
static const char *parse_number(const char *string, long double *number)
{
    char *end;
    *number = strtold(string, &end);
    return end > string && end == string + strspn(string, DIGITS ".") ? end : NULL;
}

static bool scale(long double number, uint64_t unit, uint64_t *result)
{
    long double rounded = number * unit + 0.5L;
    if (rounded >= (long double)INT64_MAX)
        return false;
    *result = (uint64_t)rounded;
    return true;
}

bool quantity_parse_size(const char *string, uint64_t unit, uint64_t *bytes)
{
    static const char prefixes[] = "KMGT";
    long double number;
    const char *suffix = parse_number(string, &number);
    if (!suffix)
        return false;
    if (!*suffix)
        return scale(number, unit, bytes);
    const char *prefix = strchr(prefixes, toupper((unsigned char)*suffix));
    const char *rest = suffix + 1;
    return prefix && (!*rest || strcasecmp(rest, "B") == 0 || strcasecmp(rest, "iB") == 0) &&
           scale(number, UINT64_C(1024) << (10 * (prefix - prefixes)), bytes);
}

bool quantity_parse_duration(const char *string, uint64_t *nanoseconds)
{
    static const struct {
        const char *suffix;
        uint64_t length;
    } units[] = {
        {"", NS_PER_SECOND},         {"ns", 1},
        {"us", NS_PER_US},           {"ms", NS_PER_MS},
        {"s", NS_PER_SECOND},        {"m", 60 * NS_PER_SECOND},
        {"h", 3600 * NS_PER_SECOND},
    };
    long double number;
    const char *suffix = parse_number(string, &number);
    for (size_t i = 0; suffix && i < COUNT_OF(units); i++)
        if (string_equal(suffix, units[i].suffix))
            return scale(number, units[i].length, nanoseconds);
    return false;
}

bool quantity_parse_count(const char *string, uint64_t *count)
{
    long double number;
    return !string[strspn(string, DIGITS)] && parse_number(string, &number) &&
           scale(number, 1, count);
}
