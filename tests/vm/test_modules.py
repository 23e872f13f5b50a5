"""Code in a kernel module, which only a guest may load."""
from harness import samples


def test_a_module_has_names_and_types_from_its_own_btf(guest, ram_disk):
    # On 6.1 only about one sample in 2,000 is the module's own access to a struct bio.
    rows = guest.json("pgbpf --source timer -F 10000 -d 10 --format json --where 'dso=[kernel]' "
                      "-s symbol,type -- direct_reads /dev/ram0")["rows"]
    own = [row for row in rows if (row["symbol"] or "").startswith("brd_")]
    assert samples(own) >= 10, rows
    if guest.has("/sys/kernel/btf/brd"):
        assert samples(own, type="struct bio"), own
