#include "lang/c/declarations.h"

#include <sys/param.h>

#include "lang/c/attributes.h"
#include "lang/c/basic_types.h"
#include "lang/c/tags.h"

/* One step from a declared name out towards its specifiers. */
struct derivation {
    enum { POINTER, FUNCTION, ARRAY, UNBOUNDED_ARRAY } kind;
    uint32_t count;
};

typedef VECTOR(struct derivation) derivation_vector;

static bool is_qualifier(struct c_token token)
{
    return c_token_among(token, "const volatile restrict __extension__ __const __const__ "
                                "__volatile __volatile__ __restrict __restrict__ _Atomic "
                                "_Nullable _Nonnull ");
}

static bool is_typeof(struct c_token token)
{
    return c_token_among(token, "typeof __typeof__ __typeof ");
}

static bool find_typedef(struct c_definitions *unit, struct c_token name, struct c_type *type)
{
    return c_resolve_type(unit, TAG_NONE, arena_copy(unit->arena, name.text, name.length), type);
}

bool c_starts_type(struct c_definitions *unit)
{
    struct c_token token = c_peek(unit);
    struct c_type type;
    if (token.kind != C_WORD || table_find(&unit->enumerators, token.text, token.length) ||
        c_token_is(token, "sizeof"))
        return false;
    return c_starts_tag(token) || is_qualifier(token) || is_typeof(token) ||
           c_add_keyword(&(struct c_keywords){0}, token) || find_typedef(unit, token, &type);
}

static struct c_type array_of(struct c_definitions *unit, struct c_type element, uint32_t count)
{
    struct c_type array = c_complete(unit, element);
    if (array.is_unbounded)
        c_error(unit, "Only an array's first dimension may be left out");
    c_check_size(unit, (uint64_t)array.type->size * count);
    c_check_depth(unit, ++array.depth);
    array.type = type_c_array(unit->arena, array.type, count);
    return array;
}

/* The operand of typeof or _Atomic. */
static struct c_type parse_operand_type(struct c_definitions *unit)
{
    c_expect(unit, "(");
    bool is_type = c_starts_type(unit);
    struct c_type type = is_type ? c_parse_type_name(unit) : c_type_of(c_evaluate(unit).type);
    if (!is_type && type.type->kind == TYPE_POINTER)
        c_error(unit, "typeof takes a type or an integer constant");
    c_expect(unit, ")");
    return type;
}

/* An atomic that fits an instruction is aligned to its size. */
static struct c_type make_atomic(struct c_definitions *unit, struct c_type type)
{
    uint32_t size = type.type->size;
    if (size && size <= 16 && !(size & (size - 1)))
        type.alignment = MAX(c_complete(unit, type).alignment, size);
    return type;
}

static struct c_type type_of_keywords(struct c_definitions *unit, const struct c_keywords *keywords)
{
    const struct type *type = c_keyword_type(keywords);
    if (!type)
        c_error(unit, "These keywords make no type");
    return keywords->is_complex ? array_of(unit, c_type_of(type), 2) : c_type_of(type);
}

static void parse_named_type(struct c_definitions *unit, struct c_declared *declared)
{
    if (c_starts_tag(c_peek(unit))) {
        struct c_tag *tag = c_parse_tag(unit);
        declared->type = c_type_of_tag(tag);
        declared->is_anonymous_aggregate = !tag->name && tag->kind != TAG_ENUM;
        return;
    }
    struct c_token name = c_expect_word(unit, "a type");
    if (is_typeof(name))
        declared->type = parse_operand_type(unit);
    else if (!find_typedef(unit, name, &declared->type))
        c_error(unit, "Unknown type '%.*s'", C_SPELLING(name));
}

struct c_declared c_parse_specifiers(struct c_definitions *unit)
{
    struct c_declared declared = {0};
    struct c_keywords keywords = {0};
    bool is_atomic = false;
    c_enter(unit);
    for (;;) {
        c_parse_attributes(unit, &declared.attributes);
        if (c_accept(unit, "_Atomic")) {
            is_atomic = true;
            if (!declared.type.type && !keywords.count && c_token_is(c_peek(unit), "("))
                declared.type = parse_operand_type(unit);
        } else if (is_qualifier(c_peek(unit)) ||
                   (!declared.type.type && c_add_keyword(&keywords, c_peek(unit)))) {
            c_take(unit);
        } else if (!declared.type.type && !keywords.count) {
            parse_named_type(unit, &declared);
        } else {
            break;
        }
    }
    c_leave(unit);
    if (!declared.type.type)
        declared.type = type_of_keywords(unit, &keywords);
    if (is_atomic)
        declared.type = make_atomic(unit, declared.type);
    return declared;
}

static struct derivation parse_dimension(struct c_definitions *unit)
{
    if (c_accept(unit, "]"))
        return (struct derivation){UNBOUNDED_ARRAY, 0};
    struct c_value count = c_evaluate(unit);
    if (c_is_negative(count))
        c_error(unit, "An array's size cannot be negative");
    c_check_size(unit, count.bits);
    c_expect(unit, "]");
    return (struct derivation){ARRAY, count.bits};
}

static void add_derivation(struct c_definitions *unit, derivation_vector *derivations,
                           struct derivation derivation)
{
    c_check_depth(unit, derivations->count + 1);
    arena_push(unit->arena, derivations, derivation);
}

