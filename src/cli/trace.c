#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <wordexp.h>

#include "base/file.h"
#include "base/memory.h"
#include "cli/commands.h"
#include "cli/trace_options.h"
#include "lang/limits.h"
#include "system/privilege.h"
#include "trace/machine.h"

struct tracer {
    struct trace_options options;
    struct source source;
    struct text script, out;
    wordexp_t words;
    struct child child;
    struct probes *probes;
    struct environment environment;
    struct program program;
};

static int write_out(struct text *out)
{
    bool is_written = file_write_all(STDOUT_FILENO, out->bytes, out->length);
    out->length = 0;
    return is_written ? 0 : trace_error("cannot write the output: %s", strerror(errno));
}

static bool read_script(struct tracer *tracer, struct failure *failure)
{
    struct trace_options *options = &tracer->options;
    string_vector *parameters = &options->compile.parameters;
    const char *path = options->program ? NULL : options->operands.items[0];
    bool is_piped = path && string_equal(path, "-");
    *parameters = options->operands;
    if (!path) {
        text_append(&tracer->script, options->program);
    } else if (is_piped ? file_read_descriptor(STDIN_FILENO, LIMIT_SCRIPT_BYTES, &tracer->script)
                        : file_read_at(AT_FDCWD, path, LIMIT_SCRIPT_BYTES, &tracer->script)) {
        parameters->items++;
        parameters->count--;
    } else {
        return errno == EFBIG ? fail(failure, "%s: a script can have at most %d bytes", path,
                                     LIMIT_SCRIPT_BYTES)
                              : fail(failure, "failed to open file '%s': %m", path);
    }
    tracer->source = (struct source){path && !is_piped ? path : "stdin",
                                     text_string(&tracer->script), tracer->script.length};
    options->compile.source = &tracer->source;
    return true;
}

static bool hold_command(struct tracer *tracer, struct failure *failure)
{
    struct trace_options *options = &tracer->options;
    options->session.child = &tracer->child;
    if (!options->command)
        return true;
    int error = wordexp(options->command, &tracer->words, WRDE_NOCMD);
    if (error || tracer->words.we_wordc == 0)
        return fail(failure,
                    "-c takes one command, split into words as a shell would, and this %s.\n"
                    "For pipes, redirections and the like, write: -c \"sh -c '...'\"",
                    !error                 ? "is empty"
                    : error == WRDE_SYNTAX ? "has a quote that is not closed"
                                           : "has more than words");
    if (!child_hold(&tracer->child, tracer->words.we_wordv, failure))
        return false;
    if (access(tracer->child.path, X_OK) != 0)
        return fail(failure, "cannot run %s: %m", tracer->child.name);
    options->compile.child_pid = options->probes.child_pid = tracer->child.pid;
    options->probes.child_path = tracer->child.path;
    return true;
}

/* A macro that is expanded many times would give its warning as often. */
static void print_diagnostics(const struct tracer *tracer, const struct diagnostics *diagnostics,
                              bool has_failed)
{
    enum { MOST_WARNINGS = 100 };
    AUTO_TEXT struct text out = {0};
    struct arena arena = {0};
    struct table seen = {0};
    vector_each (warning, &diagnostics->warnings) {
        const char *key = arena_format(&arena, "%p %u %s", (const void *)warning->span.source,
                                       warning->span.start, warning->message);
        if (!tracer->options.session.shows_warnings || table_get(&seen, key) ||
            seen.count >= MOST_WARNINGS)
            continue;
        table_set(&arena, &seen, key, &seen);
        diagnostic_write(&out, warning, tracer->options.session.pointer);
    }
    if (has_failed)
        diagnostic_write(&out, &diagnostics->error, tracer->options.session.pointer);
    fputs(text_string(&out), stderr);
    arena_free(&arena);
}

static bool compile_script(struct tracer *tracer)
{
    struct compile_options *options = &tracer->options.compile;
    struct diagnostics diagnostics;
    tracer->environment = probes_environment(tracer->probes);
    options->environment = &tracer->environment;
    options->only_finds_targets = tracer->options.lists;
    options->dump = &tracer->out;
    bool is_compiled = compile(options, &tracer->program, &diagnostics);
    write_out(&tracer->out);
    print_diagnostics(tracer, &diagnostics, !is_compiled);
    return is_compiled;
}

static int list_patterns(struct tracer *tracer)
{
    const string_vector *operands = &tracer->options.operands;
    const char *patterns = operands->count ? operands->items[0] : "*";
    struct failure failure;
    if (string_ends_with(patterns, ".bt"))
        fprintf(stderr,
                "WARNING: It appears that '%s' is a filename but the file does not exist. Treating "
                "'%s' as a search pattern.\n",
                patterns, patterns);
    bool is_listed =
        probes_list(tracer->probes, patterns, tracer->options.is_verbose, &tracer->out, &failure);
    int status = write_out(&tracer->out);
    return is_listed || string_ends_with(patterns, ".bt") ? status
                                                          : trace_error("%s", failure.message);
}

static int list_script(struct tracer *tracer)
{
    vector_each (unit, &tracer->program.units)
        vector_each (target, &unit->targets)
            probes_list_target(tracer->probes, *target, tracer->options.is_verbose, &tracer->out);
    return write_out(&tracer->out);
}

static int run_script(struct tracer *tracer)
{
    struct trace_options *options = &tracer->options;
    struct failure failure;
    if (tracer->program.probe_count == 0) {
        fputs("No probes to attach\n", stderr);
        return 1;
    }
    if (!privilege_check_tracing(&failure))
        return trace_error("%s", failure.message);
    if (options->output &&
        (options->session.output =
             open(options->output, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) < 0)
        return trace_error("cannot write to %s: %s", options->output, strerror(errno));
    int status = session_run(&tracer->program, tracer->probes, &options->session);
    if (options->output && close(options->session.output) != 0)
        return trace_error("cannot write to %s: %s", options->output, strerror(errno));
    return status;
}

static int run(struct tracer *tracer)
{
    struct trace_options *options = &tracer->options;
    struct failure failure;
    bool has_script = !options->shows_information &&
                      (options->program || !options->lists ||
                       (options->operands.count && access(options->operands.items[0], F_OK) == 0));
    if ((has_script && !read_script(tracer, &failure)) || !hold_command(tracer, &failure) ||
        !machine_describe(&options->compile, &failure))
        return trace_error("%s", failure.message);
    tracer->probes = probes_open(&options->probes);
    if (options->shows_information) {
        probes_write_features(tracer->probes, &tracer->out);
        return write_out(&tracer->out);
    }
    if (!has_script)
        return list_patterns(tracer);
    if (!compile_script(tracer))
        return 1;
    return options->lists ? list_script(tracer) : run_script(tracer);
}

int command_trace(int count, char **arguments)
{
    struct tracer tracer = {0};
    int status = trace_options_parse(&tracer.options, count, arguments);
    if (status == TRACE_GOES_ON)
        status = run(&tracer);
    /* As in bpftrace, a command that outlives the script is asked to end, and not waited for. */
    if (tracer.child.pid)
        kill(tracer.child.pid, SIGTERM);
    if (tracer.probes)
        probes_close(tracer.probes);
    program_free(&tracer.program);
    wordfree(&tracer.words);
    text_free(&tracer.script);
    text_free(&tracer.out);
    trace_options_free(&tracer.options);
    return status;
}
