"""uprobe, uretprobe and usdt probes, on programs whose every call is known."""

import re
import subprocess
import zipfile

import pytest

from user_support import (CALLS, PROBED, THREADS, build, line_of, lines, refusal, trace,
                          trace_waiting)

CLASSES = """
namespace disk {
struct Base { int id; };
struct Queue : Base {
    long depth;
    __attribute__((noinline)) void push(int sector) { depth += sector; }
    __attribute__((noinline)) void push(const Queue &other) { depth += other.depth; }
};
}
int main() {
    disk::Queue queue;
    queue.id = 7, queue.depth = 1;
    queue.push(2);
    queue.push(queue);
}
"""

# Neither first instruction can be probed, and a probe on spin's second would fire on every turn.
VECTOR_CODE = """
__asm__(".text; .globl store; .type store, @function\\n"
        "store: vmovdqu %xmm0, (%rdi); ret; .size store, . - store\\n"
        ".globl spin; .type spin, @function\\n"
        "spin: vpxor %xmm0, %xmm0, %xmm0; 1: dec %edi; jnz 1b; ret; .size spin, . - spin");
int main(void) { return 0; }
"""

BUILDS = ["gcc -O0 -no-pie", "gcc -O2", "clang -O0", "clang -O2 -gdwarf-4",
          "gcc -O2 -gsplit-dwarf"]


def instructions(program, function):
    """The addresses of a function's instructions, according to objdump."""
    listing = subprocess.check_output(
        ["objdump", "--no-show-raw-insn", f"--disassemble={function}", program], text=True)
    return [int(address, 16) for address in re.findall(r"^ +([0-9a-f]+):\t", listing, re.M)]


@pytest.mark.parametrize("options", [[], ["--no-feature", "uprobe_multi"]])
def test_entries_and_returns_are_counted_under_their_own_names(guest, options):
    script = f"""
        uprobe:{PROBED}:leaf {{ @sum = sum(arg0); @text[str(arg1)] = count(); }}
        uprobe:{PROBED}:*dle, uprobe:{PROBED}:call? {{ @entered[func] = count(); }}
        uretprobe:{PROBED}:l*f, uretprobe:{PROBED}:middle {{ @returned[probe] = sum(retval); }}"""
    total = sum(range(CALLS))
    assert trace(guest, script, "probed calls", *options) == [
        "@entered[calls]: 1",
        f"@entered[middle]: {CALLS}",
        f"@returned[uretprobe:{PROBED}:leaf]: {2 * total}",
        f"@returned[uretprobe:{PROBED}:middle]: {2 * total + CALLS}",
        f"@sum: {total}",
        f"@text[from inlined]: {CALLS}"]


def test_a_pid_means_all_of_its_threads_and_no_other_process(guest):
    script = "uprobe:*:leaf { @in = count(); } uretprobe:probed:leaf { @out = count(); }"
    others = "while :; do (exec -a other /tmp/other calls); done &"
    assert trace_waiting(guest, script, "probed wait threads",
                         before=f"ln -sf {PROBED} /tmp/other; {others}") == [
        f"@in: {THREADS * CALLS}", f"@out: {THREADS * CALLS}"]


def test_a_path_is_the_one_in_the_container_of_the_process(guest):
    start = f"""unshare -mpf sh -c 'mount -t tmpfs t /mnt && cp {PROBED} /mnt &&
                ln -s /mnt/probed /mnt/link && exec /mnt/probed wait calls'"""
    assert trace_waiting(guest, "uprobe:/mnt/link:leaf { @ = count(); }", start) == [f"@: {CALLS}"]


def test_a_process_is_probed_in_the_file_that_it_ran_before_an_upgrade(guest):
    start = f"cp {PROBED} /run/probed && /run/probed wait calls"
    upgrade = f"rm /run/probed && cp {PROBED} /run/probed"
    assert trace_waiting(guest, "uprobe:/run/probed:leaf { @ = count(); }", start,
                         before=upgrade) == [f"@: {CALLS}"]


def test_an_indirect_function_is_probed_in_whichever_implementation_runs(guest):
    script = """
        uprobe:libc:memset /pid == cpid && arg2 == 123/ { @filled = count(); }
        uretprobe:libc.so.6:strlen /pid == cpid && retval == 123/ { @measured = count(); }"""
    assert trace(guest, script, "probed strings") == [f"@filled: {CALLS}", f"@measured: {CALLS}"]
    assert "vDSO" in refusal(guest, "uprobe:libc:gettimeofday {}")


