"""perf.data as an input, with perf's own reading of each file as the judge."""
import collections
import os
import random
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

import perf_files
from harness import (KIB, MIB, PGBPF, assert_no_sanitizer_report, pgbpf, pgbpf_json, samples,
                     workload)
from perf_files import Recording, SpeRecording

PERF = os.environ.get("PGBPF_PERF", "perf")
SAMPLES = os.environ.get("PGBPF_HARDWARE_SAMPLES")
needs_samples = pytest.mark.skipif(not SAMPLES, reason="PGBPF_HARDWARE_SAMPLES is not set")
FAULTS = "-e", "minor-faults", "-c", "1", "-d", "--data-page-size"
L1_LOAD, L1_STORE, RAM_LOAD_AFTER_WALK = 0x10268100142, 0x1e05080144, 0x1a50101042
MEMORY_KEYS = "op", "level", "hit", "snoop", "tlb", "locked"


def perf(*arguments, **options):
    return subprocess.run([PERF, *map(str, arguments)], stdout=subprocess.PIPE, check=True,
                          **options).stdout


def record(path, *arguments, pipe=False):
    data = perf("record", "-q", "-N", "-m", "8M", "-o", "-" if pipe else path, *arguments)
    if pipe:
        path.write_bytes(data)
    return path


def counts(path, *keys, options=()):
    rows = pgbpf_json("report", path, "--sort", ",".join(keys), *options)["rows"]
    return collections.Counter({tuple(row[key] for key in keys): row["samples"] for row in rows})


def script(path, fields, *options):
    return perf("script", "-i", path, "-F", fields, *options, text=True).splitlines()


def as_perf_reads(text):
    """Our values of MEMORY_KEYS, for the way that perf prints a data source."""
    field = dict(re.findall(r"(OP|LVL|SNP|TLB|LCK) +([^|]*)", text))
    level = re.search(r"L[1-4]|LFB|RAM", field["LVL"])
    snoop = re.match(r"None|HitM|Hit|Peer", field["SNP"].replace("N/A or ", ""))
    tlb = re.search(r"hit|miss", field["TLB"])
    return ({"LOAD": "load", "STORE": "store", "N/A": "none"}[field["OP"]],
            level and level[0], level and "hit" in field["LVL"], snoop and snoop[0].lower(),
            tlb and tlb[0], {"Yes": True, "No": False, "N/A": None}[field["LCK"].strip()])


@needs_samples
def test_a_skylake_recording_reads_as_in_perf():
    path = Path(SAMPLES) / "skylake-pebs.perf.data"
    lines = script(path, "pid,data_src,weight")
    assert len(lines) == 14
    assert counts(path, "pid", *MEMORY_KEYS) == collections.Counter(
        (int(line.split()[0]), *as_perf_reads(line)) for line in lines)
    (row,) = pgbpf_json("report", path, "--sort", "op")["rows"]
    assert row["latency"] == pytest.approx(sum(int(line.split()[-1]) for line in lines) / 14, 0.01)
    assert row["weight"] == 14 * 10009


@needs_samples
def test_a_zen4_recording_reads_as_in_perf_and_gets_a_true_verdict():
    """perf 6.1 refuses its attributes, so these are the figures of perf 7.2."""
    path = Path(SAMPLES) / "zen4-ibs.perf.data"
    assert counts(path, "op") == {("load",): 6078, ("store",): 1078, ("none",): 20291}
    assert counts(path, "snoop", "remote")["hitm", True] == 3
    assert counts(path, "tlb")["miss", ] == 0
    assert [line["remote"] for line in pgbpf_json("c2c", path)["lines"]] == [2, 1]
    assert pgbpf_json("advise", path)["services"][0]["verdict"] == "tlb-hits"


@pytest.mark.parametrize("word, verdict", [(L1_LOAD, "tlb-hits"),
                                           (RAM_LOAD_AFTER_WALK, "no-page-sizes")])
def test_with_no_page_sizes_only_tlb_hits_settle_the_verdict(tmp_path, word, verdict):
    recording = Recording()
    loads = recording.event("mem-loads", fields=perf_files.MEMORY & ~perf_files.DATA_PAGE_SIZE)
    recording.process(7, "server")
    recording.map_data(7, "//anon", 1 << 40, 1 << 30)
    for page in range(1000):
        recording.sample(loads, word, address=(1 << 40) + page * MIB)
    advice = pgbpf_json("advise", recording.write(tmp_path / "perf.data"))
    assert advice["services"][0]["verdict"] == verdict


