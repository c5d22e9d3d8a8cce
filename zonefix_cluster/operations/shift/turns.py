"""Pacing evictions: replicas that serve together lose one pod at a time, and only while they can spare it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import timedelta
from typing import NamedTuple, cast

from zonefix_cluster.disruption.budgets import budgets_of
from zonefix_cluster.disruption.quorums import Quorum, Quorums
from zonefix_cluster.operations.eviction import eviction_of
from zonefix_cluster.operations.live_pods import why_not_ready
from zonefix_cluster.operations.requests import ApiRequest
from zonefix_cluster.operations.shift.marks import OFF_TAINT
from zonefix_cluster.operations.shift.run import Run
from zonefix_cluster.scheduling.autoscalers.interface import Likelihood
from zonefix_cluster.scheduling.evidence.progress import time_waited
from zonefix_cluster.scheduling.filters.taints import tolerates
from zonefix_cluster.scheduling.fit import Fit
from zonefix_cluster.scheduling.outlook import Outlook
from zonefix_cluster.scheduling.placing import place_among
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.cluster import Cluster, derived
from zonefix_cluster.snapshot.kinds.pod import Pod, claims_of, is_ready, node_name_of, runs_once
from zonefix_cluster.snapshot.objects import Reference, is_terminating, key_of, name_of, namespace_of
from zonefix_cluster.snapshot.outages import OUT_OF_SERVICE, has_taint, is_on_unreachable_node
from zonefix_cluster.snapshot.workloads import Group, controller_of, find_controller, workloads_of
from zonefix_core.documents import dig

_NOT_SERVICES = ("Pod", "Job", "CronJob", "DaemonSet", "Node")


class Lane(NamedTuple):
    """One workload, or several whose replicas vote together."""

    name: Reference
    groups: list[Group]

    @property
    def pods(self) -> list[Pod]:
        return [pod for group in self.groups for pod in group.pods]


class Gap(NamedTuple):
    """A replica that doesn't serve."""

    why: str
    is_closing: bool  # It is on its way, so that waiting will help.
    pod: Pod | None = None


def lanes_of(cluster: Cluster) -> list[Lane]:
    return _lanes_and_quorums(cluster)[0]


def quorum_of(pod: Pod, cluster: Cluster) -> Quorum:
    """The quorum of a lane's pod, with the members of every workload counted."""
    return _lanes_and_quorums(cluster)[1][key_of(pod)]


@derived(kinds.POD, kinds.NODE, *kinds.CONTROLLERS)
def _lanes_and_quorums(cluster: Cluster) -> tuple[list[Lane], dict[tuple[str, str], Quorum]]:
    by_pod: dict[tuple[str, str], Quorum] = {}
    quorums, lanes = Quorums(cluster), []
    by_quorum: dict[Quorum, Lane] = {}
    for reference, workload in workloads_of(cluster).items():
        if groups := list(filter(_is_service, workload.groups)):
            for group in (each for each in groups if each.pods):
                by_pod.update(zip(map(key_of, group.pods), quorums.join(reference, group, group.pods), strict=True))
            own = dict.fromkeys(by_pod[key_of(pod)] for each in groups for pod in each.pods)
            if (lane := next(filter(None, map(by_quorum.get, own)), None)) is None:
                lanes.append(lane := Lane(reference, []))
            lane.groups.extend(groups)
            by_quorum |= dict.fromkeys(own, lane)
    return lanes, by_pod


def _is_service(group: Group) -> bool:
    return group.reference.kind not in _NOT_SERVICES and not runs_once(group.sample)


def first_look(cluster: Cluster) -> tuple[frozenset[str], Mapping[Reference, int]]:
    """Every pod's uid, and each group's size. A pod that an earlier run evicted is still owed to its group."""
    pods = list(cluster.all(kinds.POD))
    owed = Counter(
        controller_of(pod) for pod in pods if is_terminating(pod) and not is_on_unreachable_node(cluster, pod)
    )
    groups = (group for workload in workloads_of(cluster).values() for group in workload.groups)
    return frozenset(map(uid_of, pods)), {each.reference: len(each.pods) + owed[each.reference] for each in groups}


def uid_of(pod: Pod) -> str:
    return pod["metadata"].get("uid", "")


def evicting(pod: Pod) -> tuple[ApiRequest, str]:
    return eviction_of(pod), f"evicted pod {'/'.join(key_of(pod))}"


