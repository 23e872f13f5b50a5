"""What the tests of V8's, CPython's and C++'s classes have in common."""
import os
import sqlite3
import struct

import pytest

from harness import pgbpf, pgbpf_json, samples

KEYS = "pid,dso,symbol,op,address,mapping,page_size,object,type,field,offset,type_from"
# It has the shape of a name, so that its shape cannot be what keeps it in.
SECRET = "swordfish"
# A class must still exist when its first samples are drained.
QUICK_DRAINS = "--drain-interval", "50ms"


def programs(variable, default):
    """The default, or the paths in that variable."""
    return os.environ.get(variable, default).split()


def record(path, *processes, enough, options=()):
    """Returns the rows with an exact address, once there are enough."""
    for seconds in 1.5, 4, 16:  # a busy machine gives it less time
        pgbpf("-q", "--source", "timer", "-F", 4000, "-d", seconds, "--user-only", "-o", path, "-p",
              ",".join(str(process.pid) for process in processes), *options)
        rows = pgbpf_json("report", path, "-s", KEYS, "--where", "address=exact")["rows"]
        if enough(rows):
            return rows
    pytest.fail(f"too few samples in {rows[:20]}")


def check_shares(rows, is_right):
    """A row with no class is neither right nor wrong."""
    wrong = [row for row in rows if row["object"] and not is_right(row)]
    assert samples(wrong) < 0.005 * samples(rows), wrong
    assert samples(rows, object=None) + samples(wrong) <= 0.1 * samples(rows), rows


def check_no_secret(snapshot):
    with sqlite3.connect(snapshot) as database:
        dump = "\n".join(database.iterdump())
    assert SECRET not in dump and SECRET.encode() not in snapshot.read_bytes()


def overwrite(process, address, layout, value):
    with open(f"/proc/{process.pid}/mem", "r+b", buffering=0) as memory:
        os.pwrite(memory.fileno(), struct.pack(layout, value), address)


def warnings_of(process):
    return pgbpf("--source", "timer", "-d", 0.5, "-p", process.pid).stderr
