#include "lang/c/expression.h"

#include <errno.h>
#include <inttypes.h>

#include "base/memory.h"
#include "lang/c/constants.h"
#include "lang/c/declarations.h"
#include "lang/c/directives.h"
#include "lang/c/headers.h"
#include "lang/c/macros.h"

/* Throughout, `counts` is false in a branch that is not taken, where dividing by zero is fine. */
static struct c_value conditional(struct c_definitions *unit, bool counts);
static struct c_value unary(struct c_definitions *unit, bool counts);

bool c_is_negative(struct c_value value)
{
    return value.type->is_signed && (int64_t)value.bits < 0;
}

static struct c_value convert(uint64_t bits, const struct type *type)
{
    return (struct c_value){type_wrap(type, bits), type};
}

struct c_value c_value_of(uint64_t bits, bool is_signed)
{
    bool is_negative = is_signed && (int64_t)bits < 0;
    if (is_negative)
        return convert(bits, type_integer((int64_t)bits >= INT32_MIN ? 4 : 8, true));
    if (bits <= UINT32_MAX)
        return convert(bits, type_integer(4, bits <= INT32_MAX));
    return convert(bits, type_integer(8, bits <= INT64_MAX));
}

/* The preprocessor's int has 64 bits. */
static const struct type *int_type(const struct c_definitions *unit)
{
    return type_integer(unit->is_in_condition ? 8 : 4, true);
}

static struct c_value truth(const struct c_definitions *unit, bool holds)
{
    return convert(holds, int_type(unit));
}

static struct c_value size_value(uint64_t size)
{
    return convert(size, type_integer(8, false));
}

static const struct type *promoted(const struct c_definitions *unit, const struct type *type)
{
    return !type_is_scalar(type) || type->size < int_type(unit)->size ? int_type(unit) : type;
}

static const struct type *common_type(const struct c_definitions *unit, struct c_value left,
                                      struct c_value right)
{
    const struct type *first = promoted(unit, left.type), *second = promoted(unit, right.type);
    if (first->size != second->size)
        return first->size > second->size ? first : second;
    return first->is_signed ? second : first;
}

static struct c_value number(struct c_definitions *unit, struct c_token token)
{
    const char *text = arena_copy(unit->arena, token.text, token.length);
    bool is_binary = !strncasecmp(text, "0b", 2) && (text[2] == '0' || text[2] == '1');
    char *suffix;
    errno = 0;
    uint64_t bits = strtoull(text + (is_binary ? 2 : 0), &suffix, is_binary ? 2 : 0);
    if (errno)
        c_error(unit, "The number %.*s does not fit in 64 bits", C_SPELLING(token));
    if (suffix[strspn(suffix, "uUlL")] || strlen(suffix) > 3)
        c_error(unit, "'%.*s' is not an integer", C_SPELLING(token));
    bool is_unsigned = strpbrk(suffix, "uU"), is_decimal = text[0] != '0';
    bool is_long = unit->is_in_condition || strpbrk(suffix, "lL") ||
                   bits > (is_decimal && !is_unsigned ? INT32_MAX : UINT32_MAX);
    is_unsigned |= bits > (is_long ? INT64_MAX : INT32_MAX);
    return convert(bits, type_integer(is_long ? 8 : 4, !is_unsigned));
}

static struct c_value character(struct c_definitions *unit, struct c_token token)
{
    int value;
    if (!c_character_value(token, &value))
        c_error(unit, "%.*s is not a single character", C_SPELLING(token));
    return convert(value, int_type(unit));
}

/* The operand of `defined` and its relatives, which is not expanded. */
static c_token_vector read_operand(struct c_definitions *unit)
{
    c_token_vector tokens = {0};
    struct c_token token = c_next_unexpanded(unit);
    if (!c_token_is(token, "(")) {
        c_append(unit, &tokens, token);
        return tokens;
    }
    while (!c_token_is(token = c_next_unexpanded(unit), ")")) {
        if (token.kind == C_END)
            c_unexpected(unit, "')'");
        c_append(unit, &tokens, token);
    }
    return tokens;
}

static struct c_value name_in_condition(struct c_definitions *unit, struct c_token name)
{
    const char *text = arena_copy(unit->arena, name.text, name.length);
    if (c_token_is(name, "defined")) {
        c_token_vector operand = read_operand(unit);
        if (operand.count != 1 || operand.items[0].kind != C_WORD)
            c_error(unit, "'defined' takes the name of a macro");
        return truth(unit, c_is_defined(unit, operand.items[0]));
    }
    if (c_token_is(name, "__has_include"))
        return truth(unit, c_has_header(unit, c_parse_request(unit, read_operand(unit))));
    if (string_after(text, "__has_")) {
        read_operand(unit);
        return truth(unit, c_token_is(name, "__has_attribute"));
    }
    if (c_token_is(name, "L") && c_peek(unit).kind == C_CHARACTER)
        return character(unit, c_take(unit));
    if (c_token_is(c_peek(unit), "("))
        c_error(unit, "The macro '%.*s' is not defined", C_SPELLING(name));
    /* Headers choose their types by the likes of UINTPTR_MAX, even where libc's are missing. */
    bool is_known = c_is_defined(unit, name) || (unit->library && string_ends_with(text, "_MAX"));
    uint64_t value = 0;
    const struct type *type = is_known ? c_table_constant(text, &value) : NULL;
    return convert(value, type_integer(8, !type || type->is_signed));
}

