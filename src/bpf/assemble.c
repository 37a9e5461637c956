#include "bpf/assemble.h"

/*
 * A jump has 16 bits before Linux 6.6, and the verifier stretches code severalfold as it inlines
 * helpers, so no jump spans much more than this.
 */
enum { ISLAND_DISTANCE = 6000 };

void assemble_begin_function(struct assembler *assembler, uint32_t label_count)
{
    assembler->waiting = arena_allocate(assembler->arena, sizeof *assembler->waiting * label_count);
    assembler->label_count = label_count;
    assembler->last_island = assemble_position(assembler);
    arena_push(assembler->arena, &assembler->code->function_starts, assembler->last_island);
}

size_t assemble_position(const struct assembler *assembler)
{
    return assembler->code->instructions.count;
}

void assemble(struct assembler *assembler, uint8_t code, int destination, int source,
              int32_t offset, int32_t immediate)
{
    arena_push(assembler->arena, &assembler->code->instructions,
               {code, destination, source, (int16_t)offset, immediate});
    arena_push(assembler->arena, &assembler->code->origins, assembler->origin);
    assembler->is_reachable = code != (BPF_JMP | BPF_JA) && code != (BPF_JMP | BPF_EXIT);
}

void assemble_wide(struct assembler *assembler, int destination, int kind, uint64_t value)
{
    assemble(assembler, BPF_LD | BPF_DW, destination, kind, 0, (int32_t)value);
    assemble(assembler, 0, 0, 0, 0, (int32_t)(value >> 32));
}

void assemble_constant(struct assembler *assembler, int destination, int64_t value)
{
    if (value == (int32_t)value)
        assemble(assembler, BPF_ALU64 | BPF_MOV | BPF_K, destination, 0, 0, (int32_t)value);
    else
        assemble_wide(assembler, destination, 0, value);
}

void assemble_move(struct assembler *assembler, int destination, int source)
{
    if (destination != source)
        assemble(assembler, BPF_ALU64 | BPF_MOV | BPF_X, destination, source, 0, 0);
}

uint8_t assemble_size(unsigned bytes)
{
    return bytes == 1 ? BPF_B : bytes == 2 ? BPF_H : bytes == 4 ? BPF_W : BPF_DW;
}

void assemble_load(struct assembler *assembler, int destination, int base, int32_t offset,
                   unsigned size)
{
    assemble(assembler, BPF_LDX | BPF_MEM | assemble_size(size), destination, base, offset, 0);
}

void assemble_store(struct assembler *assembler, int base, int32_t offset, int source,
                    unsigned size)
{
    assemble(assembler, BPF_STX | BPF_MEM | assemble_size(size), base, source, offset, 0);
}

void assemble_aim(struct assembler *assembler, ir_label label)
{
    arena_push(assembler->arena, &assembler->waiting[label], assemble_position(assembler) - 1);
}

static void land_here(struct assembler *assembler, size_t jump)
{
    assembler->code->instructions.items[jump].off =
        (int16_t)(assemble_position(assembler) - jump - 1);
    assembler->is_reachable = true;
}

void assemble_label(struct assembler *assembler, ir_label label)
{
    vector_each (jump, &assembler->waiting[label])
        land_here(assembler, *jump);
    assembler->waiting[label].count = 0;
}

void assemble_island_if_due(struct assembler *assembler)
{
    size_t start = assemble_position(assembler);
    if (start - assembler->last_island < ISLAND_DISTANCE)
        return;
    bool needs_bridge = assembler->is_reachable;
    if (needs_bridge)
        assemble(assembler, BPF_JMP | BPF_JA, 0, 0, 0, 0);
    for (ir_label label = 0; label < assembler->label_count; label++) {
        if (assembler->waiting[label].count == 0)
            continue;
        assemble_label(assembler, label);
        assemble(assembler, BPF_JMP | BPF_JA, 0, 0, 0, 0);
        assemble_aim(assembler, label);
    }
    if (needs_bridge)
        land_here(assembler, start);
    assembler->last_island = assemble_position(assembler);
}
