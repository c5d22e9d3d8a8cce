"""From the replicas that a scenario displaces to what becomes of each."""

from collections.abc import Sequence
from functools import cached_property

from zonefix_cluster.scheduling.autoscalers.interface import AtLimit, Likelihood
from zonefix_cluster.scheduling.filters.pod_affinity import PodAffinity
from zonefix_cluster.scheduling.fit import ROOM, Fit
from zonefix_cluster.scheduling.node_info import Pool
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.simulate import doubts, unknowns
from zonefix_cluster.simulate.crowding import Crowd
from zonefix_cluster.simulate.moves import Batch, Move, batches_of
from zonefix_cluster.simulate.obstacles import why_never_placed, why_unplaced
from zonefix_cluster.simulate.ordinals import hold_back_later_ordinals
from zonefix_cluster.simulate.peers import Peers
from zonefix_cluster.simulate.placement import Placement
from zonefix_cluster.simulate.preemption import Preemption
from zonefix_cluster.simulate.promises import Promises
from zonefix_cluster.simulate.replicas import Census, Replica


class Simulation:
    def __init__(self, census: Census, start: State, displaced: Sequence[Replica], pending: Sequence[Replica]) -> None:
        """In `start` the scenario's changes are made, and the displaced replicas have no node. It isn't changed.

        The `pending` replicas aren't placed, but may take room.
        """
        self.start = start
        self.moves = {each: Move(each, stuck=why_never_placed(each, start)) for each in displaced}
        self.threats: dict[Replica, doubts.Doubt] = {}  # To replicas that stay where they are.
        self.batches = batches_of([each for each in self.moves.values() if not each.stuck], start)
        self._census, self._pending = census, pending
        self._levels: dict[int, list[Batch]] = {}
        for batch in sorted(self.batches, key=lambda each: each.replica.priority, reverse=True):
            self._levels.setdefault(batch.replica.priority, []).append(batch)
        self._peers = Peers(self.batches, start)
        for batch in self.batches:
            links = (*self._peers.spreading(batch), *self._peers.leading(batch))
            batch.depends_on_peers = any(other is not batch for link in links for other in link.batches)

        placement = Placement(start.fork())
        self._before_level = self._run(placement)
        self.end = placement.state
        for batch in self.batches:
            self._record(batch, placement)
        for batch in self.batches:
            if batch.unplaced:
                self._doubt_unplaced(batch)
        self._doubt_placed(placement)
        for batch in self.batches:
            unknowns.doubt_placed(batch, placement)
        hold_back_later_ordinals(census, self.moves)

    def _run(self, placement: Placement) -> dict[int, State]:
        """Place every batch. Gives the state before those of each priority."""
        before = {}
        for priority, batches in self._levels.items():
            before[priority] = placement.state.fork()
            placement.place(batches)
        return before

    def _record(self, batch: Batch, placement: Placement) -> None:
        for move in batch.moves:
            if placed := placement.placed.get(move):
                move.node = placed.node
                move.needs_new_node = placed.node.position not in self.start.nodes.existing
        if unplaced := batch.unplaced:
            replica = unplaced[0].replica
            was_tried = batch.first.allowed or batch.depends_on_peers
            fit = Fit(replica.pod, self.end, replica.volumes) if was_tried else batch.first
            stuck, doubt = why_unplaced(fit), unknowns.about_unplaced(fit)
            for move in unplaced:
                move.fit, move.stuck, move.doubt = fit, stuck, doubt
                move.needs_new_node = unknowns.new_node_would_help(fit, stuck)

    def _doubt_unplaced(self, batch: Batch) -> None:
        """A replica is surely stuck only if it is stuck even when it goes first among those of its priority."""
        doubt: doubts.Doubt = doubts.OrderDecides()
        if batch.depends_on_peers and self._peers.could_open_a_place(batch):
            most, doubt = len(batch.moves), doubts.OrderAmongPeers()
        elif batch.first.allowed:
            most = self._count_when_first(batch, self._before_level)
            if most < len(batch.moves) and batch.replica.priority < next(iter(self._levels)):
                most = max(most, self._count_when_first(batch, self._before_level_if_packed))
        else:
            return
        for move in batch.unplaced[: max(most - len(batch.placed), 0)]:
            move.doubt = move.doubt or doubt

    def _count_when_first(self, batch: Batch, before: dict[int, State]) -> int:
        alone = Placement(before[batch.replica.priority].fork())
        alone.place([batch])
        return alone.count(batch)

    @cached_property
    def _before_level_if_packed(self) -> dict[int, State]:
        return self._run(Placement(self.start.fork(), packs=True))

    def _doubt_placed(self, placement: Placement) -> None:
        crowd = self._crowd()
        promises = Promises(self.start, placement, crowd, self._peers, self._contested_pools())
        preemption = Preemption(self._census, self.end, self.start.nodes.existing)
        for batches in self._levels.values():
            # A batch that follows other pods is only as sure as they are, so those are judged first.
            for batch in sorted(batches, key=lambda each: bool(each.first.constraints(PodAffinity))):
                for move, doubt in promises.doubts(batch):
                    move.doubt = doubt
            for batch in batches:
                self._preempt(batch, preemption, crowd)
        # A victim may free more room than its preemptor takes.
        freed = preemption.nodes
        for move in self.moves.values():
            if freed and move.is_surely_stuck and move.fit and move.fit.ignoring(*ROOM) & freed:
                move.doubt = doubts.MayFollowPreemption()

    def _crowd(self) -> Crowd:
        crowd = Crowd(self.start)
        for batch in self.batches:
            crowd.add(batch.candidates, batch.demand, batch.replica.priority, batch.contenders)
        # A replica that was Pending all along may get its chance, as when a spread stops counting the dead zone.
        waiting = [Move(each) for each in self._pending if each not in self.moves]
        for batch in batches_of(waiting, self.start):
            if batch.first.nodes:
                crowd.add(batch.candidates, batch.demand, batch.replica.priority, len(batch.moves))
        return crowd

    def _contested_pools(self) -> set[Pool]:
        unsure = (move.fit for move in self.moves.values() if move.fit and move.doubt)
        refusals = (each for fit in unsure for each in fit.scale_ups if each.likelihood is Likelihood.WONT)
        return {each.pool for each in refusals if isinstance(each.obstacle, AtLimit)}

    def _preempt(self, batch: Batch, preemption: Preemption, crowd: Crowd) -> None:
        wanting = [each for each in batch.moves if each.stuck or each.doubt or each.needs_new_node]
        if not wanting or not (nodes := preemption.nodes_for(wanting[-1].replica)):
            return
        for move in batch.unplaced:
            move.doubt = doubts.MayPreempt()
        threat = doubts.MayBePreempted(batch.replica.workload)
        victims = preemption.victims(batch.replica, nodes)
        while victims := [each for each in victims if self._threaten(each, threat)]:
            # A victim is made again, and then takes room elsewhere, or preempts in its turn.
            again = batches_of([Move(each) for each in sorted(victims, key=lambda each: each.workload)], self.start)
            victims = []
            for each in again:
                crowd.add(each.candidates, each.demand, each.replica.priority, len(each.moves))
                victims += preemption.victims(each.replica, preemption.nodes_for(each.replica))

    def _threaten(self, victim: Replica, threat: doubts.Doubt) -> bool:
        """False if it is known already."""
        if victim in self.threats:
            return False
        self.threats[victim] = threat
        if (move := self.moves.get(victim)) and move.node:
            move.doubt = move.doubt or threat
        return True
