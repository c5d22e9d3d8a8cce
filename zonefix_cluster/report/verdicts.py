"""Whether the workloads would meet their objectives if a zone failed, in words for someone who doesn't run them."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from zonefix_cluster.report.standings import STANDING_RANK, Standing, standing_of
from zonefix_cluster.report.zone_map import Row
from zonefix_cluster.simulate.caveats import Caveats
from zonefix_cluster.simulate.drill import Drill
from zonefix_cluster.simulate.results import WorkloadResult, left_out
from zonefix_cluster.simulate.service_levels import SERVICE_RANK, ServiceLevel
from zonefix_cluster.wording import listed


class ZoneVerdict(NamedTuple):
    zone: str
    nodes: int
    standing: Standing  # The worst miss, or else whether this is an all-clear.
    answer: str
    detail: str
    counts: Counter[Standing]
    missed: list[WorkloadResult]  # The most important first, and last those that are down already.
    is_real: bool = False  # The zone is down, so this is what is so now.


class ClusterVerdict(NamedTuple):
    """The answer to "Would the workloads meet their objectives if a zone failed?"."""

    service: ServiceLevel  # The worst of any workload's, whatever its objective.
    meets_objectives: bool
    standing: Standing  # The worst miss, or else whether this is an all-clear.
    answer: str
    detail: str


def zone_verdict(drill: Drill, caveats: Caveats) -> ZoneVerdict:
    """The verdict on losing one zone."""
    counts = Counter(map(standing_of, drill.results))
    missed = [each for each in drill.results if not each.meets_objective]
    missed.sort(key=lambda each: (standing_of(each) is Standing.DOWN_ALREADY, each.importance))
    standing = _worst_miss(counts) or Standing.UNKNOWN
    if missed:
        answer = f"{len(missed):,} of {_workloads(len(drill.results))} {_miss_objective(len(missed))}."
    elif not drill.results:
        answer = "The input has no workload to judge."
    elif caveats.zones_down:
        so_far = "No workload misses its objective so far."
        answer = so_far if drill.is_real else f"It isn't known, since {_are_down(caveats.zones_down)}."
    elif caveats.doubts:
        answer = f"It isn't known, since {listed(caveats.doubts)}."
    else:
        standing = Standing.SURVIVES
        answer = f"No workload misses its objective{', as far as the input shows' if caveats.unseen else ''}."
    count = left_out(drill.results)
    detail = f"Room runs out for {count:,} of the replicas, and the scheduler decides which." if count else ""
    return ZoneVerdict(drill.zone, drill.nodes, standing, answer, detail, counts, missed, drill.is_real)


def overall_verdict(zones: Sequence[ZoneVerdict], rows: Sequence[Row], caveats: Caveats, stuck: int) -> ClusterVerdict:
    """`stuck` is how many pods are stuck now, without which a yes would read as if all were well."""
    counts = Counter(row.standing for row in rows)
    is_earned = bool(zones and rows and not caveats.doubts and not caveats.zones_down)
    service = min((row.service for row in rows), key=SERVICE_RANK.__getitem__, default=ServiceLevel.UNKNOWN)
    if service is ServiceLevel.SURVIVES and not is_earned:
        service = ServiceLevel.UNKNOWN
    meets_objectives = is_earned and not _worst_miss(counts)
    standing, answer = _answer(zones, rows, counts, caveats)
    if not zones:
        details = ["No node is in an availability zone, so the loss of any one zone may take all of them."]
    else:
        details = _details(rows, counts) if rows else ["The input has no workload with a pod."]
    if stuck:
        details.append(f"{'1 pod is' if stuck == 1 else f'{stuck:,} pods are'} stuck now.")
    return ClusterVerdict(service, meets_objectives, standing, answer, " ".join(details))


def _answer(
    zones: Sequence[ZoneVerdict], rows: Sequence[Row], counts: Counter[Standing], caveats: Caveats
) -> tuple[Standing, str]:
    doubts = listed(caveats.doubts)
    besides = f" Besides, {doubts}." if doubts else ""
    if caveats.zones_down:
        missed = sum(len(each.missed) for each in zones if each.zone == caveats.zones_down[0])
        now = f"{_workloads(missed) if missed else 'no workload'} {_miss_objective(missed or 1)} now"
        standing = Standing.DOWN_ALREADY if missed else Standing.UNKNOWN
        return standing, f"{_are_down(caveats.zones_down)}, and {now}. Ask again once it is back.{besides}"
    if not zones:
        return Standing.UNKNOWN, f"Nothing says that they would.{besides}"
    if not rows:
        return Standing.UNKNOWN, f"There is nothing to judge.{besides}"
    if worst := _worst_miss(counts):
        return worst, _miss(worst, zones, counts) + besides
    if doubts:
        return Standing.UNKNOWN, f"It isn't known, since {doubts}."
    if counts[Standing.NOT_JUDGED] == len(rows):
        return Standing.NOT_JUDGED, f"No workload has an objective to miss: {_counted(Standing.NOT_JUDGED, counts)}."
    exceptions = [each for each in (Standing.RESTARTS, Standing.NOT_JUDGED) if counts[each]]
    buts = [_counted(each, counts) for each in exceptions]
    if lost := _unjudged_and_down(rows):
        buts[-1] += f" ({lost:,} of which would be down)"
    if weakened := _weakened(rows):
        buts.append(f"{_workloads(weakened)} may have fewer replicas")
    answer = "Yes, as far as the input shows" + (f", but {listed(buts)}" if buts else "")
    return Standing.SURVIVES, answer + (f"; the input lacks {listed(caveats.unseen)}." if caveats.unseen else ".")


def _miss(worst: Standing, zones: Sequence[ZoneVerdict], counts: Counter[Standing]) -> str:
    if worst is Standing.UNKNOWN:
        return f"For {_workloads(counts[worst])}, it isn't known."
    if worst is Standing.DOWN_ALREADY:
        return f"Not even now: {_counted(worst, counts)}."
    names = [zone.zone for zone in zones if zone.counts[worst]]
    which = "any one zone" if len(names) == len(zones) > 1 else listed(names, "or")
    harm = "take workloads down" if worst is Standing.DOWN else "interrupt workloads that must keep serving"
    return f"No. Losing {which} would {harm}."


def _details(rows: Sequence[Row], counts: Counter[Standing]) -> list[str]:
    def parts(*, misses: bool) -> str:
        return listed(f"{counts[each]:,} {each.of(counts[each])}" for each in _found(counts) if each.misses is misses)

    opening = f"Of {_workloads(len(rows))}, each in its worst zone,"
    if missed := sum(row.standing.misses for row in rows):
        details = [f"{opening} {missed:,} {_miss_objective(missed)}: {parts(misses=True)}."]
        if missed < len(rows):
            details.append(f"Of the others, {parts(misses=False)}.")
    else:
        details = [f"{opening} {parts(misses=False)}."]
    if weakened := _weakened(rows):
        details.append(f"Of those that keep serving, {weakened:,} may have fewer replicas until the zone is back.")
    if lost := _unjudged_and_down(rows):
        details.append(f"Of those that aren't judged, {lost:,} would be down.")
    if held := sum(row.needs_person for row in rows):
        details.append(f"In all, {_workloads(held)} may wait for a person to declare the dead nodes out of service.")
    return details


def _are_down(zones: Sequence[str]) -> str:
    return listed(f"{each} is down" for each in zones)


def _found(counts: Counter[Standing]) -> list[Standing]:
    return sorted(counts, key=STANDING_RANK.__getitem__)


def _worst_miss(counts: Counter[Standing]) -> Standing | None:
    return next((each for each in _found(counts) if each.misses), None)


def _weakened(rows: Sequence[Row]) -> int:
    return sum(row.standing is Standing.SURVIVES and bool(row.troubles) for row in rows)


def _unjudged_and_down(rows: Sequence[Row]) -> int:
    return sum(row.standing is Standing.NOT_JUDGED and row.service is ServiceLevel.DOWN for row in rows)


def _counted(standing: Standing, counts: Counter[Standing]) -> str:
    return f"{_workloads(counts[standing])} {standing.of(counts[standing])}"


def _miss_objective(number: int) -> str:
    return "misses its objective" if number == 1 else "miss their objectives"


def _workloads(number: int) -> str:
    return f"{number:,} workload{'' if number == 1 else 's'}"
