"""Code that is not simply an ELF file on a disk still gets its names, or a line that says why."""
import contextlib
import json
import lzma
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from debug_builds import run
from harness import (HUGE_PAGE, MIB, WORKLOADS, needs_thp, pgbpf, running, samples, sampling,
                     workload)

OPTIONS = ("--source", "timer", "-F", 2000, "--user-only", "--format", "json", "--sort",
           "dso,symbol,type,field,op,code_page_size")


def with_rows(result):
    result.rows = json.loads(result.stdout)["rows"]
    return result


def attached(pid):
    for seconds in 0.2, 1, 5:  # a busy machine gives it less time
        result = with_rows(pgbpf(*OPTIONS, "-d", seconds, "-p", pid))
        if samples(result.rows) >= 100:
            break
    return result


def launched(*command):
    return with_rows(pgbpf(*OPTIONS, "--", *command))


def assert_weighs(result, dso, **more):
    assert samples(result.rows, dso=dso, symbol="weigh", **more) > 0.7 * samples(result.rows), \
        result.rows
    assert samples(result.rows, symbol="weigh", op="load") \
        == samples(result.rows, symbol="weigh", type="struct parcel", field="weight") > 0
    assert "warning" not in result.stderr


def remapping(*flags):
    return workload("one_type.c", str(WORKLOADS / "remap_text.c"), *flags)


@needs_thp
@pytest.mark.skipif(HUGE_PAGE != 2 * MIB, reason="the workload is padded for pages of 2M")
def test_text_that_was_moved_to_a_huge_page():
    with running(remapping(), 60) as process:
        has_huge_page = re.search(r"AnonHugePages: +[1-9]",
                                  Path(f"/proc/{process.pid}/smaps_rollup").read_text())
        assert_weighs(attached(process.pid), "one_type",
                      **{"code_page_size": HUGE_PAGE} if has_huge_page else {})
    assert_weighs(launched(remapping(), 0.2), "one_type")


@pytest.mark.parametrize("flags", ["-DMEMFD", "-fuse-ld=lld", "-Wl,-z,noseparate-code"])
def test_a_whole_segment_of_text_that_was_moved(flags):
    with running(remapping("-DWHOLE", flags), 60) as process:
        assert_weighs(attached(process.pid), "one_type")


def test_moved_text_of_a_process_that_is_gone_before_it_is_looked_at(shell):
    program = remapping("-DWHOLE")
    with sampling(*OPTIONS, "-p", shell.pid) as profiler:
        profiler.send_signal(signal.SIGSTOP)
        shell.execute(f"{program} 0.2")
        profiler.send_signal(signal.SIGCONT)
        profiler.terminate()
        rows = json.loads(profiler.communicate(timeout=60)[0])["rows"]
    assert samples(rows, dso="one_type", symbol="weigh") > 0.7 * samples(rows) > 0


@needs_thp
def test_node_with_its_text_on_large_pages():
    if not shutil.which("node"):
        pytest.skip("node is not installed")
    script = "const a = Array(9999).fill(1.5); console.log(); for (;;) JSON.stringify(a)"
    with running("node", "--use-largepages=on", "-e", script) as process:
        maps = Path(f"/proc/{process.pid}/maps").read_text()
        if not re.search(r"r-xp 0+ 00:00 0 *$", maps, re.M):
            pytest.skip("this build of node does not move its text")
        rows = attached(process.pid).rows
    assert samples(rows, dso="[jit]") < 0.2 * samples(rows)


@pytest.mark.parametrize("lead, linker", [("zip", "bfd"), ("program", "lld")])
def test_a_library_that_is_mapped_from_inside_another_file(lead, linker, tmp_path):
    loader, start = workload("archive_loader.c"), 4 << 16
    library = workload("one_type.c", "-shared", "-fPIC", "-Wl,-eweigh", f"-fuse-ld={linker}")
    head = b"PK\3\4" if lead == "zip" else loader.read_bytes()
    (tmp_path / "bundle").write_bytes(head.ljust(start, b"\0") + library.read_bytes())
    with running(loader, tmp_path / "bundle", start) as process:
        assert_weighs(attached(process.pid), "bundle")


