#include "trace/probes/user/files.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/pattern.h"
#include "system/processes.h"
#include "system/user/libraries.h"
#include "system/user/process_files.h"
#include "system/user/zip_archive.h"
#include "trace/probes/attach.h"

#define ARCHIVE_SEPARATOR "!/"

struct file_state {
    struct table by_identity;
    bool has_regions;
    code_region_vector regions; /* of the -p process */
};

struct finder {
    struct probes *probes;
    struct file_state *state;
    pid_t container; /* the process in whose root paths are meant; 0 for our own */
    const char *member;
    named_file_vector found;
    struct table taken;
    const char *trouble;
};

static void close_files(void *state)
{
    const struct table *files = &((struct file_state *)state)->by_identity;
    for (size_t i = 0; i < files->capacity; i++) {
        struct user_file *file = files->entries[i].value;
        if (file) {
            binary_close(file->binary);
            close(file->descriptor);
        }
    }
}

static const char *root_of(struct finder *finder)
{
    return finder->container
               ? arena_format(&finder->probes->arena, "/proc/%d/root", finder->container)
               : "";
}

static struct binary *open_member(struct user_file *file, size_t size, const char *name,
                                  const struct binary_origin *origin, struct failure *failure)
{
    char *archive = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file->descriptor, 0);
    struct zip_member member;
    struct binary *binary = NULL;
    if (archive == MAP_FAILED) {
        failure_set(failure, "cannot read %s: %m", origin->path);
        return NULL;
    }
    if (zip_find_member(archive, size, name, &member, failure)) {
        file->start = member.offset;
        binary = binary_open_image(archive + member.offset, member.size, origin, failure);
    } else {
        failure_set(failure, "cannot use %s: %s", origin->path, failure->message);
    }
    munmap(archive, size);
    return binary;
}

static struct user_file *read_file(struct finder *finder, int descriptor, const char *path,
                                   const struct stat *status)
{
    struct arena *arena = &finder->probes->arena;
    struct user_file *file = arena_new(arena, struct user_file);
    file->descriptor = descriptor;
    struct binary_origin origin = {root_of(finder), path,
                                   finder->probes->options.debug_directories};
    struct failure failure;
    file->binary = finder->member
                       ? open_member(file, status->st_size, finder->member, &origin, &failure)
                       : binary_open(descriptor, &origin, &failure);
    if (!file->binary)
        file->why_no_binary = arena_string(arena, failure.message);
    return file;
}

/* Takes over the descriptor, which is -1 if opening failed. */
static void add(struct finder *finder, int descriptor, const char *path)
{
    struct arena *arena = &finder->probes->arena;
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status)) {
        if (errno != ENOENT)
            finder->trouble = arena_format(arena, "Cannot open %s: %m.", path);
        memory_close_variable(&descriptor);
        return;
    }
    const char *identity = arena_format(arena, "%lx:%lx:%s", status.st_dev, status.st_ino,
                                        finder->member ? finder->member : "");
    struct user_file *file = table_get(&finder->state->by_identity, identity);
    if (file) {
        close(descriptor);
    } else {
        file = read_file(finder, descriptor, path, &status);
        file->identity = identity;
        table_set(arena, &finder->state->by_identity, identity, file);
    }
    if (table_get(&finder->taken, identity))
        return;
    table_set(arena, &finder->taken, identity, file);
    const char *name = finder->member
                           ? arena_format(arena, "%s" ARCHIVE_SEPARATOR "%s", path, finder->member)
                           : arena_string(arena, path);
    arena_push(arena, &finder->found, (struct named_file){name, file});
}

static const char *path_of(struct finder *finder, const struct code_region *region)
{
    size_t suffix = string_ends_with(region->path, DELETED_SUFFIX) ? strlen(DELETED_SUFFIX) : 0;
    return arena_copy(&finder->probes->arena, region->path, strlen(region->path) - suffix);
}

static void add_region(struct finder *finder, pid_t pid, const struct code_region *region)
{
    int descriptor = process_open_mapped(pid, region->start, region->end);
    /* That takes more privilege than the way through the process's root. */
    if (descriptor < 0)
        descriptor = process_open_file(pid, region->path);
    add(finder, descriptor, path_of(finder, region));
}

/* After an upgrade, the process still runs the file that the path used to lead to. */
static bool add_if_replaced(struct finder *finder, int descriptor)
{
    AUTO_FREE char *link = memory_format("/proc/self/fd/%d", descriptor);
    char path[PATH_MAX] = {0};
    if (!finder->state->regions.count || readlink(link, path, sizeof path - 1) < 0)
        return false;
    vector_each (region, &finder->state->regions) {
        const char *rest = string_after(region->path, path);
        if (rest && string_equal(rest, DELETED_SUFFIX)) {
            add_region(finder, finder->probes->options.pid, region);
            return true;
        }
    }
    return false;
}

static void add_path(struct finder *finder, const char *path)
{
    int descriptor = process_open_file(*path == '/' ? finder->container : 0, path);
    if (descriptor >= 0 && add_if_replaced(finder, descriptor))
        close(descriptor);
    else
        add(finder, descriptor, path);
}

