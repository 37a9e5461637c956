#include "trace/probes/user/dwarf_arguments.h"

#include <dwarf.h>
#include <string.h>

#include "base/memory.h"
#include "system/user/debug_info.h"
#include "trace/probes/user/dwarf_types.h"

enum { DEEPEST_VALUE = 16, SHAPED_BYTES = 16 };

typedef VECTOR(Dwarf_Die) entry_vector;

struct frame {
    const struct site *site;
    struct binary *binary;
    Dwarf_Die function;
    uint64_t address; /* at which DWARF is consulted */
    int language;
};

static const struct operand nowhere = {.base = -1, .index = -1, .scale = 1};

const char *dwarf_missing_hint(struct arena *arena, struct binary *binary)
{
    vector_each (unit, debug_info_units(binary))
        if ((*unit)->is_missing)
            return arena_format(arena,
                                "Part of the DWARF of %s is in .dwo files that were not found. A "
                                ".dwp package in their place needs libdw 0.191.",
                                binary->origin.path);
    return arena_format(arena,
                        "%s has no DWARF for this. Build it with -g, install its debug symbols, or "
                        "give their directory with --debuginfo.",
                        binary->origin.path);
}

static bool is_c(int language)
{
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11;
}

static bool is_cpp(int language)
{
    return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_11 ||
           language == DW_LANG_C_plus_plus_14;
}

static void shape_part(struct value_shape *shape, Dwarf_Die *owner, uint64_t offset, int depth);

/* A C++ class with methods or bases may go by reference, which only clang's DWARF rules out. */
static void shape_members(struct value_shape *shape, Dwarf_Die *type, uint64_t offset, int depth)
{
    uint64_t passing = entry_number(type, DW_AT_calling_convention);
    shape->is_irregular |= passing == DW_CC_pass_by_reference;
    entry_each_child (child, type) {
        int tag = dwarf_tag(child);
        shape->is_irregular |= !passing && (tag == DW_TAG_subprogram || tag == DW_TAG_inheritance);
        if (dwarf_is_field(child))
            shape_part(shape, child,
                       offset + entry_number(child, DW_AT_data_member_location) +
                           entry_number(child, DW_AT_data_bit_offset) / 8,
                       depth + 1);
    }
}

/* Adds the type of `owner`, which lies at an offset in the whole value. */
static void shape_part(struct value_shape *shape, Dwarf_Die *owner, uint64_t offset, int depth)
{
    Dwarf_Die type;
    Dwarf_Word size, step;
    if (depth > DEEPEST_VALUE || !entry_type(owner, &type) || dwarf_peel_type(&type, &type) ||
        dwarf_aggregate_size(&type, &size) || dwarf_hasattr(&type, DW_AT_GNU_vector) ||
        dwarf_hasattr(&type, DW_AT_alignment) || dwarf_tag(&type) == DW_TAG_ptr_to_member_type) {
        shape->is_irregular = true;
        return;
    }
    shape->size = depth ? shape->size : size;
    int tag = dwarf_tag(&type);
    Dwarf_Die element;
    if (tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type) {
        shape_members(shape, &type, offset, depth);
    } else if (tag == DW_TAG_array_type) {
        if (entry_type(&type, &element) && !dwarf_aggregate_size(&element, &step) && step)
            for (uint64_t at = 0; at < size && at < SHAPED_BYTES; at += step)
                shape_part(shape, &type, offset + at, depth + 1);
    } else if (size) {
        uint64_t encoding = entry_number(&type, DW_AT_encoding);
        bool is_float = encoding == DW_ATE_float || encoding == DW_ATE_complex_float;
        bool is_bitfield = dwarf_hasattr(owner, DW_AT_bit_size);
        shape->is_irregular |=
            size > (is_float ? WORD_SIZE : SHAPED_BYTES) || (!is_bitfield && offset % size);
        shape->alignment = size > shape->alignment ? size : shape->alignment;
        uint64_t bytes = is_bitfield ? 1 : size;
        if (offset + bytes <= SHAPED_BYTES)
            *(is_float ? &shape->float_bytes : &shape->integer_bytes) |= ((1U << bytes) - 1)
                                                                         << offset;
    }
}

/* Other languages pass scalars as C does, but have their own ways with anything larger. */
static struct value_shape shape_of(const struct frame *frame, Dwarf_Die *owner)
{
    struct value_shape shape = {0};
    shape_part(&shape, owner, 0, 0);
    shape.is_irregular |= !is_c(frame->language) && !is_cpp(frame->language) &&
                          (shape.size != shape.alignment || shape.size > WORD_SIZE);
    return shape;
}

