"""`pgbpf annotate`: instructions, their samples and data, and the sources that it may read."""
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import WORKLOADS, pgbpf, pgbpf_json
from snapshots import edit_snapshot, write_snapshot

pytestmark = pytest.mark.sanitized
WAIT = "return parcel->weight; /* the wait */"
STRANGER = 54321


def build(folder, *flags, compiler="gcc"):
    subprocess.run([compiler, "-O2", "-g", *flags, "src/annotated.c", "-o", "app"], cwd=folder,
                   check=True)


def record(folder, *flags, compiler="gcc"):
    (folder / "src").mkdir()
    source = Path(shutil.copy(WORKLOADS / "annotated.c", folder / "src"))
    build(folder, *flags, compiler=compiler)
    pgbpf("-q", "-F", 4000, "-o", folder / "app.pgbpf", "--", folder / "app", 2_000_000)
    return SimpleNamespace(folder=folder, source=source, binary=folder / "app",
                           snapshot=folder / "app.pgbpf")


@pytest.fixture(scope="module")
def recorded():
    """In a folder that any user may enter, with a copy to restore it from."""
    with tempfile.TemporaryDirectory() as top:
        os.chmod(top, 0o755)
        (Path(top) / "build").mkdir()
        made = record(Path(top) / "build")
        shutil.copytree(made.folder, Path(top) / "kept")
        yield made


@pytest.fixture
def app(recorded):
    shutil.rmtree(recorded.folder)
    shutil.copytree(recorded.folder.with_name("kept"), recorded.folder)
    return recorded


def functions(name, snapshot, *options):
    return pgbpf_json("annotate", name, snapshot, *options)["functions"]


def text_of(name, snapshot, *options):
    return " ".join(pgbpf("annotate", name, snapshot, *options, timeout=60).stdout.split())


def heaviest(function):
    return max(function["instructions"], key=lambda insn: insn["samples"])


def source_miss(app, *options):
    function, = functions("weigh", app.snapshot, *options)
    return function["files"][0]["source_miss"]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_load_that_waited_has_the_share_and_the_data(compiler, tmp_path):
    app = record(tmp_path, compiler=compiler)
    function, = functions("weigh", app.snapshot)
    insns, load = function["instructions"], heaviest(function)
    assert (load["op"], load["type"], load["field"]) == ("load", "struct parcel", "weight")
    assert load["percent"] > 50 and load["page_size"] and load["locality"] == "scattered"
    assert [frame["function"] for frame in load["frames"]] == ["weight_of", "weigh"]
    assert [line["text"] for line in function["lines"] if line["line"] == load["line"]] == \
        [f"\t{WAIT}"]
    assert (insns[0]["symbol"], insns[0]["symbol_offset"]) == ("weigh", 0)
    never = [insn for insn in insns if insn["field"] == "returns"]
    assert len(never) == 64 and not any(insn["samples"] for insn in never)
    assert compiler != "gcc" or {insn["symbol"] for insn in never} == {"weigh.cold"}
    assert any(insn["text"].split()[-1].startswith("complain") for insn in insns)

    rows = pgbpf_json("report", app.snapshot, "--sort", "symbol", "--where", "symbol=weigh")["rows"]
    assert rows[0]["samples"] == function["samples"] == sum(
        insn["samples"] + (insn["before"] or {"samples": 0})["samples"] for insn in insns)


def test_text_folds_what_is_cold(app):
    short, whole = text_of("weigh", app.snapshot), text_of("weigh", app.snapshot, "--all")
    assert f"{WAIT} [weight_of, inlined at annotated.c:32]" in short
    assert "--all shows" in short and short.count("struct parcel.returns") < 8
    assert "--all shows" not in whole and whole.count("struct parcel.returns") == 64
    assert "newer" not in short


def test_an_inlined_function_has_only_its_own_instructions(app):
    function, = functions("weight_of", app.snapshot)
    assert (function["inlined"], function["symbol"]) == ("weight_of", "weigh")
    assert heaviest(function)["field"] == "weight" and len(function["instructions"]) < 8


