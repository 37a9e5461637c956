#include "lang/c/basic_types.h"

#include "base/memory.h"
#include "lang/c/definitions.h"
#include "system/architecture_abi.h"

static const struct type floats[] = {{.kind = TYPE_FLOAT, .size = 2},
                                     {.kind = TYPE_FLOAT, .size = 4},
                                     {.kind = TYPE_FLOAT, .size = 8},
                                     {.kind = TYPE_FLOAT, .size = ARCHITECTURE_LONG_DOUBLE_SIZE}};
static const struct type word_type = {.kind = TYPE_INTEGER, .size = 8};
/* The language has no integers this wide, so one reads as its two halves. */
static const struct type wide_integer = {
    .kind = TYPE_ARRAY, .size = 16, .alignment = 16, .count = 2, .target = &word_type};
static const struct type argument_list = {.kind = TYPE_ARRAY,
                                          .size = 8 * ARCHITECTURE_VA_LIST_WORDS,
                                          .count = ARCHITECTURE_VA_LIST_WORDS,
                                          .target = &word_type};
static const struct type most_aligned = {
    .kind = TYPE_ARRAY, .size = 32, .alignment = 16, .count = 4, .target = &word_type};

static const struct type *base_keyword(struct c_token word)
{
    static const char float_names[][40] = {"_Float16 ", "float _Float32 ",
                                           "double _Float64 _Float32x ",
                                           "_Float64x _Float128 __float128 "};
    if (c_token_is(word, "char"))
        return type_integer(1, true);
    if (c_token_is(word, "void"))
        return &type_void;
    if (c_token_is(word, "_Bool"))
        return &type_bool;
    if (c_token_is(word, "__int128"))
        return &wide_integer;
    for (size_t i = 0; i < COUNT_OF(floats); i++)
        if (c_token_among(word, float_names[i]))
            return &floats[i];
    return NULL;
}

bool c_add_keyword(struct c_keywords *keywords, struct c_token word)
{
    bool *flag = c_token_is(word, "int")                              ? &keywords->has_int
                 : c_token_is(word, "unsigned")                       ? &keywords->is_unsigned
                 : c_token_is(word, "short")                          ? &keywords->is_short
                 : c_token_among(word, "signed __signed__ __signed ") ? &keywords->is_signed
                 : c_token_among(word, "_Complex __complex__ ")       ? &keywords->is_complex
                                                                      : NULL;
    const struct type *base = flag ? NULL : base_keyword(word);
    if (flag) {
        keywords->is_invalid |= *flag;
        *flag = true;
    } else if (base) {
        keywords->is_invalid |= keywords->base != NULL;
        keywords->base = base;
    } else if (c_token_is(word, "long")) {
        keywords->longs++;
    } else {
        return false;
    }
    keywords->count++;
    return true;
}

const struct type *c_keyword_type(const struct c_keywords *keywords)
{
    const struct type *base = keywords->base;
    unsigned count = keywords->count - keywords->is_complex;
    unsigned signs = keywords->is_signed + keywords->is_unsigned;
    if (!count || keywords->is_invalid || signs > 1 || keywords->longs > 2 ||
        (keywords->longs && keywords->is_short))
        return NULL;
    if (!base)
        return type_integer(keywords->longs      ? 8
                            : keywords->is_short ? 2
                                                 : 4,
                            !keywords->is_unsigned);
    if (base == &floats[2] && keywords->longs && count == 2)
        return &floats[3];
    if (base->kind == TYPE_INTEGER && count == 1 + signs)
        return type_integer(1, !keywords->is_unsigned);
    return count == 1 + (base == &wide_integer ? signs : 0) ? base : NULL;
}

/* Only names that mean the same to the kernel and to libc, so not dev_t. */
static const struct type *named_type(struct c_token name)
{
    static const struct {
        uint8_t size;
        bool is_signed;
        char names[192];
    } integers[] = {
        {1, false, "uint8_t uint8 u8 __u8 u_int8_t u_char "},
        {1, true, "int8_t int8 s8 __s8 "},
        {2, false,
         "uint16_t uint16 u16 __u16 __be16 __le16 u_int16_t u_short ushort umode_t "
         "sa_family_t in_port_t "},
        {2, true, "int16_t int16 s16 __s16 "},
        {4, false,
         "uint32_t uint32 u32 __u32 __be32 __le32 u_int32_t u_int uint uid_t gid_t "
         "mode_t socklen_t in_addr_t atomic_uint "},
        {4, true, "int32_t int32 s32 __s32 pid_t clockid_t atomic_int "},
        {8, false,
         "uint64_t uint64 u64 __u64 __be64 __le64 u_int64_t u_long ulong size_t "
         "uintptr_t uintmax_t ino_t atomic_ulong atomic_ullong atomic_size_t "
         "atomic_uintptr_t "},
        {8, true,
         "int64_t int64 s64 __s64 ssize_t intptr_t intmax_t ptrdiff_t off_t loff_t time_t "
         "atomic_long atomic_llong "},
    };
    for (size_t i = 0; i < COUNT_OF(integers); i++)
        if (c_token_among(name, integers[i].names))
            return type_integer(integers[i].size, integers[i].is_signed);
    if (c_token_is(name, "wchar_t")) /* as programs have it; the kernel's is for one filesystem */
        return type_integer(4, true);
    if (c_token_among(name, "bool atomic_bool "))
        return &type_bool;
    if (c_token_among(name, "__int128_t __uint128_t "))
        return &wide_integer;
    if (c_token_among(name, "va_list __gnuc_va_list __builtin_va_list "))
        return &argument_list;
    return c_token_is(name, "max_align_t") ? &most_aligned : NULL;
}

const struct type *c_basic_type(const char *name)
{
    struct c_keywords keywords = {0};
    for (const char *at = name; *at; at += *at == ' ') {
        struct c_token word = {.text = at, .length = strcspn(at, " ")};
        if (!c_add_keyword(&keywords, word))
            return named_type((struct c_token){.text = name, .length = strlen(name)});
        at += word.length;
    }
    return keywords.is_complex ? NULL : c_keyword_type(&keywords);
}