static struct operand evaluate(const struct frame *frame, const Dwarf_Op *steps, size_t count,
                               int depth);

static struct operand evaluate_attribute(const struct frame *frame, Dwarf_Die *entry, unsigned name,
                                         int depth)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *steps;
    size_t count;
    if (dwarf_getlocation_addr(dwarf_attr(entry, name, &attribute), frame->address, &steps, &count,
                               1) != 1)
        return nowhere;
    return evaluate(frame, steps, count, depth);
}

/* The stack pointer as it was before the call. */
static struct operand frame_address(const struct frame *frame)
{
    if (frame->site->entry)
        return (struct operand){OPERAND_MEMORY, ARCHITECTURE_STACK_POINTER, -1, 1,
                                .displacement = ARCHITECTURE_STACKED_ARGUMENTS};
    Dwarf_Addr bias;
    Dwarf_Frame *rules = NULL;
    if (dwarf_cfi_addrframe(dwfl_module_eh_cfi(frame->binary->module, &bias), frame->address,
                            &rules))
        dwarf_cfi_addrframe(dwfl_module_dwarf_cfi(frame->binary->module, &bias), frame->address,
                            &rules);
    Dwarf_Op *steps;
    size_t count;
    struct operand operand =
        dwarf_frame_cfa(rules, &steps, &count) ? nowhere : evaluate(frame, steps, count, 2);
    free(rules);
    return operand;
}

static struct operand with_register(enum operand_kind kind, uint64_t number, uint64_t displacement)
{
    int base = architecture_dwarf_register_offset(number);
    return base < 0 ? nowhere
                    : (struct operand){kind, base, -1, 1, .displacement = (int64_t)displacement};
}

/* Takes the expressions of one step, which are nearly all that parameters have. */
static struct operand evaluate(const struct frame *frame, const Dwarf_Op *steps, size_t count,
                               int depth)
{
    if (count != 1)
        return nowhere;
    uint8_t atom = steps->atom;
    if (atom >= DW_OP_reg0 && atom <= DW_OP_reg31)
        return with_register(OPERAND_REGISTER, atom - DW_OP_reg0, 0);
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        return with_register(OPERAND_MEMORY, atom - DW_OP_breg0, steps->number);
    if (atom == DW_OP_bregx)
        return with_register(OPERAND_MEMORY, steps->number, steps->number2);
    if (atom == DW_OP_call_frame_cfa && depth < 2)
        return frame_address(frame);
    if (atom != DW_OP_fbreg || depth)
        return nowhere;
    Dwarf_Die function = frame->function;
    struct operand base = evaluate_attribute(frame, &function, DW_AT_frame_base, 1);
    /* A register is the frame's base only once the prologue has made it so. */
    if (base.kind == OPERAND_UNKNOWN || (base.kind == OPERAND_REGISTER && frame->site->entry))
        return nowhere;
    base.kind = OPERAND_MEMORY;
    base.displacement += (int64_t)steps->number;
    return base;
}

/* One place for the whole function, which is right only once the prologue has filled it. */
static bool has_one_place(Dwarf_Die *parameter)
{
    Dwarf_Attribute attribute;
    Dwarf_Block block;
    return !dwarf_formblock(dwarf_attr(parameter, DW_AT_location, &attribute), &block);
}

static bool holds_argument_at_entry(const struct operand *place)
{
    if (place->kind == OPERAND_MEMORY)
        return place->base == ARCHITECTURE_STACK_POINTER &&
               place->displacement >= ARCHITECTURE_STACKED_ARGUMENTS;
    for (size_t i = 0; i < ARCHITECTURE_ARGUMENT_REGISTERS; i++)
        if (place->base == architecture_argument_offset(i))
            return true;
    return false;
}

/*
 * The optimiser changes how a function is called when it sees every caller. GCC then gives it a
 * name like "f.isra.0"; clang just does it, to static functions.
 */
static bool keeps_convention(const struct frame *frame, const entry_vector *parameters)
{
    const struct binary_symbol *symbol = binary_symbol_at(frame->binary, frame->address);
    Dwarf_Die function = frame->function;
    if ((symbol && strchr(symbol->name, '.')) ||
        entry_number(&function, DW_AT_calling_convention) > DW_CC_normal)
        return false;
    if (symbol && !symbol->is_local && (is_c(frame->language) || is_cpp(frame->language)))
        return true;
    /* Without optimisation, every parameter has a place in the frame. */
    vector_each (parameter, parameters)
        if (!has_one_place(parameter) ||
            evaluate_attribute(frame, parameter, DW_AT_location, 0).kind == OPERAND_REGISTER)
            return false;
    return true;
}