/* Finding a member by its name goes through all of them. */
static void count_search(struct c_definitions *unit, const struct type *type)
{
    vector_each (field, &type_members(type)->fields) {
        if (++unit->members_searched > C_MOST_MEMBERS_SEARCHED)
            c_error(unit, "offsetof and sizeof search more than %d members",
                    C_MOST_MEMBERS_SEARCHED);
        if (!field->name)
            count_search(unit, field->type);
    }
}

/* Follows ".a.b[2]" from a struct, whose first dot has been read, and adds up the offset. */
static const struct type *follow_members(struct c_definitions *unit, const struct type *type,
                                         uint64_t *offset)
{
    do {
        struct c_token name = c_expect_word(unit, "the name of a member");
        struct field field;
        count_search(unit, type);
        if (!type_find_field(type, arena_copy(unit->arena, name.text, name.length), &field) ||
            field.bit_size)
            c_error(unit, "There is no member '%.*s' that has an address", C_SPELLING(name));
        *offset += field.offset;
        type = field.type;
        while ((type->kind == TYPE_ARRAY || type->kind == TYPE_STRING) && c_accept(unit, "[")) {
            type = type->kind == TYPE_ARRAY ? type->target : type_integer(1, true);
            *offset += c_evaluate(unit).bits * type->size;
            c_expect(unit, "]");
        }
    } while (c_accept(unit, "."));
    return type;
}

static struct c_value offset_of(struct c_definitions *unit)
{
    uint64_t offset = 0;
    c_expect(unit, "(");
    struct c_type type = c_complete(unit, c_parse_type_name(unit));
    c_expect(unit, ",");
    follow_members(unit, type.type, &offset);
    c_expect(unit, ")");
    return size_value(offset);
}

/* After the opening parenthesis, of a cast or of a group. */
static struct c_value parenthesized(struct c_definitions *unit, bool counts)
{
    if (unit->is_in_condition || !c_starts_type(unit)) {
        struct c_value value = conditional(unit, counts);
        c_expect(unit, ")");
        return value;
    }
    struct c_type cast = c_complete(unit, c_parse_type_name(unit));
    c_expect(unit, ")");
    if (!type_is_scalar(cast.type))
        c_error(unit, "A constant cannot be cast to %s", type_name(unit->arena, cast.type));
    return convert(unary(unit, counts).bits, cast.type);
}

static struct c_type measured_type(struct c_definitions *unit)
{
    if (!c_accept(unit, "("))
        return c_type_of(unary(unit, false).type);
    if (!c_starts_type(unit))
        return c_type_of(parenthesized(unit, false).type);
    struct c_type type = c_parse_type_name(unit);
    c_expect(unit, ")");
    return c_complete(unit, type);
}

static struct c_value word(struct c_definitions *unit, struct c_token name)
{
    if (unit->is_in_condition)
        return name_in_condition(unit, name);
    if (c_token_is(name, "sizeof"))
        return size_value(measured_type(unit).type->size);
    if (c_token_among(name, "_Alignof __alignof__ __alignof alignof "))
        return size_value(c_complete(unit, measured_type(unit)).alignment);
    if (c_token_among(name, "offsetof __builtin_offsetof "))
        return offset_of(unit);
    struct c_value value;
    if (!c_resolve_constant(unit, arena_copy(unit->arena, name.text, name.length), &value))
        c_error(unit, "Unknown constant '%.*s'", C_SPELLING(name));
    return value;
}

static struct c_value primary(struct c_definitions *unit, bool counts)
{
    enum c_token_kind kind = c_peek(unit).kind;
    if (kind == C_NUMBER)
        return number(unit, c_take(unit));
    if (kind == C_CHARACTER)
        return character(unit, c_take(unit));
    if (kind == C_WORD)
        return word(unit, c_take(unit));
    if (!c_accept(unit, "("))
        c_unexpected(unit, "an integer constant");
    struct c_value value = parenthesized(unit, counts);
    if (counts || value.type->kind != TYPE_POINTER || !c_accept(unit, "->"))
        return value;
    /* For sizeof(((struct s *)0)->member), where only the type matters. */
    uint64_t offset = 0;
    return (struct c_value){0, follow_members(unit, value.type->target, &offset)};
}

