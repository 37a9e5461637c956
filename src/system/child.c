#include "system/child.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "system/signals.h"

/* The gate reads as closed if sonde dies first, so no stopped child is ever left behind. */
static _Noreturn void run_when_released(int gate, const char *path, char *const arguments[])
{
    char go;
    signals_restore();
    if (recv(gate, &go, 1, 0) == 1) {
        execvp(path, arguments);
        int error = errno;
        send(gate, &error, sizeof error, MSG_NOSIGNAL);
    }
    _exit(127);
}

/* Before the fork, so that a trace of the child shows one execve and not a search. */
static void find_command(struct child *child)
{
    struct stat status;
    const char *directories = strchr(child->name, '/') ? NULL : getenv("PATH");
    for (const char *end; directories; directories = *end ? end + 1 : NULL) {
        end = strchrnul(directories, ':');
        snprintf(child->path, sizeof child->path, "%.*s%s/%s", (int)(end - directories),
                 directories, end == directories ? "." : "", child->name);
        if (stat(child->path, &status) == 0 && S_ISREG(status.st_mode) &&
            access(child->path, X_OK) == 0)
            return;
    }
    snprintf(child->path, sizeof child->path, "%s", child->name);
}

bool child_hold(struct child *child, char *const arguments[], struct failure *failure)
{
    int ends[2];
    *child = (struct child){.exited = -1, .gate = -1, .name = arguments[0]};
    find_command(child);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return fail(failure, "cannot start %s: %m", child->name);
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        run_when_released(ends[1], child->path, arguments);
    }
    close(ends[1]);
    child->gate = ends[0];
    child->pid = pid > 0 ? pid : 0;
    if (pid > 0 && (child->exited = pidfd_open(pid, 0)) >= 0)
        return true;
    failure_set(failure, "cannot start %s: %m", child->name);
    child_kill(child);
    memory_close_variable(&child->gate);
    return false;
}

bool child_release(struct child *child, struct failure *failure)
{
    int error = 0;
    if (send(child->gate, "", 1, MSG_NOSIGNAL) != 1)
        error = errno;
    else
        TEMP_FAILURE_RETRY(recv(child->gate, &error, sizeof error, 0));
    memory_close_variable(&child->gate);
    errno = error;
    return error == 0 || fail(failure, "cannot run %s: %m", child->name);
}

int child_wait(struct child *child)
{
    int status = 0;
    memory_close_variable(&child->gate);
    TEMP_FAILURE_RETRY(waitpid(child->pid, &status, 0));
    memory_close_variable(&child->exited);
    child->pid = 0;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

void child_kill(struct child *child)
{
    if (child->pid <= 0)
        return;
    kill(child->pid, SIGKILL);
    child_wait(child);
}
