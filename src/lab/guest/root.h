/* The guest's tree of files: the host's, under an overlay in memory, with the kernel's own added.
 */
#pragma once

#include "base/failure.h"
#include "lab/channel.h"

/* What exists only in a guest. */
#define ROOT_STATE "/run/sonde-lab"
#define ROOT_PROGRAMS ROOT_STATE "/bin"

/* Mounts /dev in the initramfs. */
bool root_mount_devices(struct failure *failure);
/* Opens the first match of a pattern, waiting for its driver to create it. -1 if it never does. */
int root_await_device(const char *pattern, int flags);
/* Leaves the initramfs. These two take the host's MESSAGE_SET_UP. */
bool root_enter(const struct message *request, struct arena *arena, struct failure *failure);
bool root_share(const struct message *request, struct arena *arena, struct failure *failure);
