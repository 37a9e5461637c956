/* A made-up kernel and files, and a stand-in for the script parser, for testing src/lang/c. */
#pragma once

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/table.h"
#include "lang/c/definitions.h"

struct machine {
    struct arena arena;
    struct diagnostics diagnostics;
    struct c_definitions *definitions;
    struct table files;
    bool has_real_files;
    unsigned reads, kernel_lookups;
    struct text rest; /* the script without its C, and with its macros expanded */
};

static struct machine machine;

static inline const struct type *machine_find_type(void *self, const struct target *target,
                                                   enum type_tag tag, const char *name)
{
    static struct members members;
    static const struct type structs[] = {
        {.kind = TYPE_STRUCT,
         .name = "struct path",
         .size = 16,
         .alignment = 8,
         .members = &members},
        {.kind = TYPE_STRUCT, .name = "struct tm", .size = 40, .alignment = 8, .members = &members},
    };
    (void)self, (void)target;
    machine.kernel_lookups++;
    if (tag == TAG_STRUCT && string_equal(name, "path"))
        return &structs[0];
    if (tag == TAG_STRUCT && string_equal(name, "tm"))
        return &structs[1];
    return tag == TAG_NONE && string_equal(name, "dev_t") ? type_integer(4, false) : NULL;
}

static inline const struct type *machine_find_enumerator(void *self, const struct target *target,
                                                         const char *name, uint64_t *value)
{
    (void)self, (void)target;
    machine.kernel_lookups++;
    *value = 11;
    return string_equal(name, "__REQ_SYNC") || string_equal(name, "___GFP_ZERO_BIT")
               ? type_integer(4, false)
               : NULL;
}

static inline bool machine_read(const char *path, size_t limit, struct text *contents)
{
    machine.reads++;
    const char *text = table_get(&machine.files, path);
    if (!text && machine.has_real_files)
        return file_read_at(AT_FDCWD, path, limit, contents);
    errno = text ? EFBIG : ENOENT;
    if (!text || strlen(text) > limit)
        return false;
    text_append(contents, text);
    return true;
}

static inline const char *machine_resolve(struct arena *arena, const char *path)
{
    const char *plain = string_after(path, "./");
    return arena_string(arena, plain ? plain : path);
}

static inline void machine_reset(void)
{
    static const struct environment environment = {.find_type = machine_find_type,
                                                   .find_enumerator = machine_find_enumerator};
    static const struct files files = {.read = machine_read, .resolve = machine_resolve};
    arena_free(&machine.arena);
    text_free(&machine.rest);
    machine = (struct machine){.diagnostics.arena = &machine.arena};
    struct c_options options = {&machine.diagnostics, &environment, &files, {0}};
    arena_push(&machine.arena, &options.include_directories, "/project");
    arena_push(&machine.arena, &options.include_directories, "/kernel");
    machine.definitions = c_definitions_new(&options);
}

static inline void machine_add_file(const char *path, const char *text)
{
    table_set(&machine.arena, &machine.files, path, (void *)text);
}

static inline size_t machine_step(const struct source *source, size_t at)
{
    const char *text = source->text;
    size_t end = at;
    while (isalnum((unsigned char)text[end]) || text[end] == '_')
        end++;
    const char *word = arena_copy(&machine.arena, text + at, end - at);
    if (text[at] == '#' || string_equal(word, "struct") || string_equal(word, "union") ||
        string_equal(word, "enum") || string_equal(word, "typedef"))
        return c_read_item(machine.definitions, source, at);
    if (end == at) {
        if (!isspace((unsigned char)text[at]) || machine.rest.length)
            text_append_char(&machine.rest, text[at]);
        return at + 1;
    }
    const char *expansion =
        c_expand_macro(machine.definitions, (struct span){source, at, end, NULL}, &end);
    text_append(&machine.rest, expansion ? expansion : word);
    return end;
}

/* Returns the error's message, or NULL. The text must end with a zero byte, and stay. */
static inline const char *machine_run(const char *text, size_t length)
{
    static jmp_buf escape;
    struct source *source = arena_new(&machine.arena, struct source);
    *source = (struct source){"scripts/test.bt", text, length};
    machine.diagnostics.escape = &escape;
    if (setjmp(escape))
        return machine.diagnostics.error.message;
    for (size_t at = 0, next; at < length; at = next) {
        next = machine_step(source, at);
        if (next <= at || next > length)
            abort();
    }
    c_finish(machine.definitions);
    return NULL;
}