@needs_samples
def test_every_recorded_word_reads_as_in_perf(tmp_path):
    table = [line.split("\t") for line in
             (Path(SAMPLES) / "data-src-words.tsv").read_text().splitlines()[1:]]
    recording = Recording(cpu_id="AuthenticAMD,23,49,0")
    event = recording.event("ibs_op//", "ibs_op", 9, 0, precise=0)
    for pid, (_, word, _) in enumerate(table, 1):
        recording.sample(event, int(word, 16), pid=pid)
    assert len(table) > 20
    assert set(counts(recording.write(tmp_path / "perf.data"), "pid", *MEMORY_KEYS)) == {
        (pid, *as_perf_reads(reading)) for pid, (_, _, reading) in enumerate(table, 1)}


@pytest.mark.sanitized
@pytest.mark.parametrize("form", ["file", "-z", "pipe", "pipe -z", "file -g --user-regs"])
def test_faults_give_perfs_counts_by_symbol_and_page_size(tmp_path, form):
    program = workload("sharing.c")
    options = [word for word in form.split() if word.startswith("-")]
    path = record(tmp_path / "perf.data", *FAULTS, *options, "--", "sh", "-c",
                  f"{program} flood 0.01; {workload('steady_faults.c')} 6000", pipe="pipe" in form)
    theirs = collections.Counter()
    for line in script(path, "ip,sym,dso,data_page_size", "-G"):
        _, *symbol, dso, size = line.split()
        size = None if size == "N/A" else int(size[:-1]) * {"K": KIB, "M": MIB}[size[-1]]
        theirs[symbol[0] if "workloads" in dso else None, size] += 1
    ours = collections.Counter()
    for (symbol, dso, size), count in counts(path, "symbol", "dso", "page_size").items():
        is_ours = dso in ("sharing", "steady_faults") and "@plt" not in (symbol or "")
        ours[symbol if is_ours else None, size] += count
    assert ours == theirs
    assert ours["touch", os.sysconf("SC_PAGE_SIZE")] == 6000


def test_the_pipe_form_is_read_from_a_pipe_and_the_file_form_is_refused_there(tmp_path):
    command = *FAULTS, "--", workload("steady_faults.c"), 50
    for pipe in True, False:
        data = record(tmp_path / str(pipe), *command, pipe=pipe).read_bytes()
        result = subprocess.run([PGBPF, "report", "-", "--sort", "symbol", "--format", "csv"],
                                input=data, capture_output=True)
        assert result.returncode == (not pipe)
        assert b"touch,50," in result.stdout if pipe else b"Name the file" in result.stderr


@pytest.fixture(scope="module")
def timer_recording(tmp_path_factory):
    folder = tmp_path_factory.mktemp("timer")
    program = Path(shutil.copy(workload("page_sizes.c"), folder))
    return program, record(folder / "perf.data", "-e", "cpu-clock/freq=2000/", "-e",
                           "minor-faults/period=100/", "--", program, 0.5)


def test_cpu_clock_samples_step_back_to_the_access(timer_recording):
    report = pgbpf_json("report", timer_recording[1], "--sort", "symbol,type,field,op,page_miss")
    rows = report["rows"]
    assert (report["source"], report["unit"]) == ("timer", "cpu-time")
    assert report["samples"] == sum("cpu-clock" in line
                                    for line in script(timer_recording[1], "event"))
    assert sum(row["weight"] for row in rows) == report["samples"] * 500_000
    for symbol, type_, field in (("chase", "struct node", "next"),
                                 ("read_orders", "struct order", "qty")):
        right = samples(rows, symbol=symbol, type=type_, field=field, op="load",
                        page_miss="no-address")
        assert right >= 0.8 * samples(rows, symbol=symbol) > 10


def test_events_of_other_units_are_left_out_and_can_be_chosen(timer_recording):
    path = timer_recording[1]
    assert re.search(r"samples of other events.*minor-faults", pgbpf("report", path).stderr)
    assert pgbpf_json("report", path, "--event", "minor")["unit"] == "faults"
    assert "cpu-clock" in pgbpf("report", path, "--event", "cycles", status=1).stderr


