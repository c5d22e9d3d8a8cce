"""The causes that come from where a pod's disks are."""

import json
import re

from zonefix_cluster import kinds
from zonefix_cluster.case import Case, Cause, Verdict
from zonefix_cluster.geography import NON_ZONAL, in_order, named_zones
from zonefix_cluster.pins import reopen
from zonefix_cluster.places import Mask, union
from zonefix_cluster.storage import Need
from zonefix_cluster.words import Step, listed, located, zones_listed
from zonefix_core.documents import dig, quote
from zonefix_core.selectors import expressions
from zonefix_core.views import Term
from zonefix_core.zones import STANDARD_KEY, ZONE_KEYS


def volumes_in_different_zones(case: Case) -> Verdict | None:
    needs = [need for need in case.needs.found if case.zones_for(need) != set(case.all_zones)]
    if case.disk_zones or not all(map(case.zones_for, needs)):
        return None
    message = f"{listed(map(case.usable_only, needs))}, and no node can have them all"
    if volumes := [need.source for need in needs if need.noun == "volume"]:
        advice = "copy one disk into the other's zone, or convert it to ZRS; this checks what Azure has"
        step = Step(advice, case.shell.repair(*volumes, on_evidence=True))
    else:
        step = Step(
            "give the claims classes that have a zone in common", (case.shell.kubectl("get", "sc", "-o", "yaml"),)
        )
    return Verdict(Cause.VOLUMES_IN_DIFFERENT_ZONES, message, step)


def stale_affinity_key(case: Case) -> Verdict | None:
    for need in case.needs.found if case.places.nodes else ():
        if (stale := case.model.storage.stale_keys(need)) and all(stale):
            message = f"{need} requires the label {listed(sorted(set().union(*stale)))}, which no node has or will have"
            return Verdict(Cause.STALE_AFFINITY_KEY, message, _rewrite(case, need, "use the current zone key"))
    return None


def nonzonal_mismatch(case: Case) -> Verdict | None:
    places, need = case.places, case.tightest
    if need is None or not case.disk_zones or (NON_ZONAL in case.disk_zones and len(case.disk_zones) > 1):
        return None
    is_non_zonal = NON_ZONAL in case.disk_zones
    same_kind = places.non_zonal if is_non_zonal else ~places.non_zonal
    considered = case.open & places.existing or case.open & ~(same_kind if is_non_zonal else 0)
    if not considered or considered & same_kind or not case.cluster.knows(kinds.NODE):
        return None
    # Where only the pod's own zone requirement is in the way, the next cause says so.
    offers = case.open if case.own_zones & case.disk_zones else places.working & case.tolerated
    if offers & places.launchable & case.by_every_term() & (case.by_disks | ~case.by_volumes):
        return None
    message = f"{case.usable_only(need)}, but every node open to the pod is {'zonal' if is_non_zonal else 'non-zonal'}"
    if (
        is_non_zonal
        and case.open & places.launchable & places.non_zonal
        and not places.karpenter.reads_empty_as_non_zonal
    ):
        message += f", and Karpenter {places.karpenter.name} can't match a non-zonal disk to a NodePool (1.14 can)"
    elif places.pools:
        message += ", and no NodePool can add one that suits it"
    return case.unless_pools_lack(Verdict(Cause.NONZONAL_MISMATCH, message, _get_a_node(case, need)))


def pod_excludes_disk_zone(case: Case) -> Verdict | None:
    need = case.tightest
    if need is None or not case.disk_zones or case.disk_zones & case.own_zones or not case.terms:
        return None
    wanted = f"it {located(case.own_zones)}" if case.own_zones else "it out of every zone"
    message = f"{case.usable_only(need)}, but the pod's own selectors keep {wanted}"
    step = case.change_spec(f"allow {zones_listed(case.disk_zones, 'or')}")
    if need.disk and need.disk.is_zrs:
        step = Step("the disk is ZRS, so widen its volume; this prints the plan", case.shell.repair(need.source))
    return Verdict(Cause.POD_EXCLUDES_DISK_ZONE, message, step)


def karpenter_first_term(case: Case) -> Verdict | None:
    places = case.places
    if places.karpenter.reads_all_terms or not case.cluster.knows(kinds.NODE):
        return None
    allowed = case.open & case.by_spreads() & case.by_neighbours()
    would_do = allowed & places.launchable & case.by_every_term() & case.attachable
    if not would_do or case.can_take(allowed & case.by_disks):
        return None
    need = next(need for need in case.needs.found if would_do & ~need.allows)
    first = zones_listed(places.geography.allowed(need.terms[:1], case.all_zones))
    message = (
        f"{need} also allows {zones_listed(places.zones_of(would_do))}, where NodePool {case.pool_names(would_do)[0]} "
        f"could add a node, but Karpenter {places.karpenter.name} reads only its first term, {first}"
    )
    return Verdict(Cause.KARPENTER_FIRST_TERM, message, _rewrite(case, need, "merge the zones into one term"))


