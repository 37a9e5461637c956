/* The files in tracefs that the families share. */
#pragma once

#include "trace/probes/family.h"

/* Appends the contents of a file in tracefs. Fails with errno ENOENT if only the file is missing.
 */
bool kernel_files_read(struct probes *probes, const char *path, struct text *contents,
                       struct failure *failure);
/* Every tracepoint, as "category:name", sorted. NULL on failure. */
const string_vector *kernel_files_events(struct probes *probes, struct failure *failure);
