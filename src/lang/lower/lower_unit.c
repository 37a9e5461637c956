/*
 * One BPF program for each set of targets that run the same actions. All the actions on one event
 * are in one program, which keeps them in the script's order and attaches once.
 */
#include <string.h>

#include "base/memory.h"
#include "lang/limits.h"
#include "lang/lower/lowerer.h"

typedef VECTOR(const struct variant *) variant_vector;

/* One event and what runs on it; then one program and the events that share it. */
struct group {
    variant_vector variants;
    target_vector targets;
};

typedef VECTOR(struct group *) group_vector;

static const struct family_traits *family_of(const struct lowerer *lowerer)
{
    return lowerer->targets->items[0]->family;
}

static void begin_root(struct lowerer *lowerer, const struct span *span)
{
    lowerer->root = lowerer->function = ir_function_new(lowerer->arena, FUNCTION_ROOT);
    lowerer->root->origin = span;
    lowerer->root->result_without_scratch = family_of(lowerer)->result_code;
    lowerer->frame_used = 0;
}

static void begin_frame(struct lowerer *lowerer, const struct variant *variant)
{
    lowerer->frame_used = 0;
    frame_allocate(lowerer, variant->copies_sample ? SAMPLE_COPY_SIZE : 0);
}

static void skip_unless_live(struct lowerer *lowerer, ir_label label)
{
    struct ir_function *function = lowerer->function;
    ir_branch(function, BPF_JEQ, ir_load(function, control_field(is_live), WORD_SIZE),
              ir_constant(0), label);
}

/*
 * The runtime can wait for the actions in progress, so that none is seen half done at exit or at
 * a clear(). Only an action for which that could matter pays for being counted.
 */
static bool needs_counting(const struct lowerer *lowerer, const struct variant *variant)
{
    bool touches_epoch = false;
    vector_each (map, &variant->updated_maps)
        touches_epoch |= (*map)->has_epoch;
    return family_of(lowerer)->phase == PHASE_LIVE && (variant->effect_count > 1 || touches_epoch);
}

static void count_busy(struct lowerer *lowerer, int change)
{
    struct program *program = lowerer->program;
    if (!program->busy)
        program->busy =
            globals_reserve(lowerer, (size_t)program->cpu_count * CACHE_LINE, CACHE_LINE);
    struct operand cpu = ir_helper(lowerer->function, get_smp_processor_id, IR_NO_ARGUMENTS);
    ir_atomic(lowerer->function, BPF_ADD, globals_stripe(lowerer, program->busy, CACHE_LINE, cpu),
              ir_constant(change));
}

static void lower_action(struct lowerer *lowerer, const struct variant *variant)
{
    bool is_counted = needs_counting(lowerer, variant);
    lowerer->finish = ir_label_new(lowerer->function);
    begin_frame(lowerer, variant);
    if (is_counted) {
        count_busy(lowerer, 1);
        skip_unless_live(lowerer, lowerer->finish);
    }
    lower_place(lowerer, variant->body);
    ir_place(lowerer->function, lowerer->finish);
    if (is_counted)
        count_busy(lowerer, -1);
}

/* In a function of its own, so that a run that the predicate rejects sets nothing up for it. */
static void lower_guarded_action(struct lowerer *lowerer, const struct variant *variant)
{
    struct ir_function *main = lowerer->function;
    ir_label skip = lowerer->finish = ir_label_new(main);
    begin_frame(lowerer, variant);
    if (variant->predicate)
        lower_branch(lowerer, variant->predicate, false, skip);
    begin_root(lowerer, &variant->block->span);
    lower_action(lowerer, variant);
    ir_return(lowerer->function, 0);
    lowerer->instruction_count += lowerer->function->instructions.count;
    ir_call(main, lowerer->function);
    lowerer->root = lowerer->function = main;
    ir_place(main, skip);
}

