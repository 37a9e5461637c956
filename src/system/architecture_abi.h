/* What a C compiler for x86-64 knows without being told. */
#pragma once

#define ARCHITECTURE_INCLUDE_DIRECTORY "/usr/include/x86_64-linux-gnu"

#define ARCHITECTURE_PREDEFINED_MACROS                                                             \
    "#define __x86_64__ 1\n"                                                                       \
    "#define __x86_64 1\n"                                                                         \
    "#define __amd64__ 1\n"                                                                        \
    "#define __LITTLE_ENDIAN_BITFIELD\n"                                                           \
    "#define __BYTE_ORDER__ __ORDER_LITTLE_ENDIAN__\n"

enum {
    ARCHITECTURE_BIGGEST_ALIGNMENT = 16,
    ARCHITECTURE_LONG_DOUBLE_SIZE = 16,
    ARCHITECTURE_VA_LIST_WORDS = 3,
};
