import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fuzz.targets import TARGETS, mutated

EXAMPLES = {"review": 1500, "manifest": 400, "snapshot": 250, "disks": 80, "journal": 500}


@pytest.mark.parametrize("name", TARGETS)
def test_damaged_input_never_causes_a_fault(name):
    run, seeds = TARGETS[name].run, TARGETS[name].seeds()

    @settings(max_examples=EXAMPLES[name])
    @given(st.randoms(use_true_random=True), st.integers(0, 9), st.binary(max_size=3))
    def fuzz(random, form, noise):
        value = mutated(random.choice(seeds), random.randrange)
        data = (yaml.safe_dump(value) if name == "manifest" and form > 3 else json.dumps(value)).encode()
        if form in (0, 9):
            cut = random.randrange(len(data))
            data = data[:cut] + noise + data[cut + random.choice([0, 1, len(data)]) :]
        run(data)

    fuzz()
