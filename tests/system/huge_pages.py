"""What the tests of advice and of promotion share."""
import contextlib
import ctypes
import re
import shutil
import sqlite3
from pathlib import Path

import pytest

from harness import KIB, MIB, pgbpf_json

THP = Path("/sys/kernel/mm/transparent_hugepage")
HUGE = 2 * MIB
MADV_COLLAPSE = 25


def has_thp():
    return (THP.exists() and "[never]" not in (THP / "enabled").read_text()
            and int((THP / "hpage_pmd_size").read_text()) == HUGE)


def can_collapse():
    return ctypes.CDLL(None).madvise(None, ctypes.c_size_t(0), MADV_COLLAPSE) == 0


needs_2m_pages = pytest.mark.skipif(not has_thp(), reason="needs transparent huge pages of 2M")
needs_collapse = pytest.mark.skipif(not can_collapse(), reason="needs MADV_COLLAPSE")


def record(process, path, *options, least=600):
    """Returns a snapshot with enough samples, however busy the machine is."""
    for seconds in (slack * least / 4000 for slack in (3, 12, 48)):
        report = pgbpf_json("record", "-p", process.pid, "-d", seconds, "-F", 4000, "-o", path,
                            *options)
        if report["samples"] >= least:
            break
    return path


def rollup_bytes(process, label):
    text = Path(f"/proc/{process.pid}/smaps_rollup").read_text()
    return int(re.search(rf"^{label}: +(\d+)", text, re.M)[1]) * KIB


def huge_bytes(process):
    return rollup_bytes(process, "AnonHugePages")


def altered(snapshot, copy, statement):
    shutil.copy(snapshot, copy)
    with contextlib.closing(sqlite3.connect(copy)) as database, database:
        assert database.execute(statement).rowcount
    return copy
