/* Addresses of all kinds: of symbols, of networks, of files and cgroups; and times. */
#include <arpa/inet.h>
#include <errno.h>
#include <string.h>
#include <time.h>

#include "lang/builtins/builtin.h"
#include "lang/check/checker.h"
#include "lang/lower/lowerer.h"

static const struct type type_mac_address = {.kind = TYPE_MAC_ADDRESS, .size = 6};
static const struct type type_timestamp = {.kind = TYPE_TIMESTAMP, .size = 3 * WORD_SIZE};
static const struct type type_cgroup_path = {.kind = TYPE_CGROUP_PATH, .size = 2 * WORD_SIZE};

static struct node *check_kernel_address(struct checker *checker, struct node *call,
                                         const struct syntax *written)
{
    (void)written;
    const struct environment *environment = checker->options->environment;
    struct failure failure;
    uint64_t address;
    if (!environment->find_kernel_symbol(environment->self, node_child(call, 0)->bytes, &address,
                                         &failure))
        check_error(checker, call->span, "%s", failure.message);
    return node_constant(checker, call->span, &type_uint64, address);
}

static struct node *check_user_address(struct checker *checker, struct node *call,
                                       const struct syntax *written)
{
    (void)written;
    const struct environment *environment = checker->options->environment;
    const struct target *target = checker_target(checker);
    struct user_symbol symbol;
    struct failure failure;
    if (!target->family->is_user)
        check_error(checker, call->span,
                    "uaddr() can be used only in a uprobe, a uretprobe or a USDT probe");
    if (!environment->find_user_symbol(environment->self, target, node_child(call, 0)->bytes,
                                       &symbol, &failure))
        check_error(checker, call->span, "%s", failure.message);
    checker->dependence.on_identity = true;
    bool is_narrow = symbol.size == 1 || symbol.size == 2 || symbol.size == 4;
    call->type = type_pointer(checker->arena, type_integer(is_narrow ? symbol.size : 8, false));
    call->value = symbol.address - symbol.anchor;
    return symbol.anchor ? call : node_constant(checker, call->span, call->type, symbol.address);
}

static struct value lower_user_address(struct lowerer *lowerer, const struct node *call)
{
    struct ir_function *function = lowerer->function;
    bool is_return = string_equal(lowerer->targets->items[0]->family->name, "uretprobe");
    struct operand here = is_return ? ir_helper(function, get_func_ip, ir_context(0))
                                    : lower_context_word(lowerer, ARCHITECTURE_INSTRUCTION_POINTER);
    return value_scalar(call->type,
                        ir_arithmetic(function, BPF_ADD, here, ir_constant((int64_t)call->value)));
}

static struct node *check_swap(struct checker *checker, struct node *call,
                               const struct syntax *written)
{
    (void)written;
    struct node *number = node_child(call, 0);
    call->type = type_integer(number->type->size, false);
    return call->type->size == 1 ? node_convert(checker, call->span, call->type, number) : call;
}

static struct value lower_swap(struct lowerer *lowerer, const struct node *call)
{
    return value_scalar(call->type,
                        ir_swap_bytes(lowerer->function, lower_scalar(lowerer, node_child(call, 0)),
                                      call->type->size));
}

static bool is_bytes(const struct type *type, uint32_t size)
{
    return (type->kind == TYPE_ARRAY || type->kind == TYPE_STRING || type->kind == TYPE_STRUCT) &&
           type->size == size;
}

static struct node *check_inet(struct checker *checker, struct node *call,
                               const struct syntax *written)
{
    (void)written;
    const struct node *address = node_child(call, call->children.count - 1);
    if (call->children.count == 2)
        require_integer(checker, node_child(call, 0));
    if (address->type->kind != TYPE_INTEGER && !is_bytes(address->type, 4) &&
        !is_bytes(address->type, 16))
        check_error(checker, address->span,
                    "ntop() takes an integer or an array of 4 or 16 bytes, but this is %s",
                    checker_type_name(checker, address->type));
    call->type = type_of_language("inet");
    return call;
}

