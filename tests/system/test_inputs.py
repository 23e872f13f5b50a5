"""Folders, times and variables, as people give them."""
import gzip
import lzma
import os
import shutil
import subprocess
import zlib
from pathlib import Path

import pytest

from harness import PGBPF, pgbpf, pgbpf_json
from snapshots import START, edit_snapshot, shop_snapshot, write_snapshot

pytestmark = pytest.mark.sanitized


def left_out(report):
    return {group["reason"]: [os.path.basename(file["path"]) for file in group["first"]]
            for group in report["left_out"]}


def test_a_gzipped_snapshot_reads_as_the_plain_one(tmp_path):
    plain = shop_snapshot(tmp_path / "a.pgbpf")
    wanted, packed = pgbpf("report", plain).stdout, gzip.compress(plain.read_bytes())
    plain.unlink()
    (tmp_path / "a.pgbpf.gz").write_bytes(packed)
    assert pgbpf("report", tmp_path).stdout == wanted
    assert pgbpf("report", tmp_path / "a.pgbpf.gz").stdout == wanted
    assert subprocess.check_output([PGBPF, "report", "-"], input=packed).decode() == wanted


def claiming_2_gib(whole):
    return gzip.compress(whole[:28] + (1 << 19).to_bytes(4, "big") + whole[32:])


@pytest.mark.parametrize("pack, said", [
    (lambda whole: gzip.compress(whole)[:-200], "gzip data is damaged"),
    (lambda whole: gzip.compress(whole)[:7], "gzip data is damaged"),
    (lambda whole: gzip.compress(whole)[:-8] + bytes(4) + b"\xff" * 4, "gzip data is damaged"),
    (lambda whole: gzip.compress(whole) * 2, "several parts"),
    (lambda whole: gzip.compress(whole[:5000]), "cut short at 5000"),
    (lambda whole: gzip.compress(b""), "holds no pgbpf snapshot"),
    (lambda whole: gzip.compress(b"PERFILE2" + whole), "perf recording"),
    (claiming_2_gib, "larger than a snapshot may be"),
    (lzma.compress, "compressed with xz"),
    (zlib.compress, "not a pgbpf snapshot"),
])
def test_a_compressed_file_that_cannot_be_read_has_its_cause(tmp_path, pack, said):
    path = shop_snapshot(tmp_path / "a.pgbpf")
    path.write_bytes(pack(path.read_bytes()))
    assert said in pgbpf("report", path, status=1).stderr


@pytest.mark.parametrize("sources, unit, odd", [
    ("faults timer timer", "cpu-time", ["0.pgbpf"]),
    ("timer timer faults", "cpu-time", ["2.pgbpf"]),
    ("timer faults pebs faults", "faults", ["0.pgbpf", "2.pgbpf"]),
    ("faults pebs", "accesses", ["0.pgbpf"]),
    ("pebs faults", "accesses", ["1.pgbpf"]),
])
def test_a_folder_is_reported_in_its_commonest_unit(tmp_path, sources, unit, odd):
    for number, source in enumerate(sources.split()):
        shop_snapshot(tmp_path / f"{number}.pgbpf", source=source)
    report = pgbpf_json("report", tmp_path)
    assert (report["unit"], left_out(report)) == (unit, {"other-unit": odd})
    assert report["samples"] == 1000 * (len(sources.split()) - len(odd))
    assert f"{odd[0]}: it counts" in pgbpf("report", tmp_path).stdout
    for command in ["advise"], ["type", "order"]:
        assert pgbpf(*command, tmp_path).stderr.count(f"{odd[0]}: it counts") == 1


def test_only_snapshots_in_the_period_choose_the_unit(tmp_path):
    for hour, source in enumerate(["timer", "timer", "faults"]):
        shop_snapshot(tmp_path / f"{hour}.pgbpf", source=source, start=START + 3600 * hour)
    report = pgbpf_json("report", tmp_path, "--since", START + 7200)
    assert report["unit"] == "faults"
    assert left_out(report) == {"outside-period": ["0.pgbpf", "1.pgbpf"]}


