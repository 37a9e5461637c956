/* Places the members of a struct or union as the System V ABI does, with GCC's extensions. */
#pragma once

#include "lang/c/scope.h"

struct c_attributes {
    uint32_t alignment; /* 0 unless one is asked for; likewise the next two */
    uint32_t mode_size, vector_size;
    bool is_packed;
};

struct c_member {
    const char *name;
    struct c_type type; /* complete */
    struct c_attributes attributes;
    bool is_bitfield;
    uint8_t width;
};

typedef VECTOR(struct c_member) c_member_vector;

/* Gives the tag its type. `packing` is that of #pragma pack, or 0. */
void c_lay_out(struct c_definitions *unit, struct c_tag *tag, c_member_vector members,
               struct c_attributes attributes, uint32_t packing);
/* These two refuse a type that is past the limits. */
void c_check_size(struct c_definitions *unit, uint64_t size);
void c_check_depth(struct c_definitions *unit, uint32_t depth);
