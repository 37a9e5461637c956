#include "lab/relay.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "lab/terminal.h"
#include "system/signals.h"

/* How long a command has, after a signal or its timeout, to report and exit. */
#define SIGNAL_GRACE_NS (10 * NS_PER_SECOND)
#define TIMEOUT_GRACE_NS (2 * NS_PER_SECOND)
/* Tools such as timeout(1) signal both a process and its group: that is not a second request. */
#define SIGNAL_ECHO_NS (100 * NS_PER_MS)
#define BACKGROUND_RECHECK_MS 200
#define NEVER UINT64_MAX

enum { STATUS_TIMED_OUT = 124, STATUS_NOT_EXECUTABLE = 126, STATUS_NOT_FOUND = 127 };

struct relay {
    struct machine *machine;
    struct channel *channel;
    const struct lab_command *command;
    struct failure *failure;
    int signals;
    bool interactive;
    struct terminal terminal;
    bool input_ended, input_in_flight;
    struct message output; /* what is still to be written; nothing more is received meanwhile */
    bool closed[3];        /* by stream number */
    uint64_t deadline, signalled_at;
    struct lab_outcome stopping; /* once the command has been told to stop, why */
    struct lab_outcome outcome;
    bool finished;
};

static void finish(struct relay *relay, struct lab_outcome outcome)
{
    relay->outcome = outcome;
    relay->finished = true;
}

static void send_window_size(struct relay *relay)
{
    struct winsize size;
    if (ioctl(relay->command->input, TIOCGWINSZ, &size) == 0)
        channel_send(relay->channel, MESSAGE_RESIZE, &size, sizeof size);
}

static bool are_one_file(int first, int second)
{
    struct stat left, right;
    return fstat(first, &left) == 0 && fstat(second, &right) == 0 && left.st_dev == right.st_dev &&
           left.st_ino == right.st_ino;
}

static void send_command(struct relay *relay)
{
    const struct lab_command *command = relay->command;
    AUTO_TEXT struct text fields = {0};
    message_add_field(&fields, "directory", command->directory);
    for (char *const *argument = command->arguments; *argument; argument++)
        message_add_field(&fields, "argument", *argument);
    for (char **variable = environ; *variable; variable++)
        message_add_field(&fields, "variable", *variable);
    /* Two pipes would lose the order of what is written to the two streams. */
    if (are_one_file(command->output, command->errors))
        message_add_field(&fields, "merged", "");
    if (relay->interactive) {
        message_add_field(&fields, "terminal", "");
        send_window_size(relay);
    }
    channel_send(relay->channel, MESSAGE_RUN, fields.bytes, fields.length);
    if (relay->input_ended)
        channel_send(relay->channel, MESSAGE_INPUT, NULL, 0);
}

static void ask_to_stop(struct relay *relay, int number, uint64_t grace, struct lab_outcome why)
{
    channel_send_number(relay->channel, MESSAGE_SIGNAL, number);
    relay->stopping = why;
    relay->signalled_at = clock_ns(CLOCK_MONOTONIC);
    relay->deadline = relay->signalled_at + grace;
}

static void take_signal(struct relay *relay)
{
    int number = signals_take(relay->signals);
    struct lab_outcome abandoned = {LAB_ABANDONED, 128 + number};
    if (!relay->signalled_at)
        ask_to_stop(relay, number, SIGNAL_GRACE_NS, abandoned);
    else if (clock_ns(CLOCK_MONOTONIC) - relay->signalled_at > SIGNAL_ECHO_NS)
        finish(relay, abandoned);
}

static void pass_deadline(struct relay *relay)
{
    if (relay->signalled_at)
        finish(relay, relay->stopping);
    else
        ask_to_stop(relay, SIGTERM, TIMEOUT_GRACE_NS,
                    (struct lab_outcome){LAB_TIMED_OUT, STATUS_TIMED_OUT});
}

/* Input that cannot be read, such as a terminal that has hung up, has ended. */
static void read_input(struct relay *relay)
{
    char bytes[CHANNEL_CHUNK];
    ssize_t result = read(relay->command->input, bytes, sizeof bytes);
    if (result < 0 && errno == EAGAIN)
        return;
    size_t size = result > 0 ? (size_t)result : 0;
    if (relay->interactive && terminal_wants_out(&relay->terminal, bytes, size))
        finish(relay, (struct lab_outcome){LAB_ABANDONED, 128 + SIGINT});
    channel_send(relay->channel, MESSAGE_INPUT, bytes, size);
    relay->input_ended = size == 0;
    /* Keys are never held back: the way out must work when the guest hangs. */
    relay->input_in_flight = !relay->interactive;
}

static int stream_number(const struct message *output)
{
    return output->kind == MESSAGE_OUTPUT ? STDOUT_FILENO : STDERR_FILENO;
}

static int output_descriptor(const struct relay *relay)
{
    return relay->output.kind == MESSAGE_OUTPUT ? relay->command->output : relay->command->errors;
}

