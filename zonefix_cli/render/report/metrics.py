"""A report's counts in Prometheus's text format."""

import math
from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import product

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from zonefix_cli.accepting import known_rules
from zonefix_cli.render.terminal import plain
from zonefix_cli.severity import Severity
from zonefix_cluster.explain.causes import CAUSES
from zonefix_cluster.report.counts import ReportCounts
from zonefix_cluster.simulate.service_levels import ServiceLevel

_Samples = Mapping[tuple[str, ...], float | None]  # By the values of the labels after `cluster`. None is unknown.


def metrics_of(cluster_name: str, counts: ReportCounts, time: datetime) -> bytes:
    """Every series is there with a zero, so that an alert on it resolves. An incomplete input earns no zero."""
    registry = CollectorRegistry()
    for name, labels, meaning, samples in _gauges(counts):
        gauge = Gauge(name, meaning, ("cluster", *labels), registry=registry)
        for values, number in sorted(samples.items()):
            if number != 0 or counts.is_complete:
                gauge.labels(*map(plain, (cluster_name, *values))).set(math.nan if number is None else number)
    meaning = "When the report was made, or 0 if its input was incomplete."
    made = Gauge("zonefix_report_timestamp_seconds", meaning, ("cluster",), registry=registry)
    made.labels(plain(cluster_name)).set(int(time.timestamp()) if counts.is_complete else 0)
    return generate_latest(registry)


def _gauges(counts: ReportCounts) -> Iterator[tuple[str, tuple[str, ...], str, _Samples]]:
    zones = counts.zones
    yield (
        "zonefix_workloads",
        ("zone", "service"),
        "Workloads, by what becomes of their service if the zone fails.",
        {(each.zone, level): each.workloads.get(level, 0) for each in zones for level in ServiceLevel},
    )
    yield (
        "zonefix_objectives_missed",
        ("zone",),
        "Workloads that miss their objective if the zone fails. NaN if none was found, but that is no all-clear.",
        {(each.zone,): each.objectives_missed for each in zones},
    )
    yield (
        "zonefix_zone_down",
        ("zone",),
        "1 if the zone is down now. NaN if it may be.",
        {(each.zone,): each.is_down for each in zones},
    )
    yield (
        "zonefix_findings",
        ("rule", "severity"),
        "Findings that have not been accepted.",
        {key: counts.findings.get(key, 0) for key in {*product(known_rules(), Severity), *counts.findings}},
    )
    causes = {*(each.id for each in CAUSES), *counts.stuck_pods}
    yield (
        "zonefix_stuck_pods",
        ("cause",),
        "Pods that are stuck now.",
        {(cause,): counts.stuck_pods.get(cause, 0) for cause in causes},
    )
