"""Each kernel's verifier takes the unwinder, and each architecture's frames are walked."""
import re

from call_chains import PLANTED, assert_planted, stacks_in


def test_planted_chains_with_no_frame_pointers(guest):
    guest.run(f"pgbpf -q --source timer -F 500 --stacks -o chains.pgbpf -- "
              f"call_chains 0.2 {' '.join(PLANTED)}")
    folded = guest.run("pgbpf report chains.pgbpf --format folded").stdout
    assert_planted(stacks_in(re.sub(r";struct .* (\d+)$", r" \1", folded, flags=re.M)), PLANTED,
                   least=5)
