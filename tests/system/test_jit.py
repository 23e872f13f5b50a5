"""Code that real runtimes make as they run: right, or unknown with a reason."""
import contextlib
import mmap
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import HUGE_PAGE, WORKLOADS, pgbpf, pgbpf_json, running, samples

KEYS = "dso,symbol,op,type,type_miss,page_size,page_miss,mapping"


@contextlib.contextmanager
def runtime(*command, cwd):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    with running(*command, cwd=cwd) as process:
        try:
            yield process
        finally:
            Path(f"/tmp/perf-{process.pid}.map").unlink(missing_ok=True)


def generated_rows(process):
    for seconds in 0.5, 2, 8:  # a busy machine gives it less time
        report = pgbpf_json("record", "--source", "timer", "-F", 2000, "-d", seconds, "--user-only",
                            "-p", process.pid, "-s", KEYS)
        if report["samples"] > 300:
            break
    rows = [row for row in report["rows"] if row["dso"] == "[jit]"]
    assert samples(rows) > max(100, 0.5 * report["samples"])
    assert samples(rows, type=None, type_miss="jit") == samples(rows, type=None)
    assert all(bool(row["page_size"]) != bool(row["page_miss"]) for row in rows)
    assert {row["page_size"] for row in rows} <= {None, mmap.PAGESIZE, HUGE_PAGE}
    assert {row["mapping"] for row in rows if row["page_size"]} <= {
        "[anon]", "[stack]", "[heap]", "[java heap]", "[code cache]"}
    return rows


def share_named(rows, *words):
    return sum(row["samples"] for row in rows
               if any(word in (row["symbol"] or "") for word in words)) / samples(rows)


def test_node_is_named_by_its_perf_map(tmp_path):
    with runtime("node", "--perf-basic-prof", WORKLOADS / "chase.js", cwd=tmp_path) as process:
        assert share_named(generated_rows(process), "chase.js") > 0.9


def test_a_perf_map_counts_if_it_is_from_root_and_another_owner_is_told(tmp_path):
    script = f"""const text = require("fs").readFileSync("{WORKLOADS / 'chase.js'}", "utf8");
        process.setuid(65534);
        require("vm").runInThisContext(text, "chase.js");"""
    with runtime("node", "--perf-basic-prof", "-e", script, cwd=tmp_path) as process:
        os.chmod(f"/tmp/perf-{process.pid}.map", 0o644)
        assert share_named(generated_rows(process), "chase.js") > 0.9
        hidden = shutil.move(f"/tmp/perf-{process.pid}.map", tmp_path)
        os.symlink(hidden, f"/tmp/perf-{process.pid}.map")
        rows = generated_rows(process)  # V8 itself still tells the bare name
        assert share_named(rows, "chase.js") == 0 and samples(rows, symbol="chase") > 100
        os.chown(f"/tmp/perf-{process.pid}.map", 1234, 1234)
        result = pgbpf("--source", "timer", "-d", 0.5, "-p", process.pid, "-s", "symbol")
        assert "chase.js" not in result.stdout and result.stderr.count("belongs to user 1234") == 1


def test_java_is_named_by_its_perf_map_once_it_writes_one(tmp_path):
    """The map is of one moment, so chase() is compiled once, before the program is ready."""
    if not shutil.which("javac"):
        pytest.skip("javac is not installed")
    subprocess.run(["javac", "-d", tmp_path, WORKLOADS / "Chase.java"], check=True)
    with runtime("java", "-Xmx256m", "-Xbatch", "-XX:-TieredCompilation", "-XX:+UseSerialGC",
                 "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Chase::chase",
                 "-cp", tmp_path, "Chase", cwd=tmp_path) as process:
        assert samples(generated_rows(process), symbol="Chase.chase")
        subprocess.run(["jcmd", str(process.pid), "Compiler.perfmap"], check=True,
                       capture_output=True)
        assert share_named(generated_rows(process), "Chase.chase(Chase$Node, int)") > 0.9
