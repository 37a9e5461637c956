/* Printing, and the other things that the runtime does for a probe. */
#include <string.h>

#include "lang/builtins/builtin.h"
#include "lang/check/checker.h"
#include "lang/lower/lowerer.h"

enum { MOST_DEBUG_ARGUMENTS = 12 }; /* the kernel's */

static struct node *note_output(struct checker *checker, struct node *call, enum event_kind kind)
{
    if (checker_target(checker)->family->is_pinned)
        check_error(checker, call->span, "a pinned iterator outlives sonde, and can only printf()");
    call->call->event.kind = kind;
    checker->variant->effect_count += 1 + checker->place.repeats;
    return call;
}

static struct node *fit_argument(struct checker *checker, const struct conversion *conversion,
                                 struct node *argument)
{
    const struct type *type = argument->type;
    bool is_text_pointer =
        type->kind == TYPE_POINTER && type->target->kind == TYPE_INTEGER && type->target->size == 1;
    if (conversion->letter == 's')
        return is_text_pointer || argument->is_parameter ? require_string(checker, argument)
                                                         : argument;
    bool takes_integer = format_takes_integer(conversion);
    if (takes_integer ? !type_is_scalar(type) : type->kind != TYPE_BUFFER)
        diagnose_error_hint(checker->diagnostics, argument->span, "%s prints a value of any type.",
                            "the format wants %s here, but this is %s",
                            takes_integer ? "an integer" : "a buffer",
                            checker_type_name(checker, type));
    return argument;
}

const struct format *check_format(struct checker *checker, struct node *call)
{
    const struct node *text = node_child(call, 0);
    const struct format *format = format_parse(checker->diagnostics, text->span, text->bytes);
    size_t wanted = format->conversions.count - 1, given = call->children.count - 1;
    if (wanted != given)
        check_error(
            checker, call->span, "%s: %s arguments for format string (%zu supplied, %zu expected)",
            call->call->builtin->name, given < wanted ? "Not enough" : "Too many", given, wanted);
    for (size_t i = 0; i < given; i++)
        call->children.items[i + 1] =
            fit_argument(checker, &format->conversions.items[i], node_child(call, i + 1));
    return format;
}

/* The variant is the kind of event. */
static struct node *check_formatted(struct checker *checker, struct node *call,
                                    const struct syntax *written)
{
    (void)written;
    call->call->event.format = check_format(checker, call);
    return note_output(checker, call, call->call->builtin->variant);
}

static struct value lower_event(struct lowerer *lowerer, const struct node *call)
{
    size_t first = call->call->event.format || call->call->event.text;
    size_t count = call->children.count > first ? call->children.count - first : 0;
    event_send(lowerer, call, call->call->event,
               count ? lower_children(lowerer, call, first) : NULL, count);
    return (struct value){0};
}

static struct node *check_print(struct checker *checker, struct node *call,
                                const struct syntax *written)
{
    const struct syntax *first = written->children.items[0];
    if (first->kind == SYNTAX_MAP && !first->children.items[0])
        return check_as_builtin(checker, "__print_map", written);
    if (written->children.count > 1)
        check_error(checker, call->span,
                    "only a whole map can be printed with a top and a divisor");
    return note_output(checker, node_add(checker, call, check_value(checker, first)), EVENT_PRINT);
}

static struct node *check_time(struct checker *checker, struct node *call,
                               const struct syntax *written)
{
    (void)written;
    call->call->event.text = call->children.count ? node_child(call, 0)->bytes : "%H:%M:%S\n";
    return note_output(checker, call, EVENT_TIME);
}

static struct node *check_join(struct checker *checker, struct node *call,
                               const struct syntax *written)
{
    (void)written;
    call->call->event.text = call->children.count > 1 ? node_child(call, 1)->bytes : " ";
    return note_output(checker, call, EVENT_JOIN);
}

/* The count is one more than there is room for if the list goes on. */
static struct value lower_join(struct lowerer *lowerer, const struct node *call)
{
    struct ir_function *function = lowerer->function;
    struct operand list = lower_scalar(lowerer, node_child(call, 0));
    const struct type *string = type_of_read_string(lowerer->arena, &lowerer->program->settings);
    struct field *fields = arena_array(lowerer->arena, struct field, 1 + JOIN_MOST);
    for (size_t i = 0; i <= JOIN_MOST; i++)
        fields[i].type = i ? string : &type_uint64;
    struct event event = call->call->event;
    event.payload = type_composite(lowerer->arena, TYPE_TUPLE, fields, 1 + JOIN_MOST);
    struct record record = event_open(lowerer, call, event);
    ir_label done = ir_label_new(function);
    for (int64_t i = 0; i <= JOIN_MOST; i++) {
        ir_store(function, record.payload, ir_constant(i), WORD_SIZE);
        struct value item = {VALUE_FOREIGN, &type_uint64,
                             ir_arithmetic(function, BPF_ADD, list, ir_constant(i * WORD_SIZE)),
                             .node = call};
        struct value text = {VALUE_FOREIGN, string, value_load(lowerer, item).operand,
                             .node = call};
        ir_branch(function, BPF_JEQ, text.operand, ir_constant(0), done);
        if (i < JOIN_MOST)
            value_store(
                lowerer, text,
                (struct destination){ir_at(record.payload, fields[i + 1].offset), string, false});
    }
    ir_store(function, record.payload, ir_constant(JOIN_MOST + 1), WORD_SIZE);
    ir_place(function, done);
    event_close(lowerer, record);
    return (struct value){0};
}

static struct node *check_exit(struct checker *checker, struct node *call,
                               const struct syntax *written)
{
    (void)checker, (void)written;
    call->diverges = true;
    return call;
}

