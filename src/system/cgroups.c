#include "system/cgroups.h"

#include <errno.h>
#include <fnmatch.h>
#include <fts.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/vector.h"

/* On 64-bit machines a cgroup's ID is the inode number of its directory. */
bool cgroups_find_id(const char *path, uint64_t *id)
{
    struct statfs filesystem;
    struct stat status;
    if (statfs(path, &filesystem) != 0 || stat(path, &status) != 0)
        return false;
    *id = status.st_ino;
    errno = EMEDIUMTYPE;
    return filesystem.f_type == CGROUP2_SUPER_MAGIC;
}

static const char *find_path(struct arena *arena, char *root, uint64_t id)
{
    FTS *walk = fts_open((char *[]){root, NULL}, FTS_PHYSICAL | FTS_XDEV | FTS_NOCHDIR, NULL);
    const char *path = NULL;
    for (const FTSENT *entry; walk && !path && (entry = fts_read(walk));)
        if (entry->fts_info == FTS_D && entry->fts_statp->st_ino == id)
            path = entry->fts_level ? arena_string(arena, entry->fts_path + strlen(root)) : "/";
    if (walk)
        fts_close(walk);
    return path;
}

void cgroups_write_paths(struct text *out, uint64_t id, const char *hierarchies)
{
    struct arena arena = {0};
    string_vector found = {0};
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    for (const struct mntent *mount; mounts && (mount = getmntent(mounts));) {
        bool is_unified = string_equal(mount->mnt_type, "cgroup2");
        const char *name = is_unified ? "unified" : basename(mount->mnt_dir);
        if ((!is_unified && !string_equal(mount->mnt_type, "cgroup")) ||
            fnmatch(hierarchies, name, 0) != 0)
            continue;
        const char *path = find_path(&arena, mount->mnt_dir, id);
        /* The digit sorts the unified hierarchy first. */
        if (path)
            arena_push(&arena, &found, arena_format(&arena, "%d%s:%s", !is_unified, name, path));
    }
    if (mounts)
        endmntent(mounts);
    vector_sort(&found, vector_compare_strings);
    for (size_t i = 0; i < found.count; i++)
        if (i == 0 || !string_equal(found.items[i], found.items[i - 1]))
            text_printf(out, "%s%s", i ? "," : "", found.items[i] + 1);
    arena_free(&arena);
}
