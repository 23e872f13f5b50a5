"""What other processes do costs the targets no records, and those never sampled no descriptors."""
import contextlib
import itertools
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from deployment import eventually
from harness import PGBPF, pgbpf, pgbpf_json, running, samples, sampling, workload

OPTIONS = "--source", "timer", "-F", 999, "--format", "json", "-s", "comm,symbol,type,mapping"
TICKET = dict(symbol="punch", type="struct ticket")
FLOOD = ("import mmap, os\n"
         "for cpu in os.sched_getaffinity(0):\n"
         "    os.sched_setaffinity(0, {cpu})\n"
         "    for _ in range(20000): mmap.mmap(-1, 4096).close()\n")


def report_after_a_flood(tmp_path, targets_of):
    """The loader sleeps through another's flood of mappings, and then through a short program."""
    name = f"spin{os.getpid()}"
    program = shutil.copy(workload("spin.c"), tmp_path / name)
    script = f"echo; read go; {program} alone 0.2 >/dev/null; echo; read end"
    with running("sh", "-c", script, stdin=subprocess.PIPE) as shell, \
            sampling(*OPTIONS, *targets_of(shell.pid, name)) as profiler:
        profiler.send_signal(signal.SIGSTOP)
        subprocess.run(["/usr/bin/python3", "-c", FLOOD], check=True)
        print(file=shell.stdin, flush=True)
        shell.stdout.readline()
        profiler.send_signal(signal.SIGCONT)
        profiler.terminate()
        return json.loads(profiler.communicate(timeout=60)[0])


def test_a_flood_of_mappings_elsewhere_costs_a_pid_no_record(tmp_path):
    if len(Path("/proc/stat").read_text().split("\ncpu")) > 64:
        pytest.skip("with this many CPUs, events do not follow threads")
    report = report_after_a_flood(tmp_path, lambda pid, name: ("-p", pid))
    assert report["stats"]["lost_process_records"] == 0
    assert samples(report["rows"], **TICKET) > 150


def test_a_flood_of_data_mappings_leaves_code_its_names(tmp_path):
    report = report_after_a_flood(tmp_path, lambda pid, name: ("--comm", name))
    assert samples(report["rows"], **TICKET) > 150


def test_programs_after_a_setgid_exec_are_still_followed():
    """The kernel ends a thread's events at such an exec."""
    loop = f"for i in $(seq 20); do {workload('spin.c')} alone 0.02; done >/dev/null"
    result = pgbpf(*OPTIONS, "--", "setpriv", "--egid=65534", "--keep-groups", "sh", "-c", loop)
    rows = json.loads(result.stdout)["rows"]
    assert samples(rows, comm="spin", **TICKET) >= 0.8 * samples(rows, comm="spin") > 250


def test_a_target_with_more_threads_than_descriptors_is_followed():
    script = ("import subprocess, sys, threading\n"
              "for _ in range(300):\n"
              "    threading.Thread(target=threading.Event().wait, daemon=True).start()\n"
              "print(flush=True); input(); subprocess.run(sys.argv[1:])\n")
    with running("/usr/bin/python3", "-c", script, workload("spin.c"), "alone", 0.2,
                 stdin=subprocess.PIPE) as target, \
            running("sh", "-c", 'exec "$@" 2>&1', "sh", "prlimit", "--nofile=256", "setpriv",
                    "--bounding-set=-sys_resource", PGBPF, "--verbose", *OPTIONS, "-p",
                    target.pid) as profiler:
        assert any("sampling has begun" in line
                   for line in itertools.chain([profiler.ready], profiler.stdout))
        print(file=target.stdin, flush=True)
        report = "".join(line for line in profiler.stdout if not line.startswith("pgbpf"))
    assert samples(json.loads(report)["rows"], comm="spin", **TICKET) > 150


def open_files(pid):
    paths = set()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            paths.add(link.readlink())
    return paths


def test_the_files_of_a_process_with_no_samples_stay_closed(tmp_path):
    other, target = (shutil.copy(workload("spin.c"), tmp_path / f"{name}{os.getpid()}")
                     for name in ("other", "target"))
    with sampling(*OPTIONS, "--comm", target.name) as profiler, \
            running(other, "alone", 600), running(target, "alone", 600):
        eventually(lambda: target in open_files(profiler.pid))
        assert other not in open_files(profiler.pid)


def test_the_agent_names_the_memory_of_a_process_with_very_many_mappings(tmp_path):
    script = ("import mmap\n"
              "small = [mmap.mmap(-1, 4096) for _ in range(10000)]\n"
              "print(flush=True)\n"
              "while True: sum(range(1000))\n")
    with running("/usr/bin/python3", "-c", script) as target:
        pgbpf("agent", "--source", "timer", "-F", 499, "--user-only", "-d", 1, "-p", target.pid,
              "--output-dir", tmp_path)
    rows = pgbpf_json("report", tmp_path, "-s", "dso,page_size,mapping")["rows"]
    paged = [row for row in rows if row["page_size"]]
    assert samples(rows, dso=None) == 0
    assert samples(paged, mapping=None) <= samples(paged) / 20 and samples(paged) > 10
