#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "cli/commands.h"
#include "io/report.h"
#include "io/watch.h"
#include "output/units.h"

/* As with env(1), since every other status belongs to the command. */
enum { STATUS_FAILED = 125, STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127 };

static const char usage[] =
    "Usage: sonde io [options] -- COMMAND...\n"
    "       sonde io [options] -p PID [--duration TIME]\n"
    "       sonde io [options] --duration TIME\n"
    "\n"
    "Follows the I/O of a command, of a running process (each with its children) or\n"
    "of the whole system from the system calls down to the devices.\n"
    "\n"
    "  -p, --pid PID        follow this process until it exits, or until Ctrl-C\n"
    "  -d, --duration TIME  stop after this long, such as 10, 500ms or 5m\n"
    "  --device NAME,...    watch only these devices, such as sda or /dev/vg/data\n"
    "  --sync               afterwards, sync the touched filesystems and include that\n"
    "  --wait               afterwards, wait for the kernel to write the data back\n"
    "  -f, --format FORMAT  text (default) or json\n"
    "  --histograms         add each histogram in full to the text\n"
    "  -o, --output FILE    write the report there, or with - to stdout, not stderr\n"
    "  -h, --help\n"
    "\n"
    "The exit status is COMMAND's, or 125 if sonde failed.\n"
    "\n"
    "Examples:\n"
    "  sonde io --sync -- dd if=/dev/zero of=f bs=4k count=1000\n"
    "  sonde io -p $(pgrep -o postgres) --duration 10\n"
    "  sonde io --duration 5 --device nvme0n1 -f json -o disk.json\n";

enum option_key {
    OPTION_DURATION = 'd',
    OPTION_FORMAT = 'f',
    OPTION_HELP = 'h',
    OPTION_OUTPUT = 'o',
    OPTION_PID = 'p',
    OPTION_DEVICE = 256,
    OPTION_SYNC,
    OPTION_WAIT,
    OPTION_HISTOGRAMS,
};

static const struct option long_options[] = {
    {"duration", required_argument, NULL, OPTION_DURATION},
    {"format", required_argument, NULL, OPTION_FORMAT},
    {"help", no_argument, NULL, OPTION_HELP},
    {"output", required_argument, NULL, OPTION_OUTPUT},
    {"pid", required_argument, NULL, OPTION_PID},
    {"device", required_argument, NULL, OPTION_DEVICE},
    {"sync", no_argument, NULL, OPTION_SYNC},
    {"wait", no_argument, NULL, OPTION_WAIT},
    {"histograms", no_argument, NULL, OPTION_HISTOGRAMS},
    {0},
};

struct request {
    struct arena arena;
    struct io_plan plan;
    const char *output; /* NULL for stderr */
    bool help, json, histograms;
};

static bool take_pid(struct io_plan *plan, const char *value, struct failure *failure)
{
    uint64_t pid;
    if (plan->pid)
        return fail(failure, "-p takes one process; give their common parent instead");
    if (!quantity_parse_count(value, &pid) || pid == 0 || pid > INT_MAX)
        return fail(failure, "-p takes a process's ID, not '%s'", value);
    plan->pid = (pid_t)pid;
    return true;
}

static bool take_aftermath(struct io_plan *plan, enum io_aftermath kind, struct failure *failure)
{
    if (plan->aftermath && plan->aftermath != kind)
        return fail(failure, "give either --sync or --wait, not both");
    plan->aftermath = kind;
    return true;
}

static bool take_option(struct request *request, enum option_key key, const char *value,
                        struct failure *failure)
{
    struct io_plan *plan = &request->plan;
    switch (key) {
    case OPTION_DURATION:
        return (quantity_parse_duration(value, &plan->duration_ns) && plan->duration_ns) ||
               fail(failure, "--duration takes a time such as 10, 500ms or 5m, not '%s'", value);
    case OPTION_FORMAT:
        request->json = string_equal(value, "json");
        return request->json || string_equal(value, "text") ||
               fail(failure, "-f takes text or json, not '%s'", value);
    case OPTION_PID:
        return take_pid(plan, value, failure);
    case OPTION_SYNC:
        return take_aftermath(plan, IO_AFTERMATH_SYNC, failure);
    case OPTION_WAIT:
        return take_aftermath(plan, IO_AFTERMATH_WAIT, failure);
    case OPTION_DEVICE:
        for (char *rest = arena_string(&request->arena, value); rest;)
            arena_push(&request->arena, &plan->devices, strsep(&rest, ","));
        break;
    case OPTION_OUTPUT:
        request->output = value;
        break;
    case OPTION_HISTOGRAMS:
        request->histograms = true;
        break;
    case OPTION_HELP:
        request->help = true;
        break;
    }
    return true;
}

