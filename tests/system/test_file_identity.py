"""Each program gets the types of its own file, however its file system numbers that."""
import contextlib
import json
import os
import shutil
import signal
import subprocess

import pytest

from debug_builds import run
from harness import PGBPF, pgbpf, pgbpf_json, running, samples, sampling, workload

FRUITS = "apple", "melon"
OPTIONS = "--source", "timer", "-F", 2000, "--user-only", "--sort", "pid,comm,symbol,type,op"


def program(fruit):
    return workload("one_type.c", f"-DTYPE={fruit}")


def types_of(rows, **wanted):
    return {row["type"] for row in rows if row["symbol"] == "weigh" and row["op"] == "load"
            and all(row[key] == value for key, value in wanted.items())}


@contextlib.contextmanager
def mounted(point, *arguments):
    point.mkdir(exist_ok=True)
    result = subprocess.run(["mount", *map(str, arguments), point], capture_output=True, text=True)
    if result.returncode:
        pytest.skip(f"cannot mount it here: {result.stderr.splitlines()[0]}")
    try:
        yield point
    finally:
        run("umount", "--lazy", point)


@contextlib.contextmanager
def overlay(folder):
    with contextlib.ExitStack() as stack:
        for fruit in FRUITS:
            shutil.copy(program(fruit), stack.enter_context(
                mounted(folder / fruit, "-t", "tmpfs", "layer")) / fruit)
        merged = stack.enter_context(mounted(
            folder / "merged", "-t", "overlay", "-o",
            f"lowerdir={folder / FRUITS[0]}:{folder / FRUITS[1]},xino=off", "overlay"))
        yield [merged / fruit for fruit in FRUITS]


@contextlib.contextmanager
def subvolumes(folder):
    run("truncate", "--size", "128M", folder / "disk")
    run("mkfs.btrfs", "--quiet", folder / "disk")
    with mounted(folder / "volume", "-o", "loop", folder / "disk") as volume:
        for fruit in FRUITS:
            run("btrfs", "subvolume", "create", volume / fruit)
            shutil.copy(program(fruit), volume / fruit / "app")
        yield [volume / fruit / "app" for fruit in FRUITS]


def in_container(path, point, script):
    """A command that runs `script` where `point` shows the folder of `path`."""
    point.mkdir(exist_ok=True)
    return "unshare", "--mount", "sh", "-c", f"mount --bind {path.parent} {point}; {script}"


def assert_each_its_own(commands, *prefix):
    with running(*commands[0]) as first, running(*commands[1]) as second:
        for _ in "cold", "cached":
            rows = json.loads(run(*prefix, PGBPF, *OPTIONS, "--format", "json", "-d", 0.3, "-p",
                                  f"{first.pid},{second.pid}"))["rows"]
            assert types_of(rows, pid=first.pid) == {"struct apple"}
            assert types_of(rows, pid=second.pid) == {"struct melon"}


@pytest.mark.parametrize("layout", [overlay, subvolumes])
def test_two_files_with_one_device_and_inode(layout, tmp_path):
    with layout(tmp_path) as paths:
        if paths[0].stat().st_ino != paths[1].stat().st_ino:
            pytest.skip("this kernel gave the two files different inodes")
        assert_each_its_own([(path, 60) for path in paths])


@pytest.mark.parametrize(
    "prefix", [[], ["setpriv", "--bounding-set=-sys_admin,-checkpoint_restore"]],
    ids=["root", "no-map_files"])
def test_two_containers_with_one_path_too(prefix, tmp_path):
    with subvolumes(tmp_path) as paths:
        if prefix and subprocess.run([*prefix, PGBPF, "-q", "-d", "0.01", "-p", str(os.getpid())],
                                     capture_output=True).returncode:
            pytest.skip("this kernel samples only with CAP_SYS_ADMIN")
        point = tmp_path / "bin"
        assert_each_its_own([in_container(path, point, f"exec {point}/app 60") for path in paths],
                            *prefix)


def rows_after(profiler):
    profiler.send_signal(signal.SIGCONT)
    profiler.terminate()
    return json.loads(profiler.communicate(timeout=60)[0])["rows"]


