#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "cli/commands.h"
#include "lab/guest/disk.h"
#include "lab/guest/init.h"
#include "lab/lab.h"
#include "system/architecture_machine.h"
#include "system/signals.h"

/* As with env(1) and timeout(1), whose other statuses also belong to a command. */
#define STATUS_FAILED 125
#define MEBIBYTE (UINT64_C(1) << 20)
#define MINIMUM_MEMORY (256 * MEBIBYTE)

static const char usage[] =
    "Usage: sonde lab [options] [-- COMMAND...]\n"
    "\n"
    "Boots a throwaway guest and runs COMMAND, or a shell, in it as root. The guest\n"
    "sees this machine's files but its changes to them are discarded. It has no\n"
    "network, and has a new filesystem at /mnt/d.\n"
    "\n"
    "  --kernel PATH|SERIES  an image, or a series such as 6.12 to fetch with apt\n"
    "                        (default: this machine's kernel, else the newest)\n"
    "  --fs TYPE             ext4 (default), xfs, btrfs or none\n"
    "  --mount-options LIST  for /mnt/d, as in mount -o\n"
    "  --device TYPE         virtio (default), nvme, scsi or ram\n"
    "  --size SIZE           of the disk, which is sparse (default: 4G)\n"
    "  --memory SIZE         (default: 2G)\n"
    "  --cpus COUNT          (default: 2)\n"
    "  --share DIR           let the guest really write to DIR; may be repeated\n"
    "  --timeout DURATION    stop COMMAND after this long, such as 30 or 5m\n"
    "  --accelerator TYPE    auto (default), kvm or emulation\n"
    "  --remake              inside a guest: give /mnt/d a new filesystem\n"
    "  -q, --quiet           print nothing of the lab's own except errors\n"
    "  -h, --help\n"
    "\n"
    "The exit status is COMMAND's; 124 after a timeout; 125 if the lab failed.\n"
    "\n"
    "Examples:\n"
    "  sonde lab\n"
    "  sonde lab --fs xfs -- sonde io -- dd if=/dev/zero of=/mnt/d/f bs=4k count=99\n"
    "  sonde lab --kernel 6.1 --share . -- sh -c 'uname -r > release.txt'\n";

enum option_key {
    OPTION_HELP = 'h',
    OPTION_QUIET = 'q',
    OPTION_KERNEL = 256,
    OPTION_FILESYSTEM,
    OPTION_MOUNT_OPTIONS,
    OPTION_DEVICE,
    OPTION_SIZE,
    OPTION_MEMORY,
    OPTION_CPUS,
    OPTION_SHARE,
    OPTION_TIMEOUT,
    OPTION_ACCELERATOR,
    OPTION_REMAKE,
};

static const struct option long_options[] = {
    {"help", no_argument, NULL, OPTION_HELP},
    {"quiet", no_argument, NULL, OPTION_QUIET},
    {"kernel", required_argument, NULL, OPTION_KERNEL},
    {"fs", required_argument, NULL, OPTION_FILESYSTEM},
    {"mount-options", required_argument, NULL, OPTION_MOUNT_OPTIONS},
    {"device", required_argument, NULL, OPTION_DEVICE},
    {"size", required_argument, NULL, OPTION_SIZE},
    {"memory", required_argument, NULL, OPTION_MEMORY},
    {"cpus", required_argument, NULL, OPTION_CPUS},
    {"share", required_argument, NULL, OPTION_SHARE},
    {"timeout", required_argument, NULL, OPTION_TIMEOUT},
    {"accelerator", required_argument, NULL, OPTION_ACCELERATOR},
    {"remake", no_argument, NULL, OPTION_REMAKE},
    {0},
};

struct request {
    struct lab_options options;
    struct lab_command command;
    char *directory, *shell[2]; /* owned, for the command to point to */
    bool help, remake;
    bool needs_boot; /* an option was given that --remake cannot honour */
};

