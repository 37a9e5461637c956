/* Functions and source lines, from a binary's DWARF. What is returned lives as long as the binary.
 */
#pragma once

#include "system/user/binary.h"

struct source_frame {
    const char *function; /* of an inlined call; may be mangled. NULL in the last frame */
    const char *file;     /* NULL if unknown */
    int line;
};

typedef VECTOR(struct source_frame) source_frame_vector;
typedef VECTOR(uint64_t) address_vector;

struct debug_unit {
    Dwarf_Die lines;   /* has the line table */
    Dwarf_Die entries; /* the same, unless the DWARF is split */
    bool is_missing;   /* it is split, and the other part was not found */
    bool has_functions;
    VECTOR(struct debug_range) functions;
};

typedef VECTOR(struct debug_unit *) debug_unit_vector;

/* Empty if there is no DWARF. */
const debug_unit_vector *debug_info_units(struct binary *binary);
/* The function whose code, not counting what was inlined into it, holds an address. */
bool debug_info_function_at(struct binary *binary, uint64_t address, Dwarf_Die *function);
/* The first address of a function at which its arguments are in their lasting places, or 0. */
uint64_t debug_info_prologue_end(struct binary *binary, uint64_t entry);
/*
 * Appends a frame for each inlined call at an address, innermost first, and then one for the
 * function itself. Appends nothing where there is no DWARF.
 */
void debug_info_frames(struct binary *binary, uint64_t address, struct arena *arena,
                       source_frame_vector *frames);
/*
 * Appends, on the heap, where a line starts in each copy of its code. `file` may lack leading
 * directories, and `column` may be 0 for any. Returns whether any file has that name.
 */
bool debug_info_find_line(struct binary *binary, const char *file, int line, int column,
                          address_vector *addresses);

/* An attribute of an entry, or of the entry that it completes: NULL, 0 or false without one. */
const char *entry_string(Dwarf_Die *entry, unsigned name);
Dwarf_Word entry_number(Dwarf_Die *entry, unsigned name);
bool entry_type(Dwarf_Die *entry, Dwarf_Die *type);

/* Declares `child` as a pointer to each child of an entry in turn. */
#define entry_each_child(child, parent)                                                            \
    for (Dwarf_Die child##_entry,                                                                  \
         *(child) = dwarf_child(parent, &child##_entry) ? NULL : &child##_entry;                   \
         (child); (child) = dwarf_siblingof(child, child) ? NULL : (child))
