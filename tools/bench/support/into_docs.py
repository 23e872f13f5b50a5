"""Copies tables from a saved output of `make bench` into the docs.

usage: into_docs.py OUTPUT
A topic's tables replace what stands between `<!-- TOPIC -->` and `<!-- end -->`.
"""
import re
import sys
from pathlib import Path


def main() -> None:
    output = re.sub(r"^\w+ took \d+ s$", "", Path(sys.argv[1]).read_text(), flags=re.M)
    tables = dict(re.findall(r"^## (\w+)\n(.*?)(?=^## |\Z)", output, re.M | re.S))

    def refreshed(block: re.Match[str]) -> str:
        if block[1] not in tables:
            return block[0]
        return f"<!-- {block[1]} -->\n{tables[block[1]].strip()}\n\n<!-- end -->"

    for page in (Path(__file__).resolve().parents[3] / "docs").glob("*.md"):
        page.write_text(re.sub(r"<!-- (\w+) -->\n.*?<!-- end -->", refreshed, page.read_text(),
                               flags=re.S))


if __name__ == "__main__":
    main()
