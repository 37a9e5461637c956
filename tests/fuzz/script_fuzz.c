/*
 * The whole compiler. The input is a script; form feeds split off "a.bt" and "a.h", which it may
 * import. Its length picks the options.
 */
#include "../unit/fake_kernel.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void choose_options(struct compile_options *options, size_t bits)
{
    static const enum phase modes[] = {PHASE_LIVE, PHASE_LIVE, PHASE_TEST, PHASE_BENCH};
    options->unsafe = true;
    options->mode = modes[bits & 3];
    options->reports_each_failure = bits & 4;
    options->pid = options->child_pid = options->pid_namespace_inode = bits & 8;
    options->dump_stages = bits % 7 ? 0 : DUMP_SYNTAX | DUMP_TYPES | DUMP_IR | DUMP_CODE;
    arena_push(&fake.arena, &options->parameters, "-12");
    arena_push(&fake.arena, &options->parameters, "vfs_read");
    if (bits % 13 == 0)
        arena_push(&fake.arena, &options->named_parameters, "--n=3");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const paths[] = {"/home/a.bt", "/home/a.h"};
    fake_reset();
    choose_options(&fake.options, size);
    /* On the heap, where the sanitizer sees a read past the terminator. */
    AUTO_FREE char *script = memory_zeroed(1, size + 1);
    memcpy(script, data, size);
    char *cut = memchr(script, '\f', size);
    size_t length = cut ? (size_t)(cut - script) : size;
    for (size_t i = 0; cut && i < COUNT_OF(paths); i++) {
        *cut++ = '\0';
        fake_add_file(paths[i], cut);
        cut = strchr(cut, '\f');
    }
    fake_compile(script, length);
    return 0;
}
