/* Whole reads and writes. On failure these return false and leave the cause in errno. */
#pragma once

#include "base/text.h"

/* Appends a file's contents, also where its size is unknown, as in /proc. EFBIG past `limit`. */
bool file_read_at(int directory, const char *path, size_t limit, struct text *contents);
bool file_read(const char *path, struct text *contents);
bool file_read_descriptor(int descriptor, size_t limit, struct text *contents);
/* The file must not exist yet. */
bool file_create(const char *path, unsigned mode, const void *bytes, size_t size);
/* As mkdir -p. */
bool file_make_directories(const char *path);
bool file_write_all(int descriptor, const void *bytes, size_t size);