def test_a_function_that_moved_out_of_libpthread_names_its_new_home(guest):
    assert "are in libc" in refusal(guest, "uprobe:libpthread:pthread_create {}")


def test_offsets_addresses_and_lines_reach_the_instruction_meant(guest):
    program = build("gcc -O0 -no-pie")
    line = line_of("MIDDLE LINE")
    start, *_, inner, last = instructions(program, "leaf")
    script = f"""
        uprobe:{program}:leaf+{inner - start}, uprobe:{program}:{last:#x} {{ @[reg("ip")]++; }}
        uprobe:{program}@programs/probed.c:{line} {{ @line = sum(args.number); }}"""
    assert sorted(trace(guest, script, f"{program} calls")) == [
        f"@[{inner}]: {CALLS}", f"@[{last}]: {CALLS}", f"@line: {sum(range(CALLS))}"]


def test_what_would_corrupt_the_program_is_refused(guest):
    program = build("gcc -O0 -no-pie")
    starts = instructions(program, "leaf")
    inside = next(address for address in range(starts[0], starts[-1]) if address not in starts)
    vector = build("gcc -xc", VECTOR_CODE)
    for probe, words in [
            (f"uprobe:{program}:leaf+{inside - starts[0]}", "middle of instruction"),
            (f"uprobe:{program}:{inside:#x}", "middle of instruction"),
            (f"uprobe:{program}:leaf+100000", "outside the function"),
            (f"uprobe:{program}:8", "Could not resolve address"),
            (f"uretprobe:{program}:{starts[1]:#x}", "start of a function"),
            (f"uretprobe:{program}:_start", "not known to be entered by a call"),
            (f"uprobe:{vector}:store", "for a jump"),
            (f"uprobe:{vector}:spin", "cannot probe"),
            ("uprobe:/etc/passwd:0", "not an ELF file")]:
        assert words in refusal(guest, probe + " {}"), probe


def test_a_wildcard_of_return_probes_leaves_the_program_unharmed(guest):
    result = guest.run(["sonde", "-q", "-e", f"uretprobe:{PROBED}:* {{ @[func] = count(); }}",
                        "-c", "probed calls"])
    assert f"@[leaf]: {CALLS}" in lines(result.stdout)
    assert "Leaving out" in result.stderr


def test_what_is_missing_comes_with_a_hint(guest):
    stripped = build(then="strip probed")
    split = build("gcc -gsplit-dwarf", then="rm *.dwo")
    for probe, words in [
            (f"uprobe:{PROBED}:midle {{}}", "Did you mean 'middle'"),
            (f"uprobe:{stripped}:middle {{}}", "is stripped"),
            ("uprobe:/no/such:main {}", "There is no file /no/such"),
            (f"usdt:{PROBED}:guardid {{}}", "Did you mean 'guarded'"),
            (f"uprobe:{PROBED}@probed.c:1 {{}}", "No statement"),
            (f"uprobe:{split}:leaf {{ print(args.number); }}", ".dwo files"),
            (f"uprobe:{build(then='strip -g probed')}:leaf {{ print(args.number); }}", "no DWARF")]:
        assert words in refusal(guest, probe), probe


@pytest.mark.parametrize("flags", BUILDS)
def test_named_arguments_and_types_come_from_dwarf(guest, flags):
    program = build(flags)
    script = f"""
        uprobe:{program}:typed {{
            $r = args.request;
            print(($r.name, $r.grid[1][2], $r.low, $r.high, $r.colour, $r.next.name));
            print((args.small, args.flag, GREEN + 0, ((struct request *)arg0).grid[0][1]));
            print(*uaddr("setting"));
        }}
        uprobe:{program}:awkward {{
            print((args.first, args.pair.left, args.large.words[2], args.second, args.third,
                   args.fourth));
        }}"""
    assert trace(guest, script, f"{program} arguments") == [
        "(first, 6, 6, 200, RED, last)", "(-7, true, 5, 2)", "4321", "(-1, 2, 3, 4, -5, 6)"]


