#include "system/tracefs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"

static int mount_detached(const char *type)
{
    AUTO_CLOSE int context = (int)syscall(SYS_fsopen, type, FSOPEN_CLOEXEC);
    if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) != 0)
        return -1;
    return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
}

static int open_filesystem(const char *path, const char *type, long magic)
{
    struct statfs status;
    if (statfs(path, &status) == 0 && status.f_type == magic && eaccess(path, X_OK) == 0)
        return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return mount_detached(type);
}

int tracefs_open(struct failure *failure)
{
    int root = open_filesystem("/sys/kernel/tracing", "tracefs", TRACEFS_MAGIC);
    if (root < 0 && errno == ENODEV)
        failure_set(failure, "this kernel has no tracefs (CONFIG_FTRACE)");
    else if (root < 0)
        failure_set(failure, "cannot open tracefs: %m. That needs root, or a readable tracefs at "
                             "/sys/kernel/tracing");
    return root;
}

int debugfs_open(void)
{
    return open_filesystem("/sys/kernel/debug", "debugfs", DEBUGFS_MAGIC);
}
