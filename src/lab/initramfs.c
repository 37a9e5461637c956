#include "lab/initramfs.h"

#include <link.h>
#include <string.h>
#include <sys/auxv.h>

#include "base/file.h"
#include "base/memory.h"
#include "lab/archive.h"
#include "lab/tool.h"

struct builder {
    struct text archive;
    struct failure *failure;
};

/* The guest would be far slower at unpacking a module, and 6.1 cannot. */
static bool add(struct builder *builder, const char *source, const char *destination)
{
    AUTO_TEXT struct text stored = {0}, plain = {0};
    if (!file_read(source, &stored))
        return fail(builder->failure, "cannot read %s: %m", source);
    if (!tool_decompress(stored.bytes, stored.length, &plain, builder->failure))
        return false;
    archive_add_file(&builder->archive, destination, plain.bytes, plain.length);
    return true;
}

static int add_library(struct dl_phdr_info *library, size_t size, void *builder)
{
    (void)size;
    const char *path = library->dlpi_name;
    if (!strchr(path, '/')) /* the program itself, or the vDSO */
        return 0;
    /* The kernel finds the dynamic loader by the path in the program, and it finds the rest. */
    if (library->dlpi_addr == getauxval(AT_BASE))
        return !add(builder, path, path);
    AUTO_FREE char *destination = memory_format(INITRAMFS_LIBRARIES "/%s", basename(path));
    return !add(builder, path, destination);
}

int initramfs_build(const struct kernel *kernel, struct failure *failure)
{
    struct builder builder = {.failure = failure};
    bool built = add(&builder, "/proc/self/exe", INITRAMFS_INIT) &&
                 dl_iterate_phdr(add_library, &builder) == 0;
    for (size_t i = 0; built && i < kernel->boot_modules.count; i++) {
        const char *path = kernel->boot_modules.items[i], *name = basename(path);
        AUTO_FREE char *destination =
            memory_format(INITRAMFS_MODULES "/%03zu-%.*s", i, (int)strcspn(name, "."), name);
        built = add(&builder, path, destination);
    }
    archive_finish(&builder.archive);
    int file =
        built ? tool_memory_file(builder.archive.bytes, builder.archive.length, failure) : -1;
    text_free(&builder.archive);
    return file;
}
