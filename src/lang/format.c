#include "lang/format.h"

#include <ctype.h>
#include <string.h>

enum { WIDEST = 1 << 16 };

static int read_number(const char **at)
{
    int number = 0;
    for (; isdigit((unsigned char)**at); ++*at)
        number = number > WIDEST ? number : number * 10 + (**at - '0');
    return number;
}

static void read_flags(const char **at, struct conversion *conversion)
{
    for (; **at && strchr("-0#+ '", **at); ++*at) {
        conversion->aligns_left |= **at == '-';
        conversion->pads_with_zeros |= **at == '0';
        conversion->is_alternate |= **at == '#';
        if (**at == '+' || (**at == ' ' && !conversion->positive_sign))
            conversion->positive_sign = **at;
    }
}

static void read_letter(const char **at, struct conversion *conversion)
{
    static const struct {
        const char *spelling;
        char letter;
    } pairs[] = {
        {"rx", CONVERT_BUFFER_ESCAPED}, {"rh", CONVERT_BUFFER_SPACED}, {"gr", CONVERT_GFP}};
    for (conversion->size = 4; **at && strchr("hlLqjzt", **at); ++*at)
        conversion->size = **at != 'h' ? 8 : conversion->size == 4 ? 2 : 1;
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++) {
        if (string_after(*at, pairs[i].spelling)) {
            conversion->letter = pairs[i].letter;
            *at += 2;
            return;
        }
    }
    conversion->letter = **at && strchr("diuoxXcpsr%", **at) ? **at : '\0';
    *at += **at != '\0';
}

static struct conversion read_conversion(struct diagnostics *diagnostics, struct span span,
                                         const char **at)
{
    struct conversion conversion = {.precision = -1};
    const char *start = (*at)++;
    read_flags(at, &conversion);
    conversion.width = read_number(at);
    if (**at == '.') {
        ++*at;
        conversion.precision = read_number(at);
    }
    /* A percent sign that starts nothing like a conversion is itself, as in "50%\n". */
    bool is_attempt = isalpha((unsigned char)**at) || **at == '*';
    read_letter(at, &conversion);
    if (!conversion.letter && (!is_attempt || start[1] == ' ')) {
        *at = start + 1;
        return (struct conversion){.letter = '%'};
    }
    if (!conversion.letter)
        diagnose_error_hint(diagnostics, span, "Write a percent sign as %%.",
                            "'%.*s' is not a conversion that a format can have", (int)(*at - start),
                            start);
    if (conversion.width > WIDEST || conversion.precision > WIDEST)
        diagnose_error(diagnostics, span, "a width or precision can be at most %d", WIDEST);
    return conversion;
}

const struct format *format_parse(struct diagnostics *diagnostics, struct span span,
                                  const char *text)
{
    struct format *format = arena_new(diagnostics->arena, struct format);
    char *literal = arena_allocate(diagnostics->arena, strlen(text) + 1);
    size_t length = 0;
    for (;;) {
        for (; *text && *text != '%'; text++)
            literal[length++] = *text;
        struct conversion conversion = {0};
        if (*text)
            conversion = read_conversion(diagnostics, span, &text);
        if (conversion.letter == '%') {
            literal[length++] = '%';
            continue;
        }
        conversion.before = literal;
        conversion.before_length = length;
        arena_push(diagnostics->arena, &format->conversions, conversion);
        if (!conversion.letter)
            return format;
        literal += length;
        length = 0;
    }
}

bool format_takes_integer(const struct conversion *conversion)
{
    return !strchr("srRH", conversion->letter);
}

void format_pad(struct text *out, const struct conversion *conversion, size_t start)
{
    size_t length = out->length - start;
    if (length >= (size_t)conversion->width)
        return;
    size_t padding = conversion->width - length;
    text_repeat(out, ' ', padding);
    if (conversion->aligns_left)
        return;
    memmove(out->bytes + start + padding, out->bytes + start, length);
    memset(out->bytes + start, ' ', padding);
}

/* Writes backwards from `end`, and returns the first digit. Zero has no digits. */
static char *write_digits(char *end, uint64_t value, char letter)
{
    const char *digits = letter == 'X' ? "0123456789ABCDEF" : "0123456789abcdef";
    unsigned shift = letter == 'o' ? 3 : 4;
    if (letter == 'd' || letter == 'i' || letter == 'u')
        for (; value; value /= 10)
            *--end = digits[value % 10];
    for (; value; value >>= shift)
        *--end = digits[value & ((1U << shift) - 1)];
    return end;
}

/* C's rules, by hand: snprintf would take most of the time that an event costs. */
static void write_number(struct text *out, const struct conversion *conversion, uint64_t value)
{
    char letter = conversion->letter, buffer[24], *end = buffer + sizeof buffer;
    bool is_signed = letter == 'd' || letter == 'i';
    unsigned unused = letter == 'p' ? 0 : 64 - conversion->size * 8;
    size_t start = out->length;
    value <<= unused;
    value = is_signed ? (uint64_t)((int64_t)value >> unused) : value >> unused;
    if (is_signed && (int64_t)value < 0) {
        text_append_char(out, '-');
        value = -value;
    } else if (is_signed && conversion->positive_sign) {
        text_append_char(out, conversion->positive_sign);
    } else if (value && (letter == 'p' || (conversion->is_alternate && tolower(letter) == 'x'))) {
        text_append(out, letter == 'X' ? "0X" : "0x");
    }
    const char *digits = write_digits(end, value, letter);
    ptrdiff_t length = end - digits, least = conversion->precision < 0 ? 1 : conversion->precision;
    if (letter == 'o' && conversion->is_alternate && least <= length)
        least = length + 1;
    ptrdiff_t room = conversion->width - (ptrdiff_t)(out->length - start);
    if (conversion->pads_with_zeros && !conversion->aligns_left && conversion->precision < 0 &&
        room > least)
        least = room;
    if (least > length)
        text_repeat(out, '0', least - length);
    text_append_bytes(out, digits, length);
}

void format_write_integer(struct text *out, const struct conversion *conversion, uint64_t value)
{
    size_t start = out->length;
    if (conversion->letter == 'c')
        text_append_char(out, (char)value);
    else
        write_number(out, conversion, value);
    format_pad(out, conversion, start);
}
