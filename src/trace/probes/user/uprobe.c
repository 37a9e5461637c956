/*
 * uprobe:FILE:FUNCTION[+OFFSET], uprobe:FILE:cpp:FUNCTION, uprobe:FILE:ADDRESS and
 * uprobe:FILE@SOURCE:LINE[:COLUMN], and uretprobe likewise. A uprobe overwrites a byte of a running
 * program, so whatever cannot be shown to be harmless takes --unsafe.
 */
#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/memory.h"
#include "base/pattern.h"
#include "base/quantity.h"
#include "system/features.h"
#include "system/user/demangle.h"
#include "system/user/machine_code.h"
#include "trace/probes/number.h"
#include "trace/probes/user/dwarf_arguments.h"

#define FORCING                                                                                    \
    "Use --unsafe to force attachment. WARNING: This option could lead to data corruption in the " \
    "target process."

/* How much is searched for jumps, in a function that has no symbol. */
enum { GUESSED_SIZE = 512 };

struct request {
    struct probes *probes;
    struct search *search;
    const struct family *family;
    bool is_return, is_checked;
    const char *path;

    const char *function; /* NULL for an address or a line */
    bool is_demangled, is_wildcard;
    uint64_t offset; /* within the function; without one, the address */
    const char *source;
    uint64_t line, column;

    size_t left_out;
    const char *first_left_out;
};

/* A path may have an '@' of its own, as under node_modules; the source file's is the last. */
static bool parse_line(struct request *request, const char **parts, size_t count)
{
    const char *at = strrchr(parts[1], '@');
    if (!at || (count != 3 && count != 4) || !quantity_parse_count(parts[2], &request->line) ||
        (count == 4 && !quantity_parse_count(parts[3], &request->column)))
        return false;
    request->path = arena_copy(&request->probes->arena, parts[1], at - parts[1]);
    request->source = at + 1;
    return true;
}

static bool parse(struct request *request)
{
    const char **parts = request->search->parts.items;
    size_t count = request->search->parts.count;
    if (count < 2 || (count == 2 && !request->probes->is_listing))
        return false;
    if (parse_line(request, parts, count))
        return request->line <= INT_MAX && request->column <= INT_MAX;
    /* In a listing, a lone part is a path, or else a function of the -p process. */
    bool lacks_path = count == 2 && !strchr(parts[1], '/');
    request->path = lacks_path ? "*" : parts[1];
    request->is_demangled = count > 3 && string_equal(parts[2], "cpp");
    /* The colons of a C++ or Rust name need no quotes. */
    size_t first = 2 + request->is_demangled - lacks_path;
    AUTO_TEXT struct text joined = {0};
    for (size_t i = first; i < count; i++)
        text_printf(&joined, "%s%s", i > first ? ":" : "", parts[i]);
    request->is_demangled |= strstr(text_string(&joined), "::") != NULL;
    char *function =
        arena_string(&request->probes->arena, count > first ? text_string(&joined) : "*");
    if (number_parse(function, &request->offset))
        return true;
    char *plus = strrchr(function, '+');
    if (plus && number_parse(plus + 1, &request->offset))
        *plus = '\0';
    else
        request->offset = 0;
    request->function = function;
    request->is_wildcard = pattern_has_wildcard(function);
    return *function;
}

/* The rarely run end of a function, which the compiler has moved away. It is jumped to. */
static bool is_cold_part(const char *name)
{
    const char *numbered = strstr(name, ".cold.");
    return string_ends_with(name, ".cold") ||
           (numbered && isdigit((unsigned char)numbered[strlen(".cold.")]));
}

/* A uretprobe replaces the word at the top of the stack, taking it for a return address. */
static const char *why_no_return(struct binary *binary, const struct binary_symbol *function)
{
    if (function->address == binary->entry || is_cold_part(function->name) || !function->size)
        return "it is not known to be entered by a call";
    if (strchr(function->name, '.') && binary_section(binary, ".go.buildinfo", &(GElf_Shdr){0}))
        return "Go programs crash when a return address has been replaced";
    return NULL;
}

/* Returns why the place cannot be probed, or NULL. May move the site on by an instruction. */
static const char *check_site(const struct request *request, struct binary *binary,
                              const struct binary_symbol *function, struct site *site)
{
    struct arena *arena = &request->probes->arena;
    struct instruction instruction = {0};
    machine_code_decode(binary, site->address, &instruction);
    uint64_t next = site->address + instruction.length;
    if (instruction.safety != PROBE_SAFE && instruction.is_invisible && site->entry &&
        !machine_code_jumps_to(binary, function, next)) {
        site->address = next;
        return check_site(request, binary, function, site);
    }
    if (!request->is_checked)
        return NULL;
    if (instruction.safety != PROBE_SAFE)
        return arena_format(
            arena,
            "The kernel %s the instruction at %s+%" PRIu64 "%s. The next is at offset %" PRIu64 ".",
            instruction.safety == PROBE_REFUSED ? "cannot probe" : "would take", function->name,
            site->address - function->address,
            instruction.safety == PROBE_REFUSED ? "" : " for a jump", next - function->address);
    const char *why = request->is_return ? why_no_return(binary, function) : NULL;
    return why ? arena_format(arena, "%s cannot have a uretprobe: %s.", function->name, why) : NULL;
}

