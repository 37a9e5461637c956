#include "lang/tree.h"

#include "lang/builtins/builtin.h"

static const char *detail(struct arena *arena, const struct node *node)
{
    switch (node->kind) {
    case NODE_CONSTANT:
        return arena_format(arena, "%lld", (long long)node->value);
    case NODE_VARIABLE:
    case NODE_FOR_RANGE:
    case NODE_FOR_MAP:
        return node->variable->name;
    case NODE_MAP:
    case NODE_MAP_REFERENCE:
        return node->map->name;
    case NODE_MEMBER:
        return arena_format(arena, "+%u", node->field->offset);
    case NODE_CALL:
        return node->call->builtin->name;
    default:
        return operators[node->operation].spelling;
    }
}

static void dump(struct text *out, struct arena *arena, const struct node *node, unsigned depth)
{
    static const char *const names[NODE_KINDS] = {
        "constant", "bytes",  "zero",    "type",        "variable", "map",     "whole map",
        "argument", "member", "element", "dereference", "address",  "convert", "binary",
        "match",    "tuple",  "block",   "if",          "assign",   "update",  "call",
        "while",    "for",    "for",     "break",       "continue", "return"};
    text_repeat(out, ' ', 2 * depth);
    text_printf(out, "%s %s: %s\n", names[node->kind], detail(arena, node),
                type_name(arena, node->type));
    vector_each (child, &node->children)
        dump(out, arena, *child, depth + 1);
}

void tree_dump(struct text *out, struct arena *arena, const struct tree *tree)
{
    vector_each (variant, &tree->variants) {
        vector_each (target, &(*variant)->targets)
            text_printf(out, "%s\n", (*target)->name);
        if ((*variant)->predicate)
            dump(out, arena, (*variant)->predicate, 1);
        dump(out, arena, (*variant)->body, 1);
    }
}
