"""Remedies that change no setting of the machine, each applied as printed to the real program."""
import re
import shutil
import subprocess
import sys

import pytest

import remedies
import test_slow_remedies  # noqa: F401 (it adds to APPLIED)
from harness import KIB, MIB, ROOT, WORKLOADS, pgbpf, pgbpf_json, running, workload
from huge_pages import needs_collapse, record
from remedies import (APPLIED, Steps, advice_for, allocator, applies, assert_huge, huge_bytes_of,
                      needs_madvise_mode, program, restart_with, steps_of, table,
                      type_in)
from tools.bench.support import meter

ASKS = "madvise(MADV_HUGEPAGE)"


def heap(*words, **options):
    return program(workload("heap.c"), 64, *words, **options)


def needs(command):
    return pytest.mark.skipif(not shutil.which(command), reason=f"{command} is not installed")


def test_a_row_is_marked_untested_unless_a_test_applies_it():
    assert {name for name, row in table().items() if row.is_tested} == APPLIED


def test_each_command_ends_a_sentence_and_so_gets_a_line():
    texts = [row.pattern.replace("\\", "") for row in table().values()]
    commands = [(text, found) for text in texts for found in re.finditer("`(.*?)`", text)
                if "sudo " in found[1]]
    assert len(commands) > 10
    for text, found in commands:
        assert text[:found.start()].endswith(": ") and text[found.end():][:2] in ("", ". "), text


def test_the_manual_has_each_row_and_says_which_are_untested():
    rows = re.findall(r"^\| `([a-z-]+)` \|.*\| (.*) \|$", (ROOT / "docs/remedies.md").read_text(),
                      re.M)
    assert {name: applied != "untested" for name, applied in rows} == {
        name: row.is_tested for name, row in table().items()}


@needs_madvise_mode
@applies("glibc-heap small", "glibc medium", "glibc large", "glibc small thread")
def test_glibc(remedy, words, tmp_path):
    restart_with(remedy, heap(*words), tmp_path)


@needs_madvise_mode
@applies("glibc-fork large fork")
def test_a_heap_is_made_huge_before_children_share_it(remedy, words, tmp_path):
    with heap(*words)(Steps()) as parent:
        [service] = pgbpf_json("advise", record(parent, tmp_path / "fork.pgbpf"))["services"]
    assert service["verdict"] == "copy-on-write"
    assert re.escape(f"`{service['switch']}`") in table()[remedy].pattern
    with heap(*words)(Steps(before=["env", *service["switch"].split()])) as parent:
        assert_huge({"bytes": 64 * MIB}, 0, min(map(huge_bytes_of, meter.family(parent.pid))))


@needs_madvise_mode
@applies("jemalloc small thread", "mimalloc small", "mimalloc-threads small thread")
def test_a_preloaded_allocator(remedy, words, tmp_path):
    library = allocator(remedy.removesuffix("-threads"))
    advice = restart_with(remedy, heap(*words, env={"LD_PRELOAD": library}), tmp_path)
    assert f"`{advice['switch']}`" in advice["how"][0] and len(advice["how"]) <= 3


@needs_madvise_mode
@applies("madvise private")
def test_a_change_to_the_code(remedy, words, tmp_path):
    restart_with(remedy, heap(*words), tmp_path, first=False)


@needs_madvise_mode
@applies("prctl prctl(PR_SET_THP_DISABLE)", "marked madvise(MADV_NOHUGEPAGE)")
def test_an_obstacle_comes_first(remedy, words, tmp_path):
    with heap("private", *words)(Steps()) as process:
        advice = advice_for(process, tmp_path)
    steps_of(advice, remedy)
    assert not any("pgbpf promote" in way for way in advice["how"])
    with heap("private")(steps_of(advice, "madvise", first=False)) as process:
        assert_huge(advice, 0, huge_bytes_of(process.pid))


@needs_madvise_mode
@applies("cpython thread", "cpython-jemalloc")
def test_cpython(remedy, words, tmp_path):
    env = {"LD_PRELOAD": allocator("jemalloc")} if "jemalloc" in remedy else {}
    restart_with(remedy, program(sys.executable, WORKLOADS / "chase.py", *words, env=env), tmp_path)


@needs_madvise_mode
@needs("javac")
@applies("jvm")
def test_the_jvm(remedy, words, tmp_path):
    subprocess.run(["javac", "-d", tmp_path, WORKLOADS / "Chase.java"], check=True)
    restart_with(remedy, lambda steps: running("java", *steps.arguments, "-Xmx512m",
                                               "-XX:ObjectAlignmentInBytes=64", "-cp", tmp_path,
                                               "Chase"), tmp_path)


@needs_madvise_mode
@needs("node")
@applies("node")
def test_buffers_of_node(remedy, words, tmp_path):
    restart_with(remedy, program("node", WORKLOADS / "gather_buffers.js"), tmp_path)


@needs_madvise_mode
@applies("memcached")
def test_memcached(remedy, words, tmp_path):
    restart_with(remedy, remedies.memcached(tmp_path), tmp_path)


@needs_madvise_mode
@applies("jemalloc")
def test_redis(remedy, words, tmp_path):
    advice = restart_with(remedy, remedies.redis(tmp_path), tmp_path)
    assert any("forks to save" in warning for warning in advice["warnings"])


@needs_madvise_mode
@needs_collapse
@applies("promote")
def test_the_command_to_promote_is_whole(remedy, words, tmp_path):
    folder = tmp_path / "it's $HOME"
    folder.mkdir()
    with heap("private")(Steps()) as process:
        name = record(process, folder / "a.pgbpf").name
        [advice] = pgbpf_json("advise", name, cwd=folder)["advice"]
        steps = steps_of(advice, remedy, first=False)
        assert steps.commands[0] in map(str.strip,
                                        pgbpf("advise", name, cwd=folder).stdout.splitlines())
        assert {"command": steps.commands[0]} in sum(advice["steps"], [])
        type_in(steps, tmp_path)
        assert_huge(advice, 0, huge_bytes_of(process.pid))


@needs_madvise_mode
@applies("demote")
def test_the_command_to_demote_is_whole(remedy, words, tmp_path):
    with running(workload("heat.c"), "gather", 256 * KIB, 0, 32 * KIB, "huge") as process:
        advice, before = advice_for(process, tmp_path, "demote"), huge_bytes_of(process.pid)
        type_in(steps_of(advice, remedy), tmp_path)
        assert before - huge_bytes_of(process.pid) >= remedies.ENOUGH * advice["bytes"]


@needs_madvise_mode
@applies("prctl-off", "stop-asking")
def test_huge_pages_that_do_harm_are_ended(remedy, words, tmp_path):
    churn = [workload("heap.c"), 4, "churn"]
    with running(*churn, ASKS) as process:
        advice = advice_for(process, tmp_path, "demote")
        assert huge_bytes_of(process.pid)
    assert not any("pgbpf demote" in way or "Cold" in way
                   for way in advice["how"] + advice["warnings"])
    steps = steps_of(advice, remedy, first=remedy == "prctl-off")
    with running(*steps.before, *churn, *({ASKS} - set(steps.arguments))) as process:
        assert not huge_bytes_of(process.pid)
