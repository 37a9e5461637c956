/* The names of C++ and Rust functions as their authors wrote them. */
#pragma once

#include <stdbool.h>

/* Returns a string on the heap, or NULL if the name is not a mangled one. */
char *demangle(const char *name, bool with_parameters);
