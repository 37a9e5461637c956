/* Strings and buffers. */
#include <signal.h>
#include <string.h>

#include "lang/builtins/builtin.h"
#include "lang/c/constants.h"
#include "lang/check/checker.h"
#include "lang/lower/lowerer.h"

enum { NAME_SIZE = 64, ERROR_COUNT = 134 };
enum name_table { NAMES_OF_ERRORS, NAMES_OF_SIGNALS, NAMES_OF_SYSCALLS };

static const struct type type_name_row = {.kind = TYPE_STRING, .size = NAME_SIZE};

const struct type *type_of_read_string(struct arena *arena, const struct settings *settings)
{
    return type_copy(
        arena,
        &(struct type){.kind = TYPE_STRING, .size = settings->max_strlen + 2, .may_be_cut = true});
}

static uint64_t constant_length(struct checker *checker, const struct node *length)
{
    if (node_is_signed(length) && (int64_t)length->value < 0)
        check_error(checker, length->span, "a length cannot be negative");
    return length->value;
}

/* Data may be given by its address, or be an array or string itself. */
static void require_data(struct checker *checker, const struct node *data)
{
    enum type_kind kind = data->type->kind;
    if (kind != TYPE_INTEGER && kind != TYPE_POINTER && kind != TYPE_ARRAY && kind != TYPE_STRING)
        check_error(checker, data->span,
                    "an address, an array or a string is needed here, but this is %s",
                    checker_type_name(checker, data->type));
}

static struct node *check_string(struct checker *checker, struct node *call,
                                 const struct syntax *written)
{
    (void)written;
    struct node *data = node_child(call, 0), *length = node_child(call, 1);
    const struct settings *settings = &checker->program->settings;
    bool is_bounded = length && length->kind == NODE_CONSTANT &&
                      constant_length(checker, length) <= settings->max_strlen;
    require_data(checker, data);
    if ((data->is_parameter || node_is_text(data)) && (!length || length->kind == NODE_CONSTANT)) {
        /* As in bpftrace, the length counts no terminator if the text is known now. */
        size_t most = length ? length->value : SIZE_MAX;
        return node_string(checker, call->span,
                           arena_copy(checker->arena, data->bytes, strnlen(data->bytes, most)));
    }
    if (data->is_parameter)
        data = call->children.items[0] = node_string(checker, data->span, data->bytes);
    if (data->type->kind == TYPE_STRING && !length)
        return data;
    call->type = is_bounded ? type_string(checker->arena, length->value ? length->value : 1)
                            : type_of_read_string(checker->arena, settings);
    uint32_t own_size = type_is_scalar(data->type) ? 0 : data->type->size;
    if (own_size && own_size < call->type->size)
        call->type = type_string(checker->arena, own_size + 1);
    return call;
}

static struct value address_of(struct lowerer *lowerer, struct value data)
{
    return data.form == VALUE_SCALAR ? data : value_expose(lowerer, data);
}

/* A length that varies, brought within 0 and `most`. */
static struct operand clamp_length(struct lowerer *lowerer, struct operand length, uint32_t most)
{
    struct ir_function *function = lowerer->function;
    struct operand result = ir_copy(function, length);
    ir_label done = ir_label_new(function);
    ir_branch(function, BPF_JLE, length, ir_constant(most), done);
    ir_move(function, result, ir_constant(most));
    ir_branch(function, BPF_JSGT, length, ir_constant(0), done);
    ir_move(function, result, ir_constant(0));
    ir_place(function, done);
    return result;
}

static struct foreign_read bounded_read(const struct value *value, struct operand to, uint32_t most)
{
    struct foreign_read read = {to, value->extra, value->operand, .is_kernel = value->is_kernel,
                                .node = value->node};
    if (!ir_is_constant(read.size))
        read.size_limit = most;
    else if ((uint64_t)read.size.value > most)
        read.size = ir_constant(most);
    return read;
}

static void write_string(struct lowerer *lowerer, const struct value *value, struct destination to)
{
    uint32_t most = value->type->size < to.type->size ? value->type->size : to.type->size;
    struct foreign_read read = bounded_read(value, to.address, most);
    read.is_string = true;
    if (read.size_limit)
        read.size = clamp_length(lowerer, read.size, most);
    /* With a size of zero the helper writes nothing, not even a terminator. */
    if (to.is_padded || read.size_limit || read.size.value == 0)
        memory_zero(lowerer, to.address, to.is_padded ? type_slot_size(to.type) : WORD_SIZE);
    memory_read(lowerer, read);
}

