/* The constants of the system's headers, from a table that cmake/constants.cmake generates. */
#pragma once

#include "lang/type.h"

/* Returns the type that C gives the constant, or NULL if there is none of this name. */
const struct type *c_table_constant(const char *name, uint64_t *value);
/* NULL for a number that no system call has. */
const char *c_syscall_name(unsigned number);
/* One more than the highest number. */
unsigned c_syscall_count(void);
