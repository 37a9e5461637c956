#include "lang/compile.h"

#include "base/pattern.h"
#include "lang/check/checker.h"
#include "lang/lower/lowerer.h"
#include "lang/syntax/parser.h"

struct compilation {
    const struct compile_options *options;
    struct program *program;
    struct diagnostics *diagnostics;
    struct parser parser;
    struct tree tree;
    struct arena unit_arena;
    bool has_failed;
};

static void parse(struct compilation *compilation)
{
    const struct compile_options *options = compilation->options;
    struct c_options c_options = {compilation->diagnostics, options->environment, options->files,
                                  options->include_directories};
    struct parser *parser = &compilation->parser;
    *parser =
        (struct parser){compilation->diagnostics, c_definitions_new(&c_options),
                        options->environment, options->files, .parameters = options->parameters};
    vector_each (include, &options->includes)
        c_include(parser->definitions, *include, (struct span){0});
    parse_source(parser, options->source);
    c_finish(parser->definitions);
    if (options->dump_stages & DUMP_SYNTAX)
        syntax_dump(options->dump, &parser->script);
}

static bool is_wanted(const struct compile_options *options, const struct target *target)
{
    enum phase phase = target->family->phase;
    if (phase == PHASE_BEGIN || phase == PHASE_END)
        return true;
    if ((phase == PHASE_TEST || phase == PHASE_BENCH) && phase != options->mode)
        return false;
    return !options->wants_probe || options->wants_probe(options->self, target->name);
}

static void report_missing(struct compilation *compilation, struct span span,
                           const struct search *search)
{
    enum policy policy = compilation->program->settings.missing_probes;
    if (policy == POLICY_ERROR)
        diagnose_error_hint(compilation->diagnostics, span, search->hint, "%s", search->message);
    if (policy == POLICY_WARN)
        diagnose_warning(compilation->diagnostics, span, "%s Skipping.", search->message);
}

static bool has_wildcard(const struct probe_pattern *pattern)
{
    vector_each (part, &pattern->parts)
        if (pattern_has_wildcard(*part))
            return true;
    return false;
}

/* `why` tells of a wildcard that matched nothing, which by itself is no fault; it may be NULL. */
static void report_no_targets(struct compilation *compilation, struct span span, const char *why)
{
    enum policy policy = compilation->program->settings.missing_probes;
    if (policy == POLICY_ERROR)
        diagnose_error_hint(compilation->diagnostics, span, why,
                            "Probe has no valid attach points.");
    if (policy == POLICY_WARN)
        diagnose_warning(compilation->diagnostics, span,
                         "Probe has no valid attach points. It is being removed which may cause "
                         "issues with program behavior.");
}

static void find_targets(struct compilation *compilation, const struct action_block *block,
                         target_vector *targets)
{
    const struct environment *environment = compilation->options->environment;
    struct diagnostics *diagnostics = compilation->diagnostics;
    const char *why = NULL;
    bool has_match = false;
    vector_each (pattern, &block->patterns) {
        struct search search = {.parts = pattern->parts};
        enum search_outcome outcome = environment->find_targets(environment->self, &search);
        if (search.warning && (outcome == SEARCH_FOUND ||
                               compilation->program->settings.missing_probes != POLICY_IGNORE))
            diagnose_warning(diagnostics, pattern->span, "%s", search.warning);
        if (outcome == SEARCH_INVALID)
            diagnose_error_hint(diagnostics, pattern->span, search.hint, "%s", search.message);
        if (outcome == SEARCH_MISSING && has_wildcard(pattern))
            why = arena_format(diagnostics->arena, "%s %s", search.message,
                               search.hint ? search.hint : "");
        else if (outcome == SEARCH_MISSING)
            report_missing(compilation, pattern->span, &search);
        has_match |= search.targets.count > 0;
        vector_each (target, &search.targets)
            if (is_wanted(compilation->options, *target))
                arena_push(diagnostics->arena, targets, *target);
    }
    if (!has_match)
        report_no_targets(compilation, block->span, why);
}

/* The sites of one USDT probe have one name, and count as one probe. */
static size_t count_probes(const target_vector *targets)
{
    size_t count = 0;
    for (size_t i = 0; i < targets->count; i++)
        count += i == 0 || !targets->items[i]->identity ||
                 !string_equal(targets->items[i]->name, targets->items[i - 1]->name);
    return count;
}

static target_vector *find_all_targets(struct compilation *compilation)
{
    struct program *program = compilation->program;
    const struct script *script = &compilation->parser.script;
    target_vector *by_block = arena_array(&program->arena, target_vector, script->blocks.count);
    for (size_t i = 0; i < script->blocks.count; i++) {
        struct span span = script->blocks.items[i].span;
        find_targets(compilation, &script->blocks.items[i], &by_block[i]);
        program->probe_count += count_probes(&by_block[i]);
        if (compilation->options->only_finds_targets)
            arena_push(&program->arena, &program->units,
                       {span, by_block[i], .code.scratch_size = 0});
        else if (program->probe_count > program->settings.max_probes)
            diagnose_error_hint(
                compilation->diagnostics, span,
                "Raise the limit with BPFTRACE_MAX_PROBES, but mind that so many probes can slow "
                "the machine a lot.",
                "Can't attach to %zu probes because it exceeds the current limit of %llu probes.",
                program->probe_count, (unsigned long long)program->settings.max_probes);
    }
    return by_block;
}

static void run_stages(struct compilation *compilation)
{
    const struct compile_options *options = compilation->options;
    struct program *program = compilation->program;
    struct diagnostics *diagnostics = compilation->diagnostics;
    parse(compilation);
    settings_gather(&program->settings, diagnostics, &compilation->parser.script,
                    options->variables);
    const target_vector *targets = find_all_targets(compilation);
    if (options->only_finds_targets)
        return;
    struct checker checker = {options,
                              diagnostics,
                              compilation->parser.definitions,
                              &compilation->parser.script,
                              program,
                              &program->arena,
                              &program->tree_arena,
                              diagnostics->escape,
                              .tree = &compilation->tree};
    check_script(&checker, targets);
    if (options->dump_stages & DUMP_TYPES)
        tree_dump(options->dump, &program->arena, &compilation->tree);
    struct lowerer lowerer = {options, diagnostics, program, &compilation->tree,
                              .arena = &compilation->unit_arena};
    lower_program(&lowerer);
}

bool compile(const struct compile_options *options, struct program *program,
             struct diagnostics *diagnostics)
{
    jmp_buf escape;
    *program = (struct program){.cpu_count = options->cpu_count};
    *diagnostics = (struct diagnostics){.arena = &program->arena, .escape = &escape};
    /* In the arena, as a local that changes has no certain value after longjmp. */
    struct compilation *compilation = arena_new(&program->arena, struct compilation);
    *compilation =
        (struct compilation){.options = options, .program = program, .diagnostics = diagnostics};
    if (setjmp(escape) == 0)
        run_stages(compilation);
    else
        compilation->has_failed = true;
    arena_free(&compilation->unit_arena);
    diagnostics->escape = NULL;
    return !compilation->has_failed;
}

void program_free(struct program *program)
{
    arena_free(&program->arena);
    arena_free(&program->tree_arena);
}
