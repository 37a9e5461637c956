/* usdt:FILE:PROVIDER:NAME, where the provider may be left out. */
#include <string.h>

#include "base/pattern.h"
#include "system/features.h"
#include "system/user/static_probes.h"
#include "trace/probes/user/site.h"

static bool matches(const char *pattern, const char *name)
{
    return !*pattern || pattern_matches(pattern, name);
}

static enum search_outcome find(struct probes *probes, const struct family *family,
                                struct search *search)
{
    const char **parts = search->parts.items;
    size_t count = search->parts.count;
    if (count < 2 || count > 4)
        return search_refuse_form(probes, search, "usdt:FILE:NAME or usdt:FILE:PROVIDER:NAME");
    if (!probes->is_listing && !feature_has_uprobes())
        return search_lack(probes, search, "this kernel has no uprobes");
    const char *path = parts[1], *provider = count == 4 ? parts[2] : "", *name = parts[count - 1];
    /* A lone part is a path, or else a probe of the -p or -c process. */
    if (count == 2 && strchr(path, '/'))
        name = "";
    else if (count == 2)
        path = "";
    if (count == 2 && user_files_means_all(probes, path)) {
        search->hint = NO_FILE_HINT;
        return search_conclude(probes, family, search);
    }
    named_file_vector files = user_files_find(probes, path, search);
    struct nearest nearest = {.wanted = name};
    bool has_any = false;
    vector_each (file, &files) {
        struct binary *binary = file->file->binary;
        static_probe_vector notes = binary ? static_probes_read(binary) : (static_probe_vector){0};
        has_any |= notes.count;
        vector_each (note, &notes) {
            if (matches(provider, note->provider) && matches(name, note->name))
                site_add(probes, search, family, file,
                         arena_format(&probes->arena, "%s:%s", note->provider, note->name),
                         (struct site){.address = note->address,
                                       .semaphore = note->semaphore,
                                       .arguments = note->arguments,
                                       .is_for_child = true});
            else if (matches(provider, note->provider))
                nearest_offer(&nearest, note->name);
        }
    }
    if (files.count && !search->targets.count)
        search->hint = has_any ? nearest_hint(&nearest, &probes->arena)
                               : "There are no USDT probes there at all. A program has them only "
                                 "if it was built with them.";
    return search_conclude(probes, family, search);
}

/* False unless exactly one thing has the name, as static variables may share one. */
static bool find_variable(struct binary *binary, const struct operand *operand, uint64_t *address)
{
    *address = 0;
    vector_each (symbol, binary_symbols(binary)) {
        if (strncmp(symbol->name, operand->symbol, operand->symbol_length) != 0 ||
            symbol->name[operand->symbol_length])
            continue;
        if (*address && *address != symbol->address)
            return false;
        *address = symbol->address;
    }
    return *address;
}

static void resolve_symbol(const struct site *site, struct operand *operand)
{
    struct binary *binary = site->file->binary;
    uint64_t address;
    if (!find_variable(binary, operand, &address) ||
        (binary->is_relocatable && (operand->kind != OPERAND_MEMORY || operand->base >= 0))) {
        operand->kind = OPERAND_UNKNOWN;
        return;
    }
    if (binary->is_relocatable) {
        operand->base = ARCHITECTURE_INSTRUCTION_POINTER;
        address -= site->address;
    }
    operand->displacement += (int64_t)address;
}

/* "SIZE@OPERAND": the size is negative for a signed value, and ends in 'f' for a float. */
static struct location locate(const struct site *site, const char *text)
{
    long size = WORD_SIZE;
    const char *at = strchr(text, '@');
    if (at) {
        char *end;
        size = strtol(text, &end, 10);
        text = end == at ? at + 1 : "";
    }
    struct operand operand = architecture_parse_operand(text);
    if (operand.symbol && operand.kind != OPERAND_UNKNOWN)
        resolve_symbol(site, &operand);
    bool is_signed = size < 0;
    uint64_t width = is_signed ? -(uint64_t)size : (uint64_t)size;
    if (!*text || (width != 1 && width != 2 && width != 4 && width != WORD_SIZE))
        return (struct location){.kind = LOCATION_NONE};
    struct location location = site_location(&operand);
    if (location.kind == LOCATION_CONSTANT) {
        location.offset = (int64_t)type_wrap(type_integer(width, is_signed), location.offset);
    } else {
        location.size = width;
        location.is_signed = is_signed;
    }
    return location;
}

static string_vector split_arguments(struct probes *probes, const struct site *site)
{
    string_vector words = {0};
    char *rest = arena_string(&probes->arena, site->arguments);
    for (const char *word; (word = strsep(&rest, " "));)
        if (*word)
            arena_push(&probes->arena, &words, word);
    return words;
}

static const struct signature *describe(struct probes *probes, const struct target *target,
                                        struct failure *failure)
{
    (void)failure;
    struct signature *signature = arena_new(&probes->arena, struct signature);
    string_vector words = split_arguments(probes, target->details);
    vector_each (word, &words)
        arena_push(&probes->arena, &signature->numbered,
                   (struct argument){.type = type_integer(WORD_SIZE, true),
                                     .location = locate(target->details, *word)});
    signature->why_no_named =
        "The arguments of a USDT probe have no names: use arg0, arg1 and so on.";
    return signature;
}

static void list_arguments(struct probes *probes, const struct target *target, struct text *out)
{
    string_vector words = split_arguments(probes, target->details);
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        char *end;
        unsigned long size = strchr(word, '@') ? strtoul(word + (*word == '-'), &end, 10) : 0;
        const char *kind = size && *end == 'f' ? "float" : *word == '-' ? "int" : "uint";
        text_printf(out, "    %s%lu arg%zu\n", kind, 8 * (size ? size : WORD_SIZE), i);
    }
}

const struct family usdt_family = {
    .traits = {.name = "usdt", .context = CONTEXT_REGISTERS, .is_user = true, .has_cookie = true},
    .aliases = {"U"},
    .is_listed = true,
    .find = find,
    .describe = describe,
    .attach = site_attach,
    .list_arguments = list_arguments,
    .find_type = site_find_type,
    .find_enumerator = site_find_enumerator,
    .find_user_symbol = site_find_symbol,
};
