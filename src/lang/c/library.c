#include "lang/c/library.h"

#include "lang/c/built_in.h"
#include "lang/c/declarations.h"
#include "lang/c/macros.h"

struct c_definitions *c_library_new(const struct c_options *options)
{
    struct c_definitions *library = c_definitions_new(options);
    library->is_library = true;
    return library;
}

void c_request_from_library(struct c_definitions *unit, struct c_request request)
{
    if (!unit->library) {
        struct c_options options = unit->options;
        options.include_directories = c_system_directories(unit->arena);
        unit->library = c_library_new(&options);
    }
    if (!c_is_in_header(unit)) {
        unit->includes_kernel |= c_is_kernel_header(request.name);
        c_define_for_script(unit, request.name);
    }
    request.is_quoted = request.is_next = false;
    arena_push(unit->arena, &unit->requests, request);
}

struct c_definitions *c_library(struct c_definitions *unit)
{
    while (unit->requests_done < unit->requests.count)
        c_library_read(unit->library, unit->requests.items[unit->requests_done++]);
    return unit->library;
}

/* Runs the job, and returns whether it ended without an error. */
static bool attempt(struct c_definitions *library, void (*job)(struct c_definitions *, void *),
                    void *argument)
{
    struct diagnostics *diagnostics = library->options.diagnostics;
    jmp_buf escape, *outer = diagnostics->escape;
    diagnostics->escape = &escape;
    if (setjmp(escape)) {
        diagnostics->escape = outer;
        library->conditionals.count = library->packings.count = library->packing = 0;
        c_reset(library);
        return false;
    }
    job(library, argument);
    diagnostics->escape = outer;
    return true;
}

static void read_request(struct c_definitions *library, void *argument)
{
    const struct c_request *request = argument;
    library->span = request->span;
    c_predefine(library);
    c_open_header(library, *request);
    c_parse_open_header(library);
}

void c_library_read(struct c_definitions *library, struct c_request request)
{
    if (attempt(library, read_request, &request))
        return;
    struct diagnostics *diagnostics = library->options.diagnostics;
    struct span place = diagnostics->error.span;
    diagnose_warning(diagnostics, request.span, "Only part of <%s> could be read: %s:%u: %s",
                     request.name, place.source ? place.source->name : request.name,
                     place.source ? span_position(place).line : 1, diagnostics->error.message);
}

struct evaluation {
    struct c_token name;
    struct c_value value;
};

static void evaluate(struct c_definitions *library, void *argument)
{
    struct evaluation *evaluation = argument;
    evaluation->value = c_evaluate_list(library, (c_token_vector){&evaluation->name, 1, 1});
}

bool c_library_constant(struct c_definitions *library, const char *name, struct c_value *value)
{
    struct evaluation evaluation = {.name = {.text = name, .length = strlen(name), .kind = C_WORD}};
    if (!table_get(&library->macros, name) && !table_get(&library->enumerators, name))
        return false;
    if (!attempt(library, evaluate, &evaluation))
        return false;
    const struct type *type = evaluation.value.type;
    if (!type_is_scalar(type))
        return false;
    *value = (struct c_value){evaluation.value.bits, type_integer(type->size, type->is_signed)};
    return true;
}
