"""Random node affinities, and a matcher for them that shares no code with zonefix."""

import itertools

from hypothesis import strategies as st

from zonefix_core.zones import BETA_KEY, DISK_KEY, STANDARD_KEY

ZONES = ["r-1", "r-2", "r-3", "", "0"]
VALUES = {DISK_KEY: ZONES, STANDARD_KEY: ZONES, BETA_KEY: ["r-1", "r-2"], "size": ["1", "5", "big"]}
NAMES = ["a", "b"]
unknown_fields = st.sampled_from([{}, {}, {}, {}, {"future": 1}, {"future": {"deep": [2]}}])


@st.composite
def requirements(draw, keys=tuple(VALUES), operators=("In", "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")):
    key, operator = draw(st.sampled_from(keys)), draw(st.sampled_from(operators))
    requirement = {"key": key, "operator": operator, **draw(unknown_fields)}
    if operator in ("In", "NotIn"):
        requirement["values"] = draw(st.lists(st.sampled_from(VALUES[key]), min_size=1, max_size=3))
    elif operator in ("Gt", "Lt"):
        requirement["values"] = [draw(st.sampled_from(["1", "3"]))]
    return requirement


fields = st.builds(
    lambda operator, name: {"key": "metadata.name", "operator": operator, "values": [name]},
    st.sampled_from(["In", "NotIn"]),
    st.sampled_from(NAMES),
)


@st.composite
def terms(draw, keys=tuple(VALUES)):
    term = dict(draw(unknown_fields))
    if draw(st.integers(0, 5)):
        term["matchExpressions"] = draw(st.lists(requirements(keys), max_size=2))
    if not draw(st.integers(0, 3)):
        term["matchFields"] = draw(st.lists(fields, max_size=1))
    return term


@st.composite
def affinities(draw):
    """Terms drawn independently are hardly ever alike, so most are a shared base plus a list of zones."""
    bases = draw(st.lists(terms(), min_size=1, max_size=2))
    key = draw(st.sampled_from([DISK_KEY, STANDARD_KEY, BETA_KEY]))
    result = draw(st.lists(terms(), max_size=2))
    for base in draw(st.lists(st.sampled_from(bases), min_size=1, max_size=5)):
        expressions = [*base.get("matchExpressions", []), draw(requirements([key], ["In"]))]
        result.append({**base, "matchExpressions": draw(st.permutations(expressions))})
    return draw(st.permutations(result))


def every_node(values=VALUES):
    for name, *chosen in itertools.product(NAMES, *([None, *each] for each in values.values())):
        yield name, {key: value for key, value in zip(values, chosen, strict=True) if value is not None}


def _meets(value, requirement):
    values = requirement.get("values", [])
    numeric = value is not None and value.isdigit()
    match requirement["operator"]:
        case "In":
            return value in values
        case "NotIn":
            return value not in values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
        case "Gt":
            return numeric and int(value) > int(values[0])
        case "Lt":
            return numeric and int(value) < int(values[0])


def selected(affinity, nodes):
    """The indexes of the nodes that these terms select."""

    def matches(term, name, labels):
        results = [_meets(labels.get(each["key"]), each) for each in term.get("matchExpressions", [])]
        results += [_meets(name, each) for each in term.get("matchFields", [])]
        return results and all(results)

    return {index for index, node in enumerate(nodes) if any(matches(term, *node) for term in affinity)}