static void parse_derivations(struct c_definitions *unit, struct c_declared *declared,
                              derivation_vector *derivations)
{
    size_t pointers = 0;
    for (;;) {
        c_parse_attributes(unit, &declared->attributes);
        if (c_accept(unit, "*"))
            pointers++;
        else if (is_qualifier(c_peek(unit)))
            c_take(unit);
        else
            break;
    }
    if (c_accept(unit, "(")) {
        c_enter(unit);
        parse_derivations(unit, declared, derivations);
        c_expect(unit, ")");
        c_leave(unit);
    } else if (c_peek(unit).kind == C_WORD) {
        struct c_token name = c_take(unit);
        declared->name = arena_copy(unit->arena, name.text, name.length);
    }
    while (c_token_among(c_peek(unit), "[ ( ")) {
        if (c_accept(unit, "[")) {
            add_derivation(unit, derivations, parse_dimension(unit));
        } else {
            c_skip_balanced(unit);
            add_derivation(unit, derivations, (struct derivation){FUNCTION, 0});
        }
    }
    for (; pointers; pointers--)
        add_derivation(unit, derivations, (struct derivation){POINTER, 0});
}

static struct c_type derive(struct c_definitions *unit, struct c_type type,
                            struct derivation derivation)
{
    if (derivation.kind == FUNCTION)
        return (struct c_type){.type = &type_void, .is_function = true};
    if (derivation.kind == POINTER) {
        c_check_depth(unit, type.depth + 1);
        return (struct c_type){
            .type = type_pointer(unit->arena, type.type), .tag = type.tag, .depth = type.depth + 1};
    }
    type = array_of(unit, type, derivation.count);
    type.is_unbounded = derivation.kind == UNBOUNDED_ARRAY;
    return type;
}

static struct c_type resize(struct c_definitions *unit, struct c_type type,
                            struct c_attributes attributes)
{
    uint32_t mode = attributes.mode_size, vector = attributes.vector_size;
    if (mode && type.type->kind != TYPE_INTEGER)
        c_error(unit, "Only an integer can have a mode");
    if (mode)
        type = c_type_of(mode > 8 ? c_basic_type("__int128")
                                  : type_integer(mode, type.type->is_signed));
    if (!vector)
        return type;
    if ((type.type->kind != TYPE_INTEGER && type.type->kind != TYPE_FLOAT) ||
        vector < type.type->size)
        c_error(unit, "A vector must hold one or more numbers");
    type = array_of(unit, type, vector / type.type->size);
    type.alignment = vector;
    return type;
}

struct c_declared c_parse_declarator(struct c_definitions *unit, struct c_declared specifiers)
{
    struct c_declared declared = specifiers;
    derivation_vector derivations = {0};
    parse_derivations(unit, &declared, &derivations);
    c_parse_attributes(unit, &declared.attributes);
    declared.type = resize(unit, declared.type, declared.attributes);
    while (derivations.count)
        declared.type = derive(unit, declared.type, derivations.items[--derivations.count]);
    return declared;
}

struct c_type c_parse_type_name(struct c_definitions *unit)
{
    struct c_declared declared = c_parse_declarator(unit, c_parse_specifiers(unit));
    if (declared.name)
        c_error(unit, "Expected only a type, without the name '%s'", declared.name);
    return declared.type;
}

static void parse_typedef(struct c_definitions *unit)
{
    struct c_declared specifiers = c_parse_specifiers(unit);
    if (c_token_is(c_peek(unit), ";")) /* names nothing, which compilers let pass */
        return;
    do {
        struct c_declared declared = c_parse_declarator(unit, specifiers);
        if (!declared.name)
            c_unexpected(unit, "the name of the new type");
        struct c_type *type = arena_new(unit->arena, struct c_type);
        *type = declared.type;
        if (declared.attributes.alignment)
            type->alignment = declared.attributes.alignment;
        if (type->tag && type->type == &type->tag->type && !type->type->name)
            type->tag->type.name = declared.name;
        table_set(unit->arena, &unit->typedefs, declared.name, type);
    } while (c_accept(unit, ","));
}

void c_parse_definition(struct c_definitions *unit)
{
    if (c_accept(unit, "typedef")) {
        parse_typedef(unit);
    } else if (!c_starts_tag(c_peek(unit))) {
        c_unexpected(unit, "struct, union, enum or typedef");
    } else if (c_parse_tag(unit)->state != C_DEFINED && !c_token_is(c_peek(unit), ";")) {
        c_unexpected(unit, "'{'");
    }
    c_accept(unit, ";");
}

void c_parse_open_header(struct c_definitions *unit)
{
    if (!c_is_in_header(unit))
        return;
    c_top_frame(unit)->is_outermost = true;
    /* Functions and variables matter only for the types that they define on the way. */
    while (c_peek(unit).kind != C_END) {
        if (c_accept(unit, "typedef")) {
            parse_typedef(unit);
            c_expect(unit, ";");
        } else if (c_starts_tag(c_peek(unit))) {
            c_parse_tag(unit);
        } else {
            c_skip_balanced(unit);
        }
    }
    unit->lookahead = (struct c_lookahead){0};
    unit->frames.count--;
}
