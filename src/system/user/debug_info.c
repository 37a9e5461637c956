#include "system/user/debug_info.h"

#include <dwarf.h>
#include <string.h>

#include "base/memory.h"
#include "base/table.h"
#include "base/text.h"

enum { DEEPEST_SCOPE = 256 };

struct debug_range {
    uint64_t start, end;
    struct debug_unit *unit;
    Dwarf_Die entry;
};

typedef __typeof__(((struct debug_unit *)0)->functions) range_vector;

struct debug_info {
    debug_unit_vector units;
    range_vector unit_ranges; /* as not every compiler writes .debug_aranges */
};

static void add_ranges(struct binary *binary, range_vector *ranges, struct debug_unit *unit,
                       Dwarf_Die *entry)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;) {
        /* The linker gives the code that it discards an address of 0, or close to it. */
        const struct segment *segment = binary_segment_at(binary, start);
        if (start > 1 && start < end && segment && segment->is_code)
            arena_push(&binary->arena, ranges, (struct debug_range){start, end, unit, *entry});
    }
}

static int compare_ranges(const void *left, const void *right)
{
    const struct debug_range *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static struct debug_range *find_range(const range_vector *ranges, uint64_t address)
{
    size_t low = 0, high = ranges->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ranges->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && address < ranges->items[low - 1].end ? &ranges->items[low - 1] : NULL;
}

static struct debug_info *info_of(struct binary *binary)
{
    if (binary->debug_info)
        return binary->debug_info;
    struct debug_info *info = binary->debug_info = arena_new(&binary->arena, struct debug_info);
    Dwarf_Addr bias;
    Dwarf *dwarf = binary->module ? dwfl_module_getdwarf(binary->module, &bias) : NULL;
    Dwarf_Die root, split;
    uint8_t kind;
    for (Dwarf_CU *each = NULL;
         dwarf && !dwarf_get_units(dwarf, each, &each, NULL, &kind, &root, &split);) {
        if (!root.addr)
            continue;
        struct debug_unit *unit = arena_new(&binary->arena, struct debug_unit);
        unit->lines = root;
        unit->entries = kind == DW_UT_skeleton && split.addr ? split : root;
        unit->is_missing = kind == DW_UT_skeleton && !split.addr;
        arena_push(&binary->arena, &info->units, unit);
        add_ranges(binary, &info->unit_ranges, unit, &root);
    }
    vector_sort(&info->unit_ranges, compare_ranges);
    return info;
}

const debug_unit_vector *debug_info_units(struct binary *binary)
{
    return &info_of(binary)->units;
}

/* Functions may be inside namespaces, classes and other functions. */
static void collect_functions(struct binary *binary, struct debug_unit *unit, Dwarf_Die *parent,
                              int depth)
{
    entry_each_child (child, parent) {
        if (dwarf_tag(child) == DW_TAG_subprogram)
            add_ranges(binary, &unit->functions, unit, child);
        if (dwarf_tag(child) != DW_TAG_inlined_subroutine && depth < DEEPEST_SCOPE)
            collect_functions(binary, unit, child, depth + 1);
    }
}

static struct debug_unit *unit_at(struct binary *binary, uint64_t address)
{
    const struct debug_range *range = find_range(&info_of(binary)->unit_ranges, address);
    return range ? range->unit : NULL;
}

bool debug_info_function_at(struct binary *binary, uint64_t address, Dwarf_Die *function)
{
    struct debug_unit *unit = unit_at(binary, address);
    if (unit && !unit->has_functions) {
        unit->has_functions = true;
        collect_functions(binary, unit, &unit->entries, 0);
        vector_sort(&unit->functions, compare_ranges);
    }
    const struct debug_range *range = unit ? find_range(&unit->functions, address) : NULL;
    if (range)
        *function = range->entry;
    return range;
}

struct row {
    Dwarf_Addr address;
    int line, column;
    bool is_statement, ends_prologue;
};

static Dwarf_Line *read_row(Dwarf_Lines *lines, size_t index, struct row *row)
{
    Dwarf_Line *line = dwarf_onesrcline(lines, index);
    bool is_past_end = false;
    *row = (struct row){0};
    dwarf_lineaddr(line, &row->address);
    dwarf_lineno(line, &row->line);
    dwarf_linecol(line, &row->column);
    dwarf_linebeginstatement(line, &row->is_statement);
    dwarf_lineprologueend(line, &row->ends_prologue);
    dwarf_lineendsequence(line, &is_past_end);
    row->is_statement &= !is_past_end;
    return line;
}

/* Clang marks the row. With GCC it is the function's second. */
uint64_t debug_info_prologue_end(struct binary *binary, uint64_t entry)
{
    struct debug_unit *unit = unit_at(binary, entry);
    const struct binary_symbol *function = binary_symbol_at(binary, entry);
    Dwarf_Lines *lines;
    size_t count;
    if (!unit || !function || dwarf_getsrclines(&unit->lines, &lines, &count))
        return 0;
    uint64_t second = 0;
    for (size_t i = 0; i < count; i++) {
        struct row row;
        read_row(lines, i, &row);
        if (row.address - entry >= function->extent || !row.is_statement)
            continue;
        if (row.ends_prologue)
            return row.address;
        if (!second && row.address > entry)
            second = row.address;
    }
    return second;
}

const char *entry_string(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

Dwarf_Word entry_number(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr_integrate(entry, name, &attribute), &value) ? 0 : value;
}

bool entry_type(Dwarf_Die *entry, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    if (!dwarf_formref_die(dwarf_attr_integrate(entry, DW_AT_type, &attribute), type))
        return false;
    /* This may be a stub for a type in a unit of its own. */
    Dwarf_Die whole;
    if (dwarf_formref_die(dwarf_attr(type, DW_AT_signature, &attribute), &whole))
        *type = whole;
    return true;
}

static const char *full_path(struct arena *arena, struct debug_unit *unit, const char *path)
{
    const char *directory = entry_string(&unit->lines, DW_AT_comp_dir);
    if (!path || *path == '/' || !directory || string_after(path, directory))
        return path;
    return arena_format(arena, "%s/%s", directory, path);
}

/* Moves to the inlined call within a scope that holds the address, if there is one. */
static bool enter_inlined(Dwarf_Die *scope, uint64_t address)
{
    Dwarf_Die child;
    for (bool has_child = !dwarf_child(scope, &child); has_child;) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_subprogram || dwarf_haspc(&child, address) <= 0) {
            has_child = !dwarf_siblingof(&child, &child);
        } else if (tag == DW_TAG_inlined_subroutine) {
            *scope = child;
            return true;
        } else {
            has_child = !dwarf_child(&child, &child);
        }
    }
    return false;
}

