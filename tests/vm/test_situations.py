"""States of a whole machine, which only a guest may be put in."""
import json

import pytest

from harness import pgbpf, pgbpf_json, samples, workload

TURNS = 3_000_000
RECORD = "pgbpf --source timer -F 5000 --user-only --format json"
LOOP = f"page_kinds {TURNS} base:65536"
ENDLESS = "page_kinds 1000000000000 base:65536"
CPU1 = "/sys/devices/system/cpu/cpu1/online"
LAST_PID = "/proc/sys/kernel/ns_last_pid"
PARANOID = "/proc/sys/kernel/perf_event_paranoid"
LOCKDOWN = "/sys/kernel/security/lockdown"
FEW = "cap_bpf,cap_perfmon,cap_sys_ptrace,cap_sys_resource,cap_ipc_lock"


def beside(background, script):
    """A script that runs beside a command, whose pid is $pid, and ends that afterwards."""
    return f"{background} &\npid=$!\ntrap 'kill $pid' EXIT\n{script}"


def assert_sees_loop(guest, wrapper=""):
    rows = guest.json(f"{wrapper} {RECORD} -- {LOOP}")["rows"]
    assert samples(rows, type="struct kind0", page_size=guest.kernel.page_size) >= 10, rows


def test_auto_falls_back_to_the_timer_and_needs_no_tracefs(guest):
    assert not {"tracefs", "debugfs"} & set(guest.run("cat /proc/mounts").stdout.split())
    summary = guest.run(f"pgbpf --user-only -- {LOOP}").stdout
    assert "Source: timer (" in summary


def test_stacks_single_samples_and_a_target_by_name(guest):
    """Each of these options brings more of the BPF program before the verifier."""
    rows = guest.json(beside(ENDLESS, f"{RECORD} -d 0.3 --comm page_kinds --stacks "
                             "--samples samples.jsonl -s symbol,caller"))["rows"]
    assert sum(row["samples"] for row in rows if row["symbol"] == "read0"
               and row["caller"] in ("use0", "main")) >= 10, rows
    assert int(guest.run("wc -l <samples.jsonl").stdout) == samples(rows)


def test_doctor_knows_where_page_sizes_come_from(guest, kernel):
    checks = {check["name"]: check["status"]
              for check in guest.json("pgbpf doctor --format json")["checks"]}
    assert checks["timer"] == checks["faults"] == checks["page-walk"] == "ok"
    assert (checks["kernel-page-sizes"] == "ok") == kernel.fills_page_sizes


def test_snapshots_read_on_the_other_machine(guest, tmp_path):
    there = guest.json(f"{RECORD} -o guest.pgbpf --user-only -- {LOOP}")
    (tmp_path / "guest.pgbpf").write_bytes(guest.get("guest.pgbpf"))
    assert samples(there["rows"], type="struct kind0")
    assert pgbpf_json("report", tmp_path / "guest.pgbpf")["rows"] == there["rows"]

    pgbpf("--source", "faults", "-o", tmp_path / "host.pgbpf", "--",
          workload("first_touch.c"), 5, 0)
    guest.put("host.pgbpf", (tmp_path / "host.pgbpf").read_bytes())
    here = pgbpf_json("report", tmp_path / "host.pgbpf")
    assert samples(here["rows"], type="struct small_page") == 5
    assert guest.json("pgbpf report host.pgbpf --format json")["rows"] == here["rows"]


def test_32_bit_code_is_unknown_with_a_reason(guest):
    if (not guest.has("/usr/bin/loop32")
            or guest.run("timeout 0.1 loop32", status=None).status not in (124, 143)):
        pytest.skip("this kernel runs no 32-bit programs")
    rows = guest.json(f"{RECORD} -d 0.1 -s comm,page_size,page_miss,type "
                      "-- loop32")["rows"]
    assert samples(rows, comm="loop32") >= 50
    assert samples(rows, comm="loop32") == samples(
        rows, comm="loop32", page_size=None, type=None, page_miss="unsupported-address"), rows


def test_a_cpu_that_comes_online_is_covered(two_cpus):
    """It is offline before the run, comes, goes and comes again."""
    commands = f"access_forms {5 * TURNS}", f"page_kinds {20 * TURNS} base:65536"
    two_cpus.put("hotplug.sh", "\n".join(
        f"echo 1 >{CPU1}; sleep 4; taskset 2 {command}; echo 0 >{CPU1}"
        for command in commands).encode())
    rows = two_cpus.json(f"echo 0 >{CPU1}\npgbpf --source timer --user-only --format json "
                         "-s comm -- sh -e hotplug.sh")["rows"]
    assert samples(rows, comm="access_forms") >= 5
    assert samples(rows, comm="page_kinds") >= 5


