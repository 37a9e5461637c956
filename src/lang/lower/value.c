/* Writing a value in any form to memory, as any type that can hold it. */
#include <string.h>

#include "base/memory.h"
#include "lang/arithmetic.h"
#include "lang/lower/lowerer.h"

enum { MOST_INLINE_BYTES = 64 };

struct value value_scalar(const struct type *type, struct operand operand)
{
    return (struct value){VALUE_SCALAR, type, .operand = operand};
}

struct value value_stored(const struct type *type, struct operand address)
{
    return (struct value){VALUE_STORED, type, .operand = address};
}

struct value value_deferred(const struct node *node, struct operand operand, struct operand extra,
                            void (*write)(struct lowerer *, const struct value *,
                                          struct destination))
{
    return (struct value){VALUE_DEFERRED, node->type, operand, extra, .write = write, .node = node};
}

struct value value_words(struct lowerer *lowerer, const struct type *type,
                         const struct operand *words, size_t count)
{
    struct operand address = frame_allocate(lowerer, count * WORD_SIZE);
    for (size_t i = 0; i < count; i++)
        ir_store(lowerer->function, ir_at(address, (int64_t)i * WORD_SIZE), words[i], WORD_SIZE);
    return value_stored(type, address);
}

static void pad(struct lowerer *lowerer, struct destination to, uint32_t written)
{
    if (to.is_padded && written < type_slot_size(to.type))
        memory_zero(lowerer, ir_at(to.address, written), type_slot_size(to.type) - written);
}

static void store_bytes(struct lowerer *lowerer, struct value value, struct destination to)
{
    bool is_text = value.type->kind == TYPE_STRING && to.type->kind == TYPE_STRING;
    uint32_t size = is_text ? strlen(value.bytes) + 1 : value.type->size;
    uint32_t padded = round_up(size, WORD_SIZE);
    uint64_t *words = arena_allocate(lowerer->arena, padded);
    memcpy(words, value.bytes, size);
    if (padded > MOST_INLINE_BYTES)
        memory_copy(lowerer, to.address, globals_constant(lowerer, words, padded), padded);
    else
        for (uint32_t at = 0; at < padded; at += WORD_SIZE)
            ir_store(lowerer->function, ir_at(to.address, at),
                     ir_constant((int64_t)words[at / WORD_SIZE]), WORD_SIZE);
    pad(lowerer, to, padded);
}

static void store_foreign(struct lowerer *lowerer, struct value value, struct destination to)
{
    struct foreign_read read = {to.address, .from = value.operand, .is_kernel = value.is_kernel,
                                .node = value.node};
    uint32_t size = value.type->size;
    read.is_string = to.type->kind == TYPE_STRING && !to.type->is_char_array;
    if (read.is_string) {
        size += value.type->is_char_array;
        size = size < to.type->size ? size : to.type->size;
    }
    pad(lowerer, to, read.is_string ? 0 : size / WORD_SIZE * WORD_SIZE);
    read.size = ir_constant(size);
    if (size)
        memory_read(lowerer, read);
}

static void store_members(struct lowerer *lowerer, struct value value, struct destination to)
{
    const struct members *members = type_members(to.type);
    for (size_t i = 0; i < members->fields.count; i++) {
        const struct field *field = &members->fields.items[i];
        size_t match = type_matching_member(value.type, to.type, i);
        struct value member =
            value_member(lowerer, value, &type_members(value.type)->fields.items[match]);
        value_store(
            lowerer, member,
            (struct destination){ir_at(to.address, field->offset), field->type, to.is_padded});
    }
}

static void store_stored(struct lowerer *lowerer, struct value value, struct destination to)
{
    uint32_t size = type_slot_size(value.type);
    bool is_long_text = value.type->kind == TYPE_STRING && size > 2 * MOST_INLINE_BYTES;
    if (value.is_packed || value.type->is_char_array != to.type->is_char_array ||
        (is_long_text && !to.type->is_char_array)) {
        store_foreign(lowerer, value_expose(lowerer, value), to);
        return;
    }
    memory_copy(lowerer, to.address, value.operand, size);
    pad(lowerer, to, size);
}

void value_store(struct lowerer *lowerer, struct value value, struct destination to)
{
    value = value_load(lowerer, value);
    if (value.form == VALUE_NOTHING)
        return;
    if (value.form == VALUE_ZERO)
        memory_zero(lowerer, to.address, type_slot_size(to.type));
    else if (value.form == VALUE_SCALAR)
        ir_store(lowerer->function, to.address, value.operand, WORD_SIZE);
    else if (value.form == VALUE_DEFERRED)
        value.write(lowerer, &value, to);
    else if (value.form == VALUE_BYTES)
        store_bytes(lowerer, value, to);
    else if (value.form == VALUE_MEMBERS ||
             (type_is_composite(to.type) && !type_same_layout(value.type, to.type)))
        store_members(lowerer, value, to);
    else if (value.form == VALUE_FOREIGN)
        store_foreign(lowerer, value, to);
    else
        store_stored(lowerer, value, to);
}

