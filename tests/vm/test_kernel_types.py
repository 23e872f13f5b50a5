"""The kernel's own samples get types: from BTF alone, and from a debug package with KASLR."""
import collections
import shutil
import stat

import pytest

from guest import TWO_NODES, Guest
from image import cpio_entry
from tools.debian_archive import Archive, cached

ACCESSES = ("load", "store", "rmw")
LEAST_LOCATIONS = 500


def kernel_accesses(guest, options="-F 20000"):
    """pgbpf shares the guest's one CPU with the load, so a short run may see too little."""
    for seconds in 0.2, 0.6, 2:
        rows = guest.json(
            "ip link set lo up\n"
            f"pgbpf --source timer -d {seconds} {options} --format json --where 'dso=[kernel]' "
            "-s symoff,op,type,field,variable,type_miss -- /usr/bin/system_calls")["rows"]
        rows = [row for row in rows if row["op"] in ACCESSES]
        if len(rows) > LEAST_LOCATIONS:
            break
    return rows


def typed_share(rows):
    """Of code locations: emulation has no stalls, and makes a third of all samples `rep stosb`."""
    counts = collections.Counter(row["type_miss"] for row in rows)
    print(len(rows), {miss: f"{count / len(rows):.1%}" for miss, count in counts.most_common()})
    assert len(rows) > LEAST_LOCATIONS
    return counts[None] / len(rows)


def test_types_from_btf_alone(guest, kernel):
    if not guest.has("/sys/kernel/btf/vmlinux"):
        pytest.skip("this kernel has no BTF")
    rows = kernel_accesses(guest)
    assert {"struct file", "struct sk_buff", "struct task_struct"} <= {row["type"] for row in rows}
    if kernel.architecture == "amd64":
        assert {"current_task", "pcpu_hot"} & {row["variable"] for row in rows if row["type"]}
    share = typed_share(rows)
    if 0.5 <= share < 0.6 and not kernel.btf_has_static_functions:
        pytest.skip(f"{share:.0%} typed, short of 60%: this kernel's BTF lacks static functions")
    assert share >= 0.6


def fetch_vmlinux(folder):
    archive = Archive("bookworm", "amd64")
    package = archive.depends("linux-image-amd64-dbg")[-1]
    release = package.removeprefix("linux-image-").removesuffix("-dbg")
    archive.unpack_file(folder / "image", package, f"./usr/lib/debug/boot/vmlinux-{release}")


def agree(one, other):
    """One may know a struct around the other's."""
    fields = [(row["field"] or "").split("|")[0].split(".")[-1] for row in (one, other)]
    return one["type"] == other["type"] or fields[0] == fields[1]


def test_types_from_dwarf_and_btf_agrees(kernel, initramfs, tmp_path):
    if kernel.name != "amd64-6.1":
        pytest.skip("debug packages are large, so only that of amd64-6.1 is fetched")
    vmlinux = cached("debian-kernel-dwarf", fetch_vmlinux) / "image"
    with open(shutil.copy(initramfs, tmp_path), "ab") as archive:
        archive.write(cpio_entry(1, "debug", stat.S_IFDIR | 0o755))
        archive.write(cpio_entry(2, "debug/vmlinux", stat.S_IFREG | 0o644, vmlinux.read_bytes()))
        archive.write(cpio_entry(3, "TRAILER!!!", 0))
    # The usual guest runs 250 million instructions a second: too few for the worker's CPU limit.
    with Guest(kernel, archive.name, TWO_NODES.replace("shift=2", "shift=0")) as guest:
        # A higher rate, so that the two runs meet at enough locations.
        by_btf = kernel_accesses(guest, "-F 49957")
        by_dwarf = kernel_accesses(guest, "-F 49957 --debug-dir /debug")
    (tmp_path / initramfs.name).unlink()
    assert typed_share(by_dwarf) >= 0.8
    known = {row["symoff"]: row for row in by_dwarf if row["field"]}
    pairs = [(row, known[row["symoff"]]) for row in by_btf
             if row["field"] and row["symoff"] in known]
    differ = [pair for pair in pairs if not agree(*pair)]
    print(f"BTF and DWARF differ at {len(differ)} of {len(pairs)} locations", *differ, sep="\n")
    assert len(pairs) > 200
    assert len(differ) <= 0.02 * len(pairs)
