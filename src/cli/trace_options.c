#include "cli/trace_options.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"

/* The release of bpftrace whose language and flags these are. */
#define BPFTRACE_VERSION "0.27.1"

enum { HIGHEST_PID = 1 << 22 };

static const char usage[] =
    "sonde shows what Linux does with a program's I/O, and runs bpftrace's language.\n"
    "\n"
    "USAGE:\n"
    "    sonde [options] -e 'PROGRAM' [PARAMETER...] [-- --OPTION=VALUE...]\n"
    "    sonde [options] FILE|- [PARAMETER...] [-- --OPTION=VALUE...]\n"
    "    sonde -l[v] [PATTERN|FILE]    list probes, with -v their arguments too\n"
    "    sonde io ...                  follow I/O from system calls down to devices\n"
    "    sonde lab ...                 run a command in a throwaway guest\n"
    "\n"
    "OPTIONS:\n"
    "    -c, --cmd COMMAND      run COMMAND, whose PID is cpid, and end when it ends\n"
    "    -p, --pid PID          trace only this process, and end when it ends\n"
    "    -o, --output FILE      print to FILE\n"
    "    -f text|json           the format of the output\n"
    "    -B line|full|none      with full, print only in large pieces\n"
    "    -q, --quiet            do not announce the probes\n"
    "    -k, --warnings         report each failed read or lookup as it happens\n"
    "    --no-warnings\n"
    "    --unsafe               allow system(), signal(), override(), write_user()\n"
    "    --dry-run              attach the probes, then end without running any\n"
    "    --probe-filter REGEX   keep only the probes whose names match\n"
    "    --test, --bench        run the script's test: or bench: probes\n"
    "    -I DIR                 look for C headers there too\n"
    "    --include FILE         as #include at the top of the script\n"
    "    --debuginfo DIR[:DIR]  look for debug files there too\n"
    "    --traceable-functions FILE   in place of the kernel's list\n"
    "    --no-feature NAME,...  do without kprobe_multi or uprobe_multi\n"
    "    -d STAGE,...           show ast, types, codegen, dis, verifier or all\n"
    "    --info                 show what this kernel can do\n"
    "    -h, --help; -V, --version\n"
    "\n"
    "EXAMPLES:\n"
    "    sonde -e 'tracepoint:block:block_rq_issue { @[comm] = hist(args.bytes); }'\n"
    "    sonde -e 'tracepoint:syscalls:sys_enter_openat /pid == cpid/\n"
    "              { print(str(args.filename)); }' -c 'ls /tmp'\n"
    "    sonde -lv 'tracepoint:jbd2:*'\n";

enum option_key {
    OPTION_UNSAFE = 256,
    OPTION_NO_WARNINGS,
    OPTION_DRY_RUN,
    OPTION_INFO,
    OPTION_TEST,
    OPTION_BENCH,
    OPTION_MODE,
    OPTION_PROBE_FILTER,
    OPTION_INCLUDE,
    OPTION_DEBUG_INFO,
    OPTION_TRACEABLE,
    OPTION_NO_FEATURE,
    OPTION_NEEDLESS,
    OPTION_LLVM,
    OPTION_AHEAD_OF_TIME,
    OPTION_FORMAT_SCRIPT,
    OPTION_DWARF_PID,
};

static const struct option long_options[] = {
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},
    {"list", no_argument, NULL, 'l'},
    {"verbose", no_argument, NULL, 'v'},
    {"quiet", no_argument, NULL, 'q'},
    {"warnings", no_argument, NULL, 'k'},
    {"pid", required_argument, NULL, 'p'},
    {"cmd", required_argument, NULL, 'c'},
    {"output", required_argument, NULL, 'o'},
    {"debug", required_argument, NULL, 'd'},
    {"unsafe", no_argument, NULL, OPTION_UNSAFE},
    {"no-warnings", no_argument, NULL, OPTION_NO_WARNINGS},
    {"dry-run", no_argument, NULL, OPTION_DRY_RUN},
    {"info", no_argument, NULL, OPTION_INFO},
    {"test", no_argument, NULL, OPTION_TEST},
    {"bench", no_argument, NULL, OPTION_BENCH},
    {"mode", required_argument, NULL, OPTION_MODE},
    {"probe-filter", required_argument, NULL, OPTION_PROBE_FILTER},
    {"include", required_argument, NULL, OPTION_INCLUDE},
    {"debuginfo", required_argument, NULL, OPTION_DEBUG_INFO},
    {"traceable-functions", required_argument, NULL, OPTION_TRACEABLE},
    {"no-feature", required_argument, NULL, OPTION_NO_FEATURE},
    {"usdt-file-activation", no_argument, NULL, OPTION_NEEDLESS},
    {"verify-llvm-ir", no_argument, NULL, OPTION_LLVM},
    {"emit-llvm", required_argument, NULL, OPTION_LLVM},
    {"emit-elf", required_argument, NULL, OPTION_AHEAD_OF_TIME},
    {"aot", required_argument, NULL, OPTION_AHEAD_OF_TIME},
    {"fmt", no_argument, NULL, OPTION_FORMAT_SCRIPT},
    {"dwarf-pid", required_argument, NULL, OPTION_DWARF_PID},
    {0},
};

