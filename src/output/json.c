#include "output/json.h"

#include <float.h>
#include <string.h>

#include "base/escape.h"

static void begin_value(struct json *json)
{
    if (json->after_value)
        text_append_char(json->out, ',');
    json->after_value = true;
}

static void open_bracket(struct json *json, char bracket)
{
    begin_value(json);
    text_append_char(json->out, bracket);
    json->after_value = false;
}

static void close_bracket(struct json *json, char bracket)
{
    text_append_char(json->out, bracket);
    json->after_value = true;
}

void json_begin_object(struct json *json)
{
    open_bracket(json, '{');
}

void json_end_object(struct json *json)
{
    close_bracket(json, '}');
}

void json_begin_array(struct json *json)
{
    open_bracket(json, '[');
}

void json_end_array(struct json *json)
{
    close_bracket(json, ']');
}

void json_key_bytes(struct json *json, const char *bytes, size_t size)
{
    /* A space before a key but not before an element, as scripts that grep bpftrace's JSON expect.
     */
    if (json->after_value)
        text_append_bytes(json->out, ", ", 2);
    json->after_value = false;
    json_string_bytes(json, bytes, size);
    text_append_bytes(json->out, ": ", 2);
    json->after_value = false;
}

void json_key(struct json *json, const char *key)
{
    json_key_bytes(json, key, strlen(key));
}

static void append_escape(struct text *out, unsigned char byte)
{
    static const char special[] = "\"\\\n\r\t", letters[] = "\"\\nrt";
    const char *found = byte ? strchr(special, byte) : NULL;
    if (found)
        text_append_bytes(out, (char[]){'\\', letters[found - special]}, 2);
    else if (byte < 0x80)
        text_printf(out, "\\u%04x", byte);
    else
        text_printf(out, "\\\\x%02x", byte);
}

void json_string_bytes(struct json *json, const char *bytes, size_t size)
{
    begin_value(json);
    text_append_char(json->out, '"');
    size_t clean = 0;
    for (size_t at = 0; at < size;) {
        unsigned char byte = (unsigned char)bytes[at];
        size_t length = byte < 0x80 ? 1 : escape_character_length(bytes + at, size - at);
        /* JSON allows the C1 controls as they are, but a terminal obeys them. */
        if (length && byte == 0xc2 && (unsigned char)bytes[at + 1] < 0xa0) {
            text_append_bytes(json->out, bytes + clean, at - clean);
            text_printf(json->out, "\\u%04x", (unsigned char)bytes[at + 1]);
            clean = at += length;
            continue;
        }
        if (length && byte >= 0x20 && byte != '"' && byte != '\\' && byte != 0x7f) {
            at += length;
            continue;
        }
        text_append_bytes(json->out, bytes + clean, at - clean);
        append_escape(json->out, byte);
        clean = ++at;
    }
    text_append_bytes(json->out, bytes + clean, size - clean);
    text_append_char(json->out, '"');
}

void json_string(struct json *json, const char *string)
{
    json_string_bytes(json, string, strlen(string));
}

void json_unsigned(struct json *json, uint64_t value)
{
    begin_value(json);
    text_append_unsigned(json->out, value);
}

void json_signed(struct json *json, int64_t value)
{
    begin_value(json);
    text_append_signed(json->out, value);
}

void json_exact(struct json *json, uint64_t value, bool is_signed)
{
    bool is_negative = is_signed && (int64_t)value < 0;
    uint64_t magnitude = is_negative ? -value : value;
    bool is_rounded = magnitude && magnitude >> __builtin_ctzll(magnitude) >> DBL_MANT_DIG;
    begin_value(json);
    text_repeat(json->out, '"', is_rounded);
    text_repeat(json->out, '-', is_negative);
    text_append_unsigned(json->out, magnitude);
    text_repeat(json->out, '"', is_rounded);
}

void json_bool(struct json *json, bool value)
{
    begin_value(json);
    text_append(json->out, value ? "true" : "false");
}

void json_null(struct json *json)
{
    begin_value(json);
    text_append(json->out, "null");
}

void json_field_string(struct json *json, const char *key, const char *string)
{
    json_key(json, key);
    json_string(json, string);
}

void json_field_unsigned(struct json *json, const char *key, uint64_t value)
{
    json_key(json, key);
    json_unsigned(json, value);
}

void json_field_signed(struct json *json, const char *key, int64_t value)
{
    json_key(json, key);
    json_signed(json, value);
}

void json_field_bool(struct json *json, const char *key, bool value)
{
    json_key(json, key);
    json_bool(json, value);
}
