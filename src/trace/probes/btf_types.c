#include "trace/probes/btf_types.h"

struct origin {
    struct btf_scope *scope;
    const struct btf_type *type;
};

uint32_t btf_kinds_of_tag(enum type_tag tag)
{
    static const uint32_t kinds[] = {
        [TAG_NONE] = 1U << BTF_KIND_TYPEDEF | 1U << BTF_KIND_INT | 1U << BTF_KIND_FLOAT,
        [TAG_STRUCT] = 1U << BTF_KIND_STRUCT,
        [TAG_UNION] = 1U << BTF_KIND_UNION,
        [TAG_ENUM] = 1U << BTF_KIND_ENUM | 1U << BTF_KIND_ENUM64,
    };
    return kinds[tag];
}

static uint32_t find_id(struct btf_scope *scope, enum type_tag tag, const char *name)
{
    return btf_file_find(&scope->file, tag == TAG_NONE ? BTF_TYPEDEFS : BTF_TAGS,
                         btf_kinds_of_tag(tag), name);
}

static const char *name_or_null(const struct btf_scope *scope, uint32_t offset)
{
    const char *name = btf_file_string(&scope->file, offset);
    return *name ? name : NULL;
}

static const char *tagged_name(struct btf_scope *scope, const char *tag,
                               const struct btf_type *type)
{
    const char *name = name_or_null(scope, type->name_off);
    return name ? arena_format(scope->arena, "%s %s", tag, name) : NULL;
}

static struct field convert_member(struct btf_scope *scope, const struct btf_type *owner,
                                   uint32_t index)
{
    const struct btf_member *member = &btf_members(owner)[index];
    uint32_t position = btf_member_bit_offset(owner, index);
    uint32_t width = btf_member_bitfield_size(owner, index);
    /* The older way to describe a bitfield is by a narrow integer type. */
    const struct btf_type *integer = btf_file_resolve(&scope->file, member->type);
    if (btf_is_int(integer) && btf_int_bits(integer) != integer->size * 8) {
        position += btf_int_offset(integer);
        width = btf_int_bits(integer);
    }
    return (struct field){.name = name_or_null(scope, member->name_off),
                          .type = btf_scope_convert(scope, member->type),
                          .offset = position / 8,
                          .bit_offset = position % 8,
                          .bit_size = width};
}

static void complete_members(struct members *members)
{
    const struct origin *origin = members->origin;
    struct btf_scope *scope = origin->scope;
    for (uint32_t i = 0; i < btf_vlen(origin->type); i++) {
        if (btf_is_composite(origin->type)) {
            arena_push(scope->arena, &members->fields, convert_member(scope, origin->type, i));
            continue;
        }
        uint32_t name_offset = btf_enumerator_name_offset(origin->type, i);
        arena_push(scope->arena, &members->enumerators,
                   (struct enumerator){btf_file_string(&scope->file, name_offset),
                                       btf_enumerator_value(origin->type, i)});
    }
}

static const struct type *convert_with_members(struct btf_scope *scope, const struct btf_type *type)
{
    bool is_enum = btf_is_any_enum(type);
    struct origin *origin = arena_new(scope->arena, struct origin);
    *origin = (struct origin){scope, type};
    struct members *members = arena_new(scope->arena, struct members);
    *members = (struct members){.complete = complete_members, .origin = origin};
    const char *tag = is_enum ? "enum" : btf_is_union(type) ? "union" : "struct";
    return type_copy(scope->arena, &(struct type){.kind = is_enum ? TYPE_INTEGER : TYPE_STRUCT,
                                                  .size = type->size,
                                                  .name = tagged_name(scope, tag, type),
                                                  .members = members,
                                                  .is_signed = is_enum && btf_kflag(type)});
}

