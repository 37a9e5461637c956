#include "unit.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"
#include "lab/archive.h"
#include "lab/channel.h"
#include "lab/console.h"
#include "lab/qemu.h"
#include "lab/release.h"
#include "lab/terminal.h"
#include "lab/tool.h"

static const char packages[] = "linux-image-6.1.0-9-amd64\n"
                               "linux-image-6.1.0-61-amd64\n"
                               "linux-image-6.1.0-62-amd64-unsigned\n"
                               "linux-image-6.1.0-63-cloud-amd64\n"
                               "linux-image-6.12.122+deb12-amd64\n"
                               "linux-image-6.12.99+deb12-amd64\n"
                               "linux-image-6.12.200+deb12-rt-amd64\n"
                               "linux-image-6.12-amd64\n"
                               "linux-image-6.8.0-100-generic\n"
                               "linux-image-unsigned-6.8.0-101-generic\n"
                               "linux-image-5.15.0-1-generic\n"
                               "linux-headers-6.13.0-1-amd64";

static void the_newest_general_kernel_of_a_series_is_chosen(void **state)
{
    (void)state;
    struct arena arena = {0};
    assert_string_equal(release_choose(packages, "6.1", &arena), "6.1.0-61-amd64");
    assert_string_equal(release_choose(packages, "6.8", &arena), "6.8.0-100-generic");
    assert_string_equal(release_choose(packages, NULL, &arena), "6.12.122+deb12-amd64");
    assert_null(release_choose(packages, "6.13", &arena));
    assert_null(release_choose("", NULL, &arena));
    assert_string_equal(release_list_series(packages, &arena), "6.1, 6.8, 6.12");
    arena_free(&arena);
}

