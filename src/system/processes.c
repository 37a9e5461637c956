#include "system/processes.h"

#include <dirent.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/quantity.h"

/* The line starts "PID (NAME) STATE PARENT", and the name may hold anything. */
static bool read_parent(const char *pid, pid_t *parent)
{
    AUTO_FREE char *path = memory_format("/proc/%s/stat", pid);
    AUTO_TEXT struct text line = {0};
    const char *rest = file_read(path, &line) ? strrchr(text_string(&line), ')') : NULL;
    if (!rest || strlen(rest) < strlen(") S 0"))
        return false;
    *parent = (pid_t)strtol(rest + strlen(") S "), NULL, 10);
    return true;
}

static bool shows_own_namespace(void)
{
    char self[16] = {0};
    return readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid();
}

bool processes_list(process_vector *processes, struct failure *failure)
{
    if (!shows_own_namespace())
        return fail(failure, "cannot list the processes: /proc is not this PID namespace's");
    DIR *directory = opendir("/proc");
    if (!directory)
        return fail(failure, "cannot list the processes in /proc: %m");
    for (const struct dirent *entry; (entry = readdir(directory));) {
        uint64_t pid;
        pid_t parent;
        if (quantity_parse_count(entry->d_name, &pid) && read_parent(entry->d_name, &parent))
            vector_push(processes, (struct process){(pid_t)pid, parent});
    }
    closedir(directory);
    return true;
}
