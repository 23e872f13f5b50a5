"""Debug info as it is shipped, typing a snapshot later, --explain, debuginfod and the cache."""
import contextlib
import ctypes
import http.server
import json
import os
import re
import resource
import shutil
import signal
import socket
import subprocess
import threading
import time

import pytest

from debug_builds import (KEYS, SOURCES, assert_typed, assert_untyped, build, build_id,
                          by_build_id, inflate, line_of, record, report, rows_of, run, split_debug)
from harness import PGBPF, pgbpf, pgbpf_json, running, samples, sampling

GCC, CLANG = ("gcc", "gcc"), ("clang", "clang")


@pytest.fixture(scope="module")
def stripped(tmp_path_factory):
    """A folder with a snapshot of a stripped program, which has moved, and its debug file."""
    folder = tmp_path_factory.mktemp("stripped")
    program = build(folder / "build")
    split_debug(program, folder / "app.debug")
    assert_untyped(record(program, "-o", folder / "run.pgbpf"))
    program.rename(folder / "app")
    return folder


def folder_with(folder, **files):
    folder.mkdir(exist_ok=True)
    for name, source in files.items():
        shutil.copy(source, folder / name)
    return folder


@pytest.mark.parametrize("compilers, flags", [
    (GCC, "-gdwarf-4"), (GCC, "-gdwarf-5 -gdwarf64"), (GCC, "-flto"), (GCC, "-static"),
    (GCC, "-gdwarf-4 -gsplit-dwarf"), (GCC, "-gsplit-dwarf -gz"),
    (GCC, "-gdwarf-4 -fdebug-types-section"), (GCC, "-ffunction-sections -Wl,--gc-sections"),
    (GCC, "-gsplit-dwarf -fdebug-types-section"),
    (GCC, "-gdwarf-4 -gsplit-dwarf -fdebug-types-section -gz"),
    (CLANG, "-gdwarf-4"), (CLANG, "-gsplit-dwarf"), (CLANG, "-flto=thin -fuse-ld=lld"),
    (CLANG, "-gsplit-dwarf=single"), (("gcc", "clang"), "-gdwarf-5"),
], ids=lambda value: value if isinstance(value, str) else "+".join(dict.fromkeys(value)))
def test_each_form_of_dwarf_gives_the_same_fields_and_lines(compilers, flags, tmp_path):
    assert_typed(record(build(tmp_path, *flags.split(), compilers=compilers)))


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections(method, stripped, tmp_path):
    run("objcopy", f"--compress-debug-sections={method}", stripped / "app.debug", tmp_path / "z")
    assert (tmp_path / "z").stat().st_size < (stripped / "app.debug").stat().st_size
    assert_typed(report(stripped / "run.pgbpf", "--debug-dir",
                        folder_with(tmp_path, app=stripped / "app")))


def test_types_that_dwz_moved_to_a_shared_file(tmp_path):
    program = build(tmp_path / "bin")
    other = shutil.copy(program, tmp_path / "other")
    shared = tmp_path / "debug" / ".dwz" / "shared.debug"
    shared.parent.mkdir(parents=True)
    run("dwz", "-m", shared, "-M", "/usr/lib/debug/.dwz/shared.debug", program, other)
    lacking = record(program, "-o", tmp_path / "run.pgbpf")
    assert "shared.debug, which was not found" in lacking.stderr
    assert not samples(rows_of(lacking), type="struct order")
    assert_typed(record(program, "--debug-dir", tmp_path / "debug"))


def test_dwo_files_that_moved_are_found_in_a_debug_dir(tmp_path):
    program = build(tmp_path / "build", "-gsplit-dwarf", f"-fdebug-prefix-map={tmp_path}/build=.")
    (tmp_path / "debug").mkdir()
    for path in (tmp_path / "build").glob("*.dwo"):
        run("objcopy", "--compress-debug-sections=zstd", path, tmp_path / "debug" / path.name)
        path.unlink()
    assert ".dwo, which is missing" in record(program).stderr
    assert_typed(record(program, "--debug-dir", tmp_path / "debug"))


def packaged(folder, compilers, version):
    program = build(folder, f"-gdwarf-{version}", "-gsplit-dwarf", compilers=compilers)
    units = list(folder.glob("*.dwo"))
    run("llvm-dwp", *units, "-o", f"{program}.dwp")
    for path in units:
        path.unlink()
    return program


