"""Heat, advice, calibration, promotion and diff, on workloads with a planted hot range."""
import contextlib
import json
import os
import re
import shlex
import resource
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from harness import GIB, KIB, MIB, pgbpf, pgbpf_json, running, samples, workload
from huge_pages import HUGE, THP, altered, huge_bytes, needs_2m_pages, needs_collapse, record

pytestmark = needs_2m_pages


@contextlib.contextmanager
def heat(pattern, mapping, offset, hot, *words):
    with running(workload("heat.c"), pattern, mapping // KIB, offset // KIB, hot // KIB,
                 *words) as process:
        process.start = int(process.ready, 16)
        process.hot = (process.start + offset, process.start + offset + hot)
        yield process


def advise(pattern, mapping, offset, hot, *words, folder):
    with heat(pattern, mapping, offset, hot, *words) as process:
        return process, pgbpf_json("advise", record(process, folder / "heat.pgbpf"))


def covered(advice, start, end):
    return sum(max(0, min(end, int(high, 16)) - max(start, int(low, 16)))
               for low, high in advice["ranges"])


def is_evenly_hot(process):
    """Equal accesses need not take equal time: a VM's host may put some memory on small pages."""
    (start, end), eighths = process.hot, [0] * 8
    with contextlib.closing(sqlite3.connect(process.snapshot)) as database:
        for address, count in database.execute("SELECT address, samples FROM regions"):
            if start <= int(address, 16) < end:
                eighths[8 * (int(address, 16) - start) // (end - start)] += count
    return min(eighths) > 0.7 * max(eighths)


@pytest.fixture(scope="module")
def skewed(tmp_path_factory):
    """256M hot in 2G. It is stopped, so that it costs the other tests nothing."""
    for tries_left in reversed(range(4)):
        with heat("gather", 2 * GIB, 600 * MIB, 256 * MIB, "skew") as process:
            # Enough for the eight hot columns of its strip to come out alike.
            process.snapshot = record(process, tmp_path_factory.mktemp("skewed") / "skewed.pgbpf",
                                      least=2000)
            if not tries_left or is_evenly_hot(process):
                process.send_signal(signal.SIGSTOP)
                yield process
                return


def test_advice_covers_the_hot_range_and_little_else(skewed):
    result = pgbpf_json("advise", skewed.snapshot)
    [advice], [process] = result["advice"], result["processes"]
    assert (advice["pid"], advice["action"], advice["target"]) == (skewed.pid, "promote", "data")
    assert covered(advice, *skewed.hot) >= 0.9 * 256 * MIB
    assert covered(advice, 0, 1 << 63) == advice["bytes"] <= 0.25 * 2 * GIB
    assert advice["types"] == ["struct item"] and advice["added_bytes"] < 16 * MIB
    assert 0 < advice["gain_percent"][0] < advice["gain_percent"][1]
    assert any("glibc.malloc.hugetlb" in line for line in advice["how"])
    assert f"[{process['thp']['enabled']}]" in (THP / "enabled").read_text()


def test_heat_strip_and_headline_show_the_hot_range(skewed):
    text = pgbpf("advise", skewed.snapshot).stdout
    strip, marks = (re.search(rf"^    {row} +?(.{{1,64}})$", text, re.M)[0][12:]
                    for row in ("heat", "advice"))
    assert len(strip) == 64 and set(strip[19:26]) <= set("▅▆▇█")
    assert set(strip[:18] + strip[27:]) <= set("·▁")
    assert marks[19:26] == "^" * 7 and not marks[:17].strip()
    assert re.search(r"Advice: heat spends \d+% of its time in 2\d\dM of 4K memory\. Huge pages "
                     r"there may save \d+-\d+%", summary := pgbpf("report", skewed.snapshot).stdout)
    *_, program, subcommand, path = shlex.split(summary.splitlines()[-1])
    assert (program, subcommand, path) == ("pgbpf", "advise", str(skewed.snapshot))


@pytest.mark.parametrize("pattern, mapping, hot, verdict", [
    ("chase", 64 * MIB, MIB, "small-working-set"),
    ("gather", 64 * MIB, 4 * MIB, "small-working-set"),
    ("scan", 256 * MIB, 256 * MIB, "sequential"),
])
def test_no_promotion_and_why(pattern, mapping, hot, verdict, tmp_path):
    _, result = advise(pattern, mapping, 0, hot, folder=tmp_path)
    assert result["advice"] == []
    assert result["processes"][0]["verdict"] == verdict
    assert result["processes"][0]["reason"] in pgbpf("advise", tmp_path / "heat.pgbpf").stdout


def test_too_few_samples_give_no_advice(tmp_path):
    with heat("gather", 128 * MIB, 0, 32 * MIB, "huge") as process:
        pgbpf("-q", "-p", process.pid, "-d", 1, "-F", 60, "-o", tmp_path / "few.pgbpf")
    result = pgbpf_json("advise", tmp_path / "few.pgbpf")
    assert result["advice"] == [] and result["processes"][0]["verdict"] == "too-few-samples"


def test_pointer_chase_is_promoted_with_a_warning_of_its_forks(tmp_path):
    for _ in range(5):  # a recording may end while a child shares the heap
        process, result = advise("chase", 512 * MIB, 128 * MIB, 256 * MIB, "sparse", "fork",
                                 folder=tmp_path)
        if result["processes"][0]["verdict"] != "copy-on-write":
            break
    [advice] = [advice for advice in result["advice"] if advice["pid"] == process.pid]
    assert advice["action"] == "promote" and advice["types"] == ["struct item"]
    assert advice["bytes"] == covered(advice, *process.hot) >= 0.9 * 256 * MIB
    assert any("forked" in warning for warning in advice["warnings"])


def test_large_hot_code_is_promoted(tmp_path):
    process, result = advise("code", 32 * MIB, 8 * MIB, 16 * MIB, folder=tmp_path)
    [advice] = result["advice"]
    assert (advice["action"], advice["target"]) == ("promote", "code")
    assert advice["bytes"] == covered(advice, *process.hot) >= 0.9 * 16 * MIB


def test_idle_huge_pages_are_demoted_and_hot_ones_spared(tmp_path):
    process, result = advise("gather", 512 * MIB, 128 * MIB, 64 * MIB, "huge", folder=tmp_path)
    [advice], [found] = result["advice"], result["processes"]
    assert advice["action"] == "demote" and covered(advice, *process.hot) == 0
    assert advice["reclaimable_bytes"] == advice["bytes"] >= 0.8 * 448 * MIB
    assert found["verdict"] == "already-huge" and found["mappings"][0]["madvise"] == "hugepage"


def test_one_mapping_half_on_huge_pages_is_split_by_access(tmp_path):
    # A scan is about as fast on either size. Gathers can wait nine times as long on base pages.
    with heat("scan", GIB, 0, GIB, "huge", "half") as process:
        snapshot = record(process, tmp_path / "half.pgbpf")
    rows = pgbpf_json("report", snapshot, "--where", "type=item", "-s", "page_size")["rows"]
    assert min(samples(rows, page_size=size) for size in (4 * KIB, HUGE)) > 0.2 * samples(rows)
    [found] = pgbpf_json("advise", snapshot)["processes"]
    [mapping] = found["mappings"]
    assert 45 < found["huge_memory_percent"] < 65 and found["thp"]["enabled"]
    # khugepaged may have begun on the first half.
    for cells, least, most in (mapping["heat"][:32], 0, 0.2), (mapping["heat"][32:], 0.9, 1):
        huge = sum(cell["huge_samples"] for cell in cells)
        assert least <= huge / samples(cells) <= most


def test_text_is_cut_to_the_best_advice(skewed, tmp_path):
    with heat("gather", 4 * MIB, 0, MIB) as process:
        inputs = record(process, tmp_path / "small.pgbpf"), skewed.snapshot
    assert pgbpf("advise", *inputs).stdout.count("heat (pid") == 2
    text = pgbpf("advise", *inputs, "--top", 1).stdout
    assert re.findall(r"heat \(pid (\d+)", text) == [str(skewed.pid)]
    assert "Other processes: 1. Further advice for them: none." in text


def test_advice_refuses_a_filter_that_would_hide_heat(skewed):
    assert "--where" in pgbpf("advise", skewed.snapshot, "--where", "op=store", status=2).stderr
    assert pgbpf_json("advise", skewed.snapshot, "--where", "comm=other")["advice"] == []


@needs_collapse
def test_promotion_moves_the_type_to_huge_pages_and_diff_shows_it(tmp_path):
    with heat("gather", 512 * MIB, 128 * MIB, 128 * MIB) as process:
        before = record(process, tmp_path / "before.pgbpf")
        plan = pgbpf_json("promote", before)
        assert not plan["applied"] and plan["bytes"] >= 0.9 * 128 * MIB
        assert "--yes" in pgbpf("promote", before).stdout and huge_bytes(process) < 32 * MIB

        had = huge_bytes(process)
        first = pgbpf_json("promote", before, "--budget", "33M", "--yes")
        assert first["collapsed_bytes"] == 32 * MIB <= huge_bytes(process) - had
        assert first["left_out_bytes"]["over_budget"] >= plan["bytes"] - 48 * MIB
        rest = pgbpf_json("promote", before, "--yes")["processes"][0]
        assert rest["huge_bytes_before"] < rest["huge_bytes_after"] <= huge_bytes(process)
        after = record(process, tmp_path / "after.pgbpf")

    rows = pgbpf_json("report", after, "--sort", "type,page_size")["rows"]
    assert (samples(rows, type="struct item", page_size=HUGE)
            >= 0.9 * samples(rows, type="struct item") > 0)
    found = pgbpf_json("advise", after)["processes"][0]
    assert found["huge_access_percent"] > 90 and 20 < found["huge_memory_percent"] < 40
    moves = {row["page_size"]: row["new_percent"] - row["old_percent"]
             for row in pgbpf_json("diff", before, after, "--sort", "type,page_size")["rows"]
             if row["type"] == "struct item" and row["significant"]}
    assert moves[HUGE] > 50 and moves[4 * KIB] < -50
    text = pgbpf("diff", before, after).stdout
    assert re.search(r"\+\d\d\.\d +heat +struct item +value +2M", text)


@pytest.mark.parametrize("statement, cause", [
    ("UPDATE raw_runs SET boot_id = kernel", "another boot"),
    ("UPDATE raw_processes SET start_ticks = start_ticks - 1", "another process"),
])
def test_promotion_refuses_a_stale_snapshot(skewed, statement, cause, tmp_path):
    stale = altered(skewed.snapshot, tmp_path / "stale.pgbpf", statement)
    assert cause in pgbpf("promote", stale, "--yes", status=1).stderr
    assert huge_bytes(skewed) < 128 * MIB


def test_promotion_looks_at_the_process_again(tmp_path):
    with heat("gather", 128 * MIB, 0, 128 * MIB) as process:
        snapshot = record(process, tmp_path / "heat.pgbpf")
        process.send_signal(signal.SIGUSR1)
        assert process.stdout.readline() == "unmapped\n"
        result = pgbpf_json("promote", snapshot, "--yes")
        assert result["ranges"] == [] and result["left_out_bytes"]["unmapped"] > 100 * MIB
    assert "has ended" in pgbpf("promote", snapshot, "--yes", status=1).stderr


def test_two_recordings_of_one_workload_differ_in_nothing(tmp_path):
    """Both watch the same work: from run to run, neighbours really do move the shares."""
    sides = tmp_path / "old", tmp_path / "new"
    for side in sides:
        side.mkdir()
    for name in "a.pgbpf", "b.pgbpf":
        with heat("gather", 128 * MIB, 0, 32 * MIB, "skew") as process, \
                ThreadPoolExecutor() as recorders:
            list(recorders.map(partial(record, process), [side / name for side in sides]))
    for keys in "comm,type,field,page_size", "symbol,op", "type,mapping":
        rows = pgbpf_json("diff", *sides, "--sort", keys)["rows"]
        assert rows and not [row for row in rows if row["significant"]]
        # Another process, at other addresses, has the same rows.
        rows = pgbpf_json("diff", sides[0] / "a.pgbpf", sides[1] / "b.pgbpf", "-s", keys)["rows"]
        assert sum(min(row["old_percent"], row["new_percent"]) for row in rows) > 60
    text = pgbpf("diff", *(side / "a.pgbpf" for side in sides)).stdout
    assert re.search("(Nothing|No share) moved by more than noise", text)


def test_faults_give_no_advice_and_no_diff_against_time(skewed, tmp_path):
    faults = tmp_path / "faults.pgbpf"
    pgbpf("-q", "--source", "faults", "-o", faults, "--", workload("heat.c"), "gather", 4096, 0,
          4096, "driven", input="")
    assert pgbpf_json("advise", faults)["processes"][0]["verdict"] == "faults-only"
    assert "same --source" in pgbpf("diff", skewed.snapshot, faults, status=1).stderr


def test_calibration_keeps_its_cap_and_advice_uses_it(skewed, tmp_path):
    env = {**os.environ, "XDG_CACHE_HOME": str(tmp_path)}
    saved = tmp_path / "pgbpf-calibration.json"
    pgbpf("doctor", "--calibrate", "--memory", "1M", env=env, status=2)
    result = pgbpf_json("doctor", "--calibrate", "--memory", "200M", env=env,
                        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA,
                                                              (200 * MIB, 200 * MIB)))
    points = result["points"]
    assert [point["footprint_bytes"] // MIB for point in points] == [4, 8, 16, 32, 64]
    assert all(point["chase_base_ps"] > point["gather_base_ps"] > 0 for point in points)
    assert json.loads(saved.read_text()) == result

    for point in points:
        point.update(footprint_bytes=point["footprint_bytes"] * 16, chase_base_ps=1000,
                     chase_huge_ps=400, gather_base_ps=1000, gather_huge_ps=400)
    saved.write_text(json.dumps(result))
    [advice] = pgbpf_json("advise", skewed.snapshot, env=env)["advice"]
    assert advice["calibrated"]
    assert sum(advice["gain_percent"]) / 2 == pytest.approx(0.6 * advice["percent"], abs=1)
    low, high = advice["gain_percent"]
    assert f"{low}-{high}%" in pgbpf("report", skewed.snapshot, env=env).stdout
    page = pgbpf("report", skewed.snapshot, "--format", "html", env=env).stdout
    assert f'"gain_percent":[{low},{high}]' in page and "doctor --calibrate" not in page

    with heat("chase", 64 * MIB, 0, 64 * MIB) as process:
        pgbpf("-q", "-p", process.pid, "-d", 0.3, "-o", tmp_path / "new.pgbpf", env=env)
    assert pgbpf_json("advise", tmp_path / "new.pgbpf")["processes"][0]["calibrated"]

    saved.write_text(json.dumps({**result, "cpu_model": "another"}))
    assert not pgbpf_json("advise", skewed.snapshot, env=env)["advice"][0]["calibrated"]
    saved.write_text("{")
    assert "damaged" in pgbpf("advise", skewed.snapshot, env=env).stderr
