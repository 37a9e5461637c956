/* Does what each event from the ring asks for. */
#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/file.h"
#include "base/memory.h"
#include "trace/session.h"

enum { FLUSH_SIZE = 64 << 10 };

void session_fail(struct session *session, struct span span, const struct failure *failure)
{
    printer_diagnose(&session->printer,
                     &(struct diagnostic){SEVERITY_ERROR, span, failure->message, NULL});
    session->has_failed = true;
}

static bool test_run(struct session *session, size_t unit, struct bpf_test_run_opts *options)
{
    struct failure failure;
    if (bpf_prog_test_run_opts(session->descriptors[unit], options) == 0)
        return true;
    failure_set(&failure, "cannot run this probe: %m");
    session_fail(session, session->program->units.items[unit].span, &failure);
    return false;
}

bool session_run_unit(struct session *session, size_t unit)
{
    LIBBPF_OPTS(bpf_test_run_opts, options);
    return test_run(session, unit, &options);
}

bool session_repeat_unit(struct session *session, size_t unit, uint32_t runs, uint64_t *average_ns)
{
    char packet[64] = {0};
    LIBBPF_OPTS(bpf_test_run_opts, options, .data_in = packet, .data_size_in = sizeof packet,
                .repeat = (int)runs);
    bool has_run = test_run(session, unit, &options);
    *average_ns = options.duration;
    return has_run;
}

/* Text goes straight to the output; for JSON it is gathered first, then quoted by end_text. */
static struct text *begin_text(struct session *session)
{
    session->line.length = 0;
    return session->printer.is_json ? &session->line : &session->printer.out;
}

static void end_text(struct session *session, const char *type)
{
    if (!session->printer.is_json)
        return;
    struct json json = printer_begin_json(&session->printer, type);
    json_key(&json, "data");
    json_string_bytes(&json, session->line.bytes, session->line.length);
    printer_end_json(&json);
}

static bool is_escaped(const struct session *session)
{
    return session->printer.is_terminal && !session->printer.is_json;
}

static void handle_printf(struct session *session, const struct event *event, const char *payload)
{
    print_formatted(&session->printer, begin_text(session), event, payload, is_escaped(session));
    end_text(session, "printf");
}

static void end_located_json(struct json *json, struct span span)
{
    struct position position = span_position(span);
    json_field_string(json, "filename", span.source->name);
    json_field_unsigned(json, "line", position.line);
    json_field_unsigned(json, "col", position.column);
    printer_end_json(json);
}

static void handle_message(struct session *session, const struct event *event, const char *payload)
{
    bool is_error = event->kind == EVENT_ERRORF;
    session->line.length = 0;
    session->error_count += is_error;
    print_formatted(&session->printer, &session->line, event, payload, false);
    if (!session->printer.is_json) {
        printer_diagnose(&session->printer,
                         &(struct diagnostic){is_error ? SEVERITY_ERROR : SEVERITY_WARNING,
                                              event->span, text_string(&session->line), NULL});
    } else if (is_error || session->printer.shows_warnings) {
        struct json json = printer_begin_json(&session->printer, is_error ? "errorf" : "warnf");
        json_field_string(&json, "msg", text_string(&session->line));
        end_located_json(&json, event->span);
    }
}

static void handle_helper_failure(struct session *session, const struct event *event,
                                  const char *payload)
{
    const int64_t *words = (const int64_t *)payload;
    bool is_read = event->kind == EVENT_FAILED_READ;
    int64_t result = is_read ? words[0] : 0;
    AUTO_FREE char *helper =
        is_read ? memory_format("probe_read_%s%s", words[1] < 0 ? "kernel" : "user", event->text)
                : memory_copy_string("map_lookup_elem");
    const char *cause =
        is_read ? strerror((int)-result) : "Can't lookup map element because it does not exist.";
    if (session->printer.is_json) {
        struct json json = printer_begin_json(&session->printer, "helper_error");
        json_field_string(&json, "msg", cause);
        json_field_string(&json, "helper", helper);
        json_field_signed(&json, "retcode", result);
        end_located_json(&json, event->span);
        return;
    }
    AUTO_FREE char *message =
        memory_format("%s\nAdditional Info - helper: %s, retcode: %d", cause, helper, (int)result);
    printer_diagnose(&session->printer,
                     &(struct diagnostic){SEVERITY_WARNING, event->span, message, NULL});
}

static void handle_system(struct session *session, const struct event *event, const char *payload)
{
    struct failure failure;
    printer_flush(&session->printer);
    if (print_command_output(&session->printer, begin_text(session), event, payload, &failure))
        end_text(session, "syscall");
    else
        session_fail(session, event->span, &failure);
    printer_flush(&session->printer);
}

