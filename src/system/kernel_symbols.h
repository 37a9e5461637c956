/*
 * The kernel's symbols, by address and by name. A small BPF program asks the kernel about each one.
 * That is far quicker than reading /proc/kallsyms, knows where a symbol ends, and is never stale
 * about modules and BPF programs. It needs the privilege to trace.
 */
#pragma once

#include <stdint.h>

#include "base/failure.h"

struct kernel_symbol {
    const char *name; /* valid until the next question */
    uint64_t offset;  /* of the address within the symbol */
    uint64_t size;
};

/* Does nothing until the first question. */
__attribute__((returns_nonnull)) struct kernel_symbols *kernel_symbols_open(void);
void kernel_symbols_close(struct kernel_symbols *symbols);

/* False if no symbol covers the address. Works where kernel.kptr_restrict hides addresses. */
bool kernel_symbols_at(struct kernel_symbols *symbols, uint64_t address,
                       struct kernel_symbol *symbol);
/* The name may be "module:name". On failure, errno is ENOENT if there is no such symbol. */
bool kernel_symbols_find(struct kernel_symbols *symbols, const char *name, uint64_t *address,
                         struct failure *failure);
