/*
 * Compares layouts and constants with gcc's. What sonde found is written out as assertions, which
 * gcc compiles along with the same definitions. Arguments name more system headers to compare.
 */
#include <inttypes.h>
#include <stdio.h>

#include "c_machine.h"
#include "unit.h"

#include "base/memory.h"
#include "lang/c/constants.h"
#include "lang/c/library.h"
#include "lang/c/macros.h"
#include "lang/c/scope.h"

static const char checker_start[] =
    "\n#include <stddef.h>\nstatic int sonde_status;\n"
    "#define SONDE_SAME(a, b) if ((a) != (b)) sonde_status = __builtin_printf(\"%s is %lld, \" \\\n"
    "    \"not %lld\\n\", #a, (long long)(a), (long long)(b)) > 0;\n"
    "#define SONDE_BITS(type, member) ({ union { type s; unsigned char b[sizeof(type)]; } u; \\\n"
    "    __builtin_memset(&u, 0, sizeof u); u.s.member = -1; long first = -1, width = 0; \\\n"
    "    for (long i = 0; i < sizeof u.b * 8; i++) if (u.b[i / 8] >> i % 8 & 1) \\\n"
    "        if (!width++) first = i; first * 100 + width; })\n"
    "int main(void) {\n";

/* Returns whether gcc agrees, and leaves the checks empty. */
static bool gcc_agrees(const char *definitions, struct text *checks)
{
    fflush(NULL);
    FILE *gcc = popen("f=$(mktemp) && gcc -w -Wno-packed-bitfield-compat -D_GNU_SOURCE -x c - -o $f"
                      " && $f; s=$?; rm -f $f; exit $s",
                      "w");
    assert_non_null(gcc);
    fprintf(gcc, "%s%s%sreturn sonde_status; }\n", definitions, checker_start, text_string(checks));
    checks->length = 0;
    return pclose(gcc) == 0;
}

static void check_fields(struct text *checks, const char *name, const struct type *type,
                         uint32_t base)
{
    vector_each (field, &type_members(type)->fields) {
        uint32_t offset = base + field->offset;
        if (!field->name) {
            check_fields(checks, name, field->type, offset);
            continue;
        }
        text_printf(checks, "#undef %s\n", field->name);
        if (field->bit_size)
            text_printf(checks, "SONDE_SAME(SONDE_BITS(%s, %s), %u)\n", name, field->name,
                        (offset * 8 + field->bit_offset) * 100 + field->bit_size);
        else
            text_printf(checks, "SONDE_SAME(__builtin_offsetof(%s, %s), %u)\n", name, field->name,
                        offset);
    }
}

static void check_type(struct text *checks, struct c_definitions *unit, const char *name,
                       struct c_type type)
{
    if (type.type->kind == TYPE_VOID || type.is_unbounded ||
        (type.tag && type.tag->state != C_DEFINED))
        return;
    text_printf(checks, "SONDE_SAME(sizeof(%s), %u) SONDE_SAME(__alignof__(%s), %u)\n", name,
                type.type->size, name, c_complete(unit, type).alignment);
    if (type.type->kind == TYPE_INTEGER)
        text_printf(checks, "SONDE_SAME((%s)-1 < 0, %d)\n", name, type.type->is_signed);
    check_fields(checks, name, type.type, 0);
}

#define table_each(entry, table)                                                                   \
    for (const struct table_entry *(entry) = (table)->entries;                                     \
         (entry) && (entry) < (table)->entries + (table)->capacity; (entry)++)                     \
        if ((entry)->value)

static void check_constants(struct text *checks, struct c_definitions *unit,
                            const struct table *names)
{
    table_each(entry, names)
    {
        const char *name = entry->key;
        struct c_value value;
        const struct c_macro *macro = table_get(&unit->macros, name);
        if (name[0] != '_' && !(macro && macro->is_built_in) &&
            c_library_constant(unit, name, &value))
            text_printf(checks, "SONDE_SAME((unsigned long)(%s), %" PRIu64 "UL)\n", name,
                        value.bits);
    }
}

static void check_unit(struct text *checks, struct c_definitions *unit)
{
    check_constants(checks, unit, &unit->macros);
    check_constants(checks, unit, &unit->enumerators);
    table_each(entry, &unit->tags)
    {
        struct c_tag *tag = entry->value;
        check_type(checks, unit, tag->type.name, c_type_of_tag(tag));
    }
    table_each(entry, &unit->typedefs)
        check_type(checks, unit, entry->key, *(const struct c_type *)entry->value);
}