def no_node_in_disk_zone(case: Case) -> Verdict | None:
    places, need = case.places, case.tightest
    keeps_to_zones = not case.own_zones.issuperset(places.geography.zones)
    if need is None and keeps_to_zones:  # A ZRS disk, in a pod that chooses among its zones.
        need = next((each for each in case.needs.found if each.zone_terms), None)
    if need is None or not case.cluster.knows(kinds.NODE):
        return None
    there = case.open & case.by_disks
    allows_every_zone = places.geography.zones and case.disk_zones.issuperset(places.geography.zones)
    if case.can_take(there) or (there and not case.can_take(case.open)):
        return None
    if allows_every_zone and not case.open and not keeps_to_zones:
        return None
    in_zones = _in_disk_zones(case)
    closed = case.closed_nodes(in_zones)
    if "" in closed:  # The zone is right, so something else in the affinity is wrong.
        nodes = f"node {closed[''][0]} there doesn't match the rest of its affinity"
    else:
        nodes = listed(_nodes_that(names, why) for why, names in closed.items()) or "the cluster has no node there"
    message = f"{case.usable_only(need)}, but {nodes}"
    if _wanted_zones(case) != case.disk_zones:
        message = f"{need} and the pod's selectors together allow only {zones_listed(_wanted_zones(case))}, but {nodes}"
    if idle := case.idle_pools(in_zones):
        message += ", and " + listed(f"NodePool {name} {why}" for name, why in idle.items())
    elif places.pools:
        message += ", and no NodePool can add one"
    return case.unless_pools_lack(Verdict(Cause.NO_NODE_IN_DISK_ZONE, message, _get_a_node(case, need)))


def _nodes_that(names: list[str], why: str) -> str:
    return f"node {names[0]} there {why}" if len(names) == 1 else f"each of {len(names):,} nodes there {why}"


def _wanted_zones(case: Case) -> set[str]:
    return case.disk_zones & case.own_zones or case.disk_zones


def _in_disk_zones(case: Case) -> Mask:
    return union(map(case.places.in_zone, _wanted_zones(case)))


def _rewrite(case: Case, need: Need, change: str) -> Step:
    if need.noun == "volume":
        return Step(f"{change}; this prints the plan, and changes nothing", case.shell.repair(need.source))
    name = need.source["metadata"]["name"]
    return Step(
        f"{change} in the allowedTopologies of class {name}", (case.shell.kubectl("edit", "storageclass", name),)
    )


def _get_a_node(case: Case, need: Need) -> Step:
    """The least drastic way to bring a node and the disk together."""
    places, shell = case.places, case.shell
    if need.noun == "volume" and need.disk and case.open & places.attachable(need.disk) & ~need.selected:
        where = f"{need.disk.sku} and {need.disk.where}"
        return Step(
            f"by Azure's record the disk is {where}, so correct its volume; this prints the plan",
            shell.repair(need.source),
        )
    if not case.selected and places.nodes and _wanted_zones(case) <= places.zones_of(places.existing):
        return Step(
            "no node matches the pod's selectors; compare them with the labels",
            (shell.kubectl("get", "nodes", "--show-labels"),),
        )
    if need.noun == "volume" and not need.disk and (digits := _bare_digits(need)):
        advice = f"its volume asks for {quote(digits)}, which is a fault domain, not a zone; check it against its disk"
        return Step(advice, shell.repair(need.source, on_evidence=True))
    in_zones = _in_disk_zones(case)
    closed = case.closed_nodes(in_zones & case.by_disks & case.selected)
    for why in ("is cordoned", "is not Ready"):
        if why in closed:
            return reopen(case, closed[why][0], why)
    if idle := case.idle_pools(in_zones):
        name = next(iter(idle))
        return Step(f"NodePool {name} {idle[name]}; see to that", (shell.kubectl("describe", "nodepool", name),))
    real = in_order(_wanted_zones(case) & {*places.geography.zones, NON_ZONAL})
    if not real or "" in case.closed_nodes(in_zones):
        if need.noun != "volume":
            return _rewrite(case, need, "name this cluster's zones")
        asked = zones_listed(named_zones(need.zone_terms)) if not real else "its affinity"
        advice = f"no node of this cluster matches {asked}; check the volume against Azure's record of its disk"
        return Step(advice, shell.repair(need.source, on_evidence=True))
    return _widen_a_pool(case, real[0]) or _add_a_pool(real[0])


def _bare_digits(need: Need) -> str:
    """A "1" that was most likely written for zone 1."""
    zones = (each for term in need.terms for each in expressions(term) if each.get("key") in ZONE_KEYS)
    return next((value for each in zones for value in each.get("values") or () if value in ("1", "2", "3")), "")


def _widen_a_pool(case: Case, zone: str) -> Step | None:
    if zone == NON_ZONAL:  # That would send other pods outside the zones too.
        return None
    places = case.places
    suited = places.working & case.tolerated & places.selected(_without_zones(case.terms))
    for offer in places.offers_in(0 if case.names_hosts else suited):
        requirements = dig(offer.pool, "spec", "template", "spec", "requirements") or ()
        for index, each in enumerate(requirements):
            if (each["key"], each["operator"]) == (STANDARD_KEY, "In") and zone not in each.get("values", ()):
                path = f"/spec/template/spec/requirements/{index}"
                patch = [
                    {"op": "test", "path": f"{path}/key", "value": STANDARD_KEY},
                    {"op": "add", "path": f"{path}/values/-", "value": zone},
                ]
                text = json.dumps(patch, separators=(",", ":"))
                command = case.shell.kubectl("patch", "nodepool", offer.name, "--type=json", "-p", text)
                return Step(f"let NodePool {offer.name} launch in {zone}", (command,))
    return None


def _without_zones(terms: list[Term]) -> list[Term]:
    rest = [[each for each in expressions(term) if each.get("key") not in ZONE_KEYS] for term in terms]
    return [{"matchExpressions": each} for each in rest] if all(rest) else []


def _add_a_pool(zone: str) -> Step:
    number = re.sub(r"[^0-9]", "", zone.rpartition("-")[2])
    place = f"--name zone{number} --zones {number}" if number else "--name nonzonal"
    command = f'az aks nodepool add --resource-group "$RG" --cluster-name "$CLUSTER" {place} --node-count 1'
    what = f"a node in {zone}" if zone else "a non-zonal node (hard zone spreads will count it as a zone)"
    return Step(f"add {what}, with any labels that the pod selects (set RG and CLUSTER first)", (command,))
