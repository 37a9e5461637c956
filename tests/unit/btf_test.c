/* BTF that libbpf writes, read back through our own reader and converted. */
#include "unit.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "trace/probes/btf_types.h"

enum { MANY = 3000 };

struct fixture {
    struct arena arena;
    struct btf *written, *written_module;
    struct btf_scope kernel, module;
};

static bool open_written(struct btf_file *file, const struct btf *btf, const struct btf_file *base,
                         uint32_t cut)
{
    uint32_t size;
    const void *bytes = btf__raw_data(btf, &size);
    AUTO_CLOSE int descriptor = memfd_create("btf", MFD_CLOEXEC);
    assert_true(file_write_all(descriptor, bytes, size - cut));
    AUTO_FREE char *path = memory_format("/proc/self/fd/%d", descriptor);
    struct failure failure;
    return btf_file_open(file, path, base, &failure);
}

static void write_kernel(struct btf *btf)
{
    int integer = btf__add_int(btf, "int", 4, BTF_INT_SIGNED);
    int character = btf__add_int(btf, "char", 1, 0);
    int name = btf__add_array(btf, integer, btf__add_const(btf, character), 16);
    int bytes =
        btf__add_array(btf, integer, btf__add_int(btf, "signed char", 1, BTF_INT_SIGNED), 4);
    int private = btf__add_ptr(btf, btf__add_fwd(btf, "private", BTF_FWD_STRUCT));
    int choice = btf__add_union(btf, NULL, 4);
    btf__add_field(btf, "inner", integer, 0, 0);
    int task = btf__add_struct(btf, "task", 48);
    btf__add_field(btf, "next", task + 1, 0, 0);
    btf__add_field(btf, "private", private, 64, 0);
    btf__add_field(btf, "name", name, 128, 0);
    btf__add_field(btf, "bytes", bytes, 256, 0);
    btf__add_field(btf, NULL, choice, 288, 0);
    btf__add_field(btf, "flags", integer, 331, 5);
    btf__add_ptr(btf, task);
    btf__add_typedef(btf, "task", integer);
    btf__add_typedef(btf, "choice_t", choice);
    btf__add_enum(btf, "direction", 4);
    btf__add_enum_value(btf, "BACK", -1);
    btf__add_enum(btf, NULL, 4);
    btf__add_enum_value(btf, "TOP_BIT", 0x80000000);
    btf__add_enum64(btf, "wide", 8, false);
    btf__add_enum64_value(btf, "WIDE", UINT64_C(0x123456789));
    int prototype = btf__add_func_proto(btf, integer);
    for (int i = 0; i < MANY; i++) {
        AUTO_FREE char *function = memory_format("function_%d", i % (MANY / 2));
        btf__add_func(btf, function, BTF_FUNC_STATIC, prototype);
    }
}

static int set_up(void **state)
{
    struct fixture *fixture = *state = memory_zeroed(1, sizeof *fixture);
    write_kernel(fixture->written = btf__new_empty());
    struct btf *module = fixture->written_module = btf__new_empty_split(fixture->written);
    btf__add_struct(module, "private", 8);
    btf__add_field(module, "secret", 1, 32, 0);
    btf__add_typedef(module, "owner_t",
                     btf__find_by_name_kind(fixture->written, "task", BTF_KIND_STRUCT));
    fixture->kernel.arena = fixture->module.arena = &fixture->arena;
    fixture->module.kernel = &fixture->kernel;
    return !open_written(&fixture->kernel.file, fixture->written, NULL, 0) ||
           !open_written(&fixture->module.file, module, &fixture->kernel.file, 0);
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    btf_file_close(&fixture->module.file);
    btf_file_close(&fixture->kernel.file);
    btf__free(fixture->written_module);
    btf__free(fixture->written);
    arena_free(&fixture->arena);
    free(fixture);
    return 0;
}

