"""The nodes that Karpenter could launch: one offer for each NodePool and zone. Machine sizes aren't checked."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from zonefix_cluster.geography import NON_ZONAL, Geography
from zonefix_cluster.karpenter import Karpenter
from zonefix_cluster.room import amounts
from zonefix_cluster.state import POOL_KEY, condition, is_terminating, name_of
from zonefix_core.documents import Json, dig
from zonefix_core.selectors import HOSTNAME_KEY, as_integer, expressions, fields, is_empty, requiring, satisfies
from zonefix_core.views import Requirement, Term
from zonefix_core.zones import DISK_KEY, STABLE_KEYS, STANDARD_KEY

_ALIASES = {**STABLE_KEYS, DISK_KEY: STANDARD_KEY}
_UNNAMED = "\0"  # A value that no requirement mentions.
# Karpenter chooses these labels' values to suit the pod. It launches nothing for a label that it doesn't know.
_CHOSEN = {
    "karpenter.sh/capacity-type",
    "node.kubernetes.io/instance-type",
    *(f"{prefix}kubernetes.io/{name}" for prefix in ("", "beta.") for name in ("arch", "os", "instance-type")),
    *(
        f"kubernetes.azure.com/{name}"
        for name in (
            "cluster",
            "mode",
            "priority",
            "scalesetpriority",
            "os-sku",
            "fips_enabled",
            "sku-cpu",
            "sku-memory",
        )
    ),
}


class Offer(NamedTuple):
    pool: Json
    zone: str
    labels: dict[str, str]  # Those that the node is sure to have.
    requirements: list[Requirement]
    karpenter: Karpenter

    @property
    def name(self) -> str:
        return name_of(self.pool)

    @property
    def taints(self) -> list[Json]:
        return dig(self.pool, "spec", "template", "spec", "taints") or []

    def may_have(self, key: str) -> bool:
        return (
            key in self.labels
            or key in _CHOSEN
            or key.startswith("karpenter.azure.com/")
            or any(each["key"] == key for each in self.requirements)
        )

    def suits_scheduler(self, term: Term) -> bool:
        """Whether the node, once it is up, could meet a term."""
        return self._meets(term, expressions(term), self.labels)

    def suits_karpenter(self, term: Term) -> bool:
        """Whether Karpenter, which has its own names for zones and their keys, thinks that it could."""
        labels = {**self.labels, STANDARD_KEY: self.zone or self.karpenter.non_zonal}
        return self._meets(term, [as_karpenter_reads(each, self.karpenter) for each in expressions(term)], labels)

    def _meets(self, term: Term, wanted: Sequence[Requirement], labels: Mapping[str, str]) -> bool:
        if is_empty(term) or not all(satisfies(_UNNAMED, each) for each in fields(term)):
            return False
        for key in {each.get("key") or "" for each in wanted}:
            on_key = [each for each in wanted if each.get("key") == key]
            values: set[str | None] = {labels.get(key)}
            if key not in labels and self.may_have(key):
                on_key += [each for each in self.requirements if each["key"] == key]
                values |= _values_to_try(on_key)
            if not any(all(satisfies(value, each) for each in on_key) for value in values):
                return False
        return True


def _values_to_try(requirements: Sequence[Requirement]) -> set[str]:
    named = {value for each in requirements for value in each.get("values") or ()}
    numbers = [number for number in map(as_integer, named) if number is not None]
    return {_UNNAMED, *named, *(str(number + step) for number in numbers for step in (-1, 1))}


def as_karpenter_reads(requirement: Requirement, karpenter: Karpenter) -> Requirement:
    key, operator = requirement.get("key") or "", requirement.get("operator")
    key, values = _ALIASES.get(key, key), requirement.get("values") or []
    if key == STANDARD_KEY and karpenter.reads_empty_as_non_zonal:
        values = [value or karpenter.non_zonal for value in values]
    if operator in ("Gte", "Lte") and len(values) == 1 and (bound := as_integer(values[0])) is not None:
        operator, values = operator[:2], [str(bound - 1 if operator == "Gte" else bound + 1)]
    return {"key": key, "operator": operator, "values": values}


def requirements_of(pool: Json, karpenter: Karpenter) -> list[Requirement]:
    """A NodePool's requirements, with its template's labels as more of them."""
    template = dig(pool, "spec", "template")
    given: list[Requirement] = list(dig(template, "spec", "requirements") or ())
    for key, value in (dig(template, "metadata", "labels") or {}).items():
        given.append(requiring(key, value))
    return [as_karpenter_reads(each, karpenter) for each in given]


def offers_of(pool: Json, geography: Geography, karpenter: Karpenter) -> Iterator[Offer]:
    requirements = requirements_of(pool, karpenter)
    own = {
        **(dig(pool, "spec", "template", "metadata", "labels") or {}),
        POOL_KEY: name_of(pool),
        HOSTNAME_KEY: _UNNAMED,
    }
    for zone in (*geography.zones, NON_ZONAL):
        located = geography.labels_in(zone)
        offer = Offer(pool, zone, own | located, requirements, karpenter)
        on_location = [each for each in requirements if each["key"] in located]
        if not on_location or offer.suits_karpenter({"matchExpressions": on_location}):
            yield offer


def phantom_zones(pool: Json, geography: Geography, karpenter: Karpenter) -> list[str]:
    """The zones that a NodePool lists and that don't exist."""
    on_zone = [each for each in requirements_of(pool, karpenter) if each["key"] == STANDARD_KEY]
    listed = {value for each in on_zone if each["operator"] == "In" for value in each["values"] or ()}
    unreal = listed - {*geography.zones, karpenter.non_zonal}
    return sorted(value for value in unreal if all(satisfies(value, each) for each in on_zone))


def why_idle(pool: Json) -> str:
    """Why a NodePool launches nothing for any pod, if that is so."""
    if is_terminating(pool):
        return "is being deleted"
    if condition(pool, "Ready").get("status") == "False":
        return "is not Ready"
    if dig(pool, "spec", "replicas") is not None:
        return "has a fixed size"
    used = amounts(dig(pool, "status", "resources"))
    for name, limit in amounts(dig(pool, "spec", "limits")).items():
        if name in ("cpu", "memory", "nodes") and used.get(name, 0) >= limit:
            return f"is at its {name} limit"
    return ""
