/* The model of `sonde io` and its formats, on observations that are made by hand. */
#include "unit.h"

#include <stdio.h>
#include <string.h>

#include "io/report.h"

enum { PAGE = 4096, SDA = 8 << 20, SDB = SDA + 16, DM = 253 << 20 };

struct fixture {
    struct io_observation seen;
    struct io_report report;
    struct text out;
};

static int set_up(void **state)
{
    struct fixture *fixture = calloc(1, sizeof *fixture);
    fixture->seen.run = (struct io_run){.duration_ns = 1500000000, .page_size = PAGE, .pid = 7};
    arena_push(&fixture->seen.arena, &fixture->seen.run.command, "writer");
    *state = fixture;
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    arena_free(&fixture->seen.arena);
    text_free(&fixture->out);
    free(fixture);
    return 0;
}

static struct io_volume *add_volume(struct io_observation *seen, const char *type, const char *disk,
                                    uint64_t writes)
{
    struct io_volume *volume = arena_new(&seen->arena, struct io_volume);
    volume->key.kind = type ? IO_VOLUME_FILESYSTEM : IO_VOLUME_NONE;
    snprintf(volume->counters.type, IO_NAME_SIZE, "%s", type ? type : "");
    snprintf(volume->counters.source, IO_NAME_SIZE, "%s", disk ? disk : "");
    volume->counters.calls[IO_FAMILY_WRITE] = (struct io_calls){writes, writes * PAGE, 0, {0}};
    if (disk)
        arena_push(&seen->arena, &volume->disks, disk);
    arena_push(&seen->arena, &seen->volumes, volume);
    return volume;
}

static struct io_disk *add_disk(struct io_observation *seen, const char *name, uint32_t device,
                                uint64_t writes)
{
    struct io_disk *disk = arena_new(&seen->arena, struct io_disk);
    disk->device = device;
    snprintf(disk->counters.name, IO_NAME_SIZE, "%s", name);
    disk->counters.takes_requests = device != DM;
    disk->counters.bios[IO_KIND_WRITE] = (struct io_amount){writes, writes * PAGE};
    if (device != DM)
        disk->counters.requests[IO_KIND_WRITE] = disk->counters.bios[IO_KIND_WRITE];
    arena_push(&seen->arena, &seen->disks, disk);
    return disk;
}

static struct io_submitter *add_submitter(struct io_observation *seen, const char *comm,
                                          uint32_t disk, uint64_t bios)
{
    struct io_submitter *submitter = arena_new(&seen->arena, struct io_submitter);
    snprintf(submitter->key.comm, IO_COMM_SIZE, "%s", comm);
    submitter->key.disk = submitter->key.partition = disk;
    submitter->counters = (struct io_submitter_counters){bios, bios * PAGE, bios * PAGE};
    arena_push(&seen->arena, &seen->submitters, submitter);
    return submitter;
}

static const struct io_report *model(struct fixture *fixture)
{
    io_report_build(&fixture->seen.arena, &fixture->seen, &fixture->report);
    return &fixture->report;
}

static const char *render(struct fixture *fixture,
                          void (*format)(struct text *, const struct io_report *))
{
    fixture->out.length = 0;
    format(&fixture->out, model(fixture));
    return text_string(&fixture->out);
}

static void assert_holds(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("no '%s' in:\n%s", part, text);
}

static void a_busy_neighbour_is_listed_but_not_added(void **state)
{
    struct io_observation *seen = &((struct fixture *)*state)->seen;
    add_volume(seen, "ext4", "sda", 0)->counters.journal.commits = 90;
    add_volume(seen, "xfs", "sdb", 10)->counters.journal.commits = 2;
    add_volume(seen, NULL, NULL, 5);
    add_disk(seen, "sda", SDA, 1000);
    add_disk(seen, "sdb", SDB, 3);
    add_submitter(seen, "neighbour", SDA, 1000);
    add_submitter(seen, "kworker", SDB, 3);

    const struct io_report *report = model(*state);
    assert_int_equal(report->calls[IO_FAMILY_WRITE].calls, 10);
    assert_int_equal(report->other_calls.count, 5);
    assert_int_equal(report->journal.commits, 2);
    assert_int_equal(report->writeback_bytes, 3 * PAGE);
    assert_int_equal(report->devices.count, 2);
    assert_string_equal(report->devices.items[0].disk->counters.name, "sdb");
    assert_false(report->devices.items[1].in_focus);
    assert_holds(render(*state, io_report_write_text), "most by neighbour");
}

