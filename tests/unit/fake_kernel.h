/* A made-up kernel, program and files, against which the whole compiler runs with no privilege. */
#pragma once

#include <errno.h>
#include <string.h>

#include "base/memory.h"
#include "base/pattern.h"
#include "base/table.h"
#include "lang/c/definitions.h"
#include "lang/compile.h"

static const char fake_header[] =
    "enum fake_state { FAKE_IDLE, FAKE_BUSY = 5 }; enum req_flag_bits { __REQ_SYNC = 11 };"
    "typedef unsigned int dev_t;"
    "struct hlist_node { struct hlist_node *next, **pprev; };"
    "struct hlist_head { struct hlist_node *first; };"
    "struct xa_node { unsigned char shift; void *slots[64]; };"
    "struct pid_namespace { struct { struct { void *xa_head; } idr_rt; unsigned idr_base; } idr; };"
    "struct upid { int nr; struct pid_namespace *ns; };"
    "struct pid { struct hlist_head tasks[4]; struct upid numbers[1]; };"
    "struct task_struct { int pid, tgid; unsigned frozen : 1; int prio : 7; char comm[16];"
    "  struct task_struct *real_parent, *group_leader; struct pid *thread_pid;"
    "  struct hlist_node pid_links[4]; enum fake_state state; double load; };"
    "struct path { void *mnt; struct dentry *dentry; };"
    "struct file { union { long f_pos; unsigned char f_bytes[8]; }; struct path f_path; };";

static struct {
    struct arena lasting, arena; /* the second is emptied for each script */
    struct diagnostics header_diagnostics;
    struct c_definitions *types;
    struct table files;
    struct compile_options options;
    struct program program;
    struct diagnostics diagnostics;
    struct text dump, report;
} fake;

static inline const struct type *fake_find_type(void *self, const struct target *target,
                                                enum type_tag tag, const char *name)
{
    (void)self, (void)target;
    return fake.types ? c_find_type(fake.types, tag, name) : NULL;
}

static inline const struct type *fake_find_enumerator(void *self, const struct target *target,
                                                      const char *name, uint64_t *value)
{
    (void)self, (void)target;
    return fake.types ? c_find_enumerator(fake.types, name, value) : NULL;
}

static inline void fake_offer_type_names(void *self, enum type_tag tag, struct nearest *nearest)
{
    (void)self, (void)tag;
    nearest_offer(nearest, "task_struct");
    nearest_offer(nearest, "file");
}

static inline void fake_offer(struct search *search, const char *pattern, struct nearest *nearest,
                              struct target target)
{
    nearest_offer(nearest, target.name);
    if (pattern_matches(pattern, target.name))
        arena_push(&fake.arena, &search->targets, arena_copy(&fake.arena, &target, sizeof target));
}

static inline enum search_outcome fake_find_targets(void *self, struct search *search)
{
    static const struct family_traits families[] = {
        {"special", .phase = PHASE_BEGIN},
        {"special", .phase = PHASE_END},
        {"kprobe", .context = CONTEXT_REGISTERS, .has_cookie = true},
        {"kretprobe", .context = CONTEXT_REGISTERS, .has_cookie = true},
        {"tracepoint", .context = CONTEXT_DATA, .has_cookie = true, .result_code = 1},
        {"fexit", .context = CONTEXT_DATA, .has_cookie = true},
        {"rawtracepoint", .context = CONTEXT_DATA},
        {"usdt", .context = CONTEXT_REGISTERS, .is_user = true, .has_cookie = true},
        {"interval", .context = CONTEXT_SAMPLE, .is_timer = true, .has_cookie = true},
        {"iter", .phase = PHASE_ITERATOR, .context = CONTEXT_DATA},
        {"self", .phase = PHASE_SIGNAL},
        {"test", .phase = PHASE_TEST},
        {"bench", .phase = PHASE_BENCH}};
    static const struct {
        int family;
        const char *name, *function;
    } places[] = {{0, "begin", NULL},
                  {1, "end", NULL},
                  {2, "k:vfs_read", "vfs_read"},
                  {2, "k:vfs_write", "vfs_write"},
                  {3, "kr:vfs_read", "vfs_read"},
                  {4, "t:block:issue", NULL},
                  {4, "t:block:done", NULL},
                  {5, "fr:vfs_read", "vfs_read"},
                  {6, "rt:enter", NULL},
                  {6, "rt:leave", NULL},
                  {7, "U:/bin/app:tick", NULL},
                  {8, "i:s:1", NULL},
                  {9, "iter:task", NULL},
                  {10, "self:signal:SIGUSR1", NULL},
                  {11, "test:one", NULL},
                  {12, "bench:one", NULL}};
    (void)self;
    AUTO_TEXT struct text joined = {0};
    vector_each (part, &search->parts)
        text_printf(&joined, "%s%s", part == search->parts.items ? "" : ":", *part);
    struct nearest nearest = {.wanted = text_string(&joined)};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        fake_offer(search, nearest.wanted, &nearest,
                   (struct target){&families[places[i].family], places[i].name,
                                   .function = places[i].function});
    search->message = arena_format(&fake.arena, "No matches for %s.", nearest.wanted);
    search->hint = nearest_hint(&nearest, &fake.arena);
    return search->targets.count ? SEARCH_FOUND : SEARCH_MISSING;
}

