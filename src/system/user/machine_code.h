/* What a binary's instructions tell about where a probe may go. */
#pragma once

#include "system/architecture_user.h"
#include "system/user/debug_info.h"

bool machine_code_decode(const struct binary *binary, uint64_t address,
                         struct instruction *instruction);
/*
 * Decodes from `start`, which begins an instruction, and finds the one that holds `address`. False
 * if something on the way is not an instruction that is known.
 */
bool machine_code_find_instruction(const struct binary *binary, uint64_t start, uint64_t address,
                                   uint64_t *instruction_start, uint64_t *instruction_end);
/* Whether a function jumps to an address. True too if its code cannot be read. */
bool machine_code_jumps_to(const struct binary *binary, const struct binary_symbol *function,
                           uint64_t address);
/*
 * Appends, on the heap, the functions that an IFUNC chooses among. They are read from its code, as
 * the choice depends on the process. False if they are not all to be found in this binary.
 */
bool machine_code_find_implementations(const struct binary *binary,
                                       const struct binary_symbol *chooser,
                                       address_vector *implementations);
