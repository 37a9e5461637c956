#include "system/user/libraries.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "base/pattern.h"
#include "system/architecture_user.h"

#define CACHE_MAGIC "glibc-ld.so.cache1.1"

/* Before glibc 2.32, a table in an older format comes first. */
struct cache_header {
    char magic[sizeof CACHE_MAGIC - 1];
    uint32_t count;
    uint32_t unused[6];
};

struct cache_entry {
    int32_t flags;
    uint32_t name, path; /* offsets from the header */
    uint32_t unused[3];
};

bool library_is_named(const char *file_name, const char *pattern)
{
    if (!strstr(file_name, ".so"))
        return false;
    /* "libc" is also "libc.so.6" and "libc-2.31.so", but not "libc-client.so". */
    AUTO_FREE char *stem = memory_copy_string(file_name);
    for (size_t length = strlen(stem); length; length--) {
        const char *rest = file_name + length;
        bool is_version = (*rest == '.' || *rest == '-') && isdigit((unsigned char)rest[1]);
        stem[length] = '\0';
        if ((!*rest || is_version || string_after(rest, ".so")) && pattern_matches(pattern, stem))
            return true;
    }
    return false;
}

static const char *string_at(const char *start, size_t size, uint32_t offset)
{
    return offset < size && memchr(start + offset, '\0', size - offset) ? start + offset : NULL;
}

void libraries_find(const struct text *cache, const char *pattern, struct arena *arena,
                    string_vector *paths)
{
    struct cache_header header;
    const char *start = cache->length
                            ? memmem(cache->bytes, cache->length, CACHE_MAGIC, sizeof header.magic)
                            : NULL;
    size_t size = start ? cache->length - (size_t)(start - cache->bytes) : 0;
    if (size < sizeof header)
        return;
    memcpy(&header, start, sizeof header);
    struct cache_entry entry;
    for (size_t i = 0; i < header.count && sizeof header + (i + 1) * sizeof entry <= size; i++) {
        memcpy(&entry, start + sizeof header + i * sizeof entry, sizeof entry);
        const char *name = string_at(start, size, entry.name);
        const char *path = string_at(start, size, entry.path);
        if (entry.flags == ARCHITECTURE_LIBRARY_CACHE_FLAGS && name && path &&
            library_is_named(name, pattern))
            arena_push(arena, paths, arena_string(arena, path));
    }
}
