"""A module that is loaded after the kernel's symbols were first needed."""
import pytest

from harness import samples


def test_modules_loaded_during_a_run_have_names(two_cpus):
    if not two_cpus.has("/brd.ko"):
        pytest.skip("this kernel has no RAM disk module")
    rows = two_cpus.json("pgbpf --source timer -F 2000 --format json --where 'dso=[kernel]' "
                         "-s symbol -- sh -c 'timeout 3 cat /dev/zero >/dev/null; "
                         "insmod /brd.ko rd_nr=1 rd_size=16384; "
                         "timeout 5 direct_reads /dev/ram0; true'")["rows"]
    assert samples([row for row in rows if (row["symbol"] or "").startswith("brd_")]), rows
