#include "io/aftermath.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "system/mounts.h"

static bool sync_volume(const struct io_volume *volume, struct failure *failure)
{
    dev_t device = makedev(io_major(volume->key.device), io_minor(volume->key.device));
    bool is_raw = volume->key.kind == IO_VOLUME_RAW;
    AUTO_FREE char *node = memory_format("/dev/%s", volume->counters.source);
    AUTO_CLOSE int descriptor = is_raw ? open(node, O_RDONLY | O_CLOEXEC) : mounts_open(device);
    if (descriptor >= 0)
        return (is_raw ? fsync : syncfs)(descriptor) == 0 ||
               fail(failure, "cannot sync %s: %m", volume->counters.source);
    /* It may be mounted only in some container, where nothing but a sync of all can reach it. */
    if (volume->unwritten.bytes || (volume->disks.count && !is_raw))
        sync();
    return true;
}

bool io_aftermath_sync(const struct io_observation *observation, struct failure *failure)
{
    bool synced = true;
    vector_each (volume, &observation->volumes) {
        /* What was written through an overlay is synced on the filesystem under it. */
        bool stores = (*volume)->disks.count || (*volume)->unwritten.bytes;
        if (stores && io_volume_was_changed(*volume) && io_volume_is_watched(observation, *volume))
            synced &= sync_volume(*volume, failure);
    }
    return synced;
}

static bool is_watched(const struct io_observation *observation, struct io_volume_key key)
{
    vector_each (volume, &observation->volumes)
        if ((*volume)->key.device == key.device && (*volume)->key.kind == key.kind)
            return io_volume_is_watched(observation, *volume);
    return false;
}

static struct io_unwritten total_of(const struct io_observation *observation,
                                    const io_census *census)
{
    struct io_unwritten total = {0};
    vector_each (file, census) {
        if (is_watched(observation, file->volume)) {
            total.files++;
            total.bytes += file->bytes;
        }
    }
    return total;
}

bool io_aftermath_wait(const struct io_collector *collector, struct io_observation *observation,
                       int signals, io_progress *progress, struct failure *failure)
{
    enum { CENSUS_INTERVAL_MS = 250 };
    if (collector->missing[IO_LAYER_UNWRITTEN])
        return fail(failure, "cannot wait: this kernel does not show which pages are dirty");
    uint64_t began = clock_ns(CLOCK_MONOTONIC);
    AUTO_CENSUS io_census census = {0};
    for (bool interrupted = false;;) {
        if (!io_collector_census(collector, &census, failure))
            return false;
        struct io_unwritten left = total_of(observation, &census);
        bool done = left.files == 0 || interrupted;
        if (progress)
            progress(left, clock_ns(CLOCK_MONOTONIC) - began, done);
        if (done) {
            observation->run.aftermath_incomplete = left.files > 0;
            return true;
        }
        interrupted =
            poll(&(struct pollfd){.fd = signals, .events = POLLIN}, 1, CENSUS_INTERVAL_MS) > 0;
    }
}
