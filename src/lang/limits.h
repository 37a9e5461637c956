/* The limits of the language. docs/language.md states them; past one, a script is refused. */
#pragma once

enum {
    LIMIT_SCRIPT_BYTES = 1 << 20, /* with its imports */
    LIMIT_NESTING = 2000,         /* of expressions and blocks, with macros expanded */
    LIMIT_MACRO_DEPTH = 200,
    LIMIT_NODES = 400000, /* expressions and statements, with macros expanded and unrolled */
    LIMIT_INFERENCE_NODES = 10 * LIMIT_NODES, /* over all the passes of type inference */
    LIMIT_NAMES = 256, /* a macro's parameters, a record's members, options, hoisted variables */
    LIMIT_UNROLL = 100,
    LIMIT_LOOP_DEPTH = 5,        /* the kernel allows 8 frames: probe, action, loops, library */
    LIMIT_FUNCTIONS = 256,       /* in a program; the kernel's */
    LIMIT_MAPS = 64,             /* used by a program; the kernel's */
    LIMIT_ITERATIONS = 1 << 23,  /* of a loop; the kernel's */
    LIMIT_INSTRUCTIONS = 400000, /* in a program */
    LIMIT_TOTAL_INSTRUCTIONS = 2000000,
    LIMIT_VALUE_BYTES = 1 << 20,
    LIMIT_FRAME_BYTES = 2 << 20,
    LIMIT_TYPE_DEPTH = 32, /* of tuples in tuples */
    LIMIT_REGEX_STATES = 4096,
    LIMIT_LINEAR_BUCKETS = 1000,
};