@pytest.mark.parametrize("compilers, version", [(GCC, 4), (CLANG, 5)], ids=["gcc", "clang"])
def test_a_dwp_package_gives_types_or_says_that_libdw_is_too_old(compilers, version, tmp_path):
    program = packaged(tmp_path, compilers, version)
    result = record(program)
    if hasattr(ctypes.CDLL("libdw.so.1"), "dwarf_cu_dwp_section_info"):
        assert_typed(result)
        assert ".dw" not in result.stderr
    else:
        assert "takes libdw 0.191" in result.stderr
        assert_untyped(result)
        assert samples(rows_of(result), srcline=f"two_units.c:{line_of(SOURCES[0], 'the load')}")


def test_a_dwp_package_of_another_build_does_not_hide_the_dwo_files(tmp_path):
    other = packaged(tmp_path / "other", CLANG, 4)
    program = build(tmp_path, "-gsplit-dwarf")
    shutil.copy(f"{other}.dwp", tmp_path)
    assert_typed(record(program))


def test_a_debug_link_is_followed_and_checked_where_there_is_no_build_id(tmp_path):
    program = build(tmp_path, "-Wl,--build-id=none")
    debug_file = split_debug(program, tmp_path / ".debug" / "symbols", link=True)
    assert_typed(record(program))
    with debug_file.open("ab") as file:
        file.write(b"changed")
    result = record(program)
    assert_untyped(result)
    assert "from another build" in result.stderr


def test_a_debug_file_inside_the_root_of_the_process(tmp_path):
    program = build(tmp_path, "-static")
    split_debug(program, by_build_id(tmp_path / "usr/lib/debug", program))
    assert_typed(pgbpf("--source", "timer", "-F", 2000, "--format", "json", "--sort",
                       "dso,symbol,srcline,type,field,op", "--", "chroot", tmp_path, "/app", 0.4))


def record_running(*command):
    with running(*command) as process:
        return pgbpf("--source", "timer", "-F", 2000, "--user-only", *KEYS, "-d", 0.6, "-p",
                     process.pid)


def test_a_debug_file_beside_a_program_that_already_runs_in_a_chroot(tmp_path):
    program = build(tmp_path / "bin", "-static")
    split_debug(program, tmp_path / "bin" / "symbols", link=True)
    assert_typed(record_running("chroot", tmp_path, "/bin/app", 60))


def test_a_debug_file_beside_a_program_that_entered_a_chroot_itself(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "enter.h").write_text(f"""#include <unistd.h>
        __attribute__((constructor)) static void enter(void) {{ chroot("{tmp_path}/empty"); }}""")
    program = build(tmp_path, "-include", "enter.h")
    split_debug(program, tmp_path / "symbols", link=True)
    assert_typed(record_running(program, 60))


def test_a_snapshot_is_typed_later_and_keeps_its_samples(stripped, tmp_path):
    before = report(stripped / "run.pgbpf")
    assert all(row["symbol"].startswith("fn@0x") for row in rows_of(before) if row["op"] == "load")
    files = folder_with(tmp_path, any_name=stripped / "app", other_name=stripped / "app.debug")
    after = report(stripped / "run.pgbpf", "--debug-dir", files)
    assert_typed(after)
    assert samples(rows_of(after)) == samples(rows_of(before))
    assert "next" in pgbpf("type", "order", stripped / "run.pgbpf", "--debug-dir", files).stdout


def test_files_of_another_build_are_never_used(stripped, tmp_path):
    other = build(tmp_path / "other", "-Wl,--build-id=0x1234abcd")
    files = folder_with(tmp_path / "files", **{"app": other, "app.debug": stripped / "app.debug"})
    result = report(stripped / "run.pgbpf", "--debug-dir", files)
    assert_untyped(result)
    assert f"its executable and its debug file with build id {build_id(stripped / 'app')}" \
        in result.stderr
    folder_with(files, **{"app": stripped / "app", "app.debug": other})
    result = report(stripped / "run.pgbpf", "--debug-dir", files)
    assert_untyped(result)
    assert "ignored app.debug, which is from another build" in result.stderr


def test_a_debug_dir_that_does_not_exist_is_refused(stripped):
    result = pgbpf("report", stripped / "run.pgbpf", "--debug-dir", stripped / "none", status=2)
    assert "No such file" in result.stderr


