/* A compiled script, as plain data. This is all that the runtime knows of it. */
#pragma once

#include "bpf/code.h"
#include "lang/format.h"
#include "lang/settings.h"
#include "lang/target.h"
#include "output/histogram.h"

enum { MAP_RING = IR_FIXED_MAPS, FIXED_MAPS };
enum { CACHE_LINE = 64 };

/* The start of the globals, a piece of memory that the programs share with the runtime. */
struct control {
    uint64_t is_live;     /* live probes do nothing unless this is set */
    uint64_t start_time;  /* for `elapsed` */
    uint64_t ring_budget; /* how full the ring may get with events that are not orders */
    uint64_t unused[5];   /* keeps writes to what follows away from these, which all read */
    uint64_t exit_requests, exit_code;
    uint64_t lost_events, lost_orders, skipped_runs;
    uint64_t result; /* what a test returned */
};

enum aggregation {
    AGGREGATE_NONE,
    AGGREGATE_COUNT,
    /* Two words: the total or the extreme, and the number of values. */
    AGGREGATE_SUM,
    AGGREGATE_AVERAGE,
    AGGREGATE_STATS,
    AGGREGATE_MINIMUM,
    AGGREGATE_MAXIMUM,
    AGGREGATE_HISTOGRAM, /* a word a bucket */
    AGGREGATE_SERIES,    /* a struct series_interval for each */
};

struct series_interval {
    uint64_t number; /* one more than the time divided by the interval's length; 0 if unused */
    uint64_t value;
    uint64_t count; /* under AGGREGATE_NONE, the time of the value */
};

struct series_shape {
    uint64_t interval_ns, interval_count;
    enum aggregation reduction;
};

enum storage {
    STORAGE_WORD,    /* no key: in the map's state */
    STORAGE_STRIPES, /* no key: in the globals, once for each CPU */
    STORAGE_HASH,
};

/* In the globals, for each map. */
struct map_state {
    uint64_t has_overflowed; /* the second tier may hold keys */
    uint64_t epoch;
    uint64_t dropped, last_error;
    uint64_t unused[4];
    uint64_t word, is_set;
};

struct kernel_map {
    enum bpf_map_type type;
    uint32_t key_size, value_size, capacity, flags;
    const char *name;
};

struct map {
    const char *name;
    const struct type *key;   /* NULL if it has none */
    const struct type *value; /* of an aggregation: of the numbers that go in */
    enum aggregation aggregation;
    struct histogram_scale scale;
    struct series_shape series;
    uint32_t capacity;
    bool is_declared, evicts;

    enum storage storage;
    uint32_t state, stripes, stripe_size; /* in the globals */
    uint32_t key_size, value_size;
    /*
     * Keys end with the map's epoch. Advancing it clears the map in one step, so that no update
     * can fall between a print() and a clear().
     */
    bool has_epoch;
    /* Indexes of kernel maps. The first is small and allocated in advance; the second grows. */
    uint32_t tiers[2], tier_count;
};

enum event_kind {
    EVENT_PRINTF,
    EVENT_ERRORF,
    EVENT_WARNF,
    EVENT_SYSTEM,
    EVENT_CAT,
    EVENT_TIME,
    EVENT_PRINT,
    EVENT_JOIN,        /* the number of strings, then room for JOIN_MOST */
    EVENT_FAILED_READ, /* the error and the address */
    EVENT_MISSING_KEY,
    /* Orders, for which the ring keeps room. */
    EVENT_MAP, /* struct map_order */
    EVENT_UNWATCH,
    EVENT_EXIT, /* only wakes the runtime; the request itself is in struct control */
};

enum { JOIN_MOST = 16 };
enum map_ending { MAP_KEEP, MAP_CLEAR, MAP_ZERO };

struct map_order {
    uint64_t epoch, top, divisor;
};

/* A record in the ring is a word with the index of one of these, then its payload. */
struct event {
    enum event_kind kind;
    struct span span;
    const struct type *payload; /* a tuple */
    const struct format *format;
    const char *text; /* time's format, join's separator, the helper that failed */
    const struct map *map;
    bool prints;
    enum map_ending ending;
};

enum fault_kind {
    FAULT_READ,
    FAULT_DIVISION,
    FAULT_BOUNDS,
    FAULT_LOOP,
    FAULT_NO_CHILD,
    FAULT_FOREIGN_TASK
};

/* Something that can go wrong at one place in the script, and is counted there. */
struct fault {
    enum fault_kind kind;
    struct span span;
    uint32_t counter; /* in the globals */
};

struct constant_data {
    uint32_t offset, size;
    const void *bytes;
};

/* One BPF program and the targets that run it. */
struct unit {
    struct span span;
    target_vector targets;
    struct code code;
    bool needs_typed_arguments; /* it hands one to a helper that checks its type */
    bool looks_at_task;         /* at the task that it runs in, or at its registers */
};

struct program {
    struct arena arena, tree_arena;
    struct settings settings;
    uint32_t cpu_count;
    VECTOR(struct unit) units;
    size_t probe_count;
    VECTOR(struct map *) maps; /* in the order of their names */
    VECTOR(struct kernel_map) kernel_maps;
    VECTOR(struct event) events;
    VECTOR(struct fault) faults;
    string_vector labels;
    uint32_t globals_size;
    VECTOR(struct constant_data) constants;
    /* A counter for each CPU, a cache line apart, of the actions in progress; 0 if there is none.
     */
    uint32_t busy;
    uint32_t largest_record;
    bool has_user_symbols;
};

/* Minimum and maximum are both kept as an unsigned maximum of the value XOR this; zero is neutral.
 */
static inline uint64_t extreme_mask(enum aggregation aggregation, bool is_signed)
{
    return (is_signed ? UINT64_C(1) << 63 : 0) ^
           (aggregation == AGGREGATE_MINIMUM ? UINT64_MAX : 0);
}

static inline bool aggregation_is_extreme(enum aggregation aggregation)
{
    return aggregation == AGGREGATE_MINIMUM || aggregation == AGGREGATE_MAXIMUM;
}

static inline bool kernel_map_is_per_cpu(const struct kernel_map *map)
{
    return map->type == BPF_MAP_TYPE_PERCPU_HASH || map->type == BPF_MAP_TYPE_LRU_PERCPU_HASH;
}
