"""The affinity that a volume should have."""

from typing import NamedTuple, cast

from zonefix_cluster.snapshot.disks import Disk
from zonefix_cluster.snapshot.geography import NON_ZONAL, REGION_KEY, Geography, named_zones
from zonefix_cluster.volumes.faults import BetaKeys, Fault, NoAffinity, SplitTerms, TooFewZones, WrongZones
from zonefix_core.merge import NODE_SELECTOR, merge_zone_terms
from zonefix_core.selectors import expressions, is_empty, requiring, satisfies, with_stable_keys
from zonefix_core.views import Requirement, Term
from zonefix_core.zones import DISK_KEY, ZONE_KEYS


class Correction(NamedTuple):
    terms: list[Term]
    faults: list[Fault]  # Empty if the terms are right as they are.


def correct(terms: list[Term], disk: Disk | None, geography: Geography) -> Correction:
    faults: list[Fault] = []
    if (renamed := with_stable_keys(terms)) != terms:
        terms = renamed
        faults.append(BetaKeys())
    merge = merge_zone_terms(terms, NODE_SELECTOR)
    if merge:
        faults.append(SplitTerms())
    if disk and (fault := _disagreement(terms, disk, geography)):
        return Correction(held_to(terms, disk), [*faults, fault])
    return Correction(cast(list[Term], merge.terms) if merge else terms, faults)


def held_to(terms: list[Term], disk: Disk) -> list[Term]:
    """The disk's zones in place of the terms' own, with their other requirements kept."""

    def is_kept(requirement: Requirement) -> bool:
        key = requirement.get("key")
        return key not in ZONE_KEYS and (key != REGION_KEY or satisfies(disk.location, requirement))

    rests: list[Term] = []
    for term in terms:
        rest: Term = {**term, "matchExpressions": list(filter(is_kept, expressions(term)))}
        if not is_empty(term) and rest not in rests:
            rests.append(rest)
    return [
        {**rest, "matchExpressions": [requiring(DISK_KEY, *zones), *expressions(rest)]}
        for zones in _zones_of(disk)
        for rest in rests or [{}]
    ]


def _zones_of(disk: Disk) -> list[list[str]]:
    """What the driver would write for this disk, merged."""
    if disk.is_zrs:
        return [[f"{disk.location}-{number}" for number in (1, 2, 3, 4)], [NON_ZONAL]]
    return [[disk.zone]]


def _disagreement(terms: list[Term], disk: Disk, geography: Geography) -> Fault | None:
    if not terms:
        return NoAffinity()
    own = {zone for part in _zones_of(disk) for zone in part}
    allowed = geography.allowed(terms, {*own, *geography.zones, *named_zones(terms), NON_ZONAL})
    if not allowed & own or (allowed - own and not disk.is_zrs):
        return WrongZones()
    # Older drivers leave out a fourth zone, which matters only where there is one.
    usual = {f"{disk.location}-{number}" for number in (1, 2, 3)}
    if disk.is_zrs and not allowed >= (own.intersection(geography.zones) or usual):
        return TooFewZones()
    return None