static bool parse(int count, char **arguments, struct request *request, struct failure *failure)
{
    struct io_plan *plan = &request->plan;
    opterr = 0;
    for (;;) {
        const char *word = arguments[optind];
        int key = getopt_long(count, arguments, "+:d:f:ho:p:", long_options, NULL);
        if (key < 0)
            break;
        if (key == ':')
            return fail(failure, "%s needs a value", word);
        if (key == '?')
            return fail(failure, "unknown option '%s'; see sonde io --help", word);
        if (!take_option(request, key, optarg, failure))
            return false;
    }
    plan->command = optind < count ? arguments + optind : NULL;
    if (plan->command && plan->pid)
        return fail(failure, "give either a command or -p, not both");
    if (plan->command && plan->duration_ns)
        return fail(failure, "a command is followed until it exits; to limit it, put "
                             "timeout(1) before it in place of --duration");
    return request->help || plan->command || plan->pid || plan->duration_ns ||
           fail(failure, "give a command, -p PID, or --duration for the whole system; "
                         "see sonde io --help");
}

/* A terminal's line is rewritten in place. A log gets a new one now and then. */
static void show_progress(struct io_unwritten left, uint64_t waited_ns, bool done)
{
    enum { LOG_INTERVAL_SECONDS = 5 };
    static uint64_t next_log_seconds;
    uint64_t seconds = waited_ns / NS_PER_SECOND;
    bool terminal = isatty(STDERR_FILENO);
    if (terminal)
        fputs("\r\033[K", stderr);
    if (done || (!terminal && seconds < next_log_seconds))
        return;
    next_log_seconds = seconds + LOG_INTERVAL_SECONDS;
    fprintf(stderr, "sonde: waiting for writeback: %s left after %s s%s",
            units_bytes(left.bytes).text, units_count(seconds).text,
            terminal ? " (Ctrl-C to stop)" : "\n");
}

static bool open_output(const char *path, int *output, struct failure *failure)
{
    if (!path || string_equal(path, "-"))
        *output = fcntl(path ? STDOUT_FILENO : STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    else
        *output = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    return *output >= 0 || fail(failure, "cannot write to %s: %m", path ? path : "stderr");
}

static bool write_report(const struct request *request, struct io_observation *observation,
                         int output, struct failure *failure)
{
    struct io_report report;
    AUTO_TEXT struct text out = {0};
    io_report_build(&observation->arena, observation, &report);
    /* An empty line sets the report off from what the command printed. */
    if (!request->json && isatty(output))
        text_append_char(&out, '\n');
    (request->json ? io_report_write_json : io_report_write_text)(&out, &report);
    if (request->histograms && !request->json)
        io_report_write_histograms(&out, &report);
    return file_write_all(output, out.bytes, out.length) ||
           fail(failure, "cannot write the report to %s: %m",
                request->output ? request->output : "stderr");
}

static int run(struct request *request, struct failure *failure)
{
    /* JSON on stderr must stay JSON, unless a person is watching it. */
    if (!request->json || request->output || isatty(STDERR_FILENO))
        request->plan.progress = show_progress;
    struct io_watch watch;
    AUTO_CLOSE int output = -1;
    bool worked = io_watch_open(&watch, &request->plan, failure) &&
                  open_output(request->output, &output, failure) && io_watch_run(&watch, failure);
    if (watch.observed)
        worked &= write_report(request, &watch.observation, output, failure);
    int status = worked ? watch.observation.run.exit_status : STATUS_FAILED;
    if (watch.launch_error)
        status = watch.launch_error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    io_watch_close(&watch);
    return status;
}

int command_io(int count, char **arguments)
{
    struct failure failure = {0};
    struct request request = {0};
    int status = STATUS_FAILED;
    if (parse(count, arguments, &request, &failure))
        status =
            request.help ? (fputs(usage, stdout) < 0 ? STATUS_FAILED : 0) : run(&request, &failure);
    arena_free(&request.arena);
    if (failure.message[0])
        failure_print(&failure);
    return status;
}
