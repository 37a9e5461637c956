#include "lab/guest/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "lab/guest/root.h"
#include "lab/tool.h"

/* On the guest's own /dev, so that no file of the host's can pass for it. */
#define DISK_LINK "/dev/sonde-lab-disk"
#define CONFIGFS "/sys/kernel/config"
#define MEMORY_DISK CONFIGFS "/nullb/nullb0"

static bool configure(const char *path, const char *value)
{
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CLOEXEC);
    return file >= 0 && file_write_all(file, value, strlen(value));
}

static bool create_memory_disk(const char *mebibytes, struct failure *failure)
{
    return (mount("configfs", CONFIGFS, "configfs", 0, NULL) == 0 &&
            mkdir(MEMORY_DISK, 0755) == 0 && configure(MEMORY_DISK "/size", mebibytes) &&
            configure(MEMORY_DISK "/memory_backed", "1") &&
            configure(MEMORY_DISK "/discard", "1") && configure(MEMORY_DISK "/power", "1")) ||
           fail(failure, "the guest cannot create its disk in memory: %m");
}

static bool make_and_mount(const char *device, const struct storage_filesystem *filesystem,
                           const char *mount_options, struct failure *failure)
{
    if (!storage_is_mounted(filesystem))
        return true;
    const char *make[COUNT_OF(filesystem->make) + 1] = {0};
    size_t count = 0;
    for (; filesystem->make[count]; count++)
        make[count] = filesystem->make[count];
    make[count] = device;
    if (!tool_run(&(struct tool){make, .package = filesystem->package}, NULL, failure))
        return false;
    if (!file_make_directories(STORAGE_MOUNT_POINT))
        return fail(failure, "the guest cannot make " STORAGE_MOUNT_POINT ": %m");
    /* mount(8) knows which options are flags, such as noatime, and which are the filesystem's. */
    AUTO_FREE char *options =
        memory_format("%s,%s", filesystem->mount_options, mount_options ?: "");
    struct tool mounter = {TOOL_ARGUMENTS("mount", "-n", "-t", filesystem->name, "-o", options,
                                          device, STORAGE_MOUNT_POINT),
                           .package = "mount"};
    if (!tool_run(&mounter, NULL, failure))
        return false;
    /* What mounting has dirtied would otherwise be written in the middle of a measurement. */
    AUTO_CLOSE int root = open(STORAGE_MOUNT_POINT, O_RDONLY | O_CLOEXEC);
    return syncfs(root) == 0 || fail(failure, "cannot sync " STORAGE_MOUNT_POINT ": %m");
}

bool disk_set_up(const struct message *request, struct arena *arena, struct failure *failure)
{
    const struct storage_device *device =
        storage_find_device(message_field(request, "device", arena));
    if (storage_is_in_memory(device) &&
        !create_memory_disk(message_field(request, "mebibytes", arena), failure))
        return false;
    AUTO_CLOSE int present = root_await_device(device->path, O_RDONLY);
    if (present < 0 || symlink(device->path, DISK_LINK) != 0)
        return fail(failure, "the guest's kernel did not find the %s disk, %s", device->name,
                    device->path);
    return make_and_mount(device->path,
                          storage_find_filesystem(message_field(request, "filesystem", arena)),
                          message_field(request, "mount-options", arena), failure);
}

char *disk_path(void)
{
    return realpath(DISK_LINK, NULL);
}

bool disk_remake(const struct storage_filesystem *filesystem, const char *mount_options,
                 struct failure *failure)
{
    AUTO_FREE char *device = disk_path();
    if (!device)
        return fail(failure, "--remake works only inside a lab guest");
    if (umount(STORAGE_MOUNT_POINT) != 0 && errno != EINVAL && errno != ENOENT)
        return fail(failure, "cannot unmount " STORAGE_MOUNT_POINT ": %m");
    return make_and_mount(device, filesystem, mount_options, failure);
}
