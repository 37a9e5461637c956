/* What the probe itself can tell: its name, arguments, registers and stacks. */
#include <string.h>

#include "base/memory.h"
#include "lang/builtins/builtin.h"
#include "lang/check/checker.h"
#include "lang/lower/lowerer.h"
#include "system/architecture.h"

enum { MOST_FRAMES = 127 };

static const struct type type_symbol = {.kind = TYPE_SYMBOL, .size = sizeof(struct symbol_value)};

static const struct family_traits *family_of(const struct checker *checker)
{
    return checker_target(checker)->family;
}

static bool has_registers(const struct family_traits *family)
{
    return family->context == CONTEXT_REGISTERS || family->context == CONTEXT_SAMPLE;
}

static struct node *check_arguments(struct checker *checker, struct node *call,
                                    const struct syntax *written)
{
    (void)written;
    check_argument(checker, call->span, ARGUMENTS_NAMED, 0, "");
    const argument_vector *named = &checker_signature(checker, call->span)->named;
    struct node **members = arena_array(checker->arena, struct node *, named->count);
    const char **names = arena_array(checker->arena, const char *, named->count);
    size_t count = 0;
    vector_each (argument, named) {
        if (argument->location.kind == LOCATION_NONE)
            continue;
        names[count] = argument->name;
        members[count++] = check_argument(checker, call->span, ARGUMENTS_NAMED, 0, argument->name);
    }
    checker->dependence.on_all_arguments = true;
    return node_composite(checker, call->span, members, names, count);
}

static struct node *check_result(struct checker *checker, struct node *call,
                                 const struct syntax *written)
{
    (void)written;
    struct node *result = check_argument(checker, call->span, ARGUMENTS_RESULT, 0, NULL);
    if (!result)
        diagnose_error_hint(checker->diagnostics, call->span,
                            "kretprobe, uretprobe and fexit probes have one; "
                            "tracepoint:syscalls:sys_exit_* has args.ret.",
                            "%s has no retval", checker_target(checker)->name);
    return result;
}

static struct node *check_context(struct checker *checker, struct node *call,
                                  const struct syntax *written)
{
    (void)written;
    const struct signature *signature = checker_signature(checker, call->span);
    if (signature->why_no_context)
        diagnose_error_hint(checker->diagnostics, call->span, signature->why_no_context,
                            "%s has no ctx here", checker_target(checker)->name);
    const struct type *type = signature->context;
    call->type = type_pointer(checker->arena, type ? type : &type_void);
    checker->variant->copies_sample = family_of(checker)->context == CONTEXT_SAMPLE;
    return call;
}

/* The kernel rewrites reads of a sample's context, so an address must be that of a copy. */
static struct value lower_context(struct lowerer *lowerer, const struct node *call)
{
    bool is_sample = lowerer->targets->items[0]->family->context == CONTEXT_SAMPLE;
    for (int64_t at = 0; is_sample && at < SAMPLE_COPY_SIZE; at += WORD_SIZE)
        ir_store(lowerer->function, ir_frame(at), lower_context_word(lowerer, at), WORD_SIZE);
    return value_scalar(call->type,
                        ir_forget(lowerer->function, is_sample ? ir_frame(0) : ir_context(0)));
}

static struct node *check_register(struct checker *checker, struct node *call,
                                   const struct syntax *written)
{
    (void)written;
    int offset = architecture_register_offset(node_child(call, 0)->bytes);
    if (!has_registers(family_of(checker)))
        check_error(checker, call->span, "a %s probe has no registers", family_of(checker)->name);
    if (offset < 0)
        check_error(checker, call->span, "'%s' is not a valid register on this architecture",
                    node_child(call, 0)->bytes);
    call->value = offset;
    return call;
}

static struct value lower_register(struct lowerer *lowerer, const struct node *call)
{
    return value_scalar(call->type, lower_context_word(lowerer, (int64_t)call->value));
}

