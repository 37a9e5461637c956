#include "lang/c/tags.h"

#include "lang/c/attributes.h"
#include "lang/c/declarations.h"

bool c_starts_tag(struct c_token token)
{
    return c_token_among(token, "struct union enum ");
}

static void parse_width(struct c_definitions *unit, struct c_member *member)
{
    const struct type *type = member->type.type;
    if (type->kind != TYPE_INTEGER && type->kind != TYPE_BOOL)
        c_error(unit, "A bitfield must be an integer of at most 64 bits");
    uint64_t width = c_evaluate(unit).bits;
    unsigned most = type->kind == TYPE_BOOL ? 1 : type->size * 8;
    if (width > most || (member->name && !width))
        c_error(unit, "This bitfield's width must be from 1 to %u", most);
    member->is_bitfield = true;
    member->width = width;
    c_parse_attributes(unit, &member->attributes);
}

static struct c_member member_of(struct c_definitions *unit, struct c_declared declared)
{
    return (struct c_member){.name = declared.name,
                             .type = c_complete(unit, declared.type),
                             .attributes = declared.attributes};
}

static void claim_name(struct c_definitions *unit, struct table *names, const char *name)
{
    if (table_get(names, name))
        c_error(unit, "There are two members named '%s'", name);
    table_set(unit->arena, names, name, names);
}

static void claim_inner_names(struct c_definitions *unit, struct table *names,
                              const struct type *anonymous)
{
    vector_each (field, &type_members(anonymous)->fields) {
        if (field->name)
            claim_name(unit, names, field->name);
        else
            claim_inner_names(unit, names, field->type);
    }
}

static void parse_member_declaration(struct c_definitions *unit, c_member_vector *members,
                                     struct table *names)
{
    struct c_declared specifiers = c_parse_specifiers(unit);
    if (c_token_among(c_peek(unit), "; } ")) {
        if (specifiers.is_anonymous_aggregate) {
            claim_inner_names(unit, names, specifiers.type.type);
            arena_push(unit->arena, members, member_of(unit, specifiers));
        } else if (!specifiers.type.tag || specifiers.type.tag->kind != TAG_ENUM) {
            /* Compilers differ on whether this takes room, so any layout would be a guess. */
            c_unexpected(unit, "the name of a member");
        }
        return;
    }
    do {
        struct c_member member = member_of(unit, c_parse_declarator(unit, specifiers));
        if (member.name)
            claim_name(unit, names, member.name);
        if (c_accept(unit, ":"))
            parse_width(unit, &member);
        else if (!member.name)
            c_unexpected(unit, "the name of a member");
        arena_push(unit->arena, members, member);
    } while (c_accept(unit, ","));
}

static void parse_members(struct c_definitions *unit, struct c_tag *tag,
                          struct c_attributes attributes)
{
    c_member_vector members = {0};
    struct table names = {0};
    while (!c_accept(unit, "}")) {
        if (c_accept(unit, "_Static_assert") || c_accept(unit, "static_assert"))
            c_skip_balanced(unit);
        else if (!c_token_is(c_peek(unit), ";"))
            parse_member_declaration(unit, &members, &names);
        if (!c_token_is(c_peek(unit), "}"))
            c_expect(unit, ";");
    }
    /* Looking for attributes may already run the #pragma that ends the packing. */
    uint32_t packing = unit->packing;
    struct span brace = unit->span;
    c_parse_attributes(unit, &attributes);
    unit->span = brace;
    c_lay_out(unit, tag, members, attributes, packing);
}

struct value_range {
    int64_t lowest;
    uint64_t highest;
};

static const struct type *enum_type(struct c_definitions *unit, struct value_range range,
                                    uint32_t smallest)
{
    for (uint32_t size = smallest; size <= 8; size *= 2) {
        const struct type *type = type_integer(size, range.lowest < 0);
        if ((int64_t)type_wrap(type, range.lowest) == range.lowest &&
            range.highest <= UINT64_MAX >> (64 - size * 8 + type->is_signed))
            return type;
    }
    c_error(unit, "No integer holds all the values of this enum");
}

