"""How a run starts, fails and ends."""
import json
import os
import pwd
import resource
import shutil
import signal
import subprocess
import tempfile
import time

import pytest

from harness import PGBPF, on_a_terminal, pgbpf, pgbpf_json, running, samples, sampling, workload

NOBODY = pwd.getpwnam("nobody")
UNDER_SUDO = {"SUDO_UID": str(NOBODY.pw_uid), "SUDO_GID": str(NOBODY.pw_gid)}


def without_capabilities(names, *arguments):
    dropped = ",".join(f"-{name}" for name in names)
    return subprocess.run(["setpriv", "--bounding-set", dropped, PGBPF, *map(str, arguments)],
                          capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_run_with_its_report_and_snapshot(number, tmp_path):
    saved = tmp_path / "run.pgbpf"
    with running(workload("spin.c"), "alone", 600) as target, \
            sampling("--source", "timer", "-p", target.pid, "-d", "1h", "-o", saved,
                     start_new_session=True) as profiler:
        time.sleep(1)
        os.killpg(profiler.pid, number)  # as a terminal does: to the workers too
        report = profiler.communicate(timeout=60)[0]
    assert profiler.returncode == 0
    assert "struct ticket.punches" in report
    assert samples(pgbpf_json("report", saved)["rows"], type="struct ticket") > 10


@pytest.mark.parametrize("arguments, status, words", [
    (["--durration", "5"], 2, ["--durration", "--duration"]),
    (["-d", "soon"], 2, ["soon", "30"]),
    (["-F", "0"], 2, ["--freq", "above 0"]),
    (["--source", "faults", "-F", "99"], 2, ["--freq", "--period"]),
    (["--cpu", "1-"], 2, ["--cpu", "0,4-7"]),
    (["-o", "same", "--samples", "same"], 2, ["--output", "--samples", "own file"]),
    (["-o", "-"], 2, ["standard output", "--quiet"]),
    (["--phys"], 2, ["--samples"]),
    (["--debug-dir", "/no/such/folder"], 2, ["/no/such/folder", "No such"]),
    (["--debug-dir", "/dev/null"], 2, ["/dev/null", "not a folder"]),
    (["--cpu", "8000"], 1, ["no CPU 8000", "from 0 to"]),
    (["-p", "4194303"], 1, ["no process 4194303", "--comm"]),
    (["--cgroup", "/no/such/cgroup"], 1, ["no cgroup /no/such/cgroup", "/proc/PID/cgroup"]),
    (["-o", "/no/such/folder/run.pgbpf"], 1, ["/no/such/folder"]),
    (["--samples", "/no/such/folder/run.jsonl"], 1, ["/no/such/folder"]),
])
def test_a_mistake_fails_before_any_sampling_with_its_cause_and_cure(arguments, status, words,
                                                                     tmp_path):
    witness = tmp_path / "ran"
    result = pgbpf(*arguments, "--", "touch", witness, status=status)
    assert all(word in result.stderr for word in words), result.stderr
    assert not result.stdout and not witness.exists()


def test_a_misspelt_comm_gets_a_suggestion(tmp_path):
    name = f"spin-{os.getpid()}"
    with running(shutil.copy(workload("spin.c"), tmp_path / name), "alone", 600):
        assert f"Did you mean '{name}'?" in pgbpf("-q", "-d", 0.01, "--comm", "x" + name).stderr
        assert pgbpf("-q", "-d", 0.01, "--comm", name).stderr == ""


def test_another_users_pipe_is_refused_and_the_wait_for_our_own_can_be_ended(tmp_path):
    pipe = tmp_path / "run.pgbpf"
    os.mkfifo(pipe)
    waited = subprocess.run(["timeout", "-k", "30", "0.5", PGBPF, "-o", pipe, "--", "true"])
    assert waited.returncode == 124
    os.chown(pipe, NOBODY.pw_uid, NOBODY.pw_gid)
    assert "Another user's pipe" in pgbpf("-o", pipe, "--", "true", status=1).stderr


def test_a_snapshot_on_standard_output_is_kept_clear_of_the_commands_output():
    result = subprocess.run([PGBPF, "-q", "-o", "-", "--", "echo", "hello"], capture_output=True)
    assert result.stdout.startswith(b"SQLite") and result.stderr == b"hello\n"


@pytest.mark.parametrize("dropped, named", [
    (["sys_admin", "bpf"], "CAP_BPF"),
    (["sys_admin", "perfmon"], "CAP_PERFMON"),
    (["all"], "CAP_BPF and CAP_PERFMON"),
])
def test_a_missing_capability_is_named(dropped, named):
    result = without_capabilities(dropped, "-d", "1h")
    assert result.returncode == 1
    assert named in result.stderr and "memlock" not in result.stderr


def test_no_locked_memory_is_needed():
    def forbid_locking():
        resource.setrlimit(resource.RLIMIT_MEMLOCK,
                           (0, resource.getrlimit(resource.RLIMIT_MEMLOCK)[1]))
    report = pgbpf_json("record", "--", workload("spin.c"), "alone", 0.2,
                        preexec_fn=forbid_locking)
    assert report["samples"] > 0


def test_capabilities_that_are_not_needed_are_dropped():
    with running("sh", "-c", "echo ready; exec sleep 600") as target, \
            sampling("-p", target.pid, "-d", "1h") as profiler:
        with open(f"/proc/{profiler.pid}/status") as status:
            permitted = next(int(line.split()[1], 16) for line in status if "CapPrm" in line)
    net_admin, sys_module, sys_rawio, perfmon = 12, 16, 17, 38
    assert [permitted >> bit & 1 for bit in (net_admin, sys_module, sys_rawio, perfmon)] == \
        [0, 0, 0, 1]


def test_a_killed_run_leaves_no_bpf_object_and_no_file(tmp_path):
    with running("sh", "-c", "echo ready; exec sleep 600") as target, \
            sampling("-p", target.pid, "-d", "1h", "-o", tmp_path / "run.pgbpf") as profiler:
        folder = f"/proc/{profiler.pid}/fdinfo"
        facts = [line.split() for name in os.listdir(folder) for line in open(f"{folder}/{name}")]
        ours = {(fact[0][:-len("_id:")], fact[1]) for fact in facts
                if fact[0] in ("map_id:", "prog_id:")}
    assert len(ours) > 10
    deadline = time.monotonic() + 30
    for kind, number in ours:
        while subprocess.run(["/usr/sbin/bpftool", kind, "show", "id", number],
                             capture_output=True).returncode == 0:
            assert time.monotonic() < deadline, f"{kind} {number} is still loaded"
            time.sleep(0.1)
    assert not os.listdir(tmp_path)


def on_a_small_disk(folder, size, script):
    """Runs a script in FOLDER, a file system of its own."""
    script = f"mount -t tmpfs -o size={size} none {folder} && cd {folder} && {script}"
    return subprocess.run(["unshare", "--mount", "sh", "-c", script], capture_output=True,
                          text=True, timeout=120)


def test_a_failed_write_keeps_the_old_file_and_still_prints_the_report(tmp_path):
    script = ("echo precious > run.pgbpf && { cat /dev/zero > filler 2>/dev/null; "
              f"{PGBPF} --source timer -o run.pgbpf -- {workload('spin.c')} alone 0.3; "
              "echo status $?; cat run.pgbpf; ls -A; }")
    result = on_a_small_disk(tmp_path, "64k", script)
    assert "struct ticket.punches" in result.stdout
    assert result.stdout.endswith("status 1\nprecious\nfiller\nrun.pgbpf\n")
    assert "No space left" in result.stderr


def test_samples_wait_beside_their_file_or_in_tmpdir(tmp_path):
    missing = {**os.environ, "TMPDIR": str(tmp_path / "missing")}
    pgbpf("-q", "--source", "faults", "--samples", tmp_path / "s", "--", "true", env=missing)
    assert os.listdir(tmp_path) == ["s"] and (tmp_path / "s").read_text()
    piped = "-q", "--source", "faults", "--samples", "-", "--", "true"
    assert "missing: No such" in pgbpf(*piped, env=missing, status=1).stderr
    assert pgbpf(*piped, env={**os.environ, "TMPDIR": str(tmp_path)}).stdout


def test_samples_stop_before_the_disk_is_full_and_say_so_at_once(tmp_path):
    disk, log = tmp_path / "disk", tmp_path / "log"
    disk.mkdir()
    until_told = f"until grep -q space {log}; do :; done"
    result = on_a_small_disk(
        disk, "1m",
        f"{PGBPF} --source faults -d 60 -o run.pgbpf --samples s -- sh -c '{until_told}; echo told'"
        f" 2> {log}; echo status $?; {PGBPF} report run.pgbpf > /dev/null && wc -l < s")
    kept = int(result.stdout.split()[-1])
    assert result.stdout.startswith("told\n") and "Source: faults" in result.stdout
    assert "status 1" in result.stdout and f"ends after {kept:,} samples" in log.read_text()


def test_a_limit_on_file_size_costs_only_the_samples(tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
    log = tmp_path / "log"
    with open(log, "w") as errors:
        result = subprocess.run(
            [PGBPF, "--source", "faults", "--user-only", "-d", "60", "-o", tmp_path / "run.pgbpf",
             "--samples", tmp_path / "s", "--", "sh", "-c",
             f"until grep -q 'not written' {log}; do :; done; echo told"],
            stdout=subprocess.PIPE, stderr=errors, text=True, preexec_fn=limit_files)
    assert result.returncode == 1 and result.stdout.startswith("told\n"), log.read_text()
    assert pgbpf_json("report", tmp_path / "run.pgbpf")["samples"] > 0
    assert not (tmp_path / "s").exists()


@pytest.mark.parametrize("options, status", [
    (["-v"], -signal.SIGPIPE), (["-v", "-q"], 0), (["-q", "-o", "-"], -signal.SIGPIPE)])
def test_a_reader_that_leaves_costs_no_file(options, status, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([PGBPF, *options, "--source", "faults", "--output-dir", tmp_path / "d",
                             "--samples", tmp_path / "s", "--", "true"],
                            stdout=writer, stderr=writer)
    os.close(writer)
    assert result.returncode == status
    lines = (tmp_path / "s").read_text().splitlines()
    assert len(lines) == pgbpf_json("report", tmp_path / "d")["samples"] > 0


@pytest.mark.parametrize("name", ["PIPE", "XFSZ"])
def test_the_command_keeps_the_signals_that_we_survive(name, tmp_path):
    pgbpf("-q", "--", "sh", "-c", f"kill -{name} $$", cwd=tmp_path,
          status=128 + signal.Signals[f"SIG{name}"])


@pytest.mark.parametrize("command, status", [
    (["sh", "-c", "exit 7"], 7),
    (["sh", "-c", "kill -USR1 $$"], 128 + signal.SIGUSR1),
    (["no-such-command-anywhere"], 127),
    (["/dev/null"], 126),
])
def test_the_status_of_a_failed_command_is_ours(command, status):
    result = pgbpf("--", *command, status=status)
    assert ("samples" in result.stdout) == (status not in (126, 127))


def test_a_subcommand_after_its_options_is_not_run_as_a_program(tmp_path):
    assert "`pgbpf report [options]`" in pgbpf("--format", "json", "report", "x", status=2).stderr
    (tmp_path / "report").symlink_to("/bin/false")
    result = pgbpf("--", "report", status=1, env={**os.environ, "PATH": str(tmp_path)})
    assert "samples" in result.stdout


def test_a_command_that_outlasts_the_duration_is_ended_and_has_not_failed():
    result = pgbpf("-d", 0.5, "--format", "json", "--", "sh", "-c",
                   "trap 'echo terminated; exit 9' TERM; echo started; while :; do :; done")
    assert json.loads(result.stdout)["samples"] > 0
    assert result.stderr == "started\nterminated\n"


def test_the_command_and_the_snapshot_belong_to_the_user_who_called_sudo():
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, NOBODY.pw_uid, NOBODY.pw_gid)
        result = pgbpf("-q", "-o", f"{folder}/run.pgbpf", "--", "sh", "-c", "id -u; id -G",
                       env={**os.environ, **UNDER_SUDO})
        saved = os.stat(f"{folder}/run.pgbpf")
    assert result.stdout.split() == [str(NOBODY.pw_uid), str(NOBODY.pw_gid)]
    assert (saved.st_uid, saved.st_mode & 0o777) == (NOBODY.pw_uid, 0o600)


def test_progress_and_colour_show_on_a_terminal_only():
    with running(workload("spin.c"), "alone", 600) as target:
        arguments = "-p", target.pid, "-d", 0.5
        coloured, plain = on_a_terminal(*arguments), on_a_terminal(*arguments, NO_COLOR="1")
        piped = pgbpf(*arguments)
    assert "Sampling:" in coloured and "\033[0m" in coloured
    assert "Sampling:" in plain and "\033[0m" not in plain
    assert piped.stderr == "" and "\033" not in piped.stdout


def test_doctor_tries_the_sources_and_measures_the_skid():
    report = pgbpf_json("doctor")
    status = {check["name"]: check["status"] for check in report["checks"]}
    assert report["can_sample"] and report["skid_instructions"] in (0, 1)
    assert [status[name] for name in ("timer", "skid", "faults", "page-walk")] == ["ok"] * 4
    assert all(check["cure"] for check in report["checks"] if check["status"] == "limited")


def test_doctor_without_privileges_says_how_to_get_them():
    result = without_capabilities(["all"], "doctor")
    assert result.returncode == 1
    assert "failed" in result.stdout and "CAP_BPF" in result.stdout


def test_without_proc_it_names_that_cause():
    result = subprocess.run(["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /proc; "$@"',
                             "sh", PGBPF, "-p", str(os.getpid())], capture_output=True, text=True)
    assert result.returncode == 1 and "/proc is not mounted" in result.stderr
