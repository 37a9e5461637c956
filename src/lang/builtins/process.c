/* The current task, the CPU and the clocks. */
#include <signal.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "lang/arithmetic.h"
#include "lang/builtins/builtin.h"
#include "lang/check/checker.h"
#include "lang/lower/lowerer.h"

enum { COMM_SIZE = 16 };
enum half { LOW_HALF, HIGH_HALF };

static const struct type type_comm = {.kind = TYPE_STRING, .size = COMM_SIZE};
static const struct type type_username = {.kind = TYPE_USERNAME, .size = WORD_SIZE};

static struct operand call_plain(struct lowerer *lowerer, enum bpf_func_id helper)
{
    return ir_helper_call(lowerer->function, &(struct helper_call){.helper = helper});
}

static struct operand half_of(struct lowerer *lowerer, struct operand pair, enum half half)
{
    return half == HIGH_HALF ? ir_arithmetic(lowerer->function, BPF_RSH, pair, ir_constant(32))
                             : arithmetic_wrap(lowerer->function, pair, 4, false);
}

/* The variant is the helper that gives the number. */
static struct value lower_number(struct lowerer *lowerer, const struct node *call)
{
    return value_scalar(call->type, call_plain(lowerer, call->call->builtin->variant));
}

/* Where the kernel's struct has the member, or 0 if it lacks either. */
static int64_t offset_in(const struct lowerer *lowerer, const char *tag, const char *member)
{
    const struct environment *environment = lowerer->options->environment;
    const struct type *type = environment->find_type(environment->self, NULL, TAG_STRUCT, tag);
    struct field field;
    return type && type_find_field(type, member, &field) ? field.offset : 0;
}

static struct operand read_kernel(struct lowerer *lowerer, struct operand object, int64_t offset,
                                  uint32_t size)
{
    struct ir_function *function = lowerer->function;
    struct operand word = frame_allocate(lowerer, WORD_SIZE);
    ir_store(function, word, ir_constant(0), WORD_SIZE);
    ir_helper(function, probe_read_kernel, word, ir_constant(size),
              ir_arithmetic(function, BPF_ADD, object, ir_constant(offset)));
    lowerer->frame_used -= WORD_SIZE;
    return ir_load(function, word, WORD_SIZE);
}

/* Sets `id` to the task's number in sonde's namespace and goes to `found`, if it has one there. */
static void find_nested_id(struct lowerer *lowerer, enum half half, struct operand id,
                           ir_label found)
{
    enum { UPID_SIZE = 2 * WORD_SIZE, DEEPEST_NAMESPACE = 3 };
    struct ir_function *function = lowerer->function;
    int64_t numbers = offset_in(lowerer, "pid", "numbers"),
            inode =
                offset_in(lowerer, "pid_namespace", "ns") + offset_in(lowerer, "ns_common", "inum");
    struct operand task = call_plain(lowerer, BPF_FUNC_get_current_task);
    if (half == HIGH_HALF)
        task = read_kernel(lowerer, task, offset_in(lowerer, "task_struct", "group_leader"),
                           WORD_SIZE);
    struct operand pid =
        read_kernel(lowerer, task, offset_in(lowerer, "task_struct", "thread_pid"), WORD_SIZE);
    struct operand depth =
        read_kernel(lowerer, pid, offset_in(lowerer, "pid", "level"), sizeof(int));
    ir_label outside = ir_label_new(function);
    for (int64_t level = 1; level <= DEEPEST_NAMESPACE; level++) {
        int64_t upid = numbers + level * UPID_SIZE;
        ir_label other = ir_label_new(function);
        ir_branch(function, BPF_JLE, depth, ir_constant(level), outside);
        struct operand space = read_kernel(lowerer, pid, upid + WORD_SIZE, WORD_SIZE);
        ir_branch(function, BPF_JNE, read_kernel(lowerer, space, inode, sizeof(int)),
                  ir_constant((int64_t)lowerer->options->pid_namespace_inode), other);
        ir_move(function, id, read_kernel(lowerer, pid, upid, sizeof(int)));
        ir_jump(function, found);
        ir_place(function, other);
    }
    ir_place(function, outside);
}

/*
 * The thread's ID is the low half and the process's the high one. A task that sonde's namespace
 * cannot see has 0, which is counted at `key` unless that is NULL.
 */
