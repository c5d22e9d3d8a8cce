"""Everywhere a pod could go: the nodes, and those that NodePools could add.

A set of places is an integer with one bit for each, so that constraints combine with `&` at any cluster size.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

from zonefix_cluster import kinds
from zonefix_cluster.disks import Disk
from zonefix_cluster.geography import NON_ZONAL, REGION_KEY, Geography, zone_of
from zonefix_cluster.karpenter import detect
from zonefix_cluster.pools import Offer, offers_of, why_idle
from zonefix_cluster.state import Cluster, condition, labels_of, name_of
from zonefix_core.documents import Json, dig
from zonefix_core.selectors import NAME_FIELD, expressions, fields, is_empty, satisfies
from zonefix_core.views import Requirement, Term

Mask = int

CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
_UNREACHABLE = [{"key": "node.kubernetes.io/unreachable", "effect": each} for each in ("NoSchedule", "NoExecute")]


def bits(mask: Mask) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def union(masks: Iterable[Mask]) -> Mask:
    total = 0
    for mask in masks:
        total |= mask
    return total


def untolerated(taints: Iterable[Json], tolerations: Sequence[Json]) -> Json | None:
    """The first taint that keeps a pod off a node."""
    for taint in taints:
        if taint.get("effect") != "PreferNoSchedule" and not any(_tolerates(each, taint) for each in tolerations):
            return taint
    return None


def _tolerates(toleration: Json, taint: Json) -> bool:
    return (
        toleration.get("effect", "") in ("", taint.get("effect"))
        and toleration.get("key", "") in ("", taint["key"])
        and (toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", ""))
    )


def is_ready(node: Json) -> bool:
    """A node that doesn't say, as in a hand-written dump, is taken to be. A real one is tainted until it does."""
    return bool(condition(node, "Ready").get("status", "True") == "True")


