#include "lab/guest/job.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "system/signals.h"

#define CHILDREN 3 /* in the watched descriptors, after the streams */

bool job_prepare(struct job *job, struct channel *channel, struct failure *failure)
{
    *job = (struct job){.channel = channel, .command.streams = {-1, -1, -1}};
    return signals_open(SIGCHLD, &job->children, failure);
}

static void write_input(struct job *job)
{
    int *input = &job->command.streams[STDIN_FILENO];
    if (job->input.length) {
        ssize_t size = write(*input, job->input.bytes, job->input.length);
        /* The host is not asked for more once the command has closed its input. */
        if (size < 0 && errno != EAGAIN) {
            job->input.length = 0;
            memory_close_variable(input);
        } else if (size > 0) {
            text_remove_start(&job->input, (size_t)size);
            if (!job->input.length)
                channel_send(job->channel, MESSAGE_INPUT_TAKEN, NULL, 0);
        }
    }
    if (job->input_ended && !job->input.length)
        memory_close_variable(input);
}

/* Returns how much it passed on. */
static size_t read_output(struct job *job, int stream)
{
    char bytes[CHANNEL_CHUNK];
    ssize_t size = read(job->command.streams[stream], bytes, sizeof bytes);
    if (size > 0) {
        channel_send(job->channel, stream == STDOUT_FILENO ? MESSAGE_OUTPUT : MESSAGE_ERRORS, bytes,
                     (size_t)size);
        return (size_t)size;
    }
    if (size == 0 || errno != EAGAIN)
        memory_close_variable(&job->command.streams[stream]);
    return 0;
}

/* All that the command wrote fits in the pipe; what it left running may write there for ever. */
static void drain(struct job *job, int stream)
{
    int pipe_size = fcntl(job->command.streams[stream], F_GETPIPE_SZ);
    size_t limit = pipe_size > 0 ? (size_t)pipe_size : 4 * (size_t)CHANNEL_CHUNK;
    for (size_t total = 0, size = 1; size && total < limit; total += size)
        size = read_output(job, stream);
}

static void finish(struct job *job, int status)
{
    drain(job, STDOUT_FILENO);
    drain(job, STDERR_FILENO);
    for (int stream = 0; stream < 3; stream++)
        memory_close_variable(&job->command.streams[stream]);
    job->command.pid = 0;
    job->input.length = 0;
    if (job->command.error)
        channel_send_number(job->channel, MESSAGE_NOT_EXECUTED, job->command.error);
    else
        channel_send_number(job->channel, MESSAGE_EXITED,
                            WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

/* Every orphan in the guest is ours to reap too. */
static void reap(struct job *job)
{
    int status;
    signals_take(job->children);
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        if (pid == job->command.pid)
            finish(job, status);
}

bool job_take_message(struct job *job, const struct message *message, struct failure *failure)
{
    struct launch *command = &job->command;
    switch (message->kind) {
    case MESSAGE_RUN:
        job->input_ended = false;
        return launch_command(message, &job->window, command, failure);
    case MESSAGE_INPUT:
        text_append_bytes(&job->input, message->bytes, message->size);
        job->input_ended = message->size == 0;
        write_input(job);
        return true;
    case MESSAGE_SIGNAL:
        if (command->pid > 0)
            kill(-command->pid, message_number(message));
        return true;
    case MESSAGE_RESIZE:
        if (message_read(message, &job->window, sizeof job->window))
            ioctl(command->streams[STDOUT_FILENO], TIOCSWINSZ, &job->window);
        return true;
    case MESSAGE_CLOSE:
        memory_close_variable(
            &command->streams[message_number(message) == STDOUT_FILENO ? 1 : STDERR_FILENO]);
        return true;
    default:
        return fail(failure, "the guest received a message that makes no sense");
    }
}

void job_watch(const struct job *job, struct pollfd watched[JOB_WATCHED])
{
    const int *streams = job->command.streams;
    watched[STDIN_FILENO] = (struct pollfd){job->input.length ? streams[0] : -1, POLLOUT, 0};
    /* Output is read only as fast as the host takes it. */
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
        watched[stream] =
            (struct pollfd){job->channel->unsent.length ? -1 : streams[stream], POLLIN, 0};
    watched[CHILDREN] = (struct pollfd){job->children, POLLIN, 0};
}

void job_act(struct job *job, const struct pollfd watched[JOB_WATCHED])
{
    if (watched[STDIN_FILENO].revents)
        write_input(job);
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
        if (watched[stream].revents)
            read_output(job, stream);
    if (watched[CHILDREN].revents)
        reap(job);
}
