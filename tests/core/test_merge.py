import json

import pytest
from hypothesis import find, given, settings

from tests.reviews import MERGED, patched, respond
from tests.strategies import affinities, every_node, selected
from zonefix_core.merge import NODE_SELECTOR, merge_zone_terms
from zonefix_core.samples import split_terms, term, volume
from zonefix_core.selectors import volume_terms
from zonefix_core.zones import BETA_KEY, DISK_KEY, STANDARD_KEY

NODES = list(every_node())
LINUX = {"key": "os", "operator": "In", "values": ["linux"]}


def both(*requirements, **more):
    return {"matchExpressions": list(requirements), **more}


def zones(*values, key=DISK_KEY):
    return {"key": key, "operator": "In", "values": list(values)}


def unknown_fields_of(value):
    if isinstance(value, list):
        return set().union(*map(unknown_fields_of, value))
    if isinstance(value, dict):
        own = {(value.get("key"), json.dumps(value["future"]))} if "future" in value else set()
        return own | unknown_fields_of(list(value.values()))
    return set()


@settings(max_examples=250)
@given(affinities())
def test_the_patch_keeps_the_nodes_and_unknown_fields_and_is_final(affinity):
    before = volume(affinity)
    before["spec"]["nodeAffinity"]["future"] = before["spec"]["future"] = "kept"

    after = patched(before, respond(before))

    assert selected(volume_terms(after), NODES) == selected(affinity, NODES)
    assert unknown_fields_of(after) == unknown_fields_of(before)
    assert after["spec"]["nodeAffinity"]["future"] == after["spec"]["future"] == "kept"
    assert "patch" not in respond(after)


def test_the_random_affinities_do_get_merged():
    assert find(affinities(), lambda affinity: merge_zone_terms(affinity, NODE_SELECTOR))


# Stored volumes hold these results, so no release may change them.
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (split_terms(), MERGED),
        (split_terms()[::-1], MERGED),
        ([term("r-2"), term("r-1")], [term("r-1", "r-2")]),
        ([term("r-1", "", "r-3"), term("r-2", "0", "r-1")], [term("r-1", "r-2", "r-3"), term("", "0")]),
        ([term("r-1"), term("r-1")], [term("r-1")]),
        ([{}, term("r-2"), both(LINUX), term("r-1")], [{}, term("r-1", "r-2"), both(LINUX)]),
        (
            [both(LINUX, zones("r-2")), term("r-3"), both(zones("r-1"), LINUX)],
            [both(LINUX, zones("r-1", "r-2")), term("r-3")],
        ),
        ([term("r-1"), both(zones("r-2"), matchFields=[])], [term("r-1", "r-2")]),
        (
            [term("r-1", key=BETA_KEY), term("r-3"), term("r-2", key=BETA_KEY)],
            [term("r-1", "r-2", key=BETA_KEY), term("r-3")],
        ),
        (
            [both(zones(a), zones(b, key=STANDARD_KEY)) for a in ("r-1", "r-2") for b in ("r-1", "r-2")],
            [both(zones("r-1", "r-2"), zones("r-1", "r-2", key=STANDARD_KEY))],
        ),
    ],
)
def test_the_merged_form(before, after):
    assert merge_zone_terms(before, NODE_SELECTOR).terms == after


@pytest.mark.parametrize("terms", [[term("r-1", "r-2"), term("r-3")], [term(""), term("r-1"), term("r-2")]])
def test_no_zone_is_called_the_first_unless_it_is(terms):
    assert merge_zone_terms(terms, NODE_SELECTOR).problem.endswith("keep to the first term")


@pytest.mark.parametrize(
    "terms",
    [
        MERGED,
        [term(""), term("r-1")],
        [term("0"), term("1"), term("")],
        [term("r-1"), term("r-2", key=STANDARD_KEY)],
        [term("r-1"), both(zones("r-2"), LINUX)],
        [term("r-1"), both(zones("r-2"), future=True)],
        [term("r-1"), both({**zones("r-2"), "future": True})],
        [term("r-1"), both(zones("r-2"), matchFields=[{"key": "metadata.name", "operator": "In", "values": ["a"]}])],
        [both({**zones("r-1"), "operator": "NotIn"}), both({**zones("r-2"), "operator": "NotIn"})],
        [term("r-1", key="rack"), term("r-2", key="rack")],
        [term("r-1"), term("not a label value")],
        [term("r-1"), term()],
        [both(zones("r-1", "r-2"), zones("r-1")), both(zones("r-1", "r-2"), zones("r-2"))],
    ],
)
def test_terms_that_stay_as_they_are(terms):
    assert merge_zone_terms(terms, NODE_SELECTOR) is None
