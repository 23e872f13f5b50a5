"""Cache-line sharing: live under the timer, and from written recordings of PMUs."""
import contextlib
import os
import re
import shutil
import sqlite3
import subprocess

import pytest

from harness import BUILD, WORKLOADS, pgbpf, pgbpf_json, running, workload
from perf_files import NEOVERSE_N1, Recording, SpeRecording

needs_two_cpus = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
L1_LOAD, L1_STORE = 0x10268100142, 0x1e05080144
LOCAL_HITM, REMOTE_HITM, ZEN2_HITM = 0x10668800842, 0x13668800042, 0x51808842


def snapshot(tmp_path, mode, seconds=0.6):
    path = tmp_path / "run.pgbpf"
    pgbpf("-q", "--source", "timer", "-o", path, "--", workload("sharing.c"), mode, seconds)
    return path


def contended(tmp_path, mode, *options, seconds=0.4, enough=bool):
    """Its snapshot. On a busy machine the threads seldom run at once, and it takes longer."""
    for factor in 1, 4, 16:
        path = snapshot(tmp_path, mode, seconds * factor)
        lines = lines_of(path, *options)
        if lines and lines[0]["samples"] >= 60 and enough(lines[0]):
            break
    return path


def saw_changes(line):
    return any(field["changed"] for field in line["fields"])


def lines_of(path, *options):
    """Without the kernel's, which any two threads may share."""
    return [line for line in pgbpf_json("c2c", path, *options)["lines"]
            if int(line["address"], 16) < 1 << 63]


def names(line):
    return [(field["type"], field["field"]) for field in line["fields"]]


@needs_two_cpus
@pytest.mark.parametrize("mode, writers", [("false", 2), ("plain", 2), ("stores", 2),
                                           ("reader", 1), ("processes", 2), ("flood", 2),
                                           ("equal-stores", 2)])
def test_neighbouring_fields_are_false_sharing(tmp_path, mode, writers):
    (line,) = lines_of(contended(tmp_path, mode, seconds=1.5 if mode == "flood" else 0.4))
    assert line["sharing"] == "false-sharing"
    assert names(line) == [("struct stats", "hits"), ("struct stats", "misses")]
    assert sum(field["stores"] > field["loads"] for field in line["fields"]) == writers
    assert [len(line[key]) for key in ("threads", "cpus")] == [2, 2]
    assert len(line["pids"]) == 1 + (mode == "processes")
    assert re.search(r"stats\.hits and struct stats\.misses on separate", line["fix"])


@needs_two_cpus
def test_the_text_gives_the_evidence_the_code_and_the_fix(tmp_path):
    path = contended(tmp_path, "array")
    text = pgbpf("c2c", path).stdout
    assert pgbpf_json("c2c", path)["evidence"] == "timer"
    for wanted in ("weaker", "1. False sharing", "slots[].count", "add_first_slot sharing.c:",
                   "Give each struct stats.slots[] a", "not what a fix saves"):
        assert wanted in " ".join(text.split())


@needs_two_cpus
def test_one_field_is_true_sharing(tmp_path):
    (line,) = lines_of(contended(tmp_path, "true"))
    assert (line["sharing"], names(line)) == ("true-sharing", [("struct stats", "hits")])
    assert line["local"] is None and "own copy" in line["fix"]


@needs_two_cpus
def test_a_contended_mutex_is_true_sharing(tmp_path):
    line = lines_of(contended(tmp_path, "mutex"))[0]
    assert line["sharing"] == "true-sharing"
    code = [code for field in line["fields"] for code in field["code"]]
    assert any("mutex" in place["symbol"] for place in code)
    assert "__" not in line["fix"]


@needs_two_cpus
@pytest.mark.parametrize("mode, kind, shared", [
    ("tasks", "false-sharing", []), ("mixed", "true-sharing", ["total"]),
    ("rare-true", "true-sharing", ["hits"]), ("rare-writer", "false-sharing", [])])
def test_the_verdict_follows_what_others_write_at_that_moment(tmp_path, mode, kind, shared):
    line = lines_of(contended(tmp_path, mode, enough=saw_changes))[0]
    assert line["sharing"] == kind
    assert [field["field"] for field in line["fields"] if field["shared"]] == shared
    if mode == "rare-writer":
        assert "stats.hits and struct stats.misses on separate" in line["fix"]


@needs_two_cpus
def test_a_lock_whose_holder_has_all_the_samples_is_contended(tmp_path):
    (line,) = lines_of(contended(tmp_path, "spin-lock"))
    assert line["sharing"] == "true-sharing" and "stats.total itself" in line["fix"]


