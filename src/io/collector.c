#include "io/collector.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

__asm__(".pushsection .rodata\n"
        ".balign 8\n"
        "collector_start: .incbin \"" COLLECTOR_OBJECT "\"\n"
        "collector_end:\n"
        ".popsection");
extern const char collector_start[], collector_end[];

/* The kernel gives it a fixed inode number. */
#define OUTERMOST_PID_NAMESPACE 0xeffffffcU

enum role {
    ROLE_NEEDED,    /* without it, its layer is missing */
    ROLE_OLD_NAME,  /* the next program is the same, for the event's newer name */
    ROLE_NEW_NAME,  /* needed only if the previous one has no event */
    ROLE_ON_DEMAND, /* needed, and run by us rather than by an event */
    ROLE_BACKED_UP, /* needed, and what it misses is made up for or counted in the kernel */
};

/* In the order of attachment, which is the order in which one event's programs run. */
static const struct program {
    const char *name;
    enum io_layer layer;
    enum role role;
} programs[] = {
    {"family_birth", IO_LAYER_FAMILY, ROLE_NEEDED},
    {"calls_enter", IO_LAYER_CALLS, ROLE_NEEDED},
    {"calls_exit", IO_LAYER_CALLS, ROLE_NEEDED},
    {"pages_dirtied", IO_LAYER_PAGES, ROLE_NEEDED},
    {"unwritten_census", IO_LAYER_UNWRITTEN, ROLE_ON_DEMAND},
    {"throttle_sleep", IO_LAYER_THROTTLING, ROLE_NEEDED},
    {"throttle_decision", IO_LAYER_THROTTLING, ROLE_NEEDED},
    {"flusher_end", IO_LAYER_FLUSHERS, ROLE_NEEDED},
    {"flusher_start", IO_LAYER_FLUSHERS, ROLE_NEEDED},
    {"flusher_file", IO_LAYER_FLUSHERS, ROLE_NEEDED},
    {"ext4_commit", IO_LAYER_EXT4, ROLE_NEEDED},
    {"ext4_fast_commit", IO_LAYER_EXT4, ROLE_NEEDED},
    {"ext4_change", IO_LAYER_EXT4, ROLE_NEEDED},
    {"xfs_commit", IO_LAYER_XFS, ROLE_NEEDED},
    {"xfs_change", IO_LAYER_XFS, ROLE_NEEDED},
    {"btrfs_commit", IO_LAYER_BTRFS, ROLE_NEEDED},
    {"btrfs_change", IO_LAYER_BTRFS, ROLE_NEEDED},
    {"btrfs_compressed", IO_LAYER_BTRFS, ROLE_NEEDED},
    {"btrfs_fsync", IO_LAYER_BTRFS, ROLE_OLD_NAME},
    {"btrfs_fsync_renamed", IO_LAYER_BTRFS, ROLE_NEW_NAME},
    {"block_bio", IO_LAYER_BLOCK, ROLE_NEEDED},
    {"block_split", IO_LAYER_BLOCK, ROLE_NEEDED},
    {"block_back_merge", IO_LAYER_BLOCK, ROLE_NEEDED},
    {"block_front_merge", IO_LAYER_BLOCK, ROLE_NEEDED},
    {"block_request_merge", IO_LAYER_BLOCK, ROLE_NEEDED},
    {"block_complete", IO_LAYER_BLOCK, ROLE_BACKED_UP},
    {"block_complete_spare", IO_LAYER_BLOCK, ROLE_BACKED_UP},
    {"block_requeue", IO_LAYER_BLOCK, ROLE_NEEDED},
    {"block_issue", IO_LAYER_BLOCK, ROLE_NEEDED},
};

/* We only need to know which program the verifier refused, not why. */
typedef char verifier_log[256];

/* Lets libbpf say why a program was refused, which then ends the run. */
static bool debugging(void)
{
    return getenv("SONDE_DEBUG") != NULL;
}