def test_every_command_reads_it(timer_recording):
    path = timer_recording[1]
    assert "qty" in pgbpf("type", "order", path).stdout
    assert "not measured" in pgbpf("c2c", path).stdout
    assert pgbpf_json("advise", path)["advice"] == []
    assert not any(row["significant"] for row in pgbpf_json("diff", path, path)["rows"])


@pytest.mark.parametrize("pipe", [False, True])
def test_a_program_that_was_rebuilt_gives_no_names(tmp_path, pipe):
    program, kept = tmp_path / "program", tmp_path / "kept"
    kept.mkdir()
    shutil.copy(shutil.copy(workload("steady_faults.c"), program), kept)
    path = record(tmp_path / "perf.data", *FAULTS, *["--buildid-mmap"] * (not pipe), "--",
                  program, 50, pipe=pipe)
    assert counts(path, "symbol")["touch", ] == 50
    os.replace(shutil.copy(workload("steady_faults.c", "-O1"), tmp_path), program)
    assert {symbol for symbol, dso in counts(path, "symbol", "dso") if dso == "program"} == {None}
    if not pipe:
        assert counts(path, "symbol", options=("--debug-dir", kept))["touch", ] == 50


@pytest.mark.parametrize("attr_bytes", [64, 112, 136, 256])
def test_loads_and_stores_are_weighed_apart(tmp_path, attr_bytes):
    recording = Recording(attr_bytes=attr_bytes)
    loads = recording.event("mem-loads", period=1000)
    stores = recording.event("mem-stores", config=0x82d0, period=9000)
    for latency in 100, 200, 600:
        recording.sample(loads, L1_LOAD, latency=latency, page_size=2 * MIB)
    recording.sample(stores, L1_STORE)
    recording.sample(stores, L1_LOAD)  # as Linux 6.1 marks the stores of E-cores
    path = recording.write(tmp_path / "perf.data")
    rows = pgbpf_json("report", path, "--sort", "op,page_size")["rows"]
    assert [(row["op"], row["page_size"], row["samples"], row["percent"], row.get("latency"))
            for row in rows] == [("load", 2 * MIB, 3, 100, 300), ("store", 4096, 2, 0, None)]
    assert [row["stores_apart"] for row in rows] == [0, 18000]
    assert "--where op=store" in " ".join(pgbpf("report", path).stdout.split())
    for alone in ("--where", "op=store"), ("--event", "mem-stores"):
        assert pgbpf_json("report", path, *alone)["weight"] == 18000


def test_a_file_of_stores_is_not_added_to_one_of_loads(tmp_path):
    paths = []
    for name, word in ("mem-loads", L1_LOAD), ("mem-stores", L1_STORE):
        recording = Recording()
        recording.sample(recording.event(name), word)
        paths.append(recording.write(tmp_path / name))
    assert "counts only stores" in pgbpf("report", *paths, status=1).stderr
    assert pgbpf_json("report", *paths, "--where", "op=store")["weight"] == 1000


def chase_among_stores(path, store_period):
    """Loads miss the TLB all over 1G, and as many samples are of stores to the stack."""
    recording, chance = Recording(), random.Random(1)
    loads = recording.event("cpu/mem-loads,ldlat=30/P")
    stores = recording.event("cpu/mem-stores/P", config=0x82d0, period=store_period)
    heap, stack = 1 << 40, 1 << 46
    recording.process(7, "chase")
    recording.map_data(7, "//anon", heap, 1 << 30)
    recording.map_data(7, "[stack]", stack, 1 << 17)
    for _ in range(2000):
        recording.sample(loads, RAM_LOAD_AFTER_WALK, address=heap + chance.randrange(1 << 30),
                         latency=300)
        recording.sample(stores, L1_STORE, ip=0x2000, address=stack + chance.randrange(512))
    return recording.write(path)


def test_the_period_of_stores_does_not_move_the_advice(tmp_path):
    even, drowned = (pgbpf_json("advise", chase_among_stores(tmp_path / "perf.data", period))
                     for period in (1000, 1000_000))
    assert drowned["services"][0]["verdict"] == "promote"
    assert drowned["advice"] == even["advice"]


def test_advice_counts_no_stores_and_gives_them_no_heat_of_the_loads(tmp_path):
    path = chase_among_stores(tmp_path / "perf.data", 1000)
    assert ": 100% of samples" in pgbpf("advise", path).stdout
    assert "Advice" not in pgbpf("report", path, "--where", "op=store").stdout