@pytest.mark.threaded
def test_all_that_a_folder_does_not_give_is_named(tmp_path):
    day, deep = tmp_path / "day", tmp_path.joinpath("day", *"123456789")
    for folder in deep, day / ".old", tmp_path / "elsewhere":
        folder.mkdir(parents=True)
        shop_snapshot(folder / "a.pgbpf")
    shop_snapshot(deep.parent / "a.pgbpf")
    (day / "link").symlink_to(tmp_path / "elsewhere")
    (day / "gone.pgbpf").symlink_to("nothing")
    for name in ".b.pgbpf", "b.pgbpf.xz", "notes.txt", "perf.data":
        (day / name).write_text("x")
    report, text = pgbpf_json("report", day), pgbpf("report", day)
    assert report["snapshots"] == 1 and left_out(report) == {
        "unreadable": ["gone.pgbpf"], "other-name": [".b.pgbpf", "b.pgbpf.xz", "perf.data"],
        "not-searched": [".old", "9", "link"]}
    for names in left_out(report).values():
        assert all(f"/{name}: " in text.stdout and f"/{name}: " in text.stderr for name in names)


@pytest.mark.threaded
@pytest.mark.parametrize("command", [["advise"], ["c2c"], ["type", "order"], ["promote"]])
def test_each_command_says_what_it_left_out_as_report_does(tmp_path, command):
    boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    edit_snapshot(shop_snapshot(tmp_path / "a.pgbpf"), f"""
        INSERT INTO raw_names SELECT max(id) + 1, '{boot_id}' FROM raw_names;
        ALTER TABLE raw_runs ADD boot_id;
        UPDATE raw_runs SET boot_id = (SELECT max(id) FROM raw_names)""")
    (tmp_path / "b.pgbpf").touch()
    assert pgbpf_json(*command, tmp_path)["left_out"] == pgbpf_json("report", tmp_path)["left_out"]
    assert pgbpf(*command, tmp_path).stdout.endswith(
        f"Left out: 1 file that cannot be read.\n  {tmp_path}/b.pgbpf: it is empty\n")


def test_diff_says_what_it_left_out_of_both_sides(tmp_path):
    sides = tmp_path / "old", tmp_path / "new"
    for side in sides:
        side.mkdir()
        shop_snapshot(side / "a.pgbpf")
        (side / f"{side.name}.pgbpf").touch()
    assert left_out(pgbpf_json("diff", *sides)) == {"unreadable": ["old.pgbpf", "new.pgbpf"]}
    result = pgbpf("diff", *sides)
    assert "Left out: 2 files" in result.stdout and result.stderr.count("skipped") == 2


def test_thousands_that_are_left_out_take_a_few_lines(tmp_path):
    shop_snapshot(tmp_path / "good.pgbpf")
    for number in range(2000):
        (tmp_path / f"{number}.pgbpf").touch()
    result = pgbpf("report", tmp_path)
    assert "Left out: 2,000 files that cannot be read" in result.stdout
    assert result.stdout.count("it is empty") == 3 and len(result.stderr.splitlines()) == 11
    assert pgbpf("report", "-v", tmp_path).stderr.count("it is empty") == 2000
    [group] = pgbpf_json("report", tmp_path)["left_out"]
    assert (group["count"], len(group["first"])) == (2000, 10)


def test_a_copy_counts_once(tmp_path):
    for name in "a.pgbpf", "b.pgbpf":
        pgbpf("-q", "--source", "faults", "-o", tmp_path / name, "--", "true")
    before = pgbpf_json("report", tmp_path)
    shutil.copy(tmp_path / "a.pgbpf", tmp_path / "c.pgbpf")
    (tmp_path / "b.pgbpf.gz").write_bytes(gzip.compress((tmp_path / "b.pgbpf").read_bytes()))
    after = pgbpf_json("report", tmp_path)
    assert (after["snapshots"], after["samples"]) == (2, before["samples"])
    assert left_out(after) == {"copy": ["b.pgbpf.gz", "c.pgbpf"]}


@pytest.mark.parametrize("since", ["20260102", START + 86400, "2026/01/02 00:00 UTC"])
def test_a_date_is_not_taken_for_seconds(tmp_path, since):
    for day in range(3):
        write_snapshot(tmp_path / f"{day}.pgbpf", [dict(samples=10**day)],
                       start=START + 86400 * day)
    report = pgbpf_json("report", tmp_path, "--since", since, env={**os.environ, "TZ": "UTC"})
    assert report["samples"] == 110


@pytest.mark.parametrize("option, value, said", [
    ("--since", "6M", "minutes or months"),
    ("--step", "1M", "minutes or months"),
    ("--since", "1y", "Give days"),
    ("--since", "2026", "could be a date"),
    ("--until", "01/02/2026", "year first"),
    ("--until", "09:00 CST", "offset"),
    ("--output", "report.txt\r", "carriage return"),
    ("--output", "~/report.txt", "expanded the ~"),
])
def test_what_is_unclear_is_refused_with_its_cause(tmp_path, option, value, said):
    assert said in pgbpf("report", tmp_path, f"{option}={value}", status=2, cwd=tmp_path).stderr


