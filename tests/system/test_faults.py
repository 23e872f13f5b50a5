"""The faults source counts first touches exactly."""
import mmap
import os

import pytest

from harness import HUGE_PAGE, needs_thp, pgbpf_json, samples, workload

BASE_PAGES, HUGE_PAGES = 100_000, 40


def touches(*options):
    return pgbpf_json("record", "--source", "faults", *options, "-s",
                      "symbol,type,field,op,page_size,page_size_from,backing,mapping", "--",
                      workload("first_touch.c"), BASE_PAGES, HUGE_PAGES)


@needs_thp
@pytest.mark.parametrize("options", [(), ("--own-walk",)], ids=["default", "own-walk"])
def test_first_touches_are_counted_exactly_by_size(options):
    report = touches(*options)
    rows = report["rows"]
    assert (report["unit"], report["lost"]) == ("faults", 0)
    assert samples(rows, symbol="touch_small") == BASE_PAGES
    assert samples(rows, symbol="touch_large") == HUGE_PAGES
    assert samples(rows, type="struct small_page", field="mark", op="store", backing="base",
                   page_size=mmap.PAGESIZE, mapping="[anon]") == BASE_PAGES
    assert samples(rows, type="struct large_page", field="mark", op="store", backing="thp",
                   page_size=HUGE_PAGE, mapping="[anon]") == HUGE_PAGES
    if options:
        assert samples(rows, page_size_from="kernel") == 0


def test_the_kernel_gives_the_sizes_where_it_can():
    checks = {check["name"]: check["status"] for check in pgbpf_json("doctor")["checks"]}
    origin = "kernel" if checks["kernel-page-sizes"] == "ok" else "walk"
    assert samples(touches()["rows"], symbol="touch_small", page_size_from=origin) == BASE_PAGES


def test_a_period_takes_every_nth_fault_and_weighs_it_so():
    rows = [row for row in touches("-c", 100)["rows"] if row["symbol"] == "touch_small"]
    # Each CPU has its own count, which other processes' faults advance too.
    assert BASE_PAGES / 110 < samples(rows) < BASE_PAGES / 90
    assert sum(row["weight"] for row in rows) == 100 * samples(rows)


def test_major_faults_count_too(tmp_path):
    data = tmp_path / "data"
    with open(data, "wb") as file:
        file.write(os.urandom(64 * mmap.PAGESIZE))
        file.flush()
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    script = ("import mmap, resource, sys\n"
              "memory = mmap.mmap(0, 0, prot=mmap.PROT_READ)\n"
              "memory.madvise(mmap.MADV_RANDOM)\n"
              "majors = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_majflt\n"
              "before = majors()\n"
              "sum(memory[at] for at in range(0, len(memory), mmap.PAGESIZE))\n"
              "open(sys.argv[1], 'w').write(str(majors() - before))\n")
    with open(data, "rb") as file:
        rows = pgbpf_json("record", "--source", "faults", "-s", "mapping", "--", "/usr/bin/python3",
                          "-c", script, tmp_path / "majors", stdin=file)["rows"]
    majors = int((tmp_path / "majors").read_text())
    if majors < 64:
        pytest.skip("the temporary folder's pages cannot be dropped from memory")
    assert samples(rows, mapping=str(data)) == 64


@pytest.mark.parametrize("options", [(), ("--stacks",)], ids=["default", "stacks"])
def test_faults_in_memset_are_charged_to_its_caller(options):
    rows = pgbpf_json("record", "--source", "faults", *options, "--where", "dso=libc.so.6",
                      "--where", "mapping=[anon]", "-s", "caller", "--",
                      workload("clear_pages.c", "-fno-omit-frame-pointer"), 10_000)["rows"]
    assert samples(rows, caller="clear_first") == 10_000, rows
    assert samples(rows, caller="clear_second") == 20_000, rows
