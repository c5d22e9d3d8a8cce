"""Which of a zone's pods can leave it, and why the others stay."""

from functools import cached_property
from typing import cast

from zonefix_cluster.disruption.budgets import budgets_of, is_moved_by_operator
from zonefix_cluster.disruption.drainability import Blockage, eviction_blockers
from zonefix_cluster.disruption.stopping import Loss, Lost, loss_if_stopped
from zonefix_cluster.operations.shift.admission import Route, as_its_controller_makes_it, ties_to
from zonefix_cluster.scheduling.autoscalers.interface import Likelihood
from zonefix_cluster.scheduling.changes import Cordon, after
from zonefix_cluster.scheduling.filters.spread import SpreadReason
from zonefix_cluster.scheduling.filters.taints import NotReady
from zonefix_cluster.scheduling.fit import Fit
from zonefix_cluster.scheduling.node_info import NodeInfo, PoolKind
from zonefix_cluster.scheduling.outlook import Outlook
from zonefix_cluster.scheduling.placing import place_among
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.snapshot.cluster import Cluster
from zonefix_cluster.snapshot.dependencies import operators_of, pod_webhooks
from zonefix_cluster.snapshot.kinds.pod import (
    Pod,
    is_finished,
    is_ready,
    node_name_of,
    not_modelled_in,
    other_scheduler,
)
from zonefix_cluster.snapshot.objects import AnyObject, is_terminating, key_of
from zonefix_cluster.snapshot.outages import is_on_unreachable_node, zone_health
from zonefix_cluster.snapshot.pod_volumes import volumes_of
from zonefix_cluster.snapshot.workloads import is_one_per_node
from zonefix_core import shift
from zonefix_core.documents import Json
from zonefix_core.edits import apply_edits
from zonefix_core.shift import Ties

_LOSSES = {
    Lost.CLAIM: "its claim would be deleted with it",
    Lost.POD: "nothing would make it again",
    Lost.JOB_ATTEMPT: "its Job would count that as a failure",
}


