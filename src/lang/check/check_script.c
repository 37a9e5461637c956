/* The passes of inference, and the sharing of one variant among the targets that allow it. */
#include <string.h>

#include "lang/check/checker.h"

const struct target *checker_target(const struct checker *checker)
{
    return checker->variant->targets.items[0];
}

static const struct signature *describe(struct checker *checker, const struct target *target,
                                        struct failure *failure)
{
    void **place = table_place(checker->lasting, &checker->signatures, &target, sizeof target);
    const struct environment *environment = checker->options->environment;
    if (!*place)
        *place = (void *)environment->describe(environment->self, target, failure);
    return *place;
}

const struct signature *checker_signature(struct checker *checker, struct span span)
{
    struct failure failure;
    const struct signature *signature = describe(checker, checker_target(checker), &failure);
    if (!signature)
        check_error(checker, span, "%s", failure.message);
    return signature;
}

static const struct argument *find_argument(const struct signature *signature,
                                            enum argument_list list, size_t number,
                                            const char *name)
{
    if (list == ARGUMENTS_RESULT)
        return signature->result.type ? &signature->result : NULL;
    if (list != ARGUMENTS_NAMED) {
        const argument_vector *vector =
            list == ARGUMENTS_STACKED ? &signature->stacked : &signature->numbered;
        return number < vector->count ? &vector->items[number] : NULL;
    }
    vector_each (argument, &signature_with_named(signature)->named) {
        if (!string_equal(argument->name, name))
            continue;
        if (argument->complete)
            argument->complete(argument);
        argument->complete = NULL;
        return argument;
    }
    const struct argument *result = &signature->result;
    return result->name && string_equal(result->name, name) ? result : NULL;
}

struct node *check_argument(struct checker *checker, struct span span, enum argument_list list,
                            size_t number, const char *name)
{
    const struct signature *signature = checker_signature(checker, span);
    if (list == ARGUMENTS_NAMED && !signature_with_named(signature)->has_named)
        diagnose_error_hint(checker->diagnostics, span, signature->why_no_named, "%s has no args",
                            checker_target(checker)->name);
    const struct argument *argument = find_argument(signature, list, number, name);
    if (!argument)
        return NULL;
    if (argument->location.kind == LOCATION_NONE)
        check_error(checker, span, "this argument of %s is not in a place where it can be read",
                    checker_target(checker)->name);
    arena_push(checker->arena, &checker->dependence.arguments, {list, number, argument});
    struct node *node = node_new(checker, NODE_ARGUMENT, span, argument->type);
    node->argument = argument;
    return node;
}

static bool is_same_argument(const struct argument *ours, const struct argument *theirs)
{
    if (!theirs)
        return false;
    struct location left = ours->location, right = theirs->location;
    return left.kind == right.kind && left.offset == right.offset && left.base == right.base &&
           left.index == right.index && left.scale == right.scale && left.size == right.size &&
           left.is_signed == right.is_signed && type_equal(ours->type, theirs->type);
}

static bool can_share(struct checker *checker, const struct variant *variant,
                      const struct dependence *dependence, const struct target *target)
{
    const struct target *first = variant->targets.items[0];
    if (first->family != target->family || dependence->on_identity ||
        !first->function != !target->function)
        return false;
    if (!dependence->arguments.count && !dependence->on_all_arguments)
        return true;
    struct failure ignored;
    const struct signature *ours = describe(checker, first, &ignored);
    const struct signature *theirs = describe(checker, target, &ignored);
    if (!ours || !theirs ||
        (dependence->on_all_arguments &&
         ours->named.count != signature_with_named(theirs)->named.count))
        return false;
    vector_each (use, &dependence->arguments)
        if (!is_same_argument(use->argument,
                              find_argument(theirs, use->list, use->number, use->argument->name)))
            return false;
    return true;
}

static struct node *check_predicate(struct checker *checker, const struct syntax *predicate)
{
    struct node *node = check_guarded(checker, predicate, true);
    if (node && (type_is_scalar(node->type) || node->type->kind == TYPE_STRING))
        return require_condition(checker, node);
    /* A block lacks its value while a statement in it fails, which another pass may mend. */
    if (!node || checker->has_failed)
        return NULL;
    check_fatal(checker, node->span, "Invalid type for predicate: %s",
                checker_type_name(checker, node->type));
}

