"""A report reduced to numbers, for `-o prometheus` and `--send`. No object is named."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from zonefix_cluster.report.result import Report
from zonefix_cluster.simulate.service_levels import ServiceLevel
from zonefix_cluster.snapshot.geography import NON_ZONAL, shown


class ZoneCounts(NamedTuple):
    zone: str
    workloads: Mapping[str, int]  # By what becomes of their service if the zone fails.
    objectives_missed: int | None  # None if no miss was found, but the report withholds its all-clear.
    is_down: bool | None  # None if it may be.


class ReportCounts(NamedTuple):
    zones: Sequence[ZoneCounts]
    findings: Mapping[tuple[str, str], int]  # By rule and severity.
    stuck_pods: Mapping[str, int]  # By cause.
    is_complete: bool


def counts_of(report: Report, zones_in_doubt: Collection[str], *, is_complete: bool) -> ReportCounts:
    findings = Counter((each.rule, each.severity) for each in report.findings)
    stuck_pods = Counter(each.cause.id for each in report.pods)
    return ReportCounts(_zones(report, zones_in_doubt), findings, stuck_pods, is_complete)


def _zones(report: Report, zones_in_doubt: Collection[str]) -> list[ZoneCounts]:
    if not report.drills:  # Or a cluster with no zone would show no risk.
        missed = sum(row.standing.misses for row in report.rows)
        return [ZoneCounts(shown(NON_ZONAL), {ServiceLevel.UNKNOWN: len(report.rows)}, missed or None, False)]
    return [
        ZoneCounts(
            drill.zone,
            Counter(str(result.service) for result in drill.results),
            len(verdict.missed) or (None if verdict.standing.misses else 0),
            None if drill.zone in zones_in_doubt else drill.is_real,
        )
        for drill, verdict in zip(report.drills, report.zones, strict=True)
    ]
