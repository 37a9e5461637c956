#include "system/user/address_spaces.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "system/processes.h"

enum {
    MOST_LIVES = 128 << 10,
    MAPPINGS_PER_LIFE = 4, /* on average, when the limit is reached; most lives share a layout */
    MOST_MAPPINGS_IN_LAYOUT = 8192,
    REREAD_MS = 100,
};

void address_spaces_open(struct address_spaces *spaces)
{
    *spaces = (struct address_spaces){.most_lives = MOST_LIVES, .epoch = 1};
}

static struct layout *new_layout(void)
{
    struct layout *layout = memory_zeroed(1, sizeof *layout);
    layout->users = 1;
    return layout;
}

static void clear_layout(struct address_spaces *spaces, struct layout *layout)
{
    vector_each (mapping, &layout->mappings)
        if (mapping->file)
            mapping->file->users--;
    spaces->mapping_count -= layout->mappings.count;
    vector_free(&layout->mappings);
}

static void free_life(struct address_spaces *spaces, struct life *life)
{
    if (--life->layout->users == 0) {
        clear_layout(spaces, life->layout);
        free(life->layout);
    }
    jit_map_close(&spaces->files, life->jit_map);
    free(life);
}

void address_spaces_close(struct address_spaces *spaces)
{
    mapping_events_close(spaces->events);
    vector_each (life, &spaces->lives)
        free_life(spaces, *life);
    vector_free(&spaces->lives);
    mapped_files_sweep(&spaces->files);
    arena_free(&spaces->arena);
}

static struct life *newest(const struct address_spaces *spaces, pid_t pid)
{
    return table_find(&spaces->newest_by_pid, &pid, sizeof pid);
}

static void link_life(struct address_spaces *spaces, struct life *life)
{
    void **place =
        table_place(&spaces->arena, &spaces->newest_by_pid, life->lineage.pids, sizeof(pid_t));
    life->earlier = *place;
    life->version = ++spaces->last_version;
    *place = life;
}

static struct life *add_life(struct address_spaces *spaces, struct life initial)
{
    struct life *life = memory_zeroed(1, sizeof *life);
    *life = initial;
    if (life->layout)
        life->layout->users++;
    else
        life->layout = new_layout();
    link_life(spaces, life);
    vector_push(&spaces->lives, life);
    return life;
}

static struct layout *own_layout(struct address_spaces *spaces, struct life *life)
{
    struct layout *shared = life->layout;
    life->version = ++spaces->last_version;
    if (shared->users == 1)
        return shared;
    shared->users--;
    life->layout = new_layout();
    life->layout->code_end = shared->code_end;
    life->layout->has_unnamed = shared->has_unnamed;
    vector_each (mapping, &shared->mappings) {
        vector_push(&life->layout->mappings, *mapping);
        if (mapping->file)
            mapping->file->users++;
    }
    spaces->mapping_count += shared->mappings.count;
    return life->layout;
}

bool mappings_agree(const struct mapping *left, const struct mapping *right)
{
    if (!left->file || !right->file)
        return left->file == right->file;
    return left->file->device == right->file->device && left->file->inode == right->file->inode &&
           left->start - left->offset == right->start - right->offset;
}

struct jit_map *address_spaces_jit_map(struct address_spaces *spaces, struct life *life)
{
    if (!life->jit_map)
        life->jit_map = jit_map_open(&spaces->files, life->lineage.pids[0], life->born);
    return life->jit_map;
}

/* The kernel's own areas have names in brackets, as has memory that the process has labelled. */
static bool may_be_compiled(const struct code_region *region)
{
    if (region->inode)
        return string_ends_with(region->path, DELETED_SUFFIX);
    return region->path[0] != '[' || string_after(region->path, "[anon") ||
           string_equal(region->path, "[heap]");
}

static void add_mapping(struct address_spaces *spaces, struct life *life,
                        const struct code_region *region, uint64_t time)
{
    if (life->layout->is_overfull)
        return;
    struct layout *layout = own_layout(spaces, life);
    if (may_be_compiled(region)) {
        layout->has_unnamed = true;
        address_spaces_jit_map(spaces, life);
    }
    struct mapping added = {
        region->start, region->end, region->offset,
        time,          time,        mapped_files_add(&spaces->files, region, &life->lineage),
        false};
    /* Anonymous memory matters only where it puts an earlier file's addresses in doubt. */
    bool is_needed = added.file;
    vector_each (known, &layout->mappings) {
        if (known->start <= added.start && added.end <= known->end &&
            mappings_agree(known, &added)) {
            known->last_time = time > known->last_time ? time : known->last_time;
            if (added.file)
                added.file->users--;
            return;
        }
        is_needed |= known->file && known->start < added.end && added.start < known->end;
    }
    if (!is_needed)
        return;
    vector_push(&layout->mappings, added);
    spaces->mapping_count++;
    if (layout->mappings.count > MOST_MAPPINGS_IN_LAYOUT) {
        clear_layout(spaces, layout);
        layout->is_overfull = true;
    }
}

struct process_status {
    uint64_t born, code_end;
};

