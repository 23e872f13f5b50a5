"""The keys that --help lists, which come from their one table, against the manual."""
import re

from harness import ROOT, pgbpf


def test_the_manual_describes_each_key():
    listing = pgbpf("report", "--help").stdout.split("--where:\n")[1].split("  perf's")[0]
    keys = {key for line in listing.splitlines() for key in line.split()[1:]}
    section = (ROOT / "docs/reports.md").read_text().split("## Keys\n")[1].split("\n## ")[0]
    first_cells = " ".join(re.findall(r"^\| (`[^|]*)\|", section, re.M))
    assert "page_size" in keys
    assert keys - set(re.findall(r"`(\w+)`", first_cells)) == set()
