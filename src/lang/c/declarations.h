/* Parses C's declarations: specifiers, declarators and typedefs. */
#pragma once

#include "lang/c/layout.h"

/* A declaration's specifiers, or what a declarator makes of them. */
struct c_declared {
    const char *name; /* NULL if there is none */
    struct c_type type;
    struct c_attributes attributes;
    bool is_anonymous_aggregate; /* the specifiers define a struct or union that has no tag */
};

struct c_declared c_parse_specifiers(struct c_definitions *unit);
struct c_declared c_parse_declarator(struct c_definitions *unit, struct c_declared specifiers);
bool c_starts_type(struct c_definitions *unit);
/* As in a cast. */
struct c_type c_parse_type_name(struct c_definitions *unit);

/* A script's struct, union, enum or typedef, whose semicolon is optional. */
void c_parse_definition(struct c_definitions *unit);
/* If c_open_header has just pushed a frame, reads all of it. */
void c_parse_open_header(struct c_definitions *unit);
