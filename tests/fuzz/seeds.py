"""Writes a first corpus for each fuzz target. Usage: seeds.py FOLDER"""
import lzma
import os
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

from debug_builds import build, run, sections
from hotspot_image import images as hotspot_images
from perf_files import IDENTITY, IP, NEOVERSE_N1, RAW, Recording, SpeRecording
from runtime_images import images as runtime_images
from snapshots import edit_snapshot, shop_snapshot

TEXTS = {
    "words": ["1h30m", "1.5MiB", "4,000", "2026-01-31T09:00:00+01:00", "2h ago", "0-3,8",
              "type, Field,sym", "page_size!=2M", "symoff=main+0x10", "srcline=a.c:7", "[::]:9742",
              "/kubepods.slice/kubepods-pod" + "1" * 36 + ".slice/docker-" + "a" * 64 + ".scope",
              "/usr/bin/app (deleted)", "\u202e\u4e2d\033[1m"],
    "symbol_text": ["1000 20 JS:*main app.js:1\n1010 8 later\n",
                    "ffffffff81000000 T schedule\nffffffff81000100 t schedule.cold\n"
                    "ffffffff82000000 D jiffies\nffffffffc0000000 t brd_init\t[brd]\n",
                    "brd_init+0x10/0x80 [brd]\nbrd_init.cold+0x10/0x20 [brd]\n0xffffffffffffffff\n",
                    "Package: python3.11-minimal\nArchitecture: a\nMulti-Arch: same\n\n/bin/app\n",
                    "P:shop-tools\no:shop\nF:usr/bin\nR:app\n",
                    "_ZN4shop4Cart3addERKSt6vectorIiSaIiEE.cold", "_RNvCs1234_5crate4main"],
}


def program_seeds(scratch):
    small = "-Wl,-z,noseparate-code", "-Wl,-z,norelro"
    for compiler, flags in [("gcc", "-gdwarf-5"), ("gcc", "-gdwarf-4 -gz"), ("clang", "-gdwarf-5"),
                            ("clang", "-gdwarf-4")]:
        program = build(scratch / "build", *flags.split(), *small, compilers=(compiler, compiler))
        contents = program.read_bytes()
        yield "elf", contents
        for target, section in ("line_table", ".debug_line"), ("code", ".text"):
            start, size = sections(program)[section]
            yield target, contents[start:start + size]


def stripped_seeds(scratch):
    """A program with .gnu_debugdata, whose checksums are off, and an RPM database."""
    program = build(scratch / "mini", "-g0", "-Wl,-z,noseparate-code", "-Wl,-z,norelro")
    run("objcopy", "--only-keep-debug", program, scratch / "names")
    (scratch / "names.xz").write_bytes(lzma.compress((scratch / "names").read_bytes(),
                                                     check=lzma.CHECK_NONE, preset=0))
    run("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={scratch}/names.xz", program)
    yield "elf", program.read_bytes()
    edit_snapshot(scratch / "rpmdb", """PRAGMA page_size=512;
        CREATE TABLE Name(key, hnum); CREATE TABLE Basenames(key, hnum);
        INSERT INTO Name VALUES('shop', 1); INSERT INTO Basenames VALUES('cdef', 1)""")
    yield "symbol_text", (scratch / "rpmdb").read_bytes()


def recording_seeds(scratch):
    """perf's own files. The program is gone afterwards, which keeps each run short."""
    if not shutil.which("perf"):
        print("perf is missing, so the perf_data target starts with no recordings")
        return
    program = build(scratch / "gone", "-static")
    record = "perf", "record", "-q", "--all-user", "--no-buildid-cache", "--no-bpf-event"
    for options in ("-e cpu-clock -F 200 -g", "-e minor-faults -c 200 -d --data-page-size -z",
                    "-e cpu-clock,minor-faults/period=200/ -F 200 -W --sample-cpu"):
        for output in scratch / "perf.data", "-":
            result = subprocess.run([*record, *options.split(), "-o", output, program, "0.02"],
                                    capture_output=True)
            if not result.returncode:
                yield "perf_data", result.stdout if output == "-" else output.read_bytes()


