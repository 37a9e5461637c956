#include "trace/probes/user/dwarf_types.h"

#include <dwarf.h>
#include <string.h>

#include "system/user/debug_info.h"

/* A damaged file can have a type that is made of itself. */
enum { DEEPEST_TYPE = 64, ENUMERATORS = TAG_ENUM + 1 };

struct dwarf_scope {
    struct arena *arena;
    struct binary *binary;
    struct table converted; /* by where the entry is in memory */
    bool has_names;
    struct table named[ENUMERATORS + 1]; /* entries, for each type_tag and then for enumerators */
    int depth;
};

struct origin {
    struct dwarf_scope *scope;
    Dwarf_Die entry;
    const struct type *underlying; /* of an enum */
};

static const struct type *convert(struct dwarf_scope *scope, Dwarf_Die *entry);

struct dwarf_scope *dwarf_scope_of(struct probes *probes, struct user_file *file)
{
    if (!file->types) {
        file->types = arena_new(&probes->arena, struct dwarf_scope);
        *file->types = (struct dwarf_scope){.arena = &probes->arena, .binary = file->binary};
    }
    return file->types;
}

/* -1 for what a script cannot name. */
static int tag_of(Dwarf_Die *entry)
{
    switch (dwarf_tag(entry)) {
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
        return TAG_STRUCT;
    case DW_TAG_union_type:
        return TAG_UNION;
    case DW_TAG_enumeration_type:
        return TAG_ENUM;
    case DW_TAG_typedef:
        return TAG_NONE;
    default:
        return -1;
    }
}

static const char *keyword_of(Dwarf_Die *entry)
{
    int tag = tag_of(entry);
    return tag == TAG_STRUCT  ? "struct "
           : tag == TAG_UNION ? "union "
           : tag == TAG_ENUM  ? "enum "
                              : "";
}

static void remember(struct dwarf_scope *scope, int table, const char *name, Dwarf_Die *entry)
{
    if (name && !table_get(&scope->named[table], name))
        table_set(scope->arena, &scope->named[table], name,
                  arena_copy(scope->arena, entry, sizeof *entry));
}

/* A script cannot qualify a name, so those in namespaces count too, after those outside. */
static void collect_names(struct dwarf_scope *scope, Dwarf_Die *parent, int depth)
{
    VECTOR(Dwarf_Die) namespaces = {0};
    entry_each_child (child, parent) {
        int tag = tag_of(child);
        if (dwarf_tag(child) == DW_TAG_namespace && depth < DEEPEST_TYPE)
            vector_push(&namespaces, *child);
        if (tag < 0 || dwarf_hasattr(child, DW_AT_declaration))
            continue;
        remember(scope, tag, dwarf_diename(child), child);
        if (tag == TAG_ENUM)
            entry_each_child (enumerator, child)
                remember(scope, ENUMERATORS, dwarf_diename(enumerator), child);
    }
    vector_each (namespace, &namespaces)
        collect_names(scope, namespace, depth + 1);
    vector_free(&namespaces);
}

static Dwarf_Die *find_entry(struct dwarf_scope *scope, int table, const char *name)
{
    if (!scope->has_names)
        vector_each (unit, debug_info_units(scope->binary))
            collect_names(scope, &(*unit)->entries, 0);
    scope->has_names = true;
    return table_get(&scope->named[table], name);
}

const struct type *dwarf_scope_type_of(struct dwarf_scope *scope, Dwarf_Die *entry)
{
    Dwarf_Die type;
    return entry_type(entry, &type) ? convert(scope, &type) : &type_void;
}

bool dwarf_is_field(Dwarf_Die *entry)
{
    return dwarf_tag(entry) == DW_TAG_inheritance ||
           (dwarf_tag(entry) == DW_TAG_member && !dwarf_hasattr(entry, DW_AT_declaration));
}

