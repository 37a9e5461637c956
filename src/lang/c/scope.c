#include "lang/c/scope.h"

#include "lang/c/library.h"

static const char keywords[][8] = {
    [TAG_STRUCT] = "struct", [TAG_UNION] = "union", [TAG_ENUM] = "enum"};

struct c_type c_type_of(const struct type *type)
{
    return (struct c_type){.type = type};
}

struct c_type c_type_of_tag(struct c_tag *tag)
{
    return (struct c_type){.type = &tag->type, .tag = tag};
}

struct c_tag *c_new_tag(struct c_definitions *unit, enum type_tag kind, const char *name)
{
    struct c_tag *tag = arena_new(unit->arena, struct c_tag);
    *tag = (struct c_tag){.kind = kind, .name = name, .type.kind = TYPE_STRUCT};
    if (kind == TAG_ENUM)
        tag->type = *type_integer(4, false);
    if (name)
        tag->type.name = arena_format(unit->arena, "%s %s", keywords[kind], name);
    return tag;
}

struct c_tag *c_declare_tag(struct c_definitions *unit, enum type_tag kind, const char *name)
{
    struct c_tag *tag = table_get(&unit->tags, name);
    if (!tag) {
        tag = c_new_tag(unit, kind, name);
        table_set(unit->arena, &unit->tags, name, tag);
    }
    if (tag->kind != kind)
        c_error(unit, "'%s %s' was declared as '%s %s'", keywords[kind], name, keywords[tag->kind],
                name);
    return tag;
}

bool c_find_defined(struct c_definitions *unit, enum type_tag kind, const char *name,
                    struct c_type *found)
{
    if (!unit)
        return false;
    if (kind == TAG_NONE) {
        const struct c_type *type = table_get(&unit->typedefs, name);
        if (type)
            *found = *type;
        return type;
    }
    struct c_tag *tag = table_get(&unit->tags, name);
    if (!tag || tag->kind != kind || tag->state != C_DEFINED)
        return false;
    *found = c_type_of_tag(tag);
    return true;
}

static bool find_outside(struct c_definitions *unit, enum type_tag kind, const char *name,
                         struct c_type *found)
{
    /* Both may have the name, as with dev_t. What the definition's file includes decides. */
    bool prefers_library = !unit->includes_kernel || c_is_in_header(unit);
    if (prefers_library && c_find_defined(c_library(unit), kind, name, found))
        return true;
    const struct environment *environment = unit->options.environment;
    *found = c_type_of(environment->find_type(environment->self, NULL, kind, name));
    return found->type || c_find_defined(c_library(unit), kind, name, found);
}

bool c_resolve_type(struct c_definitions *unit, enum type_tag kind, const char *name,
                    struct c_type *found)
{
    if (c_find_defined(unit, kind, name, found))
        return true;
    *found = c_type_of(kind == TAG_NONE ? c_basic_type(name) : NULL);
    return found->type || find_outside(unit, kind, name, found);
}

bool c_resolve_constant(struct c_definitions *unit, const char *name, struct c_value *value)
{
    const struct c_enumerator *enumerator = table_get(&unit->enumerators, name);
    if (!enumerator && unit->library && c_is_in_header(unit))
        enumerator = table_get(&c_library(unit)->enumerators, name);
    if (enumerator)
        *value = enumerator->value;
    if (enumerator || unit->is_library)
        return enumerator;
    const struct environment *environment = unit->options.environment;
    uint64_t bits;
    const struct type *type = environment->find_enumerator(environment->self, NULL, name, &bits);
    if (type)
        *value = c_value_of(bits, type->is_signed);
    else
        value->type = c_find_constant(unit, name, &value->bits);
    return value->type;
}

struct c_type c_complete(struct c_definitions *unit, struct c_type type)
{
    if (type.is_function || type.type->kind == TYPE_VOID)
        c_error(unit, "%s has no size", type.is_function ? "A function" : "'void'");
    const struct c_tag *tag = type.tag && type.type == &type.tag->type ? type.tag : NULL;
    if (tag && tag->state == C_BEING_DEFINED)
        c_error(unit, "'%s' cannot contain itself", type_name(unit->arena, type.type));
    if (tag && tag->state == C_DECLARED) {
        /* Not through the tag, to which a later definition may give another layout. */
        struct c_type found;
        if (!c_resolve_type(unit, tag->kind, tag->name, &found) ||
            (found.type->kind == TYPE_STRUCT && !found.type->members))
            c_error(unit, "'%s' is not defined before this, nor by the kernel", tag->type.name);
        type.type = found.type;
        tag = type.tag = found.tag;
    }
    if (tag) {
        type.depth = tag->depth;
        type.members = tag->members;
    }
    if (!type.alignment)
        type.alignment = type.type->alignment ? type.type->alignment : type_alignment(type.type);
    return type;
}

void c_link(struct c_definitions *unit, struct c_tag *tag)
{
    if (!tag || tag->is_linked)
        return;
    VECTOR(struct c_tag *) waiting = {0};
    arena_push(unit->arena, &waiting, tag);
    while (waiting.count) {
        tag = waiting.items[--waiting.count];
        if (tag->is_linked)
            continue;
        tag->is_linked = true;
        vector_each (mention, &tag->mentions)
            arena_push(unit->arena, &waiting, *mention);
        /* What libc keeps opaque has nothing to do with the kernel's struct of that name. */
        struct c_type found;
        if (tag->state == C_DECLARED && table_get(&unit->tags, tag->name) == tag &&
            find_outside(unit, tag->kind, tag->name, &found))
            tag->type = *found.type;
    }
}
