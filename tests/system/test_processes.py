"""Code is named however its process lives and dies."""
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import pgbpf_json, running, samples, sampling, workload

TIMER = ("--source", "timer", "-F", 999)
TICKET = dict(symbol="punch", type="struct ticket", field="punches")


def own_code(*options, dso="spin"):
    return pgbpf_json("record", *TIMER, "--where", f"dso={dso}",
                      "-s", "pid,comm,symbol,type,field,page_size", *options)["rows"]


def test_hundreds_of_short_processes_are_named_and_typed():
    loop = f"for i in $(seq 150); do {workload('spin.c')} alone 0.02; done >/dev/null"
    rows = pgbpf_json("record", "--source", "timer", "-s", "pid,comm,dso,symbol,type,field", "--",
                      "sh", "-c", f"{loop} & {loop}; wait")["rows"]
    own = [row for row in rows if row["dso"] in ("spin", None)]
    assert len({row["pid"] for row in own}) >= 295
    assert samples(own, comm="spin", **TICKET) >= 0.9 * samples(own) > 1800


def test_a_replaced_binary_gives_the_types_of_the_one_that_runs(tmp_path):
    program = shutil.copy(workload("spin.c"), tmp_path)
    with running(program, "alone", 600) as process:
        os.unlink(program)
        shutil.copy(workload("first_touch.c"), program)
        rows = own_code("-p", process.pid, "-d", 1)
    assert samples(rows, **TICKET) >= 0.9 * samples(rows) > 20


def test_a_binary_that_is_deleted_as_its_process_ends_is_still_typed(tmp_path):
    script = f"cp {workload('spin.c')} spin; ./spin alone 0.3; rm spin"
    rows = own_code("--", "sh", "-c", f"cd {tmp_path}; {script}")
    assert samples(rows, **TICKET) >= 0.9 * samples(rows) > 200


def test_a_binary_that_is_overwritten_in_place_lends_no_names_to_the_old_one(tmp_path):
    newer = workload("spin.c", "-Dticket=coupon")
    script = f"cp {workload('spin.c')} spin; ./spin alone 0.3; cp {newer} spin"
    rows = own_code("--", "sh", "-c", f"cd {tmp_path}; {script}")
    assert samples(rows) > 200
    assert samples(rows, type="struct coupon") == 0


def test_a_binary_that_only_another_mount_namespace_sees_is_typed(tmp_path):
    script = (f"mount -t tmpfs none {tmp_path} && cp {workload('spin.c')} {tmp_path} && "
              f"exec {tmp_path}/spin alone 0.5")
    rows = own_code("--", "unshare", "--mount", "sh", "-c", script)
    assert not os.listdir(tmp_path)
    assert samples(rows, **TICKET) >= 0.9 * samples(rows) > 300


def test_a_process_that_began_before_us_and_ends_before_the_first_drain_is_typed():
    with running(workload("spin.c"), "alone", 0.4) as process:
        process.send_signal(signal.SIGSTOP)
        with sampling(*TIMER, "-p", process.pid, "--drain-interval", "1h", "--format", "json",
                      "-s", "comm,symbol,type,field") as profiler:
            process.send_signal(signal.SIGCONT)
            process.wait()
            profiler.terminate()
            rows = json.loads(profiler.communicate(timeout=60)[0])["rows"]
    assert samples(rows, comm="spin", **TICKET) >= 0.8 * samples(rows) > 100


def test_a_forked_child_is_typed_up_to_its_exit():
    """It outlives one drain, and is gone by the next."""
    rows = pgbpf_json("record", "--source", "timer", "-F", 299, "--user-only", "--drain-interval",
                      "0.5s", "-s", "symbol,type,field", "--", workload("spin.c"), "fork",
                      0.9)["rows"]
    assert samples(rows, **TICKET) >= 0.9 * samples(rows) > 150, rows


def test_a_process_whose_main_thread_has_exited_is_typed():
    with running(workload("spin.c"), "orphan", 600) as process:
        while Path(f"/proc/{process.pid}/maps").read_text():
            time.sleep(0.01)
        rows = own_code("-p", process.pid, "-d", 1)
    assert samples(rows, **TICKET) >= 0.9 * samples(rows) > 20


def test_an_exec_starts_another_program_at_the_same_addresses(tmp_path):
    """Both are linked at one fixed address, so only time tells their samples apart."""
    first = shutil.copy(workload("spin.c", "-no-pie", "-Dticket=coupon"), tmp_path / "first")
    second = shutil.copy(workload("spin.c", "-no-pie"), tmp_path / "second")
    rows = pgbpf_json("record", *TIMER, "-s", "pid,comm,type", "--",
                      first, "exec", 0.3, second, "alone", 0.6)["rows"]
    assert len({row["pid"] for row in rows}) == 1
    assert samples(rows, comm="first", type="struct coupon") > 200
    assert samples(rows, comm="second", type="struct ticket") > 200
    assert samples(rows, comm="first", type="struct ticket") == 0
    assert samples(rows, comm="second", type="struct coupon") == 0