/* What the kernel only declares, a module may define. */
static const struct type *convert_declaration(struct btf_scope *scope, const struct btf_type *type)
{
    enum type_tag tag = btf_kflag(type) ? TAG_UNION : TAG_STRUCT;
    const char *name = btf_file_string(&scope->file, type->name_off);
    uint32_t id = find_id(scope, tag, name);
    if (!id && scope->kernel)
        id = find_id(scope->kernel, tag, name);
    if (id)
        return btf_scope_convert(scope, id);
    name = tagged_name(scope, tag == TAG_UNION ? "union" : "struct", type);
    return type_copy(scope->arena, &(struct type){.kind = TYPE_STRUCT, .name = name});
}

/* The kernel is built with an unsigned char, and BTF has no other mark for it. */
static bool is_plain_char(const struct btf_scope *scope, const struct btf_type *type)
{
    return btf_is_int(type) && string_equal(btf_file_string(&scope->file, type->name_off), "char");
}

static const struct type *convert_integer(struct btf_scope *scope, const struct btf_type *type)
{
    if (btf_int_encoding(type) & BTF_INT_BOOL)
        return &type_bool;
    if (type->size > WORD_SIZE)
        return type_array(scope->arena, type_integer(WORD_SIZE, false), type->size / WORD_SIZE);
    return type_integer(type->size,
                        btf_int_encoding(type) & BTF_INT_SIGNED || is_plain_char(scope, type));
}

static const struct type *convert_array(struct btf_scope *scope, const struct btf_array *array)
{
    const struct type *element = btf_scope_convert(scope, array->type);
    if (is_plain_char(scope, btf_file_resolve(&scope->file, array->type)))
        return type_c_array(scope->arena, element, array->nelems);
    return type_array(scope->arena, element, array->nelems);
}

/* A struct or enum that has no name of its own goes by its typedef's. */
static const struct type *convert_typedef(struct btf_scope *scope, const struct btf_type *type)
{
    const struct type *meant = btf_scope_convert(scope, type->type);
    if (meant->name || !meant->members)
        return meant;
    struct type *named = type_copy(scope->arena, meant);
    named->name = name_or_null(scope, type->name_off);
    return named;
}

static const struct type *convert(struct btf_scope *scope, const struct btf_type *type)
{
    switch (btf_kind(type)) {
    case BTF_KIND_INT:
        return convert_integer(scope, type);
    case BTF_KIND_FLOAT:
        return type_copy(scope->arena, &(struct type){.kind = TYPE_FLOAT, .size = type->size});
    case BTF_KIND_PTR:
        return type_pointer(scope->arena, btf_scope_convert(scope, type->type));
    case BTF_KIND_ARRAY:
        return convert_array(scope, btf_array(type));
    case BTF_KIND_STRUCT:
    case BTF_KIND_UNION:
    case BTF_KIND_ENUM:
    case BTF_KIND_ENUM64:
        return convert_with_members(scope, type);
    case BTF_KIND_FWD:
        return convert_declaration(scope, type);
    case BTF_KIND_TYPEDEF:
        return convert_typedef(scope, type);
    default:
        return btf_is_mod(type) ? btf_scope_convert(scope, type->type) : &type_void;
    }
}

const struct type *btf_scope_convert(struct btf_scope *scope, uint32_t id)
{
    const struct type *type = table_find(&scope->converted, &id, sizeof id);
    if (!type) {
        type = convert(scope, btf_file_type(&scope->file, id));
        *table_place(scope->arena, &scope->converted, &id, sizeof id) = (void *)type;
    }
    return type;
}

const struct type *btf_scope_find_type(struct btf_scope *scope, enum type_tag tag, const char *name)
{
    uint32_t id = find_id(scope, tag, name);
    return id ? btf_scope_convert(scope, id) : NULL;
}

const struct type *btf_scope_find_enumerator(struct btf_scope *scope, const char *name,
                                             uint64_t *value)
{
    uint32_t id = btf_file_find(&scope->file, BTF_ENUMERATORS, btf_kinds_of_tag(TAG_ENUM), name);
    const struct type *type = btf_scope_convert(scope, id);
    vector_each (enumerator, &type_members(type)->enumerators)
        if (string_equal(enumerator->name, name)) {
            *value = enumerator->value;
            return type;
        }
    return NULL;
}