static struct c_value unary(struct c_definitions *unit, bool counts)
{
    c_enter(unit);
    struct c_value value;
    if (c_token_among(c_peek(unit), "+ - ~ ! ")) {
        char sign = c_take(unit).text[0];
        value = unary(unit, counts);
        uint64_t bits = sign == '-' ? -value.bits : sign == '~' ? ~value.bits : value.bits;
        value = sign == '!' ? truth(unit, !bits) : convert(bits, promoted(unit, value.type));
    } else {
        value = primary(unit, counts);
    }
    c_leave(unit);
    return value;
}

/* Higher binds tighter; 0 for what is no binary operator. */
static unsigned precedence(struct c_token token)
{
    static const char levels[][12] = {"|| ",    "&& ",        "| ",     "^ ",   "& ",
                                      "== != ", "< > <= >= ", "<< >> ", "+ - ", "* / % "};
    for (unsigned level = 0; token.kind == C_SYMBOL && level < COUNT_OF(levels); level++)
        if (c_token_among(token, levels[level]))
            return level + 1;
    return 0;
}

static struct c_value shift(struct c_definitions *unit, bool is_left, struct c_value value,
                            uint64_t count, bool counts)
{
    const struct type *type = promoted(unit, value.type);
    if (count >= type->size * 8 && counts)
        c_error(unit, "A value of %u bits cannot be shifted by %" PRId64, type->size * 8,
                (int64_t)count);
    count %= 64;
    if (is_left)
        return convert(value.bits << count, type);
    return convert(c_is_negative(value) ? ~(~value.bits >> count) : value.bits >> count, type);
}

static uint64_t quotient(uint64_t left, uint64_t right, bool is_signed)
{
    if (!is_signed)
        return left / right;
    return (int64_t)right == -1 ? -left : (uint64_t)((int64_t)left / (int64_t)right);
}

static struct c_value apply(struct c_definitions *unit, struct c_token symbol, struct c_value first,
                            struct c_value second, bool counts)
{
    if (first.type->kind == TYPE_POINTER || second.type->kind == TYPE_POINTER)
        c_error(unit, "A constant cannot be computed from a pointer");
    if (c_token_among(symbol, "<< >> "))
        return shift(unit, symbol.text[0] == '<', first, second.bits, counts);
    if (c_token_among(symbol, "&& || "))
        return truth(unit,
                     symbol.text[0] == '&' ? first.bits && second.bits : first.bits || second.bits);
    const struct type *type = common_type(unit, first, second);
    uint64_t left = type_wrap(type, first.bits), right = type_wrap(type, second.bits);
    bool is_less = type->is_signed ? (int64_t)left < (int64_t)right : left < right;
    switch (symbol.text[0]) {
    case '=':
        return truth(unit, left == right);
    case '!':
        return truth(unit, left != right);
    case '<':
    case '>':
        return truth(unit, left == right ? symbol.length == 2 : is_less == (symbol.text[0] == '<'));
    case '|':
        return convert(left | right, type);
    case '^':
        return convert(left ^ right, type);
    case '&':
        return convert(left & right, type);
    case '+':
        return convert(left + right, type);
    case '-':
        return convert(left - right, type);
    case '*':
        return convert(left * right, type);
    default:
        if (!right && counts)
            c_error(unit, "Division by zero");
        uint64_t whole = right ? quotient(left, right, type->is_signed) : 0;
        return convert(symbol.text[0] == '/' ? whole : left - whole * right, type);
    }
}

static struct c_value binary(struct c_definitions *unit, unsigned looser, bool counts)
{
    struct c_value left = unary(unit, counts);
    for (unsigned level; (level = precedence(c_peek(unit))) > looser;) {
        struct c_token symbol = c_take(unit);
        bool is_settled = c_token_is(symbol, left.bits ? "||" : "&&");
        left = apply(unit, symbol, left, binary(unit, level, counts && !is_settled), counts);
    }
    return left;
}

static struct c_value conditional(struct c_definitions *unit, bool counts)
{
    struct c_value test = binary(unit, 0, counts);
    if (!c_accept(unit, "?"))
        return test;
    c_enter(unit);
    struct c_value first = conditional(unit, counts && test.bits);
    c_expect(unit, ":");
    struct c_value second = conditional(unit, counts && !test.bits);
    c_leave(unit);
    return convert(test.bits ? first.bits : second.bits, common_type(unit, first, second));
}

struct c_value c_evaluate(struct c_definitions *unit)
{
    return conditional(unit, true);
}

struct c_value c_evaluate_list(struct c_definitions *unit, c_token_vector tokens)
{
    struct c_lookahead outer = unit->lookahead;
    unit->lookahead.is_full = false;
    c_push_list(unit, tokens);
    struct c_value value = c_evaluate(unit);
    if (c_peek(unit).kind != C_END)
        c_unexpected(unit, "an operator");
    c_pop_list(unit);
    unit->lookahead = outer;
    return value;
}
