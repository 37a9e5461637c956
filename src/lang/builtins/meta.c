/* What is known before the script runs: types, settings and options. */
#include <string.h>

#include "lang/builtins/builtin.h"
#include "lang/check/checker.h"
#include "lang/limits.h"
#include "lang/syntax/lexer.h"

enum question { IS_ARRAY, IS_INTEGER, IS_UNSIGNED, IS_POINTER, IS_STRING };

/* Unsigned, but as narrow as a literal. */
static struct node *node_size(struct checker *checker, struct span span, uint64_t size)
{
    uint32_t width = size > UINT16_MAX ? 4 : size > UINT8_MAX ? 2 : 1;
    return node_constant(checker, span, type_integer(width, false), size);
}

static struct node *check_size(struct checker *checker, struct node *call,
                               const struct syntax *written)
{
    (void)written;
    const struct type *type = node_child(call, 0)->type;
    if (type->kind == TYPE_STRUCT && !type->members)
        check_error(checker, call->span, "%s is declared but not defined, so it has no size",
                    type->name);
    return node_size(checker, call->span, type->may_be_cut ? type->size - 2 : type_c_size(type));
}

static struct field follow_fields(struct checker *checker, const struct type *type,
                                  const struct syntax *path)
{
    struct span span = checker_span(checker, path);
    struct scope *scope = checker->place.scope;
    path = checker_resolve(path, &checker->place.scope);
    if (!path->name || (path->kind != SYNTAX_FIELD && !checker_word(checker, path)))
        check_error(checker, span, "the name of a field is needed here");
    struct field outer = {.type = type};
    if (path->kind == SYNTAX_FIELD)
        outer = follow_fields(checker, type, path->children.items[0]);
    struct field field = checker_find_field(checker, span, outer.type, path->name);
    field.offset += outer.offset;
    checker->place.scope = scope;
    return field;
}

static struct node *check_offset(struct checker *checker, struct node *call,
                                 const struct syntax *written)
{
    return node_size(
        checker, call->span,
        follow_fields(checker, node_child(call, 0)->type, written->children.items[1]).offset);
}

static struct node *check_type_information(struct checker *checker, struct node *call,
                                           const struct syntax *written)
{
    (void)written;
    static const char *const kinds[TYPE_USERNAME + 1] = {
        [TYPE_INTEGER] = "int",   [TYPE_POINTER] = "pointer", [TYPE_ARRAY] = "array",
        [TYPE_STRUCT] = "c_type", [TYPE_STRING] = "string",   [TYPE_BUFFER] = "buffer",
        [TYPE_TUPLE] = "tuple",   [TYPE_RECORD] = "record"};
    const struct type *type = node_child(call, 0)->type;
    const char *full = checker_type_name(checker, type);
    const char *base = type->kind != TYPE_STACK ? kinds[type->kind]
                       : type->is_user          ? "ustack"
                                                : "kstack";
    const char *names[] = {"btf_id", "base_type", "full_type"};
    struct node *members[] = {node_literal(checker, call->span, 0, false),
                              node_string(checker, call->span, base ? base : full),
                              node_string(checker, call->span, full)};
    return node_composite(checker, call->span, members, names, 3);
}

static struct node *check_question(struct checker *checker, struct node *call,
                                   const struct syntax *written)
{
    (void)written;
    static const enum type_kind kinds[] = {TYPE_ARRAY, TYPE_INTEGER, TYPE_INTEGER, TYPE_POINTER,
                                           TYPE_STRING};
    const struct type *type = node_child(call, 0)->type;
    enum question question = call->call->builtin->variant;
    return node_bool(checker, call->span,
                     type->kind == kinds[question] &&
                         (question != IS_UNSIGNED || !type->is_signed));
}

static struct node *check_is_scalar(struct checker *checker, struct node *call,
                                    const struct syntax *written)
{
    (void)written;
    struct inferred_map *map = inferred(node_child(call, 0));
    map->key.last_read = checker->pass;
    if (map->shape == SHAPE_UNKNOWN)
        check_error(checker, call->span, "nothing shows whether %s has keys", map->map.name);
    return node_bool(checker, call->span, map->shape == SHAPE_SCALAR);
}

static struct node *check_is_literal(struct checker *checker, struct node *call,
                                     const struct syntax *written)
{
    (void)written;
    const struct node *value = node_child(call, 0);
    return node_bool(checker, call->span, node_is_known(value));
}

static struct node *check_failure(struct checker *checker, struct node *call,
                                  const struct syntax *written)
{
    (void)written;
    const struct format *format = check_format(checker, call);
    vector_each (argument, &call->children)
        if ((*argument)->kind != NODE_CONSTANT && !node_is_text(*argument))
            check_error(checker, (*argument)->span,
                        "fail() prints only what is known before the script runs");
    if (checker->place.is_dead)
        return node_nothing(checker, call->span);
    struct text message = {0};
    for (size_t i = 0; i < format->conversions.count; i++) {
        const struct conversion *conversion = &format->conversions.items[i];
        const struct node *argument = node_child(call, i + 1);
        text_append_bytes(&message, conversion->before, conversion->before_length);
        if (argument && node_is_text(argument))
            text_append(&message, argument->bytes);
        else if (argument && conversion->letter == 's')
            text_append_signed(&message, (int64_t)argument->value);
        else if (argument)
            format_write_integer(&message, conversion, argument->value);
    }
    const char *kept = arena_string(checker->arena, text_string(&message));
    text_free(&message);
    check_error(checker, call->span, "%s", kept);
}

