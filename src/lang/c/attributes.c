#include "lang/c/attributes.h"

#include <sys/param.h>

#include "lang/c/declarations.h"
#include "system/architecture_abi.h"

static uint32_t parse_power_of_two(struct c_definitions *unit)
{
    uint64_t value = c_evaluate(unit).bits;
    if (value & (value - 1))
        c_error(unit, "An alignment or a vector's size must be a power of two");
    c_check_size(unit, value);
    return value;
}

/* __packed__ means packed. */
static struct c_token bare(struct c_token word)
{
    if (word.length > 4 && !memcmp(word.text, "__", 2) &&
        !memcmp(word.text + word.length - 2, "__", 2)) {
        word.text += 2;
        word.length -= 4;
    }
    return word;
}

static uint32_t parse_mode(struct c_definitions *unit)
{
    static const char modes[][20] = {"QI byte ", "HI ", "SI ", "DI word pointer ", "TI "};
    struct c_token mode = bare(c_expect_word(unit, "a mode"));
    for (unsigned i = 0; i < sizeof modes / sizeof *modes; i++)
        if (c_token_among(mode, modes[i]))
            return 1U << i;
    c_error(unit, "The mode '%.*s' is not supported", C_SPELLING(mode));
}

static void parse_attribute(struct c_definitions *unit, struct c_attributes *attributes)
{
    struct c_token name = bare(c_expect_word(unit, "an attribute"));
    if (c_token_among(name, "ms_struct scalar_storage_order randomize_layout "))
        c_error(unit, "The attribute '%.*s' is not supported", C_SPELLING(name));
    attributes->is_packed |= c_token_is(name, "packed");
    if (!c_token_is(c_peek(unit), "(")) {
        if (c_token_is(name, "aligned"))
            attributes->alignment = MAX(attributes->alignment, ARCHITECTURE_BIGGEST_ALIGNMENT);
        return;
    }
    if (!c_token_among(name, "aligned mode vector_size ")) {
        c_skip_balanced(unit);
        return;
    }
    c_expect(unit, "(");
    uint32_t value = c_token_is(name, "mode") ? parse_mode(unit) : parse_power_of_two(unit);
    if (c_token_is(name, "aligned"))
        attributes->alignment = MAX(attributes->alignment, value);
    else
        *(c_token_is(name, "mode") ? &attributes->mode_size : &attributes->vector_size) = value;
    c_expect(unit, ")");
}

static void parse_alignas(struct c_definitions *unit, struct c_attributes *attributes)
{
    uint32_t alignment = c_starts_type(unit) ? c_complete(unit, c_parse_type_name(unit)).alignment
                                             : parse_power_of_two(unit);
    attributes->alignment = MAX(attributes->alignment, alignment);
}

static void parse_list(struct c_definitions *unit, struct c_attributes *attributes)
{
    c_expect(unit, "(");
    do {
        if (!c_token_among(c_peek(unit), ", ) "))
            parse_attribute(unit, attributes);
    } while (c_accept(unit, ","));
    c_expect(unit, ")");
}

bool c_starts_attribute(struct c_token token)
{
    return c_token_among(token, "__attribute__ __attribute _Alignas alignas ");
}

bool c_parse_attributes(struct c_definitions *unit, struct c_attributes *attributes)
{
    bool has_any = false;
    for (; c_starts_attribute(c_peek(unit)); has_any = true) {
        bool is_alignas = c_token_among(c_take(unit), "_Alignas alignas ");
        c_enter(unit);
        c_expect(unit, "(");
        (is_alignas ? parse_alignas : parse_list)(unit, attributes);
        c_expect(unit, ")");
        c_leave(unit);
    }
    return has_any;
}
