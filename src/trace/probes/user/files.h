/* The programs and libraries that the first part of a uprobe or usdt probe stands for. */
#pragma once

#include "system/user/binary.h"
#include "trace/probes/family.h"

/* One for each inode, however many paths lead to it. */
struct user_file {
    int descriptor;
    const char *identity;
    struct binary *binary; /* NULL unless it is ELF */
    const char *why_no_binary;
    uint64_t start; /* of the binary within the file, which may be a zip archive */
    struct dwarf_scope *types;
};

struct named_file {
    const char *name;
    struct user_file *file;
};

typedef VECTOR(struct named_file) named_file_vector;

/*
 * Takes a path, a command's name or a library's name, each with or without wildcards. "*" and ""
 * stand for all that the -p process has mapped; without one, see user_files_means_all. Where
 * nothing is found, sets the search's hint.
 */
named_file_vector user_files_find(struct probes *probes, const char *pattern,
                                  struct search *search);
#define NO_FILE_HINT "Name a program or a library, or give a process with -p."

/* Whether the pattern would stand for all that any running process has mapped. */
bool user_files_means_all(const struct probes *probes, const char *pattern);
