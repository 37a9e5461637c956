#include "system/kernel_symbols.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/memory.h"

/* Shared with the programs. The text has room for the longest name, with its module. */
struct exchange {
    uint64_t address;
    char text[1016];
};

struct kernel_symbols {
    struct exchange *exchange;
    int exchange_map, by_address, by_name;
    int error; /* why the kernel cannot be asked; it is not tried again */
};

#define LOAD_NUMBER(to, number)                                                                    \
    {                                                                                              \
        .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = (to), .imm = (number)                      \
    }
#define LOAD_MAP_ADDRESS(to, map, offset)                                                          \
    {.code = BPF_LD | BPF_DW, .dst_reg = (to), .src_reg = BPF_PSEUDO_MAP_VALUE, .imm = (map)},     \
    {                                                                                              \
        .imm = (offset)                                                                            \
    }

struct kernel_symbols *kernel_symbols_open(void)
{
    struct kernel_symbols *symbols = memory_zeroed(1, sizeof *symbols);
    symbols->exchange_map = symbols->by_address = symbols->by_name = -1;
    return symbols;
}

void kernel_symbols_close(struct kernel_symbols *symbols)
{
    if (symbols->exchange)
        munmap(symbols->exchange, sizeof *symbols->exchange);
    memory_close_variable(&symbols->exchange_map);
    memory_close_variable(&symbols->by_address);
    memory_close_variable(&symbols->by_name);
    free(symbols);
}

static int create_array(uint32_t size, uint32_t flags)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = flags);
    return bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, sizeof(uint32_t), size, 1, &options);
}

static bool open_exchange(struct kernel_symbols *symbols)
{
    if (symbols->exchange)
        return true;
    symbols->exchange_map = create_array(sizeof *symbols->exchange, BPF_F_MMAPABLE);
    if (symbols->exchange_map < 0)
        return false;
    void *shared = mmap(NULL, sizeof *symbols->exchange, PROT_READ | PROT_WRITE, MAP_SHARED,
                        symbols->exchange_map, 0);
    if (shared == MAP_FAILED)
        return false;
    symbols->exchange = shared;
    return true;
}

/* Both helpers take the text and its size, then the third argument, then the address's place. */
static int load_call(const struct kernel_symbols *symbols, enum bpf_func_id helper,
                     const struct bpf_insn third[2])
{
    const struct bpf_insn code[] = {
        LOAD_MAP_ADDRESS(BPF_REG_1, symbols->exchange_map, offsetof(struct exchange, text)),
        LOAD_NUMBER(BPF_REG_2, sizeof symbols->exchange->text),
        third[0],
        third[1],
        LOAD_MAP_ADDRESS(BPF_REG_4, symbols->exchange_map, offsetof(struct exchange, address)),
        LOAD_NUMBER(BPF_REG_5, sizeof symbols->exchange->address),
        {.code = BPF_JMP | BPF_CALL, .imm = helper},
        {.code = BPF_JMP | BPF_EXIT},
    };
    LIBBPF_OPTS(bpf_prog_load_opts, options, .prog_flags = BPF_F_SLEEPABLE);
    return bpf_prog_load(BPF_PROG_TYPE_SYSCALL, NULL, "GPL", code, COUNT_OF(code), &options);
}

static int load_by_address(const struct kernel_symbols *symbols)
{
    /* The verifier takes a format only from a frozen map. */
    static const char format[] = "%pS";
    AUTO_CLOSE int map = create_array(sizeof format, BPF_F_RDONLY_PROG);
    if (map < 0 || bpf_map_update_elem(map, &(uint32_t){0}, format, 0) || bpf_map_freeze(map))
        return -1;
    return load_call(symbols, BPF_FUNC_snprintf,
                     (struct bpf_insn[]){LOAD_MAP_ADDRESS(BPF_REG_3, map, 0)});
}

static int load_by_name(const struct kernel_symbols *symbols)
{
    const struct bpf_insn no_flags = LOAD_NUMBER(BPF_REG_3, 0);
    return load_call(symbols, BPF_FUNC_kallsyms_lookup_name,
                     (struct bpf_insn[]){no_flags, no_flags});
}

static bool prepare(struct kernel_symbols *symbols, int *program,
                    int (*load)(const struct kernel_symbols *symbols))
{
    if (symbols->exchange && *program >= 0)
        return true;
    if (symbols->error)
        errno = symbols->error;
    else if (open_exchange(symbols) && (*program = load(symbols)) >= 0)
        return true;
    symbols->error = errno;
    return false;
}

static bool run(int program)
{
    LIBBPF_OPTS(bpf_test_run_opts, options);
    if (bpf_prog_test_run_opts(program, &options))
        return false;
    errno = -(int32_t)options.retval;
    return (int32_t)options.retval >= 0;
}

bool kernel_symbols_at(struct kernel_symbols *symbols, uint64_t address,
                       struct kernel_symbol *symbol)
{
    if (!prepare(symbols, &symbols->by_address, load_by_address))
        return false;
    symbols->exchange->address = address;
    if (!run(symbols->by_address))
        return false;
    /* "name+0x5/0x300 [module]", or the bare address. */
    char *rest = strchr(symbols->exchange->text, '+');
    if (!rest)
        return false;
    *rest = '\0';
    symbol->name = symbols->exchange->text;
    symbol->offset = strtoull(rest + 1, &rest, 16);
    symbol->size = strtoull(rest + 1, NULL, 16);
    return true;
}

bool kernel_symbols_find(struct kernel_symbols *symbols, const char *name, uint64_t *address,
                         struct failure *failure)
{
    if (!prepare(symbols, &symbols->by_name, load_by_name))
        return fail(failure, "Cannot ask the kernel for the address of %s: %m", name);
    struct exchange *exchange = symbols->exchange;
    strncpy(exchange->text, name, sizeof exchange->text - 1);
    if (run(symbols->by_name)) {
        *address = exchange->address;
        return true;
    }
    if (errno == EPERM)
        return fail(failure,
                    "The kernel hides the address of %s. It shows addresses to a process that has "
                    "CAP_SYSLOG, unless the sysctl kernel.kptr_restrict is 2",
                    name);
    return fail(failure, "Failed to resolve kernel symbol: %s", name);
}