def agent(folder, status=0, **variables):
    return pgbpf("agent", "-d", 0.01, "-p", os.getpid(), status=status, cwd=folder,
                 env={**os.environ, "PGBPF_OUTPUT_DIR": "saved", **variables})


@pytest.mark.parametrize("form", ["{}\r", ' "{}" \r', "'{}'"])
def test_a_variable_loses_its_quotes_and_line_end(tmp_path, form):
    values = dict(PGBPF_OUTPUT_DIR="my day", PGBPF_HOST="web9", PGBPF_KEEP="7d",
                  PGBPF_MAX_SIZE="2Gi", PGBPF_USER_ONLY="True", PGBPF_TEXTFILE="")
    agent(tmp_path, **{name: form.format(value) for name, value in values.items()})
    assert os.listdir(tmp_path) == ["my day"] and list(tmp_path.glob("my day/web9-2*.pgbpf"))


@pytest.mark.parametrize("name, value, said", [
    ("PGBPF_KEEEP", "7d", "Did you mean 'PGBPF_KEEP'?"),
    ("PGBPF_MAXSIZE", "2G", "Did you mean 'PGBPF_MAX_SIZE'?"),
    ("pgbpf_keep", "7d", "Did you mean 'PGBPF_KEEP'?"),
    ("PGBPF_NOCACHE", "1", "Did you mean 'PGBPF_NO_CACHE'?"),
    ("PGBPF_NO_CACHE", "maybe", "takes 1 or 0"),
    ("PGBPF_OUTPUT_DIR", "saved # a week", "a comment"),
    ("PGBPF_OUTPUT_DIR", '"saved', "stray quote"),
    ("PGBPF_OUTPUT_DIR", "$HOME/saved", "expanded"),
    ("PGBPF_OUTPUT_DIR", "~/saved", "expanded"),
])
def test_a_wrong_variable_is_refused_with_its_cause(tmp_path, name, value, said):
    assert said in agent(tmp_path, status=2, **{name: value}).stderr
    assert not os.listdir(tmp_path)


def test_the_variables_of_kubernetes_are_harmless_and_other_strangers_are_named(tmp_path):
    endings = """SERVICE_HOST SERVICE_PORT SERVICE_PORT_METRICS PORT PORT_9742_TCP
        PORT_9742_TCP_PROTO PORT_9742_TCP_PORT PORT_9742_TCP_ADDR""".split()
    injected = {f"{service}_{ending}": "tcp://127.0.0.1:9742" for ending in endings
                for service in ("PGBPF", "PGBPF_AGENT", "PGBPF_HOST")}
    errors = agent(tmp_path, PGBPF_BUILD="build", PGBPF_RETENTION="7d", **injected).stderr
    assert errors.count("PGBPF_") == 1 and "PGBPF_RETENTION is ignored" in errors


def test_the_calibration_is_sought_in_the_folder_that_was_meant(tmp_path):
    (tmp_path / "pgbpf-calibration.json").write_text("{")
    result = pgbpf("-q", "--", "true", env={**os.environ, "XDG_CACHE_HOME": f'"{tmp_path}"\r'})
    assert f"ignoring {tmp_path}/pgbpf-calibration.json" in result.stderr


@pytest.mark.parametrize("value, is_used", [("0", True), ("Off\r", True), ('"yes"', False)])
def test_the_cache_is_off_only_for_a_yes(tmp_path, value, is_used):
    pgbpf("-q", "--source", "faults", "--", "true",
          env={**os.environ, "XDG_CACHE_HOME": str(tmp_path), "PGBPF_NO_CACHE": value})
    assert (tmp_path / "pgbpf").exists() == is_used


def test_a_file_with_several_runs_is_one_snapshot(tmp_path):
    edit_snapshot(shop_snapshot(tmp_path / "a.pgbpf"), """
        CREATE TEMP TABLE later AS SELECT * FROM raw_runs;
        UPDATE later SET id = id + 1, start_unix_ns = start_unix_ns + duration_ns;
        INSERT INTO raw_runs SELECT * FROM later""")
    shop_snapshot(tmp_path / "b.pgbpf")
    assert pgbpf_json("report", tmp_path)["snapshots"] == 2
    assert pgbpf("report", tmp_path).stdout.startswith("2 snapshots")
