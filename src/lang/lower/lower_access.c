/* Arguments, fields, elements, addresses and casts. */
#include "base/memory.h"
#include "lang/arithmetic.h"
#include "lang/lower/lowerer.h"

struct operand lower_context_word(struct lowerer *lowerer, int64_t offset)
{
    lowerer->reads_context = true;
    /* The verifier may know it as a typed pointer, which would forbid arithmetic on it. */
    return ir_forget(lowerer->function, ir_load(lowerer->function, ir_context(offset), WORD_SIZE));
}

static struct operand convert_scalar(struct lowerer *lowerer, struct operand value,
                                     const struct type *from, const struct type *to)
{
    if (to->kind == TYPE_BOOL)
        return from->kind == TYPE_BOOL ? value
                                       : lower_test(lowerer, BPF_JNE, value, ir_constant(0));
    bool is_kept = from->is_signed == to->is_signed ? from->size <= to->size
                                                    : !from->is_signed && from->size < to->size;
    return is_kept ? value : arithmetic_wrap(lowerer->function, value, to->size, to->is_signed);
}

static struct value argument_in_words(struct lowerer *lowerer, const struct node *node,
                                      const struct type *raw)
{
    int64_t offset = node->argument->location.offset;
    if (type_is_scalar(raw)) {
        const struct type *width = raw->kind == TYPE_BOOL ? type_integer(1, false) : raw;
        return value_scalar(width, convert_scalar(lowerer, lower_context_word(lowerer, offset),
                                                  &type_uint64, width));
    }
    struct value copy = value_stored(raw, frame_allocate(lowerer, raw->size));
    for (uint32_t at = 0; at < raw->size; at += WORD_SIZE)
        ir_store(lowerer->function, ir_at(copy.operand, at),
                 lower_context_word(lowerer, offset + at), WORD_SIZE);
    copy.is_packed = true;
    return copy;
}

static struct operand address_in_memory(struct lowerer *lowerer, const struct location *location)
{
    struct ir_function *function = lowerer->function;
    struct operand address = ir_constant(location->offset);
    if (location->base == CONTEXT_ADDRESS)
        address = ir_forget(function, ir_context(location->offset));
    else if (location->base != NO_REGISTER)
        address =
            ir_arithmetic(function, BPF_ADD, lower_context_word(lowerer, location->base), address);
    if (location->index == NO_REGISTER || !location->scale)
        return address;
    return ir_arithmetic(function, BPF_ADD, address,
                         ir_arithmetic(function, BPF_MUL,
                                       lower_context_word(lowerer, location->index),
                                       ir_constant(location->scale)));
}

/* The low half of the field is the data's offset in the record, or from the field's end. */
static struct operand address_of_data(struct lowerer *lowerer, const struct location *location)
{
    struct ir_function *function = lowerer->function;
    int64_t origin = location->kind == LOCATION_RELATIVE_DATA ? location->offset + 4 : 0;
    return ir_arithmetic(function, BPF_ADD, ir_forget(function, ir_context(origin)),
                         ir_load(function, ir_context(location->offset), 2));
}

static struct value locate_argument(struct lowerer *lowerer, const struct node *node,
                                    const struct type *raw)
{
    const struct location *location = &node->argument->location;
    bool is_record = lowerer->targets->items[0]->family->context == CONTEXT_DATA;
    switch (location->kind) {
    case LOCATION_CONSTANT:
        return value_scalar(raw, ir_constant((int64_t)type_wrap(raw, location->offset)));
    case LOCATION_MEMORY:
        return (struct value){VALUE_FOREIGN, raw, address_in_memory(lowerer, location),
                              .node = node};
    case LOCATION_DATA:
    case LOCATION_RELATIVE_DATA:
        return value_scalar(&type_uint64, address_of_data(lowerer, location));
    default:
        if (location->kind == LOCATION_WORD || (!is_record && location->offset % WORD_SIZE == 0))
            return argument_in_words(lowerer, node, raw);
        return (struct value){VALUE_STORED, raw, ir_context(location->offset), .is_packed = true};
    }
}

struct value lower_argument(struct lowerer *lowerer, const struct node *node)
{
    const struct location *location = &node->argument->location;
    if (!type_is_scalar(node->type))
        return locate_argument(lowerer, node, node->type);
    const struct type *raw =
        location->size ? type_integer(location->size, location->is_signed) : node->type;
    struct value value = value_load(lowerer, locate_argument(lowerer, node, raw));
    return value_scalar(node->type, convert_scalar(lowerer, value.operand, value.type, node->type));
}

struct value lower_dereference(struct lowerer *lowerer, const struct node *node)
{
    return (struct value){VALUE_FOREIGN, node->type, lower_scalar(lowerer, node_child(node, 0)),
                          .node = node};
}