static struct value read_later(struct lowerer *lowerer, const struct node *call, uint32_t length,
                               void (*write)(struct lowerer *, const struct value *,
                                             struct destination))
{
    const struct value *values = lower_children(lowerer, call, 0);
    struct value data = address_of(lowerer, values[0]);
    struct value result =
        value_deferred(call, data.operand,
                       call->children.count > 1 ? values[1].operand : ir_constant(length), write);
    result.is_kernel = data.is_kernel;
    return result;
}

static struct value lower_string(struct lowerer *lowerer, const struct node *call)
{
    return read_later(lowerer, call, call->type->size, write_string);
}

static struct node *check_buffer(struct checker *checker, struct node *call,
                                 const struct syntax *written)
{
    (void)written;
    const struct node *data = node_child(call, 0), *length = node_child(call, 1);
    uint64_t most = checker->program->settings.max_strlen;
    uint64_t own_size = type_is_scalar(data->type) ? 0 : data->type->size;
    require_data(checker, data);
    if (!length && !own_size)
        check_error(checker, call->span, "buf() needs a length, unless it is given an array");
    uint64_t size = !length                         ? own_size
                    : length->kind == NODE_CONSTANT ? constant_length(checker, length)
                                                    : most;
    if (size > most)
        diagnose_warning(checker->diagnostics, call->span,
                         "only the first %llu bytes are read, as max_strlen says",
                         (unsigned long long)most);
    size = size < most ? size : most;
    if (data->kind == NODE_BYTES && own_size < size)
        size = own_size;
    call->type = type_buffer(checker->arena, size);
    return call;
}

static void write_buffer(struct lowerer *lowerer, const struct value *value, struct destination to)
{
    struct foreign_read read =
        bounded_read(value, ir_at(to.address, WORD_SIZE), value->type->count);
    if (!ir_is_constant(read.size))
        read.size = clamp_length(lowerer, read.size, value->type->count);
    if (to.is_padded)
        memory_zero(lowerer, to.address, type_slot_size(to.type));
    ir_store(lowerer->function, to.address, read.size, WORD_SIZE);
    if (value->type->count)
        memory_read(lowerer, read);
}

static struct value lower_buffer(struct lowerer *lowerer, const struct node *call)
{
    return read_later(lowerer, call, call->type->count, write_buffer);
}

static struct node *check_compare(struct checker *checker, struct node *call,
                                  const struct syntax *written)
{
    const struct node *left = node_child(call, 0), *right = node_child(call, 1),
                      *most = node_child(call, 2);
    if (most->kind != NODE_CONSTANT)
        return check_as_builtin(checker, "__strncmp", written);
    if (node_is_text(left) && node_is_text(right))
        return node_constant(checker, call->span, call->type,
                             strncmp(left->bytes, right->bytes, constant_length(checker, most)) !=
                                 0);
    call->value = constant_length(checker, most) < UINT32_MAX ? most->value : UINT32_MAX;
    return call;
}

static struct value lower_compare(struct lowerer *lowerer, const struct node *call)
{
    const struct value *values = lower_children(lowerer, call, 0);
    struct operand difference = lower_difference(lowerer, values[0], values[1], call->value);
    return value_scalar(call->type, lower_test(lowerer, BPF_JNE, difference, ir_constant(0)));
}

static struct node *check_contains(struct checker *checker, struct node *call,
                                   const struct syntax *written)
{
    if (node_is_text(node_child(call, 1)))
        return node_match(checker, call->span, node_child(call, 0), node_child(call, 1), true);
    return node_binary(checker, call->span, OPERATOR_GREATER_OR_EQUAL,
                       check_as_builtin(checker, "strstr", written),
                       node_literal(checker, call->span, 0, false));
}

static struct node *check_length(struct checker *checker, struct node *call,
                                 const struct syntax *written)
{
    (void)written;
    const struct node *string = node_child(call, 0);
    return node_is_text(string)
               ? node_constant(checker, call->span, call->type, strlen(string->bytes))
               : call;
}

/* Copies a string to `to`, and returns its length. */
static struct operand copy_and_measure(struct lowerer *lowerer, struct value string,
                                       struct operand to)
{
    uint32_t size = string.type->size + string.type->is_char_array;
    string = value_expose(lowerer, string);
    struct foreign_read read = {to,
                                ir_constant(size),
                                string.operand,
                                .is_string = true,
                                .is_kernel = string.is_kernel,
                                .node = string.node};
    struct operand with_terminator = clamp_length(lowerer, memory_read(lowerer, read), size);
    return ir_arithmetic(lowerer->function, BPF_SUB, with_terminator,
                         lower_test(lowerer, BPF_JNE, with_terminator, ir_constant(0)));
}

