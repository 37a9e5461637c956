#include "trace/probes/event_types.h"

#include "base/memory.h"
#include "trace/probes/declarations.h"

/* Each of these is the same on every 64-bit Linux. */
static const struct {
    uint8_t size;
    bool is_signed;
    const char *names[12];
} integers[] = {
    {1, true, {"char", "signed char", "s8", "__s8", "int8_t"}},
    {1, false, {"unsigned char", "u8", "__u8", "uint8_t"}},
    {2, true, {"short", "short int", "s16", "__s16", "int16_t"}},
    {2, false, {"unsigned short", "unsigned short int", "u16", "__u16", "uint16_t", "umode_t"}},
    {4, true, {"int", "s32", "__s32", "int32_t", "pid_t", "clockid_t"}},
    {4, false, {"unsigned", "unsigned int", "u32", "__u32", "uint32_t", "dev_t", "uid_t", "gid_t"}},
    {8, true, {"long", "long int", "long long", "s64", "__s64", "int64_t"}},
    {8, true, {"ssize_t", "off_t", "loff_t"}},
    {8, false, {"unsigned long", "unsigned long int", "unsigned long long"}},
    {8, false, {"u64", "__u64", "uint64_t", "size_t", "sector_t"}},
};

static const struct type *basic_type(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(integers); i++)
        for (const char *const *each = integers[i].names; *each; each++)
            if (string_equal(*each, name))
                return type_integer(integers[i].size, integers[i].is_signed);
    if (string_equal(name, "bool"))
        return &type_bool;
    return string_equal(name, "void") ? &type_void : NULL;
}

/* NULL if the kernel does not describe it. */
static const struct type *named_type(struct probes *probes, const char *name)
{
    const struct type *type = basic_type(name);
    if (type)
        return type;
    for (enum type_tag tag = TAG_STRUCT; tag <= TAG_ENUM; tag++) {
        const char *rest = string_after(name, declarations_keyword(tag));
        if (!rest || *rest != ' ')
            continue;
        type = kernel_find_type(probes, NULL, tag, rest + 1);
        if (type || tag == TAG_ENUM)
            return type;
        return type_copy(&probes->arena, &(struct type){.kind = TYPE_STRUCT, .name = name});
    }
    return kernel_find_type(probes, NULL, TAG_NONE, name);
}

static const struct type *declared_type(struct probes *probes, const struct event_field *field)
{
    const struct type *type = named_type(probes, field->type);
    for (unsigned i = 0; i < field->stars; i++)
        type = type_pointer(&probes->arena, type ? type : &type_void);
    return type && type->size ? type : NULL;
}

/* What is left to go by when the declared type is unknown. */
static const struct type *type_of_size(struct probes *probes, uint32_t size, bool is_signed)
{
    if (size <= WORD_SIZE && __builtin_popcount(size) == 1)
        return type_integer(size, is_signed);
    return type_array(&probes->arena, type_integer(1, false), size);
}

static const struct type *array_type(struct probes *probes, const struct event_field *field,
                                     const struct type *element)
{
    if (!element) {
        bool can_divide = field->count && field->size >= field->count;
        element =
            type_of_size(probes, can_divide ? field->size / field->count : 1, field->is_signed);
    }
    bool is_text = field->stars == 0 && string_equal(field->type, "char");
    return (is_text ? type_c_array : type_array)(&probes->arena, element,
                                                 field->size / element->size);
}

static const struct type *field_type(struct probes *probes, const struct event_field *field)
{
    const struct type *type = declared_type(probes, field);
    if (field->storage == FIELD_ARRAY)
        return array_type(probes, field, type);
    if (field->storage != FIELD_VALUE)
        return type_pointer(&probes->arena, type ? type : &type_void);
    /* A system call's argument takes a word, of which only the declared part counts. */
    return type && type->size <= field->size ? type
                                             : type_of_size(probes, field->size, field->is_signed);
}

struct origin {
    struct probes *probes;
    const struct event_field *field;
};

static void complete(struct argument *argument)
{
    const struct origin *origin = argument->origin;
    argument->type = field_type(origin->probes, origin->field);
}

struct argument event_field_argument(struct probes *probes, const struct event_field *field)
{
    static const enum location_kind kinds[] = {[FIELD_VALUE] = LOCATION_CONTEXT,
                                               [FIELD_ARRAY] = LOCATION_CONTEXT,
                                               [FIELD_DATA] = LOCATION_DATA,
                                               [FIELD_RELATIVE_DATA] = LOCATION_RELATIVE_DATA};
    struct origin *origin = arena_new(&probes->arena, struct origin);
    *origin = (struct origin){probes, field};
    return (struct argument){.name = field->name,
                             .location = {.kind = kinds[field->storage], .offset = field->offset},
                             .complete = complete,
                             .origin = origin};
}
