import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fuzz.targets import MIGRATION_ENTRY, MIGRATIONS, TARGETS, mutated

# Fewer for those that run several commands on a whole cluster.
EXAMPLES = {"review": 1500, "manifest": 400, "journal": 500, "snapshot": 150, "status": 150, "migration": 300}
OTHERWISE = 60


@pytest.mark.parametrize("name", TARGETS)
def test_damaged_input_never_causes_a_fault(name):
    run, seeds = TARGETS[name].run, TARGETS[name].seeds()

    @settings(max_examples=EXAMPLES.get(name, OTHERWISE))
    @given(st.randoms(use_true_random=True), st.integers(0, 9), st.binary(max_size=3))
    def fuzz(random, form, noise):
        value = mutated(random.choice(seeds), random.randrange)
        data = (yaml.safe_dump(value) if name == "manifest" and form > 3 else json.dumps(value)).encode()
        if form in (0, 9):
            cut = random.randrange(len(data))
            data = data[:cut] + noise + data[cut + random.choice([0, 1, len(data)]) :]
        run(data)

    fuzz()


@pytest.mark.parametrize("name", ["snapshot", "folder", "evidence", "status", "disks", "aks"])
def test_the_seeds_are_good_input(name):
    """Or every mutation would be refused at the door, and reach nothing."""
    assert {TARGETS[name].run(json.dumps(seed).encode()) for seed in TARGETS[name].seeds()} == {0}


def test_the_seeds_of_additions_and_migrations_are_good_input():
    assert {TARGETS["with"].run(json.dumps(seed).encode()) for seed in TARGETS["with"].seeds()} <= {0, 1}
    assert MIGRATIONS.read(json.loads(MIGRATION_ENTRY.read_text())).changes
