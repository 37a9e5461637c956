/*
 * What is particular to x86-64. Besides this, sonde assumes that words are little-endian, and that
 * kernel addresses have their top bit set while user addresses do not.
 */
#pragma once

#if !defined(__x86_64__)
#error "sonde supports only x86-64"
#endif

#include <asm/ptrace.h>
#include <stddef.h>

enum {
    ARCHITECTURE_REGISTERS_SIZE = sizeof(struct pt_regs),
    ARCHITECTURE_INSTRUCTION_POINTER = offsetof(struct pt_regs, rip),
    /* The word at this offset has a bit of this mask set exactly when the CPU was in user mode. */
    ARCHITECTURE_MODE_REGISTER = offsetof(struct pt_regs, cs),
    ARCHITECTURE_USER_MODE_MASK = 3,
    ARCHITECTURE_STACK_POINTER = offsetof(struct pt_regs, rsp),
    ARCHITECTURE_RESULT_REGISTER = offsetof(struct pt_regs, rax),
    ARCHITECTURE_ARGUMENT_REGISTERS = 6,
    /* How far above the stack pointer the further arguments start, as a function is entered. */
    ARCHITECTURE_STACKED_ARGUMENTS = 8,
    ARCHITECTURE_SYSTEM_CALL_REGISTER = offsetof(struct pt_regs, orig_rax),
    /* Set in the member ARCHITECTURE_THREAD_STATUS of struct thread_info during such a call. */
    ARCHITECTURE_IN_32_BIT_CALL = 2,
    ARCHITECTURE_WATCHES_READS_ALONE = 0,
    /* What the kernel wants as the length of a breakpoint on an instruction. */
    ARCHITECTURE_BREAKPOINT_LENGTH = sizeof(long),
};

#define ARCHITECTURE_THREAD_STATUS "status"
/* Starts the name of the function that takes a system call's arguments out of the registers. */
#define ARCHITECTURE_SYSTEM_CALL_PREFIX "__x64_"

/* The offset in struct pt_regs of a register as reg() names it, or -1. */
int architecture_register_offset(const char *name);
/* The same for the register that holds an argument of a function, and of a system call. */
int architecture_argument_offset(size_t index);
int architecture_system_call_argument_offset(size_t index);
/* A system call's name in its tracepoints, where the headers may lack it or have another; or NULL.
 */
const char *architecture_system_call_event(unsigned number);
