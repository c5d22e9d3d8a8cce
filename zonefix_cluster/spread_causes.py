"""The causes that come from a hard zone spread."""

from zonefix_cluster import kinds
from zonefix_cluster.case import Case, Cause, Verdict
from zonefix_cluster.geography import NON_ZONAL
from zonefix_cluster.pins import reopen
from zonefix_cluster.places import Mask
from zonefix_cluster.spread import Spread
from zonefix_cluster.stranding import what_strands
from zonefix_cluster.words import Step, listed, located, zones_listed
from zonefix_core.documents import quote
from zonefix_core.zones import NON_ZONAL_VALUES, STANDARD_KEY, is_zonal


def _blocking(case: Case) -> list[tuple[Spread, Mask]]:
    """The zone spreads that leave the pod nowhere, each with where it could otherwise go."""
    usable = case.open & case.by_disks if case.cluster.knows(kinds.NODE) and not case.needs.unknowns else 0
    test = case.can_take if case.can_take(usable) else bool  # With no room anywhere, a spread can block all the same.
    return [(each, usable) for each in case.spreads if usable and each.is_zonal and not test(usable & each.allows())]


def spread_phantom_zone(case: Case) -> Verdict | None:
    for spread, usable in _blocking(case):
        phantoms = case.phantoms(spread)
        if not usable & spread.allows(without=phantoms) & ~spread.allows():
            continue
        what, step = describe_phantoms(case, spread, phantoms)
        message = f"its zone spread {what}, so no other zone may take another replica (maxSkew {spread.max_skew})"
        return case.unless_pools_lack(Verdict(Cause.SPREAD_PHANTOM_ZONE, message, step))
    return None


def describe_phantoms(case: Case, spread: Spread, phantoms: list[str]) -> tuple[str, Step]:
    """What holds a spread's minimum down, and what to do about it."""
    if not phantoms:
        have = len(spread.domains.karpenter)
        return f"has minDomains: {spread.min_domains} and only {have} domains to count", case.change_spec(
            "remove minDomains"
        )
    places = case.places
    # A real zone is more likely to be closed only for a while, so it comes last.
    domain = min(phantoms, key=lambda each: (spread.tally.counts.get(each, 0), each in places.geography.zones))
    there = places.domains(spread.key).get(domain, 0)
    counts = f"counts {domain}" if is_zonal(domain) else f"counts non-zonal {quote(domain)} as a zone"
    if others := [each if is_zonal(each) else quote(each) for each in phantoms if each != domain]:
        counts += f" (and {listed(others)})"
    values = [domain] if is_zonal(domain) else NON_ZONAL_VALUES
    exclude = case.change_spec(f"require {STANDARD_KEY} NotIn [{', '.join(map(quote, values))}]")
    kept, which = (~there, "other") if is_zonal(domain) else (~places.non_zonal, "zonal")
    if obstacle := what_strands(case.model, case.owner, case.replicas, kept, which):
        is_tainted = there & places.existing and not there & case.tolerated
        change = "set nodeTaintsPolicy: Honor on the spread" if is_tainted else "make the spread ScheduleAnyway"
        exclude = case.change_spec(f"{change} (keeping it out of there isn't safe: {obstacle})")
    elif spread.constraint.get("nodeAffinityPolicy") == "Ignore":
        exclude = case.change_spec("remove nodeAffinityPolicy: Ignore from the spread")

    if closed := case.closed_nodes(there):
        why, names = next(iter(closed.items()))
        nodes = (
            f"its only node, {names[0]}," if (there & places.existing).bit_count() == 1 else f"node {names[0]} there"
        )
        step = exclude
        if is_zonal(domain) and why in ("is cordoned", "is not Ready"):
            step = reopen(case, names[0], why)
        elif is_zonal(domain) and why.startswith("has the taint"):
            step = case.change_spec("set nodeTaintsPolicy: Honor on the spread")
        return f"{counts}, where it can't run because {nodes} {why}", step
    if pools := [pool["metadata"]["name"] for zone, pool in case.model.unreal_zones if zone == domain]:
        step = Step(f"remove that zone from NodePool {pools[0]}", (case.shell.kubectl("edit", "nodepool", pools[0]),))
        return f"counts {quote(domain)}, which NodePool {listed(pools)} lists and which doesn't exist", step
    pools = case.pool_names(there or places.in_zone(NON_ZONAL))
    return f"{counts}, which NodePool {listed(pools)} offers and can't fill for this pod", exclude


def spread_blocked_by_disk(case: Case) -> Verdict | None:
    if (need := case.tightest) is None:
        return None
    for spread, usable in _blocking(case):
        if not usable & spread.allows() and (elsewhere := case.open & spread.allows()):
            by_domain, counts = case.places.domains(spread.key), spread.tally.counts
            have = min((counts[domain] for domain in counts if by_domain[domain] & usable), default=0)
            message = (
                f"{case.usable_only(need)}, which has {have:,} of its replicas already, and its zone spread "
                f"(maxSkew {spread.max_skew}) allows the next only {located(case.places.zones_of(elsewhere))}"
            )
            step = case.change_spec("raise the spread's maxSkew, or make it ScheduleAnyway")
            if need.noun == "volume" and need.disk and need.disk.is_zrs:
                advice = f"the disk is ZRS, so let its volume into {zones_listed(case.places.zones_of(elsewhere))}"
                step = Step(f"{advice}; this prints the plan", case.shell.repair(need.source))
            return Verdict(Cause.SPREAD_BLOCKED_BY_DISK, message, step)
    return None