@contextlib.contextmanager
def on_fuse(program, folder):
    """The program's path on a mount that only the user who made it may enter."""
    if not shutil.which("squashfuse") or not os.path.exists("/dev/fuse"):
        pytest.skip("needs squashfuse and /dev/fuse")
    run("mksquashfs", program, folder / "image", "-quiet")
    (folder / "mount").mkdir()
    path = folder / "mount" / program.name
    with subprocess.Popen(["squashfuse", "-f", folder / "image", folder / "mount"]) as server:
        try:
            while not path.exists():
                if server.poll() is not None:
                    pytest.skip("FUSE cannot be mounted here")
                time.sleep(0.01)
            yield path
        finally:
            server.terminate()


def test_a_program_on_fuse(tmp_path):
    with on_fuse(workload("one_type.c"), tmp_path) as program, running(program, 60) as process:
        assert_weighs(attached(process.pid), "one_type")


def with_debugdata(folder, change=lzma.compress):
    """As Fedora strips: main() stays a dynamic symbol, and weigh() is only in the section."""
    program = workload("one_type.c", "-Wl,--export-dynamic-symbol=main")
    run("objcopy", "--only-keep-debug", program, folder / "names")
    run("objcopy", "--strip-all", "--keep-symbol=weigh", folder / "names")
    (folder / "names").write_bytes(change((folder / "names").read_bytes()))
    run("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={folder / 'names'}", program,
        folder / "app")
    return folder / "app"


def test_gnu_debugdata_names_functions(tmp_path):
    program = with_debugdata(tmp_path)
    for _ in "cold", "kept":
        rows = launched(program, 0.1).rows
        assert samples(rows, symbol="weigh") > 0.7 * samples(rows)


@pytest.mark.parametrize("change, said", [
    (lambda names: lzma.compress(names)[:-40], "damaged"),
    (lambda names: lzma.compress(names + bytes(65 * MIB), preset=0), "too large"),
], ids=["cut", "huge"])
def test_bad_gnu_debugdata_costs_only_its_names(change, said, tmp_path):
    result = launched(with_debugdata(tmp_path, change), 0.1)
    assert result.stderr.count(f"its .gnu_debugdata is {said}") == 1
    assert result.rows[0]["symbol"].startswith("fn@0x")


def assert_jit_is(result, symbol):
    assert samples(result.rows, dso="[jit]", symbol=symbol) > 0.7 * samples(result.rows), \
        result.rows
    assert result.stderr.count("no perf map was found") == (0 if symbol else 1), result.stderr


@pytest.mark.parametrize("mode, symbol", [("drop", "jitted_loop"), ("fork", "jitted_loop"),
                                          ("none", None), ("stale", None)])
def test_whose_perf_map_names_a_running_process(mode, symbol):
    with running(workload("jitted.c"), mode, 60) as process:
        try:
            assert_jit_is(attached(process.pid), symbol)
        finally:
            Path(process.ready.strip()).unlink(missing_ok=True)


@pytest.mark.parametrize("mode", ["exit", "daemon"])
def test_a_perf_map_is_found_once_its_writer_is_gone(mode):
    """Each has a /tmp of its own, which goes with it."""
    program = workload("jitted.c")
    script = f"exec 3<{program}; mount -t tmpfs tmp /tmp; /proc/self/fd/3 {mode} 0.3 | cat >&2"
    assert_jit_is(launched("unshare", "--mount", "sh", "-ec", script), "jitted_loop")


def test_a_program_with_no_section_headers_is_told(tmp_path):
    program = bytearray(workload("one_type.c", "-Wl,--no-eh-frame-hdr").read_bytes())
    program[40:48], program[60:64] = bytes(8), bytes(4)  # e_shoff; e_shnum and e_shstrndx
    (tmp_path / "app").write_bytes(program)
    (tmp_path / "app").chmod(0o755)
    errors = launched(tmp_path / "app", 0.1).stderr
    assert errors.count(f"no function name: {tmp_path}/app has no symbols") == 1, errors
