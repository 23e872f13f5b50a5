"""`pgbpf top`, in tmux."""
import collections
import os
import re
import resource
import shutil
import signal
import socket
import subprocess

import pytest

from deployment import eventually, own_service
from harness import (MIB, PGBPF, assert_no_sanitizer_report, needs_thp, pgbpf, pgbpf_json, running,
                     workload)
from screens import rows, shell_in_tmux

FAST = "--interval", "200ms"


@pytest.fixture
def screen(tmp_path):
    if own_service():
        pytest.skip("the cgroup of the tests would name all that they start")
    with shell_in_tmux(tmp_path) as screen:
        yield screen


@pytest.fixture(scope="module")
def busy():
    with running(workload("page_sizes.c")) as process:
        yield process.pid


def named(folder, name):
    """A busy process of that name."""
    path = os.path.join(os.fsencode(folder), name)
    shutil.copy(workload("three_homes.c"), path)
    return running(os.fsdecode(path), 600)


def save(screen):
    before = set(screen.folder.glob("*.pgbpf"))
    screen.press("w")
    path, = eventually(lambda: set(screen.folder.glob("*.pgbpf")) - before)
    screen.wait(f"saved ./{path.name}")
    return path


def reported(snapshot, keys, *conditions):
    return pgbpf_json("report", snapshot, "--sort", keys, "--top", 10000,
                      *(f"--where={condition}" for condition in conditions))["rows"]


def percent(cell):
    return 0 if cell == "-" else float(cell.strip("<>%"))


def assert_same(shown, report, key):
    """The row has the report's samples, share and page sizes."""
    mine = [row for row in report if row[key] == shown["name"]]
    weight = sum(row["weight"] for row in mine)
    assert int(shown["Samples"].replace(",", "")) == sum(row["samples"] for row in mine) > 0
    assert percent(shown["Time"]) == pytest.approx(
        100 * weight / sum(row["weight"] for row in report), abs=1)
    if key != "service":
        for title, size in ("4K", 4096), ("2M", 2 * MIB), ("?", None):
            assert percent(shown.get(title, "-")) == pytest.approx(
                100 * sum(row["weight"] for row in mine if row["page_size"] == size) / weight,
                abs=1)


def by_name(text):
    return {row["name"]: row for row in rows(text)}


@needs_thp
@pytest.mark.sanitized
def test_each_level_has_the_numbers_of_its_snapshot(screen, busy):
    screen.start("-p", busy, *FAST, "--window", "20s")
    screen.wait(r"^> +100% .* page_sizes")
    screen.press("Enter")
    types = "struct order", "struct level", "struct node", "struct account"
    screen.wait(r"(?s)\d,\d\d\d samples" + "".join(f"(?=.*{name})" for name in types))
    screen.press("p")
    screen.wait("PAUSED")
    data = by_name(screen.wait("^Data of page_sizes"))
    snapshot = save(screen)
    report = reported(snapshot, "type,page_size", "service=page_sizes")
    for name in types:
        assert_same(data[name], report, "type")
    assert sum(int(row["Samples"].replace(",", "")) for row in data.values()) \
        == sum(row["samples"] for row in report)
    assert percent(data["struct order"]["4K"]) > 90
    assert data["struct order"]["Locality"] == "scattered"

    screen.press("/")
    screen.type("ORDER")
    assert [row["name"] for row in rows(screen.wait('with "ORDER"'))] == ["struct order"]
    screen.press("Enter")
    fields = by_name(screen.wait("^Fields of page_sizes > struct order"))
    for name in "qty", "price":
        assert_same(fields[name], reported(snapshot, "field,page_size", "type=order"), "field")

    screen.press("/")
    screen.type("qty")
    screen.press("Enter")
    code = rows(screen.wait("^Code of page_sizes > struct order > qty"))[0]
    line = reported(snapshot, "symbol,srcline", "type=order", "field=qty")[0]
    assert code["name"] == f"read_orders at {line['srcline']}"
    assert code["Samples"] == f"{line['samples']:,}"

    screen.press("Left", "Left", "Left")
    text = screen.wait("^Services")
    service, = rows(text)
    whole = pgbpf_json("report", snapshot, "--sort", "service")
    assert_same(service, whole["rows"], "service")
    assert f"{whole['samples']:,} samples" in text
    assert float(service["Cores"]) == pytest.approx(whole["weight"] / whole["duration_ns"],
                                                    abs=0.006)
    own = collections.Counter()
    for row in reported(snapshot, "page_size", "mapping!=[kernel]", "page_size!=null"):
        own[row["page_size"]] += row["weight"]
    known = 100 - percent(service.get("?", "-"))
    assert percent(service["4K"]) == pytest.approx(known * own[4096] / own.total(), abs=2)

    screen.press("=")
    screen.type("page_size=4K")
    service, = rows(screen.wait("^Services where page_size=4K"))
    assert_same(service, reported(snapshot, "service", "page_size=4K"), "service")
    screen.press("=")
    screen.type("page_sise=4K")
    screen.wait("unknown key.*page_size")

    first = snapshot.read_bytes()
    assert save(screen) != snapshot and snapshot.read_bytes() == first
    process, = pgbpf_json("advise", snapshot)["processes"]
    assert process["resident_bytes"] > 500 * MIB
    screen.press("q")
    assert screen.status() == 0


