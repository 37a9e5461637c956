/* Which kernel maps a program needs, and how large. */
#include "base/memory.h"
#include "lang/limits.h"
#include "lang/lower/lowerer.h"

enum {
    /* The first tier is paid for at start-up, so it is bounded both ways. */
    FIRST_TIER_KEYS = 4096,
    FIRST_TIER_BYTES = 1 << 20,
    FIRST_TIER_LEAST_KEYS = 128,
    MOST_UNREAD_EPOCHS = 4096, /* of a map without keys */
    ELEMENT_OVERHEAD = 64,
    MOST_PER_CPU_VALUE = 32 << 10, /* the kernel's */
    /* For one key. Past it the CPUs share a copy, or 128 keys could take a gigabyte at start-up. */
    MOST_HISTOGRAM_COPIES_BYTES = 256 << 10,
    SCRATCH_BYTES = 1 << 20,
    SCRATCH_LEAST_SLOTS_PER_CPU = 4, /* task, soft interrupt, interrupt, NMI */
};

static uint32_t add_kernel_map(struct program *program, struct kernel_map map)
{
    arena_push(&program->arena, &program->kernel_maps, map);
    return program->kernel_maps.count - 1;
}

static uint32_t value_size(const struct map *map)
{
    switch (map->aggregation) {
    case AGGREGATE_NONE:
        return map->value->size ? type_slot_size(map->value) : WORD_SIZE;
    case AGGREGATE_COUNT:
        return WORD_SIZE;
    case AGGREGATE_HISTOGRAM:
        return histogram_bucket_count(&map->scale) * WORD_SIZE;
    case AGGREGATE_SERIES:
        return map->series.interval_count * sizeof(struct series_interval);
    default:
        return 2 * WORD_SIZE;
    }
}

static uint32_t clamp(uint64_t value, uint32_t least, uint32_t most)
{
    return value < least ? least : value > most ? most : value;
}

/*
 * Memory that the kernel allocates on demand can run out in a burst with interrupts off, and memory
 * allocated in advance is slow to set up. So the first keys get the second kind, the rest the
 * first. Only the first tier is per CPU: hot keys come early, and the many cold ones then stay
 * small.
 */
static void add_tiers(struct program *program, struct map *map, bool may_split)
{
    bool is_per_cpu =
        map->aggregation != AGGREGATE_NONE && map->value_size <= MOST_PER_CPU_VALUE &&
        (map->aggregation != AGGREGATE_HISTOGRAM ||
         (uint64_t)map->value_size * program->cpu_count <= MOST_HISTOGRAM_COPIES_BYTES);
    uint64_t element = ELEMENT_OVERHEAD + map->key_size +
                       (uint64_t)map->value_size * (is_per_cpu ? program->cpu_count : 1);
    uint32_t capacity = map->key ? map->capacity : map->has_epoch ? MOST_UNREAD_EPOCHS : 1;
    uint32_t first = clamp(FIRST_TIER_BYTES / element, FIRST_TIER_LEAST_KEYS,
                           map->key ? FIRST_TIER_KEYS : FIRST_TIER_LEAST_KEYS);
    struct kernel_map tier = {is_per_cpu ? BPF_MAP_TYPE_PERCPU_HASH : BPF_MAP_TYPE_HASH,
                              map->key_size,
                              map->value_size,
                              capacity,
                              0,
                              map->name};
    if (map->evicts)
        tier.type = is_per_cpu ? BPF_MAP_TYPE_LRU_PERCPU_HASH : BPF_MAP_TYPE_LRU_HASH;
    if (capacity > first && !map->evicts) {
        tier.capacity = first;
        if (may_split)
            map->tiers[map->tier_count++] = add_kernel_map(program, tier);
        tier.type = BPF_MAP_TYPE_HASH;
        tier.capacity = capacity - (may_split ? first : 0);
        tier.flags = BPF_F_NO_PREALLOC;
    }
    map->tiers[map->tier_count++] = add_kernel_map(program, tier);
}

