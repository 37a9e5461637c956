#include "system/btf_file.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/table.h"

/* What follows a type's header, and where its name belongs. */
static const struct {
    uint8_t fixed_size, item_size;
    bool is_named;
    enum btf_namespace space;
} kinds_table[] = {
    [BTF_KIND_INT] = {sizeof(uint32_t), 0, true, BTF_TYPEDEFS},
    [BTF_KIND_ARRAY] = {.fixed_size = sizeof(struct btf_array)},
    [BTF_KIND_STRUCT] = {0, sizeof(struct btf_member), true, BTF_TAGS},
    [BTF_KIND_UNION] = {0, sizeof(struct btf_member), true, BTF_TAGS},
    [BTF_KIND_ENUM] = {0, sizeof(struct btf_enum), true, BTF_TAGS},
    [BTF_KIND_TYPEDEF] = {0, 0, true, BTF_TYPEDEFS},
    [BTF_KIND_FUNC] = {0, 0, true, BTF_FUNCTIONS},
    [BTF_KIND_FUNC_PROTO] = {.item_size = sizeof(struct btf_param)},
    [BTF_KIND_VAR] = {.fixed_size = sizeof(struct btf_var)},
    [BTF_KIND_DATASEC] = {.item_size = sizeof(struct btf_var_secinfo)},
    [BTF_KIND_FLOAT] = {0, 0, true, BTF_TYPEDEFS},
    [BTF_KIND_DECL_TAG] = {.fixed_size = sizeof(struct btf_decl_tag)},
    [BTF_KIND_ENUM64] = {0, sizeof(struct btf_enum64), true, BTF_TAGS},
};

