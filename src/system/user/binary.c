#include "system/user/binary.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "system/architecture_user.h"
#include "system/user/debug_file.h"

/* In place of libdw's own search, which would ask debuginfod servers. */
static int find_debug_file(Dwfl_Module *module, void **self, const char *name, Dwarf_Addr base,
                           const char *file_name, const char *link, GElf_Word checksum,
                           char **found_path)
{
    (void)name, (void)base, (void)file_name;
    struct binary *binary = *self;
    /* Once there is DWARF, the question is about dwz's common file, which libdw finds itself. */
    Dwarf_Addr dwarf_bias;
    dwfl_module_info(module, NULL, NULL, NULL, &dwarf_bias, NULL, NULL, NULL);
    if (binary->has_sought_debug_file || dwarf_bias != (Dwarf_Addr)-1)
        return -1;
    binary->has_sought_debug_file = true;
    return debug_file_open(&binary->origin, binary->elf, link, checksum, found_path);
}

static void read_headers(struct binary *binary)
{
    GElf_Ehdr file;
    size_t count;
    if (!gelf_getehdr(binary->elf, &file) || elf_getphdrnum(binary->elf, &count))
        return;
    binary->entry = file.e_entry;
    binary->is_relocatable = file.e_type == ET_DYN;
    binary->is_native =
        file.e_machine == ARCHITECTURE_ELF_MACHINE && file.e_ident[EI_CLASS] == ELFCLASS64;
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr header;
        if (gelf_getphdr(binary->elf, (int)i, &header) && header.p_type == PT_LOAD)
            arena_push(&binary->arena, &binary->segments,
                       (struct segment){header.p_vaddr, header.p_offset, header.p_filesz,
                                        header.p_flags & PF_X, header.p_flags & PF_W});
    }
}

static bool start_session(struct binary *binary, int descriptor)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_debug_file,
                                             .section_address = dwfl_offline_section_address};
    binary->session = dwfl_begin(&callbacks);
    int copy = binary->session ? fcntl(descriptor, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy < 0)
        return false;
    binary->module = dwfl_report_elf(binary->session, "", binary->origin.path, copy, 0, true);
    if (!binary->module) {
        close(copy);
        return false;
    }
    dwfl_report_end(binary->session, NULL, NULL);
    void **self;
    dwfl_module_info(binary->module, &self, NULL, NULL, NULL, NULL, NULL, NULL);
    *self = binary;
    binary->elf = dwfl_module_getelf(binary->module, &(GElf_Addr){0});
    return binary->elf;
}

struct binary *binary_open(int descriptor, const struct binary_origin *origin,
                           struct failure *failure)
{
    char magic[SELFMAG];
    if (pread(descriptor, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0) {
        failure_set(failure, "%s is not an ELF file", origin->path);
        return NULL;
    }
    struct binary *binary = memory_zeroed(1, sizeof *binary);
    binary->origin = (struct binary_origin){arena_string(&binary->arena, origin->root),
                                            arena_string(&binary->arena, origin->path),
                                            origin->debug_directories};
    if (start_session(binary, descriptor))
        read_headers(binary);
    if (binary->segments.count)
        return binary;
    failure_set(failure, "%s is damaged, or is neither a program nor a library", origin->path);
    binary_close(binary);
    return NULL;
}

struct binary *binary_open_image(const void *bytes, size_t size, const struct binary_origin *origin,
                                 struct failure *failure)
{
    AUTO_CLOSE int copy = memfd_create("image", MFD_CLOEXEC);
    if (copy >= 0 && file_write_all(copy, bytes, size))
        return binary_open(copy, origin, failure);
    failure_set(failure, "cannot copy %s: %m", origin->path);
    return NULL;
}

void binary_close(struct binary *binary)
{
    if (!binary)
        return;
    dwfl_end(binary->session);
    vector_free(&binary->symbols);
    vector_free(&binary->index);
    arena_free(&binary->arena);
    free(binary);
}

static uint64_t rest_of_section(Elf *elf, GElf_Word section, const GElf_Sym *entry)
{
    GElf_Shdr header;
    if (!gelf_getshdr(elf_getscn(elf, section), &header) ||
        entry->st_value - header.sh_addr >= header.sh_size)
        return 0;
    return header.sh_addr + header.sh_size - entry->st_value;
}

static void read_symbol(struct binary *binary, int number)
{
    GElf_Sym entry;
    GElf_Addr address;
    GElf_Word section;
    Elf *elf;
    const char *name =
        dwfl_module_getsym_info(binary->module, number, &entry, &address, &section, &elf, NULL);
    if (!name || !*name || section == SHN_UNDEF || section == SHN_ABS || section == (GElf_Word)-1)
        return;
    int type = GELF_ST_TYPE(entry.st_info);
    if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_OBJECT)
        return;
    const char *version = strchr(name, '@');
    uint64_t extent =
        entry.st_size || type == STT_OBJECT ? entry.st_size : rest_of_section(elf, section, &entry);
    struct binary_symbol symbol = {
        .address = address,
        .name = version ? arena_copy(&binary->arena, name, version - name) : name,
        .size = entry.st_size < UINT32_MAX ? entry.st_size : UINT32_MAX,
        .extent = extent < UINT32_MAX ? extent : UINT32_MAX,
        .kind = type == STT_FUNC     ? SYMBOL_FUNCTION
                : type == STT_OBJECT ? SYMBOL_DATA
                                     : SYMBOL_INDIRECT,
        .is_local = GELF_ST_BIND(entry.st_info) == STB_LOCAL,
    };
    vector_push(&binary->symbols, symbol);
}

