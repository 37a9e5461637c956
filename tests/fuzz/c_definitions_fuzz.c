/*
 * The input is a script. Form feeds split off two more files: the user's "a.h", and libc's
 * <time.h>. Besides not crashing, whatever gets defined must be a type that the compiler can rely
 * on.
 */
#include <assert.h>

#include "../unit/c_machine.h"

#include "lang/c/library.h"
#include "lang/c/scope.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_type(const struct type *type, unsigned depth)
{
    assert(depth <= C_MOST_NESTING + 1 && type->size <= C_MOST_TYPE_SIZE);
    if (type->kind == TYPE_ARRAY) {
        assert(type->size == (uint64_t)type->count * type->target->size);
        check_type(type->target, depth + 1);
    }
    vector_each (field, &type_members(type)->fields) {
        uint64_t bits = field->bit_size ? field->bit_size : field->type->size * UINT64_C(8);
        assert(field->offset * UINT64_C(8) + field->bit_offset + bits <= type->size * UINT64_C(8));
        assert(field->type->kind != TYPE_VOID);
        assert(field->type->kind != TYPE_STRUCT || field->type->members);
        check_type(field->type, depth + 1);
    }
}

static void look_up(const char *name)
{
    for (enum type_tag tag = TAG_NONE; tag <= TAG_ENUM; tag++) {
        const struct type *type = c_find_user_type(machine.definitions, tag, name);
        if (type)
            check_type(type, 0);
        c_find_type(machine.definitions, tag, name);
    }
    c_find_enumerator(machine.definitions, name, &(uint64_t){0});
    c_find_constant(machine.definitions, name, &(uint64_t){0});
}

static void look_up_all(const struct c_definitions *unit)
{
    const struct table tables[] = {unit->tags, unit->typedefs, unit->enumerators, unit->macros};
    for (size_t i = 0; i < sizeof tables / sizeof *tables; i++) {
        for (size_t at = 0; at < tables[i].capacity; at++) {
            const char *name = tables[i].entries[at].key;
            if (name && name[0] != '_')
                look_up(name);
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const paths[] = {"/project/a.h", "/usr/include/time.h"};
    machine_reset();
    /* On the heap, where the sanitizer sees a read past the terminator. */
    char *script = calloc(1, size + 1);
    memcpy(script, data, size);
    char *cut = memchr(script, '\f', size);
    size_t length = cut ? (size_t)(cut - script) : size;
    for (size_t i = 0; cut && i < sizeof paths / sizeof *paths; i++) {
        *cut++ = '\0';
        machine_add_file(paths[i], cut);
        cut = strchr(cut, '\f');
    }
    if (machine_run(script, length)) {
        AUTO_TEXT struct text shown = {0};
        diagnostic_write(&shown, &machine.diagnostics.error, '^');
    } else {
        look_up_all(machine.definitions);
        if (c_library(machine.definitions))
            look_up_all(machine.definitions->library);
    }
    free(script);
    return 0;
}
