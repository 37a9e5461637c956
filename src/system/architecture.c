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
