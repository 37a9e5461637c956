#include "system/user/mapped_files.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

#define VDSO_NAME "[vdso]"

enum { MOST_HELD = 4096 };

/*
 * On overlayfs and btrfs, stat gives another device than a mapping does. Overlayfs may also put a
 * layer's number in the inode's high bits.
 */
static bool is_the_file(const struct mapped_file *file, int descriptor)
{
    struct stat status;
    struct statfs filesystem;
    if (descriptor < 0 || fstat(descriptor, &status))
        return false;
    if (status.st_dev == file->device)
        return status.st_ino == file->inode;
    return (uint32_t)status.st_ino == (uint32_t)file->inode && !fstatfs(descriptor, &filesystem) &&
           (filesystem.f_type == OVERLAYFS_SUPER_MAGIC || filesystem.f_type == BTRFS_SUPER_MAGIC);
}

static int keep_if_right(const struct mapped_file *file, int descriptor)
{
    if (!is_the_file(file, descriptor))
        memory_close_variable(&descriptor);
    return descriptor;
}

static int open_by_path(const struct mapped_file *file, const struct lineage *lineage)
{
    int found = -1;
    for (size_t i = 0; found < 0 && i < COUNT_OF(lineage->pids) && lineage->pids[i]; i++)
        found = keep_if_right(file, process_open_file(lineage->pids[i], file->path));
    return found >= 0 ? found : keep_if_right(file, process_open_file(0, file->path));
}

static uint64_t nanoseconds(struct timespec time)
{
    return time.tv_sec < 0 ? 0 : (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

bool mapped_files_can_hold(const struct mapped_files *files)
{
    struct rlimit limit;
    return files->held_count < MOST_HELD && !getrlimit(RLIMIT_NOFILE, &limit) &&
           files->held_count < limit.rlim_cur / 4;
}

/* Holding every file would keep the user from unmounting what a program was once run from. */
static void hold_if_fleeting(struct mapped_files *files, struct mapped_file *file,
                             const struct code_region *region, const struct lineage *lineage)
{
    bool is_temporary = string_ends_with(file->path, DELETED_SUFFIX) ||
                        string_after(file->path, "/tmp/") || string_after(file->path, "/var/tmp/");
    enum process_root root = ROOT_UNKNOWN;
    size_t generation = 0;
    while (root == ROOT_UNKNOWN && generation < COUNT_OF(lineage->pids) &&
           lineage->pids[generation])
        root = process_root(lineage->pids[generation++]);
    if (!is_temporary && root != ROOT_FOREIGN) {
        file->is_settled = root == ROOT_OURS && generation == 1;
        return;
    }
    if (!mapped_files_can_hold(files))
        return;
    int found =
        keep_if_right(file, process_open_mapped(lineage->pids[0], region->start, region->end));
    struct stat status;
    if (found < 0 && (found = open_by_path(file, lineage)) >= 0 && !fstat(found, &status))
        file->valid_from = nanoseconds(status.st_ctim);
    file->held = found;
    file->is_settled = found >= 0;
    files->held_count += found >= 0;
}

static void **place_of(struct mapped_files *files, dev_t device, uint64_t inode, const char *path)
{
    AUTO_TEXT struct text key = {0};
    text_append_bytes(&key, (uint64_t[]){device, inode}, 2 * sizeof(uint64_t));
    text_append(&key, path);
    return table_place(&files->arena, &files->by_identity, key.bytes, key.length);
}

struct mapped_file *mapped_files_add(struct mapped_files *files, const struct code_region *region,
                                     const struct lineage *lineage)
{
    /* A 32-bit process has another vDSO than ours. */
    bool is_vdso = string_equal(region->path, VDSO_NAME) && region->start > UINT32_MAX;
    if (!region->inode && !is_vdso)
        return NULL;
    void **place = place_of(files, region->device, region->inode, region->path);
    struct mapped_file *file = *place;
    if (!file) {
        file = *place = memory_zeroed(1, sizeof *file);
        *file = (struct mapped_file){.device = region->device,
                                     .inode = region->inode,
                                     .path = memory_copy_string(region->path),
                                     .held = -1,
                                     .source = -1,
                                     .is_settled = is_vdso};
    }
    file->users++;
    if (!file->is_settled)
        hold_if_fleeting(files, file, region, lineage);
    return file;
}

static void read_vdso(const struct mapped_files *files, struct mapped_file *file)
{
    const Elf64_Ehdr *image = (const void *)getauxval(AT_SYSINFO_EHDR);
    struct binary_origin origin = {"", VDSO_NAME, files->debug_directories};
    struct failure ignored;
    if (image) /* it ends with its section headers */
        file->binary = binary_open_image(
            image, image->e_shoff + (size_t)image->e_shnum * image->e_shentsize, &origin, &ignored);
    file->is_read = true;
    file->valid_until = UINT64_MAX;
}

static void forget_contents(struct mapped_file *file)
{
    binary_close(file->binary);
    file->binary = NULL;
    memory_close_variable(&file->source);
    file->is_read = false;
}

static bool is_unchanged(const struct mapped_file *file, const struct stat *status)
{
    return status->st_size == file->size &&
           nanoseconds(status->st_mtim) == nanoseconds(file->modified);
}

static void read_contents(const struct mapped_files *files, struct mapped_file *file,
                          int descriptor, pid_t pid)
{
    AUTO_FREE char *root = process_root(pid) == ROOT_FOREIGN ? memory_format("/proc/%d/root", pid)
                                                             : memory_copy_string("");
    struct binary_origin origin = {root, file->path, files->debug_directories};
    struct failure ignored;
    forget_contents(file);
    file->binary = binary_open(descriptor, &origin, &ignored);
    if (file->binary && files->keeps_debug_info)
        file->source = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (file->binary && file->source < 0)
        binary_release_file(file->binary);
}

/*
 * A file can be overwritten, and its inode's number can pass to a new file of the same name. The
 * change time shows both. It also moves on a mere unlink, so where the inode is certain to be the
 * mapped one, the modification time is enough.
 */
static void check_contents(const struct mapped_files *files, struct mapped_file *file,
                           const struct mapping *mapping, const struct lineage *lineage)
{
    uint64_t now = clock_ns(CLOCK_REALTIME);
    pid_t pid = lineage->pids[0];
    AUTO_CLOSE int opened =
        file->held >= 0
            ? -1
            : keep_if_right(file, process_open_mapped(pid, mapping->start, mapping->end));
    bool is_running = opened >= 0, is_certain = is_running || file->held >= 0;
    if (!is_certain)
        opened = open_by_path(file, lineage);
    int descriptor = file->held >= 0 ? file->held : opened;
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status))
        return;
    uint64_t changed = nanoseconds(status.st_ctim), modified = nanoseconds(status.st_mtim);
    if (is_certain && modified < changed)
        changed = modified;
    /* A file server's clock may be ahead of ours, and then its times prove nothing. */
    if (is_running && changed > now)
        changed = mapping->first_time;
    if (!file->is_read || !is_unchanged(file, &status)) {
        if (changed > mapping->first_time)
            return;
        read_contents(files, file, descriptor, pid);
        file->valid_from = changed > file->valid_from ? changed : file->valid_from;
        file->modified = status.st_mtim;
        file->size = status.st_size;
        file->is_read = true;
    }
    file->valid_until = now;
}

