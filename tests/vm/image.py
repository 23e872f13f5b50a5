"""The files of a guest, as an initramfs: pgbpf, the workloads, their libraries and a shell."""
import functools
import re
import stat
from pathlib import Path

from harness import BUILD, WORKLOADS
from tools import cross
from tools.debian_archive import Archive, cached, run

HERE = Path(__file__).parent
PROGRAMS = ["steady_faults.c", "page_kinds.c", "access_forms.c", "absent_pages.c", "system_calls.c",
            "direct_reads.c", "scattered.c", "stray_stack.c", "ledger.c", "memory_work.c",
            "call_chains.c", "vtables.c", "ways_in.c"]
OWN_FLAGS = {"call_chains.c": ["-fomit-frame-pointer", "-g0"], "vtables.c": ["-g0"]}
COMPILER_FLAGS = {"amd64": [], "arm64": ["-march=armv8.1-a"], "ppc64el": []}
TARGETS_32_BIT = {"amd64": "i386-linux-gnu", "arm64": "armv7a-linux-gnueabi"}


def libraries(program, root, architecture):
    """The shared libraries that a program loads, and its loader, by their paths in a guest."""
    folders = [root / top / cross.triple(architecture) for top in ("lib", "usr/lib")]
    found, pending = {}, [program]
    while pending:
        text = run("readelf", "--dynamic", "--program-headers", pending.pop())
        for name in re.findall(r"(?:Shared library: \[|interpreter: )(.*)\]", text):
            place = str(Path("/lib") / name)
            if place not in found:
                found[place] = next(path for folder in folders
                                    if (path := folder / Path(name).name).exists())
                pending.append(found[place])
    return found


def busybox(architecture):
    folder = cached(f"busybox-{architecture}",
                    lambda into: Archive(cross.SUITE, architecture).unpack(into, "busybox-static"))
    return folder / "bin" / "busybox"


def compile_programs(architecture, folder):
    compiler = ["gcc"] if cross.is_native(architecture) else cross.compiler(architecture)
    for source in [*(WORKLOADS / name for name in PROGRAMS), HERE / "with_capabilities.c"]:
        run(*compiler, *COMPILER_FLAGS[architecture], "-O2", "-g", "-pthread", "-D_GNU_SOURCE",
            source, *OWN_FLAGS.get(source.name, []), "-Wl,--as-needed", "-lcap", "-o",
            folder / source.stem)
        yield folder / source.stem
    if architecture not in TARGETS_32_BIT:
        return
    run("clang", f"--target={TARGETS_32_BIT[architecture]}", "-fuse-ld=lld", "-O2", "-g", "-static",
        "-nostdlib", "-fno-pie", WORKLOADS / "bare_loop.c", "-o", folder / "loop32")
    yield folder / "loop32"


@functools.lru_cache(maxsize=None)
def files(architecture):
    """Where on the host each file of the guest is."""
    native = cross.is_native(architecture)
    root = Path("/") if native else cross.sysroot(architecture)
    folder = BUILD / "vm" / architecture
    folder.mkdir(parents=True, exist_ok=True)
    programs = [(BUILD if native else cross.build(architecture)) / "pgbpf",
                *compile_programs(architecture, folder)]
    found = {"/init": HERE / "init.sh", "/bin/busybox": busybox(architecture),
             "/bin/sh": busybox(architecture)}
    for program in programs:
        found[f"/usr/bin/{program.name}"] = program
        found.update(libraries(program, root, architecture))
    return found


def cpio_entry(number, name, mode, content=b""):
    """In the kernel's format, "newc"."""
    name = name.lstrip("/").encode() + b"\0"
    fields = [number, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name), 0]
    header = b"070701" + b"".join(b"%08x" % field for field in fields) + name
    return header + bytes(-len(header) % 4) + content + bytes(-len(content) % 4)


def write_initramfs(kernel, path, more=None):
    """`more` is as files() gives them."""
    modules = {f"/{module.name}": module for module in kernel.fetch().glob("*.ko")}
    contents = {**files(kernel.architecture), **modules, **(more or {})}
    folders = sorted({str(parent) for name in contents for parent in Path(name).parents} - {"/"})
    entries = [(name, stat.S_IFDIR | 0o755) for name in folders]
    entries += [(name, stat.S_IFREG | 0o755, source.read_bytes())
                for name, source in contents.items()]
    entries.append(("TRAILER!!!", 0))
    path.write_bytes(b"".join(cpio_entry(number, *entry)
                              for number, entry in enumerate(entries, 1)))
