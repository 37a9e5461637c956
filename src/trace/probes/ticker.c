#include "trace/probes/ticker.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"

struct tick {
    int program;
    uint64_t period, due;
};

struct ticker {
    VECTOR(struct tick) ticks;
    bool is_running;
    pthread_t thread;
    sem_t stop;
};

static void stop(void *state)
{
    struct ticker *ticker = state;
    if (ticker->is_running) {
        sem_post(&ticker->stop);
        pthread_join(ticker->thread, NULL);
    }
    vector_each (tick, &ticker->ticks)
        close(tick->program);
}

static struct ticker *ticker_of(struct probes *probes)
{
    return probes_state(probes, "ticker", sizeof(struct ticker), stop);
}

void ticker_add(struct probes *probes, int program, uint64_t period_ns)
{
    struct ticker *ticker = ticker_of(probes);
    arena_push(&probes->arena, &ticker->ticks, (struct tick){program, period_ns, 0});
}

/* Ticks that are due together run in the script's order. */
static void *run(void *state)
{
    struct ticker *ticker = state;
    for (;;) {
        struct tick *next = ticker->ticks.items;
        for (size_t i = 1; i < ticker->ticks.count; i++)
            if (ticker->ticks.items[i].due < next->due)
                next = &ticker->ticks.items[i];
        struct timespec due = {(time_t)(next->due / NS_PER_SECOND),
                               (long)(next->due % NS_PER_SECOND)};
        if (TEMP_FAILURE_RETRY(sem_clockwait(&ticker->stop, CLOCK_MONOTONIC, &due)) == 0)
            return NULL;
        LIBBPF_OPTS(bpf_test_run_opts, options);
        bpf_prog_test_run_opts(next->program, &options);
        next->due += next->period;
    }
}

bool ticker_start(struct probes *probes, struct failure *failure)
{
    struct ticker *ticker = ticker_of(probes);
    if (!ticker->ticks.count)
        return true;
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    vector_each (tick, &ticker->ticks)
        tick->due = now + tick->period;
    sem_init(&ticker->stop, 0, 0);
    sigset_t all;
    sigfillset(&all);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setsigmask_np(&attributes, &all);
    int error = pthread_create(&ticker->thread, &attributes, run, ticker);
    pthread_attr_destroy(&attributes);
    ticker->is_running = error == 0;
    errno = error;
    return ticker->is_running || fail(failure, "cannot start a thread for interval probes: %m");
}
