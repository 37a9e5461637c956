/*
 * The types of the language, and of the C data that it reads.
 *
 * C types keep C's layout. The language's own values are laid out in whole 8-byte words, with
 * integers widened to 64 bits and everything else padded with zeros, so that equal values have
 * equal bytes and can be map keys. Tuples and records use that layout for their members.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

enum { WORD_SIZE = 8 };

enum type_kind {
    TYPE_VOID,
    TYPE_BOOL,
    TYPE_INTEGER, /* an enum is an integer with enumerators */
    TYPE_POINTER,
    TYPE_FLOAT, /* can be a member of a struct, but has no operations */
    TYPE_ARRAY,
    TYPE_STRUCT, /* or a union */
    TYPE_STRING,
    TYPE_BUFFER, /* a word for the length, then `count` bytes */
    TYPE_TUPLE,
    TYPE_RECORD,
    TYPE_STACK,       /* struct stack_value, with room for `count` frames */
    TYPE_SYMBOL,      /* struct symbol_value */
    TYPE_INET,        /* a word for the address family, then 16 bytes */
    TYPE_MAC_ADDRESS, /* 6 bytes */
    TYPE_TIMESTAMP,   /* words: nanoseconds, the label of its format, its clock */
    TYPE_CGROUP_PATH, /* words: the cgroup's ID, the label of its filter */
    TYPE_USERNAME,    /* a word: the user's ID */
};

enum stack_mode { STACK_BPFTRACE, STACK_PERF, STACK_RAW, STACK_BUILD_ID };

struct field {
    const char *name; /* NULL for an anonymous struct or union, and in a tuple */
    const struct type *type;
    uint32_t offset;
    uint8_t bit_offset, bit_size; /* a bitfield starts bit_offset (0 to 7) bits after `offset` */
};

struct enumerator {
    const char *name;
    uint64_t value; /* sign-extended if the enum is signed */
};

/* Filled in on first use, as following every pointer at once would convert all of BTF. */
struct members {
    VECTOR(struct field) fields;
    VECTOR(struct enumerator) enumerators;
    void (*complete)(struct members *members); /* NULL once done */
    void *origin;                              /* for `complete` */
};

struct type {
    enum type_kind kind;
    uint32_t size;             /* a string's includes its terminator, unless it is a char array */
    uint32_t alignment;        /* of a struct */
    uint32_t count;            /* of an array's elements; 0 if that is unknown */
    const char *name;          /* "struct file", "enum req_op"; NULL where there is none */
    const struct type *target; /* of a pointer; an array's element */
    struct members *members;   /* of a struct, tuple, record or enum; NULL if a struct is opaque */
    const void *origin;        /* of a pointer that `&` made: which `&` that was */
    bool is_signed;
    bool is_flexible;    /* an integer known not to be negative, which may become unsigned */
    bool is_provisional; /* a guess for what has not been assigned yet; any other type wins */
    bool is_char_array;  /* a string in C's layout: maybe unterminated, maybe garbage after that */
    bool may_be_cut;     /* a string that was cut if it is longer than max_strlen */
    bool is_own_text;    /* a string that the script wrote itself, not one that was traced */
    bool is_user;        /* a stack */
    enum stack_mode stack_mode;
};

/*
 * Whose address space. The low half is a PID in sonde's namespace. The high half is from the
 * address at which its program's code ends, and tells one exec from the next. Or the whole is one
 * of these.
 */
#define PROCESS_KERNEL UINT64_C(0)
#define PROCESS_LABEL UINT64_MAX /* the "address" is the index of one of the program's labels */

struct symbol_value {
    uint64_t address, process;
};

struct stack_value {
    int64_t length; /* of the frames in bytes, or a negative errno */
    uint64_t process;
    uint64_t frames[]; /* addresses; struct bpf_stack_build_id under STACK_BUILD_ID */
};

extern const struct type type_void, type_bool;

/* The size is 1, 2, 4 or 8. */
const struct type *type_integer(uint32_t size, bool is_signed);
const struct type *type_pointer(struct arena *arena, const struct type *target);
const struct type *type_array(struct arena *arena, const struct type *element, uint32_t count);
/* As type_array, except that an array of int8 (which is what C's char must map to) is a string. */
const struct type *type_c_array(struct arena *arena, const struct type *element, uint32_t count);
const struct type *type_string(struct arena *arena, uint32_t size);
/* A tuple or record of these members, whose offsets it sets. */
const struct type *type_composite(struct arena *arena, enum type_kind kind, struct field *fields,
                                  size_t count);
struct type *type_copy(struct arena *arena, const struct type *type);

/* Never NULL: a type without members has an empty list. */
const struct members *type_members(const struct type *type);
/* Also looks inside anonymous members; the offset is from the start of `type`. */
bool type_find_field(const struct type *type, const char *name, struct field *found);
const char *type_enumerator_name(const struct type *type, uint64_t value);

/* Whether a value fits a register: bool, integer or pointer. */
bool type_is_scalar(const struct type *type);
bool type_is_composite(const struct type *type);
uint32_t type_alignment(const struct type *type);
/* The bytes that a value takes in the language's own layout. */
uint32_t type_slot_size(const struct type *type);
/* What sizeof says: the size that C would give the type. */
uint32_t type_c_size(const struct type *type);
/* The value as the type holds it: cut to its width, then extended by its sign. */
uint64_t type_wrap(const struct type *type, uint64_t value);
bool type_equal(const struct type *left, const struct type *right);
const char *type_name(struct arena *arena, const struct type *type);