static inline const struct type *fake_pointer_to(const char *name)
{
    return type_pointer(&fake.arena, c_find_type(fake.types, TAG_STRUCT, name));
}

static inline void fake_argument(argument_vector *arguments, const char *name,
                                 const struct type *type, enum location_kind kind, int offset)
{
    arena_push(
        &fake.arena, arguments,
        {name, type,
         .location = {kind, offset, 40, kind == LOCATION_MEMORY ? 48 : NO_REGISTER, 4, 0, 0}});
}

/* The two tracepoints differ in the width of `bytes`, so a wildcard needs two programs. */
static inline void fake_describe_event(const struct target *target, argument_vector *named)
{
    const struct type *character = type_integer(1, true);
    fake_argument(named, "bytes",
                  type_integer(string_ends_with(target->name, "done") ? 8 : 4, false),
                  LOCATION_CONTEXT, 8);
    fake_argument(named, "error", type_integer(2, true), LOCATION_CONTEXT, 16);
    fake_argument(named, "rwbs", type_c_array(&fake.arena, character, 7), LOCATION_CONTEXT, 18);
    fake_argument(named, "address", type_array(&fake.arena, type_integer(1, false), 4),
                  LOCATION_CONTEXT, 25);
    fake_argument(named, "name", type_pointer(&fake.arena, character), LOCATION_DATA, 32);
}

static inline const struct signature *fake_describe(void *self, const struct target *target,
                                                    struct failure *failure)
{
    (void)self, (void)failure;
    struct signature *signature = arena_new(&fake.arena, struct signature);
    const char *family = target->family->name;
    const struct type *word = type_integer(8, false);
    if (string_equal(family, "tracepoint"))
        fake_describe_event(target, &signature->named);
    if (string_equal(family, "fexit") || string_equal(family, "rawtracepoint")) {
        fake_argument(&signature->named, "file", fake_pointer_to("file"), LOCATION_WORD, 0);
        fake_argument(&signature->named, "count", type_integer(4, true), LOCATION_WORD, 8);
        fake_argument(&signature->named, "lost", word, LOCATION_NONE, 0);
    }
    for (int i = 0; string_equal(family, "kprobe") && i < 6; i++) {
        fake_argument(&signature->numbered, NULL, word, LOCATION_CONTEXT, 64 + 8 * i);
        fake_argument(&signature->stacked, NULL, word, LOCATION_MEMORY, 8 * i);
    }
    if (string_equal(family, "usdt")) {
        fake_argument(&signature->numbered, NULL, word, LOCATION_CONSTANT, 7);
        fake_argument(&signature->numbered, NULL, word, LOCATION_MEMORY, -8);
    }
    if (string_equal(family, "fexit") || string_equal(family, "kretprobe"))
        signature->result =
            (struct argument){"retval", word, .location = {LOCATION_WORD, .offset = 16}};
    if (string_equal(family, "iter"))
        signature->context = c_find_type(fake.types, TAG_STRUCT, "file");
    signature->has_named = signature->named.count;
    return signature;
}

