#include "lang/type_rules.h"

#include "base/memory.h"
#include "base/text.h"

const struct type type_uint32 = {.kind = TYPE_INTEGER, .size = 4};
const struct type type_uint64 = {.kind = TYPE_INTEGER, .size = 8};
const struct type type_int64 = {.kind = TYPE_INTEGER, .size = 8, .is_signed = true};
const struct type type_provisional = {.kind = TYPE_INTEGER,
                                      .size = 1,
                                      .is_signed = true,
                                      .is_flexible = true,
                                      .is_provisional = true};

const struct type *type_of_language(const char *name)
{
    static const struct type string = {.kind = TYPE_STRING}, buffer = {.kind = TYPE_BUFFER},
                             inet = {.kind = TYPE_INET, .size = 24};
    static const struct {
        const char *name;
        const struct type *type;
    } others[] = {{"bool", &type_bool},
                  {"void", &type_void},
                  {"string", &string},
                  {"buffer", &buffer},
                  {"inet", &inet}};
    static const char *const widths[] = {"8", "16", "32", "64"};
    const char *width = string_after(name + (*name == 'u'), "int");
    for (size_t i = 0; width && i < COUNT_OF(widths); i++)
        if (string_equal(width, widths[i]))
            return type_integer(1U << i, *name != 'u');
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (string_equal(name, others[i].name))
            return others[i].type;
    return NULL;
}

const struct type *type_of_literal(uint64_t value, bool is_negative)
{
#define FLEXIBLE(bytes)                                                                            \
    {                                                                                              \
        .kind = TYPE_INTEGER, .size = (bytes), .is_signed = true, .is_flexible = true              \
    }
    static const struct type flexible[] = {FLEXIBLE(1), FLEXIBLE(2), FLEXIBLE(4), FLEXIBLE(8)};
    if (!is_negative && value > INT64_MAX)
        return type_integer(8, false);
    size_t rank = 0;
    while (type_wrap(&flexible[rank], value) != value)
        rank++;
    return is_negative ? type_integer(1U << rank, true) : &flexible[rank];
}

const struct type *type_own_text(struct arena *arena, uint32_t size)
{
    return type_copy(arena, &(struct type){.kind = TYPE_STRING, .size = size, .is_own_text = true});
}

const struct type *type_buffer(struct arena *arena, uint32_t capacity)
{
    return type_copy(
        arena,
        &(struct type){.kind = TYPE_BUFFER, .size = WORD_SIZE + capacity, .count = capacity});
}

static uint32_t larger(uint32_t left, uint32_t right)
{
    return left > right ? left : right;
}

static const struct type *join_integers(struct arena *arena, const struct type *left,
                                        const struct type *right)
{
    if (left->members && left->members == right->members)
        return left->size > right->size ? left : right;
    struct type joined = {
        .kind = TYPE_INTEGER,
        .size = larger(left->size, right->size),
        .is_signed = left->is_signed && right->is_signed,
        .is_flexible = left->is_flexible && right->is_flexible,
        .is_provisional = left->is_provisional,
    };
    const struct type *signed_one = left->is_signed ? left : right;
    const struct type *unsigned_one = left->is_signed ? right : left;
    if (left->is_signed != right->is_signed && !signed_one->is_flexible) {
        joined.is_signed = true;
        joined.size =
            larger(signed_one->size, unsigned_one->size == 8 ? 8 : unsigned_one->size * 2);
    }
    return type_copy(arena, &joined);
}

size_t type_matching_member(const struct type *from, const struct type *to, size_t index)
{
    const struct members *members = type_members(from);
    const char *name = type_members(to)->fields.items[index].name;
    if (!name ||
        (index < members->fields.count && string_equal(members->fields.items[index].name, name)))
        return index;
    size_t at = 0;
    while (at < members->fields.count && !string_equal(members->fields.items[at].name, name))
        at++;
    return at;
}

static const struct type *join_composites(struct arena *arena, const struct type *left,
                                          const struct type *right)
{
    const struct members *ours = type_members(left), *theirs = type_members(right);
    size_t count = ours->fields.count;
    if (count != theirs->fields.count)
        return NULL;
    struct field *fields = arena_array(arena, struct field, count);
    for (size_t i = 0; i < count; i++) {
        size_t match = type_matching_member(right, left, i);
        fields[i] = ours->fields.items[i];
        if (match == count ||
            !(fields[i].type = type_join(arena, fields[i].type, theirs->fields.items[match].type)))
            return NULL;
    }
    return type_composite(arena, left->kind, fields, count);
}