/* False where the place depends on the object, as a virtual base's does. */
static bool convert_field(struct dwarf_scope *scope, Dwarf_Die *member, struct field *field)
{
    Dwarf_Attribute attribute;
    Dwarf_Word offset = 0;
    if (dwarf_attr(member, DW_AT_data_member_location, &attribute) &&
        dwarf_formudata(&attribute, &offset)) {
        Dwarf_Op *steps;
        size_t count;
        if (dwarf_getlocation(&attribute, &steps, &count) || count != 1 ||
            steps->atom != DW_OP_plus_uconst)
            return false;
        offset = steps->number;
    }
    const struct type *type = dwarf_scope_type_of(scope, member);
    uint64_t width = entry_number(member, DW_AT_bit_size);
    uint64_t position = offset * 8 + entry_number(member, DW_AT_data_bit_offset);
    /* Before DWARF 5, bits are counted down from the top of a storage unit. */
    if (dwarf_hasattr(member, DW_AT_bit_offset)) {
        uint64_t unit = entry_number(member, DW_AT_byte_size);
        position += (unit ? unit : type->size) * 8 - entry_number(member, DW_AT_bit_offset) - width;
    }
    *field = (struct field){dwarf_diename(member), type, position / 8, position % 8, width};
    return width <= 64 && (field->name || type->kind == TYPE_STRUCT);
}

static void complete_members(struct members *members)
{
    struct origin *origin = members->origin;
    struct dwarf_scope *scope = origin->scope;
    /* Bases go last, so that a class's own member hides theirs. */
    VECTOR(struct field) bases = {0};
    entry_each_child (child, &origin->entry) {
        struct field field;
        if (dwarf_tag(child) == DW_TAG_enumerator && dwarf_diename(child))
            arena_push(scope->arena, &members->enumerators,
                       (struct enumerator){
                           dwarf_diename(child),
                           type_wrap(origin->underlying, entry_number(child, DW_AT_const_value))});
        else if (!dwarf_is_field(child) || !convert_field(scope, child, &field))
            continue;
        else if (dwarf_tag(child) == DW_TAG_inheritance)
            arena_push(scope->arena, &bases, field);
        else
            arena_push(scope->arena, &members->fields, field);
    }
    vector_each (base, &bases)
        arena_push(scope->arena, &members->fields, *base);
}

static bool is_register_size(uint64_t size)
{
    return size == 1 || size == 2 || size == 4 || size == WORD_SIZE;
}

static const struct type *convert_base(struct dwarf_scope *scope, Dwarf_Die *entry)
{
    uint64_t size = entry_number(entry, DW_AT_byte_size);
    uint64_t encoding = entry_number(entry, DW_AT_encoding);
    if (encoding == DW_ATE_boolean && size == 1)
        return &type_bool;
    if (encoding == DW_ATE_float || encoding == DW_ATE_complex_float)
        return type_copy(scope->arena, &(struct type){.kind = TYPE_FLOAT, .size = size});
    if (!is_register_size(size))
        return type_array(scope->arena, type_integer(WORD_SIZE, false), size / WORD_SIZE);
    return type_integer(size, encoding == DW_ATE_signed || encoding == DW_ATE_signed_char);
}

static const struct type *convert_with_members(struct dwarf_scope *scope, Dwarf_Die *entry)
{
    const char *name = dwarf_diename(entry);
    struct type type = {.kind = TYPE_STRUCT,
                        .size = entry_number(entry, DW_AT_byte_size),
                        .name = name ? arena_format(scope->arena, "%s%s", keyword_of(entry), name)
                                     : NULL};
    if (!dwarf_hasattr(entry, DW_AT_byte_size)) {
        Dwarf_Die *definition = name ? find_entry(scope, tag_of(entry), name) : NULL;
        return definition && definition->addr != entry->addr ? convert(scope, definition)
                                                             : type_copy(scope->arena, &type);
    }
    struct origin *origin = arena_new(scope->arena, struct origin);
    *origin = (struct origin){scope, *entry, type_integer(WORD_SIZE, false)};
    if (tag_of(entry) == TAG_ENUM && is_register_size(type.size)) {
        type.kind = TYPE_INTEGER;
        type.is_signed = dwarf_scope_type_of(scope, entry)->is_signed;
        origin->underlying = type_integer(type.size, type.is_signed);
    }
    type.members = arena_new(scope->arena, struct members);
    *type.members = (struct members){.complete = complete_members, .origin = origin};
    return type_copy(scope->arena, &type);
}

static uint64_t length_of(Dwarf_Die *dimension)
{
    Dwarf_Attribute attribute;
    Dwarf_Word last;
    if (!dwarf_formudata(dwarf_attr(dimension, DW_AT_upper_bound, &attribute), &last))
        return last + 1;
    return entry_number(dimension, DW_AT_count);
}

