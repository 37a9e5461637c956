/* The layout of a tracepoint's record, from its `format` file in tracefs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

enum field_storage {
    FIELD_VALUE,
    FIELD_ARRAY,
    FIELD_DATA,          /* __data_loc: a word that locates an array in the record */
    FIELD_RELATIVE_DATA, /* __rel_loc: the same, counted from the word's end */
};

struct event_field {
    const char *declaration; /* as the file has it: "char comm[16]" */
    const char *name;
    const char *type; /* of an element, if there are several; without qualifiers and stars */
    unsigned stars;
    enum field_storage storage;
    uint32_t count; /* of an array's elements; 0 unless it is given as a number */
    uint32_t offset, size;
    bool is_signed;
};

typedef VECTOR(struct event_field) event_field_vector;

/* Leaves out the fields common to all events, which a BPF program cannot read. */
bool event_format_parse(struct arena *arena, const char *format, event_field_vector *fields);
