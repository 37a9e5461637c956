/* Writes a cpio archive in the "newc" format, which is what the kernel unpacks as an initramfs. */
#pragma once

#include "base/text.h"

/* Adds an executable file, after each directory above it. The path is absolute. */
void archive_add_file(struct text *archive, const char *path, const char *bytes, size_t size);
void archive_finish(struct text *archive);
