#include "system/architecture.h"

#include "base/memory.h"
#include "base/text.h"

#define REGISTER(name, member)                                                                     \
    {                                                                                              \
        name, offsetof(struct pt_regs, member)                                                     \
    }

static const struct {
    const char *name;
    int offset;
} registers[] = {
    REGISTER("ax", rax),
    REGISTER("bx", rbx),
    REGISTER("cx", rcx),
    REGISTER("dx", rdx),
    REGISTER("si", rsi),
    REGISTER("di", rdi),
    REGISTER("bp", rbp),
    REGISTER("sp", rsp),
    REGISTER("r8", r8),
    REGISTER("r9", r9),
    REGISTER("r10", r10),
    REGISTER("r11", r11),
    REGISTER("r12", r12),
    REGISTER("r13", r13),
    REGISTER("r14", r14),
    REGISTER("r15", r15),
    REGISTER("ip", rip),
    REGISTER("pc", rip),
    REGISTER("cs", cs),
    REGISTER("ss", ss),
    REGISTER("flags", eflags),
    REGISTER("orig_ax", orig_rax),
    REGISTER("orig_rax", orig_rax),
};

int architecture_register_offset(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(registers); i++)
        if (string_equal(registers[i].name, name))
            return registers[i].offset;
    return -1;
}

int architecture_argument_offset(size_t index)
{
    static const char *const names[] = {"di", "si", "dx", "cx", "r8", "r9"};
    return architecture_register_offset(names[index]);
}

int architecture_system_call_argument_offset(size_t index)
{
    /* The syscall instruction overwrites cx. */
    return index == 3 ? architecture_register_offset("r10") : architecture_argument_offset(index);
}

const char *architecture_system_call_event(unsigned number)
{
    static const char *const names[] = {
        [4] = "newstat",     [5] = "newfstat",    [6] = "newlstat",    [40] = "sendfile64",
        [63] = "newuname",   [166] = "umount",    [335] = "uretprobe", [336] = "uprobe",
        [451] = "cachestat", "fchmodat2",         "map_shadow_stack",  "futex_wake",
        "futex_wait",        "futex_requeue",     "statmount",         "listmount",
        "lsm_get_self_attr", "lsm_set_self_attr", "lsm_list_modules",  "mseal",
        "setxattrat",        "getxattrat",        "listxattrat",       "removexattrat",
        "open_tree_attr",    "file_getattr",      "file_setattr",      "listns",
        "rseq_slice_yield",
    };
    return number < COUNT_OF(names) ? names[number] : NULL;
}
