"""Whether the cluster would outlast a zone, in words for someone who doesn't run it."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from zonefix_cluster.report.zone_map import Row, badness, is_down_already
from zonefix_cluster.simulate.drill import Drill, left_out
from zonefix_cluster.simulate.fates import Fate
from zonefix_cluster.simulate.quorums import Service
from zonefix_cluster.wording import listed


class ZoneVerdict(NamedTuple):
    zone: str
    nodes: int
    service: Service  # The worst of its workloads'. Never SURVIVES if a part of the input is missing.
    sentences: list[str]  # The worst news first.
    counts: Counter[Service]
    harmed: list[Fate]  # Those that aren't known to survive, worst first.


class Verdict(NamedTuple):
    """The answer to "Would it keep serving if a zone failed?"."""

    service: Service
    answer: str
    detail: str


def zone_verdict(drill: Drill, *, is_complete: bool) -> ZoneVerdict:
    counts = Counter(fate.service for fate in drill.fates)
    harmed = sorted((fate for fate in drill.fates if fate.service is not Service.SURVIVES), key=badness)
    if harmed:
        service, sentences = harmed[0].service, _harm(counts, sum(map(is_down_already, harmed)))
    elif not drill.fates:
        service, sentences = Service.UNKNOWN, ["The input has no workload to judge."]
    elif not is_complete:
        service, sentences = Service.UNKNOWN, ["It isn't known, since a part of the input is missing."]
    else:
        service, sentences = Service.SURVIVES, ["Every workload would keep serving."]
    if weakened := sum(fate.suffers and fate.service is Service.SURVIVES for fate in drill.fates):
        sentences.append(f"{_workloads(weakened)} would serve with fewer replicas.")
    if count := left_out(drill.fates):
        sentences.append(f"Room runs out for {count:,} of the replicas, and the order of placement decides which.")
    return ZoneVerdict(drill.zone, drill.nodes, service, sentences, counts, harmed)


def overall_verdict(zones: Sequence[ZoneVerdict], rows: Sequence[Row], *, egress_has_one_zone: bool) -> Verdict:
    if not zones:
        detail = "No node is in an availability zone. Azure may have put them all in one, and its loss would stop all."
        return Verdict(Service.UNKNOWN, "Nothing says that it would.", detail)
    if not rows:
        return Verdict(Service.UNKNOWN, "There is nothing to judge.", "The input has no workloads.")
    counts = Counter(row.service for row in rows)
    detail = _worst_cases(rows, counts)
    if fatal := _zones_that_cause(zones, Service.DOWN):
        return Verdict(Service.DOWN, f"No. Losing {fatal} would take workloads down.", detail)
    if counts[Service.DOWN]:
        return Verdict(Service.DOWN, "Not all of it is serving even now.", detail)
    if counts[Service.INTERRUPTED]:
        answer = (
            f"Not without a break. Losing {_zones_that_cause(zones, Service.INTERRUPTED)} would interrupt workloads."
        )
        return Verdict(Service.INTERRUPTED, answer, detail)
    if counts[Service.UNKNOWN]:
        return Verdict(Service.UNKNOWN, "It isn't known for every workload.", detail)
    if any(zone.service is not Service.SURVIVES for zone in zones):
        detail = "The workloads that were read would keep serving, but what is missing could change that."
        return Verdict(Service.UNKNOWN, "It isn't known, since a part of the input is missing.", detail)
    if egress_has_one_zone:
        detail = "Its pods would keep running, but their outbound traffic goes through a NAT gateway in one zone."
        return Verdict(Service.UNKNOWN, "It depends on which zone fails.", detail)
    detail = "Every workload would keep enough replicas running, whichever zone failed."
    if weakened := sum(bool(row.troubles) for row in rows):
        detail += f" But {weakened:,} of them may have fewer until the zone is back."
    return Verdict(Service.SURVIVES, "Yes, as far as the input shows.", detail)


def _harm(counts: Counter[Service], down_already: int) -> list[str]:
    sentences = []
    if going_down := counts[Service.DOWN] - down_already:
        sentences.append(f"{_workloads(going_down)} would go down.")
    if down_already:
        sentences.append(f"{_workloads(down_already)} {'is' if down_already == 1 else 'are'} down already.")
    if counts[Service.INTERRUPTED]:
        sentences.append(f"{_workloads(counts[Service.INTERRUPTED])} would be interrupted.")
    if counts[Service.UNKNOWN]:
        sentences.append(f"{_workloads(counts[Service.UNKNOWN])} can't be judged.")
    return sentences


def _worst_cases(rows: Sequence[Row], counts: Counter[Service]) -> str:
    futures = {
        Service.DOWN: "would be down",
        Service.INTERRUPTED: "would be interrupted",
        Service.UNKNOWN: "can't be judged",
        Service.SURVIVES: "would keep serving",
    }
    parts = listed(f"{counts[service]:,} {future}" for service, future in futures.items() if counts[service])
    sentence = f"Taking the worst zone for each of {_workloads(len(rows))}: {parts}."
    if stopped := sum(not row.footprint.running for row in rows):
        sentence += f" Even now, {stopped:,} {'has' if stopped == 1 else 'have'} no replica running."
    return sentence


def _zones_that_cause(zones: Sequence[ZoneVerdict], service: Service) -> str:
    names = [
        zone.zone
        for zone in zones
        if any(each.service is service and not is_down_already(each) for each in zone.harmed)
    ]
    return "any one zone" if len(names) == len(zones) > 1 else listed(names, "or")


def _workloads(number: int) -> str:
    return f"{number:,} workload{'' if number == 1 else 's'}"