static struct bpf_program *handle_of(const struct io_collector *collector,
                                     const struct program *program)
{
    return bpf_object__find_program_by_name(collector->object, program->name);
}

int io_collector_table(const struct io_collector *collector, const char *name)
{
    return bpf_object__find_map_fd_by_name(collector->object, name);
}

/* Looks in the kernel and then in its loaded modules. libbpf keeps the answer for the load. */
static bool find_event(struct bpf_program *handle)
{
    const char *event = strchr(bpf_program__section_name(handle), '/') + 1;
    return bpf_program__set_attach_target(handle, 0, event) == 0;
}

static void choose_programs(struct io_collector *collector, bool only_members, verifier_log logs[])
{
    bool found[COUNT_OF(programs)] = {0};
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        const struct program *program = &programs[i];
        if (collector->missing[program->layer] ||
            (program->layer == IO_LAYER_FAMILY && !only_members) ||
            (program->role == ROLE_NEW_NAME && found[i - 1]))
            continue;
        found[i] = program->role == ROLE_ON_DEMAND || find_event(handle_of(collector, program));
        collector->missing[program->layer] = !found[i] && program->role != ROLE_OLD_NAME;
    }
    /* Those two tell the census which files to look at. */
    collector->missing[IO_LAYER_UNWRITTEN] |=
        collector->missing[IO_LAYER_CALLS] || collector->missing[IO_LAYER_PAGES];
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        struct bpf_program *handle = handle_of(collector, &programs[i]);
        bpf_program__set_autoload(handle, found[i] && !collector->missing[programs[i].layer]);
        if (!debugging())
            bpf_program__set_log_buf(handle, logs[i], sizeof logs[i]);
    }
}

/* A kernel that we have never met may refuse a program. That costs its layer, not the run. */
static bool load(struct io_collector *collector, bool only_members, struct failure *failure)
{
    for (;;) {
        verifier_log logs[COUNT_OF(programs)] = {0};
        LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "sonde_io");
        collector->object =
            bpf_object__open_mem(collector_start, collector_end - collector_start, &options);
        if (!collector->object)
            return fail(failure, "cannot open the collectors: %m");
        choose_programs(collector, only_members, logs);
        if (collector->missing[IO_LAYER_FAMILY])
            return fail(failure,
                        "this kernel cannot follow a process's children; sonde io needs "
                        "Linux 6.1 or later.\nTry it in a guest: sonde lab -- sonde io ...");
        int error = bpf_object__load(collector->object);
        if (error == 0)
            return true;
        size_t refused = 0;
        while (refused < COUNT_OF(programs) && !logs[refused][0])
            refused++;
        if (refused == COUNT_OF(programs))
            return fail(failure, "cannot load the collectors: %s", strerror(-error));
        collector->missing[programs[refused].layer] = true;
        bpf_object__close(collector->object);
    }
}

static bool configure(struct io_collector *collector, bool only_members,
                      const io_device_vector *disks, struct failure *failure)
{
    void *control = mmap(NULL, sizeof *collector->control, PROT_READ | PROT_WRITE, MAP_SHARED,
                         io_collector_table(collector, ".bss"), 0);
    if (control == MAP_FAILED)
        return fail(failure, "cannot map the collectors' memory: %m");
    collector->control = control;
    collector->control->only_members = only_members;
    struct stat namespace;
    if (stat("/proc/self/ns/pid", &namespace) != 0)
        return fail(failure, "cannot read /proc/self/ns/pid: %m");
    collector->control->pid_namespace =
        namespace.st_ino == OUTERMOST_PID_NAMESPACE ? 0 : namespace.st_ino;
    collector->control->only_chosen_disks = disks->count > 0;
    int chosen = io_collector_table(collector, "chosen_disks");
    vector_each (disk, disks)
        if (bpf_map_update_elem(chosen, disk, &(uint8_t){true}, BPF_ANY) != 0)
            return fail(failure, "cannot watch %zu devices: %m", disks->count);
    return true;
}

