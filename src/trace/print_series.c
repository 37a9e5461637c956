/* A time series, as a graph with a line for each interval. */
#include <string.h>

#include "base/clock.h"
#include "lang/type_rules.h"
#include "trace/printer.h"

enum { GRAPH_WIDTH = 53 };

__extension__ typedef __int128 wide;

struct graph {
    const struct map *map;
    const struct series_interval *intervals;
    uint64_t first, last; /* numbers of intervals */
    wide least, most;
    int digits; /* of the fraction of a second */
};

static bool value_at(const struct graph *graph, uint64_t number, wide *value)
{
    const struct series_shape *shape = &graph->map->series;
    const struct series_interval *interval =
        &graph->intervals[(number - 1) % shape->interval_count];
    bool is_signed = graph->map->value->is_signed;
    uint64_t result = aggregate_result(shape->reduction, is_signed, &interval->value);
    *value = is_signed ? (wide)(int64_t)result : (wide)result;
    return interval->number == number;
}

static void write_number(struct text *out, wide value)
{
    text_append(out, value < 0 ? "-" : "");
    text_append_unsigned(out, (uint64_t)(value < 0 ? -value : value));
}

/* TAI is ahead of UTC by whole seconds. */
static void write_start(struct text *out, const struct graph *graph, uint64_t number,
                        const char *format, int digits)
{
    uint64_t ahead = clock_ns(CLOCK_TAI) - clock_ns(CLOCK_REALTIME) + NS_PER_SECOND / 2;
    uint64_t start =
        (number - 1) * graph->map->series.interval_ns - ahead / NS_PER_SECOND * NS_PER_SECOND;
    print_time(out, format, start);
    text_printf(out, ".%09u", (unsigned)(start % NS_PER_SECOND));
    out->length -= 9 - digits + (digits == 0);
}

static void write_scale(struct text *out, const struct graph *graph, size_t indent)
{
    AUTO_TEXT struct text most = {0};
    write_number(&most, graph->most);
    text_repeat(out, ' ', indent);
    size_t start = out->length;
    write_number(out, graph->least);
    text_repeat(out, ' ', GRAPH_WIDTH - (out->length - start) - most.length);
    text_printf(out, "%s\n", text_string(&most));
}

static void write_axis(struct text *out, const char *heading, size_t indent, char end)
{
    text_printf(out, "%-*s%c", (int)indent, heading, end);
    text_repeat(out, '_', GRAPH_WIDTH - 2);
    text_printf(out, "%c\n", end);
}

static size_t column_of(const struct graph *graph, wide value)
{
    return (size_t)((value - graph->least) * (GRAPH_WIDTH - 1) / (graph->most - graph->least));
}

static void write_line(struct text *out, const struct graph *graph, uint64_t number)
{
    char line[GRAPH_WIDTH];
    wide value;
    bool is_known = value_at(graph, number, &value);
    memset(line, ' ', sizeof line);
    line[0] = line[GRAPH_WIDTH - 1] = '|';
    if (graph->least < 0 && graph->most > 0)
        line[column_of(graph, 0)] = '.';
    if (is_known)
        line[column_of(graph, value)] = '*';
    write_start(out, graph, number, "%H:%M:%S", graph->digits);
    text_printf(out, " %.*s %s", GRAPH_WIDTH, line, is_known ? "" : "-");
    if (is_known)
        write_number(out, value);
    text_append_char(out, '\n');
}

static void write_graph(struct text *out, struct graph *graph)
{
    static const char *const headings[] = {"hh:mm:ss", "hh:mm:ss.ms", "hh:mm:ss.us", "hh:mm:ss.ns"};
    for (uint64_t unit = NS_PER_SECOND; graph->map->series.interval_ns % unit; unit /= 1000)
        graph->digits += 3;
    size_t indent = strlen("hh:mm:ss ") + graph->digits + (graph->digits > 0);
    if (graph->least == graph->most) {
        graph->least -= graph->least != 0;
        graph->most += graph->most < UINT64_MAX;
    }
    write_scale(out, graph, indent);
    write_axis(out, headings[graph->digits / 3], indent, '|');
    for (uint64_t number = graph->first; number <= graph->last; number++)
        write_line(out, graph, number);
    write_axis(out, "", indent, 'v');
    write_scale(out, graph, indent);
}

static void write_json(struct printer *printer, struct json *json, const struct graph *graph)
{
    wide value;
    json_begin_array(json);
    for (uint64_t number = graph->first; number && number <= graph->last; number++) {
        if (!value_at(graph, number, &value))
            continue;
        AUTO_TEXT struct text start = {0};
        write_start(&start, graph, number, "%Y-%m-%d %H:%M:%S", 9);
        json_begin_object(json);
        json_field_string(json, "interval_start", text_string(&start));
        json_key(json, "value");
        print_json_value(printer, json, value < 0 ? &type_int64 : &type_uint64,
                         &(uint64_t){(uint64_t)value});
        json_end_object(json);
    }
    json_end_array(json);
}

void print_series(struct printer *printer, struct json *json, const struct map *map,
                  const struct series_interval *intervals, uint64_t last)
{
    struct graph graph = {map, intervals, .last = last};
    wide value;
    for (uint64_t number = last; number && last - number < map->series.interval_count; number--) {
        if (!value_at(&graph, number, &value))
            continue;
        graph.least = !graph.first || value < graph.least ? value : graph.least;
        graph.most = !graph.first || value > graph.most ? value : graph.most;
        graph.first = number;
    }
    if (json)
        write_json(printer, json, &graph);
    else if (graph.first)
        write_graph(&printer->out, &graph);
}
