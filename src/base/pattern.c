#include "base/pattern.h"

#include <fnmatch.h>
#include <string.h>

bool pattern_has_wildcard(const char *pattern)
{
    return strpbrk(pattern, "*?[") != NULL;
}

bool pattern_matches(const char *pattern, const char *name)
{
    return strcmp(pattern, "*") == 0 || strcmp(pattern, name) == 0 ||
           fnmatch(pattern, name, FNM_NOESCAPE) == 0;
}
