/* The memory that programs share with each other and with the runtime. */
#include <string.h>

#include "base/memory.h"
#include "lang/lower/lowerer.h"

enum { MOST_GLOBALS = 256 << 20 };

uint32_t globals_reserve(struct lowerer *lowerer, size_t size, size_t alignment)
{
    size_t offset = round_up(lowerer->program->globals_size, alignment);
    if (offset + size > MOST_GLOBALS)
        diagnose_error(lowerer->diagnostics, (struct span){0},
                       "the script's constants and maps without keys take more than %d MiB",
                       MOST_GLOBALS >> 20);
    lowerer->program->globals_size = round_up(offset + size, WORD_SIZE);
    return offset;
}

static void *as_pointer(struct lowerer *lowerer, uint32_t number)
{
    return arena_copy(&lowerer->program->arena, &number, sizeof number);
}

struct operand globals_constant(struct lowerer *lowerer, const void *bytes, size_t size)
{
    struct program *program = lowerer->program;
    void **place = table_place(&program->arena, &lowerer->constants, bytes, size);
    if (!*place) {
        uint32_t offset = globals_reserve(lowerer, size, WORD_SIZE);
        arena_push(&program->arena, &program->constants,
                   {offset, size, arena_copy(&program->arena, bytes, size)});
        *place = as_pointer(lowerer, offset);
    }
    return ir_globals(*(const uint32_t *)*place);
}

struct operand globals_zeros(struct lowerer *lowerer, uint32_t size)
{
    if (size > lowerer->zeros_size) {
        lowerer->zeros_size = size > 2 * lowerer->zeros_size ? size : 2 * lowerer->zeros_size;
        lowerer->zeros = globals_reserve(lowerer, lowerer->zeros_size, CACHE_LINE);
    }
    return ir_globals(lowerer->zeros);
}

uint32_t globals_label(struct lowerer *lowerer, const char *text)
{
    struct program *program = lowerer->program;
    void **place = table_place(&program->arena, &lowerer->label_numbers, text, strlen(text));
    if (!*place) {
        *place = as_pointer(lowerer, program->labels.count);
        arena_push(&program->arena, &program->labels, text);
    }
    return *(const uint32_t *)*place;
}

struct operand globals_stripe(struct lowerer *lowerer, uint32_t start, uint32_t stride,
                              struct operand cpu)
{
    struct operand offset = ir_arithmetic(lowerer->function, BPF_MUL, cpu, ir_constant(stride));
    return ir_index_words(lowerer->function, ir_globals(start), offset,
                          (lowerer->program->cpu_count - 1) * stride);
}

struct operand globals_fault(struct lowerer *lowerer, enum fault_kind kind, const struct node *node)
{
    struct program *program = lowerer->program;
    const uintptr_t key[] = {kind, (uintptr_t)node->span.source, node->span.start, node->span.end};
    void **place = table_place(&program->arena, &lowerer->sites, key, sizeof key);
    if (!*place) {
        uint32_t counter = globals_reserve(lowerer, WORD_SIZE, WORD_SIZE);
        arena_push(&program->arena, &program->faults, {kind, node->span, counter});
        *place = as_pointer(lowerer, counter);
    }
    return ir_globals(*(const uint32_t *)*place);
}
