/* The constants of the system's headers, from a table that cmake/constants.cmake generates. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool c_table_constant(const char *name, int64_t *value);
/* NULL for a number that no system call has. */
const char *c_syscall_name(unsigned number);
/* One more than the highest number. */
unsigned c_syscall_count(void);
