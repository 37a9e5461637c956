#include "system/user/user_symbols.h"

/* Finds what was added to the addresses of link time, from the code that a mapping holds. */
static bool find_bias(const struct binary *binary, const struct mapping *mapping, uint64_t *bias)
{
    vector_each (segment, &binary->segments)
        if (segment->is_code && segment->offset < mapping->offset + mapping->end - mapping->start &&
            mapping->offset < segment->offset + segment->file_size) {
            *bias = mapping->start - mapping->offset + segment->offset - segment->address;
            return true;
        }
    return false;
}

/* The mapping of the program's file in which its code would end, or NULL. */
static struct mapping *mapping_of_end(const struct layout *layout, uint32_t code_end)
{
    vector_each (mapping, &layout->mappings)
        if (mapping->file && mapping->file == layout->mappings.items[0].file &&
            (uint32_t)(code_end - 1 - mapping->start) < mapping->end - mapping->start)
            return mapping;
    return NULL;
}

static bool could_be(const struct life *life, uint32_t code_end)
{
    if (!code_end)
        return true;
    return life->layout->code_end ? (uint32_t)life->layout->code_end == code_end
                                  : mapping_of_end(life->layout, code_end) != NULL;
}

/* Programs at fixed addresses overlap, but the ends of their code differ. */
static bool is_ruled_out(struct address_spaces *spaces, const struct life *life, uint32_t code_end)
{
    if (!could_be(life, code_end))
        return true;
    if (!code_end || life->layout->code_end)
        return false;
    struct mapping *mapping = mapping_of_end(life->layout, code_end);
    const struct binary *program = mapped_files_read(&spaces->files, mapping, &life->lineage);
    uint64_t bias;
    if (!program || !find_bias(program, mapping, &bias))
        return false;
    vector_each (segment, &program->segments)
        if (segment->is_code &&
            (uint32_t)(bias + segment->address + segment->file_size) == code_end)
            return false;
    return true;
}

struct user_view user_symbols_view(struct address_spaces *spaces, pid_t pid, uint32_t code_end)
{
    address_spaces_update(spaces);
    struct life *newest = address_spaces_find(spaces, pid);
    struct user_view view = {newest, code_end, newest->version};
    for (struct life *life = newest; life; life = life->earlier)
        if (life->layout->has_unnamed && could_be(life, code_end) &&
            jit_map_refresh(address_spaces_jit_map(spaces, life)))
            view.version = newest->version = ++spaces->last_version;
    return view;
}

struct candidate {
    struct life *life;
    struct mapping *mapping;
    bool is_in_doubt;
};

/* Contents with the same identity can still differ, if the file was written between them. */
static bool holds_the_same(struct address_spaces *spaces, const struct candidate *found,
                           const struct life *life, struct mapping *mapping)
{
    return mappings_agree(found->mapping, mapping) &&
           (!mapping->file || mapped_files_read(&spaces->files, mapping, &life->lineage));
}

static struct candidate find_mapping(struct address_spaces *spaces, const struct user_view *view,
                                     uint64_t address)
{
    struct candidate found = {0};
    for (struct life *life = view->newest; life; life = life->earlier) {
        if (is_ruled_out(spaces, life, view->code_end))
            continue;
        vector_each (mapping, &life->layout->mappings) {
            if (address < mapping->start || address >= mapping->end || mapping == found.mapping)
                continue;
            if (!found.mapping)
                found = (struct candidate){life, mapping, false};
            else if (!holds_the_same(spaces, &found, life, mapping))
                found.is_in_doubt = true;
        }
    }
    return found;
}

/* Only code is followed, but a binary's data comes after its code. */
static struct candidate find_mapping_below(struct address_spaces *spaces,
                                           const struct user_view *view, uint64_t address)
{
    uint64_t nearest = 0;
    for (const struct life *life = view->newest; life; life = life->earlier)
        if (!is_ruled_out(spaces, life, view->code_end))
            vector_each (mapping, &life->layout->mappings)
                if (mapping->start <= address && mapping->start > nearest)
                    nearest = mapping->start;
    return find_mapping(spaces, view, nearest);
}

static void find_in_file(struct address_spaces *spaces, const struct candidate *found,
                         uint64_t address, struct user_place *place)
{
    if (!found->mapping || !found->mapping->file || found->is_in_doubt)
        return;
    place->module = found->mapping->file->path;
    struct binary *binary =
        mapped_files_read(&spaces->files, found->mapping, &found->life->lineage);
    uint64_t bias;
    if (!binary || !find_bias(binary, found->mapping, &bias))
        return;
    place->binary = binary;
    place->link_address = address - bias;
    const struct binary_symbol *symbol = binary_symbol_at(binary, place->link_address);
    if (symbol) {
        place->name = symbol->name;
        place->offset = place->link_address - symbol->address;
    }
}

static void find_compiled(const struct user_view *view, uint64_t address, struct user_place *place)
{
    for (const struct life *life = view->newest; life; life = life->earlier) {
        const struct jit_symbol *symbol = life->jit_map && could_be(life, view->code_end)
                                              ? jit_map_find(life->jit_map, address)
                                              : NULL;
        if (symbol) {
            *place = (struct user_place){.name = symbol->name,
                                         .offset = address - symbol->address,
                                         .module = jit_map_path(life->jit_map)};
            return;
        }
    }
}

struct user_place user_symbols_find(struct address_spaces *spaces, const struct user_view *view,
                                    uint64_t address, enum address_kind kind)
{
    struct user_place place = {0};
    if (kind == ADDRESS_OF_RETURN) {
        place = user_symbols_find(spaces, view, address - 1, ADDRESS_OF_CODE);
        place.offset++;
        /* The address that a signal handler returns to follows no call. */
        return place.name ? place : user_symbols_find(spaces, view, address, ADDRESS_OF_CODE);
    }
    struct candidate found = find_mapping(spaces, view, address);
    find_in_file(spaces, &found, address, &place);
    if (!place.name)
        find_compiled(view, address, &place);
    if (!place.name && !found.mapping && kind == ADDRESS_OF_ANYTHING) {
        found = find_mapping_below(spaces, view, address);
        find_in_file(spaces, &found, address, &place);
    }
    return place;
}
