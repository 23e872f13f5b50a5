"""The benchmarks' verdicts, and what of their output reaches the docs."""
import pytest

from tools.bench.support import into_docs, tables, targets


@pytest.mark.parametrize("values, verdict", [
    ([-3, -2, -2, -1, -1, -0.5], "met"),
    ([-3, -2, -2, -1, -1, -1, -1, -0.5, 30], "met"),
    ([0.5, 1, 1, 2, 2, 3], "**missed**"),
    ([-30, 0.5, 1, 1, 1, 1, 2, 2, 3], "**missed**"),
    ([-15, -9, -4, -3, -1, -1, -1, 8, 30], "too noisy to tell"),
    ([-15, -9, 1, 1, 1, 3, 4, 8, 30], "too noisy to tell"),
    ([-3, -2, -2, -1, -1, 0], "too noisy to tell"),
    ([-5] * 5, "too noisy to tell"),
    ([5] * 5, "too noisy to tell"),
])
def test_a_verdict_needs_both_confidence_limits_on_one_side(values, verdict):
    assert targets.WORDS[targets.is_under([10 + value for value in values], 10)] == verdict


def test_the_limits_are_those_of_the_sign_test():
    assert targets.median_limits(range(100, 0, -1)) == (40, 61)


def test_the_docs_get_the_figures_and_no_verdict(capsys):
    print("## cost")
    tables.print_table("Cost", ["Seconds"], [[3]])
    targets.judge("Seconds", "3", "2", False)
    targets.print_verdicts()
    output = capsys.readouterr().out
    assert "| Seconds | 3 | 2 | **missed** |" in output
    page = "<!-- cost -->\n{}\n\n<!-- end -->\n<!-- soak -->\nkept\n<!-- end -->\n"
    assert into_docs.refreshed(page.format("old"), output) == page.format(
        "### Cost\n\n| Seconds |\n|---|\n| 3 |")
