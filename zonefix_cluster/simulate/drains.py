"""A drain, tried once for each zone that Azure may pick for a new node."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from zonefix_cluster.scheduling.autoscalers.agent_nodes import new_agent_node
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.simulate.doubts import Doubt, NewNodeZoneUnknown
from zonefix_cluster.simulate.moves import Move
from zonefix_cluster.simulate.replicas import Census, Replica, usable_zones
from zonefix_cluster.simulate.simulator import Simulation
from zonefix_cluster.snapshot.agent_pools import AgentPool
from zonefix_cluster.snapshot.geography import NON_ZONAL


class NewNodes(NamedTuple):
    pool: AgentPool
    number: int
    is_surge: bool = False


class Drain(NamedTuple):
    moves: dict[Replica, Move]
    threats: dict[Replica, Doubt]
    first: Simulation  # One of the ways in which it may go.

    @property
    def is_smooth(self) -> bool:
        return not (
            self.threats or any(each.stuck or each.doubt or each.needs_new_node for each in self.moves.values())
        )


def drain(
    census: Census, state: State, displaced: Sequence[Replica], new: Sequence[NewNodes], pending: Sequence[Replica] = ()
) -> Drain:
    """The nodes that are drained must be cordoned or gone."""
    emptied = state.fork()
    for each in displaced:
        emptied.evict(each.pod)
    first, *others = (Simulation(census, start, displaced, pending) for start in _with_new_nodes(emptied, new))
    moves, threats = dict(first.moves), dict(first.threats)
    for other in others:
        threats |= other.threats
        for replica, theirs in other.moves.items():
            ours = moves[replica]
            if (ours.node is None) != (theirs.node is None) and not ours.doubt:
                moves[replica] = replace(ours, doubt=_zone_decides(replica, new, state))
            elif theirs.doubt:
                moves[replica] = replace(ours, doubt=ours.doubt or theirs.doubt)
    return Drain(moves, threats, first)


def _with_new_nodes(state: State, new: Sequence[NewNodes]) -> Iterator[State]:
    """Azure deals a pool's nodes out over its zones, and may start with any."""
    uneven = [len(_zones_of(each.pool, state)) for each in new if _is_uneven(each, state)]
    for start in range(max(uneven, default=1)):
        variant = state.fork()
        for pool, number, _ in new:
            zones = _zones_of(pool, state)
            for turn in range(start, start + number):
                variant.add_node(new_agent_node(state.cluster, pool, zones[turn % len(zones)]))
        yield variant


def _is_uneven(new: NewNodes, state: State) -> bool:
    return new.number % len(_zones_of(new.pool, state)) != 0


def _zones_of(pool: AgentPool, state: State) -> list[str]:
    # Two nodes would be in two zones, if it had them.
    if pool.zones_are_known or (len(pool.zones) == 1 and len(pool.nodes) > 1):
        return sorted(pool.zones)
    return state.geography.zones or [NON_ZONAL]


def _zone_decides(replica: Replica, new: Sequence[NewNodes], state: State) -> Doubt:
    pool, _, is_surge = next(each for each in new if _is_uneven(each, state))
    tied = next((each for each in replica.volumes.found if len(usable_zones(each, state)) == 1), None)
    return NewNodeZoneUnknown(pool.name, is_surge, pool.zones_are_known, tied)
