#include "trace/symbols.h"

#include <inttypes.h>

#include "base/memory.h"
#include "system/kernel_symbols.h"

struct symbols {
    struct kernel_symbols *kernel;
};

struct symbols *symbols_open(const struct symbol_options *options)
{
    (void)options;
    struct symbols *symbols = memory_zeroed(1, sizeof *symbols);
    symbols->kernel = kernel_symbols_open();
    return symbols;
}

int symbols_descriptor(const struct symbols *symbols)
{
    (void)symbols;
    return -1;
}

void symbols_update(struct symbols *symbols)
{
    (void)symbols;
}

void symbols_close(struct symbols *symbols)
{
    kernel_symbols_close(symbols->kernel);
    free(symbols);
}

void symbols_write_name(struct symbols *symbols, struct text *out, struct symbol_value symbol)
{
    struct kernel_symbol found;
    if (symbol.process == PROCESS_KERNEL &&
        kernel_symbols_at(symbols->kernel, symbol.address, &found))
        text_append(out, found.name);
    else
        text_printf(out, "0x%" PRIx64, symbol.address);
}

void symbols_write_stack(struct symbols *symbols, struct text *out, const struct type *type,
                         const struct stack_value *stack, bool indent)
{
    text_append_char(out, '\n');
    for (int64_t i = 0; i < stack->length / WORD_SIZE && i < type->count; i++) {
        uint64_t address = stack->frames[i];
        struct kernel_symbol found;
        if (type->stack_mode == STACK_RAW) {
            text_printf(out, "%" PRIx64 "\n", address);
            continue;
        }
        if (type->stack_mode == STACK_PERF)
            text_printf(out, "\t%" PRIx64 " ", address);
        else if (indent)
            text_repeat(out, ' ', 8);
        if (!type->is_user && kernel_symbols_at(symbols->kernel, address, &found))
            text_printf(out, "%s+%" PRIu64 "\n", found.name, found.offset);
        else
            text_printf(out, "0x%" PRIx64 "\n", address);
    }
}