static struct ir_function *lower_main(struct lowerer *lowerer, const variant_vector *variants)
{
    const struct family_traits *family = family_of(lowerer);
    const struct variant *first = variants->items[0];
    bool filters = lowerer->options->pid && family->phase == PHASE_LIVE && !family->follows_pid;
    begin_root(lowerer, &first->block->span);
    struct ir_function *main = lowerer->function;
    ir_label done = ir_label_new(main);
    if (family->phase == PHASE_LIVE)
        skip_unless_live(lowerer, done);
    /* The kernel ends an iteration with a run that has no object. */
    if (family->phase == PHASE_ITERATOR)
        ir_branch(main, BPF_JEQ, lower_context_word(lowerer, WORD_SIZE), ir_constant(0), done);
    if (filters)
        ir_branch(main, BPF_JNE, lower_pid(lowerer), ir_constant(lowerer->options->pid), done);
    if (variants->count == 1 && !first->predicate && !filters)
        lower_action(lowerer, first);
    else
        vector_each (variant, variants)
            lower_guarded_action(lowerer, *variant);
    ir_place(main, done);
    ir_return(main, family->result_code);
    return main;
}

static void check_kernel_limits(struct lowerer *lowerer, const struct unit *unit)
{
    bool *is_used = arena_array(lowerer->arena, bool, lowerer->program->kernel_maps.count);
    size_t maps = FIXED_MAPS;
    vector_each (instruction, &unit->code.instructions) {
        if (instruction->code != (BPF_LD | BPF_DW) || instruction->src_reg != BPF_PSEUDO_MAP_IDX)
            continue;
        maps += instruction->imm >= FIXED_MAPS && !is_used[instruction->imm];
        is_used[instruction->imm] = true;
    }
    if (maps > LIMIT_MAPS)
        diagnose_error(lowerer->diagnostics, unit->span,
                       "the kernel lets one probe use at most %d maps with keys, and this uses %zu",
                       LIMIT_MAPS - FIXED_MAPS, maps - FIXED_MAPS);
    if (unit->code.function_starts.count > LIMIT_FUNCTIONS)
        diagnose_error(lowerer->diagnostics, unit->span,
                       "the kernel lets one probe have at most %d actions, loops, searches of long "
                       "strings and reads of aggregations, and this has %zu",
                       LIMIT_FUNCTIONS - 1, unit->code.function_starts.count - 1);
    if (unit->code.instructions.count > LIMIT_INSTRUCTIONS)
        diagnose_error(lowerer->diagnostics, unit->span, "this probe has more than %d instructions",
                       LIMIT_INSTRUCTIONS);
}

static bool calls_task_helper(const struct code *code)
{
    static const enum bpf_func_id helpers[] = {
        BPF_FUNC_get_current_pid_tgid,  BPF_FUNC_get_ns_current_pid_tgid,
        BPF_FUNC_get_current_uid_gid,   BPF_FUNC_get_current_comm,
        BPF_FUNC_get_current_task,      BPF_FUNC_get_current_task_btf,
        BPF_FUNC_get_current_cgroup_id, BPF_FUNC_get_stack,
        BPF_FUNC_send_signal,           BPF_FUNC_send_signal_thread,
        BPF_FUNC_probe_write_user};
    vector_each (instruction, &code->instructions)
        for (size_t i = 0; instruction->code == (BPF_JMP | BPF_CALL) && i < COUNT_OF(helpers); i++)
            if (instruction->src_reg == 0 && instruction->imm == (int32_t)helpers[i])
                return true;
    return false;
}

#define keep_vector(arena, vector)                                                                 \
    ((vector)->items =                                                                             \
         arena_copy(arena, (vector)->items, (vector)->count * sizeof *(vector)->items))

