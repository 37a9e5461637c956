/* Finds the file that holds a binary's stripped symbols and DWARF. Never uses the network. */
#pragma once

#include "system/user/binary.h"

/*
 * `link` and `checksum` are from .gnu_debuglink; `link` is NULL without one. Returns a descriptor
 * and sets *path to one on the heap, or returns -1.
 */
int debug_file_open(const struct binary_origin *origin, Elf *elf, const char *link,
                    uint32_t checksum, char **path);
