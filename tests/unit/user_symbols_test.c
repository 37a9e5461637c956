/* Symbols of this very process, and of made-up histories in which its files take part. */
#include "unit.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "system/user/demangle.h"
#include "system/user/libraries.h"
#include "system/user/user_symbols.h"
#include "trace/symbols.h"

/* No process can have these PIDs, so they have always "exited". */
enum { GONE = 1 << 23 };

int marked_variable[4];
int marked_function(int number);

__attribute__((noinline)) int marked_function(int number)
{
    return number + marked_variable[number];
}

static void expect_name(struct symbols *symbols, const void *address, const char *expected)
{
    AUTO_TEXT struct text name = {0};
    symbols_write_name(symbols, &name, (struct symbol_value){(uintptr_t)address, getpid()});
    assert_string_equal(text_string(&name), expected);
}

static void *library_function(const char *library, const char *name)
{
    void *function = dlsym(dlopen(library, RTLD_NOW | RTLD_NOLOAD), name);
    assert_non_null(function);
    return function;
}

static void a_live_process_has_names_for_code_and_data(void **state)
{
    (void)state;
    struct symbols *symbols = symbols_open(&(struct symbol_options){0});
    expect_name(symbols, (char *)marked_function + 1, "marked_function");
    expect_name(symbols, &marked_variable[3], "marked_variable");
    expect_name(symbols, library_function("libc.so.6", "malloc"), "malloc");
    expect_name(symbols, library_function("linux-vdso.so.1", "__vdso_getcpu"), "getcpu");
    expect_name(symbols, (void *)1, "0x1");
    symbols_close(symbols);
}

static void expect_stack(struct symbols *symbols, enum stack_mode mode, bool indent,
                         const char *expected)
{
    uint64_t words[] = {2 * sizeof(uint64_t), getpid(), (uintptr_t)marked_function + 1, 0x20, 0x30};
    struct type type = {.kind = TYPE_STACK, .count = 3, .is_user = true, .stack_mode = mode};
    AUTO_TEXT struct text out = {0};
    symbols_write_stack(symbols, &out, &type, (const void *)words, indent);
    assert_string_equal(text_string(&out), expected);
}

static void stacks_are_written_in_each_mode(void **state)
{
    (void)state;
    struct symbols *symbols = symbols_open(&(struct symbol_options){0});
    uintptr_t address = (uintptr_t)marked_function + 1;
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    AUTO_FREE char *raw = memory_format("\n%lx\n20\n", address);
    AUTO_FREE char *perf =
        memory_format("\n\t%lx marked_function+1 (%s)\n\t20 0x20 ([unknown])\n", address, program);
    expect_stack(symbols, STACK_BPFTRACE, true, "\n        marked_function+1\n        0x20\n");
    expect_stack(symbols, STACK_BPFTRACE, false, "\nmarked_function+1\n0x20\n");
    expect_stack(symbols, STACK_RAW, true, raw);
    expect_stack(symbols, STACK_PERF, true, perf);
    symbols_close(symbols);
}

