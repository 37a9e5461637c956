/* What probes on programs need to know about x86-64: operands, calls and instructions. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>

#include "system/architecture.h"

enum {
    ARCHITECTURE_ELF_MACHINE = EM_X86_64,
    ARCHITECTURE_LIBRARY_CACHE_FLAGS = 0x0303, /* of this architecture's entries in ld.so.cache */
};

enum operand_kind { OPERAND_UNKNOWN, OPERAND_CONSTANT, OPERAND_REGISTER, OPERAND_MEMORY };

/* Where a value is. Registers are offsets in struct pt_regs, or -1 for none. */
struct operand {
    enum operand_kind kind;
    int base, index, scale; /* a register operand is its `base` */
    int64_t displacement;   /* or the constant */
    /* If not NULL, the displacement is from this symbol. Points into the parsed text. */
    const char *symbol;
    size_t symbol_length;
};

/* As the assembler writes one, which is how a USDT note has it: "$5", "%eax", "-8(%rbp,%rax,4)". */
struct operand architecture_parse_operand(const char *text);
/* The offset in struct pt_regs of a register as DWARF numbers it, or -1. */
int architecture_dwarf_register_offset(uint64_t number);

/* What the C calling convention looks at in a type. */
struct value_shape {
    uint64_t size, alignment;
    /* Of the first 16 bytes, a bit for each that is part of an integer or of a float. */
    uint16_t integer_bytes, float_bytes;
    bool is_irregular; /* passed by rules that are not followed here */
};

/* The arguments of a call so far. Zero is the start. */
struct call_state {
    unsigned integers, floats;
    uint64_t stack;
    bool is_lost;
};

/* First, unless the function returns nothing: a large result takes a hidden argument. */
void architecture_pass_result(struct call_state *call, const struct value_shape *shape);
/* Where the next argument is, as the function is entered. Unknown unless that is one place. */
struct operand architecture_pass_argument(struct call_state *call, const struct value_shape *shape);

enum probe_safety {
    PROBE_SAFE,
    /* The kernel takes some vector instructions for the jumps that share their opcodes. */
    PROBE_CORRUPTS,
    PROBE_REFUSED, /* by the kernel, as soon as a process maps it */
};

struct instruction {
    size_t length;
    enum probe_safety safety;
    bool is_invisible;    /* it changes only vector registers, so a probe can go after it instead */
    uint64_t jump_target; /* or 0 */
    uint64_t loaded_address; /* a constant that it puts in a register and may be an address, or 0 */
    bool is_absolute;        /* rather than relative to the instruction */
};

/* False if the bytes, which are at `address`, do not start with an instruction that is known. */
bool architecture_decode(const uint8_t *bytes, size_t size, uint64_t address,
                         struct instruction *instruction);
