/* Writes JSON on one line, placing the commas. The result is valid UTF-8 whatever goes in. */
#pragma once

#include "base/text.h"

struct json {
    struct text *out;
    bool after_value;
};

void json_begin_object(struct json *json);
void json_end_object(struct json *json);
void json_begin_array(struct json *json);
void json_end_array(struct json *json);
void json_key(struct json *json, const char *key);
void json_key_bytes(struct json *json, const char *bytes, size_t size);

void json_string(struct json *json, const char *string);
/* A byte that is not UTF-8 becomes the four characters \xNN. */
void json_string_bytes(struct json *json, const char *bytes, size_t size);
void json_unsigned(struct json *json, uint64_t value);
void json_signed(struct json *json, int64_t value);
/* A number; or its digits as a string if a double, which many parsers use, would round it. */
void json_exact(struct json *json, uint64_t value, bool is_signed);
void json_bool(struct json *json, bool value);
void json_null(struct json *json);

void json_field_string(struct json *json, const char *key, const char *string);
void json_field_unsigned(struct json *json, const char *key, uint64_t value);
void json_field_signed(struct json *json, const char *key, int64_t value);
void json_field_bool(struct json *json, const char *key, bool value);