static const struct type *join_strings(struct arena *arena, const struct type *left,
                                       const struct type *right)
{
    struct type joined = {
        .kind = TYPE_STRING,
        .size = larger(left->size + left->is_char_array, right->size + right->is_char_array),
        .may_be_cut = left->may_be_cut || right->may_be_cut,
        .is_own_text = left->is_own_text && right->is_own_text,
    };
    return type_copy(arena, &joined);
}

static const struct type *join_pointers(struct arena *arena, const struct type *left,
                                        const struct type *right)
{
    const struct type *ours = left->target, *theirs = right->target;
    /* These point to one place, whose type has widened since an earlier pass. */
    if (left->origin && left->origin == right->origin) {
        struct type *widened = type_copy(arena, left);
        widened->target = type_join(arena, ours, theirs);
        return widened->target ? widened : NULL;
    }
    /* Structs of one name are one, even if one of the two is only declared. */
    if (ours->kind == TYPE_STRUCT && ours->name && theirs->name &&
        string_equal(ours->name, theirs->name))
        return ours->members ? left : right;
    if (ours->kind == TYPE_VOID || theirs->kind == TYPE_VOID)
        return ours->kind == TYPE_VOID ? right : left;
    return ours->kind == TYPE_INTEGER && theirs->kind == TYPE_INTEGER && ours->size == theirs->size
               ? left
               : NULL;
}

static const struct type *join_unlike(const struct type *left, const struct type *right)
{
    /* As in C, a literal such as 0 can stand for a pointer. */
    if (left->kind == TYPE_POINTER && right->is_flexible)
        return left;
    return right->kind == TYPE_POINTER && left->is_flexible ? right : NULL;
}

const struct type *type_join(struct arena *arena, const struct type *left, const struct type *right)
{
    if (type_equal(left, right))
        return left;
    if (left->is_provisional != right->is_provisional)
        return left->is_provisional ? right : left;
    if (left->kind != right->kind)
        return join_unlike(left, right);
    switch (left->kind) {
    case TYPE_INTEGER:
        return join_integers(arena, left, right);
    case TYPE_POINTER:
        return join_pointers(arena, left, right);
    case TYPE_STRING:
        return join_strings(arena, left, right);
    case TYPE_TUPLE:
    case TYPE_RECORD:
        return join_composites(arena, left, right);
    case TYPE_STACK:
        if (left->is_user != right->is_user || left->stack_mode != right->stack_mode)
            return NULL;
        return left->count > right->count ? left : right;
    case TYPE_BUFFER:
        return left->count > right->count ? left : right;
    default:
        return NULL;
    }
}

const struct type *type_normalise(struct arena *arena, const struct type *type)
{
    if (type->is_char_array)
        return type_string(arena, type->size + 1);
    if (!type_is_composite(type))
        return type;
    const struct members *members = type_members(type);
    struct field *fields = arena_array(arena, struct field, members->fields.count);
    for (size_t i = 0; i < members->fields.count; i++) {
        fields[i] = members->fields.items[i];
        fields[i].type = type_normalise(arena, fields[i].type);
    }
    return type_composite(arena, type->kind, fields, members->fields.count);
}

bool type_same_layout(const struct type *left, const struct type *right)
{
    if (type_slot_size(left) != type_slot_size(right) ||
        left->is_char_array != right->is_char_array)
        return false;
    if (!type_is_composite(left) || !type_is_composite(right))
        return true;
    const struct members *ours = type_members(left), *theirs = type_members(right);
    for (size_t i = 0; i < ours->fields.count; i++)
        if (type_matching_member(right, left, i) != i ||
            !type_same_layout(ours->fields.items[i].type, theirs->fields.items[i].type))
            return false;
    return true;
}

unsigned type_depth(const struct type *type)
{
    unsigned deepest = type->target ? type_depth(type->target) : 0;
    if (type_is_composite(type))
        vector_each (field, &type_members(type)->fields)
            deepest = larger(deepest, type_depth(field->type));
    return deepest + 1;
}

bool type_contains(const struct type *type, bool (*test)(const struct type *))
{
    if (type_is_composite(type))
        vector_each (field, &type_members(type)->fields)
            if (type_contains(field->type, test))
                return true;
    return test(type);
}

const struct type *type_deep_copy(struct arena *arena, const struct type *type, bool confirms)
{
    struct type *copy = type_copy(arena, type);
    copy->is_provisional &= !confirms;
    if (type->target)
        copy->target = type_deep_copy(arena, type->target, confirms);
    if (!type_is_composite(type))
        return copy;
    const struct members *members = type_members(type);
    struct field *fields = arena_array(arena, struct field, members->fields.count);
    for (size_t i = 0; i < members->fields.count; i++) {
        fields[i] = members->fields.items[i];
        fields[i].type = type_deep_copy(arena, fields[i].type, confirms);
    }
    return type_composite(arena, type->kind, fields, members->fields.count);
}