static unsigned pick(size_t count)
{
    return (unsigned)random() % count;
}

#define PICK(...) ((const char *[]){__VA_ARGS__})[pick(COUNT_OF(((const char *[]){__VA_ARGS__})))]

static void write_attributes(struct text *out, unsigned rarity)
{
    if (!pick(rarity))
        text_append(out, " __attribute__((packed))");
    if (!pick(rarity))
        text_printf(out, " __attribute__((aligned(%u)))", 1U << pick(6));
}

static void write_bitfield(struct text *out, unsigned *names)
{
    static const struct {
        const char *name;
        unsigned bits;
    } types[] = {{"_Bool", 1}, {"char", 8},           {"unsigned short", 16}, {"int", 32},
                 {"long", 64}, {"unsigned long", 64}, {"enum small", 8},      {"loose", 64}};
    unsigned type = pick(COUNT_OF(types)), width = pick(types[type].bits + 1);
    text_printf(out, "%s ", types[type].name);
    if (width && pick(5))
        text_printf(out, "m%u", (*names)++);
    text_printf(out, ":%u", width);
}

static void write_body(struct text *out, unsigned earlier, unsigned depth, unsigned *names)
{
    text_append(out, "{ ");
    for (unsigned count = pick(7); count; count--) {
        unsigned kind = pick(10);
        if (kind < 4) {
            write_bitfield(out, names);
        } else if (kind == 4 && depth < 2) {
            text_append(out, PICK("struct ", "union "));
            write_body(out, earlier, depth + 1, names);
        } else if (kind == 5 && earlier) {
            text_printf(out, "t%u m%u", pick(earlier < 40 ? earlier : 40), (*names)++);
        } else if (kind == 6) {
            text_printf(out, "%s m%u", PICK("strict", "loose", "_Alignas(8) char"), (*names)++);
        } else {
            text_printf(out, "%s m%u%s",
                        PICK("char", "short", "int", "long long", "void *", "float", "double",
                             "long double", "__int128", "enum small", "_Complex float"),
                        (*names)++, PICK("", "", "", "[3]", "[0]", "[2][3]"));
        }
        write_attributes(out, 10);
        text_append(out, "; ");
    }
    text_append(out, "}");
}

static void random_structs_are_laid_out_alike(void **state)
{
    (void)state;
    AUTO_TEXT struct text script = {0}, checks = {0};
    text_append(&script, "enum small { SMALL } __attribute__((packed));\n"
                         "typedef long loose __attribute__((aligned(2)));\n"
                         "typedef short strict __attribute__((aligned(16)));\n");
    for (unsigned i = 0; i < 1000; i++) {
        unsigned names = 0;
        text_printf(&script, "#pragma pack(%s)\n", pick(4) ? "" : PICK("1", "2", "4", "8", "16"));
        text_append(&script, PICK("typedef struct ", "typedef struct ", "typedef union "));
        write_body(&script, i, 0, &names);
        write_attributes(&script, 5);
        text_printf(&script, " t%u;\n", i);
    }
    text_append(&script, "#pragma pack()\n");
    machine_reset();
    assert_null(machine_run(text_string(&script), script.length));
    check_unit(&checks, machine.definitions);
    assert_true(checks.length > script.length);
    assert_true(gcc_agrees(text_string(&script), &checks));
}

static void write_expression(struct text *out, unsigned depth)
{
    if (!depth) {
        text_append(out, PICK("0", "1", "7", "3u", "010", "5L", "9UL", "'\\377'", "2147483647",
                              "0x80000000", "4294967295", "0xffffffffffffffff", "sizeof(int)"));
        return;
    }
    text_append(out, PICK("(", "(", "(", "-(", "~(", "!(", "(char)(", "(unsigned short)(",
                          "(unsigned)(", "(long)(", "(_Bool)("));
    write_expression(out, depth - 1);
    for (unsigned count = pick(3); count; count--) {
        text_printf(out, " %s ",
                    PICK("+", "-", "*", "&", "|", "^", "<", "<=", ">", ">=", "==", "!=", "&&", "||",
                         "? -1 :", "/ -3 +", "% 5 -", "% -7L *", "<< 3 |", ">> 31 ^"));
        write_expression(out, depth - 1);
    }
    text_append(out, ")");
}