static struct operand task_id(struct lowerer *lowerer, enum half half, bool in_initial_namespace,
                              const struct node *key)
{
    const struct compile_options *options = lowerer->options;
    struct ir_function *function = lowerer->function;
    if (in_initial_namespace || !options->pid_namespace_inode)
        return half_of(lowerer, call_plain(lowerer, BPF_FUNC_get_current_pid_tgid), half);
    struct operand ids = frame_allocate(lowerer, sizeof(struct bpf_pidns_info));
    ir_helper(function, get_ns_current_pid_tgid,
              ir_constant((int64_t)options->pid_namespace_device),
              ir_constant((int64_t)options->pid_namespace_inode), ids,
              ir_constant(sizeof(struct bpf_pidns_info)));
    struct operand id =
        ir_copy(function, half_of(lowerer, ir_load(function, ids, WORD_SIZE), half));
    ir_label found = ir_label_new(function);
    ir_branch(function, BPF_JNE, id, ir_constant(0), found);
    /* The helper knows only the namespace's own tasks, not those of the namespaces inside it. */
    find_nested_id(lowerer, half, id, found);
    if (key)
        memory_increment(lowerer, globals_fault(lowerer, FAULT_FOREIGN_TASK, key));
    ir_place(function, found);
    return id;
}

struct operand lower_pid(struct lowerer *lowerer)
{
    return task_id(lowerer, HIGH_HALF, false, NULL);
}

/* The low half of current->mm->end_code, or 0. */
static struct operand lower_code_end(struct lowerer *lowerer)
{
    const struct environment *environment = lowerer->options->environment;
    const struct type *task =
        environment->find_type(environment->self, NULL, TAG_STRUCT, "task_struct");
    struct field memory, end;
    if (!task || !type_find_field(task, "mm", &memory) ||
        !type_find_field(memory.type->target, "end_code", &end))
        return ir_constant(0);
    struct ir_function *function = lowerer->function;
    struct operand result = ir_register(function);
    ir_label done = ir_label_new(function);
    struct operand current = ir_pointer_helper(function, get_current_task_btf, IR_NO_ARGUMENTS);
    struct operand space = ir_load_pointer(function, ir_at(current, memory.offset));
    ir_move(function, result, ir_constant(0));
    ir_branch(function, BPF_JEQ, space, ir_constant(0), done);
    ir_move(function, result, ir_load(function, ir_at(space, end.offset), sizeof(uint32_t)));
    ir_place(function, done);
    return result;
}

struct operand lower_process(struct lowerer *lowerer)
{
    lowerer->program->has_user_symbols = true;
    struct operand program =
        ir_arithmetic(lowerer->function, BPF_LSH, lower_code_end(lowerer), ir_constant(32));
    return ir_arithmetic(lowerer->function, BPF_OR, program, lower_pid(lowerer));
}

/* Sets the call's value to the position of its argument among the words, or 0 if it has none. */
static struct node *check_mode(struct checker *checker, struct node *call,
                               const struct syntax *written, const char *const *words)
{
    if (!written || written->children.count == 0)
        return call;
    const char *word = checker_word(checker, written->children.items[0]);
    while (word && words[call->value] && !string_equal(words[call->value], word))
        call->value++;
    if (!word || !words[call->value])
        check_error(checker, call->span, "%s is called as %s", call->call->builtin->name,
                    call->call->builtin->usage);
    return call;
}

static struct node *check_task_id(struct checker *checker, struct node *call,
                                  const struct syntax *written)
{
    return check_mode(checker, call, written, (const char *[]){"curr_ns", "init", NULL});
}

static struct value lower_task_id(struct lowerer *lowerer, const struct node *call)
{
    return value_scalar(call->type, task_id(lowerer, call->call->builtin->variant, call->value,
                                            lowerer->is_in_key ? call : NULL));
}

static struct value lower_credential(struct lowerer *lowerer, const struct node *call)
{
    struct operand id = half_of(lowerer, call_plain(lowerer, BPF_FUNC_get_current_uid_gid),
                                call->call->builtin->variant);
    return call->type->kind == TYPE_USERNAME ? value_words(lowerer, call->type, &id, 1)
                                             : value_scalar(call->type, id);
}

