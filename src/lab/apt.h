/*
 * apt without root. The system's package lists may be absent or stale, and only root can renew
 * them, so this apt has lists of its own, in the current directory.
 */
#pragma once

#include "base/arena.h"
#include "base/failure.h"
#include "base/text.h"

struct apt {
    const char *directory; /* the current one */
    int cancel;            /* as in struct tool */
    struct arena *arena;
    bool backports;
    struct text packages;     /* the names seen so far that begin "linux-", one a line */
    struct failure shortfall; /* why some source could not be read; empty if all could */
};

/* Lists the packages of the user's sources. */
bool apt_open(struct apt *apt, struct failure *failure);
/* Turns to the backports on the user's own Debian mirror, if any, and adds their packages. */
void apt_turn_to_backports(struct apt *apt);
bool apt_has(struct apt *apt, const char *package);
/* Leaves a .deb in the current directory. */
bool apt_download(struct apt *apt, const char *package, struct failure *failure);
