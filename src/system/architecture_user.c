#include "system/architecture_user.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

enum { WORD = 8, FLOAT_ARGUMENT_REGISTERS = 8, LARGEST_IN_REGISTERS = 16 };

/* In the order of DWARF's numbers. */
static const char *const register_names[] = {"ax",  "dx",  "cx",  "bx",  "si",  "di",
                                             "bp",  "sp",  "r8",  "r9",  "r10", "r11",
                                             "r12", "r13", "r14", "r15", "ip"};

int architecture_dwarf_register_offset(uint64_t number)
{
    return number < COUNT_OF(register_names) ? architecture_register_offset(register_names[number])
                                             : -1;
}

/* Takes "%rax" or any part of it ("%eax", "%al", "%ah"), and moves past it. -1 if it is none. */
static int parse_register(const char **text)
{
    char name[8] = {0};
    size_t length = **text == '%' ? strspn(*text + 1, "abcdehilprswx0123456789") : 0;
    if (length < 2 || length > 4)
        return -1;
    memcpy(name, *text + 1, length);
    *text += 1 + length;
    bool is_high_byte = length == 2 && name[1] == 'h';
    char *word = name;
    if (isdigit((unsigned char)name[1]))
        name[1 + strspn(name + 1, "0123456789")] = '\0'; /* r8d */
    else if (length == 3 && (name[0] == 'r' || name[0] == 'e'))
        word++; /* rax, esi */
    else if (length == 3 && name[2] == 'l')
        name[2] = '\0'; /* sil */
    else if (length == 2 && (name[1] == 'l' || is_high_byte))
        name[1] = 'x'; /* al */
    for (size_t i = 0; i < COUNT_OF(register_names); i++)
        if (string_equal(register_names[i], word))
            return architecture_register_offset(word) + is_high_byte;
    return -1;
}

/* Numbers and at most one symbol, added together: "8+counters-4". */
static bool parse_sum(const char **text, struct operand *operand)
{
    while (**text && **text != '(') {
        bool is_negative = **text == '-';
        *text += is_negative || **text == '+';
        if (isdigit((unsigned char)**text)) {
            char *end;
            uint64_t number = strtoull(*text, &end, 0);
            operand->displacement =
                (int64_t)((uint64_t)operand->displacement + (is_negative ? -number : number));
            *text = end;
            continue;
        }
        size_t length = strcspn(*text, "+-(%@:");
        if (!length || is_negative || operand->symbol)
            return false;
        operand->symbol = *text;
        operand->symbol_length = length;
        *text += length;
    }
    return true;
}

/* "(BASE,INDEX,SCALE)", where any part may be missing. */
static bool parse_address(const char *text, struct operand *operand)
{
    if (!*text)
        return operand->symbol;
    if (*++text == '%' && (operand->base = parse_register(&text)) < 0)
        return false;
    if (*text == ',') {
        text++;
        if ((operand->index = parse_register(&text)) < 0)
            return false;
    }
    if (*text == ',' && text[1] && strchr("1248", text[1])) {
        operand->scale = text[1] - '0';
        text += 2;
    }
    /* The assembler measures the distance to the symbol, so the register adds nothing. */
    if (operand->base == ARCHITECTURE_INSTRUCTION_POINTER) {
        operand->base = -1;
        if (!operand->symbol)
            return false;
    }
    return string_equal(text, ")");
}

struct operand architecture_parse_operand(const char *text)
{
    struct operand operand = {.base = -1, .index = -1, .scale = 1};
    if (*text == '%') {
        operand.base = parse_register(&text);
        operand.kind = operand.base >= 0 && !*text ? OPERAND_REGISTER : OPERAND_UNKNOWN;
    } else if (*text == '$') {
        text++;
        operand.kind = parse_sum(&text, &operand) && !*text ? OPERAND_CONSTANT : OPERAND_UNKNOWN;
    } else if (parse_sum(&text, &operand) && parse_address(text, &operand)) {
        operand.kind = OPERAND_MEMORY;
    }
    return operand;
}

void architecture_pass_result(struct call_state *call, const struct value_shape *shape)
{
    call->is_lost |= shape->is_irregular;
    call->integers += shape->size > LARGEST_IN_REGISTERS;
}

struct operand architecture_pass_argument(struct call_state *call, const struct value_shape *shape)
{
    struct operand operand = {.base = -1, .index = -1, .scale = 1};
    call->is_lost |= shape->is_irregular;
    if (call->is_lost)
        return operand;
    unsigned integers = 0, floats = 0;
    for (int shift = 0; shift < LARGEST_IN_REGISTERS; shift += WORD) {
        if ((uint8_t)(shape->integer_bytes >> shift))
            integers++;
        else if ((uint8_t)(shape->float_bytes >> shift))
            floats++;
    }
    if (shape->size <= LARGEST_IN_REGISTERS &&
        call->integers + integers <= ARCHITECTURE_ARGUMENT_REGISTERS &&
        call->floats + floats <= FLOAT_ARGUMENT_REGISTERS) {
        if (integers && shape->size <= WORD) {
            operand.kind = OPERAND_REGISTER;
            operand.base = architecture_argument_offset(call->integers);
        }
        call->integers += integers;
        call->floats += floats;
        return operand;
    }
    call->stack = round_up(call->stack, shape->alignment > WORD ? shape->alignment : WORD);
    operand.kind = OPERAND_MEMORY;
    operand.base = ARCHITECTURE_STACK_POINTER;
    operand.displacement = (int64_t)(ARCHITECTURE_STACKED_ARGUMENTS + call->stack);
    call->stack += shape->size;
    return operand;
}
