/* One value of any type. */
#include <arpa/inet.h>
#include <pwd.h>
#include <string.h>

#include "base/escape.h"
#include "system/cgroups.h"
#include "trace/printer.h"

uint64_t value_read_integer(const struct type *type, const void *bytes)
{
    uint64_t value = 0;
    if (type->size == sizeof value)
        memcpy(&value, bytes, sizeof value);
    else
        memcpy(&value, bytes, type->size);
    return type_wrap(type, value);
}

static uint64_t word_at(const void *bytes, size_t index)
{
    return ((const uint64_t *)bytes)[index];
}

/* Where a field's value is. A bitfield's is put together in *spare. */
static const void *locate(const struct field *field, const char *bytes, uint64_t *spare)
{
    bytes += field->offset;
    *spare = 0;
    for (unsigned bit = 0; bit < field->bit_size; bit++)
        *spare |=
            (uint64_t)(bytes[(field->bit_offset + bit) / 8] >> (field->bit_offset + bit) % 8 & 1)
            << bit;
    return field->bit_size ? (const void *)spare : bytes;
}

static void print_string(const struct printer *printer, struct text *out, const struct type *type,
                         const char *bytes, bool is_escaped)
{
    const struct settings *settings = &printer->program->settings;
    size_t length = strnlen(bytes, type->size);
    bool is_cut = type->may_be_cut && length == settings->max_strlen + 1;
    if (is_escaped && !type->is_own_text)
        escape_terminal(out, bytes, length - is_cut);
    else
        text_append_bytes(out, bytes, length - is_cut);
    if (is_cut)
        text_append(out, settings->str_trunc_trailer);
}

void print_buffer(struct text *out, const void *bytes, char letter)
{
    const unsigned char *data = (const unsigned char *)bytes + WORD_SIZE;
    for (size_t i = 0; i < word_at(bytes, 0); i++) {
        if (letter == CONVERT_BUFFER && data[i] >= ' ' && data[i] <= '~') {
            text_append_char(out, (char)data[i]);
            continue;
        }
        text_append(out, letter != CONVERT_BUFFER_SPACED ? "\\x" : i ? " " : "");
        text_append_char(out, "0123456789abcdef"[data[i] >> 4]);
        text_append_char(out, "0123456789abcdef"[data[i] & 15]);
    }
}

static void print_integer(struct text *out, const struct type *type, const void *bytes)
{
    uint64_t value = value_read_integer(type, bytes);
    const char *name = type->members ? type_enumerator_name(type, value) : NULL;
    if (name)
        text_append(out, name);
    else if (type->is_signed)
        text_append_signed(out, (int64_t)value);
    else
        text_append_unsigned(out, value);
}

static void print_float(struct text *out, const struct type *type, const void *bytes)
{
    union {
        float single;
        double twice;
        long double extended;
    } number = {0};
    memcpy(&number, bytes, type->size < sizeof number ? type->size : sizeof number);
    text_printf(out, "%Lg",
                type->size == sizeof(float)    ? number.single
                : type->size == sizeof(double) ? number.twice
                                               : number.extended);
}

static void print_members(struct printer *printer, struct text *out, const struct type *type,
                          const char *bytes, struct style style, bool *is_first)
{
    vector_each (field, &type_members(type)->fields) {
        uint64_t spare;
        if (!field->name && type->kind == TYPE_STRUCT) {
            print_members(printer, out, field->type, bytes + field->offset, style, is_first);
            continue;
        }
        text_append(out, *is_first ? "" : style.is_compact ? "," : ", ");
        *is_first = false;
        if (field->name)
            text_printf(out, style.is_compact ? ".%s=" : ".%s = ", field->name);
        print_value(printer, out, field->type, locate(field, bytes, &spare), style);
    }
}

static void print_container(struct printer *printer, struct text *out, const struct type *type,
                            const char *bytes, struct style style)
{
    bool is_first = true;
    text_append(out, type->kind == TYPE_ARRAY   ? "["
                     : type->kind == TYPE_TUPLE ? "("
                     : style.is_compact         ? "{"
                                                : "{ ");
    for (size_t i = 0; i < type->count; i++) {
        text_append(out, i ? "," : "");
        print_value(printer, out, type->target, bytes + i * type->target->size, style);
    }
    print_members(printer, out, type, bytes, style, &is_first);
    text_append(out, type->kind == TYPE_ARRAY   ? "]"
                     : type->kind == TYPE_TUPLE ? ")"
                     : style.is_compact         ? "}"
                                                : " }");
}

/* A value that was never assigned is all zeros, and names a label that may not exist. */
static const char *label(const struct printer *printer, uint64_t index)
{
    return index < printer->program->labels.count ? printer->program->labels.items[index] : "";
}

static void print_name(struct printer *printer, struct text *out, const struct type *type,
                       const void *bytes)
{
    void **place = table_place(&printer->arena, &printer->names, bytes, type->size);
    if (!*place) {
        AUTO_TEXT struct text name = {0};
        const struct passwd *user =
            type->kind == TYPE_USERNAME ? getpwuid(word_at(bytes, 0)) : NULL;
        if (type->kind == TYPE_CGROUP_PATH)
            cgroups_write_paths(&name, word_at(bytes, 0), label(printer, word_at(bytes, 1)));
        else if (user)
            text_append(&name, user->pw_name);
        else
            text_append_unsigned(&name, word_at(bytes, 0));
        *place = arena_string(&printer->arena, text_string(&name));
    }
    text_append(out, *place);
}