def hardware_seeds(scratch):
    pebs, ibs = Recording(), Recording(cpu_id="AuthenticAMD,23,49,0")
    spe = SpeRecording(NEOVERSE_N1)
    loads = pebs.event("mem-loads")
    operations = ibs.event("ibs_op//", "ibs_op", 9, 0, IDENTITY | IP | RAW, precise=0)
    for recording in pebs, ibs, spe:
        recording.process(7, "app", threads=[8])
        recording.map_code(7, "/missing/app", 0x1000)
    for tid in 7, 8, 7:
        pebs.sample(loads, 0x10268900842, tid=tid, cpu=tid % 4, latency=90)
        ibs.sample(operations, 0, raw=struct.pack("<I7Q", 0, 0, 0, 0, 0x13, 0x120091, 0x5000, 0))
        spe.access(0, 0x1000, 0x5000, source=9, tid=tid)
    yield "spe", spe.packets[0]
    spe.trace(0)
    for recording in pebs, ibs, spe:
        yield "perf_data", recording.write(scratch / "written.data").read_bytes()


def btf_seed():
    """Nested structs, a function and a per-CPU variable, by the names that the fuzzer asks for."""
    strings = b"\0int\0inner\0outer\0member\0alias\0call\0count\0.data..percpu\0"

    def name(text):
        return strings.index(b"\0" + text.encode() + b"\0") + 1

    def entry(text, kind, items, *words):
        return struct.pack(f"<{2 + len(words)}I", name(text) if text else 0, kind << 24 | items,
                           *words)

    member = name("member")
    types = b"".join([
        entry("int", 1, 0, 4, 32),
        entry("inner", 4, 1, 4, member, 1, 0),
        entry("alias", 8, 0, 2),
        entry("outer", 4, 3, 32, member, 3, 0, member, 5, 64, member, 6, 128),
        entry("", 2, 0, 4),  # a pointer
        entry("", 3, 0, 0, 2, 1, 4),  # an array
        entry("", 13, 1, 1, member, 5),  # a prototype
        entry("call", 12, 0, 7),
        entry("count", 14, 0, 4, 1),
        entry(".data..percpu", 15, 1, 32, 9, 0, 32),
        entry("inner", 7, 0, 0),  # a declaration
    ])
    header = struct.pack("<HBB5I", 0xeb9f, 1, 0, 24, 0, len(types), len(types), len(strings))
    return header + types + strings


def cache_entry_seed():
    """A look-up, a warning and a typed site, as user/symbolize/cache_entry.c encodes them."""
    head = struct.pack("<II3Q", 1, 1, 0, 0, 0) + b"/a.debug\0" + b"notice\0"
    counts = struct.pack("<10I", 2, 1, 1, 1, 1, 1, 1, 1, 0, 1)
    member = struct.pack("<IIQQ3B5x", 2, 1, 0, 8, 0, 0, 0)
    frame, kind = struct.pack("<4I", 2, 2, 7, 0), struct.pack("<IIQII", 1, 0, 8, 0, 1)
    entry = struct.pack("<Q24x2Q7IiH4B10x", 16, 16, 0, 0, 2, 0, 1, 1, 2, 0, 0, 8, 0, 1, 0, 0)
    packed, run = struct.pack("<2I", 1, 1), struct.pack("<Q3I2H", 256, 2, 0, 0, 1, 0)
    sites = entry + entry[32:-8] + packed + run
    return head + counts + b"struct a\0next\0" + member + frame + kind + sites


def seeds(scratch):
    yield from ((target, text.encode()) for target, texts in TEXTS.items() for text in texts)
    yield from program_seeds(scratch)
    yield from stripped_seeds(scratch)
    yield from recording_seeds(scratch)
    yield from hardware_seeds(scratch)
    yield from (("hotspot", image) for image in hotspot_images())
    yield from (("runtimes", image) for image in runtime_images())
    yield "cache_entry", cache_entry_seed()
    yield "symbol_text", btf_seed()
    yield "snapshot", Path(shop_snapshot(scratch / "shop.pgbpf")).read_bytes()


def main():
    os.environ["DEBUGINFOD_URLS"] = ""
    with tempfile.TemporaryDirectory() as scratch:
        for number, (target, contents) in enumerate(seeds(Path(scratch))):
            folder = Path(sys.argv[1], target)
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"seed-{number}").write_bytes(contents)


if __name__ == "__main__":
    main()