static void an_idle_workload_looks_at_every_device(void **state)
{
    struct io_observation *seen = &((struct fixture *)*state)->seen;
    add_volume(seen, "ext4", "sda", 0)->counters.journal.commits = 90;
    add_disk(seen, "sda", SDA, 1000);
    add_submitter(seen, "neighbour", SDA, 1000);
    assert_int_equal(model(*state)->journal.commits, 90);

    add_volume(seen, "tmpfs", NULL, 1);
    assert_int_equal(model(*state)->journal.commits, 0);
    assert_false(model(*state)->missing.journal);
}

static void a_bio_through_a_stack_counts_once(void **state)
{
    struct io_observation *seen = &((struct fixture *)*state)->seen;
    struct io_volume *volume = add_volume(seen, "ext4", "dm-0", 10);
    arena_push(&seen->arena, &volume->disks, "sda");
    add_disk(seen, "sda", SDA, 14);
    struct io_disk *top = add_disk(seen, "dm-0", DM, 10);
    arena_push(&seen->arena, &top->below, "sda");
    add_submitter(seen, "kworker", DM, 10);
    struct io_submitter *passed_down = add_submitter(seen, "kworker", SDA, 10);
    arena_push(&seen->arena, &passed_down->above, "dm-0");
    add_submitter(seen, "kworker", SDA, 4)->key.partition = SDA + 1;

    const struct io_report *report = model(*state);
    assert_int_equal(report->submitters.count, 1);
    assert_int_equal(report->submitters.items[0].counters.bios, 14);
    assert_ptr_equal(report->devices.items[0].disk, top);
    assert_int_equal(report->devices.items[0].sectors_written, 80);
    assert_holds(render(*state, io_report_write_json), "\"requests\": null");
}

static void chosen_disks_leave_out_calls_elsewhere(void **state)
{
    struct io_observation *seen = &((struct fixture *)*state)->seen;
    arena_push(&seen->arena, &seen->chosen_disks, "sdb");
    add_volume(seen, "ext4", "sda", 100)->unwritten = (struct io_unwritten){1, 100};
    add_volume(seen, "ext4", "sdb", 10)->unwritten = (struct io_unwritten){2, 10};
    add_disk(seen, "sdb", SDB, 0);

    const struct io_report *report = model(*state);
    assert_int_equal(report->calls[IO_FAMILY_WRITE].calls, 10);
    assert_int_equal(report->other_calls.count, 100);
    assert_int_equal(report->unwritten.bytes, 10);
    assert_int_equal(report->filesystems.count, 1);
}

