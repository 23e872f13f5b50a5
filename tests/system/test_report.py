"""`pgbpf report` and `pgbpf type` on snapshots with planted rows."""
import csv

import pytest

from harness import on_a_terminal, pgbpf, pgbpf_json, samples
from snapshots import ORDER, SHOP, START, edit_snapshot, shop_snapshot, write_snapshot

pytestmark = pytest.mark.sanitized

KEYS = """time host cgroup container pod comm pid dso symbol symoff caller srcline code_page_size
    data type field offset cacheline variable mapping page_size page_size_from tlb_page_size backing
    node address op level hit remote hops tlb snoop locked type_miss page_miss""".split()


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return shop_snapshot(tmp_path_factory.mktemp("shop") / "shop.pgbpf")


def lines_of(*arguments):
    return [" ".join(line.split()) for line in pgbpf(*arguments).stdout.splitlines()]


def test_a_near_miss_in_where_gets_a_suggestion(shop):
    assert "Did you mean 'order'?" in pgbpf("report", shop, "--where", "type=odrer").stdout
    assert "Did you mean" not in pgbpf("report", shop, "--where", "comm=orderd",
                                       "--where", "pid=999999").stdout


def test_summary(shop):
    assert lines_of("report", shop) == [
        "60 s, 2 CPUs, 1,000 samples, 0 lost. Source: timer, so shares are CPU time.",
        "",
        "Page size Data Code",
        "4K 60% ████████████ 100% THP mode is madvise",
        "2M 10% ██ - THP 10%",
        "unknown 4% address overwritten 4%",
        "no access 26%",
        "",
        "Time Process Type and field 4K 2M ? Hottest in",
        "50% orderd struct order.qty 80% 20% - match_orders book.c:88",
        "9% orderd struct order.box.high 100% - - shop::Cart::add app.c:31",
        "4% orderd class shop::Cart.total - - 100% checkout app.c:5",
        "",
        "Time Process Mapping 4K Hottest in",
        "11% nginx [heap] 100% memcpy from send_reply 11%",
        "",
        "Typed: 85% of loads and stores (no debug info 15%).",
        "Install debug info for libc.so.6, or give --debug-dir.",
    ]


def test_summary_fits_a_screen_whatever_the_names(tmp_path):
    rows = [dict(type=f"class {'ns::' * 60}T{i}", field="f", symbol="g" * 300, line=1,
                 page_size=4096, samples=100 + i) for i in range(500)]
    lines = pgbpf("report", write_snapshot(tmp_path / "s", rows)).stdout.splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 120
    assert "T499.f" in lines[6]


def test_summary_says_which_field_led_to_a_scalar(tmp_path):
    rows = [dict(type="uint32_t", via="struct finder.hash", variable="at", samples=100)]
    text = pgbpf("report", write_snapshot(tmp_path / "s", rows)).stdout
    assert " uint32_t via finder.hash " in text


def test_summary_shortens_functions_before_types(tmp_path):
    name = "struct a_type_with_a_name_of_some_length_to_it"
    rows = [dict(type=name, field="and_a_field", symbol="g" * 300, page_size=4096, samples=100)]
    assert f"{name}.and_a_field" in pgbpf("report", write_snapshot(tmp_path / "s", rows)).stdout


def test_hardware_latency_and_tlb_misses(tmp_path):
    path = write_snapshot(tmp_path / "s", [
        dict(type="hot", page_size=2 << 20, samples=700, latency=5, tlb="hit", level="L1"),
        dict(type="slow", page_size=4096, samples=200, latency=300, tlb="miss", level="RAM"),
        dict(type="slow", page_size=4096, samples=100, latency=30, tlb="hit", level="L1"),
    ], source="pebs", period=1000)
    lines = lines_of("report", path)
    assert "4K 30% ██████ 100% 210 67% THP mode is madvise" in lines
    assert "30% app slow 100% - 210 67% app" in lines
    assert "Served from: L1 80%, RAM 20%. Latency is the mean, in cycles." in lines
    rows = pgbpf_json("report", path, "-s", "type", "--rank", "latency")["rows"]
    assert [(row["type"], row["latency"]) for row in rows] == [("slow", 210), ("hot", 5)]


@pytest.mark.parametrize("rows, options, said", [
    ([], {}, "No samples: the target was idle"),
    ([], dict(source="faults"), "No samples: the target touched no new page"),
    ([dict(samples=3)], {}, "With so few samples"),
    ([dict(samples=900)], dict(lost=100), "10% of the samples were lost: the count map was full"),
    ([dict(samples=5, mapping="[heap]", page_size=4096)], dict(source="faults"), "[heap]"),
])
def test_summary_explains_thin_data(tmp_path, rows, options, said):
    path = write_snapshot(tmp_path / "s", rows, **options)
    assert said in pgbpf("report", path).stdout
    for form in "json", "csv", "folded", "html", "pprof":
        pgbpf("report", path, "--format", form, "-o", tmp_path / form)


