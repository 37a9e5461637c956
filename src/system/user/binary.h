/*
 * A program or library: its segments and symbols. Addresses are those of link time, and offsets
 * are within the file.
 */
#pragma once

#include <elfutils/libdwfl.h>

#include "base/failure.h"
#include "base/vector.h"

enum symbol_kind {
    SYMBOL_FUNCTION,
    SYMBOL_INDIRECT, /* an IFUNC: its code only chooses among implementations, at load time */
    SYMBOL_DATA,
};

struct binary_symbol {
    uint64_t address;
    const char *name; /* without a version */
    uint32_t size;    /* 0 if the file does not say */
    uint32_t extent;  /* the size, or else as far as the symbol could reach */
    enum symbol_kind kind;
    bool is_local;
};

typedef VECTOR(struct binary_symbol) binary_symbol_vector;

struct segment {
    uint64_t address, offset, file_size;
    bool is_code, is_writable;
};

/* Where to look for a separate debug file. */
struct binary_origin {
    const char *root; /* "", or a process's root under /proc */
    const char *path; /* within the root */
    string_vector debug_directories;
};

struct binary {
    struct arena arena;
    struct binary_origin origin;
    VECTOR(struct segment) segments;
    uint64_t entry;
    bool is_relocatable; /* a library, or a position-independent program */
    bool is_native;      /* as opposed to 32-bit, or for another processor */

    /* These three are NULL once the file has been released. */
    Elf *elf;
    Dwfl *session;
    Dwfl_Module *module;

    bool has_symbols, has_index, has_sought_debug_file;
    binary_symbol_vector symbols, index;
    struct debug_info *debug_info;
};

/* The descriptor stays the caller's. NULL on failure. */
struct binary *binary_open(int descriptor, const struct binary_origin *origin,
                           struct failure *failure);
/* The same for a file that is in memory. */
struct binary *binary_open_image(const void *bytes, size_t size, const struct binary_origin *origin,
                                 struct failure *failure);
/*
 * Lets go of the file, which may then change or be unmounted. After this only the segments and
 * binary_symbol_at can be used.
 */
void binary_release_file(struct binary *binary);
void binary_close(struct binary *binary);

/* In no order, from the fullest table there is, which may be a separate debug file's. */
const binary_symbol_vector *binary_symbols(struct binary *binary);
/* The symbol that covers an address, by the most familiar of its names. NULL if none does. */
const struct binary_symbol *binary_symbol_at(struct binary *binary, uint64_t address);
/* For qsort: by address. Among aliases, the name that a programmer would write comes first. */
int binary_compare_symbols(const void *left, const void *right);
/* A global symbol if there is one, else a local one, else NULL. */
const struct binary_symbol *binary_symbol_named(struct binary *binary, const char *name);

/* The segment whose part of the file holds an address, or NULL. */
const struct segment *binary_segment_at(const struct binary *binary, uint64_t address);
/* The file's bytes from an address to the end of their segment, or NULL. */
const uint8_t *binary_bytes_at(const struct binary *binary, uint64_t address, size_t *size);
Elf_Scn *binary_section(const struct binary *binary, const char *name, GElf_Shdr *header);