static const char *check_boundary(const struct request *request, const struct binary *binary,
                                  const struct binary_symbol *function, uint64_t address)
{
    struct arena *arena = &request->probes->arena;
    uint64_t start, end, offset = address - function->address;
    if (!offset || !request->is_checked)
        return NULL;
    if (!machine_code_find_instruction(binary, function->address, address, &start, &end))
        return arena_format(arena,
                            "Could not determine whether an instruction starts at %s+%" PRIu64 ".",
                            function->name, offset);
    if (start == address)
        return NULL;
    return arena_format(arena,
                        "Could not add uprobe into middle of instruction: %s+%" PRIu64
                        ". The nearest instructions are at offsets %" PRIu64 " and %" PRIu64 ".",
                        function->name, offset, start - function->address, end - function->address);
}

static struct target *add(struct request *request, const struct named_file *file, const char *place,
                          struct site site)
{
    site.is_return = request->is_return;
    return site_add(request->probes, request->search, request->family, file, place, site);
}

/* `function` is NULL only for a line, which DWARF vouches for, or under --unsafe. */
static void add_in_function(struct request *request, const struct named_file *file,
                            const char *place, const struct binary_symbol *function,
                            uint64_t address)
{
    struct arena *arena = &request->probes->arena;
    struct binary *binary = file->file->binary;
    struct site site = {.address = address};
    site.entry = function && function->address == address ? address : 0;
    const char *danger = NULL;
    if (function && !request->source)
        danger = check_boundary(request, binary, function, address);
    if (!danger && request->is_return && !site.entry && request->is_checked)
        danger = "A uretprobe must be at the start of a function.";
    if (!danger)
        danger = check_site(request, binary,
                            function ? function : &(struct binary_symbol){.name = "0", .size = 1},
                            &site);
    if (danger && request->is_wildcard) {
        request->first_left_out = request->left_out++ ? request->first_left_out : danger;
        return;
    }
    if (danger)
        site.refusal = arena_format(arena, "%s\n" FORCING, danger);
    else if (function && !function->size && request->function && !request->is_wildcard &&
             request->is_checked)
        site.refusal = arena_format(
            arena, "Could not determine boundary for %s (symbol has size 0).\n" FORCING,
            function->name);
    bool needs_name = function && (request->is_demangled || !request->probes->is_listing);
    AUTO_FREE char *plain = needs_name ? demangle(function->name, true) : NULL;
    if (plain && request->is_demangled)
        site.listed_name = arena_format(arena, "%s:%s:cpp:\"%s\"", request->family->traits.name,
                                        file->name, plain);
    struct target *target = add(request, file, place, site);
    target->function = plain ? arena_string(arena, plain) : function ? function->name : NULL;
}

static void add_refusal(struct request *request, const struct named_file *file, const char *place,
                        uint64_t address, const char *refusal)
{
    if (request->is_wildcard)
        request->first_left_out = request->left_out++ ? request->first_left_out : refusal;
    else
        add(request, file, place, (struct site){.address = address, .refusal = refusal});
}

/* The symbol's own code runs once, at load time, so the probe goes on all that it may choose. */
static void add_indirect(struct request *request, const struct named_file *file, const char *place,
                         const struct binary_symbol *chooser)
{
    address_vector choices = {0};
    if (!request->offset &&
        machine_code_find_implementations(file->file->binary, chooser, &choices))
        vector_each (choice, &choices) {
            struct binary_symbol implementation = *chooser;
            const struct binary_symbol *own = binary_symbol_at(file->file->binary, *choice);
            implementation.address = *choice;
            implementation.extent = own && own->address == *choice ? own->extent : GUESSED_SIZE;
            add_in_function(request, file, place, &implementation, *choice);
        }
    else
        add_refusal(
            request, file, place, chooser->address,
            arena_format(&request->probes->arena,
                         "%s is an indirect function, whose code is chosen at load time, and %s.",
                         chooser->name,
                         request->offset ? "so it has no offsets"
                                         : "may be outside this file, such as in the vDSO"));
    vector_free(&choices);
}