def test_functions_of_one_name_stay_apart(tmp_path):
    for unit in "one", "two":
        (tmp_path / f"{unit}.c").write_text(f"""
            static volatile long {unit}_count;
            static __attribute__((noinline)) void work(void) {{ while (++{unit}_count < 1 << 26); }}
            __attribute__((constructor)) void {unit}(void) {{ work(); }}
            __attribute__((weak)) int main(void) {{ return 0; }}""")
    subprocess.run(["gcc", "-O2", "-g", "one.c", "two.c", "-o", "app"], cwd=tmp_path, check=True)
    pgbpf("-q", "-F", 4000, "-o", tmp_path / "a.pgbpf", "--", tmp_path / "app")
    assert sorted((function["files"][0]["file"],
                   *{insn["variable"] for insn in function["instructions"]} - {None})
                  for function in functions("work", tmp_path / "a.pgbpf")) == \
        [("one.c", "one_count"), ("two.c", "two_count")]
    assert "And 1 more with that name" in text_of("work", tmp_path / "a.pgbpf", "--top", 1)


def test_swapped_operands_are_pointed_out(tmp_path):
    assert "before the input" in pgbpf("annotate", tmp_path, "walk", status=1).stderr


def test_names_and_filters_that_find_nothing_say_why(app):
    assert "Did you mean 'weigh'?" in pgbpf("annotate", "wiegh", app.snapshot, status=1).stderr
    assert "--where leaves out" in pgbpf("annotate", "weigh", app.snapshot, "--where", "comm=x",
                                         status=1).stderr
    function, = functions("weigh.cold+0x10", app.snapshot, "--where", "field=weight")
    assert {insn["field"] for insn in function["instructions"] if insn["samples"]} == {"weight"}


NAMES = ["add", "add.isra.0", "shop::Cart<std::pair<int, long> >::add",
         "shop::Cart<int>::operator<",
         "shop::Cart<int>::operator()", "shop::name[abi:cxx11]", "(anonymous namespace)::probe",
         "<shop::Till as core::ops::Drop>::drop", "example.com/shop.(*Queue[go.shape.int]).push",
         "main.cold", "__memcpy_avx_unaligned_erms", "fn@0x11d0"]


@pytest.mark.parametrize("typed, meant", [
    ("add", [0, 1]), ("add.isra.0", [1]), ("Cart::add", [2]), ("shop::Cart<…>::add", [2]),
    ("Cart::add(int) const", [2]), ("cart::ADD", [2]), ("Cart::operator<", [3]),
    ("operator()", [4]), ("name", [5]), ("probe", [6]), ("Till::drop", [7]), ("drop", [7]),
    ("Queue.push", [8]), ("shop.(*Queue).push", [8]), ("example…push", [8]), ("main", [9]),
    ("memcpy", [10]), ("fn@0x11d0", [11]),
])
def test_a_name_may_be_typed_as_people_know_it(typed, meant, tmp_path):
    snapshot = write_snapshot(tmp_path / "a.pgbpf", [
        dict(symbol=name, dso=f"/absent/{index}", samples=100 - index)
        for index, name in enumerate(NAMES)])
    assert [function["symbol"] for function in functions(typed, snapshot)] == \
        [NAMES[index] for index in meant]


def test_without_the_binary_the_sampled_locations_remain(app):
    kept = app.folder.with_name("kept")
    build(app.folder, "-O1")
    for miss, cause in ("other-build", "no longer the build"), ("missing", "binary is missing"):
        function, = functions("weigh", app.snapshot)
        assert function["code_miss"] == miss and heaviest(function)["field"] == "weight"
        assert not any(insn["text"] for insn in function["instructions"])
        assert cause in text_of("weigh", app.snapshot)
        assert WAIT in text_of("weigh", app.snapshot, "--debug-dir", kept)
        app.binary.unlink(missing_ok=True)


def test_a_namesake_does_not_replace_a_source_from_outside_the_build(tmp_path):
    app = record(tmp_path, f"-fdebug-prefix-map=src={tmp_path}/src",
                 f"-fdebug-prefix-map={tmp_path}=/build")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "annotated.c").write_text("another file\n" * 50)
    assert WAIT in text_of("weigh", app.snapshot, "--source-dir", tmp_path / "mine")
    app.source.unlink()
    assert "another file" in text_of("weigh", app.snapshot, "--source-dir", tmp_path / "mine")