static bool attach(struct io_collector *collector, const struct program *program,
                   struct failure *failure)
{
    struct bpf_program *handle = handle_of(collector, program);
    if (!bpf_program__autoload(handle) || program->role == ROLE_ON_DEMAND)
        return true;
    struct bpf_link *link = bpf_program__attach(handle);
    if (!link)
        return fail(failure, "cannot attach to %s: %m", bpf_program__section_name(handle));
    vector_push(&collector->links, link);
    return true;
}

bool io_collector_open(struct io_collector *collector, bool only_members,
                       const io_device_vector *disks, struct failure *failure)
{
    *collector = (struct io_collector){0};
    if (access("/sys/kernel/btf/vmlinux", R_OK) != 0)
        return fail(failure, "cannot read the kernel's types in /sys/kernel/btf/vmlinux: %m.\n"
                             "They come with CONFIG_DEBUG_INFO_BTF, or in a guest: "
                             "sonde lab -- sonde io ...");
    if (!debugging())
        libbpf_set_print(NULL);
    bool ready = load(collector, only_members, failure) &&
                 configure(collector, only_members, disks, failure);
    for (size_t i = 0; ready && i < COUNT_OF(programs); i++)
        ready = attach(collector, &programs[i], failure);
    if (!ready)
        io_collector_close(collector);
    return ready;
}

void io_collector_add_member(struct io_collector *collector, pid_t process)
{
    __atomic_fetch_or(&collector->control->members[process % IO_PID_LIMIT / 64],
                      UINT64_C(1) << process % 64, __ATOMIC_SEQ_CST);
}

bool io_collector_is_member(const struct io_collector *collector, pid_t process)
{
    const uint64_t *word = &collector->control->members[process % IO_PID_LIMIT / 64];
    return __atomic_load_n(word, __ATOMIC_SEQ_CST) >> process % 64 & 1;
}

void io_collector_set_phase(struct io_collector *collector, enum io_phase phase)
{
    __atomic_store_n(&collector->control->phase, phase, __ATOMIC_SEQ_CST);
}

void io_census_free(io_census *census)
{
    vector_free(census);
}

bool io_collector_census(const struct io_collector *collector, io_census *census,
                         struct failure *failure)
{
    census->count = 0;
    if (collector->missing[IO_LAYER_UNWRITTEN])
        return true;
    int files = io_collector_table(collector, "files");
    int program =
        bpf_program__fd(bpf_object__find_program_by_name(collector->object, "unwritten_census"));
    uint64_t inode;
    for (const void *last = NULL; bpf_map_get_next_key(files, last, &inode) == 0; last = &inode) {
        LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &inode, .ctx_size_in = sizeof inode);
        if (bpf_prog_test_run_opts(program, &run) != 0)
            return fail(failure, "cannot count the pages that are still dirty: %m");
        if (collector->control->counted.bytes)
            vector_push(census, collector->control->counted);
    }
    return errno == ENOENT || fail(failure, "cannot read the table of files: %m");
}

uint64_t io_collector_skipped_runs(const struct io_collector *collector)
{
    uint64_t skipped = 0;
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        struct bpf_prog_info info = {0};
        uint32_t size = sizeof info;
        int descriptor = bpf_program__fd(handle_of(collector, &programs[i]));
        if (descriptor >= 0 && programs[i].role != ROLE_BACKED_UP &&
            bpf_obj_get_info_by_fd(descriptor, &info, &size) == 0)
            skipped += info.recursion_misses;
    }
    return skipped;
}

void io_collector_close(struct io_collector *collector)
{
    /* Last first: taking away the first of an event's two programs waits for a grace period. */
    for (size_t i = collector->links.count; i > 0; i--)
        bpf_link__destroy(collector->links.items[i - 1]);
    vector_free(&collector->links);
    if (collector->control)
        munmap(collector->control, sizeof *collector->control);
    bpf_object__close(collector->object);
    *collector = (struct io_collector){0};
}