def test_the_selection_stays_on_its_row_as_the_window_slides(screen, tmp_path):
    with named(tmp_path, b"alpha") as alpha, named(tmp_path, b"beta") as beta:
        screen.start("-p", f"{alpha.pid},{beta.pid}", *FAST)
        screen.wait(r"(?s)(?=.* alpha  )(?=.* beta  )")
        screen.press("s", "s", "s", "s")
        screen.wait("by name")
        screen.press("Home")
        screen.press("s")
        screen.wait(r"(?s)by share.*^>[^\n]* alpha ")
        alpha.send_signal(signal.SIGSTOP)
        text = screen.wait(r"^> +- .* alpha ")
        assert [(row["name"], row["Time"]) for row in rows(text)] \
            == [("beta", "100%"), ("alpha", "-")]
        alpha.send_signal(signal.SIGCONT)
        beta.send_signal(signal.SIGSTOP)
        text = screen.wait(r"(?s) 1/1 by share.*^> +100% [^\n]* alpha ")
        assert [row["name"] for row in rows(text)] == ["alpha"]
        for process in beta, alpha:
            process.kill()
            process.wait()
        screen.wait(r"(?s)ENDED.*have ended")
    assert reported(save(screen), "service")[0]["service"] == "alpha"
    screen.press("q")
    assert screen.status() == 0


def test_a_snapshot_has_the_memory_of_a_process_that_woke_late(screen, tmp_path):
    with named(tmp_path, b"late") as late:
        late.send_signal(signal.SIGSTOP)
        screen.start("-p", late.pid, *FAST, "--window", "30s")
        screen.wait(r"^pgbpf top: the [\d.]+ s")
        late.send_signal(signal.SIGCONT)
        screen.wait(r", (\d+,\d|[2-9])\d\d samples")
        process, = pgbpf_json("advise", save(screen))["processes"]
    assert process["resident_bytes"]


def test_code_with_few_samples_in_each_interval_gets_a_locality(screen, busy):
    screen.start("-p", busy, "--interval", "100ms", "--freq", 79, "--window", "500ms")
    screen.wait("^> .* page_sizes")
    screen.press("Enter")
    screen.wait(r"struct node .* scattered")


def test_code_with_no_name_can_be_the_hottest(screen):
    with running(workload("jitted.c"), "none", 600) as process:
        screen.start("-p", process.pid, *FAST)
        screen.wait("^> .* jitted")
        screen.press("Enter")
        screen.wait(r"(?s)^Data of.*Hottest in\n.*  \(unknown\) in \[jit\]$")


