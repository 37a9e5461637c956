/* Finds the file that an #include means, and tells the user's headers from the system's. */
#pragma once

#include "lang/c/unit.h"

struct c_header {
    struct source source;
    size_t next_directory; /* where an #include_next in it starts to search */
    struct c_token guard;  /* while this macro is defined, the file is as good as empty */
    bool is_once;
};

struct c_request {
    const char *name;
    struct span span;
    bool is_quoted, is_next;
};

/* From the tokens of <name> or "name". */
struct c_request c_parse_request(struct c_definitions *unit, c_token_vector tokens);
/* Pushes a frame, unless the header adds nothing or is left to the library. */
void c_open_header(struct c_definitions *unit, struct c_request request);
bool c_has_header(struct c_definitions *unit, struct c_request request);
string_vector c_system_directories(struct arena *arena);
bool c_is_kernel_header(const char *name);
