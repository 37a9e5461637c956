#include "lab/terminal.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/memory.h"

#define ESCAPE_KEY CTRL(']')
#define ESCAPE_PRESSES 3

bool terminal_is_ours(int descriptor)
{
    /* A terminal that does not control this process has no say in who reads it. */
    pid_t foreground = tcgetpgrp(descriptor);
    return isatty(descriptor) && (foreground <= 0 || foreground == getpgrp());
}

bool terminal_lend(struct terminal *terminal, int descriptor)
{
    *terminal = (struct terminal){.descriptor = descriptor, .resized = -1};
    if (tcgetattr(descriptor, &terminal->saved) != 0)
        return false;
    sigset_t resize;
    sigemptyset(&resize);
    sigaddset(&resize, SIGWINCH);
    sigprocmask(SIG_BLOCK, &resize, NULL);
    terminal->resized = signalfd(-1, &resize, SFD_CLOEXEC | SFD_NONBLOCK);
    struct termios raw = terminal->saved;
    cfmakeraw(&raw);
    return tcsetattr(descriptor, TCSANOW, &raw) == 0;
}

bool terminal_wants_out(struct terminal *terminal, const char *keys, size_t count)
{
    for (size_t i = 0; i < count && terminal->escapes < ESCAPE_PRESSES; i++)
        terminal->escapes = keys[i] == ESCAPE_KEY ? terminal->escapes + 1 : 0;
    return terminal->escapes == ESCAPE_PRESSES;
}

void terminal_restore(struct terminal *terminal)
{
    tcsetattr(terminal->descriptor, TCSANOW, &terminal->saved);
    memory_close_variable(&terminal->resized);
}
