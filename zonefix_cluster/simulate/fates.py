"""A workload's row: what becomes of its replicas, added up."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from zonefix_cluster.findings import Remedy
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.simulate.doubts import Doubt, HasNoPods, OnNonZonalNodes, OnUnseenNodes
from zonefix_cluster.simulate.moves import Move
from zonefix_cluster.simulate.quorums import SERVICE_RANK, Quorum, Range, Service, service_of
from zonefix_cluster.simulate.replicas import Census, Replica, Replicas, Tie
from zonefix_cluster.snapshot.geography import NON_ZONAL
from zonefix_cluster.snapshot.objects import Reference


class Outcome(StrEnum):
    """Worst first."""

    DOWN = "down"
    DEGRADED = "degraded"
    UNKNOWN = "unknown"
    MOVES = "moves"
    UNAFFECTED = "unaffected"


_OUTCOME_RANK = {each: rank for rank, each in enumerate(Outcome)}


@dataclass(frozen=True)
class Aftermath:
    """What a scenario did to the replicas."""

    census: Census
    start: State  # With the scenario's changes made, before any replica is placed again.
    moves: Mapping[Replica, Move]
    threats: Mapping[Replica, Doubt]  # To replicas that stay where they are, or that have found a place.
    # In a drain: how many of a quorum its disruption budget keeps running.
    protected: Mapping[Quorum, int] = field(default_factory=dict)
    is_upgrade: bool = False  # The moves are those of one node, which then comes back.

    @property
    def in_outage(self) -> bool:
        return bool(self.start.failed_zones)


class Tally(NamedTuple):
    """How many of some replicas run."""

    never_stop: Range
    in_the_end: Range
    counted: int  # The least in the end, plus those that are in doubt only for what the input can't show.
    is_hit: bool


class Standing(NamedTuple):
    quorum: Quorum
    tally: Tally
    service: Service

    @property
    def loses_majority(self) -> bool:
        return self.tally.is_hit and self.quorum.may_vote and self.tally.in_the_end.most < self.quorum.majority

    @property
    def surely_stops(self) -> bool:
        """Too few run at first, although it may be unknown whether enough come back."""
        return self.quorum.size > 0 and self.tally.never_stop.most < self.quorum.enough.least

    @property
    def lacks_majority_meanwhile(self) -> bool:
        return self.tally.is_hit and self.quorum.may_vote and self.tally.never_stop.most < self.quorum.majority


class Fate:
    def __init__(self, replicas: Replicas, aftermath: Aftermath) -> None:
        self.aftermath, self.members, self._replicas = aftermath, replicas.members, replicas
        self.workload: Reference = replicas.workload
        self.zones = replicas.zones  # How many replicas each zone has beforehand.
        self.replicas = len(self.members)
        self.moves = [aftermath.moves[each] for each in self.members if each in aftermath.moves]
        self.stuck = [each for each in self.moves if each.is_surely_stuck]
        self.doubts = list(self._doubts())
        tally = _tally(self.members, aftermath)
        self.surviving, self.surviving_at_most = tally.counted, tally.in_the_end.most
        self.standings = [self._standing(each, tally) for each in replicas.quorums]
        self.worst = min(self.standings, key=lambda each: (SERVICE_RANK[each.service], not each.loses_majority))
        self.service = self.worst.service
        self.loses_majority = any(each.loses_majority for each in self.standings)
        self.needs_new_nodes = any(each.needs_new_node for each in self.moves)
        self.outcome = self._outcome()

    @property
    def ties(self) -> list[Tie]:
        """The volumes that keep its replicas in one zone, whichever zone that is."""
        return self._replicas.ties

    @cached_property
    def reason(self) -> str:
        from zonefix_cluster.simulate.sentences import reason_for

        return reason_for(self)

    @cached_property
    def remedy(self) -> Remedy:
        """What would save it. It has no steps if nothing is wrong."""
        from zonefix_cluster.simulate.advice import remedy_for

        return remedy_for(self)

    @property
    def suffers(self) -> bool:
        return self.outcome in (Outcome.DOWN, Outcome.DEGRADED)

    @property
    def severity(self) -> tuple[int, int, bool]:
        """It sorts the worst first."""
        return _OUTCOME_RANK[self.outcome], SERVICE_RANK[self.service], not self.loses_majority

    def _outcome(self) -> Outcome:
        if self.stuck:
            return Outcome.DEGRADED if self.surviving_at_most else Outcome.DOWN
        if self.doubts:
            return Outcome.UNKNOWN
        return Outcome.MOVES if self.moves else Outcome.UNAFFECTED

    def _doubts(self) -> Iterator[Doubt]:
        yield from (each.doubt for each in self.moves if each.doubt)
        if threats := self.aftermath.threats:
            yield from (threats[each] for each in self.members if each in threats)
        if self.aftermath.in_outage and (outside := self.zones.get(NON_ZONAL)):
            yield OnNonZonalNodes(outside)
        if self._replicas.on_unseen_nodes:
            yield OnUnseenNodes(self._replicas.on_unseen_nodes)
        yield from map(HasNoPods, self._replicas.podless)

    def _standing(self, quorum: Quorum, of_workload: Tally) -> Standing:
        members = self.aftermath.census.by_quorum.get(quorum, [])
        tally = of_workload if members == self.members else _tally(members, self.aftermath)
        if not members:
            return Standing(quorum, tally, Service.UNKNOWN)
        if kept := self.aftermath.protected.get(quorum):
            pairs = zip(tally.never_stop, tally.in_the_end, strict=True)
            tally = tally._replace(never_stop=Range(*(max(now, min(kept, later)) for now, later in pairs)))
        return Standing(quorum, tally, service_of(quorum.enough, tally.never_stop, tally.in_the_end))


def _tally(members: list[Replica], aftermath: Aftermath) -> Tally:
    stay = may_stay = move = may_move = counted = 0
    is_hit, in_outage = False, aftermath.in_outage
    for each in members:
        threat = aftermath.threats.get(each)
        if moved := aftermath.moves.get(each):
            is_hit = True
            if each.is_unready or moved.is_surely_stuck:
                continue
            doubt = moved.doubt or threat
            may_move += 1
            move += doubt is None
            counted += moved.node is not None and (doubt is None or doubt.is_counted)
        elif each.runs:
            may_stay += 1
            stay += not (threat or each.node is None or (in_outage and each.node.zone == NON_ZONAL))
            counted += threat is None or threat.is_counted
    return Tally(Range(stay, may_stay), Range(stay + move, may_stay + may_move), counted, is_hit)


def left_out(fates: Iterable[Fate]) -> int:
    """How many replicas found no place even in a favourable placement, although another would leave out others."""
    unplaced = (move for fate in fates for move in fate.moves if move.stuck)
    return sum(1 for move in unplaced if move.doubt and move.doubt.is_contest)


def worst_first(fates: list[Fate]) -> list[Fate]:
    def rank(fate: Fate) -> tuple[int, bool, str, str]:
        stops_serving = fate.loses_majority or (fate.suffers and fate.service is Service.DOWN)
        return _OUTCOME_RANK[fate.outcome], not stops_serving, fate.workload.namespace, fate.workload.name

    return sorted(fates, key=rank)
