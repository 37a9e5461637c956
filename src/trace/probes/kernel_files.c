#include "trace/probes/kernel_files.h"

#include <errno.h>
#include <string.h>

#include "base/file.h"
#include "system/tracefs.h"
#include "trace/probes/attach.h"

struct kernel_files {
    bool is_open;
    int tracefs;
    string_vector events;
};

static struct kernel_files *files_of(struct probes *probes)
{
    return probes_state(probes, "kernel files", sizeof(struct kernel_files), NULL);
}

bool kernel_files_read(struct probes *probes, const char *path, struct text *contents,
                       struct failure *failure)
{
    struct kernel_files *files = files_of(probes);
    if (!files->is_open) {
        if ((files->tracefs = tracefs_open(failure)) < 0)
            return false;
        files->is_open = true;
        /* The end of a mount takes a grace period. */
        attach_keep(probes, files->tracefs, CLOSES_SLOWLY);
    }
    return file_read_at(files->tracefs, path, SIZE_MAX, contents) ||
           fail(failure, "cannot read %s in tracefs: %m", path);
}

const string_vector *kernel_files_events(struct probes *probes, struct failure *failure)
{
    string_vector *events = &files_of(probes)->events;
    AUTO_TEXT struct text contents = {0};
    if (events->count)
        return events;
    if (!kernel_files_read(probes, "available_events", &contents, failure))
        return NULL;
    char *lines = arena_string(&probes->arena, text_string(&contents));
    for (char *rest, *line = strtok_r(lines, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        if (strchr(line, ':'))
            arena_push(&probes->arena, events, line);
    vector_sort(events, vector_compare_strings);
    return events;
}