static struct node *check_settings(struct checker *checker, struct node *call,
                                   const struct syntax *written)
{
    (void)written;
    string_vector names = {0};
    VECTOR(struct node *) members = {0};
    for (const struct setting_traits *traits = setting_traits; traits->name; traits++) {
        const void *member = (const char *)&checker->program->settings + traits->offset;
        const char *text = traits->kind == SETTING_TEXT ? *(const char *const *)member
                           : traits->kind == SETTING_CHOICE
                               ? traits->choices[*(const uint64_t *)member]
                               : NULL;
        const struct type *type = traits->kind == SETTING_SWITCH ? &type_bool : &type_uint64;
        arena_push(checker->arena, &names, traits->name);
        arena_push(checker->arena, &members,
                   text ? node_string(checker, call->span, text)
                        : node_constant(checker, call->span, type, *(const uint64_t *)member));
    }
    return node_composite(checker, call->span, members.items, names.items, members.count);
}

static void note_option(struct checker *checker, const struct node *call)
{
    const char *name = node_child(call, 0)->bytes;
    const struct node *description = node_child(call, 2);
    vector_each (known, &checker->named_parameters)
        if (string_equal(known->name, name))
            return;
    if (checker->named_parameters.count == LIMIT_NAMES)
        check_fatal(checker, call->span, "a script can have at most %d options", LIMIT_NAMES);
    arena_push(checker->lasting, &checker->named_parameters,
               {arena_string(checker->lasting, name),
                arena_string(checker->lasting, description ? description->bytes : "")});
}

static struct node *option_value(struct checker *checker, const struct node *fallback,
                                 const char *name, const char *rest)
{
    struct span span = fallback->span;
    const char *text = *rest ? rest + 1 : NULL;
    uint64_t value = true;
    if (fallback->type->kind == TYPE_BOOL) {
        if (text && !settings_parse_switch(text, &value))
            check_fatal(checker, (struct span){0},
                        "program command line option --%s invalid bool (value: %s)", name, text);
        return node_bool(checker, span, value);
    }
    if (!text)
        check_fatal(checker, (struct span){0},
                    "program command line option --%s needs a value, as in --%s=VALUE", name, name);
    if (node_is_text(fallback))
        return node_string(checker, span, text);
    bool is_negative = *text == '-';
    if (lexer_parse_integer(text + is_negative, &value) ||
        (is_negative && value > UINT64_C(1) << 63))
        check_fatal(checker, (struct span){0},
                    "program command line option --%s invalid integer (value: %s)", name, text);
    return node_literal(checker, span, is_negative ? -value : value, is_negative && value);
}

static struct node *check_option(struct checker *checker, struct node *call,
                                 const struct syntax *written)
{
    (void)written;
    const char *name = node_child(call, 0)->bytes;
    struct node *fallback = node_child(call, 1) ? node_child(call, 1)
                                                : node_bool(checker, call->span, false),
                *value = fallback;
    if (fallback->kind != NODE_CONSTANT && !node_is_text(fallback))
        check_error(checker, fallback->span, "an option's default must be a literal");
    note_option(checker, call);
    vector_each (given, &checker->options->named_parameters) {
        const char *rest = string_after(*given + 2, name);
        if (rest && (!*rest || *rest == '='))
            value = option_value(checker, fallback, name, rest);
    }
    return value;
}

static struct node *check_has_function(struct checker *checker, struct node *call,
                                       const struct syntax *written)
{
    (void)written;
    const struct environment *environment = checker->options->environment;
    return node_bool(
        checker, call->span,
        environment->has_kernel_function(environment->self, node_child(call, 0)->bytes));
}

#define QUESTION(name, what, question)                                                             \
    {                                                                                              \
        name, "t", name "(value)", "Whether it is " what ".", .check = check_question,             \
                                                              .variant = (question)                \
    }

const struct builtin meta_builtins[] = {
    {"sizeof", "t", "sizeof(type or value)", "The size in bytes.", .check = check_size},
    {"offsetof", "tw", "offsetof(type or value, field)", "Where a field starts, in bytes.",
     .check = check_offset},
    {"typeinfo", "t", "typeinfo(type or value)",
     "A record with the type's base_type and full_type.", .check = check_type_information},
    QUESTION("is_array", "an array", IS_ARRAY),
    QUESTION("is_integer", "an integer", IS_INTEGER),
    QUESTION("is_unsigned_integer", "an unsigned integer", IS_UNSIGNED),
    QUESTION("is_ptr", "a pointer", IS_POINTER),
    QUESTION("is_str", "a string", IS_STRING),
    {"is_scalar", "m", "is_scalar(@map)", "Whether the map has no keys.", .check = check_is_scalar},
    {"is_literal", "v", "is_literal(value)", "Whether it is known before the script runs.",
     .check = check_is_literal},
    {"fail", "S|v*", "fail(format, ...)",
     "Refuses the script, unless a constant condition rules the call out.", .check = check_failure},
    {"static_assert", "vv", "static_assert(condition, message)",
     "Refuses the script unless the condition holds.",
     .macro = "(condition, message) { if comptime (!condition) { fail(\"%s\", message); } }"},
    {"assert_str", "v", "assert_str(value)",
     "Refuses the script unless the value can be used as a string.",
     .macro = "(value) { _ = sizeof(__string(value)); }"},
    {"config", "", "config.NAME", "The settings, as a record.", .check = check_settings},
    {"getopt", "S|vS", "getopt(name, [default], [description])",
     "An option of the script's own, given after --.", .check = check_option},
    {"kfunc_exist", "S", "kfunc_exist(name)",
     "Whether the kernel's BTF has a function of this name.", .check = check_has_function},
    {"kfunc_allowed", "S", "kfunc_allowed(name)", "The same.", .check = check_has_function},
    {0},
};
