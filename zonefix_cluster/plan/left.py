"""Why a workload misses its objective, and the choices that the plan leaves to its owner."""

from collections.abc import Iterator, Mapping

from zonefix_cluster.disruption.objectives import OBJECTIVE, Objective
from zonefix_cluster.disruption.quorums import MIN_AVAILABLE
from zonefix_cluster.plan.result import Left
from zonefix_cluster.remedies.replicas import why_no_more_replicas
from zonefix_cluster.remedies.volumes import PRINTS_THE_PLAN
from zonefix_cluster.simulate.advice import Advisor
from zonefix_cluster.simulate.doubts import replicas_that
from zonefix_cluster.simulate.results import WorkloadResult
from zonefix_cluster.simulate.sentences import reason_for
from zonefix_cluster.simulate.service_levels import ServiceLevel
from zonefix_cluster.snapshot.objects import Reference
from zonefix_cluster.snapshot.software import Need
from zonefix_cluster.wording import listed

_FUTURES = {
    ServiceLevel.DOWN: "it is down",
    ServiceLevel.INTERRUPTED: "it is interrupted",
    ServiceLevel.UNKNOWN: "it may be down",
}


def what_happens(results: Mapping[str, WorkloadResult]) -> str:
    """A workload's worst miss, as a clause. `results` are by failed zone, the worst first."""
    zone, worst = next(iter(results.items()))
    zones = sorted(each for each, result in results.items() if result.service is worst.service)
    needed = f"it {worst.objective.needed_for}, and " if worst.objective.needed_for else ""
    if worst.members and not any(each.runs for each in worst.members):
        return f"{needed}it is down already, since none of its replicas runs"
    return f"{needed}if {listed(zones, 'or')} fails {_FUTURES[worst.service]}: {_cause(worst, zone)}"


def _cause(result: WorkloadResult, zone: str) -> str:
    """The one reason that matters, where a drill's row has several."""
    if stopped := sum(not each.runs for each in result.members):
        return f"{replicas_that(stopped, 'is', 'are')} not running even now"
    if result.interruptions:
        return reason_for(result)
    if result.replicas > 1 and result.worst.surely_stops and result.zones.get(zone):
        return f"{result.zones[zone]:,} of its {result.replicas:,} replicas are in {zone}"
    if result.replicas == 1 and result.stuck:
        return str(result.stuck[0].blocker)
    return "it has one replica" if result.replicas == 1 and not result.doubts else reason_for(result)


def left_of(misses: Mapping[Reference, Mapping[str, WorkloadResult]]) -> list[Left]:
    advisor = Advisor()
    return [
        Left(
            workload,
            f"{what_happens(results)}. The choices: {'; or '.join(_choices(next(iter(results.values())), advisor))}",
        )
        for workload, results in misses.items()
    ]


def _choices(result: WorkloadResult, advisor: Advisor) -> Iterator[str]:
    quorum = result.worst.quorum
    member = next((each for each in result.members if each.quorum is quorum), None)
    lacks_replicas = result.objective.level is Objective.SURVIVE and quorum.size <= quorum.enough.least
    if not all(each.runs for each in result.members):
        yield "see with zonefix explain why it doesn't run, mend that, and ask for a plan again"
    elif member and lacks_replicas and (why := why_no_more_replicas(member.group, quorum, result.effects.start)):
        yield f"rebuild it so that it can run more replicas ({why})"
    elif (
        quorum.software.need is Need.BY_REPLICATION
        and quorum.annotation is None
        and result.service is ServiceLevel.UNKNOWN
    ):
        yield f"have it keep its copies in different zones, and say how many replicas it needs with {MIN_AVAILABLE}"
    elif quorum.software.need is Need.UNKNOWN and quorum.annotation is None and quorum.size == 2:
        yield f"set the annotation {MIN_AVAILABLE} to 1 or to majority, whichever it needs, and ask for a plan again"
    elif steps := advisor.remedy_for(result).steps:
        yield ", and then ".join(each.advice.removesuffix(f"; {PRINTS_THE_PLAN}") for each in steps)
    weaker = Objective.RESTART if result.service is ServiceLevel.INTERRUPTED else Objective.NONE
    yield f"accept that, with the annotation {OBJECTIVE}: {weaker}"
