"""Promotion under cgroup v2, and on kernels that have no PAGEMAP_SCAN."""
import contextlib

import pytest

from harness import KIB, MIB

ROOT = "/run/cgroup"
POD = f"{ROOT}/pod"
PROMOTE = "pgbpf promote scattered.pgbpf --yes --format json"


@pytest.fixture
def pod(guest, kernel):
    """A cgroup for the limits, and its child for the workload."""
    if kernel.page_size != 4 * KIB or not kernel.has_thp or kernel.name.endswith("5.10"):
        pytest.skip("needs MADV_COLLAPSE, and base pages of 4K")
    guest.run(f"""mkdir -p {ROOT}; mount -t cgroup2 none {ROOT}
                  echo +memory >{ROOT}/cgroup.subtree_control; mkdir {POD} {POD}/app
                  echo +memory >{POD}/cgroup.subtree_control""")
    yield
    guest.run(f"rmdir {POD}/app {POD}; umount {ROOT}")


@contextlib.contextmanager
def scattered(guest, arguments):
    """Starts and records the workload, and gives its pid. It is stopped, to spare the one CPU."""
    pid = int(guest.run(f"""mkfifo ready; trap '' PIPE
        sh -c 'echo 0 >{POD}/app/cgroup.procs; exec scattered {arguments}' >ready 2>&1 &
        echo $!; read -r line <ready; rm ready""").stdout)
    try:
        guest.run(f"pgbpf -q --user-only -p {pid} -d 0.2 -F 5000 -o scattered.pgbpf\n"
                  f"kill -STOP {pid}")
        yield pid
    finally:
        guest.run(f"kill -KILL {pid}\n"
                  f"while grep -q 'populated 1' {POD}/cgroup.events; do sleep 0.01; done")


def leave_room(guest, limit, room):
    guest.run(f"echo $(($(cat {POD}/memory.current) + {room})) >{POD}/{limit}")


def test_growth_stays_under_the_limits_of_an_ancestor(guest, pod):
    with scattered(guest, "64 16384 6 zero"):
        [advice] = guest.json("pgbpf advise scattered.pgbpf --format json")["advice"]
        assert advice["added_bytes"] == advice["bytes"] // 4 > 12 * MIB
        for limit in "memory.max", "memory.high":
            leave_room(guest, limit, 8 * MIB)
            result = guest.json(PROMOTE)
            assert result["bytes"] == 0 < result["left_out_bytes"]["no_headroom"]
            guest.run(f"echo max >{POD}/{limit}")

        hidden = guest.json(f"unshare -m sh -ec 'mount --bind {POD}/app {ROOT}; {PROMOTE}'")
        assert hidden["bytes"] == 0 < hidden["left_out_bytes"]["unknown_headroom"]

        leave_room(guest, "memory.max", 20 * MIB)
        assert MIB <= guest.json(PROMOTE)["added_bytes"] <= 3 * MIB
        events = guest.run(f"cat {POD}/memory.events").stdout.split()
        assert set(events[1::2]) == {"0"}, events


def test_a_dense_heap_is_promoted_unless_it_is_shared(guest, pod):
    with scattered(guest, "64 16384 8") as pid:
        result = guest.json(f"{PROMOTE} --budget 8M")
        assert result["collapsed_bytes"] == 8 * MIB and result["added_bytes"] == 0
        guest.run(f"""kill -USR1 {pid}; kill -CONT {pid}
                      until [ $(wc -l <{POD}/app/cgroup.procs) = 2 ]; do sleep 0.01; done""")
        result = guest.json(PROMOTE)
        assert result["bytes"] == 0 and result["left_out_bytes"]["copy_on_write"] >= 48 * MIB


def test_a_promotion_is_undone_and_each_split_is_seen(guest, pod):
    with scattered(guest, "64 16384 8") as pid:
        collapsed = guest.json(f"{PROMOTE} --budget 8M")["collapsed_bytes"]
        result = guest.json(f"{PROMOTE} --undo")
        assert result["bytes"] == result["split_bytes"] >= collapsed == 8 * MIB
        assert guest.run(f"grep AnonHuge /proc/{pid}/smaps_rollup").stdout.split()[1] == "0"


def test_a_sparse_terabyte_is_left_alone_with_no_scan(guest, kernel, pod):
    if not kernel.name.endswith("6.1"):
        pytest.skip("the system tests cover kernels with PAGEMAP_SCAN")
    with scattered(guest, "1048576 8192 8"):
        result = guest.json(PROMOTE)
        assert result["bytes"] == 0 < result["left_out_bytes"]["sparse"]