def test_the_page_gives_stores_that_are_apart_no_share(browser, tmp_path):
    page = browser.report(tmp_path, chase_among_stores(tmp_path / "perf.data", 1000))
    assert "Stores" not in page.rows("#data-rows")[0]
    assert "Shares are of loads alone" in page.text("#caveats")
    page.filter("op=store")
    assert "no shares for them" in page.text("#selection")


def test_rows_can_rank_by_latency(tmp_path):
    recording = Recording()
    loads = recording.event("mem-loads")
    for word, latency in [(L1_LOAD, 5)] * 9 + [(0x11a68501042, 300)]:
        recording.sample(loads, word, latency=latency)
    path = recording.write(tmp_path / "perf.data")
    assert list(counts(path, "level")) == [("L1",), ("RAM",)]
    assert list(counts(path, "level", options=("--rank", "latency"))) == [("RAM",), ("L1",)]


def test_the_default_report_has_tlb_misses_by_page_size(tmp_path):
    recording = Recording()
    loads = recording.event("mem-loads")
    for word, size in [(0x10650100842, 4096)] * 3 + [(L1_LOAD, 4096), (L1_LOAD, 2 * MIB)]:
        recording.sample(loads, word, page_size=size)
    text = pgbpf("report", recording.write(tmp_path / "perf.data")).stdout
    assert "TLB miss" in text and re.search(r"^4K .* 75%$", text, re.M), text


def test_raw_ibs_records_of_old_kernels_are_decoded(tmp_path):
    recording = Recording(cpu_id="AuthenticAMD,23,49,0")
    fields = perf_files.IDENTITY | perf_files.IP | perf_files.RAW
    event = recording.event("ibs_op//", "ibs_op", 9, 0, fields, precise=0)
    for data2, data3 in (0x13, 250 << 32 | 0x120091), (0, 0):
        recording.sample(event, 0, raw=struct.pack("<I7Q", 0, 0, 0, 0, data2, data3, 0x5000, 0))
    report = pgbpf_json("report", recording.write(tmp_path / "perf.data"), "--sort",
                        "op,level,remote,tlb_page_size")
    load, other = report["rows"]
    assert report["source"] == "ibs"
    assert load == {"op": "load", "level": "RAM", "remote": True, "tlb_page_size": 2 * MIB,
                    "samples": 1, "weight": 1000, "percent": 100, "latency": 250}
    assert (other["op"], other["samples"], other["weight"]) == ("none", 1, 0)


def spe_recording(path, midr, sources, context, **options):
    recording = SpeRecording(midr, **options)
    recording.process(7, "first", threads=[8])
    recording.process(9, "second")
    for turn, (cpu, pid, tid) in enumerate([(0, 7, 8), (1, 9, 9), (0, 9, 9), (1, 7, 7)]):
        if not context:
            recording.switch_to(cpu, pid, tid)
        for source in [*sources[turn % 2:], None]:
            recording.access(cpu, 0x1000, 0x5000, source, store=source is None, latency=10 + turn,
                             events=0x32 if turn else 0x12, tid=tid if context else None)
    recording.trace(0)
    recording.trace(1)
    return recording.write(path)


@pytest.mark.sanitized
@pytest.mark.parametrize("context", [True, False], ids=["context packets", "switch records"])
def test_an_spe_file_gives_the_same_samples_as_in_perf(tmp_path, context):
    path = spe_recording(tmp_path / "perf.data", perf_files.NEOVERSE_N1,
                         [0, 8, 9, 0xa, 0xb, 0xc, 0xd, 0xe], context)
    lines = script(path, "pid,data_src,weight", "--itrace=M")
    assert len(lines) == 34
    assert counts(path, "pid", *MEMORY_KEYS) == collections.Counter(
        (int(line.split()[0]), *as_perf_reads(line)) for line in lines)
    assert counts(path, "remote", "level", "snoop")[True, None, "peer"] == 4
    (row,) = pgbpf_json("report", path, "--sort", "host")["rows"]
    assert row["latency"] == pytest.approx(sum(int(line.split()[-1]) for line in lines) / 34, 0.01)


