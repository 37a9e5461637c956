#include "base/memory.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *require(void *block)
{
    if (block)
        return block;
    fputs("sonde: out of memory\n", stderr);
    exit(1);
}

void *memory_zeroed(size_t count, size_t size)
{
    return require(calloc(count ? count : 1, size ? size : 1));
}

void *memory_resize(void *block, size_t count, size_t size)
{
    return require(reallocarray(block, count ? count : 1, size ? size : 1));
}

char *memory_copy_string(const char *string)
{
    return require(strdup(string));
}

char *memory_format(const char *format, ...)
{
    char *string;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&string, format, arguments);
    va_end(arguments);
    return require(length < 0 ? NULL : string);
}

void memory_free_variable(void *variable)
{
    free(*(void **)variable);
}

void memory_close_variable(int *descriptor)
{
    int saved = errno;
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
    errno = saved;
}
