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
    """cpu-clock, as the event for stores, fills in no address, source or latency."""
    rows = guest.json(
        f"mkdir -p {DEVICES}/cpu/format {DEVICES}/cpu/events; cd {DEVICES}/cpu\n"
        "echo 1 >type; echo config:0-7 >format/event; echo event=5 >events/mem-loads\n"
        "echo event=0 >events/mem-stores\n"
        f"{RECORD} --source pebs -c 200000 -g --where op=store "
        f"-- page_kinds 3000000 base:{kernel.page_size}; rm events/mem-stores")["rows"]
    assert samples(rows, symbol="read0") - samples(rows, symbol="read0", caller=None) > 10
    assert samples(rows, symbol="read0", caller="read0") == 0
    assert {(row["address"], row["level"], row.get("latency")) for row in rows} == {(None,) * 3}


def test_ibs_runs_beside_the_timer_and_reads_no_raw_record_that_is_not_there(guest, kernel):
    """Its cnt_ctl bit makes it page-faults."""
    report = guest.json(
        f"rm -rf {DEVICES}; mkdir -p {DEVICES}/ibs_op/format; cd {DEVICES}/ibs_op\n"
        "echo 1 >type; echo config:1 >format/cnt_ctl\n"
        f"{RECORD} -g -- page_kinds 0 base:{kernel.page_size}")
    assert (report["source"], report["unit"]) == ("ibs", "accesses")
    assert {(row["address"], row["level"]) for row in report["rows"]} == {("exact", None)}
