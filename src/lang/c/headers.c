#include "lang/c/headers.h"

#include <errno.h>
#include <limits.h>

#include "lang/c/built_in.h"
#include "lang/c/library.h"
#include "lang/c/macros.h"
#include "system/architecture_abi.h"

/* A header's name up to its first slash, or the whole of it, as a token. */
static struct c_token first_part(const char *name)
{
    size_t length = strcspn(name, "/");
    return (struct c_token){.text = name, .length = length + (name[length] == '/')};
}

static bool is_libc_header(const char *name)
{
    struct c_token whole = {.text = name, .length = strlen(name)};
    return c_token_among(whole, "net/ethernet.h net/if.h net/if_arp.h ") ||
           c_token_among(
               first_part(name),
               "arpa/ bits/ gnu/ netinet/ netpacket/ sys/ aio.h alloca.h assert.h byteswap.h "
               "complex.h cpuid.h ctype.h dirent.h dlfcn.h elf.h emmintrin.h endian.h err.h "
               "errno.h error.h execinfo.h fcntl.h features.h fenv.h float.h fnmatch.h fts.h ftw.h "
               "getopt.h glob.h grp.h iconv.h ifaddrs.h immintrin.h inttypes.h iso646.h langinfo.h "
               "libgen.h libintl.h limits.h link.h locale.h malloc.h math.h memory.h mntent.h "
               "mqueue.h netdb.h paths.h poll.h pthread.h pty.h pwd.h regex.h resolv.h sched.h "
               "search.h semaphore.h setjmp.h shadow.h signal.h spawn.h stdalign.h stdarg.h "
               "stdatomic.h stdbool.h stddef.h stdint.h stdio.h stdlib.h stdnoreturn.h string.h "
               "strings.h syscall.h sysexits.h syslog.h termios.h tgmath.h threads.h time.h "
               "uchar.h ucontext.h unistd.h utime.h utmp.h utmpx.h wait.h wchar.h wctype.h "
               "wordexp.h x86intrin.h xmmintrin.h ");
}

bool c_is_kernel_header(const char *name)
{
    return !is_libc_header(name) &&
           c_token_among(first_part(name),
                         "linux/ net/ asm/ asm-generic/ uapi/ acpi/ clocksource/ crypto/ drm/ "
                         "generated/ keys/ kvm/ media/ misc/ mtd/ rdma/ scsi/ sound/ target/ "
                         "trace/ ufs/ vdso/ video/ xen/ vmlinux.h ");
}

/* Inside braces, as <bits/stab.def> is included, only the text itself will do. */
static bool is_for_library(const struct c_definitions *unit, const char *name)
{
    return !unit->is_library && !unit->lookahead.braces &&
           (is_libc_header(name) || c_is_kernel_header(name));
}

string_vector c_system_directories(struct arena *arena)
{
    string_vector directories = {0};
    arena_push(arena, &directories, "/usr/local/include");
    arena_push(arena, &directories, ARCHITECTURE_INCLUDE_DIRECTORY);
    arena_push(arena, &directories, "/usr/include");
    return directories;
}

struct c_request c_parse_request(struct c_definitions *unit, c_token_vector tokens)
{
    const char *text = c_spell(unit, tokens);
    bool is_quoted = text[0] == '"';
    const char *end = is_quoted || text[0] == '<' ? strchr(text + 1, is_quoted ? '"' : '>') : NULL;
    if (!end || end == text + 1)
        c_error(unit, "Expected the name of a header, as <name> or \"name\"");
    return (struct c_request){.name = arena_copy(unit->arena, text + 1, (size_t)(end - text) - 1),
                              .span = unit->span,
                              .is_quoted = is_quoted};
}

_Noreturn static void reject_size(struct c_definitions *unit)
{
    c_error(unit, "The headers are larger than %d MiB in all", C_MOST_HEADER_BYTES >> 20);
}

/* NULL if there is no such file. */
static struct c_header *read_header(struct c_definitions *unit, const char *path)
{
    struct text contents = {0};
    bool was_read = unit->options.files->read(path, C_MOST_HEADER_BYTES, &contents);
    int cause = errno;
    size_t length = was_read ? contents.length : 0;
    const char *text = arena_copy(unit->arena, contents.bytes, length);
    text_free(&contents);
    if (!was_read && (cause == ENOENT || cause == ENOTDIR || cause == EISDIR))
        return NULL;
    if (!was_read && cause == EFBIG)
        reject_size(unit);
    if (!was_read)
        c_error(unit, "Cannot read '%s': %s", path, strerror(cause));
    if (strlen(text) != length)
        c_error(unit, "'%s' holds zero bytes, so it is not text in UTF-8", path);
    const char *after_mark = string_after(text, "\xef\xbb\xbf");
    text = after_mark ? after_mark : text;
    struct c_header *header = arena_new(unit->arena, struct c_header);
    header->source = (struct source){path, text, strlen(text)};
    return header;
}

