/* The block devices and filesystems that a guest can have. Adding one is adding a row. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define STORAGE_MOUNT_POINT "/mnt/d"

struct storage_device {
    const char *name;
    const char *path;         /* in the guest */
    const char *modules[3];   /* ends with NULL */
    const char *emulation[3]; /* QEMU devices around the drive "disk"; none if it is in memory */
};

struct storage_filesystem {
    const char *name;
    const char *package;       /* that has the program to make it */
    const char *make[6];       /* the device is appended; empty for no filesystem */
    const char *mount_options; /* ahead of the user's own */
    uint64_t minimum_mib;
};

/* Each table ends with a row that has no name. The first row is the default. */
extern const struct storage_device storage_devices[];
extern const struct storage_filesystem storage_filesystems[];

const struct storage_device *storage_find_device(const char *name);
const struct storage_filesystem *storage_find_filesystem(const char *name);

static inline bool storage_is_in_memory(const struct storage_device *device)
{
    return !device->emulation[0];
}

static inline bool storage_is_mounted(const struct storage_filesystem *filesystem)
{
    return filesystem->make[0];
}
