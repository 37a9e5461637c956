#include "system/user/demangle.h"

#include <string.h>

/* Or libiberty would declare a basename of its own. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

char *demangle(const char *name, bool with_parameters)
{
    if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R'))
        return NULL;
    /* Rust first, as its older names are also valid C++ names, with a hash at their end. */
    char *plain = rust_demangle(name, DMGL_NO_OPTS);
    return plain ? plain : cplus_demangle_v3(name, DMGL_ANSI | (with_parameters ? DMGL_PARAMS : 0));
}
