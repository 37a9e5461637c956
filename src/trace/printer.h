/* Everything that a running script prints, as text or JSON, in bpftrace's formats. */
#pragma once

#include <time.h>

#include "base/table.h"
#include "lang/program.h"
#include "output/json.h"
#include "trace/snapshot.h"
#include "trace/symbols.h"

struct printer {
    const struct program *program;
    struct symbols *symbols;
    int descriptor;
    bool is_json, is_terminal;
    bool is_held; /* nothing is written until this is cleared */
    bool shows_warnings;
    char pointer; /* starts the mark under a diagnostic's span */
    int write_error;
    struct text out, work;
    struct arena arena;
    struct table names; /* of users and cgroups, which are slow to find */
};

/* printer.c */
void printer_flush(struct printer *printer);
void printer_free(struct printer *printer);
/* Goes to stderr, after what has been printed so far. */
void printer_diagnose(struct printer *printer, const struct diagnostic *diagnostic);
/* Writes {"type": TYPE and leaves the object open. */
struct json printer_begin_json(struct printer *printer, const char *type);
void printer_end_json(struct json *json);

/* print_value.c */
struct style {
    bool is_escaped; /* for a terminal */
    bool is_compact; /* for a key in JSON */
};

uint64_t value_read_integer(const struct type *type, const void *bytes);
void print_value(struct printer *printer, struct text *out, const struct type *type,
                 const void *bytes, struct style style);
/* A tuple without its parentheses. */
void print_key(struct printer *printer, struct text *out, const struct type *type,
               const void *bytes, struct style style);
void print_json_value(struct printer *printer, struct json *json, const struct type *type,
                      const void *bytes);
void print_buffer(struct text *out, const void *bytes, char letter);

/* print_format.c */
void print_formatted(struct printer *printer, struct text *out, const struct event *event,
                     const char *payload, bool is_escaped);
/* Runs the event's command, in which traced text is only ever an argument, and appends its output.
 */
bool print_command_output(struct printer *printer, struct text *out, const struct event *event,
                          const char *payload, struct failure *failure);
/* As strftime(3), with %f for microseconds. */
void print_time(struct text *out, const char *format, uint64_t real_ns);
uint64_t time_to_real(uint64_t ns, clockid_t clock);

/* print_map.c */
void print_map(struct printer *printer, const struct map *map, struct snapshot *snapshot,
               uint64_t top, uint64_t divisor);
/* The number that an aggregation's two words stand for. */
uint64_t aggregate_result(enum aggregation aggregation, bool is_signed, const uint64_t *words);

/* print_series.c: `last` is the latest interval of any key. */
void print_series(struct printer *printer, struct json *json, const struct map *map,
                  const struct series_interval *intervals, uint64_t last);
