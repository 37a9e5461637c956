/*
 * The state that this folder's files share: a translation unit that is read a piece at a time.
 *
 * A script has one unit for its own text and headers. The system's headers go to a second one, the
 * library, which reads them only when a name is needed, and whose macros the script never sees.
 */
#pragma once

#include "base/table.h"
#include "lang/c/definitions.h"
#include "lang/c/scanner.h"

enum {
    C_MOST_NESTING = 128, /* of each of: syntax and macro calls, conditionals, types */
    C_MOST_PARAMETERS = 127,
    C_MOST_TOKENS = 1000000, /* in directives and macro expansions */
    C_MOST_INCLUDE_DEPTH = 64,
    C_MOST_INCLUDES = 20000,
    C_MOST_HEADER_BYTES = 16 << 20,
    C_MOST_TYPE_SIZE = 1 << 30,
    C_MOST_MEMBERS = 100000,
    C_MOST_MEMBERS_SEARCHED = 10000000,
    C_MOST_MEMORY = 96 << 20,
};

/* A file that is being read. */
struct c_frame {
    struct c_scanner scanner;
    struct c_header *header;  /* NULL for the script */
    size_t conditionals_base; /* how many were open before it */
    bool is_outermost;        /* its end is the end of the input, whatever lies under it */
    bool is_mid_line, has_begun;
};

struct c_conditional {
    struct span span;
    struct c_token guard; /* the name, for an #ifndef that opens its header */
    bool was_taken, has_else;
};

/* Tokens that are read before any more of the file. */
struct c_expansion {
    const struct c_token *next, *end;
    struct c_macro *macro; /* NULL for a list whose end is the end of the input */
};

struct c_lookahead {
    struct c_token token;
    struct span span, previous_span;
    bool is_full;
    unsigned braces; /* how many are open */
};

struct c_definitions {
    struct c_options options;
    struct arena *arena;
    struct span span; /* of the last token from a file; inside an expansion, of the macro's name */
    unsigned nesting;
    size_t tokens_spent, includes_spent, bytes_spent, members_searched;
    bool has_predefined;

    struct table macros, headers;
    VECTOR(struct c_frame) frames;
    VECTOR(struct c_conditional) conditionals;
    VECTOR(struct c_expansion) expansions;
    bool owes_space;           /* to the first token of an expansion */
    bool ignores_directives;   /* while a macro is expanded for the script's lexer */
    bool is_in_condition;      /* of an #if */
    uint32_t packing;          /* by #pragma pack; 0 if there is none */
    VECTOR(uint32_t) packings; /* pushed */

    struct c_lookahead lookahead;
    struct table tags, typedefs, enumerators;

    bool is_library;
    struct c_definitions *library; /* NULL until a system header is included */
    VECTOR(struct c_request) requests;
    size_t requests_done;
    bool includes_kernel; /* the script itself names a kernel header */
};

#define c_error(unit, ...) diagnose_error((unit)->options.diagnostics, (unit)->span, __VA_ARGS__)

/* Every recursion goes between these two. */
void c_enter(struct c_definitions *unit);
void c_leave(struct c_definitions *unit);
void c_check_memory(struct c_definitions *unit);
/* Forgets what was being read, also after an error. */
void c_reset(struct c_definitions *unit);
struct c_frame *c_top_frame(struct c_definitions *unit);
bool c_is_in_header(struct c_definitions *unit);

/* The parser's view: tokens with their macros expanded, of which none is read before its time. */
struct c_token c_peek(struct c_definitions *unit);
struct c_token c_take(struct c_definitions *unit);
bool c_accept(struct c_definitions *unit, const char *text);
void c_expect(struct c_definitions *unit, const char *text);
struct c_token c_expect_word(struct c_definitions *unit, const char *what);
_Noreturn void c_unexpected(struct c_definitions *unit, const char *what);
/* Takes a token, and if that opens a bracket, everything up to its partner. */
void c_skip_balanced(struct c_definitions *unit);
