#include "system/signals.h"

#include <sys/signalfd.h>
#include <unistd.h>

bool signals_open(int extra, int *descriptor, struct failure *failure)
{
    sigset_t set;
    sigemptyset(&set);
    if (extra)
        sigaddset(&set, extra);
    return signals_open_with(&set, descriptor, failure);
}

bool signals_open_with(const sigset_t *extra, int *descriptor, struct failure *failure)
{
    sigset_t set = *extra;
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    /* A blocked signal is queued even if ignored, which would defeat nohup. */
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) != 0 || hangup.sa_handler != SIG_IGN)
        sigaddset(&set, SIGHUP);
    *descriptor = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    if (*descriptor < 0)
        return fail(failure, "cannot watch for signals: %m");
    sigaddset(&set, SIGPIPE);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return true;
}

int signals_take(int descriptor)
{
    struct signalfd_siginfo taken;
    return read(descriptor, &taken, sizeof taken) == sizeof taken ? (int)taken.ssi_signo : 0;
}

void signals_restore(void)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}
