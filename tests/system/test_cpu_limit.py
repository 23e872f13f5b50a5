"""Work beyond the agent's CPU limit waits, and is not dropped."""
import pytest

from deployment import agent, eventually, ledger, planted_samples, snapshots
from harness import pgbpf, pgbpf_json, samples


@pytest.mark.threaded
def test_naming_waits_and_every_sample_gets_its_name(tmp_path, monkeypatch):
    monkeypatch.setenv("PGBPF_NO_CACHE", "1")
    folder = tmp_path / "snapshots"
    with ledger() as program, agent(
            tmp_path, "-F", 499, "--user-only", "--interval", "200ms", "--cpu-limit", "0.1 %",
            "--output-dir", folder, "--listen", 0, "-p", program.pid) as it:
        eventually(lambda: "naming waits" in it.log.read_text())
        eventually(lambda: len(snapshots(folder)) >= 3)
        assert it.get("/healthz") == b"ok\n" and not it.count("pgbpf_dropped_intervals_total")
        it.stop()
    report = pgbpf_json("report", folder, "--sort", "symbol,type_miss")
    assert report["samples"] == report["stats"]["taken"]
    assert not samples(report["rows"], type_miss="unread") and planted_samples(folder) >= 20
    assert it.log.read_text().count("naming waits") == 1 and "warning" not in it.log.read_text()


@pytest.mark.parametrize("limit", ["0", "-3", "nan", "1,5", "3m", "%", ""])
def test_a_limit_that_is_no_percentage_is_refused(limit):
    result = pgbpf("agent", "--listen", 0, "--cpu-limit", limit, status=2)
    assert "--cpu-limit takes a percentage" in result.stderr
