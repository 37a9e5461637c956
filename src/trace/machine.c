#include "trace/machine.h"

#include <bpf/libbpf.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "system/cgroups.h"

/* PROC_PID_INIT_INO, which the kernel has kept since 3.8. */
#define INITIAL_PID_NAMESPACE 0xeffffffcU

static bool read_file(const char *path, size_t limit, struct text *contents)
{
    return file_read_at(AT_FDCWD, path, limit, contents);
}

static bool list_directory(struct arena *arena, const char *path, string_vector *names)
{
    DIR *directory = opendir(path);
    if (!directory)
        return false;
    for (const struct dirent *entry; (entry = readdir(directory));)
        arena_push(arena, names, arena_string(arena, entry->d_name));
    closedir(directory);
    return true;
}

static const char *resolve(struct arena *arena, const char *path)
{
    char resolved[PATH_MAX];
    return realpath(path, resolved) ? arena_string(arena, resolved) : NULL;
}

static bool is_world_writable(const char *directory)
{
    struct stat status;
    return stat(directory, &status) != 0 || (status.st_mode & S_IWOTH);
}

bool machine_describe(struct compile_options *options, struct failure *failure)
{
    static const struct files files = {read_file, list_directory, resolve, is_world_writable,
                                       cgroups_find_id};
    int cpu_count = libbpf_num_possible_cpus();
    if (cpu_count < 0)
        return fail(failure, "cannot count the CPUs in /sys/devices/system/cpu: %s",
                    strerror(-cpu_count));
    options->files = &files;
    options->cpu_count = cpu_count;
    struct stat pids;
    if (stat("/proc/self/ns/pid", &pids) == 0 && pids.st_ino != INITIAL_PID_NAMESPACE) {
        options->pid_namespace_device = pids.st_dev;
        options->pid_namespace_inode = pids.st_ino;
    }
    return true;
}
