/* Comparing and matching what does not fit a register, a word at a time and with few branches. */
#include <string.h>

#include "base/memory.h"
#include "lang/lower/lowerer.h"
#include "lang/regex/regex.h"

enum { MOST_UNROLLED_MATCH = 24 };

/* A string in memory or known now. One that is still to be read is read only as far as needed. */
static struct value comparable_string(struct lowerer *lowerer, struct value string, uint32_t needed)
{
    const struct type *type = type_normalise(lowerer->arena, string.type);
    if (string.form == VALUE_BYTES)
        return string;
    bool is_ready = string.form == VALUE_STORED && !string.is_packed && !string.type->is_char_array;
    if (!is_ready && needed + 1 < type->size)
        type = type_string(lowerer->arena, needed + 1);
    return is_ready ? string : value_copy(lowerer, string, type);
}

static struct operand word_at(struct lowerer *lowerer, struct value value, uint32_t offset)
{
    if (value.form != VALUE_BYTES)
        return ir_load(lowerer->function, ir_at(value.operand, offset), WORD_SIZE);
    int64_t word = 0;
    memcpy(&word, value.bytes + offset, strnlen(value.bytes + offset, WORD_SIZE));
    return ir_constant(word);
}

static uint32_t string_size(struct value string)
{
    return string.form == VALUE_BYTES ? strlen(string.bytes) + 1
                                      : string.type->size + string.type->is_char_array;
}

static uint32_t smaller(uint32_t left, uint32_t right)
{
    return left < right ? left : right;
}

/* Strings are padded with zeros, so two that agree up to the shorter one's terminator are equal. */
struct operand lower_difference(struct lowerer *lowerer, struct value left, struct value right,
                                uint32_t most)
{
    struct ir_function *function = lowerer->function;
    uint32_t size;
    if (left.type->kind == TYPE_STRING) {
        size = smaller(smaller(string_size(left), string_size(right)), most);
        left = comparable_string(lowerer, left, size);
        right = comparable_string(lowerer, right, size);
    } else {
        const struct type *type =
            type_normalise(lowerer->arena, type_join(lowerer->arena, left.type, right.type));
        size = most = type_slot_size(type);
        left = value_settle(lowerer, left, type);
        right = value_settle(lowerer, right, type);
    }
    struct operand difference = ir_constant(0);
    for (uint32_t at = 0; at < size; at += WORD_SIZE) {
        struct operand first = word_at(lowerer, left, at);
        struct operand bits = ir_arithmetic(function, BPF_XOR, first, word_at(lowerer, right, at));
        if (most - at < WORD_SIZE)
            bits = ir_arithmetic(function, BPF_LSH, bits, ir_constant(64 - 8 * (most - at)));
        difference = ir_arithmetic(function, BPF_OR, difference, bits);
    }
    return difference;
}

static struct operand advance(struct lowerer *lowerer, const struct automaton *automaton,
                              struct operand state, struct operand word, uint32_t bytes)
{
    struct ir_function *function = lowerer->function;
    /* Masks bound the indexes, so each table has room for a read at its last byte. */
    uint16_t classes[COUNT_OF(automaton->classes) + 1] = {0};
    memcpy(classes, automaton->classes, sizeof automaton->classes);
    struct operand columns = globals_constant(lowerer, classes, sizeof classes);
    struct operand rows = globals_constant(lowerer, automaton->transitions,
                                           automaton->transitions_size + sizeof(uint32_t));
    for (uint32_t i = 0; i < bytes; i++) {
        struct operand byte = ir_arithmetic(function, BPF_RSH, word, ir_constant(8 * (int64_t)i));
        struct operand twice = ir_arithmetic(function, BPF_LSH, byte, ir_constant(1));
        struct operand column =
            ir_load(function, ir_index(function, columns, twice, sizeof automaton->classes - 1), 2);
        struct operand cell = ir_arithmetic(function, BPF_ADD, column, state);
        state =
            ir_load(function, ir_index(function, rows, cell, automaton->transitions_size - 1), 4);
    }
    return state;
}

static struct operand match_in_loop(struct lowerer *lowerer, const struct automaton *automaton,
                                    struct value string)
{
    struct operand start = ir_constant(automaton->start);
    struct operand state = value_words(lowerer, &type_uint64, &start, 1).operand;
    uint32_t size = type_slot_size(string.type);
    struct callback callback = callback_begin(lowerer, FUNCTION_LOOP_CALLBACK);
    struct ir_function *function = lowerer->function;
    struct operand offset =
        ir_arithmetic(function, BPF_MUL, callback.parameter, ir_constant(WORD_SIZE));
    struct operand word =
        ir_load(function, ir_index(function, string.operand, offset, size - WORD_SIZE), WORD_SIZE);
    struct operand next =
        advance(lowerer, automaton, ir_load(function, state, WORD_SIZE), word, WORD_SIZE);
    ir_label undecided = ir_label_new(function);
    ir_store(function, state, next, WORD_SIZE);
    ir_branch(function, BPF_JGT, next, ir_constant(automaton->accepted), undecided);
    ir_return(function, 1);
    ir_place(function, undecided);
    callback_end(lowerer, callback);
    callback_repeat(lowerer, callback, ir_constant(size / WORD_SIZE));
    return ir_load(lowerer->function, state, WORD_SIZE);
}

struct value lower_match(struct lowerer *lowerer, const struct node *node)
{
    const struct automaton *automaton = node->automaton;
    uint32_t mark = lowerer->frame_used;
    struct value string = lower_value(lowerer, node_child(node, 0));
    string = value_settle(lowerer, string, type_normalise(lowerer->arena, string.type));
    uint32_t size = string.type->size;
    struct operand state = size > MOST_UNROLLED_MATCH ? match_in_loop(lowerer, automaton, string)
                                                      : ir_constant(automaton->start);
    for (uint32_t at = 0; size <= MOST_UNROLLED_MATCH && at < size; at += WORD_SIZE)
        state = advance(lowerer, automaton, state, word_at(lowerer, string, at),
                        smaller(size - at, WORD_SIZE));
    lowerer->frame_used = mark;
    return value_scalar(node->type,
                        lower_test(lowerer, BPF_JEQ, state, ir_constant(automaton->accepted)));
}
