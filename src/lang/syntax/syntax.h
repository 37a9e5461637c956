/* A script as written: a tree with no types, whose macros are not expanded yet. */
#pragma once

#include "lang/diagnostic.h"
#include "lang/environment.h"

enum operator_kind {
    OPERATOR_NONE,
    OPERATOR_ADD,
    OPERATOR_SUBTRACT,
    OPERATOR_MULTIPLY,
    OPERATOR_DIVIDE,
    OPERATOR_REMAINDER,
    OPERATOR_AND,
    OPERATOR_OR,
    OPERATOR_XOR,
    OPERATOR_SHIFT_LEFT,
    OPERATOR_SHIFT_RIGHT,
    OPERATOR_EQUAL,
    OPERATOR_NOT_EQUAL,
    OPERATOR_LESS,
    OPERATOR_LESS_OR_EQUAL,
    OPERATOR_GREATER,
    OPERATOR_GREATER_OR_EQUAL,
    OPERATOR_MATCH,
    OPERATOR_NOT_MATCH,
    OPERATOR_BOTH,
    OPERATOR_EITHER,
    OPERATOR_NOT,
    OPERATOR_COMPLEMENT,
    OPERATOR_KINDS,
};

struct operator_traits {
    const char *spelling;
    unsigned precedence; /* as a binary operator; 0 if it is not one */
};

extern const struct operator_traits operators[OPERATOR_KINDS];

/* Each comment lists the children; one in brackets may be NULL. */
enum syntax_kind {
    SYNTAX_INTEGER,
    SYNTAX_BOOL,
    SYNTAX_STRING,
    SYNTAX_NAME,
    SYNTAX_VARIABLE,
    SYNTAX_MAP, /* [key] */
    SYNTAX_PARAMETER,
    SYNTAX_PARAMETER_COUNT,
    SYNTAX_CALL,     /* arguments */
    SYNTAX_INDEX,    /* array, index */
    SYNTAX_FIELD,    /* object; a tuple's member has no name, but a value */
    SYNTAX_UNARY,    /* operand */
    SYNTAX_BINARY,   /* left, right */
    SYNTAX_STEP,     /* target of ++ or --; the value says whether the old one is the result */
    SYNTAX_CAST,     /* type, operand */
    SYNTAX_TUPLE,    /* members */
    SYNTAX_RECORD,   /* members, each a SYNTAX_NAME with its value as child */
    SYNTAX_BLOCK,    /* statements; the value says whether the last one is the result */
    SYNTAX_IF,       /* condition, [then], [else]; without `then` it is the ?: operator */
    SYNTAX_COMPTIME, /* operand */
    SYNTAX_ASSIGN,   /* target, value */
    SYNTAX_DISCARD,  /* operand */
    SYNTAX_LET,      /* [type], [value] */
    SYNTAX_WHILE,    /* condition, body */
    SYNTAX_FOR,      /* map or start, [end], body */
    SYNTAX_UNROLL,   /* count, body */
    SYNTAX_BREAK,
    SYNTAX_CONTINUE,
    SYNTAX_RETURN,       /* [value] */
    SYNTAX_TYPE_NAME,    /* the value is its enum type_tag */
    SYNTAX_TYPE_POINTER, /* target */
    SYNTAX_TYPE_ARRAY,   /* element, [count] */
    SYNTAX_TYPE_OF,      /* type or expression */
    SYNTAX_KINDS,
};

struct syntax {
    enum syntax_kind kind;
    enum operator_kind operation;
    struct span span;
    const char *name; /* with its $ or @; a string's bytes */
    uint64_t value;   /* a string's length */
    uint32_t height;
    VECTOR(struct syntax *) children;
};

struct probe_pattern {
    struct span span;
    string_vector parts;
};

struct action_block {
    struct span span;
    VECTOR(struct probe_pattern) patterns;
    const struct syntax *predicate; /* may be NULL */
    const struct syntax *body;
};

struct macro {
    struct span span;
    const char *name;
    string_vector parameters; /* with their $ or @ */
    const struct syntax *body;
};

struct map_declaration {
    struct span span;
    const char *name, *kind;
    uint64_t capacity;
};

struct setting {
    struct span span;
    const char *name, *value;
};

struct script {
    VECTOR(struct action_block) blocks;
    VECTOR(struct macro) macros;
    VECTOR(struct map_declaration) maps;
    VECTOR(struct setting) settings;
};

bool syntax_is_type(const struct syntax *syntax);
void syntax_dump(struct text *out, const struct script *script);
