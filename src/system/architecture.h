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
};

/* The offset in struct pt_regs of a register as reg() names it, or -1. */
int architecture_register_offset(const char *name);
