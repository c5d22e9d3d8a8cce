import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.strategies import NAMES, VALUES, affinities, every_node, selected, terms
from zonefix_cluster.scheduling.autoscalers import state_of
from zonefix_cluster.snapshot.cluster import Cluster
from zonefix_core.reach import TooComplexError, reaches_beyond
from zonefix_core.samples import term
from zonefix_core.selectors import only_renames_beta_keys
from zonefix_core.zones import BETA_KEY, STANDARD_KEY

NODES = [(NAMES[0] if index == 0 else f"node-{index:04}", labels) for index, (_, labels) in enumerate(every_node())]
_CLUSTER = Cluster()
for _name, _labels in NODES:
    _CLUSTER.add({"kind": "Node", "metadata": {"name": _name, "labels": _labels}})
INDEXED = state_of(_CLUSTER).nodes
# A value on each side of every bound that the strategies use, and one that they never name.
_ALL_THAT_DIFFER = {
    BETA_KEY: [*VALUES[BETA_KEY], "0", "2", "9", "x"],
    "size": ["0", "1", "01", "2", "3", "5", "9", "big", "x"],
}
_ALL_THAT_DIFFER[BETA_KEY] += ["1", "3"]
DISTINCT_NODES = [*every_node(_ALL_THAT_DIFFER), *(("c", labels) for _, labels in every_node(_ALL_THAT_DIFFER))]
small = st.lists(terms(keys=tuple(_ALL_THAT_DIFFER)), min_size=1, max_size=3)


@settings(max_examples=50)
@given(affinities())
def test_the_model_of_placement_selects_what_an_independent_matcher_does(affinity):
    assert set(INDEXED.selected(affinity)) == selected(affinity, NODES)


@settings(max_examples=300)
@given(small, small)
def test_reach_agrees_with_trying_every_node(one, other):
    assert reaches_beyond(one, other) == bool(selected(one, DISTINCT_NODES) - selected(other, DISTINCT_NODES))


def test_the_disk_key_and_the_standard_key_name_the_same_zones():
    by_disk, by_standard = [term("r-1")], [term("r-1", key=STANDARD_KEY)]
    assert not reaches_beyond(by_disk, by_standard)
    assert not reaches_beyond(by_standard, by_disk)
    assert not reaches_beyond([term("0", key=STANDARD_KEY)], [term("")])
    assert reaches_beyond([term("")], [term("0", key=STANDARD_KEY)])


def test_an_intractable_comparison_gives_up():
    def pair(index):
        return {"matchExpressions": [{"key": f"{side}{index}", "operator": "Exists"} for side in "ab"]}

    tangled = [pair(index) for index in range(40)]
    with pytest.raises(TooComplexError):
        reaches_beyond(tangled, tangled)


def test_a_rename_goes_one_way_only():
    beta, stable = [term("r-1", key=BETA_KEY)], [term("r-1", key=STANDARD_KEY)]
    assert only_renames_beta_keys(beta, stable)
    assert not only_renames_beta_keys(stable, beta)
    assert not only_renames_beta_keys(beta, [term("r-2", key=STANDARD_KEY)])
