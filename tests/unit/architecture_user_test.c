#include "unit.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "system/architecture_user.h"

#define REGISTER(name) ((int)offsetof(struct pt_regs, name))

/* Returns how many instructions there were. A line is "ADDRESS:\tBYTES\tTEXT". */
static size_t compare_with_objdump(const char *path)
{
    AUTO_FREE char *command = memory_format("objdump -d -j .text --insn-width=15 '%s'", path);
    FILE *listing = popen(command, "r");
    assert_non_null(listing);
    size_t count = 0;
    for (char line[4096]; fgets(line, sizeof line, listing);) {
        char *at = strstr(line, ":\t");
        if (!at || !strchr(at + 2, '\t') || strstr(line, "(bad)"))
            continue;
        uint8_t bytes[32] = {0};
        size_t length = 0;
        for (at += 2; *at != ' ' && *at != '\t'; at += 3)
            bytes[length++] = (uint8_t)strtoul(at, NULL, 16);
        /* objdump joins FWAIT, which is an instruction of its own, to the next. */
        if (bytes[0] == 0x9b)
            continue;
        struct instruction instruction;
        if (!architecture_decode(bytes, sizeof bytes, 0, &instruction) ||
            instruction.length != length || architecture_decode(bytes, length - 1, 0, &instruction))
            fail_msg("misread %s", line);
        count++;
    }
    assert_int_equal(pclose(listing), 0);
    return count;
}

static void instructions_end_where_objdump_says(void **state)
{
    (void)state;
    Dl_info libc;
    assert_true(dladdr(stdin, &libc));
    assert_true(compare_with_objdump(libc.dli_fname) > 100000);
}

static struct instruction decode(const char *bytes, size_t size)
{
    struct instruction instruction;
    assert_true(architecture_decode((const uint8_t *)bytes, size, 0x1000, &instruction));
    assert_int_equal(instruction.length, size);
    return instruction;
}

#define DECODE(bytes) decode(bytes, sizeof(bytes) - 1)

static void vector_instructions_that_look_like_jumps_are_known(void **state)
{
    (void)state;
    assert_int_equal(DECODE("\x7f\x07").safety, PROBE_SAFE);             /* jg */
    assert_int_equal(DECODE("\xc5\xfc\x10\x07").safety, PROBE_SAFE);     /* vmovups */
    assert_int_equal(DECODE("\xc5\xfe\x7f\x07").safety, PROBE_CORRUPTS); /* vmovdqu, store */
    assert_int_equal(DECODE("\xc5\xfd\xeb\xc1").safety, PROBE_CORRUPTS); /* vpor */
    assert_int_equal(DECODE("\xf0\xff\x07").safety, PROBE_REFUSED);      /* lock incl */
    assert_true(DECODE("\x62\xe2\x7d\x28\x7a\xc6").is_invisible);        /* vpbroadcastb */
    assert_false(DECODE("\xc5\xf9\x7e\xc0").is_invisible);               /* vmovd to %eax */
}

static void addresses_in_instructions_are_found(void **state)
{
    (void)state;
    assert_int_equal(DECODE("\x75\xfc").jump_target, 0x1000 + 2 - 4);
    assert_int_equal(DECODE("\x0f\x85\x00\x01\x00\x00").jump_target, 0x1000 + 6 + 256);
    assert_int_equal(DECODE("\x48\x8d\x05\xf0\xff\xff\xff").loaded_address, 0x1000 + 7 - 16);
    assert_int_equal(DECODE("\xb8\x00\x10\x40\x00").loaded_address, 0x401000);
    assert_int_equal(DECODE("\x48\x8d\x47\x08").loaded_address, 0);
}

static void expect_operand(const char *text, enum operand_kind kind, int base, int index, int scale,
                           int64_t displacement)
{
    struct operand operand = architecture_parse_operand(text);
    if (operand.kind != kind || operand.base != base || operand.index != index ||
        operand.scale != scale || operand.displacement != displacement)
        fail_msg("misread %s\n", text);
}

static void operands_are_read_as_the_assembler_writes_them(void **state)
{
    (void)state;
    expect_operand("$-16", OPERAND_CONSTANT, -1, -1, 1, -16);
    expect_operand("%rdi", OPERAND_REGISTER, REGISTER(rdi), -1, 1, 0);
    expect_operand("%esi", OPERAND_REGISTER, REGISTER(rsi), -1, 1, 0);
    expect_operand("%bpl", OPERAND_REGISTER, REGISTER(rbp), -1, 1, 0);
    expect_operand("%dl", OPERAND_REGISTER, REGISTER(rdx), -1, 1, 0);
    expect_operand("%ch", OPERAND_REGISTER, REGISTER(rcx) + 1, -1, 1, 0);
    expect_operand("%r8b", OPERAND_REGISTER, REGISTER(r8), -1, 1, 0);
    expect_operand("%r15d", OPERAND_REGISTER, REGISTER(r15), -1, 1, 0);
    expect_operand("(%rax)", OPERAND_MEMORY, REGISTER(rax), -1, 1, 0);
    expect_operand("-80(%rbp,%r9,8)", OPERAND_MEMORY, REGISTER(rbp), REGISTER(r9), 8, -80);
    expect_operand("0x10(,%rcx,4)", OPERAND_MEMORY, -1, REGISTER(rcx), 4, 16);
    expect_operand("8+table-4(%rip)", OPERAND_MEMORY, -1, -1, 1, 4);
    struct operand named = architecture_parse_operand("8+table-4(%rip)");
    assert_int_equal(named.symbol_length, strlen("table"));
    assert_memory_equal(named.symbol, "table", strlen("table"));

    const char *unreadable[] = {"",       "%xmm0",     "%fs:40",        "x@tpoff(%rax)", "8(%rip)",
                                "8(%rax", "a+b(%rip)", "(%rax,%rbx,3)", "%raxx",         "$(1)"};
    for (size_t i = 0; i < COUNT_OF(unreadable); i++)
        assert_int_equal(architecture_parse_operand(unreadable[i]).kind, OPERAND_UNKNOWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(instructions_end_where_objdump_says),
        cmocka_unit_test(vector_instructions_that_look_like_jumps_are_known),
        cmocka_unit_test(addresses_in_instructions_are_found),
        cmocka_unit_test(operands_are_read_as_the_assembler_writes_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
