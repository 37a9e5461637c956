/* What names mean in C text: the unit's own definitions, then the library's and the kernel's. */
#pragma once

#include "lang/c/expression.h"

/* A type, with what C knows about it beyond `struct type`. */
struct c_type {
    const struct type *type;
    struct c_tag *tag;  /* what is left under all its pointers and arrays, if that has a tag */
    uint32_t alignment; /* 0 for that of `type`, which may not be known yet */
    uint32_t depth;     /* of pointers, arrays and members within members */
    uint32_t members;   /* counting those of its members */
    bool is_function, is_unbounded;
};

enum c_tag_state { C_DECLARED, C_BEING_DEFINED, C_DEFINED };

/* A struct, union or enum. Pointers to it may come first, so it is filled in where it stands. */
struct c_tag {
    struct type type;
    enum type_tag kind;
    const char *name; /* may be NULL */
    enum c_tag_state state;
    uint32_t depth, members;
    VECTOR(struct c_tag *) mentions; /* by its members */
    bool is_linked;                  /* see c_link */
};

struct c_enumerator {
    struct c_value value;
    const struct c_tag *tag;
};

struct c_type c_type_of(const struct type *type);
struct c_type c_type_of_tag(struct c_tag *tag);
/* A tag that no name leads to. */
struct c_tag *c_new_tag(struct c_definitions *unit, enum type_tag kind, const char *name);
/* Declares it if it is new. */
struct c_tag *c_declare_tag(struct c_definitions *unit, enum type_tag kind, const char *name);
/* Only what this unit defines. */
bool c_find_defined(struct c_definitions *unit, enum type_tag kind, const char *name,
                    struct c_type *found);
bool c_resolve_type(struct c_definitions *unit, enum type_tag kind, const char *name,
                    struct c_type *found);
bool c_resolve_constant(struct c_definitions *unit, const char *name, struct c_value *value);
/* The type as needed for a value, with its size and alignment. An error if there is none. */
struct c_type c_complete(struct c_definitions *unit, struct c_type type);
/* Fills in, from outside the unit, every tag that `tag` leads to and the unit only declares. */
void c_link(struct c_definitions *unit, struct c_tag *tag);
