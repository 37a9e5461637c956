#include "trace/symbols.h"

#include <inttypes.h>
#include <linux/bpf.h>
#include <string.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/memory.h"
#include "system/kernel_symbols.h"
#include "system/user/debug_info.h"
#include "system/user/demangle.h"
#include "system/user/user_symbols.h"

enum { CACHE_SIZE = 16 << 20, INDENT = 8 };

enum style { STYLE_NAME, STYLE_INDENTED, STYLE_FLUSH, STYLE_PERF };

/* One address to write. It is the key of the cache, so it has no padding. */
struct request {
    uint64_t address;
    uint64_t version; /* of the view */
    uint32_t code_end;
    uint16_t style, kind;
};

struct cached {
    size_t size;
    char bytes[];
};

struct symbols {
    struct symbol_options options;
    struct kernel_symbols *kernel;
    struct address_spaces spaces;
    /* Stacks share most of their frames, so the text of each is kept. */
    struct arena arena;
    struct table cache;
};

struct symbols *symbols_open(const struct symbol_options *options)
{
    struct symbols *symbols = memory_zeroed(1, sizeof *symbols);
    symbols->options = *options;
    symbols->kernel = kernel_symbols_open();
    address_spaces_open(&symbols->spaces);
    symbols->spaces.files.debug_directories = options->debug_directories;
    symbols->spaces.files.keeps_debug_info = options->show_debug_info;
    if (options->user)
        address_spaces_follow(&symbols->spaces, options->pid);
    return symbols;
}

int symbols_descriptor(const struct symbols *symbols)
{
    return symbols->spaces.events ? mapping_events_descriptor(symbols->spaces.events) : -1;
}

void symbols_update(struct symbols *symbols)
{
    if (symbols->spaces.events)
        mapping_events_acknowledge(symbols->spaces.events);
    address_spaces_update(&symbols->spaces);
}

uint64_t symbols_count_lost(const struct symbols *symbols)
{
    return symbols->spaces.events ? mapping_events_lost(symbols->spaces.events) : 0;
}

void symbols_close(struct symbols *symbols)
{
    kernel_symbols_close(symbols->kernel);
    address_spaces_close(&symbols->spaces);
    arena_free(&symbols->arena);
    free(symbols);
}

/* Whoever made a file chose the names in it, and a newline in one would forge a frame. */
static void write_untrusted(struct text *out, const char *string)
{
    escape_terminal(out, string, strlen(string));
}

static void write_function(const struct symbols *symbols, struct text *out, const char *name)
{
    AUTO_FREE char *plain = symbols->options.demangle ? demangle(name, true) : NULL;
    write_untrusted(out, plain ? plain : name);
}

static void start_line(struct text *out, const struct request *request)
{
    if (request->style == STYLE_PERF)
        text_printf(out, "\t%" PRIx64 " ", request->address);
    else if (request->style == STYLE_INDENTED)
        text_repeat(out, ' ', INDENT);
}

static void write_source(struct text *out, const struct source_frame *source)
{
    if (!source->file || !source->line)
        return;
    text_append_char(out, '@');
    write_untrusted(out, source->file);
    text_printf(out, ":%d", source->line);
}

/* Returns where in its source the function itself is. */
static struct source_frame write_inlined(struct symbols *symbols, struct text *out,
                                         const struct request *request,
                                         const struct user_place *place)
{
    source_frame_vector frames = {0};
    if (symbols->options.show_debug_info && place->binary && place->name)
        debug_info_frames(place->binary, place->link_address, &symbols->arena, &frames);
    struct source_frame own =
        frames.count ? frames.items[--frames.count] : (struct source_frame){0};
    vector_each (frame, &frames) {
        start_line(out, request);
        if (request->style != STYLE_PERF)
            text_append(out, "[inlined] ");
        write_function(symbols, out, frame->function);
        if (request->style == STYLE_PERF)
            text_append(out, " (inlined)");
        else
            write_source(out, frame);
        text_append_char(out, '\n');
    }
    return own;
}

static struct user_place find_place(struct symbols *symbols, const struct user_view *view,
                                    const struct request *request)
{
    if (view->newest)
        return user_symbols_find(&symbols->spaces, view, request->address, request->kind);
    struct kernel_symbol symbol;
    if (!kernel_symbols_at(symbols->kernel, request->address, &symbol))
        return (struct user_place){0};
    return (struct user_place){.name = symbol.name, .offset = symbol.offset};
}

