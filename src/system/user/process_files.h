/* The files of another process, which may have a root and mounts of its own. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/vector.h"

/* A range of executable memory. */
struct code_region {
    uint64_t start, end, offset;
    dev_t device;
    uint64_t inode;   /* 0 unless a file is mapped */
    const char *path; /* or a name such as "[vdso]" */
};

typedef VECTOR(struct code_region) code_region_vector;

/* What the kernel appends to the path of a file that has been unlinked. */
#define DELETED_SUFFIX " (deleted)"

/* Appends the process's regions in the order of their addresses. Fails with errno. */
bool process_read_code_regions(pid_t pid, struct arena *arena, code_region_vector *regions);

enum process_root { ROOT_UNKNOWN /* the process has gone */, ROOT_OURS, ROOT_FOREIGN };

enum process_root process_root(pid_t pid);

/*
 * These return a descriptor for reading, or -1 with errno. They open only regular files, since a
 * process can put a FIFO or a device at any path.
 */

/* The path is resolved wholly within the process's root; as our own if the PID is 0. */
int process_open_file(pid_t pid, const char *path);
/* The very file that a live process has mapped, even if it was deleted. */
int process_open_mapped(pid_t pid, uint64_t start, uint64_t end);
/* An entry of a directory, unless it is a link. */
int process_open_entry(int directory, const char *name);

/* An O_PATH descriptor of whatever is at a path, resolved as by process_open_file. */
int process_locate(pid_t pid, const char *path);