/* Fields 22 and 27 of the line; the second field is a name that may hold anything. */
static struct process_status read_status(pid_t pid)
{
    AUTO_FREE char *path = memory_format("/proc/%d/stat", pid);
    AUTO_TEXT struct text line = {0};
    struct process_status status = {0};
    const char *field = file_read(path, &line) ? strrchr(text_string(&line), ')') : NULL;
    for (int number = 3; field && (field = strchr(field + 1, ' ')); number++) {
        if (number == 22)
            status.born = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME) +
                          strtoull(field, NULL, 10) * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
        if (number == 27)
            status.code_end = strtoull(field, NULL, 10);
    }
    return status;
}

/* Returns the PID's newest life, or NULL if it has none and has nothing mapped. */
static struct life *read_process(struct address_spaces *spaces, pid_t pid)
{
    struct life *life = newest(spaces, pid);
    struct arena arena = {0};
    code_region_vector regions = {0};
    /* The two files describe different programs if an exec comes between them. */
    if (process_read_code_regions(pid, &arena, &regions) && regions.count) {
        struct process_status status = read_status(pid);
        bool has_end = false;
        vector_each (region, &regions)
            has_end |= region->start < status.code_end && status.code_end <= region->end;
        uint64_t code_end = has_end ? status.code_end : 0;
        if (!life || life->layout->code_end != code_end) {
            life = add_life(spaces, (struct life){.lineage = {{pid}}, .born = status.born});
            life->layout->code_end = code_end;
        }
        uint64_t now = clock_ns(CLOCK_REALTIME);
        vector_each (region, &regions)
            add_mapping(spaces, life, region, now);
        if (spaces->events && (!spaces->only_pid || pid == spaces->only_pid))
            life->epoch = spaces->epoch;
    }
    arena_free(&arena);
    return life;
}

void address_spaces_follow(struct address_spaces *spaces, pid_t pid)
{
    /* In this order, so that nothing falls between the two. */
    spaces->events = mapping_events_open(pid);
    spaces->only_pid = pid;
    process_vector processes = {0};
    struct failure ignored;
    if (pid)
        read_process(spaces, pid);
    else if (processes_list(&processes, &ignored))
        vector_each (process, &processes)
            read_process(spaces, process->pid);
    vector_free(&processes);
}

static bool is_running(const struct address_spaces *spaces, const struct life *life)
{
    pid_t pid = life->lineage.pids[0];
    return newest(spaces, pid) == life && (kill(pid, 0) == 0 || errno == EPERM);
}

static void sweep_if_full(struct address_spaces *spaces)
{
    size_t count = spaces->lives.count, most = spaces->most_lives;
    /* What is running cannot be forgotten, so a sweep also waits for growth since the last. */
    if ((count <= most || count <= spaces->lives_after_sweep + most / 4) &&
        (spaces->mapping_count <= most * MAPPINGS_PER_LIFE ||
         spaces->mapping_count <= spaces->mappings_after_sweep + most))
        return;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        struct life *life = spaces->lives.items[i];
        if (i >= count / 2 || is_running(spaces, life))
            spaces->lives.items[kept++] = life;
        else
            free_life(spaces, life);
    }
    spaces->lives.count = spaces->lives_after_sweep = kept;
    spaces->mappings_after_sweep = spaces->mapping_count;
    arena_free(&spaces->arena);
    spaces->newest_by_pid = (struct table){0};
    vector_each (life, &spaces->lives)
        link_life(spaces, *life);
    mapped_files_sweep(&spaces->files);
}

static void apply_fork(struct address_spaces *spaces, const struct mapping_event *event)
{
    const struct life *parent = newest(spaces, event->parent);
    struct life child = {.lineage = {{event->pid, event->parent}}, .born = event->time};
    if (parent) {
        memcpy(child.lineage.pids + 1, parent->lineage.pids,
               sizeof child.lineage.pids - sizeof(pid_t));
        child.layout = parent->layout;
        child.epoch = parent->epoch;
    }
    add_life(spaces, child);
}

void address_spaces_apply(struct address_spaces *spaces, const struct mapping_event *event)
{
    struct life *life = newest(spaces, event->pid);
    if (event->kind == MAPPING_FORK)
        apply_fork(spaces, event);
    else if (event->kind == MAPPING_EXEC)
        add_life(spaces,
                 (struct life){.lineage = life ? life->lineage : (struct lineage){{event->pid}},
                               .born = life ? life->born : event->time,
                               .epoch = spaces->epoch});
    else if (life)
        add_mapping(spaces, life, &event->region, event->time);
    sweep_if_full(spaces);
}

void address_spaces_update(struct address_spaces *spaces)
{
    struct mapping_batch batch = {0};
    if (spaces->events)
        mapping_events_take(spaces->events, &batch);
    vector_each (event, &batch.events)
        address_spaces_apply(spaces, event);
    spaces->epoch += batch.has_gap;
    arena_free(&batch.arena);
    sweep_if_full(spaces);
}

struct life *address_spaces_find(struct address_spaces *spaces, pid_t pid)
{
    struct life *life = newest(spaces, pid);
    if (life && life->epoch == spaces->epoch)
        return life;
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    if (life && life->read_at && now - life->read_at < REREAD_MS * NS_PER_MS)
        return life;
    life = read_process(spaces, pid);
    if (!life)
        life = add_life(spaces, (struct life){.lineage = {{pid}}});
    life->read_at = now;
    return life;
}
