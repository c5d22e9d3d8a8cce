from collections.abc import Iterator
from functools import partial

from zonefix_cluster.findings import Remedy
from zonefix_cluster.remedies.deferred import DeferredRemedy
from zonefix_cluster.remedies.pod_specs import edit_step
from zonefix_cluster.remedies.spreading import GET_ZONES, has_no_zones
from zonefix_cluster.scan.next_rollout import has_no_zonal_node_to_spare, rolled_out
from zonefix_cluster.scan.real_zones import keep_to_real_zones, runs_only_outside_zones, wanting_more_zones
from zonefix_cluster.scan.rule import Problem, ScanExample, in_place_of
from zonefix_cluster.scan.samples import NON_ZONAL_NODE, deployment, stateful_set
from zonefix_cluster.scan.survey import Survey, all_pods_pass
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.objects import Reference
from zonefix_cluster.snapshot.workloads import Group
from zonefix_core import labels
from zonefix_core.rule import Finding
from zonefix_core.rules import pod_spread_nonzonal
from zonefix_core.samples import term, zone_spread
from zonefix_core.selectors import HOSTNAME_KEY
from zonefix_core.zones import REAL_ZONES_ONLY


def find(survey: Survey) -> Iterator[Problem]:
    nodes = survey.state.nodes
    is_harmless = not (nodes.non_zonal & nodes.known or survey.cluster.lacks(kinds.NODE_POOL))
    for group, finding in _exposed(survey):
        if not nodes.existing:
            yield Problem(group.reference, finding.message, Remedy.of(finding.remedy or RULE.remedy))
            continue
        message = f"{finding.message}; there are none here yet" if is_harmless else finding.message
        remedy, variant = _remedy(group, finding, survey)
        if all_pods_pass(pod_spread_nonzonal.RULE, group):
            message += "; its present pods are safe, but the template isn't, so each new pod depends on the webhook"
            variant = None
        yield Problem(group.reference, message, remedy, "info" if is_harmless else "", variant)


def can_be_zonal(survey: Survey) -> list[Reference]:
    """The workloads that fix mode leaves alone until they are labelled, and that it would not strand."""
    if survey.state.geography.other_cloud or not survey.state.nodes.existing:
        return []
    left_alone = (group for group, finding in _exposed(survey) if not finding.edits and not _is_gated(group))
    return [group.reference for group in left_alone if not survey.needs_non_zonal(group)]


def _exposed(survey: Survey) -> Iterator[tuple[Group, Finding]]:
    for group in survey.groups:
        if finding := survey.finding_of(pod_spread_nonzonal.RULE, group):
            yield group, finding


def _remedy(group: Group, finding: Finding, survey: Survey) -> tuple[Remedy, bool | None]:
    """The remedy for a group, and the variant by which like findings are printed together."""
    if has_no_zones(survey.state):
        return Remedy.of(f"{GET_ZONES}; until then, spread it over {HOSTNAME_KEY} instead"), False
    if obstacle := survey.needs_non_zonal(group):
        if finding.edits:
            advice = f"don't keep it to real zones, nor use fix mode on it: {obstacle}"
        else:
            advice = f"don't label it {labels.ZONAL}=true, nor keep it to real zones: {obstacle}"
        if runs_only_outside_zones(group, survey.state):
            advice += f". Spread it over {HOSTNAME_KEY} instead"
        return Remedy.of(advice), None
    if _is_gated(group):
        return Remedy.of(finding.remedy), None
    state, change = survey.state, REAL_ZONES_ONLY
    wants_more = bool(wanting_more_zones(group.sample["spec"], state))
    if wants_more:
        change += f", and lower minDomains to {len(state.geography.zones)}"
    edit = partial(keep_to_real_zones, state=state)
    remedy = DeferredRemedy(lambda: rolled_out(edit_step(group.sample, state, change, edit), group, state))
    return remedy, None if has_no_zonal_node_to_spare(group, survey.state) else wants_more


def _is_gated(group: Group) -> bool:
    return bool(group.sample["spec"].get("schedulingGates"))


_SPREAD = [zone_spread()]
_WEB = deployment("apps-1", "apps-2", topologySpreadConstraints=_SPREAD)
_ON_NON_ZONAL_DISKS = stateful_set("regional-0", "regional-0", terms=[term("")], topologySpreadConstraints=_SPREAD)

RULE = in_place_of(
    pod_spread_nonzonal.RULE,
    find,
    details=(
        "It is only `info` where no node or pool is non-zonal. It gives the patch only if no replica needs a non-zonal "
        "node, and otherwise says which does."
    ),
    examples=(
        ScanExample("A hard spread, with a non-zonal node", (*_WEB, NON_ZONAL_NODE), "warning"),
        ScanExample("A hard spread, with no non-zonal node", _WEB, "info"),
        ScanExample("Replicas on non-zonal disks", (*_ON_NON_ZONAL_DISKS, NON_ZONAL_NODE), "warning"),
        ScanExample("One replica", (*deployment("apps-1", topologySpreadConstraints=_SPREAD), NON_ZONAL_NODE)),
    ),
)