def test_lost_process_records_show_beside_the_lost_samples(tmp_path):
    shop = shop_snapshot(tmp_path / "shop.pgbpf")
    assert "process record" not in pgbpf("report", shop).stdout
    edit_snapshot(shop, "ALTER TABLE raw_runs ADD lost_process_records DEFAULT 1200")
    for arguments in ["report"], ["report", "--sort", "comm"], ["diff", shop]:
        text = " ".join(pgbpf(*arguments, shop).stdout.split())
        assert "0 lost, and 1,200 process records lost" in text and "may lack names" in text


def test_lost_heat_shows_where_advice_rests_on_it(tmp_path):
    shop = shop_snapshot(tmp_path / "shop.pgbpf")
    edit_snapshot(shop, "ALTER TABLE raw_runs ADD lost_region_samples DEFAULT 700")
    assert "700 samples found no room" in pgbpf("report", shop).stdout
    assert "700 samples found no room" in pgbpf("advise", shop).stderr
    assert "no room" not in pgbpf("report", shop, "--sort", "comm").stdout


def test_json(shop):
    report = pgbpf_json("report", shop)
    assert (report["schema"], report["source"], report["unit"]) == (1, "timer", "cpu-time")
    assert (report["samples"], report["lost"], report["stats"]["taken"]) == (1000, 0, 1000)
    assert report["rows"][0] == dict(comm="orderd", type="struct order", field="qty", samples=400,
                                     page_size=4096, weight=800_000_000, percent=40)
    assert len(pgbpf_json("report", shop, "--top", 2)["rows"]) == 2


def test_every_key_keeps_the_total(shop):
    for keys in [*zip(KEYS), KEYS]:
        rows = pgbpf_json("report", shop, "--sort", ",".join(keys))["rows"]
        assert list(rows[0]) == [*keys, "samples", "weight", "percent",
                                 *["step_percent"] * ("time" in keys)]
        assert samples(rows) == 1000
    assert set(KEYS) <= set(pgbpf("report", "--help").stdout.split())


@pytest.mark.parametrize("typed, meant", [
    ("sym", "symbol"), ("data_page_size", "page_size"), ("typeoff", "type,offset,field"),
    ("typecln", "type,cacheline"), ("mem", "level,hit"), ("TYPE, Page-Size,type", "type,page_size"),
])
def test_other_spellings_of_keys(shop, typed, meant):
    assert pgbpf_json("report", shop, "-s", typed) == pgbpf_json("report", shop, "-s", meant)


@pytest.mark.parametrize("conditions, count", [
    (["type=order"], 590), (["type=struct order"], 590), (["type=union order"], 0),
    (["type=Cart"], 40), (["type=art"], 0), (["type=null"], 370), (["type!=null"], 630),
    (["page_size=2M"], 100), (["page_size=2MiB"], 100), (["Page_Size = 2mb"], 100),
    (["page_size=4096", "comm=orderd"], 490), (["op=STORE"], 100), (["pid=8"], 370),
    (["cgroup=/sys/fs/cgroup/shop.slice/orderd.service/"], 400),
    (["cgroup=shop.slice/orderd.service"], 400), (["sym=shop::Cart::add"], 90),
    (["srcline=book.c"], 500), (["srcline=book.c:90"], 100), (["symoff=match_orders+0x1c"], 400),
    (["dso=libc.so.6"], 110), (["caller=send_reply"], 110), (["cacheline=2"], 90),
    (["offset=0"], 40), (["time=2026-01-01T01:00:00+01:00"], 1000),
])
def test_where(shop, conditions, count):
    report = pgbpf_json("report", shop, *(f"--where={condition}" for condition in conditions))
    assert report["samples"] == samples(report["rows"]) == count


@pytest.mark.parametrize("arguments, said", [
    (["reprot"], "Did you mean 'report'?"),
    (["report"], "needs INPUT"),
    (["report", "x", "--srot", "type"], "Did you mean '--sort'?"),
    (["report", "x", "--sort"], "--sort needs a value"),
    (["report", "x", "--sort", "tpye"], "Did you mean 'type'?"),
    (["report", "x", "--format", "jsno"], "Did you mean 'json'?"),
    (["report", "x", "--where", "op=laod"], "Did you mean 'load'?"),
    (["report", "x", "--where", "page_size=big"], "such as 4K"),
    (["report", "x", "--where", "type"], "KEY=VALUE"),
    (["report", "x", "--top", "-1"], "above 0"),
    (["report", "x", "--since", "2026-02-30"], "--since takes"),
    (["report", "x", "--since", "1h", "--until", "2h"], "earlier than --until"),
    (["type", "order"], "needs NAME INPUT"),
])
def test_wrong_usage(arguments, said):
    result = pgbpf(*arguments, status=2)
    assert said in result.stderr and not result.stdout