/* What the runtime looks up or works out from a number. */
static void print_resolved(struct printer *printer, struct text *out, const struct type *type,
                           const void *bytes, bool is_indented)
{
    const unsigned char *octets = bytes;
    char address[INET6_ADDRSTRLEN] = "";
    struct symbol_value symbol;
    switch (type->kind) {
    case TYPE_STACK:
        symbols_write_stack(printer->symbols, out, type, bytes, is_indented);
        break;
    case TYPE_SYMBOL:
        memcpy(&symbol, bytes, type->size);
        if (symbol.process == PROCESS_LABEL)
            text_append(out, label(printer, symbol.address));
        else
            symbols_write_name(printer->symbols, out, symbol);
        break;
    case TYPE_INET:
        inet_ntop((int)word_at(bytes, 0), octets + WORD_SIZE, address, sizeof address);
        text_append(out, address);
        break;
    case TYPE_MAC_ADDRESS:
        for (size_t i = 0; i < type->size; i++)
            text_printf(out, i ? ":%02X" : "%02X", octets[i]);
        break;
    case TYPE_TIMESTAMP:
        print_time(out, label(printer, word_at(bytes, 1)),
                   time_to_real(word_at(bytes, 0), (clockid_t)word_at(bytes, 2)));
        break;
    default:
        print_name(printer, out, type, bytes);
    }
}

static void print_escaped(struct printer *printer, struct text *out, const struct type *type,
                          const void *bytes)
{
    AUTO_TEXT struct text plain = {0};
    print_resolved(printer, &plain, type, bytes, true);
    (type->kind == TYPE_STACK ? escape_lines : escape_terminal)(out, plain.bytes, plain.length);
}

void print_value(struct printer *printer, struct text *out, const struct type *type,
                 const void *bytes, struct style style)
{
    switch (type->kind) {
    case TYPE_VOID:
        break;
    case TYPE_BOOL:
        text_append(out, value_read_integer(type, bytes) ? "true" : "false");
        break;
    case TYPE_INTEGER:
        print_integer(out, type, bytes);
        break;
    case TYPE_POINTER:
        text_printf(out, "0x%llx", (unsigned long long)value_read_integer(type, bytes));
        break;
    case TYPE_FLOAT:
        print_float(out, type, bytes);
        break;
    case TYPE_STRING:
        print_string(printer, out, type, bytes, style.is_escaped);
        break;
    case TYPE_BUFFER:
        print_buffer(out, bytes, CONVERT_BUFFER);
        break;
    case TYPE_ARRAY:
    case TYPE_STRUCT:
    case TYPE_TUPLE:
    case TYPE_RECORD:
        print_container(printer, out, type, bytes, style);
        break;
    default:
        if (style.is_escaped && type->kind != TYPE_TIMESTAMP)
            print_escaped(printer, out, type, bytes);
        else
            print_resolved(printer, out, type, bytes, !style.is_compact);
    }
}

void print_key(struct printer *printer, struct text *out, const struct type *type,
               const void *bytes, struct style style)
{
    bool is_first = true;
    if (type->kind == TYPE_TUPLE)
        print_members(printer, out, type, bytes, style, &is_first);
    else
        print_value(printer, out, type, bytes, style);
}

static void print_json_members(struct printer *printer, struct json *json, const struct type *type,
                               const char *bytes)
{
    vector_each (field, &type_members(type)->fields) {
        uint64_t spare;
        if (field->name)
            json_key(json, field->name);
        if (!field->name && type->kind == TYPE_STRUCT)
            print_json_members(printer, json, field->type, bytes + field->offset);
        else
            print_json_value(printer, json, field->type, locate(field, bytes, &spare));
    }
}

static void print_json_array(struct printer *printer, struct json *json, const struct type *type,
                             const char *bytes)
{
    json_begin_array(json);
    for (size_t i = 0; type->kind == TYPE_BUFFER && i < word_at(bytes, 0); i++)
        json_unsigned(json, (unsigned char)bytes[WORD_SIZE + i]);
    for (size_t i = 0; type->kind == TYPE_ARRAY && i < type->count; i++)
        print_json_value(printer, json, type->target, bytes + i * type->target->size);
    print_json_members(printer, json, type, bytes);
    json_end_array(json);
}

void print_json_value(struct printer *printer, struct json *json, const struct type *type,
                      const void *bytes)
{
    if (type->kind == TYPE_BOOL) {
        json_bool(json, value_read_integer(type, bytes));
    } else if (type_is_scalar(type)) {
        json_exact(json, value_read_integer(type, bytes), type->is_signed);
    } else if (type->kind == TYPE_FLOAT || type->kind == TYPE_VOID) {
        json_null(json);
    } else if (type->kind == TYPE_ARRAY || type->kind == TYPE_TUPLE || type->kind == TYPE_BUFFER) {
        print_json_array(printer, json, type, bytes);
    } else if (type->kind == TYPE_STRUCT || type->kind == TYPE_RECORD) {
        json_begin_object(json);
        print_json_members(printer, json, type, bytes);
        json_end_object(json);
    } else {
        printer->work.length = 0;
        print_value(printer, &printer->work, type, bytes, (struct style){.is_compact = true});
        json_string_bytes(json, printer->work.bytes, printer->work.length);
    }
}
