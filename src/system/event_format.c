#include "system/event_format.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

enum { COMMON_FIELDS_SIZE = 8 };

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

/* `words` is what precedes the name, as in "__data_loc const char *[]". */
static void parse_type(struct arena *arena, char *words, struct event_field *field)
{
    for (const char *star = words; (star = strchr(star, '*')); star++)
        field->stars++;
    AUTO_TEXT struct text type = {0};
    for (char *rest, *word = strtok_r(words, " *[]", &rest); word;
         word = strtok_r(NULL, " *[]", &rest)) {
        if (string_equal(word, "__data_loc"))
            field->storage = FIELD_DATA;
        else if (string_equal(word, "__rel_loc"))
            field->storage = FIELD_RELATIVE_DATA;
        else if (!string_equal(word, "const") && !string_equal(word, "volatile") &&
                 !string_after(word, "__attribute__"))
            text_printf(&type, "%s%s", type.length ? " " : "", word);
    }
    field->type = arena_string(arena, text_string(&type));
}

static bool parse_declaration(struct arena *arena, struct event_field *field)
{
    AUTO_FREE char *words = memory_copy_string(field->declaration);
    char *end = strchr(words, '\0');
    if (string_ends_with(words, "]") && strchr(words, '[')) {
        end = strchr(words, '[');
        char *after;
        uint32_t count = strtoul(end + 1, &after, 10);
        field->storage = FIELD_ARRAY;
        field->count = string_equal(after, "]") ? count : 0;
    }
    char *name = end;
    while (name > words && is_word_character(name[-1]))
        name--;
    field->name = arena_copy(arena, name, end - name);
    *name = '\0';
    parse_type(arena, words, field);
    return *field->name && *field->type;
}

static bool parse_property(const char *line, const char *label, uint32_t *value)
{
    const char *found = strstr(line, label);
    if (found)
        *value = strtoul(found + strlen(label), NULL, 10);
    return found != NULL;
}

static bool parse_field(struct arena *arena, const char *line, struct event_field *field)
{
    const char *properties = strchrnul(line, ';');
    uint32_t is_signed = 0;
    field->declaration = arena_copy(arena, line, properties - line);
    bool parsed = parse_property(properties, "offset:", &field->offset) &&
                  parse_property(properties, "size:", &field->size) &&
                  parse_property(properties, "signed:", &is_signed);
    field->is_signed = is_signed;
    return parsed && parse_declaration(arena, field);
}

bool event_format_parse(struct arena *arena, const char *format, event_field_vector *fields)
{
    AUTO_FREE char *lines = memory_copy_string(format);
    for (char *rest, *line = strtok_r(lines, "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest)) {
        const char *description = string_after(line, "\tfield:");
        struct event_field field = {0};
        if (description && !parse_field(arena, description, &field))
            return false;
        if (field.offset >= COMMON_FIELDS_SIZE)
            arena_push(arena, fields, field);
    }
    return true;
}
