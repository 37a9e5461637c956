/* The types in a binary's DWARF, as the language's. */
#pragma once

#include "trace/probes/user/files.h"

/* The file must be ELF. Reads nothing yet. */
__attribute__((returns_nonnull)) struct dwarf_scope *dwarf_scope_of(struct probes *probes,
                                                                    struct user_file *file);
/* The type of a parameter, member or the like; void if it has none. */
const struct type *dwarf_scope_type_of(struct dwarf_scope *scope, Dwarf_Die *entry);
/* These two are as in struct environment. */
const struct type *dwarf_scope_find_type(struct dwarf_scope *scope, enum type_tag tag,
                                         const char *name);
const struct type *dwarf_scope_find_enumerator(struct dwarf_scope *scope, const char *name,
                                               uint64_t *value);

/* Whether an entry is a data member that takes room in its struct, or a base class. */
bool dwarf_is_field(Dwarf_Die *entry);
/* Writes the type of an entry as C has it: "const char*". */
void dwarf_write_type_of(struct text *out, Dwarf_Die *entry);