@pytest.mark.sanitized
@pytest.mark.threaded
def test_every_page_survives_every_size(screen, busy):
    screen.start("-p", busy, *FAST, "--window", "10s")
    screen.wait("^> .* page_sizes")
    screen.press("Enter")
    screen.wait("struct order")
    for size in (1, 1), (2, 7), (5, 3), (200, 2), (13, 6), (40, 10), (400, 100):
        screen.resize(*size)
        screen.press("End", "c", "PageDown", "i", "End", "?", "m", "m", "Left", "/", "é", "BSpace",
                     "Enter", "=", "Enter", "Home", "s")
    screen.resize(80, 24)
    # A frame for the size before may still be on its way, and it wraps.
    text = screen.wait(r"(?s)\Apgbpf top[^\n]*\nData of page_sizes.*struct order.*"
                       r"^Enter open[^\n]{64}q quit$")
    assert len(text.splitlines()) == 24 and text.splitlines()[-1].endswith("q quit")
    assert {"4K", "Locality"} <= set(rows(text)[0])
    screen.press("q")
    assert screen.status() == 0
    assert_no_sanitizer_report(screen.text())


@pytest.mark.parametrize("environment, shown", [
    ("", r"\x1b[2J\xff%n世界"),
    ("LC_ALL=C TERM=vt100", r"\x1b[2J\xff%n\xe4\xb8\x96\xe7\x95\x8c"),
    ("NO_COLOR=1", r"\x1b[2J\xff%n世界"),
], ids=["colour", "ascii", "no-colour"])
def test_a_name_stays_text_and_can_be_read_whole(screen, tmp_path, environment, shown):
    modes = screen.modes()
    screen.resize(80, 24)
    with named(tmp_path, b"\x1b[2J\xff%n" + "世界".encode()) as process:
        screen.start("-p", process.pid, *FAST, "--window", "10s", before=environment)
        screen.wait("^" + re.escape(shown))
        screen.press("Enter")
        screen.wait(r"^Data of.*/(\d\d+|[2-9]) by")
        screen.press("p", "Down")  # the selected row has no colour
        text = screen.wait(r"PAUSED.*\n.*Data of.*\D(\d\d+|[2-9])/\d+ by", "-e")
        assert bool(re.search(r"\x1b\[3[0-7]m", text)) == (not environment)
        screen.resize(16, 24)
        screen.press("Left", "i")
        narrow = screen.wait(r"^Samples:")
        assert shown in re.sub(r"\n  ", "", narrow)
        assert (text + narrow).isascii() == ("vt100" in environment)
        screen.resize(80, 24)
        screen.press("q", "q")
        assert screen.status() == 0
    assert screen.modes() == modes


def run_out_of_memory(screen):
    resource.prlimit(screen.top_pid(), resource.RLIMIT_AS, (1, 1))


@pytest.mark.parametrize("end, status", [
    ("q", 0), ("C-c", 0), (signal.SIGTERM, 0), (signal.SIGHUP, 0),
    (signal.SIGSEGV, 139), (signal.SIGABRT, 134), ("C-\\", 131), (run_out_of_memory, 1),
])
def test_the_screen_is_restored_and_messages_are_kept(screen, busy, end, status):
    modes = screen.modes()
    (screen.folder / "gone").mkdir()
    screen.start("-p", busy, *FAST, "--window", "30s", "--output-dir", "gone")
    screen.wait("^> .* page_sizes")
    assert screen.modes() != modes
    (screen.folder / "gone").rmdir()
    screen.press("w")
    text = screen.wait("^pgbpf: error: cannot write gone/")
    assert text.startswith("pgbpf top: the") and text.rstrip().endswith("q quit")
    if callable(end):
        end(screen)
    elif isinstance(end, str):
        screen.press(end)
    else:
        os.kill(screen.top_pid(), end)
    assert screen.status() == status
    assert screen.modes() == modes
    assert "pgbpf: error: cannot write gone/" in screen.text()
    assert screen.text().count("error: out of memory") == (end is run_out_of_memory)
    assert "q quit" not in screen.text()