static void write_comm(struct lowerer *lowerer, const struct value *value, struct destination to)
{
    (void)value;
    if (to.is_padded)
        memory_zero(lowerer, to.address, type_slot_size(to.type));
    ir_helper(lowerer->function, get_current_comm, to.address,
              ir_constant(to.type->size < COMM_SIZE ? to.type->size : COMM_SIZE));
}

static struct value lower_comm(struct lowerer *lowerer, const struct node *call)
{
    (void)lowerer;
    return value_deferred(call, ir_constant(0), ir_constant(0), write_comm);
}

static struct node *check_current_task(struct checker *checker, struct node *call,
                                       const struct syntax *written)
{
    (void)written;
    const struct type *task = checker_find_type(checker, TAG_STRUCT, "task_struct");
    call->type = type_pointer(checker->arena, task ? task : &type_void);
    return call;
}

static struct node *check_clock(struct checker *checker, struct node *call,
                                const struct syntax *written)
{
    static const clockid_t clocks[] = {CLOCK_BOOTTIME, CLOCK_MONOTONIC, CLOCK_TAI, CLOCK_TAI};
    check_mode(checker, call, written,
               (const char *[]){"boot", "monotonic", "tai", "sw_tai", NULL});
    call->value = clocks[call->value];
    return call;
}

static struct value lower_clock(struct lowerer *lowerer, const struct node *call)
{
    return value_scalar(
        call->type, call_plain(lowerer, call->value == CLOCK_BOOTTIME ? BPF_FUNC_ktime_get_boot_ns
                                        : call->value == CLOCK_TAI    ? BPF_FUNC_ktime_get_tai_ns
                                                                      : BPF_FUNC_ktime_get_ns));
}

static struct value lower_elapsed(struct lowerer *lowerer, const struct node *call)
{
    struct operand now = call_plain(lowerer, BPF_FUNC_ktime_get_boot_ns);
    struct operand start = ir_load(lowerer->function, control_field(start_time), WORD_SIZE);
    return value_scalar(call->type, ir_arithmetic(lowerer->function, BPF_SUB, now, start));
}

static struct node *check_cpu_count(struct checker *checker, struct node *call,
                                    const struct syntax *written)
{
    (void)written;
    return node_constant(checker, call->span, &type_uint64, checker->options->cpu_count);
}

static struct node *check_child(struct checker *checker, struct node *call,
                                const struct syntax *written)
{
    (void)written;
    uint32_t child = checker->options->child_pid;
    if (call->type->kind == TYPE_BOOL)
        return node_bool(checker, call->span, child);
    return child ? node_constant(checker, call->span, &type_uint32, child) : call;
}

static struct value lower_missing_child(struct lowerer *lowerer, const struct node *call)
{
    memory_increment(lowerer, globals_fault(lowerer, FAULT_NO_CHILD, call));
    return value_scalar(call->type, ir_constant(0));
}

static struct node *check_signal(struct checker *checker, struct node *call,
                                 const struct syntax *written)
{
    (void)written;
    struct node **signal = &call->children.items[0];
    if (node_is_text(*signal)) {
        const char *name =
            (*signal)->bytes + (strncasecmp((*signal)->bytes, "SIG", 3) == 0 ? 3 : 0);
        int number = 1;
        while (number < NSIG &&
               (!sigabbrev_np(number) || strcasecmp(sigabbrev_np(number), name) != 0))
            number++;
        *signal = node_literal(checker, (*signal)->span, number, false);
    }
    if (require_integer(checker, *signal)->kind == NODE_CONSTANT &&
        ((*signal)->value == 0 || (*signal)->value >= NSIG))
        check_error(checker, (*signal)->span, "this is not a valid signal");
    return call;
}

static struct value lower_signal(struct lowerer *lowerer, const struct node *call)
{
    struct operand number = lower_scalar(lowerer, node_child(call, 0));
    ir_helper_call(lowerer->function,
                   &(struct helper_call){call->call->builtin->variant, .arguments = {number}});
    return (struct value){0};
}