class Places:
    def __init__(self, cluster: Cluster, failed_zone: str | None = None) -> None:
        self.geography = Geography(cluster)
        self.karpenter = detect(cluster)
        self.nodes = sorted(cluster.all(kinds.NODE), key=name_of)
        self.pools = sorted(cluster.all(kinds.NODE_POOL), key=name_of)
        self.offers = [offer for pool in self.pools for offer in offers_of(pool, self.geography, self.karpenter)]
        self.index = {name_of(node): place for place, node in enumerate(self.nodes)}
        self.labels = [*map(labels_of, self.nodes), *(offer.labels for offer in self.offers)]
        self.zones = list(map(zone_of, self.labels))
        self.everywhere: Mask = (1 << len(self.labels)) - 1
        self.existing: Mask = (1 << len(self.nodes)) - 1
        self.launchable: Mask = self.everywhere ^ self.existing
        self._in_zone = _group(self.zones)
        self.failed = self.in_zone(failed_zone) if failed_zone else 0
        # Nodes that are Ready, and offers that Karpenter would act on.
        self.working = (
            self._nodes_where(is_ready) | self._offers_where(lambda each: not why_idle(each.pool))
        ) & ~self.failed
        self._domains: dict[str, dict[str, Mask]] = {}
        self._selected: dict[str, Mask] = {}
        self._understood: dict[str, Mask] = {}
        self._tolerated: dict[str, tuple[Mask, Mask]] = {}
        self._attachable: dict[tuple[str, ...], Mask] = {}

    def in_zone(self, zone: str) -> Mask:
        return self._in_zone.get(zone, 0)

    def zones_of(self, mask: Mask) -> set[str]:
        return {zone for zone, there in self._in_zone.items() if there & mask}

    def nodes_in(self, mask: Mask) -> Iterator[Json]:
        return (self.nodes[place] for place in bits(mask & self.existing))

    def offers_in(self, mask: Mask) -> Iterator[Offer]:
        return (self.offers[place] for place in bits(mask >> len(self.nodes)))

    def domains(self, key: str) -> dict[str, Mask]:
        """The places that have each value of a label."""
        if key not in self._domains:
            self._domains[key] = _group(labels.get(key) for labels in self.labels)
        return self._domains[key]

    def may_have(self, key: str) -> Mask:
        """The nodes that have a label, and the offers that could."""
        if key not in self._selected:
            self._selected[key] = union(self.domains(key).values()) | self._offers_where(
                lambda each: each.may_have(key)
            )
        return self._selected[key]

    def selected(self, terms: Sequence[Term]) -> Mask:
        """Where kube-scheduler finds a selector met. No terms at all allow every place."""
        if not terms:
            return self.everywhere
        if (key := repr(terms)) not in self._selected:
            offers = self._offers_where(lambda offer: any(map(offer.suits_scheduler, terms)))
            self._selected[key] = union(map(self._nodes_meeting, terms)) | offers
        return self._selected[key]

    def understood(self, terms: Sequence[Term]) -> Mask:
        """Every node, and the offers that Karpenter would match to one of the terms."""
        if not terms or not self.offers:
            return self.everywhere
        if (key := repr(terms)) not in self._understood:
            offers = self._offers_where(lambda offer: any(map(offer.suits_karpenter, terms)))
            self._understood[key] = self.existing | offers
        return self._understood[key]

    def tolerated(self, tolerations: Sequence[Json]) -> tuple[Mask, Mask]:
        """The places whose taints are tolerated, and those that no cordon closes."""
        if (key := repr(tolerations)) not in self._tolerated:
            tainted = union(mask for taints, mask in self._taints if untolerated(taints, tolerations))
            cordoned = self._cordoned if untolerated([CORDON], tolerations) else 0
            self._tolerated[key] = self.everywhere & ~tainted, self.everywhere & ~cordoned
        return self._tolerated[key]

    def attachable(self, disk: Disk) -> Mask:
        if (key := disk[1:]) not in self._attachable:
            abroad = union(mask for region, mask in self.domains(REGION_KEY).items() if region != disk.location)
            self._attachable[key] = (
                union(mask for zone, mask in self._in_zone.items() if disk.attaches_in(zone)) & ~abroad
            )
        return self._attachable[key]

    @property
    def non_zonal(self) -> Mask:
        return self.in_zone(NON_ZONAL)

    @cached_property
    def _cordoned(self) -> Mask:
        return self._nodes_where(lambda node: dig(node, "spec", "unschedulable"))

    @cached_property
    def _taints(self) -> list[tuple[list[Json], Mask]]:
        each_place = [dig(node, "spec", "taints") or [] for node in self.nodes] + [each.taints for each in self.offers]
        alike = _group(map(repr, each_place)).values()
        return [(each_place[next(bits(mask))], mask) for mask in alike] + [(_UNREACHABLE, self.failed & self.existing)]

    def _nodes_where(self, test: Callable[[Json], object]) -> Mask:
        return union(1 << place for place, node in enumerate(self.nodes) if test(node))

    def _offers_where(self, test: Callable[[Offer], object]) -> Mask:
        return union(1 << place for place, offer in enumerate(self.offers, len(self.nodes)) if test(offer))

    def _nodes_meeting(self, term: Term) -> Mask:
        mask = 0 if is_empty(term) else self.existing
        for each in expressions(term):
            mask &= self._meeting(each, self.domains(each.get("key") or ""))
        for each in fields(term):
            mask &= self._meeting(each, self._names if each.get("key") == NAME_FIELD else {"": self.existing})
        return mask

    @cached_property
    def _names(self) -> dict[str, Mask]:
        return _group(self.index)

    def _meeting(self, requirement: Requirement, by_value: dict[str, Mask]) -> Mask:
        if requirement.get("operator") == "In":  # Without a look at every host name.
            return union(by_value.get(value, 0) for value in requirement.get("values") or ())
        unlabelled = ~union(by_value.values()) if satisfies(None, requirement) else 0
        return unlabelled | union(mask for value, mask in by_value.items() if satisfies(value, requirement))


def _group(values: Iterable[str | None]) -> dict[str, Mask]:
    groups: dict[str, Mask] = {}
    for place, value in enumerate(values):
        if value is not None:
            groups[value] = groups.get(value, 0) | 1 << place
    return groups