static void store_raw(struct lowerer *lowerer, struct value bytes, uint32_t size, struct operand to)
{
    if (bytes.form == VALUE_SCALAR)
        bytes.form = VALUE_FOREIGN;
    else if (bytes.form != VALUE_BYTES)
        bytes = value_expose(lowerer, bytes);
    bytes.type = type_array(lowerer->arena, type_integer(1, false), size);
    value_store(lowerer, bytes, (struct destination){to, bytes.type, true});
}

static struct value lower_inet(struct lowerer *lowerer, const struct node *call)
{
    const struct value *values = lower_children(lowerer, call, 0);
    struct value address = values[call->children.count - 1];
    struct operand words[] = {ir_constant(address.type->size == 16 ? AF_INET6 : AF_INET),
                              ir_constant(0), ir_constant(0)};
    if (call->children.count == 2)
        words[0] = values[0].operand;
    struct value inet = value_words(lowerer, call->type, words, 3);
    if (address.form == VALUE_SCALAR)
        ir_store(lowerer->function, ir_at(inet.operand, WORD_SIZE), address.operand, 4);
    else
        store_raw(lowerer, address, address.type->size, ir_at(inet.operand, WORD_SIZE));
    return inet;
}

static struct node *check_parsed_inet(struct checker *checker, struct node *call,
                                      const struct syntax *written)
{
    (void)written;
    const char *text = node_child(call, 0)->bytes;
    bool is_long = strchr(text, ':');
    struct node *node =
        node_new(checker, NODE_BYTES, call->span,
                 type_array(checker->arena, type_integer(1, false), is_long ? 16 : 4));
    char *bytes = arena_allocate(checker->arena, 16);
    if (inet_pton(is_long ? AF_INET6 : AF_INET, text, bytes) != 1)
        check_error(checker, call->span, "'%s' is not an IPv4 or IPv6 address", text);
    node->bytes = bytes;
    return node;
}

static struct node *check_mac_address(struct checker *checker, struct node *call,
                                      const struct syntax *written)
{
    (void)written;
    const struct type *type = node_child(call, 0)->type;
    if (type->kind != TYPE_POINTER && type->kind != TYPE_INTEGER && !is_bytes(type, 6))
        check_error(checker, call->span,
                    "macaddr() takes an address or an array of 6 bytes, but this is %s",
                    checker_type_name(checker, type));
    return call;
}

static struct value lower_mac_address(struct lowerer *lowerer, const struct node *call)
{
    struct value result = value_stored(call->type, frame_allocate(lowerer, call->type->size));
    store_raw(lowerer, lower_value(lowerer, node_child(call, 0)), call->type->size, result.operand);
    return result;
}

static struct node *check_timestamp(struct checker *checker, struct node *call,
                                    const struct syntax *written)
{
    (void)written;
    const struct node *time = node_child(call, 1);
    if (time->kind == NODE_CONSTANT && node_is_signed(time) && (int64_t)time->value < 0)
        check_error(checker, time->span, "a timestamp cannot be negative");
    bool names_clock = time->kind == NODE_CALL && string_equal(time->call->builtin->name, "nsecs");
    call->value = names_clock ? time->value : CLOCK_BOOTTIME;
    return call;
}

static struct value lower_timestamp(struct lowerer *lowerer, const struct node *call)
{
    struct operand words[] = {lower_scalar(lowerer, node_child(call, 1)),
                              ir_constant(globals_label(lowerer, node_child(call, 0)->bytes)),
                              ir_constant((int64_t)call->value)};
    return value_words(lowerer, call->type, words, 3);
}

static struct value lower_cgroup_path(struct lowerer *lowerer, const struct node *call)
{
    const char *filter = node_child(call, 1) ? node_child(call, 1)->bytes : "*";
    struct operand words[] = {lower_scalar(lowerer, node_child(call, 0)),
                              ir_constant(globals_label(lowerer, filter))};
    return value_words(lowerer, call->type, words, 2);
}

static struct node *check_cgroup_id(struct checker *checker, struct node *call,
                                    const struct syntax *written)
{
    (void)written;
    const char *path = node_child(call, 0)->bytes;
    uint64_t id;
    if (!checker->options->files->cgroup_id(path, &id))
        check_error(checker, call->span, "%s is not a cgroup of version 2: %s", path,
                    strerror(errno));
    return node_constant(checker, call->span, &type_uint64, id);
}

