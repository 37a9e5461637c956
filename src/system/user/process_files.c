#include "system/user/process_files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

/* "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH" */
static bool parse_region(char *line, struct code_region *region)
{
    const char *permissions = strchr(line, ' ');
    if (!permissions || strnlen(permissions, 4) < 4 || permissions[3] != 'x')
        return false;
    unsigned major, minor;
    int path = 0;
    sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64 " %x:%x %" SCNu64 " %n", &region->start,
           &region->end, &region->offset, &major, &minor, &region->inode, &path);
    if (!path)
        return false;
    region->device = makedev(major, minor);
    region->path = line + path;
    return true;
}

bool process_read_code_regions(pid_t pid, struct arena *arena, code_region_vector *regions)
{
    AUTO_FREE char *path = memory_format("/proc/%d/maps", pid);
    AUTO_TEXT struct text maps = {0};
    if (!file_read(path, &maps))
        return false;
    char *rest = text_string(&maps);
    for (char *line; (line = strsep(&rest, "\n"));) {
        struct code_region region;
        if (parse_region(line, &region)) {
            region.path = arena_string(arena, region.path);
            arena_push(arena, regions, region);
        }
    }
    return true;
}

enum process_root process_root(pid_t pid)
{
    AUTO_FREE char *path = memory_format("/proc/%d/root", pid);
    struct statx ours, theirs;
    if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &theirs) ||
        statx(AT_FDCWD, "/", AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &ours))
        return ROOT_UNKNOWN;
    return ours.stx_mnt_id == theirs.stx_mnt_id && ours.stx_ino == theirs.stx_ino ? ROOT_OURS
                                                                                  : ROOT_FOREIGN;
}

/* Takes an O_PATH descriptor, or -1. */
static int open_if_regular(int located)
{
    AUTO_CLOSE int owned = located;
    struct stat status;
    if (owned < 0 || fstat(owned, &status))
        return -1;
    if (!S_ISREG(status.st_mode)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : ENOEXEC;
        return -1;
    }
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", owned);
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int process_locate(pid_t pid, const char *path)
{
    if (!pid)
        return open(path, O_PATH | O_CLOEXEC);
    AUTO_FREE char *root_path = memory_format("/proc/%d/root", pid);
    AUTO_CLOSE int root = open(root_path, O_PATH | O_CLOEXEC);
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    return root < 0 ? -1 : (int)syscall(SYS_openat2, root, path, &how, sizeof how);
}

int process_open_file(pid_t pid, const char *path)
{
    return open_if_regular(process_locate(pid, path));
}

int process_open_mapped(pid_t pid, uint64_t start, uint64_t end)
{
    AUTO_FREE char *path =
        memory_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, start, end);
    return process_open_file(0, path);
}

int process_open_entry(int directory, const char *name)
{
    return open_if_regular(openat(directory, name, O_PATH | O_CLOEXEC | O_NOFOLLOW));
}
