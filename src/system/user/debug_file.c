#include "system/user/debug_file.h"

#include <elfutils/libdwelf.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "system/user/process_files.h"

struct quest {
    struct arena arena;
    const char *directory, *name; /* the binary's directory, and the debug file's name */
    const void *build_id;
    ssize_t build_id_size;
    bool has_checksum;
    uint32_t checksum;
    int found;
    const char *found_path;
};

static bool belongs(const struct quest *quest, Elf *elf)
{
    GElf_Ehdr header;
    if (!gelf_getehdr(elf, &header))
        return false;
    if (quest->build_id_size > 0) {
        const void *build_id;
        return dwelf_elf_gnu_build_id(elf, &build_id) == quest->build_id_size &&
               memcmp(build_id, quest->build_id, quest->build_id_size) == 0;
    }
    size_t size;
    const char *bytes = quest->has_checksum ? elf_rawfile(elf, &size) : NULL;
    return bytes && crc32_z(0, (const Bytef *)bytes, size) == quest->checksum;
}

static void try_path(struct quest *quest, const char *path)
{
    int descriptor = quest->found < 0 ? process_open_file(0, path) : -1;
    if (descriptor < 0)
        return;
    Elf *elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL);
    if (elf && belongs(quest, elf)) {
        quest->found = descriptor;
        quest->found_path = path;
    }
    elf_end(elf);
    if (quest->found < 0)
        memory_close_variable(&descriptor);
}

static void try_directory(struct quest *quest, const char *root, const char *directory)
{
    struct arena *arena = &quest->arena;
    if (quest->build_id_size > 1) {
        const uint8_t *bytes = quest->build_id;
        AUTO_TEXT struct text rest = {0};
        for (ssize_t i = 1; i < quest->build_id_size; i++)
            text_printf(&rest, "%02x", bytes[i]);
        try_path(quest, arena_format(arena, "%s%s/.build-id/%02x/%s.debug", root, directory,
                                     bytes[0], text_string(&rest)));
    }
    try_path(quest, arena_format(arena, "%s%s/%s", root, directory, quest->name));
    try_path(quest,
             arena_format(arena, "%s%s/%s/%s", root, directory, quest->directory, quest->name));
}

int debug_file_open(const struct binary_origin *origin, Elf *elf, const char *link,
                    uint32_t checksum, char **path)
{
    struct quest quest = {.has_checksum = link, .checksum = checksum, .found = -1};
    struct arena *arena = &quest.arena;
    AUTO_FREE char *real = *origin->root ? NULL : realpath(origin->path, NULL);
    const char *binary = real ? real : origin->path;
    quest.directory = dirname(arena_string(arena, binary));
    quest.name =
        link ? link : arena_format(arena, "%s.debug", basename(arena_string(arena, binary)));
    quest.build_id_size = dwelf_elf_gnu_build_id(elf, &quest.build_id);

    vector_each (each, &origin->debug_directories) {
        /* A plus asks for the checksum, which is always checked where there is no build ID. */
        const char *directory = *each + (**each == '+');
        if (*directory != '/')
            try_directory(&quest, origin->root,
                          arena_format(arena, "%s/%s", quest.directory, directory));
        try_directory(&quest, "", directory);
    }
    try_directory(&quest, origin->root, "/usr/lib/debug");
    try_directory(&quest, origin->root, arena_format(arena, "%s/.debug", quest.directory));
    try_directory(&quest, origin->root, quest.directory);
    if (*origin->root)
        try_directory(&quest, "", "/usr/lib/debug");
    if (quest.found >= 0)
        *path = memory_copy_string(quest.found_path);
    arena_free(arena);
    return quest.found;
}