def test_explain_gives_the_inlined_calls_and_the_steps(stripped):
    inputs = stripped / "run.pgbpf", "--debug-dir", stripped
    hottest = pgbpf_json("report", *inputs, "--explain", "walk_orders", "--where", "op=load",
                         "--top", 1)["locations"][0]
    assert (hottest["type"], hottest["field"]) == ("struct order", "next")
    assert [(frame["function"], frame["line"]) for frame in hottest["frames"]] == [
        ("next_order", line_of(SOURCES[0], "the load")),
        ("walk_orders", line_of(SOURCES[0], "the call"))]
    location = f"walk_orders+{hottest['symbol_offset']:#x}"
    text = pgbpf("report", *inputs, "--explain", location).stdout
    assert "offset 16, field next" in text and all(step in text for step in hottest["steps"])
    assert "no sample fell on" in pgbpf("report", *inputs, "--explain", "walk+1", status=1).stderr


def test_explain_says_when_the_binary_is_gone(stripped):
    symbol = rows_of(report(stripped / "run.pgbpf"))[0]["symbol"]
    result = pgbpf("report", stripped / "run.pgbpf", "--explain", symbol, status=1)
    assert "is missing" in result.stderr and "--debug-dir" in result.stderr


@contextlib.contextmanager
def debuginfod(tmp_path, debug_file, fault=None):
    """Serves one file, or with None never answers. Yields the environment that points there.

    A fault is an HTTP status, "cut" for a transfer that ends early, or "trickle" for a slow one.
    """
    over = threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if not debug_file:
                over.wait()
            elif self.path != f"/buildid/{build_id(debug_file)}/debuginfo":
                self.send_error(404)
            elif isinstance(fault, int):
                self.send_error(fault)
            else:
                self.send_response(200)
                self.send_header("Content-Length", debug_file.stat().st_size)
                self.end_headers()
                self.wfile.write(debug_file.read_bytes()[:2000 if fault else None])
                with contextlib.suppress(OSError):
                    while fault == "trickle" and not over.wait(0.1):
                        self.wfile.write(b"x")

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield {**os.environ, "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
                   "DEBUGINFOD_CACHE_PATH": str(tmp_path / "downloads"), "no_proxy": "127.0.0.1"}
        finally:
            over.set()
            server.shutdown()


def test_debuginfod_supplies_the_debug_file(stripped, tmp_path):
    program = shutil.copy(stripped / "app", tmp_path)
    with debuginfod(tmp_path, stripped / "app.debug") as environment:
        assert_typed(record(program, env=environment))
    assert_untyped(record(program))


def as_under_sudo(tmp_path, environment, urls, *arguments):
    """With no DEBUGINFOD_URLS, on a distribution that has no public server."""
    (tmp_path / "etc").mkdir(exist_ok=True)
    (tmp_path / "etc" / "ours.urls").write_text(urls + "\n")
    (tmp_path / "os-release").write_text("ID=unheard-of\n")
    script = """mount --bind "$0/etc" /etc/debuginfod
        mount --bind "$0/os-release" /etc/os-release; exec "$@" """
    environment = {name: text for name, text in environment.items() if name != "DEBUGINFOD_URLS"}
    return subprocess.run(["unshare", "--mount", "sh", "-ec", script, tmp_path, PGBPF,
                           *map(str, arguments)],
                          env=environment, check=True, capture_output=True, text=True)


@pytest.mark.skipif(not os.path.isdir("/etc/debuginfod"), reason="libdebuginfod is not installed")
def test_the_servers_of_etc_debuginfod_are_asked_only_with_the_option(stripped, tmp_path):
    program = shutil.copy(stripped / "app", tmp_path)
    recording = "--source", "timer", "-F", 2000, "--user-only", *KEYS
    with debuginfod(tmp_path, stripped / "app.debug") as environment:
        def command(*arguments, urls=environment["DEBUGINFOD_URLS"]):
            return as_under_sudo(tmp_path, environment, urls, *arguments)

        assert_untyped(command(*recording, "-o", tmp_path / "s", "--", program))
        assert not (tmp_path / "downloads").exists()
        later = "report", tmp_path / "s", *KEYS, "--debuginfod"
        assert "--debuginfod knows no server" in command(*later, urls="").stderr
        assert_typed(command(*later))
        assert_typed(command(*recording, "--debuginfod", "--", program))


def test_a_debuginfod_server_that_stalls_is_given_up(stripped, tmp_path):
    program = shutil.copy(stripped / "app", tmp_path)
    with debuginfod(tmp_path, None) as environment:
        result = record(program, env=environment, timeout=40)
    assert_untyped(result)
    assert result.stderr.count("debuginfod is too slow") == 1
    with debuginfod(tmp_path, stripped / "app.debug") as environment:
        assert_typed(record(program, env=environment))


