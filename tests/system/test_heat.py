"""The heat by region, which feeds advice, agrees with the rows."""
import os
import sqlite3

import pytest

from harness import MIB, pgbpf_json, running, samples, workload


@pytest.mark.sanitized
def test_an_address_that_naming_retracts_heats_no_region(tmp_path, monkeypatch):
    monkeypatch.setenv("PGBPF_TIMER_SKID", "1")
    with running(workload("jumped_loads.c")) as program:
        decoy = int(program.ready, 16)
        rows = pgbpf_json("record", "--source", "timer", "-F", 2000, "-d", 1, "--user-only", "-p",
                          program.pid, "-s", "page_miss", "-o", tmp_path / "run.pgbpf")["rows"]
    assert samples(rows, page_miss="no-access") >= 20
    assert samples(rows, page_miss="branch-target") >= 20 or os.uname().machine != "x86_64"
    regions = sqlite3.connect(tmp_path / "run.pgbpf").execute(
        "SELECT address, is_code, samples FROM regions").fetchall()
    assert sum(count for _, is_code, count in regions if is_code) == samples(rows)
    assert not [start for start, _, _ in regions if 0 <= int(start, 16) - decoy < 8 * MIB]
