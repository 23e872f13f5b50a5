"""Each kernel's verifier takes the unwinder, and each architecture's frames are walked."""
import re

from call_chains import PLANTED, assert_planted, stacks_in


def test_planted_chains_with_no_frame_pointers(guest, kernel):
    guest.run(f"pgbpf -q --source timer -F 500 --stacks -o chains.pgbpf -- "
              f"call_chains 0.2 {' '.join(PLANTED)}")
    folded = guest.run("pgbpf report chains.pgbpf --format folded").stdout
    if kernel.architecture == "ppc64el":  # where _start jumps to the C library, and is no caller
        folded = folded.replace(";__libc_start_main;", ";_start;__libc_start_main;")
    assert_planted(stacks_in(re.sub(r";struct .* (\d+)$", r" \1", folded, flags=re.M)), PLANTED,
                   least=5)


def test_faults_have_stacks(guest):
    """The page that `generated` copies its code to is first touched there."""
    folded = guest.run("pgbpf -q --source faults --stacks -o faults.pgbpf -- "
                       "call_chains 0 generated; pgbpf report faults.pgbpf --format folded").stdout
    assert ";main;outer;middle;inner;generated" in folded
