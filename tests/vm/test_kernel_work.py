"""The kernel's work on memory is told apart on each kernel, whatever its functions are called."""
import pytest

from harness import KIB, samples


def kernel_rows(guest, command, seconds=0.1):
    return guest.json(f"pgbpf -d {seconds} -F 5000 -o work.pgbpf -s kernel_work,symbol "
                      f"--where 'dso=[kernel]' --format json -- {command}")["rows"]


def share(rows, *kinds):
    return sum(samples(rows, kernel_work=kind) for kind in kinds) / samples(rows)


def test_faults_zeroing_and_page_tables(guest, kernel):
    rows = kernel_rows(guest, f"memory_work base {min(64, kernel.huge_bytes // kernel.page_size)}")
    assert share(rows, "fault", "zeroing", "page-tables") > 0.5, rows[:12]
    assert all(share(rows, kind) > 0.01 for kind in ("fault", "zeroing", "page-tables")), rows[:12]


def test_copies(guest):
    rows = kernel_rows(guest, "memory_work copy")
    assert share(rows, "copy") > 0.01 and share(rows, "fault") > 0.05, rows[:12]


def test_huge_pages_are_zeroed_and_demoted(guest, kernel):
    if kernel.page_size != 4 * KIB or not kernel.has_thp:
        pytest.skip("needs transparent huge pages, and base pages of 4K")
    rows = kernel_rows(guest, "memory_work huge 1", 0.3)
    assert share(rows, "zeroing") > 0.3, rows[:12]
    assert guest.json("pgbpf advise work.pgbpf --format json")["services"][0]["verdict"] == "demote"


def test_collapses(guest, kernel):
    if kernel.page_size != 4 * KIB or not kernel.has_thp or kernel.name.endswith("5.10"):
        pytest.skip("needs MADV_COLLAPSE, and base pages of 4K")
    rows = kernel_rows(guest, "memory_work collapse")
    assert share(rows, "collapse") > 0.02, rows[:12]


def test_compaction(guest):
    """The first pass mostly copies pages, as many as earlier tests have left scattered."""
    guest.run("echo 1 >/proc/sys/vm/compact_memory")
    rows = kernel_rows(guest, "sh -c 'while :; do echo 1 >/proc/sys/vm/compact_memory; done'")
    assert share(rows, "compaction") > 0.3, rows[:12]


def test_reclaim(guest, kernel, swap):
    """The RAM disk's copying grows with the page, and leaves the rest fewer samples."""
    rows = kernel_rows(guest, "memory_work reclaim", 0.1 if kernel.page_size == 4 * KIB else 0.4)
    rows = [row for row in rows if "memcpy" not in (row["symbol"] or "")]
    assert share(rows, "reclaim") > 0.02, rows[:12]


def test_other_work_is_none_of_it(guest):
    """Long enough that the exec, which is work on memory, is a small part."""
    assert share(kernel_rows(guest, "dd if=/dev/urandom of=/dev/null", 0.3), None) > 0.9
