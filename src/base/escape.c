#include "base/escape.h"

/* By hand, as mbrtowc needs a UTF-8 locale that a minimal root does not have. */
size_t escape_character_length(const char *bytes, size_t size)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned char first = (unsigned char)bytes[0];
    if (first < 0x80)
        return 1;
    size_t length = first >= 0xf8   ? 0
                    : first >= 0xf0 ? 4
                    : first >= 0xe0 ? 3
                    : first >= 0xc0 ? 2
                                    : 0;
    if (length == 0 || length > size)
        return 0;
    uint32_t code = first & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < smallest[length] || code > 0x10ffff || surrogate ? 0 : length;
}

/* Terminals also obey the C1 controls, U+0080 to U+009F. */
static bool is_control(const char *bytes)
{
    unsigned char first = (unsigned char)bytes[0];
    return first < 0x20 || first == 0x7f || (first == 0xc2 && (unsigned char)bytes[1] < 0xa0);
}

static void escape(struct text *out, const char *bytes, size_t size, bool keep_layout)
{
    size_t clean = 0;
    for (size_t at = 0; at < size;) {
        size_t length = escape_character_length(bytes + at, size - at);
        bool layout = keep_layout && (bytes[at] == '\n' || bytes[at] == '\t');
        if (length && (layout || !is_control(bytes + at))) {
            at += length;
            continue;
        }
        text_append_bytes(out, bytes + clean, at - clean);
        text_printf(out, "\\x%02x", (unsigned char)bytes[at]);
        clean = ++at;
    }
    text_append_bytes(out, bytes + clean, size - clean);
}

void escape_terminal(struct text *out, const char *bytes, size_t size)
{
    escape(out, bytes, size, false);
}

void escape_lines(struct text *out, const char *bytes, size_t size)
{
    escape(out, bytes, size, true);
}
