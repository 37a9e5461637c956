/*
 * The files that processes have mapped. One is read only when a symbol is wanted from it, and only
 * if it is still what was mapped. One that will be out of reach by then is held open meanwhile.
 */
#pragma once

#include "base/table.h"
#include "system/user/binary.h"
#include "system/user/process_files.h"

struct mapped_file {
    dev_t device;
    uint64_t inode;
    char *path;
    size_t users;
    int held;        /* or -1 */
    bool is_settled; /* it is held, or needs no holding */

    bool is_read;
    struct binary *binary; /* NULL unless it is ELF */
    int source;            /* the binary's file while that is still mapped here, or -1 */
    struct timespec modified;
    off_t size;
    uint64_t valid_from, valid_until; /* when the file is known to have been as it was read */
};

struct mapping {
    uint64_t start, end, offset;
    uint64_t first_time, last_time; /* when it was seen, on CLOCK_REALTIME */
    struct mapped_file *file;       /* NULL for anonymous memory */
    bool is_hopeless;               /* its contents were sought in vain */
};

/* A process and then its ancestors, whose roots may outlive it. Zeros fill the rest. */
struct lineage {
    pid_t pids[4];
};

struct mapped_files {
    string_vector debug_directories;
    bool keeps_debug_info;
    struct arena arena;
    struct table by_identity;
    size_t held_count;
};

/* Counts a user for the file of a region. NULL for anonymous memory. */
struct mapped_file *mapped_files_add(struct mapped_files *files, const struct code_region *region,
                                     const struct lineage *lineage);
/* What a mapping holds, or NULL if that is not ELF or not to be had. */
struct binary *mapped_files_read(struct mapped_files *files, struct mapping *mapping,
                                 const struct lineage *lineage);
/* Whether one more descriptor may be held. Whoever holds it adds to held_count. */
bool mapped_files_can_hold(const struct mapped_files *files);
/* Forgets the files without users. */
void mapped_files_sweep(struct mapped_files *files);