static void add_function(struct request *request, const struct named_file *file,
                         const struct binary_symbol *function)
{
    struct arena *arena = &request->probes->arena;
    const char *place =
        request->is_demangled ? arena_format(arena, "cpp:%s", function->name) : function->name;
    if (request->offset)
        place = arena_format(arena, "%s+%" PRIu64, place, request->offset);
    uint64_t address = function->address + request->offset;
    if (function->kind == SYMBOL_INDIRECT && !request->probes->is_listing)
        add_indirect(request, file, place, function);
    else if (request->offset >= function->extent)
        add_refusal(request, file, place, address,
                    arena_format(arena, "Offset outside the function bounds ('%s' size is %u)",
                                 function->name, function->size));
    else
        add_in_function(request, file, place, function, address);
}

static bool matches_demangled(const char *pattern, const char *name, bool with_parameters)
{
    AUTO_FREE char *plain = demangle(name, with_parameters);
    return plain && pattern_matches(pattern, plain);
}

static bool is_wanted(const struct request *request, const struct binary_symbol *symbol)
{
    const char *pattern = request->function;
    if (symbol->kind == SYMBOL_DATA)
        return false;
    if (string_equal(pattern, symbol->name))
        return true;
    bool matches = request->is_wildcard && pattern_matches(pattern, symbol->name);
    if (!matches && request->is_demangled)
        matches = matches_demangled(pattern, symbol->name, false) ||
                  (strchr(pattern, '(') && matches_demangled(pattern, symbol->name, true));
    return matches && !is_cold_part(symbol->name);
}

static bool is_code(const struct binary *binary, uint64_t address)
{
    const struct segment *segment = binary_segment_at(binary, address);
    return segment && segment->is_code;
}

/* Where aliases share an address, the target that comes first gives `probe` and `func`. */
static void add_functions(struct request *request, const struct named_file *file)
{
    struct binary *binary = file->file->binary;
    binary_symbol_vector wanted = {0};
    vector_each (symbol, binary_symbols(binary))
        if (is_wanted(request, symbol) && is_code(binary, symbol->address))
            vector_push(&wanted, *symbol);
    vector_sort(&wanted, binary_compare_symbols);
    vector_each (symbol, &wanted)
        if (symbol == wanted.items || binary_compare_symbols(symbol - 1, symbol))
            add_function(request, file, symbol);
    vector_free(&wanted);
}

static void add_address(struct request *request, const struct named_file *file)
{
    struct arena *arena = &request->probes->arena;
    struct binary *binary = file->file->binary;
    uint64_t address = request->offset;
    const char *place = arena_format(arena, "%" PRIu64, address);
    if (!binary && request->is_checked) {
        add_refusal(request, file, place, address,
                    arena_format(arena, "%s.\n" FORCING, file->file->why_no_binary));
        return;
    }
    if (!binary) {
        add(request, file, place, (struct site){.address = address});
        return;
    }
    const struct binary_symbol *function = binary_symbol_at(binary, address);
    bool is_known = function && function->kind != SYMBOL_DATA;
    if (is_code(binary, address) && (is_known || !request->is_checked))
        add_in_function(request, file, place, is_known ? function : NULL, address);
    else
        add_refusal(request, file, place, address,
                    arena_format(arena, "Could not resolve address: %s:0x%" PRIx64 "\n%s",
                                 file->name, address,
                                 is_code(binary, address)
                                     ? "No function is known there. " FORCING
                                     : "There is no code at it. Give an address as nm shows one."));
}

static void add_line(struct request *request, const struct named_file *file)
{
    struct arena *arena = &request->probes->arena;
    struct binary *binary = file->file->binary;
    const char *place = arena_format(arena, "@%s:%" PRIu64, request->source, request->line);
    if (request->column)
        place = arena_format(arena, "%s:%" PRIu64, place, request->column);
    address_vector addresses = {0};
    bool has_source = debug_info_find_line(binary, request->source, (int)request->line,
                                           (int)request->column, &addresses);
    vector_each (address, &addresses)
        add_in_function(request, file, place, binary_symbol_at(binary, *address), *address);
    if (!debug_info_units(binary)->count)
        request->search->hint = dwarf_missing_hint(arena, binary);
    else if (!addresses.count)
        request->search->hint = arena_format(
            arena, has_source ? "No statement of %s starts there." : "No code comes from %s.",
            request->source);
    vector_free(&addresses);
}

static const char *suggest_function(const struct request *request, struct binary *binary)
{
    struct arena *arena = &request->probes->arena;
    struct nearest nearest = {.wanted = request->function};
    bool has_local = false;
    vector_each (symbol, binary_symbols(binary)) {
        if (symbol->kind == SYMBOL_DATA)
            continue;
        if (!request->is_demangled && matches_demangled(request->function, symbol->name, false))
            return arena_format(arena, "That name is mangled in the file: write cpp:%s.",
                                request->function);
        has_local |= symbol->is_local;
        nearest_offer(&nearest, symbol->name);
    }
    /* sonde does not go there by itself: a script that names both would count twice. */
    if (string_ends_with(binary->origin.path, "/libpthread.so.0"))
        return "Since glibc 2.34, libpthread's functions are in libc: probe them there.";
    const char *hint = nearest_hint(&nearest, arena);
    if (hint || has_local)
        return hint;
    return arena_format(arena,
                        "%s is stripped, so only what it exports has a name. Install its debug "
                        "symbols, or give their directory with --debuginfo.",
                        binary->origin.path);
}

