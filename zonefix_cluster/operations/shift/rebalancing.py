"""Evicting the fewest pods that even out each workload's zones."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from zonefix_cluster.disruption.budgets import budgets_of
from zonefix_cluster.disruption.drainability import eviction_blockers
from zonefix_cluster.disruption.stopping import loss_if_stopped
from zonefix_cluster.operations.eviction import eviction_of
from zonefix_cluster.operations.shift import turns
from zonefix_cluster.operations.shift.admission import as_its_controller_makes_it
from zonefix_cluster.operations.shift.exits import why_budget_never_allows, why_unsafe_to_evict
from zonefix_cluster.operations.shift.run import Run
from zonefix_cluster.operations.steps import Ending, Finish, NextStep, RunStatus
from zonefix_cluster.scheduling.fit import Fit
from zonefix_cluster.scheduling.placing import place_among
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.snapshot.geography import NON_ZONAL
from zonefix_cluster.snapshot.kinds.pod import Pod
from zonefix_cluster.snapshot.objects import Reference, name_of
from zonefix_cluster.snapshot.pod_volumes import NO_VOLUMES, volumes_of
from zonefix_cluster.snapshot.workloads import Group
from zonefix_cluster.wording import full_name, listed


class Balance(NamedTuple):
    """How a group's replicas lie over the zones that have a node for them."""

    group: Group
    counts: dict[str, int]
    moves: list[Pod]  # The evictions that would even them out, as far as any can.
    obstacle: str = ""  # What keeps them uneven even then.

    @property
    def is_even(self) -> bool:
        return not (self.moves or self.obstacle)

    @property
    def unevenness(self) -> int:
        """A number that falls with each move from a fuller zone to an emptier one."""
        return sum(count**2 for count in self.counts.values())


def balance_of(group: Group, scenario: State) -> Balance:
    """Makes the moves in the scenario, so that the next group is judged with that room used."""
    nodes = scenario.nodes
    open_nodes = Fit(as_its_controller_makes_it(group.sample), scenario, NO_VOLUMES).open & nodes.existing
    by_zone: dict[str, list[Pod]] = {zone: [] for zone in sorted(nodes.zones_of(open_nodes) - {NON_ZONAL})}
    for pod in group.pods:
        if (node := scenario.node_of(pod)) and node.zone in by_zone:
            by_zone[node.zone].append(pod)
    first = {zone: len(pods) for zone, pods in by_zone.items()}
    counts, moves, obstacle = Counter(first), [], ""
    while fuller := [zone for zone, pods in by_zone.items() if pods and counts[zone] > min(counts.values()) + 1]:
        source = max(fuller, key=counts.__getitem__)
        pod = by_zone[source].pop()
        targets = [zone for zone in by_zone if counts[zone] == min(counts.values())]
        if isinstance(zone := _move(pod, targets, scenario), _Obstacle):
            obstacle = obstacle or f"pod {name_of(pod)} stays, since {zone.why}"
        else:
            counts.update({source: -1, zone: 1})
            moves.append(pod)
    is_even = max(counts.values(), default=0) <= min(counts.values(), default=0) + 1
    return Balance(group, first, moves, "" if is_even else obstacle)


class _Obstacle(NamedTuple):
    why: str


def _move(pod: Pod, zones: list[str], scenario: State) -> str | _Obstacle:
    """Moves a pod to one of the zones, and names it."""
    cluster, node = scenario.cluster, scenario.node_of(pod)
    quorum = turns.quorum_of(pod, cluster)
    if loss := loss_if_stopped(pod, cluster):
        return _Obstacle(str(loss))
    if quorum.size <= quorum.enough.least:
        return _Obstacle("the others would be too few to serve")
    if why := why_budget_never_allows(pod, cluster) or why_unsafe_to_evict(pod, cluster):
        return _Obstacle(why)
    new = as_its_controller_makes_it(pod)
    scenario.evict(pod)
    volumes = volumes_of(cluster, new, recreated=True)
    is_sure = not any(each.zone_is_unknown for each in volumes.found)
    if is_sure and (placed := place_among(Fit(new, scenario, volumes), scenario.nodes.in_zones(zones))):
        return placed.zone
    if node:
        scenario.bind(pod, node)
    lack = "its volume, or the room there, doesn't let it run" if volumes.found else "no node takes it"
    return _Obstacle(f"{lack} in {listed(zones, 'or')}")


@dataclass(frozen=True, kw_only=True)
class RebalanceRun(Run):
    groups: frozenset[Reference]
    before: Mapping[Reference, tuple[int, str]] = field(default_factory=dict)  # The unevenness, and the evicted uid.
    stopped: Mapping[Reference, str] = field(default_factory=dict)  # With the reason.


class SeenWorkloads(NamedTuple):
    state: State
    seconds: float


def next_rebalance_step(run: RebalanceRun, seen: SeenWorkloads) -> NextStep[RebalanceRun]:
    state, cluster = seen.state, seen.state.cluster
    if run.first_pods is None:
        first_pods, first_sizes = turns.first_look(cluster)
        run = replace(run, first_pods=first_pods, first_sizes=first_sizes)
    scenario, before, stopped = state.fork(), dict(run.before), dict(run.stopped)
    writes, awaited = [], {}
    short: dict[Reference, str] = {}
    turns.reserve_room(turns.lanes_of(cluster), run, scenario, as_its_controller_makes_it)
    for lane in turns.lanes_of(cluster):
        groups = [each for each in lane.groups if each.reference in run.groups and each.reference not in stopped]
        gaps = list(turns.gaps_in(lane, state, run)) if groups else []
        for group in (each for each in groups if gaps and each.reference in before):
            short[group.reference] = f"it lacks a replica since an eviction: {gaps[0].why}"
        if closing := next((each for each in gaps if each.is_closing), None):
            awaited[full_name(lane.name)] = closing.why
            continue
        for balance in (balance_of(each, scenario) for each in groups if each.pods):
            reference = balance.group.reference
            if not balance.moves:
                continue
            pod, is_passing = balance.moves[0], False
            # Evening out is never urgent enough to take a second replica, whatever a budget allows.
            why = _why_it_stops(run, balance) or (f"it can't spare a pod while {gaps[0].why}" if gaps else "")
            if not why and (blockers := eviction_blockers(pod, budgets_of(cluster))):
                why, is_passing = blockers[0].reason, bool(blockers[0].status.spare)
            if not why and (refusal := run.standing_refusal(eviction_of(pod), seen.seconds)):
                why, is_passing = refusal
            if is_passing:
                awaited[full_name(lane.name)] = why
            elif why:
                stopped[reference] = why
            else:
                before[reference] = balance.unevenness, turns.uid_of(pod)
                writes.append(turns.evicting(pod))
                break
    run = replace(run, stopped=stopped)
    if writes and not run.is_late:
        return replace(run, before=before).sending(writes, seen.seconds)
    if awaited and not run.is_late:
        return run.waiting(awaited)
    late = {each: f"it gave up waiting: {awaited[name]}" for each in run.groups if (name := full_name(each)) in awaited}
    return Finish(replace(run, stopped=stopped | late | short), Ending(RunStatus.DONE))


def _why_it_stops(run: RebalanceRun, balance: Balance) -> str:
    unevenness, evicted = run.before.get(balance.group.reference, (None, ""))
    was_replaced = evicted not in map(turns.uid_of, balance.group.pods)
    if unevenness is not None and was_replaced and balance.unevenness >= unevenness:
        return "a replacement landed no better, which only a hard zone spread prevents"
    return ""
