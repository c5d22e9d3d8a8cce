"""Findings as text, for `check` and `scan`."""

from collections import Counter
from collections.abc import Iterable

from zonefix_cli.errors import FINE, PROBLEMS
from zonefix_cli.render.terminal import counted, plain, styled
from zonefix_core.offline import Report

SEVERITY_COLOURS = {"error": "red", "warning": "yellow", "info": "blue"}


def subject(report: Report) -> str:
    return f"{report.kind}/{report.name}" + (f" in {report.namespace}" if report.namespace else "")


def print_finding(heading: str, report: Report) -> None:
    label = styled(f"{report.rule} ({report.severity})", SEVERITY_COLOURS[report.severity])
    print(f"{styled(heading, 'bold')}  {label}\n  {plain(report.message)}\n  fix: {plain(report.remedy)}\n")


def tally(reports: Iterable[Report]) -> str:
    counts = Counter(report.severity for report in reports)
    parts = [counted(counts[name], noun) for name, noun in _NOUNS.items() if counts[name]]
    return ", ".join(parts) or "no findings"


def exit_status(reports: Iterable[Report]) -> int:
    return PROBLEMS if any(report.severity != "info" for report in reports) else FINE


_NOUNS = {"error": "error", "warning": "warning", "info": "info finding"}
