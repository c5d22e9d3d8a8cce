"""Joining terms that differ only in their zones.

Stored volumes hold this module's output, and their affinity is immutable: if the output ever changed,
re-applying a volume's original manifest would be refused. It must stay the same in every release.
"""

import json
import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from zonefix_core.documents import quote
from zonefix_core.zones import ZONE_KEYS, is_zonal

AnyTerm = Mapping[str, Any]

_LABEL_VALUE = re.compile(r"([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?")
_ZONE_FIELDS = {"key", "operator", "values"}


class Dialect(NamedTuple):
    """Where a kind of term keeps its expressions, and how it spells "in"."""

    field: str
    operator: str | None


NODE_SELECTOR = Dialect("matchExpressions", "In")
TOPOLOGY_SELECTOR = Dialect("matchLabelExpressions", None)


class Merge(NamedTuple):
    terms: list[AnyTerm]
    zones: list[str]  # The real zones of the first terms that were joined.
    leading: list[str]  # The values of the very first of those.

    @property
    def problem(self) -> str:
        if len(self.zones) == 1:
            return f"zone {quote(self.zones[0])} is repeated in separate terms"
        split = f"{len(self.zones)} zones in separate terms; Karpenter will always"
        if self.leading == self.zones[:1]:
            return f"{split} launch in the first, {quote(self.zones[0])}"
        return f"{split} keep to the first term"


class _Member(NamedTuple):
    place: int
    slot: int  # Which of the term's expressions lists the zones.
    values: list[str]


def merge_zone_terms(terms: Sequence[AnyTerm], dialect: Dialect) -> Merge | None:
    """Terms that select the same nodes with their zones joined, or None if there is nothing to join."""
    result: Merge | None = None
    # Joining on one key can make terms alike on another. Each round leaves fewer zone expressions.
    while True:
        present = {each.get("key") for term in terms for each in term.get(dialect.field) or ()}
        keys = [key for key in ZONE_KEYS if key in present]
        merge = _merge_on_any(keys, terms, dialect)
        if merge is None:
            return result
        terms = merge.terms
        result = merge if result is None else result._replace(terms=terms)  # The message is about the first round.
        if len(keys) == 1:
            return result


def _merge_on_any(keys: Sequence[str], terms: Sequence[AnyTerm], dialect: Dialect) -> Merge | None:
    for key in keys:
        if merge := _merge_on(key, terms, dialect):
            return merge
    return None


def _merge_on(key: str, terms: Sequence[AnyTerm], dialect: Dialect) -> Merge | None:
    groups: dict[Hashable, list[_Member]] = {}
    for place, term in enumerate(terms):
        if member := _member(place, term, key, dialect):
            groups.setdefault(_likeness(term, member.slot, dialect), []).append(member)

    replacements: dict[int, list[AnyTerm]] = {}
    first_group: tuple[list[str], list[str]] | None = None
    for members in groups.values():
        with_a_zone = [member for member in members if any(map(is_zonal, member.values))]
        if len(with_a_zone) < 2:
            continue
        values = dict.fromkeys(value for member in members for value in member.values)
        zones = [value for value in values if is_zonal(value)]
        non_zonal = [value for value in values if not is_zonal(value)]
        first = members[0]
        if first_group is None:
            first_group = (zones, first.values)
        # Real zones lead, since Velero takes the first value as the volume's zone. Non-zonal values get
        # a term of their own, so that Karpenter, which prefers the first term, launches in a zone.
        replacements[first.place] = [
            _with_values(terms[first.place], first.slot, sorted(part), dialect) for part in (zones, non_zonal) if part
        ]
        for member in members[1:]:
            replacements[member.place] = []
    if first_group is None:
        return None
    merged = [new for place, old in enumerate(terms) for new in replacements.get(place, [old])]
    return Merge(merged, *first_group)


def _member(place: int, term: AnyTerm, key: str, dialect: Dialect) -> _Member | None:
    """The term's one list of zones under `key`, if it can safely be joined with others."""
    found = [
        _Member(place, slot, each.get("values"))
        for slot, each in enumerate(term.get(dialect.field) or ())
        if each.get("key") == key and each.get("operator") == dialect.operator
    ]
    # The scheduler drops a term that has an invalid value, so joining it would spoil the valid ones.
    if len(found) == 1 and found[0].values and all(map(_LABEL_VALUE.fullmatch, found[0].values)):
        return found[0]
    return None


def _likeness(term: AnyTerm, slot: int, dialect: Dialect) -> Hashable:
    """Everything about a term but its zones, unknown fields included, whatever the order."""
    expressions = term[dialect.field]
    zones = expressions[slot]
    if len(term) == len(expressions) == 1 and zones.keys() <= _ZONE_FIELDS:
        return ()  # What the driver writes: nothing but the zones.
    parts = [
        ("term", {name: value for name, value in term.items() if name not in (dialect.field, "matchFields")}),
        ("zones", {name: value for name, value in zones.items() if name not in _ZONE_FIELDS}),
        *(("expression", _normal(each)) for index, each in enumerate(expressions) if index != slot),
        *(("field", _normal(each)) for each in term.get("matchFields") or () if dialect is NODE_SELECTOR),
    ]
    return tuple(sorted({json.dumps(part, sort_keys=True, default=str) for part in parts if part[1]}))


def _normal(requirement: AnyTerm) -> AnyTerm:
    return {**requirement, "values": sorted(requirement.get("values") or ())}


def _with_values(term: AnyTerm, slot: int, values: list[str], dialect: Dialect) -> AnyTerm:
    expressions = list(term[dialect.field])
    expressions[slot] = {**expressions[slot], "values": values}
    return {**term, dialect.field: expressions}
