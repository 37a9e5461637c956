/* The tracer's command line, which is bpftrace's. */
#pragma once

#include <regex.h>

#include "lang/compile.h"
#include "trace/session.h"

struct trace_options {
    struct arena arena;
    struct compile_options compile;
    struct probe_options probes;
    struct session_options session;
    const char *program, *command, *output;
    string_vector operands; /* the script's file unless there is -e, then its parameters */
    bool lists, is_verbose, shows_information;
    bool has_filter;
    regex_t filter;
};

enum { TRACE_GOES_ON = -1 };

/* Returns TRACE_GOES_ON, or the exit status once it has printed help or an error. */
int trace_options_parse(struct trace_options *options, int count, char **arguments);
void trace_options_free(struct trace_options *options);
/* Prints "ERROR: ..." as bpftrace does, and returns the exit status for it. */
__attribute__((format(printf, 1, 2))) int trace_error(const char *format, ...);
