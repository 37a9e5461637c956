#include "output/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

struct figure units_count(uint64_t count)
{
    struct figure figure = {0};
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    for (int in = 0, out = 0; in < length; in++) {
        if (in > 0 && (length - in) % 3 == 0)
            figure.text[out++] = ',';
        figure.text[out++] = digits[in];
    }
    return figure;
}

/* Zeroes after the point are left out, so that a round number looks round. */
static struct figure rounded(double value, const char *unit)
{
    struct figure figure;
    int decimals = value < 9.995 ? 2 : value < 99.95 ? 1 : 0;
    int length = snprintf(figure.text, sizeof figure.text, "%.*f", decimals, value);
    while (decimals && figure.text[length - 1] == '0')
        length--;
    length -= figure.text[length - 1] == '.';
    snprintf(figure.text + length, sizeof figure.text - length, "%s", unit);
    return figure;
}

static struct figure scaled(double value, double step, const char *const units[], size_t count)
{
    size_t unit = 0;
    for (; value >= step - 0.5 && unit + 1 < count; unit++)
        value /= step;
    return rounded(value, units[unit]);
}

struct figure units_bytes(uint64_t bytes)
{
    static const char *const units[] = {" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"};
    return scaled((double)bytes, 1024, units, COUNT_OF(units));
}

struct figure units_time(uint64_t nanoseconds)
{
    static const char *const units[] = {" ns", " us", " ms", " s"};
    return scaled((double)nanoseconds, 1000, units, COUNT_OF(units));
}

struct figure units_ratio(double ratio)
{
    if (ratio > 0 && ratio < 0.005)
        return (struct figure){"<0.01"};
    return ratio < 999.5 ? rounded(ratio, "") : units_count((uint64_t)(ratio + 0.5));
}
