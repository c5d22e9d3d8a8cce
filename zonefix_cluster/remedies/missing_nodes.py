"""What to check before adding a node for a pod that has none."""

from collections.abc import Iterator
from itertools import islice

from zonefix_cluster.findings import Step, kubectl, zonefix
from zonefix_cluster.remedies.inspections import autoscaler_report
from zonefix_cluster.remedies.nodes import look_at_node
from zonefix_cluster.remedies.pod_specs import edit_step
from zonefix_cluster.remedies.pools import az_step, grow_command, nodepool_command, zones_of_next_node
from zonefix_cluster.remedies.selectors import without_keys
from zonefix_cluster.scheduling.autoscalers import cluster_autoscaler_of
from zonefix_cluster.scheduling.autoscalers.agent_nodes import new_agent_node
from zonefix_cluster.scheduling.autoscalers.cluster_autoscaler import Undescribed, ZonesUnknown
from zonefix_cluster.scheduling.autoscalers.karpenter.obstacles import Idle
from zonefix_cluster.scheduling.changes import AddNode, after
from zonefix_cluster.scheduling.evidence.cluster_autoscaler import Misjudged
from zonefix_cluster.scheduling.evidence.upgrades import is_being_upgraded
from zonefix_cluster.scheduling.filters.node_affinity import NotSelected
from zonefix_cluster.scheduling.filters.taints import Cordoned, NotReady
from zonefix_cluster.scheduling.fit import Fit
from zonefix_cluster.scheduling.node_info import NodeInfo
from zonefix_cluster.scheduling.outlook import Outlook
from zonefix_cluster.scheduling.oversize import oversize
from zonefix_cluster.scheduling.unproven import SizeUnknown
from zonefix_cluster.snapshot.objects import name_of, namespace_of
from zonefix_cluster.wording import listed
from zonefix_core.zones import ZONE_KEYS


def before_buying_a_node(outlook: Outlook) -> tuple[Step, ...]:
    """Steps to take before adding a node, where a typing mistake, an upgrade or an idle pool may be the cause."""
    fit = outlook.fit
    if selects_nothing(fit):
        advice = "no node matches the pod's selectors, in any zone; compare them with the labels"
        return (Step(advice, (kubectl("get", "nodes", "--show-labels"),)),)
    if node := closed_by_upgrade(fit):
        return (_wait_for_upgrade(fit, node),)
    if (too_large := oversize(fit)) and too_large.most > 0:
        change = f"lower its request for {too_large.resource}, unless you add a pool of a larger size"
        return (edit_step(fit.pod, fit.state, change),)
    scale_ups = outlook.scale_ups
    if unknown := [each.pool.name for each in scale_ups if isinstance(each.obstacle, Undescribed | ZonesUnknown)]:
        again = zonefix("explain", f"{namespace_of(fit.pod)}/{name_of(fit.pod)}", "--azure")
        return (
            Step(f"ask Azure whether pool {listed(unknown, 'or')} will serve it, before you add another", (again,)),
        )
    for each in scale_ups:
        if isinstance(each.obstacle, Misjudged):
            pool = cluster_autoscaler_of(fit.state).pools[each.pool.name].parts[0]
            return (az_step(f"scale {each.pool} by hand, by raising its minimum", grow_command(pool, 1, fit.state)),)
        if isinstance(each.obstacle, SizeUnknown):
            advice = f"if the size of {each.pool} holds its requests, wait a few minutes; see whether the pool grows"
            return (Step(advice, (autoscaler_report(each.pool),)),)
        if isinstance(each.obstacle, Idle):
            return (
                Step(f"{each.pool} {each.obstacle}; see to that", (kubectl("describe", "nodepool", each.pool.name),)),
            )
    return tuple(islice(_scale_unknown_sizes(fit), 1))


def _scale_unknown_sizes(fit: Fit) -> Iterator[Step]:
    """Steps that scale an empty pool which suits the pod. The search passes it over, since its room is unknown."""
    state = fit.state
    for pool in (part for each in cluster_autoscaler_of(state).pools.values() for part in each.parts):
        if pool.record and not (pool.scales or pool.nodes or pool.is_stopped):
            new = [new_agent_node(state.cluster, pool, zone) for zone in zones_of_next_node(pool, state)]
            unknown = [node for node in new if node.allocatable is None]
            if unknown and all(Fit(fit.pod, after(state, [AddNode(node)])).nodes for node in unknown):
                advice = f"add a node to pool {pool.name}, if a {pool.vm_size} holds its requests"
                yield az_step(advice, grow_command(pool, 1, state))


def closed_by_upgrade(fit: Fit) -> NodeInfo | None:
    """A node that would take the pod if an upgrade had not closed it."""
    closed = fit.ignoring(Cordoned, NotReady) & fit.state.nodes.existing
    return next((node for node in fit.state.nodes.each(closed) if is_being_upgraded(node, fit.state)), None)


def selects_nothing(fit: Fit) -> bool:
    """Whether the pod's selectors match no node or pool even with zones left out, as after a typing mistake."""
    if fit.by(NotSelected) or not fit.state.nodes.existing:
        return False
    return not fit.state.nodes.selected(without_keys(fit.info.terms, ZONE_KEYS))


def _wait_for_upgrade(fit: Fit, node: NodeInfo) -> Step:
    advice = f"leave node {node.name} to the upgrade, which brings it back in the same zone"
    if node.pool is None:
        return look_at_node(node, advice)
    advice += "; next time surge by 3, so that each zone gets a spare node, or use a pool for each zone. To follow it"
    follow = nodepool_command(fit.state, "show", node.pool.name, "--query", "provisioningState")
    return Step(advice, (follow,))
