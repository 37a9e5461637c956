/* The guest's block device, and the filesystem on it. */
#pragma once

#include "base/failure.h"
#include "lab/channel.h"
#include "lab/storage.h"

/* Takes the host's MESSAGE_SET_UP. */
bool disk_set_up(const struct message *request, struct arena *arena, struct failure *failure);
/* Replaces the filesystem with a new one. It refuses outside a guest. The options may be NULL. */
bool disk_remake(const struct storage_filesystem *filesystem, const char *mount_options,
                 struct failure *failure);
/* The device's path; NULL outside a guest. The caller frees it. */
char *disk_path(void);
