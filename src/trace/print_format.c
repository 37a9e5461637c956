/* Formats: printf's, a command's and a time's. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/file.h"
#include "base/memory.h"
#include "trace/printer.h"

/* These bits have kept their places from Linux 6.1 on. The combinations come first, widest first.
 */
static void print_gfp_flags(struct text *out, uint64_t flags)
{
    static const struct {
        const char *name;
        uint64_t bits;
    } names[] = {{"GFP_HIGHUSER_MOVABLE", 0x100cca},
                 {"GFP_HIGHUSER", 0x100cc2},
                 {"GFP_USER", 0x100cc0},
                 {"GFP_KERNEL_ACCOUNT", 0x400cc0},
                 {"GFP_KERNEL", 0xcc0},
                 {"GFP_NOFS", 0xc40},
                 {"GFP_ATOMIC", 0xa20},
                 {"GFP_ATOMIC", 0x820},
                 {"GFP_NOIO", 0xc00},
                 {"GFP_NOWAIT", 0x2800},
                 {"GFP_DMA", 0x1},
                 {"__GFP_HIGHMEM", 0x2},
                 {"GFP_DMA32", 0x4},
                 {"__GFP_MOVABLE", 0x8},
                 {"__GFP_RECLAIMABLE", 0x10},
                 {"__GFP_HIGH", 0x20},
                 {"__GFP_IO", 0x40},
                 {"__GFP_FS", 0x80},
                 {"__GFP_ZERO", 0x100},
                 {"__GFP_DIRECT_RECLAIM", 0x400},
                 {"__GFP_KSWAPD_RECLAIM", 0x800},
                 {"__GFP_WRITE", 0x1000},
                 {"__GFP_NOWARN", 0x2000},
                 {"__GFP_RETRY_MAYFAIL", 0x4000},
                 {"__GFP_NOFAIL", 0x8000},
                 {"__GFP_NORETRY", 0x10000},
                 {"__GFP_MEMALLOC", 0x20000},
                 {"__GFP_COMP", 0x40000},
                 {"__GFP_NOMEMALLOC", 0x80000},
                 {"__GFP_HARDWALL", 0x100000},
                 {"__GFP_THISNODE", 0x200000},
                 {"__GFP_ACCOUNT", 0x400000},
                 {"__GFP_ZEROTAGS", 0x800000}};
    const char *separator = "";
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if ((flags & names[i].bits) != names[i].bits)
            continue;
        text_printf(out, "%s%s", separator, names[i].name);
        flags &= ~names[i].bits;
        separator = "|";
    }
    if (flags || !*separator)
        text_printf(out, "%s%#llx", separator, (unsigned long long)flags);
}

static void print_argument(struct printer *printer, struct text *out,
                           const struct conversion *conversion, const struct type *type,
                           const void *bytes, bool is_escaped)
{
    size_t start = out->length;
    char letter = conversion->letter;
    if (letter == 's') {
        print_value(printer, out, type, bytes, (struct style){.is_escaped = is_escaped});
        if (conversion->precision >= 0 && out->length - start > (size_t)conversion->precision)
            out->length = start + conversion->precision;
    } else if (type->kind == TYPE_BUFFER) {
        print_buffer(out, bytes, letter);
    } else if (letter == CONVERT_GFP) {
        print_gfp_flags(out, *(const uint64_t *)bytes);
    } else if (letter == 'c' && is_escaped && !type->is_flexible) {
        escape_lines(out, bytes, 1);
    } else {
        format_write_integer(out, conversion, *(const uint64_t *)bytes);
    }
    format_pad(out, conversion, start);
}

void print_formatted(struct printer *printer, struct text *out, const struct event *event,
                     const char *payload, bool is_escaped)
{
    const struct field *field = event->payload->members->fields.items;
    vector_each (conversion, &event->format->conversions) {
        text_append_bytes(out, conversion->before, conversion->before_length);
        if (conversion->letter)
            print_argument(printer, out, conversion, field->type, payload + field->offset,
                           is_escaped);
        field++;
    }
}

struct command {
    struct arena arena;
    struct text script;
    VECTOR(char *) words;
    size_t scanned;
    bool has_traced_text;
    VECTOR(char) open; /* the quotes and parentheses that the script is inside so far */
};

static char innermost(const struct command *command)
{
    return command->open.count ? command->open.items[command->open.count - 1] : '\0';
}

