/*
 * Runs shell commands for the end-to-end tests, so that one guest serves many cases.
 *
 * Request, on stdin:   "TIMEOUT_MS COMMAND_SIZE INPUT_SIZE\n", the command, its input.
 * Reply, on stdout:    "STATUS OUTPUT_SIZE ERRORS_SIZE\n", its output, its errors.
 * The status is a shell's, or -1 after a timeout. Whatever a command leaves running is killed.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"

#define TIMED_OUT (-1)
#define CHUNK 65536

struct run {
    pid_t pid;
    struct pollfd watched[4]; /* its three streams, then its exit */
    struct text streams[3];
    size_t written;
};

static void require(bool condition, const char *action)
{
    if (!condition) {
        perror(action);
        exit(1);
    }
}

static void read_exactly(struct text *text, size_t size)
{
    require(fread(text_reserve(text, size), 1, size, stdin) == size, "read a request");
    text->length += size;
}

static void start(struct run *run, const char *command)
{
    int theirs[3];
    for (int stream = 0; stream < 3; stream++) {
        int ends[2];
        require(pipe2(ends, O_CLOEXEC) == 0, "pipe");
        theirs[stream] = ends[stream != STDIN_FILENO];
        run->watched[stream] =
            (struct pollfd){ends[stream == STDIN_FILENO], stream ? POLLIN : POLLOUT, 0};
        fcntl(run->watched[stream].fd, F_SETFL, O_NONBLOCK);
    }
    run->pid = fork();
    require(run->pid >= 0, "fork");
    if (run->pid == 0) {
        setsid();
        signal(SIGPIPE, SIG_DFL);
        for (int stream = 0; stream < 3; stream++)
            dup2(theirs[stream], stream);
        execl("/bin/bash", "bash", "-c", command, (char *)NULL);
        _exit(127);
    }
    for (int stream = 0; stream < 3; stream++)
        close(theirs[stream]);
    run->watched[3] = (struct pollfd){pidfd_open(run->pid, 0), POLLIN, 0};
}

static void feed(struct run *run)
{
    struct text *input = &run->streams[STDIN_FILENO];
    int *descriptor = &run->watched[STDIN_FILENO].fd;
    ssize_t size = write(*descriptor, input->bytes + run->written, input->length - run->written);
    run->written += size > 0 ? (size_t)size : 0;
    if (run->written == input->length || (size < 0 && errno != EAGAIN))
        memory_close_variable(descriptor);
}

static bool collect(struct run *run, int stream)
{
    struct text *text = &run->streams[stream];
    ssize_t size = read(run->watched[stream].fd, text_reserve(text, CHUNK), CHUNK);
    if (size == 0)
        memory_close_variable(&run->watched[stream].fd);
    text->length += size > 0 ? (size_t)size : 0;
    return size > 0;
}

static int await_status(struct run *run, uint64_t deadline)
{
    while (!run->watched[3].revents) {
        int left = clock_ms_until(deadline);
        if (left == 0)
            return TIMED_OUT;
        poll(run->watched, COUNT_OF(run->watched), left);
        if (run->watched[STDIN_FILENO].revents)
            feed(run);
        for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
            if (run->watched[stream].revents)
                collect(run, stream);
    }
    int status = 0;
    waitpid(run->pid, &status, 0);
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

/* As a subreaper we inherit each orphan, so killing our children in turn reaches all of them. */
static void kill_descendants(void)
{
    while (waitpid(-1, NULL, WNOHANG) >= 0) {
        AUTO_TEXT struct text children = {0};
        require(file_read("/proc/thread-self/children", &children), "list children");
        char *rest = text_string(&children);
        for (pid_t pid; (pid = (pid_t)strtol(rest, &rest, 10)) > 0;)
            kill(pid, SIGKILL);
        poll(NULL, 0, 1);
    }
}

static void serve(char *header)
{
    uint64_t timeout_ms = strtoull(header, &header, 10);
    size_t command_size = strtoull(header, &header, 10), input_size = strtoull(header, NULL, 10);
    AUTO_TEXT struct text command = {0};
    struct run run = {0};
    read_exactly(&command, command_size);
    read_exactly(&run.streams[STDIN_FILENO], input_size);
    start(&run, text_string(&command));
    int status = await_status(&run, clock_ns(CLOCK_MONOTONIC) + timeout_ms * NS_PER_MS);
    kill_descendants();
    while (collect(&run, STDOUT_FILENO) || collect(&run, STDERR_FILENO))
        continue;
    printf("%d %zu %zu\n", status, run.streams[1].length, run.streams[2].length);
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
        fwrite(run.streams[stream].bytes, 1, run.streams[stream].length, stdout);
    fflush(stdout);
    for (size_t i = 0; i < COUNT_OF(run.watched); i++)
        memory_close_variable(&run.watched[i].fd);
    for (size_t i = 0; i < COUNT_OF(run.streams); i++)
        text_free(&run.streams[i]);
}

int main(void)
{
    static char buffer[CHUNK];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    signal(SIGPIPE, SIG_IGN);
    require(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0, "become a subreaper");
    for (char header[100]; fgets(header, sizeof header, stdin);)
        serve(header);
    return 0;
}