def test_a_program_that_is_gone_is_found_through_its_parent(tmp_path):
    point = tmp_path / "bin"
    script = f"echo; read go; {point}/one_type 0.1 >/dev/null; echo; read end"
    with running(*in_container(program("melon"), point, script), stdin=subprocess.PIPE) as shell, \
            sampling(*OPTIONS, "--format", "json", "-p", shell.pid) as profiler:
        shutil.copy(program("apple"), point / "one_type")
        profiler.send_signal(signal.SIGSTOP)
        print(file=shell.stdin, flush=True)
        shell.stdout.readline()
        assert types_of(rows_after(profiler)) == {"struct melon"}


def test_a_newer_file_with_the_same_path_and_inode_is_not_used(tmp_path):
    run("truncate", "--size", "16M", tmp_path / "disk")
    run("mkfs.ext4", "-q", tmp_path / "disk")
    with mounted(tmp_path / "volume", "-o", "loop", tmp_path / "disk") as volume, \
            sampling(*OPTIONS, "--format", "json", "-p", os.getpid()) as profiler:
        profiler.send_signal(signal.SIGSTOP)
        inodes = set()
        for fruit in FRUITS:
            (volume / "app").unlink(missing_ok=True)
            inodes.add(shutil.copy(program(fruit), volume / "app").stat().st_ino)
            with subprocess.Popen([volume / "app", "0.1"], stdout=subprocess.DEVNULL) as last:
                pass
        rows = [row for row in rows_after(profiler) if row["comm"] == "app"]
    assert len(inodes) == 1 and samples(rows) - samples(rows, pid=last.pid) >= 20
    assert types_of(rows, pid=last.pid) == {"struct melon"}
    assert samples(rows, type="struct melon") == samples(rows, type="struct melon", pid=last.pid)


def test_the_cache_tells_apart_two_images_with_fixed_times(tmp_path):
    facts = set()
    for fruit in FRUITS:
        run("mksquashfs", program(fruit), tmp_path / "image", "-noappend", "-all-time", 0, "-quiet")
        with mounted(tmp_path / "app", "-o", "loop", tmp_path / "image") as image:
            status = (image / "one_type").stat()
            facts.add((status.st_ino, status.st_size, status.st_ctime_ns))
            assert types_of(pgbpf_json("record", *OPTIONS, "--", image / "one_type")["rows"]) == {
                f"struct {fruit}"}
    assert len(facts) == 1


FEW_DESCRIPTORS = "prlimit", "--nofile=128", "setpriv", "--bounding-set=-sys_resource"


def run_copies(folder, count, then=":"):
    for number in range(count):
        shutil.copy(program("apple"), folder / f"app{number}")
    result = subprocess.run(
        [*FEW_DESCRIPTORS, PGBPF, *map(str, OPTIONS), "--format", "json", "--", "sh", "-c",
         f"for app in {folder}/app*; do $app 0.01; done; {then}"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return [row for row in json.loads(result.stdout)["rows"] if row["comm"].startswith("app")], \
        result.stderr


def test_more_binaries_than_descriptors_all_get_their_types(tmp_path):
    rows, errors = run_copies(tmp_path, 150)
    assert len({row["comm"] for row in rows if row["type"] == "struct apple"}) >= 140
    assert samples(rows, symbol=None) <= samples(rows) / 20 and "warning" not in errors


def test_a_binary_that_no_descriptor_could_hold_is_named(tmp_path):
    errors = run_copies(tmp_path, 60, then=f"rm {tmp_path}/app*")[1]
    assert f"{tmp_path}/app" in errors and errors.count("Raise `ulimit -n`") == 1


def test_a_binary_that_was_overwritten_is_named(tmp_path):
    app = shutil.copy(program("apple"), tmp_path / "app")
    result = pgbpf(*OPTIONS, "--format", "json", "--", "sh", "-c",
                   f"{app} 0.5; cp {program('melon')} {app}")
    assert str(app) in result.stderr and "it was overwritten" in result.stderr
    assert not types_of(json.loads(result.stdout)["rows"])