/* Inside $( ) and backquotes, quoting starts afresh. */
static void follow_quotes(struct command *command)
{
    for (; command->scanned < command->script.length; command->scanned++) {
        const char *next = text_string(&command->script) + command->scanned;
        char inside = innermost(command);
        bool substitutes = string_after(next, "$(");
        if (*next == (inside == '(' ? ')' : inside))
            command->open.count--;
        else if (inside == '\'')
            continue;
        else if (substitutes || *next == '`' || (inside != '"' && strchr("\"'(", *next)))
            arena_push(&command->arena, &command->open, next[substitutes]);
        command->scanned += substitutes || *next == '\\';
    }
}

/* The shell never parses what a parameter expands to, so a file named `;reboot` stays a name. */
static void add_parameter(struct command *command, const char *text)
{
    follow_quotes(command);
    command->has_traced_text = true;
    arena_push(&command->arena, &command->words, arena_string(&command->arena, text));
    size_t number = command->words.count - 4;
    text_printf(&command->script,
                innermost(command) == '"'    ? "${%zu}"
                : innermost(command) == '\'' ? "'\"${%zu}\"'"
                                             : "\"${%zu}\"",
                number);
}

static void build_command(struct printer *printer, struct command *command,
                          const struct event *event, const char *payload)
{
    static const char *const shell[] = {"sh", "-c", "", "sh"};
    const struct field *field = event->payload->members->fields.items;
    for (size_t i = 0; i < COUNT_OF(shell); i++)
        arena_push(&command->arena, &command->words, arena_string(&command->arena, shell[i]));
    vector_each (conversion, &event->format->conversions) {
        text_append_bytes(&command->script, conversion->before, conversion->before_length);
        if (!conversion->letter)
            break;
        bool is_number = type_is_scalar(field->type) && conversion->letter != 'c' &&
                         conversion->letter != CONVERT_GFP;
        AUTO_TEXT struct text argument = {0};
        print_argument(printer, &argument, conversion, field->type, payload + field->offset, false);
        if (is_number || field->type->is_own_text)
            text_append(&command->script, text_string(&argument));
        else
            add_parameter(command, text_string(&argument));
        field++;
    }
    command->words.items[2] = text_string(&command->script);
    arena_push(&command->arena, &command->words, NULL);
}

static bool run_shell(char *const words[], struct text *out, struct failure *failure)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return fail(failure, "cannot run a command: %m");
    AUTO_CLOSE int reading = ends[0];
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    pid_t pid;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    /* With this flag and its empty default mask, the command has no signal blocked. */
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int error = posix_spawn(&pid, "/bin/sh", &actions, &attributes, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    close(ends[1]);
    if (error)
        return fail(failure, "cannot run /bin/sh: %s", strerror(error));
    file_read_descriptor(reading, SIZE_MAX, out);
    TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    return true;
}

bool print_command_output(struct printer *printer, struct text *out, const struct event *event,
                          const char *payload, struct failure *failure)
{
    struct command command = {0};
    build_command(printer, &command, event, payload);
    /* A command that was given traced text may well repeat it. */
    bool is_escaped = command.has_traced_text && printer->is_terminal && !printer->is_json;
    AUTO_TEXT struct text plain = {0};
    bool has_run = run_shell(command.words.items, is_escaped ? &plain : out, failure);
    escape_lines(out, text_string(&plain), plain.length);
    text_free(&command.script);
    arena_free(&command.arena);
    return has_run;
}

/* The distance between the clocks is kept while it holds, so one moment always prints the same. */
uint64_t time_to_real(uint64_t ns, clockid_t clock)
{
    static int64_t distances[CLOCK_TAI + 1];
    if ((unsigned)clock > CLOCK_TAI)
        return ns;
    uint64_t before = clock_ns(clock), real = clock_ns(CLOCK_REALTIME), after = clock_ns(clock);
    int64_t distance = (int64_t)(real - before - (after - before) / 2);
    if ((uint64_t)llabs(distance - distances[clock]) > NS_PER_US + after - before)
        distances[clock] = distance;
    return ns + distances[clock];
}

void print_time(struct text *out, const char *format, uint64_t real_ns)
{
    AUTO_TEXT struct text plain = {0};
    for (; *format; format++) {
        if (string_after(format, "%f"))
            text_printf(&plain, "%06u", (unsigned)(real_ns % NS_PER_SECOND / NS_PER_US));
        else
            text_append_bytes(&plain, format, format[0] == '%' && format[1] ? 2 : 1);
        format += format[0] == '%' && format[1];
    }
    time_t seconds = (time_t)(real_ns / NS_PER_SECOND);
    struct tm moment;
    size_t room = 64 * plain.length + 1;
    if (!localtime_r(&seconds, &moment))
        return;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    out->length += strftime(text_reserve(out, room), room, text_string(&plain), &moment);
#pragma GCC diagnostic pop
}