@pytest.mark.sanitized
def test_a_flood_of_messages_is_bounded_and_stays_text(screen, busy):
    screen.start("-p", busy, *FAST)
    screen.wait("^> .* page_sizes")
    with open(f"/proc/{screen.top_pid()}/fd/2", "w") as errors:
        errors.writelines(f"message {number}\n" for number in range(20000))
        errors.write("again\n" * 100 + "\x1b[2Jlast\n")
    assert screen.wait(r"^\\x1b\[2Jlast$").startswith("pgbpf top: the")
    screen.press("m")
    screen.wait(r"^message 19999\nagain\n\\x1b\[2Jlast$")
    screen.press("Home")
    screen.wait(r"earlier messages were dropped.*\nmessage 1\d{4}$")
    screen.press("q", "q")
    assert screen.status() == 0


def test_it_can_be_suspended(screen, busy):
    modes = screen.modes()
    screen.start("-p", busy, *FAST, "--window", "30s")
    screen.wait("^> .* page_sizes")
    taken = screen.modes()
    screen.press("C-z")
    assert screen.status() == 128 + signal.SIGTSTP
    assert screen.modes() == modes
    screen.resize(90, 20)
    screen.type("fg")
    text = screen.wait(r"(?s)^> .* page_sizes.*q quit$")
    assert len(text.splitlines()[19]) == 90 and screen.modes() == taken
    screen.press("Enter")
    screen.wait("^Data of")
    screen.press("q")
    assert screen.status() == 0
    assert screen.modes() == modes


def test_it_ends_with_its_terminal_even_with_no_signal(busy):
    ours, its = os.openpty()
    with subprocess.Popen([PGBPF, "top", "-p", str(busy)], stdin=its, stdout=its,
                          env={**os.environ, "TERM": "vt100"}, start_new_session=True) as top:
        try:
            os.close(its)
            os.read(ours, 1)
            os.close(ours)
            assert top.wait(60) == 0
        finally:
            top.kill()


def test_keys_answer_while_naming_waits(screen):
    with socket.create_server(("127.0.0.1", 0)) as silent, \
            running(workload("three_homes.c", "-g0"), 600) as process:
        screen.start("-p", process.pid, *FAST,
                     before=f"DEBUGINFOD_URLS=http://127.0.0.1:{silent.getsockname()[1]} "
                            "no_proxy=127.0.0.1 DEBUGINFOD_TIMEOUT=600 DEBUGINFOD_MAXTIME=600")
        screen.wait("NAMING")
        screen.press("?")
        screen.wait(r"(?s)NAMING.*Select a row")
        screen.press("q", "q")
        assert screen.status() == 0
    assert "pgbpf: " not in screen.text()


@pytest.mark.parametrize("term, status, message", [
    ("", 2, "TERM is not set"),
    ("dumb", 2, "cannot move its cursor"),
    ("no-such-terminal", 1, "no description here.*ncurses-base"),
])
def test_a_terminal_that_cannot_serve_is_refused(term, status, message):
    ours, its = os.openpty()
    result = subprocess.run([PGBPF, "top", "--verbose"], stdin=its, stdout=its, text=True,
                            stderr=subprocess.PIPE, env={**os.environ, "TERM": term}, timeout=60)
    os.close(ours)
    os.close(its)
    assert result.returncode == status and re.search(message, result.stderr)
    assert "sampling has begun" not in result.stderr


@pytest.mark.parametrize("arguments, status, message", [
    ((), 2, "needs a terminal.*ssh -t"),
    (("--interval", "1ms"), 2, "100ms to 1m"),
    (("--window", "1s"), 2, "1 to 150 intervals of 2 s"),
    (("--window", "1h"), 2, "1 to 150 intervals of 2 s"),
    (("--output-dir", "/no/such/folder"), 1, "Create its directory"),
])
def test_bad_use_is_refused_before_sampling(arguments, status, message):
    result = pgbpf("top", "--verbose", *arguments, status=status)
    assert re.search(message, result.stderr) and not result.stdout
    assert "sampling has begun" not in result.stderr


def test_an_error_at_the_start_is_printed(screen):
    screen.start("--cgroup", "/no/such/cgroup")
    screen.wait("^pgbpf: error: .*/no/such/cgroup")
    assert screen.status() != 0