static void say(const char *message)
{
    struct failure note;
    failure_set(&note, "%s", message);
    failure_print(&note);
}

/* Both a disk and memory come in whole mebibytes. */
static bool parse_size(const char *value, uint64_t unit, uint64_t minimum, uint64_t *bytes)
{
    if (!quantity_parse_size(value, unit, bytes) || *bytes < minimum)
        return false;
    *bytes = round_up(*bytes, MEBIBYTE);
    return true;
}

static bool parse_cpus(const char *value, unsigned *cpus)
{
    uint64_t count = 0;
    bool valid = quantity_parse_count(value, &count) && count >= 1 && count <= MACHINE_MAXIMUM_CPUS;
    *cpus = (unsigned)count;
    return valid;
}

static bool parse_accelerator(const char *value, enum lab_accelerator *accelerator)
{
    static const char *const names[] = {
        [LAB_AUTOMATIC] = "auto", [LAB_KVM] = "kvm", [LAB_EMULATION] = "emulation"};
    for (*accelerator = 0; *accelerator < COUNT_OF(names); ++*accelerator)
        if (string_equal(value, names[*accelerator]))
            return true;
    return false;
}

/* Returns NULL, or what the value should have been. */
static const char *take_option(struct request *request, enum option_key key, const char *value)
{
    struct lab_options *options = &request->options;
    switch (key) {
    case OPTION_HELP:
        request->help = true;
        break;
    case OPTION_QUIET:
        options->progress = NULL;
        break;
    case OPTION_REMAKE:
        request->remake = true;
        break;
    case OPTION_KERNEL:
        options->kernel = value;
        return *value ? NULL : "a path, or a series such as 6.12";
    case OPTION_FILESYSTEM:
        options->filesystem = storage_find_filesystem(value);
        return options->filesystem ? NULL : "ext4, xfs, btrfs or none";
    case OPTION_MOUNT_OPTIONS:
        options->mount_options = value;
        break;
    case OPTION_DEVICE:
        options->device = storage_find_device(value);
        return options->device ? NULL : "virtio, nvme, scsi or ram";
    case OPTION_SIZE:
        return parse_size(value, 1, MEBIBYTE, &options->disk_bytes) ? NULL
                                                                    : "a size of at least 1M";
    case OPTION_MEMORY:
        return parse_size(value, MEBIBYTE, MINIMUM_MEMORY, &options->memory_bytes)
                   ? NULL
                   : "a size of at least 256M";
    case OPTION_CPUS:
        return parse_cpus(value, &options->cpus) ? NULL : "a number from 1 to 255";
    case OPTION_SHARE:
        vector_push(&options->shares, value);
        break;
    case OPTION_TIMEOUT:
        return quantity_parse_duration(value, &request->command.timeout_ns)
                   ? NULL
                   : "a duration such as 30, 500ms or 5m";
    case OPTION_ACCELERATOR:
        return parse_accelerator(value, &options->accelerator) ? NULL : "auto, kvm or emulation";
    }
    return NULL;
}

static bool parse(int count, char **arguments, struct request *request, struct failure *failure)
{
    opterr = 0;
    for (;;) {
        const char *word = arguments[optind];
        int index = 0, key = getopt_long(count, arguments, "+:hq", long_options, &index);
        if (key < 0)
            break;
        if (key == ':')
            return fail(failure, "%s needs a value", word);
        if (key == '?')
            return fail(failure, "unknown option '%s'; see sonde lab --help", word);
        const char *expected = take_option(request, key, optarg);
        if (expected)
            return fail(failure, "--%s takes %s, not '%s'", long_options[index].name, expected,
                        optarg);
        request->needs_boot |= key != OPTION_REMAKE && key != OPTION_QUIET &&
                               key != OPTION_FILESYSTEM && key != OPTION_MOUNT_OPTIONS;
    }
    request->command.arguments = arguments + optind;
    if (request->remake && (request->needs_boot || optind < count))
        return fail(failure, "--remake takes only --fs and --mount-options");
    return !request->options.mount_options || storage_is_mounted(request->options.filesystem) ||
           fail(failure, "--mount-options needs a filesystem, but --fs is none");
}