struct value value_copy(struct lowerer *lowerer, struct value value, const struct type *type)
{
    struct value copy = value_stored(type, frame_allocate(lowerer, type->size));
    value_store(lowerer, value, (struct destination){copy.operand, type, true});
    return copy;
}

struct value value_settle(struct lowerer *lowerer, struct value value, const struct type *type)
{
    if (value.form != VALUE_STORED || value.is_packed || !type_same_layout(value.type, type))
        return value_copy(lowerer, value, type);
    value.type = type;
    return value;
}

struct value value_expose(struct lowerer *lowerer, struct value value)
{
    if (value.form == VALUE_FOREIGN)
        return value;
    struct operand address = value.operand;
    if (value.form == VALUE_BYTES)
        address = globals_constant(lowerer, value.bytes, value.type->size);
    else if (value.form != VALUE_STORED)
        address = value_copy(lowerer, value, value.type).operand;
    return (struct value){VALUE_FOREIGN, value.type, ir_forget(lowerer->function, address),
                          .is_kernel = true};
}

static struct value read_bitfield(struct lowerer *lowerer, struct value bytes,
                                  const struct field *field)
{
    struct ir_function *function = lowerer->function;
    uint32_t count = (field->bit_offset + field->bit_size + 7) / 8;
    bytes.type = type_array(lowerer->arena, type_integer(1, false), count);
    struct operand address = value_copy(lowerer, bytes, bytes.type).operand;
    struct operand bits = ir_arithmetic(function, BPF_RSH, ir_load(function, address, WORD_SIZE),
                                        ir_constant(field->bit_offset));
    if (count > WORD_SIZE)
        bits = ir_arithmetic(function, BPF_OR, bits,
                             ir_arithmetic(function, BPF_LSH,
                                           ir_load(function, ir_at(address, WORD_SIZE), 1),
                                           ir_constant(64 - field->bit_offset)));
    struct operand unused = ir_constant(64 - field->bit_size);
    bits = ir_arithmetic(function, BPF_LSH, bits, unused);
    /* As in bpftrace, a bitfield is never negative. */
    return value_scalar(field->type, ir_arithmetic(function, BPF_RSH, bits, unused));
}

struct value value_member(struct lowerer *lowerer, struct value object, const struct field *field)
{
    if (object.form == VALUE_MEMBERS) {
        const struct field *fields = type_members(object.type)->fields.items;
        size_t index = 0;
        while (fields[index].offset != field->offset || fields[index].type != field->type)
            index++;
        return object.members[index];
    }
    if (object.form != VALUE_STORED && object.form != VALUE_FOREIGN)
        object = value_copy(lowerer, object, object.type);
    struct value member = object;
    member.type = field->type;
    member.is_packed = !type_is_composite(object.type);
    member.operand =
        object.form == VALUE_STORED
            ? ir_at(object.operand, field->offset)
            : ir_arithmetic(lowerer->function, BPF_ADD, object.operand, ir_constant(field->offset));
    return field->bit_size ? read_bitfield(lowerer, member, field) : member;
}

struct value value_load(struct lowerer *lowerer, struct value value)
{
    struct ir_function *function = lowerer->function;
    const struct type *type = value.type;
    if (!type || !type_is_scalar(type) ||
        (value.form != VALUE_STORED && value.form != VALUE_FOREIGN))
        return value;
    if (value.form == VALUE_STORED && !value.is_packed)
        return value_scalar(type, ir_load(function, value.operand, WORD_SIZE));
    uint32_t mark = lowerer->frame_used;
    struct operand address = value.operand;
    /* The verifier wants the stack and the context read at multiples of the size. */
    if (value.form == VALUE_FOREIGN || address.value % type->size) {
        value = value_expose(lowerer, value);
        address = frame_allocate(lowerer, WORD_SIZE);
        memory_read(lowerer,
                    (struct foreign_read){address, ir_constant(type->size), value.operand,
                                          .is_kernel = value.is_kernel, .node = value.node});
    }
    struct operand loaded = ir_load(function, address, type->size);
    lowerer->frame_used = mark;
    if (type->kind == TYPE_BOOL)
        loaded = lower_test(lowerer, BPF_JNE, loaded, ir_constant(0));
    return value_scalar(type, type->is_signed ? arithmetic_wrap(function, loaded, type->size, true)
                                              : loaded);
}