static const struct node *without_casts(const struct node *node)
{
    while (node->kind == NODE_CONVERT ||
           (node->kind == NODE_VARIABLE && node->variable->only_value))
        node = node->kind == NODE_CONVERT ? node_child(node, 0) : node->variable->only_value;
    return node;
}

static struct operand typed_address(struct lowerer *lowerer, const struct node *node);

/* Some helpers take only a pointer that the verifier has followed from the probe's arguments. */
static struct operand typed_pointer(struct lowerer *lowerer, const struct node *node)
{
    struct ir_function *function = lowerer->function;
    node = without_casts(node);
    lowerer->uses_typed_arguments = true;
    if (node->kind == NODE_ADDRESS)
        return typed_address(lowerer, node_child(node, 0));
    if (node->kind == NODE_MEMBER && node->type->kind == TYPE_POINTER)
        return ir_load_pointer(function, typed_address(lowerer, node));
    if (node->kind == NODE_ARGUMENT && node->argument->location.kind == LOCATION_WORD)
        return ir_load_pointer(function, ir_context(node->argument->location.offset));
    if (node->kind == NODE_CALL && string_equal(node->call->builtin->name, "ctx"))
        return ir_context(0);
    if (node->kind == NODE_CALL && string_equal(node->call->builtin->name, "curtask"))
        return ir_pointer_helper(function, get_current_task_btf, IR_NO_ARGUMENTS);
    diagnose_error(
        lowerer->diagnostics, node->span,
        "the kernel takes only a pointer that it can follow here: one reached by fields from the "
        "args of an fentry, fexit or rawtracepoint probe, or from an iterator's ctx");
}

static struct operand typed_address(struct lowerer *lowerer, const struct node *node)
{
    if (node->kind == NODE_MEMBER)
        return ir_at(typed_address(lowerer, node_child(node, 0)), node->field->offset);
    if (node->kind != NODE_DEREFERENCE)
        return typed_pointer(lowerer, node);
    struct operand pointer = typed_pointer(lowerer, node_child(node, 0));
    if (pointer.kind == OPERAND_REGISTER && pointer.value == 0)
        ir_branch(lowerer->function, BPF_JEQ, pointer, ir_constant(0), lowerer->on_null);
    return pointer;
}

static struct node *check_path(struct checker *checker, struct node *call,
                               const struct syntax *written)
{
    (void)written;
    const struct type *type = node_child(call, 0)->type;
    const struct node *size = node_child(call, 1);
    type = type->kind == TYPE_POINTER ? type->target : type;
    if (!type->name || !string_equal(type->name, "struct path"))
        check_error(checker, call->span, "path() takes a struct path, or a pointer to one");
    if (size && (size->value == 0 || size->value > 1 << 16))
        check_error(checker, size->span, "the size can be from 1 to %d", 1 << 16);
    call->type =
        type_string(checker->arena, size ? size->value : checker->program->settings.max_strlen);
    return call;
}

static struct value lower_path(struct lowerer *lowerer, const struct node *call)
{
    enum { LONGEST_PATH = 4096 };
    struct ir_function *function = lowerer->function;
    const struct node *path = node_child(call, 0);
    struct operand size = ir_constant(call->type->size),
                   whole = frame_allocate(lowerer, LONGEST_PATH);
    struct operand length = ir_copy(function, ir_constant(0));
    ir_label done = lowerer->on_null = ir_label_new(function), fits = ir_label_new(function);
    memory_zero(lowerer, whole, WORD_SIZE);
    ir_move(
        function, length,
        ir_helper(function, d_path,
                  (path->type->kind == TYPE_POINTER ? typed_pointer : typed_address)(lowerer, path),
                  whole, ir_constant(LONGEST_PATH)));
    ir_place(function, done);
    /* Of a path that is too long, the end says the most. */
    struct operand start = ir_copy(function, ir_forget(function, whole));
    ir_branch(function, BPF_JSLE, length, size, fits);
    ir_move(
        function, start,
        ir_arithmetic(function, BPF_ADD, start, ir_arithmetic(function, BPF_SUB, length, size)));
    ir_place(function, fits);
    return (struct value){VALUE_FOREIGN, call->type, start, .is_kernel = true};
}