static void series_are_told_from_paths_and_compared_as_numbers(void **state)
{
    (void)state;
    assert_true(release_is_series("6.12"));
    const char *others[] = {"", "6", "6.", ".1", "6.1.0", "./6.1", "6.1/kernel"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_false(release_is_series(others[i]));
    assert_true(release_is_supported("6.1") && release_is_supported("10.0.1"));
    assert_false(release_is_supported("6.0.19") || release_is_supported("5.15.0"));
}

/* The offsets are those of the x86 boot protocol. */
static void a_boot_image_names_its_release_unless_it_is_cut_short(void **state)
{
    (void)state;
    struct arena arena = {0};
    char image[8192] = {[0x1f1] = 7, [0x202] = 'H', 'd', 'r', 'S', [0x20f] = 4, [0x24d] = 0x10};
    snprintf(image + 0x600, 64, "6.1.0-9-amd64 (someone@somewhere) #1");
    assert_string_equal(release_of_image(image, sizeof image, &arena), "6.1.0-9-amd64");
    for (size_t size = 0; size < sizeof image; size += 127) {
        AUTO_FREE char *exact = memcpy(memory_zeroed(size + 1, 1), image, size);
        assert_null(release_of_image(exact, size, &arena));
    }
    static const char plain[] = "\177ELF Linux version %s\0Linux version 7.0.1 (gcc)";
    assert_string_equal(release_of_image(plain, sizeof plain, &arena), "7.0.1");
    assert_null(release_of_image(plain, sizeof plain - 1, &arena));
    arena_free(&arena);
}

static void messages_arrive_whole_however_the_stream_is_cut(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    struct channel sender = {0}, receiver = {.descriptor = ends[1]};
    channel_send(&sender, MESSAGE_OUTPUT, "a\0b", 3);
    channel_send(&sender, MESSAGE_INPUT, NULL, 0);
    channel_send_number(&sender, MESSAGE_EXITED, 42);
    AUTO_TEXT struct text seen = {0};
    for (size_t i = 0; i < sender.unsent.length; i++) {
        assert_int_equal(write(ends[0], sender.unsent.bytes + i, 1), 1);
        assert_true(channel_transfer(&receiver, POLLIN));
        for (struct message message; channel_next(&receiver, &message);) {
            text_append_char(&seen, (char)message.kind);
            text_append_bytes(&seen, message.bytes, message.size);
        }
    }
    const char expected[] = {MESSAGE_OUTPUT, 'a', 0, 'b', MESSAGE_INPUT,
                             MESSAGE_EXITED, 42,  0, 0,   0};
    assert_int_equal(seen.length, sizeof expected);
    assert_memory_equal(seen.bytes, expected, sizeof expected);
    close(ends[0]);
    assert_false(channel_transfer(&receiver, POLLIN));
    close(ends[1]);
    channel_free(&sender);
    channel_free(&receiver);
}

static void stray_bytes_are_not_taken_for_a_message(void **state)
{
    (void)state;
    struct channel channel = {0};
    struct message message;
    text_append(&channel.received, "written to the port by mistake");
    assert_true(channel_next(&channel, &message));
    assert_int_equal(message.kind, MESSAGE_DAMAGED);
    assert_false(channel_next(&channel, &message));
    channel_free(&channel);
}

static void fields_keep_their_order_and_any_value(void **state)
{
    (void)state;
    struct arena arena = {0};
    AUTO_TEXT struct text fields = {0};
    message_add_field(&fields, "word", "");
    message_add_field(&fields, "words", "other");
    message_add_field(&fields, "word", "a=b");
    struct message message = {MESSAGE_RUN, fields.bytes, fields.length};
    string_vector words = message_fields(&message, "word", &arena);
    assert_int_equal(words.count, 2);
    assert_string_equal(words.items[0], "");
    assert_string_equal(words.items[1], "a=b");
    assert_null(words.items[2]);
    assert_null(message_field(&message, "wor", &arena));
    arena_free(&arena);
}

static void an_archive_has_parents_first_and_aligned_entries(void **state)
{
    (void)state;
    AUTO_TEXT struct text archive = {0};
    archive_add_file(&archive, "/lib/a", "hello", 5);
    archive_finish(&archive);
    const size_t header = 110, mode = 14, size = 54, file = 116, trailer = file + 116 + 8;
    assert_memory_equal(archive.bytes + mode, "000041ed", 8);
    assert_string_equal(archive.bytes + header, "lib");
    assert_memory_equal(archive.bytes + file, "070701", 6);
    assert_memory_equal(archive.bytes + file + size, "00000005", 8);
    assert_memory_equal(archive.bytes + file + header, "lib/a\0hello", 11);
    assert_string_equal(archive.bytes + trailer + header, "TRAILER!!!");
}

static void a_panic_is_summed_up_with_its_oops(void **state)
{
    (void)state;
    AUTO_TEXT struct text console = {0};
    text_append(&console, "[    1.0] booted\r\n");
    assert_null(console_panic(&console));
    text_append(&console, "\n[    2.1] Oops: 0002 [#1] SMP\r\n"
                          "[    2.2] RIP: 0010:vfs_read+0x5/0x10\r\n"
                          "[    2.3]  ? stale_frame+0x1/0x2\r\n"
                          "[    2.4] Kernel panic - not syncing: Fatal exception\r\n");
    AUTO_FREE char *panic = console_panic(&console);
    assert_string_equal(panic, "Kernel panic - not syncing: Fatal exception, after "
                               "Oops: 0002 [#1] SMP, RIP: 0010:vfs_read+0x5/0x10");
    assert_string_equal(console_excerpt(&console, 100),
                        "[    2.2] RIP: 0010:vfs_read+0x5/0x10\n"
                        "[    2.4] Kernel panic - not syncing: Fatal exception");
}

static void a_share_cannot_add_options_to_qemu(void **state)
{
    (void)state;
    struct arena arena = {0};
    struct lab_options options = lab_default_options();
    struct qemu_plan plan = {.options = &options, .kernel = "kernel", .disk = -1};
    arena_push(&arena, &plan.shares, "/a,path=/");
    AUTO_TEXT struct text line = {0};
    for (const char *const *word = qemu_arguments(&plan, &arena); *word; word++)
        text_printf(&line, "%s ", *word);
    assert_non_null(strstr(text_string(&line), ",path=/a,,path=/,security_model"));
    arena_free(&arena);
}

static void only_three_escapes_in_a_row_leave_the_guest(void **state)
{
    (void)state;
    struct terminal terminal = {0};
    assert_false(terminal_wants_out(&terminal, "\035\035x\035", 4));
    assert_true(terminal_wants_out(&terminal, "\035\035x", 3));
}

static void a_tools_failure_says_what_to_do_or_what_it_said(void **state)
{
    (void)state;
    struct failure failure;
    struct tool missing = {TOOL_ARGUMENTS("no-such-tool"), .package = "tools"};
    assert_false(tool_run(&missing, NULL, &failure));
    assert_string_equal(failure.message, "cannot find no-such-tool: install the package tools");
    struct tool failing = {.arguments = TOOL_ARGUMENTS("sh", "-c", "echo why >&2; exit 1")};
    assert_false(tool_run(&failing, NULL, &failure));
    assert_string_equal(failure.message, "sh failed:\nwhy");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_newest_general_kernel_of_a_series_is_chosen),
        cmocka_unit_test(series_are_told_from_paths_and_compared_as_numbers),
        cmocka_unit_test(a_boot_image_names_its_release_unless_it_is_cut_short),
        cmocka_unit_test(messages_arrive_whole_however_the_stream_is_cut),
        cmocka_unit_test(stray_bytes_are_not_taken_for_a_message),
        cmocka_unit_test(fields_keep_their_order_and_any_value),
        cmocka_unit_test(an_archive_has_parents_first_and_aligned_entries),
        cmocka_unit_test(a_panic_is_summed_up_with_its_oops),
        cmocka_unit_test(a_share_cannot_add_options_to_qemu),
        cmocka_unit_test(only_three_escapes_in_a_row_leave_the_guest),
        cmocka_unit_test(a_tools_failure_says_what_to_do_or_what_it_said),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
