/*
 * Writes the table of src/lang/c/constants.c, reading the headers with sonde's own C parser.
 *
 * usage: generate_constants OUTPUT -IDIRECTORY... HEADER...
 *
 * Where two headers define a name, the first wins. One that is not installed adds nothing.
 */
#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "lang/c/constants.h"
#include "lang/c/library.h"

enum { MOST_SYSCALLS = 1024 };

struct collection {
    struct arena arena;
    struct table values; /* of struct c_value */
    string_vector names;
};

/* The parser asks the table, which is empty until this program has run. */
const struct type *c_table_constant(const char *name, uint64_t *value)
{
    (void)name, (void)value;
    return NULL;
}

static const struct type *find_no_type(void *self, const struct target *target, enum type_tag tag,
                                       const char *name)
{
    (void)self, (void)target, (void)tag, (void)name;
    return NULL;
}

static bool read_file(const char *path, size_t limit, struct text *contents)
{
    return file_read_at(AT_FDCWD, path, limit, contents);
}

static bool is_wanted(const char *name)
{
    if (string_equal(name, "HZ")) /* the headers' is not the kernel's */
        return false;
    return isupper((unsigned char)name[0]) || string_after(name, "__NR_") ||
           string_after(name, "__O_") || string_after(name, "__TASK_");
}

static void collect_table(struct collection *collection, struct c_definitions *library,
                          const struct table *table)
{
    for (size_t i = 0; i < table->capacity; i++) {
        const char *name = table->entries[i].key;
        struct c_value value;
        if (!name || !is_wanted(name) || table_get(&collection->values, name) ||
            !c_library_constant(library, name, &value))
            continue;
        table_set(&collection->arena, &collection->values, name,
                  arena_copy(&collection->arena, &value, sizeof value));
        arena_push(&collection->arena, &collection->names, arena_string(&collection->arena, name));
    }
}

/* Each header is read by itself, since libc's and the kernel's do not mix. */
static void collect_header(struct collection *collection, string_vector directories,
                           const char *header)
{
    struct arena arena = {0};
    struct diagnostics diagnostics = {.arena = &arena};
    struct environment environment = {.find_type = find_no_type};
    struct files files = {.read = read_file};
    struct c_definitions *library =
        c_library_new(&(struct c_options){&diagnostics, &environment, &files, directories});
    c_library_read(library, (struct c_request){.name = header});
    vector_each (warning, &diagnostics.warnings)
        fprintf(stderr, "generate_constants: %s\n", warning->message);
    collect_table(collection, library, &library->macros);
    collect_table(collection, library, &library->enumerators);
    arena_free(&arena);
}

static void write_table(FILE *out, const struct collection *collection)
{
    size_t syscalls[MOST_SYSCALLS] = {0}, offset = 1;
    fputs("static const char names[] = \"\\0\"\n", out);
    vector_each (name, &collection->names)
        fprintf(out, "\"%s\\0\"\n", *name);
    fputs(";\nstatic const struct constant constants[] = {\n", out);
    vector_each (name, &collection->names) {
        const struct c_value *value = table_get(&collection->values, *name);
        fprintf(out, "{%zu, %#" PRIx64 ", %u, %d}, /* %s */\n", offset, value->bits,
                value->type->size, value->type->is_signed, *name);
        const char *call = string_after(*name, "__NR_");
        if (call && value->bits < MOST_SYSCALLS)
            syscalls[value->bits] = offset + (size_t)(call - *name);
        offset += strlen(*name) + 1;
    }
    fputs("};\nstatic const uint32_t syscall_names[] = {\n", out);
    for (size_t number = 0; number < MOST_SYSCALLS; number++)
        if (syscalls[number])
            fprintf(out, "[%zu] = %zu,\n", number, syscalls[number]);
    fputs("};\n", out);
}

int main(int count, char **arguments)
{
    static struct collection collection;
    string_vector directories = {0};
    for (int i = 2; i < count; i++) {
        const char *directory = string_after(arguments[i], "-I");
        if (directory)
            arena_push(&collection.arena, &directories, directory);
        else
            collect_header(&collection, directories, arguments[i]);
    }
    if (!table_get(&collection.values, "__NR_read") || !table_get(&collection.values, "AF_INET")) {
        fputs("generate_constants: the headers of Linux and libc were not found\n", stderr);
        return 1;
    }
    vector_sort(&collection.names, vector_compare_strings);
    FILE *out = fopen(arguments[1], "w");
    if (out)
        write_table(out, &collection);
    if (!out || fclose(out)) {
        perror(arguments[1]);
        return 1;
    }
    return 0;
}
