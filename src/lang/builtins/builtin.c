#include "lang/builtins/builtin.h"

#include <string.h>

#include "base/memory.h"

static const struct builtin *const tables[] = {
    process_builtins, context_builtins, output_builtins,  aggregation_builtins,
    map_builtins,     string_builtins,  address_builtins, meta_builtins};

const struct builtin *builtin_next(const struct builtin *previous)
{
    if (!previous)
        return tables[0];
    if (previous[1].name)
        return previous + 1;
    for (size_t i = 0; i + 1 < COUNT_OF(tables); i++)
        for (const struct builtin *row = tables[i]; row->name; row++)
            if (row == previous)
                return tables[i + 1];
    return NULL;
}

static size_t count_letters(const char *parameters)
{
    return strcspn(parameters, "*") - (strchr(parameters, '|') != NULL);
}

bool builtin_accepts(const struct builtin *builtin, size_t argument_count)
{
    const char *parameters = builtin->parameters;
    return argument_count >= strcspn(parameters, "|") &&
           (strchr(parameters, '*') || argument_count <= count_letters(parameters));
}

char builtin_parameter(const struct builtin *builtin, size_t index)
{
    const char *parameters = builtin->parameters;
    if (index >= count_letters(parameters))
        index = count_letters(parameters) - 1;
    return parameters[index + (index >= strcspn(parameters, "|"))];
}
