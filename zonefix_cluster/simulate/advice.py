"""What would save a workload: steps for its stuck replicas, then for its doubts, then for a gap in its service."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from zonefix_cluster.findings import Remedy, Step
from zonefix_cluster.remedies import spreads
from zonefix_cluster.remedies.openings import offers_in
from zonefix_cluster.remedies.pod_specs import edit_step
from zonefix_cluster.remedies.search import cure, has_place
from zonefix_cluster.scheduling.filters.spread import Spread
from zonefix_cluster.scheduling.filters.taints import UNREACHABLE, tolerated
from zonefix_cluster.scheduling.fit import Fit
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.simulate import reasons
from zonefix_cluster.simulate.disk_advice import steps_for_disks
from zonefix_cluster.simulate.doubt_advice import steps_for_doubt, steps_for_service
from zonefix_cluster.simulate.fates import Fate
from zonefix_cluster.simulate.moves import Move
from zonefix_cluster.simulate.obstacles import why_unplaced
from zonefix_cluster.snapshot.kinds.pod import Pod, PodSpec, Toleration
from zonefix_cluster.snapshot.pod_volumes import PodVolumes

MOST_SEARCHES = 50
_KEY_AND_EFFECT = UNREACHABLE, "NoExecute"
_USUAL_TOLERATION: Toleration = {
    "key": UNREACHABLE,
    "operator": "Exists",
    "effect": "NoExecute",
    "tolerationSeconds": 300,
}


def remedy_for(fate: Fate) -> Remedy:
    steps = list(_for_stuck(fate))
    if fate.doubts and not steps:
        steps += steps_for_doubt(fate, fate.doubts[0])
    if not fate.stuck:
        steps += steps_for_service(fate)
    distinct = {(each.advice, each.commands): each for each in steps}
    return Remedy(tuple(distinct.values()))


def _for_stuck(fate: Fate) -> Iterator[Step]:
    start = fate.aftermath.start
    alike: dict[object, list[Move]] = {}
    for move in fate.stuck:
        alike.setdefault((type(move.stuck), move.replica.group.reference), []).append(move)
    for moves in alike.values():
        first = moves[0]
        if isinstance(first.stuck, reasons.HeldInZone):
            yield from steps_for_disks(fate, moves)
            # With its disks free to go anywhere, something else may still hold it.
            freed = Fit(first.replica.pod, start, PodVolumes([], [], []))
            if not has_place(freed):
                yield from _for_unplaced(freed, why_unplaced(freed), len(moves))
        elif first.fit and first.stuck:
            yield from _for_unplaced(first.fit, first.stuck, len(moves))
        else:
            yield _for_never_placed(first.replica.pod, first.stuck, start)


def _for_never_placed(pod: Pod, stuck: reasons.Stuck | None, state: State) -> Step:
    match stuck:
        case reasons.NamesNode():
            return edit_step(pod, state, "remove nodeName from the template", _drop_node_name)
        case reasons.NeverEvicted():
            return edit_step(pod, state, "limit how long it stays on an unreachable node", _limit_toleration)
        case reasons.WaitsForEarlier():
            return Step(
                f"see that pod {stuck.pod} is Ready, or recreate its StatefulSet with podManagementPolicy: Parallel"
            )
        case reasons.ClaimUnusable():
            return Step(f"give it a claim that it can use, since {stuck.problem}")
    return Step("run it from a Deployment or a StatefulSet, which makes a new pod when one is lost")


def _drop_node_name(spec: PodSpec) -> None:
    spec.pop("nodeName", None)


def _limit_toleration(spec: PodSpec) -> None:
    others = [each for each in spec.get("tolerations", ()) if (each.get("key"), each.get("effect")) != _KEY_AND_EFFECT]
    spec["tolerations"] = [_USUAL_TOLERATION, *others]  # The first that matches is the one that counts.


def _for_unplaced(fit: Fit, stuck: reasons.Stuck, count: int) -> Iterator[Step]:
    match stuck:
        case reasons.SpreadStuck() if _fits_if_taints_are_honoured(fit, stuck.spread):
            yield spreads.honour_taints_step(fit, stuck.spread)
        case reasons.KarpenterCountsFailedZone() | reasons.TooFewDomains():
            yield spreads.soften_step(fit, stuck.spread)
        case _:
            yield from _searcher_for(fit.state).steps(fit, count) or [_last_resort(fit, stuck)]


def _fits_if_taints_are_honoured(fit: Fit, spread: Spread) -> bool:
    nodes = fit.state.nodes
    honouring = replace(spread, counted=spread.counted & tolerated(nodes, fit.info.tolerations))
    return bool(fit.ignoring(spread) & nodes.existing - nodes.non_zonal & honouring.allowed())


class _Searcher:
    """A search tries dozens of changes, so only the first rows that ask get one. They are the worst."""

    def __init__(self, state: State) -> None:
        self._offers = offers_in(state)
        self._searches_left = MOST_SEARCHES

    def steps(self, fit: Fit, count: int) -> list[Step]:
        self._searches_left -= 1
        if self._searches_left < 0 or (found := cure(fit, offers=self._offers)) is None:
            return []
        *steps, last = found.remedy.steps
        if count > 1:  # The search has proved it for one.
            last = replace(last, advice=f"{last.advice}; {count:,} replicas need a place, so check again afterwards")
        return [*steps, last]


_searcher_for = lru_cache(maxsize=8)(_Searcher)


def _last_resort(fit: Fit, stuck: reasons.Stuck) -> Step:
    match stuck:
        case reasons.SpreadStuck():
            return spreads.soften_step(fit, stuck.spread)
        case reasons.KeptApart():
            return edit_step(fit.pod, fit.state, "make the anti-affinity that keeps it out preferred, not required")
        case reasons.NoPlaceAmongPods():
            return edit_step(fit.pod, fit.state, "save the pods that it must run with, or make that affinity preferred")
        case reasons.NoRoom():
            return Step("add nodes that have room for it, or lower its requests")
        case reasons.VolumeInUse():
            return Step("give each replica a disk of its own, or use a zone-redundant file share")
    return Step("add a pool whose labels, taints and zones suit it and its volumes")
