#include "system/user/jit_map.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"

#define DIRECTORY "/tmp/"

enum { LARGEST_FILE = 512 << 20, MOST_UNSORTED = 1024 };

struct jit_map {
    char path[32];
    int directory; /* a container's; AT_FDCWD for our own; -1 if it is out of reach */
    uint64_t born;
    ino_t inode;
    off_t size, consumed; /* whole lines are consumed */
    struct timespec modified;
    struct arena names;
    VECTOR(struct jit_symbol) symbols;
    size_t sorted; /* how many, from the first, are in the order of their addresses */
    uint64_t largest;
};

/* The last of the PIDs on the NSpid line is the one that the process itself sees. */
static pid_t own_pid(pid_t pid)
{
    AUTO_FREE char *path = memory_format("/proc/%d/status", pid);
    AUTO_TEXT struct text status = {0};
    char *line = file_read(path, &status) ? strstr(text_string(&status), "\nNSpid:\t") : NULL;
    if (!line)
        return pid;
    *strchrnul(line + 1, '\n') = '\0';
    return (pid_t)strtol(strrchr(line, '\t'), NULL, 10);
}

struct jit_map *jit_map_open(struct mapped_files *files, pid_t pid, uint64_t born)
{
    struct jit_map *map = memory_zeroed(1, sizeof *map);
    *map = (struct jit_map){.directory = AT_FDCWD, .born = born};
    snprintf(map->path, sizeof map->path, DIRECTORY "perf-%d.map", own_pid(pid));
    if (process_root(pid) == ROOT_FOREIGN)
        map->directory = mapped_files_can_hold(files) ? process_locate(pid, DIRECTORY) : -1;
    files->held_count += map->directory >= 0;
    return map;
}

static void forget_symbols(struct jit_map *map)
{
    arena_free(&map->names);
    vector_free(&map->symbols);
    map->sorted = map->largest = map->consumed = 0;
}

void jit_map_close(struct mapped_files *files, struct jit_map *map)
{
    if (!map)
        return;
    files->held_count -= map->directory >= 0;
    memory_close_variable(&map->directory);
    forget_symbols(map);
    free(map);
}

/* "START SIZE NAME", with the numbers in hexadecimal. */
static void add_line(struct jit_map *map, char *line)
{
    struct jit_symbol symbol = {.sequence = map->symbols.count};
    symbol.address = strtoull(line, &line, 16);
    symbol.size = strtoull(line, &line, 16);
    line += strspn(line, " \t");
    if (!symbol.size || !*line)
        return;
    symbol.name = arena_copy(&map->names, line, strcspn(line, "\r"));
    vector_push(&map->symbols, symbol);
    map->largest = symbol.size > map->largest ? symbol.size : map->largest;
}

static int compare_addresses(const void *left, const void *right)
{
    const struct jit_symbol *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

static void read_lines(struct jit_map *map, const char *name)
{
    AUTO_CLOSE int file = process_open_entry(map->directory, name);
    AUTO_TEXT struct text news = {0};
    if (file < 0 || lseek(file, map->consumed, SEEK_SET) < 0 ||
        !file_read_descriptor(file, LARGEST_FILE, &news))
        return;
    char *line = text_string(&news);
    for (char *end; (end = memchr(line, '\n', news.bytes + news.length - line)); line = end + 1) {
        *end = '\0';
        add_line(map, line);
    }
    map->consumed += line - news.bytes;
    if (map->symbols.count - map->sorted > MOST_UNSORTED) {
        vector_sort(&map->symbols, compare_addresses);
        map->sorted = map->symbols.count;
    }
}

bool jit_map_refresh(struct jit_map *map)
{
    const char *name = map->directory == AT_FDCWD ? map->path : map->path + strlen(DIRECTORY);
    struct stat status;
    /* The extra second allows for the coarse clocks of both times. */
    if (fstatat(map->directory, name, &status, AT_SYMLINK_NOFOLLOW) ||
        status.st_size > LARGEST_FILE || status.st_ctime + 1 < (time_t)(map->born / NS_PER_SECOND))
        return false;
    bool is_same_file = status.st_ino == map->inode;
    if (is_same_file && status.st_size == map->size &&
        !memcmp(&status.st_mtim, &map->modified, sizeof map->modified))
        return false;
    if (!is_same_file || status.st_size <= map->size) /* written anew rather than appended to */
        forget_symbols(map);
    map->inode = status.st_ino;
    map->size = status.st_size;
    map->modified = status.st_mtim;
    read_lines(map, name);
    return true;
}

static const struct jit_symbol *newer_cover(const struct jit_symbol *best,
                                            const struct jit_symbol *other, uint64_t address)
{
    bool covers = address - other->address < other->size;
    return covers && (!best || other->sequence > best->sequence) ? other : best;
}

const struct jit_symbol *jit_map_find(const struct jit_map *map, uint64_t address)
{
    const struct jit_symbol *symbols = map->symbols.items, *best = NULL;
    size_t low = 0, high = map->sorted;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (symbols[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    while (low-- > 0 && address - symbols[low].address < map->largest)
        best = newer_cover(best, &symbols[low], address);
    for (size_t i = map->sorted; i < map->symbols.count; i++)
        best = newer_cover(best, &symbols[i], address);
    return best;
}

const char *jit_map_path(const struct jit_map *map)
{
    return map->path;
}
