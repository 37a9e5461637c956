/* Finds where x86-64 instructions end. */
#include <string.h>

#include "system/architecture_user.h"

#define IS_AMONG(byte, list) (memchr(list, byte, sizeof(list) - 1) != NULL)

enum { LONGEST_INSTRUCTION = 15, REX_W = 8 };

/*
 * What follows each opcode:
 *   .  nothing           m  ModRM                 x  not an instruction that programs have
 *   b  a byte            B  ModRM and a byte      g  ModRM, and a byte if it is a TEST
 *   z  2 or 4 bytes      Z  ModRM and those       G  ModRM, and those if it is a TEST
 *   w  2 bytes           e  3 bytes               d  4 bytes
 *   v  2, 4 or 8 bytes   o  an address
 * Or what it is instead:
 *   p  a prefix          r  REX                   V  VEX or EVEX
 *   1  the way to the next table                  2, 3  the ways to tables of all m and all B
 */
static const char plain_forms[] = "mmmmbzxxmmmmbzx1"
                                  "mmmmbzxxmmmmbzxx"
                                  "mmmmbzpxmmmmbzpx"
                                  "mmmmbzpxmmmmbzpx"
                                  "rrrrrrrrrrrrrrrr"
                                  "................"
                                  "xxVmppppzZbB...."
                                  "bbbbbbbbbbbbbbbb"
                                  "BZxBmmmmmmmmmmmm"
                                  "..........x....."
                                  "oooo....bz......"
                                  "bbbbbbbbvvvvvvvv"
                                  "BBw.VVBZe.w..bx."
                                  "mmmmxxx.mmmmmmmm"
                                  "bbbbbbbbddxb...."
                                  "p.pp..gG......mm";

static const char escaped_forms[] = "mmmmx.....x.xm.x"
                                    "mmmmmmmmmmmmmmmm"
                                    "xxxxxxxxmmmmmmmm"
                                    "......x.2x3xxxxx"
                                    "mmmmmmmmmmmmmmmm"
                                    "mmmmmmmmmmmmmmmm"
                                    "mmmmmmmmmmmmmmmm"
                                    "BBBBmmm.xmxxmmmm"
                                    "dddddddddddddddd"
                                    "mmmmmmmmmmmmmmmm"
                                    "...mBmxx...mBmmm"
                                    "mmmmmmmmmmBmmmmm"
                                    "mmBmBBBm........"
                                    "mmmmmmmmmmmmmmmm"
                                    "mmmmmmmmmmmmmmmm"
                                    "mmmmmmmmmmmmmmmm";

struct decoder {
    uint8_t bytes[4 * LONGEST_INSTRUCTION]; /* with room to run over, which is checked at the end */
    size_t at;
    bool has_short_operand, has_short_address, is_wide, has_refused_prefix;
};

static void read_prefixes(struct decoder *decoder)
{
    for (; decoder->at < LONGEST_INSTRUCTION; decoder->at++) {
        uint8_t byte = decoder->bytes[decoder->at];
        if (plain_forms[byte] != 'p' && plain_forms[byte] != 'r')
            return;
        decoder->has_short_operand |= byte == 0x66;
        decoder->has_short_address |= byte == 0x67;
        decoder->has_refused_prefix |= IS_AMONG(byte, "\x26\x2e\x36\x3e\xf0");
        decoder->is_wide = plain_forms[byte] == 'r' && (byte & REX_W);
    }
}

/* arch/x86/kernel/uprobes.c goes by the opcode alone, even where it is a vector instruction's. */
static enum probe_safety safety_of(uint8_t opcode, bool is_vector)
{
    if (IS_AMONG(opcode, "\x06\x07\x0e\x16\x17\x1e\x1f\x27\x2f\x37\x3f\x60\x61\x6c\x6d\x6e\x6f\x82"
                         "\x9a\xcc\xcd\xce\xcf\xd4\xd5\xd6\xe4\xe5\xe6\xe7\xea\xec\xed\xee\xef\xf1"
                         "\xf4\xfa\xfb"))
        return PROBE_REFUSED;
    bool is_like_jump =
        opcode >> 4 == 7 || IS_AMONG(opcode, "\x90\xc2\xc3\xca\xcb\xe8\xe9\xeb\xff");
    return is_vector && is_like_jump ? PROBE_CORRUPTS : PROBE_SAFE;
}