static struct value lower_length(struct lowerer *lowerer, const struct node *call)
{
    struct value string = lower_value(lowerer, node_child(call, 0));
    return value_scalar(
        call->type,
        copy_and_measure(lowerer, string, frame_allocate(lowerer, string.type->size + 1)));
}

static struct node *check_capacity(struct checker *checker, struct node *call,
                                   const struct syntax *written)
{
    (void)written;
    const struct type *type = node_child(call, 0)->type;
    return node_constant(checker, call->span, &type_int64,
                         type->may_be_cut ? type->size - 2 : type->size);
}

static struct node *check_concatenation(struct checker *checker, struct node *call,
                                        const struct syntax *written)
{
    (void)written;
    const struct node *left = node_child(call, 0), *right = node_child(call, 1);
    if (node_is_text(left) && node_is_text(right))
        return node_string(checker, call->span,
                           arena_format(checker->arena, "%s%s", left->bytes, right->bytes));
    call->type = type_of_read_string(checker->arena, &checker->program->settings);
    return call;
}

static struct value lower_concatenation(struct lowerer *lowerer, const struct node *call)
{
    struct value *values = lower_children(lowerer, call, 0);
    uint32_t first_size = values[0].type->size + 1, second_size = values[1].type->size + 1;
    struct operand both = frame_allocate(lowerer, first_size + second_size);
    struct operand length = copy_and_measure(lowerer, values[0], both);
    struct value second = value_expose(lowerer, values[1]);
    lowerer->root->needs_scratch = true;
    copy_and_measure(lowerer, second, ir_index(lowerer->function, both, length, first_size));
    struct value result = value_stored(type_string(lowerer->arena, first_size + second_size), both);
    return value_copy(lowerer, value_expose(lowerer, result), call->type);
}

static const char *name_in(struct arena *arena, enum name_table table, uint32_t number)
{
    const char *name = table == NAMES_OF_ERRORS    ? strerrordesc_np((int)number)
                       : table == NAMES_OF_SIGNALS ? sigdescr_np((int)number)
                                                   : c_syscall_name(number);
    if (name || table != NAMES_OF_SIGNALS)
        return name ? name : table == NAMES_OF_ERRORS ? "Unknown error" : "Unknown syscall";
    if (number >= NSIG)
        return "N/A";
    return number >= (uint32_t)SIGRTMIN
               ? arena_format(arena, "Real-time signal %u", number - SIGRTMIN)
               : arena_format(arena, "Unknown signal %u", number);
}

/* Each call builds its table, which takes as much memory as this many nodes. */
static struct node *check_name_table(struct checker *checker, struct node *call,
                                     const struct syntax *written)
{
    (void)written;
    checker_count_nodes(checker, call->span, 100);
    return call;
}

/* The row after the last is for every number that has none. */
static struct value lower_name(struct lowerer *lowerer, const struct node *call)
{
    struct ir_function *function = lowerer->function;
    enum name_table table = call->call->builtin->variant;
    uint32_t count = table == NAMES_OF_ERRORS    ? ERROR_COUNT
                     : table == NAMES_OF_SIGNALS ? NSIG
                                                 : c_syscall_count();
    char *rows = arena_allocate(lowerer->arena, (size_t)(count + 1) * NAME_SIZE);
    for (uint32_t i = 0; i <= count; i++)
        strncpy(rows + (size_t)i * NAME_SIZE,
                name_in(lowerer->arena, table, i < count ? i : INT32_MAX), NAME_SIZE - 1);
    struct operand number = ir_copy(function, lower_scalar(lowerer, node_child(call, 0)));
    ir_label is_known = ir_label_new(function);
    ir_branch(function, BPF_JLT, number, ir_constant(count), is_known);
    /* The kernel returns its errors negated. */
    if (table == NAMES_OF_ERRORS) {
        ir_move(function, number, ir_arithmetic(function, BPF_SUB, ir_constant(0), number));
        ir_branch(function, BPF_JLT, number, ir_constant(count), is_known);
    }
    ir_move(function, number, ir_constant(count));
    ir_place(function, is_known);
    struct operand row = ir_index(
        function, globals_constant(lowerer, rows, (size_t)(count + 1) * NAME_SIZE),
        ir_arithmetic(function, BPF_MUL, number, ir_constant(NAME_SIZE)), count * NAME_SIZE);
    return value_copy(lowerer, value_stored(call->type, row), call->type);
}

