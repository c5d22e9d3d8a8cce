from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from zonefix_cluster.explain.causes import spread_phantom_zone
from zonefix_cluster.findings import Step
from zonefix_cluster.remedies.deferred import DeferredRemedy
from zonefix_cluster.remedies.spreads import describe_phantoms
from zonefix_cluster.scan.next_rollout import has_no_zonal_node_to_spare, rolled_out
from zonefix_cluster.scan.rule import Problem, ScanExample, ScanRule
from zonefix_cluster.scan.samples import RESERVED, deployment, node
from zonefix_cluster.scan.survey import Survey
from zonefix_cluster.scheduling.filters.spread import SpreadReason
from zonefix_cluster.scheduling.filters.status import required_terms
from zonefix_cluster.scheduling.fit import Fit
from zonefix_cluster.scheduling.phantoms import counted_domains, phantom_domains
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.kinds.controller import template_of
from zonefix_cluster.snapshot.kinds.pod import Pod, SpreadConstraint, node_name_of
from zonefix_cluster.snapshot.workloads import Group, top_owner
from zonefix_core.documents import Json, dig
from zonefix_core.samples import zone_spread
from zonefix_core.zones import ZONE_KEYS


class _Cap(NamedTuple):
    """What holds a spread's minimum down. With no phantoms, that is minDomains."""

    key: str  # The spread's.
    phantoms: list[str]
    description: str


def find(survey: Survey) -> Iterator[Problem]:
    if not survey.state.nodes.existing:
        return
    stuck = {each.workload for each in survey.diagnoses if each.cause is spread_phantom_zone.CAUSE}
    caps: dict[str, _Cap | None] = {}  # Thousands of workloads ask the same of nodes.
    for group in filter(_has_hard_zone_spread, survey.groups):
        is_stuck = bool(stuck) and _is_waiting(group) and top_owner(survey.cluster, group.sample) in stuck
        if survey.is_single(group) and not is_stuck:
            continue
        demands = _demands(group.sample)
        cap = caps[demands] if demands in caps else _cap(group.sample, survey)
        is_shared = cap is None or len(cap.phantoms) <= 1  # Of several, the one that is named depends on its pods.
        if is_shared:
            caps[demands] = cap
        if cap is None:
            continue
        effect = "replicas are Pending because of it" if is_stuck else "that caps the replicas in every other zone"
        yield Problem(
            group.reference,
            f"its zone spread {cap.description}; {effect}",
            DeferredRemedy(partial(_steps, group, cap, survey)),
            "error" if is_stuck else "",
            variant=demands if is_shared and not _needs_own_advice(group, survey) else None,
        )


def _has_hard_zone_spread(group: Group) -> bool:
    is_pinned = group.controller and dig(template_of(group.controller), "spec", "nodeName")
    if is_pinned or group.reference.kind == "DaemonSet":
        return False
    return any(each["topologyKey"] in ZONE_KEYS for each in _hard_spreads(group.sample))


def _hard_spreads(pod: Pod) -> list[SpreadConstraint]:
    spreads = pod["spec"].get("topologySpreadConstraints", ())
    return [each for each in spreads if each.get("whenUnsatisfiable") != "ScheduleAnyway"]


def _is_waiting(group: Group) -> bool:
    return not all(map(node_name_of, group.pods))


def _needs_own_advice(group: Group, survey: Survey) -> bool:
    has_disks = group.sample["spec"].get("volumes") or dig(group.controller, "spec", "volumeClaimTemplates")
    return bool(has_disks) or has_no_zonal_node_to_spare(group, survey.state)


def _demands(pod: Pod) -> str:
    """The parts of a pod that decide which domains its spreads count, and which of those it can fill."""
    spreads = [{**each, "labelSelector": None} for each in _hard_spreads(pod)]
    return repr((required_terms(pod), pod["spec"].get("tolerations"), spreads))


def _cap(pod: Pod, survey: Survey) -> _Cap | None:
    fit = Fit(pod, survey.state)
    if not fit.open & survey.state.nodes.known:
        return None
    lacks_pools = survey.cluster.lacks(kinds.NODE_POOL)
    for spread in (each for each, _ in fit.constraints(SpreadReason) if each.is_zonal):
        phantoms = phantom_domains(fit, spread)
        if lacks_pools:  # A NodePool may be able to fill a real zone.
            phantoms = [domain for domain in phantoms if domain not in survey.state.geography.zones]
        if phantoms or (len(counted_domains(fit, spread)) < spread.min_domains and not lacks_pools):
            return _Cap(spread.key, phantoms, describe_phantoms(fit, spread, phantoms).description)
    return None


def _steps(group: Group, cap: _Cap, survey: Survey) -> tuple[Step, ...]:
    fit = Fit(group.sample, survey.state)
    spread = next(each for each, _ in fit.constraints(SpreadReason) if each.key == cap.key)
    return rolled_out(describe_phantoms(fit, spread, cap.phantoms).step, group, survey.state)


_RESERVED = node("system-0", "0", "system", taints=[RESERVED])
_EACH_ZONE = ("apps-1", "apps-2", "apps-3")


def _web(*node_names: str | None, **spread: object) -> tuple[Json, ...]:
    return deployment(*node_names, topologySpreadConstraints=[zone_spread("DoNotSchedule", **spread)])


RULE = ScanRule(
    id="spread-phantom-zone",
    severity="warning",
    summary="A hard zone spread that counts a domain that can't fill",
    why=(
        "The emptiest domain sets the limit for all the others. If the workload can never run there, say because the "
        "only node there is tainted, each real zone stops at maxSkew replicas."
    ),
    remedy="keep that domain out of the count, with node affinity or nodeTaintsPolicy: Honor",
    details="It is an `error` if a replica is Pending for this reason now. A `minDomains` that is too high counts too.",
    is_about_azure=False,
    find=find,
    examples=(
        ScanExample("A tainted non-zonal node", (_RESERVED, *_web(*_EACH_ZONE)), "warning"),
        ScanExample("A tainted non-zonal node, with a replica Pending", (_RESERVED, *_web(*_EACH_ZONE, None)), "error"),
        ScanExample("More `minDomains` than zones", _web(*_EACH_ZONE, minDomains=4), "warning"),
        ScanExample("A spread that honours taints", (_RESERVED, *_web(*_EACH_ZONE, nodeTaintsPolicy="Honor"))),
        ScanExample("One replica that nothing scales", (_RESERVED, *_web("apps-1"))),
    ),
)