static struct field field_of(const struct type *type, const char *name)
{
    struct field field = {0};
    assert_true(type_find_field(type, name, &field));
    return field;
}

static void finds_the_same_functions_as_libbpf(void **state)
{
    struct fixture *fixture = *state;
    for (int i = 0; i < MANY / 2; i++) {
        const char *name = arena_format(&fixture->arena, "function_%d", i);
        assert_int_equal(btf_file_find_function(&fixture->kernel.file, name),
                         btf__find_by_name_kind(fixture->written, name, BTF_KIND_FUNC));
    }
    assert_int_equal(btf_file_find_function(&fixture->kernel.file, "task"), 0);
    assert_int_equal(btf_file_find_function(&fixture->module.file, "function_1"), 0);
}

static void a_tag_selects_among_namesakes(void **state)
{
    struct btf_scope *kernel = &((struct fixture *)*state)->kernel;
    assert_int_equal(btf_scope_find_type(kernel, TAG_STRUCT, "task")->size, 48);
    assert_ptr_equal(btf_scope_find_type(kernel, TAG_NONE, "task"), type_integer(4, true));
    assert_null(btf_scope_find_type(kernel, TAG_UNION, "task"));
    assert_string_equal(btf_scope_find_type(kernel, TAG_NONE, "choice_t")->name, "choice_t");
}

static void members_keep_their_layout(void **state)
{
    struct btf_scope *kernel = &((struct fixture *)*state)->kernel;
    const struct type *task = btf_scope_find_type(kernel, TAG_STRUCT, "task");
    assert_ptr_equal(field_of(task, "next").type->target, task);
    assert_int_equal(field_of(task, "name").type->kind, TYPE_STRING);
    assert_int_equal(field_of(task, "name").type->size, 16);
    assert_int_equal(field_of(task, "bytes").type->kind, TYPE_ARRAY);
    assert_int_equal(field_of(task, "inner").offset, 36);
    struct field flags = field_of(task, "flags");
    assert_int_equal(flags.offset, 41);
    assert_int_equal(flags.bit_offset, 3);
    assert_int_equal(flags.bit_size, 5);
}

static void a_module_defines_what_the_kernel_only_declares(void **state)
{
    struct fixture *fixture = *state;
    const struct type *ours = btf_scope_find_type(&fixture->kernel, TAG_STRUCT, "task");
    const struct type *theirs = btf_scope_find_type(&fixture->module, TAG_NONE, "owner_t");
    assert_true(type_equal(ours, theirs));
    assert_null(field_of(ours, "private").type->target->members);
    assert_int_equal(field_of(field_of(theirs, "private").type->target, "secret").offset, 4);
}

static void enumerators_keep_their_sign_and_width(void **state)
{
    struct btf_scope *kernel = &((struct fixture *)*state)->kernel;
    uint64_t value = 0;
    assert_true(btf_scope_find_enumerator(kernel, "BACK", &value)->is_signed);
    assert_int_equal(value, UINT64_MAX);
    assert_false(btf_scope_find_enumerator(kernel, "TOP_BIT", &value)->is_signed);
    assert_int_equal(value, 0x80000000);
    assert_string_equal(btf_scope_find_enumerator(kernel, "WIDE", &value)->name, "enum wide");
    assert_int_equal(value, 0x123456789);
    assert_null(btf_scope_find_enumerator(kernel, "wide", &value));
}

static void a_short_file_is_refused(void **state)
{
    struct btf_file file;
    assert_false(open_written(&file, ((struct fixture *)*state)->written, NULL, 1));
    btf_file_close(&file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_the_same_functions_as_libbpf),
        cmocka_unit_test(a_tag_selects_among_namesakes),
        cmocka_unit_test(members_keep_their_layout),
        cmocka_unit_test(a_module_defines_what_the_kernel_only_declares),
        cmocka_unit_test(enumerators_keep_their_sign_and_width),
        cmocka_unit_test(a_short_file_is_refused),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
