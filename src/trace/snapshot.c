#include "trace/snapshot.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>

#include "base/memory.h"
#include "base/table.h"

enum { BATCH_BYTES = 256 << 10, LEAST_BATCH = 64 };

struct reader {
    struct snapshot *snapshot;
    const struct resources *resources;
    const struct map *map;
    uint64_t epoch;
    enum map_ending ending;
    bool may_repeat; /* a key can be in both tiers, or in several epochs */
    struct table seen;
};

static void merge_pair(enum aggregation aggregation, uint64_t *total, const uint64_t *part)
{
    if (!aggregation_is_extreme(aggregation))
        total[0] += part[0];
    else if (part[0] > total[0])
        total[0] = part[0];
    total[1] += part[1];
}

static void merge_series(const struct series_shape *shape, struct series_interval *total,
                         const struct series_interval *part)
{
    for (size_t i = 0; i < shape->interval_count; i++) {
        bool is_same = part[i].number == total[i].number;
        if (is_same && shape->reduction != AGGREGATE_NONE)
            merge_pair(shape->reduction, &total[i].value, &part[i].value);
        else if (is_same ? part[i].count > total[i].count : part[i].number > total[i].number)
            total[i] = part[i];
    }
}

void snapshot_merge(const struct map *map, uint64_t *total, const uint64_t *part)
{
    if (map->aggregation == AGGREGATE_SERIES)
        merge_series(&map->series, (struct series_interval *)total,
                     (const struct series_interval *)part);
    else if (aggregation_is_extreme(map->aggregation))
        merge_pair(map->aggregation, total, part);
    else
        for (size_t i = 0; i < map->value_size / WORD_SIZE; i++)
            total[i] += part[i];
}

static uint64_t *add_entry(struct reader *reader, const void *key)
{
    const struct map *map = reader->map;
    struct snapshot *snapshot = reader->snapshot;
    size_t key_size = map->key_size - (map->has_epoch ? WORD_SIZE : 0);
    void *unlisted = NULL;
    void **place = reader->may_repeat ? table_place(&snapshot->arena, &reader->seen, key, key_size)
                                      : &unlisted;
    /* Of a plain value in both tiers, programs see the first. Only updates in place have epochs. */
    if (*place)
        return map->aggregation != AGGREGATE_NONE || map->has_epoch ? *place : NULL;
    *place = arena_allocate(&snapshot->arena, map->value_size);
    arena_push(&snapshot->arena, &snapshot->entries,
               {map->key ? arena_copy(&snapshot->arena, key, key_size) : NULL, *place});
    return *place;
}

static void read_globals(struct reader *reader)
{
    const struct map *map = reader->map;
    struct map_state *state = resources_map_state(reader->resources, map);
    bool is_word = map->storage == STORAGE_WORD, takes = reader->ending != MAP_KEEP;
    bool is_set = reader->ending == MAP_CLEAR ? shared_exchange(&state->is_set, false)
                                              : shared_read(&state->is_set);
    uint64_t *total = add_entry(reader, NULL),
             *part = arena_allocate(&reader->snapshot->arena, map->value_size);
    for (size_t cpu = 0; cpu < (is_word ? 1 : reader->resources->program->cpu_count); cpu++) {
        uint64_t *words =
            is_word
                ? &state->word
                : (uint64_t *)(reader->resources->globals + map->stripes + cpu * map->stripe_size);
        for (size_t i = 0; i < map->value_size / WORD_SIZE; i++) {
            part[i] = takes ? shared_exchange(&words[i], 0) : shared_read(&words[i]);
            is_set |= part[i] != 0;
        }
        snapshot_merge(map, total, part);
    }
    if (!is_set)
        reader->snapshot->entries.count = 0;
    else if (reader->ending == MAP_ZERO)
        shared_exchange(&state->is_set, true);
}

struct tier {
    int descriptor;
    size_t copies;               /* of each value */
    VECTOR(uint64_t *) finished; /* keys that are to be deleted or zeroed */
};

static void take_batch(struct reader *reader, struct tier *tier, const char *keys,
                       const char *values, size_t count)
{
    const struct map *map = reader->map;
    struct arena *arena = &reader->snapshot->arena;
    for (size_t i = 0; i < count; i++) {
        const uint64_t *key = (const uint64_t *)(keys + i * map->key_size);
        if (map->has_epoch && key[map->key_size / WORD_SIZE - 1] > reader->epoch)
            continue;
        uint64_t *total = add_entry(reader, key);
        for (size_t copy = 0; total && copy < tier->copies; copy++)
            snapshot_merge(
                map, total,
                (const uint64_t *)(values + (i * tier->copies + copy) * map->value_size));
        if (reader->ending == MAP_ZERO || (reader->ending == MAP_CLEAR && map->has_epoch))
            arena_push(arena, &tier->finished, arena_copy(arena, key, map->key_size));
    }
}

