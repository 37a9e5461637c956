/* What the uprobe, uretprobe and usdt families share: a target of theirs is one instruction. */
#pragma once

#include "system/architecture_user.h"
#include "trace/probes/user/files.h"

struct site {
    struct user_file *file;
    uint64_t address;   /* of link time; in a file that is not ELF, the offset */
    uint64_t semaphore; /* the address of a USDT probe's, or 0 */
    uint64_t entry;     /* of the function, if the arguments are as they were there; else 0 */
    bool is_return;
    bool is_for_child;     /* confined to the -c process */
    const char *arguments; /* of a USDT probe */
    const char *listed_name;
    const char *refusal; /* why it will not be attached */
};

/* Adds a target named "FAMILY:FILE:PLACE", or "FAMILY:FILE@PLACE" if that starts with '@'. */
__attribute__((returns_nonnull)) struct target *
site_add(struct probes *probes, struct search *search, const struct family *family,
         const struct named_file *file, const char *place, struct site site);
struct location site_location(const struct operand *operand);

/* Members of struct family. */
bool site_attach(struct probes *probes, const struct attach_job *job, struct failure *failure);
const struct type *site_find_type(struct probes *probes, const struct target *target,
                                  enum type_tag tag, const char *name);
const struct type *site_find_enumerator(struct probes *probes, const struct target *target,
                                        const char *name, uint64_t *value);
bool site_find_symbol(struct probes *probes, const struct target *target, const char *name,
                      struct user_symbol *symbol, struct failure *failure);
