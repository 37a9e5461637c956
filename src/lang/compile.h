/* The compiler's door: a script in, a program out. */
#pragma once

#include "lang/environment.h"
#include "lang/program.h"

enum dump_stage { DUMP_SYNTAX = 1, DUMP_TYPES = 2, DUMP_IR = 4, DUMP_CODE = 8 };

struct compile_options {
    const struct source *source;
    const struct environment *environment;
    const struct files *files;
    string_vector parameters;       /* $1 and on */
    string_vector named_parameters; /* as given: "--name" or "--name=value" */
    string_vector includes, include_directories;
    char *const *variables; /* as environ */

    uint32_t cpu_count;
    uint32_t pid, child_pid;                            /* -p and -c, or 0 */
    uint64_t pid_namespace_device, pid_namespace_inode; /* 0 in the initial namespace */
    bool unsafe;
    bool reports_each_failure; /* -k */
    enum phase mode;           /* PHASE_LIVE, PHASE_TEST or PHASE_BENCH */
    /* --probe-filter; may be NULL. */
    bool (*wants_probe)(const void *self, const char *name);
    const void *self;

    bool only_finds_targets; /* for -l: each unit then has targets and no code */
    unsigned dump_stages;
    struct text *dump;
};

/*
 * On failure diagnostics->error says why. Either way there may be warnings, which live in the
 * program, so it is always to be freed.
 */
bool compile(const struct compile_options *options, struct program *program,
             struct diagnostics *diagnostics);
void program_free(struct program *program);
