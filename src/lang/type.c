#include "lang/type.h"

#include <assert.h>

#include "base/memory.h"
#include "base/text.h"

const struct type type_void = {.kind = TYPE_VOID}, type_bool = {.kind = TYPE_BOOL, .size = 1};

const struct type *type_integer(uint32_t size, bool is_signed)
{
#define INTEGERS(bytes)                                                                            \
    {                                                                                              \
        {.kind = TYPE_INTEGER, .size = (bytes)},                                                   \
            {.kind = TYPE_INTEGER, .size = (bytes), .is_signed = true},                            \
    }
    static const struct type integers[][2] = {INTEGERS(1), INTEGERS(2), INTEGERS(4), INTEGERS(8)};
    assert(size == 1 || size == 2 || size == 4 || size == 8);
    return &integers[__builtin_ctz(size)][is_signed];
}

struct type *type_copy(struct arena *arena, const struct type *type)
{
    struct type *copy = arena_new(arena, struct type);
    *copy = *type;
    return copy;
}

const struct type *type_pointer(struct arena *arena, const struct type *target)
{
    return type_copy(arena, &(struct type){.kind = TYPE_POINTER, .size = 8, .target = target});
}

const struct type *type_array(struct arena *arena, const struct type *element, uint32_t count)
{
    struct type array = {
        .kind = TYPE_ARRAY, .size = element->size * count, .count = count, .target = element};
    return type_copy(arena, &array);
}

const struct type *type_c_array(struct arena *arena, const struct type *element, uint32_t count)
{
    if (count == 0 || !type_equal(element, type_integer(1, true)))
        return type_array(arena, element, count);
    return type_copy(arena,
                     &(struct type){.kind = TYPE_STRING, .size = count, .is_char_array = true});
}

const struct type *type_string(struct arena *arena, uint32_t size)
{
    return type_copy(arena, &(struct type){.kind = TYPE_STRING, .size = size});
}

const struct type *type_composite(struct arena *arena, enum type_kind kind, struct field *fields,
                                  size_t count)
{
    struct type composite = {.kind = kind, .members = arena_new(arena, struct members)};
    for (size_t i = 0; i < count; i++) {
        fields[i].offset = composite.size;
        composite.size += type_slot_size(fields[i].type);
    }
    composite.members->fields.items = fields;
    composite.members->fields.count = count;
    return type_copy(arena, &composite);
}

const struct members *type_members(const struct type *type)
{
    static const struct members none;
    struct members *members = type->members;
    if (members && members->complete) {
        void (*complete)(struct members *) = members->complete;
        members->complete = NULL;
        complete(members);
    }
    return members ? members : &none;
}

bool type_find_field(const struct type *type, const char *name, struct field *found)
{
    vector_each (field, &type_members(type)->fields) {
        if (field->name && string_equal(field->name, name)) {
            *found = *field;
            return true;
        }
        if (!field->name && type->kind == TYPE_STRUCT &&
            type_find_field(field->type, name, found)) {
            found->offset += field->offset;
            return true;
        }
    }
    return false;
}

const char *type_enumerator_name(const struct type *type, uint64_t value)
{
    vector_each (enumerator, &type_members(type)->enumerators)
        if (enumerator->value == value)
            return enumerator->name;
    return NULL;
}

bool type_is_scalar(const struct type *type)
{
    return type->kind == TYPE_BOOL || type->kind == TYPE_INTEGER || type->kind == TYPE_POINTER;
}

bool type_is_composite(const struct type *type)
{
    return type->kind == TYPE_TUPLE || type->kind == TYPE_RECORD;
}

uint32_t type_alignment(const struct type *type)
{
    uint32_t widest = 1;
    switch (type->kind) {
    case TYPE_VOID:
    case TYPE_STRING:
    case TYPE_MAC_ADDRESS:
        return 1;
    case TYPE_BOOL:
    case TYPE_INTEGER:
    case TYPE_FLOAT:
        return type->size;
    case TYPE_ARRAY:
        return type_alignment(type->target);
    case TYPE_STRUCT:
    case TYPE_TUPLE:
    case TYPE_RECORD:
        if (type->alignment)
            return type->alignment;
        vector_each (field, &type_members(type)->fields) {
            uint32_t alignment = type_alignment(field->type);
            widest = alignment > widest ? alignment : widest;
        }
        return widest;
    default:
        return WORD_SIZE;
    }
}

