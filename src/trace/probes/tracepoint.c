/* tracepoint: the kernel's static events, with the fields that tracefs describes. */
#include <errno.h>
#include <sched.h>
#include <string.h>

#include "base/memory.h"
#include "base/pattern.h"
#include "trace/probes/attach.h"
#include "trace/probes/event_types.h"
#include "trace/probes/kernel_files.h"
#include "trace/probes/system_calls.h"

/* See system_calls.h. Entries and exits are apart, as they have the same keys. */
static const struct family dispatched_families[2];

static bool is_dispatched(const struct family *family)
{
    return family != &tracepoint_family;
}

/* A target's details are its "category:name". */
static bool read_event_file(struct probes *probes, const char *event, const char *file,
                            struct text *contents, struct failure *failure)
{
    const char *colon = strchr(event, ':');
    AUTO_FREE char *path =
        memory_format("events/%.*s/%s/%s", (int)(colon - event), event, colon + 1, file);
    return kernel_files_read(probes, path, contents, failure);
}

static const char *suggest(struct probes *probes, const string_vector *events, const char *wanted)
{
    struct nearest whole = {.wanted = wanted};
    const char *name = strchr(wanted, ':') + 1;
    vector_each (event, events) {
        if (string_equal(strchr(*event, ':') + 1, name))
            return arena_format(&probes->arena, "Did you mean '%s'?", *event);
        nearest_offer(&whole, *event);
    }
    const char *hint = nearest_hint(&whole, &probes->arena);
    return hint ? hint : "sonde -l 'tracepoint:*' lists them. A module's appear once it is loaded.";
}

/* Actions on one event become one program, so the first to name it settles how it is attached. */
static void add_event(struct probes *probes, struct search *search, const char *event,
                      bool is_one_of_many)
{
    struct table *chosen = probes_state(probes, "tracepoints", sizeof *chosen, NULL);
    const struct family *family = table_get(chosen, event);
    struct system_call call = {0};
    bool can_dispatch = (family ? is_dispatched(family) : is_one_of_many) &&
                        system_calls_find(probes, event, &call);
    family = can_dispatch ? &dispatched_families[call.is_exit] : &tracepoint_family;
    table_set(&probes->arena, chosen, event, (void *)family);
    search_add(probes, search, family, (void *)event, "%s", event)->key = call.number;
}

static enum search_outcome find_matches(struct probes *probes, const struct family *family,
                                        struct search *search, const char *pattern)
{
    struct failure failure;
    const string_vector *events = kernel_files_events(probes, &failure);
    if (!events)
        return search_lack(probes, search, failure.message);
    string_vector matches = {0};
    size_t calls = 0;
    vector_each (event, events)
        if (pattern_matches(pattern, *event)) {
            arena_push(&probes->arena, &matches, *event);
            calls += string_after(*event, "syscalls:") != NULL;
        }
    vector_each (event, &matches)
        add_event(probes, search, *event, calls >= SYSTEM_CALLS_MANY && !probes->is_listing);
    if (!search->targets.count && !probes->is_listing)
        search->hint = suggest(probes, events, pattern);
    return search_conclude(probes, family, search);
}

static enum search_outcome find(struct probes *probes, const struct family *family,
                                struct search *search)
{
    const char *const *parts = search->parts.items;
    if (search->parts.count != 3 && (search->parts.count != 2 || !probes->is_listing))
        return search_refuse_form(probes, search, "tracepoint:CATEGORY:NAME");
    char *event = arena_format(&probes->arena, "%s:%s", search->parts.count == 3 ? parts[1] : "*",
                               parts[search->parts.count - 1]);
    AUTO_TEXT struct text state = {0};
    struct failure failure;
    /* Only an event that can be turned on has this file. */
    if (pattern_has_wildcard(event) || strchr(event, '/') ||
        !read_event_file(probes, event, "enable", &state, &failure))
        return find_matches(probes, family, search, event);
    add_event(probes, search, event, false);
    return SEARCH_FOUND;
}

static bool read_fields(struct probes *probes, const char *event, event_field_vector *fields,
                        struct failure *failure)
{
    AUTO_TEXT struct text format = {0};
    if (!read_event_file(probes, event, "format", &format, failure))
        return false;
    if (!event_format_parse(&probes->arena, text_string(&format), fields))
        return fail(failure, "cannot make sense of the format of tracepoint %s", event);
    /* Newer kernels add the data behind a system call's pointers, but not for BPF programs. */
    while (string_after(event, "syscalls:") && fields->count &&
           fields->items[fields->count - 1].storage != FIELD_VALUE)
        fields->count--;
    return true;
}

static const struct signature *describe(struct probes *probes, const struct target *target,
                                        struct failure *failure)
{
    const char *event = target->details;
    event_field_vector fields = {0};
    if (!read_fields(probes, event, &fields, failure))
        return NULL;
    struct signature *signature = arena_new(&probes->arena, struct signature);
    signature->has_named = true;
    if (is_dispatched(family_of(target)))
        signature->why_no_context = "A wide wildcard of system calls has no records. Use args.";
    vector_each (field, &fields) {
        struct argument argument = event_field_argument(probes, field);
        if (is_dispatched(family_of(target)))
            system_calls_relocate(event, &argument);
        arena_push(&probes->arena, &signature->named, argument);
        if (strstr(event, "syscalls:sys_exit") && string_equal(field->name, "ret"))
            signature->result = (struct argument){.name = "retval",
                                                  .type = type_integer(WORD_SIZE, true),
                                                  .location = argument.location};
    }
    return signature;
}

static void list_arguments(struct probes *probes, const struct target *target, struct text *out)
{
    event_field_vector fields = {0};
    struct failure ignored;
    if (read_fields(probes, target->details, &fields, &ignored))
        vector_each (field, &fields)
            text_printf(out, "    %s\n", field->declaration);
}

static bool attach_one(struct probes *probes, const struct attach_job *job,
                       const struct target *target, int program, struct failure *failure)
{
    AUTO_TEXT struct text id = {0};
    if (!read_event_file(probes, target->details, "id", &id, failure))
        return attach_tolerate(job, target, failure);
    /* The program runs on every CPU, whichever the event is for. */
    struct event_request request = {.attributes = {.type = PERF_TYPE_TRACEPOINT,
                                                   .config = strtoull(text_string(&id), NULL, 10)},
                                    .pid = -1,
                                    .cpu = sched_getcpu()};
    return attach_perf_event(probes, target, program, &request) ||
           attach_tolerate_errno(job, target, failure);
}

static bool attach(struct probes *probes, const struct attach_job *job, struct failure *failure)
{
    AUTO_CLOSE int program = attach_load(job, BPF_PROG_TYPE_TRACEPOINT, 0, failure);
    if (program < 0)
        return false;
    vector_each (target, &job->targets)
        if (!attach_one(probes, job, *target, program, failure))
            return false;
    return true;
}

/* A result of 0 would hide the event from perf. */
const struct family tracepoint_family = {
    .traits = {.name = "tracepoint", .context = CONTEXT_DATA, .has_cookie = true, .result_code = 1},
    .aliases = {"t"},
    .is_listed = true,
    .find = find,
    .describe = describe,
    .attach = attach,
    .list_arguments = list_arguments,
};

#define DISPATCHED_FAMILY                                                                          \
    {                                                                                              \
        .traits = {.name = "tracepoint", .context = CONTEXT_DATA, .key = &system_calls_number},    \
        .describe = describe, .attach = system_calls_attach, .list_arguments = list_arguments      \
    }

static const struct family dispatched_families[2] = {DISPATCHED_FAMILY, DISPATCHED_FAMILY};
