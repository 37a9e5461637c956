/* A checked script: macros expanded, names resolved, every expression typed. */
#pragma once

#include "lang/program.h"

/* A type that inference may still widen. */
struct slot {
    const struct type *type; /* NULL until something is assigned */
    unsigned last_read;      /* the pass */
    bool is_fixed;           /* by a declaration */
};

struct variable {
    const char *name;
    struct slot slot;
    unsigned loop_depth;
    bool is_declared; /* by let */
    bool is_hoisted;  /* first assigned in every branch of an if, and used after it */
    bool has_address;
    bool lives_in_frame; /* a loop shares it, or its address is taken */
    unsigned assignments;
    const struct node *only_value; /* if it is assigned just once */
    struct operand home;           /* set by lowering: a register, or an address */
};

/* Each comment lists the children. */
enum node_kind {
    NODE_CONSTANT,
    NODE_BYTES, /* a string or array that is known now */
    NODE_ZERO,
    NODE_TYPE,
    NODE_VARIABLE,
    NODE_MAP,           /* the key, if it has one */
    NODE_MAP_REFERENCE, /* a whole map, as an argument */
    NODE_ARGUMENT,
    NODE_MEMBER,      /* struct, tuple or record */
    NODE_ELEMENT,     /* array or string, index */
    NODE_DEREFERENCE, /* pointer */
    NODE_ADDRESS,     /* what has one */
    NODE_CONVERT,     /* operand */
    NODE_BINARY,      /* left, right */
    NODE_MATCH,       /* string */
    NODE_COMPOSITE,   /* members */
    NODE_BLOCK,       /* statements; unless the block is void, the last gives its value */
    NODE_IF,          /* condition, then, else */
    NODE_ASSIGN,      /* variable or map, value */
    NODE_UPDATE,      /* variable or map, operand; `value` says whether it yields the old value */
    NODE_CALL,        /* arguments */
    NODE_WHILE,       /* condition, body */
    NODE_FOR_RANGE,   /* start, end, body */
    NODE_FOR_MAP,     /* map reference, body */
    NODE_BREAK,
    NODE_CONTINUE,
    NODE_RETURN, /* the value, if it has one */
    NODE_KINDS,
};

struct node {
    enum node_kind kind;
    enum operator_kind operation;
    const struct type *type;
    struct span span;
    VECTOR(struct node *) children;
    uint64_t value;
    const char *bytes; /* also the text of a positional parameter that is a number */
    bool has_effects, diverges;
    bool is_literal; /* a number with no type of its own, so it takes the smallest that fits */
    bool is_parameter;
    union {
        struct variable *variable; /* also of a for loop */
        struct map *map;
        const struct argument *argument;
        const struct field *field;
        const struct automaton *automaton;
        struct call *call;
        struct block_variables *variables;
    };
};

struct checker;

struct block_variables {
    VECTOR(struct variable *) list;
};

struct call {
    const struct builtin *builtin;
    /* Of an aggregation: how it shapes the map that it is assigned to, and that entry. */
    void (*aggregate)(struct checker *checker, const struct node *call, struct node *entry);
    struct node *destination;
    struct event event;  /* of what prints or gives an order */
    bool advances_epoch; /* nothing later in the action mentions the map */
};

/* An action block, checked for those of its targets that can share code. */
struct variant {
    const struct action_block *block;
    target_vector targets;
    const struct node *predicate; /* may be NULL */
    const struct node *body;
    unsigned effect_count;
    bool copies_sample;                /* to the start of the frame, for `ctx` */
    bool asks_for_target;              /* by `probe` or `func` */
    VECTOR(struct map *) updated_maps; /* in place */
};

struct tree {
    VECTOR(struct variant *) variants;
    bool has_orders; /* outside `end` */
};

static inline struct node *node_child(const struct node *node, size_t index)
{
    return index < node->children.count ? node->children.items[index] : NULL;
}

/* Whether `/`, `%`, `>>` and comparisons treat the node's value as signed. */
static inline bool node_is_signed(const struct node *node)
{
    return node->type->is_signed && !(node->kind == NODE_CONSTANT && node->type->is_flexible);
}

/* Of two operands. One that only ever holds literals from 0 up goes along with an unsigned one. */
static inline bool nodes_are_signed(const struct node *left, const struct node *right)
{
    if (left->type->is_signed != right->type->is_signed)
        return !(left->type->is_signed ? left : right)->type->is_flexible;
    return node_is_signed(left) || node_is_signed(right);
}

void tree_dump(struct text *out, struct arena *arena, const struct tree *tree);
