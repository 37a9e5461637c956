#include "system/user/machine_code.h"

#include <string.h>

#define VDSO_PREFIX "__vdso_"

bool machine_code_decode(const struct binary *binary, uint64_t address,
                         struct instruction *instruction)
{
    size_t size;
    const uint8_t *bytes = binary->is_native ? binary_bytes_at(binary, address, &size) : NULL;
    return bytes && architecture_decode(bytes, size, address, instruction);
}

bool machine_code_find_instruction(const struct binary *binary, uint64_t start, uint64_t address,
                                   uint64_t *instruction_start, uint64_t *instruction_end)
{
    struct instruction instruction;
    for (*instruction_end = start; *instruction_end <= address;
         *instruction_end += instruction.length) {
        *instruction_start = *instruction_end;
        if (!machine_code_decode(binary, *instruction_start, &instruction))
            return false;
    }
    return true;
}

bool machine_code_jumps_to(const struct binary *binary, const struct binary_symbol *function,
                           uint64_t address)
{
    struct instruction instruction;
    for (uint64_t at = function->address; at < function->address + function->extent;
         at += instruction.length)
        if (!machine_code_decode(binary, at, &instruction) || instruction.jump_target == address)
            return true;
    return false;
}

static bool names_vdso_function(const struct binary *binary, uint64_t address)
{
    size_t size;
    const uint8_t *bytes = binary_bytes_at(binary, address, &size);
    return bytes && size > strlen(VDSO_PREFIX) && !memcmp(bytes, VDSO_PREFIX, strlen(VDSO_PREFIX));
}

/* Constants may share a segment with code, so it takes the section to tell. */
static bool is_in_code(const struct binary *binary, uint64_t address)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));)
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR) &&
            address - header.sh_addr < header.sh_size)
            return true;
    return false;
}

static bool contains(const address_vector *addresses, uint64_t wanted)
{
    vector_each (address, addresses)
        if (*address == wanted)
            return true;
    return false;
}

bool machine_code_find_implementations(const struct binary *binary,
                                       const struct binary_symbol *chooser,
                                       address_vector *implementations)
{
    struct instruction instruction;
    for (uint64_t at = chooser->address; at < chooser->address + chooser->size;
         at += instruction.length) {
        if (!machine_code_decode(binary, at, &instruction))
            return false;
        uint64_t loaded = instruction.loaded_address;
        /* Where code can move, its addresses are never plain numbers. */
        if (!loaded || (instruction.is_absolute && binary->is_relocatable))
            continue;
        if (names_vdso_function(binary, loaded))
            return false;
        if (is_in_code(binary, loaded) && !contains(implementations, loaded))
            vector_push(implementations, loaded);
    }
    return implementations->count;
}