static void what_is_missing_is_never_zero(void **state)
{
    struct io_observation *seen = &((struct fixture *)*state)->seen;
    memset(seen->missing, true, sizeof seen->missing);
    add_volume(seen, "ext4", "sda", 10);
    add_disk(seen, "sda", SDA, 0);

    const char *json = render(*state, io_report_write_json);
    static const char *const keys[] = {"syscalls",       "pages_dirtied", "throttled_ns",
                                       "only_in_memory", "bytes",         "flushed_files",
                                       "commits",        "submitters",    "devices"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        assert_holds(json, arena_format(&seen->arena, "\"%s\": null", keys[i]));
    const char *rows = strstr(render(*state, io_report_write_text), "\n\n");
    assert_null(strchr(rows, '0'));
    assert_holds(rows, "cannot see those of ext4");
}

static void a_network_filesystem_hides_its_writeback(void **state)
{
    add_volume(&((struct fixture *)*state)->seen, "nfs4", NULL, 10)->counters.pages_dirtied = 10;
    assert_true(model(*state)->missing.writeback);
    assert_true(model(*state)->missing.journal);
}

static void the_text_follows_a_write_down(void **state)
{
    struct io_observation *seen = &((struct fixture *)*state)->seen;
    struct io_volume *volume = add_volume(seen, "ext4", "sda", 1000);
    volume->counters.calls[IO_FAMILY_WRITE].latency =
        (struct io_distribution){2000000, 9000, {[12] = 1000}};
    volume->counters.pages_dirtied = 1000;
    volume->counters.journal.commits = 2;
    volume->unwritten = (struct io_unwritten){1, PAGE};
    add_disk(seen, "sda", SDA, 2000)->counters.shapes[IO_KIND_WRITE] = (struct io_request_shapes){
        .size = {2000 * PAGE, PAGE, {[14] = 2000}},
        .device_time = {4000000000, 1100000000, {[22] = 1999, [32] = 1}}};
    add_submitter(seen, "writer", SDA, 2000)->key.in_workload = true;
    seen->losses[IO_LOSS_SKIPPED] = 1;

    assert_string_equal(
        render(*state, io_report_write_text),
        "writer\n"
        "ran for 1.5 s and exited with 0\n"
        "\n"
        "The command's own        count     bytes      each      mean       max     total\n"
        "  read calls                 0\n"
        "  write calls            1,000  3.91 MiB     4 KiB      2 us      9 us      2 ms\n"
        "  sync calls                 0\n"
        "  pages dirtied          1,000  3.91 MiB  1 per write call\n"
        "  throttle pauses            0\n"
        "  only in memory                   4 KiB  at exit, in 1 file\n"
        "\n"
        "Whole filesystem: ext4 on sda\n"
        "  writeback                     7.81 MiB  all of it submitted by the command\n"
        "  journal commits            2            1 per 500 write calls\n"
        "\n"
        "Whole device: sda\n"
        "  bios                   2,000  7.81 MiB  2 per read or write call\n"
        "    by writer            2,000  7.81 MiB\n"
        "  splits                     0\n"
        "  merges                     0\n"
        "  requests               2,000  7.81 MiB  1 per bio\n"
        "    write                2,000  7.81 MiB  2x the bytes of the write calls\n"
        "\n"
        "          size               time in queue              time in device\n"
        "          512 8K  128K 4M    1us  32us 1ms  32ms 1s     1us  32us 1ms  32ms 1s\n"
        "  write      █                                                    █         ▁\n"
        "          avg 4 KiB          missing                    avg 2 ms, max 1.1 s\n"
        "\n"
        "4 KiB has yet to reach a device; --sync or --wait would follow it there.\n"
        "\n"
        "1 event was LOST, so figures may be too low (tables full: 0; skipped by the\n"
        "kernel: 1).\n");
    assert_holds(render(*state, io_report_write_histograms),
                 "sda, write: size, in bytes\n[4K, 8K)            2000 |@@@");
}

static void a_crowded_machine_with_hostile_names_fits_the_screen(void **state)
{
    struct io_observation *seen = &((struct fixture *)*state)->seen;
    const char *hostile = "\033\033\033\033\033\033\033\033\n\n\n\xff\xff\xff\xff";
    for (uint32_t i = 0; i < 30; i++) {
        const char *name = arena_format(&seen->arena, "a-disk-with-a-very-long-name-%u", i);
        arena_push(&seen->arena, &seen->run.command, hostile);
        add_volume(seen, "btrfs", name, 100000000000);
        add_disk(seen, name, SDA + i, 100000000000);
        add_submitter(seen, hostile, SDA + i, 100000000000);
    }
    size_t column = 0;
    for (const char *at = render(*state, io_report_write_text); *at; at++) {
        assert_true(*at == '\n' || (*at >= ' ' && *at <= '~'));
        column = *at == '\n' ? 0 : column + 1;
        assert_in_range(column, 0, 80);
    }
    assert_holds(render(*state, io_report_write_text), "and 18 more");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_busy_neighbour_is_listed_but_not_added),
        TEST(an_idle_workload_looks_at_every_device),
        TEST(a_bio_through_a_stack_counts_once),
        TEST(chosen_disks_leave_out_calls_elsewhere),
        TEST(what_is_missing_is_never_zero),
        TEST(a_network_filesystem_hides_its_writeback),
        TEST(the_text_follows_a_write_down),
        TEST(a_crowded_machine_with_hostile_names_fits_the_screen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
