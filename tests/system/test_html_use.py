"""The HTML page in use: its commands, links, flame graph and code, by keyboard and on a phone."""
import shutil
import subprocess

import pytest

from browser import run_copied
from harness import WORKLOADS, pgbpf, running, workload
from huge_pages import huge_bytes, needs_collapse, record
from planted_site import write_site
from remedies import needs_madvise_mode
from snapshots import edit_snapshot, write_snapshot
from test_exports import HOSTILE, hostile  # noqa: F401 (a fixture)

LONG_NAME = "class " + "::".join(["a_rather_long_namespace"] * 8)
FOCUSED = "document.activeElement.textContent"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return write_site(tmp_path_factory.mktemp("site"))


@needs_madvise_mode
@needs_collapse
def test_the_copied_command_promotes_a_live_process(browser, tmp_path):
    folder = tmp_path / "it's $HOME"
    folder.mkdir()
    with running(workload("heap.c"), 64, "private") as process:
        snapshot = record(process, folder / "a.pgbpf", least=1500)
        command = browser.report(tmp_path, snapshot).copy("#advice", "promote")
        assert command.startswith("sudo pgbpf promote '") and not huge_bytes(process)
        # The process runs, but its pid may be another's by the time that a page is read.
        unchecked = browser.report(tmp_path, snapshot, "--since", "1d").copy("#advice", "promote")
        assert unchecked.endswith("promote now.pgbpf")
        run_copied(command)
        assert huge_bytes(process) >= 48 << 20


def test_a_command_to_act_stays_on_its_host(browser, site, tmp_path):
    folder = tmp_path / "fleet"
    folder.mkdir()
    for host in "ab":
        edit_snapshot(shutil.copy(site / "0.pgbpf", folder / f"{host}.pgbpf"), f"""
            UPDATE raw_names SET text = '{host}' WHERE id = 1;
            ALTER TABLE raw_processes ADD boot_id DEFAULT 1""")
    where = "--where", "host=b", "--where", "comm=atlas"
    command = browser.report(tmp_path, folder, *where).copy("#advice", "promote")
    assert command == f"sudo pgbpf promote {folder} --pid 10 --where host=b --yes"
    assert command in pgbpf("advise", folder, *where).stdout


def test_commands_name_the_saved_snapshot_or_record_one(browser, site, tmp_path):
    page = tmp_path / "piped.html"
    with (site / "0.pgbpf").open() as snapshot:
        pgbpf("report", "-", "--format", "html", "-o", page, stdin=snapshot)
    browser.open(page.as_uri() + "#where=service=atlas")
    assert [command for command in browser.texts(".command code") if "now.pgbpf" in command] == [
        "sudo pgbpf -q -p 10 -d 10 -o now.pgbpf && sudo pgbpf promote now.pgbpf"]
    assert not browser.texts("#selection .command")

    page.write_text(pgbpf("-F", 4000, "-o", "run.pgbpf", "--format", "html", "--",
                          workload("annotated.c"), 1_000_000, cwd=tmp_path).stdout)
    browser.open(page.as_uri() + "#where=symbol=weigh")
    assert "struct parcel.weight" in run_copied(browser.copy("#code", "annotate"))


def test_it_leads_with_services_and_opens_the_heaviest_row(browser, site, tmp_path):
    page = browser.report(tmp_path, site)
    assert page.value("all('section')[0].id") == "services"
    assert page.text("#heaviest").endswith("[heap] in store")
    assert page.texts('#data-rows .opener[aria-expanded="true"]') == ["[heap]"]


def test_advice_leads_to_its_range_on_an_axis_of_addresses(browser, site, tmp_path):
    page = browser.report(tmp_path, site, "--where", "service=atlas")
    assert page.texts("#heat .axis span span")[::2] == [
        "0x10000000000", "0x10008000000", "0x10010000000"]
    link = page.texts("#advice .range")[0]
    page.click("#advice .range")
    assert page.value("""const node = document.activeElement;
        const { top } = node.getBoundingClientRect();
        [node.title, node.className, top > 0 && top < innerHeight]""") == [link, "chosen", True]
    page.focus(".strip.heat")
    page.press("ArrowRight", "ArrowRight")
    assert page.text("#heat .readout").startswith("4M at 0x10000400000: ")


def test_the_flame_graph_ends_in_the_data(browser, site, tmp_path):
    page = browser.report(tmp_path, site)
    page.click(".frame", "atlas")
    assert "store" not in page.texts(".frame")
    way = []
    for _ in range(3):
        page.press("ArrowDown")
        way.append(page.value(FOCUSED))
    assert way == ["main", "render", "struct tile.height"]
    assert page.text("#flame .readout").endswith("Page sizes: 4K 100%.")