def neighbours(compiler, fixed):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    folder = BUILD.resolve() / "workloads" / "sharing" / f"{compiler}-{fixed}"
    folder.mkdir(parents=True, exist_ok=True)
    suffix, command, fix = {
        "go": ("go", ["build", "-buildvcs=false"], []),
        "rustc": ("rs", ["-O", "-g"], ["--cfg", "fixed"]),
        "gfortran": ("F90", ["-O2", "-g", "-fopenmp"], ["-DFIXED"]),
    }.get(compiler, ("c", ["-O2", "-g", "-pthread"], ["-DFIXED"]))
    source = folder / f"neighbours.{'cc' if compiler == 'g++' else suffix}"
    text = (WORKLOADS / "sharing" / f"neighbours.{suffix}").read_text()
    source.write_text(text.replace("//FIXED ", "") if fixed else text)
    subprocess.run([compiler, *command, *fix * fixed, "-o", "neighbours", source], check=True,
                   cwd=folder, env={"GOCACHE": BUILD.resolve() / "go-cache", **os.environ})
    return folder / "neighbours"


def recordings(tmp_path, program):
    """Its lines in ever longer runs."""
    path = tmp_path / "run.pgbpf"
    with running(program) as process:
        for seconds in 0.6, 3, 15:
            pgbpf("-q", "--source", "timer", "-F", 2000, "-d", seconds, "-p", process.pid,
                  "-o", path)
            yield lines_of(path)


C_FIXES = ["struct Counters.misses on separate cache lines: declare both `alignas(64)`",
           "each struct Shard a cache line of its own: declare the struct's first member",
           "each value of totals a cache line of its own: wrap", "share struct Cache.",
           "'struct Cache.mu'"]


@needs_two_cpus
@pytest.mark.parametrize("compiler, fixes", [
    ("gcc", C_FIXES), ("clang", C_FIXES),
    ("g++", ["Put Counters.hits and Counters.misses", "declare the type `struct alignas(64)`",
             "wrap each in a `struct alignas(64)`", "share Cache.", "'Cache.mu'"]),
    ("go", ["main.Counters.misses on separate cache lines: put a field `_ [64]byte` between",
            "each main.Shard a cache line of its own: end the struct", "share main.Cache."]),
    ("rustc", ["Counters.misses on separate cache lines: wrap both in a `#[repr(align(64))]",
               "Shard a cache line of its own: mark the struct", "Cache.mu itself"]),
    ("gfortran", ["`character(64) :: pad` between them", "end the derived type",
                  "a first dimension of 64 bytes"])])
def test_the_fix_is_in_the_programs_language_and_works(tmp_path, compiler, fixes):
    for lines in recordings(tmp_path, neighbours(compiler, False)):
        said = " ".join(f"{line['fix']} {[field['name'] for field in line['fields']]}"
                        for line in lines)
        if all(fix in said for fix in fixes):
            break
    assert [fix for fix in fixes if fix not in said] == [], said
    lines = next(recordings(tmp_path, neighbours(compiler, True)))
    assert [line["fix"] for line in lines
            if line["sharing"] == "false-sharing" and line["percent"] > 3] == []


@needs_two_cpus
def test_padded_fields_share_only_a_line_of_128_bytes(tmp_path):
    path = contended(tmp_path, "padded", "--line-size", 128)
    assert lines_of(path, "--line-size", 64) == []
    (line,) = lines_of(path, "--line-size", 128)
    assert [field["line_offset"] for field in line["fields"]] == [0, 64]
    assert line["sharing"] == "false-sharing" and "alignas(128)" in line["fix"]


@needs_two_cpus
@pytest.mark.parametrize("mode", ["read-only", "wanderer", "one-cpu"])
def test_no_contention_reports_nothing(tmp_path, mode):
    path = snapshot(tmp_path, mode)
    assert lines_of(path) == []
    seen = pgbpf_json("report", path, "--where", "type=stats", "--where", "address=exact")
    assert seen["samples"]


@needs_two_cpus
def test_threads_that_take_turns_do_not_contend(tmp_path):
    """It takes enough watches, of threads that are seldom preempted."""
    for seconds in 0.5, 2, 8:
        path = snapshot(tmp_path, "turns", seconds)
        if pgbpf_json("c2c", path)["lines_in_turns"]:
            break
    assert lines_of(path) == []
    rows = pgbpf_json("report", path, "--where", "field=hits", "-s", "locality")["rows"]
    assert rows[0]["locality"] == "cached", rows


@needs_two_cpus
def test_samples_that_wait_for_their_recipe_count_too(tmp_path):
    """With an empty cache, and so fast that many come before the first answer."""
    path = tmp_path / "run.pgbpf"
    with subprocess.Popen([workload("sharing.c"), "false", "60"]) as sharing:
        try:
            for attempt in range(10):
                pgbpf("-q", "--source", "timer", "-F", 10000, "-d", 0.3, "-p", sharing.pid, "-o",
                      path, env={**os.environ, "XDG_CACHE_HOME": str(tmp_path / str(attempt))})
                with contextlib.closing(sqlite3.connect(path)) as database:
                    (late,), = database.execute("SELECT total(late) FROM raw_line_accesses")
                if late:
                    break
        finally:
            sharing.kill()
    assert late and lines_of(path)[0]["sharing"] == "false-sharing"