/* A pipe that polls as writable takes PIPE_BUF bytes at once, so a stalled reader cannot hang us.
 */
static bool write_output(struct relay *relay)
{
    struct message *output = &relay->output;
    ssize_t size = write(output_descriptor(relay), output->bytes,
                         output->size < PIPE_BUF ? output->size : PIPE_BUF);
    if (size >= 0) {
        output->bytes += size;
        output->size -= (size_t)size;
    } else if (errno == EPIPE) {
        relay->closed[stream_number(output)] = true;
        channel_send_number(relay->channel, MESSAGE_CLOSE, stream_number(output));
        output->size = 0;
    } else if (errno != EAGAIN) {
        return fail(relay->failure, "cannot write the command's output: %m");
    }
    return true;
}

static void report_not_executed(struct relay *relay, int error)
{
    failure_set(relay->failure, "cannot run %s: %s", relay->command->arguments[0], strerror(error));
    finish(relay, (struct lab_outcome){LAB_NOT_EXECUTED,
                                       error == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_EXECUTABLE});
}

static bool take_message(struct relay *relay, const struct message *message)
{
    switch (message->kind) {
    case MESSAGE_OUTPUT:
    case MESSAGE_ERRORS:
        if (!relay->closed[stream_number(message)])
            relay->output = *message;
        return true;
    case MESSAGE_INPUT_TAKEN:
        relay->input_in_flight = false;
        return true;
    case MESSAGE_NOT_EXECUTED:
        report_not_executed(relay, message_number(message));
        return true;
    case MESSAGE_EXITED:
        finish(relay, relay->stopping.kind == LAB_TIMED_OUT
                          ? relay->stopping
                          : (struct lab_outcome){LAB_EXITED, message_number(message)});
        return true;
    default:
        return machine_reject(relay->machine, message, relay->failure);
    }
}

static bool wait_and_act(struct relay *relay)
{
    enum { CHANNEL, CONSOLE, SIGNALS, RESIZED, INPUT, OUTPUT };
    int input = relay->input_ended || relay->input_in_flight ? -1 : relay->command->input;
    int wait_ms = clock_ms_until(relay->deadline);
    /* A background job that read its terminal would be stopped, for input it may never need. */
    if (input >= 0 && isatty(input) && !terminal_is_ours(input)) {
        input = -1;
        wait_ms = wait_ms < BACKGROUND_RECHECK_MS ? wait_ms : BACKGROUND_RECHECK_MS;
    }
    bool writing = relay->output.size > 0;
    short events = channel_events(relay->channel, !writing);
    struct pollfd watched[] = {
        [CHANNEL] = {events ? relay->channel->descriptor : -1, events, 0},
        [CONSOLE] = {relay->machine->console, POLLIN, 0},
        [SIGNALS] = {relay->signals, POLLIN, 0},
        [RESIZED] = {relay->interactive ? relay->terminal.resized : -1, POLLIN, 0},
        [INPUT] = {input, POLLIN, 0},
        [OUTPUT] = {writing ? output_descriptor(relay) : -1, POLLOUT, 0},
    };
    if (poll(watched, COUNT_OF(watched), wait_ms) < 0)
        return errno == EINTR || fail(relay->failure, "cannot wait for the guest: %m");
    if (watched[CONSOLE].revents)
        machine_read_console(relay->machine);
    if (watched[SIGNALS].revents)
        take_signal(relay);
    if (watched[RESIZED].revents && signals_take(relay->terminal.resized))
        send_window_size(relay);
    if (watched[INPUT].revents)
        read_input(relay);
    if (clock_ns(CLOCK_MONOTONIC) >= relay->deadline)
        pass_deadline(relay);
    if (watched[OUTPUT].revents && !write_output(relay))
        return false;
    if (channel_transfer(relay->channel, watched[CHANNEL].revents))
        return true;
    /* What the guest said before it died is written out first. */
    relay->channel->unsent.length = 0;
    return writing || machine_died(relay->machine, relay->failure);
}

bool relay_command(struct machine *machine, const struct lab_command *command, int signals,
                   struct lab_outcome *outcome, struct failure *failure)
{
    struct relay relay = {
        .machine = machine,
        .channel = &machine->channel,
        .command = command,
        .failure = failure,
        .signals = signals,
        .interactive = lab_is_interactive(command),
        .input_ended = command->input < 0,
        .deadline = command->timeout_ns ? clock_ns(CLOCK_MONOTONIC) + command->timeout_ns : NEVER,
    };
    if (relay.interactive && !terminal_lend(&relay.terminal, command->input))
        return fail(failure, "cannot set up the terminal: %m");
    send_command(&relay);
    bool working = true;
    while (working && !relay.finished) {
        struct message message;
        if (!relay.output.size && channel_next(relay.channel, &message))
            working = take_message(&relay, &message);
        else
            working = wait_and_act(&relay);
    }
    if (relay.interactive)
        terminal_restore(&relay.terminal);
    *outcome = relay.outcome;
    return working;
}
