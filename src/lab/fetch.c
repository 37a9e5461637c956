#include "lab/fetch.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "lab/apt.h"
#include "lab/release.h"
#include "lab/tool.h"
#include "system/architecture_machine.h"

/* Paths are relative to the work directory, which is the current one. */
#define ROOT "root"

static bool run(const struct fetch *fetch, const char *package, const char *const *arguments,
                struct failure *failure)
{
    struct tool tool = {arguments, .package = package, .cancel = fetch->cancel};
    return tool_run(&tool, NULL, failure);
}

static bool choose_release(struct apt *apt, const char *series, const char **release,
                           struct failure *failure)
{
    *release = release_choose(text_string(&apt->packages), series, apt->arena);
    if (!*release) {
        apt_turn_to_backports(apt);
        *release = release_choose(text_string(&apt->packages), series, apt->arena);
    }
    if (*release)
        return true;
    const char *offered = release_list_series(text_string(&apt->packages), apt->arena);
    const char *shortfall = apt->shortfall.message;
    if (!*offered && *shortfall)
        return fail(failure, "%s", shortfall);
    return fail(
        failure,
        "apt offers no %s kernel here; it has: %s. --kernel also takes an image's path.%s%s",
        series ?: "suitable", *offered ? offered : "none from " RELEASE_OLDEST " on",
        *shortfall ? "\n" : "", shortfall);
}

static bool download(struct apt *apt, const char *release, struct failure *failure)
{
    /* Some distributions split a kernel over several packages. */
    static const char *const parts[] = {"image", "binary", "base", "modules", "modules-extra"};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const char *name = arena_format(apt->arena, "linux-%s-%s", parts[i], release);
        if (apt_has(apt, name) && !apt_download(apt, name, failure))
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
                       failure);
    globfree(&archives);
    if (!unpacked)
        return false;
    /* Modules are in /lib or in /usr/lib, by the package's age, and kmod looks in either. */
    bool linked = access(ROOT "/" FETCH_MODULES, F_OK) == 0
                      ? symlink("../../" FETCH_MODULES, ROOT "/usr/" FETCH_MODULES) == 0
                      : symlink("usr/lib", ROOT "/lib") == 0;
    if (!linked && errno != ENOENT && errno != EEXIST)
        return fail(failure, "cannot make a link: %m");
    return run(fetch, "kmod", TOOL_ARGUMENTS("depmod", "-b", ROOT, release), failure);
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
    return file_create(ROOT "/" FETCH_IMAGE, 0644, chosen->bytes, chosen->length) ||
           fail(failure, "cannot write in %s: %m", fetch->work);
}

static bool publish(const char *destination, struct failure *failure)
{
    /* Without the sync, a power cut could leave a cache of empty files that looks complete. */
    AUTO_CLOSE int root = open(ROOT, O_RDONLY | O_CLOEXEC);
    return (root >= 0 && syncfs(root) == 0 && rename(ROOT, destination) == 0) ||
           fail(failure, "cannot make %s: %m", destination);
}

static bool install(const struct fetch *fetch, struct apt *apt, const char *release,
                    struct failure *failure)
{
    const char *destination = arena_format(fetch->arena, "%s/%s", fetch->cache, release);
    return access(destination, F_OK) == 0 ||
           (download(apt, release, failure) && unpack(fetch, release, failure) &&
            write_image(fetch, release, failure) && publish(destination, failure));
}

bool fetch_kernel(const struct fetch *fetch, const char **release, struct failure *failure)
{
    struct apt apt = {.directory = fetch->work, .cancel = fetch->cancel, .arena = fetch->arena};
    bool fetched = apt_open(&apt, failure) &&
                   choose_release(&apt, fetch->series, release, failure) &&
                   install(fetch, &apt, *release, failure);
    text_free(&apt.packages);
    return fetched;
}
