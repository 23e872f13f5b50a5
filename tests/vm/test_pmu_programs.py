"""The program for PEBS and IBS on each kernel. Software events stand in for the PMU's."""
from harness import samples

DEVICES = "/tmp/sysfs/bus/event_source/devices"
RECORD = "PGBPF_SYSFS=/tmp/sysfs pgbpf --format json -s symbol,caller,address,page_size,level,op"


def test_the_address_and_its_page_size_come_from_the_sample(guest, kernel):
    rows = guest.json(
        f"mkdir -p {DEVICES}/cpu/format {DEVICES}/cpu/events; cd {DEVICES}/cpu\n"
        "echo 1 >type; echo config:0-7 >format/event; echo event=5 >events/mem-loads\n"
        f"{RECORD} --source pebs -c 1 -- page_kinds 0 base:{kernel.page_size}")["rows"]
    assert samples(rows, symbol="touch0", address="exact", page_size=kernel.page_size) == 1
    assert {row["level"] for row in rows} == {None}


def test_members_that_the_kernel_left_unfilled_are_not_read(guest, kernel):
    """cpu-clock fills in no address, source, latency or raw record."""
    rows = guest.json(
        f"mkdir -p {DEVICES}/ibs_op; echo 1 >{DEVICES}/ibs_op/type\n"
        f"{RECORD} --source ibs -c 200000 -g "
        f"-- page_kinds 3000000 base:{kernel.page_size}")["rows"]
    assert samples(rows, symbol="read0") - samples(rows, symbol="read0", caller=None) > 10
    assert {(row["address"], row["level"], row.get("latency")) for row in rows} == {(None,) * 3}
