#include "lab/fetch.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "lab/release.h"
#include "lab/tool.h"
#include "system/architecture_machine.h"

/* Paths are relative to the work directory, which is the current one. */
#define ROOT "root"

static bool run(const struct fetch *fetch, const char *package, const char *const *arguments,
                struct text *output, struct failure *failure)
{
    struct tool tool = {arguments, .package = package, .cancel = fetch->cancel};
    return tool_run(&tool, output, failure);
}

static bool write_file(const char *path, const char *bytes, size_t size, struct failure *failure)
{
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    return (file >= 0 && file_write_all(file, bytes, size)) ||
           fail(failure, "cannot write %s: %m", path);
}

/*
 * The system's package lists may be absent or stale, and only root can renew them. So apt gets
 * lists of its own, and none of the hooks that would act on the system's.
 */
static bool configure_apt(struct failure *failure)
{
    static const char configuration[] = "#clear APT::Update::Pre-Invoke;\n"
                                        "#clear APT::Update::Post-Invoke;\n"
                                        "#clear APT::Update::Post-Invoke-Success;\n"
                                        "#clear APT::Update::Post-Invoke-Stats;\n"
                                        "Acquire::Languages \"none\";\n"
                                        "Acquire::Retries \"3\";\n"
                                        "APT::Update::Error-Mode \"any\";\n";
    if (mkdir("lists", 0755) != 0 || mkdir("lists/partial", 0755) != 0 || mkdir(ROOT, 0755) != 0)
        return fail(failure, "cannot make a directory: %m");
    return write_file("apt.conf", configuration, strlen(configuration), failure);
}

static bool run_apt(const struct fetch *fetch, const char *program, const char *verb,
                    const char *operand, struct text *output, struct failure *failure)
{
    const char *lists = arena_format(fetch->arena, "Dir::State::Lists=%s/lists", fetch->work);
    const char *cache = arena_format(fetch->arena, "Dir::Cache=%s", fetch->work);
    return run(fetch, NULL,
               TOOL_ARGUMENTS(program, "-c", "apt.conf", "-o", lists, "-o", cache, verb, operand),
               output, failure);
}

/* Fills in `packages` with one name a line, and a newline before the first. */
static bool choose_release(const struct fetch *fetch, struct text *packages, const char **release,
                           struct failure *failure)
{
    /* A source that cannot be reached matters only if no other has the kernel. */
    struct failure update;
    bool updated = run_apt(fetch, "apt-get", "update", NULL, NULL, &update);
    text_append_char(packages, '\n');
    if (!run_apt(fetch, "apt-cache", "pkgnames", "linux-", packages, failure))
        return fail(failure, "%s\nWithout apt, name a kernel image with --kernel PATH.",
                    failure->message);
    *release = release_choose(text_string(packages), fetch->series, fetch->arena);
    if (*release)
        return true;
    const char *offered = release_list_series(text_string(packages), fetch->arena);
    if (!*offered && !updated)
        return fail(failure, "%s", update.message);
    return fail(
        failure,
        "apt offers no %s kernel here; it has: %s. --kernel also takes an image's path.%s%s",
        fetch->series ?: "suitable", *offered ? offered : "none from " RELEASE_OLDEST " on",
        updated ? "" : "\n", updated ? "" : update.message);
}

static bool download(const struct fetch *fetch, const char *packages, const char *release,
                     struct failure *failure)
{
    /* Ubuntu, and Debian after 13, split a kernel over several packages. */
    static const char *const parts[] = {"image", "binary", "base", "modules", "modules-extra"};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const char *name = arena_format(fetch->arena, "linux-%s-%s", parts[i], release);
        if (strstr(packages, arena_format(fetch->arena, "\n%s\n", name)) &&
            !run_apt(fetch, "apt-get", "download", name, NULL, failure))
            return false;
    }
    return true;
}

static bool unpack(const struct fetch *fetch, const char *release, struct failure *failure)
{
    glob_t archives;
    bool unpacked =
        glob("*.deb", 0, NULL, &archives) == 0 || fail(failure, "apt downloaded no package");
    for (size_t i = 0; unpacked && i < archives.gl_pathc; i++)
        unpacked = run(fetch, "dpkg", TOOL_ARGUMENTS("dpkg-deb", "-x", archives.gl_pathv[i], ROOT),
                       NULL, failure);
    globfree(&archives);
    if (!unpacked)
        return false;
    /* Modules are in /lib or in /usr/lib, by the package's age, and kmod looks in either. */
    bool linked = access(ROOT "/" FETCH_MODULES, F_OK) == 0
                      ? symlink("../../" FETCH_MODULES, ROOT "/usr/" FETCH_MODULES) == 0
                      : symlink("usr/lib", ROOT "/lib") == 0;
    if (!linked && errno != ENOENT && errno != EEXIST)
        return fail(failure, "cannot make a link: %m");
    return run(fetch, "kmod", TOOL_ARGUMENTS("depmod", "-b", ROOT, release), NULL, failure);
}

/* Reads a file that a package has either in /boot or beside the modules. */
static bool read_boot_file(const struct fetch *fetch, const char *name, const char *release,
                           struct text *contents)
{
    return file_read(arena_format(fetch->arena, ROOT "/boot/%s-%s", name, release), contents) ||
           file_read(arena_format(fetch->arena, ROOT "/" FETCH_MODULES "/%s/%s", release, name),
                     contents);
}

/* A kernel that unpacks itself takes seconds over it under emulation, so that is done here, once.
 */
static bool write_image(const struct fetch *fetch, const char *release, struct failure *failure)
{
    AUTO_TEXT struct text packed = {0}, plain = {0}, configuration = {0};
    struct boot_image image;
    if (!read_boot_file(fetch, "vmlinuz", release, &packed) ||
        !machine_parse_boot_image(packed.bytes, packed.length, &image))
        return fail(failure, "the package of Linux %s holds no boot image", release);
    if (read_boot_file(fetch, "config", release, &configuration) &&
        strstr(text_string(&configuration), "\n" MACHINE_DIRECT_BOOT_OPTION "\n") &&
        !tool_decompress(image.payload, image.payload_size, &plain, failure))
        return false;
    bool direct = plain.length > SELFMAG && memcmp(plain.bytes, ELFMAG, SELFMAG) == 0;
    const struct text *chosen = direct ? &plain : &packed;
    return write_file(ROOT "/" FETCH_IMAGE, chosen->bytes, chosen->length, failure);
}

static bool publish(const char *destination, struct failure *failure)
{
    /* Without the sync, a power cut could leave a cache of empty files that looks complete. */
    AUTO_CLOSE int root = open(ROOT, O_RDONLY | O_CLOEXEC);
    return (root >= 0 && syncfs(root) == 0 && rename(ROOT, destination) == 0) ||
           fail(failure, "cannot make %s: %m", destination);
}

bool fetch_kernel(const struct fetch *fetch, const char **release, struct failure *failure)
{
    AUTO_TEXT struct text packages = {0};
    if (!configure_apt(failure) || !choose_release(fetch, &packages, release, failure))
        return false;
    const char *destination = arena_format(fetch->arena, "%s/%s", fetch->cache, *release);
    return access(destination, F_OK) == 0 ||
           (download(fetch, text_string(&packages), *release, failure) &&
            unpack(fetch, *release, failure) && write_image(fetch, *release, failure) &&
            publish(destination, failure));
}
