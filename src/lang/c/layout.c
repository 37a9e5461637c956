#include "lang/c/layout.h"

#include <sys/param.h>

#include "base/memory.h"

struct layout {
    uint64_t next_bit, end_bit;
    uint32_t alignment, packing;
};

void c_check_size(struct c_definitions *unit, uint64_t size)
{
    if (size > C_MOST_TYPE_SIZE)
        c_error(unit, "This type is larger than %d GiB", C_MOST_TYPE_SIZE >> 30);
}

void c_check_depth(struct c_definitions *unit, uint32_t depth)
{
    if (depth > C_MOST_NESTING)
        c_error(unit, "Types nest more than %d deep", C_MOST_NESTING);
}

static uint32_t capped(const struct layout *layout, uint32_t alignment)
{
    return layout->packing ? MIN(alignment, layout->packing) : alignment;
}

static void align_to(struct layout *layout, uint32_t alignment)
{
    if (alignment)
        layout->next_bit = round_up(layout->next_bit, alignment * UINT64_C(8));
}

static void align_whole(struct layout *layout, const struct c_member *member)
{
    uint32_t natural = member->attributes.is_packed ? 1 : member->type.alignment;
    uint32_t alignment = capped(layout, MAX(natural, member->attributes.alignment));
    align_to(layout, alignment);
    layout->alignment = MAX(layout->alignment, alignment);
}

static void align_bitfield(struct layout *layout, const struct c_member *member)
{
    uint32_t natural = member->type.alignment;
    if (!member->width) { /* no kind of packing applies to this */
        align_to(layout, MAX(natural, member->attributes.alignment));
        return;
    }
    uint32_t asked = capped(layout, member->attributes.alignment);
    /* GCC takes one that fills an aligned integer for that integer, even if its type is looser. */
    bool is_integer = member->width >= 8 && !(member->width & (member->width - 1)) &&
                      layout->next_bit % member->width == 0 && !member->attributes.is_packed;
    if (is_integer)
        asked = MAX(asked, capped(layout, member->width / 8));
    align_to(layout, asked);
    /* Unless packed, it spans no more units of alignment than a value of its type would. */
    uint64_t unit_bits = natural * UINT64_C(8);
    uint64_t spanned = round_up(layout->next_bit % unit_bits + member->width, unit_bits);
    if (!member->attributes.is_packed && !layout->packing && spanned > member->type.type->size * 8)
        align_to(layout, natural);
    if (!member->name)
        return;
    natural = member->attributes.is_packed && !layout->packing ? 1 : capped(layout, natural);
    layout->alignment = MAX(layout->alignment, MAX(natural, asked));
}

static struct field place(struct layout *layout, const struct c_member *member)
{
    if (member->is_bitfield)
        align_bitfield(layout, member);
    else
        align_whole(layout, member);
    struct field field = {member->name, member->type.type, layout->next_bit / 8,
                          layout->next_bit % 8, member->width};
    layout->next_bit += member->is_bitfield ? member->width : field.type->size * UINT64_C(8);
    layout->end_bit = MAX(layout->end_bit, layout->next_bit);
    return field;
}

void c_lay_out(struct c_definitions *unit, struct c_tag *tag, c_member_vector members,
               struct c_attributes attributes, uint32_t packing)
{
    struct layout layout = {.alignment = MAX(attributes.alignment, 1), .packing = packing};
    struct members *placed = arena_new(unit->arena, struct members);
    vector_each (member, &members) {
        if (tag->kind == TAG_UNION)
            layout.next_bit = 0;
        member->attributes.is_packed |= attributes.is_packed;
        struct field field = place(&layout, member);
        if (member->name || !member->is_bitfield)
            arena_push(unit->arena, &placed->fields, field);
        if (member->type.tag)
            arena_push(unit->arena, &tag->mentions, member->type.tag);
        tag->depth = MAX(tag->depth, member->type.depth + 1);
        /* Unions of unions stay small while what it takes to print one doubles at each level. */
        tag->members += member->type.members + 1;
        if (tag->members > C_MOST_MEMBERS)
            c_error(unit, "This type has more than %d members in all", C_MOST_MEMBERS);
    }
    uint64_t size = round_up(round_up(layout.end_bit, 8) / 8, layout.alignment);
    c_check_size(unit, size);
    c_check_depth(unit, tag->depth);
    tag->type = (struct type){.kind = TYPE_STRUCT,
                              .name = tag->type.name,
                              .size = size,
                              .alignment = layout.alignment,
                              .members = placed};
}
