"""A filter or a period narrows the whole HTML page, to the numbers of the command line."""
import shutil

import pytest

from browser import SHIFT, run_copied
from harness import pgbpf_json
from planted_site import ATLAS, COUNTER, RESTARTED, STORE, write_site
from snapshots import SECOND, START, edit_snapshot, write_snapshot


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return write_site(tmp_path_factory.mktemp("site") / "it's $HOME")


def number(text):
    return int(text.replace(",", ""))


def assert_share(text, percent):
    assert abs(float(text.rstrip("%")) - percent) <= (0.051 if percent < 9.95 else 0.501)


def assert_as_the_command_line(page, *arguments):
    def rows(keys):
        return pgbpf_json("report", *arguments, "--sort", keys)["rows"]

    services = rows("service")
    assert number(page.text("#samples b")) == sum(row["samples"] for row in services)
    for shown, row in zip(page.rows("#services"), services, strict=True):
        assert (shown["Service"], number(shown["Samples"])) == (row["service"], row["samples"])
        assert_share(shown["Share"], row["percent"])
    shown = {(row["Service"], row["Type"]): row for row in page.rows("#data-rows")}
    for row in rows("service,type"):
        if row["type"]:
            assert number(shown[row["service"], row["type"]]["Samples"]) == row["samples"]
            assert_share(shown[row["service"], row["type"]]["Share"], row["percent"])
    sizes = {row["Page size"]: row["By its data's page"] for row in page.rows("#pages")}
    for row in rows("page_size"):
        assert_share(sizes[{4096: "4K", 2 << 20: "2M", None: "no access"}[row["page_size"]]],
                     row["percent"])
    widths = page.value("all('.frame.service').map(node => node.style.width)")
    for width, row in zip(widths, services, strict=True):
        assert abs(float(width.rstrip("%")) - row["percent"]) < 0.01


def test_each_name_that_we_print_narrows_as_where_does(browser, site, tmp_path):
    page = browser.report(tmp_path, site)
    assert_as_the_command_line(page, site)
    for typed, where in {
        "store": "service=store", str(RESTARTED): f"pid={RESTARTED}", "tile": "type=tile",
        "tile.height": "data=tile.height", "struct tile.kind": "data=tile.kind",
        "atlas.c:14": "srcline=atlas.c:14", "atlas.c": "srcline=atlas.c", "2m": "page_size=2M",
        "map::paint": "symbol=map::paint", "[heap]": "mapping=[heap]", "main": "caller=main",
        "hits (global)": "variable=hits", "counter file": "mapping=counter",
        "(no debug info)": "type_miss=no-debug-info", "char via tile.name": "type=char",
        "render from main": "caller=main", "SK_…uff": "type=sk_buff", "comm!=atlas": "comm!=atlas",
        "page_size=2048K": "page_size=2M", "sym=render": "sym=render", "Op = store": "op=store",
    }.items():
        page.filter(typed)
        assert_as_the_command_line(page, site, "--where", where)
    page.filter("no such name")
    assert page.texts("section h2") == ["No samples", "Trend"]
    page.filter("node=0")
    assert "does not hold the key node" in page.text("#selection")
    page.filter("op!=loads")
    assert "No sample has op=loads" in page.text("#selection")
    assert not page.texts("#selection .command")


def test_a_period_by_mouse_and_a_process_by_click(browser, site, tmp_path):
    page = browser.report(tmp_path, site)
    page.drag(page.point(".chart div", index=2), page.point(".chart div", index=4))
    period = "--since", "2026-01-01T00:02:00Z", "--until", "2026-01-01T00:09:00Z"
    assert_as_the_command_line(page, site, *period)
    assert page.text("#samples").endswith("in 3 min; 0 lost")
    page.click("#services button.link", "atlas")
    assert_as_the_command_line(page, site, *period, "--where", "service=atlas")
    heights = 3 * 2000 + 310 * (2 + 7 + 8)
    fields = {row["Field"]: row for row in page.rows("#data-rows td.detail")}
    assert_share(fields["height"]["Of the type"], 100 * heights / (heights + 4500 - 150 * 17))
    samples = page.text("#samples b")
    assert f"service=atlas: {samples} samples" in run_copied(page.copy("#selection", "report"))

    page.open(page.value("location.href"))
    assert page.text("#samples b") == samples
    page.click(".chip", "service=atlas")
    assert_as_the_command_line(page, site, *period)
    page.value("new Promise(done => { addEventListener('hashchange', done); history.back(); })")
    assert page.text("#samples b") == samples


def test_a_period_by_keyboard(browser, site, tmp_path):
    page = browser.report(tmp_path, site)
    page.focus(".chart")
    page.press("ArrowRight", "ArrowRight")
    assert_as_the_command_line(page, site / "1.pgbpf")
    page.press("ArrowRight", "ArrowRight", modifiers=SHIFT)
    assert_as_the_command_line(page, site, "--since", START + 60, "--until", START + 480)
    page.press("Escape")
    assert not page.texts(".chip")