static struct value lower_user_mode(struct lowerer *lowerer, const struct node *call)
{
    const struct family_traits *family = lowerer->targets->items[0]->family;
    if (family->context != CONTEXT_SAMPLE)
        return value_scalar(call->type,
                            ir_constant(family->is_user || family->phase != PHASE_LIVE));
    struct operand mode = ir_arithmetic(lowerer->function, BPF_AND,
                                        lower_context_word(lowerer, ARCHITECTURE_MODE_REGISTER),
                                        ir_constant(ARCHITECTURE_USER_MODE_MASK));
    return value_scalar(call->type, lower_test(lowerer, BPF_JNE, mode, ir_constant(0)));
}

static struct node *check_probe_type(struct checker *checker, struct node *call,
                                     const struct syntax *written)
{
    (void)written;
    return node_string(checker, call->span, family_of(checker)->name);
}

static struct node *check_probe(struct checker *checker, struct node *call,
                                const struct syntax *written)
{
    (void)written;
    if (checker->block_targets->count == 1)
        return node_string(checker, call->span, checker_target(checker)->name);
    size_t longest = 0;
    vector_each (target, checker->block_targets)
        longest = strlen((*target)->name) > longest ? strlen((*target)->name) : longest;
    call->type = type_string(checker->arena, longest + 1);
    checker->variant->asks_for_target = true;
    return call;
}

/* Which of the program's targets this run is for. */
static struct operand index_of_target(struct lowerer *lowerer, const struct node *call)
{
    const target_vector *targets = lowerer->targets;
    const struct location *location = targets->items[0]->family->key;
    if (targets->count == 1)
        return ir_constant(0);
    if (!location)
        return ir_helper(lowerer->function, get_attach_cookie, ir_context(0));
    uint32_t last = 0;
    vector_each (target, targets)
        last = (*target)->key > last ? (*target)->key : last;
    uint64_t *indexes = arena_array(lowerer->arena, uint64_t, last + 1);
    for (size_t i = 0; i < targets->count; i++)
        indexes[targets->items[i]->key] = i;
    struct node key = *call;
    key.type = type_integer(4, false);
    key.argument = &(struct argument){.type = key.type, .location = *location};
    struct operand offset = ir_arithmetic(
        lowerer->function, BPF_MUL, lower_argument(lowerer, &key).operand, ir_constant(WORD_SIZE));
    struct operand table = globals_constant(lowerer, indexes, (last + 1) * sizeof *indexes);
    return ir_load(lowerer->function,
                   ir_index_words(lowerer->function, table, offset, last * WORD_SIZE), WORD_SIZE);
}

/* This target's row of a table that has one for each target of the program. */
static struct operand row_of_target(struct lowerer *lowerer, const struct node *call,
                                    const void *table, uint32_t row_size)
{
    struct ir_function *function = lowerer->function;
    size_t count = lowerer->targets->count;
    struct operand index = index_of_target(lowerer, call);
    return ir_index(function, globals_constant(lowerer, table, count * row_size),
                    ir_arithmetic(function, BPF_MUL, index, ir_constant(row_size)),
                    (count - 1) * row_size);
}

static struct value lower_probe(struct lowerer *lowerer, const struct node *call)
{
    uint32_t row_size = type_slot_size(call->type);
    char *table = arena_allocate(lowerer->arena, lowerer->targets->count * row_size);
    for (size_t i = 0; i < lowerer->targets->count; i++)
        strncpy(table + i * row_size, lowerer->targets->items[i]->name, row_size - 1);
    return value_copy(lowerer,
                      value_stored(call->type, row_of_target(lowerer, call, table, row_size)),
                      call->type);
}

static struct node *check_function(struct checker *checker, struct node *call,
                                   const struct syntax *written)
{
    (void)written;
    if (checker_target(checker)->function)
        checker->variant->asks_for_target = true;
    else if (!has_registers(family_of(checker)))
        check_error(checker, call->span, "a %s probe is in no function; `probe` gives its name",
                    family_of(checker)->name);
    return call;
}