def test_spe_sources_follow_the_core_in_the_metadata(tmp_path):
    path = spe_recording(tmp_path / "perf.data", perf_files.AMPERE_ONE, [8, 0, 7], True,
                         per_cpu_metadata=True)
    assert counts(path, "level", "snoop") == {("L1", "none"): 2, ("L2", "peer"): 4,
                                              ("RAM", "none"): 4, (None, None): 4}


@pytest.fixture(scope="module", params=["", "-z", "pipe"])
def whole(request, tmp_path_factory):
    return record(tmp_path_factory.mktemp("whole") / "perf.data", *FAULTS, "-m", "64K",
                  *["-z"] * (request.param == "-z"), "--", workload("steady_faults.c"), 5000,
                  pipe=request.param == "pipe")


def test_a_cut_file_gives_what_is_readable_with_a_warning(tmp_path, whole):
    data = whole.read_bytes()
    records_end = len(data) if data[8] == 16 else sum(struct.unpack_from("<QQ", data, 40))
    cut = tmp_path / "cut.data"
    cut.write_bytes(data[:records_end * 3 // 4 | 3])
    assert re.search("damaged.*cut short", pgbpf("report", cut).stderr)
    assert 0 < counts(cut, "symbol")["touch", ] < counts(whole, "symbol")["touch", ]
    for length in 3, 12, 60, 200:
        cut.write_bytes(data[:length])
        assert "Record it again" in pgbpf("report", cut, status=1).stderr


def test_a_file_that_perf_did_not_finish_is_read(tmp_path):
    path = record(tmp_path / "perf.data", *FAULTS, "--", workload("steady_faults.c"), 50)
    data = path.read_bytes()
    path.write_bytes(data[:48] + bytes(8) + data[56:sum(struct.unpack_from("<QQ", data, 40))])
    assert "did not finish" in pgbpf("report", path).stderr
    assert counts(path, "symbol")["touch", ] == 50


@pytest.mark.sanitized
def test_damage_anywhere_ends_in_a_report_or_a_refusal(tmp_path, whole):
    chance = random.Random(1)
    for _ in range(12):
        data = bytearray(whole.read_bytes())
        for _ in range(8):
            data[chance.randrange(8, chance.choice([600, 4000, len(data)]))] = chance.randrange(256)
        (tmp_path / "damaged").write_bytes(data)
        result = subprocess.run([PGBPF, "report", tmp_path / "damaged", "--sort", "page_size"],
                                capture_output=True, timeout=60)
        assert result.returncode in (0, 1), result.stderr
        assert_no_sanitizer_report(result.stderr.decode(errors="replace"))
        assert result.stderr if result.returncode else result.stdout


def test_a_file_with_no_usable_event_is_refused_with_the_cure(tmp_path):
    path = record(tmp_path / "perf.data", "-e", "context-switches", "--", "sleep", 0.01)
    assert re.search("context-switches.*perf mem record", pgbpf("report", path, status=1).stderr)
    report = pgbpf_json("report", path, "--event", "context-switches")
    assert (report["source"], report["unit"]) == ("perf", "events")
    assert report["samples"] == len(script(path, "event")) > 0


def test_any_event_is_read_by_its_name_and_added_to_no_other(tmp_path):
    recording = Recording()
    fields = perf_files.IDENTITY | perf_files.IP | perf_files.PERIOD
    for name, config, count in (("branch-instructions", 4, 1), ("instructions:u", 1, 2),
                                ("cpu_core/cache-misses/", 4 << 32 | 3, 4),
                                ("cpu_atom/cache-misses/", 8 << 32 | 3, 8),
                                ("branch-misses", 5, 16)):
        event = recording.event(name, kind=0, config=config, fields=fields, precise=0)
        for _ in range(count):
            recording.sample(event, 0)
    path = recording.write(tmp_path / "perf.data")
    for name, count in ("instructions", 2), ("misses", 12), ("branch-misses", 16):
        assert pgbpf_json("report", path, "--event", name)["weight"] == 1000 * count
    result = pgbpf("report", path, "--event", "branch-misses")
    assert "(branch-misses)" in result.stdout and "not precise" in result.stderr
    assert pgbpf_json("advise", path, "--event", "misses")["advice"] == []
    assert "no cache-line sharing" in pgbpf("c2c", path, "--event", "misses", status=1).stderr


@pytest.mark.sanitized
@pytest.mark.parametrize("options", [(), ("-z",)])
def test_the_folder_of_perfs_threads_is_read(tmp_path, options):
    path = record(tmp_path / "perf.data", "--threads", *options, *FAULTS, "--", "sh", "-c",
                  f"{workload('steady_faults.c')} 300 & {workload('steady_faults.c')} 200; wait")
    assert counts(path, "symbol")["touch", ] == 500
    assert counts(path / "data", "symbol") == counts(path, "symbol")
    assert sum(counts(path, "pid").values()) == len(script(path, "pid"))
    largest = max(path.glob("data.*"), key=lambda part: part.stat().st_size)
    largest.write_bytes(largest.read_bytes() + b"\x09\0\0")  # the start of a record
    assert "cut short" in pgbpf("report", path).stderr
    alone = shutil.copy(path / "data", tmp_path)
    assert "Name their whole folder" in pgbpf("report", alone, status=1).stderr


def test_a_damaged_time_does_not_end_a_part_of_such_a_folder(tmp_path):
    path = record(tmp_path / "perf.data", "--threads", "-e", "minor-faults", "-c", 1, "--",
                  workload("steady_faults.c"), 300)
    whole = pgbpf_json("report", path)["samples"]
    for part in path.glob("data.*"):
        records, at = bytearray(part.read_bytes()), 0
        while at < len(records):
            kind, _, size = struct.unpack_from("<IHH", records, at)
            if kind == 9:  # a sample: its IP, its thread, its time
                struct.pack_into("<q", records, at + 24, -1)
            at += size
        part.write_bytes(records)
    assert pgbpf_json("report", path)["samples"] == whole


@pytest.mark.sanitized
def test_deferred_chains_join_the_samples_of_their_thread_and_cookie(tmp_path):
    recording = Recording()
    fields = perf_files.IDENTITY | perf_files.IP | perf_files.CALLCHAIN
    clock = recording.event("cpu-clock", "software", 1, 0, fields, precise=0)
    code, kernel = 1 << 40, 0xffffffff81000000
    recording.process(7, "server", threads=[8])
    for index, name in enumerate(("leaf", "middle", "outer", "other")):
        recording.map_code(7, f"/nowhere/{name}", code + index * MIB)
    leaf, middle, outer, other = (code + index * MIB + 8 for index in range(4))

    def sample(tid, cookie, *kernel_chain):
        recording.sample(clock, 0, tid=tid, ip=kernel_chain[0] if kernel_chain else leaf, chain=[
            *[perf_files.CONTEXT_KERNEL][:len(kernel_chain)], *kernel_chain,
            perf_files.CONTEXT_DEFERRED, cookie])

    sample(7, 1, kernel)
    sample(8, 2)
    recording.deferred_chain(7, 8, 2, [leaf, other])
    recording.deferred_chain(7, 7, 1, [middle, outer])
    sample(7, 1, kernel)  # on the way out, after its part was written
    sample(7, 3)  # its part is lost
    folded = pgbpf("report", recording.write(tmp_path / "perf.data"), "--format", "folded").stdout
    assert {line.split(";", 2)[2] for line in folded.splitlines()} == {
        "[outer];[middle];[kernel] 2", "[other];[leaf] 1", "[cut];[leaf] 1"}


def test_perfs_own_deferred_chains_keep_their_callers(tmp_path):
    program = workload("steady_faults.c", "-O0")
    try:
        path = record(tmp_path / "perf.data", *FAULTS, "--call-graph", "fp,defer",
                      "--", program, 50)
    except subprocess.CalledProcessError:
        pytest.skip("this perf or kernel defers no call chains")
    assert counts(path, "symbol", "caller")["touch", "main"] == 50


def test_jit_code_is_named_by_a_perf_map_that_can_be_trusted(tmp_path):
    path = tmp_path / "perf.data"
    perf_map = Path(perf("record", "-q", "-N", "-o", path, "-e", "cpu-clock", "--",
                         workload("jitted.c"), "exit", 0.1, text=True).strip())
    try:
        jitted = counts(path, "dso")["[jit]", ]
        assert counts(path, "symbol")["jitted_loop", ] == jitted > 0
        os.chown(perf_map, 65534, -1)
        assert counts(path, "symbol")["jitted_loop", ] == 0
        assert f"{perf_map} is ignored" in pgbpf("report", path).stderr
    finally:
        perf_map.unlink()
