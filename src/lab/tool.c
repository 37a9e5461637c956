#include "lab/tool.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "system/signals.h"

#define QUOTED_BYTES 2000

void tool_add_arguments(string_vector *arguments, const char *const *words, struct arena *arena)
{
    for (; *words; words++)
        arena_push(arena, arguments, *words);
}

pid_t tool_fork(void (*execute)(const void *context), const void *context, int *error)
{
    int report[2];
    if (pipe2(report, O_CLOEXEC) != 0)
        return -1;
    pid_t pid = fork();
    if (pid == 0) {
        signals_restore();
        execute(context);
        *error = errno;
        file_write_all(report[1], error, sizeof *error);
        _exit(127);
    }
    AUTO_CLOSE int reader = report[0];
    memory_close_variable(&report[1]);
    *error = 0;
    if (pid > 0)
        TEMP_FAILURE_RETRY(read(reader, error, sizeof *error));
    return pid;
}

struct start {
    const struct tool *tool;
    pid_t parent;
    int output, errors;
};

static void execute_tool(const void *context)
{
    const struct start *start = context;
    const struct tool *tool = start->tool;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != start->parent || setsid() < 0)
        return;
    int input = tool->input ? tool->input : open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (input < 0 || dup2(input, STDIN_FILENO) < 0 || dup2(start->output, STDOUT_FILENO) < 0 ||
        dup2(start->errors, STDERR_FILENO) < 0)
        return;
    for (const int *kept = tool->inherited; kept && *kept; kept++)
        fcntl(*kept, F_SETFD, 0);
    const char *path = getenv("PATH");
    AUTO_FREE char *wider = memory_format("%s%s" TOOL_SYSTEM_PATH, path ?: "", path ? ":" : "");
    setenv("PATH", wider, true);
    execvp(tool->arguments[0], (char *const *)tool->arguments);
}

pid_t tool_start(const struct tool *tool, int output, int errors, struct failure *failure)
{
    const char *name = tool->arguments[0];
    int error = 0;
    pid_t pid = tool_fork(execute_tool, &(struct start){tool, getpid(), output, errors}, &error);
    if (pid < 0)
        error = errno;
    else if (error)
        tool_stop(pid);
    else
        return pid;
    /* EACCES is what execvp says of a missing program when PATH has a directory closed to us. */
    if (error == ENOENT || error == EACCES)
        failure_set(failure, "cannot find %s%s%s", name,
                    tool->package ? ": install the package " : "", tool->package ?: "");
    else
        failure_set(failure, "cannot run %s: %s", name, strerror(error));
    return -1;
}

int tool_stop(pid_t pid)
{
    int status = 0;
    kill(-pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    return status;
}

int tool_memory_file(const char *bytes, size_t size, struct failure *failure)
{
    int file = memfd_create("sonde-lab", MFD_CLOEXEC);
    if (file < 0 || !file_write_all(file, bytes, size) || lseek(file, 0, SEEK_SET) != 0) {
        failure_set(failure, "cannot make a file in memory: %m");
        memory_close_variable(&file);
    }
    return file;
}

static bool read_from_start(int file, struct text *contents)
{
    return lseek(file, 0, SEEK_SET) == 0 && file_read_descriptor(file, SIZE_MAX, contents);
}

static bool await_exit(pid_t pid, int cancel, struct failure *failure)
{
    AUTO_CLOSE int exited = pidfd_open(pid, 0);
    struct pollfd watched[] = {{exited, POLLIN, 0}, {cancel ? cancel : -1, POLLIN, 0}};
    if (exited < 0 || TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), -1)) < 0)
        return fail(failure, "cannot wait for a program: %m");
    return watched[0].revents || fail(failure, "interrupted");
}

bool tool_run(const struct tool *tool, struct text *output, struct failure *failure)
{
    AUTO_CLOSE int written = tool_memory_file(NULL, 0, failure);
    AUTO_CLOSE int errors = tool_memory_file(NULL, 0, failure);
    pid_t pid = written < 0 || errors < 0 ? -1 : tool_start(tool, written, errors, failure);
    if (pid < 0)
        return false;
    bool ended = await_exit(pid, tool->cancel, failure);
    int status = tool_stop(pid);
    if (!ended)
        return false;
    if (status == 0)
        return !output || read_from_start(written, output) ||
               fail(failure, "cannot read the output of %s: %m", tool->arguments[0]);
    AUTO_TEXT struct text complaint = {0};
    read_from_start(errors, &complaint);
    return fail(failure, "%s failed:\n%s", tool->arguments[0],
                tool_last_lines(&complaint, QUOTED_BYTES));
}

bool tool_decompress(const char *bytes, size_t size, struct text *output, struct failure *failure)
{
    static const struct {
        const char *magic, *program, *package;
    } formats[] = {
        {"\3757zXZ", "xz", "xz-utils"},
        {"\x28\xb5\x2f\xfd", "zstd", "zstd"},
        {"\x1f\x8b", "gzip", "gzip"},
    };
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        size_t length = strlen(formats[i].magic);
        if (size < length || memcmp(bytes, formats[i].magic, length) != 0)
            continue;
        AUTO_CLOSE int input = tool_memory_file(bytes, size, failure);
        struct tool tool = {TOOL_ARGUMENTS(formats[i].program, "-dc"),
                            .package = formats[i].package, .input = input};
        return input >= 0 && tool_run(&tool, output, failure);
    }
    text_append_bytes(output, bytes, size);
    return true;
}

const char *tool_last_lines(struct text *text, size_t limit)
{
    size_t kept = 0;
    for (size_t i = 0; i < text->length; i++)
        if (text->bytes[i] != '\r' && text->bytes[i] != '\0')
            text->bytes[kept++] = text->bytes[i];
    while (kept && isspace((unsigned char)text->bytes[kept - 1]))
        kept--;
    text->length = kept;
    const char *all = text_string(text);
    if (kept <= limit)
        return all;
    const char *line_end = strchr(all + kept - limit - 1, '\n');
    return line_end ? line_end + 1 : all + kept - limit;
}