static enum storage storage_of(const struct map *map)
{
    if (map->key || map->has_epoch)
        return STORAGE_HASH;
    if (map->aggregation != AGGREGATE_NONE)
        return STORAGE_STRIPES;
    /* A hash replaces a value in one step, so a reader never sees half of one. */
    return type_is_scalar(map->value) ? STORAGE_WORD : STORAGE_HASH;
}

void layout_maps(struct lowerer *lowerer)
{
    struct program *program = lowerer->program;
    size_t hashes = 0;
    globals_reserve(lowerer, sizeof(struct control), CACHE_LINE);
    while (program->kernel_maps.count < FIXED_MAPS)
        add_kernel_map(program, (struct kernel_map){0});
    vector_each (map, &program->maps)
        hashes += storage_of(*map) == STORAGE_HASH;
    vector_each (entry, &program->maps) {
        struct map *map = *entry;
        map->storage = storage_of(map);
        map->state = globals_reserve(lowerer, sizeof(struct map_state), CACHE_LINE);
        map->value_size = value_size(map);
        map->key_size = map->key && map->key->size ? type_slot_size(map->key) : WORD_SIZE;
        map->key_size += map->has_epoch ? WORD_SIZE : 0;
        if (map->storage == STORAGE_STRIPES) {
            map->stripe_size = round_up(map->value_size, CACHE_LINE);
            map->stripes =
                globals_reserve(lowerer, (size_t)map->stripe_size * program->cpu_count, CACHE_LINE);
        } else if (map->storage == STORAGE_HASH) {
            add_tiers(program, map, FIXED_MAPS + 2 * hashes <= LIMIT_MAPS);
        }
    }
}

static uint32_t power_of_two_from(uint64_t size)
{
    uint32_t power = 4096;
    while (power < size && power < 1U << 30)
        power *= 2;
    return power;
}

/* Every page of the ring costs start-up time, so a script that prints little gets few. */
static uint32_t ring_size(const struct lowerer *lowerer)
{
    const struct program *program = lowerer->program;
    uint64_t record = program->largest_record, least = 4 * record;
    if (program->settings.perf_rb_pages)
        return power_of_two_from(clamp(program->settings.perf_rb_pages * 4096, least, UINT32_MAX));
    uint64_t size = lowerer->occasional_bytes < 32 << 20 ? lowerer->occasional_bytes : 32 << 20;
    if (lowerer->streams)
        size += clamp(record * 4096, 3 << 20, 15 << 20);
    return power_of_two_from(size + size / 16 + least);
}

void layout_finish(struct lowerer *lowerer)
{
    struct program *program = lowerer->program;
    struct kernel_map *maps = program->kernel_maps.items;
    uint32_t scratch = 0;
    vector_each (unit, &program->units)
        scratch = unit->code.scratch_size > scratch ? unit->code.scratch_size : scratch;
    maps[IR_MAP_GLOBALS] = (struct kernel_map){
        BPF_MAP_TYPE_ARRAY, 4, program->globals_size, 1, BPF_F_MMAPABLE, "globals"};
    if (scratch) {
        scratch = round_up(scratch, CACHE_LINE);
        uint32_t slots = clamp(SCRATCH_BYTES / scratch / program->cpu_count,
                               SCRATCH_LEAST_SLOTS_PER_CPU, CODE_MOST_SCRATCH_SLOTS_PER_CPU);
        maps[IR_MAP_SCRATCH] = (struct kernel_map){BPF_MAP_TYPE_ARRAY,         4, scratch,
                                                   slots * program->cpu_count, 0, "scratch"};
    }
    if (program->events.count)
        maps[MAP_RING] =
            (struct kernel_map){BPF_MAP_TYPE_RINGBUF, 0, 0, ring_size(lowerer), 0, "events"};
}
