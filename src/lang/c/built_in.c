#include "lang/c/built_in.h"

#include "lang/c/headers.h"
#include "lang/c/macros.h"
#include "system/architecture_abi.h"

/* Without __GNUC__, headers define __attribute__ away and their structs lose their packing. */
static const char compiler_macros[] =
    ARCHITECTURE_PREDEFINED_MACROS "#define __GNUC__ 12\n"
                                   "#define __GNUC_MINOR__ 0\n"
                                   "#define __GNUC_PATCHLEVEL__ 0\n"
                                   "#define __STDC__ 1\n"
                                   "#define __STDC_HOSTED__ 1\n"
                                   "#define __STDC_VERSION__ 201710L\n"
                                   "#define __linux__ 1\n"
                                   "#define __linux 1\n"
                                   "#define __unix__ 1\n"
                                   "#define __ELF__ 1\n"
                                   "#define __LP64__ 1\n"
                                   "#define _LP64 1\n"
                                   "#define __WORDSIZE 64\n"
                                   "#define __BITS_PER_LONG 64\n"
                                   "#define __ORDER_LITTLE_ENDIAN__ 1234\n"
                                   "#define __ORDER_BIG_ENDIAN__ 4321\n"
                                   "#define __CHAR_BIT__ 8\n"
                                   "#define __SIZEOF_SHORT__ 2\n"
                                   "#define __SIZEOF_INT__ 4\n"
                                   "#define __SIZEOF_LONG__ 8\n"
                                   "#define __SIZEOF_LONG_LONG__ 8\n"
                                   "#define __SIZEOF_POINTER__ 8\n"
                                   "#define __SIZEOF_SIZE_T__ 8\n"
                                   "#define __SIZEOF_INT128__ 16\n"
                                   "#define __INT_MAX__ 0x7fffffff\n"
                                   "#define __LONG_MAX__ 0x7fffffffffffffffL\n"
                                   "#define __LONG_LONG_MAX__ 0x7fffffffffffffffLL\n"
                                   "#define __WCHAR_MAX__ __INT_MAX__\n"
                                   "#define __SIZE_TYPE__ unsigned long\n"
                                   "#define __PTRDIFF_TYPE__ long\n"
                                   "#define __WCHAR_TYPE__ int\n";

/* Structs are often pasted from the kernel's source, annotations and all. */
static const char script_macros[] = "#define BPFTRACE_HAVE_BTF 1\n"
                                    "#define __user\n"
                                    "#define __rcu\n"
                                    "#define __percpu\n"
                                    "#define __iomem\n"
                                    "#define __force\n"
                                    "#define __bitwise\n"
                                    "#define __counted_by(member)\n"
                                    "#define __packed __attribute__((packed))\n"
                                    "#define __aligned(n) __attribute__((aligned(n)))\n"
                                    "#define __aligned_u64 __u64 __attribute__((aligned(8)))\n"
                                    "#define ____cacheline_aligned __attribute__((aligned(64)))\n"
                                    "#define ____cacheline_aligned_in_smp ____cacheline_aligned\n";

static const char system_macros[] = "#define S_ISFIFO(mode) (((mode) & 0xf000) == 0x1000)\n"
                                    "#define S_ISCHR(mode) (((mode) & 0xf000) == 0x2000)\n"
                                    "#define S_ISDIR(mode) (((mode) & 0xf000) == 0x4000)\n"
                                    "#define S_ISBLK(mode) (((mode) & 0xf000) == 0x6000)\n"
                                    "#define S_ISREG(mode) (((mode) & 0xf000) == 0x8000)\n"
                                    "#define S_ISLNK(mode) (((mode) & 0xf000) == 0xa000)\n"
                                    "#define S_ISSOCK(mode) (((mode) & 0xf000) == 0xc000)\n";

static const char kernel_macros[] =
    "#define MAJOR(device) ((device) >> 20)\n"
    "#define MINOR(device) ((device) & 0xfffff)\n"
    "#define MKDEV(major, minor) (((major) << 20) | (minor))\n"
    "#define KERNEL_VERSION(a, b, c) (((a) << 16) + ((b) << 8) + ((c) > 255 ? 255 : (c)))\n";

static const char limits_macros[] = "#define CHAR_BIT 8\n"
                                    "#define SCHAR_MIN (-128)\n"
                                    "#define SCHAR_MAX 127\n"
                                    "#define UCHAR_MAX 255\n"
                                    "#define CHAR_MIN SCHAR_MIN\n"
                                    "#define CHAR_MAX SCHAR_MAX\n"
                                    "#define SHRT_MIN (-32768)\n"
                                    "#define SHRT_MAX 32767\n"
                                    "#define USHRT_MAX 65535\n"
                                    "#define INT_MIN (-INT_MAX - 1)\n"
                                    "#define INT_MAX __INT_MAX__\n"
                                    "#define UINT_MAX (INT_MAX * 2U + 1)\n"
                                    "#define LONG_MIN (-LONG_MAX - 1)\n"
                                    "#define LONG_MAX __LONG_MAX__\n"
                                    "#define ULONG_MAX (LONG_MAX * 2UL + 1)\n";

static const char byte_order_macros[] = "#define __LITTLE_ENDIAN __ORDER_LITTLE_ENDIAN__\n"
                                        "#define __BIG_ENDIAN __ORDER_BIG_ENDIAN__\n"
                                        "#define __BYTE_ORDER __BYTE_ORDER__\n"
                                        "#define LITTLE_ENDIAN __LITTLE_ENDIAN\n"
                                        "#define BIG_ENDIAN __BIG_ENDIAN\n"
                                        "#define BYTE_ORDER __BYTE_ORDER\n";

void c_predefine(struct c_definitions *unit)
{
    if (unit->has_predefined)
        return;
    unit->has_predefined = true;
    c_define_built_in(unit, compiler_macros);
    c_define_built_in(unit, unit->is_library ? "#define _GNU_SOURCE 1\n" : script_macros);
}

/* The installed <linux/version.h> describes some other kernel than the one that runs. */
static void define_kernel_version(struct c_definitions *unit)
{
    AUTO_TEXT struct text release = {0};
    if (!unit->options.files->read("/proc/sys/kernel/osrelease", 256, &release))
        return;
    unsigned long code = 0;
    char *at = text_string(&release);
    for (int part = 0; part < 3; part++, at += *at == '.') {
        unsigned long number = *at == '-' ? 0 : strtoul(at, &at, 10);
        code = code << 8 | (number > 255 ? 255 : number);
    }
    c_define_built_in(unit, arena_format(unit->arena, "#define LINUX_VERSION_CODE %lu\n", code));
}

void c_define_for_script(struct c_definitions *unit, const char *header)
{
    c_define_built_in(unit, system_macros);
    if (!c_is_kernel_header(header))
        return;
    c_define_built_in(unit, kernel_macros);
    if (!table_get(&unit->macros, "LINUX_VERSION_CODE"))
        define_kernel_version(unit);
}

void c_supply_header(struct c_definitions *library, const char *header, bool is_installed)
{
    if (!is_installed && !c_is_kernel_header(header) &&
        (strchr(header, '/') || string_equal(header, "endian.h")))
        c_define_built_in(library, byte_order_macros);
    if (string_equal(header, "limits.h"))
        c_define_built_in(library, limits_macros);
    else if (string_equal(header, "stdbool.h"))
        c_define_built_in(library, "#define bool _Bool\n#define true 1\n#define false 0\n");
}