@pytest.mark.parametrize("layout, mounts, group", [
    ("v1", "mount -t tmpfs none .; cd $PWD; mkdir cpu; mount -t cgroup -o perf_event none cpu",
     "cpu/shop"),
    ("hybrid", "mount -t tmpfs none .; cd $PWD; mkdir systemd unified; "
     "mount -t cgroup -o none,name=systemd none systemd; mount -t cgroup2 none unified",
     "unified/shop"),
    ("v2", "mount -t cgroup2 none .", "shop"),
], ids=lambda value: value if value.isalnum() else "")
def test_cgroup_target(guest, layout, mounts, group):
    folder = f"/sys/fs/cgroup/{group}"
    guest.put("cgroup.sh", (f"cd /sys/fs/cgroup; {mounts}; mkdir -p {folder}\n" + beside(
        ENDLESS, f"echo $pid >{folder}/cgroup.procs; echo $pid >&2\n"
        f"{RECORD} -d 0.2 -s pid,cgroup,type --cgroup {folder}")).encode())
    result = guest.run("unshare -m sh -e cgroup.sh")
    rows, pid = json.loads(result.stdout)["rows"], int(result.stderr.split()[0])
    assert {(row["pid"], row["cgroup"]) for row in rows} == {(pid, "/shop")}, layout
    assert samples(rows, type="struct kind0") >= 10


def test_pids_are_those_of_the_callers_namespace(guest):
    guest.put("nested.sh", beside(
        f"unshare -p -f {ENDLESS}",
        f"sleep 0.2; inner=$(pidof page_kinds); echo $inner >&2\n"
        f"{RECORD} -d 0.2 -s pid,type -p $inner").encode())
    result = guest.run("unshare -p -f -m --mount-proc sh -e nested.sh")
    rows = json.loads(result.stdout)["rows"]
    assert samples(rows, pid=int(result.stderr.split()[0]), type="struct kind0") >= 10


def test_a_reused_pid_is_another_program(guest):
    if not guest.has(LAST_PID):
        pytest.skip("this kernel does not let the next pid be chosen")
    lines = [f"echo 29999 >{LAST_PID}; {command}"
             for command in (LOOP, f"access_forms {TURNS // 4}", LOOP, "true")]
    # The first loop has pgbpf start its worker, which would otherwise take that pid.
    guest.put("reuse.sh", "\n".join([LOOP, "sleep 1", *lines]).encode())
    rows = guest.json(f"{RECORD} --where pid=30000 -s comm,dso,type -- sh -e reuse.sh")["rows"]
    assert samples(rows, comm="page_kinds", dso="page_kinds", type="struct kind0") >= 20
    assert samples(rows, comm="access_forms", dso="access_forms", type="struct stepped") >= 5
    assert all(row["comm"] == row["dso"] for row in rows
               if row["dso"] in ("page_kinds", "access_forms")), rows


def test_paranoia_3_names_the_missing_capability(guest):
    level = guest.run(f"cat {PARANOID}").stdout.strip()
    try:
        guest.run(f"echo 2 >{PARANOID}")
        assert_sees_loop(guest, f"with_capabilities {FEW}")
        guest.run(f"echo 3 >{PARANOID}")
        assert_sees_loop(guest)
        refusal = guest.run(f"with_capabilities {FEW} pgbpf -d 0.1", status=1).stderr
    finally:
        guest.run(f"echo {level} >{PARANOID}")
    assert "perf_event_paranoid" in refusal and "CAP_SYS_ADMIN" in refusal


def test_no_locked_memory(guest):
    assert_sees_loop(guest, "ulimit -l 0;")
    result = guest.run("ulimit -l 0; with_capabilities cap_sys_admin pgbpf -d 0.1", status=None)
    assert result.status == 0 or (result.status == 1 and "ulimit -l" in result.stderr), result


def test_the_kernel_logged_no_complaint(guest, kernel):
    taint = int(guest.run("cat /proc/sys/kernel/tainted").stdout)
    assert taint in (0, kernel.taint), guest.run("dmesg | tail -n 60").stdout


def test_lockdown(own_guest):
    guest = own_guest
    if not guest.has(LOCKDOWN):
        pytest.skip("this kernel has no lockdown")
    guest.run(f"echo integrity >{LOCKDOWN}")
    assert_sees_loop(guest)
    guest.run(f"echo confidentiality >{LOCKDOWN}")
    refusal = guest.run("pgbpf -d 0.1", status=1).stderr
    assert "lockdown=integrity" in refusal and "memlock" not in refusal
