"""Markdown tables of measurements."""
import statistics
from collections.abc import Iterable, Sequence


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints each row as soon as `rows` yields it."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def spread(values: Sequence[float], digits: int = 2) -> str:
    """The median, then the least and the greatest: `1.20 (1.10-1.45)`."""
    middle = f"{statistics.median(values):.{digits}f}"
    if len(values) == 1:
        return middle
    joint = " to " if min(values) < 0 else "-"
    return f"{middle} ({min(values):.{digits}f}{joint}{max(values):.{digits}f})"
