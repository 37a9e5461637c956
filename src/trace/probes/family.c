#include "trace/probes/family.h"

#include <string.h>

#include "base/memory.h"
#include "base/pattern.h"
#include "system/architecture.h"

/* In the order of a listing. */
const struct family *const families[] = {
    &begin_family,
    &end_family,
    &test_family,
    &bench_family,
    &self_family,
    &fentry_family,
    &fexit_family,
    &hardware_family,
    &interval_family,
    &iterator_family,
    &kprobe_family,
    &kretprobe_family,
    &profile_family,
    &raw_tracepoint_family,
    &software_family,
    &tracepoint_family,
    &uprobe_family,
    &uretprobe_family,
    &usdt_family,
    &watchpoint_family,
    NULL,
};

const char *family_name(const struct family *family)
{
    return family->keyword ? family->keyword : family->traits.name;
}

const struct family *family_named(const char *name)
{
    for (const struct family *const *family = families; *family; family++) {
        if (strcasecmp(family_name(*family), name) == 0)
            return *family;
        /* Case tells "U" from "u". */
        for (size_t i = 0; i < COUNT_OF((*family)->aliases) && (*family)->aliases[i]; i++)
            if (string_equal((*family)->aliases[i], name))
                return *family;
    }
    return NULL;
}

const struct family *family_of(const struct target *target)
{
    return (const struct family *)target->family;
}

void *probes_state(struct probes *probes, const char *name, size_t size,
                   void (*release)(void *state))
{
    void **place = table_place(&probes->arena, &probes->states, name, strlen(name));
    if (!*place) {
        *place = arena_allocate(&probes->arena, size);
        if (release)
            arena_push(&probes->arena, &probes->cleanups, (struct cleanup){release, *place});
    }
    return *place;
}

bool probes_is_disabled(const struct probes *probes, const char *feature)
{
    vector_each (disabled, &probes->options.disabled_features)
        if (string_equal(*disabled, feature))
            return true;
    return false;
}

struct target *search_add(struct probes *probes, struct search *search, const struct family *family,
                          void *details, const char *format, ...)
{
    AUTO_TEXT struct text name = {0};
    text_append(&name, family->traits.name);
    text_append_char(&name, ':');
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&name, format, arguments);
    va_end(arguments);
    struct target *target = arena_new(&probes->arena, struct target);
    *target = (struct target){.family = &family->traits,
                              .name = arena_copy(&probes->arena, name.bytes, name.length),
                              .details = details};
    arena_push(&probes->arena, &search->targets, target);
    return target;
}

enum search_outcome search_conclude(struct probes *probes, const struct family *family,
                                    struct search *search)
{
    if (search->targets.count)
        return SEARCH_FOUND;
    AUTO_TEXT struct text rest = {0};
    for (size_t i = 1; i < search->parts.count; i++)
        text_printf(&rest, "%c%s", i == 1 ? ' ' : ':', search->parts.items[i]);
    search->message = arena_format(&probes->arena, "No matches for %s%s.", family->traits.name,
                                   text_string(&rest));
    return SEARCH_MISSING;
}

enum search_outcome search_refuse(struct probes *probes, struct search *search, const char *format,
                                  ...)
{
    AUTO_TEXT struct text message = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&message, format, arguments);
    va_end(arguments);
    search->message = arena_string(&probes->arena, text_string(&message));
    return SEARCH_INVALID;
}

enum search_outcome search_refuse_form(struct probes *probes, struct search *search,
                                       const char *forms)
{
    search->hint = arena_format(&probes->arena, "Write it as %s.", forms);
    return search_refuse(probes, search, "This %s probe has too many or too few parts.",
                         search->parts.items[0]);
}

enum search_outcome search_lack(struct probes *probes, struct search *search, const char *what)
{
    search->message = arena_format(&probes->arena, "Cannot use %s probes: %s.",
                                   family_named(search->parts.items[0])->traits.name, what);
    if (!search->hint)
        search->hint = "A guest of `sonde lab` has root and a distribution's kernel: "
                       "sonde lab -- sonde ...";
    /* A script may be written to go on without the probe. */
    return probes->is_listing ? SEARCH_INVALID : SEARCH_MISSING;
}

void search_offer_choice(struct probes *probes, struct search *search, const struct family *family,
                         const char *name)
{
    if (search->parts.count > 1 && pattern_matches(search->parts.items[1], name))
        search_add(probes, search, family, NULL, "%s:", name);
}

const char *target_name_as_choice(struct probes *probes, const struct target *target)
{
    const char *choice = strchr(target->name, ':') + 1;
    return arena_format(&probes->arena, "%.*s:", (int)(strchrnul(choice, ':') - target->name),
                        target->name);
}

struct signature *signature_of_call(struct probes *probes, bool is_return)
{
    enum { STACKED_ARGUMENTS = 16 };
    struct signature *signature = arena_new(&probes->arena, struct signature);
    struct argument word = {.type = type_integer(8, false)};
    if (is_return) {
        word.location =
            (struct location){.kind = LOCATION_CONTEXT, .offset = ARCHITECTURE_RESULT_REGISTER};
        signature->result = word;
        return signature;
    }
    for (size_t i = 0; i < ARCHITECTURE_ARGUMENT_REGISTERS; i++) {
        word.location =
            (struct location){.kind = LOCATION_CONTEXT, .offset = architecture_argument_offset(i)};
        arena_push(&probes->arena, &signature->numbered, word);
    }
    for (size_t i = 0; i < STACKED_ARGUMENTS; i++) {
        word.location = (struct location){.kind = LOCATION_MEMORY,
                                          .base = ARCHITECTURE_STACK_POINTER,
                                          .index = NO_REGISTER,
                                          .offset = ARCHITECTURE_STACKED_ARGUMENTS + i * WORD_SIZE};
        arena_push(&probes->arena, &signature->stacked, word);
    }
    return signature;
}
