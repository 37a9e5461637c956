#include "system/mounts.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "base/memory.h"

/* The kernel writes spaces, newlines and backslashes as a backslash and three octal digits. */
static void unescape(char *path)
{
    char *out = path;
    for (const char *in = path; *in; in++) {
        bool escaped = in[0] == '\\' && strspn(in + 1, "01234567") >= 3;
        *out++ = escaped ? (in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0') : *in;
        in += escaped ? 3 : 0;
    }
    *out = '\0';
}

/* Another filesystem may have been mounted over the one that we want. */
static int open_mount(const char *path, uint64_t mount_id)
{
    struct statx status;
    int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory >= 0 && (statx(directory, "", AT_EMPTY_PATH, STATX_MNT_ID, &status) != 0 ||
                           status.stx_mnt_id != mount_id))
        memory_close_variable(&directory);
    return directory;
}

int mounts_open(dev_t device)
{
    enum { ID, PARENT, DEVICE, ROOT, PATH, FIELDS };
    AUTO_TEXT struct text table = {0};
    AUTO_FREE char *wanted = memory_format("%u:%u", major(device), minor(device));
    if (!file_read("/proc/self/mountinfo", &table))
        return -1;
    int directory = -1;
    for (char *rest = text_string(&table), *line; directory < 0 && (line = strsep(&rest, "\n"));) {
        char *fields[FIELDS];
        for (size_t i = 0; i < FIELDS; i++)
            fields[i] = strsep(&line, " ");
        if (!fields[PATH] || !string_equal(fields[DEVICE], wanted))
            continue;
        unescape(fields[PATH]);
        directory = open_mount(fields[PATH], strtoull(fields[ID], NULL, 10));
    }
    return directory;
}