static struct node *check_default_length(struct checker *checker, struct node *call,
                                         const struct syntax *written)
{
    (void)written;
    return node_literal(checker, call->span, checker->program->settings.max_strlen, false);
}

/* One loop, as the kernel's limit on frames leaves the library no more in the deepest loop. */
static const char search[] =
    "(haystack, needle) {"
    "  $haystack = __string(haystack); $needle = __string(needle);"
    "  $length = (int64)strlen($needle); $last = strlen($haystack) - $length;"
    "  $start = (int64)0; $i = (int64)0;"
    "  while ($start <= $last && $i < $length) {"
    "    if ($haystack[$start + $i] == $needle[$i]) { $i++; } else { $start++; $i = 0; }"
    "  }"
    "  $start <= $last ? $start : -1"
    "}";

static const char compare_some[] =
    "(left, right, most) {"
    "  $left = __string(left); $right = __string(right); $differs = (uint64)0;"
    "  for ($i : 0..(int64)most) {"
    "    $ours = $i < sizeof($left) ? $left[$i] : 0;"
    "    $theirs = $i < sizeof($right) ? $right[$i] : 0;"
    "    $differs = (uint64)($ours != $theirs);"
    "    if ($differs || !$ours) { break; }"
    "  }"
    "  $differs"
    "}";

static const char compare_memory[] =
    "(left, right, count) {"
    "  $left = left; $right = right; $order = (int32)0;"
    "  $ours = (uint8 *)if comptime (is_ptr($left)) { $left } else { &$left };"
    "  $theirs = (uint8 *)if comptime (is_ptr($right)) { $right } else { &$right };"
    "  for ($i : 0..(int64)count) { $order = (int32)($ours[$i] - $theirs[$i]); if ($order) { "
    "break; } }"
    "  $order"
    "}";

static struct node *check_identity(struct checker *checker, struct node *call,
                                   const struct syntax *written)
{
    (void)checker, (void)written;
    return node_child(call, 0);
}

#define NAMES(name, usage, help, table)                                                            \
    {                                                                                              \
        name, "i", usage, help, &type_name_row, check_name_table, .lower = lower_name,             \
                                                                  .variant = (table)               \
    }

const struct builtin string_builtins[] = {
    {"str", "v|i", "str(address, [size])", "Reads a string. The size includes its terminator.",
     .check = check_string, .lower = lower_string},
    {"buf", "v|i", "buf(address, [length])", "Reads bytes, which %r prints.", .check = check_buffer,
     .lower = lower_buffer},
    {"strlen", "s", "strlen(string)", "The length in bytes.", &type_uint64, check_length,
     .lower = lower_length},
    {"strcap", "s", "strcap(string)", "How much a string of this type can hold.",
     .check = check_capacity},
    {"strncmp", "ssi", "strncmp(left, right, most)",
     "0 if the strings agree in their first bytes, else 1.", &type_uint64, check_compare,
     .lower = lower_compare},
    {"__strncmp", "ssi", "strncmp(left, right, most)", .macro = compare_some, .is_hidden = true},
    {"strcontains", "ss", "strcontains(haystack, needle)",
     "Whether the second string is in the first.", .check = check_contains},
    {"strstr", "ss", "strstr(haystack, needle)", "Where the second string is in the first, or -1.",
     .macro = search},
    {"str_concat", "ss", "str_concat(first, second)", "One string after the other.",
     .check = check_concatenation, .lower = lower_concatenation},
    {"memcmp", "vvi", "memcmp(left, right, count)",
     "Compares the bytes of two values, or those that two pointers point to.",
     .macro = compare_memory},
    {"default_str_length", "", "default_str_length", "The setting max_strlen.",
     .check = check_default_length},
    NAMES("strerror", "strerror(number)",
          "What an error number means. It may be negated, as the kernel returns it.",
          NAMES_OF_ERRORS),
    NAMES("signal_name", "signal_name(number)", "What a signal means.", NAMES_OF_SIGNALS),
    NAMES("syscall_name", "syscall_name(number)", "The name of a system call.", NAMES_OF_SYSCALLS),
    {"__string", "s", "a string", .check = check_identity, .is_hidden = true},
    {"kptr", "p", "kptr(pointer)",
     "The pointer itself: an address already says whose memory it is in.", .check = check_identity},
    {"uptr", "p", "uptr(pointer)", "The same.", .check = check_identity},
    {0},
};
