"""No output destroys an input or another output, or hands someone's file to the caller of sudo."""
import gzip
import os
import shlex
import shutil
import signal
import subprocess

import pytest

from harness import PGBPF, assert_no_sanitizer_report, pgbpf
from snapshots import shop_snapshot

pytestmark = pytest.mark.sanitized
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
CALLER, STRANGER = 1234, 999
SUDO = {"SUDO_UID": str(CALLER), "SUDO_GID": str(CALLER)}


@pytest.fixture
def folder(tmp_path):
    for name in "day", "debug", "bin":
        (tmp_path / name).mkdir()
    snapshot = shop_snapshot(tmp_path / "day" / "a.pgbpf")
    (tmp_path / "old.pgbpf.gz").write_bytes(gzip.compress(snapshot.read_bytes()))
    (tmp_path / "day" / "cut.pgbpf").write_text("damaged, but someone may mend it")
    (tmp_path / "p.data").write_bytes(b"PERFILE2" + bytes(200))
    (tmp_path / "link").symlink_to("p.data")
    os.link(tmp_path / "day" / "cut.pgbpf", tmp_path / "hard")
    shutil.copy("/bin/true", tmp_path / "debug" / "app.debug")
    (tmp_path / "bin" / "job").write_text("#!/bin/sh\n")
    (tmp_path / "bin" / "job").chmod(0o755)
    (tmp_path / "perf-7.map").write_text("1000 10 compiled\n")
    (tmp_path / "words").write_text("b\na\n")
    (tmp_path / "here").symlink_to(".")
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("line, said", [
    ("report p.data -o p.data", "p.data is a perf recording"),
    ("report p.data -o link", "link is a perf recording"),
    ("report - -o /dev/stdin < p.data", "is a perf recording"),
    ("report day -o day/a.pgbpf", "is a snapshot"),
    ("report day -o day/cut.pgbpf", "is an input"),
    ("report day -o hard", "is an input"),
    ("report day -o old.pgbpf.gz", "is a compressed snapshot"),
    ("report day --debug-dir debug -o debug/app.debug", "debug file"),
    ("report day -o /dev/fd/3 3>> p.data", "is a perf recording"),
    ("advise day >> day/a.pgbpf", "standard output goes to it"),
    ("-o p.data -- true", "is a perf recording"),
    ("-o perf-7.map -- true", "perf map"),
    ("--samples day/a.pgbpf -- true", "is a snapshot"),
    ("-o debug/app.debug -- debug/app.debug", "is a program"),
    ("-o bin/job -- job", "is an input"),
    ("--samples bin/job -- sh here/bin/job", "is an input"),
    ("-o words -- dd if=words", "is an input"),
    ("-o words -- sort < words", "is an input"),
    ("-o words -- true >> words", "own file"),
    ("-o new --samples here/./new -- true", "own file"),
    ("-o hard --samples day/cut.pgbpf -- true", "own file"),
    ("-q -o - --samples /dev/stdout -- true", "own file"),
    ("agent -d 1 --textfile day/a.pgbpf", "is a snapshot"),
    ("agent -d 1 --textfile link", "is a perf recording"),
])
def test_an_output_never_destroys_an_input(folder, line, said):
    before = contents(folder)
    result = subprocess.run(f"PATH=$PATH:bin {shlex.quote(str(PGBPF))} {line}", shell=True,
                            cwd=folder, capture_output=True, text=True, errors="replace")
    assert_no_sanitizer_report(result.stderr)
    assert result.returncode == 2 and said in result.stderr, result.stderr
    assert contents(folder) == before


def test_an_output_replaces_its_like(folder):
    for _ in range(2):
        pgbpf("-q", "-o", "run.pgbpf", "--samples", "run.jsonl", "--", "true", cwd=folder)
        pgbpf("report", "day", "--debug-dir", ".", "--format", "pprof", "-o", "day/out.pb.gz",
              cwd=folder)


@needs_root
@pytest.mark.parametrize("owner, new_owner", [(0, 0), (STRANGER, 0), (CALLER, CALLER)])
@pytest.mark.parametrize("arguments", [
    ["report", "day/a.pgbpf", "-o", "words"],
    ["report", "day/a.pgbpf", "-o", "callers-link"],
    ["-d", 0.01, "-p", os.getpid(), "-o", "words"],
    ["agent", "-d", 0.01, "-p", os.getpid(), "--textfile", "words"],
], ids=["report", "link", "record", "textfile"])
def test_sudo_hands_over_no_file_that_was_anothers(folder, arguments, owner, new_owner):
    os.chown(folder / "words", owner, owner)
    (folder / "callers-link").symlink_to("words")
    os.lchown(folder / "callers-link", CALLER, CALLER)
    pgbpf(*arguments, cwd=folder, env={**os.environ, **SUDO})
    status = (folder / "words").stat()
    assert (status.st_uid, status.st_gid) == (new_owner, new_owner) and status.st_size > 4


@pytest.mark.parametrize("command", ["report", "advise"])
def test_a_reader_that_leaves_ends_a_report_quietly(folder, command):
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([PGBPF, command, folder / "day" / "a.pgbpf"], stdout=writer,
                            stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (-signal.SIGPIPE, b"")
