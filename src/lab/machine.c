#include "lab/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "lab/console.h"
#include "lab/tool.h"
#include "system/architecture_machine.h"

#define CONSOLE_KEPT ((size_t)65536)
#define CONSOLE_SHOWN 3400
#define EXIT_WAIT_MS 5000

bool machine_start(struct machine *machine, struct qemu_plan *plan, struct failure *failure)
{
    int channel[2] = {-1, -1}, console[2] = {-1, -1};
    pid_t pid = -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, channel) != 0 ||
        pipe2(console, O_CLOEXEC) != 0) {
        failure_set(failure, "cannot connect to QEMU: %m");
    } else {
        struct arena arena = {0};
        plan->channel = channel[1];
        struct tool qemu = {qemu_arguments(plan, &arena), .package = MACHINE_EMULATOR_PACKAGE,
                            .inherited =
                                (const int[]){plan->channel, plan->initramfs, plan->disk, 0}};
        pid = tool_start(&qemu, console[1], console[1], failure);
        arena_free(&arena);
    }
    memory_close_variable(&channel[1]);
    memory_close_variable(&console[1]);
    *machine =
        (struct machine){pid > 0 ? pid : 0, {.descriptor = channel[0]}, .console = console[0]};
    return pid > 0;
}

void machine_read_console(struct machine *machine)
{
    struct text *end = &machine->console_end;
    if (end->length > 2 * CONSOLE_KEPT)
        text_remove_start(end, end->length - CONSOLE_KEPT);
    ssize_t size = read(machine->console, text_reserve(end, CONSOLE_KEPT), CONSOLE_KEPT);
    if (size > 0)
        end->length += (size_t)size;
    else
        memory_close_variable(&machine->console);
}

/* Reads the console to its end, which comes when QEMU exits, and returns QEMU's wait status. */
static int finish(struct machine *machine)
{
    while (machine->console >= 0 &&
           poll(&(struct pollfd){machine->console, POLLIN, 0}, 1, EXIT_WAIT_MS) > 0)
        machine_read_console(machine);
    int status = machine->pid ? tool_stop(machine->pid) : 0;
    machine->pid = 0;
    return status;
}

bool machine_fail(struct machine *machine, const char *reason, struct failure *failure)
{
    if (machine->pid)
        kill(-machine->pid, SIGKILL);
    finish(machine);
    const char *lines = console_excerpt(&machine->console_end, CONSOLE_SHOWN);
    return fail(failure, "%s%s%s", reason, *lines ? "\nThe end of the console:\n" : "", lines);
}

bool machine_reject(struct machine *machine, const struct message *message, struct failure *failure)
{
    AUTO_FREE char *reason =
        message->kind == MESSAGE_FAILED
            ? memory_format("%.*s", (int)message->size, message->bytes)
            : memory_copy_string("the guest sent a message that makes no sense");
    return machine_fail(machine, reason, failure);
}

bool machine_died(struct machine *machine, struct failure *failure)
{
    int status = finish(machine);
    AUTO_FREE char *panic = console_panic(&machine->console_end);
    AUTO_TEXT struct text reason = {0};
    if (WIFSIGNALED(status)) {
        int number = WTERMSIG(status);
        machine->crashed =
            number == SIGSEGV || number == SIGABRT || number == SIGBUS || number == SIGILL;
        text_printf(&reason, "the guest died: QEMU %s (%s)",
                    machine->crashed ? "crashed" : "was killed", strsignal(number));
    } else if (WEXITSTATUS(status) != 0) {
        text_printf(&reason, "the guest died: QEMU failed with status %d", WEXITSTATUS(status));
    } else if (panic) {
        text_printf(&reason, "the guest died: %s", panic);
    } else {
        text_append(&reason, "the guest died: it was powered off or reset");
    }
    return machine_fail(machine, text_string(&reason), failure);
}

void machine_stop(struct machine *machine)
{
    if (machine->pid)
        tool_stop(machine->pid);
    machine->pid = 0;
    memory_close_variable(&machine->console);
    memory_close_variable(&machine->channel.descriptor);
    channel_free(&machine->channel);
    text_free(&machine->console_end);
}