/* `passed` is where the calling convention has it at the function's entry, if that is known. */
static struct operand locate(const struct frame *frame, Dwarf_Die *parameter, struct operand passed)
{
    Dwarf_Attribute attribute;
    struct operand place = nowhere;
    if (frame->site->entry && passed.kind != OPERAND_UNKNOWN)
        return passed;
    if (!dwarf_formudata(dwarf_attr(parameter, DW_AT_const_value, &attribute),
                         (Dwarf_Word *)&place.displacement)) {
        place.kind = OPERAND_CONSTANT;
        return place;
    }
    place = evaluate_attribute(frame, parameter, DW_AT_location, 0);
    if (!has_one_place(parameter))
        return place;
    if (frame->site->entry)
        return holds_argument_at_entry(&place) ? place : nowhere;
    Dwarf_Die function = frame->function;
    Dwarf_Addr entry;
    bool is_in_prologue = !dwarf_entrypc(&function, &entry) && frame->address >= entry &&
                          frame->address < debug_info_prologue_end(frame->binary, entry);
    return is_in_prologue ? nowhere : place;
}

static void collect_parameters(Dwarf_Die *parent, entry_vector *parameters)
{
    entry_each_child (child, parent) {
        if (dwarf_tag(child) == DW_TAG_formal_parameter)
            vector_push(parameters, *child);
        if (dwarf_tag(child) == DW_TAG_GNU_formal_parameter_pack)
            entry_each_child (packed, child)
                vector_push(parameters, *packed);
    }
}

static bool find_frame(const struct site *site, struct frame *frame)
{
    *frame = (struct frame){site, site->file->binary,
                            .address = site->entry ? site->entry : site->address};
    Dwarf_Die unit;
    if (!debug_info_function_at(frame->binary, frame->address, &frame->function) ||
        !dwarf_diecu(&frame->function, &unit, NULL, NULL))
        return false;
    frame->language = dwarf_srclang(&unit);
    return frame->language != DW_LANG_Mips_Assembler;
}

static struct argument describe(const struct frame *frame, struct dwarf_scope *scope,
                                Dwarf_Die *parameter, struct operand passed)
{
    struct operand place = locate(frame, parameter, passed);
    const struct type *type = dwarf_scope_type_of(scope, parameter);
    if (type->kind == TYPE_FLOAT || (place.kind != OPERAND_MEMORY && type->size > WORD_SIZE) ||
        (place.kind == OPERAND_CONSTANT && !type_is_scalar(type)))
        place = nowhere;
    if (place.kind == OPERAND_CONSTANT)
        place.displacement = (int64_t)type_wrap(type, place.displacement);
    return (struct argument){
        .name = dwarf_diename(parameter), .type = type, .location = site_location(&place)};
}

void dwarf_describe_arguments(struct probes *probes, const struct site *site,
                              struct signature *signature)
{
    struct frame frame;
    signature->has_named = find_frame(site, &frame);
    if (!signature->has_named) {
        signature->why_no_named = dwarf_missing_hint(&probes->arena, frame.binary);
        return;
    }
    entry_vector parameters = {0};
    collect_parameters(&frame.function, &parameters);
    struct call_state call = {.is_lost = !keeps_convention(&frame, &parameters)};
    if (dwarf_hasattr_integrate(&frame.function, DW_AT_type)) {
        struct value_shape result = shape_of(&frame, &frame.function);
        architecture_pass_result(&call, &result);
    }
    vector_each (parameter, &parameters) {
        struct value_shape shape = shape_of(&frame, parameter);
        struct argument argument = describe(&frame, dwarf_scope_of(probes, site->file), parameter,
                                            architecture_pass_argument(&call, &shape));
        if (argument.name)
            arena_push(&probes->arena, &signature->named, argument);
    }
    vector_free(&parameters);
}

void dwarf_list_arguments(const struct site *site, struct text *out)
{
    struct frame frame;
    entry_vector parameters = {0};
    if (find_frame(site, &frame))
        collect_parameters(&frame.function, &parameters);
    vector_each (parameter, &parameters) {
        const char *name = dwarf_diename(parameter);
        text_append(out, "    ");
        dwarf_write_type_of(out, parameter);
        text_printf(out, "%s%s\n", name ? " " : "", name ? name : "");
    }
    vector_free(&parameters);
}