static bool is_valid_for(const struct mapped_file *file, const struct mapping *mapping)
{
    return file->is_read && file->valid_from <= mapping->first_time &&
           mapping->last_time <= file->valid_until;
}

struct binary *mapped_files_read(struct mapped_files *files, struct mapping *mapping,
                                 const struct lineage *lineage)
{
    struct mapped_file *file = mapping->file;
    struct stat status;
    /* To read through our own mapping of an overwritten file would give wrong names, or SIGBUS. */
    if (file->source >= 0 && (fstat(file->source, &status) || !is_unchanged(file, &status)))
        forget_contents(file);
    if (!file->inode && !file->is_read)
        read_vdso(files, file);
    if (!is_valid_for(file, mapping) && !mapping->is_hopeless)
        check_contents(files, file, mapping, lineage);
    mapping->is_hopeless = !is_valid_for(file, mapping);
    return mapping->is_hopeless ? NULL : file->binary;
}

void mapped_files_sweep(struct mapped_files *files)
{
    struct arena old_arena = files->arena;
    struct table old = files->by_identity;
    files->arena = (struct arena){0};
    files->by_identity = (struct table){0};
    for (size_t i = 0; i < old.capacity; i++) {
        struct mapped_file *file = old.entries[i].value;
        if (file && file->users) {
            *place_of(files, file->device, file->inode, file->path) = file;
        } else if (file) {
            files->held_count -= file->held >= 0;
            memory_close_variable(&file->held);
            forget_contents(file);
            free(file->path);
            free(file);
        }
    }
    arena_free(&old_arena);
}