uint32_t type_slot_size(const struct type *type)
{
    return round_up(type->size, WORD_SIZE);
}

uint32_t type_c_size(const struct type *type)
{
    if (!type_is_composite(type))
        return type->size;
    uint32_t size = 0;
    vector_each (field, &type_members(type)->fields)
        size = round_up(size, type_alignment(field->type)) + type_c_size(field->type);
    return round_up(size, type_alignment(type));
}

uint64_t type_wrap(const struct type *type, uint64_t value)
{
    if (type->kind == TYPE_BOOL)
        return value != 0;
    unsigned unused = 64 - type->size * 8;
    value <<= unused;
    return type->is_signed ? (uint64_t)((int64_t)value >> unused) : value >> unused;
}

static bool same_name(const char *left, const char *right)
{
    return left && right ? string_equal(left, right) : left == right;
}

static bool same_fields(const struct type *left, const struct type *right)
{
    const struct members *ours = type_members(left), *theirs = type_members(right);
    if (ours->fields.count != theirs->fields.count)
        return false;
    for (size_t i = 0; i < ours->fields.count; i++) {
        const struct field *our = &ours->fields.items[i], *their = &theirs->fields.items[i];
        if (!same_name(our->name, their->name) || !type_equal(our->type, their->type))
            return false;
    }
    return true;
}

bool type_equal(const struct type *left, const struct type *right)
{
    if (left == right)
        return true;
    if (left->kind != right->kind || left->size != right->size || left->count != right->count ||
        left->is_signed != right->is_signed || left->is_flexible != right->is_flexible ||
        left->is_provisional != right->is_provisional ||
        left->is_char_array != right->is_char_array || left->may_be_cut != right->may_be_cut ||
        left->is_own_text != right->is_own_text || left->is_user != right->is_user ||
        left->stack_mode != right->stack_mode || !same_name(left->name, right->name))
        return false;
    if (left->target)
        return type_equal(left->target, right->target);
    if (type_is_composite(left))
        return same_fields(left, right);
    /* The kernel and a module may each describe the same named struct. */
    return left->name || left->members == right->members;
}

static const char *composite_name(struct arena *arena, const struct type *type)
{
    AUTO_TEXT struct text name = {0};
    bool is_record = type->kind == TYPE_RECORD;
    const char *separator = "";
    text_append(&name, is_record ? "record { " : "(");
    vector_each (field, &type_members(type)->fields) {
        text_append(&name, separator);
        if (is_record)
            text_printf(&name, ".%s = ", field->name);
        text_append(&name, type_name(arena, field->type));
        separator = is_record ? ", " : ",";
    }
    text_append(&name, is_record ? " }" : ")");
    return arena_string(arena, text_string(&name));
}

const char *type_name(struct arena *arena, const struct type *type)
{
    static const char *const fixed[] = {
        [TYPE_VOID] = "void",
        [TYPE_BOOL] = "bool",
        [TYPE_FLOAT] = "float",
        [TYPE_STRUCT] = "struct",
        [TYPE_SYMBOL] = "symbol",
        [TYPE_INET] = "inet",
        [TYPE_MAC_ADDRESS] = "mac_address",
        [TYPE_TIMESTAMP] = "timestamp",
        [TYPE_CGROUP_PATH] = "cgroup_path_t",
        [TYPE_USERNAME] = "username_t",
    };
    switch (type->kind) {
    case TYPE_INTEGER:
        return type->name
                   ? type->name
                   : arena_format(arena, "%sint%u", type->is_signed ? "" : "u", type->size * 8);
    case TYPE_POINTER:
        return arena_format(arena, "%s *", type_name(arena, type->target));
    case TYPE_ARRAY:
        return arena_format(arena, "%s[%u]", type_name(arena, type->target), type->count);
    case TYPE_STRING:
        return arena_format(arena, "string[%u]", type->size);
    case TYPE_BUFFER:
        return arena_format(arena, "buffer[%u]", type->count);
    case TYPE_STACK:
        return arena_format(arena, "%cstack[%u]", type->is_user ? 'u' : 'k', type->count);
    case TYPE_TUPLE:
    case TYPE_RECORD:
        return composite_name(arena, type);
    default:
        return type->name ? type->name : fixed[type->kind];
    }
}