/* `frame` is the place of the address itself; each inlined call adds the place of that call. */
static struct source_frame add_inlined(struct arena *arena, struct debug_unit *unit,
                                       Dwarf_Die scope, uint64_t address, struct source_frame frame,
                                       source_frame_vector *frames)
{
    VECTOR(Dwarf_Die) calls = {0};
    while (enter_inlined(&scope, address))
        vector_push(&calls, scope);
    Dwarf_Files *files = NULL;
    dwarf_getsrcfiles(&unit->lines, &files, NULL);
    while (calls.count) {
        Dwarf_Die *call = &calls.items[--calls.count];
        const char *name = entry_string(call, DW_AT_linkage_name);
        name = name ? name : entry_string(call, DW_AT_name);
        frame.function = name ? name : "?";
        arena_push(arena, frames, frame);
        const char *file = dwarf_filesrc(files, entry_number(call, DW_AT_call_file), NULL, NULL);
        frame = (struct source_frame){.file = full_path(arena, unit, file),
                                      .line = (int)entry_number(call, DW_AT_call_line)};
    }
    vector_free(&calls);
    return frame;
}

void debug_info_frames(struct binary *binary, uint64_t address, struct arena *arena,
                       source_frame_vector *frames)
{
    struct debug_unit *unit = unit_at(binary, address);
    Dwarf_Line *line = unit ? dwarf_getsrc_die(&unit->lines, address) : NULL;
    if (!line)
        return;
    struct source_frame frame = {.file = full_path(arena, unit, dwarf_linesrc(line, NULL, NULL))};
    dwarf_lineno(line, &frame.line);
    Dwarf_Die function;
    if (debug_info_function_at(binary, address, &function))
        frame = add_inlined(arena, unit, function, address, frame, frames);
    arena_push(arena, frames, frame);
}

static bool names_file(struct debug_unit *unit, const char *path, const char *wanted)
{
    if (!path || !string_equal(basename(path), basename(wanted)))
        return false;
    struct arena arena = {0};
    path = full_path(&arena, unit, path);
    size_t before = strlen(path) - strlen(wanted);
    bool matches = string_ends_with(path, wanted) && (!before || path[before - 1] == '/');
    arena_free(&arena);
    return matches;
}

static bool has_file(struct debug_unit *unit, const char *wanted)
{
    Dwarf_Files *files;
    size_t count = 0;
    dwarf_getsrcfiles(&unit->lines, &files, &count);
    for (size_t i = 0; i < count; i++)
        if (names_file(unit, dwarf_filesrc(files, i, NULL, NULL), wanted))
            return true;
    return false;
}

/* What identifies one copy of a line's code: the innermost inlined call, or else the function. */
static const void *copy_at(struct binary *binary, uint64_t address)
{
    Dwarf_Die scope;
    if (!debug_info_function_at(binary, address, &scope)) {
        const struct binary_symbol *symbol = binary_symbol_at(binary, address);
        return symbol && symbol->kind != SYMBOL_DATA ? symbol : NULL;
    }
    while (enter_inlined(&scope, address))
        continue;
    return scope.addr;
}

bool debug_info_find_line(struct binary *binary, const char *file, int line, int column,
                          address_vector *addresses)
{
    while (string_after(file, "./"))
        file += 2;
    bool is_known = false;
    struct arena arena = {0};
    struct table copies = {0};
    vector_each (unit, debug_info_units(binary)) {
        Dwarf_Lines *lines;
        size_t count;
        if (!has_file(*unit, file) || dwarf_getsrclines(&(*unit)->lines, &lines, &count))
            continue;
        is_known = true;
        /* The rows are in the order of their addresses. */
        for (size_t i = 0; i < count; i++) {
            struct row row;
            Dwarf_Line *source = read_row(lines, i, &row);
            if (row.line != line || !row.is_statement || (column && row.column != column) ||
                unit_at(binary, row.address) != *unit ||
                !names_file(*unit, dwarf_linesrc(source, NULL, NULL), file))
                continue;
            const void *copy = copy_at(binary, row.address);
            void **seen = table_place(&arena, &copies, &copy, sizeof copy);
            if (copy && !*seen)
                vector_push(addresses, row.address);
            *seen = *unit;
        }
    }
    arena_free(&arena);
    return is_known;
}