def test_the_trend_has_services_on_an_axis_of_time_with_its_gap(browser, site, tmp_path):
    page = browser.report(tmp_path, site)
    assert page.value("all('.chart div').map(({ style }) => [style.left, style.width])") == [
        [f"{10 * minute}%", "10%"] for minute in (0, 1, 2, 7, 8, 9)]
    assert page.texts("#trend .legend span") == ["store", "atlas", "counter", "not recorded"]
    assert page.texts("#trend .axis span span")[5] == "00:05"
    assert "restarted; on huge pages: 0% → 100%" in page.text("#changes")
    page.click("#changes .opener", "00:07:00")
    assert "2M" in run_copied(page.copy("#changes", "diff"))
    page.click("#changes button", "Show after")
    assert page.text("#huge b") == "100%"


def concerned(page):
    return [{pid for pid in (ATLAS, STORE, RESTARTED, COUNTER)
             if f"(pid {pid})" in page.text(f"#{part} h3")}
            for part in ("advice", "heat", "sharing")]


@pytest.mark.parametrize("where, pids", [
    ("service=atlas", [{ATLAS}, {ATLAS}, set()]), ("type=tile", [{ATLAS}, {ATLAS}, set()]),
    (f"pid={RESTARTED}", [set(), {RESTARTED}, set()]), ("symbol=count", [set(), set(), {COUNTER}]),
    ("type=sk_buff", [set(), set(), set()]),
])
def test_advice_heat_and_sharing_follow_the_filter(browser, site, tmp_path, where, pids):
    page = browser.report(tmp_path, site)
    assert all(concerned(page))
    page.filter(where)
    assert concerned(page) == pids
    assert concerned(browser.report(tmp_path, site, "--where", where)) == pids
    assert bool(page.texts("#advice .scope")) == where.startswith(("type", "symbol"))


def test_where_keeps_other_processes_out_of_the_file(browser, site, tmp_path):
    browser.report(tmp_path, site, "--where", "type=tile")
    text = (tmp_path / "page.html").read_text()
    assert '"service":"atlas"' in text
    assert not any(name in text for name in ('"counter"', '"service":"store"', '"comm":"store"'))


def test_what_is_not_summed_again_says_what_it_is_of(browser, site, tmp_path):
    page = browser.report(tmp_path, site)
    assert not page.texts("section .scope")
    page.click(".chart div", index=0)
    for part in "services", "advice", "heat", "code", "sharing", "notes":
        assert "00:00:00 to 00:10:00 UTC, not of the selection" in page.text(f"#{part} .scope")
    assert f"store (pid {STORE})" in run_copied(page.copy("#advice .scope", "advise"))


def test_a_folder_too_large_for_one_table_keeps_its_numbers(browser, tmp_path):
    rows = [dict(comm=f"app{pid % 2}", pid=pid, symbol=f"f{site}", line=site, page_size=4096,
                 type=f"struct t{site % 5}", samples=1 + (pid * site) % 7)
            for pid in range(100, 120) for site in range(1, 400)]
    folder, first = tmp_path / "day", write_snapshot(tmp_path / "first", rows)
    folder.mkdir()
    for minute in range(20):
        edit_snapshot(shutil.copy(first, folder / f"{minute}.pgbpf"), f"""
            UPDATE raw_runs SET start_unix_ns = {(START + 60 * minute) * SECOND};
            UPDATE raw_rows SET samples = samples * 3, weight = weight * 3
                WHERE id % 20 = {minute}""")
    page = browser.report(tmp_path, folder)
    assert page.value("projections.length") == 3
    page.filter("app.c:14")
    assert_as_the_command_line(page, folder, "--where", "srcline=app.c:14")
    assert not page.texts("#selection .scope") and "lack some" in page.text("#trend .scope")
    page.click(".chart div", index=3)
    assert "does not hold srcline together with" in page.text("#selection .scope")
    for where in "symbol=f14", "pid=107", "pid!=107", "service=app1":
        page.filter(where)
        assert_as_the_command_line(page, folder / "3.pgbpf", "--where", where)


def test_hosts_share_steps_and_their_cores_add_up(browser, tmp_path):
    for minute in range(3):
        for host, late in ("a", 0), ("b", 7):
            write_snapshot(tmp_path / f"{host}{minute}.pgbpf", [dict(samples=15_000)], host=host,
                           start=START + 60 * minute + late)
    page = browser.report(tmp_path, tmp_path)
    assert len(page.texts(".chart div")) == 3 and page.rows("#services")[0]["Cores"] == "1.00"
    page.filter("host=b")
    page.click(".chart div", index=1)
    assert page.rows("#services")[0]["Cores"] == "0.50"
    assert "host=b: 15,000 samples" in run_copied(page.copy("#selection", "report"))


def test_verdicts_and_reasons_are_of_the_selected_host(browser, site, tmp_path):
    for host in "ab":
        path = shutil.copy(site / "9.pgbpf", tmp_path / f"{host}.pgbpf")
        edit_snapshot(path, f"UPDATE raw_names SET text = '{host}' WHERE id = 1")
    page = browser.report(tmp_path, tmp_path / "a.pgbpf", tmp_path / "b.pgbpf")
    page.click("#services button.link", "promote on b")
    assert " on b)" in page.value("document.activeElement.parentNode.firstChild.textContent")
    page.filter("host=b")
    assert "for store on b:" in page.text("#advice") and " on a:" not in page.text("#advice")