const binary_symbol_vector *binary_symbols(struct binary *binary)
{
    if (!binary->has_symbols) {
        binary->has_symbols = true;
        int count = dwfl_module_getsymtab(binary->module);
        for (int i = 1; i < count; i++)
            read_symbol(binary, i);
    }
    return &binary->symbols;
}

int binary_compare_symbols(const void *left, const void *right)
{
    const struct binary_symbol *a = left, *b = right;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    int order = !a->size - !b->size;
    order = order ? order : a->is_local - b->is_local;
    order = order ? order : (int)strspn(a->name, "_") - (int)strspn(b->name, "_");
    order = order ? order : (int)strlen(a->name) - (int)strlen(b->name);
    return order ? order : strcmp(a->name, b->name);
}

static void build_index(struct binary *binary)
{
    if (binary->has_index)
        return;
    binary->has_index = true;
    vector_each (symbol, binary_symbols(binary))
        if (symbol->extent)
            vector_push(&binary->index, *symbol);
    vector_sort(&binary->index, binary_compare_symbols);
    size_t kept = 0;
    vector_each (symbol, &binary->index) {
        const struct binary_symbol *last = kept ? &binary->index.items[kept - 1] : NULL;
        /* An alias, or a label that would hide the rest of the function around it. */
        if (last && (symbol->address == last->address ||
                     symbol->address + symbol->size < last->address + last->size))
            continue;
        binary->index.items[kept++] = *symbol;
    }
    binary->index.count = kept;
}

void binary_release_file(struct binary *binary)
{
    build_index(binary);
    vector_each (symbol, &binary->index)
        symbol->name = arena_string(&binary->arena, symbol->name);
    vector_free(&binary->symbols);
    dwfl_end(binary->session);
    binary->session = NULL;
    binary->module = NULL;
    binary->elf = NULL;
    binary->debug_info = NULL;
}

const struct binary_symbol *binary_symbol_at(struct binary *binary, uint64_t address)
{
    build_index(binary);
    size_t low = 0, high = binary->index.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (binary->index.items[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const struct binary_symbol *symbol = low ? &binary->index.items[low - 1] : NULL;
    return symbol && address - symbol->address < symbol->extent ? symbol : NULL;
}

const struct binary_symbol *binary_symbol_named(struct binary *binary, const char *name)
{
    const struct binary_symbol *found = NULL;
    vector_each (symbol, binary_symbols(binary))
        if ((!found || (found->is_local && !symbol->is_local)) && string_equal(symbol->name, name))
            found = symbol;
    return found;
}

const struct segment *binary_segment_at(const struct binary *binary, uint64_t address)
{
    vector_each (segment, &binary->segments)
        if (address - segment->address < segment->file_size)
            return segment;
    return NULL;
}

const uint8_t *binary_bytes_at(const struct binary *binary, uint64_t address, size_t *size)
{
    const struct segment *segment = binary_segment_at(binary, address);
    size_t total;
    const char *file = elf_rawfile(binary->elf, &total);
    if (!segment || !file || segment->offset > total ||
        segment->file_size > total - segment->offset)
        return NULL;
    *size = segment->address + segment->file_size - address;
    return (const uint8_t *)file + segment->offset + (address - segment->address);
}

Elf_Scn *binary_section(const struct binary *binary, const char *name, GElf_Shdr *header)
{
    size_t names;
    if (elf_getshdrstrndx(binary->elf, &names))
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));) {
        const char *found =
            gelf_getshdr(section, header) ? elf_strptr(binary->elf, names, header->sh_name) : NULL;
        if (found && string_equal(found, name))
            return section;
    }
    return NULL;
}