static struct value symbol_at(struct lowerer *lowerer, struct operand address,
                              struct operand process)
{
    return value_words(lowerer, &type_symbol, (struct operand[]){address, process}, 2);
}

/* The probe's own name for its function is exact, and needs no symbol table. */
static struct value lower_function(struct lowerer *lowerer, const struct node *call)
{
    struct ir_function *function = lowerer->function;
    if (!lowerer->targets->items[0]->function) {
        struct operand address = lower_context_word(lowerer, ARCHITECTURE_INSTRUCTION_POINTER);
        struct operand in_user_space = ir_arithmetic(
            function, BPF_XOR, ir_arithmetic(function, BPF_ARSH, address, ir_constant(63)),
            ir_constant(-1));
        return symbol_at(lowerer, address,
                         ir_arithmetic(function, BPF_AND, lower_process(lowerer), in_user_space));
    }
    uint64_t *labels = arena_array(lowerer->arena, uint64_t, lowerer->targets->count);
    for (size_t i = 0; i < lowerer->targets->count; i++)
        labels[i] = globals_label(lowerer, lowerer->targets->items[i]->function);
    return symbol_at(lowerer,
                     ir_load(function, row_of_target(lowerer, call, labels, WORD_SIZE), WORD_SIZE),
                     ir_constant((int64_t)PROCESS_LABEL));
}

static struct value lower_symbol(struct lowerer *lowerer, const struct node *call)
{
    struct operand address = lower_scalar(lowerer, node_child(call, 0));
    return symbol_at(lowerer, address,
                     call->call->builtin->variant ? lower_process(lowerer)
                                                  : ir_constant(PROCESS_KERNEL));
}

static uint32_t frame_size(const struct type *stack)
{
    return stack->stack_mode == STACK_BUILD_ID ? sizeof(struct bpf_stack_build_id) : WORD_SIZE;
}

static void check_stack_option(struct checker *checker, const struct syntax *option,
                               struct type *stack)
{
    const char *word = checker_word(checker, option);
    for (int mode = 0; word && stack_mode_names[mode]; mode++) {
        if (string_equal(word, stack_mode_names[mode])) {
            stack->stack_mode = mode;
            return;
        }
    }
    const struct node *limit = check_constant(checker, option);
    if (limit->value == 0 || limit->value > 1024)
        check_error(checker, limit->span, "a stack can be limited to from 1 to 1024 frames");
    stack->count = limit->value;
}

static struct node *check_stack(struct checker *checker, struct node *call,
                                const struct syntax *written)
{
    struct type stack = {TYPE_STACK, .count = MOST_FRAMES, .is_user = call->call->builtin->variant,
                         .stack_mode = checker->program->settings.stack_mode};
    vector_each (option, &written->children)
        check_stack_option(checker, *option, &stack);
    if (!stack.is_user && stack.stack_mode == STACK_BUILD_ID)
        stack.stack_mode = STACK_BPFTRACE;
    stack.size = sizeof(struct stack_value) + stack.count * frame_size(&stack);
    call->type = type_copy(checker->arena, &stack);
    return call;
}

static void write_stack(struct lowerer *lowerer, const struct value *value, struct destination to)
{
    struct ir_function *function = lowerer->function;
    const struct type *type = value->type;
    int flags = (type->is_user ? BPF_F_USER_STACK : 0) |
                (type->stack_mode == STACK_BUILD_ID ? BPF_F_USER_BUILD_ID : 0);
    ir_store(function, ir_at(to.address, offsetof(struct stack_value, process)), value->operand,
             WORD_SIZE);
    struct operand length =
        ir_helper(function, get_stack, ir_context(0), ir_at(to.address, sizeof(struct stack_value)),
                  ir_constant(type->count * frame_size(type)), ir_constant(flags));
    ir_store(function, to.address, length, WORD_SIZE);
    if (to.is_padded)
        memory_zero(lowerer, ir_at(to.address, type->size), to.type->size - type->size);
}