struct value lower_member(struct lowerer *lowerer, const struct node *node)
{
    struct value object = lower_place(lowerer, node_child(node, 0));
    if (object.form == VALUE_FOREIGN)
        object.node = node;
    return value_member(lowerer, object, node->field);
}

static struct value element_at(struct lowerer *lowerer, const struct node *node, struct value array,
                               struct operand index)
{
    struct ir_function *function = lowerer->function;
    struct operand offset = ir_arithmetic(function, BPF_MUL, index, ir_constant(node->type->size));
    struct value element = array;
    bool is_own =
        array.form == VALUE_STORED && array.type->size >= node->type->size && array.type->size;
    if (is_own && ir_is_constant(offset) && (uint64_t)offset.value < array.type->size) {
        element.operand = ir_at(array.operand, offset.value);
    } else if (is_own && array.operand.kind == OPERAND_FRAME && type_is_scalar(node->type) &&
               lowerer->loop) {
        element.operand =
            ir_index(function, array.operand, offset, array.type->size - node->type->size);
    } else {
        element = value_expose(lowerer, array);
        element.operand = ir_arithmetic(function, BPF_ADD, element.operand, offset);
    }
    element.type = node->type;
    element.node = node;
    element.is_packed = true;
    return element;
}

/*
 * An index out of bounds is counted. In a struct that is read where it lies, C code often means it,
 * so that element is read all the same; past the end of a copy there is only zero.
 */
struct value lower_element(struct lowerer *lowerer, const struct node *node)
{
    struct ir_function *function = lowerer->function;
    struct value *values = lower_children(lowerer, node, 0), array = values[0];
    struct operand index = values[1].operand;
    uint32_t count = array.type->kind == TYPE_STRING ? array.type->size : array.type->count;
    if (array.form != VALUE_FOREIGN && array.form != VALUE_STORED)
        array = value_copy(lowerer, array, array.type);
    if (count == 0 || (ir_is_constant(index) && (uint64_t)index.value < count))
        return element_at(lowerer, node, array, index);
    ir_label inside = ir_label_new(function), done = ir_label_new(function);
    ir_branch(function, BPF_JLT, index, ir_constant(count), inside);
    memory_increment(lowerer, globals_fault(lowerer, FAULT_BOUNDS, node));
    if (array.form == VALUE_FOREIGN) {
        ir_place(function, inside);
        return element_at(lowerer, node, array, index);
    }
    struct destination result = {frame_allocate(lowerer, node->type->size), node->type, true};
    memory_zero(lowerer, result.address, type_slot_size(node->type));
    ir_jump(function, done);
    ir_place(function, inside);
    value_store(lowerer, element_at(lowerer, node, array, index), result);
    ir_place(function, done);
    return value_stored(node->type, result.address);
}

struct value lower_address(struct lowerer *lowerer, const struct node *node)
{
    const struct node *operand = node_child(node, 0);
    if (operand->kind != NODE_MAP)
        return value_scalar(node->type,
                            value_expose(lowerer, lower_place(lowerer, operand)).operand);
    struct operand address = operand->map->storage == STORAGE_WORD
                                 ? map_field(operand->map, word)
                                 : map_find(lowerer, operand->map, map_key(lowerer, operand));
    return value_scalar(node->type, ir_forget(lowerer->function, address));
}

/* The same bytes, as another type of C's. */
static struct value reinterpret(struct lowerer *lowerer, struct value value,
                                const struct type *type)
{
    if (value.form == VALUE_SCALAR) {
        struct operand word = arithmetic_wrap(lowerer->function, value.operand, type->size, false);
        return value_words(lowerer, type, &word, 1);
    }
    if (value.form != VALUE_STORED && value.form != VALUE_FOREIGN)
        value = value_copy(lowerer, value, value.type);
    value.type = type;
    value.is_packed = true;
    return value;
}

struct value lower_convert(struct lowerer *lowerer, const struct node *node)
{
    struct value value = lower_value(lowerer, node_child(node, 0));
    const struct type *from = value.type, *to = node->type;
    if (type_is_scalar(from) && type_is_scalar(to))
        return value_scalar(to, convert_scalar(lowerer, value.operand, from, to));
    if (to->kind == TYPE_BOOL) {
        struct value empty = {VALUE_BYTES, type_string(lowerer->arena, 1), .bytes = ""};
        return value_scalar(to,
                            lower_test(lowerer, BPF_JNE, lower_difference(lowerer, value, empty, 1),
                                       ir_constant(0)));
    }
    if (to->kind == TYPE_POINTER)
        return value_scalar(to, value_expose(lowerer, value).operand);
    if (to->kind == TYPE_STRING && from->kind == TYPE_ARRAY)
        value = reinterpret(lowerer, value,
                            type_c_array(lowerer->arena, type_integer(1, true), from->size));
    else if (to->kind == TYPE_INTEGER || to->kind == TYPE_ARRAY)
        return reinterpret(lowerer, value, to);
    return value_settle(lowerer, value, to);
}
