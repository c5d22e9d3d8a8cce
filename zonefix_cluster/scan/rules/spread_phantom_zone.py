from collections.abc import Iterator

from zonefix_cluster.findings import Remedy
from zonefix_cluster.remedies.search import has_place
from zonefix_cluster.remedies.spreads import describe_phantoms
from zonefix_cluster.scan.rule import Example, Problem, ScanRule
from zonefix_cluster.scan.samples import RESERVED, deployment, node
from zonefix_cluster.scan.survey import Survey
from zonefix_cluster.scheduling.filters.spread import Spread
from zonefix_cluster.scheduling.fit import Fit
from zonefix_cluster.scheduling.phantoms import counted_domains, phantom_domains
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.kinds.controller import template_of
from zonefix_cluster.snapshot.kinds.pod import node_name_of
from zonefix_cluster.snapshot.workloads import Group
from zonefix_core.documents import Json, dig
from zonefix_core.samples import zone_spread
from zonefix_core.zones import ZONE_KEYS


def find(survey: Survey) -> Iterator[Problem]:
    if not survey.state.nodes.existing:
        return
    for group in filter(_has_hard_zone_spread, survey.groups):
        if problem := _problem(group, survey):
            yield problem


def _has_hard_zone_spread(group: Group) -> bool:
    is_pinned = group.controller and dig(template_of(group.controller), "spec", "nodeName")
    if is_pinned or group.reference.kind == "DaemonSet":
        return False
    spreads = group.sample["spec"].get("topologySpreadConstraints", ())
    return any(
        each["topologyKey"] in ZONE_KEYS and each.get("whenUnsatisfiable") != "ScheduleAnyway" for each in spreads
    )


def _problem(group: Group, survey: Survey) -> Problem | None:
    fit = Fit(group.sample, survey.state)
    lacks_pools = survey.cluster.lacks(kinds.NODE_POOL)
    for spread, _ in fit.constraints(Spread):
        if not (spread.is_zonal and fit.open & survey.state.nodes.known):
            continue
        phantoms = phantom_domains(fit, spread)
        if lacks_pools:  # A NodePool may be able to fill a real zone.
            phantoms = [domain for domain in phantoms if domain not in survey.state.geography.zones]
        if not phantoms and (lacks_pools or len(counted_domains(fit, spread)) >= spread.min_domains):
            continue
        is_stuck = bool(group.pods) and not node_name_of(fit.pod) and not has_place(fit)
        if survey.is_single(group) and not is_stuck:
            return None
        what, step = describe_phantoms(fit, spread, phantoms)
        effect = "replicas are Pending because of it" if is_stuck else "that caps the replicas in every other zone"
        return Problem(
            group.reference, f"its zone spread {what}; {effect}", Remedy((step,)), "error" if is_stuck else ""
        )
    return None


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
        Example("A tainted non-zonal node", (_RESERVED, *_web(*_EACH_ZONE)), "warning"),
        Example("The same, with a replica Pending", (_RESERVED, *_web(*_EACH_ZONE, None)), "error"),
        Example("More `minDomains` than zones", _web(*_EACH_ZONE, minDomains=4), "warning"),
        Example("A spread that honours taints", (_RESERVED, *_web(*_EACH_ZONE, nodeTaintsPolicy="Honor"))),
        Example("One replica that nothing scales", (_RESERVED, *_web("apps-1"))),
    ),
)