static void lower_unit(struct lowerer *lowerer, const struct group *group)
{
    const struct compile_options *options = lowerer->options;
    struct program *program = lowerer->program;
    struct unit unit = {.span = group->variants.items[0]->block->span, .targets = group->targets};
    for (size_t i = 0; i < unit.targets.count; i++)
        unit.targets.items[i]->cookie = i;
    lowerer->targets = &group->targets;
    lowerer->instruction_count = 0;
    lowerer->uses_typed_arguments = lowerer->reads_context = false;
    struct code_options code_options = {program->cpu_count, offsetof(struct control, skipped_runs),
                                        options->dump_stages & DUMP_IR ? options->dump : NULL};
    if (options->dump_stages & (DUMP_IR | DUMP_CODE))
        text_printf(options->dump, "%s\n", unit.targets.items[0]->name);
    if (!code_generate(lowerer->arena, lower_main(lowerer, &group->variants), &code_options,
                       &unit.code))
        diagnose_error(lowerer->diagnostics, unit.span,
                       "this probe has more than 4000 numbers in use at once");
    unit.needs_typed_arguments = lowerer->uses_typed_arguments;
    unit.looks_at_task = lowerer->reads_context || calls_task_helper(&unit.code);
    check_kernel_limits(lowerer, &unit);
    if (options->dump_stages & DUMP_CODE)
        code_disassemble(options->dump, &unit.code);
    keep_vector(&program->arena, &unit.code.instructions);
    keep_vector(&program->arena, &unit.code.origins);
    keep_vector(&program->arena, &unit.code.function_starts);
    arena_push(&program->arena, &program->units, unit);
    lowerer->total_instruction_count += unit.code.instructions.count;
    if (lowerer->total_instruction_count > LIMIT_TOTAL_INSTRUCTIONS)
        diagnose_error(lowerer->diagnostics, unit.span,
                       "with this probe the script has more than %d instructions",
                       LIMIT_TOTAL_INSTRUCTIONS);
    arena_free(lowerer->arena);
}

static struct group *group_for(struct arena *arena, struct table *table, group_vector *groups,
                               const void *key, size_t size)
{
    void **place = table_place(arena, table, key, size);
    if (!*place)
        arena_push(arena, groups, *place = arena_new(arena, struct group));
    return *place;
}

/* What the runtime runs by itself stays apart, as it needs each one's result or can spare nothing.
 */
static bool is_merged(const struct target *target)
{
    return target->family->phase == PHASE_LIVE;
}

static group_vector group_by_event(struct lowerer *lowerer)
{
    struct arena *arena = &lowerer->program->arena;
    struct table by_name = {0};
    group_vector events = {0};
    vector_each (variant, &lowerer->tree->variants) {
        vector_each (entry, &(*variant)->targets) {
            struct target *target = *entry;
            const char *key = is_merged(target) ? target->identity ? target->identity : target->name
                                                : arena_format(arena, "%zu", events.count);
            struct group *event = group_for(arena, &by_name, &events, key, strlen(key));
            if (event->targets.count == 0)
                arena_push(arena, &event->targets, target);
            if (event->variants.count == 0 ||
                event->variants.items[event->variants.count - 1]->block != (*variant)->block)
                arena_push(arena, &event->variants, *variant);
        }
    }
    return events;
}

/* Targets can share a program that asks which of them it is on only if they can tell it. */
static bool can_share(const struct group *event)
{
    bool asks = false;
    vector_each (variant, &event->variants)
        asks |= (*variant)->asks_for_target;
    const struct target *target = event->targets.items[0];
    return is_merged(target) && (!asks || target->family->has_cookie || target->family->key);
}

void lower_program(struct lowerer *lowerer)
{
    struct arena *arena = &lowerer->program->arena;
    group_vector events = group_by_event(lowerer), units = {0};
    struct table by_variants = {0};
    vector_each (entry, &events) {
        const struct group *event = *entry;
        struct group *unit = can_share(event)
                                 ? group_for(arena, &by_variants, &units, event->variants.items,
                                             event->variants.count * sizeof(void *))
                                 : group_for(arena, &by_variants, &units, &event, sizeof event);
        unit->variants = event->variants;
        arena_push(arena, &unit->targets, event->targets.items[0]);
    }
    uint64_t most = lowerer->program->settings.max_bpf_progs;
    if (units.count > most)
        diagnose_error_hint(
            lowerer->diagnostics, units.items[most]->variants.items[0]->block->span,
            "You can increase the limit through the BPFTRACE_MAX_BPF_PROGS environment variable.",
            "Your program is trying to generate more than %zu BPF programs, which exceeds the "
            "current limit of %llu",
            units.count - 1, (unsigned long long)most);
    layout_maps(lowerer);
    vector_each (unit, &units)
        lower_unit(lowerer, *unit);
    layout_finish(lowerer);
}