static void compiled_code_is_named_by_the_newest_line_of_its_map(void **state)
{
    (void)state;
    char *code = mmap(NULL, 1 << 20, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    AUTO_FREE char *path = memory_format("/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    assert_non_null(map);
    for (int i = 3000; i-- > 0;)
        fprintf(map, "%lx 10 method %d\n", (uintptr_t)code + 32 * (uintptr_t)i, i);
    fflush(map);
    struct symbols *symbols = symbols_open(&(struct symbol_options){0});
    AUTO_FREE char *gap = memory_format("%p", code + 16);
    expect_name(symbols, code + 32 * 1234 + 15, "method 1234");
    expect_name(symbols, code + 16, gap);

    fprintf(map, "0x%lx 0x20 second\x1b[2J\r\n%lx 20 unfini", (uintptr_t)code,
            (uintptr_t)code + 32);
    fflush(map);
    expect_name(symbols, code + 16, "second\\x1b[2J");
    expect_name(symbols, code + 32, "method 1");
    fputs("shed\n", map);
    fclose(map);
    expect_name(symbols, code + 32, "unfinished");
    unlink(path);
    symbols_close(symbols);
    munmap(code, 1 << 20);
}

struct history {
    struct arena arena;
    struct address_spaces spaces;
    struct code_region program, library; /* each moved so that a function of it is at SHARED */
};

enum { SHARED = 0x40000000 };

static struct code_region region_moved(struct arena *arena, const void *function)
{
    code_region_vector regions = {0};
    assert_true(process_read_code_regions(getpid(), arena, &regions));
    vector_each (region, &regions)
        if (region->start <= (uintptr_t)function && (uintptr_t)function < region->end) {
            region->start += SHARED - (uintptr_t)function;
            region->end += SHARED - (uintptr_t)function;
            return *region;
        }
    fail_msg("no region holds the function\n");
    return (struct code_region){0};
}

static int start_history(void **state)
{
    struct history *history = *state = memory_zeroed(1, sizeof *history);
    address_spaces_open(&history->spaces);
    history->program = region_moved(&history->arena, marked_function);
    history->library = region_moved(&history->arena, library_function("libc.so.6", "malloc"));
    return 0;
}

static int end_history(void **state)
{
    struct history *history = *state;
    address_spaces_close(&history->spaces);
    arena_free(&history->arena);
    free(history);
    return 0;
}

static void happen(struct history *history, struct mapping_event event)
{
    event.time = clock_ns(CLOCK_REALTIME);
    address_spaces_apply(&history->spaces, &event);
}

static void map(struct history *history, pid_t pid, struct code_region region)
{
    happen(history, (struct mapping_event){.kind = MAPPING_MAP, .pid = pid, .region = region});
}

static void run(struct history *history, pid_t pid, struct code_region region)
{
    happen(history, (struct mapping_event){.kind = MAPPING_EXEC, .pid = pid});
    map(history, pid, region);
}

static const char *name_in(struct history *history, pid_t pid, uint32_t code_end)
{
    struct user_view view = user_symbols_view(&history->spaces, pid, code_end);
    const char *name = user_symbols_find(&history->spaces, &view, SHARED, ADDRESS_OF_CODE).name;
    return name ? name : "none";
}

static void a_child_keeps_what_its_parent_had_mapped_at_the_fork(void **state)
{
    struct history *history = *state;
    run(history, GONE, history->program);
    happen(history, (struct mapping_event){.kind = MAPPING_FORK, .pid = GONE + 1, .parent = GONE});
    map(history, GONE, history->library);
    assert_string_equal(name_in(history, GONE + 1, 0), "marked_function");
    /* The parent has had two things at the address, and either may be meant. */
    assert_string_equal(name_in(history, GONE, 0), "none");
}

static void the_end_of_the_code_tells_programs_of_one_pid_apart(void **state)
{
    extern const char etext[];
    struct history *history = *state;
    uint32_t code_end = (uintptr_t)etext - (uintptr_t)marked_function + SHARED;
    run(history, GONE, history->program);
    run(history, GONE, history->library);
    assert_string_equal(name_in(history, GONE, code_end), "marked_function");
    assert_string_equal(name_in(history, GONE, code_end - 1), "none");
    assert_string_equal(name_in(history, GONE, 0), "none");
}

static void write_copy(const char *path, const char *original)
{
    AUTO_TEXT struct text contents = {0};
    AUTO_CLOSE int copy = open(path, O_WRONLY | O_TRUNC);
    assert_true(file_read(original, &contents));
    assert_true(file_write_all(copy, contents.bytes, contents.length));
}

static void a_file_written_after_it_was_mapped_gives_no_names(void **state)
{
    struct history *history = *state;
    char path[] = "/tmp/sonde-test-XXXXXX";
    AUTO_CLOSE int file = mkstemp(path);
    struct stat status;
    assert_int_equal(fstat(file, &status), 0);
    struct code_region *regions[] = {&history->program, &history->library};
    for (size_t i = 0; i < COUNT_OF(regions); i++) {
        usleep(20000); /* the times of files are coarse */
        write_copy(path, regions[i]->path);
        *regions[i] = (struct code_region){regions[i]->start, regions[i]->end, regions[i]->offset,
                                           status.st_dev,     status.st_ino,   path};
        run(history, GONE + (pid_t)i, *regions[i]);
    }
    unlink(path);
    assert_string_equal(name_in(history, GONE, 0), "none");
    assert_string_equal(name_in(history, GONE + 1, 0), "malloc");
    assert_string_equal(name_in(history, GONE, 0), "none");
}

static void a_long_run_forgets_the_oldest_and_keeps_the_living(void **state)
{
    struct history *history = *state;
    history->spaces.most_lives = 100;
    run(history, getpid(), history->program);
    for (pid_t pid = GONE; pid < GONE + 10000; pid++) {
        struct code_region unique = {1 << 12, 2 << 12, 0, 1, (uint64_t)pid, "/nonexistent"};
        run(history, pid, history->library);
        map(history, pid, unique);
        assert_true(history->spaces.lives.count <= 100);
        assert_true(history->spaces.files.by_identity.count <= 102);
    }
    assert_string_equal(name_in(history, getpid(), 0), "marked_function");
    assert_string_equal(name_in(history, GONE + 9999, 0), "malloc");
    assert_string_equal(name_in(history, GONE, 0), "none");
}

static void expect_demangled(const char *name, bool with_parameters, const char *expected)
{
    AUTO_FREE char *plain = demangle(name, with_parameters);
    assert_string_equal(plain ? plain : "not mangled", expected);
}

static void cpp_and_rust_names_are_demangled(void **state)
{
    (void)state;
    expect_demangled("_ZN4disk5Queue4pushEPKci", true, "disk::Queue::push(char const*, int)");
    expect_demangled("_ZN4disk5Queue4pushEPKci", false, "disk::Queue::push");
    expect_demangled("_ZN4disk5flush17h0123456789abcdefE", true, "disk::flush");
    expect_demangled("_RNvCs1234_4disk5flush", true, "disk::flush");
    expect_demangled("f", true, "not mangled");
}

static void a_library_is_found_by_any_of_its_names(void **state)
{
    (void)state;
    assert_true(library_is_named("libssl.so.3", "libssl"));
    assert_true(library_is_named("libssl.so.3", "libssl.so"));
    assert_true(library_is_named("libc-2.31.so", "libc"));
    assert_false(library_is_named("libssl.so.30", "libssl.so.3"));
    assert_false(library_is_named("libc-client.so.2", "libc"));

    AUTO_TEXT struct text cache = {0};
    struct arena arena = {0};
    string_vector paths = {0};
    Dl_info libc;
    assert_true(dladdr(stdin, &libc) && file_read(LIBRARY_CACHE_PATH, &cache));
    libraries_find(&cache, "libc", &arena, &paths);
    assert_int_equal(paths.count, 1);
    assert_string_equal(paths.items[0], libc.dli_fname);
    cache.length = 1000;
    libraries_find(&cache, "libc", &arena, &paths);
    assert_int_equal(paths.count, 1);
    arena_free(&arena);
}

#define with_history(test) cmocka_unit_test_setup_teardown(test, start_history, end_history)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_live_process_has_names_for_code_and_data),
        cmocka_unit_test(stacks_are_written_in_each_mode),
        cmocka_unit_test(compiled_code_is_named_by_the_newest_line_of_its_map),
        with_history(a_child_keeps_what_its_parent_had_mapped_at_the_fork),
        with_history(the_end_of_the_code_tells_programs_of_one_pid_apart),
        with_history(a_file_written_after_it_was_mapped_gives_no_names),
        with_history(a_long_run_forgets_the_oldest_and_keeps_the_living),
        cmocka_unit_test(cpp_and_rust_names_are_demangled),
        cmocka_unit_test(a_library_is_found_by_any_of_its_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