def test_cpp_names_reach_every_overload_or_one(guest):
    program = build("clang -O0 -xc++", CLASSES)
    script = f"""
        uprobe:{program}:cpp:"disk::Queue::push" {{ print((func, args.this.id, args.this.depth)); }}
        uretprobe:{program}:cpp:"disk::*::push(int)" {{ print(func); }}"""
    assert trace(guest, script, str(program)) == [
        "(disk::Queue::push(int), 7, 1)", "disk::Queue::push(int)",
        "(disk::Queue::push(disk::Queue const&), 7, 3)"]


def test_a_program_in_a_zip_archive_is_probed_in_place(guest, tmp_path):
    archive = tmp_path / "app.zip"
    with zipfile.ZipFile(archive, "w") as contents:
        contents.write(PROBED, "packed", zipfile.ZIP_DEFLATED)
        contents.write(PROBED, "bin/probed")
    member = archive.read_bytes().index(PROBED.read_bytes())
    function = instructions(PROBED, "nothing")[0]
    script = f'uprobe:"{archive}!/bin/probed":nothing {{ @ = count(); }}'
    assert trace(guest, script, f"probed mapped {archive} {member + function}") == ["@: 1"]
    assert "compressed" in refusal(guest, f'uprobe:"{archive}!/packed":leaf {{}}')


def test_usdt_arguments_are_read_in_every_form(guest):
    for program in PROBED, build("gcc -O0 -no-pie"):
        script = f"""
            usdt:{program}:probed:forms {{
                print((arg0, arg1, arg2, arg3, arg4, arg5, arg6, arg7));
            }}
            usdt:{program}:text {{ print(str(arg0)); }}
            usdt:{program}::s* {{ print(arg0); }}
            usdt:{program}:guarded {{ print(probe); }}"""
        assert trace(guest, script, f"{program} markers") == [
            "(-16, 240, -292, 65244, 254, -22, -44, 33)", "marked text", "100", "3",
            f"usdt:{program}:probed:guarded"]


def test_a_semaphore_is_raised_in_a_process_that_is_already_running(guest):
    for probe, options in ("usdt:*:probed:guarded", "-p $pid"), (f"usdt:{PROBED}:guarded", ""):
        assert trace_waiting(guest, probe + " { print(arg0); }", "probed wait markers",
                             options=options) == ["3"]


def test_sites_of_one_probe_count_and_are_listed_once(guest):
    assert guest.run(["sonde", "--dry-run", "-e", f"usdt:{PROBED}:sites {{}}"]) == (
        0, "", "Attached 1 probe\n")
    assert lines(guest.output(["sonde", "-lv", f"usdt:{PROBED}:*:s*"])) == [
        f"usdt:{PROBED}:probed:sites", "int64 arg0"]


def test_listing_needs_no_kernel(host):
    assert lines(host.output(["sonde", "-lv", "uprobe:probed:typ*"])) == [
        f"uprobe:{PROBED}:typed", "struct request* request", "signed char small", "_Bool flag"]


@pytest.mark.parametrize("move, options", [
    ("mkdir .debug && mv p.debug .debug && objcopy --add-gnu-debuglink=.debug/p.debug probed", []),
    ("mkdir far && mv p.debug far/probed.debug", ["--debuginfo", "far"]),
    ("id=$(readelf -n probed | awk '/Build ID/ { print $3 }') && rest=${id#??} && "
     "mkdir -p ids/.build-id/${id%$rest} && mv p.debug ids/.build-id/${id%$rest}/$rest.debug",
     ["--debuginfo", "ids"])])
def test_a_separate_debug_file_is_found(host, move, options):
    program = build(then=f"objcopy --only-keep-debug probed p.debug && strip probed && {move}")
    assert lines(host.output(["sonde", *options, "-lv", f"uprobe:{program}:middle"])) == [
        f"uprobe:{program}:middle", "long int number"]


@pytest.mark.parametrize("flags", ["gcc -O2", "gcc -O2 -Wl,--build-id=none"])
def test_the_debug_file_of_another_build_is_not_used(host, flags):
    link = ("objcopy --only-keep-debug probed p.debug && strip probed && "
            "objcopy --add-gnu-debuglink=p.debug probed")
    matching = build(flags, then=link)
    stale = build(flags, then=f"{link} && cp {build('gcc -O0 -no-pie')} p.debug")
    assert "middle" in host.run(["sonde", "-l", f"uprobe:{matching}:*"]).stdout
    assert "middle" not in host.run(["sonde", "-l", f"uprobe:{stale}:*"]).stdout