static inline bool fake_has_function(void *self, const char *name)
{
    (void)self;
    return string_after(name, "vfs_");
}

static inline bool fake_kernel_symbol(void *self, const char *name, uint64_t *address,
                                      struct failure *failure)
{
    (void)self;
    *address = UINT64_C(0xffffffff81000000);
    return strchr(name, '_') || fail(failure, "the kernel has no symbol %s", name);
}

static inline bool fake_user_symbol(void *self, const struct target *target, const char *name,
                                    struct user_symbol *symbol, struct failure *failure)
{
    (void)self, (void)target;
    *symbol = (struct user_symbol){0x4000, strlen(name), *name == 'a' ? 0x1000 : 0};
    return *name || fail(failure, "no such symbol");
}

static inline bool fake_read(const char *path, size_t limit, struct text *contents)
{
    const char *text = table_get(&fake.files, path);
    errno = text ? EFBIG : ENOENT;
    if (!text || strlen(text) > limit)
        return false;
    text_append(contents, text);
    return true;
}

static inline bool fake_list(struct arena *arena, const char *directory, string_vector *names)
{
    const char *prefix = arena_format(arena, "%s/", directory);
    for (size_t i = 0; i < fake.files.capacity; i++) {
        const char *path = fake.files.entries[i].key;
        if (path && string_after(path, prefix))
            arena_push(arena, names, string_after(path, prefix));
    }
    errno = ENOENT;
    return names->count;
}

static inline const char *fake_resolve(struct arena *arena, const char *path)
{
    errno = ENOENT;
    return table_get(&fake.files, path) ? arena_string(arena, path) : NULL;
}

static inline bool fake_is_world_writable(const char *directory)
{
    return string_equal(directory, "/tmp");
}

static inline bool fake_cgroup_id(const char *path, uint64_t *id)
{
    *id = 1;
    errno = ENOENT;
    return string_equal(path, "/sys/fs/cgroup");
}

static const struct environment fake_environment = {
    NULL,
    fake_find_targets,
    fake_describe,
    fake_find_type,
    fake_find_enumerator,
    fake_offer_type_names,
    fake_has_function,
    fake_kernel_symbol,
    fake_user_symbol,
};
static const struct files fake_files = {fake_read, fake_list, fake_resolve, fake_is_world_writable,
                                        fake_cgroup_id};

static inline void fake_define_types(void)
{
    static const struct source source = {"kernel.h", fake_header, sizeof fake_header - 1};
    fake.header_diagnostics.arena = &fake.lasting;
    struct c_definitions *types = c_definitions_new(
        &(struct c_options){&fake.header_diagnostics, &fake_environment, &fake_files, {0}});
    for (size_t at = 0; at < source.length;)
        at = c_read_item(types, &source, at);
    fake.types = types;
}

/* Forgets the last script, its files and its options. */
static inline void fake_reset(void)
{
    if (!fake.types)
        fake_define_types();
    program_free(&fake.program);
    arena_free(&fake.arena);
    text_free(&fake.dump);
    text_free(&fake.report);
    fake.files = (struct table){0};
    fake.options = (struct compile_options){
        .environment = &fake_environment, .files = &fake_files, .cpu_count = 4, .dump = &fake.dump};
}

/* The script is /home/test.bt. */
static inline void fake_add_file(const char *path, const char *text)
{
    table_set(&fake.arena, &fake.files, path, (void *)text);
}

/* Leaves the warnings and the error, as a user sees them, in fake.report. */
static inline bool fake_compile(const char *text, size_t length)
{
    struct source source = {"/home/test.bt", text, length};
    fake.options.source = arena_copy(&fake.arena, &source, sizeof source);
    program_free(&fake.program);
    bool is_valid = compile(&fake.options, &fake.program, &fake.diagnostics);
    fake.report.length = 0;
    vector_each (warning, &fake.diagnostics.warnings)
        diagnostic_write(&fake.report, warning, '^');
    if (!is_valid)
        diagnostic_write(&fake.report, &fake.diagnostics.error, '^');
    return is_valid;
}
