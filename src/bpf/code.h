/* The back end's door: IR in, a loadable BPF program out. */
#pragma once

#include "base/text.h"
#include "bpf/ir.h"

enum { CODE_MOST_SCRATCH_SLOTS_PER_CPU = 16 };

/* Maps are named by their index in the descriptor array that is given to the kernel at load. */
struct code {
    VECTOR(struct bpf_insn) instructions;
    VECTOR(const void *) origins; /* by instruction */
    VECTOR(uint32_t) function_starts;
    uint32_t scratch_size;
};

struct code_options {
    uint32_t cpu_count;
    int32_t skipped_runs; /* the offset of a global that counts runs that found no scratch memory */
    struct text *dump;    /* gets each function after optimisation; may be NULL */
};

/* False if a function has too many values live at once. */
bool code_generate(struct arena *arena, struct ir_function *main,
                   const struct code_options *options, struct code *code);

void code_dump_function(struct text *out, const struct ir_function *function);
void code_disassemble(struct text *out, const struct code *code);