static struct value lower_exit_call(struct lowerer *lowerer, const struct node *call)
{
    lower_exit(lowerer, call,
               call->children.count ? lower_scalar(lowerer, node_child(call, 0)) : ir_constant(0));
    return (struct value){0};
}

static struct node *check_unwatch(struct checker *checker, struct node *call,
                                  const struct syntax *written)
{
    (void)written;
    checker->tree->has_orders = true;
    return note_output(checker, call, EVENT_UNWATCH);
}

static struct node *check_debug(struct checker *checker, struct node *call,
                                const struct syntax *written)
{
    (void)written;
    check_format(checker, call);
    if (call->children.count > 1 + MOST_DEBUG_ARGUMENTS)
        check_error(checker, call->span, "the kernel formats this, and takes at most %d values",
                    MOST_DEBUG_ARGUMENTS);
    vector_each (argument, &call->children)
        if (!type_is_scalar((*argument)->type) && (*argument)->type->kind != TYPE_STRING)
            check_error(checker, (*argument)->span,
                        "the kernel formats this, and prints only numbers and strings");
    return call;
}

static struct value lower_debug(struct lowerer *lowerer, const struct node *call)
{
    const char *format = node_child(call, 0)->bytes;
    size_t count = call->children.count - 1;
    const struct value *values = lower_children(lowerer, call, 1);
    struct operand words[MOST_DEBUG_ARGUMENTS + 1] = {ir_constant(0)};
    for (size_t i = 0; i < count; i++)
        words[i] = values[i].form == VALUE_SCALAR ? values[i].operand
                                                  : value_expose(lowerer, values[i]).operand;
    struct ir_function *function = lowerer->function;
    struct operand text = globals_constant(lowerer, format, strlen(format) + 1),
                   text_size = ir_constant((int64_t)strlen(format) + 1),
                   data = value_words(lowerer, &type_void, words, count ? count : 1).operand,
                   data_size = ir_constant((int64_t)count * WORD_SIZE);
    /* An iterator's context starts with its state, and that with the file that is being read. */
    if (string_equal(call->call->builtin->name, "printf"))
        ir_helper(function, seq_printf,
                  ir_load_pointer(function, ir_load_pointer(function, ir_context(0))), text,
                  text_size, data, data_size);
    else
        ir_helper(function, trace_vprintk, text, text_size, data, data_size);
    return (struct value){0};
}

static struct node *check_printf(struct checker *checker, struct node *call,
                                 const struct syntax *written)
{
    bool is_pinned = checker_target(checker)->family->is_pinned;
    return (is_pinned ? check_debug : check_formatted)(checker, call, written);
}

static struct value lower_printf(struct lowerer *lowerer, const struct node *call)
{
    return (lowerer->targets->items[0]->family->is_pinned ? lower_debug : lower_event)(lowerer,
                                                                                       call);
}

static struct node *check_left_out(struct checker *checker, struct node *call,
                                   const struct syntax *written)
{
    (void)written;
    check_error(checker, call->span, "sonde has no %s(): %s", call->call->builtin->name,
                call->call->builtin->help);
}

#define FORMATTED(name, kind, help, ...)                                                           \
    {                                                                                              \
        name, "S|v*", name "(format, ...)", help, .check = check_formatted, .lower = lower_event,  \
                                                  .variant = (kind), .has_effects = true,          \
                                                  __VA_ARGS__                                      \
    }

const struct builtin output_builtins[] = {
    {"printf", "S|v*", "printf(format, ...)", "Prints by a format, as in C.", .check = check_printf,
     .lower = lower_printf, .variant = EVENT_PRINTF, .has_effects = true},
    FORMATTED("errorf", EVENT_ERRORF, "Prints an error with its place in the script."),
    FORMATTED("warnf", EVENT_WARNF, "Prints a warning with its place in the script."),
    FORMATTED("cat", EVENT_CAT, "Prints the file that the format names."),
    FORMATTED("system", EVENT_SYSTEM, "Runs a shell command and prints its output.",
              .is_unsafe = true),
    {"print", "w|ww", "print(value) or print(@map, [top], [divisor])", "Prints a value, or a map.",
     .check = check_print, .lower = lower_event, .has_effects = true},
    {"time", "|S", "time([format])", "Prints the time of day, as strftime(3) does.",
     .check = check_time, .lower = lower_event, .has_effects = true},
    {"join", "p|S", "join(strings, [separator])",
     "Prints an array of up to 16 strings, such as argv.", .check = check_join, .lower = lower_join,
     .has_effects = true},
    {"exit", "|i", "exit([status])", "Stops all probes, runs `end` and prints the maps.",
     .check = check_exit, .lower = lower_exit_call, .has_effects = true},
    {"assert", "vv", "assert(condition, message)",
     "Prints the message and exits with 1 unless the condition holds.",
     .macro = "(condition, message) { if (!condition) { errorf(\"assert failed: %s\", message); "
              "exit(1); } }"},
    {"unwatch", "p", "unwatch(address)", "Removes a watchpoint.", .check = check_unwatch,
     .lower = lower_event, .has_effects = true},
    {"debugf", "S|v*", "debugf(format, ...)", "Prints to the kernel's trace buffer.",
     .check = check_debug, .lower = lower_debug, .has_effects = true},
    {"dw_ustack", "|w*", "dw_ustack", "it unwinds stacks only by frame pointers, with ustack",
     .check = check_left_out, .is_hidden = true},
    {"skboutput", "|w*", "skboutput", "it does not capture packets; tcpdump does",
     .check = check_left_out, .is_hidden = true},
    {0},
};