def test_ctrl_c_ends_a_download(stripped, tmp_path):
    program = shutil.copy(stripped / "app", tmp_path)
    patience = {"DEBUGINFOD_TIMEOUT": "600", "DEBUGINFOD_MAXTIME": "600"}
    with debuginfod(tmp_path, stripped / "app.debug", "trickle") as environment, \
            sampling("--source", "timer", "--user-only", *KEYS, "--", program,
                     env=environment | patience) as profiler:
        assert any("sampling has ended" in line for line in profiler.stderr)
        profiler.send_signal(signal.SIGINT)
        output, errors = profiler.communicate(timeout=120)
    assert profiler.returncode == 0 and "naming was cut short" in errors
    assert samples(json.loads(output)["rows"], dso="app", type_miss="unread") >= 20


def test_variables_with_quotes_and_a_cr_name_the_same_places(stripped, tmp_path):
    program = shutil.copy(stripped / "app", tmp_path)
    with debuginfod(tmp_path, stripped / "app.debug") as environment:
        environment["XDG_CACHE_HOME"] = str(tmp_path / "cache")
        for name in "DEBUGINFOD_URLS", "DEBUGINFOD_CACHE_PATH", "XDG_CACHE_HOME":
            environment[name] = f'"{environment[name]}"\r'
        assert_typed(record(program, env=environment, cwd=tmp_path))
    assert {path.name for path in tmp_path.iterdir()} == {"app", "cache", "downloads"}


def downloading_report(stripped, tmp_path, environment):
    files = folder_with(tmp_path / "files", app=stripped / "app")
    return report(stripped / "run.pgbpf", "--debug-dir", files, env=environment)


@pytest.mark.parametrize("fault, cause", [(503, "503"), (403, "403"), ("cut", "bytes")])
def test_a_failed_download_is_told_and_tried_again(fault, cause, stripped, tmp_path):
    with debuginfod(tmp_path, stripped / "app.debug", fault) as environment:
        result = downloading_report(stripped, tmp_path, environment)
    assert_untyped(result)
    assert len(re.findall(f"debuginfod failed.*debug info: .*{cause}", result.stderr)) == 1
    with debuginfod(tmp_path, stripped / "app.debug") as environment:
        assert_typed(downloading_report(stripped, tmp_path, environment))


def test_a_server_that_is_down_is_told_and_one_that_lacks_the_file_is_not(stripped, tmp_path):
    with debuginfod(tmp_path, stripped / "app.debug", 404) as environment, socket.socket() as down:
        down.bind(("127.0.0.1", 0))
        urls = f"{environment['DEBUGINFOD_URLS']} http://127.0.0.1:{down.getsockname()[1]}"
        result = downloading_report(stripped, tmp_path, {**environment, "DEBUGINFOD_URLS": urls})
        assert re.search("debuginfod failed.*connect", result.stderr)
        assert "debuginfod" not in downloading_report(stripped, tmp_path, environment).stderr


def report_on_read_only_root(stripped, tmp_path, environment, writable):
    """Reports in a mount namespace where it can write nothing but one folder of `tmp_path`."""
    files = folder_with(tmp_path / "files", app=stripped / "app")
    for name in "home", "cache", "temporary", "other":
        (tmp_path / name).mkdir(exist_ok=True)
    script = """set -e; mount --bind "$0" "$0"
        for folder in "${0%/*}" /tmp /var/cache; do
            mount --rbind "$folder" "$folder"; mount -o remount,bind,ro "$folder"
        done; exec "$@" """
    environment = {name: value for name, value in environment.items()
                   if name not in ("XDG_CACHE_HOME", "DEBUGINFOD_CACHE_PATH")}
    environment.update(HOME=tmp_path / "home", CACHE_DIRECTORY=tmp_path / "cache",
                       TMPDIR=tmp_path / "temporary")
    return subprocess.run(["unshare", "--mount", "sh", "-c", script, tmp_path / writable, PGBPF,
                           "report", stripped / "run.pgbpf", *KEYS, "--debug-dir", files],
                          env=environment, check=True, capture_output=True, text=True)