/* Probes may have put the new epoch's key there, and len() and `for` would see it twice. */
static bool is_in_other_tier(const struct reader *reader, const struct tier *tier, const void *key,
                             void *spare)
{
    const struct map *map = reader->map;
    if (!shared_read(&resources_map_state(reader->resources, map)->has_overflowed))
        return false;
    const int *descriptors = reader->resources->descriptors;
    int other = descriptors[map->tiers[tier->descriptor == descriptors[map->tiers[0]]]];
    return bpf_map_lookup_elem(other, key, spare) == 0;
}

static void finish_keys(struct reader *reader, const struct tier *tier)
{
    const struct map *map = reader->map;
    const void *zeros = arena_allocate(&reader->snapshot->arena, tier->copies * map->value_size);
    AUTO_FREE void *spare =
        memory_resize(NULL, reader->resources->program->cpu_count, map->value_size);
    vector_each (key, &tier->finished) {
        if (map->has_epoch) {
            bpf_map_delete_elem(tier->descriptor, *key);
            (*key)[map->key_size / WORD_SIZE - 1] =
                shared_read(&resources_map_state(reader->resources, map)->epoch);
        }
        /* A refusal means that a probe has added or deleted the key meanwhile, which stands. */
        if (reader->ending == MAP_ZERO &&
            !(map->has_epoch && is_in_other_tier(reader, tier, *key, spare)))
            bpf_map_update_elem(tier->descriptor, *key, zeros,
                                map->has_epoch ? BPF_NOEXIST : BPF_EXIST);
    }
}

static bool read_tier(struct reader *reader, uint32_t index, struct failure *failure)
{
    const struct map *map = reader->map;
    const struct program *program = reader->resources->program;
    struct tier tier = {reader->resources->descriptors[index],
                        .copies = kernel_map_is_per_cpu(&program->kernel_maps.items[index])
                                      ? program->cpu_count
                                      : 1};
    size_t room = LEAST_BATCH + BATCH_BYTES / (map->key_size + tier.copies * map->value_size);
    AUTO_FREE char *keys = memory_resize(NULL, room, map->key_size);
    AUTO_FREE char *values = memory_resize(NULL, room, tier.copies * map->value_size);
    bool deletes = reader->ending == MAP_CLEAR && !map->has_epoch;
    uint32_t position = 0;
    for (int error = 0; error != -ENOENT;) {
        uint32_t count = room;
        error = (deletes ? bpf_map_lookup_and_delete_batch : bpf_map_lookup_batch)(
            tier.descriptor, &position, &position, keys, values, &count, NULL);
        if (error && error != -ENOENT)
            return fail(failure, "cannot read %s: %m", map->name);
        take_batch(reader, &tier, keys, values, count);
    }
    finish_keys(reader, &tier);
    return true;
}

/* Ends the epoch, unless a probe has, and waits for updates that had already chosen it. */
static void close_epoch(const struct resources *resources, struct map_state *state, uint64_t epoch)
{
    __atomic_compare_exchange_n(&state->epoch, &epoch, epoch + 1, false, __ATOMIC_SEQ_CST,
                                __ATOMIC_SEQ_CST);
    resources_await_actions(resources);
}

bool snapshot_take(struct snapshot *snapshot, const struct resources *resources,
                   const struct map *map, uint64_t epoch, enum map_ending ending,
                   struct failure *failure)
{
    struct map_state *state = resources_map_state(resources, map);
    struct reader reader = {snapshot, resources, map, epoch, .ending = ending};
    if (map->storage != STORAGE_HASH) {
        read_globals(&reader);
        return true;
    }
    if (map->has_epoch && ending != MAP_KEEP)
        close_epoch(resources, state, epoch);
    size_t tier_count = shared_read(&state->has_overflowed) ? map->tier_count : 1;
    reader.may_repeat = tier_count > 1 || map->has_epoch;
    for (size_t tier = 0; tier < tier_count; tier++)
        if (!read_tier(&reader, map->tiers[tier], failure))
            return false;
    return true;
}
