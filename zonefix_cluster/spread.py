"""A hard topology spread, as kube-scheduler and Karpenter each count it."""

from collections.abc import Collection
from typing import NamedTuple

from zonefix_cluster.places import Mask, Places, union
from zonefix_cluster.residents import Tally
from zonefix_core.documents import Json
from zonefix_core.zones import ZONE_KEYS


class Domains(NamedTuple):
    """The domains over which the minimum is taken."""

    scheduler: frozenset[str]  # Those of the counted nodes.
    karpenter: frozenset[str]  # Also every zone that a NodePool offers or lists.


class Spread(NamedTuple):
    constraint: Json
    places: Places
    domains: Domains
    tally: Tally
    own: int  # 1 if the pod matches its own selector.

    @property
    def key(self) -> str:
        key: str = self.constraint["topologyKey"]
        return key

    @property
    def is_zonal(self) -> bool:
        return self.key in ZONE_KEYS

    @property
    def max_skew(self) -> int:
        skew: int = self.constraint.get("maxSkew", 1)
        return skew

    @property
    def min_domains(self) -> int:
        least: int = self.constraint.get("minDomains", 1)
        return least

    def allows(self, without: Collection[str] | None = None) -> Mask:
        """Where one more pod keeps within the skew. `without` leaves some domains, and minDomains, out of account."""
        existing = self.places.existing
        allowed = existing & ~self._full(self.domains.scheduler, without)
        if self.places.offers:
            allowed |= self.places.launchable & ~self._full(self.domains.karpenter, without)
        return allowed & self.places.may_have(self.key)

    def _full(self, domains: frozenset[str], without: Collection[str] | None) -> Mask:
        counts = self.tally.counts
        if without is None:
            least = 0 if len(domains) < self.min_domains else _least(domains, counts)
        else:
            least = _least(domains.difference(without), counts)
        most = least + self.max_skew - self.own
        by_domain = self.places.domains(self.key)
        return self.tally.occupied if most == 0 else union(by_domain[each] for each in counts if counts[each] > most)


def _least(domains: frozenset[str], counts: dict[str, int]) -> int:
    # A domain that has pods counts even if its only node was launched for them.
    return min(counts.values(), default=0) if counts.keys() >= domains else 0