@needs_two_cpus
def test_it_is_found_on_a_busy_machine(tmp_path):
    path = tmp_path / "run.pgbpf"
    with running(workload("page_sizes.c")), running(workload("page_sizes.c")), \
            subprocess.Popen([workload("sharing.c"), "false", "15"]) as sharing:
        for seconds in 2, 8:
            pgbpf("-q", "--source", "timer", "-d", seconds, "-p", sharing.pid, "-o", path)
            if lines_of(path):
                break
        sharing.kill()
    (line,) = lines_of(path)
    assert line["sharing"] == "false-sharing"


@pytest.fixture
def pebs(tmp_path):
    """False sharing at 0x5000, true sharing at 0x6000, and a busy line with no HITM at 0x7000."""
    recording = Recording()
    loads, stores = recording.event("mem-loads"), recording.event("mem-stores", config=0x82d0)
    recording.process(7, "server", threads=[8, 9])
    for count, event, word, tid, cpu, address in (
            (4, stores, L1_STORE, 8, 0, 0x5000), (3, loads, LOCAL_HITM, 7, 1, 0x5008),
            (2, loads, REMOTE_HITM, 9, 2, 0x5010), (1, loads, ZEN2_HITM, 7, 1, 0x6010),
            (1, stores, L1_STORE, 8, 0, 0x6010), (20, loads, L1_LOAD, 7, 1, 0x7000),
            (20, stores, L1_STORE, 8, 0, 0x7008)):
        for _ in range(count):
            recording.sample(event, word, 7, tid, cpu, address=address, latency=100 * cpu)
    return recording.write(tmp_path / "perf.data")


@pytest.mark.sanitized
def test_lines_rank_by_hitm_with_local_and_remote_apart(pebs):
    report = pgbpf_json("c2c", pebs)
    keys = "address", "sharing", "local", "remote", "loads", "stores", "threads", "nodes"
    assert report["evidence"] == "hitm"
    assert [tuple(line[key] for key in keys) for line in report["lines"]] == [
        ("0x5000", "false-sharing", 3, 2, 5, 4, [7, 8, 9], [0, 1]),
        ("0x6000", "true-sharing", 1, 0, 1, 1, [7, 8], [0])]
    assert [(field["line_offset"], field["cpus"], field["latency"])
            for field in report["lines"][0]["fields"]] == [
                (0, [0], None), (8, [1], 100), (16, [2], 200)]
    assert "4 local and 2 remote" in pgbpf("c2c", pebs).stdout
    assert len(pgbpf_json("c2c", pebs, "--top", 1)["lines"]) == 1
    assert pgbpf_json("c2c", pebs, "--display", "peer")["lines"] == []


def test_stores_that_were_not_measured_are_not_zero(pebs):
    line = pgbpf_json("c2c", pebs, "--event", "loads")["lines"][0]
    assert (line["loads"], line["stores"]) == (5, None)
    assert "Stores were not measured" in pgbpf("c2c", pebs, "--event", "loads").stdout
    assert not pgbpf_json("c2c", pebs, "--event", "stores")["measured"]


def test_where_selects_lines_by_their_process(pebs):
    assert pgbpf_json("c2c", pebs, "--where", "comm=server")["lines"][0]["stores"] == 4
    assert pgbpf_json("c2c", pebs, "--where", "comm=other")["lines"] == []


def test_on_arm_lines_rank_by_peer_snoops(tmp_path):
    recording = SpeRecording(NEOVERSE_N1)
    recording.process(7, "server", threads=[8])
    for address, source in (0x5000, 9), (0x6000, 0xc), (0x6000, 0xd), (0x7000, 0xe):
        recording.access(0, 0x1000, address, source, tid=7)
        recording.access(1, 0x1000, address + 8, store=True, tid=8)
    recording.trace(0)
    recording.trace(1)
    path = recording.write(tmp_path / "perf.data")
    report = pgbpf_json("c2c", path)
    assert report["evidence"] == "peer"
    assert [(line["address"], line["local"], line["remote"], line["sharing"])
            for line in report["lines"]] == [("0x6000", 1, 1, "false-sharing"),
                                             ("0x5000", 1, 0, "false-sharing")]
    assert pgbpf_json("c2c", path, "--display", "hitm")["lines"] == []


def test_faults_and_wrong_options_are_refused(tmp_path, pebs):
    path = tmp_path / "faults.pgbpf"
    pgbpf("-q", "--source", "faults", "-o", path, "--", "true")
    assert "--source timer" in pgbpf("c2c", path, status=1).stderr
    assert "hitm" in pgbpf("c2c", pebs, "--display", "hitn", status=2).stderr
    assert "64 or 128" in pgbpf("c2c", pebs, "--line-size", 96, status=2).stderr
