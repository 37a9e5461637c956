/* Fields, elements, and the way between pointers and what they point to. */
#include "lang/check/checker.h"

static void offer_fields(struct nearest *nearest, const struct type *type)
{
    vector_each (field, &type_members(type)->fields) {
        if (field->name)
            nearest_offer(nearest, field->name);
        else if (type->kind == TYPE_STRUCT)
            offer_fields(nearest, field->type);
    }
}

/* A struct may be only declared where a pointer to it was, and defined elsewhere. */
static const struct type *complete(struct checker *checker, const struct type *type)
{
    if (type->kind != TYPE_STRUCT || type->members || !type->name)
        return type;
    const char *name = string_after(type->name, "struct ");
    const struct type *defined = name ? checker_find_type(checker, TAG_STRUCT, name) : NULL;
    return defined ? defined : type;
}

struct field checker_find_field(struct checker *checker, struct span span, const struct type *type,
                                const char *name)
{
    struct field field;
    type = complete(checker, type);
    if (type_find_field(type, name, &field))
        return field;
    const char *owner = checker_type_name(checker, type);
    if (type->kind != TYPE_STRUCT && type->kind != TYPE_RECORD)
        check_error(checker, span, "Can not access field '%s' on an expression of type %s", name,
                    owner);
    if (!type->members)
        check_error(checker, span,
                    "%s is declared, but neither the script nor the kernel defines it", owner);
    struct nearest nearest = {.wanted = name};
    if (!checker->has_failed)
        offer_fields(&nearest, type);
    diagnose_error_hint(checker->diagnostics, span, nearest_hint(&nearest, checker->arena),
                        "%s has no field '%s'", owner, name);
}

struct node *node_dereference(struct checker *checker, struct span span, struct node *pointer)
{
    const struct type *type = pointer->type;
    if (type->kind != TYPE_POINTER && type->kind != TYPE_INTEGER)
        check_error(checker, span, "Can not dereference an expression of type %s",
                    checker_type_name(checker, type));
    const struct type *target = type->target ? complete(checker, type->target) : &type_uint64;
    if (type->is_provisional)
        target = type;
    if (target->kind == TYPE_VOID)
        check_error(checker, span,
                    "Can not dereference a void pointer; cast it to what it points to");
    return node_add(checker, node_new(checker, NODE_DEREFERENCE, span, target), pointer);
}

static bool has_address(struct node *node)
{
    if (node->kind == NODE_VARIABLE)
        node->variable->lives_in_frame = node->variable->has_address = true;
    if (node->kind == NODE_MEMBER || node->kind == NODE_ELEMENT)
        return !(node->kind == NODE_MEMBER && node->field->bit_size) &&
               has_address(node_child(node, 0));
    return node->kind == NODE_VARIABLE || node->kind == NODE_DEREFERENCE ||
           (node->kind == NODE_MAP && node->map->aggregation == AGGREGATE_NONE);
}

struct node *node_address(struct checker *checker, const struct syntax *syntax,
                          struct node *operand)
{
    struct span span = checker_span(checker, syntax);
    if (!has_address(operand))
        check_error(checker, span, "only a variable, a map's value or a field has an address");
    struct type *pointer = type_copy(checker->arena, type_pointer(checker->arena, operand->type));
    pointer->origin = scope_identify(checker, checker->place.scope, syntax);
    const struct type *type = operand->type->is_provisional ? operand->type : pointer;
    return node_add(checker, node_new(checker, NODE_ADDRESS, span, type), operand);
}

static struct node *node_member(struct checker *checker, struct span span, struct node *object,
                                struct field field)
{
    if (object->kind == NODE_COMPOSITE && !object->has_effects)
        for (size_t i = 0; i < object->children.count; i++)
            if (type_members(object->type)->fields.items[i].offset == field.offset &&
                type_members(object->type)->fields.items[i].type == field.type)
                return node_child(object, i);
    struct node *node = node_add(checker, node_new(checker, NODE_MEMBER, span, field.type), object);
    node->field = arena_copy(checker->arena, &field, sizeof field);
    return node;
}

static struct node *tuple_member(struct checker *checker, struct span span, struct node *tuple,
                                 uint64_t index)
{
    const struct members *members = type_members(tuple->type);
    if (tuple->type->kind != TYPE_TUPLE)
        check_error(checker, span, "only a tuple has numbered members, and this is %s",
                    checker_type_name(checker, tuple->type));
    if (index >= members->fields.count)
        check_error(checker, span, "Invalid tuple index: %llu. Found %zu elements in the tuple.",
                    (unsigned long long)index, members->fields.count);
    return node_member(checker, span, tuple, members->fields.items[index]);
}

static struct node *check_named_argument(struct checker *checker, const struct syntax *syntax)
{
    struct span span = checker_span(checker, syntax);
    struct node *argument = check_argument(checker, span, ARGUMENTS_NAMED, 0, syntax->name);
    if (argument)
        return argument;
    struct nearest nearest = {.wanted = syntax->name};
    const char *all = "Its arguments are:";
    vector_each (named, &checker_signature(checker, span)->named) {
        nearest_offer(&nearest, named->name);
        all = arena_format(checker->arena, "%s %s", all, named->name);
    }
    const char *hint = nearest_hint(&nearest, checker->arena);
    diagnose_error_hint(checker->diagnostics, span, hint ? hint : all, "%s has no argument '%s'",
                        checker_target(checker)->name, syntax->name);
}

struct node *check_field(struct checker *checker, const struct syntax *syntax)
{
    /* Only the one field, so that probes can share code although their other arguments differ. */
    const char *word = checker_word(checker, syntax->children.items[0]);
    if (word && syntax->name && string_equal(word, "args"))
        return check_named_argument(checker, syntax);
    struct node *object = check_value(checker, syntax->children.items[0]);
    struct span span = checker_span(checker, syntax);
    if (object->type->kind == TYPE_POINTER)
        object = node_dereference(checker, object->span, object);
    if (!syntax->name)
        return tuple_member(checker, span, object, syntax->value);
    return node_member(checker, span, object,
                       checker_find_field(checker, span, object->type, syntax->name));
}

struct node *check_index(struct checker *checker, const struct syntax *syntax)
{
    struct node *array = check_value(checker, syntax->children.items[0]);
    const struct type *type = array->type;
    struct span span = checker_span(checker, syntax);
    if (type->kind == TYPE_TUPLE)
        return tuple_member(checker, span, array,
                            check_constant(checker, syntax->children.items[1])->value);
    struct node *index = check_integer(checker, syntax->children.items[1]);
    if (type->kind == TYPE_POINTER)
        return node_dereference(checker, span,
                                node_binary(checker, span, OPERATOR_ADD, array, index));
    if (type->kind != TYPE_ARRAY && type->kind != TYPE_STRING)
        check_error(checker, span,
                    "only an array, string, pointer or tuple has elements, and this is %s",
                    checker_type_name(checker, type));
    uint32_t count = type->kind == TYPE_STRING ? type->size : type->count;
    if (index->kind == NODE_CONSTANT && count && index->value >= count && !checker->place.is_dead)
        check_error(checker, span, "the index %lld is out of bounds for array of size %u",
                    (long long)index->value, count);
    const struct type *element = type->target ? type->target : type_integer(1, true);
    if (index->kind == NODE_CONSTANT && node_is_text(array) && index->value < count)
        return node_constant(checker, span, element,
                             type_wrap(element, array->bytes[index->value]));
    return node_add(
        checker, node_add(checker, node_new(checker, NODE_ELEMENT, span, element), array), index);
}