static bool is_called_bpftrace(void)
{
    return string_equal(program_invocation_short_name, "bpftrace");
}

int trace_error(const char *format, ...)
{
    AUTO_TEXT struct text message = {0};
    AUTO_TEXT struct text line = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&message, format, arguments);
    va_end(arguments);
    diagnostic_write(&line, &(struct diagnostic){SEVERITY_ERROR, .message = text_string(&message)},
                     '^');
    fputs(text_string(&line), stderr);
    return 1;
}

static void add_split(struct trace_options *options, string_vector *list, const char *text,
                      const char *separators)
{
    for (char *rest = arena_string(&options->arena, text), *part;
         (part = strsep(&rest, separators));)
        if (*part)
            arena_push(&options->arena, list, part);
}

static int parse_pid(struct trace_options *options, const char *text)
{
    char *end;
    unsigned long pid = strtoul(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end)
        return trace_error("Failed to parse pid: invalid %s: %s",
                           isdigit((unsigned char)*text) ? "trailing bytes" : "integer", text);
    if (pid == 0 || pid > HIGHEST_PID)
        return trace_error("Pid out of range: %s", text);
    options->compile.pid = options->probes.pid = options->session.pid = (pid_t)pid;
    return TRACE_GOES_ON;
}

static int parse_stages(struct trace_options *options, const char *text)
{
    static const struct {
        const char *name;
        unsigned stages;
    } known[] = {{"ast", DUMP_SYNTAX},     {"parse", DUMP_SYNTAX},
                 {"types", DUMP_TYPES},    {"codegen", DUMP_IR},
                 {"codegen-opt", DUMP_IR}, {"dis", DUMP_CODE},
                 {"verifier", 0},          {"all", ~0U}};
    string_vector names = {0};
    add_split(options, &names, text, ",");
    vector_each (name, &names) {
        size_t i = 0;
        while (!string_equal(known[i].name, *name))
            if (++i == COUNT_OF(known))
                return trace_error("-d takes ast, types, codegen, dis, verifier or all, not '%s'",
                                   *name);
        options->compile.dump_stages |= known[i].stages;
        options->session.shows_verifier_log |= known[i].stages == 0 || known[i].stages == ~0U;
    }
    return TRACE_GOES_ON;
}

static bool matches_filter(const void *self, const char *name)
{
    return regexec(self, name, 0, NULL, 0) == 0;
}

static int parse_filter(struct trace_options *options, const char *text)
{
    char reason[100];
    if (options->has_filter)
        regfree(&options->filter);
    int error = regcomp(&options->filter, text, REG_EXTENDED | REG_NOSUB);
    options->has_filter = error == 0;
    options->compile.wants_probe = matches_filter;
    options->compile.self = &options->filter;
    regerror(error, &options->filter, reason, sizeof reason);
    return error ? trace_error("Invalid --probe-filter regex '%s': %s", text, reason)
                 : TRACE_GOES_ON;
}

static int parse_mode(struct trace_options *options, const char *mode)
{
    if (!string_equal(mode, "test") && !string_equal(mode, "bench"))
        return trace_error("--mode takes test or bench, not '%s'", mode);
    options->compile.mode = options->session.mode = *mode == 't' ? PHASE_TEST : PHASE_BENCH;
    return TRACE_GOES_ON;
}