static char read_vector_opcode(struct decoder *decoder, uint8_t prefix,
                               struct instruction *instruction)
{
    uint8_t first = decoder->bytes[decoder->at];
    unsigned table = prefix == 0xc5 ? 1 : prefix == 0xc4 ? first & 0x1f : first & 7;
    decoder->at += prefix == 0xc5 ? 1 : prefix == 0xc4 ? 2 : 3;
    uint8_t opcode = decoder->bytes[decoder->at++];
    instruction->safety = safety_of(opcode, true);
    /* Loads, logic and comparisons in the first table; broadcasts in the second. */
    instruction->is_invisible = table == 1 ? IS_AMONG(opcode, "\x6e\x6f\x74\x75\x76\x77\xeb\xef")
                                           : table == 2 && opcode >= 0x78 && opcode <= 0x7c;
    if (table == 1)
        return opcode == 0x77 ? '.' : escaped_forms[opcode] == 'B' ? 'B' : 'm';
    return table == 3 ? 'B' : table == 2 || table == 5 || table == 6 ? 'm' : 'x';
}

static char read_escaped_opcode(struct decoder *decoder)
{
    char form = escaped_forms[decoder->bytes[decoder->at++]];
    if (form != '2' && form != '3')
        return form;
    decoder->at++;
    return form == '2' ? 'm' : 'B';
}

static void skip_modrm(struct decoder *decoder)
{
    uint8_t modrm = decoder->bytes[decoder->at++];
    unsigned mode = modrm >> 6, base = modrm & 7;
    if (mode == 3)
        return;
    if (base == 4)
        base = decoder->bytes[decoder->at++] & 7;
    decoder->at += mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0;
}

static size_t immediate_size(const struct decoder *decoder, char form, bool is_test)
{
    size_t operand = decoder->has_short_operand && !decoder->is_wide ? 2 : 4;
    switch (form) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'd':
        return 4;
    case 'z':
    case 'Z':
        return operand;
    case 'g':
        return is_test;
    case 'G':
        return is_test ? operand : 0;
    case 'v':
        return decoder->is_wide ? 8 : operand;
    case 'o':
        return decoder->has_short_address ? 4 : 8;
    default:
        return 0;
    }
}

static int64_t last_number(const struct decoder *decoder)
{
    int32_t last = 0;
    if (decoder->at > sizeof last)
        memcpy(&last, decoder->bytes + decoder->at - sizeof last, sizeof last);
    return last;
}

/* LEA relative to the next instruction, and the two MOVs of a 4-byte constant. */
static uint64_t loaded_address(const struct decoder *decoder, uint8_t opcode, uint8_t modrm,
                               uint64_t address)
{
    int64_t last = last_number(decoder);
    if (opcode == 0x8d && (modrm & 0xc7) == 5)
        return address + decoder->at + (uint64_t)last;
    bool is_move =
        (plain_forms[opcode] == 'v' && !decoder->is_wide) || (opcode == 0xc7 && modrm >> 6 == 3);
    return is_move && !decoder->has_short_operand ? (uint32_t)last : 0;
}

bool architecture_decode(const uint8_t *bytes, size_t size, uint64_t address,
                         struct instruction *instruction)
{
    struct decoder decoder = {0};
    size = size < LONGEST_INSTRUCTION ? size : LONGEST_INSTRUCTION;
    memcpy(decoder.bytes, bytes, size);
    *instruction = (struct instruction){0};
    read_prefixes(&decoder);
    uint8_t opcode = decoder.bytes[decoder.at++];
    char form = plain_forms[opcode];
    instruction->safety = safety_of(opcode, false);
    if (form == 'V')
        form = read_vector_opcode(&decoder, opcode, instruction);
    else if (form == '1')
        form = read_escaped_opcode(&decoder);
    uint8_t modrm = decoder.bytes[decoder.at];
    unsigned operation = modrm >> 3 & 7;
    if (form == 'x' || (opcode == 0x8f && operation != 0)) /* the latter is AMD's XOP */
        return false;
    if (strchr("mBZgG", form))
        skip_modrm(&decoder);
    decoder.at += immediate_size(&decoder, form, operation < 2);
    instruction->length = decoder.at;
    if (decoder.has_refused_prefix)
        instruction->safety = PROBE_REFUSED;
    if (form == 'd')
        instruction->jump_target = address + decoder.at + (uint64_t)last_number(&decoder);
    if (opcode >> 4 == 7 || IS_AMONG(opcode, "\xe0\xe1\xe2\xe3\xeb"))
        instruction->jump_target = address + decoder.at + (uint64_t)(int8_t)modrm;
    instruction->loaded_address = loaded_address(&decoder, opcode, modrm, address);
    instruction->is_absolute = opcode != 0x8d;
    return decoder.at <= size;
}
