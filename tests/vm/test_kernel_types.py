"""The kernel's own samples get types: from BTF alone, and from a debug package with KASLR."""
import base64
import collections
import gzip
import shutil
import stat

import pytest

from guest import TWO_NODES, Guest
from image import cpio_entry
from tools.debian_archive import Archive, cached

ACCESSES = ("load", "store", "rmw")
LEAST_LOCATIONS = 500


def kernel_accesses(guest, options="-F 20000", least=LEAST_LOCATIONS):
    """pgbpf shares the guest's one CPU with the load, so a short run may see too little."""
    for seconds in 0.2, 0.6, 2:
        rows = guest.json(
            "ip link set lo up\n"
            f"pgbpf --source timer -d {seconds} {options} --format json --where 'dso=[kernel]' "
            "-s symoff,op,type,field,offset,variable,type_miss -- /usr/bin/system_calls")["rows"]
        rows = [row for row in rows if row["op"] in ACCESSES]
        if len(rows) > least:
            break
    return rows


def typed_share(rows):
    """Of code locations: emulation has no stalls, and makes a third of all samples `rep stosb`."""
    counts = collections.Counter(row["type_miss"] for row in rows)
    print(len(rows), {miss: f"{count / len(rows):.1%}" for miss, count in counts.most_common()})
    assert len(rows) > LEAST_LOCATIONS
    return counts[None] / len(rows)


def global_functions(guest):
    names = guest.run("awk '$2 ~ /[TW]/ { print $3 }' /proc/kallsyms | gzip | base64").stdout
    return set(gzip.decompress(base64.b64decode(names)).decode().split())


def test_types_from_btf_alone(guest, kernel):
    if not guest.has("/sys/kernel/btf/vmlinux"):
        pytest.skip("this kernel has no BTF")
    rows = kernel_accesses(guest,
                           least=LEAST_LOCATIONS * (1 if kernel.btf_has_static_functions else 3))
    assert {"struct file", "struct sk_buff", "struct task_struct"} <= {row["type"] for row in rows}
    if kernel.architecture == "amd64":
        assert {"current_task", "pcpu_hot"} & {row["variable"] for row in rows if row["type"]}
    if not kernel.btf_has_static_functions:
        # Without a prototype there is little to start from. The bar is the same for the rest.
        described = global_functions(guest)
        rows = [row for row in rows if (row["symoff"] or "").split("+")[0] in described]
    assert typed_share(rows) >= 0.6


def fetch_vmlinux(folder):
    archive = Archive("bookworm", "amd64")
    package = archive.depends("linux-image-amd64-dbg")[-1]
    release = package.removeprefix("linux-image-").removesuffix("-dbg")
    archive.unpack_file(folder / "image", package, f"./usr/lib/debug/boot/vmlinux-{release}")


def agree(one, other):
    """They name the same field of one type, or one knows a struct around the other's."""
    if one["type"] == other["type"]:
        # In a union, one may list members that the other has ruled out.
        is_union = "|" in one["field"] + other["field"]
        return one["offset"] == other["offset"] and (is_union or one["field"] == other["field"])
    inner, outer = sorted((one, other), key=lambda row: len(row["field"]))
    return outer["field"].endswith(f".{inner['field']}") and outer["offset"] >= inner["offset"]


def test_agreement_is_by_field():
    def at(*values):
        return dict(zip(("type", "field", "offset"), values))

    link = at("struct list_head", "prev", 8)
    assert agree(link, link) and agree(at("struct epitem", "rdllink.prev", 32), link)
    assert not agree(link, at("struct list_head", "next", 0))
    assert not agree(at("struct page", "lru|pp", 8), at("struct page", "lru|pp", 16))
    assert not agree(link, at("struct hlist_node", "prev", 8))
    assert not agree(link, at("struct epitem", "rdllink.next", 24))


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
        # A higher rate, and more of the cheaper run, so that the two meet at enough locations.
        by_btf = kernel_accesses(guest, "-F 49957", least=3 * LEAST_LOCATIONS)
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