static void random_expressions_have_the_same_values(void **state)
{
    (void)state;
    AUTO_TEXT struct text script = {0}, checks = {0};
    for (unsigned i = 0; i < 2000; i++) {
        text_printf(&script, "enum e%u { E%u = ", i, i);
        write_expression(&script, 1 + pick(3));
        text_append(&script, " };\n");
    }
    machine_reset();
    assert_null(machine_run(text_string(&script), script.length));
    check_unit(&checks, machine.definitions);
    assert_true(gcc_agrees(text_string(&script), &checks));
}

static const char *include(const char *header)
{
    machine_reset();
    machine.has_real_files = true;
    const char *script = arena_format(&machine.arena, "#include <%s>\n", header);
    const char *error = machine_run(script, strlen(script));
    if (error)
        print_error("%s: %s\n", header, error);
    return error ? NULL : script;
}

static bool header_is_read_alike(const char *header)
{
    AUTO_TEXT struct text checks = {0};
    const char *script = include(header);
    if (!script)
        return false;
    struct c_definitions *library = c_library(machine.definitions);
    vector_each (warning, &machine.diagnostics.warnings)
        print_error("%s\n", warning->message);
    check_unit(&checks, machine.definitions);
    if (library)
        check_unit(&checks, library);
    bool agrees = gcc_agrees(script, &checks);
    if (!agrees)
        print_error("gcc reads <%s> otherwise\n", header);
    return agrees && !machine.diagnostics.warnings.count;
}

static void installed_headers_are_read_alike(void **state)
{
    static const char *const headers[] = {
        "sys/stat.h",  "netinet/in.h", "netinet/tcp.h",    "time.h",       "dirent.h", "signal.h",
        "pthread.h",   "stdio.h",      "stdlib.h",         "sys/epoll.h",  "math.h",   "link.h",
        "linux/bpf.h", "linux/fs.h",   "linux/io_uring.h", "bpf/libbpf.h", "gelf.h"};
    unsigned failures = 0;
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        failures += !header_is_read_alike(headers[i]);
    for (char **header = *state; *header; header++)
        failures += !header_is_read_alike(*header);
    assert_int_equal(failures, 0);
}

/* gcc lists the macros, so one that the table lacks is a failure too. */
static void the_table_has_the_constants_of_the_headers(void **state)
{
    (void)state;
    static const char *const families[][2] = {
        {"linux/errno.h", "E"},         {"sys/socket.h", "(AF|MSG|SOCK)_"},
        {"linux/fcntl.h", "(O|AT|F)_"}, {"dirent.h", "DT_"},
        {"linux/icmp.h", "ICMP"},       {"netinet/in.h", "IPPROTO_"},
        {"linux/stat.h", "S_IF"},       {"linux/mman.h", "(MAP|PROT|MADV)_"},
        {"linux/capability.h", "CAP_"}, {"linux/sched.h", "CLONE_"},
        {"asm/unistd.h", "__NR_"},      {"linux/if_ether.h", "ETH_P_"},
        {"asm/signal.h", "SIG[A-Q]"},   {"linux/fs.h", "(BLK|RWF_)"}};
    AUTO_TEXT struct text checks = {0};
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        AUTO_FREE char *script = memory_format("#include <%s>\n", families[i][0]);
        AUTO_FREE char *command =
            memory_format("gcc -D_GNU_SOURCE -E -dM -include %s -x c /dev/null | grep -v SETUP | "
                          "sed -nE 's/^#define (%s\\w*) .*/\\1/p'",
                          families[i][0], families[i][1]);
        FILE *names = popen(command, "r");
        assert_non_null(names);
        for (char name[128]; fscanf(names, "%127s", name) == 1;) {
            uint64_t value;
            if (!c_table_constant(name, &value))
                fail_msg("%s is not in the table\n", name);
            text_printf(&checks, "SONDE_SAME((unsigned long)(%s), %" PRIu64 "UL)\n", name, value);
        }
        pclose(names);
        assert_true(checks.length > 0);
        assert_true(gcc_agrees(script, &checks));
    }
}

int main(int count, char **arguments)
{
    (void)count;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_structs_are_laid_out_alike),
        cmocka_unit_test(random_expressions_have_the_same_values),
        cmocka_unit_test_prestate(installed_headers_are_read_alike, arguments + 1),
        cmocka_unit_test(the_table_has_the_constants_of_the_headers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
