#include "system/signals.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"

static uint64_t *_Atomic stop_flag;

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

/* timeout(1) and sudo can deliver one request twice, so a quick repeat is not insistence. */
static void request_stop(int number)
{
    static uint64_t first;
    uint64_t now = clock_ns(CLOCK_MONOTONIC), *flag = stop_flag;
    if (flag)
        __atomic_store_n(flag, 0, __ATOMIC_SEQ_CST);
    if (!first) {
        first = now;
        raise(SIGNAL_STOP_REQUEST);
    } else if (now - first >= NS_PER_SECOND) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

void signals_stop_at_once(const sigset_t *except, uint64_t *flag)
{
    struct sigaction action = {.sa_handler = request_stop, .sa_flags = SA_RESTART};
    sigemptyset(&action.sa_mask);
    if (!sigismember(except, SIGINT))
        sigaddset(&action.sa_mask, SIGINT);
    if (!sigismember(except, SIGTERM))
        sigaddset(&action.sa_mask, SIGTERM);
    stop_flag = flag;
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&action.sa_mask, number) == 1)
            sigaction(number, &action, NULL);
    sigprocmask(SIG_UNBLOCK, &action.sa_mask, NULL);
}

void signals_forget_flag(void)
{
    stop_flag = NULL;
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