def test_a_binary_with_no_build_id_must_be_unchanged(tmp_path):
    app = record(tmp_path, "-Wl,--build-id=none")
    assert functions("weigh", app.snapshot)[0]["code_miss"] is None
    build(tmp_path, "-Wl,--build-id=none")
    assert functions("weigh", app.snapshot)[0]["code_miss"] == "other-build"


def test_stripped_code_has_instructions_and_mappings(tmp_path):
    app = record(tmp_path, "-s")
    name = pgbpf_json("report", app.snapshot, "-s", "symbol", "--where", "dso=app")["rows"][0]
    function, = functions(name["symbol"], app.snapshot)
    assert (heaviest(function)["op"], heaviest(function)["data"]) == ("load", "[anon]")
    assert "No source" in text_of(name["symbol"], app.snapshot)


def test_the_kernel_is_read_until_it_reboots_and_jit_code_never(app):
    name = pgbpf_json("report", app.snapshot, "-s", "symbol", "--where", "dso=[kernel]",
                      "--where", "symbol!=null")["rows"][0]["symbol"]
    function = functions(name, app.snapshot)[0]
    assert function["code_miss"] is None and all(insn["text"] for insn in function["instructions"])
    edit_snapshot(app.snapshot, "UPDATE raw_runs SET boot_id = kernel")
    assert "until it reboots" in text_of(name, app.snapshot)
    edit_snapshot(app.snapshot, "UPDATE raw_images SET kind = 2")
    assert "only in the process's memory" in text_of("weigh", app.snapshot)


def test_moved_and_changed_sources(app):
    moved = app.source.parent.rename(app.folder / "elsewhere")
    assert source_miss(app) == "missing" and "--source-dir" in text_of("weigh", app.snapshot)
    assert WAIT in text_of("weigh", app.snapshot, "--source-dir", moved)

    moved.rename(app.source.parent)
    lines = app.source.read_bytes().replace(b"the wait", b"\x1b[2J\xff").splitlines()
    app.source.write_bytes(b"\r\n".join(lines[:20]))
    text = text_of("weigh", app.snapshot)
    assert "newer than the binary" in text and r"/* \x1b[2J\xff */ [weight_of" in text


@pytest.mark.parametrize("make", [
    os.mkfifo, lambda path: path.symlink_to("/dev/zero"),
    lambda path: path.symlink_to("/proc/version"),
])
def test_only_regular_files_are_sources(app, make):
    app.source.unlink()
    make(app.source)
    assert source_miss(app) == "not-text"


def test_root_reads_no_source_that_the_binarys_owner_cannot(app):
    folder = app.source.parent
    os.chown(app.binary, STRANGER, STRANGER)
    assert source_miss(app) is None
    for closed, mode in (app.source, 0o640), (folder, 0o750):
        closed.chmod(mode)
        assert source_miss(app) == source_miss(app, "--source-dir", app.folder) == "denied"
        assert WAIT not in text_of("weigh", app.snapshot)
        os.chown(closed, STRANGER, 0)
        assert source_miss(app) is None


def test_a_strangers_debug_file_counts_as_their_binary(app):
    debug = app.folder / "app.debug"
    for options in (["--only-keep-debug", app.binary, debug],
                    ["--strip-debug", f"--add-gnu-debuglink={debug}", app.binary]):
        subprocess.run(["objcopy", *options], check=True)
    app.folder.chmod(0o700)
    assert source_miss(app) is None
    os.chown(debug, STRANGER, STRANGER)
    assert source_miss(app) == "denied"


def test_roots_own_binary_shows_a_private_file_only_from_a_named_folder(app):
    app.source.chmod(0o600)
    assert source_miss(app) == "denied"
    assert source_miss(app, "--source-dir", app.folder) is None


def test_roots_own_binary_opens_no_closed_folder_but_those_that_it_is_in(app):
    app.folder.chmod(0o700)
    assert source_miss(app) is None
    closed = app.source.parent.rename(app.folder / "closed")
    app.source.parent.symlink_to(closed)
    closed.chmod(0o700)
    assert source_miss(app) == "denied"
    assert source_miss(app, "--source-dir", closed) is None


def test_a_snapshots_path_for_a_binary_opens_no_closed_folder(app):
    app.folder.chmod(0o700)
    shutil.copy("/bin/true", app.binary)
    assert source_miss(app, "--debug-dir", app.folder.with_name("kept")) == "denied"