/* The options that can be wrong, or that end the run. */
static int check_option(struct trace_options *options, int key, const char *value)
{
    switch (key) {
    case 'h':
        return fputs(usage, stdout) < 0;
    case 'V':
        return puts(is_called_bpftrace() ? "bpftrace v" BPFTRACE_VERSION " (sonde " SONDE_VERSION
                                           ")"
                                         : "sonde " SONDE_VERSION) < 0;
    case 'p':
        return parse_pid(options, value);
    case 'd':
        return parse_stages(options, value);
    case 'f':
        options->session.is_json = string_equal(value, "json");
        return options->session.is_json || string_equal(value, "text")
                   ? TRACE_GOES_ON
                   : trace_error("Invalid output format \"%s\"\nValid formats: 'text', 'json'",
                                 value);
    case 'B':
        options->session.fills_buffer = string_equal(value, "full");
        return options->session.fills_buffer || string_equal(value, "line") ||
                       string_equal(value, "none")
                   ? TRACE_GOES_ON
                   : trace_error("-B takes line, full or none, not '%s'", value);
    case OPTION_PROBE_FILTER:
        return parse_filter(options, value);
    case OPTION_TEST:
    case OPTION_BENCH:
    case OPTION_MODE:
        return parse_mode(options, key == OPTION_MODE   ? value
                                   : key == OPTION_TEST ? "test"
                                                        : "bench");
    case OPTION_LLVM:
        return trace_error(
            "sonde has no LLVM, so it has no LLVM IR to show or check; -d codegen shows its own");
    case OPTION_AHEAD_OF_TIME:
        return trace_error(
            "sonde does not compile ahead of time, as it compiles a script in about a millisecond");
    case OPTION_FORMAT_SCRIPT:
        return trace_error("sonde does not format scripts");
    case OPTION_DWARF_PID:
        return trace_error("sonde has no dw_ustack, which --dwarf-pid is for: it unwinds stacks "
                           "only by frame pointers");
    default:
        fputs(usage, stderr);
        return 1;
    }
}

static bool *switch_for(struct trace_options *options, int key)
{
    switch (key) {
    case 'l':
        return &options->lists;
    case 'v':
        return &options->is_verbose;
    case 'q':
        return &options->session.is_quiet;
    case 'k':
        return &options->compile.reports_each_failure;
    case OPTION_UNSAFE:
        return &options->compile.unsafe;
    case OPTION_DRY_RUN:
        return &options->session.is_dry_run;
    case OPTION_INFO:
        return &options->shows_information;
    default:
        return NULL;
    }
}

static int take_option(struct trace_options *options, int key, const char *value)
{
    if (switch_for(options, key))
        *switch_for(options, key) = true;
    else if (key == 1)
        arena_push(&options->arena, &options->operands, value);
    else if (key == 'e' || key == 'c' || key == 'o')
        *(key == 'e'   ? &options->program
          : key == 'c' ? &options->command
                       : &options->output) = value;
    else if (key == 'I' || key == OPTION_INCLUDE)
        arena_push(&options->arena,
                   key == 'I' ? &options->compile.include_directories : &options->compile.includes,
                   value);
    else if (key == OPTION_DEBUG_INFO)
        add_split(options, &options->probes.debug_directories, value, ":");
    else if (key == OPTION_NO_FEATURE)
        add_split(options, &options->probes.disabled_features, value, ",");
    else if (key == OPTION_TRACEABLE)
        options->probes.traceable_functions = value;
    else if (key == OPTION_NO_WARNINGS)
        options->session.shows_warnings = false;
    else if (key != OPTION_NEEDLESS) /* the kernel raises USDT semaphores in every process anyway */
        return check_option(options, key, value);
    return TRACE_GOES_ON;
}

int trace_options_parse(struct trace_options *options, int count, char **arguments)
{
    /* bpftrace marks a span with tildes alone, and what was written for it may look for that. */
    *options = (struct trace_options){.compile.variables = environ,
                                      .session = {.output = STDOUT_FILENO,
                                                  .shows_warnings = true,
                                                  .pointer = is_called_bpftrace() ? '~' : '^'}};
    for (int key; (key = getopt_long(count, arguments, "-B:I:Vc:d:e:f:hklo:p:qv", long_options,
                                     NULL)) != -1;) {
        int status = take_option(options, key, optarg);
        if (status != TRACE_GOES_ON)
            return status;
    }
    for (; optind < count; optind++)
        arena_push(&options->arena,
                   string_after(arguments[optind], "--") ? &options->compile.named_parameters
                                                         : &options->operands,
                   arguments[optind]);
    for (const char *const *name = (const char *[]){"CPATH", "C_INCLUDE_PATH", NULL}; *name; name++)
        if (getenv(*name))
            add_split(options, &options->compile.include_directories, getenv(*name), ":");
    options->probes.unsafe = options->compile.unsafe;
    options->session.debug_directories = options->probes.debug_directories;
    if (options->command && options->compile.pid)
        return trace_error("-c and -p cannot be given together");
    if (!options->program && !options->operands.count && !options->lists &&
        !options->shows_information)
        return check_option(options, '?', NULL);
    return TRACE_GOES_ON;
}

void trace_options_free(struct trace_options *options)
{
    if (options->has_filter)
        regfree(&options->filter);
    arena_free(&options->arena);
}
