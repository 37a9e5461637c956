#include "lang/c/constants.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

/* Names are offsets into one string, as pointers would need relocating at every start. */
struct __attribute__((packed)) constant {
    uint32_t name;
    uint64_t value;
    uint8_t size;
    bool is_signed;
};

/* Defines names[], constants[] in the order of their names, and syscall_names[], 0 for none. */
#include "constant_table.inc"

static int compare(const void *name, const void *constant)
{
    return strcmp(name, names + ((const struct constant *)constant)->name);
}

const struct type *c_table_constant(const char *name, uint64_t *value)
{
    const struct constant *found =
        bsearch(name, constants, COUNT_OF(constants), sizeof *constants, compare);
    if (!found)
        return NULL;
    *value = found->value;
    return type_integer(found->size, found->is_signed);
}

const char *c_syscall_name(unsigned number)
{
    return number < c_syscall_count() && syscall_names[number] ? names + syscall_names[number]
                                                               : NULL;
}

unsigned c_syscall_count(void)
{
    return COUNT_OF(syscall_names);
}
