#include "io/watch.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "io/harvest.h"
#include "io/topology.h"
#include "system/privilege.h"
#include "system/processes.h"
#include "system/signals.h"

static bool hold_command(struct io_watch *watch, struct failure *failure)
{
    struct io_observation *observation = &watch->observation;
    observation->run.scope = IO_SCOPE_COMMAND;
    for (char **word = watch->plan->command; *word; word++)
        arena_push(&observation->arena, &observation->run.command, *word);
    /* If our parent ignored it, the kernel would discard the exit status. */
    signal(SIGCHLD, SIG_DFL);
    if (!child_hold(&watch->child, watch->plan->command, failure))
        return false;
    observation->run.pid = watch->child.pid;
    return true;
}

static bool find_process(struct io_watch *watch, struct failure *failure)
{
    struct io_observation *observation = &watch->observation;
    pid_t pid = watch->plan->pid;
    observation->run.scope = IO_SCOPE_PROCESS;
    observation->run.pid = pid;
    watch->process = pidfd_open(pid, 0);
    if (watch->process < 0 && errno == ESRCH)
        return fail(failure, "there is no process %d", pid);
    if (watch->process < 0 && (errno == EINVAL || errno == ENOENT))
        return fail(failure, "%d is a thread; give its process, the Tgid in /proc/%d/status", pid,
                    pid);
    if (watch->process < 0)
        return fail(failure, "cannot follow process %d: %m", pid);
    AUTO_TEXT struct text name = {0};
    if (file_read(arena_format(&observation->arena, "/proc/%d/comm", pid), &name) && name.length)
        arena_push(&observation->arena, &observation->run.command,
                   arena_copy(&observation->arena, name.bytes, name.length - 1));
    return true;
}

/*
 * The collectors add each child that a member has from now on. One born to a process that we had
 * not reached yet is found by looking again.
 */
static bool enrol_workload(struct io_watch *watch, struct failure *failure)
{
    struct io_collector *collector = &watch->collector;
    const struct io_run *run = &watch->observation.run;
    if (run->pid)
        io_collector_add_member(collector, run->pid);
    for (bool grew = run->scope == IO_SCOPE_PROCESS; grew;) {
        process_vector processes = {0};
        if (!processes_list(&processes, failure))
            return false;
        grew = false;
        vector_each (process, &processes) {
            if (process->pid != getpid() && io_collector_is_member(collector, process->parent) &&
                !io_collector_is_member(collector, process->pid)) {
                io_collector_add_member(collector, process->pid);
                grew = true;
            }
        }
        vector_free(&processes);
    }
    return true;
}

bool io_watch_open(struct io_watch *watch, const struct io_plan *plan, struct failure *failure)
{
    *watch = (struct io_watch){.plan = plan, .signals = -1, .process = -1};
    struct io_observation *observation = &watch->observation;
    observation->run = (struct io_run){
        .scope = IO_SCOPE_SYSTEM, .aftermath = plan->aftermath, .page_size = getpagesize()};
    io_device_vector disks = {0};
    vector_each (given, &plan->devices) {
        uint32_t device;
        if (!io_topology_choose(observation, *given, &device, failure))
            return false;
        arena_push(&observation->arena, &disks, device);
    }
    return (!plan->pid || find_process(watch, failure)) && privilege_check_tracing(failure) &&
           (!plan->command || hold_command(watch, failure)) &&
           io_collector_open(&watch->collector, observation->run.pid != 0, &disks, failure) &&
           enrol_workload(watch, failure) && signals_open(SIGQUIT, &watch->signals, failure);
}

/*
 * A command decides for itself whether a signal ends it, so it is followed until it exits. The
 * terminal signals it directly, and passing that on would make one Ctrl-C look like two.
 */
static void follow_command(struct io_watch *watch)
{
    struct pollfd sources[] = {{watch->child.exited, POLLIN, 0}, {watch->signals, POLLIN, 0}};
    while (!sources[0].revents) {
        poll(sources, COUNT_OF(sources), -1);
        struct signalfd_siginfo taken;
        while (read(watch->signals, &taken, sizeof taken) == sizeof taken)
            if (taken.ssi_code != SI_KERNEL || taken.ssi_signo == SIGHUP)
                kill(watch->child.pid, (int)taken.ssi_signo);
    }
    watch->observation.run.exit_status = child_wait(&watch->child);
}

static void follow_until_stopped(struct io_watch *watch)
{
    struct pollfd sources[] = {{watch->process, POLLIN, 0}, {watch->signals, POLLIN, 0}};
    uint64_t limit = watch->plan->duration_ns;
    struct timespec timeout = {limit / NS_PER_SECOND, limit % NS_PER_SECOND};
    TEMP_FAILURE_RETRY(ppoll(sources, COUNT_OF(sources), limit ? &timeout : NULL, NULL));
    while (signals_take(watch->signals))
        continue;
}

static bool follow_workload(struct io_watch *watch, struct failure *failure)
{
    struct io_run *run = &watch->observation.run;
    uint64_t began = clock_ns(CLOCK_MONOTONIC);
    io_collector_set_phase(&watch->collector, IO_PHASE_WORKLOAD);
    if (run->scope != IO_SCOPE_COMMAND) {
        follow_until_stopped(watch);
    } else if (child_release(&watch->child, failure)) {
        follow_command(watch);
    } else {
        watch->launch_error = errno;
        return false;
    }
    io_collector_set_phase(&watch->collector, run->aftermath ? IO_PHASE_AFTERMATH : IO_PHASE_OFF);
    run->duration_ns = clock_ns(CLOCK_MONOTONIC) - began;
    return true;
}

static bool observe_volumes(struct io_watch *watch, const io_census *census,
                            struct failure *failure)
{
    if (!io_harvest_volumes(&watch->collector, census, &watch->observation, failure))
        return false;
    io_topology_place_volumes(&watch->observation);
    return true;
}

static bool follow_aftermath(struct io_watch *watch, const io_census *census,
                             struct failure *failure)
{
    struct io_observation *observation = &watch->observation;
    uint64_t began = clock_ns(CLOCK_MONOTONIC);
    bool done = observe_volumes(watch, census, failure) &&
                (observation->run.aftermath == IO_AFTERMATH_SYNC
                     ? io_aftermath_sync(observation, failure)
                     : io_aftermath_wait(&watch->collector, observation, watch->signals,
                                         watch->plan->progress, failure));
    io_collector_set_phase(&watch->collector, IO_PHASE_OFF);
    observation->run.aftermath_ns = clock_ns(CLOCK_MONOTONIC) - began;
    observation->run.aftermath_incomplete |= !done;
    return done;
}

bool io_watch_run(struct io_watch *watch, struct failure *failure)
{
    AUTO_CENSUS io_census census = {0};
    if (!follow_workload(watch, failure) ||
        !io_collector_census(&watch->collector, &census, failure))
        return false;
    bool settled = !watch->plan->aftermath || follow_aftermath(watch, &census, failure);
    if (!observe_volumes(watch, &census, failure) ||
        !io_harvest_rest(&watch->collector, &watch->observation, failure))
        return false;
    io_topology_place_disks(&watch->observation);
    watch->observed = true;
    return settled;
}

void io_watch_close(struct io_watch *watch)
{
    child_kill(&watch->child);
    io_collector_close(&watch->collector);
    memory_close_variable(&watch->signals);
    memory_close_variable(&watch->process);
    arena_free(&watch->observation.arena);
}
