"""The C library's printf and regular expressions, which are the oracles for sonde's."""

import ctypes

LIBRARY = ctypes.CDLL(None)
LIBRARY.newlocale.restype = LIBRARY.uselocale.restype = ctypes.c_void_p
LIBRARY.uselocale.argtypes = [ctypes.c_void_p]
BYTEWISE_LOCALE = LIBRARY.newlocale(0, b"C", None)
REG_EXTENDED_AND_NOSUB = 1 | 8


def formatted(pattern, value):
    """`pattern` has one conversion."""
    room = ctypes.create_string_buffer(2048)
    argument = value if isinstance(value, bytes) else ctypes.c_uint64(value)
    length = LIBRARY.snprintf(room, ctypes.c_size_t(len(room)), pattern, argument)
    return room.raw[:length]


def matches(pattern, text):
    compiled = ctypes.create_string_buffer(256)
    previous = LIBRARY.uselocale(BYTEWISE_LOCALE)
    try:
        if LIBRARY.regcomp(compiled, pattern.encode(), REG_EXTENDED_AND_NOSUB):
            raise ValueError(f"not a regular expression: {pattern}")
        found = LIBRARY.regexec(compiled, text, ctypes.c_size_t(0), None, 0) == 0
        LIBRARY.regfree(compiled)
        return found
    finally:
        LIBRARY.uselocale(previous)