/* Finds the task as the kernel does, in the radix tree of the initial PID namespace. */
static const char comm_of_pid[] =
    "(number) {"
    "  $wanted = (uint64)number;"
    "  $tree = &curtask.thread_pid.numbers[0].ns.idr;"
    "  $index = (uint64)($wanted - $tree.idr_base);"
    "  $entry = (uint64)$tree.idr_rt.xa_head;"
    "  unroll(4) {"
    "    if (($entry & 3) == 2) {"
    "      $node = (struct xa_node *)($entry - 2);"
    "      $entry = (uint64)$node.slots[($index >> $node.shift) & 63];"
    "    }"
    "  }"
    "  $pid = (struct pid *)$entry;"
    "  $link = $pid && $pid.numbers[0].nr == $wanted ? (uint64)$pid.tasks[0].first : 0;"
    "  $link ? container_of($link, struct task_struct, pid_links).comm : \"\""
    "}";

#define NUMBER(name, type, helper, help)                                                           \
    {                                                                                              \
        name, "", name, help, &(type), .lower = lower_number, .variant = BPF_FUNC_##helper         \
    }
#define OF_TASK(name, field, help)                                                                 \
    {name, "", name " or " name "(task)", help, .macro = "() { curtask." field " }"},              \
    {                                                                                              \
        name, "v", name "(task)", .macro = "(task) { task." field " }", .is_hidden = true          \
    }

const struct builtin process_builtins[] = {
    {"pid", "|w", "pid, pid(curr_ns) or pid(init)", "The process's ID.", &type_uint32,
     check_task_id, lower_task_id, .variant = HIGH_HALF},
    {"tid", "|w", "tid, tid(curr_ns) or tid(init)", "The thread's ID.", &type_uint32, check_task_id,
     lower_task_id, .variant = LOW_HALF},
    {"uid", "", "uid", "The user's ID.", &type_uint64, .lower = lower_credential,
     .variant = LOW_HALF},
    {"gid", "", "gid", "The group's ID.", &type_uint64, .lower = lower_credential,
     .variant = HIGH_HALF},
    {"username", "", "username", "The user's name, for printing.", &type_username,
     .lower = lower_credential, .variant = LOW_HALF},
    {"comm", "", "comm or comm(pid)", "The thread's name.", &type_comm, .lower = lower_comm},
    {"comm", "i", "comm(pid)", .macro = comm_of_pid, .is_hidden = true},
    {"curtask", "", "curtask", "The thread's struct task_struct.", .check = check_current_task,
     .lower = lower_number, .variant = BPF_FUNC_get_current_task},
    OF_TASK("ppid", "real_parent.tgid", "The parent process's ID."),
    OF_TASK("pcomm", "real_parent.comm", "The parent's name."),
    OF_TASK("leader_tid", "group_leader.pid", "The ID of the process's first thread."),
    OF_TASK("leader_comm", "group_leader.comm", "The name of the process's first thread."),
    {"cpid", "", "cpid", "The ID of the command that -c started.", &type_uint32, check_child,
     .lower = lower_missing_child},
    {"has_cpid", "", "has_cpid", "Whether -c was given.", &type_bool, .check = check_child},
    NUMBER("cgroup", type_uint64, get_current_cgroup_id,
           "The ID of the thread's cgroup, in version 2."),
    NUMBER("cpu", type_uint64, get_smp_processor_id, "The CPU that the probe runs on."),
    NUMBER("numaid", type_uint64, get_numa_node_id, "That CPU's NUMA node."),
    NUMBER("jiffies", type_uint64, jiffies64, "The kernel's count of ticks."),
    NUMBER("rand", type_uint32, get_prandom_u32, "A pseudo-random number of 32 bits."),
    {"ncpus", "", "ncpus", "How many CPUs there can be.", .check = check_cpu_count},
    {"nsecs", "|w", "nsecs or nsecs(boot|monotonic|tai|sw_tai)",
     "A clock, in nanoseconds; by default since boot.", &type_uint64, check_clock,
     .lower = lower_clock},
    {"elapsed", "", "elapsed", "Nanoseconds since the script started.", &type_uint64,
     .lower = lower_elapsed},
    {"signal", "v", "signal(number or name)", "Sends a signal to the process.",
     .check = check_signal, .lower = lower_signal, .variant = BPF_FUNC_send_signal,
     .is_unsafe = true, .has_effects = true},
    {"signal_thread", "v", "signal_thread(number or name)", "Sends a signal to the thread.",
     .check = check_signal, .lower = lower_signal, .variant = BPF_FUNC_send_signal_thread,
     .is_unsafe = true, .has_effects = true},
    {0},
};
