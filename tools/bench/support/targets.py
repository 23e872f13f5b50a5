"""Verdicts on the figures. They get a table of their own, which the docs leave out."""
import math
import statistics
from collections.abc import Sequence

from tools.bench.support.tables import print_table

TITLE = "Against the targets"
WORDS = {True: "met", False: "**missed**", None: "too noisy to tell"}
CONFIDENCE = 0.95
_verdicts: list[list[str]] = []


def judge(measure: str, result: str, target: str, met: bool | None) -> None:
    _verdicts.append([measure, result, target, WORDS[met]])


def print_verdicts() -> None:
    """Those since the last call."""
    if _verdicts:
        print_table(TITLE, ["Measure", "Result", "Target", "Verdict"], _verdicts)
    _verdicts.clear()


def median_limits(values: Sequence[float]) -> tuple[float, float]:
    """The median's confidence limits by the sign test, which assumes no shape of the noise.

    Fewer than six values give none.
    """
    limits, tail, ordered = (-math.inf, math.inf), 0.0, sorted(values)
    for rank in range(len(values)):
        tail += math.comb(len(values), rank) / 2**len(values)
        if 2 * tail > 1 - CONFIDENCE:
            break
        limits = ordered[rank], ordered[-1 - rank]
    return limits


def is_under(values: Sequence[float], bound: float) -> bool | None:
    """Whether the median is under the bound; None if the noise allows both answers."""
    lower, upper = median_limits(values)
    if upper < bound:
        return True
    return False if lower > bound else None


def is_no_worse(losses: Sequence[float], tolerance: float) -> bool | None:
    """Of paired turns. Equality cannot be proved, so a median loss within the tolerance passes."""
    if statistics.median(losses) <= tolerance:
        return True
    return False if median_limits(losses)[0] > 0 else None
