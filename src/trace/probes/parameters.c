#include "trace/probes/parameters.h"

#include "base/memory.h"
#include "trace/probes/declarations.h"

uint32_t parameters_words(const struct btf_scope *scope, uint32_t type)
{
    const struct btf_type *resolved = btf_file_resolve(&scope->file, type);
    return btf_is_ptr(resolved) ? 1 : round_up(resolved->size, WORD_SIZE) / WORD_SIZE;
}

static const char *name_of(struct probes *probes, const struct btf_scope *scope,
                           uint32_t name_offset, uint32_t number)
{
    const char *name = btf_file_string(&scope->file, name_offset);
    return *name ? name : arena_format(&probes->arena, "arg%u", number);
}

uint32_t parameters_describe(struct probes *probes, struct btf_scope *scope,
                             const struct btf_type *prototype, uint32_t skipped,
                             struct signature *signature)
{
    uint32_t words = 0;
    signature->has_named = true;
    for (uint32_t i = skipped; i < btf_vlen(prototype); i++) {
        const struct btf_param *parameter = &btf_params(prototype)[i];
        struct location location = {.kind = LOCATION_WORD, .offset = words * WORD_SIZE};
        arena_push(&probes->arena, &signature->numbered,
                   (struct argument){.type = type_integer(WORD_SIZE, false), .location = location});
        arena_push(
            &probes->arena, &signature->named,
            (struct argument){.name = name_of(probes, scope, parameter->name_off, i - skipped),
                              .type = btf_scope_convert(scope, parameter->type),
                              .location = location});
        words += parameters_words(scope, parameter->type);
    }
    return words;
}

void parameters_list(struct probes *probes, struct btf_scope *scope,
                     const struct btf_type *prototype, uint32_t skipped,
                     enum parameter_naming naming, struct text *out)
{
    for (uint32_t i = skipped; i < btf_vlen(prototype); i++) {
        const struct btf_param *parameter = &btf_params(prototype)[i];
        uint32_t name_offset = naming == PARAMETERS_BY_NAME ? parameter->name_off : 0;
        if (parameter->type) /* not "..." */
            declarations_write_argument(probes, (struct kernel_entity){scope, parameter->type},
                                        name_of(probes, scope, name_offset, i - skipped), out);
    }
}

void parameters_list_result(struct probes *probes, struct btf_scope *scope,
                            const struct btf_type *prototype, struct text *out)
{
    if (prototype->type)
        declarations_write_argument(probes, (struct kernel_entity){scope, prototype->type},
                                    "retval", out);
}
