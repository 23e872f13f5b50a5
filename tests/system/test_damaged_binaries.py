"""A damaged binary, or a trap where its debug file should be, costs it its types and no more."""
import json
import os
import random
import shutil
import struct
import zlib
from pathlib import Path

import pytest

from debug_builds import (KEYS, assert_typed, assert_untyped, build, record, report, rows_of, run,
                          sections, split_debug)
from harness import pgbpf, samples

NOBODY = 65534


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A folder with a whole program, a stripped copy, and a snapshot of the copy."""
    folder = tmp_path_factory.mktemp("recorded")
    program = build(folder / "copy")
    shutil.copy(program, folder / "app")
    run("strip", program)
    record(program, "-o", folder / "run.pgbpf")
    program.unlink()
    return folder


def patched(source, target, offset, replacement):
    contents = bytearray(source.read_bytes())
    contents[offset:offset + len(replacement)] = replacement
    target.write_bytes(contents)
    target.chmod(0o755)
    return target


@pytest.mark.sanitized
@pytest.mark.parametrize("section", [".debug_info", ".debug_abbrev", ".debug_line", ".debug_str",
                                     ".debug_loclists", ".debug_aranges", ".symtab", ".eh_frame",
                                     ".text", "headers"])
def test_random_damage_loses_no_sample(section, recorded, tmp_path):
    original = (recorded / "app").read_bytes()
    headers = struct.unpack_from("<Q", original, 0x28)[0]
    start, size = {"headers": (headers, len(original) - headers),
                   **sections(recorded / "app")}[section]
    expected = samples(rows_of(report(recorded / "run.pgbpf")))
    for seed in range(4):
        chance, contents = random.Random(f"{section}{seed}"), bytearray(original)
        for _ in range(4 ** seed):
            contents[start + chance.randrange(size)] = chance.choice([0, 255, *range(64)])
        (tmp_path / "app").write_bytes(contents)
        result = report(recorded / "run.pgbpf", "--debug-dir", tmp_path, timeout=60)
        assert samples(rows_of(result)) == expected


def test_unreadable_dwarf_keeps_its_symbols_and_spares_its_neighbour(recorded, tmp_path):
    start, size = sections(recorded / "app")[".debug_info"]
    damaged = patched(recorded / "app", tmp_path / "damaged", start, b"\xff" * size)
    result = pgbpf("--source", "timer", "-F", 2000, *KEYS, "--", "sh", "-c",
                   f"{damaged}; {recorded}/app")
    assert_typed(result)
    assert f"{damaged}: its debug info is damaged" in result.stderr
    assert samples(json.loads(result.stdout)["rows"], dso="damaged", symbol="walk_levels",
                   type_miss="bad-debug-info") >= 20


@pytest.mark.parametrize("claimed_bytes", [900 << 20, 1 << 60])
def test_a_section_that_would_inflate_to_fill_memory_is_refused(claimed_bytes, recorded, tmp_path):
    packed = tmp_path / "packed"
    run("objcopy", "--compress-debug-sections=zlib", recorded / "app", packed)
    header = struct.pack("<IIQQ", 1, 0, claimed_bytes, 1)
    program = patched(packed, tmp_path / "app", sections(packed)[".debug_info"][0],
                      header + zlib.compress(bytes(1 << 18)))
    result = record(program)
    assert_untyped(result, "bad-debug-info")
    assert "too large once inflated" in result.stderr


def test_a_program_with_no_section_headers_is_still_counted(recorded, tmp_path):
    rows = rows_of(record(patched(recorded / "app", tmp_path / "app", 0x28, b"\xff" * 8)))
    assert samples(rows, symbol=None, type=None) == samples(rows) >= 40


def make_huge(path):
    with open(path, "wb") as file:
        file.write(b"\x7fELF" + bytes(60))
        file.truncate(1 << 40)


@pytest.mark.parametrize("trap", [os.mkfifo, os.mkdir, make_huge,
                                  lambda path: path.symlink_to("/dev/zero"),
                                  lambda path: path.symlink_to(path.name)],
                         ids=["fifo", "folder", "huge", "device", "loop"])
def test_a_trap_behind_a_debug_link_holds_nothing_up(trap, recorded, tmp_path):
    program = Path(shutil.copy(recorded / "app", tmp_path))
    debug_file = split_debug(program, tmp_path / "symbols", link=True)
    debug_file.unlink()
    trap(debug_file)
    assert_untyped(record(program, timeout=30))


def test_a_link_cannot_reach_a_file_that_is_private_to_another_user(recorded, tmp_path):
    program = Path(shutil.copy(recorded / "app", tmp_path))
    debug_file = split_debug(program, tmp_path / "symbols", link=True)
    private = debug_file.rename(tmp_path / "private")
    debug_file.symlink_to(private)
    os.chown(program, NOBODY, NOBODY)
    private.chmod(0o600)
    assert_untyped(record(program))
    private.chmod(0o644)
    assert_typed(record(program))
