#include "trace/probes/user/site.h"

#include <inttypes.h>

#include "trace/probes/user/dwarf_types.h"

struct target *site_add(struct probes *probes, struct search *search, const struct family *family,
                        const struct named_file *file, const char *place, struct site site)
{
    site.file = file->file;
    struct target *target =
        search_add(probes, search, family, arena_copy(&probes->arena, &site, sizeof site), "%s%s%s",
                   file->name, *place == '@' ? "" : ":", place);
    target->identity = arena_format(&probes->arena, "%s:%s:%" PRIx64, family->traits.name,
                                    site.file->identity, site.address);
    return target;
}

struct location site_location(const struct operand *operand)
{
    switch (operand->kind) {
    case OPERAND_CONSTANT:
        return (struct location){.kind = LOCATION_CONSTANT, .offset = operand->displacement};
    case OPERAND_REGISTER:
        return (struct location){.kind = LOCATION_CONTEXT, .offset = operand->base};
    case OPERAND_MEMORY:
        return (struct location){.kind = LOCATION_MEMORY,
                                 .offset = operand->displacement,
                                 .base = (int16_t)operand->base,
                                 .index = (int16_t)operand->index,
                                 .scale = (uint8_t)operand->scale};
    default:
        return (struct location){.kind = LOCATION_NONE};
    }
}

const struct type *site_find_type(struct probes *probes, const struct target *target,
                                  enum type_tag tag, const char *name)
{
    const struct site *site = target->details;
    return site->file->binary ? dwarf_scope_find_type(dwarf_scope_of(probes, site->file), tag, name)
                              : NULL;
}

const struct type *site_find_enumerator(struct probes *probes, const struct target *target,
                                        const char *name, uint64_t *value)
{
    const struct site *site = target->details;
    return site->file->binary
               ? dwarf_scope_find_enumerator(dwarf_scope_of(probes, site->file), name, value)
               : NULL;
}

bool site_find_symbol(struct probes *probes, const struct target *target, const char *name,
                      struct user_symbol *symbol, struct failure *failure)
{
    const struct site *site = target->details;
    struct binary *binary = site->file->binary;
    if (!binary)
        return fail(failure, "%s", site->file->why_no_binary);
    const struct binary_symbol *found = binary_symbol_named(binary, name);
    if (!found) {
        struct nearest nearest = {.wanted = name};
        vector_each (each, binary_symbols(binary))
            nearest_offer(&nearest, each->name);
        const char *hint = nearest_hint(&nearest, &probes->arena);
        return fail(failure, "Could not resolve symbol: %s:%s%s%s", binary->origin.path, name,
                    hint ? ". " : "", hint ? hint : "");
    }
    if (binary->is_relocatable && site->is_return)
        return fail(failure,
                    "a uretprobe cannot tell where %s is loaded. Take the address in a uprobe, and "
                    "keep it in a map",
                    binary->origin.path);
    *symbol = (struct user_symbol){found->address, found->size,
                                   binary->is_relocatable ? site->address : 0};
    return true;
}
