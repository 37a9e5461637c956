/* Names an address in a process, as long as there is no doubt about what was there. */
#pragma once

#include "system/user/address_spaces.h"

/* The address space that a stack or an address was taken from. */
struct user_view {
    struct life *newest;
    /* The low half of mm->end_code at the time, which tells a PID's programs apart; or 0. */
    uint32_t code_end;
    uint64_t version; /* answers stay the same as long as this does */
};

enum address_kind {
    ADDRESS_OF_CODE,
    ADDRESS_OF_RETURN, /* follows a call, which may be the last instruction of its function */
    ADDRESS_OF_ANYTHING,
};

struct user_place {
    const char *name; /* NULL if there is none */
    uint64_t offset;
    const char *module;    /* NULL if that too is unknown */
    struct binary *binary; /* NULL unless the address lies in one */
    uint64_t link_address; /* of the instruction, within the binary */
};

/* Valid until the next view or update. */
struct user_view user_symbols_view(struct address_spaces *spaces, pid_t pid, uint32_t code_end);
/* The place's strings are valid until the next call. */
struct user_place user_symbols_find(struct address_spaces *spaces, const struct user_view *view,
                                    uint64_t address, enum address_kind kind);
