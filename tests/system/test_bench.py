"""The benchmarks' meters and verdicts, and what of their output reaches the docs."""
import os
import select

import pytest

from tools.bench.support import (into_docs, loads, meter, metrics, processes, tables, targets,
                                 watch)


@pytest.mark.parametrize("values, verdict", [
    ([-3, -2, -2, -1, -1, -0.5], "met"),
    ([-3, -2, -2, -1, -1, -1, -1, -0.5, 30], "met"),
    ([0.5, 1, 1, 2, 2, 3], "**missed**"),
    ([-30, 0.5, 1, 1, 1, 1, 2, 2, 3], "**missed**"),
    ([-15, -9, -4, -3, -1, -1, -1, 8, 30], "too noisy to tell"),
    ([-15, -9, 1, 1, 1, 3, 4, 8, 30], "too noisy to tell"),
    ([-3, -2, -2, -1, -1, 0], "too noisy to tell"),
    ([-5] * 5, "too noisy to tell"),
    ([5] * 5, "too noisy to tell"),
])
def test_a_verdict_needs_both_confidence_limits_on_one_side(values, verdict):
    assert targets.WORDS[targets.is_under([10 + value for value in values], 10)] == verdict


def test_the_limits_are_those_of_the_sign_test():
    assert targets.median_limits(range(100, 0, -1)) == (40, 61)


@pytest.mark.parametrize("losses, verdict", [
    ([-9, -1, 0, 1, 2, 9], "met"),
    ([0.5, 2, 2, 3, 3, 9], "**missed**"),
    ([-0.5, 2, 2, 3, 3, 9], "too noisy to tell"),
    ([5, 5], "too noisy to tell"),
])
def test_a_build_is_worse_only_beyond_the_tolerance_and_the_noise(losses, verdict):
    assert targets.WORDS[targets.is_no_worse(losses, 1)] == verdict


def test_the_worst_minute_may_straddle_two():
    times = range(0, 181, 10)
    totals = [(time >= 50) + (time >= 80) + 1.5 * (time >= 170) for time in times]
    assert watch.most_in_window(times, totals, 60) == 2


def status(size, own, files, mark=0):
    mib = {"VmSize": size, "VmHWM": mark or own + files, "RssAnon": own, "RssFile": files}
    return "Name:\tx\n" + "".join(f"{name}:\t{1024 * value} kB\n" for name, value in mib.items())


def test_memory_counts_workers_and_their_peaks_between_looks():
    memory, loader = meter.Memory(1), status(100, 10, 4)
    memory.add({1: loader, 2: loader})
    assert memory.peak_mib == 14, "a child that has not called exec yet is its parent"
    memory.add({1: loader, 2: status(50, 5, 6)})
    assert memory.peak_mib == 21
    memory.add({1: loader, 2: status(50, 5, 6, mark=40)})
    assert (memory.mib, memory.peak_mib) == (21, 50)
    memory.add({1: status(100, 20, 4), 2: status(50, 5, 6, mark=40)})
    assert memory.peak_mib == 50, "an old mark is not added to what grew later"


def test_a_metric_is_summed_over_its_labels():
    text = '# HELP lost\nlost{why="a b"} 1\nlost{why="c"} 2\nlost_more 4\n'
    assert metrics.total(metrics.parsed(text), "lost") == 3


def test_a_load_ends_with_its_children():
    with processes.spawned("sh", "-c", loads.AGAIN_AND_AGAIN, "sleep", 600) as loop:
        processes.wait_until(lambda: len(meter.family(loop.pid)) == 2, "sleep")
        child = os.pidfd_open(meter.family(loop.pid)[1])
    ended = select.select([child], [], [], 60)[0]
    os.close(child)
    assert ended


def test_the_environment_chooses_the_programs(monkeypatch):
    monkeypatch.setenv("PGBPF_BENCH_PROGRAMS", "python,lua clang+python")
    assert loads.chosen(["lua", "clang", "python"]) == ["lua", "python"]
    with pytest.raises(ValueError, match="PGBPF_BENCH_PROGRAMS"):
        loads.chosen(["redis"])


def test_the_docs_get_the_figures_and_no_verdict(capsys):
    print("## cost")
    tables.print_table("Cost", ["Seconds"], [[3]])
    targets.judge("Seconds", "3", "2", False)
    targets.print_verdicts()
    output = capsys.readouterr().out
    assert "| Seconds | 3 | 2 | **missed** |" in output
    page = "<!-- cost -->\n{}\n\n<!-- end -->\n<!-- soak -->\nkept\n<!-- end -->\n"
    assert into_docs.refreshed(page.format("old"), output) == page.format(
        "### Cost\n\n| Seconds |\n|---|\n| 3 |")
