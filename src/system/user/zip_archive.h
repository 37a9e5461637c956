/* Finds a file that is stored whole in a zip archive, where a process can map it in place. */
#pragma once

#include <stddef.h>

#include "base/failure.h"

struct zip_member {
    size_t offset, size;
};

bool zip_find_member(const char *archive, size_t size, const char *name, struct zip_member *member,
                     struct failure *failure);
