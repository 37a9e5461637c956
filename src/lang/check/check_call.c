/* Names and calls: a macro's parameters, macros, builtins and constants, in that order. */
#include <string.h>

#include "lang/builtins/builtin.h"
#include "lang/check/checker.h"
#include "lang/limits.h"
#include "lang/syntax/parser.h"

/* The macros, or the builtins, that share a name. */
struct overloads {
    VECTOR(const void *) list;
};

static void add_overload(struct checker *checker, struct table *table, const char *name,
                         const void *item)
{
    void **place = table_place(checker->lasting, table, name, strlen(name));
    if (!*place)
        *place = arena_new(checker->lasting, struct overloads);
    arena_push(checker->lasting, &((struct overloads *)*place)->list, item);
}

static char sigil(const char *parameter)
{
    return *parameter == '$' || *parameter == '@' ? *parameter : '\0';
}

static bool has_same_signature(const struct macro *left, const struct macro *right)
{
    for (size_t i = 0; i < left->parameters.count && i < right->parameters.count; i++)
        if (sigil(left->parameters.items[i]) != sigil(right->parameters.items[i]))
            return false;
    return left->parameters.count == right->parameters.count;
}

void check_index_callables(struct checker *checker)
{
    for (const struct builtin *row = builtin_next(NULL); row; row = builtin_next(row))
        add_overload(checker, &checker->builtins, row->name, row);
    vector_each (macro, &checker->script->macros) {
        const struct overloads *earlier = table_get(&checker->macros, macro->name);
        for (size_t i = 0; earlier && i < earlier->list.count; i++)
            if (has_same_signature(earlier->list.items[i], macro))
                check_error(checker, macro->span, "Redefinition of macro: %s", macro->name);
        add_overload(checker, &checker->macros, macro->name, macro);
    }
}

/* Where a type could stand, the parser takes a bare name for one. */
static bool is_word(const struct syntax *syntax)
{
    return syntax->kind == SYNTAX_NAME ||
           (syntax->kind == SYNTAX_TYPE_NAME && syntax->value == TAG_NONE);
}

const struct syntax *checker_resolve(const struct syntax *syntax, struct scope **scope)
{
    const struct binding *binding;
    while (is_word(syntax) && (binding = scope_binding(*scope, syntax->name))) {
        syntax = binding->argument;
        *scope = (*scope)->expansion->caller;
    }
    return syntax;
}

const char *checker_word(struct checker *checker, const struct syntax *syntax)
{
    struct scope *scope = checker->place.scope;
    syntax = checker_resolve(syntax, &scope);
    return is_word(syntax) ? syntax->name : NULL;
}

bool checker_is_callable(struct checker *checker, const char *name)
{
    return table_get(&checker->macros, name) || table_get(&checker->builtins, name);
}

/* How well the arguments fit: -1 for not at all, else the number of variables and maps matched. */
static int fitness(const struct macro *macro, const struct syntax *call)
{
    int score = 0;
    if (macro->parameters.count != call->children.count)
        return -1;
    for (size_t i = 0; i < call->children.count; i++) {
        const struct syntax *argument = call->children.items[i];
        char wanted = sigil(macro->parameters.items[i]);
        if ((wanted == '$' && argument->kind != SYNTAX_VARIABLE) ||
            (wanted == '@' && (argument->kind != SYNTAX_MAP || argument->children.items[0])))
            return -1;
        score += wanted != '\0';
    }
    return score;
}

static const struct macro *find_macro(struct checker *checker, const struct syntax *call)
{
    const struct expansion *expansion = checker->place.scope->expansion;
    const struct overloads *macros = table_get(&checker->macros, call->name);
    const struct macro *best = NULL;
    if (macros && !(expansion && expansion->is_library))
        vector_each (macro, &macros->list)
            if (fitness(*macro, call) > (best ? fitness(best, call) : -1))
                best = *macro;
    return best;
}

static const struct builtin *find_builtin(struct checker *checker, const char *name, size_t count)
{
    const char *plain = string_after(name, "__builtin_");
    const struct overloads *rows = table_get(&checker->builtins, plain ? plain : name);
    if (rows)
        vector_each (row, &rows->list)
            if (builtin_accepts(*row, count))
                return *row;
    return NULL;
}