def test_an_exec_whose_announcement_was_lost_is_still_noticed():
    """The loader is stopped while a flood of mappings fills its rings."""
    script = ("import mmap, os, sys\n"
              "print('ready', flush=True); input()\n"
              "for cpu in os.sched_getaffinity(0):\n"
              "    os.sched_setaffinity(0, {cpu})\n"
              "    for _ in range(5000): mmap.mmap(-1, 4096).close()\n"
              "os.execv(sys.argv[1], sys.argv[1:])\n")
    with running("/usr/bin/python3", "-c", script, workload("spin.c"), "alone", 1,
                 stdin=subprocess.PIPE) as process, \
            sampling(*TIMER, "-p", process.pid, "--format", "json",
                     "-s", "comm,symbol,type,field") as profiler:
        profiler.send_signal(signal.SIGSTOP)
        print(file=process.stdin, flush=True)
        assert process.stdout.readline() == "ready\n"
        profiler.send_signal(signal.SIGCONT)
        report = json.loads(profiler.communicate(timeout=120)[0])
    assert report["stats"]["lost_process_records"] > 0
    assert samples(report["rows"], comm="spin", **TICKET) > 700


def test_libraries_loaded_in_turn_at_one_address_keep_their_own_types():
    libraries = [workload("spin.c", "-shared", "-fPIC", *flags)
                 for flags in ((), ("-Dticket=coupon", "-DPADDING=8"))]
    rows = pgbpf_json("record", *TIMER, "--where", "symbol=punch", "-s", "type,offset", "--",
                      workload("spin.c"), "load", 0.2, *libraries, *libraries)["rows"]
    assert samples(rows, type="struct ticket", offset=8) > 250
    assert samples(rows, type="struct coupon", offset=16) > 250


def test_a_stripped_program_gets_page_sizes_by_function_and_mapping(tmp_path):
    program = shutil.copy(workload("spin.c"), tmp_path)
    subprocess.run(["strip", program], check=True)
    rows = pgbpf_json("record", *TIMER, "--where", "dso=spin", "-s",
                      "symbol,mapping,page_size,type,type_miss", "--", program, "alone",
                      0.5)["rows"]
    hottest = rows[0]
    assert hottest["samples"] >= 0.9 * samples(rows) > 300
    assert hottest["symbol"] and hottest["page_size"] and hottest["mapping"] == "[heap]"
    assert (hottest["type"], hottest["type_miss"]) == (None, "no-debug-info")


def test_generated_code_is_named_by_its_perf_map_and_gets_page_sizes():
    rows = pgbpf_json("record", *TIMER, "--where", "dso=[jit]", "-s",
                      "symbol,mapping,type_miss", "--", workload("spin.c"), "jit", 0.6)["rows"]
    assert samples(rows, symbol="generated loop") == samples(rows) > 400
    assert samples(rows, mapping="[heap]", type_miss="jit") > 0.3 * samples(rows), rows


@pytest.mark.parametrize("mode, names", [("grown", {"[anon]"}), ("over-file", {"[anon]"}),
                                         ("file", {"/memfd:moved", None})])
def test_memory_that_was_moved_and_soon_freed_is_anonymous_only_if_it_was(mode, names):
    rows = pgbpf_json("record", "--source", "timer", "-F", 3999, "--where", "symbol=touch_moved",
                      "-s", "mapping,page_size,op", "--", workload("moved.c"), mode)["rows"]
    sized = [row for row in rows if row["page_size"] and row["op"] != "stack"
             and row["mapping"] != "[stack]"]
    assert samples(sized) > 50 and {row["mapping"] for row in sized} <= names, rows


def test_code_in_the_vdso_is_read():
    script = "import time\nwhile time.process_time() < 0.5: [time.time() for _ in range(999)]"
    rows = pgbpf_json("record", *TIMER, "--where", "dso=[vdso]", "-s", "symbol,type_miss", "--",
                      "/usr/bin/python3", "-c", script)["rows"]
    assert samples(rows) > 5
    assert samples(rows, symbol=None) == samples(rows, type_miss="no-code") == 0


def test_stacks_follow_frame_pointers():
    program = workload("spin.c", "-fno-omit-frame-pointer", "-fno-optimize-sibling-calls")
    rows = pgbpf_json("record", *TIMER, "--stacks", "--where", "symbol=punch", "-s", "caller",
                      "--", program, "alone", 0.5)["rows"]
    assert samples(rows, caller="work") >= 0.95 * samples(rows) > 300


def test_memcpy_is_charged_to_its_caller_without_stacks():
    rows = pgbpf_json("record", *TIMER, "--where", "dso=libc.so.6", "-s", "caller", "--",
                      workload("spin.c"), "copy", 0.5)["rows"]
    assert samples(rows, caller="copy_frames") >= 0.9 * samples(rows) > 300