static struct c_header *load(struct c_definitions *unit, const char *directory, const char *name)
{
    static struct c_header missing;
    const char *path = *directory ? arena_format(unit->arena, "%s/%s", directory, name) : name;
    struct c_header *header = table_get(&unit->headers, path);
    if (header)
        return header == &missing ? NULL : header;
    header = read_header(unit, path);
    /* #pragma once goes by the file, whatever path leads to it. The system's headers lack it. */
    const char *real =
        header && !unit->is_library ? unit->options.files->resolve(unit->arena, path) : NULL;
    if (real) {
        struct c_header *known = table_get(&unit->headers, real);
        header = known && known != &missing ? known : header;
        table_set(unit->arena, &unit->headers, real, header);
    }
    table_set(unit->arena, &unit->headers, path, header ? header : &missing);
    return header;
}

static struct c_header *load_nearby(struct c_definitions *unit, struct c_request request)
{
    const char *includer = request.span.source ? request.span.source->name : "";
    const char *slash = strrchr(includer, '/');
    struct c_header *header = NULL;
    if (slash)
        header =
            load(unit, arena_copy(unit->arena, includer, (size_t)(slash - includer)), request.name);
    if (!header && !unit->is_library && !(slash && c_is_in_header(unit)))
        header = load(unit, "", request.name);
    return header;
}

/* Scripts written for other tracers come with -I options that lead to the system's headers. */
static bool holds_system_headers(struct c_definitions *unit, const char *directory)
{
    return load(unit, directory, "linux/types.h") || load(unit, directory, "asm/ptrace.h");
}

/* NULL for one of the system's, unless this is the library. */
static struct c_header *search(struct c_definitions *unit, struct c_request request)
{
    if (++unit->includes_spent > C_MOST_INCLUDES)
        c_error(unit, "There are more than %d includes", C_MOST_INCLUDES);
    if (strlen(request.name) >= PATH_MAX)
        c_error(unit, "The name of this header is too long");
    if (request.name[0] == '/')
        return load(unit, "", request.name);
    if (string_equal(request.name, "vmlinux.h")) /* a dump of BTF, perhaps of another kernel's */
        return NULL;
    bool is_next = request.is_next && c_is_in_header(unit);
    struct c_header *header = request.is_quoted && !is_next ? load_nearby(unit, request) : NULL;
    bool is_system = is_for_library(unit, request.name);
    const string_vector *directories = &unit->options.include_directories;
    size_t at = is_next ? c_top_frame(unit)->header->next_directory : 0;
    for (; !header && at < directories->count; at++) {
        if (is_system && holds_system_headers(unit, directories->items[at]))
            continue;
        header = load(unit, directories->items[at], request.name);
        if (header)
            header->next_directory = at + 1;
    }
    if (header || unit->is_library || is_system)
        return header;
    string_vector installed = c_system_directories(unit->arena);
    for (at = 0; !header && at < installed.count; at++)
        header = load(unit, installed.items[at], request.name);
    return header;
}

bool c_has_header(struct c_definitions *unit, struct c_request request)
{
    return search(unit, request) || is_for_library(unit, request.name);
}

void c_open_header(struct c_definitions *unit, struct c_request request)
{
    struct c_header *header = search(unit, request);
    if (unit->is_library)
        c_supply_header(unit, request.name, header);
    else if (!header && is_for_library(unit, request.name))
        c_request_from_library(unit, request);
    else if (!header)
        c_error(unit, "'%s' file not found", request.name);
    if (!header || header->is_once || (header->guard.length && c_find_macro(unit, header->guard)))
        return;
    if (unit->frames.count > C_MOST_INCLUDE_DEPTH)
        c_error(unit, "Headers include one another more than %d deep", C_MOST_INCLUDE_DEPTH);
    unit->bytes_spent += header->source.length;
    if (unit->bytes_spent > C_MOST_HEADER_BYTES)
        reject_size(unit);
    arena_push(unit->arena, &unit->frames,
               {.scanner = {.source = &header->source},
                .header = header,
                .conditionals_base = unit->conditionals.count});
}
