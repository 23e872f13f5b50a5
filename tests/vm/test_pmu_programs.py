"""The program for PEBS, IBS and POWER on each kernel. Software events stand in for the PMU's."""
from harness import samples

DEVICES = "/tmp/sysfs/bus/event_source/devices"
RECORD = "PGBPF_SYSFS=/tmp/sysfs pgbpf --format json -s symbol,caller,address,page_size,level,op"
INTEL = (f"rm -rf {DEVICES}; mkdir -p {DEVICES}/cpu/format {DEVICES}/cpu/events; cd {DEVICES}/cpu\n"
         "echo 1 >type; echo config:0-7 >format/event; echo event=5 >events/mem-loads\n")
# Its cnt_ctl bit makes it page-faults.
AMD = (f"rm -rf {DEVICES}; mkdir -p {DEVICES}/ibs_op/format; cd {DEVICES}/ibs_op\n"
       "echo 1 >type; echo config:1 >format/cnt_ctl\n")


def test_the_address_and_its_page_size_come_from_the_sample(guest, kernel):
    rows = guest.json(
        f"{INTEL}{RECORD} --source pebs -c 1 -- page_kinds 0 base:{kernel.page_size}")["rows"]
    assert samples(rows, symbol="touch0", address="exact", page_size=kernel.page_size) == 1
    assert {row["level"] for row in rows} == {None}


def test_members_that_the_kernel_left_unfilled_are_not_read(guest, kernel):
    """cpu-clock, as the event for stores, fills in no address, source or latency."""
    rows = guest.json(
        f"{INTEL}echo event=0 >events/mem-stores\n{RECORD} --source pebs -c 200000 "
        f"--where op=store -- page_kinds 3000000 base:{kernel.page_size}")["rows"]
    assert samples(rows, symbol="read0") > 10
    assert {(row["address"], row["level"], row.get("latency")) for row in rows} == {(None,) * 3}


def test_ibs_has_stacks_and_reads_no_raw_record_that_is_not_there(guest):
    rows = guest.json(f"{AMD}{RECORD} --source ibs -c 144 -g -- steady_faults 2000")["rows"]
    assert samples(rows, symbol="touch", caller="main") == samples(rows, symbol="touch") > 10
    assert {(row["address"], row["level"]) for row in rows} == {("exact", None)}


def test_a_pmu_runs_beside_the_timer_or_is_dropped(guest):
    """Linux 5.10 lets only a real PMU's precise event run a program that unwinds."""
    record = f"{INTEL}PGBPF_SYSFS=/tmp/sysfs pgbpf --format json"
    assert guest.json(f"{record} -- steady_faults 2000")["pmu"]["samples"]
    report = guest.json(f"{record} -g -- steady_faults 2000")
    assert report["unit"] == "cpu-time" and report["samples"]
    assert report["pmu"] or "mem-loads does not open on CPU 0" in report["source_note"]


def test_a_marked_instruction_comes_from_the_sample(guest, kernel):
    rows = guest.json(f"{INTEL}echo config:8 >format/mark\n{RECORD} --source marked -c 1 "
                      f"-- page_kinds 0 base:{kernel.page_size}")["rows"]
    # The kernels that fill in page sizes for BPF are those that fill in the IP.
    symbol = "touch0" if kernel.fills_page_sizes else None
    assert samples(rows, symbol=symbol, address="exact", page_size=kernel.page_size) >= 1