static struct variant *check_variant(struct checker *checker, const struct action_block *block,
                                     struct target *target)
{
    struct variant *variant = checker->variant = arena_new(checker->arena, struct variant);
    struct scope scope;
    variant->block = block;
    arena_push(checker->arena, &variant->targets, target);
    checker->dependence = (struct dependence){0};
    checker->place = (struct checker_place){0};
    scope_enter(checker, &scope, target, NULL);
    if (block->predicate)
        variant->predicate = check_predicate(checker, block->predicate);
    variant->body = check_guarded(checker, block->body, false);
    checker->place.scope = NULL;
    arena_push(checker->arena, &checker->tree->variants, variant);
    return variant;
}

static void check_action_block(struct checker *checker, const struct action_block *block,
                               const target_vector *targets)
{
    /* Looking further back would make thousands of unlike targets take quadratic time. */
    enum { MOST_CANDIDATES = 64 };
    VECTOR(struct candidate {
        struct variant *variant;
        struct dependence dependence;
    })
    candidates = {0};
    checker->block_targets = targets;
    vector_each (target, targets) {
        struct variant *shared = NULL;
        for (size_t i = 0; i < candidates.count && i < MOST_CANDIDATES && !shared; i++) {
            const struct candidate *candidate = &candidates.items[candidates.count - 1 - i];
            if (can_share(checker, candidate->variant, &candidate->dependence, *target))
                shared = candidate->variant;
        }
        if (shared) {
            arena_push(checker->arena, &shared->targets, *target);
            continue;
        }
        struct variant *variant = check_variant(checker, block, *target);
        arena_push(checker->arena, &candidates, {variant, checker->dependence});
    }
}

static void run_pass(struct checker *checker, const target_vector *targets_by_block)
{
    arena_free(checker->arena);
    checker->pass++;
    checker->node_count = checker->hoist_searches = 0;
    checker->has_changed = checker->has_failed = checker->wants_guesses = false;
    *checker->tree = (struct tree){0};
    checker->diagnostics->warnings = (__typeof__(checker->diagnostics->warnings)){0};
    for (size_t i = 0; i < checker->script->blocks.count; i++)
        check_action_block(checker, &checker->script->blocks.items[i], &targets_by_block[i]);
}

static const char *list_named_parameters(struct checker *checker, bool in_full)
{
    const char *list =
        checker->named_parameters.count ? "expected program options:" : "the script has no options";
    vector_each (parameter, &checker->named_parameters) {
        bool is_described = in_full && *parameter->description;
        list = arena_format(checker->arena, "%s%s--%s%s%s", list, in_full ? "\n    " : " ",
                            parameter->name, is_described ? ": " : "",
                            is_described ? parameter->description : "");
    }
    return list;
}

static void check_named_parameters(struct checker *checker)
{
    vector_each (given, &checker->options->named_parameters) {
        const char *name = arena_copy(checker->arena, *given + 2, strcspn(*given + 2, "="));
        bool is_known = false, is_help = string_equal(name, "help");
        vector_each (parameter, &checker->named_parameters)
            is_known |= string_equal(parameter->name, name);
        if (!is_known)
            diagnose_error_hint(checker->diagnostics, (struct span){0},
                                list_named_parameters(checker, is_help),
                                is_help ? "the script was not run, as it was given --%s"
                                        : "unexpected program command line options: --%s",
                                name);
    }
}

void check_script(struct checker *checker, const target_vector *targets_by_block)
{
    struct diagnostics *diagnostics = checker->diagnostics;
    const struct diagnostics before = *diagnostics;
    check_index_callables(checker);
    check_map_declarations(checker);
    diagnostics->arena = checker->arena;
    do {
        checker->trusts_guesses |= checker->wants_guesses && !checker->has_changed;
        run_pass(checker, targets_by_block);
    } while (checker->has_changed || checker->wants_guesses);
    vector_each (warning, &before.warnings)
        arena_push(checker->arena, &diagnostics->warnings, *warning);
    if (checker->has_failed)
        diagnose_error_hint(diagnostics, checker->first_error.span, checker->first_error.hint, "%s",
                            checker->first_error.message);
    check_named_parameters(checker);
    check_maps_finish(checker);
}
