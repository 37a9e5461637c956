#include "lab/kernel.h"

#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/table.h"
#include "lab/cache.h"
#include "lab/fetch.h"
#include "lab/release.h"
#include "lab/tool.h"

/* The path without links, or NULL if there is no such file. */
static const char *resolve(const char *path, struct arena *arena)
{
    AUTO_FREE char *real = realpath(path, NULL);
    return real ? arena_string(arena, real) : NULL;
}

static bool identify(const char *path, struct arena *arena, struct kernel *kernel,
                     struct failure *failure)
{
    struct stat status;
    AUTO_CLOSE int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    *kernel = (struct kernel){.image = resolve(path, arena)};
    if (file < 0 || !kernel->image || fstat(file, &status) != 0)
        return fail(failure, "cannot read the kernel %s: %m", path);
    char *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes != MAP_FAILED) {
        kernel->release = release_of_image(bytes, (size_t)status.st_size, arena);
        munmap(bytes, (size_t)status.st_size);
    }
    if (!kernel->release)
        return fail(failure, "%s is not a kernel: expected a bzImage or a vmlinux", path);
    return release_is_supported(kernel->release) ||
           fail(failure, "%s is Linux %s; the lab needs " RELEASE_OLDEST " or later", path,
                kernel->release);
}

/* Returns the directory that has the kernel's lib/modules, or NULL. */
static const char *find_installation(struct kernel *kernel, struct arena *arena)
{
    const char *beside = dirname(arena_string(arena, kernel->image));
    const char *roots[] = {beside, arena_format(arena, "%s/..", beside),
                           arena_format(arena, "%s/../usr", beside), "/"};
    const char *release = kernel->release;
    kernel->configuration =
        resolve(arena_format(arena, "%s/config-%s", beside, release), arena)
            ?: resolve(arena_format(arena, "%s/boot/config-%s", beside, release), arena);
    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        kernel->modules =
            resolve(arena_format(arena, "%s/lib/modules/%s", roots[i], release), arena);
        if (kernel->modules)
            return resolve(roots[i], arena);
    }
    return NULL;
}

/* Each line is "builtin NAME" or "insmod PATH ", and shared dependencies are repeated. */
static void read_dependencies(char *listing, struct kernel *kernel, struct arena *arena)
{
    struct table seen = {0};
    for (char *line; (line = strsep(&listing, "\n"));) {
        const char *start = string_after(line, "insmod "), *name = strrchr(line, '/');
        if (!start || !name)
            continue;
        char *path = arena_copy(arena, start, (size_t)(name - start) + strcspn(name, " "));
        if (table_get(&seen, path))
            continue;
        table_set(arena, &seen, path, path);
        arena_push(arena, &kernel->boot_modules, path);
    }
}

static bool list_boot_modules(const char *root, const struct lab_options *options,
                              struct arena *arena, struct kernel *kernel, struct failure *failure)
{
    if (access(arena_format(arena, "%s/modules.dep.bin", kernel->modules), R_OK) != 0)
        return fail(failure, "the modules in %s have no index; make it with: depmod -b %s %s",
                    kernel->modules, root, kernel->release);
    string_vector arguments = {0};
    tool_add_arguments(&arguments,
                       TOOL_ARGUMENTS("modprobe", "--config=/dev/null", "--show-depends", "--all",
                                      "-d", root, "-S", kernel->release, "virtio_pci",
                                      "virtio_console", "9pnet_virtio", "9p", "overlay"),
                       arena);
    tool_add_arguments(&arguments, options->device->modules, arena);
    if (storage_is_mounted(options->filesystem))
        arena_push(arena, &arguments, options->filesystem->name);
    arena_push(arena, &arguments, NULL);
    AUTO_TEXT struct text listing = {0};
    if (!tool_run(&(struct tool){arguments.items, .package = "kmod"}, &listing, failure))
        return fail(failure, "cannot find the drivers that the lab needs in Linux %s: %s",
                    kernel->release, failure->message);
    read_dependencies(text_string(&listing), kernel, arena);
    return true;
}

/* A kernel without modules may have everything built in; only booting it will tell. */
static bool use_image(const char *path, const struct lab_options *options, struct arena *arena,
                      struct kernel *kernel, struct failure *failure)
{
    if (!identify(path, arena, kernel, failure))
        return false;
    const char *root = find_installation(kernel, arena);
    return !root || list_boot_modules(root, options, arena, kernel, failure);
}

/* Some distributions let only root read the image, and cloud kernels lack drivers. */
static bool use_host_kernel(const struct lab_options *options, struct arena *arena,
                            struct kernel *kernel)
{
    struct utsname host;
    struct failure unusable;
    uname(&host);
    const char *paths[] = {arena_format(arena, "/boot/vmlinuz-%s", host.release),
                           arena_format(arena, "/lib/modules/%s/vmlinuz", host.release)};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (use_image(paths[i], options, arena, kernel, &unusable) && kernel->modules)
            return true;
    return false;
}

bool kernel_choose(const struct lab_options *options, struct arena *arena, struct kernel *kernel,
                   struct failure *failure)
{
    const char *choice = options->kernel, *directory;
    if (choice && !release_is_series(choice))
        return use_image(choice, options, arena, kernel, failure);
    if (choice && !release_is_supported(choice))
        return fail(failure, "the lab needs Linux " RELEASE_OLDEST " or later, not %s", choice);
    if (!choice && use_host_kernel(options, arena, kernel))
        return true;
    return cache_get_kernel(choice, options, arena, &directory, failure) &&
           use_image(arena_format(arena, "%s/" FETCH_IMAGE, directory), options, arena, kernel,
                     failure);
}