static struct value lower_socket_cookie(struct lowerer *lowerer, const struct node *call)
{
    struct ir_function *function = lowerer->function;
    struct operand cookie = ir_copy(function, ir_constant(0));
    ir_label done = lowerer->on_null = ir_label_new(function);
    ir_move(function, cookie,
            ir_helper(function, get_socket_cookie, typed_pointer(lowerer, node_child(call, 0))));
    ir_place(function, done);
    return value_scalar(call->type, cookie);
}

static struct node *check_write(struct checker *checker, struct node *call,
                                const struct syntax *written)
{
    (void)written;
    const struct node *data = node_child(call, 1);
    uint64_t most =
        type_is_scalar(data->type) ? checker->program->settings.max_strlen : data->type->size;
    if (node_child(call, 2)->value == 0 || node_child(call, 2)->value > most)
        check_error(checker, node_child(call, 2)->span, "the length can be from 1 to %llu here",
                    (unsigned long long)most);
    return call;
}

static struct value lower_write(struct lowerer *lowerer, const struct node *call)
{
    const struct value *values = lower_children(lowerer, call, 0);
    struct operand bytes = frame_allocate(lowerer, values[2].operand.value);
    store_raw(lowerer, values[1], values[2].operand.value, bytes);
    struct operand error =
        ir_helper(lowerer->function, probe_write_user, values[0].operand, bytes, values[2].operand);
    return value_scalar(call->type, lower_test(lowerer, BPF_JEQ, error, ir_constant(0)));
}

const struct builtin address_builtins[] = {
    {"kaddr", "S", "kaddr(name)", "The address of a symbol of the kernel.",
     .check = check_kernel_address},
    {"percpu_kaddr", "S", "percpu_kaddr(name, [cpu])",
     "The address of a per-CPU variable of the kernel.",
     .macro = "(name) { percpu_kaddr(name, cpu) }"},
    {"percpu_kaddr", "Si", "percpu_kaddr(name, cpu)", .is_hidden = true,
     .macro = "(name, number) { $cpu = (uint64)number;"
              " (uint64 *)($cpu < ncpus ? kaddr(name) + ((uint64 "
              "*)kaddr(\"__per_cpu_offset\"))[$cpu] : 0) }"},
    {"uaddr", "S", "uaddr(name)", "The address of a symbol of the probed file.",
     .check = check_user_address, .lower = lower_user_address},
    {"container_of", "pww", "container_of(pointer, type, field)",
     "The struct whose field the pointer points to.",
     .macro = "(pointer, type, field) { (type *)((uint64)pointer - offsetof(type, field)) }"},
    {"is_err", "p", "is_err(pointer)", "Whether a pointer of the kernel's holds an error number.",
     .macro = "(pointer) { (uint64)pointer >= (uint64)-4095 }"},
    {"bswap", "i", "bswap(n)", "The number with its bytes reversed.", .check = check_swap,
     .lower = lower_swap},
    {"ntop", "v|v", "ntop([family], address)", "An IP address, for printing.", .check = check_inet,
     .lower = lower_inet},
    {"pton", "S", "pton(text)", "The bytes of an IP address.", .check = check_parsed_inet},
    {"macaddr", "v", "macaddr(bytes)", "A MAC address, for printing.", &type_mac_address,
     check_mac_address, .lower = lower_mac_address},
    {"strftime", "Si", "strftime(format, nsecs)", "A time, for printing; %f is its microseconds.",
     &type_timestamp, check_timestamp, .lower = lower_timestamp},
    {"cgroupid", "S", "cgroupid(path)", "The ID of a cgroup.", .check = check_cgroup_id},
    {"cgroup_path", "i|S", "cgroup_path(id, [hierarchies])", "The path of a cgroup, for printing.",
     &type_cgroup_path, .lower = lower_cgroup_path},
    {"path", "v|c", "path(struct path, [size])",
     "A file's path, in the few functions where the kernel allows that.", .check = check_path,
     .lower = lower_path},
    {"socket_cookie", "p", "socket_cookie(socket)", "A number that identifies a struct sock.",
     &type_uint64, .lower = lower_socket_cookie},
    {"write_user", "pvc", "write_user(address, data, length)",
     "Writes to the process's memory; true if that worked.", &type_bool, check_write, lower_write,
     .is_unsafe = true, .has_effects = true},
    {0},
};
