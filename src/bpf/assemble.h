/* Appends BPF instructions and resolves forward jumps, however far they go. */
#pragma once

#include "bpf/code.h"

struct assembler {
    struct arena *arena;
    struct code *code;
    const void *origin;
    VECTOR(uint32_t) *waiting; /* by label: the jumps that go there */
    uint32_t label_count;
    size_t last_island;
    bool is_reachable;
};

void assemble_begin_function(struct assembler *assembler, uint32_t label_count);
size_t assemble_position(const struct assembler *assembler);
void assemble(struct assembler *assembler, uint8_t code, int destination, int source,
              int32_t offset, int32_t immediate);
/* The two-slot load. `kind` is 0 for a number, or a BPF_PSEUDO_ value. */
void assemble_wide(struct assembler *assembler, int destination, int kind, uint64_t value);
void assemble_constant(struct assembler *assembler, int destination, int64_t value);
void assemble_move(struct assembler *assembler, int destination, int source);
void assemble_load(struct assembler *assembler, int destination, int base, int32_t offset,
                   unsigned size);
void assemble_store(struct assembler *assembler, int base, int32_t offset, int source,
                    unsigned size);
uint8_t assemble_size(unsigned bytes);

/* Makes the jump just assembled go to the label. */
void assemble_aim(struct assembler *assembler, ir_label label);
void assemble_label(struct assembler *assembler, ir_label label);
/* Call between operations: gives jumps that have waited long a stepping stone. */
void assemble_island_if_due(struct assembler *assembler);
