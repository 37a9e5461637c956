#include "trace/resources.h"

#include <bpf/bpf.h>
#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"

/* The share of the ring that is kept for print(), clear() and zero(). */
enum { RESERVED_SHARE = 32 };

void resources_name(char name[BPF_OBJ_NAME_LEN], const char *text)
{
    size_t length = 0;
    for (; text[length] && length < BPF_OBJ_NAME_LEN - 1; length++)
        name[length] = isalnum((unsigned char)text[length]) ? text[length] : '_';
    name[length] = '\0';
}

static bool create_map(const struct kernel_map *map, int *descriptor, struct failure *failure)
{
    char name[BPF_OBJ_NAME_LEN];
    resources_name(name, map->name);
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = map->flags);
    *descriptor =
        bpf_map_create(map->type, name, map->key_size, map->value_size, map->capacity, &options);
    if (*descriptor >= 0)
        return true;
    const char *advice =
        errno == EPERM    ? "\nThis process may not use BPF here, as in many containers. "
                            "A guest would do: sonde lab -- sonde ..."
        : errno == ENOSYS ? "\nThis kernel has no BPF. A guest would do: sonde lab -- sonde ..."
        : errno == ENOMEM || errno == E2BIG
            ? "\nSmaller values of max_map_keys, max_strlen or perf_rb_pages need less memory."
            : "";
    return fail(failure, "cannot create the map for %s: %m%s", map->name, advice);
}

static bool map_globals(struct resources *resources, struct failure *failure)
{
    const struct program *program = resources->program;
    void *globals = mmap(NULL, program->globals_size, PROT_READ | PROT_WRITE, MAP_SHARED,
                         resources->descriptors[IR_MAP_GLOBALS], 0);
    if (globals == MAP_FAILED)
        return fail(failure, "cannot map the script's globals: %m");
    resources->globals = globals;
    resources->control = globals;
    vector_each (constant, &program->constants)
        memcpy(resources->globals + constant->offset, constant->bytes, constant->size);
    return true;
}

bool resources_open(struct resources *resources, const struct program *program,
                    struct failure *failure)
{
    size_t count = program->kernel_maps.count;
    *resources = (struct resources){program, .descriptors = memory_zeroed(count, sizeof(int))};
    memset(resources->descriptors, -1, count * sizeof(int));
    for (size_t i = 0; i < count; i++)
        if (program->kernel_maps.items[i].type &&
            !create_map(&program->kernel_maps.items[i], &resources->descriptors[i], failure))
            return false;
    if (!map_globals(resources, failure))
        return false;
    uint32_t ring_size = program->kernel_maps.items[MAP_RING].capacity;
    resources->control->ring_budget = ring_size - ring_size / RESERVED_SHARE;
    return !ring_size || ring_open(&resources->ring, resources->descriptors[MAP_RING], ring_size,
                                   program->largest_record, failure);
}

void resources_close(struct resources *resources)
{
    ring_close(&resources->ring);
    if (resources->globals)
        munmap(resources->globals, resources->program->globals_size);
    for (size_t i = 0; resources->descriptors && i < resources->program->kernel_maps.count; i++)
        memory_close_variable(&resources->descriptors[i]);
    free(resources->descriptors);
    *resources = (struct resources){0};
}

struct map_state *resources_map_state(const struct resources *resources, const struct map *map)
{
    return (struct map_state *)(resources->globals + map->state);
}

/* An RCU grace period would do too, but takes longer than all the rest of a short run. */
void resources_await_actions(const struct resources *resources)
{
    enum { SPINS = 1000 };
    const struct program *program = resources->program;
    uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + 2 * NS_PER_SECOND;
    for (size_t cpu = 0; program->busy && cpu < program->cpu_count; cpu++) {
        const uint64_t *busy =
            (const uint64_t *)(resources->globals + program->busy + cpu * CACHE_LINE);
        for (int tries = 0; shared_read(busy) && clock_ns(CLOCK_MONOTONIC) < deadline; tries++)
            if (tries > SPINS)
                usleep(20);
    }
}
