"""Call stacks by .eh_frame and by frame pointer, and the callers of the C library's functions."""
import gzip
import platform
import re
import shutil
import subprocess

import pytest

from call_chains import CUT, PLANTED, START, assert_planted, matching, stacks_in
from harness import pgbpf, pgbpf_json, samples, workload

TIMER = "--source", "timer", "-F", 2000


def no_frame_pointers(compiler="gcc"):
    return workload("call_chains.c", "-fomit-frame-pointer", compiler=compiler)


def recorded(path, program, *cases, seconds=0.15, options=TIMER):
    result = pgbpf("record", "-q", *options, "--stacks", "-o", path, "--", program, seconds, *cases)
    return stacks_of(path), result.stdout


def stacks_of(path):
    """With no types, which would follow the frames."""
    return stacks_in(re.sub(r";(struct |char|int|unsigned ).* (\d+)$", r" \2",
                            pgbpf("report", path, "--format", "folded").stdout, flags=re.M))


def without(program, option, folder):
    subprocess.run(["strip", option, program, "-o", folder / program.name], check=True)
    return folder / program.name


@pytest.mark.sanitized
@pytest.mark.threaded
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_planted_chains_with_no_frame_pointers(tmp_path, compiler):
    program = without(no_frame_pointers(compiler), "--strip-debug", tmp_path)
    stacks, _ = recorded(tmp_path / "s", program, *PLANTED)
    assert_planted(stacks, PLANTED, least=100)
    # Every instruction of the PLT and of strlen has a rule.
    assert not [stack for stack in stacks if "strlen" in stack and stack.startswith(CUT)]


def test_rules_are_found_where_their_index_follows_them(tmp_path):
    """As in Debian's clang. libdw must be led to that index by another way."""
    if not shutil.which("ld.gold"):
        pytest.skip("needs the linker gold")
    program = workload("call_chains.c", "-fomit-frame-pointer", "-g0", "-fuse-ld=gold")
    assert_planted(recorded(tmp_path / "s", program, "plain")[0], ["plain"], least=100)


def test_a_stripped_program_has_the_same_frames(tmp_path):
    program = no_frame_pointers()
    symbols = subprocess.run(["nm", program], capture_output=True, text=True, check=True).stdout
    names = {f"fn@0x{address}": name
             for address, name in re.findall(r"^0*(\w+) T (\w+)$", symbols, re.M)}
    stacks, _ = recorded(tmp_path / "s", without(program, "--strip-all", tmp_path), "shallow")
    named = {";".join(names.get(frame, frame) for frame in stack.split(";")): count
             for stack, count in stacks.items()}
    assert_planted(named, ["shallow"], least=100)


def test_code_with_no_rules_is_walked_by_frame_pointer(tmp_path):
    program = workload("call_chains.c", "-fno-omit-frame-pointer", "-DKEEPS_FRAME_POINTERS",
                       "-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-g0")
    cases = "plain", "signalled", "in_kernel"
    stacks, _ = recorded(tmp_path / "s", program, *cases)
    for case in cases:
        assert matching(stacks, PLANTED[case]) >= 100, (case, stacks)


@pytest.mark.skipif(platform.machine() != "x86_64",
                    reason="only there does the workload overwrite the frame pointer")
def test_with_neither_a_stack_is_cut(tmp_path):
    program = workload("call_chains.c", "-fomit-frame-pointer", "-fno-asynchronous-unwind-tables",
                       "-fno-unwind-tables", "-g0")
    stacks, _ = recorded(tmp_path / "s", program, "plain")
    assert matching(stacks, r"\[cut\];(plain;)?spin") == matching(stacks, ".*;spin") >= 100


def test_a_cut_shows_in_pprof_and_is_no_caller(tmp_path):
    recorded(tmp_path / "s", no_frame_pointers(), "deep")
    pgbpf("report", tmp_path / "s", "--format", "pprof", "-o", tmp_path / "p")
    assert CUT.encode() in gzip.decompress((tmp_path / "p").read_bytes())
    rows = pgbpf_json("report", tmp_path / "s", "-s", "caller")["rows"]
    assert samples(rows, caller="plain") and not samples(rows, caller=CUT)


def test_a_library_in_the_place_of_another_gets_no_wrong_frame(tmp_path):
    """They are of one size, so nothing that BPF reads of the process changes."""
    plugins = [workload("plugin.c", "-shared", "-fPIC", "-fomit-frame-pointer", "-g0",
                        f"-DFRAME_WORDS={words}") for words in (40, 80)]
    stacks, output = recorded(tmp_path / "s", no_frame_pointers(), *plugins * 2, seconds=0.25,
                              options=(*TIMER, "--drain-interval", "20ms"))
    if len(set(output.split())) != 1:
        pytest.skip("the libraries were loaded at different addresses")
    right = matching(stacks, START + "loaded;enter;plain;spin")
    assert right + matching(stacks, r"\[cut\];(plain;)?spin") == matching(stacks, ".*;spin")
    assert right >= 300, stacks


def test_faults_have_stacks(tmp_path):
    """So few that the ring holds them all, however late the loader comes."""
    path = tmp_path / "s"
    pgbpf("record", "-q", "--source", "faults", "--stacks", "-o", path, "--",
          workload("clear_pages.c", "-fomit-frame-pointer"), 5)
    assert matching(stacks_of(path), r"_start;(.+;)main;clear_second;[^;]+") >= 10


def test_malloc_has_its_caller_without_stacks():
    """It has a frame, and so have the functions that it calls."""
    rows = pgbpf_json("record", *TIMER, "--where", "dso=libc.so.6", "-s", "symbol,caller", "--",
                      no_frame_pointers(), 0.5, "allocating")["rows"]
    assert samples(rows, caller=None) <= 0.1 * samples(rows), rows
    entered = [row for row in rows
               if row["caller"] and re.fullmatch(r"(__libc_|c)?(malloc|free)", row["symbol"] or "")]
    assert samples(entered, caller="allocating") >= 0.99 * samples(entered) > 20, rows


def test_equal_code_in_another_frame_gets_no_wrong_caller():
    rows = pgbpf_json("record", *TIMER, "--where", "dso=twin_frames", "-s", "symbol,caller", "--",
                      workload("twin_frames.c", "-fomit-frame-pointer"), 0.2)["rows"]
    assert samples(rows, symbol="bare", caller="main") > 100, rows
    assert samples(rows, symbol="framed", caller=None) > 100, rows
    # Its first and last instructions have no frame.
    assert {row["caller"] for row in rows if row["symbol"] == "framed"} <= {None, "main"}, rows
