/* Between the paths of cgroups and their IDs. */
#pragma once

#include "base/text.h"

/* Only for version 2. Leaves the cause of a failure in errno. */
bool cgroups_find_id(const char *path, uint64_t *id);
/* Appends "unified:/a/b" and the like for each hierarchy that matches the wildcard and has the ID.
 */
void cgroups_write_paths(struct text *out, uint64_t id, const char *hierarchies);