def test_csv(shop):
    rows = list(csv.reader(pgbpf("report", shop, "--format", "csv", "-s", "sym,page_size")
                           .stdout.splitlines()))
    assert rows[0] == ["symbol", "page_size", "samples", "weight", "percent"]
    assert ["shop::Cart::add(int, char const*)", "4096", "90", "180000000", "9.00"] in rows
    assert ["hash", "", "260", "520000000", "26.00"] in rows


def test_only_text_is_cut(tmp_path):
    path = write_snapshot(tmp_path / "s", [dict(symbol=f"f{i}", samples=1) for i in range(100)])
    assert "70.00% more in 70 other rows" in pgbpf("report", path, "-s", "symbol").stdout
    assert len(pgbpf_json("report", path, "-s", "symbol")["rows"]) == 100


def test_hosts_and_rates_merge_by_weight(tmp_path):
    write_snapshot(tmp_path / "a.pgbpf", [dict(samples=900)], host="fast", period=1_000_000)
    write_snapshot(tmp_path / "b.pgbpf", [dict(samples=100)], host="slow", period=27_000_000)
    rows = pgbpf_json("report", tmp_path, "-s", "host")["rows"]
    assert [(row["host"], row["samples"], row["percent"]) for row in rows] == [
        ("slow", 100, 75), ("fast", 900, 25)]
    assert lines_of("report", tmp_path, "-s", "host", "--format", "folded") == [
        "slow 750", "fast 250"]
    write_snapshot(tmp_path / "c.pgbpf", [dict(samples=1)], source="faults")
    assert "Different units" in pgbpf("report", *tmp_path.iterdir(), status=1).stderr


def test_trend_and_period(tmp_path):
    for minute in range(4):
        write_snapshot(tmp_path / f"{9 - minute}.pgbpf", [dict(samples=100 * (minute + 1))],
                       start=START + 60 * minute)
    assert lines_of("report", tmp_path, "-s", "time", "--step", "2m")[-2:] == [
        "30.00% 300 2026-01-01T00:00:00Z", "70.00% 700 2026-01-01T00:02:00Z"]
    assert pgbpf_json("report", tmp_path, "--since", "2026-01-01T00:01Z",
                      "--until", "2026-01-01T00:03:00Z")["samples"] == 500
    assert "4 outside" in pgbpf("report", tmp_path, "--until", "2025-12-31Z", status=1).stderr


def test_types_of_one_name_stay_apart(tmp_path):
    for size in 8, 16:
        write_snapshot(tmp_path / f"{size}.pgbpf", [dict(type="struct node", samples=size)],
                       {"struct node": (size, [("key", "char[]", 0, size)])})
    rows = pgbpf_json("report", tmp_path, "-s", "type")["rows"]
    types = pgbpf_json("type", "node", tmp_path)["types"]
    assert [(row["type_layout"], row["samples"]) for row in rows] == [
        (layout["type_layout"], layout["size"]) for layout in types]
    assert len(rows) == 2


@pytest.mark.parametrize("variables, coloured", [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_on_a_terminal(shop, variables, coloured):
    screen = on_a_terminal("report", shop, **variables)
    assert "order" in screen and ("\033[" in screen) == coloured


def test_type_layout(shop):
    [layout] = pgbpf_json("type", "order", shop)["types"]
    fields = {field["field"]: field for field in layout["fields"]}
    assert [(name, field["offset"]) for name, field in fields.items()] == [
        (member[0], member[2]) for member in ORDER[1]]
    assert (layout["size"], layout["hole_bytes"], layout["padding_bytes"]) == (200, 7, 7)
    assert (fields["qty"]["loads"], fields["qty"]["stores"]) == (400, 100)
    assert [(page["page_size"], page["percent"]) for page in fields["qty"]["page_sizes"]] == [
        (4096, 80), (2 << 20, 20)]
    assert [fields[name]["samples"] for name in ("box", "box.low", "box.high")] == [90, 0, 90]
    assert layout["regroup"]["fields"] == ["qty", "box.high"]


def test_type_text(shop):
    lines = lines_of("type", "order", shop)
    assert {"9 7 (hole)", "16 8 qty long 85% ████████▌ 400 100 80% 20%", "193 7 (padding)",
            "────── ──── cache line 2"} <= set(lines)
    assert "lie on 2 cache lines, and would fit in 1" in " ".join(lines)
    assert "spare.low" not in " ".join(lines)
    assert "spare.low" in pgbpf("type", "order", shop, "--all").stdout
    assert "Did you mean 'order'?" in pgbpf("type", "odrer", shop, status=1).stderr


def test_fields_on_one_line_get_no_advice(tmp_path):
    rows = [SHOP[0], dict(type="struct order", field="id", samples=300)]
    path = write_snapshot(tmp_path / "s", rows, {"struct order": ORDER})
    assert pgbpf_json("type", "order", path)["types"][0]["regroup"] is None
