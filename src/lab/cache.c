#include "lab/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "lab/fetch.h"
#include "lab/tool.h"

#define LOCK_RETRY_MS 100

static bool find_cache(struct arena *arena, const char **cache, struct failure *failure)
{
    const char *base = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (!base || *base != '/')
        base = home && *home == '/' ? arena_format(arena, "%s/.cache", home) : NULL;
    if (!base)
        return fail(failure, "there is nowhere to keep a kernel: set HOME or XDG_CACHE_HOME");
    *cache = arena_format(arena, "%s/sonde/kernels", base);
    return file_make_directories(*cache) ||
           fail(failure, "cannot make %s: %m; XDG_CACHE_HOME chooses another place", *cache);
}

static bool take_lock(int lock, int cancel, struct failure *failure)
{
    while (flock(lock, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK)
            return fail(failure, "cannot lock the cache: %m");
        if (poll(&(struct pollfd){cancel, POLLIN, 0}, 1, LOCK_RETRY_MS) > 0)
            return fail(failure, "interrupted");
    }
    return true;
}

static void remove_tree(const char *path)
{
    struct failure ignored;
    tool_run(&(struct tool){.arguments = TOOL_ARGUMENTS("rm", "-rf", "--", path)}, NULL, &ignored);
}

static bool fill(const struct fetch *fetch, const char *link, struct failure *failure)
{
    const char *release, *lock_path = arena_format(fetch->arena, "%s/.lock", fetch->cache);
    AUTO_CLOSE int lock = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0644);
    if (lock < 0)
        return fail(failure, "cannot write to %s: %m", fetch->cache);
    if (!take_lock(lock, fetch->cancel, failure))
        return false;
    if (access(link, F_OK) == 0) /* another run has just fetched it */
        return true;
    remove_tree(fetch->work);
    bool fetched = file_make_directories(fetch->work) && chdir(fetch->work) == 0
                       ? fetch_kernel(fetch, &release, failure)
                       : fail(failure, "cannot make %s: %m", fetch->work);
    remove_tree(fetch->work);
    unlink(link); /* its release may have been deleted by hand */
    return fetched && (symlink(release, link) == 0 || fail(failure, "cannot make %s: %m", link));
}

/* Ends by sending the failure's message, which is empty if there was none. */
static _Noreturn void fill_and_report(struct fetch *fetch, const char *link, int parent)
{
    struct failure failure = {0};
    setsid();
    fetch->cancel = parent;
    if (fill(fetch, link, &failure))
        failure.message[0] = '\0';
    send(parent, failure.message, strlen(failure.message) + 1, MSG_NOSIGNAL);
    _exit(0);
}

/*
 * The work is done by a process apart, which takes the end of its socket as the order to stop. So
 * it still removes what it has downloaded when this one is killed outright.
 */
static bool fill_apart(struct fetch *fetch, const char *link, int signals, struct failure *failure)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return fail(failure, "cannot make a socket: %m");
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        fill_and_report(fetch, link, ends[1]);
    }
    AUTO_CLOSE int worker = ends[0];
    memory_close_variable(&ends[1]);
    if (pid < 0)
        return fail(failure, "cannot start a process: %m");
    struct pollfd watched[] = {{worker, POLLIN, 0}, {signals, POLLIN, 0}};
    TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), -1));
    shutdown(worker, SHUT_WR);
    ssize_t size = TEMP_FAILURE_RETRY(recv(worker, failure->message, sizeof failure->message, 0));
    TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    return size > 0 ? !failure->message[0] : fail(failure, "the download was killed");
}

bool cache_get_kernel(const char *series, const struct lab_options *options, struct arena *arena,
                      const char **directory, struct failure *failure)
{
    struct fetch fetch = {.series = series, .arena = arena};
    if (!find_cache(arena, &fetch.cache, failure))
        return false;
    fetch.work = arena_format(arena, "%s/.fetching", fetch.cache);
    *directory = arena_format(arena, "%s/%s", fetch.cache, series ?: "default");
    if (access(*directory, F_OK) == 0)
        return true;
    if (options->progress)
        options->progress(arena_format(arena, "fetching %s%s with apt, once, into %s",
                                       series ? "Linux " : "a kernel", series ?: "", fetch.cache));
    return fill_apart(&fetch, *directory, options->signals, failure) ||
           fail(failure, "cannot fetch a kernel: %s", failure->message);
}
