#include "lab/release.h"

#include <elf.h>
#include <regex.h>
#include <string.h>

#include "base/text.h"
#include "base/vector.h"
#include "system/architecture_machine.h"

#define DIGITS "0123456789"

/* As in linux-image-6.1.0-61-amd64, -6.12.48+deb13-amd64, -6.8.0-45-generic. */
#define PACKAGE_PATTERN                                                                            \
    "^linux-image-([0-9]+\\.[0-9]+\\.[0-9]+(-[0-9]+|\\+[a-z][a-z0-9.+]*)?"                         \
    "-(" MACHINE_KERNEL_FLAVOURS "))$"

/* The length of the "6.12" at the start, or 0. */
static size_t series_length(const char *string)
{
    size_t major = strspn(string, DIGITS);
    size_t minor = major && string[major] == '.' ? strspn(string + major + 1, DIGITS) : 0;
    return minor ? major + 1 + minor : 0;
}

bool release_is_series(const char *string)
{
    return *string && !string[series_length(string)];
}

bool release_is_supported(const char *release)
{
    return series_length(release) && strverscmp(release, RELEASE_OLDEST) >= 0;
}

static const char *find_banner(const char *bytes, size_t size)
{
    static const char banner[] = "Linux version ";
    const char *end = bytes + size;
    while ((bytes = memmem(bytes, (size_t)(end - bytes), banner, strlen(banner)))) {
        bytes += strlen(banner);
        if (memchr(bytes, 0, (size_t)(end - bytes)) && series_length(bytes))
            return bytes;
    }
    return NULL;
}

const char *release_of_image(const char *bytes, size_t size, struct arena *arena)
{
    struct boot_image image = {0};
    if (size > SELFMAG && memcmp(bytes, ELFMAG, SELFMAG) == 0)
        image.version = find_banner(bytes, size);
    else
        machine_parse_boot_image(bytes, size, &image);
    if (!image.version || !series_length(image.version))
        return NULL;
    return arena_copy(arena, image.version, strcspn(image.version, " "));
}

static int compare_releases(const void *left, const void *right)
{
    return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

/* Oldest first. */
static string_vector offered_releases(const char *packages, struct arena *arena)
{
    string_vector releases = {0};
    regex_t pattern;
    regmatch_t match[2];
    if (regcomp(&pattern, PACKAGE_PATTERN, REG_EXTENDED) != 0)
        return releases;
    char *rest = arena_string(arena, packages);
    for (char *line; (line = strsep(&rest, "\n"));)
        if (regexec(&pattern, line, 2, match, 0) == 0 &&
            release_is_supported(line + match[1].rm_so))
            arena_push(arena, &releases, line + match[1].rm_so);
    regfree(&pattern);
    vector_sort(&releases, compare_releases);
    return releases;
}

static const char *series_of(const char *release, struct arena *arena)
{
    return arena_copy(arena, release, series_length(release));
}

const char *release_choose(const char *packages, const char *series, struct arena *arena)
{
    const char *newest = NULL;
    string_vector releases = offered_releases(packages, arena);
    vector_each (release, &releases)
        if (!series || string_equal(series_of(*release, arena), series))
            newest = *release;
    return newest;
}

const char *release_list_series(const char *packages, struct arena *arena)
{
    const char *list = "", *previous = "";
    string_vector releases = offered_releases(packages, arena);
    vector_each (release, &releases) {
        const char *series = series_of(*release, arena);
        if (!string_equal(series, previous))
            list = arena_format(arena, "%s%s%s", list, *list ? ", " : "", series);
        previous = series;
    }
    return list;
}