@pytest.mark.parametrize("writable", ["home", "cache", "temporary"])
def test_downloads_go_where_they_can_be_written(writable, stripped, tmp_path):
    with debuginfod(tmp_path, stripped / "app.debug") as environment:
        assert_typed(report_on_read_only_root(stripped, tmp_path, environment, writable))
    assert list((tmp_path / writable).rglob(f"{build_id(stripped / 'app')}/debuginfo"))


def test_with_nowhere_to_write_debuginfod_says_so_and_uses_what_it_has(stripped, tmp_path):
    with debuginfod(tmp_path, stripped / "app.debug") as environment:
        result = report_on_read_only_root(stripped, tmp_path, environment, "other")
        assert "Read-only file system). Set DEBUGINFOD_CACHE_PATH" in result.stderr
        report_on_read_only_root(stripped, tmp_path, environment, "home")
    assert_typed(report_on_read_only_root(stripped, tmp_path, environment, "other"))


def cached_report(stripped, files, cache, **options):
    result = report(stripped / "run.pgbpf", "--debug-dir", files, "--verbose",
                    env={**os.environ, "XDG_CACHE_HOME": str(cache)}, **options)
    result.has_read = "/app: describing" in result.stderr
    return result


def test_the_cache_saves_the_work_and_follows_the_debug_files(stripped, tmp_path):
    files, cache = folder_with(tmp_path / "files", app=stripped / "app"), tmp_path / "cache"
    assert_untyped(cached_report(stripped, files, cache))
    folder_with(files, symbols=stripped / "app.debug")
    first, second = (cached_report(stripped, files, cache) for _ in range(2))
    assert_typed(first)
    assert first.has_read and not second.has_read and first.stdout == second.stdout
    (files / "symbols").unlink()
    assert_untyped(cached_report(stripped, files, cache))


def test_a_lack_of_memory_is_told_and_not_cached(stripped, tmp_path):
    files, cache = folder_with(tmp_path / "files", app=stripped / "app"), tmp_path / "cache"
    inflate(stripped / "app.debug", files / "app.debug", 96)
    result = cached_report(stripped, files, cache, preexec_fn=lambda: resource.setrlimit(
        resource.RLIMIT_DATA, (80 << 20, 80 << 20)))
    assert "Cannot allocate memory" in result.stderr
    assert_untyped(result)
    assert_typed(cached_report(stripped, files, cache))


def test_a_damaged_cache_is_ignored(stripped, tmp_path):
    first = cached_report(stripped, stripped, tmp_path)
    for path in (tmp_path / "pgbpf").iterdir():
        path.write_bytes(path.read_bytes().replace(b"struct order", b"struct wrong"))
    second = cached_report(stripped, stripped, tmp_path)
    assert second.has_read and json.loads(second.stdout) == json.loads(first.stdout)


def test_the_cache_is_bounded_and_deletes_only_its_own_files(stripped, tmp_path):
    folder = tmp_path / "pgbpf"
    folder.mkdir(mode=0o700)
    for age, name in enumerate([f"sites-{number:016x}" for number in range(10)] + ["notes"], 1):
        with open(folder / name, "wb") as file:
            file.truncate(10 << 20)
        os.utime(folder / name, (0, time.time() - 100 * age))
    cached_report(stripped, stripped, tmp_path)
    assert sum(path.stat().st_size for path in folder.glob("sites-*")) <= 64 << 20
    assert (folder / f"sites-{0:016x}").exists() and (folder / "notes").exists()
    assert not cached_report(stripped, stripped, tmp_path).has_read


def test_a_cache_that_others_can_write_is_not_used(stripped, tmp_path):
    (tmp_path / "pgbpf").mkdir()
    (tmp_path / "pgbpf").chmod(0o777)
    assert_typed(cached_report(stripped, stripped, tmp_path))
    assert not list((tmp_path / "pgbpf").iterdir())


def test_a_stripped_go_program_keeps_its_function_names(tmp_path):
    if not shutil.which("go"):
        pytest.skip("go is not installed")
    (tmp_path / "app.go").write_text("""package main
        import "time"
        //go:noinline
        func spin() (sum int) { for i := 0; i < 1000000; i++ { sum += i % 7 }; return }
        func main() { for began := time.Now(); time.Since(began) < time.Second / 2; { spin() } }
        """.replace("        ", ""))
    run("go", "build", "-ldflags=-s -w", "app.go", cwd=tmp_path)
    rows = rows_of(record(tmp_path / "app"))
    assert samples(rows, symbol="main.spin") >= 0.8 * samples(rows) > 0