static enum search_outcome find(struct probes *probes, const struct family *family,
                                struct search *search)
{
    struct request request = {probes, search, family, family == &uretprobe_family,
                              .is_checked = !probes->options.unsafe && !probes->is_listing};
    if (!parse(&request))
        return search_refuse_form(
            probes, search,
            request.is_return
                ? "uretprobe:FILE:FUNCTION"
                : "uprobe:FILE:FUNCTION[+OFFSET], uprobe:FILE:ADDRESS or uprobe:FILE@SOURCE:LINE");
    if (!probes->is_listing && !feature_has_uprobes())
        return search_lack(probes, search, "this kernel has no uprobes");
    if (request.is_return && request.function && request.offset)
        return search_refuse(probes, search, "Offset not allowed in a uretprobe");
    if (user_files_means_all(probes, request.path)) {
        search->hint = NO_FILE_HINT;
        return search_conclude(probes, family, search);
    }
    named_file_vector files = user_files_find(probes, request.path, search);
    vector_each (file, &files) {
        if (!request.function && !request.source)
            add_address(&request, file);
        else if (!file->file->binary)
            search->hint = arena_format(&probes->arena, "%s.", file->file->why_no_binary);
        else if (request.source)
            add_line(&request, file);
        else
            add_functions(&request, file);
    }
    if (search->targets.count)
        search->hint = NULL;
    else if (request.left_out)
        search->hint = request.first_left_out;
    else if (request.function && files.count == 1 && files.items[0].file->binary)
        search->hint = suggest_function(&request, files.items[0].file->binary);
    if (search->targets.count && request.left_out)
        search->warning =
            arena_format(&probes->arena, "Leaving out %zu that cannot be probed safely. %s",
                         request.left_out, request.first_left_out);
    return search_conclude(probes, family, search);
}

/* Opening DWARF can take longer than all else, and a script with only argN does not need it. */
struct lazy_signature {
    struct signature signature;
    struct probes *probes;
    const struct site *site;
};

static void complete_named(struct signature *signature)
{
    const struct lazy_signature *lazy = (struct lazy_signature *)signature;
    dwarf_describe_arguments(lazy->probes, lazy->site, signature);
}

static const struct signature *describe(struct probes *probes, const struct target *target,
                                        struct failure *failure)
{
    const struct site *site = target->details;
    struct binary *binary = site->file->binary;
    if (binary && !binary->is_native) {
        failure_set(failure, "cannot read the arguments of %s, which is not a 64-bit program",
                    binary->origin.path);
        return NULL;
    }
    struct lazy_signature *lazy = arena_new(&probes->arena, struct lazy_signature);
    *lazy = (struct lazy_signature){*signature_of_call(probes, site->is_return), probes, site};
    struct signature *signature = &lazy->signature;
    if (site->is_return)
        signature->why_no_named = "The arguments are gone when a function returns. Keep them in a "
                                  "map from a uprobe.";
    else if (binary)
        signature->complete_named = complete_named;
    return signature;
}

static const char *listed_name(struct probes *probes, const struct target *target)
{
    (void)probes;
    const struct site *site = target->details;
    return site->listed_name ? site->listed_name : target->name;
}

static void list_arguments(struct probes *probes, const struct target *target, struct text *out)
{
    (void)probes;
    const struct site *site = target->details;
    if (site->file->binary && !site->is_return)
        dwarf_list_arguments(site, out);
}

/* The program checks -p's process too, as the kernel lets others through to a uretprobe. */
#define FAMILY(full_name, alias, listed)                                                           \
    {                                                                                              \
        .traits = {.name = (full_name),                                                            \
                   .context = CONTEXT_REGISTERS,                                                   \
                   .is_user = true,                                                                \
                   .has_cookie = true},                                                            \
        .aliases = {alias}, .is_listed = (listed), .find = find, .describe = describe,             \
        .attach = site_attach, .listed_name = listed_name, .list_arguments = list_arguments,       \
        .find_type = site_find_type, .find_enumerator = site_find_enumerator,                      \
        .find_user_symbol = site_find_symbol,                                                      \
    }

const struct family uprobe_family = FAMILY("uprobe", "u", true);
const struct family uretprobe_family = FAMILY("uretprobe", "ur", false);
