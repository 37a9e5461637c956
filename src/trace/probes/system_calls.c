#include "trace/probes/system_calls.h"

#include <bpf/bpf.h>

#include "base/memory.h"
#include "lang/c/constants.h"
#include "system/architecture.h"
#include "trace/probes/attach.h"
#include "trace/probes/kernel_types.h"

#define ENTER_PREFIX "syscalls:sys_enter_"
#define EXIT_PREFIX "syscalls:sys_exit_"

/* The raw tracepoints' arguments: the registers, and on the way out, the result. */
enum { REGISTERS_ARGUMENT = 0, RESULT_ARGUMENT = WORD_SIZE };
/* In an event's record, the call's number and then a word for each argument. */
enum { RECORD_NUMBER = 8, RECORD_ARGUMENTS = 16 };
enum { MOST_CALLS = 1024 };

struct dispatcher {
    bool is_attached;
    int programs; /* a map, by the call's number */
};

struct system_calls {
    struct table numbers; /* by name */
    uint32_t status_offset;
    struct dispatcher dispatchers[2]; /* in, out */
};

static bool find_status(struct probes *probes, uint32_t *offset)
{
    const struct type *task = kernel_find_type(probes, NULL, TAG_STRUCT, "task_struct");
    struct field thread, status;
    if (!task || !type_find_field(task, "thread_info", &thread) ||
        !type_find_field(thread.type, ARCHITECTURE_THREAD_STATUS, &status))
        return false;
    *offset = thread.offset + status.offset;
    return true;
}

static void add_number(struct probes *probes, struct table *numbers, const char *name,
                       uint32_t number)
{
    table_set(&probes->arena, numbers, name, arena_copy(&probes->arena, &number, sizeof number));
}

/* It has no numbers if the dispatcher cannot be built. */
static struct system_calls *calls_of(struct probes *probes)
{
    struct system_calls *calls = probes_state(probes, "system calls", sizeof *calls, NULL);
    if (calls->numbers.count || !find_status(probes, &calls->status_offset))
        return calls;
    for (uint32_t number = 0; number < MOST_CALLS; number++) {
        const char *name = architecture_system_call_event(number);
        if (name || (name = c_syscall_name(number)))
            add_number(probes, &calls->numbers, name, number);
    }
    return calls;
}

bool system_calls_find(struct probes *probes, const char *event, struct system_call *call)
{
    call->is_exit = string_after(event, EXIT_PREFIX);
    const char *name = string_after(event, call->is_exit ? EXIT_PREFIX : ENTER_PREFIX);
    const uint32_t *number = name ? table_get(&calls_of(probes)->numbers, name) : NULL;
    call->number = number ? *number : 0;
    return number != NULL;
}

const struct location system_calls_number = {.kind = LOCATION_MEMORY,
                                             .base = REGISTERS_ARGUMENT,
                                             .index = NO_REGISTER,
                                             .offset = ARCHITECTURE_SYSTEM_CALL_REGISTER};

void system_calls_relocate(const char *event, struct argument *argument)
{
    int64_t in_record = argument->location.offset;
    argument->location = system_calls_number;
    if (in_record == RECORD_NUMBER)
        return;
    if (string_after(event, EXIT_PREFIX))
        argument->location = (struct location){.kind = LOCATION_WORD, .offset = RESULT_ARGUMENT};
    else
        argument->location.offset =
            architecture_system_call_argument_offset((in_record - RECORD_ARGUMENTS) / WORD_SIZE);
}

static int load_dispatcher(uint32_t status_offset, int programs)
{
    const struct bpf_insn code[] = {
        {BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_6, BPF_REG_1, 0, 0},
        {BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_get_current_task_btf},
        /* The numbers of 32-bit calls mean other things, and the events leave them out too. */
        {BPF_LDX | BPF_MEM | BPF_W, BPF_REG_1, BPF_REG_0, (int16_t)status_offset, 0},
        {BPF_JMP | BPF_JSET | BPF_K, BPF_REG_1, 0, 7, ARCHITECTURE_IN_32_BIT_CALL},
        {BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_1, BPF_REG_0, 0, 0},
        {BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_task_pt_regs},
        {BPF_LDX | BPF_MEM | BPF_W, BPF_REG_3, BPF_REG_0, ARCHITECTURE_SYSTEM_CALL_REGISTER, 0},
        {BPF_LD | BPF_DW, BPF_REG_2, BPF_PSEUDO_MAP_FD, 0, programs},
        {0},
        {BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_1, BPF_REG_6, 0, 0},
        {BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_tail_call},
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, 0},
        {BPF_JMP | BPF_EXIT, 0, 0, 0, 0},
    };
    return bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "sonde_syscalls", "GPL", code,
                         COUNT_OF(code), NULL);
}

/* Returns the map of its programs, or -1 and errno. */
static int dispatcher_for(struct probes *probes, const char *event)
{
    struct system_calls *calls = calls_of(probes);
    bool is_exit = string_after(event, EXIT_PREFIX);
    struct dispatcher *dispatcher = &calls->dispatchers[is_exit];
    if (dispatcher->is_attached)
        return dispatcher->programs;
    int programs = bpf_map_create(BPF_MAP_TYPE_PROG_ARRAY, "sonde_syscalls", sizeof(uint32_t),
                                  sizeof(int), MOST_CALLS, NULL);
    if (programs < 0)
        return -1;
    attach_keep(probes, programs, CLOSES_AT_ONCE);
    AUTO_CLOSE int program = load_dispatcher(calls->status_offset, programs);
    int link =
        program < 0 ? -1 : bpf_raw_tracepoint_open(is_exit ? "sys_exit" : "sys_enter", program);
    if (link < 0)
        return -1;
    attach_keep(probes, link, CLOSES_AT_ONCE);
    attach_watch_program(probes, program);
    *dispatcher = (struct dispatcher){true, programs};
    return programs;
}

bool system_calls_attach(struct probes *probes, const struct attach_job *job,
                         struct failure *failure)
{
    AUTO_CLOSE int program = attach_load(job, BPF_PROG_TYPE_RAW_TRACEPOINT, 0, failure);
    if (program < 0)
        return false;
    vector_each (target, &job->targets) {
        const char *event = (*target)->details;
        int programs = dispatcher_for(probes, event);
        if (programs < 0 || bpf_map_update_elem(programs, &(*target)->key, &program, BPF_ANY) != 0)
            return fail(failure, "cannot attach %s: %m", (*target)->name);
    }
    return true;
}