/* A file that cannot be read, such as that of a process that has gone, does not end the script. */
static void handle_cat(struct session *session, const struct event *event, const char *payload)
{
    AUTO_TEXT struct text path = {0};
    print_formatted(&session->printer, &path, event, payload, false);
    AUTO_TEXT struct text contents = {0};
    size_t most = session->program->settings.max_cat_bytes;
    if (!file_read_at(AT_FDCWD, text_string(&path), most, &contents) && errno != EFBIG) {
        AUTO_FREE char *message =
            memory_format("failed to open file '%s' (%m)", text_string(&path));
        printer_diagnose(&session->printer,
                         &(struct diagnostic){SEVERITY_ERROR, .message = message});
        return;
    }
    size_t length = contents.length < most ? contents.length : most;
    if (is_escaped(session))
        escape_lines(begin_text(session), text_string(&contents), length);
    else
        text_append_bytes(begin_text(session), text_string(&contents), length);
    end_text(session, "cat");
}

static void handle_time(struct session *session, const struct event *event, const char *payload)
{
    (void)payload;
    print_time(begin_text(session), event->text, clock_ns(CLOCK_REALTIME));
    end_text(session, "time");
}

static void handle_print(struct session *session, const struct event *event, const char *payload)
{
    struct printer *printer = &session->printer;
    const struct type *type = type_members(event->payload)->fields.items[0].type;
    if (!printer->is_json) {
        print_value(printer, &printer->out, type, payload,
                    (struct style){.is_escaped = is_escaped(session)});
        text_append_char(&printer->out, '\n');
        return;
    }
    struct json json = printer_begin_json(printer, "value");
    json_key(&json, "data");
    print_json_value(printer, &json, type, payload);
    printer_end_json(&json);
}

static void handle_join(struct session *session, const struct event *event, const char *payload)
{
    const struct field *fields = type_members(event->payload)->fields.items;
    struct text *out = begin_text(session);
    for (uint64_t i = 1; i <= *(const uint64_t *)payload; i++) {
        text_append(out, i > 1 ? event->text : "");
        if (i > JOIN_MOST)
            text_append(out, session->program->settings.str_trunc_trailer);
        else
            print_value(&session->printer, out, fields[i].type, payload + fields[i].offset,
                        (struct style){.is_escaped = is_escaped(session)});
    }
    text_append(out, session->printer.is_json ? "" : "\n");
    end_text(session, "join");
}

static void visit_map(struct session *session, const struct event *event, struct map_order order,
                      bool shows_unset)
{
    const struct map *map = event->map;
    struct snapshot snapshot = {0};
    struct failure failure;
    if (!snapshot_take(&snapshot, &session->resources, map, order.epoch, event->ending, &failure))
        session_fail(session, event->span, &failure);
    if (shows_unset && !map->key && snapshot.entries.count == 0)
        arena_push(&snapshot.arena, &snapshot.entries,
                   {NULL, arena_allocate(&snapshot.arena, map->value_size)});
    if (event->prints)
        print_map(&session->printer, map, &snapshot, order.top, order.divisor);
    arena_free(&snapshot.arena);
}

static void handle_map(struct session *session, const struct event *event, const char *payload)
{
    visit_map(session, event, *(const struct map_order *)payload,
              event->map->aggregation < AGGREGATE_HISTOGRAM);
    if (event->prints)
        session_warn_if_incomplete(session, event->map);
}

void session_print_maps(struct session *session)
{
    text_append(&session->printer.out, session->printer.is_json ? "" : "\n\n");
    vector_each (map, &session->program->maps)
        visit_map(session, &(struct event){EVENT_MAP, .map = *map, .prints = true},
                  (struct map_order){.epoch = UINT64_MAX}, false);
}

static void handle_unwatch(struct session *session, const struct event *event, const char *payload)
{
    (void)event;
    probes_remove_watchpoint(session->probes, *(const uint64_t *)payload);
}

static void handle_record(void *self, const void *record)
{
    static void (*const handlers[EVENT_EXIT + 1])(struct session *, const struct event *,
                                                  const char *) = {
        [EVENT_PRINTF] = handle_printf,   [EVENT_ERRORF] = handle_message,
        [EVENT_WARNF] = handle_message,   [EVENT_SYSTEM] = handle_system,
        [EVENT_CAT] = handle_cat,         [EVENT_TIME] = handle_time,
        [EVENT_PRINT] = handle_print,     [EVENT_JOIN] = handle_join,
        [EVENT_MAP] = handle_map,         [EVENT_FAILED_READ] = handle_helper_failure,
        [EVENT_UNWATCH] = handle_unwatch, [EVENT_MISSING_KEY] = handle_helper_failure};
    struct session *session = self;
    const struct event *event = &session->program->events.items[*(const uint64_t *)record];
    if (event->kind == EVENT_SYSTEM && session->abandons_commands) {
        session->abandoned_commands++;
        return;
    }
    if (handlers[event->kind])
        handlers[event->kind](session, event, (const char *)record + WORD_SIZE);
    if (session->printer.out.length > FLUSH_SIZE)
        printer_flush(&session->printer);
    /* A backlog of commands could take hours, and Ctrl-C must not wait for it. */
    if (event->kind == EVENT_SYSTEM && session_take_signals(session))
        session->abandons_commands = true;
}

size_t session_drain(struct session *session)
{
    return ring_drain(&session->resources.ring, handle_record, session);
}