static struct value lower_stack(struct lowerer *lowerer, const struct node *call)
{
    return value_deferred(
        call, call->type->is_user ? lower_process(lowerer) : ir_constant(PROCESS_KERNEL),
        ir_constant(0), write_stack);
}

static struct node *check_stack_depth(struct checker *checker, struct node *call,
                                      const struct syntax *written)
{
    (void)written;
    if (node_child(call, 0)->type->kind != TYPE_STACK)
        check_error(checker, call->span,
                    "len() takes a map or a stack; strlen() measures a string");
    return call;
}

static struct value lower_stack_depth(struct lowerer *lowerer, const struct node *call)
{
    struct ir_function *function = lowerer->function;
    struct value stack = lower_value(lowerer, node_child(call, 0));
    struct operand length =
        ir_load(function, value_settle(lowerer, stack, stack.type).operand, WORD_SIZE);
    struct operand is_valid = lower_test(lowerer, BPF_JSGT, length, ir_constant(0));
    return value_scalar(call->type,
                        ir_arithmetic(function, BPF_DIV,
                                      ir_arithmetic(function, BPF_MUL, length, is_valid),
                                      ir_constant(frame_size(stack.type))));
}

static struct node *check_override(struct checker *checker, struct node *call,
                                   const struct syntax *written)
{
    (void)written;
    if (!string_equal(family_of(checker)->name, "kprobe"))
        check_error(checker, call->span, "override() can be used only in a kprobe");
    return call;
}

static struct value lower_override(struct lowerer *lowerer, const struct node *call)
{
    ir_helper(lowerer->function, override_return, ir_context(0),
              lower_scalar(lowerer, node_child(call, 0)));
    return (struct value){0};
}

const struct builtin context_builtins[] = {
    {"args", "", "args.NAME or args", "The probe's arguments by name.", .check = check_arguments},
    {"retval", "", "retval", "What the function returned.", .check = check_result},
    {"ctx", "", "ctx", "A pointer to the probe's raw context.", .check = check_context,
     .lower = lower_context},
    {"reg", "S", "reg(name)", "A register of the CPU.", &type_uint64, check_register,
     .lower = lower_register},
    {"usermode", "", "usermode", "1 if the CPU was running user code, else 0.", &type_uint32,
     .lower = lower_user_mode},
    {"probe", "", "probe", "The probe's full name.", .check = check_probe, .lower = lower_probe},
    {"name", "", "name", .check = check_probe, .lower = lower_probe, .is_hidden = true},
    {"probetype", "", "probetype", "The probe's family.", .check = check_probe_type},
    {"func", "", "func", "The function that the probe is in, for printing.", &type_symbol,
     check_function, .lower = lower_function},
    {"ksym", "p", "ksym(address)", "The kernel's name for an address, for printing.", &type_symbol,
     .lower = lower_symbol},
    {"sym", "p", "sym(address)", .result = &type_symbol, .lower = lower_symbol, .is_hidden = true},
    {"usym", "p", "usym(address)", "The process's name for an address, for printing.", &type_symbol,
     .lower = lower_symbol, .variant = true},
    {"kstack", "|ww", "kstack([mode], [limit])", "The kernel's stack.", .check = check_stack,
     .lower = lower_stack},
    {"stack", "|ww", "stack", .check = check_stack, .lower = lower_stack, .is_hidden = true},
    {"ustack", "|ww", "ustack([mode], [limit])",
     "The thread's stack in user space, by frame pointers.", .check = check_stack,
     .lower = lower_stack, .variant = true},
    {"__stack_depth", "v", "len(stack)", .result = &type_int64, .check = check_stack_depth,
     .lower = lower_stack_depth, .is_hidden = true},
    {"override", "i", "override(result)", "Skips the function, which returns the result instead.",
     .check = check_override, .lower = lower_override, .is_unsafe = true, .has_effects = true},
    {0},
};