static void render(struct symbols *symbols, struct text *out, const struct user_view *view,
                   const struct request *request)
{
    struct user_place place = find_place(symbols, view, request);
    struct source_frame source = {0};
    if (request->style != STYLE_NAME)
        source = write_inlined(symbols, out, request, &place);
    start_line(out, request);
    if (place.name)
        write_function(symbols, out, place.name);
    else
        text_printf(out, "0x%" PRIx64, request->address);
    if (request->style == STYLE_NAME)
        return;
    if (place.name) {
        text_append_char(out, '+');
        text_append_unsigned(out, place.offset);
    }
    if (request->style != STYLE_PERF) {
        write_source(out, &source);
    } else if (view->newest) {
        text_append(out, " (");
        write_untrusted(out, place.module ? place.module : "[unknown]");
        text_append_char(out, ')');
    }
    text_append_char(out, '\n');
}

static void write_address(struct symbols *symbols, struct text *out, const struct user_view *view,
                          uint64_t address, enum style style, enum address_kind kind)
{
    struct request request = {address, view->version, view->code_end, style, kind};
    const struct cached *known = table_find(&symbols->cache, &request, sizeof request);
    if (known) {
        text_append_bytes(out, known->bytes, known->size);
        return;
    }
    size_t start = out->length;
    render(symbols, out, view, &request);
    if (symbols->arena.total > CACHE_SIZE) {
        arena_free(&symbols->arena);
        symbols->cache = (struct table){0};
    }
    struct cached *added = arena_allocate(&symbols->arena, sizeof *added + out->length - start);
    added->size = out->length - start;
    memcpy(added->bytes, out->bytes + start, added->size);
    *table_place(&symbols->arena, &symbols->cache, &request, sizeof request) = added;
}

/* The kernel's has no lives, and a version that changes each second, as modules come and go. */
static struct user_view view_of(struct symbols *symbols, bool is_user, uint64_t process)
{
    if (!is_user)
        return (struct user_view){.version = ~(clock_ns(CLOCK_MONOTONIC_COARSE) / NS_PER_SECOND)};
    return user_symbols_view(&symbols->spaces, (pid_t)process, process >> 32);
}

void symbols_write_name(struct symbols *symbols, struct text *out, struct symbol_value symbol)
{
    struct user_view view = view_of(symbols, symbol.process != PROCESS_KERNEL, symbol.process);
    write_address(symbols, out, &view, symbol.address, STYLE_NAME, ADDRESS_OF_ANYTHING);
}

static void write_build_id(struct text *out, const struct bpf_stack_build_id *frame)
{
    if (frame->status == BPF_STACK_BUILD_ID_VALID) {
        for (size_t i = 0; i < sizeof frame->build_id; i++)
            text_printf(out, "%02x", frame->build_id[i]);
        text_append_char(out, ' ');
    }
    text_printf(out, "0x%llx\n", frame->offset);
}

void symbols_write_stack(struct symbols *symbols, struct text *out, const struct type *type,
                         const struct stack_value *stack, bool indent)
{
    enum stack_mode mode = type->stack_mode;
    size_t frame_size = mode == STACK_BUILD_ID ? sizeof(struct bpf_stack_build_id) : WORD_SIZE;
    size_t count = stack->length > 0 ? (size_t)stack->length / frame_size : 0;
    count = count < type->count ? count : type->count;
    bool is_user = type->is_user && count && (mode == STACK_BPFTRACE || mode == STACK_PERF);
    struct user_view view = view_of(symbols, is_user, stack->process);
    enum style style = mode == STACK_PERF ? STYLE_PERF : indent ? STYLE_INDENTED : STYLE_FLUSH;

    text_append_char(out, '\n');
    for (size_t i = 0; i < count; i++) {
        if (mode == STACK_BUILD_ID)
            write_build_id(out, (const struct bpf_stack_build_id *)stack->frames + i);
        else if (mode == STACK_RAW)
            text_printf(out, "%" PRIx64 "\n", stack->frames[i]);
        else
            write_address(symbols, out, &view, stack->frames[i], style,
                          i && is_user ? ADDRESS_OF_RETURN : ADDRESS_OF_CODE);
    }
}