class Exits:
    """The cluster as a shift leaves it for new pods: the zone is cordoned, and admission is in force."""

    def __init__(self, state: State, zone: str, route: Route) -> None:
        self.state, self.cluster, self.zone, self.route = state, state.cluster, zone, route
        self.nodes = list(state.nodes.each(state.nodes.by_zone[zone] & state.nodes.existing))

    @cached_property
    def ties(self) -> Ties:
        return ties_to(self.zone, self.state)

    @cached_property
    def pods(self) -> list[Pod]:
        """The zone's pods that would have to move. Some may be Terminating already."""
        there = (pod for node in self.nodes for pod in self.state.pods_on(node))
        return sorted((pod for pod in there if not is_one_per_node(pod)), key=key_of)

    @cached_property
    def cordoned(self) -> State:
        """Dead nodes' pods are gone from it, since they will be by the time that their replacements are placed."""
        state = after(self.state, [Cordon(tuple(node.name for node in self.nodes))])
        for pod in filter(self.is_on_dead_node, self.pods):
            state.evict(pod)
        return state

    @cached_property
    def guarded_nodes(self) -> dict[str, Loss]:
        """The nodes that mustn't be put out of service, since that deletes their pods, and one owns its claim."""
        losses = ((node_name_of(pod), loss_if_stopped(pod, self.cluster)) for pod in self.pods)
        return {node: loss for node, loss in losses if loss and loss.what is Lost.CLAIM}

    @cached_property
    def has_dead_node(self) -> bool:
        health = zone_health(self.cluster).get(self.zone)
        return bool(health and health.unreachable)

    def is_on_dead_node(self, pod: Pod) -> bool:
        return is_on_unreachable_node(self.cluster, pod)

    def replacement(self, pod: Pod) -> Pod:
        """The pod that admission would store in this one's place."""
        own = as_its_controller_makes_it(pod)
        new: Json = {**own, "spec": {key: value for key, value in own["spec"].items() if key != "nodeName"}}
        if self.route.covers(pod, self.cluster):
            new = apply_edits(new, shift.shift_edits(new, self.zone, is_tied=self.ties.hold(pod)))[0]
        return cast(Pod, new)

    def is_held_by_the_zone(self, pod: Pod) -> bool:
        """Whether a Pending pod came before the shift, and one that came after it would be better off."""
        if node_name_of(pod) or is_terminating(pod) or is_finished(pod) or is_one_per_node(pod):
            return False
        # A tie can come to light after the pod was made, as when a Deployment that selects the zone is rolled out.
        was_misjudged = shift.shifted_from(pod) == self.zone and self.ties.hold(pod)
        if (shift.is_marked(pod, self.zone) and not was_misjudged) or not self.route.covers(pod, self.cluster):
            return False
        if not can_be_freed(pod, self.cluster) or (old := Fit(pod, self.cordoned)).nodes:
            return False
        new = Outlook(Fit(self.replacement(pod), self.cordoned))
        offered = old.state.templates_of(PoolKind.NODE_POOL) & old.state.nodes.by_zone[self.zone]
        launches_there = offered & old.ignoring(NotReady)  # Karpenter doesn't know that the zone is down.
        is_steered = launches_there or any(each.is_zonal for each, _ in old.constraints(SpreadReason))
        return bool(new.fit.nodes or (is_steered and new.likelihood is not Likelihood.WONT))

    def was_turned_away(self, pod: Pod) -> bool:
        """Whether a pod has the shift's affinity, and has yet to serve."""
        return shift.shifted_from(pod) == self.zone and not (is_ready(pod) or is_finished(pod) or is_terminating(pod))

    def why_it_stays(self, pod: Pod) -> str:
        """Why a pod in the zone isn't evicted, whatever room there is. Empty if nothing speaks against that."""
        if loss := loss_if_stopped(pod, self.cluster):
            is_dead_job = loss.what is Lost.JOB_ATTEMPT and self.is_on_dead_node(pod)
            return f"{_LOSSES[loss.what]}{', and it may still be running' if is_dead_job else ''}"
        if self.ties.hold(pod):
            return "a volume or a selector allows no other zone"
        if why := why_budget_never_allows(pod, self.cluster):
            return why
        return "" if self.is_on_dead_node(pod) else why_unsafe_to_evict(pod, self.cluster)

    def move(self, pod: Pod, scenario: State) -> NodeInfo | str:
        """Moves a pod in a fork of `cordoned`, or says why it wouldn't surely run elsewhere."""
        node, new = scenario.node_of(pod), self.replacement(pod)
        scenario.evict(pod)
        fit = Fit(new, scenario, volumes_of(self.cluster, new, recreated=True))
        if fit.nodes & scenario.nodes.by_zone[self.zone]:
            why = "it tolerates the cordon, and nothing else keeps it out of the zone"
        elif placed := place_among(fit, scenario.nodes.all - scenario.nodes.by_zone[self.zone]):
            return placed
        else:
            why = f"it might not run elsewhere: {Outlook(fit).blocker}"
        if node:
            scenario.bind(pod, node)
        return why


def can_be_freed(pod: AnyObject, cluster: Cluster) -> bool:
    """Whether a Pending pod may be deleted. A Job's has done no work yet."""
    loss = loss_if_stopped(pod, cluster)
    return loss is None or loss.what is Lost.JOB_ATTEMPT


def why_budget_never_allows(pod: Pod, cluster: Cluster) -> str:
    """Why waiting wouldn't make a pod's budget allow its eviction. Empty if it would."""
    for blocked in eviction_blockers(pod, budgets_of(cluster)):
        is_for_good = blocked.why is Blockage.OVERLAP or not blocked.status.spare
        if is_for_good and not is_moved_by_operator(blocked.status, cluster):
            return blocked.reason
    return ""


def why_unsafe_to_evict(pod: Pod, cluster: Cluster) -> str:
    """What could keep the replacement of a running pod from starting, and isn't a matter of room."""
    if other_scheduler(pod) or not_modelled_in(pod) or volumes_of(cluster, pod).unseen:
        return "zonefix can't tell whether it would run elsewhere"
    for needed in (*pod_webhooks(cluster), *operators_of(cluster)):
        is_served = any(is_ready(each) and key_of(each) != key_of(pod) for each in needed.pods)
        if needed.pods and not is_served and needed.gates(pod, cluster) is not False:
            return f"its replacement needs {needed.title}, which would have no pod"
    return ""
