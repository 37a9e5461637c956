/* What a program has in the kernel, apart from its code: maps, globals and the ring. */
#pragma once

#include "lang/program.h"
#include "system/ring.h"

struct resources {
    const struct program *program;
    int *descriptors; /* by kernel map; -1 for one that is not needed */
    char *globals;
    struct control *control;
    struct ring ring;
};

/* Close them whether or not this succeeds. */
bool resources_open(struct resources *resources, const struct program *program,
                    struct failure *failure);
void resources_close(struct resources *resources);
struct map_state *resources_map_state(const struct resources *resources, const struct map *map);
/* Returns once the counted actions that were in progress have ended. */
void resources_await_actions(const struct resources *resources);

/* Of a word that programs write meanwhile. */
static inline uint64_t shared_read(const uint64_t *word)
{
    return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

static inline uint64_t shared_exchange(uint64_t *word, uint64_t value)
{
    return __atomic_exchange_n(word, value, __ATOMIC_SEQ_CST);
}

/* As much of the text as the kernel allows in the name of a map or program. */
void resources_name(char name[BPF_OBJ_NAME_LEN], const char *text);
