"""Copies tables from a saved output of `make bench` into the docs.

usage: python3 -m tools.bench.support.into_docs OUTPUT
A topic's figures, without the verdicts on them, replace what stands between `<!-- TOPIC -->` and
`<!-- end -->`.
"""
import re
import sys
from pathlib import Path

from tools.bench.support import targets


def refreshed(page: str, output: str) -> str:
    output = re.sub(r"^\w+ took \d+ s$", "", output, flags=re.M)
    for topic, tables in re.findall(r"^## (\w+)\n(.*?)(?=^## |\Z)", output, re.M | re.S):
        before, marker, rest = page.partition(f"<!-- {topic} -->\n")
        if marker:
            figures = tables.partition(f"### {targets.TITLE}")[0].strip()
            page = f"{before}{marker}{figures}\n\n{rest[rest.index('<!-- end -->'):]}"
    return page


def main() -> None:
    output = Path(sys.argv[1]).read_text()
    for page in (Path(__file__).resolve().parents[3] / "docs").glob("*.md"):
        page.write_text(refreshed(page.read_text(), output))


if __name__ == "__main__":
    main()