static const struct type *convert_array(struct dwarf_scope *scope, Dwarf_Die *entry)
{
    VECTOR(uint32_t) lengths = {0};
    entry_each_child (dimension, entry)
        arena_push(scope->arena, &lengths, (uint32_t)length_of(dimension));
    const struct type *type = dwarf_scope_type_of(scope, entry);
    Dwarf_Die element;
    bool is_text = entry_type(entry, &element) && !dwarf_peel_type(&element, &element) &&
                   dwarf_diename(&element) && string_equal(dwarf_diename(&element), "char");
    for (size_t i = lengths.count; i-- > 0; is_text = false)
        type = is_text ? type_c_array(scope->arena, type_integer(1, true), lengths.items[i])
                       : type_array(scope->arena, type, lengths.items[i]);
    return type;
}

static const struct type *convert_anew(struct dwarf_scope *scope, Dwarf_Die *entry)
{
    switch (dwarf_tag(entry)) {
    case DW_TAG_base_type:
        return convert_base(scope, entry);
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        return type_pointer(scope->arena, dwarf_scope_type_of(scope, entry));
    case DW_TAG_array_type:
        return convert_array(scope, entry);
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
        return convert_with_members(scope, entry);
    case DW_TAG_typedef:
    case DW_TAG_const_type:
    case DW_TAG_volatile_type:
    case DW_TAG_restrict_type:
    case DW_TAG_atomic_type:
        return dwarf_scope_type_of(scope, entry);
    default:
        return &type_void;
    }
}

static const struct type *convert(struct dwarf_scope *scope, Dwarf_Die *entry)
{
    const struct type *type = table_find(&scope->converted, &entry->addr, sizeof entry->addr);
    if (type || scope->depth == DEEPEST_TYPE)
        return type ? type : &type_void;
    scope->depth++;
    type = convert_anew(scope, entry);
    scope->depth--;
    *table_place(scope->arena, &scope->converted, &entry->addr, sizeof entry->addr) = (void *)type;
    return type;
}

const struct type *dwarf_scope_find_type(struct dwarf_scope *scope, enum type_tag tag,
                                         const char *name)
{
    Dwarf_Die *entry = find_entry(scope, tag, name);
    /* C++ needs no "struct" before a class's name. */
    if (!entry && tag == TAG_NONE)
        entry = find_entry(scope, TAG_STRUCT, name);
    return entry ? convert(scope, entry) : NULL;
}

const struct type *dwarf_scope_find_enumerator(struct dwarf_scope *scope, const char *name,
                                               uint64_t *value)
{
    Dwarf_Die *entry = find_entry(scope, ENUMERATORS, name);
    const struct type *type = entry ? convert(scope, entry) : &type_void;
    vector_each (enumerator, &type_members(type)->enumerators)
        if (string_equal(enumerator->name, name)) {
            *value = enumerator->value;
            return type;
        }
    return NULL;
}

static void write_type_of(struct text *out, Dwarf_Die *entry, int depth)
{
    Dwarf_Die type, inner;
    if (!entry_type(entry, &type) || depth == DEEPEST_TYPE) {
        text_append(out, "void");
        return;
    }
    int tag = dwarf_tag(&type);
    const char *name = dwarf_diename(&type);
    if (name || tag_of(&type) >= 0) {
        text_printf(out, "%s%s", keyword_of(&type), name ? name : "<anonymous>");
        return;
    }
    bool is_of_pointer = entry_type(&type, &inner) && dwarf_tag(&inner) == DW_TAG_pointer_type;
    if (tag == DW_TAG_const_type && !is_of_pointer)
        text_append(out, "const ");
    write_type_of(out, &type, depth + 1);
    text_append(out, tag == DW_TAG_pointer_type            ? "*"
                     : tag == DW_TAG_reference_type        ? "&"
                     : tag == DW_TAG_rvalue_reference_type ? "&&"
                     : tag == DW_TAG_subroutine_type       ? "()"
                                                           : "");
    if (tag == DW_TAG_array_type)
        entry_each_child (dimension, &type)
            text_printf(out, "[%lu]", length_of(dimension));
}

void dwarf_write_type_of(struct text *out, Dwarf_Die *entry)
{
    write_type_of(out, entry, 0);
}