static bool load(struct btf_file *file, const char *path)
{
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        return false;
    /* Linux allows this since 6.16, and for vmlinux only. */
    file->size = status.st_size;
    file->bytes = mmap(NULL, file->size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    file->is_mapped = file->bytes != MAP_FAILED;
    if (file->is_mapped)
        return true;
    struct text contents = {0};
    text_reserve(&contents, file->size + 4096);
    bool was_read = file_read_descriptor(descriptor, SIZE_MAX, &contents);
    file->bytes = contents.bytes;
    file->size = contents.length;
    return was_read;
}

static bool locate_types(struct btf_file *file, size_t size)
{
    file->offsets = memory_resize(NULL, size / sizeof(struct btf_type) + 1, sizeof(uint32_t));
    uint32_t count = 0;
    size_t at = 0;
    while (at + sizeof(struct btf_type) <= size) {
        const struct btf_type *type = (const void *)(file->types + at);
        size_t kind = btf_kind(type);
        if (kind >= COUNT_OF(kinds_table))
            return false;
        file->offsets[count++] = at;
        file->name_counts[kinds_table[kind].space] += kinds_table[kind].is_named;
        if (btf_is_any_enum(type))
            file->name_counts[BTF_ENUMERATORS] += btf_vlen(type);
        at += sizeof *type + kinds_table[kind].fixed_size +
              (size_t)kinds_table[kind].item_size * btf_vlen(type);
    }
    file->end_id = file->first_id + count;
    return at == size;
}

static bool parse(struct btf_file *file)
{
    const struct btf_header *header = file->bytes;
    if (file->size < sizeof *header || header->magic != BTF_MAGIC ||
        (size_t)header->hdr_len + header->type_off + header->type_len > file->size ||
        (size_t)header->hdr_len + header->str_off + header->str_len > file->size)
        return false;
    const char *body = (const char *)file->bytes + header->hdr_len;
    file->types = body + header->type_off;
    file->strings = body + header->str_off;
    file->strings_size = header->str_len;
    file->first_id = file->base ? file->base->end_id : 1;
    file->first_string = file->base ? file->base->strings_size : 0;
    return locate_types(file, header->type_len);
}

bool btf_file_open(struct btf_file *file, const char *path, const struct btf_file *base,
                   struct failure *failure)
{
    *file = (struct btf_file){.base = base};
    if (!load(file, path))
        return fail(failure, "cannot read %s: %m", path);
    return parse(file) || fail(failure, "%s is damaged, or in a newer form of BTF", path);
}

void btf_file_close(struct btf_file *file)
{
    if (file->is_mapped)
        munmap(file->bytes, file->size);
    else
        free(file->bytes);
    free(file->offsets);
    for (size_t i = 0; i < COUNT_OF(file->indexes); i++)
        free(file->indexes[i].slots);
    *file = (struct btf_file){0};
}

const struct btf_type *btf_file_type(const struct btf_file *file, uint32_t id)
{
    static const struct btf_type nothing;
    if (id < file->first_id && file->base)
        file = file->base;
    if (id < file->first_id || id >= file->end_id)
        return &nothing;
    return (const void *)(file->types + file->offsets[id - file->first_id]);
}

const char *btf_file_string(const struct btf_file *file, uint32_t offset)
{
    if (offset < file->first_string)
        file = file->base;
    offset -= file->first_string;
    return offset < file->strings_size ? file->strings + offset : "";
}

const char *btf_file_name(const struct btf_file *file, uint32_t id)
{
    return btf_file_string(file, btf_file_type(file, id)->name_off);
}

const struct btf_type *btf_file_resolve(const struct btf_file *file, uint32_t id)
{
    const struct btf_type *type = btf_file_type(file, id);
    while (btf_is_mod(type) || btf_is_typedef(type))
        type = btf_file_type(file, type->type);
    return type;
}

uint32_t btf_enumerator_name_offset(const struct btf_type *type, uint32_t index)
{
    return btf_is_enum(type) ? btf_enum(type)[index].name_off : btf_enum64(type)[index].name_off;
}

uint64_t btf_enumerator_value(const struct btf_type *type, uint32_t index)
{
    if (btf_is_enum64(type))
        return btf_enum64_value(&btf_enum64(type)[index]);
    int32_t value = btf_enum(type)[index].val;
    return btf_kflag(type) ? (uint64_t)(int64_t)value : (uint32_t)value;
}

static void index_name(const struct btf_file *file, struct btf_index *index, struct btf_name entry)
{
    const char *name = btf_file_string(file, entry.name_offset);
    if (!*name)
        return;
    uint32_t at = table_hash(name, strlen(name));
    while (index->slots[at & index->mask].id)
        at++;
    index->slots[at & index->mask] = entry;
}

static void build_index(struct btf_file *file, enum btf_namespace space)
{
    struct btf_index *index = &file->indexes[space];
    while (index->mask < file->name_counts[space] + file->name_counts[space] / 2 + 1)
        index->mask = index->mask * 2 + 1;
    index->slots = memory_zeroed((size_t)index->mask + 1, sizeof *index->slots);
    for (uint32_t id = file->first_id; id < file->end_id; id++) {
        const struct btf_type *type = btf_file_type(file, id);
        if (kinds_table[btf_kind(type)].is_named && kinds_table[btf_kind(type)].space == space)
            index_name(file, index, (struct btf_name){type->name_off, id});
        if (space == BTF_ENUMERATORS && btf_is_any_enum(type))
            for (uint32_t i = 0; i < btf_vlen(type); i++)
                index_name(file, index, (struct btf_name){btf_enumerator_name_offset(type, i), id});
    }
}

uint32_t btf_file_find(struct btf_file *file, enum btf_namespace space, uint32_t kinds,
                       const char *name)
{
    const struct btf_index *index = &file->indexes[space];
    if (!index->slots)
        build_index(file, space);
    for (uint32_t at = table_hash(name, strlen(name));; at++) {
        struct btf_name entry = index->slots[at & index->mask];
        if (!entry.id || (string_equal(btf_file_string(file, entry.name_offset), name) &&
                          kinds >> btf_kind(btf_file_type(file, entry.id)) & 1))
            return entry.id;
    }
}

uint32_t btf_file_find_function(struct btf_file *file, const char *name)
{
    return btf_file_find(file, BTF_FUNCTIONS, 1U << BTF_KIND_FUNC, name);
}

int btf_module_descriptor(const char *module)
{
    for (uint32_t id = 0; bpf_btf_get_next_id(id, &id) == 0;) {
        char name[64] = "";
        struct bpf_btf_info info = {.name = (uintptr_t)name, .name_len = sizeof name};
        uint32_t size = sizeof info;
        int descriptor = bpf_btf_get_fd_by_id(id);
        if (descriptor < 0)
            continue;
        if (bpf_obj_get_info_by_fd(descriptor, &info, &size) == 0 && info.kernel_btf &&
            string_equal(name, module))
            return descriptor;
        memory_close_variable(&descriptor);
    }
    return -1;
}