def test_calls_too_narrow_to_draw_still_show_their_data(browser, tmp_path):
    rows = [dict(symbol=f"f{index}", type="struct cell", samples=1) for index in range(500)]
    page = browser.report(tmp_path, write_snapshot(tmp_path / "s", rows))
    assert page.texts(".frame") == ["all", "app", "(500 smaller)", "struct cell"]
    page.click(".frame", "smaller")
    assert "(420 smaller)" in page.texts(".frame") and "f0" in page.texts(".frame")


def test_code_has_source_only_on_request_and_outlives_its_binary(browser, tmp_path):
    shutil.copy(WORKLOADS / "annotated.c", tmp_path)
    subprocess.run(["gcc", "-O2", "-g", "annotated.c", "-o", "app"], cwd=tmp_path, check=True)
    snapshot, source = tmp_path / "app.pgbpf", "return parcel->weight;"
    pgbpf("-q", "-F", 4000, "-o", snapshot, "--", tmp_path / "app", 1_000_000)

    def load(*options):
        browser.report(tmp_path, snapshot, "--where", "symbol=weigh", *options)
        return browser.value("all('.insn', 'struct parcel.weight')[0].firstChild.textContent")

    assert set("[(") & set(load())
    assert source not in (tmp_path / "page.html").read_text()
    load("--source-dir", tmp_path)
    assert source in browser.text("#code")
    (tmp_path / "app").unlink()
    assert len(load().split()) == 1 and "The binary is missing" in browser.text("#code")


def test_sorting_keeps_the_focus_and_space_does_not_scroll(browser, site, tmp_path):
    page = browser.report(tmp_path, site)
    page.focus("button.sort", "Type")
    before = page.value("scrollY")
    page.press(" ")
    names = [row["Type"] for row in page.rows("#data-rows")]
    assert names == ["[heap]", "char", "hits", "struct sk_buff", "struct tile"]
    page.press("Enter")
    assert [row["Type"] for row in page.rows("#data-rows")] == names[::-1]
    assert (page.value(FOCUSED), page.value("scrollY")) == ("Type", before)
    page.focus("#data-rows .opener", "struct tile")
    page.press(" ")
    assert "16 bytes, 1 cache line" in page.text("#data-rows")
    assert (page.value(FOCUSED), page.value("scrollY")) == ("struct tile", before)
    # A scroll would come later, so ask whether the key was taken.
    page.value("addEventListener('keydown', event => { window.taken = event.defaultPrevented; })")
    for selector in ".chart", ".strip.heat":
        page.focus(selector)
        page.press(" ")
        assert page.value("const was = taken; taken = false; was")


def test_at_390_pixels_nothing_overflows_and_no_name_is_cut(browser, site, tmp_path):
    long = write_snapshot(tmp_path / "long", [dict(
        type=LONG_NAME, symbol=LONG_NAME, comm="x" * 60, page_size=4096, samples=90_000)])
    page = browser.report(tmp_path, site, long, width=390)
    page.value("""for (let node; node = all('.opener[aria-expanded="false"]')[0];) node.click()""")
    assert LONG_NAME in page.text("#data-rows")
    # The readout and the table of fields give the names of these two in full.
    assert page.value("""all("main *:not(.frame, .bytes *, .ranges *, input, select)")
        .filter(node => node.getBoundingClientRect().right > document.documentElement.clientWidth ||
            node.scrollWidth > node.clientWidth && getComputedStyle(node).overflowX !== "visible")
        .map(node => node.outerHTML.slice(0, 200))""") == []
    page.focus(".frame.data", LONG_NAME)
    assert LONG_NAME in page.text("#flame .readout")


def test_no_two_meanings_share_a_colour_in_either_theme(browser, site, tmp_path):
    page, themes = browser.report(tmp_path, site), set()
    names = "base huge giant none kernel hatch heat service-rest".split() + [
        f"service-{index}" for index in range(6)]
    for _ in range(2):
        colours = page.value(f"""{names}.map(name =>
            getComputedStyle(document.body).getPropertyValue("--" + name))""")
        assert len(set(colours) - {""}) == len(names)
        themes.add(page.value("getComputedStyle(document.body).backgroundColor"))
        page.click("#theme")
    assert len(themes) == 2


def test_hostile_names_stay_text(browser, hostile, tmp_path):  # noqa: F811
    page = browser.report(tmp_path, hostile)
    page.value("""for (let node; node = all('.opener[aria-expanded="false"]')[0];) node.click()""")
    assert not page.texts("main img, main script")
    assert {"</script><script>alert(1)//", "<img src=x onerror=alert(1)>",
            r"new\x0aline\x0d"} <= {row["Type"] for row in page.rows("#data-rows")}
    assert len(page.texts("#data-rows td.detail")) == len(HOSTILE)
    for name in "quote\"s'", "a;b 9", "%s%n{{script}}":
        page.filter(name)
        assert ": 100 samples" in run_copied(page.copy("#selection", "report"))
    page.filter(r"new\x0aline\x0d")
    assert page.text("#samples b") == "100" and not page.texts("#selection .command")
