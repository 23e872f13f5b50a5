"""Code in a kernel module, which only a guest may load."""
from harness import samples

READ_RAM_DISK = "while dd if=/dev/ram0 of=/dev/null bs=512 iflag=direct 2>/dev/null; do :; done"


def test_a_module_has_names_and_types(guest, ram_disk):
    rows = guest.json(
        "pgbpf --source timer -F 10000 -d 0.3 --format json --where 'dso=[kernel]' "
        f"-s symbol,type -- sh -c '{READ_RAM_DISK}'")["rows"]
    own = [row for row in rows if (row["symbol"] or "").startswith("brd_")]
    assert samples(own) >= 10, rows
    if guest.has("/sys/kernel/btf/brd"):
        assert any(row["type"] for row in own), own
