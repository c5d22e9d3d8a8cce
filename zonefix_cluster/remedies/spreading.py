"""The steps that get a workload's replicas out of one zone, or a cluster its zones."""

from collections.abc import Iterator
from dataclasses import replace

from zonefix_cluster.findings import Step
from zonefix_cluster.remedies.pod_specs import edit_step
from zonefix_cluster.remedies.stranding import acceptable_nodes, what_strands
from zonefix_cluster.remedies.zone_spreads import (
    has_sure_spread,
    is_hard_zone_spread,
    is_kept_together,
    keep_to_real_zones,
    set_zone_spread,
    spreads_of,
    sure_spread,
)
from zonefix_cluster.scheduling.autoscalers import state_of
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.snapshot.geography import NON_ZONAL
from zonefix_cluster.snapshot.kinds.pod import PodSpec
from zonefix_cluster.snapshot.workloads import Group

GET_ZONES = "get zones first: no node is in one, and a pool's zones can't be changed, so add pools with --zones"


def has_no_zones(state: State) -> bool:
    """Whether the cluster has nodes, and neither they nor any that an autoscaler can add are in a zone."""
    nodes = state.nodes
    return bool(nodes.existing) and nodes.known <= nodes.non_zonal


def spread_steps(group: Group, state: State) -> Iterator[Step]:
    """Steps that give a group a hard zone spread, after nodes in other zones if it has none."""
    if state.failed_zones:  # The spread is to be added beforehand.
        state = state.cluster.fact(state_of, ())
    nodes, pod = state.nodes, group.sample
    if has_no_zones(state):
        yield Step(GET_ZONES)
        return
    usable = nodes.known & acceptable_nodes(pod, state)
    if len(nodes.zones_of(usable) - {NON_ZONAL}) < 2:
        yield Step("give it nodes in other zones: add a pool that suits it there, or widen what it selects")
    if is_kept_together(pod):
        yield Step("remove the required pod affinity that keeps its replicas together, and then give it a zone spread")
        return
    if has_sure_spread(group):
        yield Step("its hard zone spread moves no running pod, so delete those of the fullest zone, one at a time")
        return
    spread = sure_spread(group, state) if group.pods else None
    can_be_zonal = not what_strands(state, group, nodes.all - nodes.non_zonal)

    def edit(spec: PodSpec) -> None:
        assert spread is not None
        set_zone_spread(spec, spread)
        if can_be_zonal:
            keep_to_real_zones(spec, state)

    verb = "replace its own with" if any(map(is_hard_zone_spread, spreads_of(pod["spec"]))) else "add"
    change = f"{verb} a DoNotSchedule zone spread, with nodeTaintsPolicy: Honor"
    # Where the replicas then land isn't among the changes of an edit.
    yield replace(edit_step(pod, state, change, edit if spread else None), changes=None)
