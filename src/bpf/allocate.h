/*
 * Decides where a function's registers and frame live. There are two modes.
 *
 * On the stack: the fastest, for what is small and has few paths.
 *
 * In scratch memory, a slot of a map that the run holds for itself. There is room for anything,
 * and the verifier knows nothing of its contents. Every number that lives across a label goes
 * there too, so all paths look alike where they meet, and verification takes linear time. It is
 * also what makes loops right on 6.1, whose verifier assumes that a callback runs once.
 */
#pragma once

#include "bpf/ir.h"

/* Offsets from the frame pointer. A callback is given the address of its caller's pair. */
enum { STACK_CONTEXT = -8, STACK_SCRATCH = -16 };
enum { SCRATCH_REGISTER = BPF_REG_9, SCRATCH_HEADER_SIZE = 8 };

struct home {
    enum { HOME_REGISTER, HOME_STACK, HOME_SCRATCH } kind;
    int32_t where; /* the register, or the offset */
};

struct placement {
    struct home *homes; /* by register */
    bool in_scratch;
    int32_t frame_offset;       /* from the frame pointer, or in scratch memory */
    uint32_t first_instruction; /* the encoder's */
    bool is_queued;
};

/*
 * Optimises and places a root and its callbacks, using at most `stack_room` bytes of stack. Sets
 * the scratch memory that they need, which may be none. False if too much is live at once.
 */
bool allocate_root(struct ir_function *root, uint32_t stack_room, uint32_t *scratch_size);
