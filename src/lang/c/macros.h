/* Defines macros and expands them. */
#pragma once

#include "lang/c/unit.h"

struct c_macro {
    struct c_token name;
    struct c_scanner rest; /* after the name; most macros are never used, so it is read late */
    c_token_vector body;
    unsigned parameter_count;
    bool is_function, is_variadic, pastes;
    bool is_read, is_expanding;
    bool is_built_in;
};

/* `rest` stands right after the name. */
struct c_macro *c_define(struct c_definitions *unit, struct c_token name, struct c_scanner rest);
void c_undefine(struct c_definitions *unit, struct c_token name);
/* Takes lines of #define, and leaves alone the names that have a meaning already. */
void c_define_built_in(struct c_definitions *unit, const char *lines);
/* The library's macros count too, in a header and in a condition. */
struct c_macro *c_find_macro(struct c_definitions *unit, struct c_token name);

struct c_token c_next_unexpanded(struct c_definitions *unit);
struct c_token c_next_expanded(struct c_definitions *unit);
/* Makes these tokens the whole input, until c_pop_list. */
void c_push_list(struct c_definitions *unit, c_token_vector tokens);
void c_pop_list(struct c_definitions *unit);
void c_pop_expansion(struct c_definitions *unit);
/* Whether tokens of an expansion are still unread. */
bool c_is_expanding(struct c_definitions *unit);
c_token_vector c_expand_list(struct c_definitions *unit, c_token_vector tokens);
/* Expands a name just read from a file, whose arguments follow there. False if it is no call. */
bool c_expand_name(struct c_definitions *unit, struct c_token name, c_token_vector *result);

/* Appends a token and counts it against C_MOST_TOKENS. */
void c_append(struct c_definitions *unit, c_token_vector *tokens, struct c_token token);
/* The tokens up to the end of the line, which is left unread. */
c_token_vector c_read_line(struct c_definitions *unit, struct c_scanner *scanner);
/* The text of tokens, spaced as they were written and so that no two run together. */
const char *c_spell(struct c_definitions *unit, c_token_vector tokens);