static void add_paths(struct finder *finder, const char *pattern)
{
    size_t before = finder->found.count;
    add_path(finder, pattern);
    if (finder->found.count > before || !pattern_has_wildcard(pattern))
        return;
    const char *root = *pattern == '/' ? root_of(finder) : "";
    glob_t paths;
    if (!glob(arena_format(&finder->probes->arena, "%s%s", root, pattern), GLOB_NOESCAPE, NULL,
              &paths))
        for (size_t i = 0; i < paths.gl_pathc; i++)
            add_path(finder, paths.gl_pathv[i] + strlen(root));
    globfree(&paths);
}

static void add_mapped(struct finder *finder, const char *pattern)
{
    vector_each (region, &finder->state->regions) {
        const char *path = path_of(finder, region), *name = basename(path);
        if (region->inode && (pattern_matches(pattern, strchr(pattern, '/') ? path : name) ||
                              library_is_named(name, pattern)))
            add_region(finder, finder->probes->options.pid, region);
    }
}

static void add_libraries(struct finder *finder, const char *pattern)
{
    AUTO_CLOSE int descriptor = process_open_file(finder->container, LIBRARY_CACHE_PATH);
    AUTO_TEXT struct text cache = {0};
    string_vector paths = {0};
    if (descriptor >= 0 && file_read_descriptor(descriptor, 64 << 20, &cache))
        libraries_find(&cache, pattern, &finder->probes->arena, &paths);
    vector_each (path, &paths)
        add_path(finder, *path);
}

static void add_commands(struct finder *finder, const char *pattern)
{
    struct arena *arena = &finder->probes->arena;
    const char *variable = getenv("PATH");
    char *rest = arena_string(arena, variable ? variable : "/usr/sbin:/usr/bin:/sbin:/bin");
    for (const char *directory; (directory = strsep(&rest, ":"));)
        if (*directory && (!finder->found.count || pattern_has_wildcard(pattern)))
            add_paths(finder, arena_format(arena, "%s/%s", directory, pattern));
}

static void add_everything_running(struct finder *finder)
{
    struct arena *arena = &finder->probes->arena;
    process_vector processes = {0};
    struct failure failure;
    if (!processes_list(&processes, &failure))
        finder->trouble = arena_string(arena, failure.message);
    struct table seen = {0};
    vector_each (process, &processes) {
        code_region_vector regions = {0};
        process_read_code_regions(process->pid, arena, &regions);
        finder->container = process_root(process->pid) == ROOT_FOREIGN ? process->pid : 0;
        vector_each (region, &regions) {
            void **mark = table_place(arena, &seen, (uint64_t[]){region->device, region->inode},
                                      2 * sizeof(uint64_t));
            if (region->inode && !*mark)
                add_region(finder, process->pid, region);
            *mark = region;
        }
    }
    vector_free(&processes);
}

static bool is_any(const char *pattern)
{
    return !*pattern || string_equal(pattern, "*");
}

bool user_files_means_all(const struct probes *probes, const char *pattern)
{
    return is_any(pattern) && !probes->options.pid && !probes->options.child_path;
}

static void add_named(struct finder *finder, const char *pattern)
{
    if (strchr(pattern, '/')) {
        add_paths(finder, pattern);
        if (!finder->found.count)
            add_mapped(finder, pattern);
        return;
    }
    add_mapped(finder, pattern);
    if (!finder->found.count)
        add_libraries(finder, pattern);
    if (!finder->found.count)
        add_commands(finder, pattern);
    if (!finder->found.count)
        add_paths(finder, pattern);
}

static void add_all_meant(struct finder *finder, const char *pattern)
{
    const struct probe_options *options = &finder->probes->options;
    if (user_files_means_all(finder->probes, pattern))
        add_everything_running(finder);
    else if (is_any(pattern) && options->pid)
        add_mapped(finder, "*");
    else
        add_named(finder, is_any(pattern) ? options->child_path : pattern);
    /* The path may be our way into the container, such as one under /proc/PID/root. */
    if (!finder->found.count && finder->container && !is_any(pattern)) {
        finder->container = 0;
        add_named(finder, pattern);
    }
}

named_file_vector user_files_find(struct probes *probes, const char *pattern, struct search *search)
{
    struct file_state *state = probes_state(probes, "user files", sizeof *state, close_files);
    struct finder finder = {.probes = probes, .state = state};
    pid_t pid = probes->options.pid;
    if (pid && !state->has_regions &&
        !process_read_code_regions(pid, &probes->arena, &state->regions))
        finder.trouble = arena_format(&probes->arena, "Cannot read /proc/%d/maps: %m.", pid);
    state->has_regions = true;
    finder.container = pid && process_root(pid) == ROOT_FOREIGN ? pid : 0;
    const char *separator = strstr(pattern, ARCHIVE_SEPARATOR);
    if (separator) {
        finder.member = separator + strlen(ARCHIVE_SEPARATOR);
        pattern = arena_copy(&probes->arena, pattern, separator - pattern);
    }
    attach_raise_descriptor_limit();
    add_all_meant(&finder, pattern);
    if (finder.found.count)
        return finder.found;
    if (finder.trouble)
        search->hint = finder.trouble;
    else if (strchr(pattern, '/'))
        search->hint = arena_format(&probes->arena, "There is no file %s.", pattern);
    else
        search->hint = arena_format(&probes->arena,
                                    "'%s' is not a library in " LIBRARY_CACHE_PATH
                                    ", a command on PATH or a file here. Give its path.",
                                    pattern);
    return finder.found;
}
