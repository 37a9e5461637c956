#include "lang/syntax/syntax.h"

#include <string.h>

#include "base/escape.h"

const struct operator_traits operators[OPERATOR_KINDS] = {
    [OPERATOR_NONE] = {"", 0},         [OPERATOR_EITHER] = {"||", 1},
    [OPERATOR_BOTH] = {"&&", 2},       [OPERATOR_OR] = {"|", 3},
    [OPERATOR_XOR] = {"^", 4},         [OPERATOR_AND] = {"&", 5},
    [OPERATOR_EQUAL] = {"==", 6},      [OPERATOR_NOT_EQUAL] = {"!=", 6},
    [OPERATOR_MATCH] = {"=~", 6},      [OPERATOR_NOT_MATCH] = {"!~", 6},
    [OPERATOR_LESS] = {"<", 7},        [OPERATOR_LESS_OR_EQUAL] = {"<=", 7},
    [OPERATOR_GREATER] = {">", 7},     [OPERATOR_GREATER_OR_EQUAL] = {">=", 7},
    [OPERATOR_SHIFT_LEFT] = {"<<", 8}, [OPERATOR_SHIFT_RIGHT] = {">>", 8},
    [OPERATOR_ADD] = {"+", 9},         [OPERATOR_SUBTRACT] = {"-", 9},
    [OPERATOR_MULTIPLY] = {"*", 10},   [OPERATOR_DIVIDE] = {"/", 10},
    [OPERATOR_REMAINDER] = {"%", 10},  [OPERATOR_NOT] = {"!", 0},
    [OPERATOR_COMPLEMENT] = {"~", 0},
};

bool syntax_is_type(const struct syntax *syntax)
{
    return syntax->kind >= SYNTAX_TYPE_NAME;
}

static void dump(struct text *out, const struct syntax *syntax, unsigned depth)
{
    static const char *const names[SYNTAX_KINDS] = {
        "integer",    "bool",  "string",  "name",  "variable", "map",      "parameter",
        "parameters", "call",  "index",   "field", "unary",    "binary",   "step",
        "cast",       "tuple", "record",  "block", "if",       "comptime", "assign",
        "discard",    "let",   "while",   "for",   "unroll",   "break",    "continue",
        "return",     "type",  "pointer", "array", "typeof"};
    if (!syntax)
        return;
    text_repeat(out, ' ', 2 * depth);
    text_printf(out, "%s ", names[syntax->kind]);
    text_append(out, operators[syntax->operation].spelling);
    if (syntax->name)
        escape_terminal(out, syntax->name, strlen(syntax->name));
    else if (syntax->children.count == 0 || syntax->kind == SYNTAX_FIELD)
        text_append_unsigned(out, syntax->value);
    text_append_char(out, '\n');
    vector_each (child, &syntax->children)
        dump(out, *child, depth + 1);
}

void syntax_dump(struct text *out, const struct script *script)
{
    vector_each (macro, &script->macros) {
        text_printf(out, "macro %s\n", macro->name);
        dump(out, macro->body, 1);
    }
    vector_each (block, &script->blocks) {
        vector_each (pattern, &block->patterns) {
            text_append(out, "probe");
            vector_each (part, &pattern->parts)
                text_printf(out, " %s", *part);
            text_append_char(out, '\n');
        }
        dump(out, block->predicate, 1);
        dump(out, block->body, 1);
    }
}
