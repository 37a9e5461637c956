#include "base/nearest.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

enum { LONGEST_NAME = 127 };

static unsigned smaller(unsigned left, unsigned right)
{
    return left < right ? left : right;
}

/* Edits that turn one into the other, where swapping two neighbours is one and case is free. */
static unsigned edit_distance(const char *left, size_t height, const char *right, size_t width)
{
    unsigned rows[3][LONGEST_NAME + 1] = {{0}};
    for (size_t column = 0; column <= width; column++)
        rows[0][column] = column;
    for (size_t line = 1; line <= height; line++) {
        unsigned *row = rows[line % 3], *above = rows[(line + 2) % 3];
        row[0] = line;
        for (size_t column = 1; column <= width; column++) {
            bool differ =
                tolower((unsigned char)left[line - 1]) != tolower((unsigned char)right[column - 1]);
            row[column] =
                smaller(smaller(above[column], row[column - 1]) + 1, above[column - 1] + differ);
            if (line > 1 && column > 1 && left[line - 1] == right[column - 2] &&
                left[line - 2] == right[column - 1])
                row[column] = smaller(row[column], rows[(line + 1) % 3][column - 2] + 1);
        }
    }
    return rows[height % 3][width];
}

void nearest_offer(struct nearest *nearest, const char *candidate)
{
    size_t wanted = strlen(nearest->wanted), length = strlen(candidate);
    size_t allowed = wanted / 3 + (wanted < 6),
           apart = wanted > length ? wanted - length : length - wanted;
    if (wanted > LONGEST_NAME || length > LONGEST_NAME)
        return;
    /* A name that gained or lost a prefix or suffix is close, however long that is. */
    bool within = smaller(wanted, length) >= 3 && apart <= smaller(wanted, length) &&
                  (strstr(candidate, nearest->wanted) || strstr(nearest->wanted, candidate));
    if (apart > allowed && !within)
        return;
    unsigned distance = edit_distance(nearest->wanted, wanted, candidate, length);
    if (distance > allowed && !within)
        return;
    for (size_t i = 0; i < NEAREST_COUNT && candidate; i++) {
        if (nearest->names[i] && string_equal(nearest->names[i], candidate))
            return;
        if (nearest->names[i] && nearest->distances[i] <= distance)
            continue;
        const char *displaced = nearest->names[i];
        unsigned displaced_distance = nearest->distances[i];
        nearest->names[i] = candidate;
        nearest->distances[i] = distance;
        candidate = displaced;
        distance = displaced_distance;
    }
}

const char *nearest_hint(const struct nearest *nearest, struct arena *arena)
{
    if (!nearest->names[0])
        return NULL;
    const char *list = arena_format(arena, "'%s'", nearest->names[0]);
    for (size_t i = 1; i < NEAREST_COUNT && nearest->names[i]; i++)
        if (nearest->distances[i] <= nearest->distances[0] + 1)
            list = arena_format(arena, "%s or '%s'", list, nearest->names[i]);
    return arena_format(arena, "Did you mean %s?", list);
}
