#include "lab/archive.h"

#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"

static void pad(struct text *archive)
{
    text_repeat(archive, '\0', round_up(archive->length, 4) - archive->length);
}

/* The format is in the kernel's Documentation/driver-api/early-userspace/buffer-format.rst. */
static void add_header(struct text *archive, const char *name, size_t name_length, unsigned mode,
                       size_t size)
{
    const size_t fields[13] = {[1] = mode, [4] = 1 /* links */, [6] = size, [11] = name_length + 1};
    text_append(archive, "070701");
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        text_printf(archive, "%08zx", fields[i]);
    text_append_bytes(archive, name, name_length);
    text_append_char(archive, '\0');
    pad(archive);
}

void archive_add_file(struct text *archive, const char *path, const char *bytes, size_t size)
{
    const char *name = path + 1;
    for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/'))
        add_header(archive, name, (size_t)(slash - name), S_IFDIR | 0755, 0);
    add_header(archive, name, strlen(name), S_IFREG | 0755, size);
    text_append_bytes(archive, bytes, size);
    pad(archive);
}

void archive_finish(struct text *archive)
{
    static const char trailer[] = "TRAILER!!!";
    add_header(archive, trailer, strlen(trailer), 0, 0);
}
