#include "io/topology.h"

#include <glob.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/table.h"

static const char *last_component(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* The names of the files that match a pattern. */
static string_vector list(struct arena *arena, const char *pattern)
{
    string_vector names = {0};
    glob_t found;
    if (glob(pattern, 0, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            arena_push(arena, &names, arena_string(arena, last_component(found.gl_pathv[i])));
    globfree(&found);
    return names;
}

static bool has_attribute(const char *name, const char *attribute)
{
    AUTO_FREE char *path = memory_format("/sys/class/block/%s/%s", name, attribute);
    return access(path, F_OK) == 0;
}

/* The name of the disk or partition with that number, or NULL. */
static const char *name_of_number(struct arena *arena, unsigned major, unsigned minor)
{
    AUTO_FREE char *path =
        realpath(arena_format(arena, "/sys/dev/block/%u:%u", major, minor), NULL);
    return path ? arena_string(arena, last_component(path)) : NULL;
}

static const char *name_of_device(struct arena *arena, uint32_t device)
{
    return name_of_number(arena, io_major(device), io_minor(device));
}

static bool number_of(const char *name, uint32_t *device)
{
    AUTO_FREE char *path = memory_format("/sys/class/block/%s/dev", name);
    AUTO_TEXT struct text number = {0};
    if (!file_read(path, &number))
        return false;
    char *colon;
    uint32_t major = strtoul(text_string(&number), &colon, 10);
    *device = io_device_number(major, strtoul(colon + (*colon == ':'), NULL, 10));
    return true;
}

/* A partition's directory lies within its disk's. */
static const char *disk_of(struct arena *arena, const char *name)
{
    if (!has_attribute(name, "partition"))
        return name;
    AUTO_FREE char *path = realpath(arena_format(arena, "/sys/class/block/%s", name), NULL);
    return path ? arena_string(arena, last_component(dirname(path))) : name;
}

/* Multipath NVMe lists no slaves: nvme0n1 sends its bios on to hidden disks named nvme0c*n1. */
static string_vector directly_below(struct arena *arena, const char *disk)
{
    const char *rest = string_after(disk, "nvme");
    const char *namespace = rest ? strchr(rest, 'n') : NULL;
    if (!namespace || strchr(rest, 'c'))
        return list(arena, arena_format(arena, "/sys/class/block/%s/slaves/*", disk));
    return list(arena, arena_format(arena, "/sys/class/block/%.*sc*%s", (int)(namespace - disk),
                                    disk, namespace));
}

static void add_disk(struct arena *arena, string_vector *disks, const char *name)
{
    const char *disk = disk_of(arena, name);
    if (!io_names_include(disks, disk))
        arena_push(arena, disks, disk);
}

static void add_all_below(struct arena *arena, string_vector *disks)
{
    for (size_t i = 0; i < disks->count; i++) {
        string_vector below = directly_below(arena, disks->items[i]);
        vector_each (name, &below)
            add_disk(arena, disks, *name);
    }
}

bool io_topology_choose(struct io_observation *observation, const char *given, uint32_t *device,
                        struct failure *failure)
{
    struct arena *arena = &observation->arena;
    const char *name = given;
    if (strchr(given, '/')) {
        struct stat status;
        if (stat(given, &status) != 0)
            return fail(failure, "cannot find the device %s: %m", given);
        if (!S_ISBLK(status.st_mode))
            return fail(failure, "%s is not a block device", given);
        name = name_of_number(arena, major(status.st_rdev), minor(status.st_rdev));
    }
    name = name ? disk_of(arena, name) : NULL;
    if (name && number_of(name, device)) {
        add_disk(arena, &observation->chosen_disks, arena_string(arena, name));
        return true;
    }
    AUTO_TEXT struct text known = {0};
    string_vector names = list(arena, "/sys/block/*");
    vector_each (other, &names)
        text_printf(&known, "%s%s", known.length ? " " : "; this machine has: ", *other);
    return fail(failure, "there is no block device named '%s'%s", given, text_string(&known));
}

static void add_btrfs_members(struct arena *arena, string_vector *disks, const char *one)
{
    string_vector filesystems = list(arena, "/sys/fs/btrfs/*-*");
    vector_each (uuid, &filesystems) {
        string_vector members =
            list(arena, arena_format(arena, "/sys/fs/btrfs/%s/devices/*", *uuid));
        if (io_names_include(&members, one))
            vector_each (member, &members)
                add_disk(arena, disks, *member);
    }
}

static void place_volume(struct arena *arena, struct io_volume *volume)
{
    struct io_volume_counters *counters = &volume->counters;
    const char *name = name_of_device(arena, volume->key.device);
    if (name && !counters->source[0])
        snprintf(counters->source, sizeof counters->source, "%s", name);
    /* Only jbd2's events come without a superblock. */
    if (volume->key.kind == IO_VOLUME_FILESYSTEM && !counters->type[0])
        snprintf(counters->type, sizeof counters->type, "ext4");

    /* A filesystem on no device has major number 0. So has btrfs, which may be on several. */
    if (string_equal(counters->type, "btrfs")) {
        add_disk(arena, &volume->disks, counters->source);
        add_btrfs_members(arena, &volume->disks, counters->source);
    } else if (io_major(volume->key.device) && counters->source[0]) {
        add_disk(arena, &volume->disks, counters->source);
    }
    add_all_below(arena, &volume->disks);
}

void io_topology_place_volumes(struct io_observation *observation)
{
    vector_each (volume, &observation->volumes)
        if ((*volume)->key.kind >= IO_VOLUME_FILESYSTEM)
            place_volume(&observation->arena, *volume);
}

static void add_idle_disk(struct io_observation *observation, const char *name)
{
    vector_each (disk, &observation->disks)
        if (string_equal((*disk)->counters.name, name))
            return;
    if (observation->chosen_disks.count && !io_names_include(&observation->chosen_disks, name))
        return;
    struct io_disk *disk = arena_new(&observation->arena, struct io_disk);
    snprintf(disk->counters.name, sizeof disk->counters.name, "%s", name);
    disk->counters.takes_requests = has_attribute(name, "mq");
    if (number_of(name, &disk->device) || has_attribute(name, "hidden"))
        arena_push(&observation->arena, &observation->disks, disk);
}

static void place_disk(struct arena *arena, struct io_disk *disk)
{
    string_vector below = directly_below(arena, disk->counters.name);
    vector_each (name, &below)
        add_disk(arena, &disk->below, *name);
}

static void place_submitters(struct io_observation *observation)
{
    struct arena *arena = &observation->arena;
    struct table first_on = {0};
    vector_each (each, &observation->submitters) {
        struct io_submitter *submitter = *each;
        uint32_t partition = submitter->key.partition;
        void **first = table_place(arena, &first_on, &partition, sizeof partition);
        if (*first) {
            submitter->above = ((struct io_submitter *)*first)->above;
            continue;
        }
        *first = submitter;
        const char *name = name_of_device(arena, partition);
        if (name)
            submitter->above =
                list(arena, arena_format(arena, "/sys/class/block/%s/holders/*", name));
    }
}

void io_topology_place_disks(struct io_observation *observation)
{
    struct arena *arena = &observation->arena;
    /* A disk whose only request is still in flight has no counters, and so no name yet. */
    vector_each (disk, &observation->disks) {
        struct io_disk_counters *counters = &(*disk)->counters;
        const char *name = counters->name[0] ? NULL : name_of_device(arena, (*disk)->device);
        if (name)
            snprintf(counters->name, sizeof counters->name, "%s", name);
        counters->takes_requests |= (*disk)->in_flight > 0;
    }
    vector_each (name, &observation->chosen_disks)
        add_idle_disk(observation, *name);
    vector_each (volume, &observation->volumes)
        if (io_volume_was_changed(*volume))
            vector_each (name, &(*volume)->disks)
                add_idle_disk(observation, *name);
    vector_each (disk, &observation->disks)
        place_disk(arena, *disk);
    place_submitters(observation);
}