static void define_enumerator(struct c_definitions *unit, const struct c_tag *tag, const char *name,
                              struct c_value value)
{
    if (table_get(&unit->enumerators, name)) {
        if (unit->is_library) /* libc's headers and the kernel's repeat one another */
            return;
        c_error(unit, "The enumerator '%s' is defined twice", name);
    }
    struct c_enumerator *enumerator = arena_new(unit->arena, struct c_enumerator);
    *enumerator = (struct c_enumerator){value, tag};
    table_set(unit->arena, &unit->enumerators, name, enumerator);
}

static struct c_value successor(struct c_definitions *unit, struct c_value value)
{
    if (value.bits == UINT64_MAX && !c_is_negative(value))
        c_error(unit, "This enumerator does not fit in 64 bits");
    return c_value_of(value.bits + 1, c_is_negative(value));
}

/* An enumerator is an int if it fits one. */
static struct c_value enumerator_value(struct c_value value)
{
    struct c_value narrow = c_value_of(value.bits, value.type->is_signed);
    return narrow.type == type_integer(4, true) ? narrow : value;
}

static void parse_enumerators(struct c_definitions *unit, struct c_tag *tag,
                              struct c_attributes attributes)
{
    struct members *members = arena_new(unit->arena, struct members);
    struct value_range range = {0};
    struct c_value value = c_value_of(UINT64_MAX, true);
    do {
        if (c_token_is(c_peek(unit), "}"))
            break;
        struct c_token word = c_expect_word(unit, "an enumerator");
        const char *name = arena_copy(unit->arena, word.text, word.length);
        c_parse_attributes(unit, &(struct c_attributes){0});
        value = c_accept(unit, "=") ? enumerator_value(c_evaluate(unit)) : successor(unit, value);
        define_enumerator(unit, tag, name, value);
        arena_push(unit->arena, &members->enumerators, {name, value.bits});
        if (c_is_negative(value) && (int64_t)value.bits < range.lowest)
            range.lowest = (int64_t)value.bits;
        else if (!c_is_negative(value) && value.bits > range.highest)
            range.highest = value.bits;
    } while (c_accept(unit, ","));
    c_expect(unit, "}");
    c_parse_attributes(unit, &attributes);
    const char *name = tag->type.name;
    uint32_t smallest = attributes.is_packed ? 1 : 4;
    if (attributes.mode_size)
        smallest = attributes.mode_size;
    tag->type = *enum_type(unit, range, smallest);
    tag->type.name = name;
    tag->type.members = members;
}

static struct c_tag *tag_to_define(struct c_definitions *unit, enum type_tag kind, const char *name)
{
    struct c_tag *tag = name ? c_declare_tag(unit, kind, name) : NULL;
    if (!tag || (tag->state != C_DECLARED && unit->is_library))
        return c_new_tag(unit, kind, name);
    if (tag->state != C_DECLARED)
        c_error(unit, "'%s' is defined twice", tag->type.name);
    tag->is_linked = false;
    return tag;
}

struct c_tag *c_parse_tag(struct c_definitions *unit)
{
    char initial = c_take(unit).text[0];
    enum type_tag kind = initial == 's' ? TAG_STRUCT : initial == 'u' ? TAG_UNION : TAG_ENUM;
    struct c_attributes attributes = {0};
    const char *name = NULL;
    c_parse_attributes(unit, &attributes);
    if (!c_token_is(c_peek(unit), "{")) {
        struct c_token word = c_expect_word(unit, "a name or '{'");
        name = arena_copy(unit->arena, word.text, word.length);
        if (!c_token_is(c_peek(unit), "{"))
            return c_declare_tag(unit, kind, name);
    }
    struct c_tag *tag = tag_to_define(unit, kind, name);
    tag->state = C_BEING_DEFINED;
    c_take(unit);
    (kind == TAG_ENUM ? parse_enumerators : parse_members)(unit, tag, attributes);
    tag->state = C_DEFINED;
    return tag;
}