static void announce(const struct lab *lab, const struct request *request, uint64_t started)
{
    const struct lab_options *options = &request->options;
    AUTO_TEXT struct text line = {0};
    text_printf(&line, "Linux %s under %s, ", lab_kernel_release(lab),
                lab_uses_kvm(lab) ? "KVM" : "emulation");
    if (storage_is_mounted(options->filesystem))
        text_printf(&line, "%s at " STORAGE_MOUNT_POINT, options->filesystem->name);
    else
        text_printf(&line, "disk at %s", options->device->path);
    text_printf(&line, " (%.1f s)", (double)(clock_ns(CLOCK_MONOTONIC) - started) / NS_PER_SECOND);
    say(text_string(&line));
    if (lab_is_interactive(&request->command))
        say("Ctrl-] three times ends the guest at any time");
}

/* Returns the exit status, and leaves a message if there is something to add to it. */
static int run(struct request *request, struct failure *failure)
{
    uint64_t started = clock_ns(CLOCK_MONOTONIC);
    struct lab *lab = lab_start(&request->options, failure);
    int interruption = lab ? 0 : signals_take(request->options.signals);
    if (lab || interruption)
        failure->message[0] = '\0';
    if (!lab)
        return interruption ? 128 + interruption : STATUS_FAILED;
    if (request->options.progress)
        announce(lab, request, started);
    struct lab_outcome outcome;
    bool worked = lab_run(lab, &request->command, &outcome, failure);
    lab_stop(lab);
    if (worked && outcome.kind == LAB_TIMED_OUT)
        failure_set(failure, "the command timed out after %g s",
                    (double)request->command.timeout_ns / NS_PER_SECOND);
    return worked ? outcome.status : STATUS_FAILED;
}

/* A descriptor opened later would otherwise be taken for a standard stream that was closed. */
static bool open_standard_streams(struct failure *failure)
{
    for (int stream = 0; stream < 3; stream++)
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDWR) != stream)
            return fail(failure, "cannot open /dev/null: %m");
    return true;
}

static bool describe_command(struct request *request, struct failure *failure)
{
    const char *shell = getenv("SHELL");
    request->shell[0] = memory_copy_string(shell && *shell ? shell : "/bin/sh");
    if (!request->command.arguments[0])
        request->command.arguments = request->shell;
    request->command.directory = request->directory = realpath(".", NULL);
    return request->directory || fail(failure, "cannot tell the current directory: %m");
}

static int perform(struct request *request, struct failure *failure)
{
    struct lab_options *options = &request->options;
    if (request->help)
        return fputs(usage, stdout) < 0 ? STATUS_FAILED : 0;
    if (request->remake)
        return disk_remake(options->filesystem, options->mount_options, failure) ? 0
                                                                                 : STATUS_FAILED;
    if (!describe_command(request, failure) || !open_standard_streams(failure) ||
        !signals_open(0, &options->signals, failure))
        return STATUS_FAILED;
    return run(request, failure);
}

int command_lab(int count, char **arguments)
{
    struct failure failure = {0};
    struct request request = {
        .options = lab_default_options(),
        .command = {.input = STDIN_FILENO, .output = STDOUT_FILENO, .errors = STDERR_FILENO},
    };
    request.options.progress = say;
    int status = STATUS_FAILED;
    if (getpid() == 1 && count == 2 && string_equal(arguments[1], "--init"))
        guest_init(&failure);
    else if (parse(count, arguments, &request, &failure))
        status = perform(&request, &failure);
    vector_free(&request.options.shares);
    free(request.directory);
    free(request.shell[0]);
    if (failure.message[0])
        failure_print(&failure);
    return status;
}