static struct node *expand(struct checker *checker, const struct macro *macro,
                           const struct syntax *call, bool is_library, bool is_wanted)
{
    struct scope scope, *caller = checker->place.scope;
    struct span span = checker_span(checker, call);
    struct expansion expansion = {
        .caller = caller,
        .call = arena_copy(checker->arena, &span, sizeof span),
        .is_library = is_library,
        .depth = caller->expansion ? caller->expansion->depth + 1 : 1,
    };
    if (expansion.depth > LIMIT_MACRO_DEPTH)
        check_fatal(checker, span,
                    "Recursive macro call detected: %s is expanded more than %d levels deep",
                    macro->name, LIMIT_MACRO_DEPTH);
    for (size_t i = 0; i < call->children.count; i++) {
        struct binding binding = {macro->parameters.items[i], call->children.items[i], NULL, NULL};
        if (*binding.name == '$')
            binding.variable = scope_require(checker, binding.argument);
        if (*binding.name == '@')
            binding.map = checker_find_map(checker, binding.argument);
        arena_push(checker->arena, &expansion.bindings, binding);
    }
    scope_enter(checker, &scope, call, &expansion);
    struct node *node = check_any(checker, macro->body, is_wanted);
    checker->place.scope = caller;
    return node;
}

static const struct macro *library_macro(struct checker *checker, const struct builtin *builtin)
{
    void **place = table_place(checker->lasting, &checker->library, &builtin, sizeof builtin);
    if (*place)
        return *place;
    const char *text = arena_format(checker->lasting, "%s%s", builtin->name, builtin->macro);
    struct source source = {"library", text, strlen(text)};
    struct diagnostics lasting = {.arena = checker->lasting, .escape = checker->abandon};
    struct macro macro =
        parse_library_macro(&lasting, arena_copy(checker->lasting, &source, sizeof source));
    return *place = arena_copy(checker->lasting, &macro, sizeof macro);
}

static struct node *check_builtin_argument(struct checker *checker, char letter,
                                           const struct syntax *syntax)
{
    if (letter == 'i' || letter == 'c')
        return (letter == 'c' ? check_constant : check_integer)(checker, syntax);
    if (letter == 'm')
        return check_map_reference(checker, syntax);
    if (letter == 't')
        return node_new(checker, NODE_TYPE, checker_span(checker, syntax),
                        check_type_of(checker, syntax));
    struct node *node = check_value(checker, syntax);
    if (letter == 'p' && !type_is_scalar(node->type))
        check_error(checker, node->span, "an address is needed here, but this is %s",
                    checker_type_name(checker, node->type));
    if (letter == 's' || letter == 'S')
        node = require_string(checker, node);
    if (letter == 'S' && !node_is_text(node))
        check_error(checker, node->span,
                    "this must be a string that is known before the script runs");
    return node;
}

static struct node *begin_call(struct checker *checker, struct span span,
                               const struct builtin *builtin)
{
    if (builtin->is_unsafe && !checker->options->unsafe)
        check_error(checker, span, "%s() is unsafe. To use you need the --unsafe flag",
                    builtin->name);
    struct node *node =
        node_new(checker, NODE_CALL, span, builtin->result ? builtin->result : &type_void);
    node->call = arena_new(checker->arena, struct call);
    node->call->builtin = builtin;
    node->has_effects = builtin->has_effects;
    return node;
}

struct node *node_call(struct checker *checker, struct span span, const char *name,
                       struct node **arguments, size_t count)
{
    const struct builtin *builtin = find_builtin(checker, name, count);
    struct node *node = begin_call(checker, span, builtin);
    for (size_t i = 0; i < count; i++)
        node_add(checker, node, arguments[i]);
    return builtin->check ? builtin->check(checker, node, NULL) : node;
}

static struct node *check_builtin(struct checker *checker, const struct builtin *builtin,
                                  const struct syntax *call, bool is_wanted)
{
    struct span span = checker_span(checker, call);
    if (builtin->macro) {
        const struct macro *macro = library_macro(checker, builtin);
        if (fitness(macro, call) < 0)
            check_error(checker, span, "%s() is called as %s", builtin->name, builtin->usage);
        return expand(checker, macro, call, true, is_wanted);
    }
    struct node *node = begin_call(checker, span, builtin);
    for (size_t i = 0; i < call->children.count; i++)
        if (builtin_parameter(builtin, i) != 'w')
            node_add(checker, node,
                     check_builtin_argument(checker, builtin_parameter(builtin, i),
                                            call->children.items[i]));
    return builtin->check ? builtin->check(checker, node, call) : node;
}

struct node *check_as_builtin(struct checker *checker, const char *name,
                              const struct syntax *written)
{
    return check_builtin(checker, find_builtin(checker, name, written->children.count), written,
                         true);
}

