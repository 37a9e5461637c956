"""Random programs load, and print what an independent evaluator says that they should."""

import pytest

from random_programs.programs import generate
from random_programs.runner import batches, failing, run_batch
from random_programs.settings import BATCH, setting_for


@pytest.mark.parametrize("seeds", batches(0, 12 * BATCH), ids=lambda seeds: f"from-{seeds.start}")
def test_random_programs_agree_with_the_evaluator(guest, seeds):
    for found, fault in run_batch(guest, seeds):
        pytest.fail(f"{fault.kind}:\n{fault.details}\nTo shrink it: scripts/random-programs "
                    f"--kernel {guest.series} --seed {found[0]} --count {len(found)}")


def test_a_disagreement_is_traced_to_its_program(guest):
    cases = {seed: generate(seed) for seed in range(4)}
    cases[2][1].events.append("never printed\n")
    (seeds, fault), = failing(guest, setting_for(0), cases)
    assert seeds == [2]
    assert "-never printed" in fault.details