def gaps_in(lane: Lane, state: State, run: Run) -> Iterator[Gap]:
    for group in lane.groups:
        gaps = [_gap(pod, state, run) for pod in group.pods if not _serves(pod, state.cluster)]
        if _yet_to_be_made(group, run):
            # A StatefulSet may make no pod while another of them is stuck.
            is_held_up = group.reference.kind == "StatefulSet" and not all(each.is_closing for each in gaps)
            gaps.append(Gap("a replica has yet to be made", is_closing=not is_held_up))
        yield from gaps


def _yet_to_be_made(group: Group, run: Run) -> int:
    wanted: int | None = dig(group.controller, "spec", "replicas")
    return max((run.first_sizes.get(group.reference, 0) if wanted is None else wanted) - len(group.pods), 0)


def reserve_room(lanes: Iterable[Lane], run: Run, scenario: State, remade: Callable[[Pod], Pod]) -> None:
    """Places the replicas that are on their way, or the next eviction would be promised the same room."""
    for group in (group for lane in lanes for group in lane.groups):
        coming = [pod for pod in group.pods if not node_name_of(pod)]
        for number in range(_yet_to_be_made(group, run)):
            like = remade(group.sample)
            metadata = {**like["metadata"], "name": f"{group.reference.name} {number}"}
            # The sample's disks are another replica's, and say nothing of where this one may go.
            spec = {key: value for key, value in like["spec"].items() if key not in ("nodeName", "volumes")}
            coming.append(cast(Pod, {**like, "metadata": metadata, "spec": spec}))
        for pod in coming:
            place_among(Fit(pod, scenario), scenario.nodes.all)


def why_none_can_be_spared(gaps: list[Gap], pod: Pod, cluster: Cluster, run: Run) -> str:
    """Why a Ready pod mustn't go, given its lane's lasting gaps. A budget may allow for those that came before us."""
    is_ours = any(each.pod is None or uid_of(each.pod) not in (run.first_pods or ()) for each in gaps)
    if gaps and (is_ours or _is_remade_in_order(pod, cluster) or not budgets_of(cluster).covering(pod)):
        return f"its workload can't spare it while {gaps[0].why}"
    return ""


def _is_remade_in_order(pod: Pod, cluster: Cluster) -> bool:
    """Whether a pod's StatefulSet may make no replacement while another of its pods isn't Ready."""
    owner = controller_of(pod)
    if owner is None or owner.kind != "StatefulSet":
        return False
    return bool(dig(find_controller(cluster, owner), "spec", "podManagementPolicy") != "Parallel")


def is_held_by_dead_node(pod: Pod, cluster: Cluster) -> bool:
    """Whether another pod on a dead node that isn't out of service has one of this one's claims."""
    users = (user for claim in claims_of(pod) for user in cluster.pods_by_claim.get((namespace_of(pod), claim), ()))
    return any(user is not pod and is_stranded_for_now(user, cluster) for user in users)


def _serves(pod: Pod, cluster: Cluster) -> bool:
    return is_ready(pod) and not is_on_unreachable_node(cluster, pod)


def is_stranded_for_now(pod: Pod, cluster: Cluster) -> bool:
    node = cluster.get(kinds.NODE, node_name_of(pod))
    is_being_freed = node is not None and has_taint(node, OUT_OF_SERVICE) and not outlasts_out_of_service(pod)
    return is_on_unreachable_node(cluster, pod) and not is_being_freed


def outlasts_out_of_service(pod: Pod) -> bool:
    """Whether a pod stays on a node that is out of service, unless it is evicted."""
    first = next((each for each in pod["spec"].get("tolerations", ()) if tolerates(each, OFF_TAINT)), None)
    return first is not None and "tolerationSeconds" not in first and not is_terminating(pod)


def _gap(pod: Pod, state: State, run: Run) -> Gap:
    cluster, name = state.cluster, f"pod {name_of(pod)}"
    if is_on_unreachable_node(cluster, pod):
        return Gap(f"{name} is on a dead node", not is_stranded_for_now(pod, cluster), pod)
    is_young = (time_waited(cluster, pod) or timedelta()) < timedelta(seconds=run.timeout)
    if node_name_of(pod):
        reason = f" ({words})" if (words := why_not_ready(pod)) else ""
        return Gap(f"{name} is not Ready{reason}", is_young and not is_held_by_dead_node(pod, cluster), pod)
    outlook = Outlook(Fit(pod, state))
    may_run = outlook.fit.schedulable & state.nodes.existing or outlook.likelihood is not Likelihood.WONT
    return Gap(f"{name} has no node", is_young and bool(may_run), pod)