static _Noreturn void refuse_name(struct checker *checker, const struct syntax *syntax)
{
    struct span span = checker_span(checker, syntax);
    const struct overloads *macros = table_get(&checker->macros, syntax->name);
    const struct overloads *rows = table_get(&checker->builtins, syntax->name);
    if (macros)
        check_error(checker, span,
                    "these arguments do not fit the macro %s: a $parameter takes a "
                    "variable, an @parameter a map, and it has %zu in all",
                    syntax->name, ((const struct macro *)macros->list.items[0])->parameters.count);
    if (rows)
        check_error(checker, span, "%s() does not take %zu argument%s; it is called as %s",
                    syntax->name, syntax->children.count, syntax->children.count == 1 ? "" : "s",
                    ((const struct builtin *)rows->list.items[0])->usage);
    struct nearest nearest = {.wanted = syntax->name};
    for (const struct builtin *row = builtin_next(NULL); row && !checker->has_failed;
         row = builtin_next(row))
        if (!row->is_hidden)
            nearest_offer(&nearest, row->name);
    for (size_t i = 0; i < checker->script->macros.count && !checker->has_failed; i++)
        nearest_offer(&nearest, checker->script->macros.items[i].name);
    diagnose_error_hint(checker->diagnostics, span, nearest_hint(&nearest, checker->arena),
                        "Unknown %s: '%s'", syntax->kind == SYNTAX_CALL ? "function" : "identifier",
                        syntax->name);
}

static struct node *check_callable(struct checker *checker, const struct syntax *syntax,
                                   bool is_wanted)
{
    const struct macro *macro = find_macro(checker, syntax);
    if (macro)
        return expand(checker, macro, syntax, false, is_wanted);
    const struct builtin *builtin = find_builtin(checker, syntax->name, syntax->children.count);
    return builtin ? check_builtin(checker, builtin, syntax, is_wanted) : NULL;
}

struct node *check_call(struct checker *checker, const struct syntax *syntax, bool is_wanted)
{
    struct node *node = check_callable(checker, syntax, is_wanted);
    if (!node)
        refuse_name(checker, syntax);
    return node;
}

/* arg0 and sarg0, and their followers. */
static struct node *check_numbered_argument(struct checker *checker, const struct syntax *syntax)
{
    bool is_stacked = *syntax->name == 's';
    const char *digits = string_after(syntax->name + is_stacked, "arg");
    if (!digits || !*digits || strspn(digits, "0123456789") != strlen(digits))
        return NULL;
    struct span span = checker_span(checker, syntax);
    struct node *node =
        check_argument(checker, span, is_stacked ? ARGUMENTS_STACKED : ARGUMENTS_NUMBERED,
                       strtoul(digits, NULL, 10), NULL);
    if (!node)
        diagnose_error_hint(checker->diagnostics, span,
                            signature_with_named(checker_signature(checker, span))->has_named
                                ? "Its arguments have names, as in args.NAME; sonde -lv lists them."
                                : NULL,
                            "%s has no %s", checker_target(checker)->name, syntax->name);
    return node;
}

static struct node *check_c_constant(struct checker *checker, const struct syntax *syntax)
{
    const struct environment *environment = checker->options->environment;
    struct span span = checker_span(checker, syntax);
    uint64_t value;
    const struct type *type = c_find_enumerator(checker->definitions, syntax->name, &value);
    if (!type)
        type = environment->find_enumerator(environment->self, checker_target(checker),
                                            syntax->name, &value);
    if (type) {
        /* As in bpftrace, an enumerator has 64 bits, whatever its enum has. */
        struct type *wide = type_copy(checker->arena, type);
        wide->size = WORD_SIZE;
        return node_constant(checker, span, wide, value);
    }
    type = c_find_constant(checker->definitions, syntax->name, &value);
    return type ? node_literal(checker, span, value, type->is_signed && (int64_t)value < 0) : NULL;
}

struct node *check_name(struct checker *checker, const struct syntax *syntax, bool is_wanted)
{
    struct scope *scope = checker->place.scope;
    const struct binding *binding = scope_binding(scope, syntax->name);
    struct node *node;
    if (binding) {
        checker->place.scope = scope->expansion->caller;
        node = check_any(checker, binding->argument, is_wanted);
        checker->place.scope = scope;
    } else if (!(node = check_callable(checker, syntax, is_wanted)) &&
               !(node = check_numbered_argument(checker, syntax)) &&
               !(node = check_c_constant(checker, syntax))) {
        refuse_name(checker, syntax);
    }
    return node;
}
