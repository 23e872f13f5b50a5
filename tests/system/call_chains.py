"""The stacks that tests/workloads/call_chains.c plants, and how to read them from folded text."""
import re
from collections import Counter

CUT = "[cut]"
# Before main and thread_main come functions of the C library, which differ with its version.
START = r"_start;([^;]+;){1,2}main;outer;middle;inner;"
PLANTED = {
    "plain": START + "plain;spin",
    "shallow": START + "shallow;(recurse;){101}plain;spin",
    "deep": r"\[cut\];(recurse;){126}plain;spin",
    "signalled": START + "signalled;([^;]+;){2,4}handler;plain;spin",
    "generated": START + r"generated;\[jit\];plain;spin",
    "threaded": r"([^;\[]+;){2}thread_main;plain;spin",
    "forked": START + "forked;plain;spin",
    "in_kernel": START + r"in_kernel;[^;]*read;(.+;)?vfs_read;.+",
    "short_calls": START + "short_calls(;[^;]+)?",
}


def stacks_in(folded):
    """Counts by stack, with no process and no page size before it."""
    stacks = Counter()
    for line in folded.splitlines():
        frames, count = line.rsplit(" ", 1)
        stacks[frames.split(";", 2)[2]] += int(count)
    return stacks


def matching(stacks, pattern):
    return sum(count for stack, count in stacks.items() if re.fullmatch(pattern, stack))


def briefly(stacks):
    return {re.sub("(recurse;)+", "...;", stack): count for stack, count in stacks.items()}


def assert_planted(stacks, cases, least):
    """Each case has its stack, and no sample in the innermost function has another.

    On a busy machine, the first samples may find no room in the ring. Each is then cut at the first
    frame that had no rule yet, and what it has must still be true.
    """
    for case in cases:
        assert matching(stacks, PLANTED[case]) >= least, (case, briefly(stacks))
    any_planted = "|".join(PLANTED[case] for case in cases)
    right = [stack for stack in stacks if re.fullmatch(any_planted, stack)]

    def is_cut_from_one(stack):
        return stack.startswith(CUT) and any(whole.endswith(stack[len(CUT):]) for whole in right)

    wrong = {stack: count for stack, count in stacks.items()
             if stack.endswith(";spin") and stack not in right and not is_cut_from_one(stack)}
    assert not wrong, briefly(wrong)
