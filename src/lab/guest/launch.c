#include "lab/guest/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <pty.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "lab/guest/disk.h"
#include "lab/guest/root.h"
#include "lab/tool.h"

/* `theirs` are the command's ends. */
static bool open_terminal(struct launch *launch, int theirs[3], const struct winsize *window)
{
    AUTO_CLOSE int master = -1, slave = -1;
    if (openpty(&master, &slave, NULL, NULL, window) != 0)
        return false;
    for (int stream = STDIN_FILENO; stream <= STDOUT_FILENO; stream++) {
        launch->streams[stream] = fcntl(master, F_DUPFD_CLOEXEC, 0);
        theirs[stream] = fcntl(slave, F_DUPFD_CLOEXEC, 0);
    }
    return true;
}

static bool open_pipe(struct launch *launch, int theirs[3], int stream)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    theirs[stream] = ends[stream != STDIN_FILENO];
    launch->streams[stream] = ends[stream == STDIN_FILENO];
    return true;
}

static bool open_streams(struct launch *launch, int theirs[3], bool merged,
                         const struct winsize *window)
{
    bool opened = launch->terminal ? open_terminal(launch, theirs, window)
                                   : open_pipe(launch, theirs, STDIN_FILENO) &&
                                         open_pipe(launch, theirs, STDOUT_FILENO);
    if (!opened || (!merged && !open_pipe(launch, theirs, STDERR_FILENO)))
        return false;
    if (merged)
        theirs[STDERR_FILENO] = fcntl(theirs[STDOUT_FILENO], F_DUPFD_CLOEXEC, 0);
    for (int stream = 0; stream < 3; stream++)
        fcntl(launch->streams[stream], F_SETFL, O_NONBLOCK);
    return true;
}

/* The host's environment, put right for root in the guest. */
static void set_environment(const struct message *request, struct arena *arena)
{
    environ = (char **)message_fields(request, "variable", arena).items;
    const char *path = getenv("PATH");
    setenv("PATH",
           arena_format(arena, ROOT_PROGRAMS ":%s%s" TOOL_SYSTEM_PATH, path ?: "", path ? ":" : ""),
           true);
    setenv("USER", "root", true);
    setenv("LOGNAME", "root", true);
    setenv("HOME", "/root", false);
    AUTO_FREE char *device = disk_path();
    setenv("SONDE_LAB_DEVICE", device ?: "", true);
}

struct start {
    const struct message *request;
    struct arena *arena;
    int streams[3];
    bool terminal;
};

static void execute_command(const void *context)
{
    const struct start *start = context;
    setsid();
    for (int stream = 0; stream < 3; stream++)
        dup2(start->streams[stream], stream);
    if (start->terminal)
        ioctl(STDIN_FILENO, TIOCSCTTY, 0);
    set_environment(start->request, start->arena);
    char *const *arguments =
        (char *const *)message_fields(start->request, "argument", start->arena).items;
    execvp(arguments[0], arguments);
    /* A directory on PATH that is closed to the host's user makes a missing command look denied. */
    if (errno == EACCES && !strchr(arguments[0], '/'))
        errno = ENOENT;
}

static bool start_here(const struct message *request, const struct winsize *window,
                       struct arena *arena, struct launch *launch, struct failure *failure)
{
    struct start start = {request, arena, {-1, -1, -1}, launch->terminal};
    if (open_streams(launch, start.streams, message_field(request, "merged", arena), window))
        launch->pid = tool_fork(execute_command, &start, &launch->error);
    for (int stream = 0; stream < 3; stream++)
        memory_close_variable(&start.streams[stream]);
    return launch->pid > 0 || fail(failure, "the guest cannot start a process: %m");
}

bool launch_command(const struct message *request, const struct winsize *window,
                    struct launch *launch, struct failure *failure)
{
    struct arena arena = {0};
    const char *directory = message_field(request, "directory", &arena);
    *launch = (struct launch){.streams = {-1, -1, -1},
                              .terminal = message_field(request, "terminal", &arena)};
    bool started = chdir(directory) == 0
                       ? start_here(request, window, &arena, launch, failure)
                       : fail(failure, "the guest cannot enter the directory %s: %m", directory);
    arena_free(&arena);
    /* Init must not keep /mnt/d busy. */
    return (chdir("/") == 0 || fail(failure, "the guest cannot return to /: %m")) && started;
}
