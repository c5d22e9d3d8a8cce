"""Drilling a draft, whose restarted pods the scheduler may put elsewhere than the model did."""

from zonefix_cluster.plan.draft import Draft, NewNodes
from zonefix_cluster.remedies.spec_fields import pod_with
from zonefix_cluster.scheduling.fit import Fit
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.simulate.drill import Drill, drill, zones_with_nodes
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.kinds.pod import Pod
from zonefix_cluster.snapshot.workloads import workloads_of


def drills_of(draft: Draft) -> list[Drill]:
    """A drill of each zone, in which every lone replica that the plan restarts has landed there if it can.

    With no zonal node, the drill of any one zone shows that every workload may be in it.
    """
    state, workloads = draft.state, workloads_of(draft.state.cluster)
    changed = (
        each for each in draft.entries.values() if not isinstance(each.change, NewNodes) and each.change.restarts
    )
    restarted = dict.fromkeys(each.subject for each in changed)
    lone = [pods[0] for each in restarted if each and each in workloads and len(pods := workloads[each].pods) == 1]
    zones = zones_with_nodes(state) or [next(iter(state.geography.zones), "a zone")]
    return [drill(_landed_in(zone, lone, state), zone, only_objectives=True) for zone in zones]


def _landed_in(zone: str, pods: list[Pod], start: State) -> State:
    state, moved = start.fork(), []
    for pod in pods:
        if (node := state.node_of(pod)) and node.zone != zone:
            state.evict(pod)
            if usable := Fit(pod, state).nodes & state.nodes.by_zone[zone]:
                node = state.nodes.first(state.capacity.least_allocated(usable))
                moved.append(pod_with(pod, {"nodeName": node.name}))
            state.bind(pod, node)
    if moved:
        state.cluster = state.cluster.with_objects(kinds.POD, moved)
    return state
